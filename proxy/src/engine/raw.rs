//! Reads a table as it is stored, around every contract. Only `verify` does this, and the reading
//! of a key table.
//!
//! Each engine writes this SQL by itself, so that a mistake in the compiler or in a dialect cannot
//! be made here too.

use pactgate_contract::table::{Table, TableColumn};

/// Lets its holder read a table around the contracts.
pub(crate) struct Permit(());

impl Permit {
    pub(super) const KEY_TABLE: Self = Self(());

    /// For a read that has this number in the audit log.
    pub fn recorded(_record: u64) -> Self {
        Self(())
    }
}

/// Takes each row, with its cells as PostgreSQL would print them in UTC.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(&[Option<String>]) + Send);

#[derive(Clone, Copy)]
pub(crate) struct RawRead<'a> {
    pub _permit: &'a Permit,
    pub table: &'a Table,
    /// With `None`, the one row is the number of rows.
    pub columns: Option<&'a [TableColumn]>,
    /// Only a hint: rows outside it may come too.
    pub sample: Option<(&'a TableColumn, &'a Sample)>,
}

/// Picks rows by the value of one column, and always those in which it is NULL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Sample {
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
