//! Dates and times in their common spellings.

use std::ops::RangeInclusive;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use pactgate_sql::value::{MONTHS, Zone};

use super::number::is_digits;

const NOT_A_DATE: &str = "the value is not a date, or not one in this column's order of day and \
    month (`csv: {date_order: ...}`); write YYYY-MM-DD, or leave it empty";
const SHORT_YEAR: &str = "the date has a two-digit year, which could be in any century; \
    write YYYY-MM-DD";
const NOT_A_TIME: &str = "the time is not valid; write HH:MM:SS, and a timestamp's zone as Z \
    or +HH:MM";
const NOT_MIDNIGHT: &str = "the date has a time of day; remove it, or declare a timestamp";

/// A date with its time, which is midnight if none was written.
#[derive(Debug, PartialEq)]
pub struct Moment {
    pub(crate) local: NaiveDateTime,
    /// Seconds east of UTC, if a zone was written.
    pub(crate) offset: Option<i64>,
}

impl Moment {
    pub(crate) fn day(&self) -> Result<NaiveDate, &'static str> {
        if self.local.time() == NaiveTime::MIN { Ok(self.local.date()) } else { Err(NOT_MIDNIGHT) }
    }

    /// The instant, taking a time that names no zone to be in `zone`.
    pub(crate) fn utc(&self, zone: Zone) -> Result<NaiveDateTime, &'static str> {
        let Some(offset) = self.offset else {
            return zone.to_utc(self.local).map_err(|_| NOT_A_TIME);
        };
        TimeDelta::try_seconds(offset)
            .and_then(|offset| self.local.checked_sub_signed(offset))
            .ok_or(NOT_A_TIME)
    }

    /// What the clocks of `zone` showed.
    pub(crate) fn on_clock(&self, zone: Zone) -> Result<NaiveDateTime, &'static str> {
        match self.offset {
            Some(_) => zone.to_local(self.utc(zone)?).map_err(|_| NOT_A_TIME),
            None => Ok(self.local),
        }
    }
}

pub fn read(text: &str, day_first: bool) -> Result<Moment, &'static str> {
    let Some((before, _)) = text.split_once(':') else {
        return Ok(Moment { local: date(text, day_first)?.and_time(NaiveTime::MIN), offset: None });
    };
    let day = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let rest = text.strip_prefix(day).ok_or(NOT_A_TIME)?;
    let day = date(day.strip_suffix(['T', 't']).unwrap_or(day), day_first)?;
    let (time, zone) = clock(rest).ok_or(NOT_A_TIME)?;
    let offset = if zone.is_empty() { None } else { Some(offset(zone).ok_or(NOT_A_TIME)?) };
    Ok(Moment { local: day.and_time(time), offset })
}

pub(crate) fn time_of_day(text: &str) -> Result<NaiveTime, &'static str> {
    match clock(text) {
        Some((time, "")) => Ok(time),
        _ => Err(NOT_A_TIME),
    }
}

fn date(text: &str, day_first: bool) -> Result<NaiveDate, &'static str> {
    let mut parts = text
        .split(|c: char| matches!(c, '-' | '/' | '.' | ',') || c.is_whitespace())
        .filter(|part| !part.is_empty());
    let (year, month, day) = match (parts.next(), parts.next(), parts.next(), parts.next()) {
        (Some(packed), None, ..) if packed.len() == 8 => {
            let (year, rest) = packed.split_at_checked(4).ok_or(NOT_A_DATE)?;
            let (month, day) = rest.split_at_checked(2).ok_or(NOT_A_DATE)?;
            (year, month, day)
        }
        (Some(a), Some(b), Some(c), None) if a.len() == 4 && is_digits(a) => (a, b, c),
        (Some(a), Some(b), Some(c), None) => {
            if is_digits(a) && (day_first || !is_digits(b)) {
                (c, b, a)
            } else {
                (c, a, b)
            }
        }
        _ => return Err(NOT_A_DATE),
    };
    if digits(year, 2..=2).is_some() {
        return Err(SHORT_YEAR);
    }
    calendar_day(year, month, day).ok_or(NOT_A_DATE)
}

fn calendar_day(year: &str, month: &str, day: &str) -> Option<NaiveDate> {
    let year = i32::try_from(digits(year, 4..=4)?).ok().filter(|year| *year > 0)?;
    let month = digits(month, 1..=2).or_else(|| named_month(month))?;
    NaiveDate::from_ymd_opt(year, month, digits(day, 1..=2)?)
}

