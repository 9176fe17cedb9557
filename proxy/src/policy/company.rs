//! Chooses the version of the company's policy that is served, as `versions` does for a contract.
//!
//! | The files | Served |
//! |---|---|
//! | Sound, and whole or no wider than before | As they are |
//! | Sound, not yet whole, and wider | The version before, less what the files take away |
//! | Broken | The same, with every dataset withheld once the grace has passed |

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_contract::company::{Company, Placed};
use pactgate_contract::odcs::Rule;
use policy_compiler::Policy;
use tokio::time::Instant;

use super::Report;
use super::moment::{GRACE, Moment};
use super::policy_files::Written;

#[derive(Default)]
pub(super) struct CompanyVersion {
    /// What the contracts are compiled with. During a wait it lacks the grants that have gone.
    pub in_force: Company,
    /// Whether the files have ever been in force.
    pub is_loaded: bool,
    /// The restrictions that have been written during this wait, and are not in force.
    coming: Vec<Arc<Rule>>,
    /// The names of the masks that have been changed during it.
    changing: BTreeSet<String>,
    /// While the files are broken, when every dataset is withheld.
    withheld_at: Option<Instant>,
    is_withheld: bool,
}

impl CompanyVersion {
    /// A company that is in force as it is.
    pub fn of(company: Company) -> Self {
        Self { in_force: company, is_loaded: true, ..Self::default() }
    }

    pub fn choose(&mut self, written: Written, moment: &mut Moment, report: &mut Report) {
        let Written { company, is_sound, is_whole } = written;
        // What a wait has taken away must not come back with a later part of the same file.
        let has_taken = !self.coming.is_empty() || !self.changing.is_empty();
        if is_sound && (is_whole || !has_taken && company.narrows(&self.in_force)) {
            *self = Self::of(company);
            return;
        }
        self.take_away(&company);
        let withheld_at = self.withheld_at.take().unwrap_or(moment.now + GRACE);
        self.is_withheld = !is_sound && moment.has_come(self.withheld_at.insert(withheld_at));
        let note = match is_sound {
            true => {
                "a policy file was written in place or removed, so what that adds waits until \
                     the files are still"
            }
            false => "every dataset is withheld unless the policy files are mended",
        };
        report.notes.push(note.to_owned());
    }

    /// Puts in force what `written` takes away, and nothing that it gives.
    fn take_away(&mut self, written: &Company) {
        for rule in written.rules().filter(|rule| !rule.is_grant) {
            if !self.in_force.covers(written, rule)
                && !self.coming.iter().any(|known| known.covers(rule))
            {
                self.coming.push(Arc::clone(rule));
            }
        }
        let changed = self.in_force.masks_changed_in(written);
        self.changing.extend(changed.into_iter().map(|masks| masks.name.value.clone()));
        let is_kept = |rule: &Rule| !rule.is_grant || written.covers(&self.in_force, rule);
        // A copy would have every dataset compiled again.
        if !self.in_force.rules().all(|rule| is_kept(rule)) {
            self.in_force = self.in_force.retaining(is_kept);
        }
    }

    /// A policy that was compiled with the company in force, less what is withheld meanwhile.
    pub fn holding(&self, mut policy: Arc<Policy>) -> Arc<Policy> {
        if self.is_withheld {
            return policy.withholding("a policy file has an error", |_| true);
        }
        if !self.changing.is_empty() {
            let uses_one = |dataset: Placed<'_>| {
                let own = dataset.object.policy.rules().chain(dataset.contract.policy.rules());
                own.flat_map(|rule| rule.company_masks()).any(|name| self.changing.contains(name))
            };
            policy = policy.withholding("a mask that it uses is being changed", uses_one);
        }
        if self.coming.is_empty() { policy } else { policy.awaiting(self.coming.clone()) }
    }
}
