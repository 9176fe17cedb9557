//! Groups the datasets whose rules apply to the same principals at the same times.

use std::collections::HashMap;
use std::sync::Arc;

use pactgate_contract::odcs;

use super::Dataset;

/// A number for each dataset, counted from 0 as they first appear. Two have the same one if their
/// rules agree, one by one, in all that decides whether a rule applies.
pub(crate) fn audiences<'a>(datasets: impl Iterator<Item = &'a Arc<Dataset>>) -> Arc<[usize]> {
    let mut known = HashMap::new();
    let mut numbers = Vec::new();
    for dataset in datasets {
        let mut terms = Vec::new();
        for rule in dataset.rules() {
            let written: &odcs::Rule = &rule.written;
            let roles = [&written.roles, &written.except_roles]
                .map(|roles| Vec::from_iter(roles.iter().map(|role| role.value.as_str())));
            let when = written.when.as_ref().map(|when| when.value.as_str());
            terms.push((roles, written.from, written.until, when));
        }
        let next = known.len();
        numbers.push(*known.entry((dataset.grants.len(), terms)).or_insert(next));
    }
    numbers.into()
}
