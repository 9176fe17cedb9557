//! DataFusion, set up to give Postgres's answers.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use pactgate_planner::lower::lazy::short_circuit;

use crate::{joins, rules};

pub(crate) fn state(memory_limit: usize) -> Result<SessionState> {
    // Spilling would leave raw rows in temporary files.
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let environment = RuntimeEnvBuilder::new()
        .with_memory_limit(memory_limit, 1.0)
        .with_disk_manager_builder(no_disk);
    let mut config = SessionConfig::new();
    let options = config.options_mut();
    options.execution.sort_spill_reservation_bytes = 0;
    options.execution.skip_physical_aggregate_schema_check = true;
    Ok(SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(environment.build_arc()?)
        .with_default_features()
        .with_optimizer_rules(rules::logical())
        .with_physical_optimizer_rules(rules::physical())
        .with_query_planner(Arc::new(Planner))
        .build())
}

#[derive(Debug)]
struct Planner;

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        state: &SessionState,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = joins::products_streamed(short_circuit(joins::arranged(plan.clone())?)?)?;
        joins::interruptible(
            DefaultPhysicalPlanner::default().create_physical_plan(&plan, state).await?,
        )
    }
}
