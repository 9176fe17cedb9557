//! `x op ANY (array)` and `x op ALL (array)`.

use datafusion_common::arrow::array::ArrayRef;
use datafusion_expr::ColumnarValue;

use super::arguments::{Arguments, argument_type, check_comparable, is_opaque};
use super::call::{Call, Notation, mistyped};
use super::{like, regexp};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, to_array};

const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];
const MATCHES: [&str; 8] = ["~~", "!~~", "~~*", "!~~*", "~", "!~", "~*", "!~*"];

/// The call whose arguments are a value of type `element` and an array of them.
pub(crate) fn quantified(symbol: &str, all: bool, element: &Type) -> Result<Call> {
    let symbol = if symbol == "!=" { "<>" } else { symbol };
    let unsupported = || SqlError::unsupported(format_args!("{element} {symbol} ANY or ALL"));
    let known = COMPARISONS
        .into_iter()
        .chain(MATCHES)
        .find(|known| *known == symbol)
        .ok_or_else(unsupported)?;
    let compares = COMPARISONS.contains(&known);
    match element {
        Type::Array(_) => return Err(unsupported()),
        Type::Other(_) if !compares => return Err(unsupported()),
        Type::Text => {}
        _ if compares && *element != Type::Json => {}
        _ => {
            let message = format!("operator does not exist: {element} {symbol} {element}");
            return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
        }
    }
    let arguments = vec![element.clone(), Type::array_of(element.clone())];
    let mut call =
        Call::new(Notation::Quantified { symbol: known, all }, arguments, Type::Bool, row);
    call.can_fail = !compares || is_opaque(element);
    call.takes_nulls = true;
    if matches!((known, all), ("=", false) | ("<>", true)) {
        call.batch = Some(membership);
    }
    Ok(call)
}

fn row(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Quantified { symbol, all } = call.notation else { return Err(mistyped(call)) };
    check_comparable(call)?;
    let (value, Value::Array(items)) = (args.value(0)?, args.value(1)?) else {
        return Ok(Value::Null);
    };
    let mut unknown = false;
    for item in items {
        if value.is_null() || item.is_null() {
            unknown = true;
        } else if holds(symbol, value, item)? != all {
            return Ok(Value::Bool(!all));
        }
    }
    Ok(if unknown { Value::Null } else { Value::Bool(all) })
}

fn holds(symbol: &str, left: &Value, right: &Value) -> Result<bool> {
    Ok(match (symbol, left, right) {
        ("=", ..) => left.compare(right).is_eq(),
        ("<>", ..) => left.compare(right).is_ne(),
        ("<", ..) => left.compare(right).is_lt(),
        ("<=", ..) => left.compare(right).is_le(),
        (">", ..) => left.compare(right).is_gt(),
        (">=", ..) => left.compare(right).is_ge(),
        (_, Value::Text(text), Value::Text(pattern)) if symbol.contains("~~") => {
            like::holds(symbol, text, pattern)?
        }
        (_, Value::Text(text), Value::Text(pattern)) => regexp::holds(symbol, text, pattern)?,
        _ => return Err(SqlError::unsupported(format_args!("{symbol} of these arguments"))),
    })
}

/// `= ANY` or `<> ALL` of a constant array, which is sorted once and then searched.
fn membership(inputs: &[ColumnarValue], rows: usize, call: &Call) -> Result<Option<ArrayRef>> {
    let Notation::Quantified { all, .. } = call.notation else { return Ok(None) };
    let [ColumnarValue::Array(values), ColumnarValue::Scalar(list)] = inputs else {
        return Ok(None);
    };
    check_comparable(call)?;
    let list = Value::from_array(list.to_array()?.as_ref(), 0, argument_type(call, 1)?)?;
    let mut items = match list {
        Value::Array(items) if !items.is_empty() => items,
        _ => return Ok(None),
    };
    let absent = if items.iter().any(Value::is_null) { Value::Null } else { Value::Bool(all) };
    items.retain(|item| !item.is_null());
    items.sort_unstable_by(Value::compare);
    let ty = argument_type(call, 0)?;
    let mut results = Vec::with_capacity(rows);
    for row in 0..rows {
        let value = Value::from_array(values.as_ref(), row, ty)?;
        results.push(if value.is_null() {
            Value::Null
        } else if items.binary_search_by(|item| item.compare(&value)).is_ok() {
            Value::Bool(!all)
        } else {
            absent.clone()
        });
    }
    to_array(results, &Type::Bool).map(Some)
}
