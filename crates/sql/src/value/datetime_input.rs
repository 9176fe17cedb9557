//! Reads dates and times, in the forms whose meaning depends on no clock.

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime};

use super::datetime::{self, DAY, HOUR, MINUTE, SECOND};
use super::lexical::{is_digits, is_space, split_while};
use super::{DateOrder, Zone};
use crate::error::{Result, SqlError, SqlState};

/// The longest text of a date, a time or an interval. Postgres refuses longer ones too.
pub(super) const MAX_LENGTH: usize = 256;

/// The names of the months, in lower case.
pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub(super) fn date(text: &str, order: DateOrder) -> Result<NaiveDate> {
    let attempt = || -> Outcome<NaiveDate> {
        let date = read(text, false, order)?.date.ok_or(Fault::Syntax)?;
        datetime::days_of(date).map_err(|_| Fault::Range)?;
        Ok(date)
    };
    attempt().map_err(|fault| fault.into_error(text, "date"))
}

pub(super) fn time(text: &str, order: DateOrder) -> Result<NaiveTime> {
    let micros = read(text, true, order).and_then(|moment| match moment {
        // Without a date, such a zone has no offset.
        Moment { date: None, zone: Some(Zone::Named(_)), .. } => Err(Fault::Syntax),
        Moment { micros, .. } => micros.ok_or(Fault::Syntax),
    });
    datetime::time_from_micros(micros.map_err(|fault| fault.into_error(text, "time"))?)
}

/// A `timestamptz` if there is a session's zone; else a `timestamp`, which ignores any zone.
pub(super) fn timestamp(
    text: &str,
    session: Option<Zone>,
    order: DateOrder,
) -> Result<NaiveDateTime> {
    let attempt = || -> Outcome<NaiveDateTime> {
        let moment = read(text, false, order)?;
        let days = i64::from(moment.date.ok_or(Fault::Syntax)?.to_epoch_days());
        let local = datetime::timestamp_from_micros(days * DAY + moment.micros.unwrap_or(0));
        let time = match session {
            Some(session) => local.and_then(|local| moment.zone.unwrap_or(session).to_utc(local)),
            None => local,
        };
        time.ok().filter(|time| datetime::micros_of(*time).is_ok()).ok_or(Fault::Range)
    };
    let name = if session.is_some() { "timestamp with time zone" } else { "timestamp" };
    attempt().map_err(|fault| fault.into_error(text, name))
}

/// What is wrong with a date, a time or an interval.
pub(super) enum Fault {
    Syntax,
    Field,
    Offset,
    Range,
    Other(Box<SqlError>),
}

pub(super) type Outcome<T> = Result<T, Fault>;

impl From<SqlError> for Fault {
    fn from(error: SqlError) -> Self {
        Self::Other(Box::new(error))
    }
}

impl Fault {
    pub(super) fn into_error(self, text: &str, ty: &str) -> SqlError {
        let (state, what) = match self {
            Self::Other(error) => return *error,
            Self::Syntax => {
                let message = format!("invalid input syntax for type {ty}: \"{text}\"");
                return SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message);
            }
            Self::Field if ty == "interval" => {
                (SqlState::INTERVAL_FIELD_OVERFLOW, "interval field value")
            }
            Self::Field => (SqlState::DATETIME_OVERFLOW, "date/time field value"),
            Self::Offset => {
                (SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement")
            }
            Self::Range => (SqlState::DATETIME_OVERFLOW, ty.split(' ').next().unwrap_or(ty)),
        };
        SqlError::new(state, format!("{what} out of range: \"{text}\""))
    }
}

/// Microseconds in `h:m`, `h:m:s[.f]` or `m:s.f`, with no limit on the hours.
pub(super) fn clock(text: &str) -> Outcome<i64> {
    let (whole, fraction) = split_while(text, |c| c != '.');
    let parts: Vec<&str> = whole.split(':').collect();
    match *parts.as_slice() {
        [hours, minutes] if fraction.is_empty() => clock_of([hours, minutes, "0"], ""),
        [minutes, seconds] => clock_of(["0", minutes, seconds], fraction),
        [hours, minutes, seconds] => clock_of([hours, minutes, seconds], fraction),
        _ => Err(Fault::Syntax),
    }
}

