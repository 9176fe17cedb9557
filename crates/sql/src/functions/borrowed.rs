//! What the common text functions compute, on borrowed text. The row and batch kernels share it.

use std::collections::HashSet;

use super::arguments::{check_size, invalid_parameter};
use super::call::{Call, Notation};
use crate::error::{Result, SqlError, SqlState};

pub fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub(super) fn upper(character: char) -> char {
    let mut capitals = character.to_uppercase();
    if capitals.len() == 1 {
        return capitals.next().unwrap_or(character);
    }
    // Of the letters that capitalise to several, only Greek ones with an iota subscript also have
    // a single capital.
    let code = u32::from(character);
    let distance = match code {
        0x1F80..=0x1F87 | 0x1F90..=0x1F97 | 0x1FA0..=0x1FA7 => 8,
        0x1FB3 | 0x1FC3 | 0x1FF3 => 9,
        _ => 0,
    };
    char::from_u32(code + distance).unwrap_or(character)
}

pub(super) fn push_lower(text: &str, out: &mut String) {
    push_recased(text, lower, str::make_ascii_lowercase, out);
}

pub(super) fn push_upper(text: &str, out: &mut String) {
    push_recased(text, upper, str::make_ascii_uppercase, out);
}

fn push_recased(text: &str, change: fn(char) -> char, in_ascii: fn(&mut str), out: &mut String) {
    if !text.is_ascii() {
        out.extend(text.chars().map(change));
        return;
    }
    let start = out.len();
    out.push_str(text);
    if let Some(added) = out.get_mut(start..) {
        in_ascii(added);
    }
}

pub(super) fn at_least_zero(count: i64) -> usize {
    usize::try_from(count).unwrap_or(0)
}

/// The first `count` characters, and the rest.
fn split(text: &str, count: usize) -> (&str, &str) {
    let end = match text.as_bytes().get(..count) {
        None => text.len(),
        Some(start) if start.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(end, _)| end),
    };
    text.split_at_checked(end).unwrap_or((text, ""))
}

pub(super) fn part(text: &str, skipped: usize, taken: usize) -> &str {
    split(split(text, skipped).1, taken).0
}

pub(super) fn negative_length() -> SqlError {
    SqlError::new(SqlState::SUBSTRING_ERROR, "negative substring length not allowed")
}

/// How much `substring` skips, and then takes. Positions before the first use up length, though
/// they hold nothing.
pub(super) fn span(start: i64, length: Option<i64>) -> Result<(usize, usize)> {
    let start = start.saturating_sub(1);
    let taken = match length {
        Some(length) if length < 0 => return Err(negative_length()),
        Some(length) => at_least_zero(length + start.min(0)),
        None => usize::MAX,
    };
    Ok((at_least_zero(start), taken))
}

/// How many characters `left` and `right` keep: a negative count is how many to drop.
fn kept(text: &str, count: i64) -> usize {
    at_least_zero(if count < 0 { count + text.chars().count() as i64 } else { count })
}

pub(super) fn left(text: &str, count: i64) -> &str {
    split(text, kept(text, count)).0
}

pub(super) fn right(text: &str, count: i64) -> &str {
    split(text, text.chars().count().saturating_sub(kept(text, count))).1
}

pub(super) fn position(text: &str, sought: &str) -> usize {
    text.split_once(sought).map_or(0, |(before, _)| before.chars().count() + 1)
}

pub(super) fn push_replaced(text: &str, from: &str, to: &str, out: &mut String) -> Result<()> {
    if from.is_empty() {
        out.push_str(text);
        return Ok(());
    }
    if to.len() > from.len() {
        check_size(text.matches(from).count().saturating_mul(to.len()))?;
    }
    for (index, piece) in text.split(from).enumerate() {
        if index > 0 {
            out.push_str(to);
        }
        out.push_str(piece);
    }
    Ok(())
}

/// `ltrim`, `rtrim` or `btrim`.
pub(super) fn trim<'a>(text: &'a str, unwanted: Option<&str>, call: &Call) -> &'a str {
    let unwanted = unwanted.unwrap_or(" ");
    let many = (unwanted.len() > 64).then(|| HashSet::<char>::from_iter(unwanted.chars()));
    let is_unwanted = |character: char| {
        many.as_ref().map_or_else(|| unwanted.contains(character), |all| all.contains(&character))
    };
    match call.notation {
        Notation::Function("ltrim") => text.trim_start_matches(is_unwanted),
        Notation::Function("rtrim") => text.trim_end_matches(is_unwanted),
        _ => text.trim_matches(is_unwanted),
    }
}

pub(super) fn split_part<'a>(text: &'a str, separator: &str, field: i64) -> Result<&'a str> {
    if field == 0 {
        return Err(invalid_parameter("field position must not be zero"));
    }
    if separator.is_empty() {
        return Ok(if matches!(field, 1 | -1) { text } else { "" });
    }
    let index = if field > 0 { field - 1 } else { field + text.split(separator).count() as i64 };
    let found = usize::try_from(index).ok().and_then(|index| text.split(separator).nth(index));
    Ok(found.unwrap_or(""))
}
