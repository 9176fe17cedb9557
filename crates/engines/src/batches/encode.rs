//! Arrow's batches as Postgres's rows, and Postgres's parameters as values.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::value::catalog_types::type_of_oid;
use pactgate_sql::value::{Cells, Conventions, Type, Value};
use policy_compiler::Planned;
use policy_compiler::arrow::array::{Array, RecordBatch};
use policy_compiler::arrow::datatypes::DataType;

use crate::engine::{Arguments, format_of};
use crate::net::wire::{Column, violation};

/// `DataRow` messages, with where each ends.
#[derive(Default)]
pub(super) struct Rows {
    pub bytes: Vec<u8>,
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

/// The type of what the array holds. For a column that is sent as text, the plan has turned each
/// reference into its name.
fn held_type(array: &dyn Array, ty: &Type, column: &Column) -> Type {
    let is_named = column.format_code == 0
        && ty.contains(Type::is_reference)
        && *array.data_type() != ty.arrow();
    match array.data_type() {
        DataType::Utf8 | DataType::Utf8View if is_named => Type::Text,
        _ if is_named => ty.with_names(),
        _ => ty.clone(),
    }
}

/// Fills in the four bytes at `start` with the length of all that is from `counted` on.
fn set_length(out: &mut [u8], start: usize, counted: usize) -> Result<(), SqlError> {
    let length = i32::try_from(out.len() - counted).ok();
    let slot = out.get_mut(start..).and_then(|rest| rest.first_chunk_mut::<4>());
    let (slot, length) = slot.zip(length).ok_or_else(|| {
        SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "a row is too long to be sent")
    })?;
    *slot = length.to_be_bytes();
    Ok(())
}

pub(super) fn rows(
    batch: &RecordBatch,
    types: &[Type],
    columns: &[Column],
    conventions: Conventions,
) -> Result<Rows, SqlError> {
    let described = batch.columns().iter().zip(types).zip(columns);
    let held: Vec<Type> =
        described.map(|((array, ty), column)| held_type(array.as_ref(), ty, column)).collect();
    let described = batch.columns().iter().zip(&held).zip(columns);
    let sent: Vec<(Cells<'_>, bool)> = described
        .map(|((array, ty), column)| (Cells::new(array.as_ref(), ty), column.format_code == 1))
        .collect();
    let count = u16::try_from(sent.len()).unwrap_or(u16::MAX);
    let mut out: Vec<u8> = Vec::new();
    let mut ends = Vec::with_capacity(batch.num_rows());
    let mut room = String::new();
    for row in 0..batch.num_rows() {
        out.push(b'D');
        let message = out.len();
        out.extend_from_slice(&[0; 4]);
        out.extend_from_slice(&count.to_be_bytes());
        for (cells, is_binary) in &sent {
            let cell = out.len();
            out.extend_from_slice(&(-1_i32).to_be_bytes());
            if cells.is_null(row) {
                continue;
            }
            if *is_binary {
                cells.write_binary(row, &mut room, &mut out)?;
            } else {
                out.extend_from_slice(cells.to_text(row, conventions, &mut room)?.as_bytes());
            }
            set_length(&mut out, cell, cell + 4)?;
        }
        set_length(&mut out, message, message)?;
        ends.push(out.len());
    }
    Ok(Rows { bytes: out, ends })
}

#[cfg(test)]
mod tests {
    use bytes::BytesMut;
    use pactgate_sql::value::{Zone, to_array};

    use super::*;
    use crate::net::wire::write_row;

    #[test]
    fn rows_are_framed_as_single_rows_are() {
        let types = [Type::Int4, Type::Text];
        let numbers = to_array(vec![Value::Int(-7), Value::Null], &Type::Int4).unwrap();
        let texts = ["é", ""].map(|text| Value::Text(text.to_owned()));
        let texts = to_array(texts.into(), &Type::Text).unwrap();
        let batch = RecordBatch::try_from_iter([("n", numbers), ("t", texts)]).unwrap();
        for (format, number) in [(0, b"-7".as_slice()), (1, [255, 255, 255, 249].as_slice())] {
            let column = |ty: &Type| Column::new(String::new(), 0, 0, ty.oid(), -1, -1, format);
            let columns = types.each_ref().map(column);
            let encoded = rows(&batch, &types, &columns, Zone::UTC.into()).unwrap();
            let expected = [[Some(number), Some("é".as_bytes())], [None, Some("".as_bytes())]];
            for (row, cells) in expected.into_iter().enumerate() {
                let mut single = BytesMut::new();
                write_row(&mut single, cells.into_iter());
                assert_eq!(encoded.range(row, 1).unwrap(), single.to_vec());
            }
        }
    }
}
