//! The catalog's functions, and the casts between names and OIDs, as the planner calls on them.

mod functions;
mod names;

use std::sync::Arc;

use super::Catalog;

/// A catalog as the planner calls on it.
pub(crate) struct CatalogCalls(pub Arc<Catalog>);

/// Whether the proxy answers this function, so that PostgreSQL is never asked for it.
pub(super) fn is_function(schema: Option<&str>, name: &str, _major: u32) -> bool {
    let is_planners = [pactgate_planner::bind::rows::EXPAND, "pg_get_keywords"].contains(&name);
    is_planners
        || matches!(schema, None | Some("pg_catalog"))
            && pactgate_sql::functions::catalog::is_function(name)
}
