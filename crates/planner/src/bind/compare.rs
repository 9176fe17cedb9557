//! Comparisons: `=` and its kin, `BETWEEN`, `IN`, `ANY` and `ALL`.

use datafusion_expr::expr::{InSubquery, SetComparison, SetQuantifier};
use datafusion_expr::{Expr, Operator, binary_expr};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Step};
use pactgate_sql::syntax::ast::{self, ExprKind};
use pactgate_sql::value::Type;

use super::expr::unsupported;
use super::{Binder, Typed};
use crate::build;

const COMPARISONS: [(&str, Operator); 6] = [
    ("=", Operator::Eq),
    ("<>", Operator::NotEq),
    ("<", Operator::Lt),
    ("<=", Operator::LtEq),
    (">", Operator::Gt),
    (">=", Operator::GtEq),
];

fn comparison(symbol: &str) -> Option<Operator> {
    COMPARISONS.into_iter().find(|(known, _)| *known == symbol).map(|(_, operator)| operator)
}

fn undefined(left: &Type, symbol: &str, right: &Type) -> SqlError {
    let message = format!("operator does not exist: {left} {symbol} {right}");
    SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
}

/// The type in which two values are compared.
fn compared_as(left: &Type, symbol: &str, right: &Type) -> Result<Type> {
    match left.common(right) {
        Some(Type::Json) | None => Err(undefined(left, symbol, right)),
        Some(Type::Float4) if left != right => Ok(Type::Float8),
        Some(Type::Jsonb) if !matches!(symbol, "=" | "<>") => unsupported("ordering jsonb"),
        Some(ty) => Ok(ty),
    }
}

/// The type that Postgres gives the untyped parts of `value IN (list)`, if several items read no
/// column: the one that holds those items and the value.
fn shared_type(value: &Typed, list: &[Typed]) -> Option<Type> {
    let constants = list.iter().filter(|item| !item.expr.any_column_refs());
    constants.clone().nth(1)?;
    let mut types = std::iter::once(value).chain(constants).filter_map(|typed| typed.ty.as_ref());
    let first = types.next()?.clone();
    types.try_fold(first, |so_far, next| so_far.common(next))
}

/// What Arrow must compare for the outcome to be Postgres's: -0 is 0, and a day is 24 hours.
pub(super) fn ordering_key(typed: Typed) -> Result<Typed> {
    match typed.ty() {
        ty @ (Type::Float4 | Type::Float8 | Type::Interval) => Ok(Typed::call(
            functions::internal(Step::SortKey, std::slice::from_ref(ty)),
            vec![typed.expr],
        )),
        Type::Json => {
            let message = "could not identify an equality or ordering operator for type json";
            Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message))
        }
        _ => Ok(typed),
    }
}

