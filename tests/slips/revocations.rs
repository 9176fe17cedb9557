//! Whatever takes access away takes effect. The proxy's own `revocation_tests` pin down how soon.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{answer, comes_to, errors};
use crate::rig::{BOTH, Database, Proxy, Relay, Setup, connect, dataset, eventually};

const TABLES: &str = "create table t as select generate_series(1, 3) as id;
    create table u as table t; create table map as select 1 as id";
const TWO: &str = "grants: [{roles: [staff], rows: id < 3}]";
const MAPPED: &str = "grants: [{roles: [staff], rows: id in (select id from map)}]";

fn shop(database: &Database) -> Setup {
    let mut setup = Setup::on_postgres(database).user("bo", &["staff"], json!({}));
    setup.config["http"] = json!("127.0.0.1:0");
    setup.contract("t", "id", TWO).contract("u", "id", MAPPED).contract("map", "id", "")
}

async fn can_log_in(proxy: &Proxy, user: &str) -> bool {
    connect(&proxy.url(user, "postgres")).await.is_ok()
}

#[tokio::test]
async fn a_broken_contract_is_withheld_with_its_readers_until_it_is_mended() {
    let database = Database::with(TABLES).await;
    let proxy = shop(&database).start().await;
    let ana = proxy.client("ana", "postgres").await;
    proxy.setup.write("contracts/map.yaml", "schema: [");
    comes_to(&ana, "table u", "55000").await;
    assert_eq!(answer(&ana, "table t").await, "1,2");
    // Whoever could not see a dataset learns nothing of it.
    assert_eq!(answer(&ana, "table map").await, "42P01");

    proxy.metric_reaches(r#"dataset_withheld{database="postgres",dataset="public.u"}"#, 1.0).await;
    eventually("the log", async || proxy.log().contains("dataset `public.u` is withheld")).await;
    let audited = proxy.setup.report(&["audit", "query", "select withheld from policies"]).1;
    assert!(audited.to_string().contains("postgres.public.u"), "{audited}");

    proxy.setup.write("contracts/map.yaml", dataset("map", "id", ""));
    comes_to(&ana, "table u", "1").await;
}

#[tokio::test]
async fn a_stray_copy_withholds_its_dataset_alone() {
    let database = Database::with(TABLES).await;
    let proxy = shop(&database).start().await;
    let ana = proxy.client("ana", "postgres").await;
    proxy.setup.write("contracts/t copy.yaml", dataset("t", "id", TWO));
    comes_to(&ana, "table t", "55000").await;
    assert_eq!(answer(&ana, "table u").await, "1");
    proxy.setup.write("contracts/t.yaml", dataset("t", "id", &TWO.replace('3', "2")));
    std::fs::remove_file(proxy.setup.path("contracts/t copy.yaml")).unwrap();
    comes_to(&ana, "table t", "1").await;
}

#[tokio::test]
async fn an_error_in_the_configuration_withholds_only_its_own_part() {
    let database = Database::with(TABLES).await;
    let mut setup = shop(&database).user("cy", &["staff"], json!({}));
    setup.config["users"]["ana"]["may_act_as"] = json!(["bo"]);
    setup.config["limits"] = json!({"statement_timeout": "77s"});
    setup.config["databases"]["other"] = setup.config["databases"]["postgres"].clone();
    let mut proxy = setup.start().await;
    let (ana, bo) = (proxy.client("ana", "postgres").await, proxy.client("bo", "postgres").await);

    proxy.setup.config["users"].as_object_mut().unwrap().remove("bo");
    proxy.setup.config["users"]["cy"]["attributes"] = json!({"level": "high"});
    proxy.setup.config["limits"]["statement_timeout"] = json!("soon");
    proxy.setup.config["databases"]["other"]["engine"] = json!("oracle");
    proxy.reloaded(Setup::save).await;
    eventually("the end of the removed user", async || bo.is_closed()).await;
    assert!(!can_log_in(&proxy, "cy").await);
    assert!(connect(&proxy.url("ana", "other")).await.is_err());
    assert_eq!(answer(&ana, "table t").await, "1,2");
    proxy.metric_reaches("users_withheld", 1.0).await;

    proxy.setup.write("pactgate.yaml", "users: [");
    eventually("the end of every session", async || ana.is_closed()).await;
    proxy.setup.save();
    eventually("a login", async || can_log_in(&proxy, "ana").await).await;
}

#[tokio::test]
async fn neither_a_restless_file_nor_a_silent_engine_holds_up_a_removal() {
    let database = Database::with(TABLES).await;
    let (relay, mut setup) = (Relay::to(&database).await, shop(&database));
    setup.config["databases"]["postgres"]["url"] = json!(relay.url);
    let mut proxy = setup.start().await;
    let bo = proxy.client("bo", "postgres").await;
    relay.stall_after(0);
    let (path, is_done) = (proxy.setup.path("contracts/t.yaml"), Arc::new(AtomicBool::new(false)));
    let stop = Arc::clone(&is_done);
    let toucher = std::thread::spawn(move || {
        while !stop.load(Ordering::SeqCst) && std::fs::write(&path, dataset("t", "id", TWO)).is_ok()
        {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    relay.stalled().await;
    proxy.setup.config["users"].as_object_mut().unwrap().remove("bo");
    proxy.setup.save();
    eventually("the end of the removed user", async || bo.is_closed()).await;
    eventually("a load without the engine", async || proxy.log().contains("has yet to answer"))
        .await;
    is_done.store(true, Ordering::SeqCst);
    toucher.join().unwrap();
}

#[tokio::test]
async fn a_users_file_can_switch_a_user_off_in_any_spelling() {
    let database = Database::with(TABLES).await;
    let mut setup = shop(&database);
    let file = |heading: &str, [on, off]: [&str; 2]| {
        format!(
            "name,password,roles,{heading}\nyes,secret,staff,{on}\nno,secret,staff,{off}\nodd,secret,staff,maybe\n"
        )
    };
    setup.config["users_from"] = json!("users.csv");
    setup.write("users.csv", file("enabled", ["true", "true"]));
    assert!(errors(&setup).contains("unclear whether the user `odd`"));
    let proxy = setup.start().await;
    assert!(can_log_in(&proxy, "no").await);
    for (heading, values) in [
        ("enabled", ["TRUE", "FALSE"]),
        ("Active", ["yes", "no"]),
        ("accountEnabled", ["1", "0"]),
        ("disabled", ["false", "true"]),
        ("Status", ["ACTIVE", "Suspended"]),
    ] {
        proxy.reloaded(|setup| setup.write("users.csv", file(heading, values))).await;
        for (user, expected) in [("yes", true), ("no", false), ("odd", false)] {
            assert_eq!(can_log_in(&proxy, user).await, expected, "{heading}: {user}");
        }
    }
    // These may well mean something else, so only a clear word counts.
    for (heading, values) in [("terminated", ["", "true"]), ("stats", ["0", "inactive"])] {
        proxy.reloaded(|setup| setup.write("users.csv", file(heading, values))).await;
        for (user, expected) in [("yes", true), ("no", false), ("odd", true)] {
            assert_eq!(can_log_in(&proxy, user).await, expected, "{heading}: {user}");
        }
    }
}

#[tokio::test]
async fn a_changed_or_blanked_password_ends_its_sessions() {
    let database = Database::with(TABLES).await;
    let mut proxy = shop(&database).user("cy", &["staff"], json!({})).start().await;
    let (ana, bo) = (proxy.client("ana", "postgres").await, proxy.client("bo", "postgres").await);
    let cy = proxy.client("cy", "postgres").await;
    proxy.setup.config["users"]["ana"]["password"] = json!("another");
    proxy.setup.config["users"]["bo"].as_object_mut().unwrap().remove("password");
    proxy.setup.save();
    eventually("their end", async || ana.is_closed() && bo.is_closed()).await;
    assert_eq!(answer(&cy, "table t").await, "1,2");
}

#[tokio::test]
async fn access_for_a_time_ends_inside_a_transaction() {
    let database = Database::with("create table t as select 1 as id").await;
    let proxy = Setup::on_both(&database).await.contract("t", "id", TWO).start().await;
    let mut clients = Vec::new();
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(answer(&ana, "begin; select now(); table t").await, "1");
        clients.push(ana);
    }
    let end = answer(&database.client, "select clock_timestamp()").await;
    let rule = format!(
        "grants: [{{roles: [staff], rows: \"current_timestamp < '{end}' or now() < '{end}'\"}}]"
    );
    proxy.reloaded(|setup| setup.write("contracts/t.yaml", dataset("t", "id", &rule))).await;
    for ana in clients {
        assert_eq!(answer(&ana, "table t").await, "");
        assert_eq!(answer(&ana, &format!("select now() < '{end}'")).await, "t");
    }
}

#[tokio::test]
async fn an_old_snapshot_of_a_mapping_table_does_not_last() {
    let database = Database::with(TABLES).await;
    let mut setup = shop(&database);
    setup.config["limits"] = json!({"transaction_timeout": "2s"});
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    answer(&ana, "begin isolation level repeatable read; table u").await;
    database.run("delete from map").await;
    eventually("the transaction's end", async || answer(&ana, "table u").await != "1").await;
    assert_eq!(answer(&proxy.client("ana", "postgres").await, "table u").await, "");
}
