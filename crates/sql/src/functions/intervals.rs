//! Arithmetic on intervals, whose months, days and microseconds are kept apart.

use super::arguments::{Arguments, division_by_zero};
use super::call::Call;
use super::table::Kind::{Float8, Interval as Span};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Interval, Value};

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("+", &[Span, Span], Span, |args, _| combine(args, 1)),
    fallible("-", &[Span, Span], Span, |args, _| combine(args, -1)),
    fallible("-", &[Span], Span, |args, _| negated(args.interval(0)?).map(Value::Interval)),
    fallible("*", &[Span, Float8], Span, |args, _| multiply(args.interval(0)?, args.float(1)?)),
    fallible("*", &[Float8, Span], Span, |args, _| multiply(args.interval(1)?, args.float(0)?)),
    fallible("/", &[Span, Float8], Span, divide),
    fallible("justify_hours", &[Span], Span, justify_hours),
    fallible("justify_days", &[Span], Span, justify_days),
    fallible("justify_interval", &[Span], Span, justify),
];

fn out_of_range() -> SqlError {
    SqlError::new(SqlState::DATETIME_OVERFLOW, "interval out of range")
}

/// Months, days and microseconds, wide enough to compute with.
fn parts(interval: Interval) -> (i128, i128, i128) {
    (interval.months.into(), interval.days.into(), interval.micros.into())
}

pub(super) fn from_parts(months: i128, days: i128, micros: i128) -> Result<Interval> {
    match (i32::try_from(months), i32::try_from(days), i64::try_from(micros)) {
        (Ok(months), Ok(days), Ok(micros)) => Ok(Interval { months, days, micros }),
        _ => Err(out_of_range()),
    }
}

pub(super) fn negated(interval: Interval) -> Result<Interval> {
    let (months, days, micros) = parts(interval);
    from_parts(-months, -days, -micros)
}

fn combine(args: &[Value], sign: i128) -> Result<Value> {
    let (left, right) = (parts(args.interval(0)?), parts(args.interval(1)?));
    from_parts(left.0 + sign * right.0, left.1 + sign * right.1, left.2 + sign * right.2)
        .map(Value::Interval)
}

/// The sum of intervals, or their mean. NULL if there are none.
pub(super) fn total(items: &[Value], averages: bool) -> Result<Value> {
    let (mut months, mut days, mut micros, mut count) = (0, 0, 0, 0_u64);
    for item in items {
        let Value::Interval(interval) = item else { continue };
        let next = parts(*interval);
        months += next.0;
        days += next.1;
        micros += next.2;
        count += 1;
    }
    let sum = from_parts(months, days, micros)?;
    match count {
        0 => Ok(Value::Null),
        _ if averages => stretch(sum, |part| part / count as f64),
        _ => Ok(Value::Interval(sum)),
    }
}

/// The interval that lies `fraction` of the way from `low` to `high`.
pub(super) fn between(low: Interval, high: Interval, fraction: f64) -> Result<Value> {
    let gap = combine(&[Value::Interval(high), Value::Interval(low)], -1)?;
    let covered = multiply([gap].interval(0)?, fraction)?;
    combine(&[covered, Value::Interval(low)], 1)
}

fn multiply(interval: Interval, factor: f64) -> Result<Value> {
    stretch(interval, |part| part * factor)
}

fn divide(args: &[Value], _: &Call) -> Result<Value> {
    let divisor = args.float(1)?;
    if divisor == 0.0 {
        return Err(division_by_zero());
    }
    stretch(args.interval(0)?, |part| part / divisor)
}

/// A fraction of a month spills into days at 30 to the month, and of a day into time. Each spill
/// is rounded to six places, as in Postgres, so that a third of a month is ten days exactly.
fn stretch(interval: Interval, scale: impl Fn(f64) -> f64) -> Result<Value> {
    let tidy = |value: f64| (value * 1e6).round_ties_even() / 1e6;
    let (months, days) = (scale(f64::from(interval.months)), scale(f64::from(interval.days)));
    let spilt_days = tidy(months.fract() * 30.0);
    let spilt_seconds = tidy((days.fract() + spilt_days - spilt_days.trunc()) * 86_400.0);
    let carried_days = (spilt_seconds / 86_400.0).trunc();
    let micros = scale(interval.micros as f64) + (spilt_seconds - carried_days * 86_400.0) * 1e6;
    if !micros.is_finite() {
        return Err(out_of_range());
    }
    let whole_days = days.trunc() + carried_days + spilt_days.trunc();
    from_parts(months as i128, whole_days as i128, micros.round_ties_even() as i128)
        .map(Value::Interval)
}

/// Whole days and the rest, both with the sign of `micros`.
pub(super) fn in_days(months: i128, micros: i128) -> Result<Value> {
    from_parts(months, micros / i128::from(DAY), micros % i128::from(DAY)).map(Value::Interval)
}

fn justify_hours(args: &[Value], _: &Call) -> Result<Value> {
    let (months, days, micros) = parts(args.interval(0)?);
    in_days(months, days * i128::from(DAY) + micros)
}

fn justify_days(args: &[Value], _: &Call) -> Result<Value> {
    let (months, days, micros) = parts(args.interval(0)?);
    let days = months * 30 + days;
    from_parts(days / 30, days % 30, micros).map(Value::Interval)
}

fn justify(args: &[Value], _: &Call) -> Result<Value> {
    let span = args.interval(0)?.span();
    let month = i128::from(30 * DAY);
    in_days(span / month, span % month)
}
