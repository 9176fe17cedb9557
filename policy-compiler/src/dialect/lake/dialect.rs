//! What an engine must supply to the shared printer.
//!
//! No method here has a default, and neither struct has one, so a new engine fails to compile until
//! it has answered everything, its barrier included.

use datafusion_expr::{Join, LogicalPlan};
use pactgate_sql::error::Result;
use pactgate_sql::value::Zone;

use super::aggregates::ArrayAgg;
use super::calls::Operand;
use super::calls::decimals::Number;
use super::fragment::Fragment;
use super::nodes::Printer;
use super::writer::Writer;

pub(super) trait LakeDialect: Barrier + Masks + Clauses + Numbers + Times + Texts {
    /// The engine's name in messages.
    fn name(&self) -> &'static str;
    fn spellings(&self) -> &'static Spellings;
    fn quirks(&self) -> &'static Quirks;
    /// A name in the engine's quotes.
    fn identifier(&self, name: &str) -> String;
    /// A string literal.
    fn string(&self, text: &str) -> String;
}

/// The types, functions and operators that differ only in name.
pub(super) struct Spellings {
    pub text_type: &'static str,
    pub bytes_type: &'static str,
    pub timestamp_type: &'static str,
    pub instant_type: &'static str,
    /// What stands before and after the element in an array's type.
    pub array_type: [&'static str; 2],
    /// What stands before and after an array's items.
    pub array: [&'static str; 2],
    /// What stands before a record's fields in its type, after each name, and after them all.
    pub record_type: [&'static str; 3],
    /// Makes a record of its arguments.
    pub record: &'static str,
    /// The keyword before a literal timestamp without a zone.
    pub timestamp_literal: &'static str,
    /// Fails the query with a message.
    pub raise: &'static str,
    /// An array's item, counted from 1, and NULL past the end.
    pub item: &'static str,
    pub any_match: &'static str,
    pub all_match: &'static str,
    pub array_contains: &'static str,
    /// The operator that divides integers, towards zero.
    pub quotient: &'static str,
    pub bitwise_not: &'static str,
    pub is_nan: &'static str,
    pub printf: &'static str,
    pub hex: &'static str,
    pub unhex: &'static str,
    pub strpos: &'static str,
    pub starts_with: &'static str,
    /// A group of a regular expression that matches the empty text between any two characters.
    pub between_characters: &'static str,
    pub iso_week: &'static str,
    pub day_of_year: &'static str,
}

/// The behaviours of an engine that the shared printer works around.
pub(super) struct Quirks {
    /// NaN equals nothing, sorts next to NULL, and is passed over by `max`. In Postgres it equals
    /// itself, and is above every number.
    pub nan_is_unordered: bool,
    /// Anywhere but at the top of `WHERE`, `IN (subquery)` is false where it should be NULL.
    pub in_loses_null: bool,
    /// In a correlated subquery, an aggregate of no rows gives no row unless it has a count. That
    /// goes unnoticed only where it is a scalar subquery's value.
    pub loses_empty_total: bool,
    /// Beside another aggregate, `DISTINCT` takes each row of a constant for a new value.
    pub distinct_repeats_constants: bool,
    /// A condition on one side of an equality join is also tried on the other side's rows.
    pub copies_conditions: bool,
    /// A product gives up decimals where its type would pass 38 digits.
    pub product_loses_decimals: bool,
    /// A window must have an `ORDER BY`.
    pub window_needs_order: bool,
    pub has_groups_frames: bool,
    pub offset_precedes_limit: bool,
    /// The hint that breaks up a product of products, if the engine would miss a cancel within one.
    pub product_break: Option<&'static str>,
    /// The type that the engine calls `timestamp` is Postgres's `timestamptz`.
    pub timestamp_is_instant: bool,
    /// A stored timestamp may have another precision than microseconds.
    pub timestamp_precision_varies: bool,
    pub has_time_type: bool,
    /// A function that takes a lambda may be given a subquery as another argument.
    pub maps_subqueries: bool,
}

/// Keeps a hidden row from making a query fail.
pub(super) trait Barrier {
    /// A condition that is always true, and that the engine takes to be random.
    fn token(&self) -> &'static str;
    /// Protects the rows of a query in which something can fail.
    fn around_views(&self, query: LogicalPlan) -> Result<LogicalPlan>;
    /// Protects a view from its own masks.
    fn within_view(&self, view: LogicalPlan) -> Result<LogicalPlan>;
}

/// The steps of the named masks. None may fail, and each maps NULL to NULL.
pub(super) trait Masks {
    fn sha256(&self, bytes: &Fragment) -> Fragment;
    /// Bytes of any length behind a short prefix, which may be repeated.
    fn prefixed(&self, w: &Writer, prefix: &Fragment, bytes: &Fragment) -> Fragment;
    /// The digits of a `bigint` that is not negative.
    fn integer_as_hex(&self, integer: &Fragment) -> Fragment;
    /// The `bigint` that at most 15 digits spell.
    fn hex_as_integer(&self, digits: &Fragment) -> Fragment;
    /// A date cut back to the start of its `year` or `month`.
    fn truncated_date(&self, unit: &str, date: &Fragment) -> Fragment;
    /// An integer of `width` bytes as the first bytes of its own `digest`, both little-endian.
    fn hashed_integer(
        &self,
        w: &Writer,
        integer: &Operand<'_>,
        width: usize,
        digest: &dyn Fn(&Fragment) -> Fragment,
    ) -> Fragment;
}

/// The parts of a statement that differ in shape.
pub(super) trait Clauses {
    /// What follows a table's name to read it at a snapshot.
    fn at_snapshot(&self, snapshot: i64) -> String;
    /// Refuses a join that the engine cannot plan.
    fn check_join(&self, w: &Writer, join: &Join) -> Result<()>;
    /// What follows an item of `FROM` to unnest `arrays` side by side, and the SQL for each array's
    /// item. `names` has an unused name for each array.
    fn unnest(
        &self,
        w: &Writer,
        arrays: &[Fragment],
        names: Vec<Fragment>,
        alias: &Fragment,
        position: &Fragment,
    ) -> (Fragment, Vec<Fragment>);
    /// The bits of a group's integers combined. It passes over NULL, and is NULL over no rows.
    fn bit_aggregate(&self, operator: Bitwise, value: &Fragment) -> Fragment;
    /// As Postgres's, it keeps NULLs, and is NULL over no rows.
    fn array_agg(&self, printer: &mut Printer<'_>, call: &ArrayAgg<'_>) -> Result<Fragment>;
}

#[derive(Clone, Copy)]
pub(super) enum Bitwise {
    And,
    Or,
    Xor,
}

pub(super) trait Numbers {
    fn bitwise(&self, operator: Bitwise, a: &Fragment, b: &Fragment) -> Fragment;
    /// The `bigint` that at most 63 binary digits spell.
    fn binary_as_integer(&self, digits: &Fragment) -> Fragment;
    /// Rounds a float's halves to even.
    fn rint(&self, w: &Writer, x: &Fragment) -> Fragment;
    /// A `numeric` without fixed digits divided to 18 decimals.
    fn divided(&self, w: &Writer, dividend: &Fragment, divisor: Number<'_>) -> Result<Fragment>;
    /// `greatest` or `least`, which pass over NULL and take NaN to be above every number.
    fn extreme(&self, w: &Writer, function: &str, values: &[Fragment]) -> Fragment;
}

/// A moment is a timestamp without a zone, and an instant is one with a zone.
pub(super) trait Times {
    /// What the clock in a named zone shows at an instant.
    fn local(&self, w: &Writer, instant: &Fragment, zone: Zone) -> Fragment;
    /// The instant at which the clock in UTC shows a moment.
    fn instant(&self, w: &Writer, utc: &Fragment) -> Fragment;
    /// The instant so many microseconds after the start of 1970.
    fn instant_at(&self, micros: &Fragment) -> Fragment;
    /// Microseconds since the start of 1970.
    fn micros(&self, w: &Writer, moment: &Fragment) -> Fragment;
    fn plus(&self, moment: &Fragment, unit: &str, count: &Fragment) -> Fragment;
    fn plus_days(&self, date: &Fragment, days: &Fragment) -> Fragment;
    /// Whole units from one moment to another.
    fn between(&self, unit: &str, from: &Fragment, to: &Fragment) -> Fragment;
    /// Days from one date to another, as an `integer`.
    fn days_between(&self, w: &Writer, from: &Fragment, to: &Fragment) -> Fragment;
    fn truncated(&self, w: &Writer, unit: &str, moment: &Fragment) -> Fragment;
    /// From 1 for Monday to 7 for Sunday.
    fn iso_day_of_week(&self, moment: &Fragment) -> Fragment;
    fn iso_year(&self, moment: &Fragment) -> Fragment;
}

pub(super) trait Texts {
    fn utf8(&self, text: &Fragment) -> Fragment;
    /// The digest of text or bytes, in hexadecimal.
    fn md5(&self, w: &Writer, value: &Operand<'_>) -> Fragment;
    /// The text of bytes. What is not UTF-8 is replaced, or is an error.
    fn decoded(&self, bytes: &Fragment) -> Fragment;
    /// The parts between the matches of a regular expression that never matches the empty text.
    fn split_by_pattern(&self, text: &Fragment, pattern: &Fragment) -> Fragment;
    /// `lower` or `upper`, one character at a time.
    fn in_case(&self, w: &Writer, function: &str, text: &Fragment) -> Fragment;
    fn initcap(&self, w: &Writer, text: &Fragment) -> Fragment;
    /// `text` may be repeated, and `count` is not negative.
    fn repeat(&self, text: &Fragment, count: &Fragment) -> Fragment;
    /// The code point of the first character, or 0. `text` may be repeated.
    fn ascii(&self, text: &Fragment) -> Fragment;
    /// The parts between the places where `separator`, which is not empty, occurs.
    fn split(&self, w: &Writer, text: &Fragment, separator: &str) -> Fragment;
    /// `tidied`, or an error if the engine would misread the `LIKE` pattern that it was made from.
    /// `pattern` may be repeated.
    fn checked_pattern(&self, w: &Writer, pattern: &Fragment, tidied: Fragment) -> Fragment;
    /// `LIKE`, with a pattern that is not a constant.
    fn like_computed(&self, w: &Writer, text: &Fragment, pattern: &Fragment) -> Fragment;
    /// A stored row, map, array or document as the engine's own JSON.
    fn stored_json(&self, value: &Fragment) -> Fragment;
    /// The text that a JSON string stands for. It cannot fail, whatever it is given.
    fn json_string(&self, json: &Fragment) -> Fragment;
    /// An array of text as the text of its JSON.
    fn texts_json(&self, texts: &Fragment) -> Fragment;
}
