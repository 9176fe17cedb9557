//! The contracts and users in force, and how they are loaded and reloaded.

mod cache;
mod files;
mod loader;
mod watch;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use policy_compiler::{Access, Context, Governed, Policy, Principal, SqlError, Statement};

use crate::config::Config;
pub use crate::engine::history::{History, Snapshot};
use crate::engine::{Engine, Survey};
pub use cache::RewriteCache;
pub use files::contract_files;
pub use loader::{Listed, LoadError, Loader, Report};
pub(crate) use watch::watch;

/// One whole state of the policy. A statement sees one generation from start to end.
pub struct Generation {
    pub(crate) number: u64,
    pub(crate) config: Arc<Config>,
    pub(crate) databases: HashMap<String, Arc<Database>>,
}

pub(crate) struct Database {
    pub engine: Arc<dyn Engine>,
    pub survey: Survey,
    pub schema: String,
    policy: Arc<Policy>,
    /// By entitlement, each with a number that stands for it in the cache's keys.
    accesses: Mutex<HashMap<String, (usize, Arc<Access>)>>,
    cache: RewriteCache,
}

/// One user's way into one database, in one generation.
pub struct Gate {
    pub(crate) database: Arc<Database>,
    entitlement: usize,
    access: Arc<Access>,
}

impl Generation {
    /// `None` if there is no such user or database.
    pub fn gate(&self, user: &str, database: &str) -> Option<Gate> {
        let (configured, database) = (self.config.users.get(user)?, self.databases.get(database)?);
        let mut principal = Principal::new(user, &configured.roles);
        principal.attributes.clone_from(&configured.attributes);
        let mut accesses = database.accesses.lock().unwrap_or_else(PoisonError::into_inner);
        let next = accesses.len();
        let key = database.policy.entitlement(&principal);
        let (entitlement, access) = accesses
            .entry(key)
            .or_insert_with(|| (next, database.policy.access(principal)))
            .clone();
        Some(Gate { database: Arc::clone(database), entitlement, access })
    }

    /// A dataset's snapshots, and the one that its pin means if that exists.
    pub async fn snapshots(
        &self,
        database: &str,
        dataset: &str,
    ) -> Result<(History, Option<i64>), String> {
        let served = self
            .databases
            .get(database)
            .ok_or_else(|| format!("there is no database `{database}`"))?;
        let request = served
            .policy
            .request(dataset)
            .ok_or_else(|| format!("database `{database}` serves no dataset `{dataset}`"))?;
        let history = served.engine.history(&request).await?;
        let pinned = request.pin.and_then(|pin| history.resolve(&pin).ok());
        Ok((history, pinned))
    }

    pub fn config(&self) -> &Config {
        &self.config
    }
}

impl Gate {
    pub(crate) fn govern(
        &self,
        statement: Statement<'_>,
        context: Context<'_>,
        user: &str,
    ) -> Result<Governed, SqlError> {
        self.database.cache.govern(&self.access, self.entitlement, statement, context, user)
    }

    pub fn access(&self) -> &Arc<Access> {
        &self.access
    }

    /// The schema that a client's search path starts with.
    pub fn schema(&self) -> &str {
        &self.database.schema
    }
}
