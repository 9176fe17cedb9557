//! Real drivers and tools must not be able to tell the proxy from a database of the visible data.
//!
//! Here are those that are too large or too slow for every run. `scripts/test-clients` and
//! `scripts/test-superset` pick them by the start of a test's name.

mod quick;
mod shop;
mod statements;

use serde_json::{Value, json};

use self::shop::{
    AS_TEXT, COMMENT, KEY, MASKED, TOTAL, assert_same, compare, databases, serve, shop, transcript,
};
use crate::rig::{BOTH, Database, FOUR, Lake, Setup};

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn postgresql_18_psql() {
    compare("psql_18", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
    compare("backslashes_18", &[], &[COMMENT, "int4pl"]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn postgresql_18_pg_dump() {
    let local = Database::with("").await;
    compare("pg_dump_18", &[local.url().as_str()], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn pgadmin() {
    compare("pgadmin", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn dbt() {
    compare("dbt", &[], &[MASKED, COMMENT, "2024-02-02T21:00"]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn soda() {
    compare("soda", &[], &[TOTAL, "Schema Check: pass"]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn prisma() {
    compare("prisma", &[], &[MASKED, TOTAL]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn pgx() {
    compare("pgx", &[], &[MASKED, TOTAL, "open"]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn schemaspy() {
    compare("schemaspy", &[], &[KEY, COMMENT, "orders_pkey"]).await;
}

/// The statements depend on the order of the catalog's rows, so there is nothing to compare with.
#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn sqlsmith() {
    let expected = "# statements\n200\n# tables\ncustomers\norders\ntickets\n\
                    # some were answered\nTrue\n";
    for engine in BOTH {
        let shop = shop(engine).await;
        let url = shop.proxy.url("ana", engine);
        assert_same(engine, &transcript("sqlsmith", &[url.as_str()]), expected);
    }
}

#[tokio::test]
#[ignore = "needs Apache Superset, Trino and Spark: run scripts/test-superset"]
async fn superset_charts_differ_by_user_and_filter_by_time() {
    let (stored, plain) = databases(AS_TEXT).await;
    let lake = Lake::with(&stored).await;
    let proxy = serve(Setup::on_lake(&stored, &lake)).await;
    let mut urls = vec![Database::with("").await.url(), plain.url(), stored.url()];
    for engine in FOUR {
        urls.extend(["ana", "olga"].map(|user| proxy.url(user, engine)));
    }
    let urls: Vec<&str> = urls.iter().map(String::as_str).collect();
    let answers: Vec<Value> = serde_json::from_str(&transcript("superset", &urls)).unwrap();
    assert_eq!(answers.len(), urls.len() - 1);

    let (visible, all) = (&answers[0], &answers[1]);
    assert_eq!(visible["phones"], json!([["nnn-0101"], ["nnn-0102"], [null]]));
    assert_eq!(visible["totals"], json!([[1, 1357.5], [2, 163.95], [4, null]]));
    assert_eq!(visible["over time"]["due by P1Y"][1][1], 1296.0);
    for (engine, pair) in FOUR.into_iter().zip(answers[2..].chunks(2)) {
        let (ana, olga) = (&pair[0], &pair[1]);
        assert_same(engine, &format!("{ana:#}"), &format!("{visible:#}"));
        assert_eq!(olga["columns"][2], "kickback", "{engine}");
        for part in ["tables", "phones", "totals", "count", "over time"] {
            assert_eq!(olga[part], all[part], "{part} on {engine}");
        }
    }
}
