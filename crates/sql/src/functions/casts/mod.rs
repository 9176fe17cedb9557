//! Casts, the modifiers of their types, and the keys by which some types are sorted.

use super::arguments::{Arguments, argument_type};
use super::arithmetic::places;
use super::call::{BatchKernel, Call, Notation, mistyped};
use crate::error::{Result, SqlError};
use crate::value::{Conventions, Modifier, Type, Value};

/// The name of the call that fits a value to its result's type. Its other arguments are that
/// type's modifiers, as `integer` constants.
pub const MODIFIER: &str = "a type modifier";

/// The name of the call that [`key`] gives.
pub const KEY: &str = "a sort key";

/// The decimals that a `numeric` without fixed digits is held to.
const FREE_SCALE: i32 = 36;

/// The most digits of a `numeric` whose scale is fixed.
const FIXED_DIGITS: u32 = 38;

/// The largest scale at which those leave room for all the whole digits that Trino and Spark hold.
const MAX_KEPT_SCALE: u32 = 18;

/// The longest padding of which a batch of rows is sure to fit in memory.
const MAX_SAFE_PADDING: usize = 256;

/// A cast to a type with modifiers, in two steps.
#[derive(Clone, Debug)]
pub struct Modified {
    /// The type to which the value is cast first.
    pub input: Type,
    /// The [`MODIFIER`] call that follows, if one is needed.
    pub call: Option<Call>,
}

/// The explicit cast from one type to another.
pub fn cast(from: &Type, to: &Type) -> Call {
    let mut call = Call::new(Notation::Cast, vec![from.clone()], to.clone(), row);
    call.can_fail = !always_succeeds(from, to);
    let relabels = is_relabelling(from, to);
    call.batch = Some(if relabels { BatchKernel::Relabelling } else { BatchKernel::Conversion });
    call
}

/// The cast to a type such as `char(4)` or `numeric(10, 2)[]`.
pub fn modified(from: &Type, to: &Type, modifiers: &[i32]) -> Result<Modified> {
    let Some(modifier) = Modifier::read(to, modifiers)? else {
        return Ok(Modified { input: to.clone(), call: None });
    };
    let like_to = |scalar: Type| match to.element() {
        Some(_) => from.cast_result(&Type::array_of(scalar)),
        None => scalar,
    };
    let (source, target) = (from.element().unwrap_or(from), to.element().unwrap_or(to));
    let (input, returns) = match modifier {
        Modifier::Digits(precision, scale) => numeric_steps(source, precision, scale)?,
        Modifier::Precision(6) => (target.clone(), None),
        // How many of an integer's bits are taken depends on the length.
        _ if *target == Type::Bit && matches!(source, Type::Int4 | Type::Int8) => {
            (source.clone(), Some(Type::Bit))
        }
        _ => (target.clone(), Some(target.clone())),
    };
    let input = like_to(input);
    let can_fail = match modifier {
        Modifier::Length(length) if matches!(target, Type::Bpchar | Type::Bit) => {
            length > MAX_SAFE_PADDING || to.element().is_some()
        }
        Modifier::Length(_) => false,
        _ => true,
    };
    let call = returns.map(|returns| {
        let mut arguments = vec![input.clone()];
        arguments.extend(modifiers.iter().map(|_| Type::Int4));
        let call = Call::new(Notation::Internal(MODIFIER), arguments, like_to(returns), fit);
        Call { can_fail, ..call }
    });
    Ok(Modified { input, call })
}

/// A string literal as a type with modifiers. An interval's fields change how it is read.
pub fn modified_literal(
    text: &str,
    to: &Type,
    modifiers: &[i32],
    conventions: Conventions,
) -> Result<Value> {
    match Modifier::read(to, modifiers)? {
        Some(modifier) => modifier.parse(text, to, conventions),
        None => Value::parse(text, to, conventions),
    }
}

