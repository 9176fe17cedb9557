//! The operators on integers, floats and numerics.

use bigdecimal::BigDecimal;

use super::arguments::{Arguments, division_by_zero, unchanged};
use super::call::BatchKernel::{Arithmetic, OfFloat};
use super::call::{Call, Notation, mistyped};
use super::decimal;
use super::table::Kind::{Each, Float4, Float8, Int4, Numeric};
use super::table::{FLOATS, INTEGERS, Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Digits, Type, Value, fit_integer};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("+ - * / % mod", &[Each, Each], Each, integers).each(INTEGERS).batch(Arithmetic),
    fallible("+ - * /", &[Each, Each], Each, floats).each(FLOATS).batch(Arithmetic),
    // These two are why `real` with an integer or a numeric gives `double precision`.
    fallible("+ - * /", &[Float4, Float8], Float8, floats).batch(Arithmetic),
    fallible("+ - * /", &[Float8, Float4], Float8, floats).batch(Arithmetic),
    fallible("+ -", &[Numeric, Numeric], Numeric, numerics).digits(sum_digits).batch(Arithmetic),
    fallible("*", &[Numeric, Numeric], Numeric, numerics).digits(product_digits).batch(Arithmetic),
    fallible("% mod", &[Numeric, Numeric], Numeric, numerics).digits(remainder_digits),
    fallible("/ div", &[Numeric, Numeric], Numeric, numerics).batch(Arithmetic),
    safe("+", &[Each], Each, unchanged).each(INTEGERS),
    safe("+", &[Each], Each, unchanged).each(FLOATS),
    safe("+", &[Numeric], Numeric, unchanged).digits(same_digits),
    fallible("-", &[Each], Each, negate).each(INTEGERS).batch(Arithmetic),
    safe("-", &[Each], Each, negate).each(FLOATS).batch(OfFloat),
    safe("-", &[Numeric], Numeric, negate).digits(same_digits).batch(Arithmetic),
    fallible("@ abs", &[Each], Each, absolute).each(INTEGERS).batch(Arithmetic),
    safe("@ abs", &[Each], Each, absolute).each(FLOATS).batch(OfFloat),
    safe("@ abs", &[Numeric], Numeric, absolute).digits(same_digits).batch(Arithmetic),
    safe("& | #", &[Each, Each], Each, integers).each(INTEGERS),
    safe("<< >>", &[Each, Int4], Each, shift).each(INTEGERS),
    safe("~", &[Each], Each, |args, _| Ok(Value::Int(!args.int(0)?))).each(INTEGERS),
];

/// The function's name or the operator's symbol.
pub(super) fn name(call: &Call) -> &'static str {
    match call.notation {
        Notation::Operator(name) | Notation::Function(name) => name,
        _ => "",
    }
}

fn integers(args: &[Value], call: &Call) -> Result<Value> {
    let (left, right) = (i128::from(args.int(0)?), i128::from(args.int(1)?));
    let result = match name(call) {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left.checked_div(right).ok_or_else(division_by_zero)?,
        "%" | "mod" => left.checked_rem(right).ok_or_else(division_by_zero)?,
        "&" => left & right,
        "|" => left | right,
        "#" => left ^ right,
        _ => return Err(mistyped(call)),
    };
    fit_integer(result, &call.returns)
}

/// Postgres shifts as the processor does: by the count modulo 32, or 64 for a `bigint`.
fn shift(args: &[Value], call: &Call) -> Result<Value> {
    let value = args.int(0)?;
    let count = args.int(1)?;
    let count = count & if call.returns == Type::Int8 { 63 } else { 31 };
    let shifted = if name(call) == "<<" { value << count } else { value >> count };
    Ok(Value::Int(match call.returns {
        Type::Int2 => i64::from(shifted as i16),
        Type::Int4 => i64::from(shifted as i32),
        _ => shifted,
    }))
}

fn floats(args: &[Value], call: &Call) -> Result<Value> {
    float_result(args.float(0)?, args.float(1)?, call).map(Value::Float)
}

