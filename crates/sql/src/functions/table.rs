//! The vocabulary in which each family declares its overloads.

use super::call::{BatchKernel, Call, RowKernel, mistyped};
use crate::error::Result;
use crate::value::{OidKind, Type, Value};

/// What a parameter accepts, or what a call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Bytea,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Jsonb,
    Uuid,
    Xid,
    Bit,
    Varbit,
    TextArray,
    IntArray,
    /// A row of a `key`, which is text, and a `value` of this kind.
    KeyAnd(&'static Kind),
    /// Any row, which the argument keeps.
    Record,
    /// Each of the kinds given to [`Overload::each`] in turn.
    Each,
    /// Any type, which the argument keeps.
    Any,
    /// Any type but an array, which the argument keeps.
    NonArray,
    /// The type that the call's `Common`, `Element` and array parameters have in common.
    Common,
    /// As `Common`, but never an array.
    Element,
    /// An array of the common type.
    Array,
    /// As `Array`, but its elements are never converted to another kind.
    ExactArray,
}

pub(super) const INTEGERS: &[Kind] = &[Kind::Int2, Kind::Int4, Kind::Int8];
pub(super) const FLOATS: &[Kind] = &[Kind::Float4, Kind::Float8];
pub(super) const TIMESTAMPS: &[Kind] = &[Kind::Timestamp, Kind::TimestampTz];

impl Kind {
    /// The one type that it stands for, unless it is polymorphic.
    pub fn concrete(self) -> Option<Type> {
        Some(match self {
            Self::Bool => Type::Bool,
            Self::Int2 => Type::Int2,
            Self::Int4 => Type::Int4,
            Self::Int8 => Type::Int8,
            Self::Float4 => Type::Float4,
            Self::Float8 => Type::Float8,
            Self::Numeric => Type::Numeric(None),
            Self::Text => Type::Text,
            Self::Bytea => Type::Bytea,
            Self::Date => Type::Date,
            Self::Time => Type::Time,
            Self::Timestamp => Type::Timestamp,
            Self::TimestampTz => Type::TimestampTz,
            Self::Interval => Type::Interval,
            Self::Json => Type::Json,
            Self::Jsonb => Type::Jsonb,
            Self::TextArray => Type::array_of(Type::Text),
            Self::Uuid => Type::Uuid,
            Self::Xid => Type::Oid(OidKind::Xid),
            Self::Bit => Type::Bit,
            Self::Varbit => Type::Varbit,
            Self::IntArray => Type::array_of(Type::Int4),
            Self::KeyAnd(value) => Type::record(vec![
                ("key".to_owned(), Type::Text),
                ("value".to_owned(), value.concrete()?),
            ]),
            Self::Each
            | Self::Record
            | Self::Any
            | Self::NonArray
            | Self::Common
            | Self::Element
            | Self::Array
            | Self::ExactArray => return None,
        })
    }
}

/// Works out a numeric result's digits from the arguments'.
pub(super) type DigitRule = fn(&[Type]) -> Type;

/// One row of a family's table.
#[derive(Clone, Copy)]
pub(super) struct Overload {
    /// Its names or symbols in `pg_catalog`, with spaces between them.
    pub names: &'static str,
    pub parameters: &'static [Kind],
    pub returns: Kind,
    pub each: &'static [Kind],
    /// How many of the last parameters may be left out.
    pub optional: usize,
    /// Whether the last parameter repeats.
    pub variadic: bool,
    pub digits: Option<DigitRule>,
    pub keyword: bool,
    /// Whether it is kept out of the SQL for PostgreSQL, where it would mean something else.
    pub internal: bool,
    /// Whether it matters that an array counts from 0.
    pub sees_bounds: bool,
    /// Whether it prints the elements of an array.
    pub prints: bool,
    pub can_fail: bool,
    pub takes_nulls: bool,
    pub volatile: bool,
    pub has_kernel: bool,
    pub row: RowKernel,
    pub batch: Option<BatchKernel>,
}

/// An overload that some arguments make raise an error.
pub(super) const fn fallible(
    names: &'static str,
    parameters: &'static [Kind],
    returns: Kind,
    row: RowKernel,
) -> Overload {
    Overload {
        names,
        parameters,
        returns,
        each: &[Kind::Any],
        optional: 0,
        variadic: false,
        digits: None,
        keyword: false,
        internal: false,
        sees_bounds: false,
        prints: false,
        can_fail: true,
        takes_nulls: false,
        volatile: false,
        has_kernel: true,
        row,
        batch: None,
    }
}

/// An overload that raises no error whatever its arguments. It may be run on rows that a policy
/// hides, where an error would reveal them: when in doubt, use [`fallible`].
pub(super) const fn safe(
    names: &'static str,
    parameters: &'static [Kind],
    returns: Kind,
    row: RowKernel,
) -> Overload {
    Overload { can_fail: false, ..fallible(names, parameters, returns, row) }
}

/// An overload that Postgres can run and the embedded engine cannot.
pub(super) const fn without_kernel(
    names: &'static str,
    parameters: &'static [Kind],
    returns: Kind,
) -> Overload {
    Overload { has_kernel: false, ..fallible(names, parameters, returns, refuse) }
}

fn refuse(_: &[Value], call: &Call) -> Result<Value> {
    Err(mistyped(call))
}

impl Overload {
    pub const fn each(self, each: &'static [Kind]) -> Self {
        Self { each, ..self }
    }

    pub const fn optional(self, optional: usize) -> Self {
        Self { optional, ..self }
    }

    pub const fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    pub const fn digits(self, rule: DigitRule) -> Self {
        Self { digits: Some(rule), ..self }
    }

    pub const fn keyword(self) -> Self {
        Self { keyword: true, ..self }
    }

    pub const fn internal(self) -> Self {
        Self { internal: true, ..self }
    }

    pub const fn sees_bounds(self) -> Self {
        Self { sees_bounds: true, ..self }
    }

    pub const fn prints(self) -> Self {
        Self { prints: true, ..self }
    }

    pub const fn takes_nulls(self) -> Self {
        Self { takes_nulls: true, ..self }
    }

    pub const fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    pub const fn batch(self, kernel: BatchKernel) -> Self {
        Self { batch: Some(kernel), ..self }
    }
}
