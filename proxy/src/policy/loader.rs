//! Turns a configuration and its files into a generation, remembering the last good version of each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use policy_compiler::document::DocumentLimits;
use policy_compiler::{Compiled, Contract, Diagnostic, Policy, Settings, TableRequest};

use super::files::{self, Stamp, Stamps, contract_files};
use super::{Database, Generation, Report};
use crate::change::release::{self, Frozen};
use crate::config::{self, Config, ConfigError};
use crate::engine::{self, Engine, Survey};

type Parsed = (Option<Arc<Contract>>, Vec<Diagnostic>);
type Contracts = BTreeMap<PathBuf, Arc<Contract>>;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Unreachable(String),
}

#[derive(Clone)]
pub struct Loader {
    /// As its file has it.
    config: Arc<Config>,
    /// As it is in force, which a release can change.
    in_force: Arc<Config>,
    /// Where one is required, the last that could be trusted, and the digests of the history then.
    release: Option<(Arc<Frozen>, Vec<String>)>,
    generations: u64,
    /// Whether the last load could not reach something, and should be tried again.
    pub(super) is_incomplete: bool,
    parsed: HashMap<PathBuf, (Option<Stamp>, Parsed)>,
    /// What each database is serving, with the configuration that it was loaded under.
    loaded: HashMap<String, (config::Database, Arc<Database>, Contracts)>,
    /// The files as they were just before they were last read.
    pub(super) stamps: Stamps,
    /// The files that `config` came from, as they were then.
    config_stamps: Stamps,
}

/// How much a load asks of the engines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Everything,
    /// The tables of the contracts that have changed, and those that were missing.
    Changes,
}

pub(super) fn read_contract(path: &Path, limits: DocumentLimits) -> Result<Parsed, String> {
    let bytes = files::read(path, limits.size)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let (contract, diagnostics) =
        Contract::read_within(&path.display().to_string(), &bytes, limits);
    Ok((contract.map(Arc::new), diagnostics))
}

impl Loader {
    fn new(config: Config) -> Self {
        let config = Arc::new(config);
        Self {
            in_force: Arc::clone(&config),
            config,
            release: None,
            generations: 0,
            is_incomplete: false,
            parsed: HashMap::new(),
            loaded: HashMap::new(),
            stamps: Vec::new(),
            config_stamps: Vec::new(),
        }
    }

