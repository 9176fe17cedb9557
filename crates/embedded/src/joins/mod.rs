//! How joins are run.
//!
//! `arrange` drops rows early and picks each hash join's sides, by an `estimate` of their rows.
//! `modes` says how the threads share the work. This file keeps a join that multiplies rows from
//! filling the memory, or from outliving its cancellation.

mod arrange;
mod estimate;
mod modes;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Projection};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;

pub(crate) use arrange::arranged;
pub(crate) use modes::JoinModes;

/// The same rows and columns, from the join with its inputs in each other's place.
fn swapped(join: &Join) -> Result<LogicalPlan> {
    let swapped = Join::try_new(
        Arc::clone(&join.right),
        Arc::clone(&join.left),
        join.on.iter().map(|(left, right)| (right.clone(), left.clone())).collect(),
        join.filter.clone(),
        join.join_type.swap(),
        join.join_constraint,
        join.null_equality,
        false,
    )?;
    let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
    Projection::try_new(columns, Arc::new(LogicalPlan::Join(swapped))).map(LogicalPlan::Projection)
}

fn is_product(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_product(&projection.input),
        LogicalPlan::Join(join) => join.join_type == JoinType::Inner && join.on.is_empty(),
        _ => false,
    }
}

/// Moves a product of tables to a join's right side, since DataFusion holds the left in memory.
pub(crate) fn products_streamed(plan: LogicalPlan) -> Result<LogicalPlan> {
    let streamed = plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join)
            if is_product(&node) && is_product(&join.left) && !is_product(&join.right) =>
        {
            swapped(join).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(streamed?.data)
}

/// Makes each join yield. A task can be stopped only where it yields, and DataFusion yields only
/// where it reads a table.
pub(crate) fn interruptible(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let wrapped = plan.transform_up(|node| {
        Ok(match node.name().ends_with("JoinExec") {
            true => {
                Transformed::yes(Arc::new(CooperativeExec::new(node)) as Arc<dyn ExecutionPlan>)
            }
            false => Transformed::no(node),
        })
    });
    Ok(wrapped?.data)
}
