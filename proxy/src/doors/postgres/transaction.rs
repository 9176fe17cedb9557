//! Transactions as the client sees them. Since nothing is ever written, committing and rolling back
//! differ only in settings and cursors.

use std::sync::Arc;

use pactgate_engines::engine::budget::Charge;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::TransactionMode;
use pgwire::messages::response::TransactionStatus;

use super::Session;
use super::portal::{Life, State};
use super::replies::Severity;
use crate::gateway::Settings;

const MAX_SAVEPOINTS: usize = 10_000;

pub(super) struct Transaction {
    /// Opened by `BEGIN`, rather than by the first statement of a batch.
    pub explicit: bool,
    pub failed: bool,
    /// What a rollback returns to.
    before: Settings,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    settings: Settings,
    portals_made: u64,
    /// For its settings, if they differ from those of the savepoint before it.
    _charge: Option<Charge>,
}

pub(super) fn outside_block(command: &str) -> SqlError {
    let message = format!("{command} can only be used in transaction blocks");
    SqlError::new(SqlState::NO_ACTIVE_TRANSACTION, message)
}

pub(super) fn aborted() -> SqlError {
    let message = "current transaction is aborted, commands ignored until end of transaction block";
    SqlError::new(SqlState::IN_FAILED_TRANSACTION, message)
}

impl Session {
    pub(super) fn current_transaction(&mut self) -> &mut Transaction {
        self.connection.begin();
        self.transaction.get_or_insert_with(|| Transaction {
            explicit: false,
            failed: false,
            before: self.connection.settings.clone(),
            savepoints: Vec::new(),
        })
    }

    /// Whether a statement shares its transaction with others, after `BEGIN` or in one batch.
    pub(super) fn is_in_block(&mut self) -> bool {
        self.connection.modes().lasting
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
            None => self.end_transaction(true).await,
        }
        TransactionStatus::Idle
    }

    async fn end_transaction(&mut self, commit: bool) {
        match self.transaction.take() {
            Some(Transaction { before, .. }) if !commit => self.connection.settings.restore(before),
            _ => self.connection.settings.commit(),
        }
        self.close_portals(|_, portal| match portal.life {
            Life::Transaction => true,
            Life::PastCommit => !commit,
            Life::Session => false,
        });
        self.portals.values_mut().for_each(|portal| portal.life = Life::Session);
        let running =
            self.portals.values().filter(|portal| matches!(portal.state, State::Suspended(..)));
        self.connection.end_transaction(running.map(|portal| portal.number)).await;
    }

    pub(super) fn begin(&mut self, mode: TransactionMode) -> Result<(), SqlError> {
        if self.current_transaction().explicit {
            self.notify(
                Severity::Warning,
                SqlState::ACTIVE_TRANSACTION,
                "there is already a transaction in progress",
            );
        }
        self.current_transaction().explicit = true;
        self.connection.prolong_transaction();
        self.connection.set_modes(mode)
    }

    /// As [`Session::finish`], and then begins a transaction with the same modes.
    pub(super) async fn chain(&mut self, commit: bool) -> Result<&'static str, SqlError> {
        self.explicit_transaction(if commit { "COMMIT AND CHAIN" } else { "ROLLBACK AND CHAIN" })?;
        let modes = self.connection.modes();
        let tag = self.finish(commit).await;
        self.begin(TransactionMode {
            isolation: Some(modes.isolation),
            deferrable: Some(modes.deferrable),
            read_only: None,
        })?;
        Ok(tag)
    }

    /// `COMMIT` or `ROLLBACK`. Gives the tag of what was really done.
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
        let explicit = self.transaction.as_mut().filter(|transaction| transaction.explicit);
        explicit.ok_or_else(|| outside_block(command))
    }

    pub(super) fn savepoint(&mut self, name: &str) -> Result<(), SqlError> {
        let settings = &self.connection.settings;
        let last = self.transaction.as_ref().and_then(|transaction| transaction.savepoints.last());
        let is_new =
            last.is_some_and(|last| !Arc::ptr_eq(last.settings.current(), settings.current()));
        let charge = is_new.then(|| self.connection.account().charge(settings.weight()));
        let savepoint = Savepoint {
            _charge: charge.transpose()?,
            name: name.to_owned(),
            settings: self.connection.settings.clone(),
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
        self.connection.add_savepoint();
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
        let remaining = index + usize::from(undo);
        transaction.savepoints.truncate(remaining);

        let restored = transaction
            .savepoints
            .last()
            .filter(|_| undo)
            .map(|last| (last.settings.clone(), last.portals_made));
        self.connection.unwind(remaining, undo).await?;
        if let Some((settings, portals_made)) = restored {
            self.connection.settings.restore(settings);
            self.close_portals(|_, portal| portal.number > portals_made);
            self.current_transaction().failed = false;
        }
        Ok(())
    }
}
