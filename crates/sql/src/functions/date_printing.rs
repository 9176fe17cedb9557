//! `to_char` of timestamps and intervals.

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::arguments::Arguments;
use super::call::Call;
use super::date_formats::{Field, Piece, Token, pieces, unsupported, word};
use super::date_parts::malformed;
use super::dates::{julian_day, zone_of};
use super::intervals::{HOUR, MINUTE, SECOND};
use super::table::Kind::{self, Each, Text};
use super::table::{Overload, TIMESTAMPS, fallible};
use crate::error::{Result, SqlError};
use crate::value::{Interval, Type, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("to_char", &[Each, Text], Text, to_char).each(TIMESTAMPS),
    fallible("to_char", &[Kind::Interval, Text], Text, interval_to_char),
];

/// Writes out a format, with `written` for each field. An empty format gives NULL.
fn filled(format: &str, written: impl Fn(&Field) -> Result<String>) -> Result<Value> {
    if format.is_empty() {
        return Ok(Value::Null);
    }
    let mut text = String::new();
    for Piece { token, .. } in pieces(format)? {
        match token {
            Token::Literal(symbol) => text.push(symbol),
            Token::Field(field) => text.push_str(&written(&field)?),
        }
    }
    Ok(Value::Text(text))
}

fn to_char(args: &[Value], call: &Call) -> Result<Value> {
    let moment = args.timestamp(0)?;
    let local = zone_of(call).to_local(moment)?;
    if local.year() < 1 {
        return Err(SqlError::unsupported("to_char of a date before the year 1"));
    }
    filled(args.text(1)?, |field| {
        number(field, local)
            .or_else(|| word(field, local))
            .or_else(|| zone(field, moment, call))
            .ok_or_else(|| unsupported(field.keyword))
    })
}

fn interval_to_char(args: &[Value], _: &Call) -> Result<Value> {
    let interval = args.interval(0)?;
    filled(args.text(1)?, |field| interval_field(field, interval))
}

/// An interval's parts keep their signs, and its hours do not spill into days.
fn interval_field(field: &Field, Interval { months, days, micros }: Interval) -> Result<String> {
    let (years, days, hours) = (i64::from(months / 12), i64::from(days), micros / HOUR);
    let padded = |value: i64, width: usize| (value, if field.compact { 0 } else { width });
    let signed = |value: i64, width: usize| padded(value, width + usize::from(value < 0));
    let fraction = |digits: u32| (micros % SECOND / 10_i64.pow(6 - digits), digits as usize);
    let (value, width) = match field.keyword {
        "YYYY" => signed(years, 4),
        "YYY" => signed(years % 1000, 3),
        "YY" => signed(years % 100, 2),
        "Y" => (years % 10, 0),
        "MM" => signed(i64::from(months % 12), 2),
        "DDD" => padded(i64::from(months) * 30 + days, 3),
        "DD" => padded(days, 2),
        "HH24" => signed(hours, 2),
        "HH12" | "HH" if hours % 12 == 0 => padded(12, 2 + usize::from(hours < 0)),
        "HH12" | "HH" => signed(hours % 12, 2),
        "MI" => signed(micros / MINUTE % 60, 2),
        "SS" => signed(micros / SECOND % 60, 2),
        "SSSS" | "SSSSS" => (micros / SECOND, 0),
        "MS" | "FF3" => fraction(3),
        "US" | "FF6" => fraction(6),
        "FF1" => fraction(1),
        "FF2" => fraction(2),
        "FF4" => fraction(4),
        "FF5" => fraction(5),
        "FX" => return Ok(String::new()),
        "AM" | "PM" => return Ok(field.case.apply(if hours % 24 < 12 { "AM" } else { "PM" })),
        "A.M." | "P.M." => {
            return Ok(field.case.apply(if hours % 24 < 12 { "A.M." } else { "P.M." }));
        }
        "MONTH" | "MON" | "DAY" | "DY" | "D" | "ID" | "AD" | "BC" | "A.D." | "B.C." | "TZ"
        | "TZH" | "TZM" | "OF" => {
            return Err(malformed("invalid format specification for an interval value"));
        }
        other => return Err(unsupported(other)),
    };
    Ok(field.suffixed(format!("{value:0width$}")))
}

fn number(field: &Field, local: NaiveDateTime) -> Option<String> {
    let (year, iso_year) =
        (local.year().unsigned_abs(), u32::try_from(local.iso_week().year()).ok()?);
    let (week, weekday) = (local.iso_week().week(), local.weekday().number_from_monday());
    let padded = |value: u32, width: usize| (value, if field.compact { 0 } else { width });
    let fraction = |digits: u32| (local.nanosecond() / 10_u32.pow(9 - digits), digits as usize);
    let (value, width) = match field.keyword {
        "Y,YYY" => return Some(field.suffixed(format!("{},{:03}", year / 1000, year % 1000))),
        "YYYY" => padded(year, 4),
        "YYY" => padded(year % 1000, 3),
        "YY" => padded(year % 100, 2),
        "Y" => (year % 10, 0),
        "IYYY" => padded(iso_year, 4),
        "IYY" => padded(iso_year % 1000, 3),
        "IY" => padded(iso_year % 100, 2),
        "I" => (iso_year % 10, 0),
        "CC" => padded(year.div_ceil(100), 2),
        "Q" => (local.month0() / 3 + 1, 0),
        "MM" => padded(local.month(), 2),
        "WW" => padded(local.ordinal0() / 7 + 1, 2),
        "IW" => padded(week, 2),
        "W" => (local.day0() / 7 + 1, 0),
        "DDD" => padded(local.ordinal(), 3),
        "IDDD" => padded((week - 1) * 7 + weekday, 3),
        "DD" => padded(local.day(), 2),
        "D" => (local.weekday().number_from_sunday(), 0),
        "ID" => (weekday, 0),
        "J" => (u32::try_from(julian_day(local.date())).ok()?, 0),
        "HH24" => padded(local.hour(), 2),
        "HH12" | "HH" => padded(local.hour12().1, 2),
        "MI" => padded(local.minute(), 2),
        "SS" => padded(local.second(), 2),
        "SSSS" | "SSSSS" => (local.num_seconds_from_midnight(), 0),
        "MS" => fraction(3),
        "US" => fraction(6),
        other => fraction(other.strip_prefix("FF")?.parse().ok()?),
    };
    Some(field.suffixed(format!("{value:0width$}")))
}

fn zone(field: &Field, moment: NaiveDateTime, call: &Call) -> Option<String> {
    let offset = zone_of(call).offset_seconds(moment);
    let sign = if offset < 0 { '-' } else { '+' };
    let (hours, minutes) = (offset.unsigned_abs() / 3600, offset.unsigned_abs() / 60 % 60);
    let width = if field.compact { 0 } else { 2 };
    Some(match field.keyword {
        "TZH" => format!("{sign}{hours:02}"),
        "TZM" => format!("{minutes:02}"),
        "OF" if offset % 3600 == 0 => format!("{sign}{hours:0width$}"),
        "OF" => format!("{sign}{hours:0width$}:{minutes:02}"),
        "TZ" if !call.arguments.contains(&Type::TimestampTz) => String::new(),
        "TZ" => field.case.apply(&call.zone.abbreviation(moment)),
        _ => return None,
    })
}
