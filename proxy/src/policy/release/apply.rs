//! The configuration as a release has it. What the files have taken away since is gone at once.

use pactgate_analysis::diff::Format;
use serde_json::Value;

use super::Release;
use super::content::{csv_options, key_fingerprint, location, member, oidc_keys, read_pin};
use crate::config::{Config, Database, Oidc};
use crate::policy::{Report, manifest};

pub(super) fn words(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(|word| Some(word.as_str()?.to_owned()))
}

impl Release {
    /// Lays the release over a configuration. Passwords, limits and the engines' logins stay the
    /// file's. `earlier` lends an engine or a mask key that the file has since changed.
    pub fn applied_to(
        &self,
        file: &Config,
        earlier: Option<&Config>,
        report: &mut Report,
    ) -> Config {
        let mut config = file.clone();
        let sources = || [file].into_iter().chain(earlier);
        config.attributes.clone_from(&self.offline.attributes);
        let users = self.offline.users.iter();
        config.users = users
            .filter_map(|(name, user)| {
                Some((name.clone(), user.narrowed_by(file.users.get(name)?)))
            })
            .collect();
        config.purposes.retain(|purpose| self.offline.purposes.contains(purpose));
        config.revoked.extend(words(self.part("revoked")));
        config.oidc = self.provider(file);
        let mut differs = |key: &str, effect: &str| {
            report.notes.push(format!(
                "`{key}` is not the one that release {} was signed with, so {effect}",
                self.digest
            ));
        };
        if config.oidc.is_none() && file.oidc.is_some() {
            differs("oidc", "tokens are refused");
        }
        if self.format() != Format::First {
            let is_signed = |source: &&Config| key_fingerprint(source) == *self.part("mask_key");
            config.mask_key = sources().find(is_signed).and_then(|source| source.mask_key.clone());
            if !is_signed(&file) {
                differs("mask_key", "it is not used");
            }
        }
        config.databases.clear();
        for (name, released) in self.part("databases").as_object().into_iter().flatten() {
            let Some(written) = file.databases.get(name) else { continue };
            let is_there = |source: &'_ Config| {
                let database = source.databases.get(name)?;
                let reads_alike = self.format() == Format::First
                    || csv_options(&database.engine) == *member(released, "csv");
                (reads_alike && location(&database.engine, source) == *member(released, "engine"))
                    .then(|| database.clone())
            };
            match sources().find_map(is_there) {
                Some(database) => {
                    let database = bound(database, released).narrowed_by(written);
                    config.databases.insert(name.clone(), database);
                }
                None => report.problems.push(format!(
                    "database `{name}`: the configuration does not have the engine that release {} \
                     names",
                    self.digest
                )),
            }
        }
        config
    }

    /// The file's OIDC provider, if it is the one that was signed.
    fn provider(&self, file: &Config) -> Option<Oidc> {
        let is_signed = |oidc: &Oidc| manifest::provider(oidc) == *self.part("oidc");
        let mut oidc = file.oidc.clone().filter(is_signed)?;
        if self.format() != Format::First {
            let signed = self.part("oidc_keys");
            if *member(signed, "source") != oidc_keys(&oidc, file) {
                return None;
            }
            oidc.released_keys =
                signed.get("keys").filter(|keys| keys.is_array()).map(|keys| words(keys).collect());
        }
        Some(oidc)
    }
}

fn bound(database: Database, released: &Value) -> Database {
    let word = |key| member(released, key).as_str().map(str::to_owned);
    Database {
        schema: word("schema").unwrap_or_default(),
        server: word("server").unwrap_or_default(),
        catalog: word("catalog"),
        pin: read_pin(member(released, "pin")),
        accept_review: words(member(released, "accept_review")).collect(),
        allow_functions: words(member(released, "allow_functions")).collect(),
        tagged: super::content::tags(released),
        ..database
    }
}