    /// Loads a release that is not active yet.
    pub(crate) async fn trial(config: Config, release: Frozen) -> (Generation, Report) {
        let (mut loader, mut report) = (Self::new(config), Report::default());
        loader.release = Some((Arc::new(release), Vec::new()));
        loader.apply_release(&mut report);
        loader.load_databases(report, Depth::Everything).await
    }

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
        let mut loader = Self::new(config);
        loader.stamps = loader.look();
        let (generation, report) = loader.load(Report::default(), Depth::Everything).await;
        if report.problems.len() > report.engines_down {
            return Err(LoadError::Unreachable(report.problems.join("\n")));
        }
        Ok((loader, generation, report))
    }

    /// Reads the files that `stamps` has just seen. What is broken keeps its last good version.
    pub(super) async fn reload(&mut self, stamps: Stamps, depth: Depth) -> (Generation, Report) {
        let mut report = Report::default();
        self.stamps = stamps;
        let Config { path, users_from, .. } = self.config.as_ref();
        let config_stamps = files::stamps(users_from.iter().chain([path]).cloned());
        if depth == Depth::Changes && config_stamps == self.config_stamps {
            return self.load(report, depth).await;
        }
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
                (self.config, self.config_stamps) = (Arc::new(config), config_stamps);
            }
            Err(ConfigError::Invalid(diagnostics)) => report.add(diagnostics),
            Err(ConfigError::Unreadable { path, source }) => {
                report.problems.push(format!("cannot read {}: {source}", path.display()))
            }
        }
        self.load(report, depth).await
    }

    /// The state of every file that a load would read.
    pub(super) fn look(&self) -> Stamps {
        let roots: Vec<PathBuf> = self
            .config
            .databases
            .values()
            .flat_map(|database| database.contracts.clone())
            .collect();
        let contracts = if self.config.review.required {
            release::watched(&self.config)
        } else {
            contract_files(&roots).0
        };
        let Config { path, users_from, tls, .. } = self.config.as_ref();
        let certificates =
            tls.iter().flat_map(|tls| [&tls.cert, &tls.key].into_iter().chain(&tls.client_ca));
        let paths =
            contracts.into_iter().chain(certificates.chain(users_from).chain([path]).cloned());
        files::stamps(paths)
    }

    async fn load(&mut self, mut report: Report, depth: Depth) -> (Generation, Report) {
        match self.config.review.required.then(|| release::active(&self.config)) {
            None => self.release = None,
            Some(Ok((_, chain)))
                if self.release.as_ref().is_some_and(|(_, seen)| !chain.starts_with(seen)) =>
            {
                report.problems.push(
                    "the history of releases has lost its last entries, or been rewritten"
                        .to_owned(),
                )
            }
            Some(Ok((release, chain))) => self.release = Some((Arc::new(release), chain)),
            Some(Err(problem)) => report.problems.push(problem),
        }
        self.apply_release(&mut report);
        self.load_databases(report, depth).await
    }

    fn apply_release(&mut self, report: &mut Report) {
        self.in_force = match &self.release {
            Some((release, _)) => {
                let (config, problems) = release.applied_to(&self.config, Some(&self.in_force));
                report.problems.extend(problems);
                Arc::new(config)
            }
            None if self.config.review.required => {
                Arc::new(Config { databases: BTreeMap::new(), ..Config::clone(&self.config) })
            }
            None => Arc::clone(&self.config),
        };
    }

    async fn load_databases(&mut self, mut report: Report, depth: Depth) -> (Generation, Report) {
        let config = Arc::clone(&self.in_force);
        report.add(config.warnings.clone());
        let mut loaded = HashMap::new();
        for (name, database) in &config.databases {
            match self.database(name, database, depth, &mut report).await {
                Ok((served, contracts)) => drop(
                    loaded.insert(name.clone(), (database.clone(), Arc::new(served), contracts)),
                ),
                Err(problem) => report.problems.push(format!("database `{name}`: {problem}")),
            }
        }
        let present: HashSet<_> = self.stamps.iter().map(|(path, _)| path.as_os_str()).collect();
        self.parsed.retain(|path, _| present.contains(path.as_os_str()));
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
        depth: Depth,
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
        let none = Contracts::new();
        // A release is served whole, and never mixed with another.
        let last_good =
            before.filter(|_| self.release.is_none()).map_or(&none, |(.., contracts)| contracts);

        let mut settings = self.settings(name, configured);
        let known = before.filter(|(was, ..)| depth == Depth::Changes && was == configured);
        let known = known.map(|(_, database, _)| &database.survey);
        let surveyed = survey(engine.as_ref(), configured, &settings, [&read, last_good], known);
        let survey = match (surveyed.await, before) {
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
            let mut compiled =
                compile(same_engine.map(|it| &*it.policy), &contracts, &settings, &survey);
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
        Ok((Database::new(engine, survey, &configured.schema, compiled.policy), contracts))
    }

    /// Every contract that could be parsed, and the files that are already known to be broken.
    fn contracts(
        &mut self,
        name: &str,
        configured: &config::Database,
        report: &mut Report,
    ) -> (Contracts, Vec<PathBuf>) {
        if let Some((release, _)) = &self.release {
            let frozen =
                release.standing.databases.get(name).into_iter().flat_map(|it| &it.contracts);
            frozen.clone().for_each(|contract| report.list(contract, Some(name)));
            return (frozen.map(|it| (it.file().into(), Arc::clone(it))).collect(), Vec::new());
        }
        let (paths, problems) = contract_files(&configured.contracts);
        report.problems.extend(problems);
        let own = files::stamp(&self.config.path);
        let is_own = |path: &Path| path.canonicalize().ok() == self.config.path.canonicalize().ok();
        let (mut contracts, mut broken) = (Contracts::new(), Vec::new());
        for (path, stamp) in files::stamps(paths.into_iter()) {
            if stamp == own && is_own(&path) {
                continue;
            }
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
        settings.attributes = Some(self.in_force.attributes.clone());
        settings.roles = self
            .config
            .roles
            .as_ref()
            .filter(|_| self.release.is_none())
            .map(|roles| roles.iter().cloned().collect());
        settings.held_roles = Some(
            self.in_force.users.values().flat_map(|user| user.roles.iter().cloned()).collect(),
        );
        settings.mask_key =
            self.config.mask_key.as_ref().map(|key| key.expose().as_bytes().to_vec());
        settings
    }
}

/// Finds the tables of the contracts as they were just read, and of their last good versions. What
/// is `known` of an unchanged contract's tables is not asked again.
async fn survey(
    engine: &dyn Engine,
    configured: &config::Database,
    settings: &Settings,
    [read, last_good]: [&Contracts; 2],
    known: Option<&Survey>,
) -> Result<Survey, String> {
    let served: HashSet<_> = last_good.values().map(|it| Arc::as_ptr(it).addr()).collect();
    let changed = read.values().filter(|it| !served.contains(&Arc::as_ptr(it).addr()));
    let requests = |contracts: Vec<_>| Policy::requests(&contracts, settings);
    let mut asked: HashSet<TableRequest> =
        requests(changed.cloned().collect()).into_iter().collect();
    let (mut kept, mut schemas) = (HashMap::new(), HashSet::new());
    for request in requests(last_good.values().cloned().collect()) {
        match known.and_then(|survey| survey.tables.get(&request)) {
            Some(found @ Ok(_)) if !asked.contains(&request) => {
                schemas.insert(request.schema.clone());
                kept.insert(request, found.clone());
            }
            _ => drop(asked.insert(request)),
        }
    }
    let asked: Vec<TableRequest> = asked.into_iter().collect();
    let mut survey = engine.survey(&asked, &schemas, &configured.allow_functions).await?;
    if let Some(known) = known {
        survey.keep(kept, known);
    }
    Ok(survey)
}

fn compile(
    earlier: Option<&Policy>,
    contracts: &Contracts,
    settings: &Settings,
    survey: &Survey,
) -> Compiled {
    let table = |request: &TableRequest| {
        survey
            .tables
            .get(request)
            .cloned()
            .unwrap_or_else(|| Err("the engine could not be asked about its table".to_owned()))
    };
    let contracts: Vec<_> = contracts.values().cloned().collect();
    match earlier {
        Some(earlier) => earlier.recompile(&contracts, settings.clone(), &table),
        None => Policy::compile(&contracts, settings.clone(), &table),
    }
}
