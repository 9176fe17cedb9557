//! Explicit casts, with Postgres's rounding and errors.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use chrono::{NaiveDateTime, NaiveTime};

use super::datetime::{DAY, micros_of_day, time_from_micros};
use super::{
    Conventions, Interval, SystemType, Type, Value, Zone, bits, float, mismatch, numeric, strings,
    system,
};
use crate::error::{Result, SqlError, SqlState};

/// The value as an integer of the type, if it fits. An oid may be given as a negative `integer`.
pub fn fit_integer(value: i128, ty: &Type) -> Result<Value> {
    let fitted = match ty {
        Type::Int2 => i16::try_from(value).map(i64::from),
        Type::Int4 => i32::try_from(value).map(i64::from),
        Type::Oid(_) if value < 0 => i32::try_from(value).map(|value| i64::from(value as u32)),
        Type::Oid(_) => u32::try_from(value).map(i64::from),
        _ => i64::try_from(value),
    };
    fitted.map(Value::Int).map_err(|_| integer_out_of_range(ty))
}

pub(super) fn integer_out_of_range(ty: &Type) -> SqlError {
    let name = if matches!(ty, Type::Oid(_)) { "OID".to_owned() } else { ty.to_string() };
    SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, format!("{name} out of range"))
}

impl Value {
    /// `CAST(self AS to)`. A reference is cast as its number.
    pub fn cast(
        self,
        from: &Type,
        to: &Type,
        conventions: impl Into<Conventions>,
    ) -> Result<Value> {
        let conventions: Conventions = conventions.into();
        let zone = conventions.zone;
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
            return Self::parse(&self.into_text(from, to, conventions), to, conventions);
        }
        match (self, from, to) {
            // Such a cast need not go by way of text: the bit string 101 is the integer 5.
            (_, Type::Other(_), _) | (_, _, Type::Other(_)) => {
                Err(SqlError::unsupported(format!("a cast from {from} to {to}")))
            }
            (Self::Array(items), _, _) => {
                let (from, to) = from.element().zip(to.element()).ok_or_else(|| mismatch(from))?;
                let items = items.into_iter().map(|item| item.cast(from, to, conventions));
                items.collect::<Result<Vec<_>>>().map(Self::Array)
            }
            (Self::Record(values), Type::Record(from), Type::Record(to)) => {
                let fields = values.into_iter().zip(from.fields.iter().zip(&to.fields));
                let cast =
                    fields.map(|(value, ((_, from), (_, to)))| value.cast(from, to, conventions));
                cast.collect::<Result<Vec<_>>>().map(Self::Record)
            }
            (bits, Type::Bit | Type::Varbit, Type::Bit | Type::Varbit) => Ok(bits),
            (Self::Text(digits), Type::Bit, _) => bits::to_integer(&digits, to).map(Self::Int),
            (Self::Text(text), Type::Char, _) => {
                Ok(Self::Int((strings::char_byte(&text) as i8).into()))
            }
            (Self::Int(oid), Type::Oid(_), Type::Int4) => Ok(Self::Int((oid as i32).into())),
            (Self::Int(..0), Type::Int8, Type::Oid(_)) => Err(integer_out_of_range(to)),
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

    /// The text by way of which it is cast to `to`. For a few types that is not their output.
    fn into_text(self, from: &Type, to: &Type, conventions: Conventions) -> String {
        let is_padded =
            *from == Type::Bpchar || matches!(from, Type::Other(other) if other.name == "bpchar");
        match (self, from) {
            (Self::Bool(value), _) if *to != Type::Name => value.to_string(),
            (Self::Text(text), _) if is_padded && *to != Type::Bpchar => {
                text.trim_end_matches(' ').to_owned()
            }
            (Self::Text(text), Type::System(SystemType::Inet)) if *to != Type::Name => {
                system::inet_with_mask(text)
            }
            (Self::Text(text), _) => text,
            (value, _) => value.to_text(from, conventions),
        }
    }
}

fn is_textual(ty: &Type) -> bool {
    ty.is_string() || matches!(ty, Type::Other(other) if other.textual)
}

fn from_integer(value: i64, to: &Type) -> Result<Value> {
    match to {
        Type::Bool => Ok(Value::Bool(value != 0)),
        Type::Bit => Ok(Value::Text(bits::from_integer(value, 1))),
        Type::Char => match i8::try_from(value) {
            Ok(byte) => Ok(Value::Text(strings::char_text(byte as u8))),
            Err(_) => Err(integer_out_of_range(to)),
        },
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