/// The type to cast to and, unless that cast does it all, the type of the rounded number.
fn numeric_steps(from: &Type, precision: u32, scale: i32) -> Result<(Type, Option<Type>)> {
    let whole = precision.saturating_add_signed(-scale);
    let decimals = u32::try_from(scale).unwrap_or(0);
    let declared = Type::numeric(whole, decimals);
    let is_ordinary = scale >= 0 && decimals <= precision;
    if is_ordinary && declared.digits().is_some() {
        return Ok((declared, None));
    }
    // A type that is wider than Arrow's may be given numbers that all fit in a narrower one.
    if let Some(digits) = from.digits().filter(|_| is_ordinary) {
        let carry = u32::from(u32::from(digits.scale) > decimals);
        let needed = u32::from(digits.precision.saturating_sub(digits.scale)) + carry;
        let narrower = Type::numeric(needed, decimals);
        if needed <= whole && narrower.digits().is_some() {
            return Ok((narrower, None));
        }
    }
    if scale > FREE_SCALE {
        return Err(SqlError::unsupported("a numeric with so many decimals on this engine"));
    }
    // Only fixed digits print their trailing zeros, so the scale is kept and whole digits give way.
    let returns = match decimals {
        1..=MAX_KEPT_SCALE if is_ordinary => Type::numeric(FIXED_DIGITS - decimals, decimals),
        _ => declared,
    };
    Ok((Type::Numeric(from.digits()), Some(returns)))
}

fn fit(args: &[Value], call: &Call) -> Result<Value> {
    let modifiers = (1..args.len()).map(|position| Ok(args.int(position)? as i32));
    let modifier = Modifier::read(&call.returns, &modifiers.collect::<Result<Vec<i32>>>()?)?;
    let value =
        modifier.ok_or_else(|| mistyped(call))?.apply(args.value(0)?.clone(), &call.returns)?;
    let is_fixed =
        matches!(call.returns.element().unwrap_or(&call.returns), Type::Numeric(Some(_)));
    if is_fixed && is_too_wide(&value) {
        return Err(SqlError::unsupported(
            "a numeric with decimals and over 38 digits on this engine",
        ));
    }
    Ok(value)
}

fn is_too_wide(value: &Value) -> bool {
    match value {
        Value::Numeric(number) => number.digits() > u64::from(FIXED_DIGITS),
        Value::Array(items) => items.iter().any(is_too_wide),
        _ => false,
    }
}

/// The call that gives a value's [key](Value::key), if its type needs one.
pub fn key(ty: &Type) -> Option<Call> {
    let call =
        Call::new(Notation::Internal(KEY), vec![ty.clone()], ty.key_type()?, |args, call| {
            args.value(0)?.key(argument_type(call, 0)?)
        });
    Some(Call { can_fail: ty.contains(|ty| matches!(ty, Type::Jsonb | Type::System(_))), ..call })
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
        (_, Type::Varchar | Type::Bpchar | Type::Name) => true,
        (Type::Int2 | Type::Int4, Type::Oid(_)) | (Type::Oid(_), Type::Int4) => true,
        (Type::Bit | Type::Varbit, Type::Bit | Type::Varbit) => true,
        (_, Type::Char) => from.is_string(),
        (_, Type::Numeric(None)) if from.digits().is_some() => true,
        (
            Type::Array(from) | Type::Vector(from) | Type::ZeroBased(from),
            Type::Array(to) | Type::ZeroBased(to),
        ) => always_succeeds(from, to),
        (Type::Record(from), Type::Record(to)) => {
            from.fields.iter().zip(&to.fields).all(|((_, from), (_, to))| always_succeeds(from, to))
        }
        _ => from == to || is_exact_widening(from, to) || is_relabelling(from, to),
    }
}

/// Whether the cast changes the type and leaves the value as it is held.
fn is_relabelling(from: &Type, to: &Type) -> bool {
    matches!(
        (from, to),
        (Type::Oid(_), Type::Oid(_) | Type::Int8)
            | (Type::Text | Type::Varchar | Type::Name | Type::Char, Type::Text | Type::Varchar)
    )
}

/// Whether both are integers or fixed numerics, and `to` holds every value of `from`.
fn is_exact_widening(from: &Type, to: &Type) -> bool {
    // An integer does not hold every number that has as many digits.
    (from.is_integer() || !to.is_integer())
        && places(from).zip(places(to)).is_some_and(|(from, to)| from.0 <= to.0 && from.1 <= to.1)
}

fn row(args: &[Value], call: &Call) -> Result<Value> {
    args.value(0)?.clone().cast(argument_type(call, 0)?, &call.returns, call.conventions())
}

#[cfg(test)]
mod tests;
