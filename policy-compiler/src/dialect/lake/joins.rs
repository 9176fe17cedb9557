//! Prints joins, and the keys on which the planner lets NULL match NULL.

use datafusion_common::ScalarValue;
use datafusion_expr::{BinaryExpr, Expr, Join, JoinType, LogicalPlan, Operator};
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::Type;

use super::fragment::{Fragment, sql};
use super::nodes::{Printer, Select};

/// The type of a key of `build::join_on`, which is a column, or the text of its floats, with a
/// filler for NULL.
fn filled_key(key: &Expr) -> Option<Type> {
    let Expr::Case(case) = key else { return None };
    let [(when, then)] = case.when_then_expr.as_slice() else { return None };
    let is_key = |value: &&Expr| match Call::of(value) {
        Some((call, _)) => call.notation == Notation::Internal("float_as_text"),
        None => matches!(value, Expr::Column(_)),
    };
    let column = case.else_expr.as_deref().filter(is_key)?;
    let filler = then.as_literal()?;
    let is_filled = **when == column.clone().is_null()
        && ScalarValue::new_default(&filler.data_type()).is_ok_and(|default| default == *filler);
    Type::from_arrow(&filler.data_type()).filter(|_| is_filled)
}

impl Printer<'_> {
    pub fn join(&mut self, join: &Join) -> Result<Select> {
        self.w.dialect.check_join(&self.w, join)?;
        let is_product = |join: &Join| join.filter.is_none();
        let nested = matches!(&*join.left, LogicalPlan::Join(left) if is_product(left));
        let needs_break = nested && is_product(join) && !self.under_filter;
        let product_break = self.w.quirks.product_break.filter(|_| needs_break);
        let mut side = |plan: &LogicalPlan, is_right: bool| {
            let mut select = self.plan(plan)?;
            let hint = product_break.filter(|_| !is_right);
            if let (Some(hint), Some(first)) = (hint, select.outputs.first_mut()) {
                first.text.insert_str(0, hint);
            }
            let is_chain =
                !is_right && hint.is_none() && select.filter.is_empty() && !select.from.is_empty();
            // A subquery that became a left join must keep its outer rows in order.
            if is_right || join.join_type != JoinType::Left {
                select = select.unordered();
            }
            if !is_chain {
                let items = select.outputs.clone();
                select = self.derived(select, items)?;
            }
            self.put_in_sight(plan, &select);
            Ok::<_, SqlError>(select)
        };
        let mut left = side(&join.left, false)?;
        let mut right = side(&join.right, true)?;
        // The right side may hold a copy of the left, under the same names.
        self.put_in_sight(&join.left, &left);
        let on = join.filter.as_ref().map(|on| self.expr(on)).transpose()?;
        let lateral = if matches!(*join.right, LogicalPlan::Subquery(_)) { "LATERAL " } else { "" };
        let keyword = match join.join_type {
            JoinType::Inner if on.is_none() => "CROSS JOIN",
            JoinType::Inner => "JOIN",
            JoinType::Left => "LEFT JOIN",
            JoinType::Right => "RIGHT JOIN",
            JoinType::Full => "FULL JOIN",
            kind => {
                right.filter.extend(on);
                let not = if kind == JoinType::LeftAnti { "NOT " } else { "" };
                left.filter.push(sql!("({not}EXISTS ({rows}))", rows = right.sql(&[])));
                return Ok(left);
            }
        };
        let on = on.map(|on| on.clause(" ON ")).unwrap_or_default();
        let from =
            sql!("{one} {keyword} {lateral}{other}{on}", one = left.from, other = right.from, on);
        let outputs = [left.outputs, right.outputs].concat();
        Ok(Select { outputs, from, filter: Vec::new(), order: left.order })
    }

    /// The equality of two such keys, if `=` would miss a NaN or an array that holds a NULL. Where
    /// it can, it compares their texts, on which the engine can hash.
    pub fn same_keys(&mut self, equality: &BinaryExpr) -> Result<Option<Fragment>> {
        let BinaryExpr { left, op: Operator::Eq, right } = equality else { return Ok(None) };
        let is_delicate =
            |ty: &Type| ty.element().is_some() || ty.is_float() && self.w.quirks.nan_is_unordered;
        let Some(ty) = filled_key(left).and(filled_key(right)).filter(is_delicate) else {
            return Ok(None);
        };
        let one = self.expr(left)?;
        let other = self.expr(right)?;
        let text = |key: &Fragment| match ty.is_float() {
            // Adding zero turns a negative zero into a positive one.
            true => self.w.exact_text(&sql!("{key} + 0", key)),
            false => self.w.sent(key, &ty),
        };
        Ok(Some(match ty.element() {
            Some(item) if item.is_float() || item.arrow().is_nested() => {
                sql!("({one} IS NOT DISTINCT FROM {other})", one, other)
            }
            _ => sql!("({a} = {b})", a = text(&one), b = text(&other)),
        }))
    }
}
