//! What one principal sees of every dataset, worked out from the rules without compiling a view.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use pactgate_contract::principal::Principal;
use sha2::{Digest, Sha256};

use super::Views;
use super::decision::{Applying, Decision, Exposure};
use super::expression::Expressions;
use super::unseen::Unseen;
use crate::policy::chain::Hop;
use crate::policy::rule::Rule;
use crate::policy::{ColumnId, Dataset, Policy};

/// It holds nothing of the principal, so all to whom the same rules apply can share it.
#[derive(Debug, Default)]
pub(crate) struct Sight {
    /// Every dataset, in the order of schema and name.
    pub datasets: Vec<(Arc<Dataset>, Option<Granted>)>,
    pub(super) unseen: OnceLock<Unseen>,
}

/// What the rules leave of one dataset.
#[derive(Debug)]
pub(crate) struct Granted {
    /// Its columns, dimensions and measures, each with whether every cell is the stored value.
    pub fields: Vec<(ColumnId, bool)>,
    /// Whether rows may be hidden.
    pub filtered: bool,
    /// The keys that lead from each visible row to a visible row of another dataset.
    pub followed: Vec<Hop>,
}

/// Equal for two principals if the same rules apply on the same compiled datasets. It is a digest
/// of their addresses, which stay taken for as long as a policy or a [`Sight`] holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SightId([u8; 32]);

impl Granted {
    fn of(policy: &Policy, dataset: &Dataset, decision: &Decision<'_>) -> Self {
        let all = (0..dataset.columns.len()).chain(dataset.computed().map(|(field, ..)| field));
        let fields = all.filter(|field| decision.has(*field)).map(|field| {
            (field, field < dataset.columns.len() && decision.exposure(field) == Exposure::Clear)
        });
        let hop = |rule: &&Rule| match policy.chain(dataset, rule) {
            Ok([only]) => Some(only.clone()),
            _ => None,
        };
        let first = decision.grants.first().filter(|first| {
            let target = |rule: &Rule| rule.written.follows.as_ref().map(|own| own.value.clone());
            decision.grants.iter().all(|grant| target(grant) == target(first))
        });
        let followed = first.into_iter().chain(&decision.restrictions).filter_map(hop).collect();
        Self { fields: fields.collect(), filtered: decision.filters(), followed }
    }
}

impl Sight {
    pub fn visible(&self) -> impl Iterator<Item = (&Dataset, &Granted)> {
        self.datasets.iter().filter_map(|(dataset, granted)| Some((&**dataset, granted.as_ref()?)))
    }

    /// The dataset of this name, if it is visible.
    pub fn find(&self, schema: &str, name: &str) -> Option<(&Dataset, &Granted)> {
        let at = self.datasets.binary_search_by(|(dataset, _)| {
            (dataset.schema.as_str(), dataset.name.as_str()).cmp(&(schema, name))
        });
        let (dataset, granted) = self.datasets.get(at.ok()?)?;
        Some((&**dataset, granted.as_ref()?))
    }
}

impl Views {
    /// Each dataset with the rules that apply on it, unless the principal cannot read it.
    fn applying(&self) -> Vec<(&Arc<Dataset>, Option<Applying<'_>>)> {
        let viewer = self.viewer();
        // A `when` reads nothing of its dataset, and one text is often on many.
        let known = RefCell::new(HashMap::new());
        let mut all = Vec::new();
        for dataset in self.policy.datasets() {
            let applying = Applying::of(&self.policy, dataset, viewer, |rule, version| {
                let Some(when) = &rule.written.when else { return Some(true) };
                let key = (when.value.as_str(), std::ptr::from_ref::<Principal>(version));
                *known.borrow_mut().entry(key).or_insert_with(|| {
                    let expressions = Expressions::new(&self.policy, dataset, Some(viewer));
                    pactgate_sql::stop::unstoppable(|| {
                        expressions.when_for(&rule.written, version).at(viewer.session.time)
                    })
                })
            });
            let is_served = |_: &Applying<'_>| self.policy.refusal(dataset, |_| false).is_none();
            all.push((dataset, applying.ok().flatten().filter(is_served)));
        }
        all
    }

    pub(crate) fn sight_id(&self) -> SightId {
        let mut digest = Sha256::new();
        for (dataset, applying) in self.applying() {
            let rules = applying.iter().flat_map(|own| own.grants.iter().chain(&own.restrictions));
            let rules = rules.map(|rule| std::ptr::from_ref::<Rule>(rule).addr());
            for address in [0, Arc::as_ptr(dataset).addr()].into_iter().chain(rules) {
                digest.update(address.to_le_bytes());
            }
        }
        SightId(digest.finalize().into())
    }

    pub(crate) fn sight(&self) -> Sight {
        let datasets = self.applying().into_iter().map(|(dataset, applying)| {
            let decision = applying.map(|applying| Decision::new(dataset, applying));
            let granted = decision.map(|decision| Granted::of(&self.policy, dataset, &decision));
            (Arc::clone(dataset), granted)
        });
        Sight { datasets: datasets.collect(), unseen: OnceLock::new() }
    }
}
