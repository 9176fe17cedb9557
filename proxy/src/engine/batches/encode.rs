//! Arrow's batches as Postgres's rows, and Postgres's parameters as values.

use bytes::BytesMut;
use datafusion::arrow::array::RecordBatch;
use policy_compiler::value::Zone;
use policy_compiler::{Planned, SqlError, Type, Value};

use super::oids;
use crate::engine::{Arguments, format_of, write_row};
use crate::wire::{Column, violation};

/// `DataRow` messages, with where each ends.
#[derive(Default)]
pub(super) struct Rows {
    pub bytes: BytesMut,
    pub ends: Vec<usize>,
}

pub(super) fn columns(
    planned: &Planned,
    of_catalog: bool,
    formats: &[i16],
) -> Result<Vec<Column>, SqlError> {
    let (given, count) = (formats.len(), planned.columns().len());
    if given > 1 && given != count {
        return Err(violation(format!(
            "bind message has {given} result formats but query has {count} columns"
        )));
    }
    let column = |(index, (name, ty)): (usize, &(String, Type))| {
        let modifier = match ty {
            Type::Numeric(Some(digits)) => {
                (i32::from(digits.precision) << 16 | i32::from(digits.scale)) + 4
            }
            _ => -1,
        };
        Column::new(
            name.clone(),
            0,
            0,
            oids::reported(ty, of_catalog),
            ty.size(),
            modifier,
            format_of(formats, index),
        )
    };
    Ok(planned.columns().iter().enumerate().map(column).collect())
}

pub(super) fn parameters(
    planned: &Planned,
    sent_as: &[u32],
    arguments: &Arguments,
    zone: Zone,
) -> Result<Vec<Value>, SqlError> {
    let value = |(index, (bytes, ty)): (usize, (&Option<bytes::Bytes>, &Type))| match bytes {
        None => Ok(Value::Null),
        Some(bytes) if format_of(&arguments.value_formats, index) == 1 => {
            oids::read(bytes, ty, sent_as.get(index).copied().unwrap_or(0))
        }
        Some(bytes) => {
            let text = std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            Value::parse(text.ok_or_else(SqlError::not_utf8)?, ty, zone)
        }
    };
    arguments.values.iter().zip(planned.parameters()).enumerate().map(value).collect()
}

pub(super) fn rows(
    batch: &RecordBatch,
    types: &[Type],
    columns: &[Column],
    zone: Zone,
) -> Result<Rows, SqlError> {
    let mut rows = Rows::default();
    let mut cells: Vec<Option<Vec<u8>>> = Vec::new();
    for row in 0..batch.num_rows() {
        cells.clear();
        for ((array, ty), column) in batch.columns().iter().zip(types).zip(columns) {
            cells.push(match Value::from_array(array, row, ty)? {
                Value::Null => None,
                value if column.format_code == 1 => Some(oids::write(&value, ty, column.type_id)?),
                value => Some(value.to_text(ty, zone).into_bytes()),
            });
        }
        write_row(&mut rows.bytes, cells.iter().map(Option::as_deref));
        rows.ends.push(rows.bytes.len());
    }
    Ok(rows)
}
