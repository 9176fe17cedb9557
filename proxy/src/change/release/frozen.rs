//! What a release holds, and what differs between two.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use policy_compiler::{Contract, Pin};
use serde_json::{Value, json};

use crate::change::diff::{self, Change, Code, Dimension, Files};
use crate::config::{Config, EngineConfig};
use crate::policy::{Standing, digest, identities};

#[derive(Clone)]
pub(crate) struct Frozen {
    /// The SHA-256 of `text`.
    pub digest: String,
    /// `release.json`, which is what people sign.
    pub text: String,
    pub document: Value,
    pub standing: Standing,
}

/// By its exact key, as what is served is read. Otherwise a diff could be shown a look-alike.
pub(super) fn member<'a>(value: &'a Value, key: &str) -> &'a Value {
    value.get(key).unwrap_or(&Value::Null)
}

fn text<'a>(value: &'a Value, key: &str) -> Option<&'a str> {
    member(value, key).as_str()
}

/// Relative to the configuration, so that it is the same on every machine.
fn relative(path: &Path, config: &Config) -> String {
    path.strip_prefix(config.path.parent().unwrap_or(Path::new("")))
        .unwrap_or(path)
        .display()
        .to_string()
}

/// Where the data is, without any secret.
fn location(engine: &EngineConfig, config: &Config) -> Value {
    match engine {
        EngineConfig::Postgres { url, .. } => json!({"postgres": crate::engine::location(url)}),
        EngineConfig::Trino(lake) => json!({"trino": lake.url, "user": lake.user}),
        EngineConfig::Spark(lake) => json!({"spark": lake.url, "user": lake.user}),
        EngineConfig::Embedded { path, .. } => json!({"embedded": relative(path, config)}),
    }
}

fn written_pin(pin: &Pin) -> Value {
    match pin {
        Pin::Snapshot(id) => json!({"snapshot": id.to_string()}),
        Pin::Timestamp(time) => json!({"timestamp": time.to_rfc3339()}),
        Pin::Tag(tag) => json!({"tag": tag}),
        other => json!(other.to_string()),
    }
}

fn read_pin(pin: &Value) -> Option<Pin> {
    let snapshot = || Some(Pin::Snapshot(text(pin, "snapshot")?.parse().ok()?));
    let timestamp = || Some(Pin::Timestamp(text(pin, "timestamp")?.parse().ok()?));
    snapshot()
        .or_else(timestamp)
        .or_else(|| Some(Pin::Tag(member(pin, "tag").as_str()?.to_owned())))
}

impl Frozen {
    /// The manifest of the files as they are.
    pub fn manifest(config: &Config, standing: &Standing) -> Value {
        let database = |(name, it): (&String, &crate::config::Database)| {
            let file = |it: &Arc<Contract>| json!({"file": relative(Path::new(it.file()), config), "sha256": digest(it.text())});
            let contracts: Vec<Value> = standing
                .databases
                .get(name)
                .into_iter()
                .flat_map(|it| &it.contracts)
                .map(file)
                .collect();
            let described = json!({
                "engine": location(&it.engine, config), "schema": it.schema, "server": it.server, "catalog": it.catalog,
                "pin": it.pin.as_ref().map(written_pin), "accept_review": it.accept_review,
                "allow_functions": it.allow_functions, "contracts": contracts,
            });
            (name.clone(), described)
        };
        identities(config, config.databases.iter().map(database).collect())
    }

    /// `contract` gives the text that has a digest.
    pub fn read(
        text: String,
        contract: impl Fn(&str) -> Result<Vec<u8>, String>,
    ) -> Result<Self, String> {
        let document =
            serde_json::from_str::<Value>(&text).ok().filter(|it| *member(it, "version") == 1);
        let document = document.ok_or("the release is not one that this version reads")?;
        let standing =
            Standing::of_manifest(member(&document, "manifest").to_string().as_bytes(), contract)?;
        Ok(Self { digest: digest(&text), text, document, standing })
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        text(&self.document, key)
    }

    fn part(&self, key: &str) -> &Value {
        member(member(&self.document, "manifest"), key)
    }

