//! The version of a whole server, and whether it covers all that a query has read.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use pactgate_contract::table::Table;
use pactgate_sql::allowed;
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use policy_compiler::Inputs;

use super::{Postgres, cells};
use crate::engine::{Claim, Probe};

/// An expression. It is sent often, so it goes without its comments.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let lines = include_str!("version.sql").lines().map(str::trim);
    Vec::from_iter(lines.filter(|line| !line.starts_with("--"))).join(" ")
});

/// `IN`, `CASE`, joins and rules call these without naming them.
const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

fn query() -> String {
    format!("SELECT {}", *VERSION)
}

pub(super) fn probe() -> Probe {
    Probe::new(query())
}

/// The one row of a query. `None` if the engine gives none, and then nothing is cached.
async fn row(
    engine: &Postgres,
    sql: &str,
    claim: Claim<'_>,
) -> Result<Option<Vec<String>>, SqlError> {
    let mut lease = engine.pool.lease(claim).await?;
    let Ok(answer) = lease.connection.query(sql).await else { return Ok(None) };
    lease.give_back();
    let rows = answer.inspect_err(|error| {
        tracing::debug!(sqlstate = error.state.as_str(), "the engine gives no version");
    });
    Ok(rows.ok().and_then(|rows| rows.into_iter().next()))
}

pub(super) async fn now(engine: &Postgres, claim: Claim<'_>) -> Result<Option<String>, SqlError> {
    let version = row(engine, &query(), claim).await?.and_then(|row| row.into_iter().next());
    Ok(version.filter(|version| is_exact(version)))
}

/// Whether every commit changes this version. A standby's snapshot does not list the transactions
/// that are running, so it is exact only if there is none below its upper bound.
fn is_exact(version: &str) -> bool {
    let mut parts = version.split(['|', ':']);
    match (parts.next(), parts.next(), parts.next()) {
        (Some(is_standby), Some(oldest), Some(next)) => is_standby == "off" || oldest == next,
        _ => false,
    }
}

fn array<T: AsRef<str>>(items: impl Iterator<Item = T>) -> String {
    let literals = Vec::from_iter(items.map(|item| quote_literal(item.as_ref())));
    format!("ARRAY[{}]::text[]", literals.join(", "))
}

/// `Some(true)` if the server that ran a query stood at `version` before and after it, and that
/// covers all that it read. The catalog is asked anew, since the survey may be stale.
pub(super) async fn confirm(
    engine: &Postgres,
    inputs: &Inputs,
    (version, probed): (&str, [Bytes; 2]),
    claim: Claim<'_>,
) -> Option<bool> {
    let is_it = |row: &Bytes| cells(row).is_ok_and(|row| row == [Some(version.to_owned())]);
    if !probed.iter().all(is_it) {
        return None;
    }
    let name = |table: &Arc<Table>| {
        format!("{}.{}", quote_identifier(&table.schema), quote_identifier(&table.name))
    };
    let sql = format!(
        include_str!("steady.sql"),
        tables = array(inputs.tables.iter().map(name)),
        operators = array(inputs.operators.iter().map(String::as_str).chain(COMPARISONS)),
        functions = array(allowed::steady_functions()),
        version = *VERSION,
    );
    match row(engine, &sql, claim).await.ok()?.as_deref() {
        Some([is_steady, still]) => (still == version).then(|| is_steady == "t"),
        _ => Some(false),
    }
}