fn named_month(text: &str) -> Option<u32> {
    let text = text.to_ascii_lowercase();
    let mut months = MONTHS.iter().zip(1..);
    months.find(|(name, _)| text.len() >= 3 && name.starts_with(&text)).map(|(_, month)| month)
}

fn digits(text: &str, length: RangeInclusive<usize>) -> Option<u32> {
    text.parse().ok().filter(|_| length.contains(&text.len()) && is_digits(text))
}

/// Reads a time, and returns what follows it. Digits beyond microseconds are dropped.
fn clock(text: &str) -> Option<(NaiveTime, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
    let (hour, numbers) = text.strip_suffix(rest)?.split_once(':')?;
    let (minute, seconds) = numbers.split_once(':').unwrap_or((numbers, "00"));
    let (second, fraction) = seconds.split_once(['.', ',']).unwrap_or((seconds, ""));
    if !is_digits(fraction) {
        return None;
    }
    let micros = digits(&format!("{fraction:0<6.6}"), 6..=6)?;
    let hour = digits(hour, 1..=2)?;
    let rest = rest.trim_start();
    let (hour, rest) = match rest.split_at_checked(2) {
        Some((half, rest)) if half.eq_ignore_ascii_case("am") && hour <= 12 => (hour % 12, rest),
        Some((half, rest)) if half.eq_ignore_ascii_case("pm") && hour <= 12 => {
            (hour % 12 + 12, rest)
        }
        _ => (hour, rest),
    };
    let minute = digits(minute, 2..=2)?;
    let second = digits(second, 2..=2)?;
    Some((NaiveTime::from_hms_micro_opt(hour, minute, second, micros)?, rest.trim_start()))
}

/// A zone's seconds east of UTC. Abbreviations such as CST are refused: they name several zones.
fn offset(zone: &str) -> Option<i64> {
    if ["z", "utc", "gmt"].iter().any(|name| name.eq_ignore_ascii_case(zone)) {
        return Some(0);
    }
    let size = zone.strip_prefix(['+', '-'])?;
    let (hours, minutes) = match size.split_once(':') {
        Some(parts) => parts,
        None if size.len() == 4 => size.split_at_checked(2)?,
        None => (size, "00"),
    };
    let hours = digits(hours, 1..=2).filter(|hours| *hours < 16)?;
    let minutes = digits(minutes, 2..=2).filter(|minutes| *minutes < 60)?;
    let seconds = i64::from(hours * 3600 + minutes * 60);
    Some(if zone.starts_with('-') { -seconds } else { seconds })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_day() {
        for text in [
            "2026-01-31",
            "2026/1/31",
            "20260131",
            "31.01.2026",
            "31 Jan 2026",
            "Jan 31, 2026",
            "31-JAN-2026",
            "January 31 2026",
            "2026-01-31T00:00:00.000Z",
            "31/1/2026 12:00 AM",
        ] {
            assert_eq!(read(text, true).unwrap().day().unwrap().to_string(), "2026-01-31");
        }
    }

    #[test]
    fn timestamps_come_out_in_utc() {
        for (text, expected) in [
            ("2026-01-31 9:05", "2026-01-31 09:05:00"),
            ("1/31/2026 1:05:06 pm", "2026-01-31 13:05:06"),
            ("2026-01-31T01:00:00+05:30", "2026-01-30 19:30:00"),
            ("2026-01-31 01:00:00.5 -0100", "2026-01-31 02:00:00.500"),
            ("2026-01-31 01:00:00.1234567 UTC", "2026-01-31 01:00:00.123456"),
        ] {
            assert_eq!(read(text, false).unwrap().utc(Zone::UTC).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn refusals() {
        for (text, problem) in [
            ("31/01/26", SHORT_YEAR),
            ("31-Jan-26", SHORT_YEAR),
            ("2026-02-30", NOT_A_DATE),
            ("46053", NOT_A_DATE),
            ("2026-01-31 00:00 CST", NOT_A_TIME),
            ("2026-01-31 10:00", NOT_MIDNIGHT),
        ] {
            assert_eq!(read(text, true).and_then(|moment| moment.day()), Err(problem), "{text}");
        }
    }
}
