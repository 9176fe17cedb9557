//! Sizes in bytes, as people read and write them.

use bigdecimal::{BigDecimal, ToPrimitive};

use super::arguments::{Arguments, invalid_parameter};
use super::call::Call;
use super::decimal;
use super::table::Kind::{Int8, Numeric, Text};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError};
use crate::value::{Type, Value, fit_integer};

const UNITS: [&str; 5] = ["kB", "MB", "GB", "TB", "PB"];

pub(super) const OVERLOADS: &[Overload] = &[
    safe("pg_size_pretty", &[Int8], Text, |args, _| Ok(pretty(args.int(0)?.into()))),
    fallible("pg_size_pretty", &[Numeric], Text, pretty_numeric),
    fallible("pg_size_bytes", &[Text], Int8, read),
];

/// A unit gives way to the next at ten times that one's size, or just below where rounding would
/// reach it.
fn pretty(bytes: i128) -> Value {
    let halves = |power: u32| bytes / (512_i128 << (10 * power));
    let unit = (0..)
        .zip(UNITS)
        .find(|(power, unit)| halves(*power).unsigned_abs() < 20_479 || *unit == "PB");
    Value::Text(match unit.filter(|_| bytes.unsigned_abs() >= 10_240) {
        Some((power, unit)) => format!("{} {unit}", (halves(power) + bytes.signum()) / 2),
        None => format!("{bytes} bytes"),
    })
}

fn pretty_numeric(args: &[Value], _: &Call) -> Result<Value> {
    let bytes = args.numeric(0)?;
    match bytes.with_scale(0).to_i128() {
        Some(whole) if whole.unsigned_abs() >= 10_240 => Ok(pretty(whole)),
        Some(_) => Ok(Value::Text(format!("{} bytes", bytes.to_plain_string()))),
        None => Err(SqlError::unsupported("pg_size_pretty of so large a size")),
    }
}

fn read(args: &[Value], call: &Call) -> Result<Value> {
    let text = args.text(0)?.trim_ascii();
    let invalid = || invalid_parameter(format!("invalid size: \"{text}\""));
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = text.get(number.len()..).unwrap_or("");
    let power = match unit.to_ascii_lowercase().as_str() {
        "" | "bytes" => 0,
        _ => {
            1 + UNITS
                .iter()
                .position(|known| known.eq_ignore_ascii_case(unit))
                .ok_or_else(invalid)?
        }
    };
    let Ok(Value::Numeric(count)) = Value::parse(number, &Type::Numeric(None), call.conventions())
    else {
        return Err(invalid());
    };
    let bytes = decimal::round(&(count * BigDecimal::from(1_i64 << (10 * power))), 0);
    fit_integer(bytes.to_i128().unwrap_or(i128::MAX), &Type::Int8)
}
