//! That an audit log and releases which an earlier build stored still open.
//!
//! `data/stored` is a whole setup, less its private keys. Its first release masks `card`, and its
//! second, which the contract's file matches, does not. An owner rolled back to the first. Then
//! `ana` ran a query, was refused a `DELETE`, and gave a wrong password.
//!
//! Never make these files again: they stand for what users have. A new format adds its own.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{Setup, ask};

const FIRST: &str = "ff6acce8f6e29890edc9caff25184ca4ac7f7e17b423fcf8a7ce471e3f01c919";
const SECOND: &str = "f54bffad17809a9b560b51f3e26a539ff5438f99a04e3066cacd96713c6ffaed";
/// The first release's contract, and the generation that served it.
const CONTRACT: &str = "cd0a9b15d8d6347919fee723c9c096cdeba6af0e901d43c98507bd223a8a4c5b";
const GENERATION: &str = "8472cc62c91a5bf0f81039ae79141950a59eb8974991ce6d6e8fef5ed8d2ad01";

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

fn sample() -> Setup {
    let folder = tempfile::tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/stored"), folder.path());
    let config = serde_json::from_str(include_str!("data/stored/pactgate.yaml")).unwrap();
    Setup { folder, config }
}

/// The sample, with the middle byte of one file changed.
fn damaged(file: &str) -> Setup {
    let setup = sample();
    let mut bytes = fs::read(setup.path(file)).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    setup.write(file, bytes);
    setup
}

fn passed(setup: &Setup, arguments: &[&str]) -> Value {
    let (status, report) = setup.report(arguments);
    assert_eq!(status, 0, "{report}");
    report
}

fn rows(setup: &Setup, sql: &str) -> Value {
    passed(setup, &["audit", "query", sql])["rows"].clone()
}

/// These members of each object in a list.
fn members(list: &Value, keys: &[&str]) -> Value {
    let picked = |object: &Value| Value::from_iter(keys.iter().map(|key| object[*key].clone()));
    list.as_array().unwrap().iter().map(picked).collect()
}

#[test]
fn a_stored_audit_log_is_verified() {
    let setup = sample();
    let own = passed(&setup, &["audit", "verify"]);
    let auditors = passed(
        &setup,
        &["audit", "verify", "--folder", "state/audit", "--public-key", "state/keys/audit.pub"],
    );
    for report in [own, auditors] {
        let chains = members(&report["chains"], &["replica", "records", "checkpointed", "signed"]);
        assert_eq!(chains, json!([["sample", 10, 10, true]]));
    }
}

#[test]
fn a_stored_audit_log_answers_questions() {
    let setup = sample();
    assert_eq!(
        rows(&setup, "select decision, sqlstate, row_count, sql from statements order by seq"),
        json!([
            ["allowed", null, 1, "select id, card from orders where id < ?"],
            ["refused", "25006", null, "delete from orders"],
        ])
    );
    assert_eq!(
        rows(
            &setup,
            "select principal, dataset, grants, column_name, access from reads order by 4"
        ),
        json!([
            ["ana", "orders", "{own-team}", "card", "masked"],
            ["ana", "orders", "{own-team}", "id", "clear"],
        ])
    );
    assert_eq!(
        rows(&setup, "select login, decision from logins order by seq"),
        json!([["ana", "allowed"], ["ana", "allowed"], ["ana", "refused"]])
    );
    assert_eq!(
        rows(&setup, "select generation, release, history from policies"),
        json!([[GENERATION, FIRST, 3]])
    );
}

#[test]
fn stored_releases_keep_their_history_and_their_signatures() {
    let report = passed(&sample(), &["release", "status"]);
    assert_eq!(
        members(&report["history"], &["action", "release"]),
        json!([["activate", FIRST], ["activate", SECOND], ["rollback", FIRST]])
    );
    assert_eq!(
        members(&report["releases"], &["digest", "state", "signers", "problem"]),
        json!([[FIRST, "active", ["ada", "bo"], null], [SECOND, "past", ["ada", "bo"], null]])
    );
    // Only the contract differs from the release, and nothing of the configuration.
    let pending = members(&report["pending"], &["code", "file"]);
    let pending = pending.as_array().unwrap();
    assert!(pending.contains(&json!(["ACCESS_WIDENED", "contracts/orders.yaml"])), "{report}");
    assert!(pending.iter().all(|change| change[1] == "contracts/orders.yaml"), "{report}");
}

#[tokio::test]
async fn the_stored_release_is_served_and_the_stored_chain_goes_on() {
    let proxy = sample().start().await;
    let ana = proxy.client("ana", "shop").await;
    assert_eq!(ask(&ana, "select id, card from orders").await.rows(), ["1|nnnn2222"]);
    assert_eq!(
        rows(&proxy.setup, "select replica, count(*) from statements group by 1"),
        json!([["sample", 3]])
    );
}

#[test]
fn a_changed_byte_of_the_audit_log_is_noticed() {
    let generation = format!("generations/{GENERATION}.json");
    let contract = format!("contracts/{CONTRACT}.yaml");
    for file in ["sample-000001.jsonl", "sample.checkpoint", &generation, &contract] {
        let setup = damaged(&format!("state/audit/{file}"));
        assert_eq!(setup.run(&["audit", "verify"]).status.code(), Some(1), "{file}");
        let queried = setup.run(&["audit", "query", "select count(*) from statements"]);
        assert_eq!(queried.status.code(), Some(1), "{file}");
    }
}

#[test]
fn a_changed_byte_of_the_active_release_or_the_history_is_noticed() {
    for file in [
        format!("{FIRST}/release.json"),
        format!("{FIRST}/proposal.sig"),
        format!("{FIRST}/signatures/bo.sig"),
        format!("contracts/{CONTRACT}.yaml"),
        "history/000001.json".to_owned(),
        "history/000003.json".to_owned(),
    ] {
        let setup = damaged(&format!("state/releases/{file}"));
        assert_eq!(setup.run(&["release", "status"]).status.code(), Some(1), "{file}");
        assert_eq!(setup.run(&["serve"]).status.code(), Some(2), "{file}");
    }
}
