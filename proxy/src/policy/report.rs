//! What a load has to tell an operator.

use std::collections::HashMap;
use std::path::PathBuf;

use policy_compiler::document::DocumentLimits;
use policy_compiler::{Contract, Diagnostic, Policy, Portability, Settings, Support};

use super::files::contract_files;
use super::loader::{LoadError, read_contract};

/// What one load found.
#[derive(Debug, Default)]
pub struct Report {
    /// Mistakes in files, and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Datasets that are refused because the engine lacks something.
    pub unavailable: Vec<Diagnostic>,
    /// Files and engines that could not be reached.
    pub problems: Vec<String>,
    /// How many of those are engines that did not answer.
    pub engines_down: usize,
    pub datasets: Vec<Listed>,
}

/// A dataset of any status.
#[derive(Debug, serde::Serialize)]
pub struct Listed {
    pub name: String,
    pub database: Option<String>,
    pub file: String,
    pub contract: Option<String>,
    pub version: Option<String>,
    pub status: Option<String>,
    /// Whether its status is one that is served.
    pub served: bool,
    /// `None` without an engine to judge by.
    pub portability: Option<Support>,
    pub reasons: Vec<String>,
    pub snapshot: Option<i64>,
}

impl Report {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Checks contracts by their own types, with no configuration and no engine.
    pub fn offline(files: &[PathBuf]) -> Result<Self, LoadError> {
        let (paths, problems) = contract_files(files);
        if let Some(problem) = problems.into_iter().next() {
            return Err(LoadError::Unreachable(problem));
        }
        let (mut report, mut contracts) = (Self::default(), Vec::new());
        for path in paths {
            let (contract, diagnostics) =
                read_contract(&path, DocumentLimits::default()).map_err(LoadError::Unreachable)?;
            report.add(diagnostics);
            contracts.extend(contract);
        }
        report.add(
            Policy::compile(&contracts, Settings::new(""), &|_| Err(String::new())).diagnostics,
        );
        contracts.iter().for_each(|contract| report.list(contract, None));
        Ok(report.sorted())
    }

    pub(super) fn add(&mut self, diagnostics: Vec<Diagnostic>) {
        self.diagnostics.extend(diagnostics);
    }

    /// Databases that share contracts find the same things.
    pub(super) fn sorted(mut self) -> Self {
        for found in [&mut self.diagnostics, &mut self.unavailable] {
            let key = |d: &Diagnostic| (d.source.name().to_owned(), d.span, d.message.clone());
            found.sort_by_cached_key(key);
            found.dedup_by_key(|diagnostic| key(diagnostic));
        }
        self
    }

    pub(super) fn judge(&mut self, database: &str, verdicts: Vec<Portability>) {
        let mut verdicts: HashMap<_, _> =
            verdicts.into_iter().map(|it| ((it.file.clone(), it.name.clone()), it)).collect();
        for listed in self.datasets.iter_mut().filter(|it| it.database.as_deref() == Some(database))
        {
            if let Some(verdict) = verdicts.remove(&(listed.file.clone(), listed.name.clone())) {
                (listed.portability, listed.reasons, listed.snapshot) =
                    (Some(verdict.support), verdict.reasons, verdict.snapshot);
            }
        }
    }

    pub(super) fn list(&mut self, contract: &Contract, database: Option<&str>) {
        self.datasets.extend(contract.dataset_names().map(|name| Listed {
            name: name.to_owned(),
            database: database.map(str::to_owned),
            file: contract.file().to_owned(),
            contract: contract.id().map(str::to_owned),
            version: contract.version().map(str::to_owned),
            status: contract.status().map(str::to_owned),
            served: contract.is_served(),
            portability: None,
            reasons: Vec::new(),
            snapshot: None,
        }));
    }
}
