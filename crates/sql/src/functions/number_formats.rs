//! `to_char` of numbers, for formats such as `FM9,990.00`.

use bigdecimal::BigDecimal;

use super::arguments::{Arguments, argument_type};
use super::call::{Call, mistyped};
use super::decimal;
use super::table::Kind::{Each, Float4, Float8, Int4, Int8, Numeric, Text};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError};
use crate::value::{Type, Value};

const MAX_FORMAT_BYTES: usize = 200;

pub(super) const OVERLOADS: &[Overload] =
    &[fallible("to_char", &[Each, Text], Text, to_char)
        .each(&[Int4, Int8, Float4, Float8, Numeric])];

struct NumberFormat {
    /// `FM`: without blanks, or the trailing zeros that `9` would show.
    compact: bool,
    /// `9`, `0` and `,`
    whole: String,
    /// `9` and `0`
    fraction: String,
}

impl NumberFormat {
    /// `G` and `D` are as in the C locale.
    fn parse(text: &str) -> Option<Self> {
        let (compact, body) = match text.strip_prefix("FM").or_else(|| text.strip_prefix("fm")) {
            Some(body) => (true, body),
            None => (false, text),
        };
        let body = body.replace(['G', 'g'], ",").replace(['D', 'd'], ".");
        let is_digits =
            |run: &str| !run.is_empty() && run.chars().all(|symbol| matches!(symbol, '9' | '0'));
        let (whole, fraction) = match body.split_once('.') {
            Some((whole, fraction)) => (whole, is_digits(fraction).then_some(fraction)?),
            None => (body.as_str(), ""),
        };
        (text.len() <= MAX_FORMAT_BYTES && whole.split(',').all(is_digits)).then(|| Self {
            compact,
            whole: whole.to_owned(),
            fraction: fraction.to_owned(),
        })
    }

    /// Lays out a number that is already written with the format's places.
    fn fill(&self, number: &str) -> String {
        let unsigned = number.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let room = self.whole.chars().filter(|symbol| *symbol != ',').count();
        let (mut whole, mut fraction) = if whole.len() > room {
            ("#".repeat(room), "#".repeat(fraction.len()))
        } else {
            (whole.to_owned(), fraction.to_owned())
        };
        if self.compact {
            let required = self.fraction.trim_end_matches('9').len();
            fraction.truncate(fraction.trim_end_matches('0').len().max(required));
        }
        if whole == "0" && !fraction.is_empty() {
            whole.clear();
        }
        let mut digits =
            std::iter::repeat_n(None, room - whole.len()).chain(whole.chars().map(Some));
        let mut shown = String::new();
        for symbol in self.whole.chars() {
            let digit = if symbol == ',' { None } else { digits.next().flatten() };
            match digit {
                Some(digit) => shown.push(digit),
                None if shown.is_empty() && symbol != '0' => {}
                None => shown.push(if symbol == ',' { ',' } else { '0' }),
            }
        }
        if number.starts_with('-') {
            shown.insert(0, '-');
        }
        let width = if self.compact { 0 } else { self.whole.len() + 1 };
        let point = if self.fraction.is_empty() { "" } else { "." };
        format!("{shown:>width$}{point}{fraction}")
    }
}

fn to_char(args: &[Value], call: &Call) -> Result<Value> {
    let format = NumberFormat::parse(args.text(1)?).ok_or_else(|| {
        SqlError::unsupported("this number format")
            .with_hint("Use 9, 0, separators between them, and FM.")
    })?;
    let places = format.fraction.len();
    let exact = |value: &BigDecimal| decimal::round(value, places as i64).to_plain_string();
    let number = match args.value(0)? {
        Value::Int(value) => exact(&BigDecimal::from(*value)),
        Value::Numeric(value) => exact(value),
        Value::Float(value) => {
            // Postgres drops the places that a float cannot vouch for.
            let reliable = if *argument_type(call, 0)? == Type::Float4 { 6 } else { 15 };
            let whole = format!("{:.0}", value.abs());
            if !value.is_finite() || (places > 0 && whole.len() + places > reliable) {
                return Err(SqlError::unsupported("to_char of more digits than a float holds"));
            }
            format!("{value:.places$}")
        }
        _ => return Err(mistyped(call)),
    };
    Ok(Value::Text(format.fill(&number)))
}
