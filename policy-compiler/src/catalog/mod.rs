//! `pg_catalog` and `information_schema` as one principal sees them, on every engine.
//!
//! They are made from the principal's views and from a list of Postgres's built-in types. A query
//! that names them is planned here and runs in the proxy, so the engine's own catalog is never
//! read, and what is hidden has no row from which it could leave a trace.

mod built_in;
mod functions;
mod information;
mod model;
mod names;
mod namespace;
mod row;
mod system;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pactgate_planner::bind::Extension;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::catalog::{function, is_of_the_session};
use pactgate_sql::functions::{Call, Lookup, Notation};
use pactgate_sql::value::Type;

pub(crate) use model::{Model, catalog_column};
pub(crate) use namespace::{Namespace, Resolved};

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

impl Lookup for Catalog {}

/// A catalog as the planner calls on it.
pub(crate) struct CatalogCalls(pub Arc<Catalog>);

impl CatalogCalls {
    fn bound(&self, call: Call) -> Call {
        let lookup: Arc<Catalog> = Arc::clone(&self.0);
        Call { lookup: Some(lookup), ..call }
    }
}

impl Extension for CatalogCalls {
    fn function(&self, name: &str, arguments: &[Option<Type>]) -> Option<Call> {
        if !is_of_the_session(name) {
            self.0.consult();
        }
        function(name, arguments, functions::evaluate).map(|call| self.bound(call))
    }

    fn conversion(&self, from: &Type, to: &Type) -> Call {
        self.0.consult();
        self.bound(Call::new(
            Notation::Internal("convert"),
            vec![from.clone()],
            to.clone(),
            names::convert,
        ))
    }
}

impl Catalog {
    /// The catalog that a call was bound to.
    fn of(call: &Call) -> Result<&Self> {
        let lookup = call.lookup.as_deref().map(|lookup| lookup as &dyn Any);
        lookup
            .and_then(<dyn Any>::downcast_ref)
            .ok_or_else(|| SqlError::internal("the call has no catalog"))
    }

    fn consult(&self) {
        self.consulted.store(true, Ordering::Relaxed);
    }

    fn rows(&self, relation: &built_in::Relation) -> Vec<row::Row> {
        match relation.schema {
            "pg_catalog" => system::rows(self, relation.name),
            _ => information::rows(self, relation.name),
        }
    }
}
