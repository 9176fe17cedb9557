//! `COALESCE` and `NULLIF` as calls, which name each operand once where a `CASE` would repeat it.

use super::{Call, Notation};
use crate::value::{Type, Value};

pub const COALESCE: Notation = Notation::Keyword("coalesce");

/// `COALESCE`. Its kernel is given every operand, so it serves for constants. For rows, the
/// planner's `short_circuit` takes over.
pub fn coalesce(ty: &Type, operands: usize) -> Call {
    let call = Call::new(COALESCE, vec![ty.clone(); operands], ty.clone(), |values, _| {
        Ok(values.iter().find(|value| !value.is_null()).cloned().unwrap_or(Value::Null))
    });
    Call { can_fail: false, takes_nulls: true, ..call }
}

/// `NULLIF`, or `None` for a type whose equal values can be held differently.
pub fn nullif(ty: &Type) -> Option<Call> {
    let is_plain = ty.is_number()
        || matches!(
            ty,
            Type::Bool
                | Type::Text
                | Type::Varchar
                | Type::Name
                | Type::Char
                | Type::Oid(_)
                | Type::Date
                | Type::Timestamp
                | Type::TimestampTz
                | Type::Uuid
        );
    let call =
        Call::new(Notation::Keyword("nullif"), vec![ty.clone(); 2], ty.clone(), |values, _| {
            Ok(match values {
                [Value::Float(a), Value::Float(b)] if a == b || a.is_nan() && b.is_nan() => {
                    Value::Null
                }
                [value, other] if value != other => value.clone(),
                _ => Value::Null,
            })
        });
    is_plain.then_some(Call { can_fail: false, takes_nulls: true, ..call })
}
