//! The defaults that are safe on PostgreSQL are safe on Trino and Spark too.

use serde_json::json;

use crate::rig::{Database, LAKES, Lake, Setup, ask, key_forms};

const TABLES: &str =
    "create table t as select 1 as id, 'a@b' as email; create table map as select 1 as id";

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_row_deleted_from_a_mapping_table_stops_granting_and_each_snapshot_is_audited() {
    let database = Database::with(TABLES).await;
    let lake = Lake::with(&database).await;
    let rule = "grants: [{roles: [staff], rows: id in (select id from map)}]";
    let engines = ["embedded", "spark", "trino"];
    let setup = Setup::on_lake(&database, &lake).only(&engines);
    let proxy = setup.contract("t", "id", rule).contract("map", "id", "").start().await;
    let clients =
        futures::future::join_all(engines.map(|engine| proxy.client("ana", engine))).await;
    for ana in &clients {
        assert_eq!(ask(ana, "table t").await.rows(), ["1"]);
    }
    lake.trino("delete from $lake.map").await;
    for (ana, engine) in clients.iter().zip(engines) {
        assert_eq!(ask(ana, "table t").await.rows(), [""; 0], "{engine}");
    }
    let snapshot = lake.snapshot("t").await.to_string();
    let sql = "select distinct database, snapshot from reads where dataset = 't' order by 1";
    let audited = proxy.setup.report(&["audit", "query", sql]).1;
    assert_eq!(audited["rows"], json!(engines.map(|engine| [engine, &snapshot])));
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn the_hint_makes_a_key_table_and_no_query_text_holds_the_key() {
    let database = Database::with(TABLES).await;
    let lake = Lake::with(&database).await;
    let keyed = "grants: [{roles: [staff], masks: {email: hmac-sha-256}}]";
    for engine in LAKES {
        let mut setup = Setup::on_lake(&database, &lake).only(&["postgres", engine]).contract(
            "t",
            "id; email",
            keyed,
        );
        let table = format!("key_of_{engine}");
        setup.config["databases"][engine]["key_table"] = json!(table);
        let (status, report) = setup.report(&["check"]);
        let said = report.to_string();
        let create = said.split('`').find(|part| part.starts_with("CREATE TABLE")).unwrap();
        assert!(status == 1 && said.contains("UNSUPPORTED"), "{said}");
        match engine {
            "trino" => drop(lake.trino(create).await),
            _ => drop(lake.spark(create).await),
        }
        let proxy = setup.start().await;
        let expected = ask(&proxy.client("ana", "postgres").await, "table t").await;
        assert_eq!(ask(&proxy.client("ana", engine).await, "table t").await, expected);

        let secret = lake.trino(&format!("table $lake.{table}")).await.remove(0).remove(0);
        let explained =
            proxy.setup.report(&["explain", "--as", "ana", "--database", engine, "table t"]).1;
        let recorded = json!(lake.trino("select query from system.runtime.queries").await);
        let texts = format!("{explained} {recorded}").to_lowercase();
        assert!(texts.matches(&table).count() > 1, "{explained}");
        for form in key_forms().iter().map(String::as_str).chain(secret.as_str()) {
            assert!(!texts.contains(form), "{engine}: {form}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_view_over_a_masked_column_needs_a_review() {
    let database = Database::with(TABLES).await;
    let lake = Lake::with(&database).await;
    let schema = &lake.schema;
    let views = |place: &str| {
        [
            format!(
                "create view {place}.contacts as select id, upper(email) as address from $lake.t"
            ),
            format!("create view {place}.numbers as select id from $lake.t"),
        ]
    };
    let [trino, spark] = [format!("memory.{schema}"), format!("spark_catalog.{schema}")];
    for sql in [format!("create schema {trino}")].into_iter().chain(views(&trino)) {
        lake.trino(&sql).await;
    }
    let [contacts, numbers] = views(&spark);
    lake.spark_session(&[&format!("create schema {spark}"), &contacts, &numbers]).await;
    for (engine, catalog) in LAKES.into_iter().zip(["memory", "spark_catalog"]) {
        let masked = "grants: [{roles: [staff], masks: {email: mask-alphanum}}]";
        let setup =
            Setup::on_lake(&database, &lake).only(&[engine]).contract("t", "id; email", masked);
        for (name, columns) in [("contacts", "id; address"), ("numbers", "id")] {
            let server = format!(
                "servers: [{{server: {engine}, type: trino, host: h, port: 1, catalog: {catalog}, schema: {schema}}}]\n"
            );
            let contract = crate::rig::dataset(name, columns, "grants: [{roles: [staff]}]");
            setup.write(&format!("contracts/{name}.yaml"), contract + &server);
        }
        let report = setup.report(&["check"]).1;
        let verdicts: Vec<_> =
            report["datasets"].as_array().unwrap().iter().map(|it| &it["portability"]).collect();
        assert_eq!(verdicts, ["REVIEW_REQUIRED", "SUPPORTED", "SUPPORTED"], "{engine}: {report:#}");
    }
}
