//! Answers the catalog's functions of columns whose values the plan itself lists.
//!
//! ```text
//! SELECT name_of(t) FROM (SELECT 1700 AS t FROM orders)
//!     =>   SELECT CASE WHEN t IS NULL THEN NULL WHEN t IS NOT NULL THEN 'numeric' END FROM ...
//! ```
//!
//! Only the proxy can run them. It sees constants and the catalog's rows, and never a dataset's.

use datafusion_common::tree_node::Transformed;
use datafusion_common::{Column, ScalarValue};
use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::stop;

use super::constants::fold;

/// The most answers that one call is replaced with.
const MAX_ANSWERS: usize = 256;

/// A condition on some columns, and the value that each then has.
type Choice = (Vec<Expr>, Vec<(Column, Expr)>);

pub(super) fn looks_up(node: &Expr) -> bool {
    Call::of(node).is_some_and(|(call, _)| call.lookup.is_some())
}

/// The plan's constants must be folded. A call that is left is refused when it is printed.
pub(super) fn answered(plan: LogicalPlan) -> Result<LogicalPlan> {
    let answered = plan.transform_up_with_subqueries(|node| {
        if !node.expressions().iter().any(|expr| build::any_node(expr, &looks_up)) {
            return Ok(Transformed::no(node));
        }
        let inputs: Vec<LogicalPlan> = node.inputs().into_iter().cloned().collect();
        node.map_expressions(|expr| {
            let answer = |part: &Expr| match looks_up(part) {
                true => answers(part, &inputs),
                false => Ok(None),
            };
            Ok(Transformed::yes(build::replace(expr, answer)?))
        })
    });
    Ok(answered?.data)
}

/// A `CASE` with the call's answer for whatever its columns can hold.
fn answers(call: &Expr, inputs: &[LogicalPlan]) -> Result<Option<Expr>> {
    if call.is_volatile() || call.contains_outer() || build::has_subquery(call) {
        return Ok(None);
    }
    let Some(choices) = choices(call, inputs) else { return Ok(None) };
    let mut arms = Vec::new();
    for (tests, values) in choices {
        stop::check()?;
        let filled = build::replace(call.clone(), |part| {
            let known = values.iter().find(|(column, _)| part.try_as_col() == Some(column));
            Ok(known.map(|(_, value)| value.clone()))
        })?;
        // No row may have these values, so the error is not the query's.
        let Ok(answer) = fold(filled) else { return Ok(None) };
        arms.push((build::all_of(tests), answer));
    }
    Ok(Some(build::case(arms, None)))
}

/// Each way to give values to the columns of `call`, if they are few.
fn choices(call: &Expr, inputs: &[LogicalPlan]) -> Option<Vec<Choice>> {
    let mut choices = vec![Choice::default()];
    for column in build::columns_read(std::slice::from_ref(call)) {
        let input = inputs.iter().find(|input| input.schema().has_column(&column))?;
        let at = input.schema().maybe_index_of_column(&column)?;
        let ty = input.schema().fields().get(at)?.data_type();
        let mut values = Vec::new();
        gather_column(input, &column, &mut values)?;
        let is_single = values.len() == 1;
        if choices.len() * (values.len() + 1) > MAX_ANSWERS
            || !is_single && (ty.is_nested() || ty.is_floating())
        {
            return None;
        }
        let read = || Expr::Column(column.clone());
        // An outer join can make any column NULL.
        let mut cases = vec![(read().is_null(), lit(ScalarValue::try_from(ty).ok()?))];
        for value in values {
            let test = if is_single { read().is_not_null() } else { read().eq(lit(value.clone())) };
            cases.push((test, lit(value)));
        }
        for earlier in std::mem::take(&mut choices) {
            for (test, value) in &cases {
                let (mut tests, mut known) = earlier.clone();
                tests.push(test.clone());
                known.push((column.clone(), value.clone()));
                choices.push((tests, known));
            }
        }
    }
    Some(choices)
}

/// Adds the values other than NULL that a column of `plan` can hold. `None` if they are not known.
fn gather_column(plan: &LogicalPlan, column: &Column, found: &mut Vec<ScalarValue>) -> Option<()> {
    let at = plan.schema().maybe_index_of_column(column)?;
    let mut computed = |expr: &Expr, input: &LogicalPlan| match expr.clone().unalias() {
        Expr::Column(source) => gather_column(input, &source, found),
        other => gather(&other, found),
    };
    match plan {
        LogicalPlan::Projection(projection) => {
            computed(projection.expr.get(at)?, projection.input.as_ref())
        }
        LogicalPlan::Aggregate(aggregate) => {
            computed(aggregate.group_expr.get(at)?, aggregate.input.as_ref())
        }
        LogicalPlan::Values(rows) => {
            rows.values.iter().try_for_each(|row| gather(row.get(at)?, found))
        }
        LogicalPlan::Union(union) => union
            .inputs
            .iter()
            .try_for_each(|input| computed(build::columns_of(input).get(at)?, input.as_ref())),
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Join(_) => {
            let input =
                plan.inputs().into_iter().find(|input| input.schema().has_column(column))?;
            computed(&Expr::Column(column.clone()), input)
        }
        _ => None,
    }
}

/// The same for a constant, or a `CASE` that picks among constants.
fn gather(expr: &Expr, found: &mut Vec<ScalarValue>) -> Option<()> {
    match expr {
        Expr::Literal(value, _) => {
            if !value.is_null() && !found.contains(value) {
                found.push(value.clone());
            }
            (found.len() < MAX_ANSWERS).then_some(())
        }
        Expr::Case(case) => {
            let arms = case.when_then_expr.iter().map(|(_, then)| then);
            arms.chain(&case.else_expr).try_for_each(|arm| gather(arm, found))
        }
        _ => None,
    }
}
