//! Who a query runs for.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use pactgate_sql::value::Value;

/// Somebody on whose behalf a query runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Principal {
    /// What `principal.name` reads.
    pub name: String,
    /// Their roles, without `public`.
    pub roles: Vec<String>,
    /// Each value has the type that the configuration declares for it.
    pub attributes: BTreeMap<String, Value>,
    /// Later versions of its roles and attributes that are not in force yet. It gets only what
    /// every version would, so that what they take away is gone at once.
    pub pending: Vec<Principal>,
}

impl Principal {
    /// A principal with these roles and no attributes.
    pub fn new(name: &str, roles: &[impl AsRef<str>]) -> Self {
        let roles = roles.iter().map(|role| role.as_ref().to_owned()).collect();
        Self { name: name.to_owned(), roles, attributes: BTreeMap::new(), pending: Vec::new() }
    }

    /// The roles that it has in every version.
    pub fn held_roles(&self) -> Vec<&String> {
        self.roles
            .iter()
            .filter(|role| self.pending.iter().all(|version| version.roles.contains(role)))
            .collect()
    }

    /// Itself, then its pending versions.
    pub fn versions(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.pending)
    }
}

/// What a rule can know of a statement besides whom it runs for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// Why it reads, if it has said so. Whoever sets this has checked that the user may.
    pub purpose: Option<String>,
    /// The protocol that it came in by.
    pub door: Door,
    /// The clock that `from`, `until` and `now()` in `when` go by.
    pub time: DateTime<Utc>,
}

/// A protocol that clients come in by.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Door {
    /// Postgres's.
    #[default]
    Sql,
    /// The Model Context Protocol.
    Mcp,
}

impl Session {
    /// A session at the SQL door, with no purpose.
    pub fn at(time: DateTime<Utc>) -> Self {
        Self { purpose: None, door: Door::Sql, time }
    }
}

impl Door {
    /// Every door.
    pub const ALL: [Self; 2] = [Self::Sql, Self::Mcp];

    /// What `session.door` reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sql => "sql",
            Self::Mcp => "mcp",
        }
    }
}
