//! Contracts tied to an engine's tables: the [`Policy`] of one database, for nobody in particular.
//!
//! `dataset` ties each object to its table, and `rule` says what each rule does to each column and
//! to the `fields` inside it. `chain` finds the keys that a rule follows. `engine` and `key`
//! describe the engine, and `lexicon` its own names. `support` and `withholding` say what is not
//! served, and `unit` keeps each contract's results for the next compilation. `shared` holds what
//! principals have in common, and `audience` groups the datasets whose rules address them alike.

mod audience;
pub(crate) mod chain;
pub(crate) mod dataset;
mod engine;
mod fields;
mod key;
mod lexicon;
pub(crate) mod rule;
mod shared;
mod support;
mod unit;
mod withholding;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use pactgate_contract::company::Company;
use pactgate_contract::odcs::{self, Contract, Pin};
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::TableRequest;
use pactgate_sql::value::Type;

pub(crate) use audience::audiences;
pub use dataset::Binding;
pub(crate) use dataset::{ColumnId, Dataset, RuleReads};
pub use engine::{Dialect, Lake, TableLookup, UserType, Vocabulary};
pub(crate) use key::Pads;
pub use key::{KeyChannel, KeyTable};
pub(crate) use lexicon::Lexicon;
pub(crate) use shared::Shared;
pub use support::{Portability, Support};
pub(crate) use unit::Unit;
pub use withholding::Hold;

/// The version of PostgreSQL that clients are told of, where the engine is another.
const DEFAULT_MAJOR: u32 = 15;

/// What compiling needs to know besides the contracts.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The name that clients connect to.
    pub database: String,
    /// The schema of a contract that has no matching entry under `servers`.
    pub schema: String,
    /// The catalog of such a contract, on an engine that has several.
    pub catalog: Option<String>,
    /// The pin of every dataset that has none of its own.
    pub pin: Option<Pin>,
    /// By `schema.name`, the snapshot that a dataset's tag is held to, wherever the tag is now.
    pub tagged: BTreeMap<String, i64>,
    /// The datasets that are served although they are [`Support::ReviewRequired`].
    pub accept_review: BTreeSet<String>,
    /// The name that picks an entry under a contract's `servers`.
    pub server: String,
    /// The engine that runs the queries. With `None` the contracts are checked by their own types.
    pub dialect: Option<Dialect>,
    /// What `version()` answers.
    pub version: String,
    /// The major version of PostgreSQL whose catalog and syntax clients get.
    pub major: u32,
    /// The database's `LC_COLLATE` and `LC_CTYPE`, as the catalog shows them.
    pub locale: [String; 2],
    /// What a policy may ask of a principal. With `None`, attributes go unchecked.
    pub attributes: Option<BTreeMap<String, Type>>,
    /// With `Some`, any other role in a contract is an error.
    pub roles: Option<BTreeSet<String>>,
    /// With `Some`, any other role in a contract gets a warning.
    pub held_roles: Option<BTreeSet<String>>,
    /// With `Some`, a rule that compares `session.purpose` with any other is an error.
    pub purposes: Option<BTreeSet<String>>,
    /// The rules and masks of the policy files. Whether their selectors match anywhere is not
    /// checked here, since they span databases: see [`Company::unmatched`].
    pub company: Company,
    /// The key of `hmac-sha-256`.
    pub mask_key: Option<Vec<u8>>,
    /// How that key reaches PostgreSQL, Trino or Spark.
    pub key_channel: Option<KeyChannel>,
    /// How many threads may check the contracts. The result is the same with any number.
    pub threads: usize,
}

impl Settings {
    /// Settings for checking contracts with no engine, in the schema `public`.
    pub fn new(database: &str) -> Self {
        Self {
            database: database.to_owned(),
            schema: "public".to_owned(),
            server: database.to_owned(),
            catalog: None,
            pin: None,
            accept_review: BTreeSet::new(),
            dialect: None,
            version: "PostgreSQL".to_owned(),
            major: DEFAULT_MAJOR,
            locale: ["C", "C"].map(str::to_owned),
            attributes: None,
            roles: None,
            held_roles: None,
            purposes: None,
            company: Company::default(),
            mask_key: None,
            key_channel: None,
            tagged: BTreeMap::new(),
            threads: 1,
        }
    }

