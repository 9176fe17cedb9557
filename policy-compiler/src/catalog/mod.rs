//! `pg_catalog` and `information_schema` as one principal sees them, on every engine.
//!
//! The engine's own catalog is never read, and what is hidden has no row from which it could leave
//! a trace. `stored` reads the lists in `data`, which a script takes from PostgreSQL, and
//! `built_in` makes relations and `entries` of them. `datasets`, `ties` and `user_types` make
//! entries of what the principal sees, under the `oids` and names that they are given. Both kinds
//! form the `model`, which is `shared` by all who see the same. `rows` turns it into columns, and
//! `calls` answers functions from it. `namespace` says what a query's names mean. The `roster`
//! finds a visible dataset by its OID or name.

mod built_in;
mod calls;
mod datasets;
mod entries;
mod model;
mod namespace;
mod oids;
mod roster;
mod rows;
mod shared;
mod stored;
mod ties;
mod user_types;

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};
use pactgate_planner::bind::Typed;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{Call, Lookup};
use pactgate_sql::settings::Shown;
use pactgate_sql::value::{Type, Value};

pub(crate) use built_in::Relation;
pub(crate) use calls::CatalogCalls;
pub(crate) use datasets::primary_key;
pub(crate) use model::Model;
pub(crate) use namespace::{Namespace, Resolved};
pub(crate) use oids::catalog_column;
pub(crate) use rows::Term;

/// The session that a catalog query runs in.
pub trait Host: std::fmt::Debug + Send + Sync {
    /// Every setting that the user may read, with its value.
    fn settings(&self) -> Vec<Shown>;

    /// Changes a setting, or with `None` resets it, and gives its new value.
    fn set(&self, name: &str, value: Option<&str>, local: bool) -> Result<String>;

    /// When the proxy started.
    fn started(&self) -> DateTime<Utc>;

    /// The process id that the client was given.
    fn process(&self) -> i32;

    /// The process ids of this user's connections to this database.
    fn processes(&self) -> Vec<i32>;

    /// Cancels the query of one of those, or ends it. Says whether there is such a connection.
    fn signal(&self, process: i32, terminate: bool) -> bool;
}

/// The catalog for one execution of one query. Nothing is built until it is asked for.
pub(crate) struct Catalog {
    pub namespace: Arc<Namespace>,
    pub search_path: Vec<String>,
    pub user: String,
    /// The start of the transaction.
    pub now: DateTime<Utc>,
    /// `None` while a query is only being described.
    pub host: Option<Arc<dyn Host>>,
    model: OnceLock<Arc<Model>>,
    /// The host's answers, kept so that all columns of a relation have the same rows.
    listed_settings: OnceLock<Vec<Shown>>,
    listed_processes: OnceLock<Vec<i32>>,
    is_used: AtomicBool,
    is_consulted: AtomicBool,
    /// Whether the result has a column that is printed in the styles or the zone of the session.
    is_styled: AtomicBool,
}

/// Leaves out the namespace, which holds the policy.
impl std::fmt::Debug for Catalog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Catalog").finish_non_exhaustive()
    }
}

impl Lookup for Catalog {}

impl Catalog {
    pub fn new(
        namespace: &Arc<Namespace>,
        search_path: &[String],
        user: &str,
        now: DateTime<Utc>,
        host: Option<Arc<dyn Host>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            namespace: Arc::clone(namespace),
            search_path: search_path.to_vec(),
            user: user.to_owned(),
            now,
            host,
            model: OnceLock::new(),
            listed_settings: OnceLock::new(),
            listed_processes: OnceLock::new(),
            is_used: AtomicBool::new(false),
            is_consulted: AtomicBool::new(false),
            is_styled: AtomicBool::new(false),
        })
    }

    pub fn model(&self) -> &Model {
        self.model.get_or_init(|| self.namespace.model())
    }

    pub fn database(&self) -> &str {
        &self.namespace.settings().database
    }

    pub fn major(&self) -> u32 {
        self.namespace.settings().major
    }

    /// `now`, `current_user`, `current_database`, `current_schema` or `version`, as a constant.
    pub fn context(&self, name: &str) -> Result<Typed> {
        let text = match name {
            "now" => {
                let now = Value::Timestamp(self.now.naive_utc());
                return Typed::constant(&now, &Type::TimestampTz);
            }
            "current_user" => Some(self.user.as_str()),
            _ => self.namespace.fact(name, &self.search_path),
        };
        let ty = if name == "version" { Type::Text } else { Type::Name };
        Typed::constant(&text.map_or(Value::Null, |text| Value::Text(text.to_owned())), &ty)
    }

    /// `call` with this catalog to answer it.
    fn bound(self: &Arc<Self>, call: Call) -> Call {
        self.is_used.store(true, Ordering::Relaxed);
        let lookup: Arc<Self> = Arc::clone(self);
        Call { lookup: Some(lookup), ..call }
    }

    /// The catalog that a call was bound to.
    fn of(call: &Call) -> Result<&Self> {
        let lookup = call.lookup.as_deref().map(|lookup| lookup as &dyn Any);
        lookup
            .and_then(<dyn Any>::downcast_ref)
            .ok_or_else(|| SqlError::internal("the call has no catalog"))
    }

    /// Notes that the query asks about more than its own session.
    pub fn consult(&self) {
        self.is_consulted.store(true, Ordering::Relaxed);
    }

    /// Notes that the result is printed by the settings that the query started with.
    pub fn fix_styles(&self) {
        self.is_styled.store(true, Ordering::Relaxed);
    }

    fn has_fixed_styles(&self) -> bool {
        self.is_styled.load(Ordering::Relaxed)
    }

    pub fn is_consulted(&self) -> bool {
        self.is_consulted.load(Ordering::Relaxed)
    }

    /// Whether the query asks anything of the catalog or the session.
    pub fn is_used(&self) -> bool {
        self.is_consulted() || self.is_used.load(Ordering::Relaxed)
    }
}
