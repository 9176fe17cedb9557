//! Real drivers and tools must not be able to tell the proxy from a database of the visible data.

use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{BOTH, Database, FOUR, Lake, Proxy, Reply, Setup, ask, statements};

/// Names and values that only `clients/hidden.sql` has.
const HIDDEN: [&str; 5] = ["payroll", "salary", "kickback", "Mallory", "555-01"];

/// Parquet has no place for these types, so the clients' queries cast them back.
const AS_TEXT: &str = "
    alter table orders alter wait type text, alter token type text, alter details type text;
    alter table tickets alter state type text; drop type state;";

const KEY: &str = "orders_customer_id_fkey";
const COMMENT: &str = "Where to call";
const MASKED: &str = "nnn-0101";
const TOTAL: &str = "1234.5";

struct Shop {
    stored: Database,
    plain: Database,
    proxy: Proxy,
}

/// The database with all the data, and the one with only what ana may see.
async fn databases(changes: &str) -> (Database, Database) {
    let visible =
        [include_str!("clients/visible.sql"), include_str!("clients/tickets.sql"), changes]
            .concat();
    let (stored, plain) = (Database::with(&visible).await, Database::with(&visible).await);
    stored.run(include_str!("clients/hidden.sql")).await;
    (stored, plain)
}

async fn serve(setup: Setup) -> Proxy {
    setup.write("contracts/shop.yaml", include_str!("clients/contract.yaml"));
    setup.write("contracts/tickets.yaml", include_str!("clients/tickets.yaml"));
    setup.user("olga", &["owner"], json!({})).start().await
}

async fn shop(engine: &str) -> Shop {
    let embedded = engine == "embedded";
    let (stored, plain) = databases(if embedded { AS_TEXT } else { "" }).await;
    let setup = if embedded { Setup::on_both(&stored).await } else { Setup::on_postgres(&stored) };
    Shop { stored, plain, proxy: serve(setup).await }
}

fn transcript(client: &str, urls: &[&str]) -> String {
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/run");
    let output = Command::new(run).arg(client).args(urls).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{client} on {urls:?}:\n{printed}\n{errors}");
    printed
}

/// Fails with a unified diff, in which each hunk names the heading that it is under.
#[track_caller]
fn assert_same(engine: &str, proxied: &str, plain: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("plain"), plain).unwrap();
    std::fs::write(folder.path().join("proxy"), proxied).unwrap();
    let mut diff = Command::new("diff");
    diff.args(["-U1", "-F", "^# ", "plain", "proxy"]).current_dir(folder.path());
    let hunks = diff.output().unwrap().stdout;
    assert!(proxied == plain, "on {engine}:\n{}", String::from_utf8_lossy(&hunks));
}

/// `known` keeps two transcripts that say nothing from passing.
async fn compare(client: &str, more_urls: &[&str], known: &[&str]) {
    for engine in BOTH {
        let shop = shop(engine).await;
        let run = |url: &str| transcript(client, &[&[url][..], more_urls].concat());
        let plain = run(&shop.plain.url());
        for value in known {
            assert!(plain.contains(value), "no {value} in:\n{plain}");
        }
        assert_same(engine, &run(&shop.proxy.url("ana", engine)), &plain);
    }
}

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
async fn custom_types_partitions_and_views_keep_their_meaning() {
    let sql = include_str!("clients/types.sql");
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

#[tokio::test]
async fn what_tools_send_is_answered_and_names_nothing_hidden() {
    let mut failures = Vec::new();
    for engine in BOTH {
        let shop = shop(engine).await;
        let ana = shop.proxy.client("ana", engine).await;
        for sql in statements(include_str!("data/tools.sql")) {
            let plain = ask(&shop.plain.client, sql).await.rows().join("\n");
            let mut fail = |why: String| failures.push(format!("{engine}: {sql}\n  {why}"));
            let reply = match ask(&ana, sql).await {
                Reply::Rows(names, rows) => [names, rows].concat().join("\n"),
                Reply::Error(_, text) => {
                    fail(text);
                    continue;
                }
            };
            for word in HIDDEN.into_iter().chain([shop.stored.name.as_str()]) {
                if reply.contains(word) {
                    fail(format!("names {word}"));
                }
            }
            for word in ["customers", "orders", "customer_id", "With tax", "nnn-0101"] {
                if plain.contains(word) && !reply.contains(word) {
                    fail(format!("leaves out {word}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn probes_for_temporary_tables_are_refused_cleanly() {
    for engine in BOTH {
        let shop = shop(engine).await;
        let ana = shop.proxy.client("ana", engine).await;
        for sql in [
            r##"create local temporary table "#probe" ("n" integer) on commit preserve rows"##,
            r##"select * into temporary table "#probe" from (select 1 as n) as one limit 1"##,
            r##"drop table "#probe""##,
        ] {
            assert_eq!(ask(&ana, sql).await.error().0, "25006", "{sql}");
            assert_eq!(ask(&ana, "select count(*) from customers").await.rows(), ["3"]);
        }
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
