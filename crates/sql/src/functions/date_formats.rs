//! The formats of dates and times: their tokens, and the words that fields are written with.

use chrono::{Datelike, NaiveDateTime, Timelike};

use crate::error::{Result, SqlError};

const MAX_FORMAT_BYTES: usize = 10_000;

pub(super) const ROMAN_MONTHS: [&str; 12] =
    ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"];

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
    pub(super) fn apply(self, word: &str) -> String {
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

/// A token, and whether it stood in double quotes.
pub(super) struct Piece {
    pub token: Token,
    pub quoted: bool,
}

pub struct Field {
    pub keyword: &'static str,
    pub(super) case: Case,
    /// `FM`: without padding.
    pub compact: bool,
    /// `TH`: with an ordinal's suffix.
    pub ordinal: Option<Case>,
}

pub(super) fn unsupported(keyword: &str) -> SqlError {
    SqlError::unsupported(format_args!("{keyword} in this date format"))
}

pub fn tokens(format: &str) -> Result<Vec<Token>> {
    Ok(pieces(format)?.into_iter().map(|piece| piece.token).collect())
}

pub(super) fn pieces(mut format: &str) -> Result<Vec<Piece>> {
    if format.len() > MAX_FORMAT_BYTES {
        let what = format!("a date format of over {MAX_FORMAT_BYTES} bytes");
        return Err(SqlError::unsupported(what));
    }
    let mut pieces = Vec::new();
    while !format.is_empty() {
        if Case::read("TM", format).is_some() {
            return Err(unsupported("TM"));
        }
        let prefix = Case::read("FM", format);
        format = prefix.map_or(format, |(_, rest)| rest);
        let found =
            KEYWORDS.iter().find_map(|&keyword| Some((keyword, Case::read(keyword, format)?)));
        let Some((keyword, (case, rest))) = found else {
            let quoted = format.starts_with('"');
            let mut tokens = Vec::new();
            format = literal(format, &mut tokens);
            pieces.extend(tokens.into_iter().map(|token| Piece { token, quoted }));
            continue;
        };
        let suffix = Case::read("TH", rest);
        format = suffix.map_or(rest.strip_prefix("SP").unwrap_or(rest), |(_, rest)| rest);
        let ordinal = suffix.map(|(case, _)| case);
        let field = Field { keyword, case, compact: prefix.is_some(), ordinal };
        pieces.push(Piece { token: Token::Field(field), quoted: false });
    }
    Ok(pieces)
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

/// What follows these digits in an ordinal number.
pub(super) fn ordinal_suffix(digits: &str) -> &'static str {
    match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

impl Field {
    pub(super) fn suffixed(&self, digits: String) -> String {
        let suffix = self.ordinal.map(|case| case.apply(ordinal_suffix(&digits)));
        digits + &suffix.unwrap_or_default()
    }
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
        ("RM", _) => {
            let width = if field.compact { 0 } else { 4 };
            format!("{:width$}", ROMAN_MONTHS.get(local.month0() as usize)?)
        }
        _ => return None,
    };
    Some(field.case.apply(&word))
}
