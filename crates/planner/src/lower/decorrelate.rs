//! Turns subqueries into joins, leaving DataFusion only scalar subqueries that read nothing
//! outside.
//!
//! DataFusion handles few correlated forms, and its `IN` forgets NULL outside `WHERE`. Here each
//! subquery that is no plain semi-join first becomes an aggregate with exactly one row. A
//! correlated one is then computed once for each distinct value that it reads from outside, and
//! joined back:
//!
//! ```text
//! Filter: x > (SELECT max(y) FROM b WHERE b.k < a.k)
//!   a
//! =>
//! Filter: x > max
//!   a LEFT JOIN (max(y) per distinct a.k) ON k
//! ```

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, Join, JoinType, LogicalPlan, lit};
use pactgate_sql::error::Result;

use super::copies::{is_steady, reads_round, round_read_twice};
use super::lateral;
use super::values::{Rows, correlated_in, only_column};
use crate::bind::Names;
use crate::build;

/// The plan for DataFusion.
pub fn decorrelate(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    Lowering { names, chosen: None }.plan(plan)
}

/// The plan for an engine that runs some subqueries itself, and cannot share rows. Each correlated
/// subquery or lateral item whose plan is `chosen` becomes a join, and any other is left whole.
///
/// The outer rows are copied with their column names, beneath a projection to fresh ones.
pub fn as_joins(
    plan: LogicalPlan,
    names: &Names,
    chosen: &dyn Fn(&LogicalPlan) -> bool,
) -> Result<LogicalPlan> {
    Lowering { names, chosen: Some(chosen) }.plan(plan)
}

type Choice<'a> = &'a dyn Fn(&LogicalPlan) -> bool;

#[derive(Clone, Copy)]
pub(super) struct Lowering<'a> {
    pub names: &'a Names,
    /// `None` for DataFusion, which must be rid of every correlated subquery.
    chosen: Option<Choice<'a>>,
}

