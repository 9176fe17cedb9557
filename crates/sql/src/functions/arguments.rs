//! Typed access to a kernel's arguments, and the checks that several families share.

use bigdecimal::BigDecimal;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use super::call::{Call, mistyped};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Interval, Type, Value};

/// The longest value that a function will build from shorter ones.
const MAX_RESULT_BYTES: usize = 64 << 20;

/// The most items of an array that a function will build from fewer.
const MAX_RESULT_ITEMS: usize = 2_000_000;

/// Reads the argument at a position. A missing one, or one of another type, is an error.
pub(super) trait Arguments {
    fn value(&self, position: usize) -> Result<&Value>;

    fn int(&self, position: usize) -> Result<i64> {
        let Value::Int(value) = self.value(position)? else { return Err(unexpected()) };
        Ok(*value)
    }

    fn float(&self, position: usize) -> Result<f64> {
        let Value::Float(value) = self.value(position)? else { return Err(unexpected()) };
        Ok(*value)
    }

    fn numeric(&self, position: usize) -> Result<&BigDecimal> {
        let Value::Numeric(value) = self.value(position)? else { return Err(unexpected()) };
        Ok(value)
    }

    fn text(&self, position: usize) -> Result<&str> {
        self.optional_text(position).ok_or_else(unexpected)
    }

    /// Also the UTF-8 of a text.
    fn bytes(&self, position: usize) -> Result<&[u8]> {
        match self.value(position)? {
            Value::Bytes(value) => Ok(value.as_slice()),
            Value::Text(value) => Ok(value.as_bytes()),
            _ => Err(unexpected()),
        }
    }

    fn date(&self, position: usize) -> Result<NaiveDate> {
        let Value::Date(value) = self.value(position)? else { return Err(unexpected()) };
        Ok(*value)
    }

    fn time(&self, position: usize) -> Result<NaiveTime> {
        let Value::Time(value) = self.value(position)? else { return Err(unexpected()) };
        Ok(*value)
    }

    /// Also a date's midnight.
    fn timestamp(&self, position: usize) -> Result<NaiveDateTime> {
        match self.value(position)? {
            Value::Timestamp(value) => Ok(*value),
            Value::Date(value) => Ok(value.and_time(NaiveTime::MIN)),
            _ => Err(unexpected()),
        }
    }

    fn interval(&self, position: usize) -> Result<Interval> {
        let Value::Interval(value) = self.value(position)? else { return Err(unexpected()) };
        Ok(*value)
    }

    fn items(&self, position: usize) -> Result<&[Value]> {
        let Value::Array(items) = self.value(position)? else { return Err(unexpected()) };
        Ok(items.as_slice())
    }

    /// A boolean that may be left out.
    fn flag(&self, position: usize, default: bool) -> bool {
        self.value(position).map_or(default, |value| *value == Value::Bool(true))
    }

    /// `None` when the argument is NULL or left out.
    fn optional_text(&self, position: usize) -> Option<&str>;

    /// `None` when the argument is NULL or left out.
    fn optional_int(&self, position: usize) -> Option<i64>;
}

impl Arguments for [Value] {
    fn value(&self, position: usize) -> Result<&Value> {
        self.get(position).ok_or_else(unexpected)
    }

    fn optional_text(&self, position: usize) -> Option<&str> {
        let Value::Text(value) = self.get(position)? else { return None };
        Some(value.as_str())
    }

    fn optional_int(&self, position: usize) -> Option<i64> {
        let Value::Int(value) = self.get(position)? else { return None };
        Some(*value)
    }
}

fn unexpected() -> SqlError {
    SqlError::unsupported("a call with these arguments on this engine")
}

pub(super) fn argument_type(call: &Call, position: usize) -> Result<&Type> {
    call.arguments.get(position).ok_or_else(|| mistyped(call))
}

/// The kernel of a call that changes nothing.
pub(super) fn unchanged(args: &[Value], _: &Call) -> Result<Value> {
    args.value(0).cloned()
}

/// A length or position as a value.
pub(super) fn counted(count: usize) -> Value {
    Value::Int(i64::try_from(count).unwrap_or(i64::MAX))
}

/// Whether values of the type have no order, or another than that of how they are held.
pub(super) fn is_opaque(ty: &Type) -> bool {
    ty.contains(|ty| {
        matches!(ty, Type::Json | Type::Jsonb | Type::Bpchar | Type::System(_) | Type::Other(_))
    })
}

/// Refuses a call whose arguments [`Value::compare`] cannot judge.
pub(super) fn check_comparable(call: &Call) -> Result<()> {
    if call.arguments.iter().any(is_opaque) { Err(mistyped(call)) } else { Ok(()) }
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_RESULT_BYTES {
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large"));
    }
    Ok(())
}

pub(super) fn check_items(count: usize) -> Result<()> {
    if count > MAX_RESULT_ITEMS {
        let message = format!("an array is limited to {MAX_RESULT_ITEMS} items on this engine");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}

pub(super) fn invalid_parameter(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

pub(super) fn division_by_zero() -> SqlError {
    SqlError::new(SqlState::DIVISION_BY_ZERO, "division by zero")
}
