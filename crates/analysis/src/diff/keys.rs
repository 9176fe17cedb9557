//! What can be told of a `follows` with no engine: its target, and whether its keys may change.

use std::collections::{HashMap, HashSet};

use pactgate_contract::company::Placed;
use pactgate_contract::odcs::{Follows, Property, Relationship};

use crate::databases::Contracts;

/// The most keys in one chain.
const LONGEST: usize = 8;

/// The served datasets of a database, by name.
#[derive(Default)]
pub(super) struct Datasets<'a>(HashMap<&'a str, Vec<Placed<'a>>>);

impl<'a> Datasets<'a> {
    pub fn of(database: &'a Contracts) -> Self {
        let mut all = Self::default();
        for dataset in database.served() {
            all.0.entry(&dataset.object.name.value).or_default().push(dataset);
        }
        all
    }

    fn named(&self, name: &str) -> &[Placed<'a>] {
        self.0.get(name).map(Vec::as_slice).unwrap_or_default()
    }

    /// The dataset of that name in the follower's schema, or `schema.name`, or the only one.
    pub fn target(&self, schema: &str, name: &str) -> Option<Placed<'a>> {
        let within = |schema: &str, name: &str| {
            self.named(name).iter().copied().find(|dataset| dataset.schema == schema)
        };
        let qualified = || name.split_once('.').and_then(|(schema, name)| within(schema, name));
        let only = || if let [only] = self.named(name) { Some(*only) } else { None };
        within(schema, name).or_else(qualified).or_else(only)
    }

    fn links(&self, name: &str) -> Vec<&'a Relationship> {
        self.named(name).iter().copied().flat_map(|found| &found.object.relationships).collect()
    }
}

/// What differs between two versions of a database's keys.
pub(super) struct KeyChanges<'a> {
    sides: [&'a Datasets<'a>; 2],
    /// The datasets that come, go, or have other relationships or a key of another type.
    changed: HashSet<&'a str>,
    /// Whether any has other relationships.
    is_relinked: bool,
}

impl<'a> KeyChanges<'a> {
    pub fn of(sides: [&'a Datasets<'a>; 2]) -> Self {
        let [old, new] = sides;
        let names: HashSet<&str> = old.0.keys().chain(new.0.keys()).copied().collect();
        let links = names.iter().flat_map(|name| [old.links(name), new.links(name)].concat());
        let keys: HashSet<&String> =
            links.flat_map(|link| link.from.iter().chain(&link.to)).collect();
        let is_retyped = |was: &Property, now: &Property| {
            was.name.value == now.name.value && was.declared_type != now.declared_type
        };
        let mut changes = Self { sides, changed: HashSet::new(), is_relinked: false };
        for name in names {
            let before = old.named(name);
            let after = new.named(name);
            let differs = before.iter().zip(after).any(|(was, now)| {
                let mut own =
                    now.object.properties.iter().filter(|key| keys.contains(&key.name.value));
                was.schema != now.schema
                    || own.any(|key| was.object.properties.iter().any(|old| is_retyped(old, key)))
            });
            let is_relinked = old.links(name) != new.links(name);
            changes.is_relinked |= is_relinked;
            if is_relinked || differs || before.len() != after.len() {
                changes.changed.insert(name);
            }
        }
        changes
    }

    /// Whether a dataset may follow another by other keys than before.
    pub fn affect(&self, follower: Placed<'_>, follows: &Follows) -> bool {
        !self.changed.is_empty()
            && self.sides.iter().any(|side| self.lie_on_way(side, follower, follows))
    }

    /// Searches outward from the follower, as the compiler does. Where a contract states no keys
    /// the engine's count, and those may lead anywhere.
    fn lie_on_way(&self, side: &Datasets<'_>, follower: Placed<'_>, follows: &Follows) -> bool {
        let target = side.target(follower.schema, &follows.dataset);
        let target = target.map_or(follows.dataset.as_str(), |found| &found.object.name.value);
        if self.changed.contains(target) {
            return true;
        }
        let mut level = vec![follower.object.name.value.as_str()];
        let mut seen: HashSet<&str> = level.iter().copied().collect();
        for _ in 0..LONGEST {
            let mut has_arrived = false;
            for name in std::mem::take(&mut level) {
                let links = side.links(name);
                if self.changed.contains(name) || links.is_empty() && self.is_relinked {
                    return true;
                }
                for link in links {
                    has_arrived |= link.dataset == target
                        && follows.via.iter().all(|via| link.from.contains(via));
                    if seen.insert(&link.dataset) {
                        level.push(&link.dataset);
                    }
                }
            }
            if has_arrived {
                return false;
            }
        }
        self.is_relinked
    }
}
