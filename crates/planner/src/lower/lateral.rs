//! Turns the lateral items of `FROM` into plain joins.

use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, Join, JoinType, LogicalPlan};
use pactgate_sql::error::Result;

use super::copies::is_steady;
use super::decorrelate::Lowering;
use super::values::Rows;
use crate::build;

fn has_lateral(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => has_lateral(&filter.input),
        LogicalPlan::Join(join) => {
            matches!(*join.right, LogicalPlan::Subquery(_))
                || has_lateral(&join.left)
                || has_lateral(&join.right)
        }
        _ => false,
    }
}

/// Moves a filter's conditions beneath the lateral items that they do not read. An item is then
/// evaluated only for the rows that pass, and never for a product of tables that they join.
pub(super) fn with_filters_first(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Filter(_) => sunk(plan, Vec::new()),
        other => Ok(other),
    }
}

fn sunk(plan: LogicalPlan, conjuncts: Vec<Expr>) -> Result<LogicalPlan> {
    if !has_lateral(&plan) {
        return build::filter(plan, conjuncts);
    }
    match plan {
        LogicalPlan::Filter(filter) => {
            let all = [split_conjunction_owned(filter.predicate), conjuncts].concat();
            sunk(filter.input.as_ref().clone(), all)
        }
        LogicalPlan::Join(join) => {
            let fits = |side: &LogicalPlan, conjunct: &Expr| {
                build::supplies(side, &build::columns_read(std::slice::from_ref(conjunct)))
                    && !build::any_node(conjunct, &Expr::is_volatile_node)
            };
            let keeps_left = matches!(join.join_type, JoinType::Inner | JoinType::Left);
            let keeps_right = matches!(join.join_type, JoinType::Inner | JoinType::Right)
                && !matches!(*join.right, LogicalPlan::Subquery(_));
            let (of_left, rest): (Vec<Expr>, Vec<Expr>) =
                conjuncts.into_iter().partition(|test| keeps_left && fits(&join.left, test));
            let (of_right, rest): (Vec<Expr>, Vec<Expr>) =
                rest.into_iter().partition(|test| keeps_right && fits(&join.right, test));
            let left = sunk(join.left.as_ref().clone(), of_left)?;
            let right = sunk(join.right.as_ref().clone(), of_right)?;
            build::filter(build::join(left, right, join.join_type, join.filter)?, rest)
        }
        other => build::filter(other, conjuncts),
    }
}

/// An item that reads no table, such as `unnest(a.tags)`, as steps on top of `left`.
fn stacked(left: &LogicalPlan, item: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let below = match item {
        LogicalPlan::EmptyRelation(empty) if empty.produce_one_row => {
            return Ok(Some(left.clone()));
        }
        LogicalPlan::Projection(projection) => &projection.input,
        LogicalPlan::Filter(filter) => &filter.input,
        LogicalPlan::Unnest(unnest) => &unnest.input,
        _ => return Ok(None),
    };
    let Some(input) = stacked(left, below)? else { return Ok(None) };
    let local = |expr: &Expr| {
        build::replace(expr.clone().unalias(), |node| match node {
            Expr::OuterReferenceColumn(_, column) if left.schema().has_column(column) => {
                Ok(Some(Expr::Column(column.clone())))
            }
            _ => Ok(None),
        })
    };
    Ok(Some(match item {
        LogicalPlan::Projection(projection) => {
            let mut exprs = build::columns_of(left);
            for (expr, field) in projection.expr.iter().zip(projection.schema.fields()) {
                exprs.push(local(expr)?.alias(field.name()));
            }
            build::project(input, exprs)?
        }
        LogicalPlan::Filter(filter) => build::filter(input, vec![local(&filter.predicate)?])?,
        unnest => unnest.with_new_exprs(Vec::new(), vec![input])?,
    }))
}

impl Lowering<'_> {
    pub(super) fn lateral(&self, join: &Join, item: &LogicalPlan) -> Result<LogicalPlan> {
        let is_taken = self.takes(item, &join.left);
        if is_taken
            && join.join_type == JoinType::Inner
            && join.filter.is_none()
            && let Some(plan) = stacked(&join.left, item)?
        {
            return self.plan(plan);
        }
        let left = self.plan(join.left.as_ref().clone())?;
        if !is_taken || !self.shares() && !is_steady(&left) {
            let right = join.right.as_ref().clone();
            return build::join(left, right, join.join_type, join.filter.clone());
        }
        let mut rows = Rows::new(left, &[]);
        let (right, keys) = self.for_each_row(item.clone(), &mut rows, None)?;
        let joined = build::join_on(rows.plan, right, join.join_type, keys, join.filter.clone())?;
        let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
        build::project(self.node(joined)?, columns)
    }
}
