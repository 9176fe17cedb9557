//! How policy files are found, checked and reloaded. The proxy's `revocation_tests` try the files
//! that are half written.

use std::fs;

use serde_json::{Value, json};

use super::{answer, checked, with_policy};
use crate::rig::{Database, Proxy, Setup, dataset, eventually};

const TABLES: &str = "
create table person (id integer, email text);
create table visit (id integer);
create view mail as select email from person;
insert into person values (1, 'a@b.c');
insert into visit values (7)";

const POLICY: &str = "
masks: {personal: {text: mask-alphanum}}
grants: [{name: staff, roles: [staff], datasets: '*'}]
restrictions: [{name: personal-data, masks: {classification:pii: personal}}]";

const PERSON: &str = "id; name: email, classification: pii";

fn people(database: &Database, policy: &str) -> Setup {
    let setup = with_policy(Setup::on_postgres(database), policy);
    setup.contract("person", PERSON, "").contract("visit", "id", "")
}

#[tokio::test]
async fn policy_files_may_lie_among_the_contracts_but_must_be_named() {
    let database = Database::with(TABLES).await;
    let mut setup = people(&database, POLICY);
    fs::create_dir(setup.path("contracts/rules")).unwrap();
    fs::copy(setup.path("company.yaml"), setup.path("contracts/rules/all.yaml")).unwrap();
    let (status, text) = checked(&setup);
    assert!(status == 1 && text.contains("its rules are not enforced"), "{text}");

    setup.config["policies"] = json!(["contracts/rules"]);
    let (status, text) = checked(&setup);
    assert!(status == 0 && text.contains("2 datasets, 0 errors, 0 warnings"), "{text}");
    assert_eq!(answer(&setup.start().await, "ana", "postgres", "table person").await, "1|x@x.x");
}

#[tokio::test]
async fn a_policy_that_is_missing_or_wrong_stops_the_start() {
    let database = Database::with(TABLES).await;
    for (path, edit, expected) in [
        ("absent.yaml", ("", ""), "cannot read absent.yaml"),
        ("empty", ("", ""), "it has no policy file"),
        ("company.yaml", ("restrictions", "restrictons"), "did you mean `restrictions`?"),
        ("company.yaml", ("data,", "data, datasets: persn,"), "did you mean `person`?"),
    ] {
        let mut setup = people(&database, &POLICY.replace(edit.0, edit.1));
        fs::create_dir(setup.path("empty")).unwrap();
        setup.write(
            "contracts/visit.yaml",
            dataset("visit", "id", "restrictions: [{masks: {id: personal}}]"),
        );
        setup.config["policies"] = json!(path);
        let (status, text) = checked(&setup);
        assert!(status != 0 && text.contains(expected) && !text.contains("unknown mask"), "{text}");
        assert_eq!(setup.run(&["serve"]).status.code(), Some(status), "{path}");
    }
}

async fn becomes(proxy: &Proxy, expected: &str) {
    let is_so = async || answer(proxy, "ana", "postgres", "table visit").await == expected;
    eventually(expected, is_so).await;
}

#[tokio::test]
async fn a_broken_policy_withholds_every_dataset_until_it_is_mended() {
    let database = Database::with(TABLES).await;
    let proxy = people(&database, POLICY).start().await;
    proxy.setup.write("company.yaml", format!("version: 1\n{POLICY}]"));
    becomes(&proxy, "55000").await;
    proxy.setup.write("company.yaml", format!("version: 1\n{POLICY}"));
    becomes(&proxy, "7").await;
    fs::remove_file(proxy.setup.path("company.yaml")).unwrap();
    becomes(&proxy, "55000").await;
}

#[tokio::test]
async fn a_policy_under_another_extension_or_behind_a_dangling_link_is_not_lifted() {
    let database = Database::with(TABLES).await;
    let mut setup = people(&database, POLICY);
    fs::create_dir(setup.path("rules")).unwrap();
    setup.config["policies"] = json!(["company.yaml", "rules"]);
    let limits = "version: 1\nrestrictions: [{datasets: visit, rows: id = 0}]";
    setup.write("rules/limits.yaml", limits);
    setup.write("rules/limits.yaml.bak", limits);
    setup.write("rules/other.yaml", "version: 1\n");
    setup.write("rules/README.md", "Our restrictions.");
    assert_eq!(checked(&setup).0, 0);

    let proxy = setup.start().await;
    let path = |name: &str| proxy.setup.path(&format!("rules/{name}"));
    std::os::unix::fs::symlink("absent", path("more")).unwrap();
    becomes(&proxy, "55000").await;
    fs::remove_file(path("more")).unwrap();
    becomes(&proxy, "").await;

    fs::remove_file(path("limits.yaml")).unwrap();
    becomes(&proxy, "55000").await;
    assert!(proxy.log().contains("start its name with a dot"), "{}", proxy.log());
    fs::remove_file(path("limits.yaml.bak")).unwrap();
    becomes(&proxy, "7").await;
    let is_told = |line: &str| line.contains("no longer apply") && line.contains("limits.yaml");
    assert!(proxy.log().lines().any(is_told), "{}", proxy.log());
}

