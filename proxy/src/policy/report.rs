//! What a load has to tell an operator.

use std::collections::HashMap;
use std::sync::Arc;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use policy_compiler::{Portability, Support};

use crate::config::{Config, ConfigError, Withheld};

/// The most withheld users, or datasets, that are named. One slip in a file can withhold all.
const MAX_NAMED: usize = 100;

/// What one load found.
#[derive(Debug, Default)]
pub struct Report {
    /// Mistakes in files, and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Mistakes that only withhold a dataset, a user or a database.
    pub unavailable: Vec<Diagnostic>,
    /// A line for each file, release or engine that could not be reached.
    pub problems: Vec<String>,
    /// How many of those are engines that did not answer.
    pub engines_down: usize,
    pub datasets: Vec<Listed>,
    /// What is waiting, or is not in force for a reason outside any one file.
    pub notes: Vec<String>,
    pub withheld: Vec<WithheldDataset>,
    /// Whether the configuration has an error.
    has_configuration_errors: bool,
}

/// A dataset that nobody gets.
#[derive(Clone, Debug)]
pub struct WithheldDataset {
    pub database: String,
    /// As `schema.name`.
    pub dataset: String,
    pub reason: String,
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

    /// The report on files that could not be used at all.
    pub fn of_mistakes(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, ..Self::default() }
    }

    /// Whether every file could be used and every engine reached.
    pub(super) fn is_clean(&self) -> bool {
        !self.has_errors() && self.problems.is_empty() && !self.has_configuration_errors
    }

    /// One line for each finding. A name from a file cannot start a line of its own.
    pub fn log(&self) {
        let line = |text: &dyn std::fmt::Display| text.to_string().replace(char::is_control, " ");
        for diagnostic in self.diagnostics.iter().chain(&self.unavailable) {
            match diagnostic.is_error() {
                true => tracing::error!("{}", line(diagnostic)),
                false => tracing::warn!("{}", line(diagnostic)),
            }
        }
        self.problems.iter().for_each(|problem| tracing::error!("{}", line(problem)));
        self.notes.iter().for_each(|note| tracing::warn!("{}", line(note)));
        for WithheldDataset { database, dataset, reason } in self.withheld.iter().take(MAX_NAMED) {
            tracing::error!(
                "{}",
                line(&format_args!(
                    "database `{database}`: dataset `{dataset}` is withheld: {reason}"
                ))
            );
        }
        if self.withheld.len() > MAX_NAMED {
            tracing::error!("{} datasets are withheld in all", self.withheld.len());
        }
    }

    pub(super) fn add_configuration(&mut self, config: &Config) {
        for diagnostic in config.diagnostics.iter().cloned() {
            self.has_configuration_errors |= diagnostic.is_error();
            if diagnostic.is_error() { &mut self.unavailable } else { &mut self.diagnostics }
                .push(diagnostic);
        }
        let Withheld { users, databases, directory, .. } = &config.withheld;
        self.notes
            .extend(users.iter().take(MAX_NAMED).map(|name| format!("user `{name}` is withheld")));
        self.notes.extend(databases.iter().map(|name| format!("database `{name}` is withheld")));
        self.notes.extend(
            directory
                .then(|| "the users of `users_from` are withheld unless it is mended".to_owned()),
        );
    }

    pub(super) fn add_unparsed(&mut self, error: &ConfigError) {
        match error {
            ConfigError::Invalid(diagnostics) => self.add(diagnostics.clone()),
            ConfigError::Unreadable { source, .. } => {
                self.problems.push(format!("{error}: {source}"))
            }
        }
        self.notes.push(
            "every user and database is withheld unless the configuration is mended".to_owned(),
        );
    }

    /// The report on contracts that were checked with no engine.
    pub fn offline(contracts: &[Arc<Contract>], diagnostics: Vec<Diagnostic>) -> Self {
        let mut report = Self::of_mistakes(diagnostics);
        contracts.iter().for_each(|contract| report.list(contract, None));
        report.sorted()
    }

    pub(super) fn add(&mut self, diagnostics: Vec<Diagnostic>) {
        self.diagnostics.extend(diagnostics);
    }

    /// Sorts the findings and drops repeats, since databases that share contracts find the same.
    pub(super) fn sorted(mut self) -> Self {
        for found in [&mut self.diagnostics, &mut self.unavailable] {
            let key = |d: &Diagnostic| (d.source.name().to_owned(), d.span, d.message.clone());
            found.sort_by_cached_key(key);
            found.dedup_by_key(|diagnostic| key(diagnostic));
        }
        self
    }

    pub(super) fn judge(&mut self, database: &str, verdicts: Vec<Portability>) {
        let mut verdicts: HashMap<_, _> = verdicts
            .into_iter()
            .map(|verdict| ((verdict.file.clone(), verdict.name.clone()), verdict))
            .collect();
        for listed in
            self.datasets.iter_mut().filter(|listed| listed.database.as_deref() == Some(database))
        {
            if let Some(verdict) = verdicts.remove(&(listed.file.clone(), listed.name.clone())) {
                listed.portability = Some(verdict.support);
                listed.reasons = verdict.reasons;
                listed.snapshot = verdict.snapshot;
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
