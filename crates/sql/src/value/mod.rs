//! Values as Postgres means them: their types, their text and binary forms, their casts, and
//! their place in Arrow arrays.
//!
//! `types` defines the types, and `catalog_types` has their names and oids. `text`, `binary` and
//! `arrow` each convert every type, with help from the file of each family. `style` holds the
//! settings that change text. `coercion` says which casts exist, `cast` and `modifiers` do them,
//! and `keys` orders the types whose stored form does not. `cells` reads and prints a whole column
//! without making values, and `scaled` is a numeric as Arrow holds it.

mod abbreviations;
mod array_literal;
#[cfg(feature = "datafusion")]
mod arrow;
#[cfg(feature = "datafusion")]
mod arrow_types;
mod binary;
mod binary_input;
mod bits;
mod cast;
pub mod catalog_types;
#[cfg(feature = "datafusion")]
mod cells;
mod coercion;
mod datetime;
mod datetime_input;
mod float;
mod interval;
mod interval_input;
mod json;
mod keys;
mod lexical;
mod modifiers;
mod numeric;
mod record_literal;
#[cfg(feature = "datafusion")]
mod scaled;
mod strings;
mod style;
mod system;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod types;
mod zone;

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use crate::error::{SqlError, SqlState};
pub use abbreviations::{ZoneFacts, zone_abbreviations, zone_names};
#[cfg(feature = "datafusion")]
pub use arrow::to_array;
#[cfg(feature = "datafusion")]
pub(crate) use arrow::{held_double, held_real};
pub use cast::fit_integer;
#[cfg(feature = "datafusion")]
pub use cells::Cells;
#[cfg(feature = "datafusion")]
pub(crate) use datetime::{days_of, is_day, micros_of};
pub use datetime_input::MONTHS;
pub use json::{canonical_jsonb, json_of};
pub(crate) use lexical::push_hex;
pub(crate) use modifiers::Modifier;
#[cfg(feature = "datafusion")]
pub(crate) use scaled::Scaled;
pub use style::{Conventions, DateOrder, DateStyle, IntervalStyle, Style};
#[cfg(feature = "datafusion")]
pub(crate) use types::FREE_DIGITS;
pub use types::{
    Digits, EngineType, OidKind, RECORD_OID, RecordType, SystemType, Type, UNKNOWN_OID,
};
pub use zone::{Zone, ZoneLabel};

/// One value. It is read together with its [`Type`].
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    /// Any width of integer, or an oid.
    Int(i64),
    /// Either width of float.
    Float(f64),
    /// Its scale is the number of digits that Postgres would print.
    Numeric(BigDecimal),
    /// Any string or `json`. Also `uuid`, `jsonb`, bits and system types, as they print.
    Text(String),
    Bytes(Vec<u8>),
    Date(NaiveDate),
    Time(NaiveTime),
    /// In UTC where the type has a zone.
    Timestamp(NaiveDateTime),
    Interval(Interval),
    Array(Vec<Value>),
    Record(Vec<Value>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Orders two values of one type as Postgres does, with text by its bytes and NULL last.
    /// `jsonb` and `char(n)` must first be made into their [keys](Self::key).
    pub fn compare(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => {
                a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            (Self::Numeric(a), Self::Numeric(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            (Self::Time(a), Self::Time(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Interval(a), Self::Interval(b)) => a.span().cmp(&b.span()),
            (Self::Array(a), Self::Array(b)) | (Self::Record(a), Self::Record(b)) => a
                .iter()
                .zip(b)
                .map(|(a, b)| a.compare(b))
                .find(|order| order.is_ne())
                .unwrap_or_else(|| a.len().cmp(&b.len())),
            _ => self.is_null().cmp(&other.is_null()),
        }
    }
}

/// The error for a value paired with a type that it does not have, which no input can cause.
fn mismatch(ty: &Type) -> SqlError {
    SqlError::new(SqlState::INTERNAL_ERROR, format!("a value is not of its declared type {ty}"))
}