#[tokio::test]
async fn a_selector_matches_a_draft_and_no_retired_contract() {
    let database = Database::with(TABLES).await;
    let policy =
        POLICY.replace("restrictions: [", "restrictions: [{datasets: visit, rows: 'false'}, ");
    let setup = people(&database, &policy);
    for (status, is_unmatched) in [("draft", false), ("retired", true)] {
        setup.write("contracts/visit.yaml", dataset("visit", "id", "").replace("active", status));
        for words in [&["check"][..], &["check", "contracts"]] {
            let text = setup.report(words).1.to_string();
            assert_eq!(text.contains("matches no dataset"), is_unmatched, "{text}");
        }
    }
}

#[tokio::test]
async fn a_selector_may_match_in_a_database_that_is_not_served() {
    let database = Database::with(TABLES).await;
    let policy =
        POLICY.replace("restrictions: [", "restrictions: [{datasets: far, rows: 'false'}, ");
    for url in [json!(database.url().replace(&database.name, "absent")), json!(null)] {
        let mut setup = people(&database, &policy);
        setup.write("far.yaml", dataset("far", "id", ""));
        setup.config["databases"]["other"] =
            json!({"engine": "postgres", "url": url, "contracts": "far.yaml"});
        let proxy = setup.start().await;
        assert_eq!(answer(&proxy, "ana", "postgres", "table visit").await, "7");
        assert!(!proxy.log().contains("matches no dataset"), "{}", proxy.log());
    }
}

#[test]
fn an_offline_check_finds_the_policy_among_its_paths_or_in_the_configuration() {
    let mut setup = Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null };
    fs::create_dir(setup.path("contracts")).unwrap();
    setup.write(
        "contracts/person.yaml",
        dataset("person", PERSON, "grants: [{roles: [a], masks: {email: personal}}]"),
    );
    setup.write("contracts/visit.yaml", dataset("visit", "id", ""));
    let status = |setup: &Setup, words: &[&str]| setup.report(&[&["check"], words].concat()).0;
    for (rule, expected) in [
        ("datasets: visit, rows: id > 0", 0),
        ("datasets: visti, rows: id > 0", 1),
        ("rows: tagged('tenant') = 1", 1),
    ] {
        let policy = POLICY.replace("restrictions: [", &format!("restrictions: [{{{rule}}}, "));
        setup.write("company.yaml", format!("version: 1\n{policy}"));
        setup.config = Value::Null;
        assert_eq!(status(&setup, &["contracts", "company.yaml"]), expected, "{rule}");
        assert_eq!(
            status(&setup, &["contracts", "--policies", "company.yaml"]),
            expected,
            "{rule}"
        );
        assert_eq!(status(&setup, &["company.yaml"]), 0, "{rule}");
        // The secret is missing, and one file is matched together with the others.
        setup.config = json!({
            "policies": "company.yaml", "mask_key": "${UNSET_IN_TESTS}",
            "databases": {"shop": {"contracts": "contracts"}},
        });
        assert_eq!(status(&setup, &["contracts/person.yaml"]), expected, "{rule}");
    }
    setup.config = Value::Null;
    assert_eq!(status(&setup, &["contracts"]), 1);
}

#[tokio::test]
async fn check_says_who_sees_each_classification_and_what_no_rule_reaches() {
    let database = Database::with(TABLES).await;
    let policy = "
classifications: [pii, unused]
grants:
  - {roles: [staff, audit], datasets: [person]}
  - {roles: [post], datasets: [mail]}
  - {roles: [hr], datasets: [person, visit], until: '2020-01-01T00:00:00Z'}
restrictions:
  - {roles: [staff], except_roles: [hr], datasets: [person], hide: [classification:pii]}
  - {roles: [audit], datasets: [person], when: session.purpose is null, hide: [email]}";
    let mut setup = people(&database, policy).contract("mail", "email", "");
    setup.config["roles"] = json!(["staff", "audit", "post", "hr"]);
    setup.config["databases"]["postgres"]["accept_review"] = json!(["mail"]);
    let classified = |name: &str, count: usize, clear: &[&str], conditional: &[&str]| {
        json!({
            "classification": name, "columns": count, "derived": count,
            "clear_for": clear, "conditional_for": conditional,
        })
    };
    let expected = json!({
        "classifications": [
            classified("pii", 1, &["hr+staff", "post"], &["audit"]),
            classified("unused", 0, &[], &[]),
        ],
        "unreached": ["postgres.public.visit"],
    });
    assert_eq!(setup.report(&["check"]).1["coverage"], expected);
    let (_, text) = checked(&setup);
    let line = "classification pii: 1 column and 1 derived; in clear for hr+staff, post; \
                in clear under a condition for audit\n";
    assert!(text.contains(line) && text.contains("reaches postgres.public.visit"), "{text}");
}
