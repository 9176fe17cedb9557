//! The one kind of function node in a plan: a Postgres function, operator, cast or mask with its
//! types settled. Dialects print it by its notation, and the embedded engine runs its kernel.

use std::any::Any;
use std::sync::Arc;

use super::Mask;
use super::engine::EngineFunction;
use super::fields::Fields;
use crate::error::{Result, SqlError};
use crate::value::{Conventions, Style, Type, Value, Zone};

/// How Postgres writes a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Notation {
    /// `pg_catalog.name(arguments)`
    Function(&'static str),
    /// `NAME(arguments)`, where the name is a keyword: `greatest`, `least`.
    Keyword(&'static str),
    /// `left symbol right`, or `symbol right`.
    Operator(&'static str),
    /// `left symbol ANY (array)`, or `ALL`.
    Quantified {
        symbol: &'static str,
        all: bool,
    },
    /// `ARRAY[arguments]`
    Array,
    /// The only argument as the result's type.
    Cast,
    /// The only argument, of an enum or an array of one, as a comparison must be given it. Postgres
    /// cannot compare a domain over an enum, and prefers anybody's operator to the built-in one.
    EnumOperand,
    /// `schema.name(arguments)`
    Engine(Arc<EngineFunction>),
    Mask(Mask),
    /// Masks and hiding inside a JSON document.
    Fields(Arc<Fields>),
    /// `array[index]`
    Element,
    /// A step of the embedded engine's that Postgres has no spelling for.
    Internal(&'static str),
}

/// Computes one row. Unless the call `takes_nulls`, no argument is NULL.
pub type RowKernel = fn(&[Value], &Call) -> Result<Value>;

/// The kernel that can compute a call for a whole batch at once. It goes by the call's notation
/// and types, and leaves what it does not know to the row kernel.
#[derive(Clone, Copy, Debug)]
pub enum BatchKernel {
    /// The operators on numbers, and `abs`.
    Arithmetic,
    /// A numeric's `round`, `trunc`, `ceil` or `floor`.
    Rounding,
    /// Any function from one float to another.
    OfFloat,
    Conversion,
    /// A cast that leaves the value as it is held.
    Relabelling,
    /// `= ANY` or `<> ALL`.
    Membership,
    Strings,
    Like,
    Calendar,
    Masking,
}

/// The catalog in which a kernel looks things up. Only whoever made the call knows its type.
pub trait Lookup: Any + std::fmt::Debug + Send + Sync {}

#[derive(Clone, Debug)]
pub struct Call {
    pub notation: Notation,
    pub arguments: Vec<Type>,
    pub returns: Type,
    /// The zone in which a `timestamptz` has a calendar date.
    pub zone: Zone,
    /// How it reads and prints values as text.
    pub style: Style,
    /// Whether some arguments make it raise an error, on any engine.
    pub can_fail: bool,
    pub takes_nulls: bool,
    pub volatile: bool,
    /// Whether the embedded engine can run it.
    pub has_kernel: bool,
    pub row: RowKernel,
    pub batch: Option<BatchKernel>,
    /// What a function of the catalog looks things up in.
    pub lookup: Option<Arc<dyn Lookup>>,
}

impl Call {
    /// A strict, repeatable call that may fail: change the fields that differ.
    pub fn new(notation: Notation, arguments: Vec<Type>, returns: Type, row: RowKernel) -> Self {
        Self {
            notation,
            arguments,
            returns,
            zone: Zone::UTC,
            style: Style::default(),
            can_fail: true,
            takes_nulls: false,
            volatile: false,
            has_kernel: true,
            row,
            batch: None,
            lookup: None,
        }
    }

    /// What its kernel reads and prints text by.
    pub fn conventions(&self) -> Conventions {
        Conventions { zone: self.zone, style: self.style }
    }

    /// Whether Postgres's answer could depend on the session's [`Style`].
    pub fn uses_style(&self) -> bool {
        let takes = |test: fn(&Type) -> bool| self.arguments.iter().any(|ty| ty.contains(test));
        let prints = self.returns.contains(is_text) && takes(is_printed_by_style)
            || self.returns.contains(is_json) && takes(is_styled_in_json);
        match &self.notation {
            Notation::Cast if self.arguments.first() == Some(&self.returns) => false,
            Notation::Cast => prints || takes(is_text) && self.returns.contains(is_read_by_style),
            Notation::Function("to_char" | "encode" | "md5" | "convert_from") => false,
            Notation::Function(_)
            | Notation::Operator(_)
            | Notation::Engine(_)
            | Notation::Internal(_) => prints,
            Notation::Keyword(_)
            | Notation::Quantified { .. }
            | Notation::Array
            | Notation::EnumOperand
            | Notation::Mask(_)
            | Notation::Fields(_)
            | Notation::Element => false,
        }
    }

    /// Whether Postgres's answer depends on the session's time zone.
    pub fn uses_zone(&self) -> bool {
        // Instants inside an array or a record matter only where they are converted.
        let converts = is_text(&self.returns)
            || is_json(&self.returns)
            || self.notation == Notation::Cast && self.arguments.first() != Some(&self.returns);
        let is_instant = |ty: &Type| *ty == Type::TimestampTz;
        let mut types = self.arguments.iter().chain([&self.returns]);
        let instants = types.any(|ty| is_instant(ty) || converts && ty.contains(is_instant));
        match (&self.notation, self.arguments.len()) {
            // These only move or compare an array's elements.
            (Notation::Function("array_append" | "array_prepend" | "array_fill"), _)
            | (Notation::Function("array_position" | "array_positions" | "width_bucket"), _)
            | (Notation::Function("array_remove" | "array_replace"), _) => false,
            (Notation::Operator("||"), _) if self.returns.element().is_some() => false,
            (Notation::Function("timezone"), _)
            | (Notation::Function("to_timestamp"), 1)
            | (Notation::Function("date_trunc"), 3) => false,
            (Notation::Function(_) | Notation::Operator(_) | Notation::Cast, _) => instants,
            _ => false,
        }
    }

    /// Whether its second argument is the mask key, which must never be printed.
    pub fn is_keyed(&self) -> bool {
        match &self.notation {
            Notation::Mask(mask) => *mask == Mask::HmacSha256,
            Notation::Fields(fields) => fields.uses(Mask::HmacSha256),
            _ => false,
        }
    }

    /// Its name in a plan and in messages.
    pub fn label(&self) -> String {
        match &self.notation {
            Notation::Function(name)
            | Notation::Keyword(name)
            | Notation::Operator(name)
            | Notation::Internal(name) => (*name).to_owned(),
            Notation::Quantified { symbol, all: true } => format!("{symbol}all"),
            Notation::Quantified { symbol, all: false } => format!("{symbol}any"),
            Notation::Array => "array".to_owned(),
            Notation::Cast => match self.returns {
                Type::Numeric(Some(digits)) => {
                    format!("as_numeric_{}_{}", digits.precision, digits.scale)
                }
                _ => format!("as_{}", self.returns.catalog_name()),
            },
            Notation::EnumOperand => "as_enum".to_owned(),
            Notation::Engine(function) => format!("{}.{}", function.schema, function.name),
            Notation::Mask(mask) => mask.name().to_owned(),
            Notation::Fields(_) => "mask-fields".to_owned(),
            Notation::Element => "element".to_owned(),
        }
    }
}

fn is_text(ty: &Type) -> bool {
    ty.coerces_to(&Type::Text)
}

fn is_json(ty: &Type) -> bool {
    matches!(ty, Type::Json | Type::Jsonb)
}

/// An engine's ranges may be of dates.
fn is_read_by_style(ty: &Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz | Type::Interval)
        || matches!(ty, Type::Other(other) if other.name.ends_with("range"))
}

fn is_printed_by_style(ty: &Type) -> bool {
    is_read_by_style(ty) || is_styled_in_json(ty)
}

fn is_styled_in_json(ty: &Type) -> bool {
    matches!(ty, Type::Interval | Type::Float4 | Type::Float8 | Type::Bytea)
}

/// What a kernel answers to arguments that its signature rules out.
pub fn mistyped(call: &Call) -> SqlError {
    SqlError::unsupported(format_args!("{} of these arguments on this engine", call.label()))
}
