//! `(start, end) OVERLAPS (start, end)`, where a length may stand for an end.

use chrono::TimeDelta;

use super::arguments::Arguments;
use super::call::Call;
use super::dates::{advance, zone_of};
use super::intervals::DAY;
use super::table::Kind::{self, Bool, Each, Interval, Time, Timestamp, TimestampTz};
use super::table::{Overload, fallible};
use crate::error::Result;
use crate::value::Value;

const MOMENTS: &[Kind] = &[Time, Timestamp, TimestampTz];

pub(super) const OVERLOADS: &[Overload] = &[
    overload(&[Each, Each, Each, Each]),
    overload(&[Each, Interval, Each, Each]),
    overload(&[Each, Each, Each, Interval]),
    overload(&[Each, Interval, Each, Interval]),
];

const fn overload(parameters: &'static [Kind]) -> Overload {
    fallible("overlaps", parameters, Bool, overlaps).each(MOMENTS).takes_nulls()
}

/// The period that starts at argument `first`, in order. If one end is NULL, it is the second.
fn period(args: &[Value], first: usize, call: &Call) -> Result<(Value, Value)> {
    let start = args.value(first)?.clone();
    let end = match (&start, args.value(first + 1)?) {
        (Value::Timestamp(moment), Value::Interval(length)) => {
            Value::Timestamp(advance(*moment, *length, zone_of(call))?)
        }
        (Value::Time(time), Value::Interval(length)) => {
            Value::Time(time.overflowing_add_signed(TimeDelta::microseconds(length.micros % DAY)).0)
        }
        (_, Value::Interval(_)) => Value::Null,
        (_, end) => end.clone(),
    };
    Ok(if start.compare(&end).is_gt() { (end, start) } else { (start, end) })
}

/// A period includes its start and not its end. Two that start together always overlap.
fn overlaps(args: &[Value], call: &Call) -> Result<Value> {
    let (one, other) = (period(args, 0, call)?, period(args, 2, call)?);
    let order = one.0.compare(&other.0);
    let (earlier, later) = if order.is_gt() { (other, one) } else { (one, other) };
    Ok(if later.0.is_null() || earlier.1.is_null() {
        Value::Null
    } else if order.is_ne() && later.0.compare(&earlier.1).is_lt() {
        Value::Bool(true)
    } else if later.1.is_null() {
        Value::Null
    } else {
        Value::Bool(order.is_eq())
    })
}
