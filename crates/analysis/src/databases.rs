//! Contracts as each database has them, with no engine behind them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_contract::company::{Company, Placed};
use pactgate_contract::odcs::{Contract, Object};
use pactgate_contract::table::Link;

/// By the name that clients connect to.
pub type Databases = BTreeMap<String, Contracts>;

/// One database's contracts, of every status.
#[derive(Clone, Default)]
pub struct Contracts {
    pub schema: String,
    pub server: String,
    pub contracts: Vec<Arc<Contract>>,
    /// The policy files, which are the same for every database.
    pub company: Company,
    /// How the engine derives columns from each other, if it was asked.
    pub links: Vec<Link>,
    /// Each dataset that nobody gets, as `schema.name`, with the reason.
    pub withheld: BTreeMap<String, String>,
}

impl Contracts {
    /// The schema that it would serve a contract from.
    pub fn schema_of<'a>(&'a self, contract: &'a Contract) -> &'a str {
        contract.schema_on(&self.server).unwrap_or(&self.schema)
    }

    /// Its datasets, of every status.
    pub fn placed(&self) -> impl Iterator<Item = Placed<'_>> {
        self.contracts.iter().flat_map(move |contract| contract.placed(self.schema_of(contract)))
    }

    /// The datasets that a company rule's selector may match. A retired one is left out, since its
    /// successor under another name would escape the rule unnoticed.
    pub fn matchable(&self) -> impl Iterator<Item = Placed<'_>> {
        self.placed().filter(|dataset| !dataset.contract.has_status("retired"))
    }

    /// The datasets that it serves.
    pub fn served(&self) -> impl Iterator<Item = Placed<'_>> {
        self.placed().filter(|dataset| dataset.contract.is_served())
    }

    /// Whether a rule of a contract or of the company has `follows`.
    pub fn follows_keys(&self) -> bool {
        let mut own = self.contracts.iter().flat_map(|contract| contract.rules());
        self.company.follows_keys() || own.any(|rule| rule.follows.is_some())
    }
}

/// Each served dataset, after its database and its schema.
pub fn served(databases: &Databases) -> impl Iterator<Item = (&str, &str, &Contract, &Object)> {
    databases.iter().flat_map(|(name, database)| {
        let datasets = database.served();
        datasets.map(move |found| (name.as_str(), found.schema, found.contract, found.object))
    })
}
