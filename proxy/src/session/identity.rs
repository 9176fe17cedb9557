//! Who a session is: its login, and the user that it may be acting for.

use std::sync::Arc;

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Statement;
use policy_compiler::{Context, Governed};

use super::{REMOVED, Session};
use crate::engine::Failure;

/// A BI tool sets the role, then sends what its user typed. Were a change of role and a read
/// allowed in one batch, that user could read as somebody else.
#[derive(Default)]
pub(super) struct Batch {
    changed_role: bool,
    has_read: bool,
}

fn in_one_batch() -> SqlError {
    SqlError::new(
        SqlState::INSUFFICIENT_PRIVILEGE,
        "cannot change the role and read a dataset or the catalog in one batch",
    )
    .with_hint("Send SET ROLE by itself, and wait for its reply.")
}

fn ended(reason: &str) -> Failure {
    Failure::Session(SqlError::new(
        SqlState::ADMIN_SHUTDOWN,
        format!("terminating connection because {reason}"),
    ))
}

impl Session {
    /// `None` returns to the login.
    pub(super) fn set_role(&mut self, role: Option<&str>, local: bool) -> Result<(), SqlError> {
        let identity = &self.registration.identity;
        let role = role.filter(|role| *role != "none" && *role != identity.login);
        if let Some(role) = role.filter(|role| !identity.may_act_as(role, &self.config)) {
            let message = format!("permission denied to set role \"{role}\"");
            return Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
        }
        if self.batch.has_read && role != self.role.as_deref() {
            return Err(in_one_batch());
        }
        self.settings.set_role(role, local);
        Ok(())
    }

    pub(super) fn note_read(&mut self, governed: &Governed) -> Result<(), SqlError> {
        if !governed.reads_under_policy() {
            return Ok(());
        }
        self.batch.has_read = true;
        if self.batch.changed_role { Err(in_one_batch()) } else { Ok(()) }
    }

    /// An error too would tell what a new role can see.
    pub(super) fn govern(
        &self,
        statement: Statement<'_>,
        context: Context<'_>,
    ) -> Result<Governed, SqlError> {
        let stop = || self.registration.interrupt.stop(self.deadline());
        let governed = self.gate.govern(statement, context, &self.principal.name, stop);
        governed.map_err(|error| if self.batch.changed_role { in_one_batch() } else { error })
    }

    /// Catches up with the policy, the role and the search path. Called before anything is governed
    /// or read.
    pub(super) fn refresh(&mut self) -> Result<(), Failure> {
        let (generation, settings) = (self.shared.generation.load(), self.settings.current());
        let changed_role = settings.role != self.role;
        if generation.number != self.generation.0 || changed_role {
            let principal =
                self.registration.identity.principal(&generation, settings.role.as_deref());
            let principal = principal.ok_or_else(|| ended(REMOVED))?;
            let gate = generation
                .gate_for(principal.clone(), &self.registration.database)
                .ok_or_else(|| ended(REMOVED))?;
            self.account = self.shared.budget.account(&principal.name, &generation.config.limits);
            if !Arc::ptr_eq(&gate.database.engine, &self.gate.database.engine) {
                return Err(ended("its database has been given another engine"));
            }
            self.role.clone_from(&settings.role);
            self.registration.role().clone_from(&settings.role);
            self.batch.changed_role |= changed_role;
            self.generation = (generation.number, Arc::clone(&generation.digest));
            (self.gate, self.principal, self.config) =
                (gate, principal, Arc::clone(&generation.config));
            self.epoch += 1;
        }
        if !Arc::ptr_eq(&settings.search_path, &self.search_path) {
            self.search_path = Arc::clone(&settings.search_path);
            self.epoch += 1;
        }
        Ok(())
    }
}
