//! `x op ANY (array)` and `x op ALL (array)`.

use super::arguments::{Arguments, argument_type, check_comparable, is_opaque};
use super::call::{BatchKernel, Call, Notation, mistyped};
use super::{like, regexp};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];
const MATCHES: [&str; 8] = ["~~", "!~~", "~~*", "!~~*", "~", "!~", "~*", "!~*"];

/// The call whose arguments are a value of type `element` and an array of them.
pub fn quantified(symbol: &str, all: bool, element: &Type) -> Result<Call> {
    let symbol = if symbol == "!=" { "<>" } else { symbol };
    let unsupported = || SqlError::unsupported(format_args!("{element} {symbol} ANY or ALL"));
    let known = COMPARISONS
        .into_iter()
        .chain(MATCHES)
        .find(|known| *known == symbol)
        .ok_or_else(unsupported)?;
    let compares = COMPARISONS.contains(&known);
    match element {
        _ if element.element().is_some() => return Err(unsupported()),
        Type::Other(_) if !compares => return Err(unsupported()),
        _ if element.is_string() => {}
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
    let is_plain = !matches!(element, Type::Bpchar | Type::Record(_));
    if is_plain && matches!((known, all), ("=", false) | ("<>", true)) {
        call.batch = Some(BatchKernel::Membership);
    }
    Ok(call)
}

fn row(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Quantified { symbol, all } = call.notation else { return Err(mistyped(call)) };
    let element = argument_type(call, 0)?;
    let is_padded = *element == Type::Bpchar;
    let is_equality = matches!(element, Type::System(_)) && matches!(symbol, "=" | "<>");
    if !is_padded && !is_equality {
        check_comparable(call)?;
    }
    let (value, Value::Array(items)) = (args.value(0)?, args.value(1)?) else {
        return Ok(Value::Null);
    };
    let mut unknown = false;
    for item in items {
        if value.is_null() || item.is_null() {
            unknown = true;
            continue;
        }
        let passes = if is_padded {
            // A pattern sees the value's padding, and a comparison does not.
            let value = if symbol.contains('~') { value.clone() } else { unpadded(value) };
            holds(symbol, &value, &unpadded(item))?
        } else {
            holds(symbol, value, item)?
        };
        if passes != all {
            return Ok(Value::Bool(!all));
        }
    }
    Ok(if unknown { Value::Null } else { Value::Bool(all) })
}

fn unpadded(value: &Value) -> Value {
    match value {
        Value::Text(text) => Value::Text(text.trim_end_matches(' ').to_owned()),
        other => other.clone(),
    }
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
