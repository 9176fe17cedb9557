//! The formats of numbers, such as `FM$9,990.00`, and `to_char` with them. The locale is C.

use bigdecimal::BigDecimal;

use super::arguments::{Arguments, argument_type};
use super::call::{Call, mistyped};
use super::date_formats::ordinal_suffix;
use super::decimal;
use super::table::Kind::{Each, Float4, Float8, Int4, Int8, Numeric, Text};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError};
use crate::value::{Type, Value};

const MAX_FORMAT_BYTES: usize = 200;

pub(super) const OVERLOADS: &[Overload] =
    &[fallible("to_char", &[Each, Text], Text, to_char)
        .each(&[Int4, Int8, Float4, Float8, Numeric])];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    /// `9`, or `0`, which shows a zero that means nothing.
    Digit {
        zero: bool,
    },
    Point,
    Comma,
    /// `L`
    Currency,
    /// `S`: a sign that touches the number.
    Sign,
    /// `MI`
    Minus,
    /// `PL`
    Plus,
    /// `SG`
    EitherSign,
    /// `PR`
    Brackets,
    /// `TH`
    Ordinal {
        upper: bool,
    },
    Literal(char),
}

/// Each keyword, ahead of any that it starts with. Each may be in lower case.
const KEYWORDS: [(&str, Mark); 13] = [
    ("9", Mark::Digit { zero: false }),
    ("0", Mark::Digit { zero: true }),
    (".", Mark::Point),
    ("D", Mark::Point),
    (",", Mark::Comma),
    ("G", Mark::Comma),
    ("L", Mark::Currency),
    ("SG", Mark::EitherSign),
    ("S", Mark::Sign),
    ("MI", Mark::Minus),
    ("PL", Mark::Plus),
    ("PR", Mark::Brackets),
    ("TH", Mark::Ordinal { upper: true }),
];

pub(super) struct NumberFormat {
    /// `FM`: without blanks, or the trailing zeros that `9` would show.
    pub compact: bool,
    pub marks: Vec<Mark>,
    /// How many digits come before the point.
    pub room: usize,
    pub places: usize,
    /// The one mark that says how the sign is shown.
    pub sign: Option<Mark>,
}

fn is_digit(mark: &Mark) -> bool {
    matches!(mark, Mark::Digit { .. })
}

/// The marks, and whether `FM` is among them. `None` if a letter is not one of [`KEYWORDS`].
fn marks(mut text: &str) -> Option<(Vec<Mark>, bool)> {
    let mut marks = Vec::new();
    let mut compact = false;
    while let Some(first) = text.chars().next() {
        let after = |keyword: &str| {
            text.strip_prefix(keyword)
                .or_else(|| text.strip_prefix(keyword.to_ascii_lowercase().as_str()))
        };
        let known = KEYWORDS.iter().find_map(|(keyword, mark)| Some((*mark, after(keyword)?)));
        if let Some(rest) = after("FM") {
            compact = true;
            text = rest;
        } else if let Some((mark, rest)) = known {
            let is_lower_ordinal = first == 't';
            marks.push(if is_lower_ordinal { Mark::Ordinal { upper: false } } else { mark });
            text = rest;
        } else if let Some(rest) = text.strip_prefix('"') {
            let (quoted, rest) =
                rest.split_once('"').filter(|(quoted, _)| !quoted.contains('\\'))?;
            marks.extend(quoted.chars().map(Mark::Literal));
            text = rest;
        } else if first.is_ascii_alphabetic() || first == '\\' {
            return None;
        } else {
            marks.push(Mark::Literal(first));
            text = text.get(first.len_utf8()..)?;
        }
    }
    Some((marks, compact))
}

impl NumberFormat {
    pub fn parse(text: &str) -> Result<Self> {
        Self::regular(text).ok_or_else(|| {
            SqlError::unsupported("this number format").with_hint(
                "Use 9 and 0 on both sides of any point, separators, FM, L, TH, quoted text, \
                 and one of S, MI, PL, SG and PR.",
            )
        })
    }

