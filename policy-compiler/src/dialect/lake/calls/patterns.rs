//! `LIKE` and regular expressions.

use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::functions::regexp::{Portable, portable};
use pactgate_sql::functions::text::lower;
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;

pub(super) fn call(
    w: &Writer,
    name: &str,
    _: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let [text, pattern, rest @ ..] = operands else { return Ok(None) };
    if name.contains('~') {
        return w.matched(text, name, pattern);
    }
    let constants: Option<Vec<&str>> =
        [pattern].into_iter().chain(rest).map(Operand::as_text).collect();
    Ok(Some(match (name, constants.as_deref()) {
        ("regexp_like", Some([pattern, flags @ ..])) => {
            w.matches(text, &portable(pattern, &flags.concat())?.pattern)
        }
        ("substring" | "regexp_substr", Some([pattern])) => {
            let found = with_extent(w, pattern, "")?;
            let number = if name == "substring" { found.groups.min(1) } else { 0 };
            w.share(text, |x| if_found(w, x, &found, &group(w, x, &found, number)))
        }
        ("regexp_match" | "regexp_matches", Some([pattern, flags @ ..])) => {
            let found = with_extent(w, pattern, &flags.concat())?;
            if found.global {
                return Ok(None);
            }
            w.has_room(&w.text(&found.pattern), found.groups)?;
            w.share(text, |x| {
                let numbers = found.groups.min(1)..=found.groups;
                let groups: Vec<Fragment> = numbers.map(|at| group(w, x, &found, at)).collect();
                let groups = w.array(&groups);
                // The second gives a row for a match, and so an array of them.
                let value = if name == "regexp_match" { groups } else { w.array(&[groups]) };
                if_found(w, x, &found, &value)
            })
        }
        ("regexp_count", Some([pattern])) => {
            let Some(pattern) = never_empty(w, pattern, "")? else { return Ok(None) };
            let matches = sql!("regexp_extract_all({text}, {pattern}, 0)", text, pattern);
            sql!("CAST(cardinality({matches}) AS INTEGER)", matches)
        }
        ("regexp_split_to_array" | "regexp_split_to_table", Some([pattern, flags @ ..])) => {
            let Some(pattern) = never_empty(w, pattern, &flags.concat())? else { return Ok(None) };
            w.dialect.split_by_pattern(text, &pattern)
        }
        ("regexp_replace", Some([pattern, template, flags @ ..])) => {
            let found = with_extent(w, pattern, &flags.concat())?;
            // The engines replace every match, so to replace one it is anchored to the start.
            let before =
                if found.global { w.spellings.between_characters } else { "\\A((?s:.*?))" };
            let pattern = w.text(&format!("{before}({})", found.pattern));
            let template = w.text(&replacement(template, found.groups));
            sql!("regexp_replace({text}, {pattern}, {template})", text, pattern, template)
        }
        _ => return Ok(None),
    }))
}

fn with_extent(w: &Writer, pattern: &str, flags: &str) -> Result<Portable> {
    let found = portable(pattern, flags)?;
    // Postgres takes the longest match, and the engines the first that they come to.
    if found.same_extent {
        Ok(found)
    } else {
        w.refuse("cutting or replacing by a regular expression whose alternatives overlap")
    }
}

/// The pattern, unless it can match the empty text, which each engine steps over in its own way.
fn never_empty(w: &Writer, pattern: &str, flags: &str) -> Result<Option<Fragment>> {
    let found = with_extent(w, pattern, flags)?;
    Ok((!found.can_be_empty && !found.global).then(|| w.text(&found.pattern)))
}

fn if_found(w: &Writer, text: &Fragment, found: &Portable, value: &Fragment) -> Fragment {
    let matches = w.matches(text, &found.pattern);
    sql!("CASE WHEN {matches} THEN {value} END", matches, value)
}

/// What a group matched, or for 0 the whole pattern. Spark gives the empty text for a group that
/// took no part.
fn group(w: &Writer, text: &Fragment, found: &Portable, number: usize) -> Fragment {
    let pattern = w.text(&found.pattern);
    let part = sql!("regexp_extract({text}, {pattern}, {number})", text, pattern);
    if found.optional_groups.contains(&number) { sql!("nullif({part}, '')", part) } else { part }
}

