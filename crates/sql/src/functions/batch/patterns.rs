//! `LIKE` and `ILIKE`. A constant pattern is read once.

use datafusion_common::arrow::array::ArrayRef;

use super::results::Batch;
use crate::functions::arithmetic::name;
use crate::functions::borrowed::push_lower;
use crate::functions::like::{folded, holds, matches};

pub(super) fn like(batch: &Batch<'_>) -> Option<ArrayRef> {
    batch.check_length()?;
    let [texts, patterns] = batch.arguments else { return None };
    let symbol = name(batch.call);
    if !patterns.is_constant() {
        return batch.booleans(|row| holds(symbol, texts.text(row)?, patterns.text(row)?).ok());
    }
    let (is_negated, folds) = (symbol.starts_with('!'), symbol.ends_with('*'));
    let pattern = patterns.text(0)?;
    let pattern = if folds { folded(pattern) } else { pattern.to_owned() };
    let pieces = pieces(&pattern);
    let mut room = String::new();
    batch.booleans(|row| {
        let mut text = texts.text(row)?;
        if folds {
            room.clear();
            push_lower(text, &mut room);
            text = room.as_str();
        }
        let is_match = match &pieces {
            Some(pieces) => has_pieces(text, pieces),
            None => matches(text.chars(), pattern.chars()).ok()?,
        };
        Some(is_match != is_negated)
    })
}

/// The texts before, between and after the pattern's `%`. `None` if it has a `_`, or is malformed.
fn pieces(pattern: &str) -> Option<Vec<String>> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut symbols = pattern.chars();
    while let Some(symbol) = symbols.next() {
        match symbol {
            '_' => return None,
            '%' if piece.is_empty() && !pieces.is_empty() => {}
            '%' => pieces.push(std::mem::take(&mut piece)),
            '\\' => piece.push(symbols.next()?),
            _ => piece.push(symbol),
        }
    }
    pieces.push(piece);
    Some(pieces)
}

/// Whether the text starts with the first, ends with the last, and has the others in order between.
fn has_pieces(text: &str, pieces: &[String]) -> bool {
    let [first, between @ .., last] = pieces else {
        return pieces.iter().any(|only| only.as_str() == text);
    };
    let inner = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
    let Some(mut rest) = inner else { return false };
    let mut sought = between.iter().map(String::as_str).peekable();
    while let Some(piece) = sought.next() {
        // To find out whether it is there is much quicker than to find where.
        if !rest.contains(piece) {
            return false;
        }
        if sought.peek().is_some() {
            rest = rest.split_once(piece).map_or("", |(_, after)| after);
        }
    }
    true
}
