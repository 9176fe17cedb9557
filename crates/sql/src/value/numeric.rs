//! Reading, printing and rounding `numeric`.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::lexical::{invalid, is_digits, is_space};
use super::{Digits, Type};
use crate::error::{Result, SqlError, SqlState};

/// Postgres's limits on the digits before and after the point.
const MAX_WHOLE: i64 = 131_072;
pub(super) const MAX_SCALE: i64 = 16_383;

/// A few bytes of input may not stand for more zeros than this.
const MAX_EXPONENT: u64 = 1000;

pub(super) fn parse(text: &str) -> Result<BigDecimal> {
    let malformed = || invalid(text, &Type::Numeric(None));
    let number = text.trim_matches(is_space);
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
    if ["nan", "inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
        return Err(not_finite());
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if !is_digits(&digits) || !is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent)) {
        return Err(malformed());
    }
    let exponent = i64::from(exponent.parse::<i32>().map_err(|_| too_large())?);
    let scale = fraction.len() as i64 - exponent;
    let significant = digits.trim_start_matches('0');
    if scale > MAX_SCALE {
        return Err(too_large());
    }
    if significant.is_empty() && scale <= 0 {
        return Ok(BigDecimal::zero());
    }
    if significant.len() as i64 - scale > MAX_WHOLE {
        return Err(too_large());
    }
    check_exponent(exponent)?;
    let size = BigInt::parse_bytes(digits.as_bytes(), 10).ok_or_else(malformed)?;
    let value = BigDecimal::new(if number.starts_with('-') { -size } else { size }, scale);
    Ok(if scale < 0 { value.with_scale(0) } else { value })
}

pub(super) fn check_exponent(exponent: i64) -> Result<()> {
    if exponent.unsigned_abs() > MAX_EXPONENT {
        return Err(SqlError::unsupported(format!("a numeric exponent beyond {MAX_EXPONENT}")));
    }
    Ok(())
}

pub(super) fn text(value: &BigDecimal) -> String {
    if value.is_zero() && value.fractional_digit_count() < 0 {
        return "0".to_owned();
    }
    value.to_plain_string()
}

/// Rounds half away from zero to a type's digits, if it has any.
pub(super) fn fit(value: BigDecimal, digits: Option<Digits>) -> Result<BigDecimal> {
    let Some(Digits { precision, scale }) = digits else { return Ok(value) };
    round(value, precision.into(), scale.into())
}

/// Rounds to `numeric(precision, scale)`. The scale may be negative, or more than the precision.
pub(super) fn round(value: BigDecimal, precision: u32, scale: i32) -> Result<BigDecimal> {
    let rounded = if value.fractional_digit_count() == i64::from(scale) {
        value
    } else {
        value.with_scale_round(scale.into(), RoundingMode::HalfUp)
    };
    if rounded.digits() <= u64::from(precision) {
        return Ok(if scale < 0 { rounded.with_scale(0) } else { rounded });
    }
    let limit = match i64::from(precision) - i64::from(scale) {
        0 => "1".to_owned(),
        whole => format!("10^{whole}"),
    };
    let mut error = SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, "numeric field overflow");
    error.detail = Some(format!(
        "A field with precision {precision}, scale {scale} must round to an absolute value \
         less than {limit}."
    ));
    Err(error)
}

/// Keeps the significant digits that the float's type is sure to hold.
pub(super) fn from_float(value: f64, ty: &Type) -> Result<BigDecimal> {
    if !value.is_finite() {
        return Err(not_finite());
    }
    let precision: usize = if *ty == Type::Float4 { 5 } else { 14 };
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text.as_str(), "0"));
    parse(&format!("{}e{exponent}", mantissa.trim_end_matches('0')))
}

pub(super) fn not_finite() -> SqlError {
    SqlError::unsupported("a numeric that is NaN or infinite")
}

pub(super) fn too_large() -> SqlError {
    SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, "value overflows numeric format")
}
