//! Reads intervals, in Postgres's own form and in ISO 8601's.

use super::datetime::{DAY, HOUR, MINUTE, SECOND};
use super::datetime_input::{Fault, MAX_LENGTH, Outcome, clock, fraction, number};
use super::lexical::{is_digits, is_space, split_while};
use super::{Interval, IntervalStyle};
use crate::error::{Result, SqlError, SqlState};

/// Up to here a float holds every whole number, with room for a fraction.
const MAX_ISO_NUMBER: f64 = 1e15;

/// The fields that an interval's type is limited to, as the bits of its modifier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct IntervalFields(pub(super) i32);

impl IntervalFields {
    const MINUTE_TO_SECOND: Self = Self(0x1800);

    /// The smallest of them, if the bits stand for fields at all.
    pub(super) fn last(self) -> Option<Unit> {
        Some(match self.0 {
            0x0004 => Unit::Years(1),
            0x0002 | 0x0006 => Unit::Month,
            0x0008 => Unit::Days(1),
            0x0400 | 0x0408 => Unit::Micros(HOUR),
            0x0800 | 0x0c00 | 0x0c08 => Unit::Micros(MINUTE),
            0x1000 | 0x1800 | 0x1c00 | 0x1c08 | 0x7fff => Unit::Micros(SECOND),
            _ => return None,
        })
    }
}

/// `fields` say what a number without a unit counts. They cut nothing off.
pub(super) fn parse(
    text: &str,
    fields: Option<IntervalFields>,
    style: IntervalStyle,
) -> Result<Interval> {
    let sum = match text.strip_prefix('P') {
        _ if text.len() > MAX_LENGTH => Err(Fault::Syntax),
        Some(body) => iso(body),
        None => verbose(&text.to_ascii_lowercase(), fields, style),
    };
    sum.and_then(Sum::finish).map_err(|fault| fault.into_error(text, "interval"))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Micros(i64),
    Days(i64),
    Month,
    Years(i64),
}

/// The units that `01:02:03` stands for, from the smallest.
const CLOCK_UNITS: [Unit; 5] = [
    Unit::Micros(1),
    Unit::Micros(1000),
    Unit::Micros(SECOND),
    Unit::Micros(MINUTE),
    Unit::Micros(HOUR),
];

fn unit_named(word: &str) -> Option<Unit> {
    // Postgres looks at ten letters only.
    Some(match word.get(..10).unwrap_or(word) {
        "us" | "usec" | "usecs" | "usecond" | "useconds" | "microsecon" => Unit::Micros(1),
        "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecon" => Unit::Micros(1000),
        "s" | "sec" | "secs" | "second" | "seconds" => Unit::Micros(SECOND),
        "m" | "min" | "mins" | "minute" | "minutes" => Unit::Micros(MINUTE),
        "h" | "hr" | "hrs" | "hour" | "hours" => Unit::Micros(HOUR),
        "d" | "day" | "days" => Unit::Days(1),
        "w" | "week" | "weeks" => Unit::Days(7),
        "mon" | "mons" | "month" | "months" => Unit::Month,
        "y" | "yr" | "yrs" | "year" | "years" => Unit::Years(1),
        "dec" | "decs" | "decade" | "decades" => Unit::Years(10),
        "c" | "cent" | "century" | "centuries" => Unit::Years(100),
        "mil" | "mils" | "millennium" | "millennia" => Unit::Years(1000),
        _ => return None,
    })
}

/// Wide enough that no text of `MAX_LENGTH` overflows it.
#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    micros: i128,
}

impl Sum {
    /// The fraction of a year is rounded to months; any other spills into days and microseconds.
    fn add(&mut self, whole: i64, part: f64, unit: Unit) {
        let whole = i128::from(whole);
        match unit {
            Unit::Micros(size) => {
                self.micros += whole * i128::from(size);
                self.spill_micros(part * size as f64);
            }
            Unit::Days(size) => {
                self.days += whole * i128::from(size);
                self.spill_days(part * size as f64);
            }
            Unit::Month => {
                self.months += whole;
                self.spill_days(part * 30.0);
            }
            Unit::Years(size) => {
                self.months += whole * i128::from(size) * 12;
                self.months += (part * size as f64 * 12.0).round_ties_even() as i128;
            }
        }
    }

