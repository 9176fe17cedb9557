//! Turns a configuration and its files into a generation, remembering the last good version of each.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use policy_compiler::document::DocumentLimits;
use policy_compiler::{
    Compiled, Contract, Diagnostic, Policy, Portability, Settings, Support, TableRequest,
};

use super::files::{self, Stamp, contract_files};
use super::{Database, Generation, RewriteCache};
use crate::config::{self, Config, ConfigError};
use crate::engine::{self, Survey};

type Parsed = (Option<Arc<Contract>>, Vec<Diagnostic>);
type Contracts = BTreeMap<PathBuf, Arc<Contract>>;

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

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Unreachable(String),
}

pub struct Loader {
    config: Arc<Config>,
    generations: u64,
    /// Whether the last load could not reach something, and should be tried again.
    pub(super) is_incomplete: bool,
    parsed: HashMap<PathBuf, (Option<Stamp>, Parsed)>,
    /// What each database is serving, with the configuration that it was loaded under.
    loaded: HashMap<String, (config::Database, Arc<Database>, Contracts)>,
    /// The files as they were just before they were last read.
    pub(super) stamps: Vec<(PathBuf, Option<Stamp>)>,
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

    fn add(&mut self, diagnostics: Vec<Diagnostic>) {
        self.diagnostics.extend(diagnostics);
    }

    /// Databases that share contracts find the same things.
    fn sorted(mut self) -> Self {
        for found in [&mut self.diagnostics, &mut self.unavailable] {
            let key = |d: &Diagnostic| (d.source.name().to_owned(), d.span, d.message.clone());
            found.sort_by_cached_key(key);
            found.dedup_by_key(|diagnostic| key(diagnostic));
        }
        self
    }

