//! Replaces the subqueries of an expression with their values.
//!
//! A subquery that can fail is evaluated only for the rows that reach it, past any `CASE`, `AND` or
//! `OR` around it.

use std::sync::Arc;

use datafusion_common::arrow::datatypes::Field;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, ScalarValue};
use datafusion_expr::expr::SetQuantifier;
use datafusion_expr::{Expr, ExprSchemable, JoinType, LogicalPlan, Operator, binary_expr, lit};
use datafusion_functions_aggregate::expr_fn::{array_agg, count, max};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::value::{Type, Value};

use super::copies::{is_steady, narrowed, reads_round, without_round};
use super::decorrelate::Lowering;
use super::domain::{Domain, Keys, too_deep};
use crate::bind::Typed;
use crate::build;
use crate::failure::{has_one_row, node_can_fail};
use crate::udf::Udf;

/// The most levels of subqueries. DataFusion's time to plan doubles with each.
const MAX_NESTING: usize = 8;

/// Past so many correlated subqueries in one node, its rows are read once for all of them.
const FEW_SUBQUERIES: usize = 2;

/// What joining more values to a node's shared rows counts as, in nodes of a plan. Each time nests
/// those rows one level deeper.
const SHARED_LEVEL: usize = 150;

/// The input of the node whose expressions are being rewritten.
pub(super) struct Rows {
    /// With the values of the subqueries so far.
    pub plan: LogicalPlan,
    /// Before any of them, so that copies do not nest. Set when it is first needed.
    base: Option<LogicalPlan>,
    /// What the expressions with subqueries read, if those are many.
    read_by_many: Option<Vec<Column>>,
    /// Where `base` holds those values: the subqueries that it has yet to be joined to.
    unjoined: Option<Vec<(LogicalPlan, Keys)>>,
    /// In order, the conditions under which a row does not reach the expression at hand.
    skips: Vec<Expr>,
    /// The subqueries whose values hold at this point.
    known: Vec<(Expr, Expr)>,
}

impl Rows {
    pub fn new(plan: LogicalPlan, exprs: &[Expr]) -> Self {
        let read_by_many = (correlated_in(exprs).len() > FEW_SUBQUERIES).then(|| {
            let nested = exprs.iter().filter(|expr| build::has_subquery(expr));
            build::columns_read(&nested.cloned().collect::<Vec<_>>())
        });
        Self {
            plan,
            base: None,
            read_by_many,
            unjoined: None,
            skips: Vec::new(),
            known: Vec::new(),
        }
    }

    /// Runs `rewrite`, and then forgets what held only for the rows that reach it.
    fn branch(&mut self, rewrite: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let (skips, known) = (self.skips.len(), self.known.len());
        let rewritten = rewrite(self);
        self.skips.truncate(skips);
        self.known.truncate(known);
        rewritten
    }
}

/// The plans of the outermost subqueries that read something outside.
pub(super) fn correlated_in(exprs: &[Expr]) -> Vec<Arc<LogicalPlan>> {
    let mut found = Vec::new();
    for expr in exprs {
        let _ = expr.apply(|node| {
            let subquery = build::subquery_of(node);
            let correlated = subquery.filter(|subquery| !subquery.outer_ref_columns.is_empty());
            found.extend(correlated.map(|subquery| Arc::clone(&subquery.subquery)));
            Ok(TreeNodeRecursion::Continue)
        });
    }
    found
}

