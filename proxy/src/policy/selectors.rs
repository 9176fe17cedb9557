//! Withholds what a company rule may have been meant for, when a selector of it matches nowhere.
//!
//! If the rule is as it was when every selector last matched, a contract has gone or changed. Then
//! only contracts that are new or changed since can be escaping it, and the others are served on.

use std::collections::HashSet;
use std::sync::Arc;

use pactgate_analysis::databases::{Contracts, Databases};
use pactgate_contract::company::{Company, Placed, Unmatched};
use pactgate_contract::document::{Diagnostic, Severity};
use policy_compiler::Policy;

use super::Layout;
use crate::config::Config;

#[derive(Default)]
pub(super) struct Selectors {
    /// Every version of each database's contracts: those in the files, and those held over.
    written: Databases,
    served: Databases,
    /// The company and what was served, at the last load in which every selector matched.
    clean: (Company, Databases),
    /// The selectors that match nowhere now, each with whether its rule is as it was then.
    unmatched: Vec<(Unmatched, bool)>,
}

impl Selectors {
    /// Forgets the databases that are no longer configured.
    pub fn retain(&mut self, is_kept: impl Fn(&String) -> bool) {
        self.written.retain(|name, _| is_kept(name));
        self.served.retain(|name, _| is_kept(name));
    }

    /// Notes a database's contracts as they are written, and as they are served.
    pub fn note(&mut self, name: &str, mut written: Contracts, served: Contracts) {
        written.contracts.extend(served.contracts.iter().cloned());
        self.written.insert(name.to_owned(), written);
        self.served.insert(name.to_owned(), served);
    }

    /// Finds the selectors that match in no database. `absent` are those that the configuration
    /// names and that are not in force, whose contracts this load has not read.
    pub fn check(
        &mut self,
        company: &Company,
        config: &Config,
        absent: &[&String],
    ) -> Vec<Diagnostic> {
        let mut unmatched = self.unmatched_in(company);
        if !unmatched.is_empty() && !absent.is_empty() {
            let layout = Layout::read(&config.path);
            for name in absent {
                let found = layout.contracts(name, &[]).filter(|found| !found.contracts.is_empty());
                self.written.extend(found.map(|found| ((*name).clone(), found)));
            }
            unmatched = self.unmatched_in(company);
        }
        let mut diagnostics =
            Vec::from_iter(unmatched.iter().map(|found| found.diagnostic.clone()));
        if unmatched.is_empty() {
            self.clean = (company.clone(), self.served.clone());
        } else if absent.iter().any(|name| !self.written.contains_key(*name)) {
            // They may well match among the contracts that cannot be found.
            diagnostics.iter_mut().for_each(|found| found.severity = Severity::Warning);
            unmatched.clear();
        }
        let judged = |found: Unmatched| {
            let is_unchanged = self.clean.0.has_alike(company, &found.rule);
            (found, is_unchanged)
        };
        self.unmatched = unmatched.into_iter().map(judged).collect();
        diagnostics
    }

    fn unmatched_in(&self, company: &Company) -> Vec<Unmatched> {
        if company.rules().next().is_none() {
            return Vec::new();
        }
        company.unmatched(&Vec::from_iter(self.written.values().flat_map(Contracts::matchable)))
    }

    /// A database's policy, less the datasets that those selectors may leave exposed.
    pub fn holding(&self, name: &str, policy: Arc<Policy>) -> Arc<Policy> {
        if self.unmatched.is_empty() {
            return policy;
        }
        let mut known = HashSet::new();
        if let Some(clean) = self.clean.1.get(name) {
            known.extend(clean.contracts.iter().map(|own| (clean.schema_of(own), own.text())));
        }
        let is_exposed = |dataset: Placed<'_>| {
            let is_known = || known.contains(&(dataset.schema, dataset.contract.text()));
            let mut exposing = self.unmatched.iter().filter(|(found, _)| found.exposes(dataset));
            exposing.any(|(_, is_unchanged)| !*is_unchanged || !is_known())
        };
        policy.withholding("a company rule that may be meant for it has an error", is_exposed)
    }
}
