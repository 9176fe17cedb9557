//! Notes who gains or loses what in a dataset. It keeps each comparison for the next dataset that
//! has the same rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pactgate_contract::company::Placed;
use pactgate_contract::odcs::Contract;

use super::comparison::{Comparison, Finding, Holders, Losses, Outcome};
use super::conditions::RuleId;
use super::logic::{FALSE, Formula, MAX_STEPS};
use super::outline::{Context, Outliner};
use super::{Format, Notes, bindings};

/// Its contexts and their companies must outlive it, as an [`Outliner`]'s must.
pub(super) struct Judge<'a> {
    holders: &'a Holders<'a>,
    outliner: Outliner,
    comparisons: HashMap<[Vec<RuleId>; 2], Comparison<'a>>,
    /// The steps that those have taken, which is a measure of their memory.
    steps: usize,
    /// By dataset, what is lost. It is gathered only if this is `Some`.
    pub losses: Option<BTreeMap<String, Arc<Losses>>>,
}

impl<'a> Judge<'a> {
    pub fn new(holders: &'a Holders<'a>) -> Self {
        let outliner = Outliner::default();
        Self { holders, outliner, comparisons: HashMap::new(), steps: 0, losses: None }
    }

    /// Compares two versions of a contract, each in its context.
    pub fn contract(
        &mut self,
        contexts: [&Context<'_>; 2],
        versions: [Option<&Contract>; 2],
        format: Format,
        notes: &mut Notes<'_>,
    ) {
        // Two drafts are compared as they would be served.
        let both_unserved = versions.iter().all(|side| side.is_some_and(|side| !side.is_served()));
        let [old, new] = versions.map(|side| side.filter(|side| side.is_served() || both_unserved));
        let is_moved = old.zip(new).is_some_and(|(old, new)| bindings::is_moved(old, new, format));
        let names: BTreeSet<&str> =
            [old, new].into_iter().flatten().flat_map(Contract::dataset_names).collect();
        let [earlier, later] = contexts;
        for name in names {
            let pair = [(old, earlier), (new, later)].map(|(contract, context)| {
                let contract = contract?;
                let mut datasets = contract.placed(context.database.schema_of(contract));
                datasets.find(|dataset| dataset.object.name.value == name)
            });
            self.dataset(contexts, pair, notes);
            bindings::compare(name, pair, is_moved, notes);
        }
    }

    /// Compares two versions of a dataset, of which one may be missing.
    pub fn dataset(
        &mut self,
        [earlier, later]: [&Context<'_>; 2],
        [old, new]: [Option<Placed<'_>>; 2],
        notes: &mut Notes<'_>,
    ) {
        let Some(Placed { object, .. }) = new.or(old) else { return };
        let name = object.name.value.as_str();
        let is_in_both = old.is_some() && new.is_some();
        let [before, after] = [(old, earlier), (new, later)].map(|(dataset, context)| {
            let outline = dataset.map(|dataset| match is_in_both {
                true => self.outliner.outline(context, dataset),
                false => self.outliner.grants(context, dataset),
            });
            outline.unwrap_or_default()
        });
        if before == after {
            return;
        }
        let rules = [before.rules, after.rules];
        let mut comparison = self.take(&rules);
        let mut outcomes = vec![(None, comparison.rows.clone())];
        let mut removed: BTreeMap<_, _> = before.columns.into_iter().collect();
        for (column, treatments) in after.columns {
            let earlier = removed.remove(&column);
            outcomes.push((Some(column), comparison.column([earlier, Some(treatments)])));
        }
        for (column, treatments) in removed {
            outcomes.push((Some(column), comparison.column([Some(treatments), None])));
        }
        let mut narrowed: Formula = FALSE;
        for (column, outcome) in outcomes {
            narrowed = comparison.logic.or(narrowed, outcome.narrowed);
            note(&outcome, name, column.as_deref(), notes);
        }
        if let Some(losses) = &mut self.losses {
            losses.insert(name.to_owned(), comparison.losses(narrowed));
        }
        self.keep(rules, comparison);
    }

    /// The comparison of these rules: the one that was kept, unless that has few steps left.
    fn take(&mut self, rules: &[Vec<RuleId>; 2]) -> Comparison<'a> {
        let kept = self.comparisons.remove(rules);
        self.steps -= kept.as_ref().map_or(0, |kept| kept.logic.steps());
        // One that has given up would only do so again, and slowly.
        let kept =
            kept.filter(|kept| kept.logic.is_exhausted() || kept.logic.steps() < MAX_STEPS / 2);
        let versions = rules.each_ref().map(Vec::as_slice);
        kept.unwrap_or_else(|| Comparison::of(&self.outliner.book, versions, self.holders))
    }

    fn keep(&mut self, rules: [Vec<RuleId>; 2], comparison: Comparison<'a>) {
        if self.steps > MAX_STEPS {
            self.comparisons.clear();
            self.steps = 0;
        }
        self.steps += comparison.logic.steps();
        self.comparisons.insert(rules, comparison);
    }
}

fn note(outcome: &Outcome, dataset: &str, column: Option<&str>, notes: &mut Notes<'_>) {
    for Finding { code, message, roles, users } in &outcome.findings {
        let change = notes.add(*code, (Some(dataset), column), message);
        change.roles = roles.clone();
        change.users = users.clone();
    }
}
