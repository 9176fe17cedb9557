//! Turns the files, or the active release, into a generation.
//!
//! A load never fails as a whole and never waits long for an engine, so that whatever takes access
//! away takes effect. `configuration`, `company`, `versions` and `selectors` decide what an error
//! withholds. `database` has the steps that are taken for each database.

mod database;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pactgate_engines::connect::OpenEmbedded;
use pactgate_engines::options::EngineConfig;
use policy_compiler::Policy;
use tokio::time::Instant;

use super::arrivals::{Arrivals, Change};
use super::company::CompanyVersion;
use super::configuration::Configuration;
use super::contracts::ContractFiles;
use super::files::{contract_files, policy_files};
use super::moment::{GRACE, Moment};
use super::policy_files::PolicyFiles;
use super::release::{self, Release};
use super::selectors::Selectors;
use super::surveyor::{RETRY, Surveyor};
use super::versions::Versions;
use super::{Generation, LoadError, ReleaseError, Report};
use crate::audit::{ReleaseMark, Stored};
use crate::config::Config;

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
    policy_files: PolicyFiles,
    company: CompanyVersion,
    selectors: Selectors,
    surveyors: HashMap<String, Surveyor>,
    /// Each database's versions. They outlast its being withheld, so that it comes back as it was.
    versions: HashMap<String, Versions>,
    /// Each database's last policy, most of which the next can reuse.
    policies: HashMap<String, Arc<Policy>>,
    next_load: Option<Instant>,
    /// The audit's store, if the first load is to put the contracts there while it waits.
    store: Option<Stored>,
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
            policy_files: PolicyFiles::default(),
            company: CompanyVersion::default(),
            selectors: Selectors::default(),
            surveyors: HashMap::new(),
            versions: HashMap::new(),
            policies: HashMap::new(),
            next_load: None,
            store: None,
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
        Self::new(config, open_embedded).first_load().await
    }

    /// As [`Loader::start_serving`], for a generation that the configuration's audit will record.
    pub async fn start_audited(
        config: Config,
        open_embedded: OpenEmbedded,
    ) -> Result<(Self, Generation, Report), LoadError> {
        let store = Some(Stored::of(&config));
        Self { store, ..Self::new(config, open_embedded) }.first_load().await
    }

    async fn first_load(mut self) -> Result<(Self, Generation, Report), LoadError> {
        self.look();
        let (generation, report) = self.load(Moment::new(Instant::now(), true)).await;
        if report.problems.len() > report.engines_down {
            return Err(LoadError::Unreachable(report.problems));
        }
        Ok((self, generation, report))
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
        let mut roots = Vec::from_iter(roots);
        let mut paths = contract_files(&roots, &[]).0;
        // Policy files are listed apart, since a folder of contracts can spell their paths
        // otherwise.
        if !self.in_force.review.required {
            let (files, problems) = policy_files(&written.policies, &written.path);
            // Taking a stray file or a dangling link away mends the policy.
            let strays = problems.into_iter().map(|problem| problem.path);
            paths.extend(files.into_iter().chain(strays.filter(|path| !path.is_dir())));
            roots.extend(written.policies.iter().cloned());
        }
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

        self.choose_company(&mut moment, &mut report);

        // Every engine is asked before any is waited for.
        let mut asked = Vec::new();
        for (name, configured) in &config.databases {
            let candidates = self.candidates(name, configured, &moment, &mut report);
            let written =
                self.contracts(configured, database::written(&candidates).cloned().collect());
            self.selectors.note(name, written.clone(), written.clone());
            match self.ask(name, configured, &candidates, &moment) {
                Ok(has_started) => asked.push((name, candidates, written, has_started)),
                Err(problem) => report.problems.push(format!("database `{name}`: {problem}")),
            }
        }
        let storing = self.store.take().map(|store| {
            let written = asked.iter().flat_map(|(_, _, written, _)| &written.contracts);
            let contracts = Vec::from_iter(written.cloned());
            tokio::task::spawn_blocking(move || {
                store.write_ahead(contracts.iter().map(|contract| contract.source.text()))
            })
        });
        let started = Instant::now();
        let mut compiled = Vec::new();
        for (name, candidates, written, has_started) in asked {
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
            if let Some((served, policy)) =
                self.compile(name, (&candidates, &written), &mut moment, &mut report)
            {
                self.selectors.note(name, written, served.clone());
                compiled.push((name, served, policy));
            }
        }
        self.check_selectors(&mut report);
        let loaded = compiled
            .into_iter()
            .filter_map(|(name, served, policy)| {
                Some((name.clone(), self.database(name, served, policy)?))
            })
            .collect();
        if !report.problems.is_empty() {
            moment.load_by(moment.now + RETRY);
        }
        self.generations += 1;
        self.next_load = moment.next_load;
        let mark = self
            .release
            .as_ref()
            .and_then(|(release, chain)| ReleaseMark::of(&release.digest, chain));
        let company = &self.company.in_force;
        let generation =
            Generation::new(self.generations, config, company, loaded, mark, self.open_embedded);
        report.withheld = generation.withheld();
        if let Some(storing) = storing {
            // The audit writes whatever is still missing, and reports if it cannot.
            let _ = storing.await;
        }
        (generation, report.sorted())
    }

    /// Puts in force the release's policy files, or else what may be served of the configured ones.
    fn choose_company(&mut self, moment: &mut Moment, report: &mut Report) {
        if let Some((release, _)) = &self.release {
            self.company = CompanyVersion::of(release.offline.company.clone());
        } else if !self.in_force.review.required {
            // As written, since what a change of `policies` gives is held back here.
            let source = (self.configuration.written.as_ref(), self.configuration.is_whole(moment));
            let written = self.policy_files.read(source, (&self.arrivals, &mut *moment), report);
            self.company.choose(written, moment, report);
        }
    }

    /// Reports the company's selectors that match in no database, whether it is served or not.
    fn check_selectors(&mut self, report: &mut Report) {
        let config = &self.in_force;
        let written = &self.configuration.written;
        let released = self.release.as_ref().map(|(release, _)| &release.offline.databases);
        let named: BTreeSet<&String> = match released {
            Some(databases) => databases.keys().collect(),
            None => written.databases.keys().chain(&written.withheld.databases).collect(),
        };
        self.selectors.retain(|name| named.contains(name));
        let mut absent = Vec::new();
        for name in named.into_iter().filter(|name| !config.databases.contains_key(*name)) {
            match released.and_then(|databases| databases.get(name)) {
                Some(database) => self.selectors.note(name, database.clone(), database.clone()),
                None => absent.push(name),
            }
        }
        let found = self.selectors.check(&self.company.in_force, config, &absent);
        // A release is served whole, less what is wrong in it.
        if released.is_some() { report.unavailable.extend(found) } else { report.add(found) }
    }
}
