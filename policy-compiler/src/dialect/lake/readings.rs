//! Makes sure that rows which the engine reads several times are the same each time.
//!
//! A subquery that became a join reads its outer rows two or three times. Were one reading to lack
//! a value, a count for that value would silently be zero. So limits and windows get an order
//! without ties, and a query whose outer rows can still vary is refused.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, Result as PlanResult};
use datafusion_expr::expr::{Sort as SortKey, WindowFunction};
use datafusion_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, Sort, Window, WindowFrameUnits,
};
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{Call, Notation};

/// The window functions that give tied rows one value.
const BY_PEERS: [&str; 4] = ["rank", "dense_rank", "percent_rank", "cume_dist"];
/// Those that count rows, whatever their frame.
const BY_PLACE: [&str; 4] = ["row_number", "ntile", "lag", "lead"];
/// The functions whose value depends on the order of a group's rows.
const BY_ORDER: [&str; 5] = ["first_value", "last_value", "nth_value", "any_value", "array_agg"];

/// Whether an order from further down reaches the rows of `plan`.
fn is_ordered(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Sort(_) => true,
        LogicalPlan::Aggregate(_) | LogicalPlan::Union(_) => false,
        other => other.inputs().first().is_some_and(|input| is_ordered(input)),
    }
}

/// The columns of `input` that are not among `keys`, as further keys.
fn tie_breakers(keys: &[SortKey], input: &LogicalPlan) -> Vec<SortKey> {
    let mut rest = build::columns_of(input);
    rest.retain(|column| keys.iter().all(|key| key.expr != *column));
    rest.into_iter().map(|column| column.sort(true, false)).collect()
}

/// Whether more keys may follow `keys`. Without any, an order from further down would be lost.
fn takes_more_keys(keys: &[SortKey], input: &LogicalPlan) -> bool {
    input.schema().fields().iter().all(|field| !field.data_type().is_nested())
        && (!keys.is_empty() || !is_ordered(input))
}

/// The same rows, in an order that has no ties.
fn fully_sorted(plan: &Arc<LogicalPlan>) -> Option<Arc<LogicalPlan>> {
    let (mut keys, input) = match plan.as_ref() {
        LogicalPlan::Sort(sort) => (sort.expr.clone(), Arc::clone(&sort.input)),
        LogicalPlan::Projection(projection) if is_ordered(plan) => {
            let mut projection = projection.clone();
            projection.input = fully_sorted(&projection.input)?;
            return Some(Arc::new(LogicalPlan::Projection(projection)));
        }
        _ => (Vec::new(), Arc::clone(plan)),
    };
    let rest = tie_breakers(&keys, &input);
    if rest.is_empty() || !takes_more_keys(&keys, &input) {
        return None;
    }
    keys.extend(rest);
    Some(Arc::new(LogicalPlan::Sort(Sort { expr: keys, input, fetch: None })))
}

fn has_one_order(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Sort(sort) => tie_breakers(&sort.expr, &sort.input).is_empty(),
        LogicalPlan::Projection(projection) if has_one_order(&projection.input) => true,
        LogicalPlan::Limit(limit) => has_one_order(&limit.input),
        other => other.schema().fields().is_empty(),
    }
}

/// Has a limit sort by every column, so that two readings of it keep the same rows.
pub(super) fn with_ties_broken(node: LogicalPlan) -> PlanResult<Transformed<LogicalPlan>> {
    let LogicalPlan::Limit(limit) = &node else { return Ok(Transformed::no(node)) };
    let sorted = fully_sorted(&limit.input);
    let Some(input) = sorted.filter(|input| build::free_columns(input).is_empty()) else {
        return Ok(Transformed::no(node));
    };
    let mut limit = limit.clone();
    limit.input = input;
    Ok(Transformed::yes(LogicalPlan::Limit(limit)))
}

fn counts_rows(call: &WindowFunction) -> bool {
    let name = call.fun.name();
    BY_PLACE.contains(&name)
        || call.params.window_frame.units == WindowFrameUnits::Rows && !BY_PEERS.contains(&name)
}

fn is_array_agg(call: &Expr) -> bool {
    matches!(call.clone().unalias(), Expr::AggregateFunction(function)
        if function.func.name() == "array_agg")
}

/// Breaks the ties of a limit, of the window functions that count rows, or of `array_agg`.
fn without_ties(node: LogicalPlan) -> PlanResult<Transformed<LogicalPlan>> {
    let input = match &node {
        LogicalPlan::Window(window) => Arc::clone(&window.input),
        LogicalPlan::Aggregate(aggregate) => Arc::clone(&aggregate.input),
        _ => return with_ties_broken(node),
    };
    // Several arrays may be read side by side, so only a lone one is given an order.
    let is_alone = node.expressions().iter().filter(|call| is_array_agg(call)).count() == 1;
    let is_sortable = |value: &Expr| {
        is_alone
            && value.try_as_col().is_some()
            && value.get_type(input.schema()).is_ok_and(|ty| !ty.is_nested())
    };
    node.map_expressions(|call| {
        call.transform_down(|mut part| {
            if let Expr::WindowFunction(function) = &mut part
                && counts_rows(function)
                && takes_more_keys(&function.params.order_by, &input)
            {
                let rest = tie_breakers(&function.params.order_by, &input);
                function.params.order_by.extend(rest);
            }
            if let Expr::AggregateFunction(function) = &mut part
                && function.func.name() == "array_agg"
                && let Some(value) = function.params.args.first().cloned()
                && is_sortable(&value)
                && function.params.order_by.iter().all(|key| key.expr != value)
            {
                function.params.order_by.push(value.sort(true, false));
            }
            Ok(Transformed::yes(part))
        })
    })
}

