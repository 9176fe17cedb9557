//! Turns the files, or the active release, into a generation.
//!
//! A load never fails as a whole and never waits long for an engine, so that whatever takes access
//! away takes effect. `configuration` and `versions` decide what an error withholds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_engines::EngineError;
use pactgate_engines::connect::OpenEmbedded;
use pactgate_engines::options::EngineConfig;
use policy_compiler::{Policy, Settings};
use tokio::time::Instant;

use super::arrivals::{Arrivals, Change};
use super::configuration::Configuration;
use super::contracts::{Candidate, Candidates, ContractFiles};
use super::files::contract_files;
use super::moment::{GRACE, Moment};
use super::release::{self, Release};
use super::surveyor::{self, RETRY, Surveyor};
use super::versions::{Chosen, Versions};
use super::{Database, Generation, LoadError, ReleaseError, Report, key};
use crate::audit::ReleaseMark;
use crate::config::{self, Config};

/// How long a reload waits for an engine before it goes on with the tables last seen.
const SURVEY_TIMEOUT: Duration = Duration::from_millis(500);

/// Holds what one load leaves for the next.
pub struct Loader {
    open_embedded: OpenEmbedded,
    configuration: Configuration,
    /// The configuration in force, which a release can change.
    in_force: Arc<Config>,
    /// The last release that could be trusted, if one is required, and its history's digests.
    release: Option<(Arc<Release>, Vec<String>)>,
    /// While the active release cannot be trusted, when the last one stops being served.
    release_withheld_at: Option<Instant>,
    generations: u64,
    arrivals: Arrivals,
    files: ContractFiles,
    surveyors: HashMap<String, Surveyor>,
    /// Each database's versions. They outlast its being withheld, so that it comes back as it was.
    versions: HashMap<String, Versions>,
    /// Each database's last policy, most of which the next can reuse.
    policies: HashMap<String, Arc<Policy>>,
    next_load: Option<Instant>,
}

impl Loader {
    fn new(config: Config, open_embedded: OpenEmbedded) -> Self {
        let configuration = Configuration::new(config, Instant::now());
        Self {
            open_embedded,
            in_force: Arc::clone(&configuration.written),
            configuration,
            release: None,
            release_withheld_at: None,
            generations: 0,
            arrivals: Arrivals::default(),
            files: ContractFiles::default(),
            surveyors: HashMap::new(),
            versions: HashMap::new(),
            policies: HashMap::new(),
            next_load: None,
        }
    }

    /// Loads a release that is not active yet.
    pub async fn trial(
        config: Config,
        release: Release,
        open_embedded: OpenEmbedded,
    ) -> (Generation, Report) {
        let mut loader = Self::new(config, open_embedded);
        let mut report = Report::default();
        loader.release = Some((Arc::new(release), Vec::new()));
        loader.apply_release(Arc::clone(&loader.in_force), &mut report);
        loader.load_databases(report, Moment::new(Instant::now(), true)).await
    }

    /// The first load. Whatever cannot be reached is an error; mistakes in contracts are in the
    /// report.
    pub async fn start(
        config: Config,
        open_embedded: OpenEmbedded,
    ) -> Result<(Self, Generation, Report), LoadError> {
        let loaded = Self::start_serving(config, open_embedded).await?;
        match loaded.2.problems.first() {
            Some(problem) => Err(LoadError::Unreachable(vec![problem.clone()])),
            None => Ok(loaded),
        }
    }

    /// As [`Loader::start`], but a database whose engine does not answer is only left out.
    pub async fn start_serving(
        config: Config,
        open_embedded: OpenEmbedded,
    ) -> Result<(Self, Generation, Report), LoadError> {
        let mut loader = Self::new(config, open_embedded);
        loader.look();
        let (generation, report) = loader.load(Moment::new(Instant::now(), true)).await;
        if report.problems.len() > report.engines_down {
            return Err(LoadError::Unreachable(report.problems));
        }
        Ok((loader, generation, report))
    }

