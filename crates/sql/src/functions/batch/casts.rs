//! Casts among numbers, among dates and timestamps, and from those to text.

use std::sync::Arc;

use bigdecimal::RoundingMode;
use datafusion_common::arrow::array::{ArrayRef, AsArray};
use datafusion_common::arrow::compute::{CastOptions, cast_with_options};
use datafusion_common::arrow::datatypes::{
    Decimal128Type, Decimal256Type, TimestampMicrosecondType, i256,
};

use super::numbers::{factor, product};
use super::results::Batch;
use crate::functions::intervals::DAY;
use crate::value::{Cells, Conventions, Digits, FREE_DIGITS, Scaled, Type};

pub(super) fn conversion(batch: &Batch<'_>) -> Option<ArrayRef> {
    let [input] = batch.arguments else { return None };
    let (from, to) = (input.ty(), &batch.call.returns);
    let is_exact = from.is_number() && !from.is_float();
    match to {
        Type::Text | Type::Varchar => {
            batch.check_length()?;
            let conventions = batch.call.conventions();
            batch.texts(|row, out| push_as_text(input, row, conventions, out))
        }
        _ if from.is_integer() && (to.is_integer() || to.is_float()) => by_arrow(batch),
        _ if from.is_float() && to.is_float() => batch.floats(|row| input.float(row)),
        Type::Float8 if is_exact => {
            let mut room = String::new();
            batch.floats(|row| nearest_float(input.numeric(row)?, &mut room))
        }
        Type::Numeric(digits) if is_exact => {
            widened(batch, input, *digits).or_else(|| batch.numerics(|row| input.scaled(row)))
        }
        _ if is_exact && to.is_integer() => batch.integers(|row| {
            i64::try_from(input.scaled(row)?.at_scale(0, RoundingMode::HalfUp)?.to_i128()?).ok()
        }),
        Type::Timestamp if *from == Type::Date => {
            batch.natives::<TimestampMicrosecondType>(|row| Some(i64::from(input.day(row)?) * DAY))
        }
        Type::Date | Type::Timestamp | Type::TimestampTz if from != to => rezoned(batch, input),
        _ => None,
    }
}

/// A cast that means the same to Arrow.
pub(super) fn by_arrow(batch: &Batch<'_>) -> Option<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(batch.arguments.first()?.array(), &batch.call.returns.arrow(), &options).ok()
}

/// Appends a cell's cast to text, which for some types is not how it prints.
pub(super) fn push_as_text(
    cells: &Cells<'_>,
    row: usize,
    conventions: Conventions,
    out: &mut String,
) -> Option<()> {
    match cells.ty() {
        Type::Bpchar => {
            out.push_str(cells.text(row)?.trim_end_matches(' '));
            Some(())
        }
        Type::Text | Type::Varchar | Type::Name | Type::Uuid => {
            cells.push_text(row, conventions, out)
        }
        Type::Date | Type::Timestamp | Type::TimestampTz => cells.push_text(row, conventions, out),
        ty if ty.is_number() => cells.push_text(row, conventions, out),
        _ => None,
    }
}

/// From a fixed scale to one that is no smaller.
fn widened(batch: &Batch<'_>, input: &Cells<'_>, to: Option<Digits>) -> Option<ArrayRef> {
    let Some(to) = to else {
        // With 36 more digits, any 128 bits stay within the 76 that the result holds.
        let factor = i256::from_i128(factor(input, FREE_DIGITS.scale)?);
        return batch.natives::<Decimal256Type>(|row| {
            Some(i256::from_i128(input.fixed(row)?).wrapping_mul(factor))
        });
    };
    let factor = factor(input, to.scale)?;
    match input.array().as_primitive_opt::<Decimal128Type>() {
        Some(same) if factor == 1 && same.precision() <= to.precision => {
            let wider = same.clone().with_precision_and_scale(to.precision, same.scale());
            Some(Arc::new(wider.ok()?))
        }
        _ => batch.fixed(|row| product(input.fixed(row)?, factor)),
    }
}

fn nearest_float(number: Scaled, room: &mut String) -> Option<f64> {
    let digits = number.digits.to_i128()?;
    // Where both are exact as floats, their quotient is rounded only once.
    if digits.unsigned_abs() < 1 << 53 && (0..=18).contains(&number.scale) {
        return Some(digits as i64 as f64 / 10_i64.pow(number.scale as u32) as f64);
    }
    room.clear();
    number.push(room)?;
    room.parse().ok()
}

fn rezoned(batch: &Batch<'_>, input: &Cells<'_>) -> Option<ArrayRef> {
    let zone = batch.call.zone;
    match (input.ty(), &batch.call.returns) {
        (Type::TimestampTz, _) => batch.moments(|row| zone.to_local(input.timestamp(row)?).ok()),
        (_, Type::TimestampTz) => batch.moments(|row| zone.to_utc(input.timestamp(row)?).ok()),
        _ => batch.moments(|row| input.timestamp(row)),
    }
}