fn clock_of([hours, minutes, seconds]: [&str; 3], decimals: &str) -> Outcome<i64> {
    let (hours, minutes, seconds) = (number(hours)?, number(minutes)?, number(seconds)?);
    if minutes > 59 || seconds > 60 {
        return Err(Fault::Field);
    }
    let micros = (fraction(decimals)? * 1e6).round_ties_even() as i64;
    let rest = minutes * MINUTE + seconds * SECOND + micros;
    hours.checked_mul(HOUR).and_then(|hours| hours.checked_add(rest)).ok_or(Fault::Field)
}

pub(super) fn number(text: &str) -> Outcome<i64> {
    if !is_digits(text) {
        return Err(Fault::Syntax);
    }
    text.parse().map_err(|_| Fault::Field)
}

/// Nothing, or a point and any digits after it.
pub(super) fn fraction(text: &str) -> Outcome<f64> {
    match text {
        "" | "." => Ok(0.0),
        _ => text.parse().map_err(|_| Fault::Syntax),
    }
}

struct Moment {
    date: Option<NaiveDate>,
    micros: Option<i64>,
    zone: Option<Zone>,
}

fn read(text: &str, time_only: bool, order: DateOrder) -> Outcome<Moment> {
    if text.len() > MAX_LENGTH {
        return Err(Fault::Syntax);
    }
    let lower = text.trim_matches(is_space).to_ascii_lowercase();
    let mut rest = match lower.as_str() {
        "epoch" if !time_only => "1970-01-01 z",
        "allballs" if time_only => "00:00",
        "infinity" | "+infinity" | "-infinity" if !time_only => {
            return Err(datetime::infinite().into());
        }
        other => other,
    };
    let mut fields = Fields { time_only, ..Fields::default() };
    while let Some(first) = rest.chars().next() {
        rest = match first {
            '0'..='9' => fields.take_digits(rest)?,
            'a'..='z' => fields.take_word(rest)?,
            '+' | '-' => fields.take_offset(rest)?,
            _ => rest.strip_prefix(|c: char| c == ',' || is_space(c)).ok_or(Fault::Syntax)?,
        };
    }
    Ok(Moment { date: fields.day(order)?, micros: fields.time_of_day()?, zone: fields.zone })
}

/// What has been read so far. Each `take_` method reads one field and returns what follows it.
#[derive(Default)]
struct Fields<'a> {
    time_only: bool,
    /// The year, month and day, in the order of the text.
    date: Vec<&'a str>,
    /// Whether they were run together, which puts the year first.
    is_packed: bool,
    micros: Option<i64>,
    zone: Option<Zone>,
    afternoon: Option<bool>,
    before_christ: Option<bool>,
}

