//! Whether the values in some row could make an expression raise an error.

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::Type;

use crate::build::{any_expr, any_node, is_constant};
use crate::udf::Udf;

/// The longest pattern that is taken not to exhaust the stack of whatever matches it.
const LONGEST_PATTERN: usize = 200;

pub fn can_fail(expr: &Expr) -> bool {
    any_node(expr, &node_can_fail)
}

pub fn node_can_fail(node: &Expr) -> bool {
    match node {
        Expr::ScalarFunction(_) => Call::of(node).is_none_or(|(call, arguments)| {
            // A constant that fails does so for every row alike. An engine's own function may be
            // put off until a row needs it, whatever its arguments.
            matches!(call.notation, Notation::Engine(_))
                || call.can_fail && !arguments.iter().all(is_constant) && !is_tamed(call, arguments)
        }),
        Expr::ScalarSubquery(subquery) => {
            !subquery.outer_ref_columns.is_empty() && !has_one_row(&subquery.subquery)
        }
        _ => false,
    }
}

/// Whether running this one node could raise an error or give another value each time. Unlike
/// [`node_can_fail`] it counts a call that fails for every row alike, since no row may reach it.
pub fn may_raise(node: &Expr) -> bool {
    let by_constant = Call::of(node).is_some_and(|(call, arguments)| {
        let is_like = matches!(call.notation, Notation::Operator("~~" | "!~~" | "~~*" | "!~~*"));
        call.can_fail && !(is_like && is_tamed(call, arguments))
    });
    by_constant || node_can_fail(node) || node.is_volatile_node()
}

/// Wider than [`can_fail`]: whether the plan has any call that could raise an error at all.
pub fn could_raise(plan: &LogicalPlan) -> bool {
    any_expr(plan, &|node| {
        matches!(node, Expr::ScalarSubquery(_))
            || Call::of(node).is_some_and(|(call, _)| call.can_fail)
    })
}

/// Whether the condition of some filter in the plan passes `test`.
pub fn any_filter(plan: &LogicalPlan, test: &dyn Fn(&Expr) -> bool) -> bool {
    matches!(plan, LogicalPlan::Filter(filter) if test(&filter.predicate))
        || plan.inputs().into_iter().any(|input| any_filter(input, test))
}

/// Whether `LIKE` cannot fail with this pattern: only an escape can be malformed.
pub fn is_plain_pattern(pattern: &str) -> bool {
    pattern.len() <= LONGEST_PATTERN && !pattern.ends_with('\\')
}

/// Calls that fail only through an argument which here is a harmless constant.
fn is_tamed(call: &Call, arguments: &[Expr]) -> bool {
    let text = |expr: &Expr| match expr {
        Expr::Literal(ScalarValue::Utf8(Some(text)), _) => Some(text.clone()),
        _ => None,
    };
    match (&call.notation, arguments) {
        (Notation::Operator("~~" | "!~~" | "~~*" | "!~~*"), [_, pattern]) => {
            text(pattern).is_some_and(|pattern| is_plain_pattern(&pattern))
        }
        (Notation::Operator("~" | "!~" | "~*" | "!~*"), [_, pattern]) => text(pattern).is_some(),
        (Notation::Operator("/" | "%"), [_, Expr::Literal(divisor, _)]) => {
            call.returns.is_integer()
                && divisor.to_string().parse::<u64>().is_ok_and(|divisor| divisor > 0)
        }
        (Notation::Function("extract" | "date_part"), [unit, _]) => text(unit).is_some(),
        (Notation::Cast, [_]) => {
            call.returns == Type::Date
                && matches!(call.arguments.as_slice(), [Type::Timestamp | Type::TimestampTz])
        }
        _ => false,
    }
}

pub fn has_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => has_one_row(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
        _ => false,
    }
}
