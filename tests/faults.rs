//! Engines and clients that fail, reloads under load, a crowded pool, and shutdown.

use std::cell::Cell;

use futures::future::join_all;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_postgres::SimpleQueryMessage;

use crate::rig::{Database, Proxy, Raw, Relay, Setup, ask, connect, dataset, eventually, state};

const COUNT: &str = "select count(*) from few";

/// `many` is about 100 MB, which no socket's buffers can hold.
async fn setup() -> (Database, Setup) {
    let database = Database::with(
        "create view many as select generate_series(1, 1000000) as id, repeat('x', 80) as text;
         create table few as select generate_series(1, 3) as id",
    )
    .await;
    let mut setup = Setup::on_postgres(&database)
        .contract("many", "id; text", "grants: [{roles: [staff]}]")
        .contract("few", "id", "grants: [{roles: [staff], rows: id < 3}]");
    setup.config["http"] = json!("127.0.0.1:0");
    setup.config["databases"]["postgres"]["pool_size"] = json!(1);
    (database, setup)
}

async fn behind_a_relay() -> (Database, Relay, Proxy) {
    let (database, mut setup) = setup().await;
    let relay = Relay::to(&database).await;
    setup.config["databases"]["postgres"]["url"] = json!(relay.url);
    (database, relay, setup.start().await)
}

async fn tags_of(raw: &mut Raw, sql: &str) -> String {
    raw.send(b'Q', format!("{sql}\0").as_bytes()).until_ready().await
}

/// The ways to ask for all of `many`: a simple query, an extended one, and COPY.
const REQUESTS: [&[(u8, &[u8])]; 3] = [
    &[(b'Q', b"table many\0")],
    &[(b'P', b"\0table many\0\0\0"), (b'B', &[0; 8]), (b'E', &[0; 5]), (b'S', b"")],
    &[(b'Q', b"copy many to stdout\0")],
];

fn queue(raw: &mut Raw, request: &[(u8, &[u8])]) {
    for (tag, body) in request {
        raw.send(*tag, body);
    }
}

/// Some rows, then the error, and neither `CommandComplete` nor `CopyDone`.
#[track_caller]
fn assert_broken_off(tags: &str, state: &str) {
    let others = tags.replace(['D', 'd'], "");
    assert!(others.len() < tags.len(), "no rows: {others}");
    assert!(others.ends_with(&format!("E[{state}]Z")) && !others.contains(['C', 'c']), "{others}");
}

#[tokio::test]
async fn an_engine_that_dies_mid_result_gives_an_error() {
    let (_database, relay, proxy) = behind_a_relay().await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    for request in REQUESTS {
        relay.stall_after(1 << 20);
        queue(&mut raw, request);
        let (tags, ()) = tokio::join!(raw.until_ready(), async {
            relay.stalled().await;
            relay.cut();
        });
        assert_broken_off(&tags, "08006");
        assert_eq!(tags_of(&mut raw, "table few").await, "TDDCZ");
    }
}

#[tokio::test]
async fn an_engine_that_stalls_mid_result_times_out_and_frees_its_place() {
    let (_database, relay, proxy) = behind_a_relay().await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    for request in REQUESTS {
        assert_eq!(tags_of(&mut raw, "set statement_timeout = '5s'").await, "CZ");
        relay.stall_after(1 << 20);
        queue(&mut raw, request);
        let (tags, ()) = tokio::join!(raw.until_ready(), relay.stalled());
        assert_broken_off(&tags, "57014");
        assert_eq!(tags_of(&mut raw, "reset statement_timeout; table few").await, "CTDDCZ");
    }
}

/// A client that has had the first row of `many`, and so holds an engine connection.
async fn mid_result(proxy: &Proxy, request: &[(u8, &[u8])]) -> Raw {
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    queue(&mut raw, request);
    loop {
        match raw.next().await.unwrap() {
            (b'D' | b'd', _) => return raw,
            (tag, body) => assert_ne!(tag, b'E', "{}", String::from_utf8_lossy(&body)),
        }
    }
}