    /// The configuration as this release has it. Passwords and the engines' logins stay the file's.
    /// `earlier` lends an engine that the file has since changed. Also gives what cannot be served.
    pub fn applied_to(&self, file: &Config, earlier: Option<&Config>) -> (Config, Vec<String>) {
        let (mut config, mut problems) = (file.clone(), Vec::new());
        let sources = || [file].into_iter().chain(earlier);
        (config.attributes, config.users) =
            (self.standing.attributes.clone(), self.standing.users.clone());
        config.users.retain(|name, user| {
            user.password = file.users.get(name).and_then(|it| it.password.clone());
            file.users.contains_key(name)
        });
        let has_provider =
            |it: &&Config| member(&identities(it, Default::default()), "oidc") == self.part("oidc");
        config.oidc = sources()
            .find(has_provider)
            .and_then(|it| it.oidc.clone())
            .filter(|_| file.oidc.is_some());
        config.databases.clear();
        for (name, frozen) in self.part("databases").as_object().into_iter().flatten() {
            let is_there = |source: &'_ Config| {
                source
                    .databases
                    .get(name)
                    .filter(|it| location(&it.engine, source) == *member(frozen, "engine"))
                    .cloned()
            };
            let Some(mut database) = sources().find_map(is_there) else {
                problems.push(format!("database `{name}`: the configuration does not have the engine that release {} names", self.digest));
                continue;
            };
            let word = |key| member(frozen, key).as_str().map(str::to_owned);
            let words = |key| {
                member(frozen, key)
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|it| Some(it.as_str()?.to_owned()))
                    .collect()
            };
            (database.schema, database.server) =
                (word("schema").unwrap_or_default(), word("server").unwrap_or_default());
            (database.catalog, database.pin) = (word("catalog"), read_pin(member(frozen, "pin")));
            (database.accept_review, database.allow_functions) =
                (words("accept_review"), words("allow_functions"));
            config.databases.insert(name.clone(), database);
        }
        (config, problems)
    }

    /// Worked out afresh, since the diff that a release carries is only its proposer's word.
    pub fn changes_from(&self, parent: Option<&Self>) -> Vec<Change> {
        let sides = [parent, Some(self)];
        let parts = |key: &str| sides.map(|it| it.map_or(&Value::Null, |it| it.part(key)));
        let mut changes = Vec::new();
        let identity = |what: String| Change::new(Code::IdentityChanged, "configuration", what);
        for key in ["attributes", "oidc"].into_iter().filter(|key| parts(key)[0] != parts(key)[1]) {
            changes.push(identity(format!("`{key}` changed")));
        }
        for (name, [old, new]) in
            pairs(parts("users")).into_iter().filter(|(_, [old, new])| old != new)
        {
            changes.push(identity(format!("user {name}: {old} became {new}")));
        }
        let mut seen = BTreeSet::new();
        for (name, [old, new]) in pairs(parts("databases")) {
            for key in
                ["engine", "schema", "server", "catalog", "pin", "accept_review", "allow_functions"]
            {
                let [from, to] = [old, new].map(|it| member(it, key));
                let what = format!("database {name}: `{key}`: {from} became {to}");
                changes.extend(
                    (from != to && key != "allow_functions")
                        .then(|| Change::new(Code::BindingChanged, "configuration", &what)),
                );
                // All but a pin can bring other data under the same grants.
                changes.extend(
                    (from != to && key != "pin" && (!old.is_null() || key == "engine"))
                        .then(|| identity(what)),
                );
            }
            let [base, candidate] = sides.map(|side| -> Files {
                let contracts = side
                    .and_then(|it| it.standing.databases.get(name))
                    .into_iter()
                    .flat_map(|it| &it.contracts);
                contracts.map(|it| (it.file().to_owned(), Arc::clone(it))).collect()
            });
            let found = diff::changes(&base, &candidate, &self.standing.users).into_iter();
            changes.extend(found.filter(|it| seen.insert(format!("{it:?}"))));
        }
        changes
    }

    /// A first release needs every dimension, and any other at least one.
    pub fn dimensions(&self, parent: Option<&Self>) -> BTreeSet<Dimension> {
        let mut found: BTreeSet<_> =
            self.changes_from(parent).iter().map(|it| it.dimension).collect();
        found.extend(Dimension::ALL.into_iter().filter(|_| parent.is_none()));
        if found.is_empty() { [Dimension::Meaning].into() } else { found }
    }
}

/// Each key of two objects, with both values.
fn pairs(objects: [&Value; 2]) -> BTreeMap<&String, [&Value; 2]> {
    let keys = objects.into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    keys.map(|key| (key, objects.map(|it| it.get(key).unwrap_or(&Value::Null)))).collect()
}
