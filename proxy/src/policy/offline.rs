//! Contracts, policy files and users with no engine behind them: as the files have them, or as a
//! manifest recorded them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_analysis::access::{Login, People};
use pactgate_analysis::databases::{Contracts, served};
use pactgate_contract::company::{Company, PolicyFile};
use pactgate_contract::document::{Diagnostic, DocumentLimits, Findings};
use pactgate_contract::odcs::{Contract, Object};
use pactgate_contract::table::Link;
use pactgate_sql::value::{Type, Value, Zone};
use serde::Deserialize;

use super::contracts::read_contract;
use super::files::{contracts_in, policy_files};
use super::{LoadError, Loader, ManifestError, Report, read_company};
use crate::audit::{Stored, StoredError};
use crate::config::{Config, ConfigError, User, attribute_type};

#[derive(Clone, Default)]
pub struct OfflinePolicy {
    pub attributes: BTreeMap<String, Type>,
    /// The users. Those from a manifest have no passwords.
    pub users: BTreeMap<String, User>,
    /// The purposes that a session may be allowed to declare.
    pub purposes: Vec<String>,
    /// The policy files. Each database has them too.
    pub company: Company,
    pub databases: BTreeMap<String, Contracts>,
}

#[derive(Deserialize)]
struct Manifest {
    version: u32,
    attributes: BTreeMap<String, String>,
    users: BTreeMap<String, ManifestUser>,
    #[serde(default)]
    purposes: Vec<String>,
    #[serde(default)]
    policies: Vec<ManifestFile>,
    databases: BTreeMap<String, ManifestDatabase>,
}

#[derive(Deserialize)]
struct ManifestUser {
    roles: Vec<String>,
    attributes: BTreeMap<String, Option<String>>,
    may_act_as: Vec<String>,
    #[serde(default)]
    purposes: Vec<String>,
    #[serde(default)]
    pending: Vec<ManifestUser>,
}

impl ManifestUser {
    fn read(self, types: &BTreeMap<String, Type>) -> Option<User> {
        let value = |(name, text): (String, Option<String>)| {
            let ty = types.get(&name).unwrap_or(&Type::Text);
            let value =
                text.map_or(Some(Value::Null), |text| Value::parse(&text, ty, Zone::UTC).ok())?;
            Some((name, value))
        };
        Some(User {
            roles: self.roles,
            attributes: self.attributes.into_iter().map(value).collect::<Option<_>>()?,
            may_act_as: self.may_act_as,
            purposes: self.purposes,
            pending: self
                .pending
                .into_iter()
                .map(|version| version.read(types))
                .collect::<Option<_>>()?,
            ..User::default()
        })
    }
}

#[derive(Deserialize)]
struct ManifestDatabase {
    schema: String,
    server: String,
    contracts: Vec<ManifestFile>,
    #[serde(default)]
    links: Vec<Link>,
    #[serde(default)]
    withheld: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct ManifestFile {
    file: String,
    sha256: String,
}

/// The company that a manifest lists. `text` gives the text that has a digest.
fn stored_company(
    listed: &[ManifestFile],
    text: impl Fn(&str) -> Result<Vec<u8>, StoredError>,
) -> Result<Company, ManifestError> {
    let mut files = Vec::new();
    let mut found = Vec::new();
    for ManifestFile { file, sha256 } in listed {
        let (file, diagnostics) = PolicyFile::read(file, &text(sha256)?, DocumentLimits::default());
        files.extend(file.map(Arc::new));
        found.extend(diagnostics);
    }
    let (company, diagnostics) = Company::of(files);
    match found.into_iter().chain(diagnostics).find(Diagnostic::is_error) {
        Some(mistake) => Err(ManifestError::Contract(mistake)),
        None => Ok(company),
    }
}

impl OfflinePolicy {
    /// What is in force: the active release where one is required, and else the files. The engines
    /// that answer add their links, and what they withhold.
    pub async fn read(
        config: &Config,
        open_embedded: pactgate_engines::connect::OpenEmbedded,
    ) -> Result<Self, LoadError> {
        let mut offline = match config.review.required {
            true => {
                let (release, _) = super::release::active(config, &[])?;
                let Config { users, purposes, .. } =
                    release.applied_to(config, None, &mut Report::default());
                Self { users, purposes, ..release.offline }
            }
            false => Self::of_files(config)?,
        };
        let served = Loader::start_serving(config.clone(), open_embedded)
            .await
            .map(|(_, generation, _)| generation.databases);
        for (name, contracts) in &mut offline.databases {
            match served.as_ref().ok().and_then(|served| served.get(name)) {
                Some(database) => {
                    contracts.links = database.policy.links().into_iter().collect();
                    contracts.withheld.clone_from(&database.withheld);
                }
                None => {
                    tracing::warn!(
                        database = ?name,
                        "its engine does not answer, so its views and partitions are not followed"
                    )
                }
            }
        }
        Ok(offline)
    }

