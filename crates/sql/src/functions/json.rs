//! Functions that read `json` and `jsonb`. Both are held as text and taken apart one level at a
//! time, so that a part keeps its spelling, and a number its digits.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::arguments::{Arguments, argument_type, counted, invalid_parameter};
use super::call::Call;
use super::table::Kind::{Bool, Each, Int4, Json, Jsonb, Text, TextArray};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, canonical_jsonb};

const MAX_DEPTH: usize = 200;

// `json` is parsed anew at each use, which fails on escapes that its input let through.
pub(super) const OVERLOADS: &[Overload] = &[
    fallible("->", &[Json, Each], Json, child).each(&[Text, Int4]),
    fallible("->>", &[Json, Each], Text, child).each(&[Text, Int4]),
    safe("->", &[Jsonb, Each], Jsonb, child).each(&[Text, Int4]),
    safe("->>", &[Jsonb, Each], Text, child).each(&[Text, Int4]),
    fallible("#>", &[Each, TextArray], Each, descendant).each(&[Json, Jsonb]),
    fallible("#>>", &[Each, TextArray], Text, descendant).each(&[Json, Jsonb]),
    fallible("json_extract_path", &[Json, Text], Json, descendant).variadic(),
    fallible("jsonb_extract_path", &[Jsonb, Text], Jsonb, descendant).variadic(),
    fallible("json_extract_path_text", &[Json, Text], Text, descendant).variadic(),
    fallible("jsonb_extract_path_text", &[Jsonb, Text], Text, descendant).variadic(),
    safe("?", &[Jsonb, Text], Bool, has_key),
    fallible("?|", &[Jsonb, TextArray], Bool, |args, _| has_keys(args, false)),
    fallible("?&", &[Jsonb, TextArray], Bool, |args, _| has_keys(args, true)),
    fallible("@>", &[Jsonb, Jsonb], Bool, |args, _| includes(args.text(0)?, args.text(1)?)),
    fallible("<@", &[Jsonb, Jsonb], Bool, |args, _| includes(args.text(1)?, args.text(0)?)),
    fallible("||", &[Jsonb, Jsonb], Jsonb, concatenate),
    fallible("json_typeof", &[Json], Text, type_of),
    safe("jsonb_typeof", &[Jsonb], Text, type_of),
    fallible("json_array_length", &[Json], Int4, array_length),
    fallible("jsonb_array_length", &[Jsonb], Int4, array_length),
];

/// The outermost level of a document.
pub(super) enum Level<'a> {
    /// Of keys that repeat, the last counts.
    Object(BTreeMap<String, &'a RawValue>),
    Array(Vec<&'a RawValue>),
    Scalar,
}

pub(super) fn read<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| {
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json")
    })
}

pub(super) fn level(json: &str) -> Result<Level<'_>> {
    Ok(match json.trim_start().chars().next() {
        Some('{') => Level::Object(read(json)?),
        Some('[') => Level::Array(read(json)?),
        _ => Level::Scalar,
    })
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded"));
    }
    Ok(())
}

pub(super) fn is_scalar(json: &str) -> bool {
    !json.starts_with(['{', '['])
}

/// A negative index counts from the end.
fn item<'a>(items: &[&'a RawValue], index: i64) -> Option<&'a str> {
    let index = if index < 0 { index + items.len() as i64 } else { index };
    items.get(usize::try_from(index).ok()?).copied().map(RawValue::get)
}

/// A part as it stands, or as text.
pub(super) fn extracted(part: Option<&str>, as_text: bool) -> Result<Value> {
    Ok(match part {
        None => Value::Null,
        Some("null") if as_text => Value::Null,
        Some(string) if as_text && string.starts_with('"') => {
            let text: String = read(string)?;
            if text.contains('\0') {
                return Err(SqlError::unsupported(r"\u0000 as text"));
            }
            Value::Text(text)
        }
        Some(json) => Value::Text(json.to_owned()),
    })
}

fn child(args: &[Value], call: &Call) -> Result<Value> {
    let json = args.text(0)?;
    let part = match (level(json)?, args.value(1)?) {
        (Level::Object(members), Value::Text(key)) => members.get(key).copied().map(RawValue::get),
        (Level::Array(items), &Value::Int(index)) => item(&items, index),
        // Postgres stores a lone `jsonb` scalar as an array of one, and here it shows.
        (Level::Scalar, &Value::Int(0 | -1)) if *argument_type(call, 0)? == Type::Jsonb => {
            Some(json)
        }
        _ => None,
    };
    extracted(part, call.returns == Type::Text)
}

