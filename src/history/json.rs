//! Reads the members of an audit record.

use serde_json::Value;

/// A member's text, without the white space around it.
pub(super) fn text<'a>(record: &'a Value, key: &str) -> Option<&'a str> {
    record.get(key)?.as_str().map(str::trim)
}

/// A member's items. A lone value is one item.
pub(super) fn list<'a>(record: &'a Value, key: &str) -> &'a [Value] {
    match record.get(key) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(only) => std::slice::from_ref(only),
    }
}
