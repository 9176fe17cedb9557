//! Mathematical functions.

use std::f64::consts::PI;

use bigdecimal::num_bigint::Sign;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::arguments::{Arguments, check_comparable, counted};
use super::arithmetic::{checked_float, name, places, with_places};
use super::call::BatchKernel::{OfFloat, Rounding};
use super::call::Call;
use super::decimal;
use super::table::Kind::{Array, Element, Float8, Int4, Numeric};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, fit_integer};

const RADIANS_PER_DEGREE: f64 = PI / 180.0;
/// No numeric in a plan has a digit this far from its point.
pub(super) const MAX_PLACES: i64 = 100;

pub(super) const OVERLOADS: &[Overload] = &[
    safe("ceil ceiling", &[Float8], Float8, |args, _| float(args, f64::ceil)).batch(OfFloat),
    safe("floor", &[Float8], Float8, |args, _| float(args, f64::floor)).batch(OfFloat),
    safe("round", &[Float8], Float8, |args, _| float(args, f64::round_ties_even)).batch(OfFloat),
    safe("trunc", &[Float8], Float8, |args, _| float(args, f64::trunc)).batch(OfFloat),
    safe("sign", &[Float8], Float8, |args, _| float(args, float_sign)).batch(OfFloat),
    fallible("ceil ceiling floor round trunc", &[Numeric], Numeric, rounded)
        .digits(whole_digits)
        .batch(Rounding),
    fallible("round trunc", &[Numeric, Int4], Numeric, rounded).batch(Rounding),
    safe("sign", &[Numeric], Numeric, sign).digits(|_| Type::numeric(1, 0)),
    fallible("|/ sqrt", &[Float8], Float8, sqrt).batch(OfFloat),
    fallible("||/ cbrt", &[Float8], Float8, |args, _| float(args, f64::cbrt)),
    fallible("exp", &[Float8], Float8, exp).batch(OfFloat),
    fallible("ln", &[Float8], Float8, |args, _| logarithm(args, f64::ln)).batch(OfFloat),
    fallible("log log10", &[Float8], Float8, |args, _| logarithm(args, f64::log10)).batch(OfFloat),
    fallible("^ power pow", &[Float8, Float8], Float8, power),
    fallible("sqrt", &[Numeric], Numeric, |args, _| numeric(args, decimal::sqrt)),
    fallible("exp", &[Numeric], Numeric, |args, _| numeric(args, decimal::exp)),
    fallible("ln", &[Numeric], Numeric, |args, _| numeric(args, decimal::ln)),
    fallible("log log10", &[Numeric], Numeric, |args, _| {
        decimal::log(&BigDecimal::from(10), args.numeric(0)?).map(Value::Numeric)
    }),
    fallible("log", &[Numeric, Numeric], Numeric, |args, _| {
        decimal::log(args.numeric(0)?, args.numeric(1)?).map(Value::Numeric)
    }),
    fallible("^ power pow", &[Numeric, Numeric], Numeric, |args, _| {
        decimal::power(args.numeric(0)?, args.numeric(1)?).map(Value::Numeric)
    }),
    safe("pi", &[], Float8, |_, _| Ok(Value::Float(PI))),
    fallible("degrees", &[Float8], Float8, |args, _| angle(args, |x| x / RADIANS_PER_DEGREE)),
    fallible("radians", &[Float8], Float8, |args, _| angle(args, |x| x * RADIANS_PER_DEGREE)),
    fallible("sin", &[Float8], Float8, |args, _| partial(args, f64::sin)),
    fallible("cos", &[Float8], Float8, |args, _| partial(args, f64::cos)),
    fallible("tan", &[Float8], Float8, |args, _| partial(args, f64::tan)),
    fallible("cot", &[Float8], Float8, |args, _| partial(args, |x| 1.0 / x.tan())),
    fallible("asin", &[Float8], Float8, |args, _| partial(args, f64::asin)),
    fallible("acos", &[Float8], Float8, |args, _| partial(args, f64::acos)),
    fallible("atan", &[Float8], Float8, |args, _| float(args, f64::atan)),
    fallible("sinh", &[Float8], Float8, |args, _| float(args, f64::sinh)),
    fallible("cosh", &[Float8], Float8, |args, _| float(args, f64::cosh)),
    fallible("tanh", &[Float8], Float8, |args, _| float(args, f64::tanh)),
    fallible("atan2", &[Float8, Float8], Float8, |args, _| {
        Ok(Value::Float(args.float(0)?.atan2(args.float(1)?)))
    }),
    fallible("width_bucket", &[Float8, Float8, Float8, Int4], Int4, float_bucket),
    fallible("width_bucket", &[Numeric, Numeric, Numeric, Int4], Int4, numeric_bucket),
    fallible("width_bucket", &[Element, Array], Int4, listed_bucket),
    safe("random", &[], Float8, |_, _| Ok(Value::Float(rand::random::<f64>()))).volatile(),
];

fn float(args: &[Value], function: fn(f64) -> f64) -> Result<Value> {
    Ok(Value::Float(function(args.float(0)?)))
}

fn numeric(args: &[Value], function: fn(&BigDecimal) -> Result<BigDecimal>) -> Result<Value> {
    function(args.numeric(0)?).map(Value::Numeric)
}

/// Unlike `signum`, it is 0 for both zeros and for NaN.
fn float_sign(value: f64) -> f64 {
    f64::from(i8::from(value > 0.0) - i8::from(value < 0.0))
}