    /// Whether contracts compile alike under both, on one engine.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let Self {
            database,
            schema,
            catalog,
            pin,
            accept_review,
            server,
            dialect,
            version: _,
            major,
            locale: _,
            attributes,
            roles,
            held_roles,
            purposes,
            company,
            mask_key,
            key_channel,
            tagged,
            threads: _,
        } = self;
        (database, schema, catalog, pin, accept_review, server)
            == (
                &other.database,
                &other.schema,
                &other.catalog,
                &other.pin,
                &other.accept_review,
                &other.server,
            )
            && (attributes, roles, held_roles, mask_key)
                == (&other.attributes, &other.roles, &other.held_roles, &other.mask_key)
            && (key_channel, tagged) == (&other.key_channel, &other.tagged)
            && (purposes, major) == (&other.purposes, &other.major)
            && company.is_same(&other.company)
            && match (dialect, &other.dialect) {
                (Some(own), Some(other)) => own.is_like(other),
                (own, other) => own.is_none() && other.is_none(),
            }
    }
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("database", &self.database).finish_non_exhaustive()
    }
}

/// The compiled contracts of one database.
#[derive(Clone)]
pub struct Policy {
    pub(crate) settings: Settings,
    /// The engine's SQL for the mask key, or why it has none.
    pub(crate) pads: pactgate_sql::error::Result<Pads>,
    pub(crate) lexicon: Arc<Lexicon>,
    pub(crate) withholding: withholding::Withholding,
    /// The served datasets, by schema and name.
    pub(crate) datasets: BTreeMap<DatasetName, Arc<Dataset>>,
    /// The [`audiences`] of `datasets`, in their order.
    pub(crate) audiences: Arc<[usize]>,
    pub(crate) chains: Arc<chain::Chains>,
    /// Whether any rule reads `principal.name`.
    pub(crate) reads_name: bool,
    /// Whether any reads `session.*`.
    pub(crate) reads_session: bool,
    /// The instants at which some grant begins or ends, in order.
    pub(crate) boundaries: Vec<DateTime<Utc>>,
    /// Each different rule whose `when` reads the clock, with a dataset that it is on.
    pub(crate) timed: Vec<(Arc<Dataset>, Arc<odcs::Rule>)>,
    pub(crate) units: Vec<Arc<Unit>>,
    pub(crate) shared: Shared,
}

/// It shows neither the rules nor the mask key's SQL, since it may end up in a log.
impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Policy").field("database", &self.settings.database).finish_non_exhaustive()
    }
}

impl Policy {
    /// The tables that [`Policy::compile`] will ask for, so that they can be looked up first.
    pub fn requests(contracts: &[Arc<Contract>], settings: &Settings) -> Vec<TableRequest> {
        let served = contracts.iter().filter(|contract| contract.is_served());
        served
            .flat_map(|contract| {
                contract.objects.iter().map(|object| dataset::request(contract, object, settings))
            })
            // Other datasets' policies read a table as it is now.
            .flat_map(|request| request.unpinned().into_iter().chain([request]))
            .collect()
    }

    /// The table that a served dataset asks for, by its name or as `schema.name`.
    pub fn request(&self, name: &str) -> Option<TableRequest> {
        let qualified =
            || name.split_once('.').and_then(|(schema, name)| self.dataset(schema, name));
        let anywhere = || self.datasets().find(|dataset| dataset.name == name);
        let found =
            self.dataset(&self.settings.schema, name).or_else(qualified).or_else(anywhere)?;
        Some(dataset::request(&found.contract, &found.object, &self.settings))
    }

    /// The roles that bring a restriction on their holders.
    pub fn restricted_roles(&self) -> BTreeSet<String> {
        let rules = self.datasets().flat_map(|dataset| &dataset.restrictions);
        let roles = rules.flat_map(|rule| rule.written.restricted_roles());
        BTreeSet::from_iter(roles.map(|role| &role.value)).into_iter().cloned().collect()
    }

    /// The company's rules and masks that it was compiled with.
    pub fn company(&self) -> &Company {
        &self.settings.company
    }

    /// Each served dataset, with the table that it stands on.
    pub fn bindings(&self) -> impl Iterator<Item = Binding<'_>> {
        self.datasets().map(|dataset| dataset.binding(self))
    }

    pub(crate) fn dataset(&self, schema: &str, name: &str) -> Option<&Arc<Dataset>> {
        self.datasets.get(&DatasetName::new(schema, name))
    }

    pub(crate) fn datasets(&self) -> impl Iterator<Item = &Arc<Dataset>> {
        self.datasets.values()
    }
}
