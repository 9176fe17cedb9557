//! Contracts and users with no engine behind them: as the files have them, or as a generation kept
//! them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_analysis::access::{Login, People};
use pactgate_analysis::databases::{Contracts, served};
use pactgate_contract::odcs::{Contract, Object};
use pactgate_contract::table::Link;
use pactgate_sql::value::{Type, Value, Zone};
use serde::Deserialize;

use super::contracts::read_contract;
use super::{LoadError, Loader, Report, contract_files};
use crate::audit::Stored;
use crate::config::{Config, ConfigError, User, attribute_type};

#[derive(Clone, Default)]
pub struct OfflinePolicy {
    pub attributes: BTreeMap<String, Type>,
    /// Without their passwords, if they come from a manifest.
    pub users: BTreeMap<String, User>,
    pub databases: BTreeMap<String, Contracts>,
}

#[derive(Deserialize)]
struct Manifest {
    version: u32,
    attributes: BTreeMap<String, String>,
    users: BTreeMap<String, KeptUser>,
    databases: BTreeMap<String, KeptDatabase>,
}

#[derive(Deserialize)]
struct KeptUser {
    roles: Vec<String>,
    attributes: BTreeMap<String, Option<String>>,
    may_act_as: Vec<String>,
    #[serde(default)]
    pending: Vec<KeptUser>,
}

impl KeptUser {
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
struct KeptDatabase {
    schema: String,
    server: String,
    contracts: Vec<KeptFile>,
    #[serde(default)]
    links: Vec<Link>,
    #[serde(default)]
    withheld: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct KeptFile {
    file: String,
    sha256: String,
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
                let (release, _) =
                    super::release::active(config, &[]).map_err(LoadError::Unreachable)?;
                Self {
                    users: release.applied_to(config, None, &mut Report::default()).users,
                    ..release.offline
                }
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
                    tracing::warn!(database = ?name, "its engine does not answer, so its views and partitions are not followed")
                }
            }
        }
        Ok(offline)
    }

    /// A mistake in any contract is an error.
    pub fn of_files(config: &Config) -> Result<Self, LoadError> {
        let (mut databases, own) = (BTreeMap::new(), config.path.canonicalize().ok());
        for (name, database) in &config.databases {
            let (paths, problems) = contract_files(&database.contracts);
            problems.into_iter().next().map_or(Ok(()), |it| Err(LoadError::Unreachable(it)))?;
            let mut contracts = Vec::new();
            for path in paths.iter().filter(|path| path.canonicalize().ok() != own) {
                let (contract, mut found) =
                    read_contract(path, config.limits.contract).map_err(LoadError::Unreachable)?;
                found.retain(|it| it.is_error());
                contracts.push(
                    contract.filter(|_| found.is_empty()).ok_or(ConfigError::Invalid(found))?,
                );
            }
            let (schema, server) = (database.schema.clone(), database.server.clone());
            databases.insert(
                name.clone(),
                Contracts { schema, server, contracts, ..Contracts::default() },
            );
        }
        Ok(Self { attributes: config.attributes.clone(), users: config.users.clone(), databases })
    }

    /// As the audit log has kept the generation with this digest.
    pub fn of_generation(config: &Config, digest: &str) -> Result<Self, String> {
        let stored = Stored::of(config);
        Self::of_manifest(&stored.manifest(digest)?, |digest| stored.contract(digest))
    }

    /// From a generation's manifest. `contract` gives the text that has a digest.
    pub fn of_manifest(
        manifest: &[u8],
        contract: impl Fn(&str) -> Result<Vec<u8>, String>,
    ) -> Result<Self, String> {
        let unreadable = || "the manifest is not one that this version reads".to_owned();
        let manifest = serde_json::from_slice::<Manifest>(manifest)
            .ok()
            .filter(|it| it.version == 1)
            .ok_or_else(unreadable)?;
        let mut offline = Self::default();
        for (name, ty) in manifest.attributes {
            offline.attributes.insert(name, attribute_type(&ty).ok_or_else(unreadable)?);
        }
        for (name, user) in manifest.users {
            offline.users.insert(name, user.read(&offline.attributes).ok_or_else(unreadable)?);
        }
        for (name, KeptDatabase { schema, server, contracts, links, withheld }) in
            manifest.databases
        {
            let read = |it: &KeptFile| {
                let (contract, found) = Contract::read(&it.file, &contract(&it.sha256)?);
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
                    .find(|it| it.is_error())
                    .filter(|_| contract.as_ref().is_none_or(is_served))
                {
                    Some(mistake) => Err(mistake.to_string()),
                    None => contract.map(Arc::new).ok_or_else(unreadable),
                }
            };
            let contracts = contracts.iter().map(read).collect::<Result<_, _>>()?;
            offline
                .databases
                .insert(name, Contracts { schema, server, contracts, links, withheld });
        }
        Ok(offline)
    }

    /// Who can log in, as the independent model takes them.
    pub fn people(&self) -> People<'_> {
        let login = |(name, user): (&String, &User)| Login {
            principal: user.principal(name),
            may_act_as: user.may_act_as.clone(),
        };
        People { attributes: &self.attributes, logins: self.users.iter().map(login).collect() }
    }

    /// Each served dataset, after its database and its schema.
    pub fn datasets(&self) -> impl Iterator<Item = (&str, &str, &Contract, &Object)> {
        served(&self.databases)
    }
}