    fn judge(&mut self, database: &str, verdicts: Vec<Portability>) {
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

    fn list(&mut self, contract: &Contract, database: Option<&str>) {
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

fn read_contract(path: &Path, limits: DocumentLimits) -> Result<Parsed, String> {
    let bytes = files::read(path, limits.size)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let (contract, diagnostics) =
        Contract::read_within(&path.display().to_string(), &bytes, limits);
    Ok((contract.map(Arc::new), diagnostics))
}

impl Loader {
    /// The first load. Whatever cannot be reached is an error; mistakes in contracts are in the report.
    pub async fn start(config: Config) -> Result<(Self, Generation, Report), LoadError> {
        let loaded = Self::start_serving(config).await?;
        loaded
            .2
            .problems
            .first()
            .map(|problem| Err(LoadError::Unreachable(problem.clone())))
            .unwrap_or(Ok(loaded))
    }

    /// As [`Loader::start`], but a database whose engine does not answer is only left out.
    pub async fn start_serving(config: Config) -> Result<(Self, Generation, Report), LoadError> {
        let mut loader = Self {
            config: Arc::new(config),
            generations: 0,
            is_incomplete: false,
            parsed: HashMap::new(),
            loaded: HashMap::new(),
            stamps: Vec::new(),
        };
        loader.stamps = loader.look();
        let (generation, report) = loader.load(Report::default()).await;
        if report.problems.len() > report.engines_down {
            return Err(LoadError::Unreachable(report.problems.join("\n")));
        }
        Ok((loader, generation, report))
    }

    /// Reads everything again. What is broken keeps its last good version.
    pub(super) async fn reload(&mut self) -> (Generation, Report) {
        let mut report = Report::default();
        self.stamps = self.look();
        match Config::load(&self.config.path) {
            Ok(config) => {
                let fixed = |it: &Config| {
                    (it.listen, it.http, it.tls.is_some(), it.state.clone(), it.audit.clone())
                };
                if fixed(&config) != fixed(&self.config) {
                    tracing::warn!(
                        "a change of `listen`, `http`, `state` or `audit`, or turning `tls` on or off, takes effect at the next start"
                    );
                }
                if config.limits.contract != self.config.limits.contract {
                    self.parsed.clear();
                }
                self.config = Arc::new(config);
            }
            Err(ConfigError::Invalid(diagnostics)) => report.add(diagnostics),
            Err(ConfigError::Unreadable { path, source }) => {
                report.problems.push(format!("cannot read {}: {source}", path.display()))
            }
        }
        self.load(report).await
    }

    /// The state of every file that a load would read.
    pub(super) fn look(&self) -> Vec<(PathBuf, Option<Stamp>)> {
        let roots: Vec<PathBuf> = self
            .config
            .databases
            .values()
            .flat_map(|database| database.contracts.clone())
            .collect();
        let Config { path, users_from, tls, .. } = self.config.as_ref();
        let certificates =
            tls.iter().flat_map(|tls| [&tls.cert, &tls.key].into_iter().chain(&tls.client_ca));
        let paths = contract_files(&roots)
            .0
            .into_iter()
            .chain(certificates.chain(users_from).chain([path]).cloned());
        paths.map(|path| (path.clone(), files::stamp(&path))).collect()
    }

    async fn load(&mut self, mut report: Report) -> (Generation, Report) {
        let config = Arc::clone(&self.config);
        report.add(config.warnings.clone());
        let mut loaded = HashMap::new();
        for (name, database) in &config.databases {
            match self.database(name, database, &mut report).await {
                Ok((served, contracts)) => drop(
                    loaded.insert(name.clone(), (database.clone(), Arc::new(served), contracts)),
                ),
                Err(problem) => report.problems.push(format!("database `{name}`: {problem}")),
            }
        }
        self.parsed.retain(|path, _| path.exists());
        self.loaded = loaded;
        self.generations += 1;
        let databases = self
            .loaded
            .iter()
            .map(|(name, (_, database, _))| (name.clone(), Arc::clone(database)))
            .collect();
        let kept = super::kept::of(&config, |name| {
            self.loaded
                .get(name)
                .map(|(_, database, contracts)| (database.as_ref(), contracts.values().collect()))
        });
        self.is_incomplete = !report.problems.is_empty();
        let (number, digest) = (self.generations, kept.digest.as_str().into());
        (Generation { number, digest, kept: Some(kept), config, databases }, report.sorted())
    }

    async fn database(
        &mut self,
        name: &str,
        configured: &config::Database,
        report: &mut Report,
    ) -> Result<(Database, Contracts), String> {
        let (read, mut broken) = self.contracts(name, configured, report);
        let before = self.loaded.get(name);
        let same_engine = before
            .filter(|(was, ..)| was.engine == configured.engine)
            .map(|(_, database, _)| database);
        let engine = same_engine.map_or_else(
            || engine::connect(&configured.engine),
            |database| Ok(Arc::clone(&database.engine)),
        )?;
        let last_good = before.map(|(.., contracts)| contracts.clone()).unwrap_or_default();

        let mut settings = self.settings(name, configured);
        let versions: Vec<Arc<Contract>> =
            read.values().chain(last_good.values()).cloned().collect();
        let mut requests = Policy::requests(&versions, &settings);
        let mut asked = std::collections::HashSet::new();
        requests.retain(|request| asked.insert(request.clone()));
        let survey = match (engine.survey(&requests, &configured.allow_functions).await, before) {
            (Ok(survey), _) => survey,
            // A grant that was taken away must not wait for the engine to come back.
            (Err(problem), Some((was, database, _)))
                if same_engine.is_some() && was.allow_functions == configured.allow_functions =>
            {
                report.problems.push(format!("database `{name}`: {problem}"));
                database.survey.clone()
            }
            (Err(problem), _) => {
                let is_remote = !matches!(configured.engine, config::EngineConfig::Embedded { .. });
                report.engines_down += usize::from(is_remote);
                return Err(problem);
            }
        };
        settings.dialect = Some(survey.dialect.clone());
        settings.version = format!(
            "PostgreSQL {} (Pactgate {})",
            survey.server_version,
            env!("CARGO_PKG_VERSION")
        );

        // Each round puts the files that it finds broken back to their last good versions.
        let mut contracts = read;
        let compiled = loop {
            let mut compiled = compile(&contracts, &settings, &survey);
            let failed = |path: &&PathBuf| {
                compiled
                    .diagnostics
                    .iter()
                    .any(|d| d.is_error() && Path::new(d.source.name()) == *path)
            };
            broken.extend(contracts.keys().filter(failed).cloned());
            report.add(std::mem::take(&mut compiled.diagnostics));
            let mut reverted = false;
            for path in broken.drain(..) {
                reverted |= match (last_good.get(&path), contracts.get(&path)) {
                    (Some(good), Some(current)) if Arc::ptr_eq(good, current) => false,
                    (Some(good), _) => {
                        contracts.insert(path, Arc::clone(good));
                        true
                    }
                    (None, _) => contracts.remove(&path).is_some(),
                };
            }
            // At the start a broken file is fatal, and errors from leaving it out would only mislead.
            if !reverted || self.generations == 0 {
                break compiled;
            }
        };
        report.unavailable.extend(compiled.unavailable);
        report.judge(name, compiled.portability);
        let (schema, policy) = (configured.schema.clone(), compiled.policy);
        Ok((
            Database {
                engine,
                survey,
                schema,
                policy,
                accesses: Mutex::default(),
                cache: RewriteCache::default(),
            },
            contracts,
        ))
    }

    /// Every contract that could be parsed, and the files that are already known to be broken.
    fn contracts(
        &mut self,
        name: &str,
        configured: &config::Database,
        report: &mut Report,
    ) -> (Contracts, Vec<PathBuf>) {
        let (paths, problems) = contract_files(&configured.contracts);
        report.problems.extend(problems);
        let own = self.config.path.canonicalize().ok();
        let (mut contracts, mut broken) = (Contracts::new(), Vec::new());
        for path in paths.into_iter().filter(|path| path.canonicalize().ok() != own) {
            let stamp = files::stamp(&path);
            if self.parsed.get(&path).is_none_or(|(known, ..)| *known != stamp) {
                match read_contract(&path, self.config.limits.contract) {
                    Ok(parsed) => drop(self.parsed.insert(path.clone(), (stamp, parsed))),
                    Err(problem) => {
                        report.problems.push(problem);
                        broken.push(path);
                        continue;
                    }
                }
            }
            let Some((_, (contract, diagnostics))) = self.parsed.get(&path) else { continue };
            report.add(diagnostics.clone());
            if contract.is_none() || diagnostics.iter().any(Diagnostic::is_error) {
                broken.push(path.clone());
            }
            if let Some(contract) = contract {
                report.list(contract, Some(name));
                contracts.insert(path, Arc::clone(contract));
            }
        }
        (contracts, broken)
    }

    fn settings(&self, name: &str, configured: &config::Database) -> Settings {
        let mut settings = Settings::new(name);
        settings.schema.clone_from(&configured.schema);
        settings.catalog.clone_from(&configured.catalog);
        settings.pin.clone_from(&configured.pin);
        settings.accept_review = configured.accept_review.iter().cloned().collect();
        settings.server.clone_from(&configured.server);
        settings.attributes = Some(self.config.attributes.clone());
        settings.roles = self.config.roles.as_ref().map(|roles| roles.iter().cloned().collect());
        settings.held_roles =
            Some(self.config.users.values().flat_map(|user| user.roles.iter().cloned()).collect());
        settings.mask_key =
            self.config.mask_key.as_ref().map(|key| key.expose().as_bytes().to_vec());
        settings
    }
}

fn compile(contracts: &Contracts, settings: &Settings, survey: &Survey) -> Compiled {
    let table = |request: &TableRequest| {
        survey
            .tables
            .get(request)
            .cloned()
            .unwrap_or_else(|| Err("the engine could not be asked about its table".to_owned()))
    };
    Policy::compile(&contracts.values().cloned().collect::<Vec<_>>(), settings.clone(), &table)
}
