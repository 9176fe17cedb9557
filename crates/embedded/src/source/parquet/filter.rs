//! The conditions that a scan applies itself: comparisons of columns and literals, which cannot
//! fail.
//!
//! Such a scan reads text as views of the file's pages, so only the text of the rows that pass is
//! copied, and none of a column that is only tested.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Operator, lit};
use datafusion::physical_expr::expressions::{cast, col};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use pactgate_planner::build;

/// Up to so many items, comparing with each is faster than hashing.
const SHORT_LIST: usize = 3;

fn every_node(condition: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    !condition.exists(|node| Ok(!test(node))).unwrap_or(true)
}

pub(super) fn is_plain(condition: &Expr) -> bool {
    use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    let is_plain_node = |node: &Expr| match node {
        Expr::BinaryExpr(binary) => {
            matches!(binary.op, And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq)
        }
        Expr::InList(within) => within.list.iter().all(|item| item.as_literal().is_some()),
        other => matches!(
            other,
            Expr::Column(_)
                | Expr::Literal(..)
                | Expr::IsNull(_)
                | Expr::IsNotNull(_)
                | Expr::Not(_)
        ),
    };
    condition.any_column_refs() && every_node(condition, is_plain_node)
}

/// Whether a plain condition may skip rows by the bounds of their columns. Tests for NULL may not,
/// because DataFusion takes a missing count of NULLs for zero.
pub(super) fn prunes(condition: &Expr, has_bounds: impl Fn(&str) -> bool) -> bool {
    every_node(condition, |node| match node {
        Expr::Column(column) => has_bounds(&column.name),
        Expr::BinaryExpr(binary) => binary.op != Operator::NotEq,
        Expr::InList(within) => !within.negated,
        other => matches!(other, Expr::Literal(..)),
    })
}

pub(super) fn viewed_field(field: &FieldRef) -> FieldRef {
    match field.data_type() {
        DataType::Utf8 => Arc::new(Field::new(field.name(), DataType::Utf8View, true)),
        _ => Arc::clone(field),
    }
}

pub(super) fn viewed_value(value: ScalarValue) -> ScalarValue {
    match value {
        ScalarValue::Utf8(text) => ScalarValue::Utf8View(text),
        other => other,
    }
}

/// All of `conditions`, if there are any, over a schema whose text is in views.
pub(super) fn predicate<'a>(
    conditions: impl Iterator<Item = &'a Expr>,
    schema: &Schema,
    state: &dyn Session,
) -> Result<Option<Arc<dyn PhysicalExpr>>> {
    let Some(all) = conjunction(conditions.cloned()) else { return Ok(None) };
    let viewed = unnormalize_col(all).transform_up(|node| {
        Ok(match node {
            Expr::Literal(value, _) => Transformed::yes(lit(viewed_value(value))),
            Expr::InList(within) if !within.negated && within.list.len() <= SHORT_LIST => {
                let value = *within.expr;
                let tests = within.list.into_iter().map(|item| value.clone().eq(item));
                Transformed::yes(build::any_of(tests.collect()))
            }
            other => Transformed::no(other),
        })
    });
    let schema = DFSchema::try_from(schema.clone())?;
    create_physical_expr(&viewed?.data, &schema, state.execution_props()).map(Some)
}

/// The rows of `scan` that pass `conditions`, with the columns and types of `wanted`.
pub(super) fn applied(
    scan: Arc<dyn ExecutionPlan>,
    conditions: &[Expr],
    wanted: &Schema,
    state: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let read = scan.schema();
    let Some(predicate) = predicate(conditions.iter(), &read, state)? else { return Ok(scan) };
    let mut columns = Vec::new();
    for field in wanted.fields() {
        let column = cast(col(field.name(), &read)?, &read, field.data_type().clone())?;
        columns.push((column, field.name().clone()));
    }
    let passed = Arc::new(FilterExec::try_new(predicate, scan)?);
    Ok(Arc::new(ProjectionExec::try_new(columns, passed)?))
}
