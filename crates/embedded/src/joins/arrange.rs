//! Drops rows early, and holds the smaller input of each hash join in memory.
//!
//! ```text
//! (a JOIN b) SEMI JOIN c ON a.k     =>   (a SEMI JOIN c ON a.k) JOIN b
//! (a JOIN b) JOIN small ON a.k      =>   ((a SEMI JOIN small ON a.k) JOIN b) JOIN small
//! large JOIN small                  =>   small JOIN large
//! ```
//!
//! Inner joins keep their written order. Without the number of distinct keys, another order could
//! multiply rows, which a semi-join never does. Only joins that have an `Estimate` are changed.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{Column, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan};
use pactgate_planner::build;

use super::estimate::{Estimate, size_of_scan};
use super::swapped;
use crate::sizes::SMALL;

/// The largest share of a small table that is worth reading a second time.
const SELECTIVE: f64 = 0.25;

/// How many times larger a join's left input must seem for the two to change places.
const LOPSIDED: f64 = 1.5;

pub(crate) fn arranged(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut has_large_table = false;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            has_large_table |= size_of_scan(scan).is_some_and(|size| size > SMALL);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !has_large_table {
        return Ok(plan);
    }
    each_join(each_join(plan, reduced)?, with_smaller_first)
}

type Rewrite = fn(&Join, [Estimate; 2]) -> Result<Option<LogicalPlan>>;

/// Applies `rewrite` to each hash join that has an estimate, outermost first.
fn each_join(plan: LogicalPlan, rewrite: Rewrite) -> Result<LogicalPlan> {
    let rewritten = plan.transform_down_with_subqueries(|node| {
        if let LogicalPlan::Join(join) = &node
            && !join.on.is_empty()
            && join.null_equality == NullEquality::NullEqualsNothing
            && !join.null_aware
            && Estimate::of(&node).is_some()
            && let (Some(left), Some(right)) = (Estimate::of(&join.left), Estimate::of(&join.right))
            && let Some(changed) = rewrite(join, [left, right])?
        {
            return Ok(Transformed::yes(changed));
        }
        Ok(Transformed::no(node))
    });
    Ok(rewritten?.data)
}

fn with_smaller_first(join: &Join, [left, right]: [Estimate; 2]) -> Result<Option<LogicalPlan>> {
    let swaps = left.is_large() && left.rows() > right.rows() * LOPSIDED;
    swaps.then(|| swapped(join)).transpose()
}

fn reduced(join: &Join, [left, right]: [Estimate; 2]) -> Result<Option<LogicalPlan>> {
    match (join.join_type, join.on.as_slice()) {
        _ if !left.is_large() => Ok(None),
        (JoinType::LeftSemi, [(Expr::Column(key), wanted)]) if join.filter.is_none() => {
            Sieve { rows: &join.right, key: wanted, least: right.rows() }.beneath(&join.left, key)
        }
        (JoinType::Inner, keys)
            if !right.is_large() && right.share <= SELECTIVE && is_repeatable(&join.right) =>
        {
            let mut changed = join.clone();
            for (key, wanted) in keys {
                let sieve = Sieve { rows: &join.right, key: wanted, least: 0.0 };
                if let Expr::Column(key) = key
                    && let Some(fewer) = sieve.beneath(&changed.left, key)?
                {
                    changed.left = Arc::new(fewer);
                }
            }
            Ok(Some(LogicalPlan::Join(changed)))
        }
        _ => Ok(None),
    }
}

/// Whether a second reading is sure to give the same rows.
fn is_repeatable(plan: &LogicalPlan) -> bool {
    let is_plain = matches!(
        plan,
        LogicalPlan::TableScan(_)
            | LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Join(_)
    );
    is_plain && plan.inputs().into_iter().all(is_repeatable)
}

/// The right side of a semi-join that looks for a place.
struct Sieve<'a> {
    rows: &'a Arc<LogicalPlan>,
    key: &'a Expr,
    /// An input with no more rows than this is not worth sifting.
    least: f64,
}

impl Sieve<'_> {
    /// `plan` with the semi-join on that input of its inner joins which `column` comes from. `None`
    /// if it would pass no join on the way.
    fn beneath(&self, plan: &LogicalPlan, column: &Column) -> Result<Option<LogicalPlan>> {
        match plan {
            LogicalPlan::Projection(projection) => {
                let position = projection.schema.maybe_index_of_column(column);
                let source = position.and_then(|at| projection.expr.get(at)).cloned();
                let Some(Expr::Column(source)) = source.map(Expr::unalias) else { return Ok(None) };
                Ok(self.beneath(&projection.input, &source)?.map(|input| {
                    let mut projection = projection.clone();
                    projection.input = Arc::new(input);
                    LogicalPlan::Projection(projection)
                }))
            }
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
                let mut join = join.clone();
                let is_left = join.left.schema().has_column(column);
                let side = if is_left { &mut join.left } else { &mut join.right };
                let sifted = match self.beneath(side, column)? {
                    Some(deeper) => Some(deeper),
                    None => self.over(side, column)?,
                };
                let Some(sifted) = sifted else { return Ok(None) };
                *side = Arc::new(sifted);
                Ok(Some(LogicalPlan::Join(join)))
            }
            _ => Ok(None),
        }
    }

    fn over(&self, input: &Arc<LogicalPlan>, column: &Column) -> Result<Option<LogicalPlan>> {
        let shares_names = !build::among(input, &self.rows.schema().columns()).is_empty();
        if shares_names || Estimate::of(input).is_none_or(|input| input.rows() <= self.least) {
            return Ok(None);
        }
        Ok(Some(LogicalPlan::Join(Join::try_new(
            Arc::clone(input),
            Arc::clone(self.rows),
            vec![(Expr::Column(column.clone()), self.key.clone())],
            None,
            JoinType::LeftSemi,
            JoinConstraint::On,
            NullEquality::NullEqualsNothing,
            false,
        )?)))
    }
}
