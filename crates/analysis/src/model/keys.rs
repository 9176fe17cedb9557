//! A set of values of a foreign key, for `follows`.

use std::collections::HashSet;

use pactgate_contract::table::TableColumn;
use pactgate_sql::value::Type;
use ring::digest::{Context, SHA256};

use super::datum::is_enum;
use super::{Datum, Known, Unknown};

const MAX_KEYS: usize = 10_000_000;

/// Keys by their digests, so that each takes the same room.
#[derive(Default)]
pub struct KeySet(HashSet<[u8; 16]>);

impl KeySet {
    /// Adds the key that a row has in these columns, unless a part of it is NULL.
    pub fn insert(&mut self, row: &[Datum], columns: &[usize]) -> Known<()> {
        self.0.extend(digest(row, columns));
        match self.0.len() > MAX_KEYS {
            true => Err(Unknown("a rule follows over 10,000,000 keys")),
            false => Ok(()),
        }
    }

    pub fn contains(&self, row: &[Datum], columns: &[usize]) -> bool {
        digest(row, columns).is_some_and(|key| self.0.contains(&key))
    }
}

/// Numbers of any width have one digest, and so have a date and its midnight.
fn digest(row: &[Datum], columns: &[usize]) -> Option<[u8; 16]> {
    let mut context = Context::new(&SHA256);
    for index in columns {
        let value = row.get(*index).filter(|value| **value != Datum::Null)?;
        let text = value.moment().map_or_else(|| value.canonical(), |moment| moment.to_string());
        context.update(&text.len().to_le_bytes());
        context.update(text.as_bytes());
    }
    context.finish().as_ref().first_chunk().copied()
}

/// Whether two values of a column are equal only if their digests are.
pub(super) fn is_exact(column: &TableColumn) -> bool {
    // Under each of PostgreSQL's own collations, different texts differ.
    let is_bytewise = column.collation.as_ref().is_none_or(|(schema, _)| schema == "pg_catalog");
    match &column.ty {
        Type::Text => is_bytewise,
        Type::Other(other) => other.name == "bpchar" && is_bytewise || is_enum(column),
        Type::Float4 | Type::Float8 | Type::Interval => false,
        Type::Json | Type::Jsonb | Type::Array(_) => false,
        _ => true,
    }
}
