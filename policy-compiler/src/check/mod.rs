//! Compiles contracts to a [`Policy`], and finds every mistake in them on the way.
//!
//! `unit` ties each contract to its tables, and reuses what has not changed. `rules` compiles every
//! rule for nobody in particular, and asks the dialect whether it could print it. `slips`, `derived`
//! and `warnings` look for what compiles and is probably not meant.

mod derived;
mod portability;
mod rules;
mod slips;
mod unit;
mod warnings;

use std::sync::Arc;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::{Contract, MaskChoice, Rule};
use pactgate_contract::rules::rules_for;
use pactgate_contract::table::{Table, TableRequest};

use crate::policy::{Policy, Portability, Settings, rule};
pub use derived::Link;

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
pub struct Trial<'a> {
    pub schema: &'a str,
    pub name: &'a str,
    pub contract: &'a Contract,
    pub object: &'a pactgate_contract::odcs::Object,
    /// `None` for the dataset's columns and dimensions, under no rule.
    pub rule: Option<&'a Rule>,
    pub role: usize,
}

impl Policy {
    /// Compiles contracts against an engine's tables. `table` gives one, or says why it cannot.
    pub fn compile(
        contracts: &[Arc<Contract>],
        settings: Settings,
        table: &dyn Fn(&TableRequest) -> Result<Arc<Table>, String>,
    ) -> Compiled {
        unit::compile(None, contracts, settings, table)
    }

    /// As [`Policy::compile`] for the same engine, but reuses all that has not changed since.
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

    /// The same datasets, with every row and column open to everyone.
    pub fn opened(&self) -> Arc<Self> {
        unit::regranted(self, |_| vec![unit::grant(rule::PUBLIC.to_owned(), &Rule::default())])
    }

    /// The same datasets with each rule as a grant of its own, to the role that is its number, so
    /// that an engine can be asked to take it. Also gives each dataset's numbers, for the rules
    /// with SQL.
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
                        MaskChoice::Sql(_)
                            | MaskChoice::Named(pactgate_sql::functions::Mask::HmacSha256)
                    )
                };
                if rule.rows.is_some() || rule.masks.iter().any(|(_, mask)| has_sql(&mask.value)) {
                    trials.push(trial(number, Some(rule)));
                }
            }
        }
        (unit::regranted(self, numbered), trials)
    }
}
