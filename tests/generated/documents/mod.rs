//! Holds random masks and hides inside random JSON documents to a plain model.
//!
//! A `case` has documents of one `shape`, and the `model` says what its rules leave of them. Each
//! table is named for its seed.

mod case;
mod model;
mod shape;

use super::masks::Pseudonyms;
use super::{assert_verified, seeds};
use crate::rig::{BOTH, Database, Proxy, Setup, ask};
use case::Case;
use shape::Storage;

async fn compare(cases: &[Case], proxy: &Proxy, engines: &[&str]) {
    for engine in engines {
        let ana = proxy.client("ana", engine).await;
        for case in cases {
            for (sql, expected) in case.questions() {
                assert_eq!(ask(&ana, &sql).await, expected, "{engine}: {sql}\n{case}");
            }
        }
    }
}

#[tokio::test]
async fn postgresql_and_the_embedded_engine() {
    let pseudonyms = Pseudonyms::read().await;
    let database = Database::with("").await;
    let mut setup = Setup::on_both(&database).await;
    let mut cases = Vec::new();
    for seed in seeds(24) {
        let case = Case::new(seed, Storage::Json, &pseudonyms);
        let table = &case.table;
        let ty = if seed.is_multiple_of(3) { "json" } else { "jsonb" };
        let mut sql = format!("create table {table} (id int, doc {ty});");
        // A Parquet file would have it as text.
        let mut csv = "id,doc\n".to_owned();
        for (id, document) in case.documents.iter().enumerate() {
            let text = document.as_ref().map(ToString::to_string).unwrap_or_default();
            sql += &format!("insert into {table} values ({id}, nullif($${text}$$, '')::{ty});");
            csv += &format!("{id},\"{}\"\n", text.replace('"', "\"\""));
        }
        database.run(&sql).await;
        setup.write(&format!("data/{table}.csv"), csv);
        let columns = format!("name: id, physicalType: integer; name: doc, physicalType: {ty}");
        setup = case.govern(setup, &columns);
        cases.push(case);
    }
    let proxy = setup.start().await;
    compare(&cases, &proxy, &BOTH).await;
    assert_verified(&proxy.setup, &[], "each table is named for its seed");
}

mod lake {
    use super::{Case, Pseudonyms, Storage, assert_verified, compare, seeds};
    use crate::rig::{Database, Lake, Setup};

    const ENGINES: [&str; 3] = ["embedded", "trino", "spark"];

    /// Has Spark read each document as a struct. In hexadecimal, no text needs an escape.
    fn statements(case: &Case) -> [String; 2] {
        let (table, ty) = (&case.table, case.shape.spark_type());
        let mut rows = Vec::new();
        for (id, document) in case.documents.iter().enumerate() {
            rows.push(match document {
                Some(document) => format!("({id}, '{}')", hex::encode(document.to_string())),
                None => format!("({id}, null)"),
            });
        }
        [
            format!("create table $lake.{table} (id int, doc {ty}) using iceberg"),
            format!(
                "insert into $lake.{table} select id,
                   from_json(cast(unhex(digits) as string), '{ty}', map('mode', 'FAILFAST'))
                 from values {} as given(id, digits)",
                rows.join(", ")
            ),
        ]
    }

    #[tokio::test]
    #[ignore = "needs Trino and Spark: run scripts/test --all"]
    async fn structs_on_trino_spark_and_the_embedded_engine() {
        let pseudonyms = Pseudonyms::read().await;
        let cases = seeds(2).map(|seed| Case::new(seed, Storage::Struct, &pseudonyms));
        let cases = Vec::from_iter(cases);
        let database = Database::with("").await;
        let lake = Lake::with(&database).await;
        let loading = Vec::from_iter(cases.iter().flat_map(statements));
        lake.spark_session(&Vec::from_iter(loading.iter().map(String::as_str))).await;
        let setup = Setup::on_lake(&database, &lake).only(&ENGINES);
        let setup = cases.iter().fold(setup, |setup, case| case.govern(setup, "id; doc"));
        let proxy = setup.start().await;
        compare(&cases, &proxy, &ENGINES).await;
        assert_verified(&proxy.setup, &[], "each table is named for its seed");
    }
}
