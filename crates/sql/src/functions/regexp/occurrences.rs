//! The functions that count the matches from some position on, or pick the n-th of them.

use std::ops::Range;

use super::{flagged, slice};
use crate::error::Result;
use crate::functions::arguments::{Arguments, counted, invalid_parameter};
use crate::functions::call::Call;
use crate::functions::table::Kind::{Int4, Text};
use crate::functions::table::{Overload, fallible};
use crate::value::Value;

pub(in crate::functions) const OVERLOADS: &[Overload] = &[
    fallible("regexp_count", &[Text, Text, Int4, Text], Int4, count).optional(2),
    fallible("regexp_instr", &[Text, Text, Int4, Int4, Int4, Text, Int4], Int4, place).optional(5),
    fallible("regexp_substr", &[Text, Text, Int4, Int4, Text, Int4], Text, part).optional(4),
];

/// An argument that may be left out, and is then the least that it may be.
pub(super) fn at_least(args: &[Value], position: usize, least: i64, name: &str) -> Result<usize> {
    let value = args.optional_int(position).unwrap_or(least);
    usize::try_from(value).ok().filter(|_| value >= least).ok_or_else(|| invalid(name, value))
}

fn invalid(name: &str, value: i64) -> crate::error::SqlError {
    invalid_parameter(format!("invalid value for parameter \"{name}\": {value}"))
}

/// The byte at which the search starts, or `None` if that is past the end.
pub(super) fn start(args: &[Value], position: usize) -> Result<Option<usize>> {
    let text = args.text(0)?;
    let skipped = at_least(args, position, 1, "start")? - 1;
    Ok(text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(skipped))
}

fn count(args: &[Value], _: &Call) -> Result<Value> {
    let from = start(args, 2)?;
    let pattern = flagged(args, 3, "regexp_count")?;
    let mut matches = pattern.search(args.text(0)?, from, false)?;
    matches.try_fold(0, |count, found| found.map(|_| count + 1)).map(counted)
}

/// Where the chosen group of the chosen match lies. The group's number follows the flags.
fn chosen(args: &[Value], flags: usize, name: &str) -> Result<Option<Range<usize>>> {
    let from = start(args, 2)?;
    let wanted = at_least(args, 3, 1, "n")?;
    let group = at_least(args, flags + 1, 0, "subexpr")?;
    let pattern = flagged(args, flags, name)?;
    for (number, spans) in (1..).zip(pattern.search(args.text(0)?, from, group > 0)?) {
        let spans = spans?;
        if number == wanted {
            return Ok(match group {
                0 | 1 if spans.groups.is_empty() => Some(spans.whole),
                _ => spans.groups.get(group.saturating_sub(1)).cloned().flatten(),
            });
        }
    }
    Ok(None)
}

fn place(args: &[Value], _: &Call) -> Result<Value> {
    let wants_end = match args.optional_int(4).unwrap_or(0) {
        option @ (0 | 1) => option == 1,
        other => return Err(invalid("endoption", other)),
    };
    let Some(span) = chosen(args, 5, "regexp_instr")? else { return Ok(Value::Int(0)) };
    let before = slice(args.text(0)?, 0..if wants_end { span.end } else { span.start });
    Ok(counted(before.chars().count() + 1))
}

fn part(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let span = chosen(args, 4, "regexp_substr")?;
    Ok(span.map_or(Value::Null, |span| Value::Text(slice(text, span).to_owned())))
}