/// Takes a plan whose subqueries have become joins. The planner has marked each join whose outer
/// rows it doubts with a `checked` call, which reads a column of the join's right side.
pub(super) fn made_alike(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut marks: Vec<Column> = Vec::new();
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Some((call, [Expr::Column(mark), _])) = Call::of(part)
                    && call.notation == Notation::Internal("checked")
                {
                    marks.push(mark.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    if marks.is_empty() {
        return Ok(plan);
    }
    let plan = plan.transform_up_with_subqueries(without_ties)?.data;
    let mut can_differ = false;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Join(join) = node
            && !build::among(&join.right, &marks).is_empty()
        {
            let keys = build::columns_read(join.filter.as_slice());
            can_differ |= varying(&join.left)
                .is_none_or(|columns| keys.iter().any(|key| columns.contains(key)));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if can_differ {
        return Err(SqlError::unsupported(
            "a correlated subquery that reads a sum of floats, or rows in no fixed order, on this \
             engine",
        ));
    }
    Ok(plan)
}

/// The columns whose values can differ between two readings. `None` if the rows themselves can.
fn varying(plan: &LogicalPlan) -> Option<Vec<Column>> {
    let mut below = Vec::new();
    for input in plan.inputs() {
        below.extend(varying(input)?);
    }
    let varies = |expr: &Expr| {
        let is_loose = |part: &Expr| {
            let inner = build::subquery_of(part).map(|inner| varying(&inner.subquery));
            Ok(inner.is_some_and(|columns| columns.is_none_or(|columns| !columns.is_empty())))
        };
        build::columns_read(std::slice::from_ref(expr)).iter().any(|read| below.contains(read))
            || expr.exists(is_loose).unwrap_or(true)
    };
    let outputs = plan.schema().columns();
    let flags: Vec<bool> = match plan {
        LogicalPlan::Projection(projection) => projection.expr.iter().map(&varies).collect(),
        LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.iter().any(&varies) => {
            return None;
        }
        LogicalPlan::Aggregate(aggregate) => {
            let calls = aggregate.aggr_expr.iter();
            let results = calls.map(|call| varies(call) || is_loose_total(call, aggregate));
            aggregate.group_expr.iter().map(|_| false).chain(results).collect()
        }
        LogicalPlan::Window(window) => {
            let calls = window.window_expr.iter();
            let results = calls.map(|call| varies(call) || is_loose_window(call, window));
            let passed = build::columns_of(&window.input);
            passed.iter().map(&varies).chain(results).collect()
        }
        LogicalPlan::Limit(limit) => {
            return (has_one_order(&limit.input) && below.is_empty()).then(Vec::new);
        }
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) if plan.expressions().iter().any(&varies) => {
            return None;
        }
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) | LogicalPlan::Sort(_) => {
            outputs.iter().map(|column| below.contains(column)).collect()
        }
        _ => return below.is_empty().then(Vec::new),
    };
    Some(outputs.into_iter().zip(flags).filter(|(_, flag)| *flag).map(|(own, _)| own).collect())
}

/// Whether a function of these arguments adds up floats, whose sum depends on their order.
fn adds_floats(name: &str, arguments: &[Expr], input: &LogicalPlan) -> bool {
    let is_float = |value: &Expr| value.get_type(input.schema()).is_ok_and(|ty| ty.is_floating());
    matches!(name, "sum" | "stddev" | "var" | "stddev_pop" | "var_pop" | "covar_pop")
        && arguments.iter().any(is_float)
}

fn is_loose_total(call: &Expr, node: &Aggregate) -> bool {
    let Expr::AggregateFunction(function) = call.clone().unalias() else { return true };
    let (name, params) = (function.func.name(), &function.params);
    let is_key = |value: &Expr| params.order_by.iter().any(|key| key.expr == *value);
    BY_ORDER.contains(&name) && !params.args.iter().all(is_key)
        || adds_floats(name, &params.args, &node.input)
}

fn is_loose_window(call: &Expr, node: &Window) -> bool {
    let Expr::WindowFunction(function) = call.clone().unalias() else { return true };
    let (name, params) = (function.fun.name(), &function.params);
    let has_ties = !tie_breakers(&params.order_by, &node.input).is_empty();
    has_ties && (counts_rows(&function) || BY_ORDER.contains(&name))
        || adds_floats(name, &params.args, &node.input)
}
