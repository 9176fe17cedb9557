//! Contracts and users with no engine behind them: as the files have them, or as a generation kept them.

use std::collections::BTreeMap;
use std::sync::Arc;

use policy_compiler::model::Object;
use policy_compiler::value::Zone;
use policy_compiler::{Contract, Principal, Type, Value};
use serde::Deserialize;

use super::loader::read_contract;
use super::{LoadError, contract_files};
use crate::config::{Config, ConfigError, User, attribute_type};

#[derive(Clone, Default)]
pub struct Standing {
    pub attributes: BTreeMap<String, Type>,
    /// Without their passwords, if they come from a manifest.
    pub users: BTreeMap<String, User>,
    pub databases: BTreeMap<String, Contracts>,
}

/// One database's contracts, of every status.
#[derive(Clone, Default)]
pub struct Contracts {
    pub schema: String,
    pub server: String,
    pub contracts: Vec<Arc<Contract>>,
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
}

#[derive(Deserialize)]
struct KeptDatabase {
    schema: String,
    server: String,
    contracts: Vec<KeptFile>,
}

#[derive(Deserialize)]
struct KeptFile {
    file: String,
    sha256: String,
}

impl Standing {
    /// What is in force: the active release where one is required, and else the files.
    pub fn read(config: &Config) -> Result<Self, LoadError> {
        if !config.review.required {
            return Self::of_files(config);
        }
        let (release, _) =
            crate::change::release::active(config).map_err(LoadError::Unreachable)?;
        Ok(Self { users: release.applied_to(config, None).0.users, ..release.standing })
    }

    /// A mistake in any contract is an error.
    pub(crate) fn of_files(config: &Config) -> Result<Self, LoadError> {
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
            databases.insert(name.clone(), Contracts { schema, server, contracts });
        }
        Ok(Self { attributes: config.attributes.clone(), users: config.users.clone(), databases })
    }

    /// From a generation's manifest. `contract` gives the text that has a digest.
    pub(crate) fn of_manifest(
        manifest: &[u8],
        contract: impl Fn(&str) -> Result<Vec<u8>, String>,
    ) -> Result<Self, String> {
        let unreadable = || "the manifest is not one that this version reads".to_owned();
        let manifest = serde_json::from_slice::<Manifest>(manifest)
            .ok()
            .filter(|it| it.version == 1)
            .ok_or_else(unreadable)?;
        let mut standing = Self::default();
        for (name, ty) in manifest.attributes {
            standing.attributes.insert(name, attribute_type(&ty).ok_or_else(unreadable)?);
        }
        for (name, KeptUser { roles, attributes, may_act_as }) in manifest.users {
            let value = |(name, text): (String, Option<String>)| {
                let ty = standing.attributes.get(&name)?;
                Some((
                    name,
                    text.map_or(Some(Value::Null), |it| Value::parse(&it, ty, Zone::UTC).ok())?,
                ))
            };
            let attributes =
                attributes.into_iter().map(value).collect::<Option<_>>().ok_or_else(unreadable)?;
            standing.users.insert(name, User { password: None, roles, attributes, may_act_as });
        }
        for (name, KeptDatabase { schema, server, contracts }) in manifest.databases {
            let read = |it: &KeptFile| {
                let (contract, found) = Contract::read(&it.file, &contract(&it.sha256)?);
                // A contract comes back less its broken parts, which may be restrictions.
                match found.iter().find(|it| it.is_error()) {
                    Some(mistake) => Err(mistake.to_string()),
                    None => contract.map(Arc::new).ok_or_else(unreadable),
                }
            };
            let contracts = contracts.iter().map(read).collect::<Result<_, _>>()?;
            standing.databases.insert(name, Contracts { schema, server, contracts });
        }
        Ok(standing)
    }

    pub fn principals(&self) -> impl Iterator<Item = Principal> {
        self.users.iter().map(|(name, user)| user.principal(name))
    }

    /// Each served dataset, after its database and its schema.
    pub fn datasets(&self) -> impl Iterator<Item = (&str, &str, &Contract, &Object)> {
        self.databases.iter().flat_map(|(name, database)| {
            database.contracts.iter().filter(|it| it.is_served()).flat_map(move |contract| {
                let schema = contract.schema_on(&database.server).unwrap_or(&database.schema);
                contract
                    .written()
                    .0
                    .iter()
                    .map(move |object| (name.as_str(), schema, &**contract, object))
            })
        })
    }
}
