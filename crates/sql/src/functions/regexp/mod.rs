//! Regular expressions. `syntax` reads Postgres's dialect, the `regex` crate says whether and
//! where a match starts, and `longest` settles its extent where the two would disagree.

mod longest;
mod pattern;
mod portable;
mod spans;
mod syntax;

use std::ops::Range;

use super::arguments::{Arguments, check_size, invalid_parameter};
use super::call::{Call, Notation, mistyped};
use super::table::Kind::{Bool, Int4, Text, TextArray};
use super::table::{Overload, fallible, without_kernel};
use crate::error::{Result, SqlError};
use crate::value::Value;
use pattern::Pattern;
pub use portable::{Portable, escaped, portable};
use spans::Spans;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("~ !~ ~* !~*", &[Text, Text], Bool, operator),
    fallible("regexp_like", &[Text, Text, Text], Bool, like).optional(1),
    fallible("regexp_match", &[Text, Text, Text], TextArray, first_match).optional(1),
    fallible("regexp_replace", &[Text, Text, Text, Text], Text, replace).optional(1),
    without_kernel("regexp_replace", &[Text, Text, Text, Int4], Text),
    without_kernel("regexp_replace", &[Text, Text, Text, Int4, Int4, Text], Text).optional(1),
    fallible("regexp_split_to_array", &[Text, Text, Text], TextArray, split).optional(1),
    fallible("substring", &[Text, Text], Text, substring),
    without_kernel("substring", &[Text, Text, Text], Text),
];

#[derive(Default)]
struct Flags {
    global: bool,
    ignore_case: bool,
}

fn flags(letters: Option<&str>) -> Result<Flags> {
    let mut flags = Flags::default();
    for letter in letters.unwrap_or("").chars() {
        match letter {
            'g' => flags.global = true,
            'i' => flags.ignore_case = true,
            'c' => flags.ignore_case = false,
            's' | 't' => {}
            'b' | 'e' | 'm' | 'n' | 'p' | 'q' | 'w' | 'x' => {
                return Err(SqlError::unsupported(format_args!(
                    "the regular expression option \"{letter}\""
                )));
            }
            _ => {
                return Err(invalid_parameter(format!(
                    "invalid regular expression option: \"{letter}\""
                )));
            }
        }
    }
    Ok(flags)
}

/// The pattern of a function that takes text, a pattern, and flags other than `g`.
fn flagged(args: &[Value], name: &str) -> Result<std::rc::Rc<Pattern>> {
    let flags = flags(args.optional_text(2))?;
    if flags.global {
        return Err(invalid_parameter(format!("{name}() does not support the \"global\" option")));
    }
    Pattern::cached(args.text(1)?, flags.ignore_case)
}

/// Whether `text symbol pattern` is true.
pub(super) fn holds(symbol: &str, text: &str, pattern: &str) -> Result<bool> {
    Ok(Pattern::cached(pattern, symbol.ends_with('*'))?.is_match(text)? != symbol.starts_with('!'))
}

fn operator(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Operator(symbol) = call.notation else { return Err(mistyped(call)) };
    holds(symbol, args.text(0)?, args.text(1)?).map(Value::Bool)
}

fn like(args: &[Value], _: &Call) -> Result<Value> {
    flagged(args, "regexp_like")?.is_match(args.text(0)?).map(Value::Bool)
}

fn slice(text: &str, span: Range<usize>) -> &str {
    text.get(span).unwrap_or("")
}

/// What each group matched, or the whole match when there are no groups.
fn captured(text: &str, spans: Spans) -> Vec<Value> {
    let spans = if spans.groups.is_empty() { vec![Some(spans.whole)] } else { spans.groups };
    spans
        .into_iter()
        .map(|span| span.map_or(Value::Null, |span| Value::Text(slice(text, span).to_owned())))
        .collect()
}

fn first_match(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let found = flagged(args, "regexp_match")?.search(text, true)?.next().transpose()?;
    Ok(found.map_or(Value::Null, |spans| Value::Array(captured(text, spans))))
}

fn substring(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let found = Pattern::cached(args.text(1)?, false)?.search(text, true)?.next().transpose()?;
    Ok(found.and_then(|spans| captured(text, spans).into_iter().next()).unwrap_or(Value::Null))
}

fn replace(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let template = args.text(2)?;
    let flags = flags(args.optional_text(3))?;
    let pattern = Pattern::cached(args.text(1)?, flags.ignore_case)?;
    let wants_groups =
        template.as_bytes().windows(2).any(|pair| matches!(pair, [b'\\', b'1'..=b'9']));
    let mut result = String::new();
    let mut copied = 0;
    for spans in pattern.search(text, wants_groups)?.take(if flags.global { usize::MAX } else { 1 })
    {
        let spans = spans?;
        result.push_str(slice(text, copied..spans.whole.start));
        expand(template, text, &spans, &mut result)?;
        copied = spans.whole.end;
    }
    result.push_str(slice(text, copied..text.len()));
    Ok(Value::Text(result))
}

fn expand(template: &str, text: &str, spans: &Spans, result: &mut String) -> Result<()> {
    let mut symbols = template.chars();
    while let Some(symbol) = symbols.next() {
        if symbol != '\\' {
            result.push(symbol);
            continue;
        }
        match symbols.next() {
            Some('&') => result.push_str(slice(text, spans.whole.clone())),
            Some(digit @ '1'..='9') => {
                let span = spans.groups.get(digit as usize - '1' as usize).cloned().flatten();
                result.push_str(span.map_or("", |span| slice(text, span)));
            }
            Some('\\') | None => result.push('\\'),
            Some(other) => result.extend(['\\', other]),
        }
        check_size(result.len())?;
    }
    check_size(result.len())
}

fn split(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let pattern = flagged(args, "regexp_split_to_array")?;
    let mut parts = Vec::new();
    let mut start = 0;
    for spans in pattern.search(text, false)? {
        let found = spans?.whole;
        // An empty match at either end, or straight after another match, separates nothing.
        if found.start < text.len() && found.end > start {
            parts.push(Value::Text(slice(text, start..found.start).to_owned()));
            start = found.end;
        }
    }
    parts.push(Value::Text(slice(text, start..text.len()).to_owned()));
    Ok(Value::Array(parts))
}
