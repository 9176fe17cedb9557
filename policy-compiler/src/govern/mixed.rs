//! A query for PostgreSQL that reads the catalog or a setting beside its datasets.
//!
//! It is rewritten once without the catalog's answers, to be described and recorded, and again with
//! them for each execution. So no session's values are ever cached.

use std::sync::Arc;

use chrono::DateTime;
use pactgate_planner::bind::{Environment, Extension, Names, Relation, Typed};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::Query;
use pactgate_sql::value::Conventions;

use super::{Access, Execution, Form};
use crate::catalog::{Catalog, CatalogCalls};
use crate::dialect::postgres::query::{self as postgres, Asking, RewriteContext};
use crate::view::Reads;

/// What it takes to rewrite the query again.
pub(super) struct Mixed {
    pub access: Arc<Access>,
    pub sql: String,
    pub search_path: Vec<String>,
    pub parameter_types: Vec<u32>,
}

pub(super) fn rewrite(
    access: &Arc<Access>,
    context: RewriteContext<'_>,
    query: &Query,
    running: Option<&Execution<'_>>,
) -> Result<(Form, Reads)> {
    let describing = Execution::new("", DateTime::UNIX_EPOCH, [0; 16]);
    let (user, now, host, zone, binary) = {
        let execution = running.unwrap_or(&describing);
        (execution.user, execution.now, execution.host.clone(), execution.zone, execution.binary)
    };
    let search_path = context.session.search_path;
    let catalog = Catalog::new(&access.namespace, search_path, user, now, host);
    let environment = Constants(CatalogCalls(Arc::clone(&catalog)));
    let asking = Asking {
        environment: &environment,
        catalog: &catalog,
        conventions: Conventions { zone, style: context.session.style },
        binary,
        is_running: running.is_some(),
    };
    let (template, reads) =
        postgres::rewrite(RewriteContext { asking: Some(asking), ..context }, query)?;
    // The text is kept with its literals, so the rewrite stands for no others.
    context.reader.read_every_literal();
    let mixed = Mixed {
        access: Arc::clone(access),
        sql: context.reader.statement.text().to_owned(),
        search_path: search_path.to_vec(),
        parameter_types: context.session.parameter_types.to_vec(),
    };
    Ok((Form::Sql(template, Some(Box::new(mixed))), Reads { catalog: true, ..reads }))
}

/// What names mean in an expression that the proxy works out. It has no subquery, and so no table.
struct Constants(CatalogCalls);

impl Constants {
    fn catalog(&self) -> &Catalog {
        &self.0.0
    }
}

impl Environment for Constants {
    fn extension(&self) -> Option<&dyn Extension> {
        Some(&self.0)
    }

    fn database(&self) -> &str {
        self.catalog().database()
    }

    fn table(&self, _: Option<&str>, _: &str, _: &Names) -> Result<(String, Relation)> {
        Err(SqlError::internal("a constant reads a table"))
    }

    fn attribute(&self, _: &str, _: &str) -> Result<Option<Typed>> {
        Ok(None)
    }

    fn context(&self, name: &str) -> Result<Typed> {
        self.catalog().context(name)
    }
}
