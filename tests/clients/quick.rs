//! The clients that every run of the tests has.

use super::shop::{COMMENT, KEY, MASKED, TOTAL, assert_same, compare, transcript};
use crate::rig::{Database, Setup, ask};

#[tokio::test]
async fn psql() {
    compare("psql", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
    compare("backslashes", &[], &[COMMENT, "int4pl"]).await;
}

#[tokio::test]
async fn pg_dump() {
    let local = Database::with("").await;
    compare("pg_dump", &[local.url().as_str()], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
async fn jdbc() {
    compare("jdbc", &[], &[MASKED, TOTAL, KEY, COMMENT, "25P02"]).await;
}

#[tokio::test]
async fn odbc() {
    compare("odbc", &[], &[MASKED, TOTAL, KEY, "orders_pkey"]).await;
}

#[tokio::test]
async fn psycopg() {
    compare("psycopg", &[], &[MASKED, TOTAL, "PGCOPY", "42703"]).await;
}

#[tokio::test]
async fn asyncpg() {
    compare("asyncpg", &[], &[MASKED, TOTAL, "Asia/Tokyo", "42P01"]).await;
}

#[tokio::test]
async fn sqlalchemy() {
    compare("sqlalchemy", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
async fn adbc() {
    compare("adbc", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
async fn postgres_fdw() {
    let local = Database::with("").await;
    compare("fdw", &[local.url().as_str()], &[MASKED, TOTAL, "timestamptz"]).await;
}

#[tokio::test]
async fn django() {
    compare("django", &[], &[MASKED, COMMENT, "ForeignKey"]).await;
}

#[tokio::test]
async fn pandas() {
    compare("pandas", &[], &[MASKED, TOTAL, "closed"]).await;
}

#[tokio::test]
async fn polars_and_connectorx() {
    compare("polars", &[], &[MASKED, TOTAL, "closed"]).await;
}

#[tokio::test]
async fn ibis() {
    compare("ibis", &[], &[MASKED, TOTAL, "open"]).await;
}

#[tokio::test]
async fn duckdb() {
    compare("duckdb", &[], &[MASKED, TOTAL, "closed"]).await;
}

#[tokio::test]
async fn pgcli() {
    compare("pgcli", &[], &[MASKED, TOTAL, "c.id = o.customer_id"]).await;
}

#[tokio::test]
async fn node_postgres() {
    compare("node_postgres", &[], &[MASKED, TOTAL, "42703"]).await;
}

#[tokio::test]
async fn sequelize() {
    compare("sequelize", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
async fn typeorm() {
    compare("typeorm", &[], &[MASKED, TOTAL, KEY, COMMENT]).await;
}

#[tokio::test]
async fn drizzle_kit() {
    compare("drizzle", &[], &[KEY, "primaryKey"]).await;
}

#[tokio::test]
async fn jooq() {
    compare("jooq", &[], &[MASKED, KEY, COMMENT]).await;
}

#[tokio::test]
async fn custom_types_partitions_and_views_keep_their_meaning() {
    let sql = include_str!("types.sql");
    let (stored, plain) = (Database::with(sql).await, Database::with(sql).await);
    plain.run("delete from people where id < 0; delete from events where id < 0").await;
    let block = "grants: [{roles: [staff], rows: id > 0}]";
    let proxy = Setup::on_postgres(&stored)
        .contract("people", "id; email; mood; moods; score", block)
        .contract("events", "id; day", block)
        .contract("cheerful", "id; email", block)
        .start()
        .await;

    let expected = transcript("types", &[plain.url().as_str()]);
    assert!(expected.contains("Ada@Example.org") && expected.contains("23514"), "{expected}");
    let proxied = transcript("types", &[proxy.url("ana", "postgres").as_str()]);
    assert_same("postgres", &proxied, &expected);

    let ana = proxy.client("ana", "postgres").await;
    let sql = "select relname from pg_class where relnamespace = 'public'::regnamespace order by 1";
    assert_eq!(ask(&ana, sql).await.rows(), ["cheerful", "events", "people"]);
}
