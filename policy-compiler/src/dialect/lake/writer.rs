//! The few spellings from which the translations of calls are put together.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt::Display;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::Type;

use super::RAISED;
use super::dialect::{LakeDialect, Quirks, Spellings};
use super::fragment::{Fragment, sql};

/// Trino's default limit on the length of a statement.
const MAX_SQL: usize = 1_000_000;

/// Bounds the memory of a translation, in which each text is counted again by all that is built on
/// it.
const MAX_WORK: usize = 64 * MAX_SQL;

/// An operand up to this long is repeated where it is needed twice, which engines optimise better.
const WORTH_REPEATING: usize = 150;

/// What a translation can raise.
pub(super) const FAILURES: [(SqlState, &str); 15] = [
    (SqlState::NOT_IN_PREREQUISITE_STATE, "the key table has changed since the policy was loaded"),
    (SqlState::DIVISION_BY_ZERO, "division by zero"),
    (
        SqlState::CARDINALITY_VIOLATION,
        "more than one row returned by a subquery used as an expression",
    ),
    (SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for a type"),
    (SqlState::NUMERIC_OUT_OF_RANGE, "overflow or underflow, or input is out of range"),
    (SqlState::SUBSTRING_ERROR, "negative substring length not allowed"),
    (SqlState::INVALID_LOGARITHM_ARGUMENT, "cannot take logarithm of zero or a negative number"),
    (SqlState::INVALID_POWER_ARGUMENT, "the power or root has no real value"),
    (
        SqlState::INVALID_PARAMETER_VALUE,
        "a step size or a field's position is zero, or a JSON value is not of the kind that its \
         cast or function takes",
    ),
    (SqlState::DATA_EXCEPTION, "a JSON document is nested too deeply, or is not valid as jsonb"),
    (SqlState::INVALID_DATETIME_FORMAT, "invalid input syntax for a date, a time or an interval"),
    (SqlState::DATETIME_OVERFLOW, "date/time field value out of range"),
    (SqlState::INVALID_BYTE_SEQUENCE, "invalid byte sequence for encoding \"UTF8\""),
    (
        SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION,
        "width_bucket needs a number, two different finite bounds and a count above zero",
    ),
    (
        SqlState::FEATURE_NOT_SUPPORTED,
        "a value is not supported on this engine: text that spells a date, time, interval or \
         number in a rare way, a year outside 1 to 9999, the time 24:00, an argument of LIKE, \
         date_bin, chr or round, or a correlated subquery's rows that differ between two readings",
    ),
];

pub(super) struct Writer {
    pub dialect: &'static dyn LakeDialect,
    pub spellings: &'static Spellings,
    pub quirks: &'static Quirks,
    /// The columns that hold HMAC's two blocks, while a projection with a keyed mask is printed.
    pub pads: Option<[Fragment; 2]>,
    names: Cell<usize>,
    work: Cell<usize>,
}

fn is_worth_repeating(value: &Fragment) -> bool {
    value.text.len() <= WORTH_REPEATING && !value.volatile
}

fn mapped(function: &str, array: &Fragment, name: &Fragment, inside: &Fragment) -> Fragment {
    sql!("{function}({array}, {name} -> {inside})", array, name, inside)
}

impl Writer {
    pub fn new(dialect: &'static dyn LakeDialect) -> Self {
        Self {
            dialect,
            spellings: dialect.spellings(),
            quirks: dialect.quirks(),
            pads: None,
            names: Cell::new(0),
            work: Cell::new(0),
        }
    }

    pub fn refuse<T>(&self, what: impl Display) -> Result<T> {
        Err(SqlError::unsupported(format_args!("{what} on {}", self.dialect.name())))
    }

    pub fn bounded(&self, sql: Fragment) -> Result<Fragment> {
        self.has_room(&sql, 1).map(|()| sql)
    }

    /// Fails if `sql` is too long to print so many times. It must be asked before an operand is
    /// repeated as often as the query says.
    pub fn has_room(&self, sql: &Fragment, times: usize) -> Result<()> {
        let size = sql.text.len().saturating_mul(times);
        self.work.set(self.work.get().saturating_add(size));
        if size > MAX_SQL || self.work.get() > MAX_WORK {
            let message =
                format!("the statement is too long once translated for {}", self.dialect.name());
            return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
        }
        Ok(())
    }

    /// A name that nothing else in the statement has.
    pub fn fresh(&self, letter: char) -> Fragment {
        self.names.set(self.names.get() + 1);
        Fragment::plain(format!("_{letter}{}", self.names.get()))
    }

    pub fn fresh_columns(&self, count: usize) -> Vec<Fragment> {
        (0..count).map(|_| self.fresh('c')).collect()
    }

    pub fn text(&self, text: &str) -> Fragment {
        Fragment::plain(self.dialect.string(text))
    }

    pub fn cast(&self, value: &Fragment, ty: &Type) -> Fragment {
        let name = self.type_name(ty);
        sql!("CAST({value} AS {name})", value)
    }

    pub fn null(&self, ty: &Type) -> Fragment {
        self.cast(&Fragment::plain("NULL"), ty)
    }

    /// `body` of an operand that it uses more than once, without doubling the text at each nesting.
    pub fn share(&self, value: &Fragment, body: impl Fn(&Fragment) -> Fragment) -> Fragment {
        let Ok(shared) = self.try_share::<Infallible>(value, |value| Ok(body(value)));
        shared
    }

    /// As [`Self::share`], for a `body` that can fail.
    pub fn try_share<E>(
        &self,
        value: &Fragment,
        body: impl Fn(&Fragment) -> Result<Fragment, E>,
    ) -> Result<Fragment, E> {
        if is_worth_repeating(value) {
            return body(value);
        }
        let name = self.fresh('v');
        let inside = body(&name)?;
        // A lambda may hold no subquery, and on some engines may not be given one either.
        let is_barred = inside.has_subquery || value.has_subquery && !self.quirks.maps_subqueries;
        if is_barred && !value.volatile {
            return body(value);
        }
        let array = self.array(std::slice::from_ref(value));
        Ok(self.item(&mapped("transform", &array, &name, &inside), &Fragment::number(1)))
    }

    pub fn share_both(
        &self,
        one: &Fragment,
        other: &Fragment,
        body: impl Fn(&Fragment, &Fragment) -> Fragment,
    ) -> Fragment {
        self.share(one, |one| self.share(other, |other| body(one, other)))
    }

    /// `function(array, element -> body)`
    pub fn each(
        &self,
        function: &str,
        array: &Fragment,
        body: impl FnOnce(&Fragment) -> Fragment,
    ) -> Fragment {
        let name = self.fresh('v');
        mapped(function, array, &name, &body(&name))
    }

    /// As [`Self::each`], for a `body` that can fail.
    pub fn try_each(
        &self,
        function: &str,
        array: &Fragment,
        body: impl FnOnce(&Fragment) -> Result<Fragment>,
    ) -> Result<Fragment> {
        let name = self.fresh('v');
        Ok(mapped(function, array, &name, &body(&name)?))
    }

    /// `body` of a value that is computed once.
    pub fn bound(&self, value: &Fragment, body: impl FnOnce(&Fragment) -> Fragment) -> Fragment {
        let results = self.each("transform", &self.array(std::slice::from_ref(value)), body);
        self.item(&results, &Fragment::number(1))
    }

    /// As [`Self::bound`], for a `body` that can fail.
    pub fn try_bound(
        &self,
        value: &Fragment,
        body: impl FnOnce(&Fragment) -> Result<Fragment>,
    ) -> Result<Fragment> {
        let results = self.try_each("transform", &self.array(std::slice::from_ref(value)), body)?;
        Ok(self.item(&results, &Fragment::number(1)))
    }

    /// `finish` of the state that `step` makes from the state so far and each item in turn.
    pub fn fold(
        &self,
        items: &Fragment,
        start: &Fragment,
        step: impl FnOnce(&Fragment, &Fragment) -> Fragment,
        finish: impl FnOnce(&Fragment) -> Fragment,
    ) -> Fragment {
        let state = self.fresh('v');
        let item = self.fresh('v');
        let next = step(&state, &item);
        let last = finish(&state);
        sql!(
            "reduce({items}, {start}, ({state}, {item}) -> {next}, {state} -> {last})",
            items,
            start,
            state,
            item,
            next,
            last
        )
    }

    /// Texts that are not NULL, one after another. Trino's `||` fails beyond a mebibyte.
    pub fn joined(&self, texts: &[Fragment]) -> Fragment {
        sql!("array_join({array}, '')", array = self.array(texts))
    }

    pub fn array(&self, items: &[Fragment]) -> Fragment {
        let [open, close] = self.spellings.array;
        sql!("{open}{list}{close}", list = Fragment::list(items))
    }

    /// An array's item, counted from 1, and NULL past the end.
    pub fn item(&self, array: &Fragment, index: &Fragment) -> Fragment {
        let item = self.spellings.item;
        match index.integer.map(i32::try_from) {
            Some(Ok(_)) => sql!("{item}({array}, {index})", array, index),
            _ => sql!("{item}({array}, CAST({index} AS INTEGER))", array, index),
        }
    }

    /// `value`, unless `wrong` holds. `state` is among [`FAILURES`].
    pub fn unless(&self, wrong: &Fragment, state: SqlState, value: &Fragment) -> Fragment {
        let raise = self.raise(state);
        sql!("CASE WHEN {wrong} THEN {raise} ELSE {value} END", wrong, raise, value)
    }

    /// Fails the query where it is reached. `state` is among [`FAILURES`].
    pub fn raise(&self, state: SqlState) -> Fragment {
        Fragment::plain(format!("{}('{RAISED}{}')", self.spellings.raise, state.as_str()))
    }

    /// `value`, or NULL if `operand` is.
    pub fn if_known(&self, operand: &Fragment, value: &Fragment) -> Fragment {
        sql!("CASE WHEN {operand} IS NOT NULL THEN {value} END", operand, value)
    }

    /// Integer division, towards zero.
    pub fn quotient(&self, dividend: &Fragment, divisor: &Fragment) -> Fragment {
        let operator = self.spellings.quotient;
        sql!("({dividend} {operator} {divisor})", dividend, divisor)
    }

    pub fn quotient_by(&self, dividend: &Fragment, divisor: i64) -> Fragment {
        self.quotient(dividend, &Fragment::number(divisor))
    }

    pub fn is_nan(&self, value: &Fragment) -> Fragment {
        Fragment::call(self.spellings.is_nan, &[value])
    }

    /// A text that no other float has. Trino gives a `real` only seven digits.
    pub fn exact_text(&self, float: &Fragment) -> Fragment {
        self.cast(&self.cast(float, &Type::Float8), &Type::Text)
    }

    pub fn matches(&self, text: &Fragment, pattern: &str) -> Fragment {
        Fragment::call("regexp_like", &[text, &self.text(pattern)])
    }

    pub fn replaced(&self, text: &Fragment, pattern: &str, replacement: &str) -> Fragment {
        Fragment::call("regexp_replace", &[text, &self.text(pattern), &self.text(replacement)])
    }

    pub fn hex(&self, bytes: &Fragment) -> Fragment {
        let hex = self.spellings.hex;
        sql!("lower({hex}({bytes}))", bytes)
    }

    pub fn unhex(&self, text: &Fragment) -> Fragment {
        Fragment::call(self.spellings.unhex, &[text])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Lake;

    fn doubled(value: &Fragment) -> Fragment {
        Writer::new(Lake::Trino.dialect()).share(value, |x| sql!("{x} || {x}", x))
    }

    #[test]
    fn the_words_in_a_literal_do_not_decide_how_it_is_shared() {
        let w = Writer::new(Lake::Trino.dialect());
        let short = w.text("rand(/* volatile */)");
        assert_eq!(doubled(&short).text, format!("{0} || {0}", short.text));
        let long = w.text(&"SELECT ".repeat(WORTH_REPEATING));
        assert!(doubled(&long).text.contains("_v1 || _v1"));
    }

    #[test]
    fn a_volatile_operand_is_printed_once() {
        let random = Fragment { volatile: true, ..Fragment::plain("rand()") };
        let shared = doubled(&sql!("abs({random})", random));
        assert_eq!(shared.text.matches("rand()").count(), 1);
        assert!(shared.volatile);
    }

    #[test]
    fn a_subquery_stays_out_of_lambdas() {
        let long = Fragment::plain("x".repeat(WORTH_REPEATING));
        let subquery = Fragment { has_subquery: true, ..long };
        let shared = Writer::new(Lake::Spark.dialect()).share(&subquery, |x| sql!("{x} || {x}", x));
        assert!(!shared.text.contains("->"));
        assert!(shared.has_subquery);
        let w = Writer::new(Lake::Trino.dialect());
        let long = w.text(&"y".repeat(WORTH_REPEATING));
        let shared = w.share(&long, |x| sql!("{x} || {subquery}", x, subquery));
        assert!(!shared.text.contains("->"));
    }
}
