//! Trino's errors, each with the nearest SQLSTATE.

use pactgate_sql::error::SqlState;
use serde::Deserialize;

use crate::lake::client::Fault;

/// Postgres's `system_error`: a failure outside the database itself.
const SYSTEM_ERROR: SqlState = match SqlState::from_bytes(b"58000") {
    Some(state) => state,
    None => SqlState::IO_ERROR,
};

/// How Trino's planner fails on some nested correlated subqueries. Trying again would not help.
const UNPLANNED: [&str; 2] = ["Cannot resolve symbol ", "Invalid node. Expression dependencies "];

/// The packages in which an internal error means that Trino cannot plan the query.
const PLANNER: [&str; 4] =
    ["io.trino.sql.planner.", "io.trino.sql.analyzer.", "io.trino.sql.ir.", "io.trino.cost."];

/// Trino's names that cover several of Postgres's errors. Words in the message tell them apart.
const BY_WORDS: [(&str, SqlState); 13] = [
    ("cannot be cast to date", SqlState::INVALID_DATETIME_FORMAT),
    ("cannot be cast to time", SqlState::INVALID_DATETIME_FORMAT),
    ("Out of range for ", SqlState::NUMERIC_OUT_OF_RANGE),
    ("Value too large", SqlState::NUMERIC_OUT_OF_RANGE),
    // The printer checks the syntax of text before it casts it, so only the size can be wrong.
    ("' to DECIMAL(", SqlState::NUMERIC_OUT_OF_RANGE),
    ("' to BIGINT", SqlState::NUMERIC_OUT_OF_RANGE),
    ("' to INTEGER", SqlState::NUMERIC_OUT_OF_RANGE),
    ("' to SMALLINT", SqlState::NUMERIC_OUT_OF_RANGE),
    ("Escape character must be followed", SqlState::INVALID_ESCAPE_SEQUENCE),
    ("Invalid format: ", SqlState::INVALID_DATETIME_FORMAT),
    (" must be in the range [", SqlState::DATETIME_OVERFLOW),
    ("Cannot convert value to JSON", SqlState::INVALID_TEXT_REPRESENTATION),
    ("Invalid JSON value", SqlState::INVALID_TEXT_REPRESENTATION),
];

/// The `error` of a page.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageError {
    message: Option<String>,
    error_name: String,
    error_type: String,
    failure_info: Option<Exception>,
}

/// The Java exception behind an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Exception {
    #[serde(rename = "type")]
    class: String,
    stack: Vec<String>,
}

impl Exception {
    /// Whether the innermost of Trino's own frames is the planner's, and not a connector's.
    fn is_the_planners(&self) -> bool {
        let innermost = self.stack.iter().find(|frame| frame.contains("io.trino."));
        innermost.is_some_and(|frame| PLANNER.iter().any(|package| frame.contains(package)))
    }
}

impl PageError {
    pub fn into_fault(self) -> Fault {
        let message = self.message.unwrap_or_default();
        let exception = self.failure_info.unwrap_or_default();
        let state = match self.error_name.as_str() {
            // An expired snapshot has no error name of its own.
            "INVALID_ARGUMENTS" if message.contains("snapshot") => {
                SqlState::NOT_IN_PREREQUISITE_STATE
            }
            "GENERIC_INTERNAL_ERROR" => match exception.class.as_str() {
                "java.lang.ArithmeticException" => SqlState::NUMERIC_OUT_OF_RANGE,
                "java.lang.NumberFormatException" => SqlState::INVALID_TEXT_REPRESENTATION,
                "java.lang.StackOverflowError" => SqlState::STATEMENT_TOO_COMPLEX,
                "java.time.DateTimeException" | "org.joda.time.IllegalFieldValueException" => {
                    SqlState::DATETIME_OVERFLOW
                }
                "java.lang.UnsupportedOperationException" => SqlState::FEATURE_NOT_SUPPORTED,
                _ if exception.is_the_planners()
                    || UNPLANNED.iter().any(|start| message.starts_with(start)) =>
                {
                    SqlState::FEATURE_NOT_SUPPORTED
                }
                _ => SYSTEM_ERROR,
            },
            name @ ("INVALID_CAST_ARGUMENT" | "INVALID_FUNCTION_ARGUMENT") => BY_WORDS
                .iter()
                .find(|(words, _)| message.contains(words))
                .map_or_else(|| state(name, &self.error_type), |(_, state)| *state),
            name => state(name, &self.error_type),
        };
        Fault { state, class: self.error_name, message }
    }
}

