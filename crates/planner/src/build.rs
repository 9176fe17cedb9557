//! Small constructors for plans, and questions about them.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion_common::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion_common::arrow::datatypes::Schema;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, DFSchema, NullEquality, ScalarValue, Spans};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::expr::{Case, Sort, WindowFunction};
use datafusion_expr::{
    Aggregate, EmptyRelation, Expr, ExprSchemable, Filter, Join, JoinConstraint, JoinType,
    LogicalPlan, Projection, Subquery, Union, Window, WindowFrame, lit,
};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::{Type, Value};

pub fn column(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

pub fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

pub fn one_row() -> LogicalPlan {
    let schema = Arc::new(DFSchema::empty());
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema })
}

/// About how many nodes DataFusion visits to type `expr`, and how many there are. It types the
/// conditions and the first result of a `CASE` twice.
fn typing_cost(expr: &Expr) -> (usize, usize) {
    let (mut visits, mut nodes, mut position) = (1_usize, 1, 0_usize);
    let _ = expr.apply_children(|child| {
        let is_twice = match expr {
            Expr::Case(case) if !matches!(child, Expr::Case(_)) => {
                position == 1
                    || position.is_multiple_of(2) && position < 2 * case.when_then_expr.len()
            }
            _ => false,
        };
        let (its_visits, its_nodes) = typing_cost(child);
        visits = visits.saturating_add(its_visits.saturating_mul(1 + usize::from(is_twice)));
        nodes += its_nodes;
        position += 1;
        Ok(TreeNodeRecursion::Continue)
    });
    (visits, nodes)
}

/// What `expr` costs to type, which is at least its size.
pub fn weight(expr: &Expr) -> usize {
    typing_cost(expr).0
}

/// Fails if `CASE` nests so that typing would take long. Nothing can cancel that work.
fn check_typing(exprs: &[Expr]) -> Result<()> {
    const FREE_VISITS: usize = 100_000;
    const VISITS_A_NODE: usize = 16;
    let (mut visits, mut allowed) = (0_usize, FREE_VISITS);
    for (its_visits, nodes) in exprs.iter().map(typing_cost) {
        visits = visits.saturating_add(its_visits);
        allowed += nodes * VISITS_A_NODE;
    }
    if visits > allowed {
        let message = "CASE is nested too deep for this engine";
        return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
    }
    Ok(())
}

pub fn project(plan: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    check_typing(&exprs)?;
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?))
}

/// The plan's columns, then `more`.
pub fn extend(plan: LogicalPlan, more: Vec<Expr>) -> Result<LogicalPlan> {
    if more.is_empty() {
        return Ok(plan);
    }
    let exprs = columns_of(&plan).into_iter().chain(more).collect();
    project(plan, exprs)
}

pub fn filter(plan: LogicalPlan, conjuncts: Vec<Expr>) -> Result<LogicalPlan> {
    if conjuncts.is_empty() {
        return Ok(plan);
    }
    check_typing(&conjuncts)?;
    Ok(LogicalPlan::Filter(Filter::try_new(all_of(conjuncts), Arc::new(plan))?))
}

pub fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    condition: Option<Expr>,
) -> Result<LogicalPlan> {
    join_on(left, right, kind, Vec::new(), condition)
}

/// A join on pairs of keys in which NULL equals NULL.
pub fn join_on(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    keys: Vec<(Expr, Expr)>,
    condition: Option<Expr>,
) -> Result<LogicalPlan> {
    // Given IS NOT DISTINCT FROM, DataFusion lets NULL match NULL in the join's other equalities
    // too.
    let mut conjuncts = Vec::new();
    for (one, other) in keys {
        let filler = lit(ScalarValue::new_default(&one.get_type(left.schema())?)?);
        let filled =
            |key: &Expr| case(vec![(key.clone().is_null(), filler.clone())], Some(key.clone()));
        conjuncts.extend([filled(&one).eq(filled(&other)), one.is_null().eq(other.is_null())]);
    }
    conjuncts.extend(condition);
    check_typing(&conjuncts)?;
    let condition = (!conjuncts.is_empty() || kind != JoinType::Inner).then(|| all_of(conjuncts));
    Ok(LogicalPlan::Join(Join::try_new(
        Arc::new(left),
        Arc::new(right),
        Vec::new(),
        condition,
        kind,
        JoinConstraint::On,
        NullEquality::NullEqualsNothing,
        false,
    )?))
}

