//! Trino and Spark Thrift. Each runs the whole of a query, translated to its own SQL.

mod client;
mod http;
mod raw;
mod rows;
mod spark;
mod survey;
mod trino;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use policy_compiler::{Execution, Lake, Planned, SqlError, TableRequest};

use super::batches::{BatchLink, Batches, Runner};
use super::history::History;
use super::listing::Listing;
use super::queue::Queue;
use super::{Engine, Link, PoolState, RawRead, Sink, Survey};
use crate::config::LakeConfig;
use client::Client;
pub(crate) use spark::rows_in_reply;

pub(super) struct LakeEngine {
    lake: Lake,
    client: Arc<dyn Client>,
    queue: Queue,
}

impl LakeEngine {
    pub fn new(lake: Lake, config: &LakeConfig) -> Result<Self, String> {
        let client: Arc<dyn Client> = match lake {
            Lake::Spark => Arc::new(spark::Spark::new(config)?),
            _ => Arc::new(trino::Trino::new(config)?),
        };
        Ok(Self { lake, client, queue: Queue::new(config.pool_size) })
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
        survey::survey(self.lake, self.client.as_ref(), requests).await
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
        patience: Duration,
    ) -> Result<Batches, SqlError> {
        let (sql, types) = planned.translated(self.lake, execution)?;
        let stream = rows::batches(
            Arc::clone(&self.client),
            self.queue.clone(),
            patience,
            sql,
            types.clone(),
        );
        Ok(Batches { types, stream })
    }
}
