//! No key or password reaches a place where it is kept or read by others.

use hmac::{KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;

use super::{answer, errors};
use crate::rig::{Database, KEY, PgBouncer, Setup, certificate, connect, key_forms};

const TABLE: &str = "create table t as select 1 as id, 'a@b' as email";
const KEYED: &str = "grants: [{roles: [staff], masks: {email: hmac-sha-256}}]";

fn masked(key: &str) -> String {
    let keyed = hmac::Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap();
    hex::encode(keyed.chain_update("a@b").finalize().into_bytes())
}

/// A database that logs every statement with its parameters and its plan.
async fn talkative() -> Database {
    let database = Database::with(TABLE).await;
    for setting in ["log_statement = 'all'", "debug_print_plan = on"] {
        database.run(&format!("alter database {} set {setting}", database.name)).await;
    }
    database
}

async fn assert_masks_and_logs_no_key(setup: Setup) -> crate::rig::Proxy {
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(answer(&ana, "select email from t").await, masked(KEY));
    assert_eq!(answer(&ana, "select email, 1 / (id - id) from t").await, "22012");
    // The server keeps its log beside its certificates.
    let log = String::from_utf8_lossy(&std::fs::read(certificate("log")).unwrap()).to_lowercase();
    assert!(log.contains("sha256(") && key_forms().iter().all(|form| !log.contains(form)));
    proxy
}

#[tokio::test]
async fn the_mask_key_reaches_postgresql_and_not_its_log() {
    let database = talkative().await;
    let mut proxy = assert_masks_and_logs_no_key(Setup::on_postgres(&database).contract(
        "t",
        "id; email",
        KEYED,
    ))
    .await;
    let ana = proxy.client("ana", "postgres").await;
    for sql in [
        "show all",
        "select name, setting from pg_settings",
        "select current_setting('pactgate.mask_key_' || id) from t",
    ] {
        let said = answer(&ana, sql).await;
        assert!(key_forms().iter().all(|form| !said.contains(form)), "{sql}");
    }
    let next = "another-key-of-enough-bytes";
    proxy.setup.config["mask_key"] = json!(next);
    proxy.reloaded(Setup::save).await;
    assert_eq!(answer(&ana, "select email from t").await, masked(next));
}

#[tokio::test]
async fn no_statement_fails_while_the_mask_key_changes() {
    let database = Database::with(TABLE).await;
    let mut proxy = Setup::on_postgres(&database).contract("t", "id; email", KEYED).start().await;
    let mut clients = Vec::new();
    for _ in 0..8 {
        clients.push(proxy.client("ana", "postgres").await);
    }
    let mut before = masked(KEY);
    for round in 0..10 {
        let key = format!("another-key-of-enough-bytes-{round}");
        let after = masked(&key);
        proxy.setup.config["mask_key"] = json!(key);
        proxy.setup.save();
        let read_until_changed = async |client| loop {
            match answer(client, "select email from t").await {
                said if said == after => break,
                said => assert_eq!(said, before),
            }
        };
        futures::future::join_all(clients.iter().map(read_until_changed)).await;
        before = after;
    }
}

#[tokio::test]
async fn behind_a_pooler_it_takes_the_key_table_that_the_hint_makes() {
    let database = talkative().await;
    let mut setup = Setup::on_postgres(&database).contract("t", "id; email", KEYED);
    let pooler = PgBouncer::before(&database, &setup, "postgres", "pool_mode = transaction").await;
    setup.config["databases"]["postgres"]["url"] = json!(pooler.url);
    let said = errors(&setup);
    let create = said.split('`').find(|part| part.starts_with("CREATE TABLE"));
    database.run(create.unwrap_or_else(|| panic!("{said}"))).await;
    setup.config["databases"]["postgres"]["key_table"] = json!("pactgate_key");
    let proxy = assert_masks_and_logs_no_key(setup).await;

    // Another secret would unblind to another key, and so to wrong values.
    database.run("update pactgate_key set secret = reverse(secret)").await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(answer(&ana, "select email from t").await.len(), "SQLST".len());
    proxy.reloaded(|_| proxy.send_signal("HUP")).await;
    assert_eq!(answer(&ana, "select email from t").await, masked(KEY));

    database.run("insert into pactgate_key values ('short')").await;
    assert!(errors(&proxy.setup).contains("must have one"));
}

#[tokio::test]
async fn a_short_mask_key_is_an_error() {
    let mut setup = Setup::on_postgres(&Database::with(TABLE).await);
    setup.config["mask_key"] = json!("fifteen-letters");
    assert!(errors(&setup).contains("16"));
}

#[tokio::test]
async fn a_password_typed_as_a_name_is_kept_nowhere() {
    let proxy = Setup::on_postgres(&Database::with("").await).start().await;
    for url in [proxy.url("hunter2", "postgres"), proxy.url("ana", "hunter2")] {
        assert!(connect(&url).await.is_err());
    }
    let logins = proxy.setup.report(&["audit", "query", "select login from logins order by seq"]).1;
    assert_eq!(logins["rows"], json!([[null], ["ana"]]));
    let found = std::process::Command::new("grep")
        .args(["-r", "hunter2"])
        .arg(proxy.setup.path(""))
        .output();
    assert_eq!(found.unwrap().status.code(), Some(1));
}