impl Lowering<'_> {
    /// `expr` without correlated subqueries, whose values are joined to `rows` instead.
    pub(super) fn expr(&self, expr: Expr, rows: &mut Rows) -> Result<Expr> {
        if !build::has_subquery(&expr) {
            return Ok(expr);
        }
        match expr {
            Expr::Case(case) if case.expr.is_none() => rows.branch(|rows| {
                let mut arms = Vec::new();
                for (when, then) in case.when_then_expr {
                    let when = self.expr(*when, rows)?;
                    let then = rows.branch(|rows| {
                        rows.skips.push(when.clone().is_not_true());
                        self.expr(*then, rows)
                    })?;
                    rows.skips.push(when.clone());
                    arms.push((when, then));
                }
                let otherwise = case.else_expr.map(|otherwise| self.expr(*otherwise, rows));
                Ok(build::case(arms, otherwise.transpose()?))
            }),
            Expr::BinaryExpr(chain) if matches!(chain.op, Operator::And | Operator::Or) => {
                let operator = chain.op;
                let left = self.expr(*chain.left, rows)?;
                let decides =
                    if operator == Operator::Or { left.clone() } else { left.clone().is_false() };
                let right = *chain.right;
                let right = rows.branch(|rows| {
                    rows.skips.push(decides);
                    self.expr(right, rows)
                })?;
                Ok(binary_expr(left, operator, right))
            }
            other => {
                let node =
                    other.map_children(|child| Ok(Transformed::yes(self.expr(child, rows)?)))?.data;
                let Some(subquery) = build::subquery_of(&node) else { return Ok(node) };
                if let Some((_, value)) = rows.known.iter().find(|(known, _)| *known == node) {
                    return Ok(value.clone());
                }
                let plan = subquery.subquery.as_ref().clone();
                let value = self.subquery(node.clone(), plan, rows)?;
                rows.known.push((node, value.clone()));
                Ok(value)
            }
        }
    }

    fn subquery(&self, mut node: Expr, plan: LogicalPlan, rows: &mut Rows) -> Result<Expr> {
        if !self.shares() && build::free_columns(&plan).is_empty() {
            if let Some(subquery) = build::subquery_of_mut(&mut node) {
                *subquery = build::subquery(self.plan(plan)?);
            }
            return Ok(node);
        }
        let is_random = node.is_volatile() && !self.shares();
        if is_random || !self.takes(&plan, &rows.plan) {
            return Ok(node);
        }
        match node {
            Expr::InSubquery(test) => self.compared(*test.expr, Operator::Eq, false, plan, rows),
            Expr::SetComparison(test) => {
                let all = test.quantifier == SetQuantifier::All;
                self.compared(*test.expr, test.op, all, plan, rows)
            }
            Expr::Exists(_) => Ok(self.total(plan, count(lit(true)), rows)?.expr.gt(lit(0_i64))),
            _ if has_one_row(&plan) => Ok(self.value(plan, rows)?.expr),
            _ => {
                let column = only_column(&plan)?.expr;
                let array = self.total(plan, array_agg(column), rows)?;
                Ok(functions::internal(Step::Only, &[array.ty().clone()]).apply(vec![array.expr]))
            }
        }
    }

    /// `value operator ANY (plan)`, or `ALL`.
    fn compared(
        &self,
        value: Expr,
        operator: Operator,
        all: bool,
        plan: LogicalPlan,
        rows: &mut Rows,
    ) -> Result<Expr> {
        let column = only_column(&plan)?;
        if self.shares() && !column.ty().arrow().is_nested() {
            let array = self.total(plan, array_agg(column.expr), rows)?;
            return quantified(value, operator, all, array);
        }
        // Each row scores 2 if it settles the outcome, and 1 if it leaves it unknown.
        let schema = rows.plan.schema();
        let value = build::replace(value, |node| {
            let Expr::Column(outer) = node else { return Ok(None) };
            let ty = node.get_type(schema).map_err(|_| too_deep())?;
            let field = Arc::new(Field::new(&outer.name, ty, true));
            Ok(Some(Expr::OuterReferenceColumn(field, outer.clone())))
        })?;
        let test = self.names.fresh("test");
        let tested = vec![binary_expr(value, operator, column.expr).alias(&test)];
        let test = build::column(&test);
        let settles = if all { test.clone().is_false() } else { test.clone() };
        let score = self.names.fresh("score");
        let scored = build::case(vec![(settles, lit(2)), (test.is_null(), lit(1))], Some(lit(0)));
        let plan = build::project(build::project(plan, tested)?, vec![scored.alias(&score)])?;
        let best = self.total(plan, max(build::column(&score)), rows)?.expr;
        let unknown = lit(ScalarValue::Boolean(None));
        let arms = vec![(best.clone().eq(lit(2)), lit(!all)), (best.eq(lit(1)), unknown)];
        Ok(build::case(arms, Some(lit(all))))
    }

    /// One aggregate of all the rows of `plan`.
    fn total(&self, plan: LogicalPlan, call: Expr, rows: &mut Rows) -> Result<Typed> {
        let plan = build::aggregate(plan, Vec::new(), vec![call.alias(self.names.fresh("value"))])?;
        self.value(plan, rows)
    }

    /// The value of a plan that has exactly one row and one column.
    fn value(&self, plan: LogicalPlan, rows: &mut Rows) -> Result<Typed> {
        let column = only_column(&plan)?;
        let ty = column.ty().clone();
        let guard = self.guard(&plan, rows);
        if build::free_columns(&plan).is_empty() {
            let mut plan = self.plan(plan)?;
            if nesting(&plan) >= MAX_NESTING {
                let message = "subqueries are nested too deep for this engine";
                return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
            }
            if guard.is_some() && !reads_round(&plan) {
                let reached = self.reached(rows, &[], guard)?;
                let gate = build::project(reached, vec![lit(true).alias(self.names.fresh("gate"))]);
                plan = self.shared(plan, Some(gate?))?;
            }
            return Ok(Typed::new(Expr::ScalarSubquery(build::subquery(plan)), ty));
        }
        let is_checked = guard.is_none() && (self.shares() || !is_steady(&rows.plan));
        let value = self.names.fresh("value");
        let found = self.names.fresh("found");
        let plan = build::project(plan, vec![column.expr.alias(&value), lit(true).alias(&found)])?;
        let (mut plan, keys) = self.for_each_row(plan, rows, guard)?;
        if let Some(unjoined) = &mut rows.unjoined {
            plan = self.shared(plan, None)?;
            unjoined.push((plan.clone(), keys.clone()));
        }
        let outer = std::mem::take(&mut rows.plan);
        rows.plan = build::join_on(outer, plan, JoinType::Left, keys, None)?;
        let value = Typed::new(build::column(&value), ty);
        Ok(if is_checked { checked(build::column(&found), value) } else { value })
    }

    /// Which rows reach `subquery`, if it can fail and a second reading is sure to tell the same.
    fn guard(&self, subquery: &LogicalPlan, rows: &Rows) -> Option<Expr> {
        let varies = |node: &Expr| {
            node.is_volatile_node()
                || build::subquery_of(node).is_some_and(|inner| !is_steady(&inner.subquery))
        };
        let applies = !rows.skips.is_empty()
            && build::any_expr(subquery, &node_can_fail)
            && build::supplies(&rows.plan, &build::columns_read(&rows.skips))
            && !rows.skips.iter().any(|skip| build::any_node(skip, &varies))
            && !reads_round(&rows.plan)
            && (self.shares() || is_steady(&rows.plan));
        let arms = rows.skips.iter().map(|skip| (skip.clone(), lit(false)));
        applies.then(|| build::case(arms.collect(), Some(lit(true))))
    }

    /// A second reading of the rows that pass `guard`, with at least their values of `columns`.
    fn reached(
        &self,
        rows: &mut Rows,
        columns: &[Column],
        guard: Option<Expr>,
    ) -> Result<LogicalPlan> {
        let needed = [columns.to_vec(), build::columns_read(guard.as_slice())].concat();
        self.extend_base(rows, &needed)?;
        let copy = match rows.base.clone().filter(|base| build::supplies(base, &needed)) {
            Some(base) => base,
            None => {
                rows.plan = self.steadied(std::mem::take(&mut rows.plan))?;
                match rows.read_by_many.take() {
                    _ if reads_round(&rows.plan) => without_round(&rows.plan, &needed)?.clone(),
                    Some(read) if self.shares() => {
                        self.names.spend(&rows.plan)?;
                        let read = build::among(&rows.plan, &[read, needed.clone()].concat());
                        let values = build::distinct(build::project(rows.plan.clone(), read)?)?;
                        let base = self.shared(values, None)?;
                        rows.base = Some(base.clone());
                        rows.unjoined = Some(Vec::new());
                        base
                    }
                    _ => {
                        rows.base.get_or_insert_with(|| rows.plan.clone());
                        rows.plan.clone()
                    }
                }
            }
        };
        let copy = build::filter(narrowed(&copy, &needed).clone(), guard.into_iter().collect())?;
        self.names.spend(&copy)?;
        Ok(copy)
    }

    /// Gives the shared rows the values of earlier subqueries, if some are `needed`. Copies of the
    /// rows that have them would double with each subquery.
    fn extend_base(&self, rows: &mut Rows, needed: &[Column]) -> Result<()> {
        let (Some(base), Some(unjoined)) = (&mut rows.base, &mut rows.unjoined) else {
            return Ok(());
        };
        if unjoined.is_empty() || build::supplies(base, needed) {
            return Ok(());
        }
        self.names.spend_nodes(SHARED_LEVEL)?;
        let mut plan = base.clone();
        for (values, keys) in unjoined.drain(..) {
            plan = build::join_on(plan, values, JoinType::Left, keys, None)?;
        }
        *base = self.shared(plan, None)?;
        Ok(())
    }

    /// `plan` for each of the rows that pass `guard`, with the keys on which to join it back.
    pub(super) fn for_each_row(
        &self,
        plan: LogicalPlan,
        rows: &mut Rows,
        guard: Option<Expr>,
    ) -> Result<(LogicalPlan, Keys)> {
        let outer = build::columns_read(&build::free_columns(&plan));
        if !build::supplies(&rows.plan, &outer) {
            return Err(too_deep());
        }
        let reached = self.reached(rows, &outer, guard)?;
        let (plan, keys) = Domain::evaluate(*self, reached, outer, &plan)?;
        Ok((self.plan(plan)?, keys))
    }
}

