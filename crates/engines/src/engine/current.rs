//! Tables that are not pinned, as a statement or a transaction found them.

use std::sync::Arc;

use pactgate_contract::table::Table;
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::Held;

#[derive(Clone, Default)]
pub struct Current {
    pub snapshots: Vec<(Arc<Table>, i64)>,
    /// For tables without snapshots, a number that changes when they do.
    pub stamps: Vec<(Arc<Table>, i64)>,
    /// The tables that will be read at these snapshots, whatever is committed meanwhile.
    pub held: Vec<Held>,
    /// What holds the engine to those snapshots, in a form of its own.
    pub versions: Option<Arc<dyn std::any::Any + Send + Sync>>,
    /// Every table that has been read, whether or not its state is known.
    read: Vec<Arc<Table>>,
}

/// Which tables must not be seen to change.
#[derive(Clone, Copy)]
pub enum Steady<'a> {
    /// These, within one statement.
    Statement(&'a [Arc<Table>]),
    /// All, within a transaction that has found this much so far.
    Transaction(&'a Current),
}

impl Steady<'_> {
    pub fn covers(self, table: &Table) -> bool {
        match self {
            Self::Statement(tables) => tables.iter().any(|other| other.is_same(table)),
            Self::Transaction(_) => true,
        }
    }
}

fn not_serializable(reason: &str) -> SqlError {
    let message = format!("could not serialize access, since {reason}");
    SqlError::new(SqlState::SERIALIZATION_FAILURE, message).with_hint("Run the transaction again.")
}

impl Current {
    fn state(&self, table: &Table) -> Option<i64> {
        let mut states = self.snapshots.iter().chain(&self.stamps);
        states.find(|(known, _)| known.is_same(table)).map(|(_, state)| *state)
    }

    pub fn held_at(&self, table: &Table) -> Option<i64> {
        self.held.iter().find(|held| held.table.is_same(table)).map(|held| held.snapshot)
    }

    /// Whether the table could change under a query, in a way that a second look would show.
    pub fn is_watched(&self, table: &Table) -> bool {
        self.state(table).is_some() && self.held_at(table).is_none()
    }

    /// Fails if one of the tables is not as it was first found.
    pub fn check_unchanged(&self, now: &Self, tables: &[Arc<Table>]) -> Result<(), SqlError> {
        match tables.iter().all(|table| self.state(table) == now.state(table)) {
            true => Ok(()),
            false => Err(not_serializable("a table has changed during this transaction")),
        }
    }

    /// Adds what a statement is about to read. It fails unless each table is new to the
    /// transaction, or known to be as it was.
    pub fn admit(&mut self, now: &Self, tables: &[Arc<Table>]) -> Result<(), SqlError> {
        let is_known = |table: &Arc<Table>| self.read.iter().any(|read| read.is_same(table));
        let (known, new): (Vec<_>, Vec<_>) = tables.iter().cloned().partition(is_known);
        if known.iter().any(|table| self.state(table).is_none()) {
            return Err(not_serializable("a table that keeps no snapshots may have changed"));
        }
        self.check_unchanged(now, &known)?;
        let is_new = |table: &Table| new.iter().any(|other| other.is_same(table));
        self.snapshots.extend(now.snapshots.iter().filter(|(table, _)| is_new(table)).cloned());
        self.stamps.extend(now.stamps.iter().filter(|(table, _)| is_new(table)).cloned());
        self.held.retain(|held| now.held_at(&held.table).is_none());
        self.held.extend(now.held.iter().cloned());
        self.read.extend(new);
        self.versions = now.versions.clone().or(self.versions.take());
        Ok(())
    }
}
