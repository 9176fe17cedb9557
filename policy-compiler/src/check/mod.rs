//! Compiles contracts to a [`Policy`], and finds every mistake in them on the way.
//!
//! `unit` ties each contract to its tables, and reuses what has not changed. `names` says which
//! dataset each name means. `dataset` runs the checks of one, and files their `notes`. `rules`
//! compiles every rule for nobody in particular, with a `memo` for repeated ones, and `follows`
//! finds their keys. `slips`, `derived` and `warnings` look for what compiles and is probably not
//! meant. `portability` judges how faithfully the engine can serve each dataset.

mod dataset;
mod derived;
mod follows;
mod memo;
mod names;
mod notes;
mod portability;
mod rules;
mod slips;
mod unit;
mod warnings;

use std::sync::Arc;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::{Contract, Rule};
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
    /// Why some datasets are refused though their contracts are sound: the engine lacks something,
    /// or a company rule cannot be applied to them.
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

    /// The same datasets and tables with no restriction, and with the grants that `grants` makes of
    /// each one's rules. Their roles are not held to the declared ones, and none waits for review.
    pub fn regranted(&self, grants: impl Fn(Vec<&Rule>) -> Vec<Rule>) -> Arc<Self> {
        unit::regranted(self, grants)
    }
}
