//! Real drivers and tools must not be able to tell the proxy from a database of the visible data.

use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{BOTH, Database, Proxy, Reply, Setup, ask, statements};

/// Names and values that only `clients/hidden.sql` has.
const HIDDEN: [&str; 5] = ["payroll", "salary", "kickback", "Mallory", "555-01"];

/// Parquet has no place for these types, so the clients' queries cast them back.
const AS_TEXT: &str =
    "alter table orders alter wait type text, alter token type text, alter details type text;";

struct Shop {
    stored: Database,
    plain: Database,
    proxy: Proxy,
}

async fn shop(engine: &str) -> Shop {
    let embedded = engine == "embedded";
    let visible =
        [include_str!("clients/visible.sql"), if embedded { AS_TEXT } else { "" }].concat();
    let (stored, plain) = (Database::with(&visible).await, Database::with(&visible).await);
    stored.run(include_str!("clients/hidden.sql")).await;
    let setup = if embedded { Setup::on_both(&stored).await } else { Setup::on_postgres(&stored) };
    setup.write("contracts/shop.yaml", include_str!("clients/contract.yaml"));
    let proxy = setup.user("olga", &["owner"], json!({})).start().await;
    Shop { stored, plain, proxy }
}

fn transcript(client: &str, urls: &[&str]) -> String {
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/run");
    let output = Command::new(run).arg(client).args(urls).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{client} on {urls:?}:\n{printed}\n{errors}");
    printed
}

#[track_caller]
fn assert_same(engine: &str, proxied: &str, plain: &str) {
    let same = proxied.lines().zip(plain.lines()).take_while(|(a, b)| a == b).count();
    let near = |text: &str| {
        text.lines().skip(same.saturating_sub(3)).take(8).collect::<Vec<_>>().join("\n")
    };
    assert!(
        proxied == plain,
        "line {} differs on {engine}\n--- proxy\n{}\n--- plain\n{}",
        same + 1,
        near(proxied),
        near(plain)
    );
}

/// `known` keeps two transcripts that say nothing from passing.
async fn compare(client: &str, more_urls: &[&str], known: &[&str]) {
    for engine in BOTH {
        let shop = shop(engine).await;
        let run = |url: &str| transcript(client, &[&[url][..], more_urls].concat());
        let plain = run(&shop.plain.url());
        for value in ["nnn-0101", "1234.5"].iter().chain(known) {
            assert!(plain.contains(value), "no {value} in:\n{plain}");
        }
        assert_same(engine, &run(&shop.proxy.url("ana", engine)), &plain);
    }
}

#[tokio::test]
async fn psql() {
    compare("psql", &[], &["orders_customer_id_fkey", "Where to call"]).await;
}

#[tokio::test]
async fn jdbc() {
    compare("jdbc", &[], &["orders_customer_id_fkey", "Where to call", "25P02"]).await;
}

#[tokio::test]
async fn odbc() {
    compare("odbc", &[], &["orders_customer_id_fkey", "orders_pkey"]).await;
}

#[tokio::test]
async fn psycopg() {
    compare("psycopg", &[], &["PGCOPY", "42703"]).await;
}

#[tokio::test]
async fn asyncpg() {
    compare("asyncpg", &[], &["Asia/Tokyo", "42P01"]).await;
}

#[tokio::test]
async fn sqlalchemy() {
    compare("sqlalchemy", &[], &["orders_customer_id_fkey", "Where to call"]).await;
}

#[tokio::test]
async fn adbc() {
    compare("adbc", &[], &["orders_customer_id_fkey", "Where to call"]).await;
}

#[tokio::test]
async fn postgres_fdw() {
    let local = Database::with("").await;
    compare("fdw", &[local.url().as_str()], &["timestamptz"]).await;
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
#[ignore = "needs Apache Superset: run scripts/test-superset"]
async fn superset_charts_differ_by_user() {
    for engine in BOTH {
        let shop = shop(engine).await;
        let urls = ["ana", "olga"].map(|user| shop.proxy.url(user, engine));
        let own = Database::with("").await.url();
        let printed = transcript("superset", &[own.as_str(), urls[0].as_str(), urls[1].as_str()]);
        let [ana, olga]: [Value; 2] = serde_json::from_str(&printed).unwrap();

        assert_eq!(ana["tables"], json!(["customers", "orders"]));
        assert_eq!(olga["tables"], json!(["customers", "orders", "payroll"]));
        assert_eq!(ana["columns"][2], "paid");
        assert_eq!(olga["columns"][2], "kickback");
        assert_eq!(ana["phones"], json!([["nnn-0101"], ["nnn-0102"], [null]]));
        assert_eq!(olga["phones"], json!([["555-0101"], ["555-0102"], ["555-0103"], [null]]));
        assert_eq!(ana["totals"], json!([[1, 1357.5], [2, 163.95], [4, null]]));
        assert_eq!(olga["totals"], json!([[1, 1357.5], [2, 163.95], [3, 999.0], [4, null]]));
        assert_eq!(ana["count"], 10);
        assert_eq!(olga["count"], 11);
    }
}