    fn spill_days(&mut self, days: f64) {
        self.days += days as i128;
        self.spill_micros(days.fract() * DAY as f64);
    }

    /// Exactly half a microsecond is dropped.
    fn spill_micros(&mut self, micros: f64) {
        let rounded = if micros.fract().abs() > 0.5 { micros.round() } else { micros };
        self.micros += rounded as i128;
    }

    fn finish(self) -> Outcome<Interval> {
        let too_long = || SqlError::new(SqlState::DATETIME_OVERFLOW, "interval out of range");
        Ok(Interval {
            days: i32::try_from(self.days).map_err(|_| Fault::Field)?,
            micros: i64::try_from(self.micros).map_err(|_| Fault::Field)?,
            months: i32::try_from(self.months).map_err(|_| too_long())?,
        })
    }
}

enum IntervalToken<'a> {
    Word(&'a str),
    /// A sign if one is written, and a number, a clock or years and months.
    Amount(Option<char>, &'a str),
}

fn tokens(text: &str) -> Outcome<Vec<IntervalToken<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| matches!(c, '@' | ',') || is_space(c));
        if rest.is_empty() {
            return Ok(tokens);
        }
        let (word, tail) = split_while(rest, |c| c.is_ascii_alphabetic());
        if !word.is_empty() {
            tokens.push(IntervalToken::Word(word));
            rest = tail;
            continue;
        }
        let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest).trim_start_matches(is_space);
        let (amount, tail) = split_while(unsigned, |c| matches!(c, '0'..='9' | ':' | '.' | '-'));
        if !amount.contains(|c: char| c.is_ascii_digit()) {
            return Err(Fault::Syntax);
        }
        let sign = rest.chars().next().filter(|sign| matches!(sign, '+' | '-'));
        tokens.push(IntervalToken::Amount(sign, amount));
        rest = tail;
    }
}

/// Reads from the right, since what follows a number decides its unit.
fn verbose(text: &str, fields: Option<IntervalFields>, style: IntervalStyle) -> Outcome<Sum> {
    let tokens = tokens(text)?;
    // In the standard, a minus at the start covers the whole, unless another sign follows.
    let is_signed = |token: &IntervalToken<'_>| matches!(token, IntervalToken::Amount(Some(_), _));
    let is_all_negative = style == IntervalStyle::SqlStandard
        && matches!(tokens.first(), Some(IntervalToken::Amount(Some('-'), _)))
        && !tokens.iter().skip(1).any(is_signed);
    let mut sum = Sum::default();
    let mut used: Vec<Unit> = Vec::new();
    let mut next_unit = fields.map_or(Some(Unit::Micros(SECOND)), IntervalFields::last);
    let mut ago = false;
    for token in tokens.into_iter().rev() {
        let units = match token {
            IntervalToken::Word("ago") => {
                ago = true;
                next_unit = None;
                continue;
            }
            IntervalToken::Word(word) => {
                next_unit = Some(unit_named(word).ok_or(Fault::Syntax)?);
                continue;
            }
            IntervalToken::Amount(sign, amount) => {
                let sign = if is_all_negative || sign == Some('-') { -1 } else { 1 };
                let lacks_hours = fields == Some(IntervalFields::MINUTE_TO_SECOND)
                    && amount.matches(':').count() == 1;
                let hours = if lacks_hours { "0:" } else { "" };
                add_amount(&mut sum, sign, &format!("{hours}{amount}"), next_unit)?
            }
        };
        if units.iter().any(|unit| used.contains(unit)) {
            return Err(Fault::Syntax);
        }
        next_unit = units.contains(&Unit::Micros(HOUR)).then_some(Unit::Days(1));
        used.extend(units);
    }
    if used.is_empty() {
        return Err(Fault::Syntax);
    }
    Ok(if ago { Sum { months: -sum.months, days: -sum.days, micros: -sum.micros } } else { sum })
}

