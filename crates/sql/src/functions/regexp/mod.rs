//! Regular expressions. `syntax` reads Postgres's dialect into a `tree`, the `regex` crate says
//! where a match may start, and `longest` settles its extent where the two would disagree.
//! `similar` translates `SIMILAR TO`, and `portable` writes a pattern for Trino and Spark, whose
//! matches `choices` vouches for.

mod choices;
mod longest;
pub(super) mod occurrences;
mod options;
mod pattern;
mod portable;
mod similar;
mod spans;
mod syntax;
mod tree;

use std::ops::Range;

use super::arguments::{Arguments, check_items, check_size, invalid_parameter};
use super::call::{Call, Notation, mistyped};
use super::table::Kind::{Bool, Int4, Text, TextArray};
use super::table::{Overload, fallible};
use crate::error::Result;
use crate::value::Value;
use options::{Options, flags};
use pattern::Pattern;
pub use portable::{Portable, escaped, portable};
pub use similar::similar_to_regex;
use spans::Spans;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("~ !~ ~* !~*", &[Text, Text], Bool, operator),
    fallible("regexp_like", &[Text, Text, Text], Bool, like).optional(1),
    fallible("regexp_match", &[Text, Text, Text], TextArray, first_match).optional(1),
    fallible("regexp_replace", &[Text, Text, Text, Text], Text, replace).optional(1),
    fallible("regexp_replace", &[Text, Text, Text, Int4], Text, replace),
    fallible("regexp_replace", &[Text, Text, Text, Int4, Int4, Text], Text, replace).optional(1),
    fallible("regexp_split_to_array", &[Text, Text, Text], TextArray, split).optional(1),
    fallible("substring", &[Text, Text], Text, substring),
    fallible("substring", &[Text, Text, Text], Text, substring),
    fallible("similar_to_escape", &[Text, Text], Text, similar).optional(1),
    fallible("similar_escape", &[Text, Text], Text, similar).takes_nulls(),
];

pub(super) const ROWS: &[Overload] = &[
    fallible("regexp_matches", &[Text, Text, Text], TextArray, all_matches).optional(1),
    fallible("regexp_split_to_table", &[Text, Text, Text], Text, split).optional(1),
];

/// The pattern of a function that takes text, a pattern, and flags other than `g` at `position`.
fn flagged(args: &[Value], position: usize, name: &str) -> Result<std::rc::Rc<Pattern>> {
    let flags = flags(args.optional_text(position))?;
    if flags.global {
        return Err(invalid_parameter(format!("{name}() does not support the \"global\" option")));
    }
    Pattern::cached(args.text(1)?, flags.options)
}

/// Whether `text symbol pattern` is true.
pub(super) fn holds(symbol: &str, text: &str, pattern: &str) -> Result<bool> {
    let options = Options { ignore_case: symbol.ends_with('*'), ..Options::default() };
    Ok(Pattern::cached(pattern, options)?.is_match(text)? != symbol.starts_with('!'))
}

fn operator(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Operator(symbol) = call.notation else { return Err(mistyped(call)) };
    holds(symbol, args.text(0)?, args.text(1)?).map(Value::Bool)
}

fn like(args: &[Value], _: &Call) -> Result<Value> {
    flagged(args, 2, "regexp_like")?.is_match(args.text(0)?).map(Value::Bool)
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
    let pattern = flagged(args, 2, "regexp_match")?;
    let found = pattern.search(text, Some(0), true)?.next().transpose()?;
    Ok(found.map_or(Value::Null, |spans| Value::Array(captured(text, spans))))
}

fn all_matches(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let flags = flags(args.optional_text(2))?;
    let pattern = Pattern::cached(args.text(1)?, flags.options)?;
    let most = if flags.global { usize::MAX } else { 1 };
    let mut rows = Vec::new();
    let mut items = 0;
    for spans in pattern.search(text, Some(0), true)?.take(most) {
        let groups = captured(text, spans?);
        items += groups.len();
        check_items(items)?;
        rows.push(Value::Array(groups));
    }
    Ok(Value::Array(rows))
}

fn similar(args: &[Value], _: &Call) -> Result<Value> {
    let Some(pattern) = args.optional_text(0) else { return Ok(Value::Null) };
    similar_to_regex(pattern, args.optional_text(1)).map(Value::Text)
}

/// With an escape character, the pattern is one of `SIMILAR TO`.
fn substring(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let pattern = match args.optional_text(2) {
        None => Pattern::cached(args.text(1)?, Options::default())?,
        escape => Pattern::cached(&similar_to_regex(args.text(1)?, escape)?, Options::default())?,
    };
    let found = pattern.search(text, Some(0), true)?.next().transpose()?;
    Ok(found.and_then(|spans| captured(text, spans).into_iter().next()).unwrap_or(Value::Null))
}

fn replace(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let template = args.text(2)?;
    let from = occurrences::start(args, 3)?;
    let flags = flags(args.optional_text(3).or(args.optional_text(5)))?;
    // The one match to replace, or 0 for all.
    let wanted = match args.optional_int(4) {
        Some(_) => occurrences::at_least(args, 4, 0, "n")?,
        None => usize::from(!flags.global),
    };
    let pattern = Pattern::cached(args.text(1)?, flags.options)?;
    let wants_groups =
        template.as_bytes().windows(2).any(|pair| matches!(pair, [b'\\', b'1'..=b'9']));
    let mut result = String::new();
    let mut copied = 0;
    let numbers = 1..=if wanted == 0 { usize::MAX } else { wanted };
    for (number, spans) in numbers.zip(pattern.search(text, from, wants_groups)?) {
        let spans = spans?;
        if number < wanted {
            continue;
        }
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
    let pattern = flagged(args, 2, "regexp_split_to_array")?;
    let mut parts = Vec::new();
    let mut start = 0;
    for spans in pattern.search(text, Some(0), false)? {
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
