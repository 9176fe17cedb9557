//! PostgreSQL as an engine. Rows pass through as the bytes that it sent.
//!
//! - Connecting: `address`, `tls`, `login`, `session` and `mask_keys` make a `connection`, which
//!   the `pool` lends.
//! - Serving: a client's `link` makes each `exchange`, in the form that `sending` chooses and with
//!   the connection's prepared `statements`, and `errors` decides what the client is told.
//!   A `batch` puts several queries in one round trip.
//! - Caching: `versions` says whether an earlier answer still holds.
//! - Inspecting: `survey`, `columns`, `functions`, `lineage`, `views` and `listing` read the
//!   catalog, and `reader` reads rows.

mod address;
mod batch;
mod columns;
mod connection;
mod errors;
mod exchange;
mod functions;
mod lineage;
mod link;
mod listing;
mod login;
mod mask_keys;
mod pool;
mod reader;
mod sending;
mod session;
mod statements;
mod survey;
mod tls;
mod versions;
mod views;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use bytes::Bytes;
use pactgate_contract::listing::Listing;
use pactgate_contract::table::{Table, TableRequest};
use pactgate_sql::error::SqlError;
use policy_compiler::Inputs;

use crate::EngineError;
use crate::engine::{
    Claim, Current, Engine, EngineSchema, Inspect, Link, PoolState, Probe, RawRead, Sink,
};
use crate::options::{Credential, Secret};
use address::Address;
use connection::Connection;
pub use connection::cells;
use pool::Pool;
pub use reader::Reader;

pub(super) struct Postgres {
    pool: Arc<Pool>,
    /// `pg_catalog`, and the schemas in which extensions have their operators. It is a new `Arc`
    /// after each survey.
    search_path: ArcSwap<String>,
    /// How many queries have found a view changed since it was surveyed.
    changed_views: AtomicU64,
    latest: versions::Latest,
}

/// Which login on which database of which server a URL means.
pub fn location(url: &Secret) -> Option<String> {
    let address = Address::parse(url.expose()).ok()?;
    // Options can set the role, or pick a provider's endpoint.
    let options =
        address.options.as_ref().map(|options| format!("?options={options}")).unwrap_or_default();
    Some(format!("{}@{}/{}{options}", address.user, address.hosts(), address.database))
}

impl Postgres {
    pub fn new(
        url: &Secret,
        password: Option<Credential>,
        pool_size: usize,
    ) -> Result<Self, EngineError> {
        let mut address = Address::parse(url.expose())?;
        address.password = password.or(address.password);
        let pool = Arc::new(Pool::new(address, pool_size));
        tokio::spawn(Pool::tend(Arc::downgrade(&pool)));
        let search_path = ArcSwap::from_pointee("pg_catalog".to_owned());
        let latest = versions::Latest::default();
        Ok(Self { pool, search_path, changed_views: AtomicU64::new(0), latest })
    }

    /// Takes note of what a query's error says about the last survey.
    fn note(&self, error: &errors::ServerError) {
        self.changed_views.fetch_add(u64::from(error.is_of_changed_view()), Ordering::Relaxed);
    }
}

#[async_trait]
impl Engine for Postgres {
    async fn survey(
        &self,
        tables: &[TableRequest],
        schemas: &HashSet<String>,
        allow_functions: &[String],
    ) -> Result<EngineSchema, EngineError> {
        // On a connection of its own, so that a busy pool cannot hold up a change of policy.
        self.pool.make_room();
        let mut connection = Connection::open(&self.pool.address, Arc::default()).await?;
        let (survey, search_path) =
            survey::survey(&mut connection, tables, schemas, allow_functions).await?;
        connection.close().await;
        self.search_path.store(Arc::new(search_path));
        Ok(survey)
    }

    async fn version(
        &self,
        _: &Inputs,
        _: Option<&Current>,
        claim: Claim<'_>,
    ) -> Result<Option<String>, SqlError> {
        versions::now(self, claim).await
    }

    fn probe(&self) -> Option<Probe> {
        Some(versions::probe())
    }

    async fn confirm(
        &self,
        inputs: &Inputs,
        version: &str,
        probed: Option<[Bytes; 2]>,
        claim: Claim<'_>,
    ) -> Option<bool> {
        versions::confirm(self, inputs, (version, probed?), claim).await
    }

    fn hand_key(&self, key: Option<&[u8]>) -> Option<String> {
        self.pool.hand_key(key)
    }

    fn changed_views(&self) -> u64 {
        self.changed_views.load(Ordering::Relaxed)
    }

    fn is_up(&self) -> bool {
        self.pool.is_up()
    }

    fn pool(&self) -> Option<PoolState> {
        Some(self.pool.queue.state())
    }

    fn link(self: Arc<Self>) -> Box<dyn Link> {
        Box::new(link::PostgresLink::new(self))
    }
}

#[async_trait]
impl Inspect for Postgres {
    async fn list(&self, _: Option<&str>, schema: &str) -> Result<Vec<Listing>, EngineError> {
        listing::list(&self.pool.address, schema).await
    }

    async fn other_readers(&self, tables: &[&Table]) -> Result<Vec<(usize, String)>, EngineError> {
        listing::other_readers(&self.pool.address, tables).await
    }

    async fn read_raw(&self, read: RawRead<'_>, sink: Sink<'_>) -> Result<(), EngineError> {
        Reader::open(&self.pool.address).await?.read_raw(read, sink).await
    }
}
