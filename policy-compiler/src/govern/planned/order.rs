//! Lists a table's columns in their own order when a query asks for no order.
//!
//! PostgreSQL's plans happen to keep that order, and tools such as Sequelize rely on it. A hash
//! join would not.

use std::sync::Arc;

use datafusion_expr::{JoinType, LogicalPlan, Sort};
use pactgate_planner::bind::Names;
use pactgate_planner::build;
use pactgate_sql::error::Result;

use crate::view::Scanned;

/// The plan sorted as its first relation is, if that lists columns and the query only joins and
/// filters it.
pub(super) fn of_columns(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let name = names.fresh("place");
    let Some(input) = numbered(&plan, &name)? else { return Ok(plan) };
    let expr = vec![build::column(&name).sort(true, false)];
    let sorted = LogicalPlan::Sort(Sort { expr, input: Arc::new(input), fetch: None });
    build::project(sorted, build::columns_of(&plan))
}

fn lists_columns(plan: &LogicalPlan) -> bool {
    let LogicalPlan::TableScan(scan) = plan else { return false };
    matches!(Scanned::of(scan), Some(Scanned::Rows(_)))
        && matches!(scan.table_name.table(), "columns" | "pg_attribute")
}

/// The plan with one more column: each row's place in that relation.
fn numbered(plan: &LogicalPlan, name: &str) -> Result<Option<LogicalPlan>> {
    let rebuilt = match plan {
        LogicalPlan::Projection(projection) if lists_columns(&projection.input) => {
            Some(build::numbered(plan.clone(), Vec::new(), Vec::new(), name))
        }
        LogicalPlan::Projection(projection) => numbered(&projection.input, name)?.map(|input| {
            let exprs = projection.expr.iter().cloned().chain([build::column(name)]);
            build::project(input, exprs.collect())
        }),
        LogicalPlan::Filter(filter) => numbered(&filter.input, name)?
            .map(|input| build::filter(input, vec![filter.predicate.clone()])),
        LogicalPlan::Join(join)
            if join.on.is_empty() && matches!(join.join_type, JoinType::Inner | JoinType::Left) =>
        {
            numbered(&join.left, name)?.map(|left| {
                build::join(
                    left,
                    LogicalPlan::clone(&join.right),
                    join.join_type,
                    join.filter.clone(),
                )
            })
        }
        _ => None,
    };
    rebuilt.transpose()
}
