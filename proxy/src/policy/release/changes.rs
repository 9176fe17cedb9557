//! What differs between two releases, and whose signatures that needs.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_analysis::diff::{self, Change, Code, Dimension};
use pactgate_contract::odcs::MaskChoice;
use serde_json::Value;

use super::Release;
use super::apply::words;
use super::content::member;
use crate::config::{User, roles_by_user};
use crate::policy::OfflinePolicy;

/// How the messages start of the changes that widen access in one direction only.
const DIRECTED: [&str; 3] = ["user ", "`purposes`", "`revoked`"];

fn identity(what: String) -> Change {
    Change::new(Code::IdentityChanged, "configuration", what)
}

impl Release {
    /// Whether going from `active` to this one could give somebody more.
    pub fn widens(&self, active: &Self) -> bool {
        let rules = || {
            let own = self.offline.datasets().flat_map(|(.., contract, _)| contract.rules());
            own.chain(self.offline.company.rules().map(|rule| &**rule))
        };
        let names_roles = |sql: &str| sql.to_lowercase().contains("roles");
        let named_masks = self.offline.company.files().iter().flat_map(|file| &file.masks);
        let reads_roles =
            rules().flat_map(|rule| rule.expressions()).any(|sql| names_roles(sql.value))
                || named_masks
                    .flat_map(|named| &named.masks)
                    .any(|(_, mask)| matches!(mask, MaskChoice::Sql(sql) if names_roles(sql)));
        let restricted: BTreeSet<&String> =
            rules().flat_map(|rule| rule.restricted_roles()).map(|role| &role.value).collect();
        let adds = |now: &[String], was: &[String]| now.iter().any(|name| !was.contains(name));
        let gains = |(name, user): (&String, &User)| {
            active.offline.users.get(name).is_none_or(|was| {
                let mut dropped = was.roles.iter().filter(|role| !user.roles.contains(role));
                user.attributes != was.attributes
                    || adds(&user.roles, &was.roles)
                    || adds(&user.purposes, &was.purposes)
                    || adds(&user.may_act_as, &was.may_act_as)
                    || dropped.any(|role| reads_roles || restricted.contains(role))
            })
        };
        let is_wider = |change: &Change| match change.code {
            Code::IdentityChanged => {
                !DIRECTED.iter().any(|start| change.message.starts_with(*start))
            }
            code => code == Code::AccessWidened,
        };
        let [revoked, was_revoked] =
            [self, active].map(|release| Vec::from_iter(words(release.part("revoked"))));
        self.offline.users.iter().any(gains)
            || adds(&self.offline.purposes, &active.offline.purposes)
            || adds(&was_revoked, &revoked)
            || self.changes_from(Some(active)).iter().any(is_wider)
    }

    /// What differs from `parent`. It is worked out afresh, since the diff that a release carries
    /// is only its proposer's word.
    pub fn changes_from(&self, parent: Option<&Self>) -> Vec<Change> {
        let sides = [parent, Some(self)];
        let parts =
            |key: &str| sides.map(|side| side.map_or(&Value::Null, |release| release.part(key)));
        let mut changes = Vec::new();
        for key in ["attributes", "oidc", "oidc_keys", "mask_key", "purposes", "revoked"] {
            let [old, new] = parts(key);
            changes.extend((old != new).then(|| identity(format!("`{key}` changed"))));
        }
        for (name, [old, new]) in
            pairs(parts("users")).into_iter().filter(|(_, [old, new])| old != new)
        {
            changes.push(identity(format!("user {name}: {old} became {new}")));
        }
        for (name, versions) in pairs(parts("databases")) {
            changes.extend(bindings(name, versions));
        }
        let none = OfflinePolicy::default();
        let old = parent.map_or(&none, |parent| &parent.offline);
        let new = &self.offline;
        let format = parent.map_or(self.format(), |parent| parent.format().max(self.format()));
        changes.extend(diff::changes(
            [&old.company, &new.company],
            [&old.databases, &new.databases],
            &roles_by_user(&new.users),
            format,
        ));
        let [was, now] = parts("policies");
        if was != now && changes.iter().all(|change| change.dimension != Dimension::Access) {
            let moved = Change::new(Code::MetadataChanged, "configuration", "`policies` changed");
            changes.push(Change { dimension: Dimension::Access, ..moved });
        }
        changes
    }

    /// The dimensions whose owners must sign: all for a first release, and else at least one.
    pub fn dimensions(&self, parent: Option<&Self>) -> BTreeSet<Dimension> {
        if parent.is_none() {
            return Dimension::ALL.into();
        }
        let found: BTreeSet<_> =
            self.changes_from(parent).iter().map(|change| change.dimension).collect();
        if found.is_empty() { [Dimension::Meaning].into() } else { found }
    }
}

/// What differs between two descriptions of a database, besides its contracts.
fn bindings(name: &str, [old, new]: [&Value; 2]) -> Vec<Change> {
    let mut changes = Vec::new();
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
        if from == to {
            continue;
        }
        let what = format!("database {name}: `{key}`: {from} became {to}");
        if key != "allow_functions" {
            changes.push(Change::new(Code::BindingChanged, "configuration", &what));
        }
        // All but a pin can bring other data under the same grants.
        if key != "pin" && key != "tags" && (!old.is_null() || key == "engine") {
            changes.push(identity(what));
        }
    }
    changes
}

/// Each key of two objects, with both values.
fn pairs(objects: [&Value; 2]) -> BTreeMap<&String, [&Value; 2]> {
    let keys = objects.into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    keys.map(|key| (key, objects.map(|object| object.get(key).unwrap_or(&Value::Null)))).collect()
}
