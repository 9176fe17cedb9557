//! The contracts, policy files and users in force, and how they are loaded and reloaded.
//!
//! `watch` has the `loader` make a new [`Generation`] when `arrivals` sees `files` change. A load
//! reads the `configuration`, and the `policy_files` and `contracts` or the active `release`.
//! `surveyor` asks each engine about its tables, `key` opens the mask key's way to it, and
//! `settings` has the rest of what the compiler needs. `company` and `versions` choose what is
//! served of a file that is broken or half written, and `selectors` of a company rule that matches
//! nothing. What was found goes in a `report`, and what is in force in a `manifest`. `cache` holds
//! a generation's rewrites, and `drift` compares it with the engines. `offline` is a policy with no
//! engine behind it, and `layout` says where the files are when the configuration cannot be loaded.

mod arrivals;
mod cache;
mod company;
mod configuration;
mod contracts;
pub mod drift;
mod error;
mod files;
mod key;
mod layout;
mod loader;
mod manifest;
pub(crate) mod moment;
mod offline;
mod policy_files;
pub mod release;
mod report;
mod selectors;
mod settings;
mod surveyor;
mod versions;
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use chrono::Utc;
use pactgate_analysis::databases::{Contracts, Databases};
use pactgate_contract::company::Company;
use pactgate_contract::odcs::{Contract, Pin, Rule};
use pactgate_contract::principal::{Principal, Session};
use pactgate_engines::connect::{Connected, OpenEmbedded};
use pactgate_engines::engine::history::History;
use pactgate_engines::engine::{Engine, EngineSchema, Inspect};
use pactgate_sql::error::SqlError;
use pactgate_sql::stop::Stop;
use pactgate_sql::syntax::Statement;
use policy_compiler::{Access, Context, Entitlement, Governed, Policy};

use crate::audit::{ReleaseMark, StoredGeneration};
use crate::auth::Directory;
use crate::config::Config;
use crate::metrics::DatabaseState;
pub use cache::RewriteCache;
pub use error::{DatabaseError, LoadError, ManifestError, ReleaseError, Unreadable};
pub use files::{contract_files, expectation_files, policy_files};
pub use layout::{DatabaseLayout, Layout};
pub use loader::Loader;
pub use manifest::attributes_as_json;
pub use offline::OfflinePolicy;
pub use policy_files::{is_of_unknown_mask, read_company};
pub use report::{Listed, Report, WithheldDataset};
pub use watch::watch;

/// One whole state of the policy. A statement sees one generation from start to end.
pub struct Generation {
    pub number: u64,
    /// The digest of its policy and identities, which is the same on every replica.
    pub digest: Arc<str>,
    /// What the audit must store of it. Whoever puts it in force takes this.
    pub unrecorded: Option<StoredGeneration>,
    pub config: Arc<Config>,
    /// The databases that are served, which are those whose engines have answered.
    pub databases: HashMap<String, Arc<Database>>,
    /// The roles that some restriction is on.
    restricted_roles: BTreeSet<String>,
    /// The gateway runs catalog queries on an embedded engine of its own.
    pub open_embedded: OpenEmbedded,
}

pub struct Database {
    pub engine: Arc<dyn Engine>,
    pub inspector: Arc<dyn Inspect>,
    pub survey: EngineSchema,
    pub schema: String,
    pub policy: Arc<Policy>,
    /// The version of each file that the policy was compiled from.
    contracts: Vec<Arc<Contract>>,
    /// Each dataset that nobody gets, as `schema.name`, with the reason.
    pub withheld: BTreeMap<String, String>,
    accesses: Mutex<Accesses>,
    cache: RewriteCache,
}

/// The most accesses that a database remembers. Tokens can bring any number of entitlements.
const MAX_ACCESSES: usize = 50_000;

#[derive(Default)]
struct Accesses {
    /// Each entitlement's access, with a number that stands for it in the cache's keys.
    known: HashMap<Entitlement, (usize, Arc<Access>)>,
    made: usize,
}

