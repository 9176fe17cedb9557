//! Which kind of server a new connection has reached, and the settings that it must have.
//!
//! Behind a pooler, each transaction may get another session, which others have used. There the
//! settings are made for each transaction, and nothing is left on the session.

use pactgate_sql::syntax::quote_literal;
use pactgate_sql::value::Style;

use crate::EngineError;

/// The settings that every pooler passes on from the start-up message.
pub(super) const AT_START: [(&str, &str); 3] =
    [("client_encoding", "UTF8"), ("DateStyle", "ISO, MDY"), ("standard_conforming_strings", "on")];

/// Servers that call themselves PostgreSQL, by a word of their `version()`, each with the reason
/// that the barrier cannot be trusted there.
const OTHER_PLANNERS: [(&str, &str); 7] = [
    ("-YB-", "YugabyteDB, whose storage evaluates some conditions ahead of the others"),
    ("Greenplum", "Greenplum, which has an optimiser of its own"),
    ("Cloudberry", "Cloudberry, which has an optimiser of its own"),
    ("Redshift", "Redshift, which has an optimiser of its own"),
    ("Materialize", "Materialize, which has an optimiser of its own"),
    ("RisingWave", "RisingWave, which has an optimiser of its own"),
    ("questdb", "QuestDB, which has an optimiser of its own"),
];

/// Refuses a server whose `version()` does not show that it has PostgreSQL's planner.
pub(super) fn check_planner(version: &str) -> Result<(), EngineError> {
    let folded = version.to_lowercase();
    let what = match OTHER_PLANNERS.iter().find(|(word, _)| folded.contains(&word.to_lowercase())) {
        Some((_, what)) => (*what).to_owned(),
        None if version.starts_with("PostgreSQL ") && version.contains("compiled by") => {
            return Ok(());
        }
        None => format!("`{:.60}`", version.escape_debug().to_string()),
    };
    Err(EngineError::Unsupported(format!(
        "it is {what}. Only with PostgreSQL's planner is a condition known never to meet a \
         hidden row"
    )))
}

/// The calls that make `settings`, with all else that the rewritten SQL and the relayed bytes rely
/// on, whatever the server's defaults are.
fn calls<'a>(
    settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    style: Style,
    is_local: bool,
) -> String {
    let scope = if is_local { ", true)" } else { ", false)" };
    // Behind a pooler this runs for every query, so it fills one string.
    let mut calls = String::with_capacity(1024);
    let mut call = |name: &str, value: &str| {
        let comma = if calls.is_empty() { "" } else { ", " };
        calls.extend([comma, "pg_catalog.set_config('", name, "', "]);
        calls.extend([quote_literal(value).as_str(), scope]);
    };
    for (name, value) in AT_START.into_iter().filter(|(name, _)| *name != "DateStyle") {
        call(name, value);
    }
    for (name, value) in style.settings() {
        call(name, &value);
    }
    for (name, value) in settings {
        call(name, value);
    }
    calls
}

/// Statements that give a session of PostgreSQL's own a client's settings. They take no snapshot.
pub(super) fn commands(time_zone: &str, style: Style, search_path: &str) -> String {
    let style =
        style.settings().map(|(name, value)| format!("SET {name} TO {}; ", quote_literal(&value)));
    let zone = quote_literal(time_zone);
    format!("{}SET TimeZone TO {zone}; SET search_path TO {search_path}", style.concat())
}

/// Gives whether the server is a standby and whether it is read-only. If the session is the one
/// that gave out this process id, it also makes the settings for good, and gives a third value.
pub(super) fn greeting(process: i32) -> String {
    let lasting = [
        ("search_path", "pg_catalog"),
        ("default_transaction_read_only", "on"),
        ("default_transaction_isolation", "read committed"),
    ];
    format!(
        "SELECT pg_catalog.pg_is_in_recovery(), \
         pg_catalog.current_setting('transaction_read_only'), \
         CASE WHEN pg_catalog.pg_backend_pid() = {process} THEN pg_catalog.concat({}) END",
        calls(lasting, Style::default(), false)
    )
}

/// A query of one row that makes the settings until the transaction ends.
pub(super) fn preamble(time_zone: Option<&str>, style: Style, search_path: &str) -> String {
    let own = [("search_path", search_path), ("transaction_read_only", "on")];
    format!(
        "SELECT {}",
        calls(own.into_iter().chain(time_zone.map(|zone| ("TimeZone", zone))), style, true)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_with_the_planner_of_postgresql_is_served() {
        for (version, is_served) in [
            ("PostgreSQL 15.4 on aarch64-unknown-linux-gnu, compiled by gcc 9.5.0, 64-bit", true),
            ("PostgreSQL 16.1, compiled by Visual C++ build 1937, 64-bit", true),
            ("CockroachDB CCL v26.3.0 (x86_64-pc-linux-gnu, built 2026/08/01, go1.25)", false),
            (
                "PostgreSQL 15.12-YB-2025.1.0.0-b0 on x86_64-pc-linux-gnu, \
                 compiled by clang, 64-bit",
                false,
            ),
            ("PostgreSQL 14.4 (Apache Cloudberry 2.0.0) on x86_64, compiled by gcc, 64-bit", false),
            ("PostgreSQL 16", false),
        ] {
            assert_eq!(check_planner(version).is_ok(), is_served, "{version}");
        }
    }
}
