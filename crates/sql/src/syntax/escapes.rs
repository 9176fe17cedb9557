//! The escapes of `E'...'` and `U&'...'`.

use std::iter::Peekable;
use std::str::Chars;

use crate::error::{Result, SqlError, SqlState};

/// Decodes the inside of `E'...'`. A NUL marks where one part of a continued string ended.
pub(super) fn decode_backslashes(text: &str) -> Result<String> {
    let mut out = Decoded::default();
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '\0' => {}
            '\'' => out.character(chars.next().unwrap_or('\''))?,
            '\\' if chars.peek().is_some_and(|c| c.is_digit(8)) => {
                out.byte(digits(&mut chars, 8, 3).0)?;
            }
            '\\' => match chars.next().unwrap_or('\\') {
                'x' if chars.peek().is_some_and(char::is_ascii_hexdigit) => {
                    out.byte(digits(&mut chars, 16, 2).0)?;
                }
                'u' => out.code_point(&mut chars, 4)?,
                'U' => out.code_point(&mut chars, 8)?,
                'b' => out.character('\u{8}')?,
                'f' => out.character('\u{c}')?,
                'n' => out.character('\n')?,
                'r' => out.character('\r')?,
                't' => out.character('\t')?,
                other => out.character(other)?,
            },
            other => out.character(other)?,
        }
    }
    out.finish()
}

/// Decodes the inside of `U&'...'` or `U&"..."`.
pub(super) fn decode_unicode(text: &str, escape: char) -> Result<String> {
    let mut out = Decoded::default();
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        if next != escape || chars.next_if_eq(&escape).is_some() {
            out.character(next)?;
        } else {
            let width = if chars.next_if_eq(&'+').is_some() { 6 } else { 4 };
            out.code_point(&mut chars, width)?;
        }
    }
    out.finish()
}

/// The value and number of the digits that come next.
fn digits(chars: &mut Peekable<Chars<'_>>, radix: u32, most: usize) -> (u32, usize) {
    let next_digit = || chars.next_if(|c| c.is_digit(radix))?.to_digit(radix);
    std::iter::from_fn(next_digit)
        .take(most)
        .fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
}

#[derive(Default)]
struct Decoded {
    bytes: Vec<u8>,
    high_surrogate: Option<u32>,
}

impl Decoded {
    fn character(&mut self, character: char) -> Result<()> {
        self.no_open_pair()?;
        self.bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        Ok(())
    }

    fn byte(&mut self, value: u32) -> Result<()> {
        self.no_open_pair()?;
        let [low, ..] = value.to_le_bytes();
        self.bytes.push(low);
        Ok(())
    }

    fn code_point(&mut self, chars: &mut Peekable<Chars<'_>>, width: usize) -> Result<()> {
        let invalid = || SqlError::new(SqlState::SYNTAX_ERROR, "invalid Unicode escape");
        let value = match (digits(chars, 16, width), self.high_surrogate) {
            ((value, count), _) if count < width || value == 0 => return Err(invalid()),
            ((high @ 0xD800..0xDC00, _), None) => {
                self.high_surrogate = Some(high);
                return Ok(());
            }
            ((low @ 0xDC00..0xE000, _), Some(high)) => {
                self.high_surrogate = None;
                0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)
            }
            ((value, _), _) => value,
        };
        self.character(char::from_u32(value).ok_or_else(invalid)?)
    }

    fn no_open_pair(&self) -> Result<()> {
        match self.high_surrogate {
            Some(_) => Err(SqlError::new(SqlState::SYNTAX_ERROR, "invalid Unicode surrogate pair")),
            None => Ok(()),
        }
    }

    fn finish(self) -> Result<String> {
        self.no_open_pair()?;
        let text = String::from_utf8(self.bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(SqlError::not_utf8)
    }
}
