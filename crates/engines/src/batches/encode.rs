//! Arrow's batches as Postgres's rows, and Postgres's parameters as values.

use std::io::Write;

use bytes::BytesMut;
use pactgate_sql::error::SqlError;
use pactgate_sql::value::catalog_types::type_of_oid;
use pactgate_sql::value::{Conventions, Type, Value};
use policy_compiler::Planned;
use policy_compiler::arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringArray,
};
use policy_compiler::arrow::datatypes::DataType;

use crate::engine::{Arguments, format_of};
use crate::net::wire::{Column, violation, write_row};

/// `DataRow` messages, with where each ends.
#[derive(Default)]
pub(super) struct Rows {
    pub bytes: BytesMut,
    pub ends: Vec<usize>,
}

impl Rows {
    /// The bytes of `count` rows, after the first `skipped`.
    pub fn range(&self, skipped: usize, count: usize) -> Option<&[u8]> {
        let end_of = |rows: usize| match rows.checked_sub(1) {
            Some(last) => self.ends.get(last).copied(),
            None => Some(0),
        };
        self.bytes.get(end_of(skipped)?..end_of(skipped + count)?)
    }
}

pub(super) fn columns(planned: &Planned, formats: &[i16]) -> Result<Vec<Column>, SqlError> {
    let given = formats.len();
    let count = planned.columns().len();
    if given > 1 && given != count {
        return Err(violation(format!(
            "bind message has {given} result formats but query has {count} columns"
        )));
    }
    let column = |(index, (name, ty)): (usize, &(String, Type))| {
        let modifier = match ty {
            Type::Numeric(Some(digits)) if planned.declares_digits(index) => {
                (i32::from(digits.precision) << 16 | i32::from(digits.scale)) + 4
            }
            _ => -1,
        };
        Column::new(name.clone(), 0, 0, ty.oid(), ty.size(), modifier, format_of(formats, index))
    };
    Ok(planned.columns().iter().enumerate().map(column).collect())
}

/// The value of each parameter. A reference that is sent as text stays text, since only the
/// catalog can look its name up.
pub(super) fn parameters(
    planned: &Planned,
    sent_as: &[u32],
    arguments: &Arguments,
    conventions: Conventions,
) -> Result<Vec<Value>, SqlError> {
    let value = |(index, (bytes, ty)): (usize, (&Option<bytes::Bytes>, &Type))| match bytes {
        None => Ok(Value::Null),
        Some(bytes) if format_of(&arguments.value_formats, index) == 1 => {
            match sent_as.get(index).filter(|oid| **oid != ty.oid()).copied().and_then(type_of_oid)
            {
                Some(sent) => Value::from_binary(bytes, &sent)?.cast(&sent, ty, conventions),
                None => Value::from_binary(bytes, ty),
            }
        }
        Some(bytes) => {
            let text = std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            Value::parse(text.ok_or_else(SqlError::not_utf8)?, &ty.with_names(), conventions)
        }
    };
    arguments.values.iter().zip(planned.parameters()).enumerate().map(value).collect()
}

/// A column of a batch. The commonest types are sent without making a [`Value`] of each cell.
enum Cells<'a> {
    Text(&'a StringArray),
    Int4(&'a Int32Array),
    Int8(&'a Int64Array),
    Other(&'a ArrayRef, Type, &'a Column),
}

impl<'a> Cells<'a> {
    fn of(array: &'a ArrayRef, ty: &'a Type, column: &'a Column) -> Self {
        // For a column that is sent as text, the plan has turned each reference into its name.
        let is_named = column.format_code == 0
            && ty.contains(Type::is_reference)
            && *array.data_type() != ty.arrow();
        let ty = match array.data_type() {
            DataType::Utf8 if is_named => Type::Text,
            _ if is_named => ty.with_names(),
            _ => ty.clone(),
        };
        let common = match (&ty, column.format_code) {
            _ if ty.is_string() => array.as_string_opt().map(Self::Text),
            (Type::Int4, 0) => array.as_primitive_opt().map(Self::Int4),
            (Type::Int8 | Type::Oid(_), 0) => array.as_primitive_opt().map(Self::Int8),
            _ => None,
        };
        common.unwrap_or(Self::Other(array, ty, column))
    }

    /// Writes one row's cell, and says whether it has a value.
    fn write(
        &self,
        row: usize,
        conventions: Conventions,
        out: &mut Vec<u8>,
    ) -> Result<bool, SqlError> {
        match *self {
            Self::Text(array) if array.is_valid(row) => out.extend(array.value(row).as_bytes()),
            Self::Int4(array) if array.is_valid(row) => drop(write!(out, "{}", array.value(row))),
            Self::Int8(array) if array.is_valid(row) => drop(write!(out, "{}", array.value(row))),
            Self::Text(_) | Self::Int4(_) | Self::Int8(_) => return Ok(false),
            Self::Other(array, ref ty, column) => match Value::from_array(array, row, ty)? {
                Value::Null => return Ok(false),
                value if column.format_code == 1 => value.write_binary(ty, out)?,
                value => *out = value.to_text(ty, conventions).into_bytes(),
            },
        }
        Ok(true)
    }
}

pub(super) fn rows(
    batch: &RecordBatch,
    types: &[Type],
    columns: &[Column],
    conventions: Conventions,
) -> Result<Rows, SqlError> {
    let arrays = batch.columns().iter().zip(types).zip(columns);
    let mut cells: Vec<_> = arrays
        .map(|((array, ty), column)| (Cells::of(array, ty, column), Vec::new(), false))
        .collect();
    let mut rows = Rows::default();
    for row in 0..batch.num_rows() {
        for (column, bytes, present) in &mut cells {
            bytes.clear();
            *present = column.write(row, conventions, bytes)?;
        }
        let written = cells.iter().map(|(_, bytes, present)| present.then_some(bytes.as_slice()));
        write_row(&mut rows.bytes, written);
        rows.ends.push(rows.bytes.len());
    }
    Ok(rows)
}
