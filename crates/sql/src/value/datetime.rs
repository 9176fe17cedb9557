//! Dates and times as counts since 1970, and as text.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::lexical::push_padded;
use super::{Conventions, DateOrder, DateStyle, Style, Type, Zone};
use crate::error::{Result, SqlError, SqlState};

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

/// Postgres counts from 2000, this long after 1970.
pub(super) const EPOCH_DAYS: i32 = 10_957;
pub(super) const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY;

/// Postgres's calendar starts on 24 November 4714 BC.
const FIRST_DAY: i32 = -2_440_588;

/// Whether [`date_from_days`] has a date for it.
#[cfg(feature = "datafusion")]
pub(crate) fn is_day(days: i32) -> bool {
    const LAST_DAY: i32 = NaiveDate::MAX.to_epoch_days();
    (FIRST_DAY..=LAST_DAY).contains(&days)
}

pub(super) fn date_from_days(days: i32) -> Result<NaiveDate> {
    NaiveDate::from_epoch_days(days).filter(|_| days >= FIRST_DAY).ok_or_else(date_out_of_range)
}

pub(crate) fn days_of(date: NaiveDate) -> Result<i32> {
    Some(date.to_epoch_days()).filter(|days| *days >= FIRST_DAY).ok_or_else(date_out_of_range)
}

pub(super) fn timestamp_from_micros(micros: i64) -> Result<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros)
        .filter(|_| micros >= i64::from(FIRST_DAY) * DAY)
        .map(|time| time.naive_utc())
        .ok_or_else(timestamp_out_of_range)
}

pub(crate) fn micros_of(time: NaiveDateTime) -> Result<i64> {
    Some(time.and_utc().timestamp_micros())
        .filter(|micros| *micros >= i64::from(FIRST_DAY) * DAY)
        .ok_or_else(timestamp_out_of_range)
}

pub(super) fn time_from_micros(micros: i64) -> Result<NaiveTime> {
    if micros == DAY {
        return Err(SqlError::unsupported("the time 24:00:00"));
    }
    let seconds = u32::try_from(micros.div_euclid(SECOND)).ok();
    let nanos = micros.rem_euclid(SECOND) as u32 * 1000;
    seconds
        .and_then(|seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos))
        .ok_or_else(|| SqlError::new(SqlState::DATETIME_OVERFLOW, "time out of range"))
}

pub(super) fn micros_of_day(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * SECOND + i64::from(time.nanosecond() / 1000)
}

pub(super) fn date_out_of_range() -> SqlError {
    SqlError::new(SqlState::DATETIME_OVERFLOW, "date out of range")
}

pub(super) fn timestamp_out_of_range() -> SqlError {
    SqlError::new(SqlState::DATETIME_OVERFLOW, "timestamp out of range")
}

pub(super) fn infinite() -> SqlError {
    SqlError::unsupported("an infinite date or timestamp")
}

pub(super) fn date_text(date: NaiveDate, style: Style) -> String {
    let mut out = String::with_capacity(16);
    push_date(date, style, &mut out);
    out
}

pub(super) fn push_date(date: NaiveDate, style: Style, out: &mut String) {
    push_day(date, style, out);
    out.push_str(era(date));
}

pub(super) fn time_text(time: NaiveTime) -> String {
    let mut out = String::with_capacity(16);
    push_clock(micros_of_day(time).unsigned_abs(), &mut out);
    out
}

pub(super) fn timestamp_text(time: NaiveDateTime, ty: &Type, conventions: Conventions) -> String {
    let mut out = String::with_capacity(32);
    push_timestamp(time, ty, conventions, &mut out);
    out
}

