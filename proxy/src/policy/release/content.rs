//! What a release holds.

use std::collections::BTreeMap;
use std::path::Path;

use pactgate_analysis::diff::Format;
use pactgate_contract::document::Source;
use pactgate_contract::odcs::Pin;
use pactgate_engines::options::{CsvOptions, EngineConfig};
use serde_json::{Value, json};

use crate::audit::{StoredError, digest};
use crate::config::{Config, Jwks, Oidc};
use crate::policy::manifest::identities;
use crate::policy::{OfflinePolicy, ReleaseError, Tagged};

/// The format of `release.json`. The first has no tags, mask key or provider's keys, and neither of
/// the first two has [`COMPANY_KEYS`].
pub const VERSION: u32 = 3;

/// The members of a manifest that came with policy files.
pub const COMPANY_KEYS: [&str; 3] = ["policies", "purposes", "revoked"];

#[derive(Clone)]
pub struct Release {
    /// The SHA-256 of `text`.
    pub digest: String,
    /// `release.json`, which is what people sign.
    pub text: String,
    pub document: Value,
    pub offline: OfflinePolicy,
}

/// An object's member, or null. The key must match exactly, as it must for what is served, or a
/// diff could be shown a look-alike.
pub fn member<'a>(value: &'a Value, key: &str) -> &'a Value {
    value.get(key).unwrap_or(&Value::Null)
}

fn text<'a>(value: &'a Value, key: &str) -> Option<&'a str> {
    member(value, key).as_str()
}

/// A path relative to the configuration, so that it is the same on every machine.
fn relative(path: &Path, config: &Config) -> String {
    path.strip_prefix(config.path.parent().unwrap_or(Path::new("")))
        .unwrap_or(path)
        .display()
        .to_string()
}

/// Where the data is, without any secret.
pub fn location(engine: &EngineConfig, config: &Config) -> Value {
    match engine {
        EngineConfig::Postgres { url, .. } => {
            json!({"postgres": pactgate_engines::postgres::location(url)})
        }
        EngineConfig::Trino(lake) => json!({"trino": lake.url, "user": lake.user}),
        EngineConfig::Spark(lake) => json!({"spark": lake.url, "user": lake.user}),
        EngineConfig::Embedded { path, .. } => json!({"embedded": relative(path, config)}),
    }
}

/// An engine's CSV options. A release holds them, since they decide what a text means to a rule.
pub fn csv_options(engine: &EngineConfig) -> Value {
    let EngineConfig::Embedded {
        csv: CsvOptions { date_order, decimal, delimiter, encoding }, ..
    } = engine
    else {
        return Value::Null;
    };
    let date_order = date_order.map(|order| {
        if order == pactgate_engines::options::DateOrder::Dmy { "dmy" } else { "mdy" }
    });
    json!({
        "date_order": date_order,
        "decimal": decimal,
        "delimiter": delimiter.map(char::from),
        "encoding": encoding,
    })
}

/// The mask key's fingerprint, which tells no more of the key than a masked value does.
pub fn key_fingerprint(config: &Config) -> Value {
    let fingerprint = config.mask_key.as_ref().map(|key| {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key.expose().as_bytes());
        ring::hmac::sign(&key, b"\0pactgate release")
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    });
    json!(fingerprint)
}

/// Where the provider's keys come from, and what else a token must meet.
pub fn oidc_keys(oidc: &Oidc, config: &Config) -> Value {
    let jwks = match &oidc.jwks {
        Jwks::File(path) => relative(path, config),
        Jwks::Url(url) | Jwks::Discovered(url) => url.clone(),
    };
    let ca = oidc.ca.as_ref().map(|path| relative(path, config));
    json!({"jwks": jwks, "ca": ca, "require_claims": oidc.require_claims})
}

/// The snapshots that a database's tags meant.
pub fn tags(database: &Value) -> BTreeMap<String, i64> {
    let tags = member(database, "tags").as_object().into_iter().flatten();
    tags.filter_map(|(dataset, id)| Some((dataset.clone(), id.as_str()?.parse().ok()?))).collect()
}

fn written_pin(pin: &Pin) -> Value {
    match pin {
        Pin::Snapshot(id) => json!({"snapshot": id.to_string()}),
        Pin::Timestamp(time) => json!({"timestamp": time.to_rfc3339()}),
        Pin::Tag(tag) => json!({"tag": tag}),
    }
}

