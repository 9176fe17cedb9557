//! What the contracts say that a principal sees, worked out a second time.
//!
//! It starts from the contracts as they are written, parses with sqlparser, and computes row by row.
//! With the compiler it shares only the reading of YAML and of a value's text. Whatever it is not
//! sure of is [`Unknown`].

mod datum;
mod evaluate;
mod functions;
mod masks;
mod rules;
mod term;

pub(crate) use datum::Datum;
pub(crate) use evaluate::{Evaluator, Lookup, Lookups};
pub(crate) use rules::{Cell, Entitlement, Rules, Seen, selects, treatment};
pub(crate) use term::Term;

/// Why something could not be worked out. It quotes no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Unknown(pub &'static str);

pub(crate) type Known<T> = Result<T, Unknown>;

pub(crate) const UNEVALUATED: &str = "a rule uses SQL that verify does not evaluate";
const UNSUPPORTED: Unknown = Unknown(UNEVALUATED);
