//! Reads the cells of a column, and in `encoding` prints them. The common types are downcast once
//! and need no allocation; the others go by way of a [`Value`].

mod encoding;

use chrono::{NaiveDateTime, NaiveTime};
use datafusion_common::arrow::array::{
    Array, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, StringArray, StringViewArray,
};
use datafusion_common::arrow::buffer::NullBuffer;
use datafusion_common::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int16Type,
    Int32Type, Int64Type, TimestampMicrosecondType, i256,
};

use super::scaled::Scaled;
use super::{Type, Value, datetime};
use crate::error::Result;
use crate::held_as_text;

#[derive(Clone, Copy)]
enum Held<'a> {
    Bool(&'a BooleanArray),
    Int2(&'a [i16]),
    Int4(&'a [i32]),
    Int8(&'a [i64]),
    Float4(&'a [f32]),
    Float8(&'a [f64]),
    /// A numeric with fixed digits, and its scale.
    Fixed(&'a [i128], i32),
    Free(&'a [i256], i32),
    Text(&'a StringArray),
    TextView(&'a StringViewArray),
    Bytes(&'a BinaryArray),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    Other,
}

fn natives<T: ArrowPrimitiveType>(array: &dyn Array) -> Option<&[T::Native]> {
    Some(array.as_primitive_opt::<T>()?.values().as_ref())
}

impl<'a> Held<'a> {
    fn of(array: &'a dyn Array, ty: &Type) -> Option<Self> {
        Some(match (ty, array.data_type()) {
            (Type::Bool, _) => Self::Bool(array.as_boolean_opt()?),
            (Type::Int2, _) => Self::Int2(natives::<Int16Type>(array)?),
            (Type::Int4, _) => Self::Int4(natives::<Int32Type>(array)?),
            (Type::Int8 | Type::Oid(_), _) => Self::Int8(natives::<Int64Type>(array)?),
            (Type::Float4, _) => Self::Float4(natives::<Float32Type>(array)?),
            (Type::Float8, _) => Self::Float8(natives::<Float64Type>(array)?),
            (Type::Numeric(Some(_)), &DataType::Decimal128(_, scale @ 0..)) => {
                Self::Fixed(natives::<Decimal128Type>(array)?, scale.into())
            }
            (Type::Numeric(None), &DataType::Decimal256(_, scale @ 0..)) => {
                Self::Free(natives::<Decimal256Type>(array)?, scale.into())
            }
            (held_as_text!(), DataType::Utf8View) => Self::TextView(array.as_string_view_opt()?),
            (held_as_text!(), _) => Self::Text(array.as_string_opt::<i32>()?),
            (Type::Bytea, _) => Self::Bytes(array.as_binary_opt::<i32>()?),
            (Type::Date, _) => Self::Date(natives::<Date32Type>(array)?),
            (Type::Timestamp | Type::TimestampTz, _) => {
                Self::Timestamp(natives::<TimestampMicrosecondType>(array)?)
            }
            _ => return None,
        })
    }
}

/// A column. Every method takes a row that the array has. One that reads a single type does not
/// look for NULL, and gives `None` for another type or a value out of range.
pub struct Cells<'a> {
    array: &'a dyn Array,
    ty: &'a Type,
    held: Held<'a>,
    nulls: Option<NullBuffer>,
    /// The bits of a row's number that count: none for a constant, whose one cell serves all rows.
    row_bits: usize,
}

impl<'a> Cells<'a> {
    /// The array has the type `ty.arrow()`, or views in place of text, or only nulls.
    pub fn new(array: &'a dyn Array, ty: &'a Type) -> Self {
        let held = Held::of(array, ty).unwrap_or(Held::Other);
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Self { array, ty, held, nulls, row_bits: usize::MAX }
    }

    /// The array's first cell, on every row.
    pub(crate) fn constant(array: &'a dyn Array, ty: &'a Type) -> Self {
        Self { row_bits: 0, ..Self::new(array, ty) }
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.row_bits == 0
    }

    pub(crate) fn ty(&self) -> &'a Type {
        self.ty
    }

    pub(crate) fn array(&self) -> &'a dyn Array {
        self.array
    }

    /// `None` if no cell is NULL.
    pub(crate) fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row & self.row_bits))
    }

    #[inline]
    fn at<T: Copy>(&self, values: &[T], row: usize) -> Option<T> {
        values.get(row & self.row_bits).copied()
    }

    #[inline]
    pub(crate) fn int(&self, row: usize) -> Option<i64> {
        match self.held {
            Held::Int2(values) => self.at(values, row).map(i64::from),
            Held::Int4(values) => self.at(values, row).map(i64::from),
            Held::Int8(values) => self.at(values, row),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn float(&self, row: usize) -> Option<f64> {
        match self.held {
            Held::Float4(values) => self.at(values, row).map(f64::from),
            Held::Float8(values) => self.at(values, row),
            _ => None,
        }
    }

    /// The scale of a column of integers, or of numerics with fixed digits.
    pub(crate) fn fixed_scale(&self) -> Option<i32> {
        match self.held {
            Held::Fixed(_, scale) => Some(scale),
            Held::Int2(_) | Held::Int4(_) | Held::Int8(_) => Some(0),
            _ => None,
        }
    }

    /// The digits of a cell of such a column.
    #[inline]
    pub(crate) fn fixed(&self, row: usize) -> Option<i128> {
        match self.held {
            Held::Fixed(values, _) => self.at(values, row),
            _ => self.int(row).map(i128::from),
        }
    }

    /// An integer or a numeric, at the column's scale.
    #[inline]
    pub(crate) fn scaled(&self, row: usize) -> Option<Scaled> {
        match self.held {
            Held::Free(values, scale) => Some(Scaled { digits: self.at(values, row)?, scale }),
            _ => Some(Scaled::new(self.fixed(row)?, self.fixed_scale()?)),
        }
    }

    /// The same at the scale that it prints with.
    #[inline]
    pub(crate) fn numeric(&self, row: usize) -> Option<Scaled> {
        let number = self.scaled(row)?;
        Some(if matches!(self.held, Held::Free(..)) { number.trimmed() } else { number })
    }

    #[inline]
    pub(crate) fn text(&self, row: usize) -> Option<&'a str> {
        match self.held {
            Held::Text(texts) => Some(texts.value(row & self.row_bits)),
            Held::TextView(texts) => Some(texts.value(row & self.row_bits)),
            _ => None,
        }
    }

    /// Also the UTF-8 of a text.
    #[inline]
    pub(crate) fn bytes(&self, row: usize) -> Option<&'a [u8]> {
        match self.held {
            Held::Bytes(values) => Some(values.value(row & self.row_bits)),
            _ => self.text(row).map(str::as_bytes),
        }
    }

    /// A date as days since 1970.
    #[inline]
    pub(crate) fn day(&self, row: usize) -> Option<i32> {
        let Held::Date(values) = self.held else { return None };
        self.at(values, row).filter(|days| datetime::is_day(*days))
    }

    /// Also a date's midnight.
    #[inline]
    pub(crate) fn timestamp(&self, row: usize) -> Option<NaiveDateTime> {
        match self.held {
            Held::Timestamp(values) => datetime::timestamp_from_micros(self.at(values, row)?).ok(),
            _ => Some(datetime::date_from_days(self.day(row)?).ok()?.and_time(NaiveTime::MIN)),
        }
    }

    /// The length of the texts or byte strings on so many rows.
    pub(crate) fn total_bytes(&self, rows: usize) -> usize {
        let span = |offsets: &[i32]| match offsets {
            [first, .., last] => last.abs_diff(*first) as usize,
            _ => 0,
        };
        let held = match self.held {
            Held::Text(texts) => span(texts.value_offsets()),
            Held::Bytes(values) => span(values.value_offsets()),
            // A view starts with its length.
            Held::TextView(texts) => texts.views().iter().map(|view| *view as u32 as usize).sum(),
            _ => 0,
        };
        if self.is_constant() { held.saturating_mul(rows) } else { held }
    }

    pub(crate) fn value(&self, row: usize) -> Result<Value> {
        let common = match self.held {
            _ if self.is_null(row) => Some(Value::Null),
            Held::Int2(_) | Held::Int4(_) | Held::Int8(_) => self.int(row).map(Value::Int),
            Held::Float4(_) | Held::Float8(_) => self.float(row).map(Value::Float),
            Held::Date(_) => self.timestamp(row).map(|midnight| Value::Date(midnight.date())),
            Held::Timestamp(_) => self.timestamp(row).map(Value::Timestamp),
            _ => None,
        };
        common.map_or_else(|| Value::from_array(self.array, row & self.row_bits, self.ty), Ok)
    }

    /// Puts a cell in place of `value`, whose room a text takes over.
    pub(crate) fn read(&self, row: usize, value: &mut Value) -> Result<()> {
        if !self.is_null(row)
            && let Value::Text(room) = value
            && let Some(text) = self.text(row)
        {
            text.clone_into(room);
        } else {
            *value = self.value(row)?;
        }
        Ok(())
    }
}
