//! PostgreSQL as companies run it: behind poolers and firewalls, by any URL, and changing.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::identity::openssl;
use crate::rig::{Database, PgBouncer, Relay, Setup, ask, program, state};

const NOTES: &str =
    "create table notes (id int primary key, who text, n int, wait interval, seal bytea);
    insert into notes values (1, 'ana', 1234, '1 day', 'a'), (2, 'bo', 5678, '2 days', 'b')";

fn notes(database: &Database, url: &str) -> Setup {
    let own = "grants: [{roles: [staff], rows: who = principal.name}]";
    let mut setup = Setup::on_postgres(database).user("bo", &["staff"], json!({}));
    setup.config["databases"]["postgres"]["url"] = json!(url);
    setup.contract("notes", "id; who; n; wait; seal", own)
}

#[tokio::test]
async fn behind_a_pooler_in_any_mode_each_user_gets_their_own_rows_and_settings() {
    let database = Database::with(NOTES).await;
    for setting in ["intervalstyle = iso_8601", "bytea_output = escape", "timezone = 'Asia/Tokyo'"]
    {
        database.run(&format!("alter database {} set {setting}", database.name)).await;
    }
    for mode in ["session", "transaction", "statement"] {
        let (holder, settings) =
            (notes(&database, ""), format!("pool_mode = {mode}\ndefault_pool_size = 3"));
        let pooler = PgBouncer::before(&database, &holder, "postgres", &settings).await;
        let proxy = notes(&database, &pooler.url).start().await;
        let reads = async |(user, zone, row): (&str, &str, &str)| {
            let client = proxy.client(user, "postgres").await;
            ask(&client, &format!("set time zone '{zone}'")).await.rows();
            let prepared = client.prepare("select who from notes where id > $1").await.unwrap();
            for _ in 0..40 {
                let sql = "select n, wait, seal, extract(hour from to_timestamp(0)) from notes";
                assert_eq!(ask(&client, sql).await.rows(), [row], "{mode}");
                assert_eq!(
                    client.query_one(&prepared, &[&0]).await.unwrap().get::<_, &str>(0),
                    user
                );
            }
            if mode != "statement" {
                let sql = "begin isolation level repeatable read; declare c cursor for select who from notes; fetch 1 from c";
                assert_eq!(ask(&client, sql).await.rows(), [user], "{mode}");
                ask(&client, "commit").await.rows();
            }
        };
        let users =
            [("ana", "UTC", r"1234|1 day|\x61|0"), ("bo", "Europe/Paris", r"5678|2 days|\x62|1")];
        futures::future::join_all([users, users].concat().into_iter().map(reads)).await;

        proxy.reloaded(|_| proxy.send_signal("HUP")).await;
        let other = crate::rig::connect(&pooler.url).await.unwrap();
        assert_eq!(ask(&other, "show transaction_read_only").await.rows(), ["off"], "{mode}");
        drop(other);
        assert_eq!(proxy.setup.report(&["verify"]).0, 0, "{mode}");
    }
}