/// One user's way into one database, in one generation.
pub struct UserAccess {
    pub database: Arc<Database>,
    entitlement: usize,
    access: Arc<Access>,
}

impl Database {
    fn new(
        Connected { engine, inspector }: Connected,
        survey: EngineSchema,
        schema: &str,
        policy: Arc<Policy>,
        contracts: Vec<Arc<Contract>>,
    ) -> Self {
        let withheld =
            policy.withheld().map(|(dataset, reason)| (dataset.to_string(), reason)).collect();
        Self {
            engine,
            inspector,
            survey,
            schema: schema.to_owned(),
            policy,
            contracts,
            withheld,
            accesses: Mutex::default(),
            cache: RewriteCache::default(),
        }
    }

    /// The same engine and tables under another policy.
    fn under(&self, policy: Arc<Policy>) -> Arc<Self> {
        Arc::new(Self::new(
            Connected { engine: Arc::clone(&self.engine), inspector: Arc::clone(&self.inspector) },
            self.survey.clone(),
            &self.schema,
            policy,
            Vec::new(),
        ))
    }
}

/// By database and `schema.name`, the snapshot that each dataset's tag means.
pub type Tagged = BTreeMap<String, BTreeMap<String, i64>>;

impl Generation {
    fn new(
        number: u64,
        config: Arc<Config>,
        company: &Company,
        databases: HashMap<String, Arc<Database>>,
        release: Option<ReleaseMark>,
        open_embedded: OpenEmbedded,
    ) -> Self {
        let stored = manifest::stored_generation(&config, company, &databases, release);
        let restricted_roles =
            databases.values().flat_map(|database| database.policy.restricted_roles()).collect();
        Self {
            number,
            digest: stored.digest.as_str().into(),
            unrecorded: Some(stored),
            config,
            databases,
            restricted_roles,
            open_embedded,
        }
    }

    pub fn withheld(&self) -> Vec<WithheldDataset> {
        let mut all = Vec::new();
        for (name, database) in
            self.config.databases.keys().filter_map(|name| self.databases.get_key_value(name))
        {
            all.extend(database.withheld.iter().map(|(dataset, reason)| WithheldDataset {
                database: name.clone(),
                dataset: dataset.clone(),
                reason: reason.clone(),
            }));
        }
        all
    }

    /// The snapshot that each tag means.
    pub fn tagged(&self) -> Result<Tagged, DatabaseError> {
        let mut tagged = Tagged::new();
        for (name, database) in &self.databases {
            for binding in database
                .policy
                .bindings()
                .filter(|binding| matches!(binding.request.pin, Some(Pin::Tag(_))))
            {
                let dataset = format!("{}.{}", binding.schema, binding.object.name.value);
                let snapshot = binding.served.0.snapshot.ok_or_else(|| {
                    DatabaseError::DanglingTag { database: name.clone(), dataset: dataset.clone() }
                })?;
                tagged.entry(name.clone()).or_default().insert(dataset, snapshot);
            }
        }
        Ok(tagged)
    }

    /// The contracts of each database that is served, with what its engine has added.
    pub fn contracts(&self) -> Databases {
        let mut all = Databases::new();
        for (name, configured) in &self.config.databases {
            let Some(database) = self.databases.get(name) else { continue };
            let contracts = Contracts {
                schema: configured.schema.clone(),
                server: configured.server.clone(),
                contracts: database.contracts.clone(),
                company: database.policy.company().clone(),
                links: database.policy.links().into_iter().collect(),
                withheld: database.withheld.clone(),
            };
            all.insert(name.clone(), contracts);
        }
        all
    }

    /// A user's access now, with no purpose. `None` if there is no such user or database.
    pub fn user_access(&self, user: &str, database: &str) -> Option<UserAccess> {
        self.principal_access(self.principal(user)?, Session::at(Utc::now()), database)
    }

