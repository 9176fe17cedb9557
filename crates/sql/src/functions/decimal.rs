//! The numeric operations that have no exact answer, each rounded where Postgres rounds it:
//! to about 16 significant digits, and to no fewer places than its arguments have.

use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use super::arguments::division_by_zero;
use crate::error::{Result, SqlError, SqlState};

const SIGNIFICANT_DIGITS: i64 = 16;
/// The places that a plan keeps of a numeric without digits.
const KEPT_PLACES: i64 = 36;
/// Series are summed to so many more places than are kept that their error cannot show.
const WORKING_PLACES: i64 = 160;
/// e to any larger power has more digits than a plan keeps.
const MAX_EXPONENT: f64 = 100.0;
/// Whole powers up to this one are multiplied out.
const MAX_EXACT_POWER: u32 = 64;

/// The digits that Postgres prints after the point.
pub(super) fn scale(value: &BigDecimal) -> i64 {
    value.fractional_digit_count().max(0)
}

/// Rounds halves away from zero.
pub(super) fn round(value: &BigDecimal, places: i64) -> BigDecimal {
    value.with_scale_round(places, RoundingMode::HalfUp)
}

/// The value times ten to the `places`, without its fraction.
fn scaled(value: &BigDecimal, places: i64) -> BigInt {
    value.with_scale(places).into_bigint_and_exponent().0
}

fn approximate(value: &BigDecimal) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

/// The position and value of the first digit in base 10,000, in which Postgres stores numerics.
fn leading_group(value: &BigDecimal) -> (i64, BigInt) {
    if value.is_zero() {
        return (0, BigInt::zero());
    }
    let weight = value.order_of_magnitude().div_euclid(4);
    (weight, scaled(&value.abs(), -4 * weight))
}

/// The places of a result that has about `magnitude` digits before its point.
fn result_scale(magnitude: i64, arguments: &[&BigDecimal]) -> i64 {
    arguments.iter().copied().map(scale).fold(SIGNIFICANT_DIGITS - magnitude, i64::max)
}

pub(super) fn truncated_quotient(
    dividend: &BigDecimal,
    divisor: &BigDecimal,
    places: i64,
) -> Result<BigDecimal> {
    if divisor.is_zero() {
        return Err(division_by_zero());
    }
    let shift = scale(divisor);
    Ok(BigDecimal::new(scaled(dividend, places + shift) / scaled(divisor, shift), places))
}

fn rounded_quotient(
    dividend: &BigDecimal,
    divisor: &BigDecimal,
    places: i64,
) -> Result<BigDecimal> {
    Ok(round(&truncated_quotient(dividend, divisor, places + 1)?, places))
}

pub(super) fn divide(dividend: &BigDecimal, divisor: &BigDecimal) -> Result<BigDecimal> {
    let least = scale(dividend).max(scale(divisor));
    let places = quotient_scale(leading_group(dividend), leading_group(divisor), least);
    rounded_quotient(dividend, divisor, places)
}

/// The places of a quotient, from its operands' leading groups and the greater of their scales.
pub(super) fn quotient_scale<G: Ord>(above: (i64, G), below: (i64, G), least: i64) -> i64 {
    let weight = above.0 - below.0 - i64::from(above.1 <= below.1);
    least.max(SIGNIFICANT_DIGITS - 4 * weight)
}

pub(super) fn negative_root() -> SqlError {
    SqlError::new(SqlState::INVALID_POWER_ARGUMENT, "cannot take square root of a negative number")
}

pub(super) fn rounded_root(value: &BigDecimal, places: i64) -> Result<BigDecimal> {
    if value.sign() == Sign::Minus {
        return Err(negative_root());
    }
    Ok(round(&BigDecimal::new(scaled(value, 2 * (places + 1)).sqrt(), places + 1), places))
}

pub(super) fn sqrt(value: &BigDecimal) -> Result<BigDecimal> {
    let places = result_scale(2 * leading_group(value).0 + 1, &[value]);
    finish(&rounded_root(value, places)?, places)
}

pub(super) fn exp(exponent: &BigDecimal) -> Result<BigDecimal> {
    let result = precise_exp(exponent)?;
    finish(&result, result_scale(exp_magnitude(exponent), &[exponent]))
}

pub(super) fn ln(value: &BigDecimal) -> Result<BigDecimal> {
    let result = precise_ln(value)?;
    finish(&result, result_scale(ln_magnitude(value), &[value]))
}

pub(super) fn log(base: &BigDecimal, value: &BigDecimal) -> Result<BigDecimal> {
    let (below, above) = (precise_ln(base)?, precise_ln(value)?);
    let places = result_scale(ln_magnitude(value) - ln_magnitude(base), &[base, value]);
    finish(&truncated_quotient(&above, &below, WORKING_PLACES)?, places)
}

