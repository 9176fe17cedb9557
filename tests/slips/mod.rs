//! An ordinary mistake makes the smallest part unavailable, and never shows more.

mod derived;
mod mistakes;
mod revocations;
mod secrets;

use serde_json::Value;
use tokio_postgres::Client;

use crate::rig::{Setup, ask, eventually};

/// The rows, joined by commas, or else the SQLSTATE.
async fn answer(client: &Client, sql: &str) -> String {
    ask(client, sql).await.joined(",")
}

async fn comes_to(client: &Client, sql: &str, expected: &str) {
    eventually(&format!("`{sql}` gives {expected}"), async || {
        answer(client, sql).await == expected
    })
    .await;
}

/// The messages and hints of `check`'s errors.
fn errors(setup: &Setup) -> String {
    let (status, report) = setup.report(&["check"]);
    let all =
        report["diagnostics"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
    let said = |error: &Value| format!("{}: {}\n", error["message"], error["hint"]);
    let errors: String = all.map(said).collect();
    assert_eq!(status, i32::from(!errors.is_empty()), "{report:#}");
    errors
}
