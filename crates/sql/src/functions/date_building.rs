//! The functions that build a date, a time or an interval from numbers.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::arguments::{Arguments, invalid_parameter};
use super::call::Call;
use super::dates::{calendar_date, out_of_range, plus_micros};
use super::intervals::{DAY, HOUR, MINUTE, SECOND, from_parts};
use super::table::Kind::{Date, Float8, Int4, Interval, Text, Time, Timestamp, TimestampTz};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError};
use crate::value::{Value, Zone};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("make_date", &[Int4, Int4, Int4], Date, |args, _| date(args).map(Value::Date)),
    fallible("make_time", &[Int4, Int4, Float8], Time, time),
    fallible("make_timestamp", &[Int4, Int4, Int4, Int4, Int4, Float8], Timestamp, |args, _| {
        timestamp(args).map(Value::Timestamp)
    }),
    // In a rule it would read the client's time zone.
    fallible("make_timestamptz", &[Int4, Int4, Int4, Int4, Int4, Float8, Text], TimestampTz, zoned)
        .optional(1)
        .internal(),
    fallible("make_interval", &[Int4, Int4, Int4, Int4, Int4, Int4, Float8], Interval, interval)
        .optional(7),
];

/// The year -1 is 1 BC, which chrono calls 0.
fn date(args: &[Value]) -> Result<NaiveDate> {
    let year = args.int(0)?;
    if year == 0 {
        return Err(out_of_range("date field value"));
    }
    calendar_date(year + i64::from(year < 0), args.int(1)?, args.int(2)?)
}

/// The microseconds of the hour, minute and second that start at argument `first`.
fn clock(args: &[Value], first: usize) -> Result<i64> {
    let (hour, minute) = (args.int(first)?, args.int(first + 1)?);
    let micros = (args.float(first + 2)? * 1e6).round_ties_even();
    ((0..=24).contains(&hour) && (0..60).contains(&minute) && (0.0..=60e6).contains(&micros))
        .then(|| hour * HOUR + minute * MINUTE + micros as i64)
        .filter(|time| *time <= DAY)
        .ok_or_else(|| out_of_range("time field value"))
}

fn time(args: &[Value], _: &Call) -> Result<Value> {
    let micros = clock(args, 0)?;
    if micros == DAY {
        return Err(SqlError::unsupported("the time 24:00:00"));
    }
    Ok(Value::Time(NaiveTime::MIN.overflowing_add_signed(TimeDelta::microseconds(micros)).0))
}

fn timestamp(args: &[Value]) -> Result<NaiveDateTime> {
    plus_micros(date(args)?.and_time(NaiveTime::MIN), clock(args, 3)?)
}

fn zoned(args: &[Value], call: &Call) -> Result<Value> {
    let local = timestamp(args)?;
    let zone = match args.optional_text(6) {
        None => call.zone,
        Some(name) if name.starts_with(|first: char| first.is_ascii_digit()) => {
            return Err(invalid_parameter("a numeric time zone must start with \"-\" or \"+\""));
        }
        // Here, unlike in `AT TIME ZONE`, a bare offset counts east.
        Some(name) if name.starts_with(['+', '-']) => match Zone::parse_operand(name) {
            Ok(Zone::Fixed(west, _))
                if west.abs() < 16 * 3600 && name.find(':').unwrap_or(name.len()) <= 3 =>
            {
                Zone::fixed(-west)
            }
            _ => return Err(SqlError::unsupported("this offset in make_timestamptz")),
        },
        Some(name) => Zone::parse_operand(name)?,
    };
    zone.to_utc(local).map(Value::Timestamp)
}

fn interval(args: &[Value], _: &Call) -> Result<Value> {
    let part = |position| i128::from(args.optional_int(position).unwrap_or(0));
    let seconds = if args.len() > 6 { args.float(6)? } else { 0.0 };
    let micros = (seconds * SECOND as f64).round_ties_even();
    if !(-1e19..=1e19).contains(&micros) {
        return Err(out_of_range("interval"));
    }
    let clock = part(4) * i128::from(HOUR) + part(5) * i128::from(MINUTE) + micros as i128;
    from_parts(part(0) * 12 + part(1), part(2) * 7 + part(3), clock).map(Value::Interval)
}
