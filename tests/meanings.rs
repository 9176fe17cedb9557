//! Both engines answer as PostgreSQL does.

use crate::rig::{BOTH, Database, Reply, Setup, ask, statements};

pub const TABLES: &str = "
    create table a (id int primary key, k int, s text, n numeric(8,2), f float8, d date, ts timestamp, flag boolean);
    insert into a values
      (1, 1, 'apple', 1.50, 0.5, '2026-01-31', '2026-01-31 10:00', true),
      (2, 1, 'Pear', -2.25, '-0', '2024-02-29', '2026-02-01 23:59:59.5', false),
      (3, 2, null, null, 0, null, null, null),
      (4, null, '', 100, null, '2026-03-29', '2026-03-29 02:30', true),
      (5, 2, 'apple', 1.50, 1e10, '1999-12-31', '1999-12-31 00:00', false);
    create table b (id bigint, k int, t text);
    insert into b values (1, 1, 'one'), (1, 1, 'one'), (2, null, 'two'), (7, 3, null);
    create table nothing (id int)";

/// Gives a line for each query that is answered differently.
async fn differences(queries: Vec<String>) -> Vec<String> {
    let database = Database::with(TABLES).await;
    let open = "grants: [{roles: [staff], rows: principal.team = 'red'}]";
    let setup = Setup::on_both(&database).await.contract("a", "id; k; s; n; f; d; ts; flag", open);
    let proxy = setup.contract("b", "id; k; t", open).contract("nothing", "id", open).start().await;
    let mut differences = Vec::new();
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let comparable = |reply: Reply, sql: &str| match reply.settled(sql) {
            exact if engine == "postgres" => exact,
            Reply::Error(state, text) => Reply::Error(state[..2].to_owned(), text),
            rows => rows.unpadded().settled(sql),
        };
        for sql in &queries {
            let (reply, expected) =
                (ask(&ana, sql).await, comparable(ask(&database.client, sql).await, sql));
            let shown = format!("{engine}: {sql}\n  got {reply:?}\n  not {expected:?}");
            differences.extend((comparable(reply, sql) != expected).then_some(shown));
        }
    }
    differences
}

#[tokio::test]
async fn expressions() {
    let queries = statements(include_str!("data/expressions.sql"))
        .map(|expression| format!("select {expression}"));
    let differences = differences(queries.collect()).await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn queries() {
    let differences =
        differences(statements(include_str!("data/queries.sql")).map(str::to_owned).collect())
            .await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn forms_of_queries() {
    let differences =
        differences(statements(include_str!("data/forms.sql")).map(str::to_owned).collect()).await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn functions_of_columns() {
    let queries = statements(include_str!("data/functions.sql")).map(str::to_owned);
    let differences = differences(queries.collect()).await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn rows_and_rarer_types_on_the_embedded_engine() {
    let queries = statements(include_str!("data/typed.sql")).map(str::to_owned);
    let mut differences = differences(queries.collect()).await;
    differences.retain(|difference| difference.starts_with("embedded"));
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn syntax_that_only_postgres_runs() {
    let mut differences =
        differences(statements(include_str!("data/postgres.sql")).map(str::to_owned).collect())
            .await;
    // The embedded engine may refuse these, and may not answer them wrongly.
    differences.retain(|difference| {
        let refused = ["0A000", "42803"]
            .iter()
            .any(|state| difference.contains(&format!("got Error(\"{state}\"")));
        !(difference.starts_with("embedded") && refused)
    });
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
