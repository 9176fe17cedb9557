//! Conditions in the forms that a scan or a join can take. Each gives the same value, NULL too.
//!
//! ```text
//! day::timestamp < '2026-01-01 12:00'   =>   day <= '2026-01-01'
//! size::bigint = 7::bigint              =>   size = 7
//! team = ANY ('{red,blue}')             =>   team IN ('red', 'blue')
//! (a AND b) OR (a AND c)                =>   a AND (b OR c)
//! ```

use datafusion_common::ScalarValue;
use datafusion_common::arrow::array::Array;
use datafusion_expr::utils::{split_binary, split_conjunction};
use datafusion_expr::{BinaryExpr, Expr, LogicalPlan, Operator, binary_expr, lit};
use pactgate_sql::functions::{self, Call, Notation};
use pactgate_sql::value::{Digits, Type, Zone};

use crate::build;
use crate::failure::may_raise;
use crate::udf::Udf;

const MICROS_A_DAY: i64 = 86_400_000_000;

/// The longest array that becomes a list, each item of which costs time to plan.
const LONGEST_LIST: usize = 256;

/// How many conjuncts of an `OR`'s first arm are sought in the others.
const MOST_SHARED: usize = 32;

/// A comparison with a literal, without the cast or the call that keeps it from a scan. Any other
/// node stays as it is.
pub fn plainest(node: Expr) -> Expr {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let plain = match &node {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
            right,
        }) => narrowed(left, *op, right).or_else(|| narrowed(right, op.swap()?, left)),
        other => as_list(other),
    };
    plain.unwrap_or(node)
}

/// `= ANY` of a constant array. An empty one stays, since it gives false even for NULL.
fn as_list(node: &Expr) -> Option<Expr> {
    let (call, [value, Expr::Literal(ScalarValue::List(array), _)]) = Call::of(node)? else {
        return None;
    };
    let is_plain = matches!(
        call.arguments.first()?,
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Text | Type::Date
    );
    if !is_plain || call.notation != (Notation::Quantified { symbol: "=", all: false }) {
        return None;
    }
    let items = array.iter().next()?.filter(|items| (1..=LONGEST_LIST).contains(&items.len()))?;
    let item = |at| ScalarValue::try_from_array(items.as_ref(), at).ok().map(lit);
    Some(value.clone().in_list((0..items.len()).map(item).collect::<Option<_>>()?, false))
}

fn narrowed(widened: &Expr, operator: Operator, literal: &Expr) -> Option<Expr> {
    let (cast, [value]) = Call::of(widened)? else { return None };
    let (Notation::Cast, [from]) = (&cast.notation, cast.arguments.as_slice()) else { return None };
    let literal = literal.as_literal()?;
    let (operator, bound) = match (from, &cast.returns) {
        (Type::Date, Type::Timestamp) => as_day(operator, literal)?,
        (Type::Date, Type::TimestampTz) if cast.zone == Zone::UTC => as_day(operator, literal)?,
        (from, to) if !cast.can_fail && keeps_digits(from, to) => {
            let narrowing = functions::cast(to, from).apply(vec![lit(literal.clone())]);
            let bound = build::evaluate(&narrowing).ok()?;
            let back = build::evaluate(&cast.clone().apply(vec![lit(bound.clone())])).ok()?;
            (back == *literal).then_some((operator, bound))?
        }
        _ => return None,
    };
    Some(binary_expr(value.clone(), operator, lit(bound)))
}

/// The comparison of days that a comparison of midnights with `moment` comes to.
fn as_day(operator: Operator, moment: &ScalarValue) -> Option<(Operator, ScalarValue)> {
    let ScalarValue::TimestampMicrosecond(Some(micros), _) = moment else { return None };
    let operator = match operator {
        _ if micros % MICROS_A_DAY == 0 => operator,
        Operator::Lt | Operator::LtEq => Operator::LtEq,
        Operator::Gt | Operator::GtEq => Operator::Gt,
        _ => return None,
    };
    let day = i32::try_from(micros.div_euclid(MICROS_A_DAY)).ok()?;
    Some((operator, ScalarValue::Date32(Some(day))))
}

/// Whether both are exact numbers, and `to` has room for each digit of `from`.
fn keeps_digits(from: &Type, to: &Type) -> bool {
    const FREE: Digits = Digits { precision: 76, scale: 36 };
    let whole = |digits: Digits| digits.precision.saturating_sub(digits.scale);
    let to = if *to == Type::Numeric(None) { Some(FREE) } else { to.digits() };
    from.digits()
        .zip(to)
        .is_some_and(|(from, to)| from.scale <= to.scale && whole(from) <= whole(to))
}

/// One node, with the conjuncts that all arms of an `OR` in its filter share taken out of them.
pub fn with_shared_conjuncts(node: LogicalPlan) -> LogicalPlan {
    let LogicalPlan::Filter(mut filter) = node else { return node };
    let conjuncts = split_conjunction(&filter.predicate);
    let forms: Vec<Option<Expr>> = conjuncts.iter().copied().map(factored).collect();
    if forms.iter().any(Option::is_some) {
        let chosen = forms.into_iter().zip(conjuncts);
        let chosen = chosen.map(|(form, conjunct)| form.unwrap_or_else(|| conjunct.clone()));
        filter.predicate = build::all_of(chosen.collect());
    }
    LogicalPlan::Filter(filter)
}

/// `None` if the arms share nothing, or if the order of their parts could matter.
fn factored(condition: &Expr) -> Option<Expr> {
    let arms = split_binary(condition, Operator::Or);
    if arms.len() < 2 || build::any_node(condition, &may_raise) {
        return None;
    }
    let arms: Vec<Vec<&Expr>> = arms.into_iter().map(split_conjunction).collect();
    let candidates = arms.first()?.iter().copied().take(MOST_SHARED);
    let shared: Vec<&Expr> =
        candidates.filter(|part| arms.iter().all(|arm| arm.contains(part))).collect();
    if shared.is_empty() {
        return None;
    }
    let mut rests: Vec<Vec<Expr>> = Vec::new();
    for arm in &arms {
        rests.push(arm.iter().copied().filter(|part| !shared.contains(part)).cloned().collect());
    }
    let mut conjuncts: Vec<Expr> = shared.into_iter().cloned().collect();
    // An arm with nothing else makes the rest true.
    if !rests.iter().any(Vec::is_empty) {
        conjuncts.push(build::any_of(rests.into_iter().map(build::all_of).collect()));
    }
    Some(build::all_of(conjuncts))
}
