//! Reading, printing and narrowing floats.

use std::fmt::{LowerExp, Write};
use std::str::FromStr;

use super::Type;
use super::lexical::{invalid, is_space, push_padded};
use crate::error::{Result, SqlError, SqlState};

pub(super) fn parse(text: &str, ty: &Type) -> Result<f64> {
    let number = text.trim_matches(is_space);
    let parsed = match ty {
        Type::Float4 => number.parse::<f32>().map(f64::from),
        _ => number.parse::<f64>(),
    };
    let value = parsed.map_err(|_| invalid(text, ty))?;
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    if (value == 0.0 || value.is_infinite()) && mantissa.contains(|c: char| matches!(c, '1'..='9'))
    {
        let message = format!("\"{number}\" is out of range for type {ty}");
        return Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, message));
    }
    Ok(value)
}

/// Rounds to a `real`.
pub(super) fn narrow(value: f64) -> Result<f32> {
    let narrowed = value as f32;
    let problem = if narrowed.is_infinite() && value.is_finite() {
        "overflow"
    } else if narrowed == 0.0 && value != 0.0 {
        "underflow"
    } else {
        return Ok(narrowed);
    };
    Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, format!("value out of range: {problem}")))
}

/// With `extra_digits` above zero, the shortest text that is exact; else a rounded one.
pub(super) fn text(value: f64, ty: &Type, extra_digits: i8) -> String {
    let mut out = String::new();
    push(value, ty, extra_digits, &mut out);
    out
}

/// Appends the float's [`text`].
pub(super) fn push(value: f64, ty: &Type, extra_digits: i8, out: &mut String) {
    let single = *ty == Type::Float4;
    let value = if single { f64::from(value as f32) } else { value };
    if value.is_nan() {
        out.push_str("NaN");
        return;
    }
    if value.is_sign_negative() {
        out.push('-');
    }
    let size = value.abs();
    if size.is_infinite() {
        out.push_str("Infinity");
    } else if size == 0.0 {
        out.push('0');
    } else if extra_digits <= 0 {
        let count = (i32::from(extra_digits) + if single { 6 } else { 15 }).max(1);
        rounded(size, count).push(count, out);
    } else if single {
        let bits = u64::from((size as f32).to_bits());
        shortest(size as f32, Binary::new(bits, 23, 127), out).push(6, out);
    } else {
        shortest(size, Binary::new(size.to_bits(), 52, 1023), out).push(15, out);
    }
}

/// A positive float as `mantissa * 2^exponent`, where its neighbours' mantissas differ by one.
#[derive(Clone, Copy)]
struct Binary {
    mantissa: u64,
    exponent: i32,
}

impl Binary {
    fn new(bits: u64, width: i32, bias: i32) -> Self {
        let biased = (bits >> width) as i32;
        let implied = u64::from(biased > 0) << width;
        let fraction = bits & ((1_u64 << width) - 1);
        Self { mantissa: implied | fraction, exponent: biased.max(1) - bias - width }
    }
}

/// A positive number as `digits * 10^exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// Reads what `{:e}` printed.
    fn read(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let mut decimal = Self { digits: 0, exponent: exponent.parse::<i32>().unwrap_or(0) + 1 };
        for digit in mantissa.chars().filter_map(|c| c.to_digit(10)) {
            decimal.digits = decimal.digits * 10 + u64::from(digit);
            decimal.exponent -= 1;
        }
        decimal
    }

    /// Whether it lies exactly halfway between the float and one of its neighbours.
    fn is_midpoint(self, float: Binary) -> bool {
        let twos = self.digits.trailing_zeros();
        let odd = u32::try_from(self.exponent)
            .ok()
            .and_then(|exponent| 5_u64.checked_pow(exponent))
            .and_then(|fives| fives.checked_mul(self.digits.checked_shr(twos)?));
        twos as i32 + self.exponent + 1 == float.exponent
            && odd.is_some_and(|odd| odd.abs_diff(2 * float.mantissa) == 1)
    }

    /// Prints it in full if it is at least 0.0001 and below `10^limit`, else with an exponent.
    fn push(self, limit: i32, out: &mut String) {
        let length = self.digits.checked_ilog10().unwrap_or(0) as i32 + 1;
        let magnitude = length - 1 + self.exponent;
        let plain = (-4..limit).contains(&magnitude);
        let point = if plain { magnitude + 1 } else { 1 };
        let zeros = |count: i32| (0..count).map(|_| '0');
        if point <= 0 {
            out.push_str("0.");
            out.extend(zeros(-point));
        }
        let start = out.len();
        push_padded(self.digits, 1, out);
        if (1..length).contains(&point) {
            out.insert(start + point as usize, '.');
        }
        if plain {
            out.extend(zeros(self.exponent));
        } else {
            let _ = write!(out, "e{magnitude:+03}");
        }
    }
}

/// A positive number to `count` significant digits, without the zeros at their end.
fn rounded(value: f64, count: i32) -> Decimal {
    let precision = count as usize - 1;
    let mut decimal = Decimal::read(&format!("{value:.precision$e}"));
    while decimal.digits >= 10 && decimal.digits.is_multiple_of(10) {
        decimal = Decimal { digits: decimal.digits / 10, exponent: decimal.exponent + 1 };
    }
    decimal
}

/// The fewest digits that read back as the float. Rust's choice differs from Postgres's in two
/// cases: Postgres breaks a tie towards an even digit, and never prints a midpoint (`1e23`).
/// It works at the end of `room`, which it leaves as it was.
fn shortest<F: LowerExp + FromStr + PartialEq>(
    value: F,
    float: Binary,
    room: &mut String,
) -> Decimal {
    let start = room.len();
    let _ = write!(room, "{value:e}");
    let first = Decimal::read(room.get(start..).unwrap_or_default());
    room.truncate(start);
    let is_tie = float.exponent + float.mantissa.trailing_zeros() as i32 + 1 == first.exponent;
    if !is_tie && !first.is_midpoint(float) {
        return first;
    }
    let nearest = |precision: usize| {
        let text = format!("{value:.precision$e}");
        text.parse::<F>().is_ok_and(|read| read == value).then(|| Decimal::read(&text))
    };
    // At a power of two the even digit may belong to the closer neighbour below.
    let least = first.digits.checked_ilog10().unwrap_or(0) as usize;
    let mut choices =
        nearest(least).into_iter().chain([first]).chain((least + 1..17).filter_map(nearest));
    choices.find(|decimal| !decimal.is_midpoint(float)).unwrap_or(first)
}
