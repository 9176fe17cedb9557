//! Arrays, which here have one dimension and start at 1, unless their type counts from 0.

use super::arguments::{
    Arguments, argument_type, check_comparable, check_items, check_size, counted,
};
use super::call::{Call, Notation, mistyped};
use super::table::Kind::{Array, Bool, Element, ExactArray, Int4, IntArray, Text, TextArray};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

// Those that can fail do so in Postgres on arrays of several dimensions.
pub(super) const OVERLOADS: &[Overload] = &[
    fallible("|| array_cat", &[Array, Array], Array, concatenate).takes_nulls().sees_bounds(),
    fallible("|| array_append", &[Array, Element], Array, concatenate).takes_nulls().sees_bounds(),
    fallible("|| array_prepend", &[Element, Array], Array, concatenate).takes_nulls().sees_bounds(),
    safe("@>", &[ExactArray, ExactArray], Bool, |args, call| contains(args, 0, 1, call)),
    safe("<@", &[ExactArray, ExactArray], Bool, |args, call| contains(args, 1, 0, call)),
    safe("&&", &[ExactArray, ExactArray], Bool, overlaps),
    safe("cardinality", &[Array], Int4, |args, _| Ok(counted(args.items(0)?.len()))),
    safe("array_length array_lower array_upper", &[Array, Int4], Int4, bound).sees_bounds(),
    fallible("array_position", &[Array, Element, Int4], Int4, position)
        .optional(1)
        .takes_nulls()
        .sees_bounds(),
    fallible("array_to_string", &[Array, Text, Text], Text, join)
        .optional(1)
        .takes_nulls()
        .prints(),
    fallible("string_to_array", &[Text, Text, Text], TextArray, split).optional(1).takes_nulls(),
    fallible("array_positions", &[Array, Element], IntArray, positions).takes_nulls().sees_bounds(),
    fallible("array_remove", &[Array, Element], Array, replace).takes_nulls().sees_bounds(),
    fallible("array_replace", &[Array, Element, Element], Array, replace)
        .takes_nulls()
        .sees_bounds(),
    safe("array_ndims", &[Array], Int4, |args, call| {
        Ok(bounds(args, call)?.map_or(Value::Null, |_| Value::Int(1)))
    })
    .sees_bounds(),
    safe("array_dims", &[Array], Text, dimensions).sees_bounds(),
    fallible("array_fill", &[Element, IntArray, IntArray], Array, fill).optional(1).takes_nulls(),
    fallible("trim_array", &[Array, Int4], Array, trim),
];

pub(super) const ROWS: &[Overload] =
    &[fallible("string_to_table", &[Text, Text, Text], Text, split).optional(1).takes_nulls()];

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

/// The first index and the last. An empty array has none, but an empty vector has.
fn bounds(args: &[Value], call: &Call) -> Result<Option<(i64, i64)>> {
    let (length, ty) = (args.items(0)?.len() as i64, argument_type(call, 0)?);
    let lower = ty.lower_bound();
    Ok((length > 0 || matches!(ty, Type::Vector(_))).then_some((lower, lower + length - 1)))
}

fn bound(args: &[Value], call: &Call) -> Result<Value> {
    let (Some((lower, upper)), 1) = (bounds(args, call)?, args.int(1)?) else {
        return Ok(Value::Null);
    };
    Ok(Value::Int(match call.notation {
        Notation::Function("array_lower") => lower,
        Notation::Function("array_upper") => upper,
        _ => upper - lower + 1,
    }))
}

fn position(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let (Value::Array(items), wanted) = (args.value(0)?, args.value(1)?) else {
        return Ok(Value::Null);
    };
    if !items.is_empty() && args.get(2).is_some_and(Value::is_null) {
        return Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, "initial position must not be null"));
    }
    let lower = argument_type(call, 0)?.lower_bound();
    let start = args.optional_int(2).unwrap_or(lower);
    let found =
        (lower..).zip(items).find(|&(index, item)| index >= start && item.compare(wanted).is_eq());
    Ok(found.map_or(Value::Null, |(index, _)| Value::Int(index)))
}

