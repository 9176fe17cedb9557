//! Chooses the version of each contract that one database serves.
//!
//! | The file | Served |
//! |---|---|
//! | Sound, and whole or no wider than before | As it is |
//! | Sound, written in place, and wider | The version before, less what the file takes away |
//! | Broken | The version before, which is withheld once the grace has passed |
//!
//! A version before is withheld at once if the policy files change, since their selectors may have
//! been written for the file's new names and labels.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pactgate_analysis::databases::Contracts as Written;
use pactgate_analysis::diff;
use pactgate_contract::odcs::Contract;
use policy_compiler::{Company, Compiled, Hold};
use tokio::time::Instant;

use super::Report;
use super::contracts::Candidates;
use super::moment::{GRACE, Moment};

type Contracts = BTreeMap<PathBuf, Arc<Contract>>;

#[derive(Default)]
pub(super) struct Versions {
    /// The last version of each file that was served as it was.
    good: Contracts,
    /// For each broken file, when its datasets are withheld.
    withheld_at: HashMap<PathBuf, Instant>,
    /// For each file whose edit waits, what that has taken away already.
    edits: HashMap<PathBuf, Hold>,
    /// The company of the last choice.
    company: Company,
    /// The files whose version before was made for another company.
    outdated: HashSet<PathBuf>,
}

/// The choice, as far as it has come.
struct Choice<'a> {
    candidates: &'a Candidates,
    before: Versions,
    after: Versions,
    served: Contracts,
    holds: Vec<(Arc<Contract>, Hold)>,
    /// The files that are not served as they are.
    replaced: BTreeSet<&'a PathBuf>,
}

pub(super) struct Chosen {
    pub contracts: Vec<Arc<Contract>>,
    pub compiled: Compiled,
}

impl Versions {
    pub fn good(&self) -> impl Iterator<Item = &Arc<Contract>> {
        self.good.values()
    }

    /// `written` has the candidates' contracts, and the company that edits are judged under.
    pub fn choose(
        &mut self,
        (candidates, written): (&Candidates, &Written),
        compile: impl Fn(&[Arc<Contract>]) -> Compiled,
        moment: &mut Moment,
        report: &mut Report,
    ) -> Chosen {
        let mut choice = Choice::new(std::mem::take(self), candidates);
        for (path, _) in candidates.iter().filter(|(_, candidate)| !candidate.is_sound) {
            choice.fall_back(path, moment);
        }
        // Each round finds the errors of the versions that the last one chose.
        let (contracts, mut compiled) = loop {
            let contracts: Vec<_> = choice.served.values().cloned().collect();
            let mut compiled = compile(&contracts);
            report.add(std::mem::take(&mut compiled.diagnostics));
            choice.revise(&compiled, written, moment, report);
            if choice.served.values().map(Arc::as_ptr).eq(contracts.iter().map(Arc::as_ptr)) {
                break (contracts, compiled);
            }
        };
        choice.hold_outdated(&written.company);
        if !choice.holds.is_empty() {
            compiled.policy = compiled.policy.holding(&choice.holds);
        }
        let as_written =
            choice.served.into_iter().filter(|(path, _)| !choice.replaced.contains(path));
        choice.after.good.extend(as_written);
        *self = choice.after;
        Chosen { contracts, compiled }
    }
}

impl<'a> Choice<'a> {
    fn new(mut before: Versions, candidates: &'a Candidates) -> Self {
        // A contract whose file has been given another name is still the same contract.
        let gone: Vec<_> =
            before.good.extract_if(.., |path, _| !candidates.contains_key(path)).collect();
        let mut gone: HashMap<_, _> =
            gone.iter().filter_map(|(_, old)| Some((old.id()?, old))).collect();
        let mut served = Contracts::new();
        for (path, contract) in candidates
            .iter()
            .filter_map(|(path, candidate)| Some((path, candidate.contract.as_ref()?)))
        {
            if let Some(old) = contract
                .id()
                .filter(|_| !before.good.contains_key(path))
                .and_then(|id| gone.remove(id))
            {
                before.good.insert(path.clone(), Arc::clone(old));
            }
            served.insert(path.clone(), Arc::clone(contract));
        }
        Self {
            candidates,
            before,
            after: Versions::default(),
            served,
            holds: Vec::new(),
            replaced: BTreeSet::new(),
        }
    }