    /// A format with digits around its point, and with any `S` or `PR` beside them.
    fn regular(text: &str) -> Option<Self> {
        let (marks, compact) = marks(Some(text).filter(|text| text.len() <= MAX_FORMAT_BYTES)?)?;
        let mut sides = marks
            .split(|mark| *mark == Mark::Point)
            .map(|side| side.iter().filter(|mark| is_digit(mark)).count());
        let (room, places) = match (sides.next()?, sides.next(), sides.next()) {
            (room @ 1.., None, _) => (room, 0),
            (room @ 1.., Some(places @ 1..), None) => (room, places),
            _ => return None,
        };
        let (first, last) = (marks.iter().position(is_digit)?, marks.iter().rposition(is_digit)?);
        let mut sign = None;
        for (index, &mark) in marks.iter().enumerate() {
            let fits = match mark {
                Mark::Sign => index + 1 == first || index == last + 1,
                Mark::Brackets => index == last + 1,
                Mark::Minus | Mark::Plus | Mark::EitherSign => true,
                _ => continue,
            };
            if !fits || sign.replace(mark).is_some() {
                return None;
            }
        }
        Some(Self { compact, marks, room, places, sign })
    }

    /// Whether `S` comes before the digits.
    fn sign_leads(&self) -> bool {
        self.marks.iter().take_while(|mark| !is_digit(mark)).any(|mark| *mark == Mark::Sign)
    }

    /// The digits to show before the point and after it.
    fn digits(&self, unsigned: &str) -> (String, String) {
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.len() > self.room {
            return ("#".repeat(self.room), "#".repeat(fraction.len()));
        }
        let mut fraction = fraction.to_owned();
        if self.compact {
            let digits = self.marks.iter().rev().filter(|mark| is_digit(mark));
            let optional = digits.take_while(|mark| **mark == Mark::Digit { zero: false }).count();
            let required = self.places.saturating_sub(optional);
            fraction.truncate(fraction.trim_end_matches('0').len().max(required));
        }
        let whole = if whole == "0" && !fraction.is_empty() { "" } else { whole };
        (whole.to_owned(), fraction)
    }

    /// Lays out a number that is already written with the format's places.
    fn fill(&self, number: &str) -> String {
        let is_negative = number.starts_with('-');
        let (whole, fraction) = self.digits(number.trim_start_matches('-'));
        let blank = if self.compact { "" } else { " " };
        let by_sign =
            |minus: &'static str, plus: &'static str| if is_negative { minus } else { plus };
        // What comes just before the first thing shown, until that has been shown.
        let mut lead = Some(match self.sign {
            Some(Mark::Sign) if self.sign_leads() => by_sign("-", "+"),
            Some(Mark::Sign | Mark::Minus | Mark::EitherSign) => "",
            Some(Mark::Brackets) => by_sign("<", blank),
            _ => by_sign("-", blank),
        });
        let mut digits = std::iter::repeat_n(None, self.room - whole.len())
            .chain(whole.chars().chain(fraction.chars()).map(Some));
        let mut shown = String::new();
        for &mark in &self.marks {
            match mark {
                Mark::Digit { zero } => match digits.next() {
                    None => {}
                    Some(None) if lead.is_some() && !zero => shown.push_str(blank),
                    Some(digit) => {
                        shown.extend(lead.take());
                        shown.push(digit.unwrap_or('0'));
                    }
                },
                Mark::Point => {
                    shown.extend(lead.take());
                    shown.push('.');
                }
                Mark::Comma => shown.push_str(if lead.is_some() { blank } else { "," }),
                Mark::Currency => shown.push(' '),
                Mark::Sign if self.sign_leads() => {}
                Mark::Sign | Mark::EitherSign => shown.push_str(by_sign("-", "+")),
                Mark::Minus => shown.push_str(by_sign("-", blank)),
                Mark::Plus => shown.push_str(by_sign(blank, "+")),
                Mark::Brackets => shown.push_str(by_sign(">", blank)),
                Mark::Ordinal { .. } if is_negative || self.places > 0 || whole.contains('#') => {}
                Mark::Ordinal { upper: false } => shown.push_str(ordinal_suffix(&whole)),
                Mark::Ordinal { upper: true } => {
                    shown.push_str(&ordinal_suffix(&whole).to_ascii_uppercase());
                }
                Mark::Literal(symbol) => shown.push(symbol),
            }
        }
        shown
    }
}

fn to_char(args: &[Value], call: &Call) -> Result<Value> {
    let format = NumberFormat::parse(args.text(1)?)?;
    let places = format.places;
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
