//! Trino, through its HTTP client protocol.
//!
//! A `query` makes requests of the `endpoint`, each answered by a `page` of rows or a `fault`.
//! `metadata` asks about tables, and reads the `plan` for one.

mod endpoint;
mod fault;
mod metadata;
mod page;
mod plan;
mod query;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use pactgate_sql::value::Type;
use policy_compiler::Lake;

use crate::EngineError;
use crate::engine::history::History;
use crate::lake::client::{Client, Fault, Listed, Pages, TableName};
use crate::lineage::Syntax;
use crate::options::LakeConfig;
use endpoint::Endpoint;
use query::Query;

pub(super) struct Trino {
    endpoint: Arc<Endpoint>,
}

impl Trino {
    /// Checks the configuration. The first statement connects.
    pub fn new(config: &LakeConfig) -> Result<Self, EngineError> {
        Ok(Self { endpoint: Arc::new(Endpoint::new(config)?) })
    }
}

#[async_trait]
impl Client for Trino {
    fn lake(&self) -> Lake {
        Lake::Trino
    }

    fn syntax(&self) -> Syntax {
        Syntax::Standard
    }

    fn divisor_type(&self) -> &'static str {
        "DECIMAL(38, 0)"
    }

    fn as_text(&self, column: &str, ty: &Type) -> String {
        match ty {
            Type::Array(_) => {
                format!("json_format(CAST(CAST({column} AS ARRAY(VARCHAR)) AS JSON))")
            }
            Type::Bytea => format!("to_hex({column})"),
            _ => format!("CAST({column} AS VARCHAR)"),
        }
    }

    fn md5(&self, column: &str) -> String {
        format!("lower(to_hex(md5(to_utf8({column}))))")
    }

    fn as_of(&self, snapshot: i64) -> String {
        format!("FOR VERSION AS OF {snapshot}")
    }

    async fn start(&self, sql: &str) -> Result<Box<dyn Pages>, Fault> {
        Ok(Box::new(Query::start(&self.endpoint, sql).await?))
    }

    async fn tables(&self, catalog: &str, schema: &str) -> Result<Vec<Listed>, Fault> {
        metadata::tables(self, catalog, schema).await
    }

    async fn columns(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Vec<(String, String)>, Fault> {
        metadata::columns(self, table, snapshot).await
    }

    async fn history(&self, table: TableName<'_>) -> Result<Option<History>, Fault> {
        metadata::history(self, table).await
    }

    async fn current(&self, table: TableName<'_>) -> Result<Option<Option<i64>>, Fault> {
        metadata::current(self, table).await
    }

    async fn version(&self, table: TableName<'_>) -> Result<Option<i64>, Fault> {
        metadata::version(self, table).await
    }

    async fn column_ids(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Option<String>, Fault> {
        metadata::column_ids(self, table, snapshot).await
    }

    async fn reading(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Option<String>, Fault> {
        metadata::reading(self, table, snapshot).await
    }

    async fn is_reachable(&self) -> bool {
        self.endpoint.is_reachable().await
    }

    async fn definition(&self, view: TableName<'_>) -> Result<String, Fault> {
        metadata::definition(self, view).await
    }

    /// Does nothing: this client turns off none of Trino's caches.
    async fn bypass_caches(&self, _catalogs: &[&str]) -> Result<(), Fault> {
        Ok(())
    }
}
