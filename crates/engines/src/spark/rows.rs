//! Turns the columns of a `TRowSet` into rows.

use super::thrift::{Datum, Fields};
use crate::lake::client::Cell;

pub(super) type Rows = Vec<Vec<Cell>>;

/// The set's rows, or `None` if it is not well formed.
pub(super) fn read(mut set: Fields) -> Option<Rows> {
    // Rows in either of the other two layouts must not pass for the end of the result.
    if set.list(2).is_some_and(|rows| !rows.is_empty()) || set.take(4).is_some() {
        return None;
    }
    let columns: Vec<Vec<Cell>> =
        set.take(3).map_or(Some(Vec::new()), |columns| match columns {
            Datum::List(_, columns) => columns.into_iter().map(column).collect(),
            _ => None,
        })?;
    let height = columns.first().map_or(0, Vec::len);
    if columns.iter().any(|column| column.len() != height) {
        return None;
    }
    let mut rows: Rows = (0..height).map(|_| Vec::with_capacity(columns.len())).collect();
    for column in columns {
        rows.iter_mut().zip(column).for_each(|(row, cell)| row.push(cell));
    }
    Some(rows)
}

fn column(union: Datum) -> Option<Vec<Cell>> {
    let Datum::Struct(Fields(mut members)) = union else { return None };
    let (_, Datum::Struct(mut column)) = members.pop()? else { return None };
    // The bitmap ends at its last set bit.
    let nulls = column.bytes(2)?;
    let is_null = |row: usize| nulls.get(row / 8).is_some_and(|byte| (byte >> (row % 8)) & 1 == 1);
    let values = column.list(1)?.into_iter().enumerate();
    values.map(|(row, value)| if is_null(row) { Some(Cell::Null) } else { cell(value) }).collect()
}

fn cell(value: Datum) -> Option<Cell> {
    Some(match value {
        Datum::Bool(value) => Cell::Bool(value),
        Datum::I8(value) => Cell::Int(value.into()),
        Datum::I16(value) => Cell::Int(value.into()),
        Datum::I32(value) => Cell::Int(value.into()),
        Datum::I64(value) => Cell::Int(value),
        Datum::Double(value) => Cell::Float(value),
        Datum::Bytes(bytes) => Cell::Text(String::from_utf8(bytes).ok()?),
        Datum::Struct(_) | Datum::Map(..) | Datum::List(..) => return None,
    })
}