/// Refuses the powers that have no real value.
pub(super) fn check_power(zero_to_negative: bool, negative_to_fraction: bool) -> Result<()> {
    let message = if zero_to_negative {
        "zero raised to a negative power is undefined"
    } else if negative_to_fraction {
        "a negative number raised to a non-integer power yields a complex result"
    } else {
        return Ok(());
    };
    Err(SqlError::new(SqlState::INVALID_POWER_ARGUMENT, message))
}

pub(super) fn power(base: &BigDecimal, exponent: &BigDecimal) -> Result<BigDecimal> {
    let is_whole = exponent.with_scale(0) == *exponent;
    let negative = base.sign() == Sign::Minus;
    let inverse = exponent.sign() == Sign::Minus;
    check_power(base.is_zero() && inverse, negative && !is_whole)?;
    let whole = scaled(exponent, 0);
    let small = whole.to_i32().filter(|_| is_whole);
    // As in Postgres 15, a whole power gets 16 places whatever its size.
    let whole_places = result_scale(0, &[base]);
    if let Some(times) = small.map(i32::unsigned_abs).filter(|times| *times <= MAX_EXACT_POWER) {
        let digits = BigInt::pow(&scaled(base, scale(base)), times);
        let product = BigDecimal::new(digits, scale(base) * i64::from(times));
        let result = if inverse {
            rounded_quotient(&BigDecimal::from(1), &product, whole_places)?
        } else {
            product
        };
        return finish(&result, whole_places);
    }
    if base.is_zero() {
        return Ok(BigDecimal::zero());
    }
    let logarithm = precise_ln(&base.abs())? * exponent;
    let size = precise_exp(&logarithm)?;
    let places = match small {
        Some(_) => whole_places,
        None => result_scale(exp_magnitude(&logarithm), &[base, exponent]),
    };
    finish(&if negative && whole.bit(0) { -size } else { size }, places)
}

fn exp_magnitude(exponent: &BigDecimal) -> i64 {
    (approximate(exponent) * std::f64::consts::LOG10_E) as i64
}

fn ln_magnitude(value: &BigDecimal) -> i64 {
    let distance = (value - BigDecimal::from(1)).abs();
    if distance.is_zero() {
        0
    } else if distance <= BigDecimal::new(BigInt::from(1), 1) {
        distance.order_of_magnitude()
    } else {
        approximate(value).ln().abs().log10() as i64
    }
}

/// Rounds a result, and refuses one whose digits a plan would lose.
fn finish(result: &BigDecimal, places: i64) -> Result<BigDecimal> {
    // A series can land just short of an exact half: the first rounding puts it back.
    let result = round(&round(result, WORKING_PLACES / 2), places);
    if result.with_scale(KEPT_PLACES) == result { Ok(result) } else { Err(too_many_digits()) }
}

fn too_many_digits() -> SqlError {
    SqlError::unsupported("a numeric result with this many digits on this engine")
        .with_hint("Cast the argument to double precision.")
}

/// Sums the Taylor series of a small fraction of the exponent, then squares its way back.
fn precise_exp(exponent: &BigDecimal) -> Result<BigDecimal> {
    const HALVINGS: u32 = 16;
    if !(-MAX_EXPONENT..=MAX_EXPONENT).contains(&approximate(exponent)) {
        return Err(too_many_digits());
    }
    let one = scaled(&BigDecimal::from(1), WORKING_PLACES);
    let fraction = scaled(exponent, WORKING_PLACES) / BigInt::from(1_u32 << HALVINGS);
    let mut sum = one.clone();
    let mut term = one.clone();
    let mut index = 0_u32;
    while !term.is_zero() {
        index += 1;
        term = &term * &fraction / &one / index;
        sum += &term;
    }
    for _ in 0..HALVINGS {
        sum = &sum * &sum / &one;
    }
    Ok(BigDecimal::new(sum, WORKING_PLACES))
}

pub(super) fn check_logarithm(is_zero: bool, is_negative: bool) -> Result<()> {
    let message = if is_zero {
        "cannot take logarithm of zero"
    } else if is_negative {
        "cannot take logarithm of a negative number"
    } else {
        return Ok(());
    };
    Err(SqlError::new(SqlState::INVALID_LOGARITHM_ARGUMENT, message))
}

/// Halley's method, from a float's guess: each step triples the digits that are right.
fn precise_ln(value: &BigDecimal) -> Result<BigDecimal> {
    check_logarithm(value.is_zero(), value.sign() == Sign::Minus)?;
    if (value - BigDecimal::from(1)).is_zero() {
        return Ok(BigDecimal::zero());
    }
    let mut guess = BigDecimal::new(BigInt::from((approximate(value).ln() * 1e15) as i64), 15);
    for _ in 0..2 {
        let reached = precise_exp(&guess)?;
        guess +=
            truncated_quotient(&(value - &reached).double(), &(value + &reached), WORKING_PLACES)?;
    }
    Ok(guess)
}
