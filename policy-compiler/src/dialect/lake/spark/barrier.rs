//! On Spark, each view that hides rows is fenced by a filter on a token, which nothing passes.
//!
//! ```text
//! view WHERE day = $1 AND 1 / n > 0
//!     =>   (view WHERE day = $1 AND token) WHERE day = $1 AND 1 / n > 0
//! ```
//!
//! So the conditions that cannot fail are copied beneath the fence from here, to prune partitions.
//! Each also stays where it was written.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{Expr, JoinType, LogicalPlan};
use pactgate_planner::build;
use pactgate_sql::error::Result;

use super::Spark;
use crate::dialect::lake::barrier::{can_fail, is_sealed, token, view_of};
use crate::dialect::lake::dialect::Barrier;

impl Barrier for Spark {
    fn token(&self) -> &'static str {
        "(monotonically_increasing_id() >= 0)"
    }

    fn around_views(&self, query: LogicalPlan) -> Result<LogicalPlan> {
        fenced(query, Vec::new())
    }

    /// The fence around a view also protects it from its own masks.
    fn within_view(&self, view: LogicalPlan) -> Result<LogicalPlan> {
        Ok(view)
    }
}

/// `known` holds for every row of `plan` that the query goes on to use.
fn fenced(plan: LogicalPlan, mut known: Vec<Expr>) -> Result<LogicalPlan> {
    if let Some(view) = view_of(&plan).filter(|view| view.filtered) {
        let is_clear = |column: &&datafusion_common::Column| {
            view.columns.iter().any(|shown| shown.name == column.name && shown.clear)
        };
        known.retain(|condition| !is_sealed(view) && condition.column_refs().iter().all(is_clear));
        let fence = build::filter(plan, [known, vec![token()]].concat())?;
        // A limit that limits nothing closes the view off from the conditions above it.
        return Ok(LogicalPlan::Limit(datafusion_expr::Limit {
            skip: None,
            fetch: None,
            input: Arc::new(fence),
        }));
    }
    let mut below = (0..plan.inputs().len())
        .map(|index| passed(&plan, index, &known))
        .collect::<Vec<_>>()
        .into_iter();
    let plan =
        plan.map_subqueries(|subquery| Ok(Transformed::yes(fenced(subquery, Vec::new())?)))?.data;
    Ok(plan
        .map_children(|input| {
            Ok(Transformed::yes(fenced(input, below.next().unwrap_or_default())?))
        })?
        .data)
}

fn safe_parts(condition: &Expr) -> Vec<Expr> {
    let is_safe = |part: &&Expr| {
        !(can_fail(part)
            || part.is_volatile()
            || part.contains_outer()
            || build::has_subquery(part))
    };
    split_conjunction(condition).into_iter().filter(is_safe).cloned().collect()
}

/// The conditions that may be applied to one input of `plan`.
fn passed(plan: &LogicalPlan, index: usize, known: &[Expr]) -> Vec<Expr> {
    let Some(input) = plan.inputs().get(index).copied() else { return Vec::new() };
    let renamed = |sources: &[Expr]| {
        let source = |node: &Expr| {
            let at =
                node.try_as_col().and_then(|column| plan.schema().maybe_index_of_column(column));
            Ok(at.and_then(|at| sources.get(at)).map(|source| source.clone().unalias()))
        };
        let rewritten =
            known.iter().filter_map(|condition| build::replace(condition.clone(), source).ok());
        rewritten.flat_map(|condition| safe_parts(&condition)).collect()
    };
    let mut conditions = match plan {
        LogicalPlan::Filter(filter) => [known, &safe_parts(&filter.predicate)].concat(),
        LogicalPlan::Projection(projection) => renamed(&projection.expr),
        LogicalPlan::Union(_) => renamed(&build::columns_of(input)),
        LogicalPlan::Sort(_) | LogicalPlan::Aggregate(_) => known.to_vec(),
        LogicalPlan::Join(join) => {
            let on = join.filter.as_ref().map(safe_parts).unwrap_or_default();
            match (join.join_type, index) {
                (JoinType::Inner, _) => [known, &on].concat(),
                (JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti, 0)
                | (JoinType::Right, 1) => known.to_vec(),
                (JoinType::Left, 1) | (JoinType::Right, 0) => on,
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    };
    // Beneath an aggregate, that leaves the conditions on its keys.
    conditions.retain(|condition| {
        condition.any_column_refs()
            && condition.column_refs().iter().all(|column| input.schema().has_column(column))
    });
    conditions
}
