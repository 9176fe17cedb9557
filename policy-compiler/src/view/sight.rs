//! What one principal sees of every dataset, worked out from the rules without compiling a view.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use pactgate_contract::edit::Loss;
use pactgate_contract::principal::Principal;
use sha2::{Digest, Sha256};

use super::Views;
use super::decision::{Applying, Decision, Exposure};
use super::expression::Expressions;
use super::unseen::Unseen;
use crate::policy::chain::{Chains, Hop};
use crate::policy::rule::Rule;
use crate::policy::{ColumnId, Dataset};

/// It holds nothing of the principal, so all to whom the same rules apply can share it.
#[derive(Debug)]
pub(crate) struct Sight {
    /// Every dataset, in the order of schema and name.
    pub datasets: Vec<Seen>,
    chains: Arc<Chains>,
    pub(super) unseen: OnceLock<Unseen>,
}

/// One dataset, with the rules that apply on it. What they leave is worked out when it is asked.
#[derive(Debug)]
pub(crate) struct Seen {
    pub dataset: Arc<Dataset>,
    /// For each of its rules, whether it applies. Empty if the dataset is hidden. Datasets of one
    /// audience share it, by a thin pointer since there is one for each dataset.
    applies: Arc<Vec<bool>>,
}

/// Equal for two principals if the same rules apply on the same compiled datasets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SightId {
    /// A digest of the datasets' addresses, which stay taken for as long as a policy or a
    /// [`Sight`] holds them.
    pub datasets: [u8; 32],
    /// A digest of which of them are visible.
    pub visible: [u8; 32],
    rules: [u8; 32],
}

/// For each of a dataset's rules, whether it is among those that apply.
fn marked(dataset: &Dataset, Applying { grants, restrictions }: Applying<'_>) -> Vec<bool> {
    let mut chosen = grants.into_iter().chain(restrictions).peekable();
    dataset.rules().map(|rule| chosen.next_if(|next| std::ptr::eq(*next, rule)).is_some()).collect()
}

impl Seen {
    pub fn is_visible(&self) -> bool {
        !self.applies.is_empty()
    }

    fn applying(&self) -> Applying<'_> {
        let mut applies = self.applies.iter();
        let mut is_chosen = |_: &&Rule| applies.next() == Some(&true);
        let grants = self.dataset.grants.iter().filter(&mut is_chosen).collect();
        let restrictions = self.dataset.restrictions.iter().filter(is_chosen).collect();
        Applying { grants, restrictions }
    }

    /// Its visible columns, dimensions and measures, each with whether every cell is the stored
    /// value.
    pub fn fields(&self) -> Vec<(ColumnId, bool)> {
        let (dataset, stored) = (&self.dataset, self.dataset.columns.len());
        let decision = Decision::new(dataset, self.applying());
        let all = (0..stored).chain(dataset.computed().map(|(field, ..)| field));
        all.filter(|field| decision.has(*field))
            .map(|field| (field, field < stored && decision.exposure(field) == Exposure::Clear))
            .collect()
    }

    /// Whether rows may be hidden.
    pub fn is_filtered(&self) -> bool {
        Decision::new(&self.dataset, self.applying()).filters()
    }
}

impl Sight {
    pub fn visible(&self) -> impl Iterator<Item = &Seen> {
        self.datasets.iter().filter(|seen| seen.is_visible())
    }

    /// The dataset of this name, if it is visible.
    pub fn find(&self, schema: &str, name: &str) -> Option<&Seen> {
        let at = self.datasets.binary_search_by(|Seen { dataset, .. }| {
            (dataset.schema.as_str(), dataset.name.as_str()).cmp(&(schema, name))
        });
        self.datasets.get(at.ok()?).filter(|seen| seen.is_visible())
    }

    /// The keys that lead from each visible row of a dataset to a visible row of another.
    pub fn followed(&self, seen: &Seen) -> Vec<&Hop> {
        let Applying { grants, restrictions } = seen.applying();
        let target = |rule: &Rule| rule.written.follows.as_ref().map(|own| own.value.clone());
        let first = grants.first();
        let first = first.filter(|first| grants.iter().all(|grant| target(grant) == target(first)));
        let mut hops = Vec::new();
        for follows in first.into_iter().chain(&restrictions).filter_map(|rule| target(rule)) {
            let chain = self.chains.get(&(seen.dataset.key(), follows));
            if let Some([only]) = chain.map(Vec::as_slice) {
                hops.push(only);
            }
        }
        hops
    }

    pub fn id(&self) -> SightId {
        let (mut datasets, mut rules) = (Vec::<u8>::new(), Vec::<u8>::new());
        let mut visible = Vec::<u8>::new();
        for Seen { dataset, applies } in &self.datasets {
            visible.push(u8::from(!applies.is_empty()));
            datasets.extend(Arc::as_ptr(dataset).addr().to_le_bytes());
            rules.extend(applies.iter().copied().map(u8::from).chain([u8::MAX]));
        }
        SightId {
            datasets: Sha256::digest(datasets).into(),
            visible: Sha256::digest(visible).into(),
            rules: Sha256::digest(rules).into(),
        }
    }

    /// About how many bytes it holds, less the hidden names.
    pub fn weight(&self) -> usize {
        let share = |seen: &Seen| (48 + seen.applies.len()) / Arc::strong_count(&seen.applies);
        self.datasets.iter().map(|seen| size_of::<Seen>() + share(seen)).sum()
    }
}

impl Views {
    pub(crate) fn sight(&self) -> Sight {
        let viewer = self.viewer();
        // A `when` reads nothing of its dataset, and one text is often on many.
        let known = RefCell::new(HashMap::new());
        let hidden = Arc::new(Vec::<bool>::new());
        let mut by_audience = HashMap::<usize, Arc<Vec<bool>>>::new();
        let mut datasets = Vec::with_capacity(self.policy.datasets.len());
        for (dataset, audience) in self.policy.datasets().zip(self.policy.audiences.iter()) {
            // These two are a dataset's own. All else is alike within an audience.
            let is_served = self.policy.loss(dataset, viewer.principal) == Loss::Nothing
                && self.policy.refusal(dataset, |_| false).is_none();
            let decided = if is_served { by_audience.get(audience) } else { Some(&hidden) };
            if let Some(applies) = decided {
                datasets.push(Seen { dataset: Arc::clone(dataset), applies: Arc::clone(applies) });
                continue;
            }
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
            let applies = match applying {
                Ok(Some(applying)) => Arc::new(marked(dataset, applying)),
                Ok(None) | Err(_) => Arc::clone(&hidden),
            };
            by_audience.insert(*audience, Arc::clone(&applies));
            datasets.push(Seen { dataset: Arc::clone(dataset), applies });
        }
        Sight { datasets, chains: Arc::clone(&self.policy.chains), unseen: OnceLock::new() }
    }
}
