//! The functions that give a changed copy of a JSON document.

use std::collections::BTreeSet;

use super::arguments::{Arguments, check_size, invalid_parameter};
use super::call::Call;
use super::json::{Level, check_depth, is_scalar, level, quoted, read};
use super::json_rows::members;
use super::table::Kind::{Bool, Each, Int4, Json, Jsonb, Text, TextArray};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Value, canonical_jsonb};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("-", &[Jsonb, Each], Jsonb, without_names).each(&[Text, TextArray]),
    fallible("-", &[Jsonb, Int4], Jsonb, without_item),
    fallible("#-", &[Jsonb, TextArray], Jsonb, |args, _| edit(args, args.items(1)?, Edit::Delete)),
    fallible("jsonb_set", &[Jsonb, TextArray, Jsonb, Bool], Jsonb, |args, _| {
        edit(args, args.items(1)?, Edit::Set { value: args.text(2)?, creates: args.flag(3, true) })
    })
    .optional(1),
    fallible("jsonb_insert", &[Jsonb, TextArray, Jsonb, Bool], Jsonb, |args, _| {
        edit(
            args,
            args.items(1)?,
            Edit::Insert { value: args.text(2)?, after: args.flag(3, false) },
        )
    })
    .optional(1),
    fallible("json_strip_nulls", &[Json], Json, |args, _| {
        stripped(args.text(0)?.trim(), 0).map(Value::Text)
    }),
    fallible("jsonb_strip_nulls", &[Jsonb], Jsonb, |args, _| jsonb(&stripped(args.text(0)?, 0)?)),
    fallible("jsonb_pretty", &[Jsonb], Text, |args, _| pretty(args.text(0)?, 0).map(Value::Text)),
];

fn jsonb(json: &str) -> Result<Value> {
    canonical_jsonb(json).map(Value::Text)
}

/// A member's key, or `None` for an array's item, and its JSON.
type Part = (Option<String>, String);

/// The parts of an array or an object.
fn parts(json: &str) -> Result<Vec<Part>> {
    crate::stop::step()?;
    if json.starts_with('[')
        && let Level::Array(items) = level(json)?
    {
        return Ok(items.into_iter().map(|item| (None, item.get().to_owned())).collect());
    }
    Ok(members(json)?.into_iter().map(|(key, value)| (Some(key), value.get().to_owned())).collect())
}

fn brackets(json: &str) -> (char, char) {
    if json.starts_with('[') { ('[', ']') } else { ('{', '}') }
}

/// An array or an object, as `original` is, with these parts.
fn joined(original: &str, parts: Vec<Part>) -> String {
    let (open, close) = brackets(original);
    let written = parts.into_iter().map(|(key, value)| match key {
        Some(key) => format!("{}:{value}", quoted(&key)),
        None => value,
    });
    format!("{open}{}{close}", Vec::from_iter(written).join(","))
}

fn container(args: &[Value]) -> Result<&str> {
    Some(args.text(0)?)
        .filter(|json| !is_scalar(json))
        .ok_or_else(|| invalid_parameter("cannot change a part of a scalar"))
}

/// Drops an object's members by their keys, or an array's strings.
fn without_names(args: &[Value], _: &Call) -> Result<Value> {
    let json = container(args)?;
    let names = match args.value(1)? {
        Value::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };
    let names =
        BTreeSet::from_iter((0..names.len()).filter_map(|index| names.optional_text(index)));
    let mut parts = parts(json)?;
    parts.retain(|(key, value)| {
        let name = key.clone().or_else(|| read::<String>(value).ok());
        !name.is_some_and(|name| names.contains(name.as_str()))
    });
    jsonb(&joined(json, parts))
}

