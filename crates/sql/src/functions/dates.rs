//! Arithmetic on dates, times and timestamps.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::arguments::{Arguments, invalid_parameter};
use super::call::BatchKernel::{Calendar, Conversion};
use super::call::{Call, Notation};
use super::intervals::{self, DAY, SECOND};
use super::table::Kind::{
    Bool, Date, Each, Float8, Int4, Interval as Span, Text, Time, Timestamp, TimestampTz, Xid,
};
use super::table::{Overload, TIMESTAMPS, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Interval, Type, Value, Zone};

/// Added to chrono's count of days, this gives the Julian day. Postgres's calendar starts at 0.
const JULIAN_OFFSET: i64 = 1_721_425;
/// Postgres counts time from 2000, which decides how a float's seconds round.
pub(super) const SECONDS_TO_2000: i64 = 946_684_800;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("+", &[Date, Int4], Date, |args, _| add_days(args.date(0)?, args.int(1)?))
        .batch(Calendar),
    fallible("+", &[Int4, Date], Date, |args, _| add_days(args.date(1)?, args.int(0)?))
        .batch(Calendar),
    fallible("-", &[Date, Int4], Date, |args, _| add_days(args.date(0)?, -args.int(1)?))
        .batch(Calendar),
    fallible("-", &[Date, Date], Int4, |args, _| {
        Ok(Value::Int(julian_day(args.date(0)?) - julian_day(args.date(1)?)))
    })
    .batch(Calendar),
    fallible("+", &[Date, Time], Timestamp, |args, _| {
        Ok(Value::Timestamp(args.date(0)?.and_time(args.time(1)?)))
    }),
    fallible("+", &[Time, Date], Timestamp, |args, _| {
        Ok(Value::Timestamp(args.date(1)?.and_time(args.time(0)?)))
    }),
    fallible("+ -", &[Date, Span], Timestamp, |args, call| shift(args, 0, 1, call)).batch(Calendar),
    fallible("+", &[Span, Date], Timestamp, |args, call| shift(args, 1, 0, call)).batch(Calendar),
    fallible("+ -", &[Each, Span], Each, |args, call| shift(args, 0, 1, call))
        .each(TIMESTAMPS)
        .batch(Calendar),
    fallible("+", &[Span, Each], Each, |args, call| shift(args, 1, 0, call))
        .each(TIMESTAMPS)
        .batch(Calendar),
    fallible("+ -", &[Time, Span], Time, |args, call| shift_time(args, 0, 1, call)),
    fallible("+", &[Span, Time], Time, |args, call| shift_time(args, 1, 0, call)),
    fallible("-", &[Each, Each], Span, difference).each(TIMESTAMPS),
    safe("-", &[Time, Time], Span, time_difference),
    fallible("age", &[Each, Each], Span, age).each(TIMESTAMPS),
    fallible("age", &[Xid], Int4, transaction_age),
    fallible("date_bin", &[Span, Each, Each], Each, bin).each(TIMESTAMPS),
    fallible("timezone", &[Each, TimestampTz], Timestamp, at_zone).each(&[Text, Span]),
    fallible("timezone", &[Each, Timestamp], TimestampTz, at_zone).each(&[Text, Span]),
    fallible("date", &[Each], Date, date).each(TIMESTAMPS).batch(Conversion),
    // Postgres reads these as casts, which a function's name can also spell.
    fallible("date", &[Each], Date, date).each(&[Date, Text]),
    safe("clock_timestamp", &[], TimestampTz, clock).volatile(),
    fallible("to_timestamp", &[Float8], TimestampTz, from_epoch),
    // No value of the embedded engine's is infinite.
    safe("isfinite", &[Each], Bool, |_, _| Ok(Value::Bool(true))).each(&[
        Date,
        Timestamp,
        TimestampTz,
        Span,
    ]),
];

pub(super) fn out_of_range(what: &str) -> SqlError {
    SqlError::new(SqlState::DATETIME_OVERFLOW, format!("{what} out of range"))
}

