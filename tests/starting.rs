//! Starting with so many contracts that they are read, checked and stored in bulk.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};

use crate::rig::{Database, Setup, ask};

const DATASETS: usize = 300;
const GRANTS: &str =
    "grants: [{roles: [staff], rows: team = principal.team, masks: {card: show-last-4}}]";

/// Each table has one row of the team `red`. The table `odd` has a date for a card.
async fn many(odd: Option<usize>) -> (Database, Setup) {
    let table = |n: usize| {
        let card = if Some(n) == odd { "date '2020-01-01'" } else { "text '5100-1234'" };
        format!("create table t{n} as select unnest(array['red', 'blue']) team, {card} card;")
    };
    let database = Database::with(&String::from_iter((0..DATASETS).map(table))).await;
    let mut setup = Setup::on_postgres(&database);
    for n in 0..DATASETS {
        setup = setup.contract(&format!("t{n}"), "team; card", GRANTS);
    }
    (database, setup)
}

#[tokio::test]
async fn every_contract_is_in_the_audit_when_the_port_opens() {
    let (_database, setup) = many(None).await;
    let proxy = setup.start().await;
    let shelf = proxy.setup.path("state/audit/contracts");
    assert_eq!(fs::read_dir(&shelf).unwrap().count(), DATASETS);
    for n in 0..DATASETS {
        let text = fs::read(proxy.setup.path(&format!("contracts/t{n}.yaml"))).unwrap();
        let digest = Sha256::digest(&text).into_iter().map(|byte| format!("{byte:02x}"));
        let copy = shelf.join(String::from_iter(digest) + ".yaml");
        assert_eq!(fs::read(&copy).unwrap(), text);
        assert_eq!(fs::metadata(&copy).unwrap().permissions().mode() & 0o077, 0);
    }
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "select team from t299").await.rows(), ["red"]);
}

#[tokio::test]
async fn a_rule_that_many_contracts_repeat_is_judged_by_each_ones_types() {
    let (_database, setup) = many(Some(99)).await;
    let proxy = setup.start().await;
    let log = proxy.log();
    let unsuited = Vec::from_iter(log.lines().filter(|line| line.contains("does not suit")));
    assert!(!unsuited.is_empty() && unsuited.iter().all(|line| line.contains("t99")), "{log}");
}

#[tokio::test]
async fn a_pattern_finds_the_same_tables_whether_or_not_it_is_one_name() {
    let (_database, setup) = many(None).await;
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    for (test, count) in [
        ("~ '^(t29)$'", "1"),
        ("~ '^(T29)$'", "0"),
        ("~* '^(T29)$'", "1"),
        ("~ '^(t29.)$'", "10"),
        ("~ '^(t1|t2)$'", "2"),
        ("~ '^(t1)|(t2)$'", "112"),
        ("!~ '^(t29)$' and relname ~ '^t29'", "10"),
    ] {
        let sql = format!("select count(*) from pg_class where relname {test}");
        assert_eq!(ask(&ana, &sql).await.rows(), [count], "{test}");
    }
}
