//! `to_char` of timestamps, and `to_date` and `to_timestamp` of text.

use chrono::{Datelike, NaiveDateTime, NaiveTime, Timelike};

use super::arguments::Arguments;
use super::call::Call;
use super::dates::{calendar_date, julian_day, out_of_range, plus_micros, zone_of};
use super::intervals::{HOUR, MINUTE, SECOND};
use super::table::Kind::{Date, Each, Interval, Text, TimestampTz};
use super::table::{Overload, TIMESTAMPS, fallible, without_kernel};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("to_char", &[Each, Text], Text, to_char).each(TIMESTAMPS),
    without_kernel("to_char", &[Interval, Text], Text),
    fallible("to_date", &[Text, Text], Date, |args, _| Ok(Value::Date(read(args)?.date()))),
    fallible("to_timestamp", &[Text, Text], TimestampTz, |args, call| {
        call.zone.to_utc(read(args)?).map(Value::Timestamp)
    }),
];

/// Every keyword, supported or not, ahead of any that it starts with. Each may be in lower case.
const KEYWORDS: &[&str] = &[
    "A.D.", "A.M.", "AD", "AM", "B.C.", "BC", "CC", "DAY", "DDD", "DD", "DY", "D", "FF1", "FF2",
    "FF3", "FF4", "FF5", "FF6", "FX", "HH24", "HH12", "HH", "IDDD", "ID", "IW", "IYYY", "IYY",
    "IY", "I", "J", "MI", "MM", "MONTH", "MON", "MS", "OF", "P.M.", "PM", "Q", "RM", "SSSSS",
    "SSSS", "SS", "TZH", "TZM", "TZ", "US", "WW", "W", "Y,YYY", "YYYY", "YYY", "YY", "Y",
];
/// The keywords that may also be capitalised.
const NAMES: [&str; 4] = ["DAY", "DY", "MONTH", "MON"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Upper,
    Lower,
    Capitalised,
}

impl Case {
    fn apply(self, word: &str) -> String {
        let is_upper =
            |index: usize| self == Self::Upper || (self == Self::Capitalised && index == 0);
        let letters = word.chars().enumerate();
        letters
            .map(|(index, letter)| {
                if is_upper(index) {
                    letter.to_ascii_uppercase()
                } else {
                    letter.to_ascii_lowercase()
                }
            })
            .collect()
    }

    /// How the start of `text` spells `keyword`, if it does, and what follows.
    fn read<'a>(keyword: &str, text: &'a str) -> Option<(Self, &'a str)> {
        let (start, rest) = text.split_at_checked(keyword.len())?;
        let case = if !start.eq_ignore_ascii_case(keyword) {
            return None;
        } else if start == keyword {
            Self::Upper
        } else if !start.contains(|letter: char| letter.is_ascii_uppercase()) {
            Self::Lower
        } else if NAMES.contains(&keyword) && start == Self::Capitalised.apply(keyword) {
            Self::Capitalised
        } else {
            return None;
        };
        Some((case, rest))
    }
}

pub enum Token {
    Literal(char),
    Field(Field),
}

pub struct Field {
    pub keyword: &'static str,
    case: Case,
    /// `FM`: without padding.
    pub compact: bool,
    /// `TH`: with an ordinal's suffix.
    pub ordinal: Option<Case>,
}

fn unsupported(keyword: &str) -> SqlError {
    SqlError::unsupported(format_args!("{keyword} in this date format"))
}

pub fn tokens(mut format: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    while !format.is_empty() {
        if Case::read("TM", format).is_some() {
            return Err(unsupported("TM"));
        }
        let prefix = Case::read("FM", format);
        format = prefix.map_or(format, |(_, rest)| rest);
        let found =
            KEYWORDS.iter().find_map(|&keyword| Some((keyword, Case::read(keyword, format)?)));
        let Some((keyword, (case, rest))) = found else {
            format = literal(format, &mut tokens);
            continue;
        };
        let suffix = Case::read("TH", rest);
        format = suffix.map_or(rest.strip_prefix("SP").unwrap_or(rest), |(_, rest)| rest);
        let ordinal = suffix.map(|(case, _)| case);
        tokens.push(Token::Field(Field { keyword, case, compact: prefix.is_some(), ordinal }));
    }
    Ok(tokens)
}

/// Reads one character or one quoted string, and returns what follows it.
fn literal<'a>(format: &'a str, tokens: &mut Vec<Token>) -> &'a str {
    let mut symbols = format.chars();
    match symbols.next() {
        Some('"') => {
            while let Some(symbol) = symbols.next().filter(|symbol| *symbol != '"') {
                tokens.push(Token::Literal(if symbol == '\\' {
                    symbols.next().unwrap_or(symbol)
                } else {
                    symbol
                }));
            }
        }
        Some('\\') if symbols.as_str().starts_with('"') => {
            tokens.extend(symbols.next().map(Token::Literal))
        }
        other => tokens.extend(other.map(Token::Literal)),
    }
    symbols.as_str()
}

