//! Values in and out of Arrow arrays.

use std::sync::Arc;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed, ToPrimitive};
use datafusion_common::ScalarValue;
use datafusion_common::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryBuilder, BooleanBuilder, ListArray,
    PrimitiveBuilder, StringBuilder, StructArray,
};
use datafusion_common::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion_common::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Field, Float32Type, Float64Type,
    Int16Type, Int32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    Time64MicrosecondType, TimestampMicrosecondType, i256,
};

use super::cast::integer_out_of_range;
use super::scaled::Scaled;
use super::types::FREE_DIGITS;
use super::{Digits, Interval, Type, Value, datetime, float, mismatch, numeric, record_literal};
use crate::error::{Result, SqlError, SqlState};
use crate::held_as_text;

// Arrow orders and groups floats by their bits, so there must be one NaN, and it must sort last.
const NAN_32: f32 = f32::from_bits(0x7fc0_0000);
const NAN_64: f64 = f64::from_bits(0x7ff8_0000_0000_0000);

/// The float as a column of `real` holds it.
pub(crate) fn held_real(value: f64) -> Result<f32> {
    if value.is_nan() { Ok(NAN_32) } else { float::narrow(value) }
}

/// The float as a column of `double precision` holds it.
pub(crate) fn held_double(value: f64) -> f64 {
    if value.is_nan() { NAN_64 } else { value }
}

impl Value {
    /// One row of an array that has the type `ty.arrow()`, or only nulls.
    pub fn from_array(array: &dyn Array, row: usize, ty: &Type) -> Result<Value> {
        if row >= array.len() {
            return Err(SqlError::new(
                SqlState::INTERNAL_ERROR,
                "a row is past the end of its batch",
            ));
        }
        if array.is_null(row) || matches!(array.data_type(), DataType::Null) {
            return Ok(Self::Null);
        }
        let wrong = || mismatch(ty);
        Ok(match ty {
            Type::Bool => Self::Bool(array.as_boolean_opt().ok_or_else(wrong)?.value(row)),
            Type::Int2 => Self::Int(native::<Int16Type>(array, row, ty)?.into()),
            Type::Int4 => Self::Int(native::<Int32Type>(array, row, ty)?.into()),
            Type::Int8 | Type::Oid(_) => Self::Int(native::<Int64Type>(array, row, ty)?),
            Type::Float4 => Self::Float(native::<Float32Type>(array, row, ty)?.into()),
            Type::Float8 => Self::Float(native::<Float64Type>(array, row, ty)?),
            Type::Numeric(Some(_)) => {
                let decimals = array.as_primitive_opt::<Decimal128Type>().ok_or_else(wrong)?;
                Self::Numeric(BigDecimal::new(
                    BigInt::from(decimals.value(row)),
                    decimals.scale().into(),
                ))
            }
            Type::Numeric(None) => {
                let decimals = array.as_primitive_opt::<Decimal256Type>().ok_or_else(wrong)?;
                let held = Scaled { digits: decimals.value(row), scale: decimals.scale().into() };
                let Scaled { digits, scale } = held.trimmed();
                let digits = BigInt::from_signed_bytes_le(&digits.to_le_bytes());
                Self::Numeric(BigDecimal::new(digits, scale.into()))
            }
            held_as_text!() => {
                let text = match array.as_string_opt::<i32>() {
                    Some(texts) => texts.value(row),
                    None => array.as_string_view_opt().ok_or_else(wrong)?.value(row),
                };
                Self::Text(text.to_owned())
            }
            Type::Bytea => {
                Self::Bytes(array.as_binary_opt::<i32>().ok_or_else(wrong)?.value(row).to_vec())
            }
            Type::Date => {
                Self::Date(datetime::date_from_days(native::<Date32Type>(array, row, ty)?)?)
            }
            Type::Time => {
                let micros = native::<Time64MicrosecondType>(array, row, ty)?;
                Self::Time(datetime::time_from_micros(micros)?)
            }
            Type::Timestamp | Type::TimestampTz => {
                let micros = native::<TimestampMicrosecondType>(array, row, ty)?;
                Self::Timestamp(datetime::timestamp_from_micros(micros)?)
            }
            Type::Interval => {
                let IntervalMonthDayNano { months, days, nanoseconds } =
                    native::<IntervalMonthDayNanoType>(array, row, ty)?;
                Self::Interval(Interval { months, days, micros: nanoseconds / 1000 })
            }
            Type::Array(element) | Type::Vector(element) | Type::ZeroBased(element) => {
                let items = array.as_list_opt::<i32>().ok_or_else(wrong)?.value(row);
                let values =
                    (0..items.len()).map(|at| Self::from_array(items.as_ref(), at, element));
                Self::Array(values.collect::<Result<Vec<_>>>()?)
            }
            Type::Record(record) => {
                let columns = array.as_struct_opt().ok_or_else(wrong)?.columns();
                let fields = columns.iter().zip(&record.fields);
                let values =
                    fields.map(|(column, (_, ty))| Self::from_array(column.as_ref(), row, ty));
                Self::Record(values.collect::<Result<Vec<_>>>()?)
            }
        })
    }

