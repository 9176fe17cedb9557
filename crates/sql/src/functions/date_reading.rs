//! `to_date` and `to_timestamp` of text, as forgiving as Postgres's.
//!
//! A [`Reader`] collects the fields that the format names, and `date_parts` makes a time of them.

use super::arguments::Arguments;
use super::call::Call;
use super::date_formats::{Field, Piece, ROMAN_MONTHS, Token, pieces};
use super::date_parts::{Parts, malformed};
use super::dates::out_of_range;
use super::table::Kind::{Date, Text, TimestampTz};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError};
use crate::value::{MONTHS, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("to_date", &[Text, Text], Date, to_date),
    fallible("to_timestamp", &[Text, Text], TimestampTz, to_timestamp),
];

const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
/// The fields before which a number need not stop at its own width.
const WORDS: [&str; 17] = [
    "A.D.", "A.M.", "AD", "AM", "B.C.", "BC", "DAY", "DY", "FX", "MONTH", "MON", "OF", "P.M.",
    "PM", "RM", "TZH", "TZ",
];
const GREGORIAN: [&str; 14] =
    ["DDD", "DD", "D", "MM", "MONTH", "MON", "RM", "WW", "W", "Y,YYY", "YYYY", "YYY", "YY", "Y"];

fn to_date(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Date(read(args)?.local()?.date()))
}

fn to_timestamp(args: &[Value], call: &Call) -> Result<Value> {
    read(args)?.instant(call.zone).map(Value::Timestamp)
}

fn is_space(symbol: char) -> bool {
    symbol.is_ascii_whitespace() || symbol == '\x0b'
}

fn is_separator(symbol: char) -> bool {
    is_space(symbol) || symbol.is_ascii_punctuation()
}

/// Once the text runs out, the rest of the format is ignored. So is text after the format.
fn read(args: &[Value]) -> Result<Parts> {
    let pieces = pieces(args.text(1)?)?;
    let mut reader = Reader { rest: args.text(0)?, previous: None, surplus: 0, exact: false };
    let mut parts = Parts::default();
    for (index, Piece { token, quoted }) in pieces.iter().enumerate() {
        if reader.rest.is_empty() {
            break;
        }
        match token {
            Token::Literal(symbol) => {
                if index == 0 {
                    reader.skip_spaces();
                }
                reader.literal(!quoted && is_separator(*symbol));
            }
            Token::Field(field) if field.keyword == "FX" => reader.exact = true,
            Token::Field(field) => {
                reader.skip_spaces();
                let is_bounded = match pieces.get(index + 1).map(|next| &next.token) {
                    _ if field.compact || field.ordinal.is_some() => false,
                    Some(Token::Field(next)) => !WORDS.contains(&next.keyword),
                    Some(Token::Literal(next)) => next.is_ascii_digit(),
                    None => false,
                };
                reader.field(field, is_bounded, &mut parts)?;
                reader.surplus = 0;
                reader.skip_spaces();
            }
        }
    }
    Ok(parts)
}

struct Reader<'a> {
    rest: &'a str,
    /// The latest character that was skipped.
    previous: Option<char>,
    /// How many more characters were skipped since the last field than the format asked for.
    surplus: i64,
    /// `FX`: each character of the format stands for exactly one of the text.
    exact: bool,
}

