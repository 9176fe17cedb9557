//! Trino, through its HTTP client protocol.

mod endpoint;
mod fault;
mod metadata;
mod page;
mod query;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;

use crate::engine::history::History;
use crate::lake::client::{Client, Fault, Listed, Name, Pages};
use crate::options::LakeConfig;
use endpoint::Endpoint;
use query::Query;

pub(super) struct Trino {
    endpoint: Arc<Endpoint>,
}

impl Trino {
    /// It does not connect.
    pub fn new(config: &LakeConfig) -> Result<Self, String> {
        Ok(Self { endpoint: Arc::new(Endpoint::new(config)?) })
    }
}

#[async_trait]
impl Client for Trino {
    async fn start(&self, sql: &str) -> Result<Box<dyn Pages>, Fault> {
        Ok(Box::new(Query::start(&self.endpoint, sql).await?))
    }

    async fn tables(&self, catalog: &str, schema: &str) -> Result<Vec<Listed>, Fault> {
        metadata::tables(self, catalog, schema).await
    }

    async fn columns(
        &self,
        table: Name<'_>,
        snapshot: Option<i64>,
    ) -> Result<Vec<(String, String)>, Fault> {
        metadata::columns(self, table, snapshot).await
    }

    async fn history(&self, table: Name<'_>) -> Result<Option<History>, Fault> {
        metadata::history(self, table).await
    }

    async fn current(&self, table: Name<'_>) -> Result<Option<Option<i64>>, Fault> {
        metadata::current(self, table).await
    }

    async fn version(&self, table: Name<'_>) -> Result<Option<i64>, Fault> {
        metadata::version(self, table).await
    }

    async fn is_reachable(&self) -> bool {
        self.endpoint.is_reachable().await
    }

    async fn definition(&self, view: Name<'_>) -> Result<String, Fault> {
        metadata::definition(self, view).await
    }
}
