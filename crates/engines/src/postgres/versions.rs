//! The version of a whole server, and whether it covers all that a query has read.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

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

/// As `settled.sql`, for a standby. Replay takes no such lock, but moves its position only after a
/// commit has been told to all sessions.
const REPLAYED: &str = "pg_catalog.pg_last_wal_replay_lsn() = pg_catalog.pg_last_wal_receive_lsn() \
                        AND EXISTS (SELECT FROM pg_catalog.pg_stat_wal_receiver)";

/// How many lists of inputs are remembered for one version.
const MOST_COVERED: usize = 256;

/// What has been found out about the last version that was given out, so that it is asked once.
#[derive(Default)]
pub(super) struct Latest(Mutex<Known>);

#[derive(Default)]
struct Known {
    version: String,
    /// The tables and operators that it covers, as SQL.
    covered: HashSet<(String, String)>,
}

impl Latest {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is(&self, version: &str) -> bool {
        self.known().version == version
    }

    fn set(&self, version: &str) {
        let mut known = self.known();
        if known.version != version {
            *known = Known { version: version.to_owned(), covered: HashSet::new() };
        }
    }

    fn covers(&self, version: &str, inputs: &(String, String)) -> bool {
        let known = self.known();
        known.version == version && known.covered.contains(inputs)
    }

    fn cover(&self, version: &str, inputs: (String, String)) {
        let mut known = self.known();
        if known.version == version && known.covered.len() < MOST_COVERED {
            known.covered.insert(inputs);
        }
    }
}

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
    let Some(version) = version.filter(|version| is_exact(version)) else { return Ok(None) };
    if !engine.latest.is(&version) {
        if !is_settled(engine, &version, claim).await? {
            return Ok(None);
        }
        engine.latest.set(&version);
    }
    Ok(Some(version))
}

/// Whether a query that starts now obeys every commit of this version. For a moment after a
/// `REVOKE` shows in the snapshot, other sessions still go by the privileges that they remember.
async fn is_settled(engine: &Postgres, version: &str, claim: Claim<'_>) -> Result<bool, SqlError> {
    let mut parts = version.split('|');
    let test = match (parts.next(), parts.next()) {
        (Some("off"), Some(snapshot)) => {
            format!(include_str!("settled.sql"), snapshot = quote_literal(snapshot))
        }
        _ => REPLAYED.to_owned(),
    };
    let answer = row(engine, &format!("SELECT\n{test}, {}", *VERSION), claim).await?;
    Ok(answer.is_some_and(|answer| answer == ["t", version]))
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
    let named = (
        array(inputs.tables.iter().map(name)),
        array(inputs.operators.iter().map(String::as_str).chain(COMPARISONS)),
    );
    if engine.latest.covers(version, &named) {
        return Some(true);
    }
    let sql = format!(
        include_str!("steady.sql"),
        tables = named.0,
        operators = named.1,
        functions = array(allowed::steady_functions()),
        version = *VERSION,
    );
    match row(engine, &sql, claim).await.ok()?.as_deref() {
        Some([_, still]) if still != version => None,
        Some([is_steady, _]) if is_steady == "t" => {
            engine.latest.cover(version, named);
            Some(true)
        }
        _ => Some(false),
    }
}
