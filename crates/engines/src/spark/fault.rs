//! Reads Spark's errors, which arrive as Java stack traces.

use pactgate_sql::error::SqlState;

use crate::lake::client::Fault;

const SYSTEM_ERROR: SqlState = match SqlState::from_bytes(b"58000") {
    Some(state) => state,
    None => SqlState::INTERNAL_ERROR,
};

/// Classes that say only where their cause was met.
const WRAPPERS: [&str; 5] = [
    "_LEGACY_ERROR",
    "FAILED_EXECUTE_UDF",
    "FAILED_READ_FILE",
    "INTERNAL_ERROR",
    "TASK_WRITE_FAILED",
];

/// The packages in which an error of no known kind means that Spark cannot plan the query.
const PLANNER: [&str; 4] = [
    "org.apache.spark.sql.catalyst.analysis.",
    "org.apache.spark.sql.catalyst.expressions.",
    "org.apache.spark.sql.catalyst.optimizer.",
    "org.apache.spark.sql.catalyst.plan",
];

/// The starts of frames that only make the exception for their caller.
const RAISERS: [&str; 4] =
    ["java.", "scala.", "org.apache.spark.SparkException", "org.apache.spark.sql.errors."];

fn plain(state: SqlState, message: &str) -> Fault {
    Fault { state, class: String::new(), message: message.to_owned() }
}

pub(super) fn malformed() -> Fault {
    plain(SYSTEM_ERROR, "Spark's reply is not of the expected form")
}

pub(super) fn oversized() -> Fault {
    plain(SqlState::PROGRAM_LIMIT_EXCEEDED, "Spark's reply is too large")
}

pub(super) fn cancelled() -> Fault {
    plain(SqlState::QUERY_CANCELED, "Spark cancelled the query")
}

pub(super) fn silent() -> Fault {
    Fault::unreachable("Spark did not answer in time")
}

/// Reads a stack trace. `code` is Spark's own SQLSTATE, or empty.
pub(super) fn from_engine(code: &str, trace: &str) -> Fault {
    // The search stops at the first class that means something: what follows it can quote data.
    let mut headlines = Vec::new();
    let mut wrapper = "";
    for cause in trace.split("\nCaused by: ") {
        let headline = before(before(cause, "\n\tat "), "\n== SQL");
        headlines.push(headline);
        for (class, words) in classes(headline) {
            if WRAPPERS.iter().any(|prefix| class.starts_with(*prefix)) {
                wrapper = class;
                continue;
            }
            // A plan may follow the code, and it quotes the literals of the query.
            let (words, code) = words.rsplit_once(" SQLSTATE: ").unwrap_or((words, code));
            let state = of_class(before(class, "."), code, headline);
            let words = words.split_once(&format!(": [{class}]")).map_or(words, |(_, after)| after);
            return Fault { state, class: class.to_owned(), message: words.trim().to_owned() };
        }
    }
    let message = headlines.join("\nCaused by: ");
    let state = match of_exception(&message) {
        SYSTEM_ERROR if is_the_planners(trace) => SqlState::FEATURE_NOT_SUPPORTED,
        state => state,
    };
    Fault { state, class: wrapper.to_owned(), message }
}

/// Whether the first cause was raised by Spark's planner, and not by a connector or an executor.
fn is_the_planners(trace: &str) -> bool {
    let cause = trace.rsplit("\nCaused by: ").next().unwrap_or_default();
    let mut frames = cause.split("\n\tat ").skip(1);
    let innermost = frames.find(|frame| !RAISERS.iter().any(|start| frame.starts_with(start)));
    innermost.is_some_and(|frame| PLANNER.iter().any(|package| frame.starts_with(package)))
}

fn before<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).map_or(text, |(head, _)| head)
}

/// Each `[CLASS]` that stands where Spark puts one, with the text after it.
fn classes(headline: &str) -> impl Iterator<Item = (&str, &str)> {
    headline.match_indices('[').filter_map(move |(at, _)| {
        let lead = headline.get(..at)?.trim_end().strip_suffix(':')?;
        let (class, words) = headline.get(at + 1..)?.split_once(']')?;
        let is_placed = lead.ends_with("Error running query")
            || lead.rsplit(char::is_whitespace).next()?.starts_with("org.apache.spark.");
        let is_name = !class.is_empty()
            && class.bytes().all(|b| b.is_ascii_uppercase() || b"_.0123456789".contains(&b));
        (is_placed && is_name).then_some((class, words))
    })
}

