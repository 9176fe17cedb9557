//! The session as a catalog query sees it: its settings, and its user's other connections.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};
use pactgate_engines::engine::Transaction;
use pactgate_sql::error::SqlError;
use pactgate_sql::settings::Shown;
use policy_compiler::Host;

use super::settings::{Settings, mode_of};
use super::{Connection, Gateway, Registration};

/// A name, its new value, and whether that lasts only until the transaction ends.
type Change = (String, Option<String>, bool);

/// One catalog query's view of its session. The query runs on other threads, so it works on a copy
/// of the settings and lists what it changed.
pub(super) struct SessionHost {
    gateway: Arc<Gateway>,
    registration: Arc<Registration>,
    transaction: Transaction,
    /// Those that the acting user may declare.
    purposes: Vec<String>,
    settings: Mutex<(Settings, Vec<Change>)>,
}

impl SessionHost {
    fn locked(&self) -> MutexGuard<'_, (Settings, Vec<Change>)> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for SessionHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SessionHost").finish_non_exhaustive()
    }
}

impl Host for SessionHost {
    fn settings(&self) -> Vec<Shown> {
        self.locked().0.all(self.transaction)
    }

    fn set(&self, name: &str, value: Option<&str>, local: bool) -> Result<String, SqlError> {
        if mode_of(self.transaction, &name.to_ascii_lowercase()).is_some() {
            return Err(SqlError::unsupported("changing a transaction's mode from inside a query"));
        }
        let (settings, changes) = &mut *self.locked();
        let text = settings.set(name, value, local, &self.purposes)?;
        changes.retain(|(earlier, _, was_local)| {
            !earlier.eq_ignore_ascii_case(name) || local && !was_local
        });
        changes.push((name.to_owned(), value.map(|_| text), local));
        Ok(settings.current().get(name)?.1)
    }

    fn started(&self) -> DateTime<Utc> {
        self.gateway.started
    }

    fn process(&self) -> i32 {
        self.registration.process
    }

    fn processes(&self) -> Vec<i32> {
        self.gateway
            .sessions
            .siblings(&self.registration)
            .iter()
            .map(|session| session.process)
            .collect()
    }

    fn signal(&self, process: i32, terminate: bool) -> bool {
        let found = self
            .gateway
            .sessions
            .siblings(&self.registration)
            .into_iter()
            .find(|session| session.process == process);
        match &found {
            Some(session) if terminate => session.interrupt.end("its user asked for that"),
            Some(session) => session.interrupt.cancel(),
            None => {}
        }
        found.is_some()
    }
}

impl Connection {
    /// Makes the session available to the catalog query that is about to run.
    pub(super) fn offer_host(&mut self) {
        let transaction = self.modes();
        let gateway = Arc::clone(&self.gateway);
        let registration = Arc::clone(&self.registration);
        let host = Arc::new(SessionHost {
            gateway,
            registration,
            transaction,
            purposes: self.purposes.clone(),
            settings: Mutex::new((self.settings.clone(), Vec::new())),
        });
        self.host = Some((Arc::clone(&host), host));
    }

    /// Takes over what `set_config` did in the query that has just run.
    pub(super) fn adopt_settings(&mut self) -> Result<(), SqlError> {
        let changes = self
            .host
            .take()
            .map(|(host, _)| std::mem::take(&mut host.locked().1))
            .unwrap_or_default();
        changes.iter().try_for_each(|(name, value, local)| self.set(name, value.as_deref(), *local))
    }
}
