//! What a release holds, and what differs between two.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use pactgate_analysis::diff::{self, Change, Code, Dimension, Files, Format};
use pactgate_contract::odcs::{Contract, Pin};
use pactgate_engines::options::{CsvOptions, EngineConfig};
use serde_json::{Value, json};

use crate::audit::{StoredError, digest};
use crate::config::{Config, Jwks, Oidc};
use crate::policy::{OfflinePolicy, ReleaseError, Tagged, identities};

/// The format of `release.json` and of the history's entries. The first format has no tags, mask
/// key or provider's keys.
pub const VERSION: u32 = 2;

/// How the message of a change in one user starts.
const USER: &str = "user ";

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
        let database = |(name, configured): (&String, &crate::config::Database)| {
            let file = |contract: &Arc<Contract>| {
                let path = relative(Path::new(contract.file()), config);
                json!({"file": path, "sha256": digest(contract.text())})
            };
            let served = offline.databases.get(name).into_iter();
            let contracts: Vec<Value> =
                served.flat_map(|served| &served.contracts).map(file).collect();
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
        let mut manifest = identities(config, config.databases.iter().map(database).collect());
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
        Ok(Self { digest: digest(&text), text, document, offline })
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        text(&self.document, key)
    }

    pub fn format(&self) -> Format {
        if *member(&self.document, "version") == 1 { Format::First } else { Format::Current }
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

    /// Whether going from `active` to this one could give somebody more.
    pub fn widens(&self, active: &Self) -> bool {
        let rules = || self.offline.datasets().flat_map(|(.., contract, _)| contract.rules());
        let reads_roles = rules()
            .flat_map(|rule| rule.when.iter().chain(&rule.rows))
            .any(|sql| sql.value.to_lowercase().contains("roles"));
        let restricted: BTreeSet<String> =
            rules().flat_map(|rule| rule.restricted_roles()).map(|role| role.value).collect();
        let gains = |(name, user): (&String, &crate::config::User)| {
            active.offline.users.get(name).is_none_or(|was| {
                let mut dropped = was.roles.iter().filter(|role| !user.roles.contains(role));
                user.attributes != was.attributes
                    || user.roles.iter().any(|role| !was.roles.contains(role))
                    || user.may_act_as.iter().any(|other| !was.may_act_as.contains(other))
                    || dropped.any(|role| reads_roles || restricted.contains(role))
            })
        };
        let is_wider = |change: &Change| match change.code {
            Code::IdentityChanged => !change.message.starts_with(USER),
            code => code == Code::AccessWidened,
        };
        self.offline.users.iter().any(gains) || self.changes_from(Some(active)).iter().any(is_wider)
    }

    /// What differs from `parent`. It is worked out afresh, since the diff that a release carries
    /// is only its proposer's word.
    pub fn changes_from(&self, parent: Option<&Self>) -> Vec<Change> {
        let sides = [parent, Some(self)];
        let parts =
            |key: &str| sides.map(|side| side.map_or(&Value::Null, |release| release.part(key)));
        let mut changes = Vec::new();
        let identity = |what: String| Change::new(Code::IdentityChanged, "configuration", what);
        let is_first = sides.iter().flatten().all(|side| side.format() == Format::First);
        let format = if is_first { Format::First } else { Format::Current };
        for key in ["attributes", "oidc", "oidc_keys", "mask_key"]
            .into_iter()
            .filter(|key| parts(key)[0] != parts(key)[1])
        {
            changes.push(identity(format!("`{key}` changed")));
        }
        for (name, [old, new]) in
            pairs(parts("users")).into_iter().filter(|(_, [old, new])| old != new)
        {
            changes.push(identity(format!("{USER}{name}: {old} became {new}")));
        }
        let mut seen = BTreeSet::new();
        for (name, [old, new]) in pairs(parts("databases")) {
            for key in [
                "engine",
                "schema",
                "server",
                "catalog",
                "pin",
                "tags",
                "csv",
                "accept_review",
                "allow_functions",
            ] {
                let [from, to] = [old, new].map(|database| member(database, key));
                let what = format!("database {name}: `{key}`: {from} became {to}");
                changes.extend(
                    (from != to && key != "allow_functions")
                        .then(|| Change::new(Code::BindingChanged, "configuration", &what)),
                );
                // All but a pin can bring other data under the same grants.
                changes.extend(
                    (from != to
                        && key != "pin"
                        && key != "tags"
                        && (!old.is_null() || key == "engine"))
                        .then(|| identity(what)),
                );
            }
            let [base, candidate] = sides.map(|side| -> Files {
                let contracts = side
                    .and_then(|release| release.offline.databases.get(name))
                    .into_iter()
                    .flat_map(|database| &database.contracts);
                contracts
                    .map(|contract| (contract.file().to_owned(), Arc::clone(contract)))
                    .collect()
            });
            let found = diff::changes(
                &base,
                &candidate,
                &crate::config::roles_by_user(&self.offline.users),
                format,
            )
            .into_iter();
            changes.extend(found.filter(|change| seen.insert(format!("{change:?}"))));
        }
        changes
    }

    /// The dimensions whose owners must sign: all for a first release, and else at least one.
    pub fn dimensions(&self, parent: Option<&Self>) -> BTreeSet<Dimension> {
        let mut found: BTreeSet<_> =
            self.changes_from(parent).iter().map(|change| change.dimension).collect();
        found.extend(Dimension::ALL.into_iter().filter(|_| parent.is_none()));
        if found.is_empty() { [Dimension::Meaning].into() } else { found }
    }
}

/// Each key of two objects, with both values.
fn pairs(objects: [&Value; 2]) -> BTreeMap<&String, [&Value; 2]> {
    let keys = objects.into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    keys.map(|key| (key, objects.map(|object| object.get(key).unwrap_or(&Value::Null)))).collect()
}
