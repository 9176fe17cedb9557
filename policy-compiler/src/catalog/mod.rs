//! `pg_catalog` and `information_schema` as one principal sees them, on every engine.
//!
//! They are made from the principal's views and from a list of Postgres's built-in types. A query
//! that names them is planned here and runs in the proxy, so the engine's own catalog is never read,
//! and what is hidden has no row from which it could leave a trace.

mod built_in;
mod functions;
mod information;
mod model;
mod names;
mod row;
mod system;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Result, SqlError, SqlState};

pub(crate) use built_in::relation;
pub(crate) use functions::{function, is_function, is_of_the_session};
pub(crate) use model::{ColumnId, Model, column_id};
pub(crate) use names::{
    is_reference, is_type, reference_oid, reference_type, resolve_reference, type_named,
};

/// The session that a catalog query runs in.
pub trait Host: std::fmt::Debug + Send + Sync {
    /// Every setting, with its value.
    fn settings(&self) -> Vec<(String, String)>;

    /// Changes a setting, or with `None` resets it, and gives its new value.
    fn set(&self, name: &str, value: Option<&str>, local: bool) -> Result<String>;

    /// The process id that the client was given.
    fn process(&self) -> i32;

    /// The process ids of this user's connections to this database.
    fn processes(&self) -> Vec<i32>;

    /// Cancels the query of one of those, or ends it. Says whether there is such a connection.
    fn signal(&self, process: i32, terminate: bool) -> bool;
}

#[derive(Debug)]
pub(crate) struct Catalog {
    pub model: Arc<Model>,
    pub database: String,
    pub search_path: Vec<String>,
    pub user: String,
    /// `None` while a query is only being described.
    pub host: Option<Arc<dyn Host>>,
    /// Whether the query asks about more than its own session.
    pub consulted: AtomicBool,
}

impl Catalog {
    pub fn consult(&self) {
        self.consulted.store(true, Ordering::Relaxed);
    }

    fn rows(&self, relation: &built_in::Relation) -> Vec<row::Row> {
        match relation.schema {
            "pg_catalog" => system::rows(self, relation.name),
            _ => information::rows(self, relation.name),
        }
    }
}

/// Raised on meeting a part of the catalog outside a catalog query. The query is then planned again
/// as one, so no client gets this.
pub(crate) fn needed() -> SqlError {
    SqlError::new(SqlState::CATALOG_NEEDED, "the catalog cannot be used here")
}
