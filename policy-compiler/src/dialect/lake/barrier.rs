//! Keeps a hidden row from making a query fail.
//!
//! Both engines move predicates towards their scans, ahead of a view's own filter. Neither moves
//! anything that it takes to be random, so each barrier is built from a [`token`]: a condition that
//! is always true, though the engine cannot know it. No barrier limits rows or gathers them on one
//! node, and a query in which nothing can fail gets none.
//!
//! This file judges what can fail. Each engine's own `barrier` places the tokens.

use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_planner::udf::Udf;
use pactgate_planner::{build, failure};
use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::dialect::LakeDialect;
use super::types::FREE;
use crate::view::{Scanned, View};

pub(super) const TOKEN: &str = "token";

pub(super) fn token() -> Expr {
    let call =
        Call::new(Notation::Internal(TOKEN), Vec::new(), Type::Bool, |_, _| Ok(Value::Bool(true)));
    Call { volatile: true, can_fail: false, ..call }.apply(Vec::new())
}

/// What runs is the translation, which can fail where Postgres cannot: an engine caps the length of
/// a concatenation, say. So few calls are taken to be safe.
fn node_can_fail(node: &Expr) -> bool {
    failure::node_can_fail(node)
        || Call::of(node).is_some_and(|(call, arguments)| !is_harmless(call, arguments))
}

fn is_harmless(call: &Call, arguments: &[Expr]) -> bool {
    let on_numbers = call.arguments.iter().chain([&call.returns]).all(Type::is_number);
    match (&call.notation, arguments) {
        (Notation::Mask(_) | Notation::Fields(_) | Notation::Internal(TOKEN), _) => true,
        // Only what the one printed is given to the other.
        (Notation::Internal("float_as_text" | "text_as_float"), _) => true,
        (Notation::Function("lower" | "upper" | "length" | "starts_with"), _) => true,
        (Notation::Operator("~~" | "!~~" | "~~*" | "!~~*"), _) => true,
        (Notation::Quantified { symbol, .. }, [_, Expr::Literal(..)]) => !symbol.contains('~'),
        (Notation::Keyword("coalesce" | "nullif"), _) => true,
        (Notation::Cast, [Expr::Literal(..)]) => true,
        (Notation::Cast | Notation::Operator(_) | Notation::Internal("sort_key"), _) => {
            on_numbers && !narrows(call)
        }
        _ => false,
    }
}

/// Whether it turns a wide number into a `numeric` without fixed digits, which holds less here.
fn narrows(call: &Call) -> bool {
    let wide = |ty: &Type| {
        ty.digits()
            .is_some_and(|digits| digits.precision - digits.scale > FREE.precision - FREE.scale)
    };
    call.returns == Type::Numeric(None) && call.arguments.iter().any(wide)
}

pub(super) fn can_fail(expr: &Expr) -> bool {
    build::any_node(expr, &node_can_fail)
}

/// Whether a client's condition could choose the rows on which a filter that can fail is tried.
pub(super) fn is_sealed(view: &View) -> bool {
    // A rule's author is trusted, so only a narrowed number is added to what can fail in Postgres.
    let is_narrowing = |node: &Expr| Call::of(node).is_some_and(|(call, _)| narrows(call));
    view.sealed || failure::any_filter(&view.plan, &|filter| build::any_node(filter, &is_narrowing))
}

pub(super) fn view_of(plan: &LogicalPlan) -> Option<&View> {
    let LogicalPlan::TableScan(scan) = plan else { return None };
    match Scanned::of(scan)? {
        Scanned::View(view) => Some(view),
        _ => None,
    }
}

/// Protects the views that a client's query reads. Where an engine copies conditions across joins,
/// the same tokens keep one that can fail off the rows that it was not written for.
pub(super) fn around_views(plan: LogicalPlan, dialect: &dyn LakeDialect) -> Result<LogicalPlan> {
    let mut hides = false;
    let mut fails = false;
    let mut joins = false;
    plan.apply_with_subqueries(|node| {
        fails |= node.expressions().iter().any(can_fail);
        joins |= matches!(node, LogicalPlan::Join(_) | LogicalPlan::Subquery(_));
        if let Some(view) = view_of(node).filter(|view| view.filtered) {
            hides = true;
            fails |= view.sealed || build::any_expr(&view.plan, &node_can_fail);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let copies = joins && dialect.quirks().copies_conditions;
    if (hides || copies) && fails { dialect.around_views(plan) } else { Ok(plan) }
}
