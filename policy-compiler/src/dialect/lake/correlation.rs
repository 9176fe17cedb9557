//! Decides what becomes of correlated subqueries.
//!
//! The engines plan only some, and get some of those wrong. A query keeps its subqueries if all are
//! *plain*: `EXISTS`, one aggregate or one row of a table, tied to the row outside by comparing
//! columns. Otherwise the planner turns them into joins, which read the outer rows twice.

use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use pactgate_planner::bind::Names;
use pactgate_planner::build;
use pactgate_planner::lower::decorrelate::as_joins;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};

use super::barrier::can_fail;
use super::hoisting::{is_correlated, out_of_calls, out_of_joins, sought};
use super::readings::{made_alike, with_ties_broken};

const COMPARISONS: [Operator; 6] =
    [Operator::Eq, Operator::NotEq, Operator::Lt, Operator::LtEq, Operator::Gt, Operator::GtEq];

pub(super) fn lowered(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    if !any_step(&plan, &has_subquery) {
        return Ok(plan);
    }
    let mut plan = out_of_joins(plan, names)?;
    if any_step(&plan, &needs_joins) {
        plan = made_alike(as_joins(steadied(plan)?, names, &|_| true)?)?;
    }
    out_of_calls(plan, names)
}

/// Breaks the ties of each limit whose rows will be read twice.
fn steadied(plan: LogicalPlan) -> Result<LogicalPlan> {
    let steadied = plan.transform_up_with_subqueries(|node| {
        let is_correlating =
            is_lateral(&node) || node.expressions().iter().any(has_correlated_subquery);
        match is_correlating {
            true => node.map_children(|input| input.transform_up(with_ties_broken)),
            false => Ok(Transformed::no(node)),
        }
    });
    Ok(steadied?.data)
}

/// Whether the translation may scan a table more often than the plan does.
pub(super) fn may_repeat_scans(plan: &LogicalPlan) -> bool {
    let is_repeated = |node: &Expr| Ok(is_correlated(node) || sought(node).is_some());
    any_step(plan, &|step| {
        is_lateral(step)
            || step.expressions().iter().any(|expr| expr.exists(is_repeated).unwrap_or(true))
    })
}

/// Whether some node of the plan or of its subqueries passes `test`.
fn any_step(plan: &LogicalPlan, test: &dyn Fn(&LogicalPlan) -> bool) -> bool {
    let mut found = false;
    let walked = plan.apply_with_subqueries(|node| {
        found |= test(node);
        Ok(if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    found || walked.is_err()
}

fn is_lateral(node: &LogicalPlan) -> bool {
    matches!(node, LogicalPlan::Join(join) if matches!(*join.right, LogicalPlan::Subquery(_)))
}

fn has_subquery(node: &LogicalPlan) -> bool {
    is_lateral(node) || node.expressions().iter().any(build::has_subquery)
}

fn has_correlated_subquery(expr: &Expr) -> bool {
    expr.exists(|node| Ok(is_correlated(node))).unwrap_or(true)
}

fn needs_joins(step: &LogicalPlan) -> bool {
    // An engine runs a subquery for the rows that a `CASE` skips, too.
    let is_risky = |node: &Expr| Ok(is_correlated(node) && can_fail_inside(node));
    let is_beyond_engines = |node: &Expr| {
        Ok(match node {
            Expr::Case(_) => node.exists(is_risky).unwrap_or(true),
            _ => is_correlated(node) && !is_plain(node, step),
        })
    };
    is_lateral(step)
        || step.expressions().iter().any(|expr| expr.exists(is_beyond_engines).unwrap_or(true))
}

fn can_fail_inside(node: &Expr) -> bool {
    build::subquery_of(node).is_some_and(|subquery| {
        any_step(&subquery.subquery, &|step| step.expressions().iter().any(can_fail))
    })
}

/// Whether a correlated subquery, which `step` holds, is of a form that every engine gets right.
fn is_plain(node: &Expr, step: &LogicalPlan) -> bool {
    let input = match step {
        LogicalPlan::Filter(filter) => &filter.input,
        LogicalPlan::Projection(projection) => &projection.input,
        _ => return false,
    };
    build::supplies(input, &build::columns_read(std::slice::from_ref(node)))
        && match node {
            Expr::Exists(exists) => {
                matches!(step, LogicalPlan::Filter(_))
                    && is_tied_by(&exists.subquery.subquery, &COMPARISONS)
            }
            Expr::ScalarSubquery(scalar) => {
                is_total(&scalar.subquery) || is_lookup(&scalar.subquery)
            }
            _ => false,
        }
}

/// Whether it picks rows by their equality with the row outside, and does no more with that row.
pub(super) fn is_lookup(plan: &LogicalPlan) -> bool {
    !build::free_columns(plan).is_empty() && is_tied_by(plan, &[Operator::Eq])
}

/// Whether it computes one row from simple aggregates of a lookup.
fn is_total(plan: &LogicalPlan) -> bool {
    let is_simple = |call: &Expr| {
        matches!(call.clone().unalias(), Expr::AggregateFunction(function)
            if !function.params.distinct
                && matches!(function.func.name(), "count" | "sum" | "min" | "max"))
    };
    match plan {
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().all(is_local) && is_total(&projection.input)
        }
        LogicalPlan::Aggregate(aggregate) => {
            aggregate.group_expr.is_empty()
                && aggregate.aggr_expr.iter().all(|call| is_local(call) && is_simple(call))
                && is_lookup(&aggregate.input)
        }
        _ => false,
    }
}

fn is_local(expr: &Expr) -> bool {
    !expr.contains_outer() && !build::has_subquery(expr)
}

/// Whether it reads the row outside only to compare columns, in the filters at its top.
fn is_tied_by(plan: &LogicalPlan, operators: &[Operator]) -> bool {
    let is_tie = |conjunct: &Expr| {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = conjunct else { return false };
        operators.contains(op)
            && matches!(
                (unwidened(left), unwidened(right)),
                (Expr::Column(_), Expr::OuterReferenceColumn(..))
                    | (Expr::OuterReferenceColumn(..), Expr::Column(_))
            )
    };
    match plan {
        _ if build::free_columns(plan).is_empty() => true,
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().all(is_local) && is_tied_by(&projection.input, operators)
        }
        LogicalPlan::Filter(filter) => {
            let mut conjuncts = split_conjunction(&filter.predicate).into_iter();
            conjuncts.all(|conjunct| is_local(conjunct) || is_tie(conjunct))
                && is_tied_by(&filter.input, operators)
        }
        _ => false,
    }
}

/// The integer beneath a cast to a wider one.
fn unwidened(expr: &Expr) -> &Expr {
    match Call::of(expr) {
        Some((call, [value]))
            if call.notation == Notation::Cast && call.returns.is_integer() && !can_fail(expr) =>
        {
            value
        }
        _ => expr,
    }
}
