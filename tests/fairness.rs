//! One user's heavy work, transactions, memory and sockets take nothing from the others.

use std::process::Command;

use serde_json::json;

use crate::rig::{Database, Proxy, Reply, Setup, ask, eventually};

const IN_THE_PROXY: &str = "(select from pg_namespace limit 1) c";

async fn start(limits: serde_json::Value) -> (Database, Proxy) {
    let database = Database::with("create table t as select 1 as id").await;
    let mut setup = Setup::on_postgres(&database).user("bo", &["staff"], json!({}));
    setup.config["databases"]["postgres"]["pool_size"] = json!(4);
    setup.config["limits"] = limits;
    (database, setup.contract("t", "id", "grants: [{roles: [staff]}]").start().await)
}

/// The processor time that the proxy has used, in ticks.
fn ticks(proxy: &Proxy) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", proxy.process.id())).unwrap();
    stat.split(' ').nth(13).unwrap().parse().unwrap()
}

#[tokio::test]
async fn endless_work_holds_up_nobody_and_ends_with_its_statement() {
    let (_database, proxy) = start(json!({})).await;
    let bo = proxy.client("bo", "postgres").await;
    for sql in [
        format!(
            "select repeat('a', 9000000) like '%' || repeat('a', 900000) || 'b%_' from {IN_THE_PROXY}"
        ),
        format!(
            "select regexp_replace(repeat('a', 900000), 'a*b|a', 'x', 'g') from {IN_THE_PROXY}"
        ),
        format!(
            "select count(*) from {IN_THE_PROXY}, generate_series(1, 900000) a, generate_series(1, 900000) b where a + b < 0"
        ),
    ] {
        let cores = std::thread::available_parallelism().unwrap().get();
        let mut heavy = Vec::new();
        for _ in 0..cores * 9 {
            let (ana, sql) = (proxy.client("ana", "postgres").await, sql.clone());
            heavy.push((ana.cancel_token(), tokio::spawn(async move { ask(&ana, &sql).await })));
        }
        let before = ticks(&proxy);
        eventually("they compute", async || ticks(&proxy) > before + 50).await;
        assert_eq!(ask(&bo, "table t").await.rows(), ["1"]);
        assert_eq!(ask(&bo, &format!("select 2 from {IN_THE_PROXY}")).await.rows(), ["2"]);
        for (token, query) in heavy {
            eventually("a cancel", async || {
                token.cancel_query(tokio_postgres::NoTls).await.is_ok() && query.is_finished()
            })
            .await;
            assert!(matches!(query.await.unwrap().error().0.as_str(), "57014" | "2201B"), "{sql}");
        }
        eventually("rest", async || {
            let before = ticks(&proxy);
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            ticks(&proxy) < before + 10
        })
        .await;
    }
}

#[tokio::test]
async fn open_transactions_leave_a_place_in_the_pool() {
    let (_database, proxy) = start(json!({"pool_timeout": "200ms"})).await;
    let (mut holders, mut held) = (Vec::new(), 0);
    for _ in 0..4 {
        let ana = proxy.client("ana", "postgres").await;
        held += usize::from(matches!(
            ask(&ana, "begin isolation level repeatable read; table t").await,
            Reply::Rows(..)
        ));
        holders.push(ana);
    }
    assert_eq!(held, 3);
    assert_eq!(ask(&proxy.client("bo", "postgres").await, "table t").await.rows(), ["1"]);
}

#[tokio::test]
async fn statements_and_idle_cursors_are_charged_to_their_user() {
    let (_database, proxy) = start(json!({"user_memory": "1MB"})).await;
    let (ana, again) =
        (proxy.client("ana", "postgres").await, proxy.client("ana", "postgres").await);
    let prepare = format!("prepare p as select '{}'", "x".repeat(200_000));
    ask(&ana, &prepare).await.rows();
    assert_eq!(ask(&again, &prepare).await.error().0, "53200");
    ask(&proxy.client("bo", "postgres").await, &prepare).await.rows();
    ask(&ana, "deallocate p").await.rows();
    ask(&again, &prepare).await.rows();

    let rows = |width| {
        format!("select repeat('x', {width}) from {IN_THE_PROXY}, generate_series(1, 8000)")
    };
    assert_eq!(ask(&ana, &rows(250_000)).await.error().0, "54000");
    let cursor = format!("begin; declare c cursor for {}; fetch 1 from c", rows(100));
    assert_eq!(ask(&ana, &cursor).await.error().0, "53200");
}

#[tokio::test]
async fn sockets_that_never_log_in_leave_descriptors_for_the_rest() {
    let database = Database::with("create table t as select 1 as id").await;
    let mut setup = Setup::on_postgres(&database).contract("t", "id", "grants: [{roles: [staff]}]");
    setup.config["limits"] = json!({"login_timeout": "10min"});
    let mut limited = Command::new("prlimit");
    limited.args(["--nofile=400", env!("CARGO_BIN_EXE_pactgate")]);
    let proxy = setup.start_by(limited).await;
    let ana = proxy.client("ana", "postgres").await;
    let sockets: Vec<_> = (0..450)
        .map(|_| std::net::TcpStream::connect(("127.0.0.1", proxy.port)).unwrap())
        .collect();
    let mut said = String::new();
    std::io::Read::read_to_string(&mut sockets.last().unwrap(), &mut said).unwrap();
    assert!(said.contains("53300"), "{said}");
    assert_eq!(ask(&ana, "table t").await.rows(), ["1"]);
}