/// Postgres's template in the engines' syntax. Group 1 is what comes before the match, and group 2
/// the match.
fn replacement(template: &str, groups: usize) -> String {
    let plain =
        |symbol: char| if symbol.is_ascii() { format!("\\{symbol}") } else { symbol.to_string() };
    let mut symbols = template.chars();
    let mut result = "$1".to_owned();
    while let Some(symbol) = symbols.next() {
        result += &match (symbol, symbols.clone().next()) {
            ('\\', Some(next @ ('&' | '\\' | '1'..='9'))) => {
                symbols.next();
                match next.to_digit(10) {
                    Some(group) if group as usize <= groups => format!("${}", group + 2),
                    Some(_) => String::new(),
                    None if next == '&' => "$2".to_owned(),
                    None => plain(next),
                }
            }
            _ => plain(symbol),
        };
    }
    result
}

pub(in crate::dialect::lake) const BEYOND_16_BITS: &str = "[\u{10000}-\u{10ffff}]";

impl Writer {
    /// `text symbol pattern`, for the operators of `LIKE` and of regular expressions.
    pub(super) fn matched(
        &self,
        text: &Fragment,
        symbol: &str,
        pattern: &Operand<'_>,
    ) -> Result<Option<Fragment>> {
        let ignores_case = symbol.ends_with('*');
        let folded = |side: &Fragment| {
            if ignores_case { self.dialect.in_case(self, "lower", side) } else { side.clone() }
        };
        let test = match (symbol.contains("~~"), pattern.as_text()) {
            _ if pattern.ty != &Type::Text => return Ok(None),
            // Trino 434 and Spark 3.5 misread a character beyond U+FFFF in a pattern.
            (true, Some(written)) if written.contains(|c| c > '\u{ffff}') => {
                let written: String = if ignores_case {
                    written.chars().map(lower).collect()
                } else {
                    written.to_owned()
                };
                self.matches(&folded(text), &as_regex(&written))
            }
            (true, Some(written)) => {
                self.like(&folded(text), &folded(&self.text(&tidied(written))))
            }
            (true, None) => {
                let escapes = self.text(r"(?s)(\\[%_\\])|\\(.)");
                let pattern = self.share(pattern, |pattern| {
                    let tidied =
                        sql!("regexp_replace({pattern}, {escapes}, '$1$2')", pattern, escapes);
                    self.dialect.checked_pattern(self, pattern, tidied)
                });
                self.dialect.like_computed(self, &folded(text), &folded(&pattern))
            }
            (false, Some(written)) => {
                self.matches(text, &portable(written, if ignores_case { "i" } else { "" })?.pattern)
            }
            (false, None) => return Ok(None),
        };
        Ok(Some(if symbol.starts_with('!') { sql!("(NOT {test})", test) } else { test }))
    }

    pub fn like(&self, text: &Fragment, pattern: &Fragment) -> Fragment {
        sql!("({text} LIKE {pattern} ESCAPE {escape})", text, pattern, escape = self.text("\\"))
    }
}

/// A regular expression that matches what a `LIKE` pattern does.
fn as_regex(pattern: &str) -> String {
    let mut symbols = pattern.chars();
    let mut regex = String::new();
    while let Some(symbol) = symbols.next() {
        match (symbol, if symbol == '\\' { symbols.next().unwrap_or(symbol) } else { symbol }) {
            ('%', _) => regex.push_str(".*"),
            ('_', _) => regex.push('.'),
            (_, mark) if mark.is_ascii_punctuation() => regex.extend(['\\', mark]),
            (_, plain) => regex.push(plain),
        }
    }
    format!("\\A(?s:{regex})\\z")
}

/// A `LIKE` pattern without needless escapes, which Postgres allows and the engines do not.
fn tidied(pattern: &str) -> String {
    let mut symbols = pattern.chars();
    let mut result = String::new();
    while let Some(symbol) = symbols.next() {
        match if symbol == '\\' { symbols.next() } else { None } {
            Some(special @ ('%' | '_' | '\\')) => result.extend(['\\', special]),
            other => result.push(other.unwrap_or(symbol)),
        }
    }
    result
}
