//! The few spellings from which the translations of calls are put together.

use std::cell::Cell;
use std::fmt::Display;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::Type;

use super::RAISED;
use crate::policy::Lake;

/// Trino's default limit on the length of a statement.
const MAX_SQL: usize = 1_000_000;

/// Bounds the memory of a translation, in which each text is counted again by all that is built on
/// it.
const MAX_WORK: usize = 64 * MAX_SQL;

pub(super) const RANDOM: &str = "rand(/* volatile */)";

/// An operand up to this long is repeated where it is needed twice, which engines optimise better.
const WORTH_REPEATING: usize = 150;

/// What a translation can raise.
pub(super) const FAILURES: [(SqlState, &str); 10] = [
    (SqlState::NOT_IN_PREREQUISITE_STATE, "the key table has changed since the policy was loaded"),
    (SqlState::DIVISION_BY_ZERO, "division by zero"),
    (SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for a type"),
    (SqlState::NUMERIC_OUT_OF_RANGE, "input is out of range"),
    (SqlState::SUBSTRING_ERROR, "negative substring length not allowed"),
    (SqlState::INVALID_LOGARITHM_ARGUMENT, "cannot take logarithm of zero or a negative number"),
    (SqlState::INVALID_POWER_ARGUMENT, "the power or root has no real value"),
    (SqlState::INVALID_PARAMETER_VALUE, "step size cannot equal zero"),
    (
        SqlState::INVALID_DATETIME_FORMAT,
        "text is read as a date or time only in ISO form on this engine",
    ),
    (
        SqlState::FEATURE_NOT_SUPPORTED,
        "a fraction of months or days, or this LIKE pattern, is not supported on this engine",
    ),
];

pub(super) struct Writer {
    pub lake: Lake,
    names: Cell<usize>,
    work: Cell<usize>,
}

impl Writer {
    pub fn new(lake: Lake) -> Self {
        Self { lake, names: Cell::new(0), work: Cell::new(0) }
    }

    pub fn pick<T>(&self, trino: T, spark: T) -> T {
        if self.lake == Lake::Trino { trino } else { spark }
    }

    pub fn refuse<T>(&self, what: impl Display) -> Result<T> {
        Err(SqlError::unsupported(format_args!("{what} on {}", self.lake.name())))
    }

    pub fn bounded(&self, sql: String) -> Result<String> {
        self.has_room(&sql, 1).map(|()| sql)
    }

    /// Must be asked before an operand is repeated as often as the query says.
    pub fn has_room(&self, sql: &str, times: usize) -> Result<()> {
        let size = sql.len().saturating_mul(times);
        self.work.set(self.work.get().saturating_add(size));
        if size > MAX_SQL || self.work.get() > MAX_WORK {
            let message =
                format!("the statement is too long once translated for {}", self.lake.name());
            return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
        }
        Ok(())
    }

    /// A name that nothing else in the statement has.
    pub fn fresh(&self, letter: char) -> String {
        self.names.set(self.names.get() + 1);
        format!("_{letter}{}", self.names.get())
    }

    pub fn text(&self, text: &str) -> String {
        self.lake.string(text)
    }

    pub fn cast(&self, value: &str, ty: &Type) -> String {
        format!("CAST({value} AS {})", self.type_name(ty))
    }

    /// `body` of an operand that it uses more than once, without doubling the text at each nesting.
    pub fn share(&self, value: &str, body: impl Fn(&str) -> String) -> String {
        let volatile = value.contains(RANDOM);
        if value.len() <= WORTH_REPEATING && !volatile {
            return body(value);
        }
        let name = self.fresh('v');
        let inside = body(&name);
        // A lambda may hold no subquery.
        if !volatile && (inside.contains("SELECT ") || value.contains("SELECT ")) {
            return body(value);
        }
        self.item(&format!("transform({}, {name} -> {inside})", self.array(&[value])), "1")
    }

    pub fn share_both(
        &self,
        one: &str,
        other: &str,
        body: impl Fn(&str, &str) -> String,
    ) -> String {
        self.share(one, |one| self.share(other, |other| body(one, other)))
    }

    /// `function(array, element -> body)`
    pub fn each(&self, function: &str, array: &str, body: impl FnOnce(&str) -> String) -> String {
        let name = self.fresh('v');
        format!("{function}({array}, {name} -> {})", body(&name))
    }

    pub fn array<S: std::borrow::Borrow<str>>(&self, items: &[S]) -> String {
        let [open, close] = self.pick(["ARRAY[", "]"], ["array(", ")"]);
        format!("{open}{}{close}", items.join(", "))
    }

    /// Counted from 1, and NULL past the end.
    pub fn item(&self, array: &str, index: &str) -> String {
        format!("{}({array}, CAST({index} AS INTEGER))", self.pick("element_at", "try_element_at"))
    }

    /// `value`, unless `wrong` holds. `state` is among [`FAILURES`].
    pub fn unless(&self, wrong: &str, state: SqlState, value: &str) -> String {
        let raise = self.pick("fail", "raise_error");
        format!("CASE WHEN {wrong} THEN {raise}('{RAISED}{}') ELSE {value} END", state.as_str())
    }

    /// Integer division, towards zero.
    pub fn quotient(&self, dividend: &str, divisor: impl Display) -> String {
        format!("({dividend} {} {divisor})", self.pick("/", "div"))
    }

    pub fn is_nan(&self, value: &str) -> String {
        format!("{}({value})", self.pick("is_nan", "isnan"))
    }

    pub fn matches(&self, text: &str, pattern: &str) -> String {
        format!("regexp_like({text}, {})", self.text(pattern))
    }

    pub fn utf8(&self, text: &str) -> String {
        self.pick(format!("to_utf8({text})"), format!("CAST({text} AS BINARY)"))
    }

    pub fn hex(&self, bytes: &str) -> String {
        format!("lower({}({bytes}))", self.pick("to_hex", "hex"))
    }

    pub fn unhex(&self, text: &str) -> String {
        format!("{}({text})", self.pick("from_hex", "unhex"))
    }

    pub fn sha256(&self, bytes: &str) -> String {
        self.pick(format!("sha256({bytes})"), format!("unhex(sha2({bytes}, 256))"))
    }
}
