//! Turns subqueries into joins, leaving DataFusion only scalar subqueries that read nothing
//! outside.
//!
//! DataFusion handles few correlated forms, and its `IN` forgets NULL outside `WHERE`. Here every
//! subquery first becomes an aggregate with exactly one row. A correlated one is then computed once
//! for each distinct value that it reads from outside, and joined back:
//!
//! ```text
//! Filter: x > (SELECT max(y) FROM b WHERE b.k < a.k)
//!   a
//! =>
//! Filter: x > max
//!   a LEFT JOIN (max(y) per distinct a.k) ON k
//! ```

use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::expr::SetQuantifier;
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, ExprSchemable, JoinType, LogicalPlan, Operator, lit};
use datafusion_functions_aggregate::expr_fn::{array_agg, count};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::value::{Type, Value};

use super::domain::Domain;
use crate::bind::{Names, Typed};
use crate::build;
use crate::failure::has_one_row;
use crate::udf::Udf;

pub fn decorrelate(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    Decorrelator { names }.plan(plan)
}

struct Decorrelator<'a> {
    names: &'a Names,
}

impl Decorrelator<'_> {
    fn plan(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if let LogicalPlan::Join(join) = &plan
            && let LogicalPlan::Subquery(lateral) = join.right.as_ref()
        {
            return self.lateral(join, &lateral.subquery);
        }
        let plan = plan.map_children(|input| Ok(Transformed::yes(self.plan(input)?)))?.data;
        if !plan.expressions().iter().any(build::has_subquery) {
            return Ok(plan);
        }
        match plan {
            LogicalPlan::Filter(filter) => {
                self.filter(filter.input.as_ref().clone(), filter.predicate)
            }
            LogicalPlan::Projection(projection) => {
                let mut input = projection.input.as_ref().clone();
                let mut exprs = Vec::new();
                for (expr, field) in projection.expr.into_iter().zip(projection.schema.fields()) {
                    exprs.push(self.expr(expr.unalias(), &mut input)?.alias(field.name()));
                }
                build::project(input, exprs)
            }
            // Elsewhere there is no single input to join to, so only an uncorrelated one will do.
            other => Ok(other
                .map_expressions(|expr| {
                    Ok(Transformed::yes(self.expr(expr, &mut build::one_row())?))
                })?
                .data),
        }
    }

    fn filter(&self, input: LogicalPlan, predicate: Expr) -> Result<LogicalPlan> {
        let kept = build::columns_of(&input);
        let (nested, plain): (Vec<Expr>, Vec<Expr>) =
            split_conjunction_owned(predicate).into_iter().partition(build::has_subquery);
        let mut plan = build::filter(input, plain)?;
        // The domain of each subquery comes from the rows before any of them, so copies do not
        // nest.
        let rows = plan.clone();
        for conjunct in nested {
            plan = match conjunct {
                Expr::InSubquery(within)
                    if within.subquery.outer_ref_columns.is_empty()
                        && !build::has_subquery(&within.expr) =>
                {
                    let inner = self.plan(within.subquery.subquery.as_ref().clone())?;
                    let condition = (*within.expr).eq(only_column(&inner)?.expr);
                    build::join(plan, inner, JoinType::LeftSemi, Some(condition))?
                }
                other => {
                    let condition = self.joined(other, &mut plan, &rows)?;
                    build::filter(plan, vec![condition])?
                }
            };
        }
        build::project(plan, kept)
    }

    fn expr(&self, expr: Expr, input: &mut LogicalPlan) -> Result<Expr> {
        let mut rows = &*input;
        while let LogicalPlan::Join(join) = rows
            && join.right.schema().fields().iter().any(|field| field.name().starts_with(FOUND))
        {
            rows = &join.left;
        }
        let rows = rows.clone();
        self.joined(expr, input, &rows)
    }

    /// `expr` without correlated subqueries, whose values are joined to `input` instead.
    fn joined(&self, expr: Expr, input: &mut LogicalPlan, rows: &LogicalPlan) -> Result<Expr> {
        let rewritten = expr.transform_up(|node| {
            let Some(subquery) = build::subquery_of(&node) else {
                return Ok(Transformed::no(node));
            };
            let plan = subquery.subquery.as_ref().clone();
            let mut value_of = |plan, call: Expr, ty| self.single(plan, call, ty, input, rows);
            let mut gathered = |plan: LogicalPlan| -> Result<Typed> {
                let column = only_column(&plan)?;
                if column.ty().element().is_some() {
                    return Err(SqlError::unsupported("this subquery of arrays on this engine"));
                }
                let ty = Type::array_of(column.ty().clone());
                Ok(Typed::new(value_of(plan, array_agg(column.expr), ty.clone())?, ty))
            };
            Ok(Transformed::yes(match node {
                Expr::InSubquery(test) => {
                    quantified(*test.expr, Operator::Eq, false, gathered(plan)?)?
                }
                Expr::SetComparison(test) => quantified(
                    *test.expr,
                    test.op,
                    test.quantifier == SetQuantifier::All,
                    gathered(plan)?,
                )?,
                Expr::Exists(_) => value_of(plan, count(lit(true)), Type::Int8)?.gt(lit(0_i64)),
                _ if has_one_row(&plan) => {
                    let ty = only_column(&plan)?.ty().clone();
                    self.value(plan, ty, input, rows)?
                }
                _ => {
                    let array = gathered(plan)?;
                    functions::internal(Step::Only, &[array.ty().clone()]).apply(vec![array.expr])
                }
            }))
        });
        Ok(rewritten?.data)
    }

    fn single(
        &self,
        plan: LogicalPlan,
        call: Expr,
        ty: Type,
        input: &mut LogicalPlan,
        rows: &LogicalPlan,
    ) -> Result<Expr> {
        let plan = build::aggregate(plan, Vec::new(), vec![call.alias(self.names.fresh("value"))])?;
        self.value(plan, ty, input, rows)
    }

    /// The value of a plan that has exactly one row and one column.
    fn value(
        &self,
        plan: LogicalPlan,
        ty: Type,
        input: &mut LogicalPlan,
        rows: &LogicalPlan,
    ) -> Result<Expr> {
        if build::free_columns(&plan).is_empty() {
            let plan = self.plan(plan)?;
            if nesting(&plan) >= MAX_NESTING {
                return Err(SqlError::new(
                    SqlState::STATEMENT_TOO_COMPLEX,
                    "subqueries are nested too deep for this engine",
                ));
            }
            return Ok(Expr::ScalarSubquery(build::subquery(plan)));
        }
        let value = self.names.fresh("value");
        let found = self.names.fresh(FOUND);
        let column = only_column(&plan)?.expr;
        let plan = build::project(plan, vec![column.alias(&value), lit(true).alias(&found)])?;
        let (plan, keys) = Domain::evaluate(rows, plan, self.names)?;
        *input =
            build::join_on(std::mem::take(input), self.plan(plan)?, JoinType::Left, keys, None)?;
        // The outer rows are read twice. Should the two readings differ, fail rather than answer
        // NULL.
        let checked = |values: &[Value], _: &Call| match values {
            [Value::Bool(true), value] => Ok(value.clone()),
            _ => Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "the rows around a correlated subquery changed between two readings",
            )
            .with_hint("Give any LIMIT beneath it an order without ties.")),
        };
        let call =
            Call::new(Notation::Internal("checked"), vec![Type::Bool, ty.clone()], ty, checked);
        Ok(Call { takes_nulls: true, ..call }
            .apply(vec![build::column(&found), build::column(&value)]))
    }

    fn lateral(&self, join: &datafusion_expr::Join, right: &LogicalPlan) -> Result<LogicalPlan> {
        let left = self.plan(join.left.as_ref().clone())?;
        let unsteady = build::any_expr(&left, &Expr::is_volatile_node)
            || left.exists(|node| Ok(matches!(node, LogicalPlan::Limit(_))))?;
        if unsteady || !matches!(join.join_type, JoinType::Inner | JoinType::Left) {
            return Err(SqlError::unsupported(
                "LATERAL after LIMIT, random() or a right join on this engine",
            ));
        }
        let (right, keys) = Domain::evaluate(&left, right.clone(), self.names)?;
        let condition =
            join.filter.clone().map(|on| self.expr(on, &mut build::one_row())).transpose()?;
        let joined = build::join_on(left, self.plan(right)?, join.join_type, keys, condition)?;
        build::project(joined, join.schema.columns().into_iter().map(Expr::Column).collect())
    }
}

/// The most levels of subqueries. DataFusion's time to plan doubles with each.
const MAX_NESTING: usize = 8;

/// Names the column that marks the rows of a subquery's values.
const FOUND: &str = "pactgate.found";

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

fn only_column(plan: &LogicalPlan) -> Result<Typed> {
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
    Ok(call.apply(vec![value, Call { takes_nulls: true, ..filled }.apply(vec![array.expr])]))
}
