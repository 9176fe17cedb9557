//! Runs every check of one dataset, and decides whether it is withheld.

use std::collections::HashMap;
use std::sync::Arc;

use pactgate_contract::company::Labels;
use pactgate_contract::document::{Diagnostic, Findings};
use pactgate_contract::odcs::{self, Origin};

use super::memo::Memo;
use super::notes::{Note, Notes, Weight};
use super::{rules, slips, warnings};
use crate::policy::{Dataset, Policy, Portability, Support};

/// What the checks of all datasets share.
pub(super) struct Checks<'a> {
    policy: &'a Policy,
    labels: Labels<'a>,
    memo: Memo<'a>,
    /// What is wrong with each rule's roles, or doubtful.
    roles: HashMap<*const odcs::Rule, Vec<Note>>,
}

/// What checking one contract's datasets has found, besides its own errors and warnings.
#[derive(Default)]
pub(super) struct Found {
    pub unavailable: Vec<Diagnostic>,
    pub of_company: Vec<(String, Diagnostic)>,
    pub portability: Vec<Portability>,
}

impl<'a> Checks<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self {
            policy,
            labels: Labels::of(&policy.settings.company),
            memo: Memo::default(),
            roles: HashMap::new(),
        }
    }

    /// Checks the datasets of one contract.
    pub fn all(&mut self, datasets: &'a [Arc<Dataset>], findings: &mut Findings) -> Found {
        let mut found = Found::default();
        for dataset in datasets {
            self.one(dataset, datasets, findings, &mut found);
        }
        found
    }

    fn one(
        &mut self,
        dataset: &'a Dataset,
        siblings: &'a [Arc<Dataset>],
        findings: &mut Findings,
        found: &mut Found,
    ) {
        let settings = &self.policy.settings;
        let mut notes = Notes {
            dataset,
            findings,
            lacks: Findings::new(&dataset.contract.source),
            of_company: &mut found.of_company,
            portability: Portability::of(dataset, settings.dialect.as_ref()),
        };
        let live = settings.dialect.is_some() && dataset.contract.is_served();
        let own_pin = dataset.object.policy.pin.as_ref().map(|pin| pin.span);
        let pin = own_pin.or(settings.pin.as_ref().map(|_| dataset.object.name.span));
        if let Some(span) =
            pin.filter(|_| live && dataset.missing.is_none() && dataset.table.snapshot.is_none())
        {
            let message = "this engine cannot `pin` a snapshot of its table";
            let hint = "remove the pin to serve current rows";
            notes.add(&Origin::Contract, Note::new(Weight::Unsupported, span, message, hint));
        }
        for rule in rules::checked_rules(dataset) {
            let judge = || warnings::roles(&rule.written, settings);
            for note in self.roles.entry(Arc::as_ptr(&rule.written)).or_insert_with(judge).iter() {
                notes.add(&rule.written.origin, note.clone());
            }
        }
        warnings::dataset(dataset, &mut notes);
        warnings::hashed_twice(self.policy, dataset, &mut notes);
        slips::dataset(dataset, settings, &mut self.labels, &mut notes);
        let reads = rules::dataset(self.policy, dataset, siblings, &mut self.memo, &mut notes);
        dataset.reads.get_or_init(|| reads);

        let Notes { mut lacks, mut portability, .. } = notes;
        let awaits_review =
            portability.support == Support::ReviewRequired && !dataset.is_accepted(settings);
        if awaits_review {
            let message = format!(
                "dataset `{}` is REVIEW_REQUIRED here: {}",
                dataset.name,
                portability.reasons.join("; ")
            );
            let hint = "to serve it as it is, list it under the database's `accept_review`";
            lacks.error(dataset.object.name.span, message, hint);
        }
        if awaits_review || portability.support == Support::Unsupported {
            dataset.withheld.get_or_init(|| portability.support);
        }
        if dataset.missing.is_some() {
            portability
                .note(Support::Unsupported, "the engine lacks its table, its snapshot or a column");
        }
        found.unavailable.extend(lacks.finish());
        found.portability.extend(live.then_some(portability));
    }
}
