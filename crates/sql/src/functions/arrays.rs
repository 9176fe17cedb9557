//! Arrays, which here have one dimension and start at 1.

use super::arguments::{Arguments, argument_type, check_comparable, check_size, counted};
use super::call::{Call, Notation, mistyped};
use super::table::Kind::{Array, Bool, Element, ExactArray, Int4, Text, TextArray};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

// Those that can fail do so in Postgres on arrays of several dimensions.
pub(super) const OVERLOADS: &[Overload] = &[
    fallible("|| array_cat", &[Array, Array], Array, concatenate).takes_nulls(),
    fallible("|| array_append", &[Array, Element], Array, concatenate).takes_nulls(),
    fallible("|| array_prepend", &[Element, Array], Array, concatenate).takes_nulls(),
    safe("@>", &[ExactArray, ExactArray], Bool, |args, call| contains(args, 0, 1, call)),
    safe("<@", &[ExactArray, ExactArray], Bool, |args, call| contains(args, 1, 0, call)),
    safe("&&", &[ExactArray, ExactArray], Bool, overlaps),
    safe("cardinality", &[Array], Int4, |args, _| Ok(counted(args.items(0)?.len()))),
    safe("array_length array_upper", &[Array, Int4], Int4, |args, _| bound(args, |length| length)),
    safe("array_lower", &[Array, Int4], Int4, |args, _| bound(args, |_| 1)),
    fallible("array_position", &[Array, Element, Int4], Int4, position).optional(1).takes_nulls(),
    fallible("array_to_string", &[Array, Text, Text], Text, join).optional(1).takes_nulls(),
    fallible("string_to_array", &[Text, Text, Text], TextArray, split).optional(1).takes_nulls(),
];

/// `ARRAY[...]` of `count` values of type `element`.
pub fn array(element: &Type, count: usize) -> Call {
    let arguments = vec![element.clone(); count];
    let returns = Type::array_of(element.clone());
    let mut call =
        Call::new(Notation::Array, arguments, returns, |args, _| Ok(Value::Array(args.to_vec())));
    call.can_fail = element.element().is_some();
    call.takes_nulls = true;
    call
}

/// A NULL array adds nothing, but a NULL element is an element.
fn concatenate(args: &[Value], call: &Call) -> Result<Value> {
    let mut joined: Option<Vec<Value>> = None;
    for (value, ty) in args.iter().zip(&call.arguments) {
        match value {
            Value::Array(items) => joined.get_or_insert_default().extend_from_slice(items),
            Value::Null if ty.element().is_some() => {}
            element => joined.get_or_insert_default().push(element.clone()),
        }
    }
    Ok(joined.map_or(Value::Null, Value::Array))
}

/// A test for membership of `items`, which NULL never passes.
fn member_of(items: &[Value]) -> impl Fn(&Value) -> bool {
    let mut sorted: Vec<&Value> = items.iter().filter(|item| !item.is_null()).collect();
    sorted.sort_unstable_by(|left, right| left.compare(right));
    move |value: &Value| sorted.binary_search_by(|item| item.compare(value)).is_ok()
}

fn contains(args: &[Value], whole: usize, part: usize, call: &Call) -> Result<Value> {
    check_comparable(call)?;
    Ok(Value::Bool(args.items(part)?.iter().all(member_of(args.items(whole)?))))
}

fn overlaps(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    Ok(Value::Bool(args.items(0)?.iter().any(member_of(args.items(1)?))))
}

/// An empty array has no dimensions, so it has no bounds.
fn bound(args: &[Value], of_length: fn(usize) -> usize) -> Result<Value> {
    let length = args.items(0)?.len();
    Ok(if length > 0 && args.int(1)? == 1 { counted(of_length(length)) } else { Value::Null })
}

fn position(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let (Value::Array(items), wanted) = (args.value(0)?, args.value(1)?) else {
        return Ok(Value::Null);
    };
    if !items.is_empty() && args.get(2).is_some_and(Value::is_null) {
        return Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, "initial position must not be null"));
    }
    let start = args.optional_int(2).unwrap_or(1);
    let found =
        (1_i64..).zip(items).find(|&(index, item)| index >= start && item.compare(wanted).is_eq());
    Ok(found.map_or(Value::Null, |(index, _)| Value::Int(index)))
}

fn join(args: &[Value], call: &Call) -> Result<Value> {
    let (Value::Array(items), Some(separator)) = (args.value(0)?, args.optional_text(1)) else {
        return Ok(Value::Null);
    };
    let element = argument_type(call, 0)?.element().ok_or_else(|| mistyped(call))?;
    let texts = items.iter().filter_map(|item| match item {
        Value::Null => args.optional_text(2).map(str::to_owned),
        _ => Some(item.to_text(element, call.zone)),
    });
    let mut joined = String::new();
    for (index, text) in texts.enumerate() {
        if index > 0 {
            joined.push_str(separator);
        }
        joined.push_str(&text);
        check_size(joined.len())?;
    }
    Ok(Value::Text(joined))
}

fn split(args: &[Value], _: &Call) -> Result<Value> {
    let Some(text) = args.optional_text(0) else { return Ok(Value::Null) };
    let null = args.optional_text(2);
    let item =
        |part: &str| if Some(part) == null { Value::Null } else { Value::Text(part.to_owned()) };
    Ok(Value::Array(match args.optional_text(1) {
        _ if text.is_empty() => Vec::new(),
        None => text.split_inclusive(|_: char| true).map(item).collect(),
        Some("") => vec![item(text)],
        Some(separator) => text.split(separator).map(item).collect(),
    }))
}