fn sign(args: &[Value], _: &Call) -> Result<Value> {
    let sign: i32 = match args.numeric(0)?.sign() {
        Sign::Minus => -1,
        Sign::NoSign => 0,
        Sign::Plus => 1,
    };
    Ok(Value::Numeric(BigDecimal::from(sign)))
}

/// The type of a number rounded to a whole one. Rounding up can add a digit.
fn whole_digits(types: &[Type]) -> Type {
    with_places(types.first().and_then(places).map_or(38, |(whole, _)| whole + 1), 0)
}

pub(super) fn rounding_mode(call: &Call) -> RoundingMode {
    match name(call) {
        "ceil" | "ceiling" => RoundingMode::Ceiling,
        "floor" => RoundingMode::Floor,
        "trunc" => RoundingMode::Down,
        _ => RoundingMode::HalfUp,
    }
}

fn rounded(args: &[Value], call: &Call) -> Result<Value> {
    let mode = rounding_mode(call);
    let places = args.optional_int(1).unwrap_or(0).clamp(-MAX_PLACES, MAX_PLACES);
    Ok(Value::Numeric(args.numeric(0)?.with_scale_round(places, mode).with_scale(places.max(0))))
}

fn sqrt(args: &[Value], _: &Call) -> Result<Value> {
    let value = args.float(0)?;
    if value < 0.0 { Err(decimal::negative_root()) } else { Ok(Value::Float(value.sqrt())) }
}

fn exp(args: &[Value], _: &Call) -> Result<Value> {
    let exponent = args.float(0)?;
    checked_float(exponent.exp(), exponent.is_infinite(), exponent.is_infinite())
}

fn logarithm(args: &[Value], function: fn(f64) -> f64) -> Result<Value> {
    let value = args.float(0)?;
    decimal::check_logarithm(value == 0.0, value < 0.0)?;
    Ok(Value::Float(function(value)))
}

fn power(args: &[Value], _: &Call) -> Result<Value> {
    let (base, exponent) = (args.float(0)?, args.float(1)?);
    let is_fraction = exponent.floor() < exponent;
    decimal::check_power(base == 0.0 && exponent < 0.0, base < 0.0 && is_fraction)?;
    let unbounded = base.is_infinite() || exponent.is_infinite();
    checked_float(base.powf(exponent), unbounded, unbounded || base == 0.0)
}

fn angle(args: &[Value], convert: fn(f64) -> f64) -> Result<Value> {
    let value = args.float(0)?;
    checked_float(convert(value), value.is_infinite(), value == 0.0)
}

/// A function that answers NaN outside its domain, where Postgres raises an error.
pub(super) fn partial(args: &[Value], function: fn(f64) -> f64) -> Result<Value> {
    let value = args.float(0)?;
    let result = function(value);
    if result.is_nan() && !value.is_nan() {
        return Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, "input is out of range"));
    }
    Ok(Value::Float(result))
}

fn invalid_bucket(message: &str) -> SqlError {
    SqlError::new(SqlState::from_bytes(b"2201G").unwrap_or(SqlState::DATA_EXCEPTION), message)
}

/// `width_bucket`, where `within` counts the whole buckets before an operand between the bounds.
fn bucket(args: &[Value], within: impl Fn(i64) -> Result<i64>) -> Result<Value> {
    let (operand, start, end) = (args.value(0)?, args.value(1)?, args.value(2)?);
    let count = args.int(3)?;
    if count <= 0 {
        return Err(invalid_bucket("count must be greater than zero"));
    }
    let direction = start.compare(end);
    if direction.is_eq() {
        return Err(invalid_bucket("lower bound cannot equal upper bound"));
    }
    let before = if operand.compare(start) == direction {
        -1
    } else if operand.compare(end) == direction {
        within(count)?
    } else {
        count
    };
    fit_integer(i128::from(before) + 1, &Type::Int4)
}

fn float_bucket(args: &[Value], _: &Call) -> Result<Value> {
    let (operand, start, end) = (args.float(0)?, args.float(1)?, args.float(2)?);
    if operand.is_nan() || !start.is_finite() || !end.is_finite() {
        return Err(invalid_bucket("the operand cannot be NaN, and the bounds must be finite"));
    }
    bucket(args, |count| {
        let before = count as f64 * (operand - start) / (end - start);
        if before.is_finite() && (end - start).is_finite() {
            Ok(before as i64)
        } else {
            Err(SqlError::unsupported("width_bucket over so wide a range"))
        }
    })
}

fn numeric_bucket(args: &[Value], _: &Call) -> Result<Value> {
    let (operand, start, end) = (args.numeric(0)?, args.numeric(1)?, args.numeric(2)?);
    bucket(args, |count| {
        let stretched = (operand - start) * BigDecimal::from(count);
        Ok(decimal::truncated_quotient(&stretched, &(end - start), 0)?.to_i64().unwrap_or(count))
    })
}

/// How many of the sorted lower bounds the operand has reached.
fn listed_bucket(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let (operand, bounds) = (args.value(0)?, args.items(1)?);
    if bounds.iter().any(Value::is_null) {
        let message = "thresholds array must not contain NULLs";
        return Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, message));
    }
    if !bounds.is_sorted_by(|low, high| low.compare(high).is_le()) {
        return Err(SqlError::unsupported("width_bucket with thresholds that are out of order"));
    }
    Ok(counted(bounds.partition_point(|bound| bound.compare(operand).is_le())))
}
