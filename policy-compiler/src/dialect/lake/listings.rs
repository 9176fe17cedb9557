//! Writes the catalog's rows into a query that also reads datasets.
//!
//! ```text
//! pg_class JOIN orders WHERE relkind = 'r'   =>   (VALUES ...) JOIN orders
//! ```
//!
//! A *listing* is a relation of the catalog with the filters and projections that read it alone.
//! The proxy computes it, so it may call the catalog's functions. It holds nothing hidden.

use std::sync::Arc;

use datafusion_common::arrow::array::{Array, RecordBatch, RecordBatchOptions};
use datafusion_common::arrow::compute::filter_record_batch;
use datafusion_common::arrow::datatypes::{Field, Schema};
use datafusion_common::cast::as_boolean_array;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, ScalarValue};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion_physical_expr::create_physical_expr;
use pactgate_planner::bind::Names;
use pactgate_planner::build;
use pactgate_planner::lower::lazy::short_circuit;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::Call;

use super::lookups::looks_up;
use crate::view::Scanned;

/// The most rows of one listing.
const MAX_ROWS: usize = 10_000;

/// The plan with `VALUES` for each listing.
pub(super) fn as_values(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let mut reads_catalog = false;
    plan.apply_with_subqueries(|node| {
        reads_catalog |= rows_of(node).is_some();
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !reads_catalog {
        return Ok(plan);
    }
    let read = plan.schema().columns();
    let plan =
        plan.transform_up_with_subqueries(|node| Ok(Transformed::yes(sunk(node, names)?)))?;
    written(plan.data, &read)
}

fn rows_of(plan: &LogicalPlan) -> Option<&RecordBatch> {
    let LogicalPlan::TableScan(scan) = plan else { return None };
    match Scanned::of(scan)? {
        Scanned::Rows(batch) => Some(batch.as_ref()),
        Scanned::Table(_) | Scanned::View(_) => None,
    }
}

/// Whether its value depends on nothing but the row.
fn is_local(expr: &Expr) -> bool {
    !(expr.is_volatile() || expr.contains_outer() || build::has_subquery(expr))
}

fn is_listing(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => is_listing(&filter.input) && is_local(&filter.predicate),
        LogicalPlan::Projection(projection) => {
            is_listing(&projection.input) && projection.expr.iter().all(is_local)
        }
        other => rows_of(other).is_some(),
    }
}

/// Moves a node's conditions and catalog calls into the listings whose columns they read.
fn sunk(node: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    match &node {
        _ if is_listing(&node) => Ok(node),
        LogicalPlan::Filter(filter) => {
            let mut input = filter.input.as_ref().clone();
            let mut rest = Vec::new();
            for conjunct in sink_conditions(filter.predicate.clone(), &mut input)? {
                rest.push(sink_calls(conjunct, &mut input, names)?);
            }
            let filtered = build::filter(input, rest)?;
            if filtered.schema().fields().len() == node.schema().fields().len() {
                return Ok(filtered);
            }
            build::project(filtered, build::columns_of(&node))
        }
        LogicalPlan::Projection(projection) => {
            let mut input = projection.input.as_ref().clone();
            let mut exprs = Vec::new();
            for expr in &projection.expr {
                exprs.push(sink_calls(expr.clone(), &mut input, names)?);
            }
            build::project(input, exprs)
        }
        LogicalPlan::Join(join @ Join { filter: Some(on), .. }) => {
            let mut left = join.left.as_ref().clone();
            let mut right = join.right.as_ref().clone();
            let rest = match join.join_type {
                JoinType::Left => sink_conditions(on.clone(), &mut right)?,
                JoinType::Right => sink_conditions(on.clone(), &mut left)?,
                _ => vec![on.clone()],
            };
            build::join(left, right, join.join_type, Some(build::all_of(rest)))
        }
        _ => Ok(node),
    }
}

/// Gives the conjuncts that no listing took.
fn sink_conditions(condition: Expr, input: &mut LogicalPlan) -> Result<Vec<Expr>> {
    let mut rest = Vec::new();
    for conjunct in split_conjunction_owned(condition) {
        let step = |listing: LogicalPlan| build::filter(listing, vec![conjunct.clone()]);
        match with_step(input, &conjunct, false, &step)? {
            Some(plan) => *input = plan,
            None => rest.push(conjunct),
        }
    }
    Ok(rest)
}

/// Gives `expr` with a column for each part that a listing took.
fn sink_calls(expr: Expr, input: &mut LogicalPlan, names: &Names) -> Result<Expr> {
    build::replace(expr, |node| {
        if matches!(node, Expr::Alias(_)) || !build::any_node(node, &looks_up) {
            return Ok(None);
        }
        let name = names.fresh("looked up");
        let step = |listing: LogicalPlan| build::extend(listing, vec![node.clone().alias(&name)]);
        let Some(plan) = with_step(input, node, is_strict(node), &step)? else { return Ok(None) };
        *input = plan;
        Ok(Some(build::column(&name)))
    })
}

/// Whether it is NULL where all of its columns are, as on the padded side of an outer join.
fn is_strict(expr: &Expr) -> bool {
    matches!(expr, Expr::Column(_))
        || Call::of(expr)
            .is_some_and(|(call, arguments)| !call.takes_nulls && arguments.iter().any(is_strict))
}

/// `plan` with `step` on top of the listing that has all the columns of `expr`, if there is one.
/// `may_pad` lets it be on a side that an outer join pads.
fn with_step(
    plan: &LogicalPlan,
    expr: &Expr,
    may_pad: bool,
    step: &dyn Fn(LogicalPlan) -> Result<LogicalPlan>,
) -> Result<Option<LogicalPlan>> {
    let read = build::columns_read(std::slice::from_ref(expr));
    if read.is_empty() || !is_local(expr) || !build::supplies(plan, &read) {
        return Ok(None);
    }
    let within = |input: &LogicalPlan| with_step(input, expr, may_pad, step);
    match plan {
        _ if is_listing(plan) => step(plan.clone()).map(Some),
        LogicalPlan::Filter(filter) => within(&filter.input)?
            .map(|input| build::filter(input, vec![filter.predicate.clone()]))
            .transpose(),
        LogicalPlan::Projection(projection) => {
            let Some(input) = within(&projection.input)? else { return Ok(None) };
            let mut added = input.schema().columns();
            added.retain(|column| !projection.input.schema().has_column(column));
            let exprs = projection.expr.iter().cloned().chain(added.into_iter().map(Expr::Column));
            build::project(input, exprs.collect()).map(Some)
        }
        LogicalPlan::Join(join) => {
            let kind = join.join_type;
            let is_open = |keeping: JoinType| may_pad || kind == JoinType::Inner || kind == keeping;
            let (left, right) = if is_open(JoinType::Left)
                && let Some(left) = within(&join.left)?
            {
                (left, join.right.as_ref().clone())
            } else if is_open(JoinType::Right)
                && let Some(right) = within(&join.right)?
            {
                (join.left.as_ref().clone(), right)
            } else {
                return Ok(None);
            };
            build::join(left, right, kind, join.filter.clone()).map(Some)
        }
        _ => Ok(None),
    }
}

/// Replaces the listings in a plan of which the query goes on to use the columns `read`.
fn written(plan: LogicalPlan, read: &[Column]) -> Result<LogicalPlan> {
    if is_listing(&plan) {
        return values(&plan, read);
    }
    let mut below = build::columns_read(&plan.expressions());
    below.extend(match &plan {
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) => Vec::new(),
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_) => read.to_vec(),
        LogicalPlan::Join(join) => {
            [read.to_vec(), build::columns_read(&build::free_columns(&join.right))].concat()
        }
        other => other.inputs().into_iter().flat_map(|input| input.schema().columns()).collect(),
    });
    let plan = plan.map_subqueries(|subquery| Ok(Transformed::yes(written(subquery, &[])?)))?.data;
    Ok(plan.map_children(|input| Ok(Transformed::yes(written(input, &below)?)))?.data)
}