    /// Reads the files. A mistake in any contract or policy file is an error.
    pub fn of_files(config: &Config) -> Result<Self, LoadError> {
        let (paths, problems) = policy_files(&config.policies, &config.path);
        problems.into_iter().next().map_or(Ok(()), Err)?;
        let (company, found) = read_company(&paths, config.limits.contract)?;
        let company = company.ok_or(ConfigError::Invalid(found))?;
        let mut databases = BTreeMap::new();
        for (name, database) in &config.databases {
            let (paths, problems) = contracts_in(&database.contracts, config);
            problems.into_iter().next().map_or(Ok(()), Err)?;
            let mut contracts = Vec::new();
            for path in &paths {
                let (contract, mut found) = read_contract(path, config.limits.contract)?;
                if let Some(contract) = &contract {
                    let mut unknown = Findings::new(contract.source());
                    company.check_masks(contract.rules(), &mut unknown);
                    found.extend(unknown.finish());
                }
                found.retain(|diagnostic| diagnostic.is_error());
                contracts.push(
                    contract.filter(|_| found.is_empty()).ok_or(ConfigError::Invalid(found))?,
                );
            }
            let read = Contracts {
                schema: database.schema.clone(),
                server: database.server.clone(),
                contracts,
                company: company.clone(),
                ..Contracts::default()
            };
            databases.insert(name.clone(), read);
        }
        Ok(Self {
            attributes: config.attributes.clone(),
            users: config.users.clone(),
            purposes: config.purposes.clone(),
            company,
            databases,
        })
    }

    /// Reads the generation that the audit log has stored under this digest.
    pub fn of_generation(config: &Config, digest: &str) -> Result<Self, ManifestError> {
        let stored = Stored::of(config);
        Self::of_manifest(&stored.manifest(digest)?, |digest| stored.contract(digest))
    }

    /// Reads a generation's manifest. `contract` gives the text that has a digest.
    pub fn of_manifest(
        manifest: &[u8],
        contract: impl Fn(&str) -> Result<Vec<u8>, StoredError>,
    ) -> Result<Self, ManifestError> {
        let manifest = serde_json::from_slice::<Manifest>(manifest)
            .ok()
            .filter(|manifest| manifest.version == 1)
            .ok_or(ManifestError::UnknownFormat)?;
        let company = stored_company(&manifest.policies, &contract)?;
        let mut offline = Self { purposes: manifest.purposes, company, ..Self::default() };
        for (name, ty) in manifest.attributes {
            offline
                .attributes
                .insert(name, attribute_type(&ty).ok_or(ManifestError::UnknownFormat)?);
        }
        for (name, user) in manifest.users {
            offline
                .users
                .insert(name, user.read(&offline.attributes).ok_or(ManifestError::UnknownFormat)?);
        }
        for (name, ManifestDatabase { schema, server, contracts, links, withheld }) in
            manifest.databases
        {
            let read = |stored: &ManifestFile| {
                let (contract, found) = Contract::read(&stored.file, &contract(&stored.sha256)?);
                // A contract comes back less its broken parts, which may be restrictions.
                let is_served = |contract: &Contract| {
                    let schema = contract.schema_on(&server).unwrap_or(&schema);
                    contract.is_served()
                        && contract
                            .dataset_names()
                            .any(|name| !withheld.contains_key(&format!("{schema}.{name}")))
                };
                match found
                    .iter()
                    .find(|diagnostic| diagnostic.is_error())
                    .filter(|_| contract.as_ref().is_none_or(is_served))
                {
                    Some(mistake) => Err(ManifestError::Contract(mistake.clone())),
                    None => contract.map(Arc::new).ok_or(ManifestError::UnknownFormat),
                }
            };
            let contracts = contracts.iter().map(read).collect::<Result<_, _>>()?;
            let company = offline.company.clone();
            offline
                .databases
                .insert(name, Contracts { schema, server, contracts, company, links, withheld });
        }
        Ok(offline)
    }

    /// Who can log in, as the independent model takes them.
    pub fn people(&self) -> People<'_> {
        let login = |(name, user): (&String, &User)| Login {
            principal: user.principal(name),
            may_act_as: user.may_act_as.clone(),
            purposes: user.purposes.clone(),
        };
        People { attributes: &self.attributes, logins: self.users.iter().map(login).collect() }
    }

    /// The text of each contract and each policy file.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let contracts = self.databases.values().flat_map(|database| &database.contracts);
        let policies = self.company.files().iter().map(|file| file.source.text());
        contracts.map(|contract| contract.text()).chain(policies)
    }

    /// Each served dataset, after its database and its schema.
    pub fn datasets(&self) -> impl Iterator<Item = (&str, &str, &Contract, &Object)> {
        served(&self.databases)
    }
}
