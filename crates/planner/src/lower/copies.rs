//! Rows that are read more than once, and must be the same each time.

use std::sync::{Arc, OnceLock};

use datafusion_common::Column;
use datafusion_common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion_expr::{Expr, JoinType, LogicalPlan};
use pactgate_sql::error::{Result, SqlError};

use super::decorrelate::Lowering;
use crate::bind::leaf::{Leaf, Shared};
use crate::build;

/// Whether this node may give other rows for the same input: by chance, by how it breaks ties, or
/// by the order in which rows arrive.
fn varies(node: &LogicalPlan) -> bool {
    let by_order = match node {
        LogicalPlan::Limit(limit) => !is_fully_sorted(&limit.input),
        LogicalPlan::Window(_) => true,
        LogicalPlan::Aggregate(aggregate) => {
            let mut results = aggregate.schema.fields().iter().skip(aggregate.group_expr.len());
            let picks = |call: &Expr| {
                matches!(call.clone().unalias(), Expr::AggregateFunction(function)
                    if function.func.name() == "any_value")
            };
            results.any(|field| field.data_type().is_floating() || field.data_type().is_nested())
                || aggregate.aggr_expr.iter().any(picks)
        }
        _ => false,
    };
    by_order || node.expressions().iter().any(Expr::is_volatile)
}

fn is_fully_sorted(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Sort(sort) = plan else { return false };
    build::columns_of(plan).iter().all(|column| sort.expr.iter().any(|key| key.expr == *column))
}

/// Whether it only picks columns and rows of a node that varies. Fewer are then held in memory.
fn trims_varying(node: &LogicalPlan) -> bool {
    let LogicalPlan::Projection(projection) = node else { return false };
    let mut below = projection.input.as_ref();
    while let LogicalPlan::Filter(filter) = below {
        below = filter.input.as_ref();
    }
    projection.expr.iter().all(|expr| matches!(expr.clone().unalias(), Expr::Column(_)))
        && varies(below)
}

/// Whether each reading gives the same rows.
pub(super) fn is_steady(plan: &LogicalPlan) -> bool {
    let mut steady = true;
    let walked = plan.apply_with_subqueries(|node| {
        steady &= !varies(node);
        Ok(if steady { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    });
    steady && walked.is_ok()
}

/// Whether it reads the last round of a recursive query around it, which can be read only once.
pub(super) fn reads_round(plan: &LogicalPlan) -> bool {
    fn reads(plan: &LogicalPlan, own: &[&str]) -> bool {
        match plan {
            LogicalPlan::TableScan(scan) => {
                matches!(Leaf::of(scan), Some(Leaf::Round(name)) if !own.contains(&name.as_str()))
            }
            LogicalPlan::RecursiveQuery(query) => {
                let own = [own, &[query.name.as_str()]].concat();
                reads(&query.static_term, &own) || reads(&query.recursive_term, &own)
            }
            other => other.inputs().into_iter().any(|input| reads(input, own)),
        }
    }
    reads(plan, &[])
}

pub(super) fn round_read_twice() -> SqlError {
    SqlError::unsupported("a subquery that reads a recursive query's own rows on this engine")
}

/// A part of `plan` that reads no round, and has at least its values of `columns`.
pub(super) fn without_round<'p>(
    plan: &'p LogicalPlan,
    columns: &[Column],
) -> Result<&'p LogicalPlan> {
    match plan {
        _ if !build::supplies(plan, columns) => Err(round_read_twice()),
        _ if !reads_round(plan) => Ok(plan),
        LogicalPlan::Filter(filter) => without_round(&filter.input, columns),
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Inner if build::supplies(&join.right, columns) => {
                without_round(&join.right, columns)
            }
            JoinType::Inner | JoinType::Left => without_round(&join.left, columns),
            _ => Err(round_read_twice()),
        },
        _ => Err(round_read_twice()),
    }
}

/// The least part of `plan` that has the same distinct values of `columns`. A row of lateral joins
/// would otherwise copy each earlier one.
pub(super) fn narrowed<'p>(plan: &'p LogicalPlan, columns: &[Column]) -> &'p LogicalPlan {
    let below = match plan {
        LogicalPlan::Join(join) if join.join_type == JoinType::Left => &join.left,
        LogicalPlan::Projection(projection) => {
            let is_passed = |column: &Column| {
                projection.expr.iter().any(|expr| expr.try_as_col() == Some(column))
            };
            if !columns.iter().all(is_passed) {
                return plan;
            }
            &projection.input
        }
        _ => return plan,
    };
    if build::supplies(below, columns) { narrowed(below, columns) } else { plan }
}

impl Lowering<'_> {
    /// The same rows under the same names, computed once if the engine can share them. With a
    /// `gate`, there are none unless the gate has a row.
    pub(super) fn shared(
        &self,
        plan: LogicalPlan,
        gate: Option<LogicalPlan>,
    ) -> Result<LogicalPlan> {
        if !self.shares() {
            return Ok(plan);
        }
        let schema = Arc::clone(plan.schema());
        let leaf = Leaf::Shared(Arc::new(Shared { plan, gate, source: OnceLock::new() }));
        let scan = leaf.scan_like(&schema, self.names)?;
        let named = build::columns_of(&scan).into_iter().zip(schema.fields());
        build::project(scan, named.map(|(column, field)| column.alias(field.name())).collect())
    }

    /// `plan` with each part that varies computed only once.
    pub(super) fn steadied(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if !self.shares() || is_steady(&plan) {
            return Ok(plan);
        }
        let steadied = plan.transform_down_with_subqueries(|node| {
            Ok(match (varies(&node) || trims_varying(&node)) && !reads_round(&node) {
                true => Transformed::yes(self.shared(node, None)?),
                false => Transformed::no(node),
            })
        });
        Ok(steadied?.data)
    }
}
