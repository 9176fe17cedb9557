//! The text form of values: each type's input and output function.

use std::num::IntErrorKind;

use super::lexical::{invalid, is_space, parse_uuid, uuid_text};
use super::{
    Conventions, Type, Value, array_literal, bits, datetime, datetime_input, fit_integer, float,
    interval_input, json, numeric, record_literal, strings, system,
};
use crate::error::{Result, SqlError, SqlState};

impl Value {
    /// The type's input function. A reference such as `regclass` is read as its number.
    pub fn parse(text: &str, ty: &Type, conventions: impl Into<Conventions>) -> Result<Value> {
        let conventions: Conventions = conventions.into();
        let Conventions { zone, style } = conventions;
        Ok(match ty {
            Type::Bool => Self::Bool(parse_bool(text).ok_or_else(|| invalid(text, ty))?),
            Type::Int2 | Type::Int4 | Type::Int8 => parse_integer(text, ty)?,
            Type::Float4 | Type::Float8 => Self::Float(float::parse(text, ty)?),
            Type::Numeric(digits) => Self::Numeric(numeric::fit(numeric::parse(text)?, *digits)?),
            Type::Text | Type::Varchar | Type::Bpchar | Type::Other(_) => {
                Self::Text(text.to_owned())
            }
            Type::Name => Self::Text(strings::name(text).to_owned()),
            Type::Char => Self::Text(strings::char_text(strings::char_byte(text))),
            Type::Bit | Type::Varbit => Self::Text(bits::parse(text)?),
            Type::Oid(kind) if kind.is_reference() && text == "-" => Self::Int(0),
            Type::Oid(_) => parse_integer(text, ty)?,
            Type::System(kind) => Self::Text(system::canonical(text, *kind)?),
            Type::Bytea => Self::Bytes(parse_bytea(text)?),
            Type::Date => Self::Date(datetime_input::date(text, style.order)?),
            Type::Time => Self::Time(datetime_input::time(text, style.order)?),
            Type::Timestamp => Self::Timestamp(datetime_input::timestamp(text, None, style.order)?),
            Type::TimestampTz => {
                Self::Timestamp(datetime_input::timestamp(text, Some(zone), style.order)?)
            }
            Type::Interval => Self::Interval(interval_input::parse(text, None, style.intervals)?),
            Type::Uuid => Self::Text(uuid_text(parse_uuid(text).ok_or_else(|| invalid(text, ty))?)),
            Type::Json => {
                json::validate(text)?;
                Self::Text(text.to_owned())
            }
            Type::Jsonb => Self::Text(json::canonical_jsonb(text)?),
            Type::Array(element) | Type::ZeroBased(element) => {
                Self::Array(array_literal::parse(text, element, ty.lower_bound(), conventions)?)
            }
            Type::Vector(element) => {
                let items = text.split_ascii_whitespace().map(|item| parse_integer(item, element));
                Self::Array(items.collect::<Result<_>>()?)
            }
            Type::Record(record) => Self::Record(record_literal::parse(text, record, conventions)?),
        })
    }

    /// The type's output function. NULL gives nothing, and a reference gives its number.
    pub fn to_text(&self, ty: &Type, conventions: impl Into<Conventions>) -> String {
        let conventions: Conventions = conventions.into();
        let style = conventions.style;
        match self {
            Self::Null => String::new(),
            Self::Bool(value) => String::from(if *value { "t" } else { "f" }),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => float::text(*value, ty, style.extra_float_digits),
            Self::Numeric(value) => numeric::text(value),
            Self::Text(text) => text.clone(),
            Self::Bytes(bytes) if style.escapes_bytea => escaped_bytea(bytes),
            Self::Bytes(bytes) => format!("\\x{}", hex::encode(bytes)),
            Self::Date(date) => datetime::date_text(*date, style),
            Self::Time(time) => datetime::time_text(*time),
            Self::Timestamp(time) => datetime::timestamp_text(*time, ty, conventions),
            Self::Interval(interval) => interval.text(style.intervals),
            Self::Array(items) => array_literal::text(items, ty, conventions),
            Self::Record(fields) => record_literal::text(fields, ty, conventions),
        }
    }
}

fn escaped_bytea(bytes: &[u8]) -> String {
    let mut out = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b'\\' => out.push_str("\\\\"),
            b' '..=b'~' => out.push(char::from(byte)),
            _ => out.push_str(&strings::octal(byte)),
        }
    }
    out
}

fn parse_bool(text: &str) -> Option<bool> {
    match text.trim_matches(is_space).to_ascii_lowercase().as_str() {
        "t" | "tr" | "tru" | "true" | "y" | "ye" | "yes" | "on" | "1" => Some(true),
        "f" | "fa" | "fal" | "fals" | "false" | "n" | "no" | "of" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn parse_integer(text: &str, ty: &Type) -> Result<Value> {
    let out_of_range = || {
        let message = format!("value \"{text}\" is out of range for type {ty}");
        SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, message)
    };
    match text.trim_matches(is_space).parse::<i64>() {
        Ok(value) => fit_integer(value.into(), ty).map_err(|_| out_of_range()),
        Err(error) => Err(match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => out_of_range(),
            _ => invalid(text, ty),
        }),
    }
}

fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return parse_hex(digits);
    }
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, tail) = match rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', tail @ ..] => (b'\\', tail),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((*a - b'0') * 64 + (*b - b'0') * 8 + (*c - b'0'), tail)
            }
            [b'\\', ..] => {
                let message = "invalid input syntax for type bytea";
                return Err(SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message));
            }
            [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}

fn parse_hex(digits: &str) -> Result<Vec<u8>> {
    let error = |what: String| {
        SqlError::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid hexadecimal {what}"))
    };
    let nibble = |c: char| c.to_digit(16).ok_or_else(|| error(format!("digit: \"{c}\"")));
    let mut bytes = Vec::with_capacity(digits.len() / 2);
    let mut chars = digits.chars();
    while let Some(first) = chars.find(|c| !matches!(*c, ' ' | '\t' | '\n' | '\r')) {
        let high = nibble(first)?;
        let second = chars.next().ok_or_else(|| error("data: odd number of digits".to_owned()))?;
        bytes.push((high * 16 + nibble(second)?) as u8);
    }
    Ok(bytes)
}
