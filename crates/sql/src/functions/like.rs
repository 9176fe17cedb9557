//! `LIKE` and `ILIKE`, which Postgres spells `~~` and `~~*`.

use std::str::Chars;

use super::arguments::Arguments;
use super::borrowed::push_lower;
use super::call::BatchKernel::Like;
use super::call::{Call, Notation, mistyped};
use super::table::Kind::{Bool, Bytea, Text};
use super::table::{Overload, fallible, without_kernel};
use crate::error::{Result, SqlError, SqlState};
use crate::value::Value;

pub(super) const OVERLOADS: &[Overload] = &[
    // A pattern that ends in its escape character fails, and only on text that gets that far.
    fallible("~~ !~~ ~~* !~~*", &[Text, Text], Bool, operator).batch(Like),
    without_kernel("~~ !~~", &[Bytea, Bytea], Bool),
    fallible("like_escape", &[Text, Text], Text, with_backslashes),
];

fn operator(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Operator(symbol) = call.notation else { return Err(mistyped(call)) };
    holds(symbol, args.text(0)?, args.text(1)?).map(Value::Bool)
}

/// Whether `text symbol pattern` is true.
pub(super) fn holds(symbol: &str, text: &str, pattern: &str) -> Result<bool> {
    let matched = if symbol.ends_with('*') {
        matches(folded(text).chars(), folded(pattern).chars())?
    } else {
        matches(text.chars(), pattern.chars())?
    };
    Ok(matched != symbol.starts_with('!'))
}

pub(super) fn folded(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    push_lower(text, &mut out);
    out
}

/// After a mismatch only the latest `%` need take more, so the work is never exponential.
pub(super) fn matches<'a>(mut text: Chars<'a>, mut pattern: Chars<'a>) -> Result<bool> {
    let mut retry: Option<(Chars<'a>, Chars<'a>)> = None;
    loop {
        if text.as_str().is_empty() {
            return Ok(pattern.all(|symbol| symbol == '%'));
        }
        let agrees = match pattern.next() {
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            Some('\\') => text.next() == Some(pattern.next().ok_or_else(trailing_escape)?),
            symbol => text.next() == symbol,
        };
        if !agrees {
            let Some((later_text, later_pattern)) = &mut retry else { return Ok(false) };
            later_text.next();
            // The attempt that failed may have been a long one.
            if later_pattern.as_str().len() > 100 {
                crate::stop::check()
            } else {
                crate::stop::step()
            }?;
            text = later_text.clone();
            pattern = later_pattern.clone();
        }
    }
}

fn trailing_escape() -> SqlError {
    SqlError::new(
        SqlState::INVALID_ESCAPE_SEQUENCE,
        "LIKE pattern must not end with escape character",
    )
}

/// Rewrites a pattern with its own `ESCAPE` character to use a backslash.
fn with_backslashes(args: &[Value], _: &Call) -> Result<Value> {
    let mut escapes = args.text(1)?.chars();
    let escape = escapes.next();
    if escapes.next().is_some() {
        return Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    let mut pattern = String::new();
    let mut symbols = args.text(0)?.chars();
    while let Some(symbol) = symbols.next() {
        if Some(symbol) == escape {
            pattern.push('\\');
            pattern.extend(symbols.next());
        } else if symbol == '\\' {
            pattern.push_str(r"\\");
        } else {
            pattern.push(symbol);
        }
    }
    Ok(Value::Text(pattern))
}
