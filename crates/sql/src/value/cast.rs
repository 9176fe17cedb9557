//! Explicit casts, with Postgres's rounding and errors.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use chrono::{NaiveDateTime, NaiveTime};

use super::datetime::{DAY, micros_of_day, time_from_micros};
use super::{Interval, Type, Value, Zone, float, mismatch, numeric};
use crate::error::{Result, SqlError, SqlState};

/// The value as an integer of the type, if it fits.
pub fn fit_integer(value: i128, ty: &Type) -> Result<Value> {
    let fitted = match ty {
        Type::Int2 => i16::try_from(value).map(i64::from),
        Type::Int4 => i32::try_from(value).map(i64::from),
        _ => i64::try_from(value),
    };
    fitted.map(Value::Int).map_err(|_| integer_out_of_range(ty))
}

pub(super) fn integer_out_of_range(ty: &Type) -> SqlError {
    SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, format!("{ty} out of range"))
}

impl Value {
    /// `CAST(self AS to)` in a session whose time zone is `zone`.
    pub fn cast(self, from: &Type, to: &Type, zone: Zone) -> Result<Value> {
        if self.is_null() || from == to {
            return Ok(self);
        }
        if !from.casts_to(to) {
            return Err(SqlError::new(
                SqlState::CANNOT_COERCE,
                format!("cannot cast type {from} to {to}"),
            ));
        }
        if is_textual(from) || is_textual(to) {
            return Self::parse(&self.into_text(from, zone), to, zone);
        }
        match (self, from, to) {
            // Such a cast need not go by way of text: the bit string 101 is the integer 5.
            (_, Type::Other(_), _) | (_, _, Type::Other(_)) => {
                Err(SqlError::unsupported(format!("a cast from {from} to {to}")))
            }
            (Self::Array(items), Type::Array(from), Type::Array(to)) => {
                let items = items.into_iter().map(|item| item.cast(from, to, zone));
                items.collect::<Result<Vec<_>>>().map(Self::Array)
            }
            (Self::Text(json), _, Type::Json | Type::Jsonb) => Self::parse(&json, to, zone),
            (Self::Text(json), Type::Jsonb, _) => from_jsonb(&json, to),
            (Self::Bool(value), _, _) => Ok(Self::Int(value.into())),
            (Self::Int(value), _, _) => from_integer(value, to),
            (Self::Float(value), _, _) => from_float(value, from, to),
            (Self::Numeric(value), _, _) => from_numeric(value, to),
            (Self::Date(date), _, _) => from_local(date.and_time(NaiveTime::MIN), to, zone),
            (Self::Timestamp(utc), Type::TimestampTz, _) => {
                from_local(zone.to_local(utc)?, to, zone)
            }
            (Self::Timestamp(local), _, _) => from_local(local, to, zone),
            (Self::Time(time), _, _) => {
                Ok(Self::Interval(Interval { months: 0, days: 0, micros: micros_of_day(time) }))
            }
            (Self::Interval(interval), _, _) => {
                time_from_micros(interval.micros.rem_euclid(DAY)).map(Self::Time)
            }
            _ => Err(mismatch(from)),
        }
    }

    /// The cast to `text`, which for two types is not their output function.
    fn into_text(self, ty: &Type, zone: Zone) -> String {
        match (self, ty) {
            (Self::Bool(value), _) => value.to_string(),
            (Self::Text(text), Type::Other(other)) if other.name == "bpchar" => {
                text.trim_end_matches(' ').to_owned()
            }
            (Self::Text(text), _) => text,
            (value, _) => value.to_text(ty, zone),
        }
    }
}

fn is_textual(ty: &Type) -> bool {
    ty.coerces_to(&Type::Text)
}

fn from_integer(value: i64, to: &Type) -> Result<Value> {
    match to {
        Type::Bool => Ok(Value::Bool(value != 0)),
        Type::Float4 => Ok(Value::Float(f64::from(value as f32))),
        Type::Float8 => Ok(Value::Float(value as f64)),
        Type::Numeric(_) => from_numeric(BigDecimal::from(value), to),
        _ => fit_integer(value.into(), to),
    }
}

fn from_float(value: f64, from: &Type, to: &Type) -> Result<Value> {
    let value = if *from == Type::Float4 { f64::from(value as f32) } else { value };
    match to {
        Type::Float4 => Ok(Value::Float(float::narrow(value)?.into())),
        Type::Float8 => Ok(Value::Float(value)),
        Type::Numeric(_) => from_numeric(numeric::from_float(value, from)?, to),
        _ if value.is_nan() => Err(integer_out_of_range(to)),
        _ => fit_integer(value.round_ties_even() as i128, to),
    }
}

fn from_numeric(value: BigDecimal, to: &Type) -> Result<Value> {
    match to {
        Type::Numeric(digits) => numeric::fit(value, *digits).map(Value::Numeric),
        Type::Float4 | Type::Float8 => float::parse(&numeric::text(&value), to).map(Value::Float),
        _ => {
            let (whole, _) =
                value.with_scale_round(0, RoundingMode::HalfUp).into_bigint_and_scale();
            fit_integer(whole.to_i128().ok_or_else(|| integer_out_of_range(to))?, to)
        }
    }
}

fn from_local(local: NaiveDateTime, to: &Type, zone: Zone) -> Result<Value> {
    Ok(match to {
        Type::Date => Value::Date(local.date()),
        Type::Time => Value::Time(local.time()),
        Type::TimestampTz => Value::Timestamp(zone.to_utc(local)?),
        _ => Value::Timestamp(local),
    })
}

fn from_jsonb(json: &str, to: &Type) -> Result<Value> {
    let kind = match json.chars().next() {
        Some('t' | 'f') if *to == Type::Bool => return Ok(Value::Bool(json == "true")),
        Some('t' | 'f') => "boolean",
        Some('n') => "null",
        Some('"') => "string",
        Some('[') => "array",
        Some('{') => "object",
        _ if to.is_number() => return from_numeric(numeric::parse(json)?, to),
        _ => "numeric",
    };
    let message = format!("cannot cast jsonb {kind} to type {to}");
    Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message))
}
