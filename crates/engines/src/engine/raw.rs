//! Reads a table as it is stored, with no contract in force. Only `verify` does this, and the
//! reading of a key table.
//!
//! Each engine writes this SQL by itself, so that a mistake in the compiler or in a dialect cannot
//! be made here too.

use pactgate_contract::table::{Table, TableColumn};

/// Takes each row, with its cells as PostgreSQL would print them in UTC.
pub type Sink<'a> = &'a mut (dyn FnMut(&[Option<String>]) + Send);

#[derive(Clone, Copy)]
pub struct RawRead<'a> {
    pub table: &'a Table,
    /// The columns to read. With `None`, the result is one row that holds the number of rows.
    pub columns: Option<&'a [TableColumn]>,
    /// The rows to read. It is only a hint: rows outside it may come too.
    pub sample: Option<(&'a TableColumn, &'a Sample)>,
}

/// Picks rows by the value of one column, and always those in which it is NULL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sample {
    /// Integers that this divides.
    Multiples(i64),
    /// Text whose MD5, in hexadecimal, sorts before this.
    DigestsBelow(String),
}

impl Sample {
    /// `digest` is SQL for the column's MD5.
    pub fn condition(&self, column: &str, digest: &str) -> String {
        match self {
            Self::Multiples(divisor) => format!("({column} IS NULL OR {column} % {divisor} = 0)"),
            Self::DigestsBelow(bound) => format!("({column} IS NULL OR {digest} < '{bound}')"),
        }
    }
}
