//! Statements of the kinds that tools send, for the tools that are not run.

use super::shop::shop;
use crate::rig::{BOTH, Reply, ask, statements};

/// Names and values that only `hidden.sql` has.
const HIDDEN: [&str; 5] = ["payroll", "salary", "kickback", "Mallory", "555-01"];

#[tokio::test]
async fn what_tools_send_is_answered_and_names_nothing_hidden() {
    let mut failures = Vec::new();
    for engine in BOTH {
        let shop = shop(engine).await;
        let ana = shop.proxy.client("ana", engine).await;
        for sql in statements(include_str!("../data/tools.sql")) {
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
