//! What only the engines of `scripts/test-other-versions` have.

use serde_json::json;

use crate::rig::{Database, Lake, Setup, ask};

#[tokio::test]
#[ignore = "needs Trino 483: run scripts/test-other-versions"]
async fn trinos_number_is_not_taken_for_text() {
    let database = Database::with("").await;
    let lake = Lake::with(&database).await;
    let schema = format!("memory.{}", lake.schema);
    lake.trino(&format!("create schema {schema}")).await;
    for table in ["t", "u"] {
        lake.trino(&format!("create table {schema}.{table} as select 1 as id, number '1000' as n"))
            .await;
    }
    let mut setup = Setup::on_lake(&database, &lake).only(&["trino"]);
    setup.config["databases"]["trino"]["catalog"] = json!("memory");
    setup.config["databases"]["trino"].as_object_mut().unwrap().remove("key_table");
    let open = "grants: [{roles: [staff]}]";
    let proxy = setup.contract("t", "id; n", open).contract("u", "id", open).start().await;
    let ana = proxy.client("ana", "trino").await;
    assert_eq!(ask(&ana, "table t").await.error().0, "55000");
    assert_eq!(ask(&ana, "table u").await.rows(), ["1"]);
    assert!(proxy.log().contains("column `n` has a type that cannot be translated"));
}
