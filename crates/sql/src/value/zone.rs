//! Time zones: their names, and the way between local time and UTC.

use chrono::{Datelike, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use super::datetime::{offset_text, timestamp_out_of_range};
use super::lexical::{is_digits, split_while};
use crate::error::{Result, SqlError, SqlState};

/// The last year for which `chrono_tz` lists changes of the clock.
const LAST_LISTED_YEAR: i32 = 2099;

/// Postgres takes offsets of less than a week.
const MAX_OFFSET_HOURS: i32 = 167;

/// An IANA zone or a fixed offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    Named(Tz),
    /// Seconds east of Greenwich.
    Fixed(i32),
}

impl Zone {
    pub const UTC: Zone = Zone::Named(Tz::UTC);

    /// Reads a name, but refuses the few to which `SET timezone` and `AT TIME ZONE` give different
    /// meanings: `CET` has summer time only in the first, and `+03` is east only in the first.
    pub fn parse(name: &str) -> Result<Zone> {
        let operand = Self::parse_operand(name);
        let Ok(setting) = Self::parse_setting(name) else { return operand };
        let differs = match (setting, operand) {
            (Self::Named(zone), _) => matches!(zone.name(), "CET" | "EET" | "MET" | "WET"),
            (_, operand) => operand != Ok(setting),
        };
        if differs {
            let error = SqlError::unsupported(format!("the ambiguous time zone \"{name}\""));
            return Err(error.with_hint("Use a name such as Europe/Paris."));
        }
        Ok(setting)
    }

    /// Reads a name as `SET timezone` does: a bare number is hours east.
    pub fn parse_setting(name: &str) -> Result<Zone> {
        let hours =
            name.parse::<f64>().ok().filter(|hours| hours.abs() <= f64::from(MAX_OFFSET_HOURS));
        let fixed = hours.map(|hours| Self::Fixed((hours * 3600.0) as i32));
        fixed.or_else(|| named(name)).or_else(|| posix(name)).ok_or_else(|| unknown(name))
    }

    /// Reads a name as `AT TIME ZONE` and timestamp literals do: an abbreviation comes first.
    pub fn parse_operand(name: &str) -> Result<Zone> {
        abbreviated(name)
            .or_else(|| named(name))
            .or_else(|| posix(name))
            .ok_or_else(|| unknown(name))
    }

    /// A name that reads back as this zone.
    pub fn name(&self) -> String {
        match *self {
            Self::Named(zone) => zone.name().to_owned(),
            Self::Fixed(east) => format!("GMT{}", offset_text(east.saturating_neg(), true)),
        }
    }

    pub fn to_local(&self, utc: NaiveDateTime) -> Result<NaiveDateTime> {
        shift(utc, self.offset_seconds(utc).into())
    }

    /// A time that the clock skips has the offset from before the change; one that it repeats has
    /// the offset from after it.
    pub fn to_utc(&self, local: NaiveDateTime) -> Result<NaiveDateTime> {
        let after = self.offset_seconds(shift(local, 86_400)?);
        let utc = shift(local, -i64::from(after))?;
        if self.offset_seconds(utc) == after {
            return Ok(utc);
        }
        let before = self.offset_seconds(shift(local, -86_400)?);
        shift(local, -i64::from(before))
    }

    /// Seconds east of Greenwich at an instant.
    pub fn offset_seconds(&self, utc: NaiveDateTime) -> i32 {
        match *self {
            Self::Fixed(east) => east,
            Self::Named(Tz::UTC) => 0,
            Self::Named(zone) => {
                zone.offset_from_utc_datetime(&listed(utc)).fix().local_minus_utc()
            }
        }
    }
}

/// Postgres applies a zone's last rules for ever, so a later day is looked up in a listed year in
/// which it falls on the same weekday.
fn listed(utc: NaiveDateTime) -> NaiveDateTime {
    if utc.year() <= LAST_LISTED_YEAR {
        return utc;
    }
    let utc =
        if (utc.month(), utc.day()) == (2, 29) { utc.with_day(28).unwrap_or(utc) } else { utc };
    (LAST_LISTED_YEAR - 11..=LAST_LISTED_YEAR)
        .filter_map(|year| utc.with_year(year))
        .find(|twin| twin.weekday() == utc.weekday())
        .unwrap_or(utc)
}

fn shift(time: NaiveDateTime, seconds: i64) -> Result<NaiveDateTime> {
    TimeDelta::try_seconds(seconds)
        .and_then(|delta| time.checked_add_signed(delta))
        .ok_or_else(timestamp_out_of_range)
}

fn unknown(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, format!("time zone \"{name}\" not recognized"))
}

fn named(name: &str) -> Option<Zone> {
    let exact = name.parse::<Tz>().ok();
    exact
        .or_else(|| TZ_VARIANTS.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(name)))
        .map(Zone::Named)
}

/// The common ones of Postgres's default abbreviations.
fn abbreviated(name: &str) -> Option<Zone> {
    let hours = match name.to_ascii_lowercase().as_str() {
        "z" | "zulu" | "ut" | "utc" | "uct" | "gmt" | "wet" => 0,
        "bst" | "cet" | "met" => 1,
        "cest" | "mest" | "eet" => 2,
        "eest" => 3,
        "jst" | "kst" => 9,
        "aest" => 10,
        "aedt" => 11,
        "nzst" => 12,
        "nzdt" => 13,
        "edt" => -4,
        "est" | "cdt" => -5,
        "cst" | "mdt" => -6,
        "mst" | "pdt" => -7,
        "pst" | "akdt" => -8,
        "akst" => -9,
        "hst" => -10,
        _ => return None,
    };
    Some(Zone::Fixed(hours * 3600))
}

/// A label and hours west, as in `UTC+3`, `<+03>-03` or `-03:30`.
fn posix(name: &str) -> Option<Zone> {
    let offset = match name.strip_prefix('<') {
        Some(rest) => rest.split_once('>')?.1,
        None => match split_while(name, |c| c.is_ascii_alphabetic()) {
            (label, _) if matches!(label.len(), 1 | 2) => return None,
            (_, offset) => offset,
        },
    };
    let mut parts = offset.strip_prefix(['+', '-']).unwrap_or(offset).split(':');
    let mut west = 0;
    for (unit, most) in [(3600, MAX_OFFSET_HOURS), (60, 59), (1, 59)] {
        let part = parts.next().unwrap_or("0");
        west +=
            unit * part.parse::<i32>().ok().filter(|count| is_digits(part) && *count <= most)?;
    }
    let east = if offset.starts_with('-') { west } else { -west };
    parts.next().is_none().then_some(Zone::Fixed(east))
}