    /// The value as a literal for a plan.
    pub fn to_scalar(&self, ty: &Type) -> Result<ScalarValue> {
        let array = to_array(vec![self.clone()], ty)?;
        ScalarValue::try_from_array(array.as_ref(), 0).map_err(SqlError::from)
    }
}

/// An array of the type `ty.arrow()`. Numerics are rounded to the type's scale.
pub fn to_array(values: Vec<Value>, ty: &Type) -> Result<ArrayRef> {
    match ty {
        Type::Bool => booleans(&values),
        Type::Int2 => primitives::<Int16Type>(values, ty, |value| integer(&value, ty)),
        Type::Int4 => primitives::<Int32Type>(values, ty, |value| integer(&value, ty)),
        Type::Int8 | Type::Oid(_) => {
            primitives::<Int64Type>(values, ty, |value| integer(&value, ty))
        }
        Type::Float4 => primitives::<Float32Type>(values, ty, |value| match value {
            Value::Float(value) => held_real(value),
            _ => Err(mismatch(ty)),
        }),
        Type::Float8 => primitives::<Float64Type>(values, ty, |value| match value {
            Value::Float(value) => Ok(held_double(value)),
            _ => Err(mismatch(ty)),
        }),
        Type::Numeric(Some(digits)) => primitives::<Decimal128Type>(values, ty, |value| {
            unscaled(value, *digits)?.to_i128().ok_or_else(numeric::too_large)
        }),
        Type::Numeric(None) => {
            primitives::<Decimal256Type>(values, ty, |value| match unscaled(value, FREE_DIGITS) {
                Err(error) if error.state == SqlState::NUMERIC_OUT_OF_RANGE => {
                    Err(SqlError::unsupported("a numeric of over 40 whole digits on this engine"))
                }
                digits => Ok(wide(&digits?)),
            })
        }
        held_as_text!() => strings(&values, ty),
        Type::Bytea => binaries(&values),
        Type::Date => primitives::<Date32Type>(values, ty, |value| match value {
            Value::Date(date) => datetime::days_of(date),
            _ => Err(mismatch(ty)),
        }),
        Type::Time => primitives::<Time64MicrosecondType>(values, ty, |value| match value {
            Value::Time(time) => Ok(datetime::micros_of_day(time)),
            _ => Err(mismatch(ty)),
        }),
        Type::Timestamp | Type::TimestampTz => {
            primitives::<TimestampMicrosecondType>(values, ty, |value| match value {
                Value::Timestamp(time) => datetime::micros_of(time),
                _ => Err(mismatch(ty)),
            })
        }
        Type::Interval => primitives::<IntervalMonthDayNanoType>(values, ty, |value| match value {
            Value::Interval(Interval { months, days, micros }) => micros
                .checked_mul(1000)
                .map(|nanoseconds| IntervalMonthDayNano::new(months, days, nanoseconds))
                .ok_or_else(|| SqlError::unsupported("an interval of over 2,562,047 hours")),
            _ => Err(mismatch(ty)),
        }),
        Type::Array(element) | Type::Vector(element) | Type::ZeroBased(element) => {
            lists(values, element, ty)
        }
        Type::Record(record) => structs(values, &record.fields, ty),
    }
}

fn native<T: ArrowPrimitiveType>(array: &dyn Array, row: usize, ty: &Type) -> Result<T::Native> {
    array.as_primitive_opt::<T>().map(|array| array.value(row)).ok_or_else(|| mismatch(ty))
}

fn integer<T: TryFrom<i64>>(value: &Value, ty: &Type) -> Result<T> {
    match value {
        Value::Int(value) => T::try_from(*value).map_err(|_| integer_out_of_range(ty)),
        _ => Err(mismatch(ty)),
    }
}

/// A number's digits at the type's scale.
fn unscaled(value: Value, digits: Digits) -> Result<BigInt> {
    let number = match value {
        Value::Numeric(number) => number,
        Value::Int(number) => BigDecimal::from(number),
        _ => return Err(mismatch(&Type::Numeric(None))),
    };
    Ok(numeric::fit(number, Some(digits))?.into_bigint_and_scale().0)
}

