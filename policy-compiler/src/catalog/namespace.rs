//! What the names in one principal's queries mean: their views, and their catalog.

use std::sync::{Arc, OnceLock};

use pactgate_sql::error::Result;
use pactgate_sql::syntax::ast::{ExprKind, Query};
use pactgate_sql::syntax::scope::split_table_name;
use pactgate_sql::syntax::walk::Node;
use pactgate_sql::value::catalog_types::is_type;

use super::built_in::{self, Relation};
use super::shared::Models;
use super::{Model, calls};
use crate::policy::{Dialect, Settings};
use crate::view::{SightId, View, Views};

#[derive(Debug)]
pub(crate) struct Namespace {
    pub views: Views,
    /// All that is kept of the catalog for one principal.
    sight: OnceLock<SightId>,
}

/// What a table's name means.
pub(crate) enum Resolved {
    Dataset(Arc<View>),
    Catalog(&'static Relation),
}

/// What a query names.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Named {
    /// A relation, a function or a type that only the catalog has.
    pub catalog: bool,
    /// Any other table, whether it exists or not.
    pub datasets: bool,
}

impl Namespace {
    pub fn new(views: Views) -> Self {
        Self { views, sight: OnceLock::new() }
    }

    pub fn settings(&self) -> &Settings {
        &self.views.policy.settings
    }

    pub fn model(&self) -> Arc<Model> {
        let mut sight = None;
        let id = *self.sight.get_or_init(|| sight.insert(self.views.sight()).id());
        let build = |roster| {
            Model::of(sight.unwrap_or_else(|| self.views.sight()), roster, self.settings())
        };
        match self.views.policy.shared.get::<Models>() {
            Some(models) => models.get(id, build),
            None => Arc::new(build(None)),
        }
    }

    fn relation(
        &self,
        schema: Option<&str>,
        name: &str,
        search_path: &[String],
    ) -> Option<&'static Relation> {
        built_in::relation(schema, name, search_path, self.settings().major)
    }

    /// What a table's name means, for both binders. Without a grant, the error is that of an
    /// unknown name.
    pub fn resolve(
        &self,
        schema: Option<&str>,
        name: &str,
        search_path: &[String],
    ) -> Result<Resolved> {
        match self.relation(schema, name, search_path) {
            Some(relation) => relation.check_readable().map(|()| Resolved::Catalog(relation)),
            None => self.views.named(schema, name, search_path).map(Resolved::Dataset),
        }
    }

    /// Whether a query names the catalog, datasets, or both.
    pub fn named_in(&self, query: &Query, search_path: &[String]) -> Named {
        let mut named = Named::default();
        query.walk(&mut |node, _| match node {
            Node::Table(parts) => {
                let name = split_table_name(parts, &self.settings().database).ok();
                match name.and_then(|(schema, name)| self.relation(schema, name, search_path)) {
                    Some(_) => named.catalog = true,
                    None => named.datasets = true,
                }
            }
            // PostgreSQL's text search takes a `regconfig`, and runs on the engine.
            Node::Type(ty) => {
                named.catalog |= ty.name != "regconfig" && is_type(ty.schema.as_deref(), &ty.name);
            }
            Node::Expr(expr) => {
                if let ExprKind::Call(call) = &expr.kind {
                    named.catalog |= self.is_catalog_function(call.schema.as_deref(), &call.name);
                }
            }
        });
        named
    }

    /// Whether the proxy answers this function, so that PostgreSQL is never asked for it.
    pub fn is_catalog_function(&self, schema: Option<&str>, name: &str) -> bool {
        let is_named = |(own, allowed): &(String, String)| {
            allowed == name && schema.is_none_or(|schema| schema == own)
        };
        let is_forwarded = || match &self.settings().dialect {
            Some(Dialect::Postgres(vocabulary)) => {
                vocabulary.allowed_functions.iter().any(is_named)
                    || schema.is_none() && vocabulary.extension_functions.contains(name)
            }
            _ => false,
        };
        calls::is_function(schema, name, self.settings().major) && !is_forwarded()
    }

    /// What `current_database()`, `current_schema()` or `version()` answers.
    pub fn fact<'a>(&'a self, name: &str, search_path: &'a [String]) -> Option<&'a str> {
        let exists = |schema: &&str| {
            [self.settings().schema.as_str(), "pg_catalog", "information_schema"].contains(schema)
                || self.model().schemas.contains_key(*schema)
        };
        match name {
            "current_schema" => search_path.iter().map(String::as_str).find(exists),
            "version" => Some(&self.settings().version),
            _ => Some(&self.settings().database),
        }
    }
}
