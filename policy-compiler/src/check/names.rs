//! Gives each served dataset its name, and finds the names that two contracts serve.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pactgate_contract::document::Findings;
use pactgate_contract::rules::DatasetName;

use crate::policy::Dataset;

/// The served datasets by name, and the names that two contracts serve. That is an error in both.
pub(super) fn served<'a>(
    contracts: impl Iterator<Item = &'a [Arc<Dataset>]>,
    findings: &mut [Findings],
) -> (BTreeMap<DatasetName, Arc<Dataset>>, BTreeSet<DatasetName>) {
    let mut served = BTreeMap::new();
    let mut clashing = BTreeSet::new();
    let all = contracts
        .enumerate()
        .flat_map(|(file, all)| all.iter().map(move |dataset| (file, dataset)));
    for this @ (_, dataset) in all.filter(|(_, dataset)| dataset.contract.is_served()) {
        let first = *served.entry(dataset.key()).or_insert(this);
        if !Arc::ptr_eq(first.1, dataset) {
            clashing.insert(dataset.key());
            let (one, other) = (first.1.contract.file(), dataset.contract.file());
            let message = format!(
                "dataset `{}.{}` is served by both {one} and {other}",
                dataset.schema, dataset.name
            );
            for (file, dataset) in [first, this] {
                if let Some(findings) = findings.get_mut(file) {
                    findings.error(
                        dataset.object.name.span,
                        &message,
                        "retire one contract, or rename one dataset",
                    );
                }
            }
        }
    }
    (served.into_iter().map(|(name, (_, dataset))| (name, Arc::clone(dataset))).collect(), clashing)
}