impl Lowering<'_> {
    /// Whether the engine can compute rows once for several scans.
    pub(super) fn shares(&self) -> bool {
        self.chosen.is_none()
    }

    /// Whether the correlated `subquery` is to become a join with `rows`.
    pub(super) fn takes(&self, subquery: &LogicalPlan, rows: &LogicalPlan) -> bool {
        self.chosen.is_none_or(|chosen| {
            let is_random = |plan: &LogicalPlan| build::any_expr(plan, &Expr::is_volatile_node);
            let free = build::free_columns(subquery);
            build::supplies(rows, &build::columns_read(&free))
                && !is_random(subquery)
                && !is_random(rows)
                && chosen(subquery)
        })
    }

    pub(super) fn plan(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = lateral::with_filters_first(plan)?;
        if let LogicalPlan::Join(join) = &plan
            && let LogicalPlan::Subquery(item) = join.right.as_ref()
        {
            return self.lateral(join, &item.subquery);
        }
        let plan = plan.map_children(|input| Ok(Transformed::yes(self.plan(input)?)))?.data;
        self.node(plan)
    }

    /// A node whose inputs are already lowered.
    pub(super) fn node(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if !plan.expressions().iter().any(build::has_subquery) {
            return Ok(plan);
        }
        match plan {
            LogicalPlan::Filter(filter) => {
                self.filter(filter.input.as_ref().clone(), filter.predicate)
            }
            LogicalPlan::Projection(projection) => {
                let mut input = projection.input.as_ref().clone();
                if self.shares() && !is_steady(&input) {
                    // These rows may be held in memory, so the columns that nothing reads go first.
                    let read = build::among(&input, &build::columns_read(&projection.expr));
                    input = build::project(input, read)?;
                }
                let mut rows = Rows::new(input, &projection.expr);
                let mut exprs = Vec::new();
                for (expr, field) in projection.expr.into_iter().zip(projection.schema.fields()) {
                    exprs.push(self.expr(expr.unalias(), &mut rows)?.alias(field.name()));
                }
                build::project(rows.plan, exprs)
            }
            LogicalPlan::Join(join) if self.takes_condition(&join)? => self.outer_join(&join),
            // Elsewhere there is no single input to join to, so only an uncorrelated one will do.
            other => {
                let lowered = other.map_expressions(|expr| {
                    Ok(Transformed::yes(self.expr(expr, &mut Rows::new(build::one_row(), &[]))?))
                });
                Ok(lowered?.data)
            }
        }
    }

    fn filter(&self, input: LogicalPlan, predicate: Expr) -> Result<LogicalPlan> {
        let kept = build::columns_of(&input);
        let (input, conjuncts) = self.with_keys(input, split_conjunction_owned(predicate))?;
        let (nested, plain): (Vec<Expr>, Vec<Expr>) =
            conjuncts.into_iter().partition(build::has_subquery);
        let mut rows = Rows::new(build::filter(input, plain)?, &nested);
        for conjunct in nested {
            if let Some(passed) = self.joined_by_existence(&rows.plan, &conjunct)? {
                rows.plan = passed;
                continue;
            }
            match conjunct {
                Expr::InSubquery(within)
                    if self.shares()
                        && within.subquery.outer_ref_columns.is_empty()
                        && !build::has_subquery(&within.expr) =>
                {
                    let inner = self.plan(within.subquery.subquery.as_ref().clone())?;
                    let condition = (*within.expr).eq(only_column(&inner)?.expr);
                    rows.plan = build::join(rows.plan, inner, JoinType::LeftSemi, Some(condition))?;
                }
                other => {
                    let condition = self.expr(other, &mut rows)?;
                    rows.plan = build::filter(rows.plan, vec![condition])?;
                }
            }
        }
        build::project(rows.plan, kept)
    }

    /// Whether the join's condition has a correlated subquery that is to become a join.
    fn takes_condition(&self, join: &Join) -> Result<bool> {
        let correlated = correlated_in(join.filter.as_slice());
        if self.shares() || correlated.is_empty() {
            return Ok(!correlated.is_empty());
        }
        let sides = (join.left.as_ref().clone(), join.right.as_ref().clone());
        let pairs = build::join(sides.0, sides.1, JoinType::Inner, None)?;
        Ok(is_steady(&pairs)
            && !join.filter.as_ref().is_some_and(Expr::is_volatile)
            && correlated.iter().any(|subquery| self.takes(subquery, &pairs)))
    }

    /// An inner join first finds the distinct values for which the condition holds. The outer join
    /// then only looks them up:
    ///
    /// ```text
    /// a LEFT JOIN b ON test(a.x, b.y)
    /// =>
    /// a LEFT JOIN (b LEFT JOIN matches m ON b.y = m.y) ON a.x = m.x AND m.matched
    /// ```
    fn outer_join(&self, join: &Join) -> Result<LogicalPlan> {
        let condition = join.filter.clone().unwrap_or(lit(true));
        if reads_round(&join.left) || reads_round(&join.right) {
            return Err(round_read_twice());
        }
        if condition.is_volatile() {
            return Err(super::domain::random_in_subquery());
        }
        let left = self.steadied(join.left.as_ref().clone())?;
        let right = self.steadied(join.right.as_ref().clone())?;
        let pairs = build::join(left.clone(), right.clone(), JoinType::Inner, None)?;
        self.names.spend(&pairs)?;
        let read = build::columns_read(std::slice::from_ref(&condition));
        let matched = self.names.fresh("matched");
        let mut outputs = vec![lit(true).alias(&matched)];
        let mut keys_of = |side: &LogicalPlan| -> Result<Vec<(Expr, Expr)>> {
            let mut keys = Vec::new();
            for column in build::among(side, &read) {
                let name = self.names.fresh("key");
                let key = match self.as_text(&column, side.schema())? {
                    Some(form) => form.printed(column),
                    None => column,
                };
                outputs.push(key.clone().alias(&name));
                keys.push((key, build::column(&name)));
            }
            Ok(keys)
        };
        let left_keys = keys_of(&left)?;
        let right_keys = keys_of(&right)?;
        let matches = build::distinct(build::project(self.filter(pairs, condition)?, outputs)?)?;
        let marked =
            build::join_on(right, self.shared(matches, None)?, JoinType::Left, right_keys, None)?;
        let is_matched = Some(build::column(&matched));
        let joined = build::join_on(left, marked, join.join_type, left_keys, is_matched)?;
        build::project(joined, join.schema.columns().into_iter().map(Expr::Column).collect())
    }
}
