//! The steps of a load for one database: read its contracts, ask its engine, and compile.

use std::sync::Arc;

use pactgate_analysis::databases::Contracts;
use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_engines::EngineError;
use policy_compiler::Policy;

use super::Loader;
use crate::config;
use crate::policy::contracts::{Candidate, Candidates};
use crate::policy::moment::Moment;
use crate::policy::surveyor::{self, Surveyor};
use crate::policy::versions::{Chosen, Versions};
use crate::policy::{Database, Report, is_of_unknown_mask, key, settings};

impl Loader {
    /// Some contracts as a database has them, under the company in force.
    pub(super) fn contracts(
        &self,
        configured: &config::Database,
        contracts: Vec<Arc<Contract>>,
    ) -> Contracts {
        Contracts {
            schema: configured.schema.clone(),
            server: configured.server.clone(),
            contracts,
            company: self.company.in_force.clone(),
            ..Contracts::default()
        }
    }

    /// The first load has every core. A reload has one, and leaves the rest to queries.
    fn threads(&self) -> usize {
        if self.generations == 0 { pactgate_engines::threads::cores() } else { 1 }
    }

    /// Reads a database's contracts.
    pub(super) fn candidates(
        &mut self,
        name: &str,
        configured: &config::Database,
        moment: &Moment,
        report: &mut Report,
    ) -> Candidates {
        let is_new_place = match self.surveyors.get(name) {
            Some(before) => before.configured.contracts != configured.contracts,
            None => !self.versions.contains_key(name),
        };
        let candidates: Candidates = match &self.release {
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
                let threads = self.threads();
                self.files.candidates(
                    source,
                    is_new_place,
                    threads,
                    (&self.arrivals, moment),
                    report,
                )
            }
        };
        written(&candidates).for_each(|contract| report.list(contract, Some(name)));
        candidates
    }

    /// Asks a database's engine about its contracts' tables if need be, and gives whether it did.
    pub(super) fn ask(
        &mut self,
        name: &str,
        configured: &config::Database,
        candidates: &Candidates,
        moment: &Moment,
    ) -> Result<bool, EngineError> {
        let before = self.surveyors.remove(name);
        if before.as_ref().is_none_or(|before| before.configured.engine != configured.engine) {
            self.policies.remove(name);
        }
        let settings = settings::of(name, configured, &self.in_force, &self.company.in_force);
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
        let wanted = requests(written(candidates).chain(earlier.filter(is_replaced)).collect());
        let fresh = candidates.values().filter(|candidate| candidate.is_fresh);
        let fresh = requests(fresh.filter_map(|candidate| candidate.contract.as_ref()).collect());
        let mut surveyor = Surveyor::new(configured, before, self.open_embedded)?;
        let has_started = surveyor.ask(wanted, fresh, moment);
        self.surveyors.insert(name.to_owned(), surveyor);
        Ok(has_started)
    }

    /// Chooses and compiles a database's contracts. `None` while its engine has never answered.
    pub(super) fn compile(
        &mut self,
        name: &str,
        (candidates, written): (&Candidates, &Contracts),
        moment: &mut Moment,
        report: &mut Report,
    ) -> Option<(Contracts, Arc<Policy>)> {
        let Surveyor { connected, configured, survey, .. } = self.surveyors.get(name)?;
        let survey = survey.as_ref()?;
        let mut settings = settings::of(name, configured, &self.in_force, &written.company);
        match &self.release {
            Some((release, _)) => settings::allow_released(&mut settings, release, candidates),
            // A rule may name a purpose that waits for its file to be still.
            None => {
                let purposes = self.configuration.written.purposes.iter().cloned();
                settings.purposes.get_or_insert_default().extend(purposes);
            }
        }
        settings.threads = self.threads();
        let versions = self.versions.get_mut(name)?;
        let needs_key = written.company.needs_key()
            || written
                .contracts
                .iter()
                .chain(versions.good())
                .any(|contract| contract.is_served() && contract.needs_key());
        let key = settings.mask_key.as_deref().filter(|_| needs_key);
        settings.key_channel = key::channel(connected.engine.as_ref(), survey, configured, key);
        settings.dialect = Some(survey.dialect.clone());
        settings.major = survey.major();
        settings.locale = survey.locale();
        settings.version = format!(
            "PostgreSQL {} (Pactgate {})",
            survey.server_version,
            env!("CARGO_PKG_VERSION")
        );
        let earlier = self.policies.get(name);
        let table = surveyor::lookup(survey);
        let has_company = self.company.is_loaded;
        let compile = |contracts: &[Arc<Contract>]| {
            let mut compiled = match earlier {
                Some(earlier) => earlier.recompile(contracts, settings.clone(), &table),
                None => Policy::compile(contracts, settings.clone(), &table),
            };
            compiled.diagnostics.retain(|found| has_company || !is_of_unknown_mask(found));
            compiled
        };
        let Chosen { contracts, compiled } = if self.release.is_some() {
            // A release is served whole and never mixed with another. What is wrong in it is
            // withheld.
            let mut compiled = compile(&written.contracts);
            let (errors, warnings) = std::mem::take(&mut compiled.diagnostics)
                .into_iter()
                .partition(Diagnostic::is_error);
            report.unavailable.extend::<Vec<_>>(errors);
            report.add(warnings);
            *versions = Versions::default();
            Chosen { contracts: written.contracts.clone(), compiled }
        } else {
            versions.choose((candidates, written), compile, moment, report)
        };
        report.unavailable.extend(compiled.unavailable);
        report.judge(name, compiled.portability);
        self.policies.insert(name.to_owned(), Arc::clone(&compiled.policy));
        Some((self.contracts(configured, contracts), compiled.policy))
    }

    /// A compiled database, less what the state of the policy files withholds.
    pub(super) fn database(
        &self,
        name: &str,
        served: Contracts,
        policy: Arc<Policy>,
    ) -> Option<Arc<Database>> {
        let Surveyor { connected, survey, .. } = self.surveyors.get(name)?;
        let policy = self.company.holding(self.selectors.holding(name, policy));
        let Contracts { schema, contracts, .. } = served;
        Some(Arc::new(Database::new(
            connected.clone(),
            survey.clone()?,
            &schema,
            policy,
            contracts,
        )))
    }
}

/// The contracts of which anything could be read.
pub(super) fn written(candidates: &Candidates) -> impl Iterator<Item = &Arc<Contract>> {
    candidates.values().filter_map(|candidate| candidate.contract.as_ref())
}