    pub(crate) async fn reload(&mut self, moment: Moment) -> (Generation, Report) {
        self.configuration.read(&self.arrivals, &moment);
        self.load(moment).await
    }

    /// Looks at every file that a load would read.
    pub(crate) fn look(&mut self) -> Change {
        let written = Arc::clone(&self.configuration.written);
        let configs = || [&written, &self.in_force].into_iter();
        let mut roots: BTreeSet<PathBuf> = BTreeSet::new();
        for config in configs().filter(|config| !config.review.required) {
            roots.extend(
                config.databases.values().flat_map(|database| &database.contracts).cloned(),
            );
        }
        let roots = Vec::from_iter(roots);
        let mut paths = contract_files(&roots).0;
        if configs().any(|config| config.review.required) {
            paths.extend(release::watched(&self.in_force));
        }
        let Config { path, users_from, tls, .. } = written.as_ref();
        let certificates =
            tls.iter().flat_map(|tls| [&tls.cert, &tls.key].into_iter().chain(&tls.client_ca));
        paths.extend(certificates.chain(users_from).chain([path]).cloned());
        self.arrivals.look(paths, &roots)
    }

    /// Whether a load is due though no file has changed.
    pub(super) fn is_due(&self, now: Instant) -> bool {
        self.next_load.is_some_and(|time| time <= now)
            || self.surveyors.values().any(Surveyor::has_news)
    }

    pub(crate) fn awaits_engine(&self) -> bool {
        self.surveyors.values().any(|surveyor| surveyor.is_running() || surveyor.has_news())
    }

    async fn load(&mut self, mut moment: Moment) -> (Generation, Report) {
        let mut report = Report::default();
        let mut config = self.configuration.in_force(&mut moment, &mut report);
        let seen = self.release.as_ref().map_or(&[][..], |(_, chain)| chain);
        let withheld_at = self.release_withheld_at.take();
        match config.review.required.then(|| release::active(&config, seen)) {
            None => self.release = None,
            Some(Ok((release, chain))) => self.release = Some((Arc::new(release), chain)),
            // The release in force is known to be later than all that is left.
            Some(Err(error @ (ReleaseError::BehindProcess | ReleaseError::BehindAudit { .. }))) => {
                report.problems.push(error.to_string())
            }
            Some(Err(error)) => {
                report.problems.push(error.to_string());
                let time =
                    self.release_withheld_at.insert(withheld_at.unwrap_or(moment.now + GRACE));
                if moment.has_come(time) {
                    let Config { databases, withheld, .. } = Arc::make_mut(&mut config);
                    withheld.databases.extend(std::mem::take(databases).into_keys());
                }
            }
        }
        self.apply_release(config, &mut report);
        self.load_databases(report, moment).await
    }

    fn apply_release(&mut self, config: Arc<Config>, report: &mut Report) {
        self.in_force = match &self.release {
            Some((release, _)) => {
                Arc::new(release.applied_to(&config, Some(&self.in_force), report))
            }
            None if config.review.required => {
                Arc::new(Config { databases: BTreeMap::new(), ..Config::clone(&config) })
            }
            None => config,
        };
    }

