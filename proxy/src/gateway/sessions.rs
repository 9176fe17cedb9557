//! The open sessions, as they are found from outside.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use pactgate_engines::engine::Interrupt;
use subtle::ConstantTimeEq;

use crate::auth::Identity;

/// The sessions, by the process id that each client was given.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<i32, Arc<Registration>>>);

pub(crate) struct Registration {
    pub process: i32,
    /// What a request to cancel must show, once the client has been given it.
    secret: OnceLock<Box<[u8]>>,
    pub identity: Identity,
    pub database: String,
    /// The user that `SET ROLE` has named.
    role: Mutex<Option<String>>,
    pub interrupt: Interrupt,
}

impl Registration {
    /// Makes the secret, of so many bytes.
    pub fn secret(&self, length: usize) -> &[u8] {
        self.secret
            .get_or_init(|| std::iter::repeat_with(rand::random::<u8>).take(length).collect())
    }

    pub fn role(&self) -> MutexGuard<'_, Option<String>> {
        self.role.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sessions {
    fn locked(&self) -> MutexGuard<'_, HashMap<i32, Arc<Registration>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn all(&self) -> Vec<Arc<Registration>> {
        self.locked().values().cloned().collect()
    }

    pub fn register(&self, identity: Identity, database: String) -> Arc<Registration> {
        let mut sessions = self.locked();
        let mut candidates = std::iter::repeat_with(|| rand::random_range(1..i32::MAX));
        let process =
            candidates.find(|process| !sessions.contains_key(process)).unwrap_or_default();
        let registration = Arc::new(Registration {
            process,
            secret: OnceLock::new(),
            identity,
            database,
            role: Mutex::default(),
            interrupt: Interrupt::default(),
        });
        sessions.insert(process, Arc::clone(&registration));
        registration
    }

    pub fn unregister(&self, process: i32) {
        self.locked().remove(&process);
    }

    /// The connections of the same login and role to the same database, `session` among them.
    pub fn siblings(&self, session: &Registration) -> Vec<Arc<Registration>> {
        let role = session.role().clone();
        let mut all = self.all();
        all.retain(|other| {
            other.identity.is_same(&session.identity)
                && other.database == session.database
                && *other.role() == role
        });
        all
    }

    pub fn cancel(&self, process: i32, secret: &[u8]) {
        let is_proved = |session: &&Arc<Registration>| {
            session.secret.get().is_some_and(|known| (**known).ct_eq(secret).into())
        };
        if let Some(session) = self.locked().get(&process).filter(is_proved) {
            session.interrupt.cancel();
        }
    }
}