/// The number as an `i256`. It has at most 76 digits, so it fits.
fn wide(number: &BigInt) -> i256 {
    let mut bytes = [if number.is_negative() { u8::MAX } else { 0 }; 32];
    for (slot, byte) in bytes.iter_mut().zip(number.to_signed_bytes_le()) {
        *slot = byte;
    }
    i256::from_le_bytes(bytes)
}

fn primitives<T: ArrowPrimitiveType>(
    values: Vec<Value>,
    ty: &Type,
    convert: impl Fn(Value) -> Result<T::Native>,
) -> Result<ArrayRef> {
    let mut builder = PrimitiveBuilder::<T>::with_capacity(values.len());
    for value in values {
        match value {
            Value::Null => builder.append_null(),
            value => builder.append_value(convert(value)?),
        }
    }
    Ok(Arc::new(builder.finish().with_data_type(ty.arrow())))
}

fn booleans(values: &[Value]) -> Result<ArrayRef> {
    let mut builder = BooleanBuilder::with_capacity(values.len());
    for value in values {
        match value {
            Value::Null => builder.append_null(),
            Value::Bool(value) => builder.append_value(*value),
            _ => return Err(mismatch(&Type::Bool)),
        }
    }
    Ok(Arc::new(builder.finish()))
}

fn strings(values: &[Value], ty: &Type) -> Result<ArrayRef> {
    let mut builder = StringBuilder::with_capacity(values.len(), total_length(values)?);
    for value in values {
        match value {
            Value::Null => builder.append_null(),
            Value::Text(text) => builder.append_value(text),
            _ => return Err(mismatch(ty)),
        }
    }
    Ok(Arc::new(builder.finish()))
}

fn binaries(values: &[Value]) -> Result<ArrayRef> {
    let mut builder = BinaryBuilder::with_capacity(values.len(), total_length(values)?);
    for value in values {
        match value {
            Value::Null => builder.append_null(),
            Value::Bytes(bytes) => builder.append_value(bytes),
            _ => return Err(mismatch(&Type::Bytea)),
        }
    }
    Ok(Arc::new(builder.finish()))
}

fn lists(values: Vec<Value>, element: &Type, ty: &Type) -> Result<ArrayRef> {
    let mut items = Vec::with_capacity(total_length(&values)?);
    let offsets = OffsetBuffer::<i32>::from_lengths(values.iter().map(length));
    let present: Vec<bool> = values.iter().map(|value| !value.is_null()).collect();
    let nulls = present.contains(&false).then(|| NullBuffer::from(present));
    for value in values {
        match value {
            Value::Null => {}
            Value::Array(list) => items.extend(list),
            _ => return Err(mismatch(ty)),
        }
    }
    let field = Arc::new(Field::new("item", element.arrow(), true));
    let array = ListArray::try_new(field, offsets, to_array(items, element)?, nulls);
    Ok(Arc::new(array.map_err(|_| mismatch(ty))?))
}

fn structs(values: Vec<Value>, fields: &[(String, Type)], ty: &Type) -> Result<ArrayRef> {
    let DataType::Struct(layout) = ty.arrow() else { return Err(mismatch(ty)) };
    let present: Vec<bool> = values.iter().map(|value| !value.is_null()).collect();
    let rows = present.len();
    let mut columns: Vec<Vec<Value>> = fields.iter().map(|_| Vec::with_capacity(rows)).collect();
    for value in values {
        record_literal::check_size(&value)?;
        let cells = match value {
            Value::Null => vec![Value::Null; fields.len()],
            Value::Record(cells) if cells.len() == fields.len() => cells,
            _ => return Err(mismatch(ty)),
        };
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }
    let arrays = columns.into_iter().zip(fields).map(|(column, (_, ty))| to_array(column, ty));
    let nulls = present.contains(&false).then(|| NullBuffer::from(present));
    let array =
        StructArray::try_new_with_length(layout, arrays.collect::<Result<_>>()?, nulls, rows);
    Ok(Arc::new(array.map_err(|_| mismatch(ty))?))
}

fn length(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) => items.len(),
        _ => 0,
    }
}

/// The values' total length, checked because Arrow panics when an array's offsets pass 32 bits.
fn total_length(values: &[Value]) -> Result<usize> {
    let total: usize = values.iter().map(length).sum();
    if i32::try_from(total).is_err() {
        let message = "the values of one column in a batch of rows exceed 2 GB";
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(total)
}
