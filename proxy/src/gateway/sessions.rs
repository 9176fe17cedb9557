//! The open sessions, as they are found from outside.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_engines::engine::Interrupt;
use subtle::ConstantTimeEq;

use crate::auth::Identity;

/// The sessions, by the process id that each client was given.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<i32, Arc<Registration>>>);

pub(crate) struct Registration {
    pub process: i32,
    pub secret: i32,
    pub identity: Identity,
    pub database: String,
    /// The user that `SET ROLE` has named.
    role: Mutex<Option<String>>,
    pub interrupt: Interrupt,
}

impl Registration {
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
            secret: rand::random(),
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

    pub fn cancel(&self, process: i32, secret: i32) {
        if let Some(session) =
            self.locked().get(&process).filter(|session| session.secret.ct_eq(&secret).into())
        {
            session.interrupt.cancel();
        }
    }
}