impl<'a> Fields<'a> {
    fn take_digits(&mut self, text: &'a str) -> Outcome<&'a str> {
        let (digits, rest) = split_while(text, |c| c.is_ascii_digit());
        if rest.starts_with(':') {
            let (field, rest) = split_while(text, |c| matches!(c, '0'..='9' | ':' | '.'));
            set(&mut self.micros, clock(field)?)?;
            return Ok(rest);
        }
        let has_date = match self.date.as_slice() {
            [year, day] => is_year(year) && is_digits(day) && day.len() == 3,
            parts => parts.len() == 3,
        };
        let wants_time = has_date || (self.time_only && !rest.starts_with(['-', '/']));
        if wants_time && matches!(digits.len(), 4 | 6) {
            let (decimals, rest) = split_while(rest, |c| matches!(c, '0'..='9' | '.'));
            if digits.len() == 4 && !decimals.is_empty() {
                return Err(Fault::Syntax);
            }
            let parts = [0, 2, 4].map(|start: usize| digits.get(start..start + 2).unwrap_or("0"));
            set(&mut self.micros, clock_of(parts, decimals)?)?;
            return Ok(rest);
        }
        match digits.len() {
            _ if rest.starts_with(['-', '/', '.']) => return self.take_date(text, rest),
            length @ 6.. => {
                let parts = [0..length - 4, length - 4..length - 2, length - 2..length];
                self.date.extend(parts.into_iter().filter_map(|at| digits.get(at)));
                self.is_packed = true;
            }
            _ => self.date.push(digits),
        }
        Ok(rest)
    }

    /// Three parts, or a year and its day, with one separator, which `after_first` starts with.
    fn take_date(&mut self, text: &'a str, after_first: &str) -> Outcome<&'a str> {
        let separator = after_first.chars().next().ok_or(Fault::Syntax)?;
        let mut rest = text;
        for index in 0..3 {
            if index > 0 {
                rest = rest.strip_prefix(separator).ok_or(Fault::Syntax)?;
            }
            let numeric = rest.starts_with(|c: char| c.is_ascii_digit());
            let (part, tail) =
                split_while(rest, |c| c.is_ascii_alphanumeric() && c.is_ascii_digit() == numeric);
            self.date.push(part);
            rest = tail;
            if index == 1 && numeric && part.len() == 3 && !rest.starts_with(separator) {
                break;
            }
        }
        if rest.starts_with(separator) { Err(Fault::Syntax) } else { Ok(rest) }
    }

    fn take_word(&mut self, text: &'a str) -> Outcome<&'a str> {
        let (word, rest) = split_while(text, |c| c.is_ascii_alphabetic());
        match word {
            "t" if rest.starts_with(|c: char| c.is_ascii_digit()) => {}
            "at" | "on" | "tues" | "weds" | "thur" | "thurs" => {}
            "j" | "jd" | "julian" => return Err(SqlError::unsupported("a Julian day").into()),
            "am" | "pm" => set(&mut self.afternoon, word == "pm")?,
            "ad" | "bc" => set(&mut self.before_christ, word == "bc")?,
            "now" | "today" | "tomorrow" | "yesterday" => {
                let error = SqlError::unsupported(format!("the date or time \"{word}\""));
                return Err(error.with_hint("Use now() or current_date.").into());
            }
            _ if position(&WEEKDAYS, word).is_some() => {}
            _ if month(word).is_none() => return self.take_zone(text),
            _ if rest.starts_with(['-', '/', '.']) => return self.take_date(text, rest),
            _ => self.date.push(word),
        }
        Ok(rest)
    }

    fn take_zone(&mut self, text: &'a str) -> Outcome<&'a str> {
        let (name, rest) = split_while(text, |c| c.is_ascii_alphanumeric() || "/_+-:".contains(c));
        let zone = Zone::parse_operand(name)
            .map_err(|error| if name.contains('/') { Fault::from(error) } else { Fault::Syntax })?;
        set(&mut self.zone, zone)?;
        Ok(rest)
    }

    fn take_offset(&mut self, text: &'a str) -> Outcome<&'a str> {
        let unsigned = text.get(1..).unwrap_or("").trim_start_matches(is_space);
        let (field, rest) = split_while(unsigned, |c| matches!(c, '0'..='9' | ':'));
        let parts = field.split(':').map(number).collect::<Outcome<Vec<i64>>>()?;
        let (hours, minutes, seconds) = match *parts.as_slice() {
            [packed] if field.len() > 2 => (packed / 100, packed % 100, 0),
            [hours] => (hours, 0, 0),
            [hours, minutes] => (hours, minutes, 0),
            [hours, minutes, seconds] => (hours, minutes, seconds),
            _ => return Err(Fault::Syntax),
        };
        if hours > 15 || minutes > 59 || seconds > 59 {
            return Err(Fault::Offset);
        }
        let size = (hours * 3600 + minutes * 60 + seconds) as i32;
        set(&mut self.zone, Zone::fixed(if text.starts_with('-') { -size } else { size }))?;
        Ok(rest)
    }

    fn day(&self, order: DateOrder) -> Outcome<Option<NaiveDate>> {
        let date = match *self.date.as_slice() {
            [] => return Ok(None),
            [year, day] if is_year(year) && day.len() == 3 && matches!(number(day)?, 1..=366) => {
                let first = self.new_year(year)?;
                first.checked_add_days(Days::new(number(day)?.unsigned_abs() - 1))
            }
            [first, second, third] => {
                let order = if self.is_packed { DateOrder::Ymd } else { order };
                let [year, month_part, day] = arrange([first, second, third], order)?;
                let month = month(month_part).map_or_else(|| number(month_part), Ok)?;
                let (month, day) = (u32::try_from(month).ok(), u32::try_from(number(day)?).ok());
                let first = self.new_year(year)?;
                month.zip(day).and_then(|(month, day)| first.with_month(month)?.with_day(day))
            }
            _ => return Err(Fault::Syntax),
        };
        date.map(Some).ok_or(Fault::Field)
    }

    /// The first day of a year. One of two digits is from 1970 to 2069.
    fn new_year(&self, digits: &str) -> Outcome<NaiveDate> {
        let is_short = !is_year(digits);
        let year = match (number(digits)?, self.before_christ == Some(true)) {
            (year, false) if is_short => year + if year < 70 { 2000 } else { 1900 },
            (0, _) => return Err(Fault::Field),
            (year, true) => 1 - year,
            (year, false) => year,
        };
        let year = i32::try_from(year).map_err(|_| Fault::Field)?;
        NaiveDate::from_ymd_opt(year, 1, 1).ok_or(Fault::Range)
    }

    fn time_of_day(&self) -> Outcome<Option<i64>> {
        match (self.micros, self.afternoon) {
            (None, Some(_)) => Err(Fault::Syntax),
            (Some(micros), None) if micros > DAY => Err(Fault::Field),
            (micros, None) => Ok(micros),
            (Some(micros), Some(_)) if micros >= 13 * HOUR => Err(Fault::Field),
            (Some(micros), Some(afternoon)) => {
                Ok(Some(micros % (12 * HOUR) + i64::from(afternoon) * 12 * HOUR))
            }
        }
    }
}

fn is_year(part: &str) -> bool {
    part.len() > 2 && is_digits(part)
}

/// A date's parts as its year, month and day. `order` decides what their spelling leaves open.
fn arrange(parts: [&str; 3], order: DateOrder) -> Outcome<[&str; 3]> {
    let is_month = |part: &str| month(part).is_some();
    if !parts.into_iter().all(|part| is_digits(part) || is_month(part)) {
        return Err(Fault::Syntax);
    }
    let [first, second, third] = parts;
    let named = match parts.into_iter().position(is_month) {
        Some(0) => Some((first, second, third)),
        Some(1) => Some((second, first, third)),
        Some(_) => Some((third, first, second)),
        None => None,
    };
    Ok(match (named, order) {
        (Some((month, year, day)), _) if is_year(year) => [year, month, day],
        (Some((month, day, year)), _) if is_year(year) => [year, month, day],
        (None, _) if is_year(first) => parts,
        (_, DateOrder::Unstated) => return Err(order_dependent()),
        _ if is_month(third) => return Err(order_dependent()),
        (Some((month, year, day)), DateOrder::Ymd) => [year, month, day],
        (Some((month, day, year)), _) => [year, month, day],
        (None, DateOrder::Ymd) => parts,
        (None, DateOrder::Dmy) => [third, second, first],
        (None, DateOrder::Mdy) => [third, first, second],
    })
}

/// Fills a field, and fails if the text has given it already.
fn set<T>(slot: &mut Option<T>, value: T) -> Outcome<()> {
    if slot.replace(value).is_some() { Err(Fault::Syntax) } else { Ok(()) }
}

fn month(word: &str) -> Option<i64> {
    if word == "sept" { Some(9) } else { position(&MONTHS, word) }
}

/// Where a name, whole or cut to three letters, comes in a list, counting from one.
fn position(names: &[&str], word: &str) -> Option<i64> {
    let index = names.iter().position(|name| *name == word || name.get(..3) == Some(word))?;
    Some(index as i64 + 1)
}

fn order_dependent() -> Fault {
    let error = SqlError::unsupported("a date whose meaning depends on the order of its fields");
    error.with_hint("Write it as YYYY-MM-DD.").into()
}
