//! What the contracts and the company's policy say that a principal sees, worked out a second time.
//!
//! It starts from the rules as they are written, parses with sqlparser, and computes row by row.
//! With the compiler it shares only the reading of YAML and of a value's text. Whatever it is not
//! sure of is [`Unknown`].
//!
//! `parse` makes a `term` of an expression, and `evaluate` computes it, over each `datum`, with
//! `functions`. `rules` gathers those that `reach` a dataset, each with its `treatment` of a column
//! as an `effect`. Those that apply to a principal are an `entitlement`, which says what becomes of
//! a `row`. `masks` and `fields` apply the named masks. For `follows`, `chain` finds the foreign
//! keys, and `keys` holds the values that pass.

mod chain;
mod datum;
mod effect;
mod entitlement;
mod evaluate;
mod fields;
mod functions;
mod keys;
mod masks;
mod parse;
mod reach;
mod row;
mod rules;
mod term;
#[cfg(test)]
mod tests;
mod treatment;

pub use chain::{ForeignKeys, Hop, Stored};
pub use datum::Datum;
pub use effect::CUSTOM_MASK;
pub use entitlement::{Entitlement, Seen};
pub use evaluate::{Evaluator, Lookup, Lookups};
pub use keys::KeySet;
pub use row::{Cell, Inputs, Link};
pub use rules::{Part, Reads, Rules};
pub use term::Term;
pub use treatment::{selects, treatment};

/// Why something could not be worked out. It quotes no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown(pub &'static str);

impl Unknown {
    /// Whether it is for a digest with a random salt, which at least differs from its input.
    pub fn is_salted(&self) -> bool {
        *self == masks::SALTED
    }
}

pub type Known<T> = Result<T, Unknown>;

pub const UNEVALUATED: &str = "a rule uses SQL that verify does not evaluate";
const UNSUPPORTED: Unknown = Unknown(UNEVALUATED);