    pub fn principal(&self, user: &str) -> Option<Principal> {
        self.directory().principal(user)
    }

    pub fn directory(&self) -> Directory<'_> {
        Directory { config: &self.config, restricted_roles: &self.restricted_roles }
    }

    /// The same engines and tables with no restriction, and with the grants that `grants` makes of
    /// each dataset's rules.
    pub fn regranted(&self, grants: impl Fn(Vec<&Rule>) -> Vec<Rule>) -> Self {
        let replaced = |(name, database): (&String, &Arc<Database>)| {
            (name.clone(), database.under(database.policy.regranted(&grants)))
        };
        Self {
            databases: self.databases.iter().map(replaced).collect(),
            ..self.with_config(self.config().clone())
        }
    }

    /// The same contracts and engines under other users or ports.
    pub fn with_config(&self, config: Config) -> Self {
        let digest = Arc::clone(&self.digest);
        let databases = self.databases.clone();
        Self {
            number: self.number,
            digest,
            unrecorded: None,
            config: Arc::new(config),
            databases,
            restricted_roles: self.restricted_roles.clone(),
            open_embedded: self.open_embedded,
        }
    }

    pub fn database_states(&self) -> Vec<DatabaseState> {
        let state = |name: &String| {
            let served = self.databases.get(name);
            DatabaseState {
                name: name.clone(),
                up: served.is_some_and(|database| database.engine.is_up()),
                pool: served.and_then(|database| database.engine.pool()),
                withheld: served
                    .into_iter()
                    .flat_map(|database| database.withheld.keys().cloned())
                    .collect(),
            }
        };
        self.config.databases.keys().chain(&self.config.withheld.databases).map(state).collect()
    }

    /// `None` if there is no such database. It lasts while [`Access::holds_at`] says so.
    pub fn principal_access(
        &self,
        principal: Principal,
        session: Session,
        database: &str,
    ) -> Option<UserAccess> {
        let database = self.databases.get(database)?;
        let key = database.policy.entitlement(&principal, &session);
        let Accesses { known, made } =
            &mut *database.accesses.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MAX_ACCESSES {
            known.clear();
        }
        let make = || {
            *made += 1;
            (*made, database.policy.access_in(principal, session))
        };
        let (entitlement, access) = known.entry(key).or_insert_with(make).clone();
        Some(UserAccess { database: Arc::clone(database), entitlement, access })
    }

    /// A dataset's snapshots, and the one that its pin means if that exists.
    pub async fn snapshots(
        &self,
        database: &str,
        dataset: &str,
    ) -> Result<(History, Option<i64>), DatabaseError> {
        let served = self
            .databases
            .get(database)
            .ok_or_else(|| DatabaseError::Unknown(database.to_owned()))?;
        let request = served.policy.request(dataset).ok_or_else(|| DatabaseError::NoDataset {
            database: database.to_owned(),
            dataset: dataset.to_owned(),
        })?;
        let history = served.inspector.history(&request).await?;
        let pinned = request.pin.and_then(|pin| history.resolve(&pin).ok());
        Ok((history, pinned))
    }

    pub fn config(&self) -> &Config {
        &self.config
    }
}

impl UserAccess {
    pub fn govern(
        &self,
        statement: Statement<'_>,
        context: Context<'_>,
        user: &str,
        stop: impl FnOnce() -> Stop,
    ) -> Result<Governed, SqlError> {
        let rewrite = || {
            pactgate_engines::threads::aside(user, &stop(), || {
                self.access.rewrite(statement, context)
            })
        };
        self.database.cache.govern(self.entitlement, statement, context, user, rewrite)
    }

    /// A number that those with the same entitlement share, within one database and generation.
    pub fn entitlement(&self) -> usize {
        self.entitlement
    }

    pub fn access(&self) -> &Arc<Access> {
        &self.access
    }

    /// The schema that a client's search path starts with.
    pub fn schema(&self) -> &str {
        &self.database.schema
    }
}
