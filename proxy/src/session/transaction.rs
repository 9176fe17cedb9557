//! Transactions as the client sees them. The engine has one only while it needs to keep a snapshot
//! or a cursor; since nothing is ever written, committing and rolling back differ only in settings.

use chrono::Utc;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Isolation;
use pgwire::messages::response::TransactionStatus;
use tokio::time::Instant;

use super::Session;
use super::portal::{Life, State};
use super::settings::Settings;
use crate::engine::{self, Failure, Link};
use crate::wire::Severity;

const MAX_SAVEPOINTS: usize = 10_000;

pub(super) struct Transaction {
    /// Opened by `BEGIN`, rather than by the first statement of a batch.
    pub explicit: bool,
    pub failed: bool,
    /// Whether a query has run in it, which settles its isolation level.
    pub used: bool,
    pub engine: engine::Transaction,
    /// Above `READ COMMITTED`, the tables of an engine that has no transactions, as first read.
    pub found: engine::Current,
    began: Instant,
    before: Settings,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    settings: Settings,
    portals_made: u64,
}

pub(super) fn aborted() -> SqlError {
    let message = "current transaction is aborted, commands ignored until end of transaction block";
    SqlError::new(SqlState::IN_FAILED_TRANSACTION, message)
}

pub(super) fn timed_out() -> Failure {
    Failure::Session(SqlError::new(
        SqlState::TRANSACTION_TIMEOUT,
        "terminating connection due to transaction timeout",
    ))
}

impl Session {
    /// When the transaction, or a cursor that outlives one, must end. An old snapshot also keeps an
    /// old mapping table.
    pub(super) fn transaction_deadline(&self) -> Option<Instant> {
        let open = self.transaction.as_ref().filter(|transaction| transaction.engine.lasting);
        let oldest = open
            .map(|transaction| transaction.began)
            .into_iter()
            .chain(self.link.held_since())
            .min()?;
        Some(oldest + self.config.limits.transaction_timeout?)
    }
    pub(super) fn current_transaction(&mut self) -> &mut Transaction {
        self.transaction.get_or_insert_with(|| Transaction {
            explicit: false,
            failed: false,
            used: false,
            engine: engine::Transaction {
                lasting: false,
                isolation: self.settings.current().isolation.unwrap_or(Isolation::ReadCommitted),
                savepoints: 0,
                started: Utc::now(),
            },
            found: engine::Current::default(),
            began: Instant::now(),
            before: self.settings.clone(),
            savepoints: Vec::new(),
        })
    }

    pub(super) fn check_not_aborted(&mut self) -> Result<(), SqlError> {
        if self.current_transaction().failed { Err(aborted()) } else { Ok(()) }
    }

    pub(super) async fn end_batch(&mut self) -> TransactionStatus {
        match &self.transaction {
            Some(Transaction { explicit: true, failed: true, .. }) => {
                return TransactionStatus::Error;
            }
            Some(Transaction { explicit: true, .. }) => return TransactionStatus::Transaction,
            Some(Transaction { failed, .. }) => self.end_transaction(!failed).await,
            None => {}
        }
        TransactionStatus::Idle
    }

    async fn end_transaction(&mut self, commit: bool) {
        let Some(transaction) = self.transaction.take() else { return };
        if commit {
            self.settings.commit();
        } else {
            self.settings = transaction.before;
        }
        self.close_portals(|_, portal| match portal.life {
            Life::Transaction => true,
            Life::PastCommit => !commit,
            Life::Session => false,
        });
        self.portals.values_mut().for_each(|portal| portal.life = Life::Session);
        if transaction.engine.lasting {
            let running =
                self.portals.values().filter(|it| matches!(it.state, State::Suspended(..)));
            self.link.hold(running.map(|portal| portal.number), transaction.began);
            self.link.end().await;
        }
    }

    pub(super) fn begin(&mut self, isolation: Option<Isolation>) -> Result<(), SqlError> {
        if self.current_transaction().explicit {
            self.notify(
                Severity::Warning,
                SqlState::ACTIVE_TRANSACTION,
                "there is already a transaction in progress",
            );
        }
        let transaction = self.current_transaction();
        (transaction.explicit, transaction.engine.lasting) = (true, true);
        self.set_isolation(isolation)
    }

    pub(super) fn set_isolation(&mut self, isolation: Option<Isolation>) -> Result<(), SqlError> {
        let transaction = self.current_transaction();
        let Some(isolation) = isolation.filter(|level| *level != transaction.engine.isolation)
        else {
            return Ok(());
        };
        if transaction.used {
            let message = "SET TRANSACTION ISOLATION LEVEL must be called before any query";
            return Err(SqlError::new(SqlState::ACTIVE_TRANSACTION, message));
        }
        transaction.engine.isolation = isolation;
        Ok(())
    }

    /// Gives the tag of what was really done.
    pub(super) async fn finish(&mut self, commit: bool) -> &'static str {
        let transaction = self.current_transaction();
        let commit = commit && !transaction.failed;
        if !transaction.explicit {
            self.notify(
                Severity::Warning,
                SqlState::NO_ACTIVE_TRANSACTION,
                "there is no transaction in progress",
            );
        }
        self.end_transaction(commit).await;
        if commit { "COMMIT" } else { "ROLLBACK" }
    }

    pub(super) fn explicit_transaction(
        &mut self,
        command: &str,
    ) -> Result<&mut Transaction, SqlError> {
        let outside = || {
            SqlError::new(
                SqlState::NO_ACTIVE_TRANSACTION,
                format!("{command} can only be used in transaction blocks"),
            )
        };
        self.transaction.as_mut().filter(|transaction| transaction.explicit).ok_or_else(outside)
    }

    pub(super) fn savepoint(&mut self, name: &str) -> Result<(), SqlError> {
        let savepoint = Savepoint {
            name: name.to_owned(),
            settings: self.settings.clone(),
            portals_made: self.portals_made,
        };
        let transaction = self.explicit_transaction("SAVEPOINT")?;
        if transaction.savepoints.len() == MAX_SAVEPOINTS {
            return Err(SqlError::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                format!("a transaction can have at most {MAX_SAVEPOINTS} savepoints"),
            ));
        }
        transaction.savepoints.push(savepoint);
        transaction.engine.savepoints = transaction.savepoints.len();
        Ok(())
    }

    /// `ROLLBACK TO name` with `undo`, and otherwise `RELEASE name`.
    pub(super) async fn unwind(&mut self, name: &str, undo: bool) -> Result<(), SqlError> {
        let transaction = self.explicit_transaction(if undo {
            "ROLLBACK TO SAVEPOINT"
        } else {
            "RELEASE SAVEPOINT"
        })?;
        let Some(index) =
            transaction.savepoints.iter().rposition(|savepoint| savepoint.name == name)
        else {
            return Err(SqlError::new(
                SqlState::INVALID_SAVEPOINT,
                format!("savepoint \"{name}\" does not exist"),
            ));
        };
        let kept = index + usize::from(undo);
        transaction.savepoints.truncate(kept);
        transaction.engine.savepoints = kept;
        let restored = transaction
            .savepoints
            .last()
            .filter(|_| undo)
            .map(|last| (last.settings.clone(), last.portals_made));
        self.link.unwind(kept, undo).await?;
        if let Some((settings, portals_made)) = restored {
            self.settings = settings;
            self.close_portals(|_, portal| portal.number > portals_made);
            self.current_transaction().failed = false;
        }
        Ok(())
    }
}