    async fn load_databases(
        &mut self,
        mut report: Report,
        mut moment: Moment,
    ) -> (Generation, Report) {
        let config = Arc::clone(&self.in_force);
        self.files.begin(config.limits.contract);
        let is_kept = |name: &String| {
            config.databases.contains_key(name) || config.withheld.databases.contains(name)
        };
        self.versions.retain(|name, _| is_kept(name));
        self.surveyors.retain(|name, _| config.databases.contains_key(name));
        self.policies.retain(|name, _| config.databases.contains_key(name));

        // Every engine is asked before any is waited for.
        let mut asked = Vec::new();
        for (name, configured) in &config.databases {
            match self.ask(name, configured, &moment, &mut report) {
                Ok((candidates, has_started)) => asked.push((name, candidates, has_started)),
                Err(problem) => report.problems.push(format!("database `{name}`: {problem}")),
            }
        }
        let started = Instant::now();
        let mut loaded = HashMap::new();
        for (name, candidates, has_started) in asked {
            let Some(surveyor) = self.surveyors.get_mut(name) else { continue };
            let deadline = if has_started { started + SURVEY_TIMEOUT } else { started };
            surveyor.collect((self.generations > 0).then_some(deadline), &moment).await;
            if let Some((problem, retry)) = &surveyor.failure {
                let is_remote =
                    !matches!(surveyor.configured.engine, EngineConfig::Embedded { .. });
                report.engines_down += usize::from(is_remote);
                report.problems.push(format!("database `{name}`: {problem}"));
                if !surveyor.is_running() {
                    moment.load_by(*retry);
                }
            }
            loaded.extend(
                self.compile(name, &candidates, &mut moment, &mut report)
                    .map(|database| (name.clone(), database)),
            );
        }
        if !report.problems.is_empty() {
            moment.load_by(moment.now + RETRY);
        }
        self.generations += 1;
        self.next_load = moment.next_load;
        let mark = self
            .release
            .as_ref()
            .and_then(|(release, chain)| ReleaseMark::of(&release.digest, chain));
        let generation =
            Generation::new(self.generations, config, loaded, mark, self.open_embedded);
        report.withheld = generation.withheld();
        (generation, report.sorted())
    }

    /// Reads a database's contracts, and asks its engine about them if need be.
    fn ask(
        &mut self,
        name: &str,
        configured: &config::Database,
        moment: &Moment,
        report: &mut Report,
    ) -> Result<(Candidates, bool), EngineError> {
        let before = self.surveyors.remove(name);
        if before.as_ref().is_none_or(|before| before.configured.engine != configured.engine) {
            self.policies.remove(name);
        }
        let is_new_place = match &before {
            Some(before) => before.configured.contracts != configured.contracts,
            None => !self.versions.contains_key(name),
        };
        let candidates = match &self.release {
            Some((release, _)) => {
                let released = release
                    .offline
                    .databases
                    .get(name)
                    .into_iter()
                    .flat_map(|database| &database.contracts);
                let candidate = |contract: &Arc<Contract>| Candidate {
                    contract: Some(Arc::clone(contract)),
                    is_sound: true,
                    whole_at: moment.now,
                    is_fresh: false,
                };
                released.map(|contract| (contract.file().into(), candidate(contract))).collect()
            }
            None => {
                let source = (self.in_force.as_ref(), configured.contracts.as_slice());
                self.files.candidates(source, is_new_place, (&self.arrivals, moment), report)
            }
        };
        let written = || candidates.values().filter_map(|candidate| candidate.contract.as_ref());
        written().for_each(|contract| report.list(contract, Some(name)));
        let settings = self.settings(name, configured, &candidates);
        let requests = |contracts: Vec<&Arc<Contract>>| {
            Policy::requests(&Vec::from_iter(contracts.into_iter().cloned()), &settings)
        };
        let earlier = self.versions.entry(name.to_owned()).or_default().good();
        let is_replaced = |old: &&Arc<Contract>| {
            let now = candidates
                .get(std::path::Path::new(old.file()))
                .and_then(|candidate| candidate.contract.as_ref());
            now.is_none_or(|now| !Arc::ptr_eq(now, old))
        };
        let wanted = requests(written().chain(earlier.filter(is_replaced)).collect());
        let fresh = candidates.values().filter(|candidate| candidate.is_fresh);
        let fresh = requests(fresh.filter_map(|candidate| candidate.contract.as_ref()).collect());
        let mut surveyor = Surveyor::new(configured, before, self.open_embedded)?;
        let has_started = surveyor.ask(wanted, fresh, moment);
        self.surveyors.insert(name.to_owned(), surveyor);
        Ok((candidates, has_started))
    }

