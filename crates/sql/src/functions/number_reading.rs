//! `to_number`. Each mark of the format takes about one character, and passes over what it cannot
//! use.

use super::arguments::Arguments;
use super::call::Call;
use super::number_formats::{Mark, NumberFormat};
use super::table::Kind::{Numeric, Text};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

pub(super) const OVERLOADS: &[Overload] =
    &[fallible("to_number", &[Text, Text], Numeric, to_number)];

struct Reader<'a> {
    format: &'a NumberFormat,
    rest: &'a str,
    sign: Option<char>,
    whole: String,
    /// `None` until the point has been read.
    fraction: Option<String>,
}

impl Reader<'_> {
    fn take(&mut self, test: impl Fn(char) -> bool) -> Option<char> {
        let mut symbols = self.rest.chars();
        let symbol = symbols.next().filter(|symbol| test(*symbol))?;
        self.rest = symbols.as_str();
        Some(symbol)
    }

    /// Passes over a character that is no part of a number.
    fn skip_other(&mut self) {
        self.take(|symbol| !matches!(symbol, '0'..='9' | '.' | ',' | '+' | '-'));
    }

    fn has_digits(&self) -> bool {
        !self.whole.is_empty() || self.fraction.as_ref().is_some_and(|digits| !digits.is_empty())
    }

    /// What a digit's mark or the point's takes: a blank, a sign, and one more character.
    fn digit(&mut self, is_point: bool) {
        let format = self.format;
        let is_sign = |symbol: char| matches!(symbol, '+' | '-');
        self.take(|symbol| symbol == ' ');
        if self.sign.is_none() && !is_point && !self.has_digits() {
            let has_brackets = format.sign == Some(Mark::Brackets);
            self.sign = self.take(|symbol| is_sign(symbol) || (has_brackets && symbol == '<'));
        }
        let Some(symbol) = self.take(|_| true) else { return };
        let mut is_used = true;
        match (symbol, &mut self.fraction) {
            ('0'..='9', None) => self.whole.push(symbol),
            ('0'..='9', Some(digits)) if digits.len() == format.places => return,
            ('0'..='9', Some(digits)) => digits.push(symbol),
            ('.', fraction @ None) if format.places > 0 => *fraction = Some(String::new()),
            _ => is_used = false,
        }
        if self.sign.is_none() && self.has_digits() {
            self.sign = match format.sign {
                Some(Mark::Sign) if is_used => self.take(is_sign),
                Some(Mark::Minus | Mark::Plus | Mark::EitherSign) if is_sign(symbol) => {
                    Some(symbol)
                }
                _ => None,
            };
        }
    }

    fn fixed_sign(&mut self, signs: &[char]) {
        match self.take(|symbol| signs.contains(&symbol)) {
            Some(sign) => self.sign = Some(sign),
            None => self.skip_other(),
        }
    }

    fn mark(&mut self, mark: Mark) {
        match mark {
            Mark::Digit { .. } | Mark::Point => self.digit(mark == Mark::Point),
            Mark::Comma if self.format.compact => {}
            Mark::Comma => _ = self.take(|symbol| symbol == ','),
            Mark::Currency => self.skip_other(),
            Mark::Minus => self.fixed_sign(&['-']),
            Mark::Plus => self.fixed_sign(&['+']),
            Mark::EitherSign => self.fixed_sign(&['-', '+']),
            Mark::Ordinal { .. } if self.format.places == 0 && self.sign != Some('-') => {
                self.skip_other();
                self.skip_other();
            }
            Mark::Sign | Mark::Brackets | Mark::Ordinal { .. } => {}
            Mark::Literal(_) => _ = self.take(|_| true),
        }
    }
}

fn to_number(args: &[Value], call: &Call) -> Result<Value> {
    if args.text(1)?.is_empty() {
        return Ok(Value::Null);
    }
    let format = NumberFormat::parse(args.text(1)?)?;
    let rest = args.text(0)?;
    let mut reader =
        Reader { format: &format, rest, sign: None, whole: String::new(), fraction: None };
    for &mark in &format.marks {
        reader.mark(mark);
    }
    if reader.whole.trim_start_matches('0').len() > format.room {
        return Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, "numeric field overflow"));
    }
    let sign = if matches!(reader.sign, Some('-' | '<')) { "-" } else { "" };
    let number = match reader.fraction.filter(|digits| !digits.is_empty()) {
        Some(fraction) => format!("{sign}{}.{fraction}", reader.whole),
        None => format!("{sign}{}", reader.whole),
    };
    Value::parse(&number, &Type::Numeric(None), call.conventions())
}