impl Binder<'_> {
    pub(super) fn infix(
        &mut self,
        left: &ast::Expr,
        symbol: &str,
        right: &ast::Expr,
    ) -> Result<Typed> {
        if comparison(symbol).is_none() {
            let operands = self.exprs([left, right])?;
            return self.operator(symbol, operands);
        }
        if let (ExprKind::Row { fields: lefts, .. }, ExprKind::Row { fields: rights, .. }) =
            (&left.kind, &right.kind)
        {
            return self.compare_rows(lefts, symbol, rights).map(Typed::boolean);
        }
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        self.compare(left, symbol, right).map(Typed::boolean)
    }

    fn compare_rows(
        &mut self,
        lefts: &[ast::Expr],
        symbol: &str,
        rights: &[ast::Expr],
    ) -> Result<Expr> {
        if lefts.len() != rights.len() {
            let message = "unequal number of entries in row expressions";
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut pairs = |symbol| {
            lefts
                .iter()
                .zip(rights)
                .map(|(left, right)| Ok(self.infix(left, symbol, right)?.expr))
                .collect::<Result<Vec<Expr>>>()
        };
        match symbol {
            "=" => pairs(symbol).map(build::all_of),
            "<>" => pairs(symbol).map(build::any_of),
            // The first pair that is not equal decides, or else the last.
            _ => {
                let mut arms: Vec<(Expr, Expr)> =
                    pairs("=")?.into_iter().map(Expr::is_not_true).zip(pairs(symbol)?).collect();
                let last = arms.pop().map(|(_, ordered)| ordered);
                if arms.iter().any(|(equal, _)| equal.is_volatile()) || arms.is_empty() {
                    return unsupported("ordering these rows");
                }
                let ordered = build::case(arms, last);
                self.names.spend_on(&ordered).map(|()| ordered)
            }
        }
    }

    pub(super) fn compare(&mut self, left: Typed, symbol: &str, right: Typed) -> Result<Expr> {
        let operator =
            comparison(symbol).ok_or_else(|| undefined(left.ty(), symbol, right.ty()))?;
        let (left, right) = self.comparable(left, symbol, right)?;
        Ok(binary_expr(left, operator, right))
    }

    fn comparable(&mut self, left: Typed, symbol: &str, right: Typed) -> Result<(Expr, Expr)> {
        let left = self.settle(left, right.ty())?;
        let right = self.settle(right, left.ty())?;
        let (right, left) =
            (self.beside(right.clone(), left.ty())?, self.beside(left, right.ty())?);
        let right = self.fitted(right, left.ty());
        let left = self.fitted(left, right.ty());
        let ty = compared_as(left.ty(), symbol, right.ty())?;
        Ok((self.key(left, &ty)?, self.key(right, &ty)?))
    }

    fn key(&mut self, typed: Typed, ty: &Type) -> Result<Expr> {
        let typed = self.cast(typed, ty)?;
        if *ty == Type::Jsonb {
            let key = functions::internal(Step::JsonKey, std::slice::from_ref(ty));
            return Ok(Typed::call(key, vec![typed.expr]).expr);
        }
        Ok(ordering_key(self.enum_operand(typed))?.expr)
    }

    /// A literal in the other side's type where that loses nothing, so that the column is not cast.
    fn fitted(&mut self, typed: Typed, other: &Type) -> Typed {
        let exact = |ty: &Type| ty.is_number() && !ty.is_float();
        if typed.value().is_some()
            && exact(typed.ty())
            && exact(other)
            && let Ok(fitted) = self.cast(typed.clone(), other)
            && self.cast(fitted.clone(), typed.ty()).is_ok_and(|back| back == typed)
        {
            return fitted;
        }
        typed
    }

    pub(super) fn is_distinct(
        &mut self,
        left: &ast::Expr,
        right: &ast::Expr,
        negated: bool,
    ) -> Result<Typed> {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        let (left, right) = self.comparable(left, "=", right)?;
        let operator = if negated { Operator::IsNotDistinctFrom } else { Operator::IsDistinctFrom };
        // Under IS TRUE, DataFusion does not take it for a join key, which it would get wrong.
        Ok(Typed::boolean(binary_expr(left, operator, right).is_true()))
    }

    pub(super) fn between(
        &mut self,
        value: &ast::Expr,
        [low, high]: [&ast::Expr; 2],
        symmetric: bool,
    ) -> Result<Expr> {
        let (value, low, high) = (self.expr(value)?, self.expr(low)?, self.expr(high)?);
        let mut orders = Vec::new();
        if symmetric {
            orders.push((self.again(&high)?, self.again(&low)?));
        }
        orders.push((low, high));
        let mut ranges = Vec::new();
        for (low, high) in orders {
            let (one, other) = (self.again(&value)?, self.again(&value)?);
            ranges.push(self.compare(one, ">=", low)?.and(self.compare(other, "<=", high)?));
        }
        Ok(build::any_of(ranges))
    }

    pub(super) fn in_list(&mut self, value: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        if matches!(value.kind, ExprKind::Row { .. }) {
            let tests = list.iter().map(|item| Ok(self.infix(value, "=", item)?.expr));
            return tests.collect::<Result<_>>().map(build::any_of);
        }
        let value = self.expr(value)?;
        let list = self.exprs(list)?;
        let suggested = list.iter().find_map(|item| item.ty.clone()).unwrap_or(Type::Text);
        let shared = shared_type(&value, &list);
        let value = self.settle(value, shared.as_ref().unwrap_or(&suggested))?;
        let value = self.labelled(value, &suggested)?;
        let mut ty = value.ty().clone();
        let mut items = Vec::new();
        for item in list {
            let item = self.settle(item, shared.as_ref().unwrap_or(value.ty()))?;
            let item = self.beside(item, value.ty())?;
            let item = self.fitted(item, value.ty());
            // Postgres brings a list to one type first, so `real IN (0.1, 0.2)` compares reals.
            let common = ty.common(item.ty()).filter(|_| suggested != Type::Json);
            ty = common.ok_or_else(|| undefined(value.ty(), "=", item.ty()))?;
            items.push(item);
        }
        if let [only] = items.as_slice() {
            return self.compare(value, "=", only.clone());
        }
        let items: Vec<Expr> =
            items.into_iter().map(|item| self.key(item, &ty)).collect::<Result<_>>()?;
        let value = self.key(value, &ty)?;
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
        let value = self.expr(value)?;
        let array = self.expr(array)?;
        let suggested = Type::array_of(value.ty().clone());
        let array = self.settle(array, &suggested).and_then(|array| self.as_array(array))?;
        let array = self.labelled(array, &suggested)?;
        let Some(element) = array.ty().element().cloned() else {
            let message = "op ANY/ALL (array) requires array on right side";
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        };
        let value = self.settle(value, &element).and_then(|value| self.beside(value, &element))?;
        let ty = compared_as(value.ty(), symbol, &element)?;
        if self.is_enum(&ty) {
            let call = functions::quantified(symbol, all, &ty)?;
            return Ok(self.comparing_enums(call, vec![value, array]));
        }
        // The catalog's "char" compares as the text that it is held as.
        let ty = if self.environment.extension().is_some() && ty.coerces_to(&Type::Text) {
            Type::Text
        } else {
            ty
        };
        let operands =
            vec![self.cast(value, &ty)?.expr, self.cast(array, &Type::array_of(ty.clone()))?.expr];
        Ok(Typed::call(functions::quantified(symbol, all, &ty)?, operands))
    }

    pub(super) fn any_row(
        &mut self,
        value: &ast::Expr,
        symbol: &str,
        all: bool,
        query: &ast::Query,
    ) -> Result<Typed> {
        let Some(op) = comparison(symbol) else {
            return unsupported("this operator before a subquery");
        };
        let value = self.expr(value)?;
        let relation = self.inner_query(query)?;
        let (value, inner) = self.comparable(value, symbol, Self::only_column(&relation)?)?;
        // Named after its column, so that a test that is written twice is the same expression.
        let column = relation.columns.first().and_then(|only| only.value.expr.try_as_col());
        let name = column.map_or_else(
            || self.names.fresh("compared"),
            |column| format!("compared {}", column.name),
        );
        let plan = build::project(relation.plan, vec![inner.alias(name)])?;
        let expr = Box::new(value);
        let subquery = build::subquery(plan);
        Ok(Typed::boolean(if op == Operator::Eq && !all {
            Expr::InSubquery(InSubquery { expr, subquery, negated: false })
        } else {
            let quantifier = if all { SetQuantifier::All } else { SetQuantifier::Any };
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier })
        }))
    }
}