#[inline]
pub(super) fn float_result(left: f64, right: f64, call: &Call) -> Result<f64> {
    let (result, may_vanish) = match name(call) {
        "+" => (left + right, true),
        "-" => (left - right, true),
        "*" => (left * right, left == 0.0 || right == 0.0),
        "/" if right == 0.0 && !left.is_nan() => return Err(division_by_zero()),
        "/" => (left / right, left == 0.0 || right.is_infinite()),
        _ => return Err(mistyped(call)),
    };
    let result = if call.returns == Type::Float4 { f64::from(result as f32) } else { result };
    accounted_for(result, left.is_infinite() || right.is_infinite(), may_vanish)
}

/// An infinity or a zero is an error unless the arguments account for it.
pub(super) fn checked_float(result: f64, may_be_infinite: bool, may_vanish: bool) -> Result<Value> {
    accounted_for(result, may_be_infinite, may_vanish).map(Value::Float)
}

#[inline]
fn accounted_for(result: f64, may_be_infinite: bool, may_vanish: bool) -> Result<f64> {
    let problem = if result.is_infinite() && !may_be_infinite {
        "overflow"
    } else if result == 0.0 && !may_vanish {
        "underflow"
    } else {
        return Ok(result);
    };
    Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, format!("value out of range: {problem}")))
}

fn numerics(args: &[Value], call: &Call) -> Result<Value> {
    let (left, right) = (args.numeric(0)?, args.numeric(1)?);
    let result: BigDecimal = match name(call) {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => decimal::divide(left, right)?,
        "div" => decimal::truncated_quotient(left, right, 0)?,
        "%" | "mod" => left - decimal::truncated_quotient(left, right, 0)? * right,
        _ => return Err(mistyped(call)),
    };
    Ok(Value::Numeric(result))
}

fn negate(args: &[Value], call: &Call) -> Result<Value> {
    match args {
        [Value::Int(value)] => fit_integer(-i128::from(*value), &call.returns),
        [Value::Float(value)] => Ok(Value::Float(-*value)),
        [Value::Numeric(value)] => Ok(Value::Numeric(-value.clone())),
        _ => Err(mistyped(call)),
    }
}

fn absolute(args: &[Value], call: &Call) -> Result<Value> {
    match args {
        [Value::Int(value)] => fit_integer(i128::from(*value).abs(), &call.returns),
        [Value::Float(value)] => Ok(Value::Float(value.abs())),
        [Value::Numeric(value)] => Ok(Value::Numeric(value.abs())),
        _ => Err(mistyped(call)),
    }
}

/// The digits before and after the point.
pub(super) fn places(ty: &Type) -> Option<(u32, u32)> {
    let Digits { precision, scale } = ty.digits()?;
    Some((u32::from(precision.saturating_sub(scale)), u32::from(scale)))
}

/// Past 38 digits a modest scale is kept, so that it still prints, at the price of an error for
/// the values that really need the room.
pub(super) fn with_places(whole: u32, scale: u32) -> Type {
    Type::numeric(if scale <= 18 { whole.min(38 - scale) } else { whole }, scale)
}

fn both_places(types: &[Type]) -> Option<((u32, u32), (u32, u32))> {
    let [left, right] = types else { return None };
    places(left).zip(places(right))
}

fn sum_digits(types: &[Type]) -> Type {
    both_places(types).map_or(Type::Numeric(None), |(left, right)| {
        with_places(left.0.max(right.0) + 1, left.1.max(right.1))
    })
}

fn product_digits(types: &[Type]) -> Type {
    both_places(types).map_or(Type::Numeric(None), |(left, right)| {
        with_places(left.0 + right.0, left.1 + right.1)
    })
}

fn remainder_digits(types: &[Type]) -> Type {
    both_places(types).map_or(Type::Numeric(None), |(left, right)| {
        with_places(left.0.min(right.0), left.1.max(right.1))
    })
}

fn same_digits(types: &[Type]) -> Type {
    Type::Numeric(types.first().and_then(Type::digits))
}
