//! `to_number`, by a constant format of digits, separators and currency signs.
//!
//! Each mark of the format takes about one character of the text, and whatever is no digit among
//! those is passed over.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;

use super::super::fragment::{Fragment, sql};
use super::super::types::{FREE, NUMERIC};
use super::super::writer::Writer;
use super::Operand;

/// What a digit's mark or the point's takes: a blank, and one more character.
const PLACE: &str = " ?+.?+";
/// The first may take a sign as well.
const FIRST_PLACE: &str = " ?+[+-]?+.?+";
const MAX_FORMAT_BYTES: usize = 100;

struct Format {
    /// A pattern for the start of the text that the marks take.
    taken: String,
    /// How many digits come before the point, and how many after it.
    room: usize,
    places: usize,
    starts_with_digit: bool,
}

impl Format {
    fn read(format: &str) -> Option<Self> {
        let format = Some(format).filter(|text| text.len() <= MAX_FORMAT_BYTES)?;
        let compact = format.strip_prefix("FM");
        let marks = compact.unwrap_or(format);
        let starts_with_digit = marks.starts_with(['9', '0']);
        let mut taken = String::new();
        for (at, mark) in marks.chars().enumerate() {
            taken += match mark {
                '9' | '0' if at == 0 => FIRST_PLACE,
                '9' | '0' | '.' | 'D' => PLACE,
                ',' | 'G' if compact.is_some() => "",
                ',' | 'G' => ",?+",
                'L' if at == 0 => "[^0-9.,+-]?+",
                '$' if at == 0 => "",
                _ => return None,
            };
        }
        let mut sides = marks.split(['.', 'D']).map(|side| side.matches(['9', '0']).count());
        let (room, places) = match (sides.next()?, sides.next(), sides.next()) {
            (room @ 1.., None, _) => (room, 0),
            (room @ 1.., Some(places @ 1..), None) if places <= usize::from(FREE.scale) => {
                (room, places)
            }
            _ => return None,
        };
        // A plain character takes any one, which is then no part of the number.
        let skipped = if marks.starts_with('$') { ".?+" } else { "" };
        Some(Self {
            taken: format!(r"(?s)\A{skipped}({taken}).*"),
            room,
            places,
            starts_with_digit,
        })
    }
}

pub(super) fn call(
    w: &Writer,
    name: &str,
    _: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let ("to_number", [text, format]) = (name, operands) else { return Ok(None) };
    let Some(format) = format.as_text().and_then(Format::read) else { return Ok(None) };
    let Format { taken, room, places, starts_with_digit } = format;
    let taken = sql!("regexp_extract({text}, {pattern}, 1)", text, pattern = w.text(&taken));
    Ok(Some(w.share(&taken, |x| {
        let digits = w.replaced(x, if places == 0 { "[^0-9]" } else { "[^0-9.]" }, "");
        let whole = w.replaced(&digits, r"\A0+|[.].*", "");
        let fraction = w.replaced(&digits, r"\A[0-9]+|[.]", "");
        let number = sql!(
            "CASE WHEN {is_negative} THEN '-0' ELSE '0' END || {whole} || '.' \
             || rpad({fraction}, {places}, '0') || '0'",
            is_negative = w.matches(x, r"\A ?-"),
            whole,
            fraction
        );
        let value = w.cast(&number, NUMERIC);
        let too_long = sql!("length({whole}) > {room}", whole);
        let value = w.unless(&too_long, SqlState::NUMERIC_OUT_OF_RANGE, &value);
        let is_empty = sql!("NOT {has_digit}", has_digit = w.matches(x, "[0-9]"));
        let value = w.unless(&is_empty, SqlState::INVALID_TEXT_REPRESENTATION, &value);
        // A later mark takes a sign as well, which moves all that follow it.
        let first = if starts_with_digit { "(?! ?[+-])" } else { "" };
        let has_late_sign = w.matches(x, &format!(r"\A{first}[^0-9]*[+-]"));
        w.unless(&has_late_sign, SqlState::FEATURE_NOT_SUPPORTED, &value)
    })))
}
