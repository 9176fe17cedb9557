//! Computes the commonest calls for a whole batch at once.

use std::sync::Arc;

use datafusion_common::arrow::array::{Array, ArrayRef, AsArray};
use datafusion_common::arrow::compute::kernels::numeric as kernels;
use datafusion_common::arrow::compute::{CastOptions, cast_with_options};
use datafusion_common::arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use datafusion_expr::ColumnarValue;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{BatchKernel, Call, Notation, argument_type, check_comparable};
use pactgate_sql::value::{Type, Value, to_array};

/// `None` leaves the batch to the call's row kernel.
pub(super) fn compute(
    call: &Call,
    inputs: &[ColumnarValue],
    rows: usize,
) -> Result<Option<ArrayRef>> {
    match call.batch {
        Some(BatchKernel::Arithmetic) => arithmetic(inputs, rows, call),
        Some(BatchKernel::Membership) => membership(inputs, rows, call),
        Some(BatchKernel::Widening) => widening(inputs, call),
        None => Ok(None),
    }
}

fn widening(inputs: &[ColumnarValue], call: &Call) -> Result<Option<ArrayRef>> {
    let [ColumnarValue::Array(input)] = inputs else { return Ok(None) };
    let options = CastOptions { safe: false, ..CastOptions::default() };
    Ok(cast_with_options(input.as_ref(), &call.returns.arrow(), &options).ok())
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

/// `+`, `-` or `*`. It gives `None` if anything goes wrong, so that the row kernel words the error.
fn arithmetic(inputs: &[ColumnarValue], rows: usize, call: &Call) -> Result<Option<ArrayRef>> {
    let [left, right] = inputs else { return Ok(None) };
    let kernel = match call.notation {
        Notation::Operator("+") => kernels::add,
        Notation::Operator("-") => kernels::sub,
        Notation::Operator("*") => kernels::mul,
        _ => return Ok(None),
    };
    let (left, right) = (left.to_array(rows)?, right.to_array(rows)?);
    let suits = match call.returns {
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric(Some(_)) => true,
        Type::Float8 => is_moderate(&left) && is_moderate(&right),
        _ => false,
    };
    if !suits {
        return Ok(None);
    }
    Ok(kernel(&left, &right).ok().and_then(|result| conform(result, &call.returns.arrow())))
}

/// Whether no sum or product of such floats can overflow or underflow, which Arrow lets pass.
fn is_moderate(array: &ArrayRef) -> bool {
    array.as_primitive_opt::<Float64Type>().is_some_and(|floats| {
        floats.values().iter().all(|value| *value == 0.0 || (1e-150..1e150).contains(&value.abs()))
    })
}

/// The result in the `wanted` type, if it fits. Arrow has its own rule for a decimal's precision.
fn conform(result: ArrayRef, wanted: &DataType) -> Option<ArrayRef> {
    let &DataType::Decimal128(precision, scale) = wanted else {
        return (result.data_type() == wanted).then_some(result);
    };
    let decimals = result.as_primitive_opt::<Decimal128Type>()?;
    if decimals.scale() != scale {
        return None;
    }
    decimals.validate_decimal_precision(precision).ok()?;
    let conformed: ArrayRef =
        Arc::new(decimals.clone().with_precision_and_scale(precision, scale).ok()?);
    Some(conformed)
}