pub fn aggregate(plan: LogicalPlan, keys: Vec<Expr>, calls: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(plan), keys, calls)?))
}

pub fn distinct(plan: LogicalPlan) -> Result<LogicalPlan> {
    let keys = columns_of(&plan);
    aggregate(plan, keys, Vec::new())
}

/// `UNION ALL`, under the first plan's column names.
pub fn union(mut plans: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    if plans.len() == 1
        && let Some(only) = plans.pop()
    {
        return Ok(only);
    }
    let inputs = plans.into_iter().map(Arc::new).collect();
    Ok(LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?))
}

pub fn window(plan: LogicalPlan, call: Expr) -> Result<LogicalPlan> {
    windows(plan, vec![call])
}

/// Calls that have the same partitions and order. They see tied rows in one order, too.
pub fn windows(plan: LogicalPlan, calls: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Window(Window::try_new(calls, Arc::new(plan))?))
}

/// Adds each row's number within its partition, as an unsigned column.
pub fn numbered(
    plan: LogicalPlan,
    partition_by: Vec<Expr>,
    order_by: Vec<Sort>,
    name: &str,
) -> Result<LogicalPlan> {
    let mut call =
        WindowFunction::new(datafusion_functions_window::row_number::row_number_udwf(), vec![]);
    call.params.partition_by = partition_by;
    call.params.order_by = order_by;
    call.params.window_frame = WindowFrame::new(None);
    window(plan, Expr::from(call).alias(name))
}

pub fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery {
        outer_ref_columns: free_columns(&plan),
        subquery: Arc::new(plan),
        spans: Spans::new(),
    }
}

pub fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(exists) => Some(&exists.subquery),
        Expr::InSubquery(within) => Some(&within.subquery),
        Expr::SetComparison(comparison) => Some(&comparison.subquery),
        _ => None,
    }
}

pub fn subquery_of_mut(expr: &mut Expr) -> Option<&mut Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(exists) => Some(&mut exists.subquery),
        Expr::InSubquery(within) => Some(&mut within.subquery),
        Expr::SetComparison(comparison) => Some(&mut comparison.subquery),
        _ => None,
    }
}

/// The columns that `exprs` read, directly or from inside a subquery, each once.
pub fn columns_read(exprs: &[Expr]) -> Vec<Column> {
    let mut found = BTreeSet::new();
    for expr in exprs {
        found.extend(expr.column_refs().into_iter().cloned());
        for reference in outer_references(expr) {
            if let Expr::OuterReferenceColumn(_, column) = reference {
                found.insert(column);
            }
        }
    }
    found.into_iter().collect()
}

/// Whether the plan has all of these columns.
pub fn supplies(plan: &LogicalPlan, columns: &[Column]) -> bool {
    columns.iter().all(|column| plan.schema().has_column(column))
}

/// Those of the plan's columns that are among `columns`.
pub fn among(plan: &LogicalPlan, columns: &[Column]) -> Vec<Expr> {
    let own = plan.schema().columns().into_iter();
    own.filter(|column| columns.contains(column)).map(Expr::Column).collect()
}

/// The references to outer queries in a plan, at any depth, that the plan does not itself supply.
pub fn free_columns(plan: &LogicalPlan) -> Vec<Expr> {
    let mut found = Vec::new();
    for input in plan.inputs() {
        found.extend(free_columns(input));
    }
    let _ = plan.apply_expressions(|expr| {
        found.extend(outer_references(expr));
        Ok(TreeNodeRecursion::Continue)
    });
    let mut free = Vec::new();
    for reference in found {
        let supplied = matches!(&reference, Expr::OuterReferenceColumn(_, name)
            if plan.inputs().iter().any(|input| input.schema().has_column(name)));
        if !supplied && !free.contains(&reference) {
            free.push(reference);
        }
    }
    free
}