/// Returns the units that the amount has used up.
fn add_amount(sum: &mut Sum, sign: i64, amount: &str, unit: Option<Unit>) -> Outcome<Vec<Unit>> {
    if amount.contains(':') {
        // As in Postgres, this replaces what spilled from a fraction to its right.
        sum.micros = i128::from(sign * clock(amount)?);
        return Ok(CLOCK_UNITS.to_vec());
    }
    if let Some((years, months)) = amount.split_once('-') {
        let (years, months) = (number(years)?, number(months)?);
        if months > 11 {
            return Err(Fault::Field);
        }
        sum.add(sign * years, 0.0, Unit::Years(1));
        sum.add(sign * months, 0.0, Unit::Month);
        return Ok(vec![Unit::Month]);
    }
    let unit = unit.ok_or(Fault::Syntax)?;
    let (whole, decimals) = split_while(amount, |c| c != '.');
    let whole = if whole.is_empty() { 0 } else { number(whole)? };
    let part = fraction(decimals)?;
    sum.add(sign * whole, sign as f64 * part, unit);
    let is_fine = unit == Unit::Micros(SECOND) && part != 0.0;
    Ok(if is_fine { vec![Unit::Micros(1), Unit::Micros(1000), unit] } else { vec![unit] })
}

/// What follows the `P` of `P1Y2M3DT4H`, `P0001-02-03T04:00:00` or `P00010203T040000`.
fn iso(body: &str) -> Outcome<Sum> {
    if body.is_empty() {
        return Err(Fault::Syntax);
    }
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    let date_units =
        [('Y', Unit::Years(1)), ('M', Unit::Month), ('D', Unit::Days(1)), ('W', Unit::Days(7))];
    let time_units =
        [('H', Unit::Micros(HOUR)), ('M', Unit::Micros(MINUTE)), ('S', Unit::Micros(SECOND))];
    let mut sum = Sum::default();
    add_iso_half(&mut sum, date, '-', &date_units)?;
    add_iso_half(&mut sum, time, ':', &time_units)?;
    Ok(sum)
}

fn add_iso_half(sum: &mut Sum, text: &str, separator: char, units: &[(char, Unit)]) -> Outcome<()> {
    if text.ends_with(|c: char| c.is_ascii_digit()) && text.split(separator).count() <= 3 {
        let packed = if separator == '-' { 8 } else { 6 };
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let amounts: Vec<&str> = if digits != packed || text.contains(separator) {
            text.split(separator).collect()
        } else if is_digits(text) {
            let spans = [0..packed - 4, packed - 4..packed - 2, packed - 2..packed];
            spans.into_iter().filter_map(|span| text.get(span)).collect()
        } else {
            return Err(SqlError::unsupported("a fraction in an interval without units").into());
        };
        return amounts
            .into_iter()
            .zip(units)
            .try_for_each(|(amount, (_, unit))| add_iso_amount(sum, amount, *unit));
    }
    for field in text.split_inclusive(|c: char| c.is_ascii_uppercase()) {
        let found =
            units.iter().find_map(|(letter, unit)| Some((field.strip_suffix(*letter)?, *unit)));
        let (amount, unit) = found.ok_or(Fault::Syntax)?;
        add_iso_amount(sum, amount, unit)?;
    }
    Ok(())
}

fn add_iso_amount(sum: &mut Sum, amount: &str, unit: Unit) -> Outcome<()> {
    if !amount.starts_with(|c: char| matches!(c, '0'..='9' | '-' | '.')) {
        return Err(Fault::Syntax);
    }
    let value: f64 = amount.parse().map_err(|_| Fault::Syntax)?;
    if value.is_nan() || value.abs() > MAX_ISO_NUMBER {
        return Err(Fault::Field);
    }
    sum.add(value as i64, value.fract(), unit);
    Ok(())
}
