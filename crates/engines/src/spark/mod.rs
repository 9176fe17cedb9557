//! A client of Spark's Thrift server, which speaks HiveServer2's protocol.
//!
//! A `statement` runs in a `session` from the `pool`. Its calls are `thrift` messages, which the
//! `transport` carries to an `address`, and they give `rows` or a `fault`. `catalog` asks about
//! tables, and reads the `plan` for one.

mod address;
mod catalog;
mod fault;
#[cfg(test)]
mod mock;
mod plan;
mod pool;
mod rows;
mod session;
mod statement;
#[cfg(test)]
mod tests;
mod thrift;
mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use pactgate_sql::value::Type;
use policy_compiler::Lake;

use crate::EngineError;
use crate::engine::history::History;
use crate::lake::client::{Client, Fault, Listed, Pages, TableName};
use crate::lineage::Syntax;
use crate::options::LakeConfig;
use pool::Pool;
use statement::Statement;

pub(super) struct Spark {
    pool: Arc<Pool>,
}

impl Spark {
    /// Checks the configuration. The first statement connects.
    pub fn new(config: &LakeConfig) -> Result<Self, EngineError> {
        Ok(Self { pool: Arc::new(Pool::new(config)?) })
    }
}

#[async_trait]
impl Client for Spark {
    fn lake(&self) -> Lake {
        Lake::Spark
    }

    fn syntax(&self) -> Syntax {
        Syntax::Spark
    }

    fn divisor_type(&self) -> &'static str {
        "DECIMAL(38, 18)"
    }

    fn as_text(&self, column: &str, ty: &Type) -> String {
        match ty {
            Type::Array(_) => format!("to_json(CAST({column} AS ARRAY<STRING>))"),
            Type::Bytea => format!("hex({column})"),
            _ => format!("CAST({column} AS STRING)"),
        }
    }

    fn md5(&self, column: &str) -> String {
        format!("md5({column})")
    }

    fn as_of(&self, snapshot: i64) -> String {
        format!("VERSION AS OF {snapshot}")
    }

    async fn start(&self, sql: &str) -> Result<Box<dyn Pages>, Fault> {
        Ok(Box::new(Statement::start(Arc::clone(&self.pool), sql).await?))
    }

    async fn tables(&self, catalog: &str, schema: &str) -> Result<Vec<Listed>, Fault> {
        catalog::tables(self, catalog, schema).await
    }

    async fn columns(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Vec<(String, String)>, Fault> {
        catalog::columns(self, table, snapshot).await
    }

    async fn history(&self, table: TableName<'_>) -> Result<Option<History>, Fault> {
        catalog::history(self, table).await
    }

    async fn current(&self, table: TableName<'_>) -> Result<Option<Option<i64>>, Fault> {
        catalog::current(self, table).await
    }

    async fn version(&self, table: TableName<'_>) -> Result<Option<i64>, Fault> {
        catalog::version(self, table).await
    }

    async fn column_ids(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Option<String>, Fault> {
        catalog::column_ids(self, table, snapshot).await
    }

    async fn reading(
        &self,
        table: TableName<'_>,
        snapshot: Option<i64>,
    ) -> Result<Option<String>, Fault> {
        catalog::reading(self, table, snapshot).await
    }

    async fn is_reachable(&self) -> bool {
        self.pool.endpoint.is_reachable().await
    }

    async fn definition(&self, view: TableName<'_>) -> Result<String, Fault> {
        catalog::definition(self, view).await
    }

    async fn bypass_caches(&self, catalogs: &[&str]) -> Result<(), Fault> {
        // A view can read a catalog that no contract names.
        self.pool.bypass_caches(catalogs.iter().map(|name| (*name).to_owned()));
        let keys = catalog::settings(self).await?.into_keys();
        let named = |key: String| {
            key.strip_prefix("spark.sql.catalog.")
                .filter(|name| !name.contains('.'))
                .map(str::to_owned)
        };
        self.pool.bypass_caches(keys.filter_map(named));
        session::check_settings(&catalog::settings(self).await?, catalogs)
            .map_err(Fault::unreachable)
    }
}

/// For fuzzing: reads `bytes` as a session reads the reply to a fetch, and counts the rows.
pub fn rows_in_reply(bytes: &[u8]) -> Option<usize> {
    let mut message = thrift::Message::decode(bytes)?;
    if message.kind != thrift::REPLY {
        let _ = fault::from_engine("", &message.body.text(1));
        return None;
    }
    rows::read(message.body.fields(0)?.fields(3)?).map(|rows| rows.len())
}