impl Reader<'_> {
    fn skip(&mut self, test: impl Fn(char) -> bool) -> bool {
        let mut symbols = self.rest.chars();
        let Some(symbol) = symbols.next().filter(|symbol| test(*symbol)) else { return false };
        self.previous = Some(symbol);
        self.rest = symbols.as_str();
        true
    }

    fn skip_spaces(&mut self) {
        while !self.exact && self.skip(is_space) {
            self.surplus += 1;
        }
    }

    /// A separator takes any one separator, or none. Other text takes any character, unless a
    /// blank was skipped in its place.
    fn literal(&mut self, separates: bool) {
        if !self.exact && separates {
            self.surplus -= i64::from(!self.skip(is_separator));
        } else if !self.exact && self.surplus > 0 {
            self.surplus -= 1;
        } else {
            self.skip(|_| true);
        }
    }

    /// A number, and how many characters it took. With a `width`, it must fill exactly that.
    fn number(&mut self, keyword: &str, width: Option<usize>) -> Result<(i64, usize)> {
        let start = self.rest.trim_start_matches(is_space);
        let sign = usize::from(start.starts_with(['+', '-']));
        let digits = start.bytes().skip(sign).take_while(u8::is_ascii_digit).count();
        let length = width.unwrap_or(sign + digits);
        let split = start.split_at_checked(length);
        let Some((written, rest)) = split.filter(|_| sign < length && length <= sign + digits)
        else {
            return Err(invalid_value(keyword));
        };
        let value: i32 = written.parse().map_err(|_| out_of_range("date/time field value"))?;
        let taken = self.rest.len() - rest.len();
        self.rest = rest;
        Ok((i64::from(value), taken))
    }

    /// The position, from 1, of the longest of `names` that comes next. Each is cut to `letters`.
    fn name(&mut self, keyword: &str, names: &[&str], letters: usize) -> Result<i64> {
        let text = self.rest;
        let found = (1_i64..).zip(names).filter_map(|(position, &name)| {
            let name = name.get(..letters).unwrap_or(name);
            let (start, rest) = text.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name).then_some((position, rest))
        });
        let (position, rest) =
            found.min_by_key(|(_, rest)| rest.len()).ok_or_else(|| invalid_value(keyword))?;
        self.rest = rest;
        Ok(position)
    }

    /// An offset's minus sign may have been skipped as a separator already.
    fn offset_sign(&mut self) -> i64 {
        let is_written = self.skip(|symbol| matches!(symbol, '+' | '-' | ' '));
        if (is_written || self.surplus > 0) && self.previous == Some('-') { -1 } else { 1 }
    }

    fn field(&mut self, field: &Field, is_bounded: bool, parts: &mut Parts) -> Result<()> {
        const WHOLE: usize = usize::MAX;
        let keyword = field.keyword;
        let is_iso = keyword.starts_with('I');
        if (is_iso || GREGORIAN.contains(&keyword)) && parts.iso.replace(is_iso) == Some(!is_iso) {
            return Err(malformed("invalid combination of date conventions"));
        }
        parts.twelve_hours |= matches!(keyword, "HH" | "HH12" | "AM" | "PM" | "A.M." | "P.M.");
        let (slot, value) = match keyword {
            "AM" | "PM" => (&mut parts.afternoon, self.name(keyword, &["am", "pm"], WHOLE)? - 1),
            "A.M." | "P.M." => {
                (&mut parts.afternoon, self.name(keyword, &["a.m.", "p.m."], WHOLE)? - 1)
            }
            "AD" | "BC" => (&mut parts.bc, self.name(keyword, &["ad", "bc"], WHOLE)? - 1),
            "A.D." | "B.C." => (&mut parts.bc, self.name(keyword, &["a.d.", "b.c."], WHOLE)? - 1),
            "MONTH" => (&mut parts.month, self.name(keyword, &MONTHS, WHOLE)?),
            "MON" => (&mut parts.month, self.name(keyword, &MONTHS, 3)?),
            "RM" => (&mut parts.month, self.name(keyword, &ROMAN_MONTHS, WHOLE)?),
            "DAY" | "DY" => {
                let day = self.name(keyword, &WEEKDAYS, if keyword == "DY" { 3 } else { WHOLE })?;
                return set(&mut parts.weekday, day - 1, day, keyword);
            }
            "TZH" => {
                parts.offset_sign = self.offset_sign();
                (&mut parts.offset_hours, self.number(keyword, is_bounded.then_some(2))?.0)
            }
            "OF" | "TZ" | "Y,YYY" => {
                return Err(SqlError::unsupported(format_args!("reading {keyword} from text")));
            }
            _ => return self.numeric_field(field, is_bounded, parts),
        };
        set(slot, value, value, keyword)
    }

    fn numeric_field(&mut self, field: &Field, is_bounded: bool, parts: &mut Parts) -> Result<()> {
        let keyword = field.keyword;
        let precision = keyword.strip_prefix("FF").and_then(|digit| digit.parse::<u32>().ok());
        let width = match keyword {
            "HH12" | "HH24" => 2,
            "MS" | "IDDD" => 3,
            "US" => 6,
            "ID" => 1,
            "TZM" => 2,
            _ => precision.map_or(keyword.len(), |digits| digits as usize),
        };
        let (written, length) = self.number(keyword, is_bounded.then_some(width))?;
        let mut value = written;
        if field.ordinal.is_some() {
            self.skip(|_| true);
            self.skip(|_| true);
        }
        // Digits after a point: `5` is half a second.
        let scale = |places: usize| 10_i64.pow(places.saturating_sub(length) as u32);
        let slot = match keyword {
            "HH" | "HH12" | "HH24" => &mut parts.hour,
            "MI" => &mut parts.minute,
            "SS" => &mut parts.second,
            "SSSS" | "SSSSS" => &mut parts.second_of_day,
            "MM" => &mut parts.month,
            "DD" => &mut parts.day,
            "DDD" | "IDDD" => &mut parts.day_of_year,
            "D" => &mut parts.weekday,
            "WW" | "IW" => &mut parts.week,
            "W" => &mut parts.week_of_month,
            "CC" => &mut parts.century,
            "J" => &mut parts.julian,
            "Q" => return Ok(()),
            "ID" => {
                value = if value >= 7 { 1 } else { value + 1 };
                &mut parts.weekday
            }
            "TZM" => {
                parts.offset_sign = if parts.offset_sign < 0 { -1 } else { 1 };
                &mut parts.offset_minutes
            }
            "MS" => {
                value *= scale(3);
                &mut parts.millis
            }
            _ if keyword == "US" || precision.is_some() => {
                value *= scale(6);
                parts.precision = precision.or(parts.precision);
                &mut parts.micros
            }
            _ => {
                parts.short_year = width <= 2;
                if width < 4 && length < 4 {
                    value = nearest_to_2020(value);
                }
                &mut parts.year
            }
        };
        set(slot, written, value, keyword)
    }
}

/// The year that a few last digits stand for.
fn nearest_to_2020(digits: i64) -> i64 {
    digits
        + match digits {
            70..100 => 1900,
            520..1000 => 1000,
            1000.. => 0,
            _ => 2000,
        }
}

/// Postgres checks a repeated field as it is `written`, before it works out its `value`.
fn set(slot: &mut i64, written: i64, value: i64, keyword: &str) -> Result<()> {
    if *slot != 0 && *slot != written {
        return Err(malformed(format!("conflicting values for \"{keyword}\" field")));
    }
    *slot = value;
    Ok(())
}

fn invalid_value(keyword: &str) -> SqlError {
    malformed(format!("invalid value for \"{keyword}\""))
}