/// The outer references in `expr`, and those that its subqueries leave free.
pub fn outer_references(expr: &Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    let _ = expr.apply(|node| {
        match subquery_of(node) {
            Some(subquery) => found.extend(subquery.outer_ref_columns.iter().cloned()),
            None if matches!(node, Expr::OuterReferenceColumn(..)) => found.push(node.clone()),
            None => {}
        }
        Ok(TreeNodeRecursion::Continue)
    });
    found
}

pub fn any_node(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    let found = |node: &Expr| {
        Ok(test(node) || subquery_of(node).is_some_and(|inner| any_expr(&inner.subquery, test)))
    };
    expr.exists(found).unwrap_or(true)
}

pub fn any_expr(plan: &LogicalPlan, test: &dyn Fn(&Expr) -> bool) -> bool {
    plan.expressions().iter().any(|expr| any_node(expr, test))
        || plan.inputs().into_iter().any(|input| any_expr(input, test))
}

/// Whether using it twice costs little. Nested forms would otherwise double at each level.
pub fn is_small(expr: &Expr) -> bool {
    const MOST_NODES: usize = 24;
    let nodes = std::cell::Cell::new(0);
    !any_node(expr, &|_| nodes.replace(nodes.get() + 1) >= MOST_NODES)
}

/// Whether it has one value for the whole statement, and reads no row for it.
pub fn is_constant(expr: &Expr) -> bool {
    !any_node(expr, &|node| {
        matches!(node, Expr::Column(_) | Expr::OuterReferenceColumn(..))
            || node.is_volatile_node()
            || subquery_of(node).is_some()
    })
}

pub fn has_subquery(expr: &Expr) -> bool {
    any_node(expr, &|node| subquery_of(node).is_some())
}

/// Replaces the nodes for which `replacement` gives one, outermost first.
pub fn replace(
    expr: Expr,
    mut replacement: impl FnMut(&Expr) -> Result<Option<Expr>>,
) -> Result<Expr> {
    let replaced = expr.transform_down(|node| {
        Ok(match replacement(&node)? {
            Some(new) => Transformed::new(new, true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}

/// A balanced tree, so that a long chain does not become a deep one.
fn balanced(mut operands: Vec<Expr>, combine: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if operands.len() <= 1 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len() / 2);
    Some(combine(balanced(operands, combine)?, balanced(right, combine)?))
}

/// A plain `NOT` node. DataFusion's own `!` folds itself into a flag of some nodes, which no other
/// code here expects.
pub fn not(operand: Expr) -> Expr {
    Expr::Not(Box::new(operand))
}

pub fn all_of(operands: Vec<Expr>) -> Expr {
    balanced(operands, Expr::and).unwrap_or(lit(true))
}

pub fn any_of(operands: Vec<Expr>) -> Expr {
    balanced(operands, Expr::or).unwrap_or(lit(false))
}

pub fn case(arms: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    let arms = arms.into_iter().map(|(when, then)| (Box::new(when), Box::new(then))).collect();
    Expr::Case(Case::new(None, arms, otherwise.map(Box::new)))
}

pub fn null(ty: &Type) -> Result<Expr> {
    Ok(lit(Value::Null.to_scalar(ty)?))
}

/// The value of an expression that reads no column.
pub fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    check_typing(std::slice::from_ref(expr))?;
    let physical = datafusion_physical_expr::create_physical_expr(
        expr,
        &DFSchema::empty(),
        &ExecutionProps::new(),
    )?;
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options);
    let result = physical.evaluate(&row.map_err(datafusion_common::DataFusionError::from)?)?;
    Ok(ScalarValue::try_from_array(&result.into_array(1)?, 0)?)
}
