//! `format`, and the functions on identifiers and sizes that tools use with the catalog.

use super::arguments::{Arguments, check_size, invalid_parameter};
use super::call::Call;
use super::table::Kind::{Any, Int8, Text, TextArray};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::{name_parts, quote_if_needed, quote_literal};
use crate::value::Value;

pub(super) const OVERLOADS: &[Overload] = &[
    safe("quote_ident", &[Text], Text, |args, _| Ok(Value::Text(quote_if_needed(args.text(0)?)))),
    fallible("parse_ident", &[Text], TextArray, parse_ident),
    safe("pg_size_pretty", &[Int8], Text, size),
    fallible("format", &[Text], Text, format),
    fallible("format", &[Text, Any], Text, format).variadic().takes_nulls(),
];

fn parse_ident(args: &[Value], _: &Call) -> Result<Value> {
    let parts = name_parts(args.text(0)?)
        .ok_or_else(|| invalid_parameter("string is not a valid identifier"))?;
    Ok(Value::Array(parts.into_iter().map(Value::Text).collect()))
}

/// `pg_size_pretty`. A unit gives way to the next at ten times that one's size, or just below where
/// rounding would reach it.
fn size(args: &[Value], _: &Call) -> Result<Value> {
    let bytes = args.int(0)?;
    let halves = |power: u32| bytes / (512 << (10 * power));
    let unit = (0..)
        .zip(["kB", "MB", "GB", "TB", "PB"])
        .find(|(power, unit)| halves(*power).unsigned_abs() < 20_479 || *unit == "PB");
    Ok(Value::Text(match unit.filter(|_| bytes.unsigned_abs() >= 10_240) {
        Some((power, unit)) => format!("{} {unit}", (halves(power) + bytes.signum()) / 2),
        None => format!("{bytes} bytes"),
    }))
}

fn format(args: &[Value], call: &Call) -> Result<Value> {
    let Some(template) = args.optional_text(0) else { return Ok(Value::Null) };
    let mut values = args.iter().zip(&call.arguments).skip(1);
    let mut out = String::new();
    let mut characters = template.chars();
    while let Some(character) = characters.next() {
        let specifier = match (character, characters.clone().next()) {
            ('%', Some('%')) => characters.next().map(|_| '%'),
            ('%', Some('s' | 'I' | 'L')) => characters.next(),
            ('%', Some('0'..='9' | '-' | '*')) => {
                return Err(SqlError::unsupported(
                    "a position or width in format() on this engine",
                ));
            }
            ('%', _) => return Err(invalid_parameter("unrecognized format() type specifier")),
            _ => None,
        };
        let Some(specifier) = specifier.filter(|specifier| *specifier != '%') else {
            out.push(character);
            continue;
        };
        let (value, ty) =
            values.next().ok_or_else(|| invalid_parameter("too few arguments for format()"))?;
        let text = value.to_text(ty, call.zone);
        out += &match (specifier, value.is_null()) {
            ('I', true) => {
                return Err(SqlError::new(
                    SqlState::NULL_NOT_ALLOWED,
                    "null values cannot be formatted as an SQL identifier",
                ));
            }
            ('I', false) => quote_if_needed(&text),
            ('L', true) => "NULL".to_owned(),
            ('L', false) => quote_literal(&text),
            _ => text,
        };
        check_size(out.len())?;
    }
    Ok(Value::Text(out))
}