/// The outer rows are read twice. Should the two readings differ, this fails rather than answer
/// NULL.
fn checked(found: Expr, value: Typed) -> Typed {
    let check = |values: &[Value], _: &Call| match values {
        [Value::Bool(true), value] => Ok(value.clone()),
        _ => Err(SqlError::new(
            SqlState::FEATURE_NOT_SUPPORTED,
            "the rows around a correlated subquery changed between two readings",
        )),
    };
    let ty = value.ty().clone();
    let call = Call::new(Notation::Internal("checked"), vec![Type::Bool, ty.clone()], ty, check);
    Typed::call(Call { takes_nulls: true, ..call }, vec![found, value.expr])
}

fn nesting(plan: &LogicalPlan) -> usize {
    let mut deepest = plan.inputs().into_iter().map(nesting).max().unwrap_or(0);
    let _ = plan.apply_subqueries(|subquery| {
        if let LogicalPlan::Subquery(inner) = subquery {
            deepest = deepest.max(1 + nesting(&inner.subquery));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    deepest
}

pub(super) fn only_column(plan: &LogicalPlan) -> Result<Typed> {
    let typed = |column: Expr| {
        Some(Typed::new(column.clone(), Type::from_arrow(&column.get_type(plan.schema()).ok()?)?))
    };
    build::columns_of(plan)
        .pop()
        .and_then(typed)
        .ok_or_else(|| SqlError::unsupported("this subquery on this engine"))
}

/// A subquery with no rows gathers to NULL, and stands for an empty array.
fn quantified(value: Expr, operator: Operator, all: bool, array: Typed) -> Result<Expr> {
    let symbol = if operator == Operator::NotEq { "<>".to_owned() } else { operator.to_string() };
    let call = functions::quantified(&symbol, all, array.ty().element().unwrap_or(&Type::Text))?;
    let or_empty = |values: &[Value], _: &Call| {
        Ok(values
            .first()
            .filter(|array| !array.is_null())
            .cloned()
            .unwrap_or(Value::Array(Vec::new())))
    };
    let filled = Call::new(
        Notation::Internal("or_empty"),
        vec![array.ty().clone()],
        array.ty().clone(),
        or_empty,
    );
    let filled = Call { takes_nulls: true, can_fail: false, ..filled };
    Ok(call.apply(vec![value, filled.apply(vec![array.expr])]))
}
