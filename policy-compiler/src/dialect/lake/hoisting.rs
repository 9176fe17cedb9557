//! Moves subqueries out of the places where an engine takes none, into columns of their own.

use std::sync::Arc;

use datafusion_common::arrow::datatypes::Field;
use datafusion_common::tree_node::Transformed;
use datafusion_expr::expr::{InSubquery, SetComparison, SetQuantifier};
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, ExprSchemable, Join, LogicalPlan, Operator, binary_expr, lit};
use pactgate_planner::bind::Names;
use pactgate_planner::build;
use pactgate_sql::error::Result;

use super::barrier::can_fail;

pub(super) fn is_correlated(node: &Expr) -> bool {
    build::subquery_of(node).is_some_and(|subquery| !subquery.outer_ref_columns.is_empty())
}

/// What `IN`, `ANY` or `ALL` compares with a subquery's rows.
pub(super) fn sought(node: &Expr) -> Option<&Expr> {
    match node {
        Expr::InSubquery(test) => Some(&test.expr),
        Expr::SetComparison(test) => Some(&test.expr),
        _ => None,
    }
}

/// Clears the arguments of calls. A call's translation may have a lambda, which takes no subquery.
pub(super) fn out_of_calls(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let cleared = plan.transform_up_with_subqueries(|node| {
        let mut hoisted = Vec::new();
        let cleared = match &node {
            LogicalPlan::Projection(projection)
                if projection.expr.iter().any(build::has_subquery) =>
            {
                let mut exprs = Vec::new();
                for expr in &projection.expr {
                    exprs.push(with_clear_calls(expr.clone(), &mut hoisted, names)?);
                }
                build::project(build::extend(projection.input.as_ref().clone(), hoisted)?, exprs)?
            }
            LogicalPlan::Filter(filter) if build::has_subquery(&filter.predicate) => {
                let mut before = Vec::new();
                let mut after = Vec::new();
                for conjunct in split_conjunction_owned(filter.predicate.clone()) {
                    let so_far = hoisted.len();
                    let conjunct = with_clear_calls(conjunct, &mut hoisted, names)?;
                    let side = if hoisted.len() == so_far { &mut before } else { &mut after };
                    side.push(conjunct);
                }
                if after.is_empty() {
                    return Ok(Transformed::no(node));
                }
                let input = build::filter(filter.input.as_ref().clone(), before)?;
                let filtered = build::filter(build::extend(input, hoisted)?, after)?;
                build::project(filtered, build::columns_of(&node))?
            }
            _ => return Ok(Transformed::no(node)),
        };
        Ok(Transformed::yes(cleared))
    });
    Ok(cleared?.data)
}

fn with_clear_calls(expr: Expr, hoisted: &mut Vec<Expr>, names: &Names) -> Result<Expr> {
    let mut hoist = |node: &Expr| -> Result<Option<Expr>> {
        // An engine runs a subquery for every row anyway, but not what it is compared with.
        if build::subquery_of(node).is_none() || sought(node).is_some_and(can_fail) {
            return Ok(None);
        }
        let name = names.fresh("hoisted");
        hoisted.push(node.clone().alias(&name));
        Ok(Some(build::column(&name)))
    };
    build::replace(expr, |node| match node {
        Expr::ScalarFunction(_) => build::replace(node.clone(), &mut hoist).map(Some),
        _ => Ok(None),
    })
}

/// Clears the `ON` of outer joins, where the engines plan few subqueries. One that reads a single
/// side and cannot fail becomes a column of that side.
pub(super) fn out_of_joins(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let cleared = plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join) if join.filter.as_ref().is_some_and(build::has_subquery) => {
            Ok(Transformed::yes(with_clear_condition(join, names)?))
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(cleared?.data)
}

fn with_clear_condition(join: &Join, names: &Names) -> Result<LogicalPlan> {
    let mut left = join.left.as_ref().clone();
    let mut right = join.right.as_ref().clone();
    let mut clear = |node: &Expr| -> Result<Option<Expr>> {
        if build::subquery_of(node).is_none() || build::any_node(node, &Expr::is_volatile_node) {
            return Ok(None);
        }
        let read = build::columns_read(std::slice::from_ref(node));
        let reads = |side: &LogicalPlan| !build::among(side, &read).is_empty();
        let is_risky = match is_correlated(node) {
            true => can_fail(node),
            false => sought(node).is_some_and(can_fail),
        };
        let side = match (reads(&left), reads(&right)) {
            (true, true) if !is_correlated(node) => return correlated(node, join, names),
            _ if is_risky => return Ok(None),
            (_, false) => &mut left,
            (false, true) if !matches!(right, LogicalPlan::Subquery(_)) => &mut right,
            _ => return Ok(None),
        };
        let name = names.fresh("hoisted");
        *side = build::extend(std::mem::take(side), vec![node.clone().alias(&name)])?;
        Ok(Some(build::column(&name)))
    };
    let on = join.filter.clone().map(|on| build::replace(on, &mut clear)).transpose()?;
    let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
    build::project(build::join(left, right, join.join_type, on)?, columns)
}

/// `x < ANY (SELECT y)` as `true = ANY (SELECT x < y)`, which is correlated and so becomes a join.
fn correlated(node: &Expr, join: &Join, names: &Names) -> Result<Option<Expr>> {
    let (value, operator, quantifier, subquery) = match node {
        Expr::InSubquery(test) => (&test.expr, Operator::Eq, SetQuantifier::Any, &test.subquery),
        Expr::SetComparison(test) => (&test.expr, test.op, test.quantifier, &test.subquery),
        _ => return Ok(None),
    };
    let column = build::columns_of(&subquery.subquery).pop();
    let Some(column) = column.filter(|_| value.any_column_refs()) else {
        return Ok(None);
    };
    let value = build::replace(value.as_ref().clone(), |part| {
        let Expr::Column(outer) = part else { return Ok(None) };
        let field = Field::new(&outer.name, part.get_type(join.schema.as_ref())?, true);
        Ok(Some(Expr::OuterReferenceColumn(Arc::new(field), outer.clone())))
    })?;
    let test = binary_expr(value, operator, column).alias(names.fresh("test"));
    let subquery = build::subquery(build::project(subquery.subquery.as_ref().clone(), vec![test])?);
    let expr = Box::new(lit(true));
    Ok(Some(match quantifier {
        SetQuantifier::Any => Expr::InSubquery(InSubquery { expr, subquery, negated: false }),
        SetQuantifier::All => {
            Expr::SetComparison(SetComparison { expr, subquery, op: Operator::Eq, quantifier })
        }
    }))
}
