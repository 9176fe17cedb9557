//! Turns a pattern of `SIMILAR TO` into a regular expression.

use crate::error::{Result, SqlError, SqlState};

/// The expression that Postgres makes of `pattern`. The escape character is a backslash if none
/// is given. Two escaped double quotes mark the part that `substring` returns.
pub fn similar_to_regex(pattern: &str, escape: Option<&str>) -> Result<String> {
    let mut escapes = escape.unwrap_or("\\").chars();
    let escape = escapes.next();
    if escapes.next().is_some() {
        return Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    let mut regex = String::from("^(?:");
    let mut dividers = ["){1,1}?(", "){1,1}(?:"].into_iter();
    let mut open_brackets = 0_usize;
    // Where in `regex` the members of the outermost brackets start.
    let mut members = 0;
    let mut symbols = pattern.chars();
    while let Some(symbol) = symbols.next() {
        match symbol {
            _ if Some(symbol) == escape => match symbols.next() {
                Some('"') if open_brackets == 0 => {
                    regex.push_str(dividers.next().ok_or_else(too_many_dividers)?);
                }
                Some(escaped) => regex.extend(['\\', escaped]),
                None => {}
            },
            '\\' => regex.push_str(r"\\"),
            '[' => {
                regex.push(symbol);
                if open_brackets == 0 {
                    members = regex.len();
                }
                open_brackets += 1;
            }
            _ if open_brackets > 0 => {
                // A closing bracket that comes first is a member.
                let is_first = matches!(regex.get(members..), Some("" | "^"));
                open_brackets -= usize::from(symbol == ']' && !is_first);
                regex.push(symbol);
            }
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.extend(['\\', symbol]),
            _ => regex.push(symbol),
        }
    }
    Ok(regex + ")$")
}

fn too_many_dividers() -> SqlError {
    SqlError::new(
        SqlState::INVALID_USE_OF_ESCAPE_CHARACTER,
        "a SIMILAR pattern may have at most two escaped double quotes",
    )
}
