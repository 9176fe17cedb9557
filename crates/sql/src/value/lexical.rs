//! Small pieces of text handling that the readers of several types share.

use super::Type;
use crate::error::{SqlError, SqlState};

/// The error for text that is no value of the type.
pub(super) fn invalid(text: &str, ty: &Type) -> SqlError {
    let message = format!("invalid input syntax for type {ty}: \"{text}\"");
    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
}

/// C's `isspace`, which unlike Rust's has the vertical tab and nothing outside ASCII.
pub(super) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

/// Whether the text is one digit or more, and nothing else.
pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits off the longest start whose characters all pass a test.
pub(super) fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.find(|c: char| !test(c)).and_then(|end| text.split_at_checked(end)).unwrap_or((text, ""))
}

/// Eight groups of four digits, with or without hyphens between them and braces around them.
pub(super) fn parse_uuid(text: &str) -> Option<u128> {
    let mut rest = match text.strip_prefix('{') {
        Some(inner) => inner.strip_suffix('}')?,
        None => text,
    };
    let mut uuid = 0_u128;
    for group in 0..8 {
        if group > 0 {
            rest = rest.strip_prefix('-').unwrap_or(rest);
        }
        let (digits, tail) = rest.split_at_checked(4)?;
        for digit in digits.chars() {
            uuid = (uuid << 4) | u128::from(digit.to_digit(16)?);
        }
        rest = tail;
    }
    rest.is_empty().then_some(uuid)
}

pub(super) fn uuid_text(uuid: u128) -> String {
    let mut text = format!("{uuid:032x}");
    for position in [20, 16, 12, 8] {
        text.insert(position, '-');
    }
    text
}

/// Appends a number, with zeros before it up to `width` digits.
pub(super) fn push_padded(number: u64, width: u32, out: &mut String) {
    if number >= 10 || width > 1 {
        push_padded(number / 10, width.saturating_sub(1), out);
    }
    out.push(char::from(b'0' + (number % 10) as u8));
}

/// Appends two lower-case hexadecimal digits for each byte.
pub(crate) fn push_hex(bytes: &[u8], out: &mut String) {
    let digit = |half: u8| char::from(half + if half < 10 { b'0' } else { b'a' - 10 });
    out.reserve(2 * bytes.len());
    for byte in bytes {
        out.push(digit(byte >> 4));
        out.push(digit(byte & 15));
    }
}
