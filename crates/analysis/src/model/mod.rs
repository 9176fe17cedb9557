//! What the contracts say that a principal sees, worked out a second time.
//!
//! It starts from the contracts as they are written, parses with sqlparser, and computes row by
//! row. With the compiler it shares only the reading of YAML and of a value's text. Whatever it is
//! not sure of is [`Unknown`].
//!
//! `term` parses an expression and `evaluate` computes it, over each `datum`, with `functions`.
//! `rules` decides which rules apply, and `masks` applies the named masks.

mod datum;
mod evaluate;
mod functions;
mod masks;
mod rules;
mod term;

pub use datum::Datum;
pub use evaluate::{Evaluator, Lookup, Lookups};
pub use rules::{Cell, Entitlement, Rules, Seen, selects, treatment};
pub use term::Term;

/// Why something could not be worked out. It quotes no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown(pub &'static str);

pub type Known<T> = Result<T, Unknown>;

pub const UNEVALUATED: &str = "a rule uses SQL that verify does not evaluate";
const UNSUPPORTED: Unknown = Unknown(UNEVALUATED);
