//! Runs a [`Call`] on a batch of rows that Arrow holds.
//!
//! [`compute`] first tries the call's batch kernel. That gives exactly what the row kernel would,
//! or steps aside with `None`: for arguments that it does not know, and whenever a row fails or a
//! limit is near. [`by_rows`] then gives the answer or words the error.
//!
//! The kernels are in `numbers`, `casts`, `strings`, `patterns`, `membership`, `calendar` and
//! `masking`. Each says what one cell is, and `results` makes an array of those.

mod calendar;
mod casts;
mod masking;
mod membership;
mod numbers;
mod patterns;
mod results;
mod strings;
#[cfg(test)]
mod tests;

use datafusion_common::arrow::array::{Array, ArrayRef};

use super::call::{BatchKernel, Call};
use crate::error::{Result, SqlError, SqlState};
use crate::stop;
use crate::value::{Cells, Value, to_array};
use results::{Batch, MAX_BATCH_BYTES};

const LONG_VALUE: usize = 4 << 10;

/// An argument of a call.
#[derive(Clone, Debug)]
pub enum Input {
    /// A value for each row.
    Column(ArrayRef),
    /// One value for all rows.
    Constant(ArrayRef),
}

/// The call's result on each row.
pub fn compute(call: &Call, inputs: &[Input], rows: usize) -> Result<ArrayRef> {
    stop::check()?;
    at_once(call, inputs, rows).map_or_else(|| by_rows(call, inputs, rows), Ok)
}

/// The same by the batch kernel, unless there is none or it steps aside.
pub fn at_once(call: &Call, inputs: &[Input], rows: usize) -> Option<ArrayRef> {
    let kernel: fn(&Batch<'_>) -> Option<ArrayRef> = match call.batch? {
        BatchKernel::Arithmetic => numbers::arithmetic,
        BatchKernel::Rounding => numbers::rounding,
        BatchKernel::OfFloat => numbers::of_float,
        BatchKernel::Conversion => casts::conversion,
        BatchKernel::Relabelling => casts::by_arrow,
        BatchKernel::Membership => membership::compute,
        BatchKernel::Strings => strings::compute,
        BatchKernel::Like => patterns::like,
        BatchKernel::Calendar => calendar::compute,
        BatchKernel::Masking => masking::compute,
    };
    let arguments = arguments(call, inputs, rows).ok()?;
    kernel(&Batch::new(call, &arguments, rows)?)
}

/// The same by the row kernel.
pub fn by_rows(call: &Call, inputs: &[Input], rows: usize) -> Result<ArrayRef> {
    stop::check()?;
    let arguments = arguments(call, inputs, rows)?;
    let mut values = Vec::with_capacity(arguments.len());
    for cells in &arguments {
        values.push(if cells.is_constant() { cells.value(0)? } else { Value::Null });
    }
    let has_long_constant = values.iter().any(|value| bytes_of(value) > LONG_VALUE);
    let mut results = Vec::with_capacity(rows);
    let mut held = 0;
    for row in 0..rows {
        let mut is_long = has_long_constant;
        for (value, cells) in values.iter_mut().zip(&arguments) {
            if !cells.is_constant() {
                cells.read(row, value)?;
                is_long |= bytes_of(value) > LONG_VALUE;
            }
        }
        let skipped = !call.takes_nulls && values.iter().any(Value::is_null);
        let result = if skipped { Value::Null } else { (call.row)(&values, call)? };
        held += bytes_of(&result);
        // A row of long values may have taken long.
        let look_for_stop = if is_long { stop::check } else { stop::step };
        look_for_stop()?;
        if held > MAX_BATCH_BYTES {
            let message = format!(
                "{} makes more than {} MiB from one batch of rows",
                call.label(),
                MAX_BATCH_BYTES >> 20
            );
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        results.push(result);
    }
    to_array(results, &call.returns)
}

fn arguments<'a>(call: &'a Call, inputs: &'a [Input], rows: usize) -> Result<Vec<Cells<'a>>> {
    let typed = inputs.iter().zip(&call.arguments);
    typed
        .map(|(input, ty)| match input {
            Input::Column(array) if array.len() >= rows => Ok(Cells::new(array.as_ref(), ty)),
            Input::Constant(array) if array.len() == 1 => Ok(Cells::constant(array.as_ref(), ty)),
            _ => Err(SqlError::internal("a row is past the end of its batch")),
        })
        .collect()
}

fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) | Value::Record(items) => {
            items.iter().map(|item| size_of::<Value>() + bytes_of(item)).sum()
        }
        _ => 0,
    }
}
