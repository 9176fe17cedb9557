//! On Trino, whatever can fail is tied to a token where it stands.
//!
//! ```text
//! WHERE day = $1 AND 1 / n > 0
//!     =>   (SELECT *, token AS t WHERE day = $1) WHERE CASE WHEN t THEN 1 / n > 0 END
//! SELECT 1 / n
//!     =>   SELECT CASE WHEN token THEN 1 / n END
//! ```
//!
//! Trino moves the other conditions past the token by itself. A fence around the view would not do:
//! from `id = 13 AND 1 / (id - 13) = 0` Trino infers a condition without columns, which would pass
//! any fence.

use datafusion_common::tree_node::Transformed;
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{BinaryExpr, Expr, Join, JoinType, LogicalPlan, Operator};
use pactgate_planner::bind::Names;
use pactgate_planner::build;
use pactgate_sql::error::Result;

use super::Trino;
use crate::dialect::lake::barrier::{can_fail, is_sealed, token, view_of};
use crate::dialect::lake::dialect::Barrier;

impl Barrier for Trino {
    fn token(&self) -> &'static str {
        "(random() < 2)"
    }

    fn around_views(&self, query: LogicalPlan) -> Result<LogicalPlan> {
        guarded(query)
    }

    fn within_view(&self, view: LogicalPlan) -> Result<LogicalPlan> {
        guarded(view)
    }
}

fn guarded(plan: LogicalPlan) -> Result<LogicalPlan> {
    let names = Names::apart();
    let guarded = plan.transform_up_with_subqueries(|node| {
        let columns = build::columns_of(&node);
        Ok(Transformed::yes(match &node {
            LogicalPlan::Projection(projection) => {
                let sealed = view_of(&projection.input).is_some_and(is_sealed);
                let output = |(expr, column): (&Expr, &Expr)| match sealed || can_fail(expr) {
                    true => tied(token(), expr.clone().unalias())
                        .alias(column.schema_name().to_string()),
                    false => expr.clone(),
                };
                build::project(
                    projection.input.as_ref().clone(),
                    projection.expr.iter().zip(&columns).map(output).collect(),
                )?
            }
            LogicalPlan::Filter(filter) if can_fail(&filter.predicate) => build::project(
                filtered(filter.input.as_ref().clone(), filter.predicate.clone(), &names)?,
                columns,
            )?,
            LogicalPlan::Join(join) if join.filter.as_ref().is_some_and(can_fail) => {
                build::project(joined(join, &names)?, columns)?
            }
            _ => node,
        }))
    });
    Ok(guarded?.data)
}

fn tied(token: Expr, expr: Expr) -> Expr {
    build::case(vec![(token, expr)], None)
}

fn supplies(plan: &LogicalPlan, expr: &Expr) -> bool {
    expr.any_column_refs()
        && !expr.contains_outer()
        && !build::has_subquery(expr)
        && expr.column_refs().iter().all(|column| plan.schema().has_column(column))
}

fn with_token(plan: &mut LogicalPlan, names: &Names) -> Result<Expr> {
    let name = names.fresh("token");
    *plan = build::extend(std::mem::take(plan), vec![token().alias(&name)])?;
    Ok(build::column(&name))
}

/// Computes `key` on the lowest input of inner joins that has its columns, and gives its column.
fn with_key(plan: &mut LogicalPlan, key: Expr, names: &Names) -> Result<Expr> {
    if !can_fail(&key) {
        return Ok(key);
    }
    match plan.clone() {
        LogicalPlan::Join(join)
            if join.join_type == JoinType::Inner
                && !matches!(*join.right, LogicalPlan::Subquery(_))
                && (supplies(&join.left, &key) || supplies(&join.right, &key)) =>
        {
            let mut left = join.left.as_ref().clone();
            let mut right = join.right.as_ref().clone();
            let side = if supplies(&left, &key) { &mut left } else { &mut right };
            let column = with_key(side, key, names)?;
            *plan = build::join(left, right, JoinType::Inner, join.filter)?;
            Ok(column)
        }
        input => {
            let name = names.fresh("tied key");
            *plan = build::extend(input, vec![tied(token(), key).alias(&name)])?;
            Ok(build::column(&name))
        }
    }
}

fn sides(conjunct: &Expr) -> Option<[&Expr; 2]> {
    match conjunct {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => Some([left, right]),
        _ => None,
    }
}

/// Whether each side of an equality reads one input of some inner join.
fn joins_on(plan: &LogicalPlan, [one, other]: [&Expr; 2]) -> bool {
    let LogicalPlan::Join(join) = plan else { return false };
    let inputs = [(&join.left, &join.right), (&join.right, &join.left)];
    join.join_type == JoinType::Inner
        && !matches!(*join.right, LogicalPlan::Subquery(_))
        && inputs
            .iter()
            .any(|(a, b)| supplies(a, one) && supplies(b, other) || joins_on(a, [one, other]))
}

fn filtered(mut input: LogicalPlan, predicate: Expr, names: &Names) -> Result<LogicalPlan> {
    let mut safe = Vec::new();
    let mut risky = Vec::new();
    for conjunct in split_conjunction_owned(predicate) {
        match sides(&conjunct) {
            _ if !can_fail(&conjunct) => safe.push(conjunct),
            // Under a token it would no longer be a join's key.
            Some([one, other]) if joins_on(&input, [one, other]) => {
                let one = with_key(&mut input, one.clone(), names)?;
                safe.push(one.eq(with_key(&mut input, other.clone(), names)?));
            }
            _ => risky.push(conjunct),
        }
    }
    let mut plan = build::filter(input, safe)?;
    if risky.is_empty() {
        return Ok(plan);
    }
    let mut tie = with_token(&mut plan, names)?;
    // A correlated condition gets a second token. Without it, an equality lets Trino restate the
    // condition over the subquery's own rows, and try it on them all.
    if risky.iter().any(Expr::contains_outer) {
        tie = tie.and(token());
    }
    build::filter(plan, vec![tied(tie, build::all_of(risky))])
}

/// An outer join can become an inner one, and then be reordered, so both sides get a token.
fn joined(join: &Join, names: &Names) -> Result<LogicalPlan> {
    let mut left = join.left.as_ref().clone();
    let mut right = join.right.as_ref().clone();
    let is_lateral = matches!(right, LogicalPlan::Subquery(_));
    let mut conjuncts = Vec::new();
    let mut risky = Vec::new();
    for conjunct in join.filter.clone().into_iter().flat_map(split_conjunction_owned) {
        let pair = sides(&conjunct)
            .filter(|_| !is_lateral)
            .into_iter()
            .flat_map(|[a, b]| [[a, b], [b, a]]);
        match pair.clone().find(|[one, other]| supplies(&left, one) && supplies(&right, other)) {
            _ if !can_fail(&conjunct) => conjuncts.push(conjunct.clone()),
            Some([one, other]) => {
                let one = with_key(&mut left, one.clone(), names)?;
                conjuncts.push(one.eq(with_key(&mut right, other.clone(), names)?));
            }
            None => risky.push(conjunct.clone()),
        }
    }
    if !risky.is_empty() {
        let mut tokens = with_token(&mut left, names)?;
        if !is_lateral {
            tokens = tokens.and(with_token(&mut right, names)?);
        }
        conjuncts.push(tied(tokens, build::all_of(risky)));
    }
    build::join(left, right, join.join_type, Some(build::all_of(conjuncts)))
}