    fn revise(
        &mut self,
        compiled: &Compiled,
        written: &Written,
        moment: &mut Moment,
        report: &mut Report,
    ) {
        let [broken, clashing] = [&compiled.broken, &compiled.clashing]
            .map(|contracts| contracts.iter().map(Arc::as_ptr).collect::<HashSet<_>>());
        let mut unsettled = Vec::new();
        for (path, candidate) in self.candidates {
            let (Some(new), old) = (&candidate.contract, self.before.good.get(path).cloned())
            else {
                continue;
            };
            // An error in an unchanged contract has its cause elsewhere, and the compiler withholds
            // it.
            if self.replaced.contains(path) || old.as_ref().is_some_and(|old| Arc::ptr_eq(old, new))
            {
                continue;
            }
            // Of two files with one name it is the newcomer that is broken. The other's edits go
            // on.
            if broken.contains(&Arc::as_ptr(new))
                || old.is_none() && clashing.contains(&Arc::as_ptr(new))
            {
                self.fall_back(path, moment);
            } else if candidate.whole_at > moment.now {
                unsettled.push((path, candidate.whole_at, old, new));
            }
        }
        let edits: Vec<(Option<&Contract>, &Contract)> =
            unsettled.iter().map(|(_, _, old, new)| (old.as_deref(), Arc::as_ref(new))).collect();
        let widenings = diff::widenings(written, &edits);
        for ((path, whole_at, old, new), widening) in unsettled.into_iter().zip(widenings) {
            let Some(edit) = widening else { continue };
            moment.load_by(whole_at);
            report.notes.push(format!(
                "{} was written in place and widens access, so it waits until it is still",
                new.file()
            ));
            self.hold_edit(path, old, Hold::Edited(Arc::new(edit)));
            self.replace(path);
        }
    }

    fn hold_outdated(&mut self, company: &Company) {
        let has_changed = !self.before.company.is_same(company);
        self.after.company = company.clone();
        for &path in &self.replaced {
            if let Some(old) = self.before.good.get(path)
                && (has_changed || self.before.outdated.contains(path))
            {
                self.holds.push((Arc::clone(old), Hold::Broken));
                self.after.outdated.insert(path.clone());
            }
        }
    }

    fn hold_edit(&mut self, path: &Path, old: Option<Arc<Contract>>, edit: Hold) {
        self.holds.extend(old.map(|old| (old, edit.clone())));
        self.after.edits.insert(path.to_owned(), edit);
    }

    /// Serves the version before in a file's place, or nothing.
    fn replace(&mut self, path: &'a PathBuf) -> Option<Arc<Contract>> {
        self.replaced.insert(path);
        self.served.remove(path);
        let old = self.before.good.get(path)?;
        for contracts in [&mut self.served, &mut self.after.good] {
            contracts.insert(path.clone(), Arc::clone(old));
        }
        Some(Arc::clone(old))
    }

    fn fall_back(&mut self, path: &'a PathBuf, moment: &mut Moment) {
        let mut withheld_at =
            self.before.withheld_at.get(path).copied().unwrap_or(moment.now + GRACE);
        let old = self.replace(path);
        if let Some(edit) = self.before.edits.get(path).cloned() {
            self.hold_edit(path, old.clone(), edit);
        }
        // With no version before, the file's own names are withheld, whichever contract serves
        // them.
        if moment.has_come(&mut withheld_at)
            && let Some(held) = old.or_else(|| self.candidates.get(path)?.contract.clone())
        {
            self.served.insert(path.clone(), Arc::clone(&held));
            self.holds.push((held, Hold::Broken));
        }
        self.after.withheld_at.insert(path.clone(), withheld_at);
    }
}
