//! Rows that one query reads in several places, computed once and held under the memory limit.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::TryStreamExt;
use tokio::sync::OnceCell;

#[derive(Debug)]
pub(crate) struct SharedRows {
    /// If it has no row, the plan does not run.
    gate: Option<LogicalPlan>,
    plan: LogicalPlan,
    schema: SchemaRef,
    rows: OnceCell<(Vec<RecordBatch>, MemoryReservation)>,
}

impl SharedRows {
    pub fn new(gate: Option<LogicalPlan>, plan: LogicalPlan, schema: SchemaRef) -> Self {
        Self { gate, plan, schema, rows: OnceCell::new() }
    }

    async fn is_needed(&self, state: &dyn Session) -> Result<bool> {
        let Some(gate) = &self.gate else { return Ok(true) };
        let mut stream = execute_stream(state.create_physical_plan(gate).await?, state.task_ctx())?;
        while let Some(batch) = stream.try_next().await? {
            if batch.num_rows() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn compute(&self, state: &dyn Session) -> Result<(Vec<RecordBatch>, MemoryReservation)> {
        let reservation =
            MemoryConsumer::new("shared rows").register(&state.runtime_env().memory_pool);
        if !self.is_needed(state).await? {
            return Ok((Vec::new(), reservation));
        }
        let mut stream =
            execute_stream(state.create_physical_plan(&self.plan).await?, state.task_ctx())?;
        let mut batches = Vec::new();
        while let Some(batch) = stream.try_next().await? {
            reservation.try_grow(batch.get_array_memory_size())?;
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let columns = batch.columns().to_vec();
            batches.push(RecordBatch::try_new_with_options(self.schema(), columns, &options)?);
        }
        Ok((batches, reservation))
    }
}

#[async_trait]
impl TableProvider for SharedRows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (batches, _) = self.rows.get_or_try_init(|| self.compute(state)).await?;
        Ok(MemorySourceConfig::try_new_exec(
            std::slice::from_ref(batches),
            self.schema(),
            projection.cloned(),
        )?)
    }
}