fn state(name: &str, kind: &str) -> SqlState {
    match name {
        "DIVISION_BY_ZERO" => SqlState::DIVISION_BY_ZERO,
        "NUMERIC_VALUE_OUT_OF_RANGE" => SqlState::NUMERIC_OUT_OF_RANGE,
        "INVALID_CAST_ARGUMENT" | "INVALID_LITERAL" => SqlState::INVALID_TEXT_REPRESENTATION,
        "INVALID_FUNCTION_ARGUMENT" => SqlState::INVALID_PARAMETER_VALUE,
        "SUBQUERY_MULTIPLE_ROWS" => SqlState::CARDINALITY_VIOLATION,
        "PERMISSION_DENIED" => SqlState::INSUFFICIENT_PRIVILEGE,
        "NOT_FOUND"
        | "CATALOG_NOT_FOUND"
        | "SCHEMA_NOT_FOUND"
        | "TABLE_NOT_FOUND"
        | "COLUMN_NOT_FOUND"
        | "VIEW_IS_STALE"
        | "INVALID_VIEW"
        | "UNSUPPORTED_TABLE_TYPE"
        | "ICEBERG_INVALID_SNAPSHOT_ID" => SqlState::NOT_IN_PREREQUISITE_STATE,
        "USER_CANCELED"
        | "ADMINISTRATIVELY_KILLED"
        | "ADMINISTRATIVELY_PREEMPTED"
        | "ABANDONED_QUERY"
        | "EXCEEDED_TIME_LIMIT"
        | "EXCEEDED_CPU_LIMIT" => SqlState::QUERY_CANCELED,
        "SERVER_SHUTTING_DOWN" | "SERVER_STARTING_UP" => SqlState::CONNECTION_FAILURE,
        "QUERY_HAS_TOO_MANY_STAGES"
        | "QUERY_TEXT_TOO_LARGE"
        | "QUERY_EXCEEDED_COMPILER_LIMIT"
        | "COMPILER_ERROR"
        | "OPTIMIZER_TIMEOUT"
        | "TOO_MANY_ARGUMENTS"
        | "TOO_MANY_GROUPING_SETS" => SqlState::STATEMENT_TOO_COMPLEX,
        _ if name.contains("MEMORY") => SqlState::OUT_OF_MEMORY,
        "GENERIC_USER_ERROR" | "QUERY_REJECTED" => SYSTEM_ERROR,
        // The other user errors are `NOT_SUPPORTED` and the analyzer's many refusals.
        _ if kind == "USER_ERROR" => SqlState::FEATURE_NOT_SUPPORTED,
        _ => SYSTEM_ERROR,
    }
}

pub(super) fn of_status(status: u16) -> Fault {
    let cause = match status {
        401 => "Trino wants credentials, or does not accept the `password` or `token`",
        403 => "Trino refuses this `user`, or refuses plain HTTP",
        404 | 410 => "Trino no longer knows the query, or `url` does not lead to Trino",
        429 => "Trino is limiting the rate of requests",
        502..=504 => "Trino is unavailable",
        300..=399 => "Trino's `url` redirects, and redirects are not followed",
        _ => "Trino refused the request",
    };
    Fault::unreachable(format!("{cause} (HTTP {status})"))
}

pub(super) fn malformed(what: &str) -> Fault {
    Fault { state: SYSTEM_ERROR, class: String::new(), message: format!("Trino sent {what}") }
}

pub(super) fn page_too_large() -> Fault {
    Fault {
        state: SqlState::PROGRAM_LIMIT_EXCEEDED,
        class: "PAGE_TOO_LARGE".into(),
        message: "Trino sent a page of results that is too large to hold".into(),
    }
}

pub(super) fn interrupted() -> Fault {
    Fault {
        state: SqlState::QUERY_CANCELED,
        class: String::new(),
        message: "the query was stopped before its result was whole".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_internal_error_of_the_planner_is_a_refusal() {
        for (message, expected) in [
            ("Cannot resolve symbol expr_7", SqlState::FEATURE_NOT_SUPPORTED),
            ("Invalid node. Expression dependencies ([a]) not in", SqlState::FEATURE_NOT_SUPPORTED),
            ("Connection reset", SYSTEM_ERROR),
        ] {
            let error = PageError {
                message: Some(message.to_owned()),
                error_name: "GENERIC_INTERNAL_ERROR".to_owned(),
                error_type: "INTERNAL_ERROR".to_owned(),
                ..PageError::default()
            };
            assert_eq!(error.into_fault().state, expected, "{message}");
        }
    }

    #[test]
    fn an_internal_error_is_judged_by_where_it_was_raised() {
        let planner = "io.trino.sql.planner.LogicalPlanner.plan(LogicalPlanner.java:1)";
        for (innermost, expected) in [
            ("com.google.common.base.Verify.verify(Verify.java:1)", "0A000"),
            ("io.trino.plugin.hive.HiveMetadata.getTable(HiveMetadata.java:1)", "58000"),
        ] {
            let error = serde_json::json!({
                "errorName": "GENERIC_INTERNAL_ERROR",
                "failureInfo": {"type": "java.lang.Error", "stack": [innermost, planner]},
            });
            let error: PageError = serde_json::from_value(error).unwrap();
            assert_eq!(error.into_fault().state.as_str(), expected);
        }
    }
}
