//! Contracts as each database has them, with no engine behind them.

use std::collections::BTreeMap;
use std::sync::Arc;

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
    /// How the engine derives columns from each other, if it was asked.
    pub links: Vec<Link>,
    /// Each dataset that nobody gets, as `schema.name`, with the reason.
    pub withheld: BTreeMap<String, String>,
}

/// Each served dataset, after its database and its schema.
pub fn served(databases: &Databases) -> impl Iterator<Item = (&str, &str, &Contract, &Object)> {
    databases.iter().flat_map(|(name, database)| {
        let contracts = database.contracts.iter().filter(|contract| contract.is_served());
        contracts.flat_map(move |contract| {
            let schema = contract.schema_on(&database.server).unwrap_or(&database.schema);
            contract.objects.iter().map(move |object| (name.as_str(), schema, &**contract, object))
        })
    })
}
