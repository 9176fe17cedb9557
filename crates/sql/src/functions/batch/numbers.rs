//! Arithmetic and rounding.

use datafusion_common::arrow::array::{Array, ArrayRef, Datum};
use datafusion_common::arrow::compute::kernels::numeric;

use super::results::Batch;
use crate::functions::arithmetic::{float_result, name};
use crate::functions::decimal::quotient_scale;
use crate::functions::math::{MAX_PLACES, rounding_mode};
use crate::value::{Cells, Scaled, Type, Value};

/// An operand for one of Arrow's own kernels.
struct Operand<'a>(&'a dyn Array, bool);

impl Datum for Operand<'_> {
    fn get(&self) -> (&dyn Array, bool) {
        (self.0, self.1)
    }
}

pub(super) fn arithmetic(batch: &Batch<'_>) -> Option<ArrayRef> {
    let call = batch.call;
    match (batch.arguments, &call.returns) {
        ([only], _) => signed(batch, only),
        ([left, right], Type::Float4 | Type::Float8) => {
            batch.floats(|row| float_result(left.float(row)?, right.float(row)?, call).ok())
        }
        ([left, right], Type::Numeric(_)) => {
            in_128_bits(batch, left, right).or_else(|| in_256_bits(batch, left, right))
        }
        ([left, right], _) => integers(batch, left, right),
        _ => None,
    }
}

/// `-` or `abs`.
fn signed(batch: &Batch<'_>, only: &Cells<'_>) -> Option<ArrayRef> {
    let negates = name(batch.call) == "-";
    if batch.call.returns.is_integer() {
        let change = if negates { i64::checked_neg } else { i64::checked_abs };
        return batch.integers(|row| change(only.int(row)?));
    }
    batch.numerics(|row| {
        let number = only.scaled(row)?;
        if negates || number.digits.is_negative() { number.negated() } else { Some(number) }
    })
}

fn integers(batch: &Batch<'_>, left: &Cells<'_>, right: &Cells<'_>) -> Option<ArrayRef> {
    let left = Operand(left.array(), left.is_constant());
    let right = Operand(right.array(), right.is_constant());
    let result = match name(batch.call) {
        "+" => numeric::add(&left, &right),
        "-" => numeric::sub(&left, &right),
        "*" => numeric::mul(&left, &right),
        "/" => numeric::div(&left, &right),
        "%" | "mod" => numeric::rem(&left, &right),
        _ => return None,
    };
    result.ok().filter(|result| *result.data_type() == batch.call.returns.arrow())
}

/// Most factors have 64 bits, and then the product is one instruction that cannot overflow.
#[inline]
pub(super) fn product(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left).wrapping_mul(right.into())),
        _ => left.checked_mul(right),
    }
}

/// What brings the digits of a column with a fixed scale to `scale`, if that is no smaller.
pub(super) fn factor(cells: &Cells<'_>, scale: u8) -> Option<i128> {
    10_i128.checked_pow(u32::try_from(i32::from(scale) - cells.fixed_scale()?).ok()?)
}

/// `+`, `-` or `*` of numerics with fixed digits, where nothing is rounded.
fn in_128_bits(batch: &Batch<'_>, left: &Cells<'_>, right: &Cells<'_>) -> Option<ArrayRef> {
    let scale = batch.call.returns.digits()?.scale;
    let sign = match name(batch.call) {
        "*" if left.fixed_scale()? + right.fixed_scale()? == i32::from(scale) => {
            return batch.fixed(|row| product(left.fixed(row)?, right.fixed(row)?));
        }
        "+" => 1,
        "-" => -1,
        _ => return None,
    };
    let (left_factor, right_factor) = (factor(left, scale)?, factor(right, scale)? * sign);
    batch.fixed(|row| {
        let first = product(left.fixed(row)?, left_factor)?;
        first.checked_add(product(right.fixed(row)?, right_factor)?)
    })
}

fn in_256_bits(batch: &Batch<'_>, left: &Cells<'_>, right: &Cells<'_>) -> Option<ArrayRef> {
    match name(batch.call) {
        "+" => batch.numerics(|row| left.scaled(row)?.plus(right.scaled(row)?)),
        "-" => batch.numerics(|row| left.scaled(row)?.plus(right.scaled(row)?.negated()?)),
        "*" => batch.numerics(|row| left.numeric(row)?.times(right.numeric(row)?)),
        "/" => batch.numerics(|row| divided(left.numeric(row)?, right.numeric(row)?)),
        _ => None,
    }
}

fn divided(dividend: Scaled, divisor: Scaled) -> Option<Scaled> {
    let least = i64::from(dividend.scale.max(divisor.scale));
    let scale = quotient_scale(dividend.leading_group()?, divisor.leading_group()?, least);
    dividend.over(divisor, i32::try_from(scale).ok()?)
}

pub(super) fn rounding(batch: &Batch<'_>) -> Option<ArrayRef> {
    let mode = rounding_mode(batch.call);
    let (numbers, places) = (batch.arguments.first()?, batch.arguments.get(1));
    batch.numerics(|row| {
        let number = numbers.scaled(row)?;
        let places = places.map_or(Some(0), |places| places.int(row))?;
        let scale = number.scale.min(places.clamp(-MAX_PLACES, MAX_PLACES) as i32);
        Some(Scaled { digits: number.at_scale(scale, mode)?, scale })
    })
}

/// Such a row kernel allocates nothing, so it serves as it is.
pub(super) fn of_float(batch: &Batch<'_>) -> Option<ArrayRef> {
    let [only] = batch.arguments else { return None };
    batch.floats(|row| match (batch.call.row)(&[Value::Float(only.float(row)?)], batch.call) {
        Ok(Value::Float(result)) => Some(result),
        _ => None,
    })
}
