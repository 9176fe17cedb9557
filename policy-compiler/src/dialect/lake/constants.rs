//! Works out what reads no row. That gives it Postgres's very value, and lets it prune partitions.
//!
//! A constant that fails does so here, as it does when Postgres plans. On the engine it would fail
//! only if some row reached it, which could be a hidden one.

use datafusion_common::ScalarValue;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{BinaryExpr, Expr, LogicalPlan, lit};
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::value::{Type, Value, Zone};

use crate::dialect::runtime::RuntimeValues;

pub(crate) fn folded(plan: LogicalPlan, runtime_values: &RuntimeValues<'_>) -> Result<LogicalPlan> {
    let fold = |expr: Expr| {
        let filled = build::replace(expr, |node| Ok(runtime_values.value(node)))?;
        fold(filled)?.transform_up(|node| Ok(Transformed::yes(date_left_bare(node))))
    };
    Ok(plan.transform_up_with_subqueries(|node| node.map_expressions(fold))?.data)
}

fn is_constant(expr: &Expr) -> bool {
    !build::any_node(expr, &|node| {
        node.is_volatile_node()
            || build::subquery_of(node).is_some()
            || matches!(
                node,
                Expr::Column(_)
                    | Expr::OuterReferenceColumn(..)
                    | Expr::Alias(_)
                    | Expr::AggregateFunction(_)
                    | Expr::WindowFunction(_)
            )
    })
}

pub(super) fn fold(expr: Expr) -> Result<Expr> {
    build::replace(expr, |node| match node {
        Expr::Literal(..) => Ok(None),
        _ if is_constant(node) => {
            let value = lit(match Call::of(node) {
                Some((call, bounds)) if call.notation == Notation::Internal("series") => {
                    let spelled = functions::internal(Step::SpelledSeries, &call.arguments);
                    build::evaluate(&Call { zone: call.zone, ..spelled }.apply(bounds.to_vec()))?
                }
                _ => build::evaluate(node)?,
            });
            // Arrow holds `jsonb` as text, and the printer must know it from text.
            let is_jsonb = Call::of(node).is_some_and(|(call, _)| call.returns == Type::Jsonb);
            Ok(Some(if is_jsonb {
                functions::cast(&Type::Jsonb, &Type::Jsonb).apply(vec![value])
            } else {
                value
            }))
        }
        // An arm that cannot be reached is not worked out.
        Expr::Case(case) if case.expr.is_none() => {
            let mut arms = Vec::new();
            let mut otherwise = case.else_expr.as_deref();
            for (when, then) in &case.when_then_expr {
                match fold(when.as_ref().clone())? {
                    Expr::Literal(ScalarValue::Boolean(Some(true)), _) => {
                        otherwise = Some(then);
                        break;
                    }
                    Expr::Literal(..) => {}
                    when => arms.push((when, fold(then.as_ref().clone())?)),
                }
            }
            let otherwise = otherwise.cloned().map(fold).transpose()?;
            Ok(Some(if arms.is_empty() {
                otherwise.unwrap_or(lit(ScalarValue::Null))
            } else {
                build::case(arms, otherwise)
            }))
        }
        _ => Ok(None),
    })
}

/// `day::timestamp < '2026-01-01 00:00'` as `day < '2026-01-01'`, which cannot fail and so may
/// prune.
fn date_left_bare(node: Expr) -> Expr {
    let bare = || {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &node else { return None };
        let (call, [date]) = Call::of(left)? else { return None };
        if call.notation != Notation::Cast
            || call.arguments != [Type::Date]
            || call.zone != Zone::UTC
        {
            return None;
        }
        let Expr::Literal(scalar, _) = right.as_ref() else { return None };
        match Value::from_array(&scalar.to_array().ok()?, 0, &call.returns).ok()? {
            Value::Timestamp(moment) if moment.time() == chrono::NaiveTime::MIN => {
                let day = lit(Value::Date(moment.date()).to_scalar(&Type::Date).ok()?);
                Some(datafusion_expr::binary_expr(date.clone(), *op, day))
            }
            _ => None,
        }
    };
    bare().unwrap_or(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_too_long_to_write_out_is_refused() {
        let series = functions::internal(Step::Series, &[Type::Int8, Type::Int8, Type::Int8]);
        let up_to = |last: i64| fold(series.clone().apply(vec![lit(1_i64), lit(last), lit(1_i64)]));
        assert!(up_to(20_000).is_ok());
        assert_eq!(
            up_to(20_001).unwrap_err().state,
            pactgate_sql::error::SqlState::PROGRAM_LIMIT_EXCEEDED
        );
    }
}
