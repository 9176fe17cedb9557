//! Dates and timestamps stored in another unit than Postgres's.
//!
//! The scan's own cast will not do for these. DataFusion moves a cast from a column to the
//! literal it is compared with, and rounds the literal, so it would prune rows that match.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::interval_arithmetic::Interval;

pub(crate) fn has_other_unit(stored: &DataType) -> bool {
    match stored {
        DataType::Date64 => true,
        DataType::Timestamp(unit, _) => *unit != TimeUnit::Microsecond,
        DataType::Dictionary(_, values) => has_other_unit(values),
        _ => false,
    }
}

/// The half-open range of stored values that read as `literal`. A filter on that range is exact,
/// and can prune row groups.
pub(crate) fn stored_range(stored: &DataType, literal: &ScalarValue) -> Option<Interval> {
    let (DataType::Timestamp(unit, zone), ScalarValue::TimestampMicrosecond(Some(micros), _)) =
        (stored, literal)
    else {
        return None;
    };
    // The first stored value that reads as `micros` or later.
    let first = |micros: i64| {
        let round_up = |step: i64| micros.div_euclid(step) + i64::from(micros % step != 0);
        let zone = zone.clone();
        match unit {
            TimeUnit::Second => Some(ScalarValue::TimestampSecond(Some(round_up(1_000_000)), zone)),
            TimeUnit::Millisecond => {
                Some(ScalarValue::TimestampMillisecond(Some(round_up(1000)), zone))
            }
            // Up to the epoch, the cast rounds the other way.
            TimeUnit::Nanosecond if micros > 0 => {
                Some(ScalarValue::TimestampNanosecond(Some(micros.checked_mul(1000)?), zone))
            }
            TimeUnit::Nanosecond | TimeUnit::Microsecond => None,
        }
    };
    Interval::try_new(first(*micros)?, first(micros.checked_add(1)?)?).ok()
}
