//! How each hash join takes its inputs, once its sides are settled. Neither choice changes which
//! rows an expression meets.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::JoinType;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

use crate::barrier::Barrier;
use crate::sizes::SMALL;

/// One thread fills a shared hash table while the others wait. This bounds the size of the table
/// that its rows come from, times the threads.
const MOST_WAITING: usize = 1 << 24;

/// Gives all threads one hash table where that spares repartitioning a large input, and thins the
/// repeats out of the rows that a semi-join or an anti-join only looks in.
#[derive(Debug)]
pub(crate) struct JoinModes;

/// The size of the largest view that the plan reads.
fn largest(plan: &Arc<dyn ExecutionPlan>) -> usize {
    match plan.downcast_ref::<Barrier>() {
        Some(barrier) => barrier.size.unwrap_or(0),
        None => plan.children().into_iter().map(largest).max().unwrap_or(0),
    }
}

/// DataFusion lists each matching pair even where one is enough, which takes quadratic time if
/// keys repeat. A partial grouping drops repeats, and stops trying where it finds few.
fn thinned(input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = input.schema();
    let fields = schema.fields();
    if fields.is_empty() || fields.iter().any(|field| field.data_type().is_nested()) {
        return Ok(input);
    }
    let keys = fields.iter().enumerate().map(|(at, field)| {
        (Arc::new(Column::new(field.name(), at)) as Arc<dyn PhysicalExpr>, field.name().clone())
    });
    let keys = PhysicalGroupBy::new_single(keys.collect());
    let mode = AggregateMode::Partial;
    Ok(Arc::new(AggregateExec::try_new(mode, keys, Vec::new(), Vec::new(), input, schema)?))
}

impl PhysicalOptimizerRule for JoinModes {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let threads = config.execution.target_partitions;
        let chosen = plan.transform_up(|node| {
            let Some(join) = node.downcast_ref::<HashJoinExec>() else {
                return Ok(Transformed::no(node));
            };
            let (left, right) = (Arc::clone(join.left()), Arc::clone(join.right()));
            let held = largest(&left);
            let shares_table =
                held.max(largest(&right)) > SMALL && held.saturating_mul(threads) <= MOST_WAITING;
            let mode =
                if shares_table { PartitionMode::CollectLeft } else { *join.partition_mode() };
            let inputs = match join.join_type() {
                JoinType::LeftSemi | JoinType::LeftAnti => vec![left, thinned(right)?],
                JoinType::RightSemi | JoinType::RightAnti => vec![thinned(left)?, right],
                _ => vec![left, right],
            };
            let changed = join.builder().with_new_children(inputs)?.with_partition_mode(mode);
            Ok(Transformed::yes(changed.build_exec()?))
        });
        Ok(chosen?.data)
    }

    fn name(&self) -> &str {
        "JoinModes"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
