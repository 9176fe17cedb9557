//! Compiles contracts to a [`Policy`], and finds every mistake in them on the way.
//!
//! `unit` ties each contract to its tables, and reuses what has not changed. `rules` compiles every
//! rule for nobody in particular, and asks the dialect whether it could print it. `slips`,
//! `derived` and `warnings` look for what compiles and is probably not meant. `portability` judges
//! how faithfully the engine can serve each dataset.

mod derived;
mod portability;
mod rules;
mod slips;
mod unit;
mod warnings;

use std::sync::Arc;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_contract::table::TableRequest;

use crate::policy::{Policy, Portability, Settings, TableLookup};

/// A policy, and what was found on the way to it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The policy. It withholds the datasets of every contract that has an error, and those whose
    /// rules read them.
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

impl Policy {
    /// Compiles contracts against an engine's tables. `table` gives one, or says why it cannot.
    pub fn compile(
        contracts: &[Arc<Contract>],
        settings: Settings,
        table: &dyn Fn(&TableRequest) -> TableLookup,
    ) -> Compiled {
        unit::compile(None, contracts, settings, table)
    }

    /// As [`Policy::compile`] for the same engine, but reuses all that has not changed since.
    pub fn recompile(
        &self,
        contracts: &[Arc<Contract>],
        settings: Settings,
        table: &dyn Fn(&TableRequest) -> TableLookup,
    ) -> Compiled {
        unit::compile(
            Some(self).filter(|earlier| earlier.settings.is_like(&settings)),
            contracts,
            settings,
            table,
        )
    }

    /// Compiles other contracts, which `replace` makes of each of these, against the same tables.
    /// Their roles are not held to the declared ones, and none of their datasets waits for review.
    pub fn with_contracts(&self, replace: impl Fn(&Contract) -> Contract) -> Arc<Self> {
        unit::replaced(self, replace)
    }
}
