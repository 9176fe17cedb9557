//! Tables that are not pinned, as a statement or a transaction found them.

use std::sync::Arc;

use policy_compiler::{SqlError, SqlState, Table};

use super::embedded::Versions;

#[derive(Clone, Default)]
pub(crate) struct Current {
    pub snapshots: Vec<(Arc<Table>, i64)>,
    /// For tables without snapshots, a hash of their files' names, sizes and times.
    pub(super) stamps: Vec<(Arc<Table>, i64)>,
    /// What holds the embedded engine to the snapshots.
    pub(super) versions: Option<Arc<Versions>>,
    /// Every table that has been read, whether or not its state is known.
    read: Vec<Arc<Table>>,
}

fn is_same(one: &Table, other: &Table) -> bool {
    (&one.catalog, &one.schema, &one.name) == (&other.catalog, &other.schema, &other.name)
}

fn not_serializable(reason: &str) -> SqlError {
    SqlError::new(
        SqlState::SERIALIZATION_FAILURE,
        format!("could not serialize access, since {reason}"),
    )
    .with_hint("Run the transaction again, or use READ COMMITTED.")
}

impl Current {
    fn state(&self, table: &Table) -> Option<i64> {
        self.snapshots
            .iter()
            .chain(&self.stamps)
            .find(|(known, _)| is_same(known, table))
            .map(|(_, state)| *state)
    }

    /// Fails if one of the tables is not as this transaction first found it.
    pub fn check_unchanged(&self, now: &Self, tables: &[Arc<Table>]) -> Result<(), SqlError> {
        match tables.iter().all(|table| self.state(table) == now.state(table)) {
            true => Ok(()),
            false => Err(not_serializable("a table has changed during this transaction")),
        }
    }

    /// Adds what a statement is about to read. It fails unless each table is new to the
    /// transaction, or known to be as it was.
    pub fn admit(&mut self, now: &Self, tables: &[Arc<Table>]) -> Result<(), SqlError> {
        let is_known = |table: &Arc<Table>| self.read.iter().any(|read| is_same(read, table));
        let (known, new): (Vec<_>, Vec<_>) = tables.iter().cloned().partition(is_known);
        if known.iter().any(|table| self.state(table).is_none()) {
            return Err(not_serializable("a table that keeps no snapshots may have changed"));
        }
        self.check_unchanged(now, &known)?;
        for (own, found) in [(&mut self.snapshots, &now.snapshots), (&mut self.stamps, &now.stamps)]
        {
            own.extend(
                found.iter().filter(|(table, _)| new.iter().any(|it| is_same(it, table))).cloned(),
            );
        }
        self.read.extend(new);
        self.versions = now.versions.clone().or(self.versions.take());
        Ok(())
    }
}