fn of_class(class: &str, code: &str, headline: &str) -> SqlState {
    match class {
        "DIVIDE_BY_ZERO" | "REMAINDER_BY_ZERO" | "INTERVAL_DIVIDED_BY_ZERO" => {
            SqlState::DIVISION_BY_ZERO
        }
        "CAST_INVALID_INPUT" if headline.contains("SparkDateTimeException: [") => {
            SqlState::INVALID_DATETIME_FORMAT
        }
        "CAST_INVALID_INPUT" => SqlState::INVALID_TEXT_REPRESENTATION,
        "CANNOT_PARSE_TIMESTAMP" => SqlState::INVALID_DATETIME_FORMAT,
        "DATETIME_OVERFLOW"
        | "DATETIME_FIELD_OUT_OF_BOUNDS"
        | "INTERVAL_ARITHMETIC_OVERFLOW"
        | "INVALID_FRACTION_OF_SECOND" => SqlState::DATETIME_OVERFLOW,
        "SCALAR_SUBQUERY_TOO_MANY_ROWS" | "ROW_SUBQUERY_TOO_MANY_ROWS" => {
            SqlState::CARDINALITY_VIOLATION
        }
        "INVALID_PARAMETER_VALUE" if headline.contains("[INVALID_PARAMETER_VALUE.PATTERN]") => {
            SqlState::INVALID_REGULAR_EXPRESSION
        }
        "INVALID_FORMAT" if headline.contains("[INVALID_FORMAT.ESC_") => {
            SqlState::INVALID_ESCAPE_SEQUENCE
        }
        "TABLE_OR_VIEW_NOT_FOUND" | "SCHEMA_NOT_FOUND" | "CATALOG_NOT_FOUND" => {
            SqlState::NOT_IN_PREREQUISITE_STATE
        }
        "UNABLE_TO_ACQUIRE_MEMORY" => SqlState::OUT_OF_MEMORY,
        "SPARK_JOB_CANCELLED" | "OPERATION_CANCELED" => SqlState::QUERY_CANCELED,
        "FAILED_TO_PARSE_TOO_COMPLEX" => SqlState::STATEMENT_TOO_COMPLEX,
        _ if class.contains("OVERFLOW") || class.contains("OUT_OF_RANGE") => {
            SqlState::NUMERIC_OUT_OF_RANGE
        }
        _ if class.starts_with("UNSUPPORTED") => SqlState::FEATURE_NOT_SUPPORTED,
        _ => of_code(code.get(..5).unwrap_or("")),
    }
}

fn of_code(code: &str) -> SqlState {
    match code {
        "22003" | "22004" | "22007" | "22008" | "22011" | "22012" | "22023" | "22025" => {
            SqlState::from_bytes(code.as_bytes()).unwrap_or(SqlState::DATA_EXCEPTION)
        }
        "22018" => SqlState::INVALID_TEXT_REPRESENTATION,
        "21000" => SqlState::CARDINALITY_VIOLATION,
        "53200" => SqlState::OUT_OF_MEMORY,
        "57014" | "HY008" => SqlState::QUERY_CANCELED,
        // The proxy's own account lacks a right, which says nothing about the query.
        "42501" => SYSTEM_ERROR,
        _ if code.starts_with("22") => SqlState::DATA_EXCEPTION,
        _ if code.starts_with("54") => SqlState::PROGRAM_LIMIT_EXCEEDED,
        _ if code.starts_with("42") || code.starts_with("0A") => SqlState::FEATURE_NOT_SUPPORTED,
        _ => SYSTEM_ERROR,
    }
}

/// The code for an error of Java or of connectors, which have no class.
fn of_exception(message: &str) -> SqlState {
    const SIGNS: [(&str, SqlState); 16] = [
        ("OutOfMemoryError", SqlState::OUT_OF_MEMORY),
        ("spark.driver.maxResultSize", SqlState::OUT_OF_MEMORY),
        ("Not enough memory", SqlState::OUT_OF_MEMORY),
        ("StackOverflowError", SqlState::STATEMENT_TOO_COMPLEX),
        ("ArithmeticException: / by zero", SqlState::DIVISION_BY_ZERO),
        ("ArithmeticException", SqlState::NUMERIC_OUT_OF_RANGE),
        ("NumberFormatException", SqlState::INVALID_TEXT_REPRESENTATION),
        ("DateTimeParseException", SqlState::INVALID_DATETIME_FORMAT),
        ("DateTimeException", SqlState::DATETIME_OVERFLOW),
        ("PatternSyntaxException", SqlState::INVALID_REGULAR_EXPRESSION),
        ("NoSuchNamespaceException", SqlState::NOT_IN_PREREQUISITE_STATE),
        ("NoSuchTableException", SqlState::NOT_IN_PREREQUISITE_STATE),
        ("Cannot find snapshot", SqlState::NOT_IN_PREREQUISITE_STATE),
        ("AnalysisException", SqlState::FEATURE_NOT_SUPPORTED),
        ("ParseException", SqlState::FEATURE_NOT_SUPPORTED),
        ("UnsupportedOperationException", SqlState::FEATURE_NOT_SUPPORTED),
    ];
    match SIGNS.iter().find(|(sign, _)| message.contains(*sign)) {
        Some((_, state)) => *state,
        None if message.contains("Job ") && message.contains(" cancelled") => {
            SqlState::QUERY_CANCELED
        }
        None => SYSTEM_ERROR,
    }
}
