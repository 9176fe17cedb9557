//! The text form of arrays: `{a,"b c",NULL}`.

use super::lexical::is_space;
use super::{Conventions, Type, Value};
use crate::error::{Result, SqlError, SqlState};

pub(super) fn parse(
    text: &str,
    element: &Type,
    lower_bound: i64,
    conventions: Conventions,
) -> Result<Vec<Value>> {
    let malformed = || {
        let message = format!("malformed array literal: \"{text}\"");
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
    };
    let literal = text.trim_matches(is_space);
    let (bounds, literal) = match literal.split_once('=') {
        Some((bounds, rest)) if literal.starts_with('[') => (Some(bounds.trim()), rest.trim()),
        _ => (None, literal),
    };
    let inner = literal.strip_prefix('{').ok_or_else(malformed)?.trim_start_matches(is_space);
    if inner.starts_with('{') {
        return Err(SqlError::unsupported("an array of more than one dimension"));
    }
    let items = split(inner).ok_or_else(malformed)?;
    if bounds.is_some_and(|bounds| bounds != bounds_text(lower_bound, items.len())) {
        return Err(SqlError::unsupported("an array with explicit bounds"));
    }
    items
        .into_iter()
        .map(|item| item.map_or(Ok(Value::Null), |item| Value::parse(&item, element, conventions)))
        .collect()
}

/// The elements that follow the opening brace; `None` if they are malformed.
fn split(mut rest: &str) -> Option<Vec<Option<String>>> {
    let mut items = Vec::new();
    if rest == "}" {
        return Some(items);
    }
    loop {
        rest = rest.trim_start_matches(is_space);
        let (item, tail) = match rest.strip_prefix('"') {
            Some(inside) => quoted(inside)?,
            None => bare(rest)?,
        };
        items.push(item);
        match tail.trim_start_matches(is_space) {
            "}" => return Some(items),
            tail => rest = tail.strip_prefix(',')?,
        }
    }
}

fn quoted(text: &str) -> Option<(Option<String>, &str)> {
    let mut item = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((Some(item), chars.as_str())),
            '\\' => item.push(chars.next()?),
            c => item.push(c),
        }
    }
}

fn bare(text: &str) -> Option<(Option<String>, &str)> {
    let mut item = String::new();
    let mut escaped = false;
    // White space at the end is dropped, unless it was escaped.
    let mut kept = 0;
    let mut chars = text.chars();
    while !chars.as_str().starts_with([',', '}']) {
        let c = chars.next()?;
        match c {
            '"' | '{' => return None,
            '\\' => {
                escaped = true;
                item.push(chars.next()?);
            }
            _ => item.push(c),
        }
        if !is_space(c) {
            kept = item.len();
        }
    }
    item.truncate(kept);
    let is_null = !escaped && item.eq_ignore_ascii_case("null");
    (kept > 0).then_some(((!is_null).then_some(item), chars.as_str()))
}

fn bounds_text(lower_bound: i64, count: usize) -> String {
    format!("[{lower_bound}:{}]", lower_bound + count as i64 - 1)
}

/// The text of an array or a vector of the type `ty`.
pub(super) fn text(items: &[Value], ty: &Type, conventions: Conventions) -> String {
    let element = ty.element().unwrap_or(ty);
    let mut out = match ty {
        Type::Vector(_) => {
            let items = items.iter().map(|item| item.to_text(element, conventions));
            return items.collect::<Vec<_>>().join(" ");
        }
        Type::ZeroBased(_) if !items.is_empty() => format!("{}={{", bounds_text(0, items.len())),
        _ => String::from("{"),
    };
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        match item {
            Value::Null => out.push_str("NULL"),
            Value::Array(_) if !matches!(element, Type::Vector(_)) => {
                out.push_str(&item.to_text(element, conventions))
            }
            _ => push_element(&item.to_text(element, conventions), &mut out),
        }
    }
    out.push('}');
    out
}

fn push_element(text: &str, out: &mut String) {
    let special = |c: char| matches!(c, '"' | '\\' | '{' | '}' | ',') || is_space(c);
    if !(text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(special)) {
        out.push_str(text);
        return;
    }
    out.push('"');
    for c in text.chars() {
        if matches!(c, '"' | '\\') {
            out.push('\\');
        }
        out.push(c);
    }
    out.push('"');
}
