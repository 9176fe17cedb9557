//! Makes a batch's result from a function that gives one row's cell. That is never asked about a
//! row whose result is NULL, and its `None` makes the whole kernel step aside.

use std::sync::Arc;

use chrono::NaiveDateTime;
use datafusion_common::arrow::array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, StringArray,
};
use datafusion_common::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use datafusion_common::arrow::datatypes::{
    Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};

use crate::functions::call::Call;
use crate::stop;
use crate::value::{Cells, FREE_DIGITS, Scaled, Type, days_of, held_double, held_real, micros_of};

/// The most that a kernel may build from one batch. DataFusion does not count this memory.
pub(super) const MAX_BATCH_BYTES: usize = 128 << 20;

/// The most text that a batch kernel reads. The row kernel looks for a stop after each long value.
const MAX_READ_BYTES: usize = 64 << 20;

const ROWS_PER_CHECK: usize = 4096;

/// A call with its arguments. At least one is a column, and no constant is NULL.
pub(super) struct Batch<'a> {
    pub call: &'a Call,
    pub arguments: &'a [Cells<'a>],
    pub rows: usize,
    /// The rows whose result is NULL: at first, those with any NULL argument.
    pub nulls: Option<NullBuffer>,
}

impl<'a> Batch<'a> {
    pub fn new(call: &'a Call, arguments: &'a [Cells<'a>], rows: usize) -> Option<Self> {
        let mut nulls: Option<NullBuffer> = None;
        for cells in arguments {
            match cells.is_constant() {
                true if cells.is_null(0) => return None,
                true => {}
                false if cells.array().len() != rows => return None,
                false => nulls = NullBuffer::union(nulls.as_ref(), cells.nulls()),
            }
        }
        let has_column = arguments.iter().any(|cells| !cells.is_constant());
        has_column.then_some(Self { call, arguments, rows, nulls })
    }

    /// `None` if the arguments have too much text to read between two looks for a stop.
    pub fn check_length(&self) -> Option<()> {
        let lengths = self.arguments.iter().map(|cells| cells.total_bytes(self.rows));
        (lengths.fold(0, usize::saturating_add) <= MAX_READ_BYTES).then_some(())
    }

    #[inline]
    pub fn cells<T: Default>(&self, mut cell: impl FnMut(usize) -> Option<T>) -> Option<Vec<T>> {
        let nulls = self.nulls.as_ref();
        let mut values = Vec::with_capacity(self.rows);
        for start in (0..self.rows).step_by(ROWS_PER_CHECK) {
            let mut has_failed = false;
            values.extend((start..self.rows.min(start + ROWS_PER_CHECK)).map(|row| {
                if has_failed || nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    return T::default();
                }
                let value = cell(row);
                has_failed = value.is_none();
                value.unwrap_or_default()
            }));
            if has_failed || stop::check().is_err() {
                return None;
            }
        }
        Some(values)
    }

    /// Cells as the result's Arrow type holds them.
    #[inline]
    pub fn natives<T: ArrowPrimitiveType>(
        &self,
        cell: impl FnMut(usize) -> Option<T::Native>,
    ) -> Option<ArrayRef> {
        let ty = Some(self.call.returns.arrow()).filter(PrimitiveArray::<T>::is_compatible)?;
        let array = PrimitiveArray::<T>::try_new(self.cells(cell)?.into(), self.nulls.clone());
        Some(Arc::new(array.ok()?.with_data_type(ty)))
    }

    pub fn booleans(&self, cell: impl FnMut(usize) -> Option<bool>) -> Option<ArrayRef> {
        let truths = BooleanBuffer::from(self.cells(cell)?);
        Some(Arc::new(BooleanArray::new(truths, self.nulls.clone())))
    }

    pub fn integers(&self, cell: impl Fn(usize) -> Option<i64>) -> Option<ArrayRef> {
        match self.call.returns {
            Type::Int2 => self.natives::<Int16Type>(|row| i16::try_from(cell(row)?).ok()),
            Type::Int4 => self.natives::<Int32Type>(|row| i32::try_from(cell(row)?).ok()),
            _ => self.natives::<Int64Type>(cell),
        }
    }

    pub fn floats(&self, mut cell: impl FnMut(usize) -> Option<f64>) -> Option<ArrayRef> {
        match self.call.returns {
            Type::Float4 => self.natives::<Float32Type>(|row| held_real(cell(row)?).ok()),
            _ => self.natives::<Float64Type>(|row| cell(row).map(held_double)),
        }
    }

    /// Numerics of any scale, which are rounded to the result's.
    pub fn numerics(&self, cell: impl Fn(usize) -> Option<Scaled>) -> Option<ArrayRef> {
        match self.call.returns {
            Type::Numeric(Some(digits)) => {
                self.natives::<Decimal128Type>(|row| cell(row)?.fitted(digits)?.to_i128())
            }
            _ => self.natives::<Decimal256Type>(|row| cell(row)?.fitted(FREE_DIGITS)),
        }
    }

    /// The digits of numerics that have the result's fixed scale already.
    #[inline]
    pub fn fixed(&self, cell: impl Fn(usize) -> Option<i128>) -> Option<ArrayRef> {
        let limit = 10_u128.checked_pow(self.call.returns.digits()?.precision.into())?;
        self.natives::<Decimal128Type>(|row| {
            cell(row).filter(|digits| digits.unsigned_abs() < limit)
        })
    }

    /// Timestamps, or their dates.
    pub fn moments(&self, cell: impl Fn(usize) -> Option<NaiveDateTime>) -> Option<ArrayRef> {
        match self.call.returns {
            Type::Date => self.natives::<Date32Type>(|row| days_of(cell(row)?.date()).ok()),
            _ => self.natives::<TimestampMicrosecondType>(|row| micros_of(cell(row)?).ok()),
        }
    }

    /// Texts, each of which `push` appends to those before it.
    pub fn texts(
        &self,
        mut push: impl FnMut(usize, &mut String) -> Option<()>,
    ) -> Option<ArrayRef> {
        let mut all = String::new();
        let lengths = self.cells(|row| {
            let start = all.len();
            push(row, &mut all)?;
            (all.len() <= MAX_BATCH_BYTES).then_some(all.len() - start)
        })?;
        all.shrink_to_fit();
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let bytes = Buffer::from_vec(all.into_bytes());
        Some(Arc::new(StringArray::try_new(offsets, bytes, self.nulls.clone()).ok()?))
    }

    /// Texts that are each a part of another.
    pub fn parts<'t>(&self, cell: impl Fn(usize) -> Option<&'t str>) -> Option<ArrayRef> {
        self.texts(|row, out| {
            out.push_str(cell(row)?);
            Some(())
        })
    }
}
