//! Trino and Spark Thrift. Each runs the whole of a query, translated to its own SQL.
//!
//! What differs between them is behind the `client` trait. Over it stand the `survey` of tables,
//! the `lineage` of views, current `snapshots`, a query's `rows` and `raw` reads. `http` and
//! `login` serve both clients. `versions` says whether an earlier answer still holds.

pub(crate) mod client;
pub(crate) mod http;
mod lineage;
pub(crate) mod login;
mod raw;
mod rows;
mod snapshots;
mod survey;
mod versions;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use pactgate_contract::listing::Listing;
use pactgate_contract::table::{Table, TableRequest};
use pactgate_sql::error::SqlError;
use policy_compiler::{Execution, Inputs, Planned};

use crate::EngineError;
use crate::batches::{BatchLink, Batches, Runner};
use crate::engine::history::History;
use crate::engine::queue::Queue;
use crate::engine::{
    Claim, Current, Engine, EngineSchema, Inspect, Link, PoolState, Query, RawRead, Sink, Steady,
};
use client::Client;
use snapshots::Snapshots;
use versions::{Look, Versions};

const PROBED_EVERY: Duration = Duration::from_secs(15);

pub(super) struct LakeEngine {
    client: Arc<dyn Client>,
    queue: Queue,
    snapshots: Snapshots,
    versions: Versions,
    is_up: AtomicBool,
}

impl LakeEngine {
    pub fn new(client: Arc<dyn Client>, pool_size: usize) -> Arc<Self> {
        let engine = Arc::new(Self {
            client,
            queue: Queue::new(pool_size),
            snapshots: Snapshots::default(),
            versions: Versions::default(),
            is_up: AtomicBool::new(true),
        });
        tokio::spawn(Self::watch(Arc::downgrade(&engine)));
        engine
    }

    async fn watch(engine: Weak<Self>) {
        loop {
            tokio::time::sleep(PROBED_EVERY).await;
            let Some(engine) = engine.upgrade() else { return };
            engine.is_up.store(engine.client.is_reachable().await, Ordering::Relaxed);
        }
    }
}

#[async_trait]
impl Engine for LakeEngine {
    async fn survey(
        &self,
        requests: &[TableRequest],
        _: &HashSet<String>,
        allow_functions: &[String],
    ) -> Result<EngineSchema, EngineError> {
        if !allow_functions.is_empty() {
            return Err(EngineError::options(
                "allow_functions is for PostgreSQL: this engine's own functions cannot be called",
            ));
        }
        self.snapshots.forget();
        self.versions.forget();
        survey::survey(self.client.as_ref(), requests).await
    }

    async fn current(
        &self,
        mut tables: Vec<Arc<Table>>,
        claim: Claim<'_>,
        steady: Steady<'_>,
    ) -> Result<Current, SqlError> {
        tables.retain(|table| self.snapshots.concerns(table, steady));
        if tables.is_empty() {
            return Ok(Current::default());
        }
        let _turn = self.queue.turn(claim).await?;
        self.snapshots.find(self.client.as_ref(), tables, steady).await
    }

    async fn version(
        &self,
        inputs: &Inputs,
        current: Option<&Current>,
        claim: Claim<'_>,
    ) -> Result<Option<String>, SqlError> {
        if !self.versions.may_cover(&inputs.tables) {
            return Ok(None);
        }
        let _turn = self.queue.turn(claim).await?;
        Ok(self.versions.of(self.client.as_ref(), &inputs.tables, Look::Before(current)).await)
    }

    async fn confirm(
        &self,
        inputs: &Inputs,
        version: &str,
        _: Option<[Bytes; 2]>,
        claim: Claim<'_>,
    ) -> Option<bool> {
        let _turn = self.queue.turn(claim).await.ok()?;
        let now = self.versions.of(self.client.as_ref(), &inputs.tables, Look::After).await?;
        (now == version).then_some(true)
    }

    fn is_up(&self) -> bool {
        self.is_up.load(Ordering::Relaxed)
    }

    fn pool(&self) -> Option<PoolState> {
        Some(self.queue.state())
    }

    fn link(self: Arc<Self>) -> Box<dyn Link> {
        Box::new(BatchLink::new(self))
    }
}

impl Runner for LakeEngine {
    fn run(
        &self,
        planned: &Planned,
        execution: &Execution<'_>,
        query: Query<'_>,
    ) -> Result<Batches, SqlError> {
        let (sql, types) = planned.translated(self.client.lake(), execution)?;
        let stream = rows::batches(
            Arc::clone(&self.client),
            self.queue.clone(),
            Claim { lasting: query.transaction.lasting, ..query.claim() },
            sql,
            types.clone(),
        );
        Ok(Batches { types, stream })
    }
}

#[async_trait]
impl Inspect for LakeEngine {
    async fn history(&self, request: &TableRequest) -> Result<History, EngineError> {
        survey::history(self.client.as_ref(), request).await
    }

    async fn list(&self, catalog: Option<&str>, schema: &str) -> Result<Vec<Listing>, EngineError> {
        let tables = self.client.tables(catalog.unwrap_or_default(), schema).await?;
        Ok(tables.into_iter().map(|table| table.name.into()).collect())
    }

    async fn read_raw(&self, read: RawRead<'_>, sink: Sink<'_>) -> Result<(), EngineError> {
        raw::read(self.client.as_ref(), read, sink).await
    }
}