#[tokio::test]
async fn a_client_that_vanishes_mid_result_frees_its_engine_connection() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let next = proxy.client("ana", "postgres").await;
    for request in REQUESTS {
        drop(mid_result(&proxy, request).await);
        assert_eq!(ask(&next, COUNT).await.rows(), ["2"]);
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped_and_the_next_is_served() {
    let (_database, mut setup) = setup().await;
    setup.config["limits"] = json!({"idle_transaction_timeout": "2s", "pool_timeout": "2min"});
    let proxy = setup.start().await;
    let next = proxy.client("ana", "postgres").await;
    for request in REQUESTS {
        let mut stuck = mid_result(&proxy, request).await;
        assert_eq!(ask(&next, COUNT).await.rows(), ["2"]);
        let rest = stuck.until_ready().await.replace(['D', 'd'], "");
        assert!(!rest.contains(['C', 'c', 'Z']), "{rest}");
    }
}

#[tokio::test]
async fn each_statement_sees_one_whole_generation() {
    let database = Database::with(
        "create table a as select generate_series(0, 20) as id; create table b as table a",
    )
    .await;
    let contract = |id: i32| {
        let block = format!("grants: [{{roles: [staff], rows: id = {id}}}]");
        dataset("a", "id", &block) + dataset("b", "id", &block).split_once("schema:\n").unwrap().1
    };
    let setup = Setup::on_postgres(&database);
    setup.write("contracts/both.yaml", contract(0));
    let proxy = setup.start().await;
    let (sql, last) = ("select x.id, b.id, y.id from a x, b, a y", 20);
    let newest = Cell::new(0);
    let read = async |prepared: bool| {
        let ana = proxy.client("ana", "postgres").await;
        let (statement, mut seen) = (ana.prepare(sql).await.unwrap(), 0);
        while seen < last {
            let row = match prepared {
                true => ana.query_one(&statement, &[]).await.unwrap(),
                false => ana.query_one(sql, &[]).await.unwrap(),
            };
            let ids: [i32; 3] = [row.get(0), row.get(1), row.get(2)];
            assert!(ids == [ids[0]; 3] && ids[0] >= seen, "{ids:?} after {seen}");
            seen = ids[0];
            newest.set(newest.get().max(seen));
        }
    };
    tokio::join!(join_all([true, false, true, false].map(read)), async {
        for id in 1..=last {
            proxy.setup.write("contracts/both.yaml", contract(id));
            proxy.send_signal("HUP");
            eventually("the change is seen", async || newest.get() == id).await;
        }
    });
}

#[tokio::test]
async fn clients_that_share_a_pool_keep_their_own_rows_settings_and_statements() {
    let database = Database::with("create table t as select generate_series(1, 12) as id").await;
    let grants = "grants: [{roles: [staff], rows: id = principal.level}]";
    let mut setup = Setup::on_postgres(&database).contract("t", "id", grants);
    for n in 1..=12 {
        setup = setup.user(&format!("user{n}"), &["staff"], json!({"level": n}));
    }
    setup.config["databases"]["postgres"]["pool_size"] = json!(2);
    let proxy = setup.start().await;
    let hour = "extract(hour from timestamptz '2026-01-01Z')::int";
    let mut clients = Vec::new();
    for n in 1..=12 {
        let client = proxy.client(&format!("user{n}"), "postgres").await;
        // One name for different statements, and below one text for different principals.
        let own = format!("prepare mine as select id, {hour}, {n} from t");
        ask(&client, &format!("set timezone = 'Etc/GMT-{n}'; {own}")).await.rows();
        let common = client.prepare(&format!("select id, {hour} from t")).await.unwrap();
        if n % 2 == 0 {
            ask(&client, "begin").await.rows();
        }
        clients.push((n, client, common));
    }
    for _ in 0..20 {
        join_all(clients.iter().map(async |(n, client, common)| {
            assert_eq!(ask(client, "execute mine").await.rows(), [format!("{n}|{n}|{n}")]);
            let row = client.query_one(common, &[]).await.unwrap();
            assert_eq!((row.get::<_, i32>(0), row.get::<_, i32>(1)), (*n, *n));
            assert_eq!(ask(client, "show timezone").await.rows(), [format!("Etc/GMT-{n}")]);
        }))
        .await;
    }
}

#[tokio::test]
async fn a_shared_statement_keeps_no_other_clients_zone_or_time() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let mut moments = Vec::new();
    for hours in [1, 2, 2] {
        let client = proxy.client("ana", "postgres").await;
        ask(&client, &format!("set timezone = 'Etc/GMT+{hours}'")).await.rows();
        let midnight = "select extract(epoch from timestamptz '1970-01-01')::int";
        assert_eq!(client.query_one(midnight, &[]).await.unwrap().get::<_, i32>(0), hours * 3600);
        let now = client.query_one("select (timestamptz 'NOW')::text", &[]).await.unwrap();
        assert!(!moments.contains(&now.get::<_, String>(0)));
        moments.push(now.get(0));
    }
}

#[tokio::test]
async fn a_transaction_has_one_time_however_it_is_asked() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let batch = ana.simple_query("select now(); select now()").await.unwrap();
    let times: Vec<&str> = batch
        .iter()
        .filter_map(|it| if let SimpleQueryMessage::Row(row) = it { row.get(0) } else { None })
        .collect();
    assert_eq!(times[0], times[1]);
    ask(&ana, "begin; prepare moment (timestamptz) as select $1").await.rows();
    assert_eq!(
        ask(&ana, "execute moment ('now')").await,
        ask(&ana, "execute moment ('now')").await
    );
}

