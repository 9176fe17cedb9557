//! Reaching Trino and Spark, reading much from them, and making them stop.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_postgres::{Client, NoTls};

use crate::rig::{
    Database, LAKES, Lake, Raw, Reply, Setup, ask, certificate, engine_setting, eventually,
};

const ENDLESS: &str =
    "select max(a.id + b.id + c.id + d.id + e.id + f.id) from t a, t b, t c, t d, t e, t f";

async fn numbers(count: u32) -> (Database, Lake) {
    let sql = format!(
        "create table t as select n as id, md5(n::text) as hash from generate_series(1, {count}) n"
    );
    let database = Database::with(&sql).await;
    let lake = Lake::with(&database).await;
    (database, lake)
}

/// One engine, with `changes` made to its entry.
fn serving((database, lake): &(Database, Lake), engine: &str, changes: &Value) -> Setup {
    let mut setup = Setup::on_lake(database, lake).only(&[engine]);
    for (key, value) in changes.as_object().unwrap() {
        setup.config["databases"][engine][key] = value.clone();
    }
    setup.contract("t", "id; hash", "grants: [{roles: [staff], rows: id > 1}]")
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn each_secure_transport_and_login_works() {
    let tables = numbers(3).await;
    let (url, ca) = (engine_setting("TRINO_TLS"), certificate("authority.crt"));
    let (token, password) = (engine_setting("TRINO_TOKEN"), engine_setting("SPARK_PASSWORD"));
    for (engine, changes) in [
        ("trino", json!({"url": url, "ca": ca, "password": engine_setting("TRINO_PASSWORD")})),
        ("trino", json!({"url": url, "ca": ca, "token": token})),
        ("spark", json!({"url": engine_setting("SPARK_TLS"), "ca": ca})),
        ("spark", json!({"url": engine_setting("SPARK_HTTPS"), "ca": ca, "password": password})),
    ] {
        let proxy = serving(&tables, engine, &changes).start().await;
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select id from t order by id").await.rows(), ["2", "3"], "{changes}");
        assert!(!proxy.log().contains(&token));
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_token_or_password_that_is_refused_is_asked_for_again() {
    let (tables, ca) = (numbers(3).await, certificate("authority.crt"));
    let command = "test -f asked && cat fresh || { touch asked; echo stale; }";
    for (engine, url, key, fresh) in [
        ("trino", "TRINO_TLS", "token_command", "TRINO_TOKEN"),
        ("spark", "SPARK_HTTPS", "password_command", "SPARK_PASSWORD"),
    ] {
        let setup =
            serving(&tables, engine, &json!({"url": engine_setting(url), "ca": ca, key: command}));
        setup.write("fresh", engine_setting(fresh));
        let proxy = setup.start().await;
        let url = proxy.url("ana", engine);
        eventually("a second login", async || crate::rig::connect(&url).await.is_ok()).await;
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select id from t order by id").await.rows(), ["2", "3"]);
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn check_says_why_an_engine_cannot_be_reached() {
    let tables = numbers(3).await;
    let (url, password) = (engine_setting("TRINO_TLS"), engine_setting("TRINO_PASSWORD"));
    let (ca, stranger) = (certificate("authority.crt"), certificate("stranger.crt"));
    let (binary, https) = (engine_setting("SPARK_TLS"), engine_setting("SPARK_HTTPS"));
    // The certificate names only `localhost`.
    let misnamed = |url: &str| url.replace("localhost", "127.0.0.1");
    let login: &[&str] = &["401", "unauthorized", "credentials", "authenticat", "password"];
    let trust: &[&str] = &["certificate"];
    for (engine, changes, causes) in [
        ("trino", json!({"url": url, "ca": ca, "password": "wrong-secret"}), login),
        ("trino", json!({"url": url, "ca": ca, "token": "wrong.secret.token"}), login),
        ("trino", json!({"url": url, "ca": ca}), login),
        ("trino", json!({"url": url, "ca": stranger, "password": password}), trust),
        ("trino", json!({"url": url, "password": password}), trust),
        ("trino", json!({"url": misnamed(&url), "ca": ca, "password": password}), trust),
        ("spark", json!({"url": binary, "ca": stranger}), trust),
        ("spark", json!({"url": misnamed(&binary), "ca": ca}), trust),
        ("spark", json!({"url": https, "ca": stranger}), trust),
        ("spark", json!({"url": https, "ca": ca, "password": "wrong-secret"}), login),
    ] {
        let output = serving(&tables, engine, &changes).run(&["check"]);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let explained = causes.iter().any(|cause| said.to_lowercase().contains(cause));
        assert!(!output.status.success() && explained, "{changes}: {said}");
        assert!(!said.contains("secret"), "{said}");
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_large_result_arrives_whole_and_a_cursor_pages_through_it() {
    const ALL: &str = "select id, hash from t where id > 1 order by id";
    let tables = numbers(200_000).await;
    let expected = ask(&tables.0.client, ALL).await.rows();
    assert_eq!(expected.len(), 199_999);
    for engine in LAKES {
        let proxy = serving(&tables, engine, &json!({})).start().await;
        let ana = proxy.client("ana", engine).await;
        let rows = ask(&ana, ALL).await.rows();
        // Not `assert_eq`, which would print them all.
        assert!(rows == expected, "{engine} gave {} rows", rows.len());
        ask(&ana, &format!("begin; declare c cursor for {ALL}")).await.rows();
        for page in expected.chunks(70_000) {
            let rows = ask(&ana, "fetch 70000 from c").await.rows();
            assert!(rows == page, "{engine} gave a page of {} rows", rows.len());
        }
        assert!(ask(&ana, "fetch 1 from c").await.rows().is_empty());
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn rows_arrive_from_trino_before_the_query_ends() {
    let tables = numbers(300).await;
    let proxy = serving(&tables, "trino", &json!({})).start().await;
    let ana = proxy.client("ana", "trino").await;
    let sql = "set statement_timeout = '120s'; begin;
        declare c cursor for select a.id + b.id + c.id + d.id + e.id from t a, t b, t c, t d, t e;
        fetch 1000 from c";
    assert_eq!(ask(&ana, sql).await.rows().len(), 1000);
    ask(&ana, "close c; commit").await.rows();
    stopped(&tables.1, 1).await;
}

/// How many of the proxy's queries on this lake meet a condition.
async fn queries(lake: &Lake, condition: &str) -> u64 {
    let sql = format!(
        "select count(*) from system.runtime.queries
         where \"user\" = 'pactgate' and strpos(query, '{}') > 0 and {condition}",
        lake.schema
    );
    lake.trino(&sql).await[0][0].as_u64().unwrap()
}

async fn running(lake: &Lake) {
    // Not one of the look-ups of snapshots that come before it.
    let endless = "state = 'RUNNING' and strpos(query, 'max(_c') > 0";
    eventually("Trino runs the query", async || queries(lake, endless).await > 0).await;
}

async fn stopped(lake: &Lake, so_far: u64) {
    eventually("Trino cancels the query", async || {
        queries(lake, "error_code = 'USER_CANCELED'").await >= so_far
            && queries(lake, "state not in ('FINISHED', 'FAILED')").await == 0
    })
    .await;
}

/// Sends the endless query, and cancels it once `ready` is over.
async fn cancelled(client: &Client, ready: impl Future<Output = ()>) -> Reply {
    let cancel = async {
        ready.await;
        loop {
            client.cancel_token().cancel_query(NoTls).await.unwrap();
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! { reply = ask(client, ENDLESS) => reply, () = cancel => panic!() }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn trino_stops_a_query_that_is_cancelled_times_out_or_loses_its_client() {
    let tables = numbers(300).await;
    let lake = &tables.1;
    let proxy = serving(&tables, "trino", &json!({})).start().await;
    let ana = proxy.client("ana", "trino").await;

    assert_eq!(cancelled(&ana, running(lake)).await.error().0, "57014");
    stopped(lake, 1).await;
    assert_eq!(ask(&ana, "select count(*) from t").await.rows(), ["299"]);

    let limited = format!("set statement_timeout = '15s'; {ENDLESS}");
    assert_eq!(ask(&ana, &limited).await.error().0, "57014");
    stopped(lake, 2).await;

    let mut raw = Raw::log_in(proxy.port, "trino").await;
    raw.send(b'Q', format!("{ENDLESS}\0").as_bytes());
    raw.socket.write_all(&raw.out).await.unwrap();
    running(lake).await;
    drop(raw);
    stopped(lake, 3).await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_session_on_spark_outlives_a_cancel_and_a_timeout() {
    let tables = numbers(300).await;
    let proxy = serving(&tables, "spark", &json!({})).start().await;
    let ana = proxy.client("ana", "spark").await;
    let pause = tokio::time::sleep(Duration::from_secs(3));
    assert_eq!(cancelled(&ana, pause).await.error().0, "57014");
    let limited = format!("set statement_timeout = '3s'; {ENDLESS}");
    assert_eq!(ask(&ana, &limited).await.error().0, "57014");
    // Spark has two slots, which those two queries would fill if they ran on.
    let next = "set statement_timeout = '120s'; select count(*) from t";
    assert_eq!(ask(&ana, next).await.rows(), ["299"]);
}
