//! Trino and Spark Thrift. Each runs the whole of a query, translated to its own SQL.

mod client;
mod http;
mod lineage;
mod raw;
mod rows;
mod spark;
mod survey;
mod trino;

use super::Claim;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use policy_compiler::{Execution, Lake, Planned, SqlError, SqlState, Table, TableRequest};

use super::batches::{BatchLink, Batches, Runner};
use super::history::History;
use super::listing::Listing;
use super::queue::Queue;
use super::{Current, Engine, Link, PoolState, Query, RawRead, Sink, Survey};
use crate::config::LakeConfig;
use client::{Client, Name};
pub(crate) use spark::rows_in_reply;

pub(super) struct LakeEngine {
    lake: Lake,
    client: Arc<dyn Client>,
    queue: Queue,
    /// The tables that have been found not to be Iceberg's since the last survey.
    without_snapshots: Mutex<HashSet<super::lineage::Name>>,
}

impl LakeEngine {
    pub fn new(lake: Lake, config: &LakeConfig) -> Result<Self, String> {
        let client: Arc<dyn Client> = match lake {
            Lake::Spark => Arc::new(spark::Spark::new(config)?),
            _ => Arc::new(trino::Trino::new(config)?),
        };
        Ok(Self {
            lake,
            client,
            queue: Queue::new(config.pool_size),
            without_snapshots: Mutex::default(),
        })
    }

    fn without_snapshots(&self) -> std::sync::MutexGuard<'_, HashSet<super::lineage::Name>> {
        self.without_snapshots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Engine for LakeEngine {
    async fn survey(
        &self,
        requests: &[TableRequest],
        _: &HashSet<String>,
        allow_functions: &[String],
    ) -> Result<Survey, String> {
        if !allow_functions.is_empty() {
            return Err(
                "allow_functions is for PostgreSQL: this engine's own functions cannot be called"
                    .to_owned(),
            );
        }
        self.without_snapshots().clear();
        survey::survey(self.lake, self.client.as_ref(), requests).await
    }

    async fn current(
        &self,
        mut tables: Vec<Arc<Table>>,
        claim: Claim<'_>,
        _: Option<&Current>,
    ) -> Result<Current, SqlError> {
        let key = |table: &Table| (table.catalog.clone(), table.schema.clone(), table.name.clone());
        tables.retain(|table| !table.is_view && !self.without_snapshots().contains(&key(table)));
        let mut current = Current::default();
        if tables.is_empty() {
            return Ok(current);
        }
        let _turn = self.queue.turn(claim).await?;
        for table in tables {
            let catalog = table.catalog.as_deref().unwrap_or_default();
            match self
                .client
                .current(Name { catalog, schema: &table.schema, table: &table.name })
                .await
            {
                Ok(Some(Some(snapshot))) => current.snapshots.push((table, snapshot)),
                Ok(Some(None)) => current.stamps.push((table, 0)),
                Ok(None) => drop(self.without_snapshots().insert(key(&table))),
                Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => {
                    return Err(rows::reported(fault));
                }
                Err(fault) => {
                    let (table, reason) = (&table.name, survey::words(fault));
                    tracing::warn!(
                        ?table,
                        ?reason,
                        "cannot find the table's snapshot for the audit log"
                    );
                }
            }
        }
        Ok(current)
    }

    async fn history(&self, request: &TableRequest) -> Result<History, String> {
        survey::history(self.client.as_ref(), request).await
    }

    async fn list(&self, catalog: Option<&str>, schema: &str) -> Result<Vec<Listing>, String> {
        let tables = self.client.tables(catalog.unwrap_or_default(), schema).await;
        Ok(tables.map_err(survey::words)?.into_iter().map(|it| it.name.into()).collect())
    }

    async fn read_raw(&self, read: RawRead<'_>, sink: Sink<'_>) -> Result<(), String> {
        raw::read(self.lake, self.client.as_ref(), read, sink).await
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
        let (sql, types) = planned.translated(self.lake, execution)?;
        let stream = rows::batches(
            Arc::clone(&self.client),
            self.queue.clone(),
            query.claim(),
            sql,
            types.clone(),
        );
        Ok(Batches { types, stream })
    }
}
