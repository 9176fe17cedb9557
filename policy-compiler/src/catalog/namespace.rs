//! What the names in one principal's queries mean: their views, and the catalog that is made of
//! those.

use std::sync::{Arc, OnceLock};

use pactgate_planner::bind::rows::EXPAND;
use pactgate_sql::error::Result;
use pactgate_sql::functions::catalog::is_function;
use pactgate_sql::syntax::ast::{ExprKind, Query};
use pactgate_sql::syntax::scope::split_table_name;
use pactgate_sql::syntax::walk::Node;
use pactgate_sql::value::catalog_types::is_type;

use super::Model;
use super::built_in::{self, Relation};
use crate::policy::{Dialect, Settings};
use crate::view::{View, Views};

#[derive(Debug)]
pub(crate) struct Namespace {
    pub views: Views,
    model: OnceLock<Arc<Model>>,
}

/// What a table's name means.
pub(crate) enum Resolved {
    Dataset(Arc<View>),
    Catalog(&'static Relation),
}

impl Namespace {
    pub fn new(views: Views) -> Self {
        Self { views, model: OnceLock::new() }
    }

    pub fn settings(&self) -> &Settings {
        &self.views.policy.settings
    }

    pub fn model(&self) -> &Arc<Model> {
        self.model.get_or_init(|| Arc::new(Model::of(&self.views)))
    }

    /// What a table's name means, for both binders. Without a grant, the error is that of an
    /// unknown name.
    pub fn resolve(
        &self,
        schema: Option<&str>,
        name: &str,
        search_path: &[String],
    ) -> Result<Resolved> {
        match built_in::relation(schema, name, search_path) {
            Some(relation) => Ok(Resolved::Catalog(relation)),
            None => self.views.named(schema, name, search_path).map(Resolved::Dataset),
        }
    }

    /// Whether a query names a relation, a function or a type that only the catalog has.
    pub fn is_catalog_query(&self, query: &Query, search_path: &[String]) -> bool {
        let on_postgres = matches!(self.settings().dialect, Some(Dialect::Postgres(_)));
        let is_of_catalog =
            |node: Node<'_>| match node {
                Node::Table(parts) => split_table_name(parts, &self.settings().database).is_ok_and(
                    |(schema, name)| built_in::relation(schema, name, search_path).is_some(),
                ),
                Node::Type(ty) => {
                    is_type(ty.schema.as_deref(), &ty.name) || !on_postgres && ty.name == "oid"
                }
                Node::Expr(expr) => match &expr.kind {
                    // The planner has these two itself, and PostgreSQL is never asked for them.
                    ExprKind::Call(call)
                        if [EXPAND, "pg_get_keywords"].contains(&call.name.as_str()) =>
                    {
                        on_postgres
                    }
                    ExprKind::Call(call) => {
                        call.is_built_in()
                            && (is_function(&call.name) || call.name == "pg_partition_ancestors")
                    }
                    _ => false,
                },
            };
        let mut is_found = false;
        query.walk(&mut |node, _| is_found = is_found || is_of_catalog(node));
        is_found
    }

    /// What `current_database()`, `current_schema()` or `version()` answers.
    pub fn fact<'a>(&'a self, name: &str, search_path: &'a [String]) -> Option<&'a str> {
        match name {
            "current_schema" => search_path
                .iter()
                .map(String::as_str)
                .find(|schema| self.model().schemas.contains_key(*schema)),
            "version" => Some(&self.settings().version),
            _ => Some(&self.settings().database),
        }
    }
}