pub(super) fn julian_day(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) + JULIAN_OFFSET
}

/// Refuses a timestamp that overflowed, or that precedes Postgres's calendar.
pub(super) fn in_range(moment: Option<NaiveDateTime>) -> Result<NaiveDateTime> {
    moment.filter(|moment| julian_day(moment.date()) >= 0).ok_or_else(|| out_of_range("timestamp"))
}

pub(super) fn epoch_micros(moment: NaiveDateTime) -> i64 {
    moment.and_utc().timestamp_micros()
}

fn from_micros(micros: i128) -> Result<NaiveDateTime> {
    let moment = i64::try_from(micros).ok().and_then(DateTime::from_timestamp_micros);
    in_range(moment.map(|moment| moment.naive_utc()))
}

pub(super) fn plus_micros(moment: NaiveDateTime, micros: i64) -> Result<NaiveDateTime> {
    from_micros(i128::from(epoch_micros(moment)) + i128::from(micros))
}

pub(super) fn time_micros(time: NaiveTime) -> i64 {
    time.signed_duration_since(NaiveTime::MIN).num_microseconds().unwrap_or(0)
}

/// The zone in which the call's dates and timestamps are read: UTC leaves them as they are.
pub(super) fn zone_of(call: &Call) -> Zone {
    if call.arguments.contains(&Type::TimestampTz) { call.zone } else { Zone::UTC }
}

fn add_days(date: NaiveDate, days: i64) -> Result<Value> {
    let later = TimeDelta::try_days(days).and_then(|days| date.checked_add_signed(days));
    later.filter(|date| julian_day(*date) >= 0).map(Value::Date).ok_or_else(|| out_of_range("date"))
}

/// Months and then days move the calendar in `zone`. The rest is time that elapses.
pub(super) fn advance(
    mut moment: NaiveDateTime,
    by: Interval,
    zone: Zone,
) -> Result<NaiveDateTime> {
    if by.months != 0 {
        let local = zone.to_local(moment)?;
        let months = Months::new(by.months.unsigned_abs());
        let moved = if by.months > 0 {
            local.checked_add_months(months)
        } else {
            local.checked_sub_months(months)
        };
        moment = zone.to_utc(in_range(moved)?)?;
    }
    if by.days != 0 {
        let local = zone.to_local(moment)?;
        let moved =
            TimeDelta::try_days(i64::from(by.days)).and_then(|days| local.checked_add_signed(days));
        moment = zone.to_utc(in_range(moved)?)?;
    }
    plus_micros(moment, by.micros)
}

pub(super) fn subtracts(call: &Call) -> bool {
    call.notation == Notation::Operator("-")
}

fn shift(args: &[Value], moment: usize, interval: usize, call: &Call) -> Result<Value> {
    shifted(args.timestamp(moment)?, args.interval(interval)?, call).map(Value::Timestamp)
}

pub(super) fn shifted(moment: NaiveDateTime, by: Interval, call: &Call) -> Result<NaiveDateTime> {
    advance(moment, if subtracts(call) { intervals::negated(by)? } else { by }, zone_of(call))
}

fn shift_time(args: &[Value], time: usize, interval: usize, call: &Call) -> Result<Value> {
    let micros = args.interval(interval)?.micros % DAY;
    let by = TimeDelta::microseconds(if subtracts(call) { -micros } else { micros });
    Ok(Value::Time(args.time(time)?.overflowing_add_signed(by).0))
}

fn difference(args: &[Value], _: &Call) -> Result<Value> {
    let (end, start) = (epoch_micros(args.timestamp(0)?), epoch_micros(args.timestamp(1)?));
    intervals::in_days(0, i128::from(end) - i128::from(start))
}

fn time_difference(args: &[Value], _: &Call) -> Result<Value> {
    let micros = time_micros(args.time(0)?) - time_micros(args.time(1)?);
    Ok(Value::Interval(Interval { months: 0, days: 0, micros }))
}

