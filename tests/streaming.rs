//! Memory stays bounded, however large the result and however slow the client.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::{Database, Raw, Setup, ask};

/// The proxy's peak resident memory in MB, after a slow client has read so many rows of 100 bytes.
#[cfg(target_os = "linux")]
async fn peak_memory_for(rows: u64) -> u64 {
    let database = Database::with(&format!(
        "create view t as select n as id, repeat('x', 80) as text from generate_series(1, {rows}) n"
    ))
    .await;
    let proxy = Setup::on_postgres(&database)
        .contract("t", "id; text", "grants: [{roles: [staff], rows: id > 0}]")
        .start()
        .await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    raw.send(b'Q', b"table t\0").send(b'X', b"");
    raw.socket.write_all(&raw.out).await.unwrap();
    let (mut buffer, mut tail) = (vec![0; 128 << 10], Vec::new());
    while let read @ 1.. = raw.socket.read(&mut buffer).await.unwrap() {
        tail = [&tail[tail.len().saturating_sub(64)..], &buffer[..read]].concat();
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    assert!(String::from_utf8_lossy(&tail).contains(&format!("SELECT {rows}\0")));
    let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.process.id())).unwrap();
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok()
    });
    println!("{rows} rows: a peak of {} MB", peak.unwrap() / 1000);
    peak.unwrap() / 1000
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_slow_client_holds_the_engine_back() {
    assert!(peak_memory_for(1_500_000).await < peak_memory_for(1).await + 20);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "long: run it with `scripts/test --profile perf --test binary -- --ignored --nocapture ten_million`"]
async fn ten_million_rows_fit_in_100_mb() {
    assert!(peak_memory_for(10_000_000).await < 100);
}

#[tokio::test]
async fn the_embedded_engine_keeps_to_its_memory_limit() {
    let database =
        Database::with("create table t as select n as id from generate_series(1, 3000) n").await;
    let mut setup =
        Setup::on_both(&database).await.contract("t", "id", "grants: [{roles: [staff]}]");
    setup.config["databases"]["embedded"]["memory_limit"] = json!("8MB");
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "embedded").await;
    assert_eq!(
        ask(&ana, "select a.id, b.id from t a, t b order by 1, 2 desc").await.error().0,
        "53200"
    );
    assert_eq!(ask(&ana, "select id from t order by id desc limit 1").await.rows(), ["3000"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_product_of_tables_streams_and_stops_when_it_is_cancelled() {
    let database =
        Database::with("create table t as select n as id from generate_series(1, 300) n").await;
    let mut setup =
        Setup::on_both(&database).await.contract("t", "id", "grants: [{roles: [staff]}]");
    setup.config["databases"]["embedded"]["memory_limit"] = json!("8MB");
    let proxy = setup.start().await;
    let endless = "set statement_timeout = '2s';
        select max(a.id + b.id + c.id + d.id + e.id + f.id) from t a, t b, t c, t d, t e, t f";
    assert_eq!(ask(&proxy.client("ana", "embedded").await, endless).await.error().0, "57014");
    let user_time = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", proxy.process.id())).unwrap();
        stat.split(' ').nth(13).unwrap().to_owned()
    };
    crate::rig::eventually("the proxy rests", async || {
        let before = user_time();
        tokio::time::sleep(Duration::from_millis(500)).await;
        user_time() == before
    })
    .await;
}