fn to_char(args: &[Value], call: &Call) -> Result<Value> {
    let moment = args.timestamp(0)?;
    let format = args.text(1)?;
    if format.is_empty() {
        return Ok(Value::Null);
    }
    let local = zone_of(call).to_local(moment)?;
    if local.year() < 1 {
        return Err(SqlError::unsupported("to_char of a date before the year 1"));
    }
    let mut text = String::new();
    for token in tokens(format)? {
        match token {
            Token::Literal(symbol) => text.push(symbol),
            Token::Field(field) => {
                let written = number(&field, local)
                    .or_else(|| word(&field, local))
                    .or_else(|| zone(&field, moment, call));
                text.push_str(&written.ok_or_else(|| unsupported(field.keyword))?);
            }
        }
    }
    Ok(Value::Text(text))
}

fn number(field: &Field, local: NaiveDateTime) -> Option<String> {
    let (year, iso_year) =
        (local.year().unsigned_abs(), u32::try_from(local.iso_week().year()).ok()?);
    let (week, weekday) = (local.iso_week().week(), local.weekday().number_from_monday());
    let padded = |value: u32, width: usize| (value, if field.compact { 0 } else { width });
    let fraction = |digits: u32| (local.nanosecond() / 10_u32.pow(9 - digits), digits as usize);
    let (value, width) = match field.keyword {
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
    let suffix = match (value % 100, value % 10) {
        (10..=19, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    Some(format!(
        "{value:0width$}{}",
        field.ordinal.map(|case| case.apply(suffix)).unwrap_or_default()
    ))
}

pub fn word(field: &Field, local: NaiveDateTime) -> Option<String> {
    let name = |specifier: &str| local.format(specifier).to_string();
    let long_name = |specifier: &str| {
        if field.compact { name(specifier) } else { format!("{:9}", name(specifier)) }
    };
    let word = match (field.keyword, local.hour12().0) {
        ("MONTH", _) => long_name("%B"),
        ("MON", _) => name("%b"),
        ("DAY", _) => long_name("%A"),
        ("DY", _) => name("%a"),
        ("AM" | "PM", _) => name("%p"),
        ("A.M." | "P.M.", false) => "A.M.".to_owned(),
        ("A.M." | "P.M.", true) => "P.M.".to_owned(),
        ("AD" | "BC", _) => "AD".to_owned(),
        ("A.D." | "B.C.", _) => "A.D.".to_owned(),
        ("FX", _) => String::new(),
        _ => return None,
    };
    Some(field.case.apply(&word))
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
        "TZ" if call.zone.name() == "UTC" => field.case.apply("UTC"),
        _ => return None,
    })
}

/// Reads text that follows a format of numbers closely. Postgres makes something of much else, by
/// rules that are not reproduced here, so the rest is refused.
fn read(args: &[Value]) -> Result<NaiveDateTime> {
    const FIELDS: [&str; 6] = ["YYYY", "MM", "DD", "HH24", "MI", "SS"];
    let refused = || SqlError::unsupported("reading a date from text that strays from its format");
    let is_separator = |symbol: char| symbol == ' ' || symbol.is_ascii_punctuation();
    let mut text = args.text(0)?.trim_ascii();
    let mut values: [Option<i64>; 6] = [None; 6];
    let mut tokens = tokens(args.text(1)?)?.into_iter().peekable();
    while let Some(token) = tokens.next().filter(|_| !text.is_empty()) {
        let field = match token {
            Token::Literal(wanted) => {
                let agrees = |symbol: char| {
                    symbol == wanted || (is_separator(symbol) && is_separator(wanted))
                };
                text = text
                    .strip_prefix(agrees)
                    .filter(|_| !wanted.is_ascii_digit())
                    .ok_or_else(refused)?;
                continue;
            }
            Token::Field(field) => field,
        };
        let slot = FIELDS.iter().zip(&mut values).find(|(keyword, _)| **keyword == field.keyword);
        let is_plain = !field.compact && field.ordinal.is_none();
        let Some((_, slot)) = slot.filter(|(_, slot)| is_plain && slot.is_none()) else {
            return Err(unsupported(field.keyword));
        };
        let available = text.bytes().take_while(u8::is_ascii_digit).count();
        if text.starts_with(char::is_alphabetic) {
            let message = format!("invalid value for \"{}\"", field.keyword);
            return Err(SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message));
        }
        // With no separator to end it, a field has its full width.
        let width = match (tokens.peek(), field.keyword) {
            (Some(Token::Field(_)), "YYYY") => 4,
            (Some(Token::Field(_)), _) => 2,
            _ => available,
        };
        let (digits, rest) =
            text.split_at_checked(width).filter(|_| width <= available).ok_or_else(refused)?;
        *slot = Some(i64::from(digits.parse::<i32>().map_err(|_| refused())?));
        text = rest;
    }
    let [Some(year @ 1..), month @ (None | Some(1..)), day @ (None | Some(1..)), clock @ ..] =
        values
    else {
        return Err(refused());
    };
    let [hour @ 0..24, minute @ 0..60, second @ 0..60] = clock.map(Option::unwrap_or_default)
    else {
        return Err(out_of_range("date/time field value"));
    };
    let midnight =
        calendar_date(year, month.unwrap_or(1), day.unwrap_or(1))?.and_time(NaiveTime::MIN);
    plus_micros(midnight, hour * HOUR + minute * MINUTE + second * SECOND)
}