/// Subtracts field by field. A borrowed month is as long as the earlier date's.
fn age(args: &[Value], call: &Call) -> Result<Value> {
    let end = args.timestamp(0)?;
    let start = args.timestamp(1)?;
    let zone = zone_of(call);
    let (later, earlier) = (zone.to_local(end.max(start))?, zone.to_local(end.min(start))?);
    let mut age = Interval {
        months: (later.year() - earlier.year()) * 12 + later.month() as i32
            - earlier.month() as i32,
        days: later.day() as i32 - earlier.day() as i32,
        micros: time_micros(later.time()) - time_micros(earlier.time()),
    };
    if age.micros < 0 {
        age.micros += DAY;
        age.days -= 1;
    }
    while age.days < 0 {
        age.days += i32::from(earlier.date().num_days_in_month());
        age.months -= 1;
    }
    Ok(Value::Interval(if end < start { intervals::negated(age)? } else { age }))
}

/// The first three transaction ids are older than any other. Only a server knows the others' age.
fn transaction_age(args: &[Value], _: &Call) -> Result<Value> {
    match args.int(0)? {
        ..3 => Ok(Value::Int(i32::MAX.into())),
        _ => Err(SqlError::unsupported("the age of this transaction id")),
    }
}

fn bin(args: &[Value], _: &Call) -> Result<Value> {
    let stride = args.interval(0)?;
    if stride.months != 0 {
        return Err(SqlError::unsupported("date_bin by an interval of months or years"));
    }
    if stride.span() <= 0 {
        return Err(SqlError::new(SqlState::DATETIME_OVERFLOW, "stride must be greater than zero"));
    }
    let moment = i128::from(epoch_micros(args.timestamp(1)?));
    let origin = i128::from(epoch_micros(args.timestamp(2)?));
    from_micros(moment - (moment - origin).rem_euclid(stride.span())).map(Value::Timestamp)
}

fn at_zone(args: &[Value], call: &Call) -> Result<Value> {
    let moment = args.timestamp(1)?;
    let to_local = call.returns == Type::Timestamp;
    let converted = if let Value::Interval(offset) = args.value(0)? {
        if offset.months != 0 || offset.days != 0 {
            return Err(invalid_parameter("interval time zone must not include months or days"));
        }
        let east = offset.micros / SECOND * SECOND;
        plus_micros(moment, if to_local { east } else { -east })
    } else {
        let zone = Zone::parse_operand(args.text(0)?)?;
        if to_local { zone.to_local(moment) } else { zone.to_utc(moment) }
    };
    converted.map(Value::Timestamp)
}

fn date(args: &[Value], call: &Call) -> Result<Value> {
    match args.optional_text(0) {
        Some(text) => Value::parse(text, &Type::Date, call.conventions()),
        None => Ok(Value::Date(zone_of(call).to_local(args.timestamp(0)?)?.date())),
    }
}

pub(super) fn calendar_date(year: i64, month: i64, day: i64) -> Result<NaiveDate> {
    let date = match (i32::try_from(year), u32::try_from(month), u32::try_from(day)) {
        (Ok(year), Ok(month), Ok(day)) => NaiveDate::from_ymd_opt(year, month, day),
        _ => None,
    };
    date.filter(|date| julian_day(*date) >= 0).ok_or_else(|| out_of_range("date field value"))
}

fn clock(_: &[Value], _: &Call) -> Result<Value> {
    let elapsed =
        SystemTime::now().duration_since(UNIX_EPOCH).map_err(|_| out_of_range("clock"))?;
    from_micros(elapsed.as_micros() as i128).map(Value::Timestamp)
}

fn from_epoch(args: &[Value], _: &Call) -> Result<Value> {
    let seconds = args.float(0)?;
    if seconds.is_nan() {
        return Err(out_of_range("timestamp"));
    }
    let micros = ((seconds - SECONDS_TO_2000 as f64) * 1e6).round_ties_even() as i64;
    from_micros(i128::from(micros) + i128::from(SECONDS_TO_2000 * SECOND)).map(Value::Timestamp)
}