/// A column that is not `read`, or holds no value, is a NULL above the rows.
fn values(listing: &LogicalPlan, read: &[Column]) -> Result<LogicalPlan> {
    let batch = computed(&short_circuit(listing.clone())?)?;
    if batch.num_rows() > MAX_ROWS {
        let message = format!(
            "a query of datasets may read at most {MAX_ROWS} rows of a catalog relation on this \
             engine; add a condition on that relation alone"
        );
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    // `VALUES` must have a row and a column. The first column says whether the row is real.
    let mut rows = vec![vec![lit(batch.num_rows() > 0)]; batch.num_rows().max(1)];
    let mut width = 1;
    let mut outputs = Vec::new();
    for (column, array) in listing.schema().columns().iter().zip(batch.columns()) {
        if !read.contains(column) || array.logical_null_count() == array.len() {
            outputs.push(lit(ScalarValue::try_from(array.data_type())?).alias(&column.name));
            continue;
        }
        for (index, row) in rows.iter_mut().enumerate() {
            pactgate_sql::stop::step()?;
            row.push(lit(ScalarValue::try_from_array(array, index)?));
        }
        width += 1;
        outputs.push(build::column(&format!("column{width}")).alias(&column.name));
    }
    let rows = LogicalPlanBuilder::values(rows)?.build()?;
    build::project(build::filter(rows, vec![build::column("column1")])?, outputs)
}

fn computed(listing: &LogicalPlan) -> datafusion_common::Result<RecordBatch> {
    let evaluate = |expr: &Expr, input: &LogicalPlan, batch: &RecordBatch| {
        let physical = create_physical_expr(expr, input.schema(), &ExecutionProps::new())?;
        physical.evaluate(batch)?.into_array(batch.num_rows())
    };
    match listing {
        LogicalPlan::Filter(filter) => {
            let batch = computed(&filter.input)?;
            let passes = evaluate(&filter.predicate, &filter.input, &batch)?;
            Ok(filter_record_batch(&batch, as_boolean_array(&passes)?)?)
        }
        LogicalPlan::Projection(projection) => {
            let batch = computed(&projection.input)?;
            let mut fields = Vec::new();
            let mut arrays = Vec::new();
            for (expr, field) in projection.expr.iter().zip(projection.schema.fields()) {
                let array = evaluate(expr, &projection.input, &batch)?;
                fields.push(Field::new(field.name(), array.data_type().clone(), true));
                arrays.push(array);
            }
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
        }
        scan => Ok(rows_of(scan).cloned().ok_or_else(|| SqlError::internal("a lost listing"))?),
    }
}