fn positions(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let (Value::Array(items), wanted) = (args.value(0)?, args.value(1)?) else {
        return Ok(Value::Null);
    };
    let lower = argument_type(call, 0)?.lower_bound();
    let found = (lower..).zip(items).filter(|(_, item)| item.compare(wanted).is_eq());
    Ok(Value::Array(found.map(|(index, _)| Value::Int(index)).collect()))
}

/// With nothing to put in their place, the items that match are dropped. NULL matches NULL.
fn replace(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let (Value::Array(items), wanted) = (args.value(0)?, args.value(1)?) else {
        return Ok(Value::Null);
    };
    let matching = items.iter().filter(|item| item.compare(wanted).is_eq()).count();
    check_copies(args.get(2), matching)?;
    let kept = items
        .iter()
        .filter_map(|item| if item.compare(wanted).is_eq() { args.get(2) } else { Some(item) });
    Ok(Value::Array(kept.cloned().collect()))
}

/// Refuses to copy a value so often that the result would be too large.
fn check_copies(value: Option<&Value>, copies: usize) -> Result<()> {
    check_size(value.map_or(0, weight).saturating_mul(copies))
}

/// About how many bytes a value holds outside itself.
fn weight(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Numeric(number) => number.digits() as usize / 2,
        Value::Array(items) | Value::Record(items) => {
            items.iter().map(|item| size_of::<Value>() + weight(item)).sum()
        }
        _ => 0,
    }
}

fn dimensions(args: &[Value], call: &Call) -> Result<Value> {
    let text = |(lower, upper): (i64, i64)| Value::Text(format!("[{lower}:{upper}]"));
    Ok(bounds(args, call)?.map_or(Value::Null, text))
}

fn fill(args: &[Value], _: &Call) -> Result<Value> {
    let is_null = |bounds: &Value| match bounds {
        Value::Array(items) => items.iter().any(Value::is_null),
        _ => true,
    };
    if args.iter().skip(1).any(is_null) {
        let message = "dimensions and lower bounds cannot be null";
        return Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, message));
    }
    let count = match (args.items(1)?, args.items(2).ok()) {
        ([], None) => 0,
        ([Value::Int(count)], None | Some([Value::Int(1)])) => {
            usize::try_from(*count).unwrap_or(usize::MAX)
        }
        _ => {
            let what = "an array with several dimensions, or that does not start at 1,";
            return Err(SqlError::unsupported(what));
        }
    };
    check_items(count)?;
    check_copies(args.first(), count)?;
    Ok(Value::Array(vec![args.value(0)?.clone(); count]))
}

fn trim(args: &[Value], _: &Call) -> Result<Value> {
    let items = args.items(0)?;
    let dropped = usize::try_from(args.int(1)?).ok();
    let kept = dropped.and_then(|dropped| items.get(..items.len().checked_sub(dropped)?));
    kept.map(|kept| Value::Array(kept.to_vec())).ok_or_else(|| {
        let message = format!("number of elements to trim must be between 0 and {}", items.len());
        SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

/// `array[index]`
pub(super) fn element(args: &[Value], call: &Call) -> Result<Value> {
    let items = args.items(0)?;
    let index = args.int(1)? - argument_type(call, 0)?.lower_bound();
    let item = usize::try_from(index).ok().and_then(|index| items.get(index));
    Ok(item.cloned().unwrap_or(Value::Null))
}

/// `array[lower:upper]`, of which only the part within the array counts.
pub(super) fn slice(args: &[Value], call: &Call) -> Result<Value> {
    let lower = argument_type(call, 0)?.lower_bound();
    let skipped = usize::try_from(args.int(1)? - lower).unwrap_or(0);
    let end = usize::try_from(args.int(2)? - lower + 1).unwrap_or(0);
    Ok(Value::Array(args.items(0)?.iter().take(end).skip(skipped).cloned().collect()))
}

fn join(args: &[Value], call: &Call) -> Result<Value> {
    let (Value::Array(items), Some(separator)) = (args.value(0)?, args.optional_text(1)) else {
        return Ok(Value::Null);
    };
    let element = argument_type(call, 0)?.element().ok_or_else(|| mistyped(call))?;
    let texts = items.iter().filter_map(|item| match item {
        Value::Null => args.optional_text(2).map(str::to_owned),
        _ => Some(item.to_text(element, call.conventions())),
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