    /// Compiles a database's policy. `None` while its engine has never answered.
    fn compile(
        &mut self,
        name: &str,
        candidates: &Candidates,
        moment: &mut Moment,
        report: &mut Report,
    ) -> Option<Arc<Database>> {
        let Surveyor { connected, configured, survey, .. } = self.surveyors.get(name)?;
        let survey = survey.as_ref()?;
        let mut settings = self.settings(name, configured, candidates);
        let versions = self.versions.get_mut(name)?;
        let written: Vec<_> =
            candidates.values().filter_map(|candidate| candidate.contract.clone()).collect();
        let needs_key = written
            .iter()
            .chain(versions.good())
            .any(|contract| contract.is_served() && contract.needs_key());
        let key = settings.mask_key.as_deref().filter(|_| needs_key);
        settings.key_channel = key::channel(connected.engine.as_ref(), survey, configured, key);
        settings.dialect = Some(survey.dialect.clone());
        settings.version = format!(
            "PostgreSQL {} (Pactgate {})",
            survey.server_version,
            env!("CARGO_PKG_VERSION")
        );
        let earlier = self.policies.get(name);
        let table = surveyor::lookup(survey);
        let compile = |contracts: &[Arc<Contract>]| match earlier {
            Some(earlier) => earlier.recompile(contracts, settings.clone(), &table),
            None => Policy::compile(contracts, settings.clone(), &table),
        };
        let Chosen { contracts, compiled } = if self.release.is_some() {
            // A release is served whole and never mixed with another. What is wrong in it is
            // withheld.
            let mut compiled = compile(&written);
            let (errors, warnings) = std::mem::take(&mut compiled.diagnostics)
                .into_iter()
                .partition(Diagnostic::is_error);
            report.unavailable.extend::<Vec<_>>(errors);
            report.add(warnings);
            *versions = Versions::default();
            Chosen { contracts: written, compiled }
        } else {
            versions.choose(candidates, compile, moment, report)
        };
        report.unavailable.extend(compiled.unavailable);
        report.judge(name, compiled.portability);
        let database = Database::new(
            connected.clone(),
            survey.clone(),
            &configured.schema,
            Arc::clone(&compiled.policy),
            contracts,
        );
        self.policies.insert(name.to_owned(), compiled.policy);
        Some(Arc::new(database))
    }

    fn settings(
        &self,
        name: &str,
        configured: &config::Database,
        candidates: &Candidates,
    ) -> Settings {
        let mut settings = Settings::new(name);
        let config = &self.in_force;
        settings.schema.clone_from(&configured.schema);
        settings.catalog.clone_from(&configured.catalog);
        settings.pin.clone_from(&configured.pin);
        settings.tagged.clone_from(&configured.tagged);
        settings.accept_review = configured.accept_review.iter().cloned().collect();
        settings.server.clone_from(&configured.server);
        settings.attributes = Some(config.attributes.clone());
        settings.roles = config.roles.as_ref().map(|roles| roles.iter().cloned().collect());
        if let Some(listed) = settings.roles.as_mut().filter(|_| self.release.is_some()) {
            listed.extend(harmless_roles(candidates));
        }
        settings.held_roles =
            Some(config.users.values().flat_map(|user| user.roles.iter().cloned()).collect());
        settings.mask_key = config.mask_key.as_ref().map(|key| key.expose().as_bytes().to_vec());
        settings
    }
}

/// The roles that no restriction is on. A release may name one that `roles` has dropped since.
fn harmless_roles(candidates: &Candidates) -> BTreeSet<String> {
    let rules = || {
        candidates
            .values()
            .flat_map(|candidate| &candidate.contract)
            .flat_map(|contract| contract.rules())
    };
    let named = rules().flat_map(|rule| rule.roles.iter().chain(&rule.except_roles));
    let named: BTreeSet<String> = named.map(|role| role.value.clone()).collect();
    &named - &rules().flat_map(|rule| rule.restricted_roles()).map(|role| role.value).collect()
}
