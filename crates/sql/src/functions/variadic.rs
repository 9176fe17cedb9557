//! Functions that take any number of arguments and pass over the NULLs among them.

use std::cmp::Ordering;

use super::arguments::{Arguments, check_comparable, counted};
use super::call::BatchKernel::Strings;
use super::call::{Call, Notation};
use super::table::Kind::{Any, Common, Int4, Text};
use super::table::{Overload, safe};
use crate::error::Result;
use crate::value::Value;

pub(super) const OVERLOADS: &[Overload] = &[
    safe("greatest least", &[Common], Common, extreme).keyword().variadic().takes_nulls(),
    safe("concat", &[Any], Text, concat).variadic().takes_nulls().batch(Strings),
    safe("concat_ws", &[Text, Any], Text, concat_with).variadic().takes_nulls(),
    safe("num_nulls", &[Any], Int4, count_nulls).variadic().takes_nulls(),
    safe("num_nonnulls", &[Any], Int4, count_others).variadic().takes_nulls(),
];

/// Of equal values, such as `'1 day'` and `'24 hours'`, the first wins.
fn extreme(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let better = if call.notation == Notation::Keyword("least") {
        Ordering::Less
    } else {
        Ordering::Greater
    };
    let present = args.iter().filter(|value| !value.is_null());
    let best =
        present.reduce(
            |best, value| {
                if value.compare_as(best, &call.returns) == better { value } else { best }
            },
        );
    Ok(best.cloned().unwrap_or(Value::Null))
}

fn texts(args: &[Value], call: &Call, skipped: usize) -> Vec<String> {
    let typed = args.iter().zip(&call.arguments).skip(skipped);
    typed
        .filter(|(value, _)| !value.is_null())
        .map(|(value, ty)| value.to_text(ty, call.conventions()))
        .collect()
}

fn concat(args: &[Value], call: &Call) -> Result<Value> {
    Ok(Value::Text(texts(args, call, 0).concat()))
}

fn concat_with(args: &[Value], call: &Call) -> Result<Value> {
    let Some(separator) = args.optional_text(0) else { return Ok(Value::Null) };
    Ok(Value::Text(texts(args, call, 1).join(separator)))
}

fn count_nulls(args: &[Value], _: &Call) -> Result<Value> {
    Ok(counted(args.iter().filter(|value| value.is_null()).count()))
}

fn count_others(args: &[Value], _: &Call) -> Result<Value> {
    Ok(counted(args.iter().filter(|value| !value.is_null()).count()))
}
