//! What follows a type's name in parentheses, and what it does to a value that is cast.

use super::datetime::{self, EPOCH_MICROS, SECOND};
use super::interval_input::{self, IntervalFields, Unit};
use super::{Conventions, Interval, Type, Value, bits, mismatch, numeric, strings};
use crate::error::{Result, SqlError, SqlState};

/// Postgres's limit on the declared length of a string.
const MAX_LENGTH: i32 = 10_485_760;

/// The decimals of a second that are held. Postgres lowers a higher precision to this.
const MAX_PRECISION: u32 = 6;

/// A type's modifiers, checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Modifier {
    /// Of a string or a bit string.
    Length(usize),
    /// A `numeric`'s precision and scale.
    Digits(u32, i32),
    /// The decimals of a time's or a timestamp's seconds.
    Precision(u32),
    /// An interval's fields, and the decimals of its seconds.
    Interval(IntervalFields, u32),
}

impl Modifier {
    /// Reads the modifiers of a type or of an array's elements. `None` if there are none.
    pub(crate) fn read(ty: &Type, modifiers: &[i32]) -> Result<Option<Self>> {
        let ty = ty.element().unwrap_or(ty);
        let invalid = || {
            let message = format!("invalid type modifier for type {ty}");
            SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
        };
        let decimals = |count: i32| {
            u32::try_from(count).map(|count| count.min(MAX_PRECISION)).map_err(|_| invalid())
        };
        let fields = |bits: i32| {
            Some(IntervalFields(bits)).filter(|fields| fields.last().is_some()).ok_or_else(invalid)
        };
        if modifiers.is_empty() {
            return Ok(None);
        }
        Ok(Some(match ty {
            Type::Varchar | Type::Bpchar | Type::Bit | Type::Varbit => match *modifiers {
                [length @ 1..=MAX_LENGTH] => Self::Length(length as usize),
                _ => return Err(invalid()),
            },
            Type::Numeric(_) => match *modifiers {
                [precision @ 1..=1000] => Self::Digits(precision as u32, 0),
                [precision @ 1..=1000, scale @ -1000..=1000] => {
                    Self::Digits(precision as u32, scale)
                }
                _ => return Err(invalid()),
            },
            Type::Time | Type::Timestamp | Type::TimestampTz => match *modifiers {
                [count] => Self::Precision(decimals(count)?),
                _ => return Err(invalid()),
            },
            Type::Interval => match *modifiers {
                [bits] => Self::Interval(fields(bits)?, MAX_PRECISION),
                [bits, count] => Self::Interval(fields(bits)?, decimals(count)?),
                _ => return Err(invalid()),
            },
            Type::Other(_) => {
                return Err(SqlError::unsupported(format_args!("a modifier of the type {ty}")));
            }
            _ => {
                let message = format!("type modifier is not allowed for type \"{ty}\"");
                return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
            }
        }))
    }

    /// Reads a literal of the modified type.
    pub(crate) fn parse(self, text: &str, ty: &Type, conventions: Conventions) -> Result<Value> {
        let value = match (self, ty) {
            (Self::Interval(fields, _), Type::Interval) => {
                let style = conventions.style.intervals;
                Value::Interval(interval_input::parse(text, Some(fields), style)?)
            }
            _ => Value::parse(text, ty, conventions)?,
        };
        self.apply(value, ty)
    }

    /// Cuts, pads or rounds a value of the type `ty`. For `bit`, it may be an integer too.
    pub(crate) fn apply(self, value: Value, ty: &Type) -> Result<Value> {
        Ok(match (self, value) {
            (_, Value::Null) => Value::Null,
            (_, Value::Array(items)) => {
                let element = ty.element().unwrap_or(ty);
                if let (Self::Length(length), Type::Bpchar | Type::Bit) = (self, element)
                    && length.saturating_mul(items.len()) > MAX_LENGTH as usize
                {
                    let message = "requested length too large";
                    return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
                }
                let items = items.into_iter().map(|item| self.apply(item, element));
                Value::Array(items.collect::<Result<_>>()?)
            }
            (Self::Length(length), Value::Int(number)) => {
                Value::Text(bits::from_integer(number, length))
            }
            (Self::Length(length), Value::Text(text)) => {
                let filler = match ty {
                    Type::Bpchar => Some(' '),
                    Type::Bit => Some('0'),
                    _ => None,
                };
                Value::Text(strings::fit(text, length, filler))
            }
            (Self::Digits(precision, scale), Value::Numeric(number)) => {
                Value::Numeric(numeric::round(number, precision, scale)?)
            }
            (Self::Precision(decimals), Value::Time(time)) => {
                let micros = round(datetime::micros_of_day(time), decimals)?;
                Value::Time(datetime::time_from_micros(micros)?)
            }
            (Self::Precision(decimals), Value::Timestamp(time)) => {
                let micros = round(datetime::micros_of(time)? - EPOCH_MICROS, decimals)?;
                Value::Timestamp(datetime::timestamp_from_micros(micros + EPOCH_MICROS)?)
            }
            (Self::Interval(fields, decimals), Value::Interval(interval)) => {
                let Interval { months, days, micros } = interval;
                let (months, days, micros) = match fields.last() {
                    Some(Unit::Years(_)) => (months / 12 * 12, 0, 0),
                    Some(Unit::Month) => (months, 0, 0),
                    Some(Unit::Days(_)) => (months, days, 0),
                    Some(Unit::Micros(SECOND)) | None => (months, days, round(micros, decimals)?),
                    Some(Unit::Micros(unit)) => (months, days, micros / unit * unit),
                };
                Value::Interval(Interval { months, days, micros })
            }
            _ => return Err(mismatch(ty)),
        })
    }
}

/// Rounds microseconds to some decimals of a second, with halves away from zero.
fn round(micros: i64, decimals: u32) -> Result<i64> {
    let unit = SECOND / 10_i64.pow(decimals);
    let shifted = micros.checked_add(unit / 2 * micros.signum());
    let too_long = || SqlError::new(SqlState::DATETIME_OVERFLOW, "interval out of range");
    shifted.map(|micros| micros / unit * unit).ok_or_else(too_long)
}
