//! Divisors, multiples and factorials, and the scale of a numeric.

use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use super::arguments::{Arguments, argument_type};
use super::call::{Call, Notation};
use super::decimal;
use super::table::Kind::{Each, Int4, Int8, Numeric};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Value, fit_integer};

/// A larger number's factorial has more digits than a plan keeps.
const MAX_FACTORIAL: i64 = 34;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("gcd lcm", &[Each, Each], Each, common).each(&[Int4, Int8, Numeric]),
    fallible("factorial", &[Int8], Numeric, factorial),
    fallible("scale", &[Numeric], Int4, scale),
    fallible("min_scale", &[Numeric], Int4, |args, _| {
        Ok(Value::Int(least_scale(args.numeric(0)?)))
    }),
    fallible("trim_scale", &[Numeric], Numeric, |args, _| {
        let value = args.numeric(0)?;
        Ok(Value::Numeric(value.with_scale(least_scale(value))))
    }),
];

fn least_scale(value: &BigDecimal) -> i64 {
    decimal::scale(&value.normalized())
}

/// A plan does not keep the scale of each value of a numeric that has no fixed digits.
fn scale(_: &[Value], call: &Call) -> Result<Value> {
    let digits = argument_type(call, 0)?.digits();
    digits.map(|digits| Value::Int(digits.scale.into())).ok_or_else(|| {
        SqlError::unsupported("the scale of a numeric without fixed digits on this engine")
            .with_hint("Use min_scale, which ignores trailing zeros.")
    })
}

fn common(args: &[Value], call: &Call) -> Result<Value> {
    let size = |position| match args.optional_int(position) {
        Some(integer) => Ok(BigDecimal::from(integer).abs()),
        None => args.numeric(position).map(BigDecimal::abs),
    };
    let (left, right) = (size(0)?, size(1)?);
    let (mut result, mut remainder) = (left.clone(), right.clone());
    while !remainder.is_zero() {
        crate::stop::step()?;
        let next = &result - decimal::truncated_quotient(&result, &remainder, 0)? * &remainder;
        result = std::mem::replace(&mut remainder, next);
    }
    if call.notation == Notation::Function("lcm") && !result.is_zero() {
        result = decimal::truncated_quotient(&left, &result, 0)? * &right;
    }
    if call.returns.is_integer() {
        return fit_integer(result.to_i128().unwrap_or(i128::MAX), &call.returns);
    }
    Ok(Value::Numeric(result.with_scale(decimal::scale(&left).max(decimal::scale(&right)))))
}

fn factorial(args: &[Value], _: &Call) -> Result<Value> {
    match args.int(0)? {
        ..0 => Err(SqlError::new(
            SqlState::NUMERIC_OUT_OF_RANGE,
            "factorial of a negative number is undefined",
        )),
        count @ 0..=MAX_FACTORIAL => {
            let factors = (1..=count).map(BigDecimal::from);
            Ok(Value::Numeric(factors.fold(BigDecimal::from(1), |product, next| product * next)))
        }
        _ => Err(SqlError::unsupported(format_args!(
            "the factorial of a number over {MAX_FACTORIAL} on this engine"
        ))),
    }
}
