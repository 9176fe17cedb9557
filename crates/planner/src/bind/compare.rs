//! Comparisons: `=` and its kin, `IS DISTINCT FROM` and `BETWEEN`.

use datafusion_expr::{Expr, Operator, binary_expr, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation, Step, casts};
use pactgate_sql::syntax::ast::{self, ExprKind, SubqueryKind};
use pactgate_sql::value::{Type, Value};

use super::catalog::{scalar, shaped};
use super::expr::unsupported;
use super::row_tests::written;
use super::unify::is_counter;
use super::{Binder, Typed, collations, records};
use crate::build;
use crate::udf::Udf;

const COMPARISONS: [(&str, Operator); 6] = [
    ("=", Operator::Eq),
    ("<>", Operator::NotEq),
    ("<", Operator::Lt),
    ("<=", Operator::LtEq),
    (">", Operator::Gt),
    (">=", Operator::GtEq),
];

pub(super) fn comparison(symbol: &str) -> Option<Operator> {
    COMPARISONS.into_iter().find(|(known, _)| *known == symbol).map(|(_, operator)| operator)
}

pub(super) fn undefined(left: &Type, symbol: &str, right: &Type) -> SqlError {
    let message = format!("operator does not exist: {left} {symbol} {right}");
    SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
}

/// What Arrow must compare for the outcome to be Postgres's: -0 is 0, a day is 24 hours, and the
/// padding of a `char(n)` does not count.
pub(super) fn ordering_key(typed: Typed) -> Result<Typed> {
    match typed.ty() {
        ty @ (Type::Float4 | Type::Float8 | Type::Interval) => Ok(Typed::call(
            functions::internal(Step::SortKey, std::slice::from_ref(ty)),
            vec![typed.expr],
        )),
        ty if ty.contains(|part| *part == Type::Json) => {
            let message = "could not identify an equality or ordering operator for type json";
            Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message))
        }
        Type::Bpchar => {
            Ok(Typed::call(functions::cast(&Type::Bpchar, &Type::Text), vec![typed.expr]))
        }
        Type::Array(_) | Type::ZeroBased(_) | Type::Record(_) | Type::System(_) => {
            Ok(keyed(records::with_even_floats(typed)))
        }
        _ => Ok(typed),
    }
}

fn keyed(typed: Typed) -> Typed {
    match casts::key(typed.ty()) {
        Some(key) => Typed::call(key, vec![typed.expr]),
        None => typed,
    }
}

/// Whether the comparison orders `"char"` values or arrays of them, which their text does not.
pub(super) fn orders_bytes(left: &Type, symbol: &str, right: &Type) -> bool {
    matches!(symbol, "<" | "<=" | ">" | ">=") && left == right && *scalar(left) == Type::Char
}

fn has_record(ty: &Type) -> bool {
    scalar(ty).fields().is_some()
}