#[tokio::test]
async fn a_batch_under_repeatable_read_has_one_snapshot() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    tags_of(&mut raw, "set default_transaction_isolation = 'repeatable read'").await;
    let read: &[(u8, &[u8])] = &[(b'P', b"\0table few\0\0\0"), (b'B', &[0; 8]), (b'E', &[0; 5])];
    queue(&mut raw, read);
    raw.send(b'H', b"");
    while raw.next().await.unwrap().0 != b'C' {}
    database.run("delete from few").await;
    queue(&mut raw, read);
    assert_eq!(raw.send(b'S', b"").until_ready().await, "12DDCZ");
}

#[tokio::test]
async fn an_engine_that_is_down_at_the_start_is_served_once_it_is_up() {
    let (database, mut setup) = setup().await;
    let relay = Relay::to(&database).await;
    relay.set_down(true);
    setup.config["databases"]["late"] =
        json!({"engine": "postgres", "url": relay.url, "contracts": "contracts"});
    // On another thread, because the relay needs this one.
    let checking = tokio::task::spawn_blocking(move || (setup.run(&["check"]), setup));
    let (check, setup) = checking.await.unwrap();
    assert_eq!(check.status.code(), Some(2));
    let proxy = setup.start().await;
    let up = r#"database_up{database="late"}"#;
    assert_eq!(ask(&proxy.client("ana", "postgres").await, COUNT).await.rows(), ["2"]);
    assert_eq!(state(&connect(&proxy.url("ana", "late")).await.unwrap_err()), "57P03");
    assert_eq!((proxy.probe("/readyz").await.0, proxy.metric(up).await), (200, Some(0.0)));
    relay.set_down(false);
    proxy.metric_reaches(up, 1.0).await;
    assert_eq!(ask(&proxy.client("ana", "late").await, COUNT).await.rows(), ["2"]);
}

async fn a_query_waits_for_the_lock(database: &Database) {
    let sql = "select from pg_locks join pg_database d on d.oid = database
               where not granted and datname = current_database()";
    eventually("a query waits", async || !ask(&database.client, sql).await.rows().is_empty()).await;
}

#[tokio::test]
async fn sigterm_lets_statements_and_transactions_finish() {
    let (database, mut setup) = setup().await;
    setup.config["limits"] = json!({"drain_timeout": "10min"});
    let mut proxy = setup.start().await;
    let mut idle = Raw::log_in(proxy.port, "postgres").await;
    let running = proxy.client("ana", "postgres").await;
    let open = proxy.client("ana", "postgres").await;
    ask(&open, "begin").await.rows();
    database.run("begin; lock table few").await;
    let (reply, ()) = tokio::join!(ask(&running, COUNT), async {
        a_query_waits_for_the_lock(&database).await;
        proxy.send_signal("TERM");
        assert_eq!(idle.until_ready().await, "E[57P01]");
        let closed = async || TcpStream::connect(("127.0.0.1", proxy.port)).await.is_err();
        eventually("the port closes", closed).await;
        let (status, reason) = proxy.probe("/readyz").await;
        assert!(status == 503 && !reason.is_empty(), "{status} {reason}");
        assert_eq!(proxy.probe("/healthz").await.0, 200);
        database.run("commit").await;
    });
    assert_eq!(reply.rows(), ["2"]);
    assert_eq!(ask(&open, COUNT).await.rows(), ["2"]);
    ask(&open, "commit").await.rows();
    assert_eq!(proxy.exit_code().await, Some(0));
}

#[tokio::test]
async fn sigterm_ends_what_outlasts_the_drain_timeout() {
    let (database, mut setup) = setup().await;
    setup.config["limits"] = json!({"drain_timeout": "1s"});
    let mut proxy = setup.start().await;
    let mut running = Raw::log_in(proxy.port, "postgres").await;
    let mut open = Raw::log_in(proxy.port, "postgres").await;
    assert_eq!(tags_of(&mut open, "begin").await, "CZ");
    database.run("begin; lock table few").await;
    let (tags, ()) = tokio::join!(tags_of(&mut running, COUNT), async {
        a_query_waits_for_the_lock(&database).await;
        proxy.send_signal("TERM");
    });
    assert!(!tags.contains(['D', 'C']), "{tags}");
    assert_eq!(open.until_ready().await, "E[57P01]");
    assert_eq!(proxy.exit_code().await, Some(0));
}
