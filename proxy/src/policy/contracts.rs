//! Reads contract files, and remembers each one's text and when that will count as whole.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pactgate_contract::company::PolicyFile;
use pactgate_contract::document::{Diagnostic, DocumentLimits, Findings, Span};
use pactgate_contract::odcs::Contract;
use pactgate_sql::parallel;
use tokio::time::Instant;

use super::arrivals::Arrivals;
use super::files::{self, Stamp, contracts_in};
use super::moment::Moment;
use super::{Report, Unreadable};
use crate::config::Config;

type Parsed = (Option<Arc<Contract>>, Vec<Diagnostic>);

/// One database's contracts as the files have them.
pub(super) type Candidates = BTreeMap<PathBuf, Candidate>;

pub(super) struct Candidate {
    /// The contract less its broken parts, or `None` if nothing of it could be read.
    pub contract: Option<Arc<Contract>>,
    pub is_sound: bool,
    pub whole_at: Instant,
    /// Whether this load found its file changed.
    pub is_fresh: bool,
}

#[derive(Default)]
pub(super) struct ContractFiles {
    read: HashMap<PathBuf, ContractFile>,
    /// The files of the load before, until this one has come to them.
    earlier: HashMap<PathBuf, ContractFile>,
    limits: Option<DocumentLimits>,
}

struct ContractFile {
    stamp: Option<Stamp>,
    parsed: Result<Parsed, Unreadable>,
    whole_at: Instant,
    is_fresh: bool,
}

pub(super) fn read_contract(path: &Path, limits: DocumentLimits) -> Result<Parsed, Unreadable> {
    let bytes = files::read(path, limits.size)
        .map_err(|error| Unreadable { path: path.to_owned(), error })?;
    let (contract, mut diagnostics) =
        Contract::read_within(&path.display().to_string(), &bytes, limits);
    if let Some(policy) = contract.as_ref().filter(|read| PolicyFile::is_mistaken_for(read)) {
        let mut found = Findings::new(policy.source());
        let message = "this is a policy file, and its rules are not enforced";
        found.error(Span::default(), message, "name it under `policies` in the configuration");
        diagnostics = found.finish();
    }
    Ok((contract.map(Arc::new), diagnostics))
}

impl ContractFile {
    fn contract(&self) -> Option<&Arc<Contract>> {
        self.parsed.as_ref().ok()?.0.as_ref()
    }
}

impl ContractFiles {
    /// Starts a load. A file that it does not come to is forgotten.
    pub fn begin(&mut self, limits: DocumentLimits) {
        self.earlier = std::mem::take(&mut self.read);
        if self.limits.replace(limits) != Some(limits) {
            self.earlier.values_mut().for_each(|read| read.stamp = None);
        }
    }

    /// Reads one database's contracts. `is_new_place` says that `roots` have changed, so that a
    /// file which was not known before has only now been named, not written.
    pub fn candidates(
        &mut self,
        (config, roots): (&Config, &[PathBuf]),
        is_new_place: bool,
        threads: usize,
        (arrivals, moment): (&Arrivals, &Moment),
        report: &mut Report,
    ) -> Candidates {
        let (paths, problems) = contracts_in(roots, config);
        report.problems.extend(problems.iter().map(ToString::to_string));
        let load = |path: &Path, earlier: Option<ContractFile>| {
            refreshed(path, files::stamp(path), earlier, config.limits.contract, moment)
        };
        let is_new =
            |path: &&PathBuf| !self.read.contains_key(*path) && !self.earlier.contains_key(*path);
        // On one thread, nothing is gained by reading ahead.
        let new = if threads > 1 { paths.iter().filter(is_new).collect() } else { Vec::new() };
        let read_new = |(): &mut (), path: &PathBuf| (path.clone(), load(path, None));
        let mut ahead: HashMap<PathBuf, ContractFile> =
            parallel::map(new, threads, || (), read_new).into_iter().collect();
        let mut candidates = Candidates::new();
        for path in paths {
            let read = self.read.entry(path.clone()).or_insert_with(|| {
                let earlier = self.earlier.remove(&path);
                let is_named = is_new_place && earlier.is_none();
                let mut read = ahead.remove(&path).unwrap_or_else(|| load(&path, earlier));
                if read.whole_at > moment.now
                    && (moment.is_ordered
                        || is_named
                        || read.stamp == files::stamp(&path) && arrivals.is_whole(&path))
                {
                    read.whole_at = moment.now;
                }
                read
            });
            let is_sound = match &read.parsed {
                Ok((contract, diagnostics)) => {
                    report.add(diagnostics.clone());
                    contract.is_some() && !diagnostics.iter().any(Diagnostic::is_error)
                }
                Err(problem) => {
                    report.problems.push(problem.to_string());
                    false
                }
            };
            let contract = read.contract().cloned();
            candidates.insert(
                path,
                Candidate { contract, is_sound, whole_at: read.whole_at, is_fresh: read.is_fresh },
            );
        }
        candidates
    }
}

fn refreshed(
    path: &Path,
    stamp: Option<Stamp>,
    earlier: Option<ContractFile>,
    limits: DocumentLimits,
    moment: &Moment,
) -> ContractFile {
    let earlier = match earlier {
        Some(read) if read.stamp == stamp && read.parsed.is_ok() => {
            return ContractFile { is_fresh: false, ..read };
        }
        other => other,
    };
    let read = ContractFile {
        stamp,
        parsed: read_contract(path, limits),
        whole_at: moment.whole_at(false),
        is_fresh: true,
    };
    // A file that was only touched has been still all along.
    let is_same = |earlier: &ContractFile| {
        earlier
            .contract()
            .zip(read.contract())
            .is_some_and(|(one, other)| one.text() == other.text())
    };
    match earlier.filter(is_same) {
        Some(earlier) => ContractFile { stamp, is_fresh: true, ..earlier },
        None => read,
    }
}
