//! A connection's transaction, as far as engines have to know of it. An engine has one only while
//! it needs to keep a snapshot or a cursor.

use chrono::Utc;
use pactgate_engines::engine::{self, Current, Failure};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Isolation, TransactionMode};
use tokio::time::Instant;

use super::Connection;

pub(super) struct Transaction {
    pub engine: engine::Transaction,
    /// Whether a query has run in it, which settles its isolation level.
    pub is_used: bool,
    /// Above `READ COMMITTED`, the tables of an engine that has no transactions, as first read.
    pub found: Current,
    began: Instant,
}

pub(crate) fn timed_out() -> Failure {
    let message = "terminating connection due to transaction timeout";
    Failure::Session(SqlError::new(SqlState::TRANSACTION_TIMEOUT, message))
}

impl Connection {
    /// The open transaction, or a new one.
    pub(super) fn transaction(&mut self) -> &mut Transaction {
        self.transaction.get_or_insert_with(|| Transaction {
            engine: engine::Transaction {
                lasting: false,
                isolation: self.settings.current().isolation.unwrap_or(Isolation::ReadCommitted),
                deferrable: self.settings.current().deferrable,
                savepoints: 0,
                started: Utc::now(),
            },
            is_used: false,
            found: Current::default(),
            began: Instant::now(),
        })
    }

    /// Starts a transaction, unless one is open.
    pub fn begin(&mut self) {
        self.transaction();
    }

    /// Says that the transaction will outlast its next query.
    pub fn prolong_transaction(&mut self) {
        self.transaction().engine.lasting = true;
    }

    /// The transaction as it stands.
    pub fn modes(&mut self) -> engine::Transaction {
        self.transaction().engine
    }

    /// Changes the modes that `mode` names.
    pub fn set_modes(&mut self, mode: TransactionMode) -> Result<(), SqlError> {
        let Transaction { engine, is_used, .. } = self.transaction();
        let isolation = mode.isolation.filter(|level| *level != engine.isolation);
        let what = match (isolation, mode.deferrable) {
            (None, None) => return Ok(()),
            (Some(_), _) => "ISOLATION LEVEL",
            (None, Some(_)) => "[NOT] DEFERRABLE",
        };
        if *is_used || engine.savepoints > 0 {
            let message =
                format!("SET TRANSACTION {what} must be called before any query or savepoint");
            return Err(SqlError::new(SqlState::ACTIVE_TRANSACTION, message));
        }
        engine.isolation = isolation.unwrap_or(engine.isolation);
        engine.deferrable = mode.deferrable.unwrap_or(engine.deferrable);
        Ok(())
    }

    pub fn add_savepoint(&mut self) {
        self.transaction().engine.savepoints += 1;
    }

    /// Keeps so many of the transaction's savepoints. With `undo`, it returns to the last of them.
    pub async fn unwind(&mut self, savepoints: usize, undo: bool) -> Result<(), SqlError> {
        self.transaction().engine.savepoints = savepoints;
        self.router.unwind(savepoints, undo).await
    }

    /// Gives a cursor that is about to start a transaction of its own, if it shares no snapshot
    /// with this one.
    pub fn set_apart(&mut self, cursor: u64) {
        if self.modes().isolation == Isolation::ReadCommitted {
            self.router.set_apart(cursor);
        }
    }

    /// Ends the transaction, and every cursor but those that `outlive` it.
    pub async fn end_transaction(&mut self, outlive: impl Iterator<Item = u64>) {
        if let Some(transaction) = self.transaction.take().filter(|ended| ended.engine.lasting) {
            self.router.hold(outlive, transaction.began);
            self.router.end().await;
        }
    }

    /// Gives back to the engine whatever it holds.
    pub async fn close(mut self) {
        self.router.end().await;
    }

    /// Whether it keeps an engine's connection or a running query from other clients.
    pub fn is_holding(&self) -> bool {
        self.router.is_holding()
    }

    /// When the transaction, or a cursor that outlives one, must end. An old snapshot also keeps an
    /// old mapping table.
    pub fn transaction_deadline(&self) -> Option<Instant> {
        let open = self.transaction.as_ref().filter(|transaction| transaction.engine.lasting);
        let began = open.map(|transaction| transaction.began);
        let oldest = began.into_iter().chain(self.router.held_since()).min();
        let imposed = oldest.zip(self.limits().transaction_timeout);
        let chosen = began.zip(self.settings.current().transaction_timeout);
        imposed.into_iter().chain(chosen).map(|(since, timeout)| since + timeout).min()
    }
}
