//! The functions and aggregates that make JSON of other values, spaced as Postgres spaces it.

use super::arguments::{Arguments, argument_type, check_size, invalid_parameter};
use super::call::{Call, mistyped};
use super::table::Kind::{Any, Array, Bool, Json, Jsonb, Record, TextArray};
use super::table::{Overload, fallible};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, canonical_jsonb, json_of};

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("to_json", &[Any], Json, convert),
    fallible("to_jsonb", &[Any], Jsonb, convert),
    fallible("row_to_json", &[Record, Bool], Json, convert).optional(1),
    fallible("array_to_json", &[Array, Bool], Json, convert).optional(1).prints(),
    fallible("json_build_object", &[Any], Json, object).optional(1).variadic().takes_nulls(),
    fallible("jsonb_build_object", &[Any], Jsonb, object).optional(1).variadic().takes_nulls(),
    fallible("json_build_array", &[Any], Json, array).optional(1).variadic().takes_nulls(),
    fallible("jsonb_build_array", &[Any], Jsonb, array).optional(1).variadic().takes_nulls(),
    fallible("json_object", &[TextArray, TextArray], Json, object_of_texts).optional(1),
    fallible("jsonb_object", &[TextArray, TextArray], Jsonb, object_of_texts).optional(1),
];

/// The call's result, from its items and what stands before, between and after them.
fn built(
    [open, separator, close]: [&str; 3],
    items: impl Iterator<Item = Result<String>>,
    call: &Call,
) -> Result<Value> {
    let mut json = open.to_owned();
    for (index, item) in items.enumerate() {
        json.push_str(if index > 0 { separator } else { "" });
        json.push_str(&item?);
        check_size(json.len())?;
        crate::stop::step()?;
    }
    json.push_str(close);
    Ok(Value::Text(if call.returns == Type::Jsonb { canonical_jsonb(&json)? } else { json }))
}

fn spelled(value: &Value, ty: &Type, call: &Call) -> String {
    json_of(value, ty, call.conventions())
}

/// If asked to, it breaks the line between the outermost items.
fn convert(args: &[Value], call: &Call) -> Result<Value> {
    match (args.value(0)?, argument_type(call, 0)?) {
        (Value::Array(items), Type::Array(element)) if args.flag(1, false) => built(
            ["[", ",\n ", "]"],
            items.iter().map(|item| Ok(spelled(item, element, call))),
            call,
        ),
        (Value::Record(values), Type::Record(record)) if args.flag(1, false) => {
            let members = record.fields.iter().zip(values).map(|((name, ty), value)| {
                Ok(format!("{}:{}", super::json::quoted(name), spelled(value, ty, call)))
            });
            built(["{", ",\n ", "}"], members, call)
        }
        (value, ty) => built(["", "", ""], std::iter::once(Ok(spelled(value, ty, call))), call),
    }
}

fn array(args: &[Value], call: &Call) -> Result<Value> {
    let items = args.iter().zip(&call.arguments).map(|(value, ty)| Ok(spelled(value, ty, call)));
    built(["[", ", ", "]"], items, call)
}

fn member(key: (&Value, &Type), value: (&Value, &Type), call: &Call) -> Result<String> {
    if key.0.is_null() {
        let state = if matches!(call.label().as_str(), "json_object" | "jsonb_object") {
            SqlState::NULL_NOT_ALLOWED
        } else {
            SqlState::INVALID_PARAMETER_VALUE
        };
        return Err(SqlError::new(state, "null value not allowed for object key"));
    }
    if matches!(key.1, Type::Array(_) | Type::Record(_) | Type::Json | Type::Jsonb) {
        return Err(invalid_parameter("key value must be scalar, not array, composite, or json"));
    }
    let key = spelled(key.0, key.1, call);
    let quote = if key.starts_with('"') { "" } else { "\"" };
    Ok(format!("{quote}{key}{quote} : {}", spelled(value.0, value.1, call)))
}

fn object(args: &[Value], call: &Call) -> Result<Value> {
    let typed = Vec::from_iter(args.iter().zip(&call.arguments));
    let members = typed.chunks(2).map(|pair| match *pair {
        [key, value] => member(key, value, call),
        _ => Err(invalid_parameter("argument list must have even number of elements")),
    });
    built(["{", ", ", "}"], members, call)
}

/// Takes keys and values in two arrays, or by turns in one.
fn object_of_texts(args: &[Value], call: &Call) -> Result<Value> {
    let first = args.items(0)?;
    let (keys, values): (Vec<&Value>, Vec<&Value>) = match args.get(1) {
        Some(_) => (first.iter().collect(), args.items(1)?.iter().collect()),
        None => (first.iter().step_by(2).collect(), first.iter().skip(1).step_by(2).collect()),
    };
    if keys.len() != values.len() {
        let message = "there must be as many keys as values";
        return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
    }
    let pairs = keys.into_iter().zip(values);
    let members = pairs.map(|(key, value)| member((key, &Type::Text), (value, &Type::Text), call));
    built(["{", ", ", "}"], members, call)
}

fn element_type(call: &Call, position: usize) -> Result<&Type> {
    argument_type(call, position)?.element().ok_or_else(|| mistyped(call))
}

/// `json_agg` of an array. A record or an array starts a new line.
pub(super) fn gathered_array(args: &[Value], call: &Call) -> Result<Value> {
    let (items, element) = (args.items(0)?, element_type(call, 0)?);
    if items.is_empty() {
        return Ok(Value::Null);
    }
    let spelled_items = items.iter().enumerate().map(|(index, item)| {
        let breaks = index > 0 && matches!(item, Value::Record(_) | Value::Array(_));
        Ok(format!("{}{}", if breaks { "\n " } else { "" }, spelled(item, element, call)))
    });
    built(["[", ", ", "]"], spelled_items, call)
}

/// `json_object_agg` of an array of keys and one of values.
pub(super) fn gathered_object(args: &[Value], call: &Call) -> Result<Value> {
    let (keys, values) = (args.items(0)?, args.items(1)?);
    let (key_type, value_type) = (element_type(call, 0)?, element_type(call, 1)?);
    if keys.is_empty() {
        return Ok(Value::Null);
    }
    let pairs = keys.iter().zip(values);
    let members = pairs.map(|(key, value)| member((key, key_type), (value, value_type), call));
    built(["{ ", ", ", " }"], members, call)
}
