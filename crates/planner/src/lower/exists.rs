//! `EXISTS` and `NOT EXISTS` as one join, which reads the outer rows once.
//!
//! ```text
//! Filter: EXISTS (SELECT FROM b WHERE b.k = a.k AND b.y > 0)
//!   a
//! =>
//! a SEMI JOIN (b WHERE b.y > 0) ON b.k = a.k
//! ```
//!
//! It is invalid if the subquery reads the outer row anywhere but in its `WHERE`, or if it could
//! fail on a row that no outer row asks for.

use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator};
use pactgate_sql::error::Result;

use super::copies::reads_round;
use super::decorrelate::Lowering;
use crate::build;
use crate::failure::node_can_fail;

/// The subquery that a conjunct tests for rows, and the join that keeps the same outer rows.
fn tested(conjunct: &Expr) -> Option<(&LogicalPlan, JoinType)> {
    let (test, kind) = match conjunct {
        Expr::Not(operand) => (operand.as_ref(), JoinType::LeftAnti),
        other => (other, JoinType::LeftSemi),
    };
    match test {
        Expr::Exists(exists) if !exists.negated => Some((exists.subquery.subquery.as_ref(), kind)),
        _ => None,
    }
}

/// Whether a conjunct equates a value of the outer row with one of the subquery's.
fn is_key(conjunct: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = conjunct else {
        return false;
    };
    let is_outer = |side: &Expr| side.contains_outer() && !side.any_column_refs();
    let is_inner = |side: &Expr| side.any_column_refs() && !side.contains_outer();
    is_outer(left) && is_inner(right) || is_inner(left) && is_outer(right)
}

impl Lowering<'_> {
    /// Those of `rows` that pass `conjunct`, if one join can find them.
    pub(super) fn joined_by_existence(
        &self,
        rows: &LogicalPlan,
        conjunct: &Expr,
    ) -> Result<Option<LogicalPlan>> {
        let Some((mut subquery, kind)) = tested(conjunct).filter(|_| self.shares()) else {
            return Ok(None);
        };
        let is_risky = |node: &Expr| node_can_fail(node) || node.is_volatile_node();
        if build::any_expr(subquery, &is_risky) || reads_round(subquery) || reads_round(rows) {
            return Ok(None);
        }
        while let LogicalPlan::Projection(projection) = subquery {
            subquery = projection.input.as_ref();
        }
        let LogicalPlan::Filter(filter) = subquery else { return Ok(None) };
        let inner = filter.input.as_ref();
        let is_own =
            |test: &Expr| build::supplies(inner, &build::columns_read(std::slice::from_ref(test)));
        let (own, correlated): (Vec<Expr>, Vec<Expr>) =
            split_conjunction_owned(filter.predicate.clone()).into_iter().partition(is_own);
        let is_join = correlated.iter().any(is_key)
            && !correlated.iter().any(build::has_subquery)
            && build::free_columns(inner).is_empty()
            && build::supplies(rows, &build::columns_read(&build::free_columns(subquery)))
            // Two uses of one `WITH` query have the same names inside.
            && build::among(rows, &inner.schema().columns()).is_empty();
        if !is_join {
            return Ok(None);
        }
        let condition = build::replace(build::all_of(correlated), |node| {
            let Expr::OuterReferenceColumn(_, column) = node else { return Ok(None) };
            Ok(Some(Expr::Column(column.clone())))
        })?;
        let inner = self.plan(build::filter(inner.clone(), own)?)?;
        build::join(rows.clone(), inner, kind, Some(condition)).map(Some)
    }
}
