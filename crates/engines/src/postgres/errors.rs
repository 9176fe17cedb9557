//! Decides how much of PostgreSQL's error a client may see.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Script;
use policy_compiler::Origin;

use super::views;
use crate::EngineError;
use crate::engine::{Query, withheld};

/// The start of every name that a rewrite adds.
const PRIVATE: &str = "pactgate.";

/// Classes of errors that speak only of the client's own statement and the values that it computed.
const OF_THE_STATEMENT: [&str; 12] =
    ["0A", "21", "22", "2F", "38", "39", "42", "54", "P0", "F0", "08P01", "57014"];

/// Errors in those classes that name a table or a column of the engine's.
const OF_THE_SCHEMA: [SqlState; 3] =
    [SqlState::INSUFFICIENT_PRIVILEGE, SqlState::UNDEFINED_TABLE, SqlState::UNDEFINED_COLUMN];

/// The server's source files whose errors are about the statement, and never quote a row: those
/// that read the protocol, analyse and plan a query, and check its limits and subqueries.
const FILES_WITHOUT_ROWS: [&str; 20] = [
    "analyze.c",
    "joinrels.c",
    "nodeLimit.c",
    "nodeSubplan.c",
    "nodeWindowAgg.c",
    "parse_agg.c",
    "parse_clause.c",
    "parse_coerce.c",
    "parse_collate.c",
    "parse_cte.c",
    "parse_expr.c",
    "parse_func.c",
    "parse_oper.c",
    "parse_param.c",
    "parse_target.c",
    "planner.c",
    "postgres.c",
    "prepunion.c",
    "plancache.c",
    "windowfuncs.c",
];

/// Messages with no place for a value. They say little more than their SQLSTATE does.
const FIXED_MESSAGES: [&str; 24] = [
    "LIKE pattern must not end with escape character",
    "a negative number raised to a non-integer power yields a complex result",
    "bigint out of range",
    "cannot extract elements from a scalar",
    "cannot extract elements from an object",
    "cannot get array length of a non-array",
    "cannot get array length of a scalar",
    "cannot take logarithm of a negative number",
    "cannot take logarithm of zero",
    "cannot take square root of a negative number",
    "date out of range",
    "division by zero",
    "field position must not be zero",
    "input is out of range",
    "integer out of range",
    "interval out of range",
    "negative substring length not allowed",
    "numeric field overflow",
    "smallint out of range",
    "step size cannot equal zero",
    "timestamp out of range",
    "value out of range: overflow",
    "value out of range: underflow",
    "zero raised to a negative power is undefined",
];

/// An error as the engine sent it, less the fields that no client ever gets.
pub struct ServerError {
    pub state: SqlState,
    pub message: String,
    detail: Option<String>,
    pub hint: Option<String>,
    position: Option<usize>,
    /// Whether the place where it was raised shows that it quotes no row.
    is_apart_from_rows: bool,
    /// Whether it was raised over a setting. A client's query never asks the engine for one.
    is_of_a_setting: bool,
    pub fatal: bool,
}

pub(super) fn connection_lost() -> SqlError {
    SqlError::new(SqlState::CONNECTION_FAILURE, "the connection to the engine was lost")
}

