//! `extract`, `date_part`, `date_trunc`, and arithmetic on dates and timestamps.

use datafusion_common::arrow::array::ArrayRef;
use datafusion_common::arrow::datatypes::Date32Type;

use super::results::Batch;
use crate::functions::arithmetic::name;
use crate::functions::date_fields::{field, start_of, unit};
use crate::functions::dates::{shifted, subtracts, zone_of};
use crate::value::{Cells, Scaled, Type, Value, is_day};

pub(super) fn compute(batch: &Batch<'_>) -> Option<ArrayRef> {
    let [left, right] = batch.arguments else { return None };
    match (left.ty(), right.ty()) {
        (Type::Text, _) if left.is_constant() => by_unit(batch, left, right),
        (Type::Date, Type::Date) => {
            batch.integers(|row| Some(i64::from(left.day(row)? - right.day(row)?)))
        }
        (Type::Date, Type::Int4) => by_days(batch, left, right),
        (Type::Int4, Type::Date) => by_days(batch, right, left),
        (Type::Date | Type::Timestamp | Type::TimestampTz, Type::Interval) => {
            by_interval(batch, left, right)
        }
        (Type::Interval, _) => by_interval(batch, right, left),
        _ => None,
    }
}

fn by_unit(batch: &Batch<'_>, named: &Cells<'_>, sources: &Cells<'_>) -> Option<ArrayRef> {
    let call = batch.call;
    let unit = unit(&[named.value(0).ok()?], call).ok()?;
    let field_at = |row: usize| field(unit, &sources.value(row).ok()?, call).ok().flatten();
    match name(call) {
        "extract" => {
            batch.numerics(|row| field_at(row).map(|found| Scaled::new(found.digits, found.scale)))
        }
        "date_part" => batch.floats(|row| field_at(row).map(|found| found.float)),
        "date_trunc" => {
            let zone = zone_of(call);
            batch.moments(|row| start_of(unit, sources.timestamp(row)?, zone).ok().flatten())
        }
        _ => None,
    }
}

fn by_days(batch: &Batch<'_>, dates: &Cells<'_>, days: &Cells<'_>) -> Option<ArrayRef> {
    let sign = if subtracts(batch.call) { -1 } else { 1 };
    batch.natives::<Date32Type>(|row| {
        let moved = i64::from(dates.day(row)?) + sign * days.int(row)?;
        i32::try_from(moved).ok().filter(|day| is_day(*day))
    })
}

fn by_interval(batch: &Batch<'_>, moments: &Cells<'_>, spans: &Cells<'_>) -> Option<ArrayRef> {
    batch.moments(|row| {
        let Ok(Value::Interval(by)) = spans.value(row) else { return None };
        shifted(moments.timestamp(row)?, by, batch.call).ok()
    })
}
