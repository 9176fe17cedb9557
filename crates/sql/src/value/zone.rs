//! Time zones: their names, and the way between local time and UTC.

use chrono::{Datelike, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{OffsetComponents, OffsetName, TZ_VARIANTS, Tz, TzOffset};

use super::datetime::{SECOND, offset_text, timestamp_out_of_range};
use super::lexical::{is_digits, split_while};
use super::{Interval, IntervalStyle, interval_input};
use crate::error::{Result, SqlError, SqlState};

/// The last year for which `chrono_tz` lists changes of the clock.
const LAST_LISTED_YEAR: i32 = 2099;

/// Postgres takes offsets of less than a week.
const MAX_OFFSET_HOURS: i32 = 167;

/// The longest name that Postgres takes.
const MAX_NAME_BYTES: usize = 255;

/// The most that Postgres prints of a zone's label.
const LABEL_BYTES: usize = 10;

/// What a fixed offset is called, such as `UTC` in `UTC+3`. Zeros fill it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ZoneLabel([u8; LABEL_BYTES]);

/// An IANA zone or a fixed offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    Named(Tz),
    /// Seconds east of Greenwich.
    Fixed(i32, ZoneLabel),
}

impl Zone {
    pub const UTC: Zone = Zone::Named(Tz::UTC);

    /// The zone that is this many seconds east of Greenwich, and is called by that offset.
    pub fn fixed(east: i32) -> Zone {
        Self::labelled(east, &offset_text(east, false))
    }

    fn labelled(east: i32, label: &str) -> Zone {
        let mut bytes = [0; LABEL_BYTES];
        for (slot, byte) in bytes.iter_mut().zip(label.bytes()) {
            *slot = byte.to_ascii_uppercase();
        }
        Self::Fixed(east, ZoneLabel(bytes))
    }

    /// Reads a name, but refuses the few to which `SET timezone` and `AT TIME ZONE` give different
    /// meanings: `CET` has summer time only in the first, and `+03` is east only in the first.
    pub fn parse(name: &str) -> Result<Zone> {
        let operand = Self::parse_operand(name);
        let Ok(setting) = Self::parse_setting(name) else { return operand };
        let differs = match (setting, operand) {
            (Self::Named(zone), _) => matches!(zone.name(), "CET" | "EET" | "MET" | "WET"),
            (_, operand) => operand.map(|zone| zone.name()) != Ok(setting.name()),
        };
        if differs {
            let error = SqlError::unsupported(format!("the ambiguous time zone \"{name}\""));
            return Err(error.with_hint("Use a name such as Europe/Paris."));
        }
        Ok(setting)
    }

    /// Reads a name as `SET timezone` does: a bare number is hours east.
    pub fn parse_setting(name: &str) -> Result<Zone> {
        if let Some(zone) = hours_east(name).map(Self::fixed).or_else(|| named(name)) {
            return Ok(zone);
        }
        let (label, east) = posix(name).ok_or_else(|| unknown(name))?;
        if label.len() > LABEL_BYTES {
            let what = format!("a time zone whose label has over {LABEL_BYTES} characters");
            return Err(SqlError::unsupported(what));
        }
        Ok(Self::labelled(east, label))
    }

    /// What `SHOW timezone` prints once it is set to a name, a number or `INTERVAL '+05:30'`.
    pub fn setting_name(text: &str) -> Result<String> {
        let lower = text.to_ascii_lowercase();
        let quoted = lower.strip_prefix("interval").map(str::trim);
        if let Some(interval) = quoted.and_then(|rest| rest.strip_prefix('\'')?.strip_suffix('\''))
        {
            let interval = interval_input::parse(interval, None, IntervalStyle::Postgres)?;
            return Self::interval_name(interval);
        }
        Ok(match (Self::parse_setting(text)?, hours_east(text)) {
            (_, Some(east)) => fixed_name(east),
            (Self::Named(zone), None) => zone.name().to_owned(),
            (Self::Fixed(..), None) => text.to_ascii_uppercase(),
        })
    }

    /// The name of the zone that is this far east of Greenwich, such as `<+05:30>-05:30`.
    pub fn interval_name(interval: Interval) -> Result<String> {
        let east = i32::try_from(interval.micros / SECOND).ok().filter(|east| {
            (interval.months, interval.days) == (0, 0) && (east / 3600).abs() <= MAX_OFFSET_HOURS
        });
        east.map(fixed_name).ok_or_else(|| {
            let message =
                format!("invalid value for parameter \"TimeZone\": \"INTERVAL '{interval}'\"");
            SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
        })
    }

    /// Reads a name as `AT TIME ZONE` and timestamp literals do: an abbreviation comes first.
    pub fn parse_operand(name: &str) -> Result<Zone> {
        Self::abbreviated(name)
            .or_else(|| named(name))
            .or_else(|| posix(name).map(|(label, east)| Self::labelled(east, label)))
            .ok_or_else(|| unknown(name))
    }

    /// A name that reads back as this zone.
    pub fn name(&self) -> String {
        match *self {
            Self::Named(zone) => zone.name().to_owned(),
            Self::Fixed(east, _) => format!("GMT{}", offset_text(east.saturating_neg(), true)),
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
            Self::Fixed(east, _) => east,
            Self::Named(Tz::UTC) => 0,
            Self::Named(zone) => offset(zone, utc).fix().local_minus_utc(),
        }
    }

    /// What its clocks are called at an instant, such as `EST` or `+03`.
    pub fn abbreviation(&self, utc: NaiveDateTime) -> String {
        match *self {
            Self::Fixed(_, ZoneLabel(bytes)) => {
                bytes.into_iter().take_while(|byte| *byte != 0).map(char::from).collect()
            }
            Self::Named(zone) => {
                let digits = || offset_text(self.offset_seconds(utc), false).replace(':', "");
                offset(zone, utc).abbreviation().map_or_else(digits, str::to_owned)
            }
        }
    }

    /// Whether it is on daylight saving time at an instant.
    pub(super) fn is_dst(&self, utc: NaiveDateTime) -> bool {
        matches!(*self, Self::Named(zone) if !offset(zone, utc).dst_offset().is_zero())
    }
}

fn offset(zone: Tz, utc: NaiveDateTime) -> TzOffset {
    zone.offset_from_utc_datetime(&listed(utc))
}

/// A number of hours, in seconds.
fn hours_east(text: &str) -> Option<i32> {
    let hours = text.parse::<f64>().ok().filter(|hours| hours.abs() <= f64::from(MAX_OFFSET_HOURS));
    hours.map(|hours| (hours * 3600.0) as i32)
}

/// A label that counts east, and then the offset as POSIX counts it, west.
fn fixed_name(east: i32) -> String {
    let label = offset_text(east, false);
    let sign = if east < 0 { '+' } else { '-' };
    format!("<{label}>{sign}{}", label.trim_start_matches(['+', '-']))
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

/// A label and hours west, as in `UTC+3`, `<+03>-03` or `-03:30`. Gives the label, and seconds
/// east.
fn posix(name: &str) -> Option<(&str, i32)> {
    let is_label =
        |label: &str| label.chars().all(|c| c.is_ascii_alphanumeric() || "+-:".contains(c));
    let (label, offset) = match name.strip_prefix('<') {
        _ if name.len() > MAX_NAME_BYTES => return None,
        Some(rest) => rest.split_once('>').filter(|(label, _)| is_label(label))?,
        None => match split_while(name, |c| c.is_ascii_alphabetic()) {
            (label, _) if matches!(label.len(), 1 | 2) => return None,
            parts => parts,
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
    parts.next().is_none().then_some((label, east))
}
