//! Health checks, metrics and logs.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::rig::{Database, Proxy, Relay, Setup, ask, connect, dataset, eventually};

async fn setup() -> (Database, Setup) {
    let database = Database::with("create table t as select generate_series(1, 3) as id").await;
    let grants = "grants: [{roles: [staff], rows: id < 3}]";
    let mut setup = Setup::on_postgres(&database).contract("t", "id", grants);
    setup.config["http"] = json!("127.0.0.1:0");
    (database, setup)
}

#[tokio::test]
async fn a_proxy_is_alive_at_once_and_ready_when_it_serves_a_database() {
    let (database, mut setup) = setup().await;
    let relay = Relay::to(&database).await;
    relay.set_down(true);
    setup.config["databases"]["postgres"]["url"] = json!(relay.url);
    let proxy = setup.start().await;
    assert_eq!(proxy.probe("/healthz").await.0, 200);
    assert_eq!(proxy.probe("/nothing").await.0, 404);
    let (status, reason) = proxy.probe("/readyz").await;
    assert!(status == 503 && reason.contains("database"), "{status} {reason}");
    relay.set_down(false);
    eventually("readiness", async || proxy.probe("/readyz").await.0 == 200).await;
    assert_eq!(ask(&proxy.client("ana", "postgres").await, "table t").await.rows(), ["1", "2"]);
}

#[tokio::test]
async fn metrics_count_logins_and_statements() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert!(connect(&proxy.url("ana", "postgres").replace("secret", "wrong")).await.is_err());
    for _ in 0..3 {
        assert_eq!(ask(&ana, "select id as marker from t").await.rows(), ["1", "2"]);
    }
    for (series, value) in [
        (r#"logins_total{decision="allowed"}"#, 1.0),
        (r#"logins_total{decision="refused"}"#, 1.0),
        (r#"statements_total{decision="allowed"}"#, 3.0),
        (r#"rewrite_cache_total{result="miss"}"#, 1.0),
        (r#"rewrite_cache_total{result="hit"}"#, 2.0),
        ("added_latency_seconds_count", 3.0),
        ("statement_errors_total", 0.0),
        ("connections", 1.0),
        ("audit_healthy", 1.0),
        (r#"database_up{database="postgres"}"#, 1.0),
    ] {
        proxy.metric_reaches(series, value).await;
    }
    assert!(proxy.metric("added_latency_seconds_sum").await.unwrap() > 0.0);
    assert_eq!(ask(&ana, "select 1 / (id - 1) from t").await.error().0, "22012");
    proxy.metric_reaches("statement_errors_total", 1.0).await;
    assert_eq!(ask(&ana, "table nowhere").await.error().0, "42P01");
    proxy.metric_reaches(r#"statements_total{decision="refused"}"#, 1.0).await;
    drop(ana);
    proxy.metric_reaches("connections", 0.0).await;
    let (status, text) = proxy.probe("/metrics").await;
    assert!(status == 200 && text.ends_with("# EOF\n"), "{text}");
    assert!(!text.contains("marker") && !text.contains("\"ana\""), "{text}");
}

#[tokio::test]
async fn metrics_count_reloads() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let good = dataset("t", "id", "grants: [{roles: [staff]}]");
    for (result, contract) in [("failed", "{"), ("ok", good.as_str())] {
        let series = format!("reloads_total{{result=\"{result}\"}}");
        let before = proxy.metric(&series).await.unwrap_or(0.0);
        proxy.reloaded(|setup| setup.write("contracts/t.yaml", contract)).await;
        eventually(&series, async || proxy.metric(&series).await > Some(before)).await;
    }
}

#[tokio::test]
async fn metrics_show_a_full_pool() {
    let (_database, mut setup) = setup().await;
    setup.config["databases"]["postgres"]["pool_size"] = json!(1);
    setup.config["limits"] = json!({"pool_timeout": "1s"});
    let proxy = setup.start().await;
    let busy = r#"pool_busy{database="postgres"}"#;
    let holder = proxy.client("ana", "postgres").await;
    let waiter = proxy.client("ana", "postgres").await;
    ask(&holder, "begin isolation level repeatable read; table t").await.rows();
    proxy.metric_reaches(r#"pool_size{database="postgres"}"#, 1.0).await;
    proxy.metric_reaches(busy, 1.0).await;
    assert_eq!(ask(&waiter, "table t").await.error().0, "53300");
    proxy.metric_reaches("pool_timeouts_total", 1.0).await;
    ask(&holder, "commit").await.rows();
    proxy.metric_reaches(busy, 0.0).await;
}

#[tokio::test]
async fn json_logs_have_one_object_a_line() {
    for by_flag in [true, false] {
        let (_database, setup) = setup().await;
        setup.save();
        let mut command = Command::new(env!("CARGO_BIN_EXE_pactgate"));
        command.arg("serve").current_dir(setup.folder.path()).stdin(Stdio::null());
        match by_flag {
            true => command.args(["--log-format", "json"]),
            false => command.env("PACTGATE_LOG_FORMAT", "json"),
        };
        let log = std::fs::File::create(setup.path("log")).unwrap();
        let process = command.env("PACTGATE_LOG", "debug").stderr(log).spawn().unwrap();
        let mut proxy = Proxy { setup, process, port: 0 };
        eventually("listening", async || proxy.log().contains("listening on")).await;
        assert_eq!(proxy.probe("/healthz").await.0, 200);
        proxy.reloaded(|setup| setup.write("contracts/t.yaml", "{")).await;
        proxy.send_signal("TERM");
        assert_eq!(proxy.exit_code().await, Some(0));
        let log = proxy.log();
        let events: Vec<Value> =
            log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        for event in &events {
            let keys = ["timestamp", "level", "message"];
            assert!(keys.iter().all(|key| event[*key].is_string()), "{event}");
        }
        assert!(events.iter().any(|event| event["level"] == "ERROR"), "{log}");
        assert!(events.iter().any(|event| event["message"] == "policy reloaded"), "{log}");
    }
}
