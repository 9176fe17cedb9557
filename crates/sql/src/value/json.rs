//! JSON: checking it, spelling it as `jsonb` does, and making it from other values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::datetime::{date_text, timestamp_json};
use super::{Conventions, Style, Type, Value, numeric};
use crate::error::{Result, SqlError, SqlState};

/// The deepest nesting of `jsonb`. Each level costs a stack frame and a pass over what it holds.
const MAX_DEPTH: usize = 128;

pub(super) fn validate(text: &str) -> Result<()> {
    read::<&RawValue>(text).map(|_| ())
}

/// The text as `jsonb` prints it: keys by length and then by bytes, the last of equal keys, and
/// numbers as `numeric`.
pub fn canonical_jsonb(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    push_canonical(read::<&RawValue>(text)?, 0, &mut out)?;
    Ok(out)
}

/// The value as `to_json` spells it.
pub fn json_of(value: &Value, ty: &Type, conventions: impl Into<Conventions>) -> String {
    let conventions: Conventions = conventions.into();
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Int(oid) if matches!(ty, Type::Oid(_)) => quote(oid.to_string()),
        Value::Int(_) | Value::Numeric(_) => value.to_text(ty, conventions),
        Value::Float(float) if float.is_finite() => value.to_text(ty, conventions),
        Value::Text(json) if matches!(ty, Type::Json | Type::Jsonb) => json.clone(),
        Value::Date(date) => quote(date_text(*date, Style::default())),
        Value::Timestamp(time) => quote(timestamp_json(*time, ty, conventions.zone)),
        Value::Array(items) => {
            let element = ty.element().unwrap_or(ty);
            let items: Vec<String> =
                items.iter().map(|item| json_of(item, element, conventions)).collect();
            format!("[{}]", items.join(","))
        }
        Value::Record(values) => {
            let fields = ty.fields().unwrap_or_default().iter().zip(values);
            let members = fields.map(|((name, ty), value)| {
                format!("{}:{}", quote(name.clone()), json_of(value, ty, conventions))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        _ => quote(value.to_text(ty, conventions)),
    }
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        let message = format!("jsonb is nested more than {MAX_DEPTH} levels deep");
        return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
    }
    Ok(())
}

/// An object's members in the order that `jsonb` keeps them.
pub(super) fn members(object: &str) -> Result<Vec<(String, &RawValue)>> {
    let mut members: Vec<_> = read::<BTreeMap<String, &RawValue>>(object)?.into_iter().collect();
    members.sort_by_key(|(key, _)| key.len());
    Ok(members)
}

/// Raw values keep their numbers as text, which a float would round.
fn push_canonical(json: &RawValue, depth: usize, out: &mut String) -> Result<()> {
    check_depth(depth)?;
    let text = json.get();
    match text.chars().next() {
        Some('{') => {
            out.push('{');
            for (index, (key, member)) in members(text)?.into_iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                push_string(key, out)?;
                out.push_str(": ");
                push_canonical(member, depth + 1, out)?;
            }
            out.push('}');
        }
        Some('[') => {
            out.push('[');
            for (index, item) in read::<Vec<&RawValue>>(text)?.into_iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                push_canonical(item, depth + 1, out)?;
            }
            out.push(']');
        }
        Some('"') => push_string(read::<String>(text)?, out)?,
        Some('t' | 'f' | 'n') => out.push_str(text),
        _ => out.push_str(&numeric::text(&numeric::parse(text)?)),
    }
    Ok(())
}

fn push_string(text: String, out: &mut String) -> Result<()> {
    if text.contains('\0') {
        let message = "unsupported Unicode escape sequence";
        return Err(SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message));
    }
    out.push_str(&quote(text));
    Ok(())
}

fn quote(text: String) -> String {
    serde_json::Value::String(text).to_string()
}

pub(super) fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| {
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json")
    })
}
