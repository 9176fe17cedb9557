//! What one principal may see of a database.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::unseen::Unseen;
use super::{Dataset, Policy, View};
use crate::catalog::Model;
use crate::error::{Result, SqlError, SqlState};
use crate::value::Value;

/// Somebody on whose behalf a query runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Principal {
    /// What `principal.name` reads.
    pub name: String,
    /// Their roles, without `public`.
    pub roles: Vec<String>,
    /// Each value has the type that [`Settings::attributes`](super::Settings) declares for it.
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

type Views = HashMap<(String, String), Result<Option<Arc<View>>>>;

/// A policy as it applies to one principal. Views are compiled on first use and kept.
#[derive(Debug)]
pub struct Access {
    pub(crate) policy: Arc<Policy>,
    principal: Principal,
    views: Mutex<Views>,
    model: OnceLock<Arc<Model>>,
    pub(super) unseen: OnceLock<Unseen>,
}

impl Policy {
    /// The policy as it applies to `principal`.
    pub fn access(self: &Arc<Self>, principal: Principal) -> Arc<Access> {
        Arc::new(Access {
            policy: Arc::clone(self),
            principal,
            views: Mutex::default(),
            model: OnceLock::new(),
            unseen: OnceLock::new(),
        })
    }

    /// All that the policy can tell about a principal. Those with equal keys can share an
    /// [`Access`].
    pub fn entitlement(&self, principal: &Principal) -> String {
        let name = self.reads_name.then_some(&principal.name);
        let versions: Vec<_> =
            principal.versions().map(|version| (&version.roles, &version.attributes)).collect();
        format!("{name:?} {versions:?}")
    }
}

impl Access {
    pub(crate) fn model(&self) -> &Arc<Model> {
        self.model.get_or_init(|| Arc::new(Model::of(self)))
    }

    pub(super) fn view_of(&self, dataset: &Arc<Dataset>) -> Result<Option<Arc<View>>> {
        let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
        let compile = || Ok(View::compile(&self.policy, dataset, &self.principal)?.map(Arc::new));
        views.entry((dataset.schema.clone(), dataset.name.clone())).or_insert_with(compile).clone()
    }

    /// The view that a table's name means. Without a grant, the error is that of an unknown name.
    pub(crate) fn view(
        &self,
        schema: Option<&str>,
        name: &str,
        search_path: &[String],
    ) -> Result<Arc<View>> {
        let path = search_path.iter().map(String::as_str).filter(|_| schema.is_none());
        for dataset in
            schema.into_iter().chain(path).filter_map(|schema| self.policy.dataset(schema, name))
        {
            if let Some(view) = self.view_of(dataset)? {
                return Ok(view);
            }
        }
        let shown = schema.map_or_else(|| name.to_owned(), |schema| format!("{schema}.{name}"));
        Err(SqlError::new(
            SqlState::UNDEFINED_TABLE,
            format!("relation \"{shown}\" does not exist"),
        ))
    }

    /// The views of those datasets that pass `wanted`.
    pub(crate) fn views(
        &self,
        wanted: impl Fn(&Dataset) -> bool,
    ) -> impl Iterator<Item = Arc<View>> {
        let datasets = self.policy.datasets().filter(move |dataset| wanted(dataset));
        datasets.filter_map(|dataset| self.view_of(dataset).ok().flatten())
    }
}
