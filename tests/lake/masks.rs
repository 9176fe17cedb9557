//! Masks give the same bytes on all four engines, and `check` is honest about what does not carry
//! over.

use serde_json::json;

use crate::masks::{assert_masks, cases, masked};
use crate::rig::{Database, FOUR, LAKES, Lake, Setup, ask};

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn each_mask_on_each_type() {
    // Spark cannot read a table that has a `time`.
    let without_time = |case: crate::masks::Case| match case.0 {
        "time" => ("text", "abcd🙂", "show-first-4", "abcdx".to_owned()),
        _ => case,
    };
    let cases: Vec<_> = cases().into_iter().map(without_time).collect();
    let (database, columns, block) = masked(&cases).await;
    let lake = Lake::with(&database).await;
    let proxy = Setup::on_lake(&database, &lake).contract("t", &columns, &block).start().await;
    futures::future::join_all(FOUR.map(|engine| assert_masks(&proxy, engine, &cases))).await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn hashes_of_integers_agree_and_a_salt_lasts_one_execution() {
    let database = Database::with(
        "create table t as select n as id, n * 7 - 99 as i, n * -30000000000 as b, 'x' as s, 'x' as u from generate_series(1, 40) n",
    )
    .await;
    let lake = Lake::with(&database).await;
    let block = "grants: [{roles: [staff], masks: {i: sha-256-global, b: sha-256-global, s: sha-256-query-local, u: sha-256-query-local}}]";
    let proxy =
        Setup::on_lake(&database, &lake).contract("t", "id; i; b; s; u", block).start().await;
    let sql = "select i, b, s = u from t order by id";
    let expected = ask(&proxy.client("ana", "postgres").await, sql).await.rows();
    for engine in FOUR {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, sql).await.rows(), expected, "{engine}");
        assert_ne!(
            ask(&ana, "select max(s) from t").await.rows(),
            ask(&ana, "select max(s) from t").await.rows()
        );
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_keyed_uuid_is_the_same_uuid_everywhere() {
    let database = Database::with(
        "create table t (id uuid); insert into t values ('123e4567-e89b-12d3-a456-426614174000')",
    )
    .await;
    let lake = Lake::with(&database).await;
    let block = "grants: [{roles: [staff], masks: {id: hmac-sha-256}}]";
    let setup = Setup::on_lake(&database, &lake);
    let proxy = setup.contract("t", "name: id, physicalType: uuid", block).start().await;
    for engine in FOUR {
        let rows = ask(&proxy.client("ana", engine).await, "table t").await.rows();
        assert_eq!(rows, ["2ed412f9-bfe1-6818-5bec-7331f9e283a0"], "{engine}");
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn each_verdict_decides_whether_a_dataset_is_served() {
    let names = ["plain", "rounded", "inexact", "untranslated", "failing"];
    let tables = names.map(|name| {
        format!("create table {name} as select 1 as id, 'HIDDEN' as s, 1.5::float8 as f")
    });
    let database = Database::with(&tables.join(";")).await;
    let lake = Lake::with(&database).await;
    let rules = [
        "rows: id > 0",
        "masks: {f: {sql: sin(f)}}",
        "rows: sin(f) > 0",
        "rows: \"to_char(f, '999') <> ''\"",
        "masks: {id: {sql: 's::int'}, s: hmac-sha-256}",
    ];
    let mut setup = Setup::on_lake(&database, &lake).only(&LAKES);
    for (name, rule) in names.iter().zip(rules) {
        setup = setup.contract(name, "id; s; f", &format!("grants: [{{roles: [staff], {rule}}}]"));
    }
    setup.config["databases"]["spark"]["accept_review"] = json!(["inexact"]);
    let (status, report) = setup.report(&["check"]);
    assert_eq!(status, 1);
    let proxy = setup.start().await;
    for engine in LAKES {
        let ana = proxy.client("ana", engine).await;
        let verdicts = ["SUPPORTED", "SUPPORTED_WITH_WARNINGS", "REVIEW_REQUIRED", "UNSUPPORTED"];
        for ((name, verdict), served) in
            names.iter().zip(verdicts).zip([true, true, engine == "spark", false])
        {
            let listed = report["datasets"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["name"] == *name && it["database"] == engine)
                .unwrap();
            assert_eq!(
                (&listed["portability"], listed["reasons"] == json!([])),
                (&json!(verdict), verdict == "SUPPORTED")
            );
            match ask(&ana, &format!("select id from {name}")).await {
                reply if served => assert_eq!(reply.rows(), ["1"]),
                reply => assert!(reply.error().1.contains(verdict)),
            }
        }
        let (state, text) = ask(&ana, "table failing").await.error();
        assert!(state == "22P02" && !text.contains("HIDDEN"), "{text}");
    }
    assert!(!proxy.log().contains("HIDDEN"));
}