#[tokio::test]
async fn the_parameters_of_libpq_do_what_they_say() {
    let database = Database::with(NOTES).await;
    let Database { name, port, .. } = &database;
    database.run(&format!("set password_encryption = 'scram-sha-256'; create role {name} login password 'p'; grant select on notes to {name}")).await;
    let closed = Relay::to(&database).await;
    closed.set_down(true);
    let closed = closed.url.split(['@', '/']).nth(3).unwrap().to_owned();
    for (servers, parameters, problem) in [
        (
            format!("{closed},127.0.0.1:{port}"),
            "keepalives=1&keepalives_idle=5&target_session_attrs=read-write",
            "",
        ),
        (
            format!("localhost:{port}"),
            "hostaddr=127.0.0.1&channel_binding=require&target_session_attrs=prefer-standby",
            "",
        ),
        (format!("127.0.0.1:{port}"), "channel_binding=require&sslmode=disable", "channel binding"),
        (format!("127.0.0.1:{port}"), "target_session_attrs=standby", "target_session_attrs"),
        (format!("127.0.0.1:{port}"), "options=-c%20work_mem%3Dmuch", "work_mem"),
        (format!("127.0.0.1:{port}"), "ssl_mode=require", "`ssl_mode`"),
    ] {
        let output =
            notes(&database, &format!("postgresql://{name}:p@{servers}/{name}?{parameters}"))
                .run(&["check"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            said.contains(problem) && output.status.success() == problem.is_empty(),
            "{parameters}: {output:?}"
        );
    }
}

#[tokio::test]
async fn a_password_that_has_changed_is_asked_for_again() {
    let database = Database::with(NOTES).await;
    let role = &database.name;
    database.run(&format!("create role {role} login; grant select on notes to {role}")).await;
    for (key, source) in [("password_file", "current"), ("password_command", "cat current")] {
        let relay = Relay::to(&database).await;
        let mut setup = notes(&database, &relay.url.replace("postgres@", &format!("{role}@")));
        setup.config["databases"]["postgres"][key] = json!(source);
        database.run(&format!("alter role {role} password 'first'")).await;
        setup.write("current", "first\n");
        let proxy = setup.start().await;
        database.run(&format!("alter role {role} password 'second'")).await;
        proxy.setup.write("current", "second\n");
        relay.cut();
        assert_eq!(
            ask(&proxy.client("ana", "postgres").await, "select n from notes").await.rows(),
            ["1234"]
        );
    }
}

#[tokio::test]
async fn a_forgotten_connection_is_replaced_and_a_lost_engine_is_reported() {
    let database = Database::with(NOTES).await;
    let relay = Relay::to(&database).await;
    let mut setup = notes(&database, &relay.url);
    setup.config["http"] = json!("127.0.0.1:0");
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let n = async || ask(&ana, "select n from notes").await.rows();
    n().await;
    relay.forget();
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(n().await, ["1234"]);
    for is_down in [true, false] {
        relay.set_down(is_down);
        relay.cut();
        proxy.metric_reaches(r#"database_up{database="postgres"}"#, f64::from(!is_down)).await;
    }
}

#[tokio::test]
async fn a_prepared_statement_is_never_answered_in_other_types() {
    for column in ["n", "id"] {
        let database = Database::with(NOTES).await;
        let proxy = notes(&database, &database.url()).start().await;
        let (ana, sql) =
            (proxy.client("ana", "postgres").await, "select n from notes where id = $1");
        let prepared = ana.prepare(sql).await.unwrap();
        ana.query_one(&prepared, &[&1]).await.unwrap();
        database.run(&format!("alter table notes alter {column} type real")).await;
        for _ in 0..3 {
            let answer = ana.query_one(&prepared, &[&1]).await.map(|row| row.get::<_, i32>(0));
            let expected = if column == "n" { Err("0A000".to_owned()) } else { Ok(1234) };
            assert_eq!(answer.map_err(|error| state(&error)), expected);
        }
        if column == "n" {
            assert_eq!(ana.query_one(sql, &[&1]).await.unwrap().get::<_, f32>(0), 1234.0);
        }
    }
}

#[tokio::test]
async fn psql_logs_in_under_any_kind_of_certificate() {
    let database = Database::with("").await;
    for key in
        ["ed25519", "rsa:2048 -sigopt rsa_padding_mode:pss", "ec -pkeyopt ec_paramgen_curve:P-256"]
    {
        let mut setup = Setup::on_postgres(&database);
        openssl(
            &setup,
            &format!("req -x509 -nodes -subj /CN=localhost -keyout k -out c -newkey {key}"),
        );
        setup.config["tls"] = json!({"cert": "c", "key": "k"});
        let proxy = setup.start().await;
        let url = proxy.url("ana", "postgres") + "?sslmode=require";
        let output =
            Command::new(program("psql")).args(["-XAtc", "select 1", &url]).output().unwrap();
        assert_eq!(output.stdout, b"1\n", "{key}: {output:?}");
        let mut direct = Command::new("openssl");
        direct.args([
            "s_client",
            "-alpn",
            "postgresql",
            "-connect",
            &format!("127.0.0.1:{}", proxy.port),
        ]);
        let said = direct.stdin(std::process::Stdio::null()).output().unwrap().stdout;
        assert!(String::from_utf8_lossy(&said).contains("ALPN protocol: postgresql"), "{key}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL 18: set PG_BIN"]
async fn a_virtual_column_is_not_computed_for_a_hidden_row() {
    let database = Database::with(
"create table t (id int, who text, a int, b int, unit int generated always as (a / b) virtual);
         insert into t values (1, 'ana', 10, 2), (2, 'bo', 777, 0); analyze",
).await;
    let rule = "grants: [{roles: [staff], rows: \"who = principal.name or lower(who) = 'all' or who like 'shared%'\"}]";
    let proxy =
        Setup::on_postgres(&database).contract("t", "id; who; a; b; unit", rule).start().await;
    let ana = proxy.client("ana", "postgres").await;
    for (condition, count) in
        [("a = 777 and unit = 1", "0"), ("unit = 5", "1"), ("unit in (select unit from t)", "1")]
    {
        assert_eq!(
            ask(&ana, &format!("select count(*) from t where {condition}")).await.rows(),
            [count]
        );
    }
}

#[tokio::test]
async fn a_rules_column_retyped_to_an_enum_withholds_only_its_dataset() {
    let database = Database::with(
        "create type colour as enum ('red'); create table t (team colour); create table u as select 1 as id",
    )
    .await;
    let setup = Setup::on_postgres(&database)
        .contract("t", "team", "grants: [{roles: [staff], rows: lower(team) = principal.team}]")
        .contract("u", "id", "grants: [{roles: [staff]}]");
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "table u").await.rows(), ["1"]);
    assert_eq!(ask(&ana, "table t").await.error().0, "55000");
}

#[tokio::test]
async fn behind_a_pooler_a_query_that_times_out_stops_on_the_engine() {
    let database = Database::with(NOTES).await;
    let holder = notes(&database, "");
    let pooler = PgBouncer::before(&database, &holder, "postgres", "pool_mode = transaction").await;
    let proxy = notes(&database, &pooler.url).start().await;
    let ana = proxy.client("ana", "postgres").await;
    let endless = "select count(*) from notes, generate_series(1, 99999) a, generate_series(1, 99999) b, generate_series(1, 99999) c";
    ask(&ana, "set statement_timeout = 1000").await.rows();
    assert_eq!(ask(&ana, endless).await.error().0, "57014");
    let running = "select count(*) from pg_stat_activity where datname = current_database() and state = 'active'";
    crate::rig::eventually("it stops", async || {
        ask(&database.client, running).await.rows() == ["1"]
    })
    .await;
}

#[tokio::test]
async fn an_engine_is_reached_by_direct_tls_under_a_certificate_of_version_1() {
    let database = Database::with(NOTES).await;
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!(
        "postgres://postgres@127.0.0.1:{port}/{}?sslmode=require&sslnegotiation=direct",
        database.name
    );
    let setup = notes(&database, &url);
    openssl(&setup, "req -new -nodes -subj /CN=localhost -keyout localhost.key -out request");
    openssl(&setup, "x509 -req -in request -signkey localhost.key -out localhost.crt");
    let mut relay = Command::new("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rig/tls_relay.py"))
        .args([&port.to_string(), &database.port])
        .env("PACTGATE_TEST_CERTIFICATES", setup.folder.path())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(relay.stdout.as_mut().unwrap(), &mut [0; 10]).unwrap();
    let outcome = setup.run(&["check"]);
    relay.kill().unwrap();
    relay.wait().unwrap();
    assert!(outcome.status.success(), "{outcome:?}");
}
