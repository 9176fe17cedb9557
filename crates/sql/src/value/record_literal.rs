//! The text form of records: `(a,"b c",)`.

use super::lexical::is_space;
use super::{Conventions, RecordType, Type, Value};
use crate::error::{Result, SqlError, SqlState};

/// The longest that a record's text may be.
#[cfg(feature = "datafusion")]
const MAX_TEXT_BYTES: usize = 128 << 20;

pub(super) fn parse(text: &str, ty: &RecordType, conventions: Conventions) -> Result<Vec<Value>> {
    if ty.fields.is_empty() {
        return Err(SqlError::unsupported("input of anonymous composite types"));
    }
    let fields = split(text).filter(|fields| fields.len() == ty.fields.len()).ok_or_else(|| {
        let message = format!("malformed record literal: \"{text}\"");
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
    })?;
    let values = fields.into_iter().zip(&ty.fields).map(|(field, (_, ty))| {
        field.map_or(Ok(Value::Null), |field| Value::parse(&field, ty, conventions))
    });
    values.collect()
}

/// The fields, of which one that is left empty is NULL. `None` if the text is malformed.
fn split(text: &str) -> Option<Vec<Option<String>>> {
    let mut chars = text.trim_matches(is_space).strip_prefix('(')?.chars().peekable();
    let mut fields = Vec::new();
    let mut field: Option<String> = None;
    let mut is_quoted = false;
    loop {
        let kept = match chars.next()? {
            ',' if !is_quoted => {
                fields.push(field.take());
                continue;
            }
            ')' if !is_quoted => {
                fields.push(field);
                return chars.next().is_none().then_some(fields);
            }
            '\\' => Some(chars.next()?),
            '"' if is_quoted && chars.peek() == Some(&'"') => chars.next(),
            '"' => {
                is_quoted = !is_quoted;
                None
            }
            other => Some(other),
        };
        field.get_or_insert_default().extend(kept);
    }
}

pub(super) fn text(values: &[Value], ty: &Type, conventions: Conventions) -> String {
    let special = |c: char| matches!(c, '"' | '\\' | '(' | ')' | ',') || is_space(c);
    let fields = values.iter().zip(ty.fields().unwrap_or_default()).map(|(value, (_, ty))| {
        let text = value.to_text(ty, conventions);
        if text.contains(special) || text.is_empty() && !value.is_null() {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\"\""))
        } else {
            text
        }
    });
    format!("({})", fields.collect::<Vec<_>>().join(","))
}

/// Refuses a record whose text could be too long. Each level of nesting doubles the quotes inside
/// it, so a short query could otherwise ask for terabytes.
#[cfg(feature = "datafusion")]
pub(super) fn check_size(record: &Value) -> Result<()> {
    if quoting(record, 1) > MAX_TEXT_BYTES {
        let message = "a record is too large or too deeply nested";
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}

/// At most how many bytes a value's quotes and backslashes take, at `width` bytes each.
#[cfg(feature = "datafusion")]
fn quoting(value: &Value, width: usize) -> usize {
    let inside = match value {
        Value::Array(items) | Value::Record(items) => {
            let sizes = items.iter().map(|item| quoting(item, width.saturating_mul(2)));
            sizes.fold(0, usize::saturating_add)
        }
        Value::Text(text) => text.matches(['"', '\\']).count().saturating_mul(width),
        Value::Bytes(bytes) => bytes.len().saturating_mul(width),
        _ => 0,
    };
    inside.saturating_add(width)
}