pub fn read_pin(pin: &Value) -> Option<Pin> {
    let snapshot = || Some(Pin::Snapshot(text(pin, "snapshot")?.parse().ok()?));
    let timestamp = || Some(Pin::Timestamp(text(pin, "timestamp")?.parse().ok()?));
    snapshot()
        .or_else(timestamp)
        .or_else(|| Some(Pin::Tag(member(pin, "tag").as_str()?.to_owned())))
}

impl Release {
    /// The manifest of the files as they are.
    pub fn manifest(
        config: &Config,
        offline: &OfflinePolicy,
        tagged: &Tagged,
    ) -> Result<Value, ReleaseError> {
        let file = |source: &Source| {
            let path = relative(Path::new(source.name()), config);
            json!({"file": path, "sha256": digest(source.text())})
        };
        let database = |(name, configured): (&String, &crate::config::Database)| {
            let served = offline.databases.get(name).into_iter();
            let contracts: Vec<Value> = served
                .flat_map(|served| &served.contracts)
                .map(|contract| file(&contract.source))
                .collect();
            // As text, because JSON readers round a number of 19 digits.
            let tags = tagged.get(name).map(|tags| {
                BTreeMap::from_iter(tags.iter().map(|(dataset, id)| (dataset, id.to_string())))
            });
            let described = json!({
                "engine": location(&configured.engine, config),
                "schema": configured.schema,
                "server": configured.server,
                "catalog": configured.catalog,
                "pin": configured.pin.as_ref().map(written_pin),
                "accept_review": configured.accept_review,
                "allow_functions": configured.allow_functions,
                "contracts": contracts,
                "tags": tags,
                "csv": csv_options(&configured.engine),
            });
            (name.clone(), described)
        };
        let provider = |oidc: &Oidc| {
            let keys = if let Jwks::File(path) = &oidc.jwks {
                let failed = |error| ReleaseError::KeySet { path: path.clone(), error };
                Some(crate::auth::key_fingerprints(path).map_err(failed)?)
            } else {
                None
            };
            Ok::<_, ReleaseError>(json!({"source": oidc_keys(oidc, config), "keys": keys}))
        };
        let policies = offline.company.files().iter().map(|policy| file(&policy.source)).collect();
        let mut manifest =
            identities(config, policies, config.databases.iter().map(database).collect());
        let oidc_keys = json!(config.oidc.as_ref().map(provider).transpose()?);
        if let Some(members) = manifest.as_object_mut() {
            members.extend([
                ("oidc_keys".to_owned(), oidc_keys),
                ("mask_key".to_owned(), key_fingerprint(config)),
            ]);
        }
        Ok(manifest)
    }

    /// Reads `release.json`. `contract` gives the text that has a digest.
    pub fn read(
        text: String,
        contract: impl Fn(&str) -> Result<Vec<u8>, StoredError>,
    ) -> Result<Self, ReleaseError> {
        let document = serde_json::from_str::<Value>(&text)
            .ok()
            .filter(|document| (1..=VERSION).any(|known| *member(document, "version") == known));
        let document = document.ok_or(ReleaseError::UnknownFormat)?;
        let offline = OfflinePolicy::of_manifest(
            member(&document, "manifest").to_string().as_bytes(),
            contract,
        )?;
        let release = Self { digest: digest(&text), text, document, offline };
        // A binary that knows only that format would serve it without them.
        if release.format() != Format::Current
            && COMPANY_KEYS.iter().any(|key| !release.part(key).is_null())
        {
            return Err(ReleaseError::UnknownFormat);
        }
        Ok(release)
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        text(&self.document, key)
    }

    pub fn format(&self) -> Format {
        match member(&self.document, "version").as_u64() {
            Some(1) => Format::First,
            Some(2) => Format::Second,
            _ => Format::Current,
        }
    }

    /// The snapshots that its tags meant.
    pub fn tagged(&self) -> Tagged {
        let databases = self.part("databases").as_object().into_iter().flatten();
        databases
            .map(|(name, database)| (name.clone(), tags(database)))
            .filter(|(_, tags)| !tags.is_empty())
            .collect()
    }

    pub fn part(&self, key: &str) -> &Value {
        member(member(&self.document, "manifest"), key)
    }
}
