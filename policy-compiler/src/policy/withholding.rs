//! Datasets that are kept from being served for reasons beyond their own text and table.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pactgate_contract::company::Placed;
use pactgate_contract::edit::{Loss, PendingEdit};
use pactgate_contract::odcs::{self, Contract};
use pactgate_contract::principal::Principal;
use pactgate_contract::rules::DatasetName;
use pactgate_sql::error::SqlError;

use super::dataset::unavailable;
use super::rule::{Rule, addresses};
use super::{ColumnId, Dataset, Policy};

/// Why a contract that compiles is not served as it is.
#[derive(Clone, Debug)]
pub enum Hold {
    /// Its file has an error now. Its datasets are withheld, and so are those whose rules read
    /// them.
    Broken,
    /// An edit of it is pending. The access that the edit removes is withheld already.
    Edited(Arc<dyn PendingEdit>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Withholding {
    /// Each dataset that nobody gets, with the reason that a principal with a grant is told.
    pub reasons: BTreeMap<DatasetName, String>,
    edits: BTreeMap<DatasetName, Arc<dyn PendingEdit>>,
    /// Company restrictions that are written, and not in force yet.
    coming: Vec<Arc<odcs::Rule>>,
}

/// These maps are mostly empty, and making a key allocates.
fn entry_of<'a, T>(map: &'a BTreeMap<DatasetName, T>, dataset: &Dataset) -> Option<&'a T> {
    if map.is_empty() { None } else { map.get(&dataset.key()) }
}

impl Policy {
    /// A copy of this policy, with these holds on its contracts.
    pub fn holding(&self, holds: &[(Arc<Contract>, Hold)]) -> Arc<Self> {
        let mut policy = self.clone();
        let mut broken = BTreeSet::new();
        let mut held = HashMap::<_, Vec<&Hold>>::new();
        for (contract, hold) in holds {
            held.entry(Arc::as_ptr(contract)).or_default().push(hold);
        }
        for (key, dataset) in &self.datasets {
            for hold in held.get(&Arc::as_ptr(&dataset.contract)).into_iter().flatten() {
                match hold {
                    Hold::Broken => drop(broken.insert(key.clone())),
                    Hold::Edited(edit) => {
                        drop(policy.withholding.edits.insert(key.clone(), Arc::clone(edit)))
                    }
                }
            }
        }
        policy.withhold_broken(&broken);
        Arc::new(policy)
    }

    /// A copy of this policy in which nobody gets the datasets that pass `test`, or those that
    /// follow them. Whoever has a grant is told `reason`.
    pub fn withholding(&self, reason: &str, test: impl Fn(Placed<'_>) -> bool) -> Arc<Self> {
        let mut policy = self.clone();
        let withheld = self.datasets.iter().filter(|(_, dataset)| test(dataset.placed()));
        policy
            .withholding
            .reasons
            .extend(withheld.map(|(key, _)| (key.clone(), reason.to_owned())));
        policy.withhold_followers();
        Arc::new(policy)
    }

    /// A copy of this policy in which whatever these company restrictions would narrow is
    /// unavailable to those that they address. It is for the time until they are in force.
    pub fn awaiting(&self, restrictions: Vec<Arc<odcs::Rule>>) -> Arc<Self> {
        let mut policy = self.clone();
        policy.withholding.coming = restrictions;
        Arc::new(policy)
    }

    /// Withholds datasets whose contracts have errors, and those whose rules read them.
    pub(crate) fn withhold_broken(&mut self, broken: &BTreeSet<DatasetName>) {
        for (key, dataset) in &self.datasets {
            let reason = match dataset.reads.get() {
                _ if broken.contains(key) => "its contract has an error",
                Some(reads) if !reads.datasets.is_disjoint(broken) => {
                    "its policy reads a dataset whose contract has an error"
                }
                _ => continue,
            };
            self.withholding.reasons.insert(key.clone(), reason.to_owned());
        }
        for ((key, _), chain) in self.chains.iter() {
            if chain.iter().any(|hop| broken.contains(&hop.dataset.key())) {
                let reason = "its policy reads a dataset whose contract has an error";
                self.withholding.reasons.entry(key.clone()).or_insert_with(|| reason.to_owned());
            }
        }
        self.withhold_followers();
    }

    /// Withholds each dataset that follows one which nobody gets, or passes one that has no table.
    fn withhold_followers(&mut self) {
        loop {
            let is_lost = |chain: &[super::chain::Hop]| {
                chain.iter().any(|hop| hop.dataset.missing.is_some())
                    || chain
                        .last()
                        .is_some_and(|hop| self.obstacle(&hop.dataset, |_| false).is_some())
            };
            let lost = self.chains.iter().filter(|((key, _), chain)| {
                !self.withholding.reasons.contains_key(key) && is_lost(chain)
            });
            let reason = "its policy reads a dataset that is unavailable";
            let lost = Vec::from_iter(lost.map(|((key, _), _)| (key.clone(), reason.to_owned())));
            if lost.is_empty() {
                return;
            }
            self.withholding.reasons.extend(lost);
        }
    }

    /// Each dataset that nobody gets, by schema and name, with the reason.
    pub fn withheld(&self) -> impl Iterator<Item = (&DatasetName, String)> {
        self.datasets
            .iter()
            .filter_map(|(key, dataset)| Some((key, self.obstacle(dataset, |_| true)?)))
    }

    fn obstacle(&self, dataset: &Dataset, is_visible: impl Fn(ColumnId) -> bool) -> Option<String> {
        let reason = entry_of(&self.withholding.reasons, dataset);
        reason.cloned().or_else(|| dataset.obstacle(is_visible))
    }

    /// The error for a principal with a grant. It names a column only if they may see that column.
    pub(crate) fn refusal(
        &self,
        dataset: &Dataset,
        is_visible: impl Fn(ColumnId) -> bool,
    ) -> Option<SqlError> {
        Some(unavailable(&dataset.name, &self.obstacle(dataset, is_visible)?))
    }

    pub(crate) fn loss(&self, dataset: &Dataset, principal: &Principal) -> Loss {
        let narrows = |rule: &Arc<odcs::Rule>| {
            principal.versions().any(|version| addresses(rule, &version.roles))
                && dataset.placed().is_reached_by(rule)
                && !Rule::of(rule, &dataset.object).is_idle()
        };
        let coming =
            if self.withholding.coming.iter().any(narrows) { Loss::Part } else { Loss::Nothing };
        let Some(edit) = entry_of(&self.withholding.edits, dataset) else { return coming };
        let losses = principal
            .versions()
            .map(|version| edit.loss(&dataset.object.name.value, &version.roles));
        losses.fold(coming, Loss::max)
    }
}