/// `=` or `<>` of an array that counts from 0 and one that does not. Only empty ones are equal.
fn unlike_bounds(left: Typed, symbol: &str, right: Typed) -> Result<Expr> {
    let are_empty = |arrays: &[Value], _: &Call| {
        let is_empty = |array: &Value| matches!(array, Value::Array(items) if items.is_empty());
        Ok(Value::Bool(arrays.iter().all(is_empty)))
    };
    let types = vec![left.ty().clone(), right.ty().clone()];
    let call = Call::new(Notation::Internal("both empty"), types, Type::Bool, are_empty);
    let equal = call.apply(vec![left.expr, right.expr]);
    match symbol {
        "=" => Ok(equal),
        "<>" => Ok(build::not(equal)),
        _ => unsupported("ordering arrays that count from different subscripts"),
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
            return match self.under_collation(symbol, [left, right], &operands)? {
                Some(collated) => Ok(collated),
                None => self.operator(symbol, operands),
            };
        }
        Ok(Typed::boolean(match (written(left), written(right), &right.kind) {
            (Some(lefts), Some(rights), _) => self.compare_rows(lefts, symbol, rights)?,
            (Some(fields), _, ExprKind::Subquery(SubqueryKind::Scalar, query)) => {
                self.row_and_subquery(fields, symbol, query)?
            }
            _ => {
                let (one, other) = (self.expr(left)?, self.expr(right)?);
                if one.ty().is_string() {
                    collations::explicit([left, right])?;
                }
                self.compare(one, symbol, other)?
            }
        }))
    }

    pub(super) fn compare(&mut self, left: Typed, symbol: &str, right: Typed) -> Result<Expr> {
        let operator =
            comparison(symbol).ok_or_else(|| undefined(left.ty(), symbol, right.ty()))?;
        let left = self.opposite(left, right.ty())?;
        let right = self.opposite(right, left.ty())?;
        if let (Type::ZeroBased(_), Type::Array(_)) | (Type::Array(_), Type::ZeroBased(_)) =
            (left.ty(), right.ty())
        {
            return unlike_bounds(left, symbol, right);
        }
        let (left, right) = self.comparable(left, symbol, right)?;
        Ok(if has_record(left.ty()) {
            binary_expr(records::order(left, right), operator, lit(0))
        } else {
            binary_expr(left.expr, operator, right.expr)
        })
    }

    /// Gives an untyped operand the type that the operator for the `other` one takes.
    pub(super) fn opposite(&mut self, typed: Typed, other: &Type) -> Result<Typed> {
        let ty = match (other, scalar(other)) {
            (_, Type::Varchar) if other.element().is_none() => Type::Text,
            (Type::ZeroBased(_), element) => Type::array_of(element.clone()),
            _ if other.is_reference() => Type::OID,
            _ => other.clone(),
        };
        self.settle(typed, &ty)
    }

    /// The type in which two values are compared.
    pub(super) fn compared_as(&self, left: &Type, symbol: &str, right: &Type) -> Result<Type> {
        let orders = !matches!(symbol, "=" | "<>");
        self.check_bounds(left)?;
        self.check_bounds(right)?;
        match self.comparison_type(left, right) {
            None if has_record(left) && has_record(right) => {
                let message = "cannot compare rows whose fields differ in number or type";
                Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
            }
            Some(Type::Json) | None => Err(undefined(left, symbol, right)),
            Some(_) if orders && (is_counter(left) || is_counter(right)) => {
                Err(undefined(left, symbol, right))
            }
            Some(_) if left.lower_bound() != right.lower_bound() => {
                unsupported("comparing arrays that count from different subscripts")
            }
            Some(Type::Float4) if left != right => Ok(Type::Float8),
            Some(ty) if orders && matches!(scalar(&ty), Type::System(_)) => {
                unsupported(format_args!("ordering {ty}"))
            }
            Some(ty) => Ok(ty),
        }
    }

    pub(super) fn comparable(
        &mut self,
        left: Typed,
        symbol: &str,
        right: Typed,
    ) -> Result<(Typed, Typed)> {
        let left = self.opposite(left, right.ty())?;
        let right = self.opposite(right, left.ty())?;
        let (right, left) =
            (self.labelled(right.clone(), left.ty())?, self.labelled(left, right.ty())?);
        let right = self.fitted(right, left.ty());
        let left = self.fitted(left, right.ty());
        let ty = self.compared_as(left.ty(), symbol, right.ty())?;
        if let (Type::Jsonb, "<" | "<=" | ">" | ">=") = (&ty, symbol) {
            return if self.is_client() {
                Ok((keyed(left), keyed(right)))
            } else {
                unsupported("ordering jsonb")
            };
        }
        if orders_bytes(left.ty(), symbol, right.ty()) {
            return Ok((self.sorted_by(left)?, self.sorted_by(right)?));
        }
        Ok((self.key(left, &ty)?, self.key(right, &ty)?))
    }

    /// The value in the type `ty` of a comparison, and then in the plainest that compares alike.
    pub(super) fn compared(&mut self, typed: Typed, ty: &Type) -> Result<Typed> {
        let as_number =
            |typed: Typed| Typed::new(typed.expr.clone(), shaped(Type::Int8, typed.ty()));
        let typed = if is_counter(scalar(typed.ty())) { as_number(typed) } else { typed };
        let typed = self.cast(typed, ty)?;
        match scalar(ty) {
            Type::Oid(_) => Ok(as_number(typed)),
            Type::Bpchar => self.cast(typed, &shaped(Type::Text, ty)),
            Type::Bit | Type::Varbit | Type::System(_) => {
                Ok(Typed::new(typed.expr, shaped(Type::Text, ty)))
            }
            _ => Ok(typed),
        }
    }

    pub(super) fn key(&mut self, typed: Typed, ty: &Type) -> Result<Typed> {
        let typed = self.compared(typed, ty)?;
        if *ty == Type::Jsonb {
            let key = functions::internal(Step::JsonKey, std::slice::from_ref(ty));
            return Ok(Typed::call(key, vec![typed.expr]));
        }
        ordering_key(self.enum_operand(typed))
    }

    /// A literal in the other side's type where that loses nothing, so that the column is not cast.
    pub(super) fn fitted(&mut self, typed: Typed, other: &Type) -> Typed {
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
        if let (Some(lefts), Some(rights)) = (written(left), written(right)) {
            return self.distinct_rows(lefts, rights, negated).map(Typed::boolean);
        }
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        self.distinct(left, right, negated).map(Typed::boolean)
    }

    pub(super) fn distinct(&mut self, left: Typed, right: Typed, negated: bool) -> Result<Expr> {
        let (left, right) = self.comparable(left, "=", right)?;
        let operator = if negated { Operator::IsNotDistinctFrom } else { Operator::IsDistinctFrom };
        // Under IS TRUE, DataFusion does not take it for a join key, which it would get wrong.
        Ok(binary_expr(left.expr, operator, right.expr).is_true())
    }

    pub(super) fn between(
        &mut self,
        value: &ast::Expr,
        [low, high]: [&ast::Expr; 2],
        symmetric: bool,
    ) -> Result<Expr> {
        if written(value).is_some() {
            let mut ranges = Vec::new();
            for (low, high) in
                [(low, high), (high, low)].into_iter().take(1 + usize::from(symmetric))
            {
                let range =
                    self.infix(value, ">=", low)?.expr.and(self.infix(value, "<=", high)?.expr);
                self.names.spend_on(&range)?;
                ranges.push(range);
            }
            return Ok(build::any_of(ranges));
        }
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
}
