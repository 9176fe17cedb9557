//! Datasets that are kept from being served for reasons beyond their own text and table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pactgate_contract::edit::{Loss, PendingEdit};
use pactgate_contract::odcs::Contract;
use pactgate_contract::principal::Principal;
use pactgate_contract::rules::DatasetName;
use pactgate_sql::error::SqlError;

use super::dataset::unavailable;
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
}

impl Policy {
    /// A copy of this policy, with these holds on its contracts.
    pub fn holding(&self, holds: &[(Arc<Contract>, Hold)]) -> Arc<Self> {
        let mut policy = self.clone();
        let mut broken = BTreeSet::new();
        for (contract, hold) in holds {
            let own = self.datasets().filter(|dataset| Arc::ptr_eq(&dataset.contract, contract));
            match hold {
                Hold::Broken => broken.extend(own.map(|dataset| dataset.key())),
                Hold::Edited(edit) => policy
                    .withholding
                    .edits
                    .extend(own.map(|dataset| (dataset.key(), Arc::clone(edit)))),
            }
        }
        policy.withhold_broken(&broken);
        Arc::new(policy)
    }

    /// Withholds datasets whose contracts have errors, and those whose rules read them.
    pub(crate) fn withhold_broken(&mut self, broken: &BTreeSet<DatasetName>) {
        for (key, dataset) in &self.datasets {
            let reason = match dataset.reads.get() {
                _ if broken.contains(key) => "its contract has an error",
                Some(reads) if !reads.is_disjoint(broken) => {
                    "its policy reads a dataset whose contract has an error"
                }
                _ => continue,
            };
            self.withholding.reasons.insert(key.clone(), reason.to_owned());
        }
    }

    /// Each dataset that nobody gets, by schema and name, with the reason.
    pub fn withheld(&self) -> impl Iterator<Item = (&DatasetName, String)> {
        self.datasets
            .iter()
            .filter_map(|(key, dataset)| Some((key, self.obstacle(dataset, |_| true)?)))
    }

    fn obstacle(&self, dataset: &Dataset, is_visible: impl Fn(ColumnId) -> bool) -> Option<String> {
        let reason = self.withholding.reasons.get(&dataset.key());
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
        let Some(edit) = self.withholding.edits.get(&dataset.key()) else { return Loss::Nothing };
        let losses = principal
            .versions()
            .map(|version| edit.loss(&dataset.object.name.value, &version.roles));
        losses.fold(Loss::Nothing, Loss::max)
    }
}
