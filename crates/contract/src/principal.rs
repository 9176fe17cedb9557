//! Who a query runs for.

use std::collections::BTreeMap;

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
