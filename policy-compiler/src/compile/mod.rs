//! Contracts and an engine's tables become a [`Policy`]; a policy and a principal become views.

mod check;
mod dataset;
mod decision;
mod derived;
mod engine;
mod expression;
mod formulas;
mod principal;
mod reads;
mod scan;
mod views;

mod portability;
mod rule;
mod slips;
mod unit;
mod unseen;
mod view;
mod warnings;
mod withholding;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::contract::{Contract, DatasetName, MaskChoice, Pin, Rule, rules_for};
use crate::dialect::key::{KeyChannel, Pads};
use crate::document::Diagnostic;
use crate::value::Type;
pub use dataset::Binding;
pub(crate) use dataset::Dataset;
pub use decision::Exposure;
pub use derived::Link;
pub use engine::{
    Dialect, ForeignKey, Source, Table, TableColumn, TableRequest, UserType, Vocabulary,
};
pub use portability::{Portability, Support};
pub use principal::Principal;
pub use reads::Context;
pub(crate) use reads::{CatalogColumn, Reads};
pub(crate) use scan::{Scanned, UnpinnedTables};
pub(crate) use view::{View, ViewColumn};
pub(crate) use views::Views;
pub use withholding::{Hold, Loss, PendingEdit};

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
    /// What a policy may ask of a principal. With `None`, attributes go unchecked.
    pub attributes: Option<BTreeMap<String, Type>>,
    /// With `Some`, any other role in a contract is an error.
    pub roles: Option<BTreeSet<String>>,
    /// With `Some`, any other role in a contract gets a warning.
    pub held_roles: Option<BTreeSet<String>>,
    /// The key of `hmac-sha-256`.
    pub mask_key: Option<Vec<u8>>,
    /// How that key reaches PostgreSQL, Trino or Spark.
    pub key_channel: Option<KeyChannel>,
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
            attributes: None,
            roles: None,
            held_roles: None,
            mask_key: None,
            key_channel: None,
            tagged: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Whether contracts compile alike under both, on one engine.
    fn is_like(&self, other: &Self) -> bool {
        let Self {
            database,
            schema,
            catalog,
            pin,
            accept_review,
            server,
            dialect,
            version: _,
            attributes,
            roles,
            held_roles,
            mask_key,
            key_channel,
            tagged,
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
            && dialect.is_some() == other.dialect.is_some()
    }
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("database", &self.database).finish_non_exhaustive()
    }
}

/// The compiled contracts of one database.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) settings: Settings,
    /// The engine's SQL for the mask key, or why it has none.
    pub(crate) pads: crate::error::Result<Pads>,
    withholding: withholding::Withholding,
    /// The served datasets, by schema and name.
    datasets: BTreeMap<DatasetName, Arc<Dataset>>,
    /// Whether any rule reads `principal.name`.
    pub(crate) reads_name: bool,
    units: Vec<Arc<unit::Unit>>,
}

/// A policy, and what was found on the way to it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// It withholds the datasets of every contract that has an error, and those whose rules read
    /// them.
    pub policy: Arc<Policy>,
    /// Mistakes in the contracts, and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Why some datasets are refused though their contracts are sound: the engine lacks something.
    pub unavailable: Vec<Diagnostic>,
    /// A verdict on each dataset of a served contract, unless there is no engine to judge by.
    pub portability: Vec<Portability>,
    /// The contracts that have errors of their own.
    pub broken: Vec<Arc<Contract>>,
    /// Those that serve a name which another serves too.
    pub clashing: Vec<Arc<Contract>>,
}

/// One query that shows whether an engine can run a rule. See [`Policy::on_trial`].
#[doc(hidden)]
#[allow(missing_docs, reason = "shared with the proxy, and not a stable API")]
pub struct Trial<'a> {
    pub schema: &'a str,
    pub name: &'a str,
    pub contract: &'a Contract,
    pub object: &'a crate::contract::Object,
    /// `None` for the dataset's columns and dimensions, under no rule.
    pub rule: Option<&'a Rule>,
    pub role: usize,
}

impl Policy {
    /// The tables that [`Policy::compile`] will ask for, so that they can be looked up first.
    pub fn requests(contracts: &[Arc<Contract>], settings: &Settings) -> Vec<TableRequest> {
        let served = contracts.iter().filter(|contract| contract.is_served());
        served
            .flat_map(|c| c.objects.iter().map(|object| dataset::request(c, object, settings)))
            // Other datasets' policies read a table as it is now.
            .flat_map(|request| request.unpinned().into_iter().chain([request]))
            .collect()
    }

    /// Compiles contracts against an engine's tables. `table` gives one, or says why it cannot.
    pub fn compile(
        contracts: &[Arc<Contract>],
        settings: Settings,
        table: &dyn Fn(&TableRequest) -> Result<Arc<Table>, String>,
    ) -> Compiled {
        unit::compile(None, contracts, settings, table)
    }

    /// As [`Policy::compile`] for the same engine, but reuses all that has not changed since.
    #[doc(hidden)]
    pub fn recompile(
        &self,
        contracts: &[Arc<Contract>],
        settings: Settings,
        table: &dyn Fn(&TableRequest) -> Result<Arc<Table>, String>,
    ) -> Compiled {
        unit::compile(
            Some(self).filter(|it| it.settings.is_like(&settings)),
            contracts,
            settings,
            table,
        )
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

    /// The same datasets, with every row and column open to everyone.
    #[doc(hidden)]
    pub fn opened(&self) -> Arc<Self> {
        unit::regranted(self, |_| vec![unit::grant(rule::PUBLIC.to_owned(), &Rule::default())])
    }

    /// The same datasets with each rule as a grant of its own, to the role that is its number, so
    /// that an engine can be asked to take it. Also gives each dataset's numbers, for the rules
    /// with SQL.
    #[doc(hidden)]
    pub fn on_trial(&self) -> (Arc<Self>, Vec<Trial<'_>>) {
        let numbered = |rules: Vec<&Rule>| {
            let open = Rule::default();
            let rules = [&open].into_iter().chain(rules).enumerate();
            rules.map(|(number, rule)| unit::grant(number.to_string(), rule)).collect()
        };
        let mut trials = Vec::new();
        for dataset in self.datasets().filter(|dataset| self.refusal(dataset, |_| false).is_none())
        {
            let rules = rules_for(&dataset.object, &dataset.contract).all();
            let trial = |role, rule| Trial {
                schema: &dataset.schema,
                name: &dataset.name,
                contract: &dataset.contract,
                object: &dataset.object,
                rule,
                role,
            };
            trials.push(trial(0, None));
            for (number, rule) in (1..).zip(rules) {
                let has_sql = |mask: &MaskChoice| {
                    matches!(
                        mask,
                        MaskChoice::Sql(_) | MaskChoice::Named(crate::functions::Mask::HmacSha256)
                    )
                };
                if rule.rows.is_some() || rule.masks.iter().any(|(_, mask)| has_sql(&mask.value)) {
                    trials.push(trial(number, Some(rule)));
                }
            }
        }
        (unit::regranted(self, numbered), trials)
    }

    /// The roles that bring a restriction on their holders.
    pub fn restricted_roles(&self) -> BTreeSet<String> {
        let rules = self.datasets().flat_map(|dataset| &dataset.restrictions);
        rules.flat_map(|rule| rule.written.restricted_roles()).map(|role| role.value).collect()
    }

    /// Each served dataset, with the table that it stands on.
    #[doc(hidden)]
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
