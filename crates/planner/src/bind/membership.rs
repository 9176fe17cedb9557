//! `IN`, `ANY` and `ALL`, of lists, arrays and subqueries.

use datafusion_expr::expr::{InSubquery, SetComparison, SetQuantifier};
use datafusion_expr::{Expr, Operator};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions;
use pactgate_sql::syntax::ast;
use pactgate_sql::value::Type;

use super::catalog::as_array;
use super::compare::{comparison, orders_bytes, undefined};
use super::expr::unsupported;
use super::row_tests::{Asked, written};
use super::{Binder, Typed};
use crate::build;

/// The type that Postgres gives the untyped parts of `value IN (list)`, if several items read
/// no column: the one that holds those items and the value.
fn shared_type(value: &Typed, list: &[Typed]) -> Option<Type> {
    let constants = list.iter().filter(|item| !item.expr.any_column_refs());
    constants.clone().nth(1)?;
    let mut types = std::iter::once(value).chain(constants).filter_map(|typed| typed.ty.as_ref());
    let first = types.next()?.clone();
    types.try_fold(first, |so_far, next| so_far.common(next))
}

impl Binder<'_> {
    /// Gives an untyped part of `IN` the `shared` type, or else that for `=` with `other`.
    fn among(&mut self, typed: Typed, shared: Option<&Type>, other: &Type) -> Result<Typed> {
        match shared {
            Some(shared) => self.settle(typed, shared),
            None => self.opposite(typed, other),
        }
    }

    pub(super) fn in_list(&mut self, value: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        if written(value).is_some() {
            let mut tests = Vec::new();
            for item in list {
                let test = self.infix(value, "=", item)?.expr;
                self.names.spend_on(&test)?;
                tests.push(test);
            }
            return Ok(build::any_of(tests));
        }
        let value = self.expr(value)?;
        let list = self.exprs(list)?;
        let suggested = list.iter().find_map(|item| item.ty.clone()).unwrap_or(Type::Text);
        let shared = shared_type(&value, &list);
        let value = self.among(value, shared.as_ref(), &suggested)?;
        let value = self.labelled(value, &suggested)?;
        let mut ty = value.ty().clone();
        let mut items = Vec::new();
        for item in list {
            let item = self.among(item, shared.as_ref(), value.ty())?;
            let item = self.labelled(item, value.ty())?;
            let item = self.fitted(item, value.ty());
            // Postgres brings a list to one type first, so `real IN (0.1, 0.2)` compares reals.
            let common = self.comparison_type(&ty, item.ty()).filter(|_| suggested != Type::Json);
            ty = common.ok_or_else(|| undefined(value.ty(), "=", item.ty()))?;
            items.push(item);
        }
        if let [only] = items.as_slice() {
            return self.compare(value, "=", only.clone());
        }
        if ty.fields().is_some()
            || items.iter().any(|item| item.ty().lower_bound() != value.ty().lower_bound())
        {
            let tests = items.into_iter().map(|item| {
                let value = self.again(&value)?;
                self.compare(value, "=", item)
            });
            return tests.collect::<Result<_>>().map(build::any_of);
        }
        let items: Vec<Expr> =
            items.into_iter().map(|item| Ok(self.key(item, &ty)?.expr)).collect::<Result<_>>()?;
        let value = self.key(value, &ty)?.expr;
        // A list that is not all constants is run as comparisons, each with a copy of the value.
        let is_costly = !build::is_small(&value)
            || build::any_node(&value, &|node| matches!(node, Expr::InList(_)));
        // Labels are printed as one array, which arrays of them cannot be.
        let is_nested = ty.element().is_some() && self.is_enum(&ty);
        let is_computed = items.iter().any(|item| item.as_literal().is_none());
        if is_nested || is_costly && !value.is_volatile() && is_computed {
            let compared = |item| self.names.spend_on(&value).map(|()| value.clone().eq(item));
            return items.into_iter().map(compared).collect::<Result<_>>().map(build::any_of);
        }
        Ok(value.in_list(items, false))
    }

    pub(super) fn any_element(
        &mut self,
        value: &ast::Expr,
        symbol: &str,
        all: bool,
        array: &ast::Expr,
    ) -> Result<Typed> {
        let operands = self.exprs([value, array])?;
        if self.folds_ascii(symbol, [value, array], &operands)? {
            return unsupported(format_args!("{symbol} ANY or ALL under COLLATE \"C\""));
        }
        match <[Typed; 2]>::try_from(operands) {
            Ok([value, array]) => self.quantified(value, symbol, all, array),
            Err(_) => Err(SqlError::internal("a comparison has lost an operand")),
        }
    }

    fn quantified(&mut self, value: Typed, symbol: &str, all: bool, array: Typed) -> Result<Typed> {
        let suggested = self.opposite(Typed::untyped(None), value.ty())?;
        let suggested = Type::array_of(suggested.ty().clone());
        let array = as_array(self.settle(array, &suggested)?);
        let array = self.labelled(array, &suggested)?;
        let Some(element) = array.ty().element().cloned() else {
            let message = "op ANY/ALL (array) requires array on right side";
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        };
        let value = self.opposite(value, &element)?;
        let mut value = self.labelled(value, &element)?;
        // A pattern sees the padding.
        if comparison(symbol).is_none() && *value.ty() == Type::Bpchar {
            value.ty = Some(Type::Text);
        }
        let ty = self.compared_as(value.ty(), symbol, &element)?;
        if ty == Type::Jsonb && !matches!(symbol, "=" | "<>") {
            return unsupported("ordering jsonb");
        }
        if orders_bytes(value.ty(), symbol, &element) {
            return unsupported("ordering \"char\" with ANY or ALL");
        }
        if self.is_enum(&ty) {
            let call = functions::quantified(symbol, all, &ty)?;
            return Ok(self.comparing_enums(call, vec![value, array]));
        }
        let (value, array) =
            (self.compared(value, &ty)?, self.compared(array, &Type::array_of(ty))?);
        let call = functions::quantified(symbol, all, value.ty())?;
        Ok(Typed::call(call, vec![value.expr, array.expr]))
    }

    /// The name of what a subquery gives a comparison. It follows the subquery's `first` column, so
    /// that a test that is written twice is the same expression.
    pub(super) fn comparison_name(&self, first: Option<&Typed>) -> String {
        match first.and_then(|first| first.expr.try_as_col()) {
            Some(column) => format!("compared {}", column.name),
            None => self.names.fresh("compared"),
        }
    }

    pub(super) fn any_row(
        &mut self,
        value: &ast::Expr,
        symbol: &str,
        all: bool,
        query: &ast::Query,
    ) -> Result<Typed> {
        if let Some(fields) = written(value) {
            return self.row_among(fields, (symbol, all), query, Asked::Value).map(Typed::boolean);
        }
        let value = self.expr(value)?;
        let relation = self.inner_query(query)?;
        let Some(op) = comparison(symbol) else {
            if !self.is_client() {
                return unsupported("this operator before a subquery");
            }
            let only = Self::only_column(&relation)?;
            let array = self.collected(relation.plan, only)?;
            return self.quantified(value, symbol, all, array);
        };
        let (value, inner) = self.comparable(value, symbol, Self::only_column(&relation)?)?;
        if value.ty().fields().is_some() && !matches!(op, Operator::Eq | Operator::NotEq) {
            return unsupported("ordering a record and a subquery's records");
        }
        let name = self.comparison_name(relation.columns.first().map(|only| &only.value));
        let plan = build::project(relation.plan, vec![inner.expr.alias(name)])?;
        let expr = Box::new(value.expr);
        let subquery = build::subquery(plan);
        Ok(Typed::boolean(if op == Operator::Eq && !all {
            Expr::InSubquery(InSubquery { expr, subquery, negated: false })
        } else {
            let quantifier = if all { SetQuantifier::All } else { SetQuantifier::Any };
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier })
        }))
    }
}
