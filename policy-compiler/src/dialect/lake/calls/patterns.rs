//! `LIKE` and regular expressions.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::functions::regexp::{Portable, portable};
use pactgate_sql::functions::text::lower;

use super::super::writer::Writer;
use super::Operand;
use crate::policy::Lake;

pub(super) fn call(
    w: &Writer,
    name: &str,
    _: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    let [text, pattern, rest @ ..] = operands else { return Ok(None) };
    if name.contains('~') {
        return w.matched(text, name, pattern);
    }
    let constants: Option<Vec<&str>> =
        [pattern].into_iter().chain(rest).map(Operand::text).collect();
    Ok(Some(match (name, constants.as_deref()) {
        ("regexp_like", Some([pattern, flags @ ..])) => {
            w.matches(text, &portable(pattern, &flags.concat())?.pattern)
        }
        ("substring", Some([pattern])) => {
            let found = with_extent(w, pattern, "")?;
            let extract = |x: &str| {
                format!("regexp_extract({x}, {}, {})", w.text(&found.pattern), found.groups.min(1))
            };
            w.share(text, |x| {
                format!("CASE WHEN {} THEN {} END", w.matches(x, &found.pattern), extract(x))
            })
        }
        ("regexp_replace", Some([pattern, template, flags @ ..])) => {
            let found = with_extent(w, pattern, &flags.concat())?;
            // The engines replace every match, so to replace one it is anchored to the start.
            // And Spark would find an empty match between the two halves of a surrogate pair.
            let anywhere = w.pick("()", r"((?![\uDC00-\uDFFF]))");
            let before = if found.global { anywhere } else { "\\A((?s:.*?))" };
            let pattern = w.text(&format!("{before}({})", found.pattern));
            format!(
                "regexp_replace({text}, {pattern}, {})",
                w.text(&replacement(template, found.groups))
            )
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
        w.refuse(
            "cutting or replacing by a regular expression with alternatives or repeated groups",
        )
    }
}

/// Group 1 is what comes before the match, and group 2 the match.
fn replacement(template: &str, groups: usize) -> String {
    let plain =
        |symbol: char| if symbol.is_ascii() { format!("\\{symbol}") } else { symbol.to_string() };
    let (mut symbols, mut result) = (template.chars(), "$1".to_owned());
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

const BEYOND_16_BITS: &str = "[\u{10000}-\u{10ffff}]";

impl Writer {
    /// As [`as_regex`], in Spark's SQL.
    fn as_regex_there(&self, pattern: &str) -> String {
        let [token, open, close, start, end] =
            [r"(?s)\\.|.", r"\Q", r"\E", r"\A(?s:", r")\z"].map(|it| self.text(it));
        let parts = self.each("transform", &format!("regexp_extract_all({pattern}, {token}, 0)"), |it| {
            format!("CASE {it} WHEN '%' THEN '.*' WHEN '_' THEN '.' ELSE {open} || right({it}, 1) || {close} END")
        });
        format!("{start} || array_join({parts}, '') || {end}")
    }
    /// `text symbol pattern`, for the operators of `LIKE` and of regular expressions.
    pub(super) fn matched(
        &self,
        text: &str,
        symbol: &str,
        pattern: &Operand<'_>,
    ) -> Result<Option<String>> {
        let ignores_case = symbol.ends_with('*');
        let test = match (symbol.contains("~~"), pattern.text()) {
            _ if pattern.ty != &pactgate_sql::value::Type::Text => return Ok(None),
            // Trino 434 and Spark 3.5 misread a character beyond U+FFFF in a pattern.
            (true, Some(written)) if written.contains(|c| c > '\u{ffff}') => {
                let lowered =
                    || (self.in_case("lower", text), written.chars().map(lower).collect());
                let (text, written) =
                    if ignores_case { lowered() } else { (text.to_owned(), written.to_owned()) };
                self.matches(&text, &as_regex(&written))
            }
            (true, written) => {
                let tidied_there = || {
                    self.share(pattern, |it| {
                        let tidied = format!(
                            "regexp_replace({it}, {}, '$1$2')",
                            self.text(r"(?s)(\\[%_\\])|\\(.)")
                        );
                        let misread = format!(
                            "strpos({it}, '_') > 0 AND {}",
                            self.matches(it, BEYOND_16_BITS)
                        );
                        self.pick(
                            self.unless(&misread, SqlState::FEATURE_NOT_SUPPORTED, &tidied),
                            tidied,
                        )
                    })
                };
                let mut sides = [
                    text.to_owned(),
                    written.map_or_else(tidied_there, |it| self.text(&tidied(it))),
                ];
                if ignores_case {
                    sides = sides.map(|side| self.in_case("lower", &side));
                }
                let like = |text: &str, pattern: &str| {
                    format!("({text} LIKE {pattern} ESCAPE {})", self.text("\\"))
                };
                let [text, pattern] = &sides;
                match (self.lake, written) {
                    (Lake::Spark, None) => self.share_both(text, pattern, |text, pattern| {
                        let (is_wide, regex) =
                            (self.matches(pattern, BEYOND_16_BITS), self.as_regex_there(pattern));
                        format!(
                            "CASE WHEN {is_wide} THEN regexp_like({text}, {regex}) ELSE {} END",
                            like(text, pattern)
                        )
                    }),
                    _ => like(text, pattern),
                }
            }
            (false, Some(written)) => {
                self.matches(text, &portable(written, if ignores_case { "i" } else { "" })?.pattern)
            }
            (false, None) => return Ok(None),
        };
        Ok(Some(if symbol.starts_with('!') { format!("(NOT {test})") } else { test }))
    }
}

/// A regular expression that matches what a `LIKE` pattern does.
fn as_regex(pattern: &str) -> String {
    let (mut symbols, mut regex) = (pattern.chars(), String::new());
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

/// Postgres lets any character be escaped, and the engines only those that need it.
fn tidied(pattern: &str) -> String {
    let (mut symbols, mut result) = (pattern.chars(), String::new());
    while let Some(symbol) = symbols.next() {
        match if symbol == '\\' { symbols.next() } else { None } {
            Some(special @ ('%' | '_' | '\\')) => result.extend(['\\', special]),
            other => result.push(other.unwrap_or(symbol)),
        }
    }
    result
}