fn without_item(args: &[Value], _: &Call) -> Result<Value> {
    if container(args)?.starts_with('{') {
        return Err(invalid_parameter("cannot delete from object using integer index"));
    }
    edit(args, &[Value::Text(args.int(1)?.to_string())], Edit::Delete)
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Delete,
    Set { value: &'a str, creates: bool },
    Insert { value: &'a str, after: bool },
}

fn edit(args: &[Value], path: &[Value], edit: Edit<'_>) -> Result<Value> {
    let json = container(args)?;
    let adds = matches!(edit, Edit::Set { creates: true, .. } | Edit::Insert { .. });
    if matches!(json, "[]" | "{}") && !adds {
        return jsonb(json);
    }
    jsonb(&edited(json, path, edit, 0)?)
}

/// The index of the part that a step names, or else the index at which it would be added.
fn located(json: &str, parts: &[Part], step: &str, depth: usize) -> Result<Result<usize, usize>> {
    if json.starts_with('{') {
        return Ok(parts.iter().position(|(key, _)| key.as_deref() == Some(step)).ok_or(0));
    }
    let index: i32 = step.trim_ascii_start().parse().map_err(|_| {
        let message = format!("path element at position {} is not an integer", depth + 1);
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
    })?;
    let size = index.unsigned_abs() as usize;
    Ok(if index < 0 {
        parts.len().checked_sub(size).ok_or(0)
    } else if size < parts.len() {
        Ok(size)
    } else {
        Err(parts.len())
    })
}

/// A path that leads nowhere before its last step changes nothing.
fn edited(json: &str, path: &[Value], edit: Edit<'_>, depth: usize) -> Result<String> {
    check_depth(depth)?;
    let (step, rest) = match path {
        [Value::Null, ..] => {
            let message = format!("path element at position {} is null", depth + 1);
            return Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, message));
        }
        [Value::Text(step), rest @ ..] if !is_scalar(json) => (step, rest),
        _ => return Ok(json.to_owned()),
    };
    let mut parts = parts(json)?;
    let key = json.starts_with('{').then(|| step.clone());
    match (located(json, &parts, step, depth)?, edit) {
        (Ok(index), _) if !rest.is_empty() => {
            if let Some((_, part)) = parts.get_mut(index) {
                *part = edited(part, rest, edit, depth + 1)?;
            }
        }
        (Ok(index), Edit::Delete) => _ = parts.remove(index),
        (Ok(index), Edit::Set { value, .. }) => {
            if let Some((_, part)) = parts.get_mut(index) {
                value.clone_into(part);
            }
        }
        (Ok(_), Edit::Insert { .. }) if key.is_some() => {
            return Err(invalid_parameter("cannot replace existing key"));
        }
        (Ok(index), Edit::Insert { value, after }) => {
            parts.insert(index + usize::from(after), (key, value.to_owned()));
        }
        (Err(index), Edit::Set { value, creates: true } | Edit::Insert { value, .. })
            if rest.is_empty() =>
        {
            parts.insert(index, (key, value.to_owned()));
        }
        (Err(_), _) => {}
    }
    Ok(joined(json, parts))
}

/// Without blanks, or members that are null. An array keeps its nulls.
fn stripped(json: &str, depth: usize) -> Result<String> {
    check_depth(depth)?;
    if json.starts_with('"') {
        return Ok(quoted(&read::<String>(json)?));
    }
    if is_scalar(json) {
        return Ok(json.to_owned());
    }
    let kept = parts(json)?.into_iter().filter(|(key, value)| key.is_none() || value != "null");
    let kept = kept.map(|(key, value)| Ok((key, stripped(&value, depth + 1)?)));
    Ok(joined(json, kept.collect::<Result<_>>()?))
}

fn pretty(json: &str, depth: usize) -> Result<String> {
    check_depth(depth)?;
    if is_scalar(json) {
        return Ok(json.to_owned());
    }
    let (open, close) = brackets(json);
    let indent = "    ".repeat(depth);
    let mut text = String::from(open);
    for (index, (key, value)) in parts(json)?.into_iter().enumerate() {
        let comma = if index > 0 { "," } else { "" };
        let key = key.map(|key| quoted(&key) + ": ").unwrap_or_default();
        text += &format!("{comma}\n{indent}    {key}{}", pretty(&value, depth + 1)?);
        check_size(text.len())?;
    }
    Ok(format!("{text}\n{indent}{close}"))
}
