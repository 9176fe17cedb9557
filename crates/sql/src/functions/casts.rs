//! Casts.

use super::arguments::{Arguments, argument_type};
use super::arithmetic::places;
use super::call::{BatchKernel, Call, Notation, mistyped};
use crate::error::Result;
use crate::value::{Type, Value};

/// The explicit cast from one type to another.
pub fn cast(from: &Type, to: &Type) -> Call {
    let mut call = Call::new(Notation::Cast, vec![from.clone()], to.clone(), row);
    call.can_fail = !always_succeeds(from, to);
    if is_exact_widening(from, to) || (from.is_integer() && *to == Type::Float8) {
        call.batch = Some(BatchKernel::Widening);
    }
    call
}

/// See [`Notation::EnumOperand`]. It has no kernel, since labels are not in the order of text.
pub fn enum_operand(ty: &Type) -> Call {
    let call = Call::new(Notation::EnumOperand, vec![ty.clone()], ty.clone(), |_, call| {
        Err(mistyped(call))
    });
    Call { can_fail: false, has_kernel: false, ..call }
}

/// Whether the cast cannot fail. That of a date to a timestamp can: Postgres's dates reach further
/// than its timestamps.
fn always_succeeds(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (_, Type::Text) | (Type::Float4 | Type::Numeric(Some(_)), Type::Float8) => true,
        (Type::Int2 | Type::Int4 | Type::Int8, Type::Float4 | Type::Float8) => true,
        (_, Type::Numeric(None)) if from.digits().is_some() => true,
        (Type::Array(from), Type::Array(to)) => always_succeeds(from, to),
        _ => from == to || is_exact_widening(from, to),
    }
}

/// Whether both are integers or fixed numerics, and `to` holds every value of `from`.
fn is_exact_widening(from: &Type, to: &Type) -> bool {
    // An integer does not hold every number that has as many digits.
    (from.is_integer() || !to.is_integer())
        && places(from).zip(places(to)).is_some_and(|(from, to)| from.0 <= to.0 && from.1 <= to.1)
}

fn row(args: &[Value], call: &Call) -> Result<Value> {
    args.value(0)?.clone().cast(argument_type(call, 0)?, &call.returns, call.zone)
}