pub(super) fn push_timestamp(
    time: NaiveDateTime,
    ty: &Type,
    conventions: Conventions,
    out: &mut String,
) {
    let style = conventions.style;
    let (local, zone) = localize(time, ty, conventions.zone);
    match (style.dates, style.order) {
        (DateStyle::Postgres, DateOrder::Dmy) => {
            out.push_str(&local.format("%a %d %b").to_string())
        }
        (DateStyle::Postgres, _) => out.push_str(&local.format("%a %b %d").to_string()),
        _ => push_day(local.date(), style, out),
    }
    out.push(' ');
    push_clock(micros_of_day(local.time()).unsigned_abs(), out);
    if style.dates == DateStyle::Postgres {
        out.push(' ');
        push_padded(local.date().year_ce().1.into(), 4, out);
    }
    match zone {
        Some(zone) if style.dates == DateStyle::Iso => {
            push_offset(zone.offset_seconds(time), false, out);
        }
        Some(zone) => {
            out.push(' ');
            out.push_str(&zone.abbreviation(time));
        }
        None => {}
    }
    out.push_str(era(local.date()));
}

/// In any style, JSON has an ISO date, a `T` before the time, and the minutes of an offset.
pub(super) fn timestamp_json(time: NaiveDateTime, ty: &Type, zone: Zone) -> String {
    let (local, zone) = localize(time, ty, zone);
    let mut out = String::with_capacity(32);
    push_day(local.date(), Style::default(), &mut out);
    out.push('T');
    push_clock(micros_of_day(local.time()).unsigned_abs(), &mut out);
    if let Some(zone) = zone {
        out.push_str(&offset_text(zone.offset_seconds(time), true));
    }
    out.push_str(era(local.date()));
    out
}

/// The time that is printed, and its zone if the type has one.
fn localize(time: NaiveDateTime, ty: &Type, zone: Zone) -> (NaiveDateTime, Option<Zone>) {
    if *ty != Type::TimestampTz {
        return (time, None);
    }
    // On the last day that chrono holds there may be no local time; UTC names the same instant.
    zone.to_local(time).map_or((time, Some(Zone::UTC)), |local| (local, Some(zone)))
}

pub(super) fn offset_text(seconds: i32, always_minutes: bool) -> String {
    let mut out = String::new();
    push_offset(seconds, always_minutes, &mut out);
    out
}

fn push_offset(seconds: i32, always_minutes: bool, out: &mut String) {
    let size = u64::from(seconds.unsigned_abs());
    let (minutes, odd_seconds) = (size / 60 % 60, size % 60);
    out.push(if seconds < 0 { '-' } else { '+' });
    push_padded(size / 3600, 2, out);
    if always_minutes || minutes > 0 || odd_seconds > 0 {
        out.push(':');
        push_padded(minutes, 2, out);
    }
    if odd_seconds > 0 {
        out.push(':');
        push_padded(odd_seconds, 2, out);
    }
}

/// `hh:mm:ss`, and the fraction without its trailing zeros.
pub(super) fn push_clock(micros: u64, out: &mut String) {
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    push_padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        push_padded(part, 2, out);
    }
    push_fraction(fraction, out);
}

/// Millionths after a point, without trailing zeros; nothing if there are none.
pub(super) fn push_fraction(fraction: u64, out: &mut String) {
    if fraction > 0 {
        out.push('.');
        push_padded(fraction, 6, out);
        let end = out.trim_end_matches('0').len();
        out.truncate(end);
    }
}

fn push_day(date: NaiveDate, style: Style, out: &mut String) {
    let (year, month, day) = ((date.year_ce().1, 4), (date.month(), 2), (date.day(), 2));
    let (parts, separator) = match (style.dates, style.order) {
        (DateStyle::Iso, _) => ([year, month, day], '-'),
        (DateStyle::German, _) => ([day, month, year], '.'),
        (DateStyle::Sql, DateOrder::Dmy) => ([day, month, year], '/'),
        (DateStyle::Sql, _) => ([month, day, year], '/'),
        (DateStyle::Postgres, DateOrder::Dmy) => ([day, month, year], '-'),
        (DateStyle::Postgres, _) => ([month, day, year], '-'),
    };
    for (index, (part, width)) in parts.into_iter().enumerate() {
        if index > 0 {
            out.push(separator);
        }
        push_padded(part.into(), width, out);
    }
}

fn era(date: NaiveDate) -> &'static str {
    if date.year() > 0 { "" } else { " BC" }
}