fn descendant(args: &[Value], call: &Call) -> Result<Value> {
    let path = match args {
        [_, Value::Array(path)] => path.as_slice(),
        _ => args.get(1..).unwrap_or_default(),
    };
    let mut json = args.text(0)?.trim();
    for step in path {
        let Value::Text(step) = step else { return Ok(Value::Null) };
        let part = match level(json)? {
            Level::Object(members) => members.get(step).copied().map(RawValue::get),
            Level::Array(items) => step
                .trim_ascii_start()
                .parse::<i32>()
                .ok()
                .and_then(|index| item(&items, i64::from(index))),
            Level::Scalar => None,
        };
        let Some(part) = part else { return Ok(Value::Null) };
        json = part;
    }
    extracted(Some(json), call.returns == Type::Text)
}

/// What `?` finds: an object's keys, an array's strings, or a lone string.
fn names(json: &str) -> Result<BTreeSet<String>> {
    let string = |json: &str| read::<String>(json).ok();
    Ok(match level(json)? {
        Level::Object(members) => members.into_keys().collect(),
        Level::Array(items) => items.iter().filter_map(|item| string(item.get())).collect(),
        Level::Scalar => string(json).into_iter().collect(),
    })
}

fn has_key(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Bool(names(args.text(0)?)?.contains(args.text(1)?)))
}

/// A NULL among the keys is passed over.
fn has_keys(args: &[Value], all: bool) -> Result<Value> {
    let names = names(args.text(0)?)?;
    let mut found = args.items(1)?.iter().filter_map(|key| match key {
        Value::Text(key) => Some(names.contains(key)),
        _ => None,
    });
    Ok(Value::Bool(if all {
        found.all(|is_found| is_found)
    } else {
        found.any(|is_found| is_found)
    }))
}

/// A `jsonb` as a text that is the same for equal values: its numbers lose their trailing zeros.
pub(super) fn equality_key(args: &[Value], _: &Call) -> Result<Value> {
    let mut key = String::new();
    let mut in_string = false;
    let mut is_escaped = false;
    let mut in_fraction = false;
    for character in args.text(0)?.chars().map(Some).chain([None]) {
        if in_fraction && !character.is_some_and(|digit| digit.is_ascii_digit()) {
            let length = key.trim_end_matches('0').trim_end_matches('.').len();
            key.truncate(length);
            in_fraction = false;
        }
        match character {
            _ if is_escaped => is_escaped = false,
            Some('\\') => is_escaped = true,
            Some('"') => in_string = !in_string,
            Some('.') => in_fraction = !in_string,
            _ => {}
        }
        key.extend(character);
    }
    Ok(Value::Text(key))
}

/// At the top, and only there, an array also contains a bare scalar.
fn includes(whole: &str, part: &str) -> Result<Value> {
    if whole.starts_with('[') && is_scalar(part) {
        return contains(whole, &format!("[{part}]"), 0).map(Value::Bool);
    }
    contains(whole, part, 0).map(Value::Bool)
}

fn contains(whole: &str, part: &str, depth: usize) -> Result<bool> {
    check_depth(depth)?;
    match (level(whole)?, level(part)?) {
        (Level::Object(members), Level::Object(wanted)) => {
            for (key, value) in wanted {
                if !any_contains(members.get(&key).copied().as_slice(), value, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Level::Array(items), Level::Array(wanted)) => {
            for value in wanted {
                if !any_contains(&items, value, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Level::Scalar, Level::Scalar) => {
            Ok(match (whole.parse::<BigDecimal>(), part.parse::<BigDecimal>()) {
                (Ok(left), Ok(right)) => left == right,
                _ => whole == part,
            })
        }
        _ => Ok(false),
    }
}

fn any_contains(wholes: &[&RawValue], part: &RawValue, depth: usize) -> Result<bool> {
    for whole in wholes {
        if contains(whole.get(), part.get(), depth + 1)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Two objects merge. Anything else is joined as arrays, with what is not one as its only item.
fn concatenate(args: &[Value], _: &Call) -> Result<Value> {
    let sides = [args.text(0)?, args.text(1)?];
    let merges = sides.iter().all(|side| side.starts_with('{'));
    let (open, close) = if merges { ('{', '}') } else { ('[', ']') };
    let insides: Vec<&str> = sides
        .into_iter()
        .map(|side| {
            side.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).unwrap_or(side)
        })
        .filter(|inside| !inside.is_empty())
        .collect();
    canonical_jsonb(&format!("{open}{}{close}", insides.join(", "))).map(Value::Text)
}

fn type_of(args: &[Value], _: &Call) -> Result<Value> {
    let name = match args.text(0)?.trim_start().chars().next() {
        Some('{') => "object",
        Some('[') => "array",
        Some('"') => "string",
        Some('t' | 'f') => "boolean",
        Some('n') => "null",
        _ => "number",
    };
    Ok(Value::Text(name.to_owned()))
}

fn array_length(args: &[Value], _: &Call) -> Result<Value> {
    match level(args.text(0)?)? {
        Level::Array(items) => Ok(counted(items.len())),
        Level::Object(_) => Err(invalid_parameter("cannot get array length of a non-array")),
        Level::Scalar => Err(invalid_parameter("cannot get array length of a scalar")),
    }
}