impl ServerError {
    pub fn read(body: &[u8]) -> Self {
        let field = |code: u8| {
            let text = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(&[code]));
            text.map(|text| String::from_utf8_lossy(text).into_owned())
        };
        // The innermost context comes first, and an error inside a function has that function's.
        let is_apart_from_rows = match field(b'W') {
            Some(context) => is_of_a_parameter(&context),
            None => field(b'F').is_some_and(|file| FILES_WITHOUT_ROWS.contains(&file.as_str())),
        };
        Self {
            is_apart_from_rows,
            is_of_a_setting: field(b'F').is_some_and(|file| file.starts_with("guc")),
            state: field(b'C')
                .and_then(|code| SqlState::from_bytes(code.as_bytes()))
                .unwrap_or(SqlState::INTERNAL_ERROR),
            message: field(b'M').unwrap_or_default(),
            detail: field(b'D'),
            hint: field(b'H'),
            position: field(b'P').and_then(|position| position.parse().ok()),
            fatal: field(b'V').is_some_and(|severity| severity != "ERROR"),
        }
    }

    /// All that the server said, for a reader who may see any value that it quotes.
    pub(super) fn whole(self) -> SqlError {
        SqlError { detail: self.detail, hint: self.hint, ..SqlError::new(self.state, self.message) }
    }

    /// Marks an error that came from other text than the governed SQL, so that its position is
    /// taken to be in a policy.
    pub fn distrust_position(&mut self) {
        self.position = self.position.map(|_| usize::MAX);
    }

    /// Whether it is from the check that a view is as it was surveyed.
    pub fn is_of_changed_view(&self) -> bool {
        self.state == SqlState::UNDEFINED_OBJECT
            && self.is_of_a_setting
            && self.message.contains(views::CHANGED)
    }

    pub fn for_client(self, query: Query<'_>) -> SqlError {
        if self.is_of_changed_view() {
            return SqlError::new(
                SqlState::NOT_IN_PREREQUISITE_STATE,
                "a dataset is unavailable: it has just been changed in the engine",
            )
            .with_hint("Try again in a moment, in a new transaction.");
        }
        let (text, index) = query.source;
        let origin = self.position.map(|position| {
            let script = Script::new(text).ok();
            let statement = script.as_ref().and_then(|script| script.statements().nth(index));
            statement.map_or(Origin::Policy, |statement| {
                query.governed.origin(statement, query.user, position)
            })
        });
        let code = self.state.as_str();
        let ordinary = OF_THE_STATEMENT.iter().any(|class| code.starts_with(class))
            && !OF_THE_SCHEMA.contains(&self.state);
        // Saying which part of a qualified name was missing or forbidden would reveal schemas.
        let forbidden = self.state == SqlState::INSUFFICIENT_PRIVILEGE
            && matches!(origin, Some(Origin::Client(_)));
        if forbidden
            || [SqlState::INVALID_SCHEMA_NAME, SqlState::UNDEFINED_OBJECT].contains(&self.state)
                && origin != Some(Origin::Policy)
        {
            return SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                "the query names a collation, a window, an ordering or a text search object \
                 that does not exist",
            );
        }
        match origin {
            Some(Origin::Client(offset)) => self.shown().at(offset),
            Some(Origin::Policy) => {
                tracing::warn!(
                    sqlstate = code,
                    "the engine rejected a governed view; reload to read its tables again"
                );
                SqlError::new(
                    SqlState::NOT_IN_PREREQUISITE_STATE,
                    "a dataset is unavailable: its contract no longer fits the engine",
                )
            }
            None if self.state == SqlState::QUERY_CANCELED => {
                SqlError::new(self.state, "the engine cancelled the statement")
            }
            None if ordinary && (self.is_apart_from_rows || !query.governed.policy_can_fail()) => {
                self.shown()
            }
            None if ordinary && FIXED_MESSAGES.contains(&self.message.as_str()) => {
                SqlError::new(self.state, self.message)
            }
            None if ordinary => withheld(self.state),
            None => {
                tracing::warn!(sqlstate = code, "the engine failed a query");
                SqlError::new(self.state, "the engine could not run the query")
                    .with_hint("The engine's own log has the details.")
            }
        }
    }

    fn shown(self) -> SqlError {
        let mut error = SqlError::new(self.state, public(&self.message));
        let shown = |text: String| Some(public(&text)).filter(|text| !text.contains(PRIVATE));
        error.detail = self.detail.and_then(shown);
        error.hint = self.hint.and_then(shown);
        error
    }
}

/// Only for a statement that reads no row, since this keeps the server's words.
impl From<ServerError> for EngineError {
    fn from(error: ServerError) -> Self {
        Self::Statement { state: error.state, message: error.message }
    }
}

/// Whether an error's context says that the server was reading a parameter that the client sent.
fn is_of_a_parameter(context: &str) -> bool {
    let named = context.strip_prefix("portal \"").and_then(|rest| rest.split_once('"'));
    let rest = named.map(|(_, rest)| rest).or_else(|| context.strip_prefix("unnamed portal"));
    rest.is_some_and(|rest| rest.starts_with(" parameter $"))
}

/// Turns `pactgate.3.name` back into the client's `name`.
fn public(text: &str) -> String {
    let mut parts = text.split(PRIVATE);
    let mut public = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('.').filter(|(number, _)| number.parse::<usize>().is_ok()) {
            Some((_, name)) => public.push_str(name),
            None => public.extend([PRIVATE, part]),
        }
    }
    public
}
