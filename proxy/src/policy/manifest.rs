//! Writes a generation's manifest: its contracts, policy files and identities, without any secret.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use pactgate_contract::company::Company;
use pactgate_contract::document::Source;
use pactgate_engines::options::EngineConfig;
use pactgate_sql::value::{Type, Value, Zone};
use serde_json::{Map, json};

use super::Database;
use crate::audit::{ReleaseMark, StoredGeneration, digest};
use crate::config::{Config, Oidc, User};

const FORMAT_VERSION: u32 = 1;

/// Gives each attribute as its Postgres text, which reads back under the declared type.
pub fn attributes_as_json(values: &BTreeMap<String, Value>, config: &Config) -> serde_json::Value {
    let text = |(name, value): (&String, &Value)| {
        let ty = config.attributes.get(name).unwrap_or(&Type::Text);
        (name.clone(), json!((!value.is_null()).then(|| value.to_text(ty, Zone::UTC))))
    };
    values.iter().map(text).collect::<Map<_, _>>().into()
}

pub(super) fn stored_generation(
    config: &Config,
    company: &Company,
    served: &HashMap<String, Arc<Database>>,
    release: Option<ReleaseMark>,
) -> StoredGeneration {
    let mut texts = BTreeMap::new();
    let mut file = |source: &Source| {
        let sha256 = digest(source.text());
        texts.entry(sha256.clone()).or_insert_with(|| Arc::from(source.text()));
        json!({"file": source.name(), "sha256": sha256})
    };
    let policies: Vec<_> = company.files().iter().map(|policy| file(&policy.source)).collect();
    let mut databases = Map::new();
    let mut withheld = Vec::from_iter(config.withheld.databases.iter().cloned());
    for (name, configured) in &config.databases {
        let Some(database) = served.get(name) else { continue };
        withheld.extend(database.withheld.keys().map(|dataset| format!("{name}.{dataset}")));
        let files: Vec<_> =
            database.contracts.iter().map(|contract| file(&contract.source)).collect();
        let pinned = database.survey.tables.values().flatten().filter_map(|table| {
            Some((format!("{}.{}", table.schema, table.name), table.snapshot?.to_string()))
        });
        let mut snapshots: Vec<_> = pinned.collect();
        snapshots.sort();
        let engine = match configured.engine {
            EngineConfig::Postgres { .. } => "postgres",
            EngineConfig::Trino(_) => "trino",
            EngineConfig::Spark(_) => "spark",
            EngineConfig::Embedded { .. } => "embedded",
        };
        let described = json!({
            "engine": engine,
            "schema": configured.schema,
            "server": configured.server,
            "catalog": configured.catalog,
            "allow_functions": configured.allow_functions,
            "accept_review": configured.accept_review,
            "contracts": files,
            "snapshots": snapshots.into_iter().collect::<BTreeMap<_, _>>(),
            "withheld": database.withheld,
            "links": database.policy.links(),
        });
        databases.insert(name.clone(), described);
    }
    let manifest = identities(config, policies, databases).to_string();
    StoredGeneration {
        digest: digest(&manifest),
        manifest,
        contracts: texts.into_iter().collect(),
        withheld,
        withheld_users: config.withheld.users.iter().cloned().collect(),
        release,
    }
}

fn described(user: &User, config: &Config) -> serde_json::Value {
    let attributes = attributes_as_json(&user.attributes, config);
    let mut members = Map::from_iter([
        ("roles".to_owned(), json!(user.roles)),
        ("attributes".to_owned(), attributes),
        ("may_act_as".to_owned(), json!(user.may_act_as)),
    ]);
    if !user.purposes.is_empty() {
        members.insert("purposes".to_owned(), json!(user.purposes));
    }
    if !user.pending.is_empty() {
        members.insert(
            "pending".to_owned(),
            user.pending.iter().map(|version| described(version, config)).collect(),
        );
    }
    members.into()
}

/// Adds members to an object. Each is left out unless it is in use, so that the digest of a setup
/// does not depend on what it does without.
fn with_used<const N: usize>(
    mut object: serde_json::Value,
    members: [(&str, serde_json::Value); N],
) -> serde_json::Value {
    let used = members
        .into_iter()
        .filter(|(_, value)| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    if let Some(all) = object.as_object_mut() {
        all.extend(used.map(|(key, value)| (key.to_owned(), value)));
    }
    object
}

/// What a manifest says of the token provider.
pub(super) fn provider(oidc: &Oidc) -> serde_json::Value {
    let claims = json!({
        "issuer": oidc.issuer,
        "audience": oidc.audience,
        "name_claim": oidc.name_claim,
        "roles_claim": oidc.roles_claim,
        "attribute_claims": oidc.attribute_claims,
    });
    with_used(claims, [("purposes_claim", json!(oidc.purposes_claim))])
}

/// A manifest of who holds what, around these descriptions of policy files and databases.
pub(super) fn identities(
    config: &Config,
    policies: Vec<serde_json::Value>,
    databases: Map<String, serde_json::Value>,
) -> serde_json::Value {
    let users = config.users.iter().map(|(name, user)| (name.clone(), described(user, config)));
    let attributes = config.attributes.iter().map(|(name, ty)| (name, ty.to_string()));
    let manifest = json!({
        "version": FORMAT_VERSION,
        "attributes": attributes.collect::<BTreeMap<_, _>>(),
        "oidc": config.oidc.as_ref().map(provider),
        "users": users.collect::<Map<_, _>>(),
        "databases": databases,
    });
    with_used(
        manifest,
        [
            ("policies", policies.into()),
            ("purposes", json!(config.purposes)),
            ("revoked", json!(config.revoked)),
        ],
    )
}
