//! Prints expressions.

use datafusion_common::ScalarValue;
use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::expr::{Case, InList, Sort};
use datafusion_expr::{BinaryExpr, Expr};
use pactgate_planner::udf::Udf;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::calls::Operand;
use super::fragment::{Fragment, sql};
use super::nodes::{Printer, SortKey};
use super::steps;

/// A literal's value, if it is one.
pub(super) fn constant(expr: &Expr, ty: &Type) -> Option<Value> {
    Value::from_array(&expr.as_literal()?.to_array().ok()?, 0, ty).ok()
}

/// A float beneath the key that it is compared by. Such a comparison must mind NaN.
pub(super) fn keyed_float(expr: &Expr) -> Option<&Expr> {
    match Call::of(expr)? {
        (Call { notation: Notation::Internal("sort_key"), returns, .. }, [value])
            if returns.is_float() =>
        {
            Some(value)
        }
        _ => None,
    }
}

impl Printer<'_> {
    pub fn exprs(&mut self, exprs: &[Expr]) -> Result<Vec<Fragment>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn expr(&mut self, expr: &Expr) -> Result<Fragment> {
        let mut around = |before: &str, operand: &Expr, after: &str| {
            self.expr(operand).map(|inside| sql!("({before}{inside}{after})", inside))
        };
        match expr {
            Expr::IsNull(operand) => around("", operand, " IS NULL"),
            Expr::IsNotNull(operand) => around("", operand, " IS NOT NULL"),
            Expr::IsTrue(operand) => around("coalesce(", operand, ", false)"),
            Expr::IsNotTrue(operand) => around("NOT coalesce(", operand, ", false)"),
            Expr::IsFalse(operand) => around("NOT coalesce(", operand, ", true)"),
            Expr::IsNotFalse(operand) => around("coalesce(", operand, ", true)"),
            Expr::Not(operand) => around("NOT ", operand, ""),
            Expr::Alias(alias) => self.expr(&alias.expr),
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => self
                .columns
                .get(&column.flat_name())
                .cloned()
                .map_or_else(|| self.w.refuse("this reference"), Ok),
            Expr::Literal(ScalarValue::Null, _) => Ok(Fragment::plain("NULL")),
            Expr::Literal(ScalarValue::UInt64(Some(count)), _) => Ok(Fragment::number(*count)),
            Expr::Literal(scalar, _) => {
                let Some(ty) = Type::from_arrow(&scalar.data_type()) else {
                    return self.w.refuse("a constant of this type");
                };
                self.w
                    .bounded(self.w.literal(&Value::from_array(&scalar.to_array()?, 0, &ty)?, &ty)?)
            }
            Expr::Cast(cast) => {
                let value = self.expr(&cast.expr)?;
                Ok(self
                    .w
                    .cast(&value, &Type::from_arrow(cast.field.data_type()).unwrap_or(Type::Int8)))
            }
            Expr::BinaryExpr(binary) => match self.same_keys(binary)? {
                Some(test) => Ok(test),
                None => self.binary(binary),
            },
            Expr::InList(within) if !within.negated => self.in_list(within),
            Expr::Case(case) if case.expr.is_none() => self.case(case),
            _ => match Call::of(expr) {
                Some((call, arguments)) => self.call(call, arguments),
                None => self.subquery(expr),
            },
        }
    }

    fn in_list(&mut self, within: &InList) -> Result<Fragment> {
        self.check_comparable(&within.expr)?;
        if keyed_float(&within.expr).is_some() {
            let value = self.expr(&within.expr)?;
            self.w.has_room(&value, within.list.len())?;
            let tests =
                within.list.iter().map(|item| within.expr.as_ref().clone().eq(item.clone()));
            return self.expr(&pactgate_planner::build::any_of(tests.collect()));
        }
        within.list.iter().try_for_each(|item| self.check_comparable(item))?;
        let value = self.expr(&within.expr)?;
        let list = Fragment::list(&self.exprs(&within.list)?);
        Ok(sql!("({value} IN ({list}))", value, list))
    }

    fn case(&mut self, case: &Case) -> Result<Fragment> {
        let mut arms = Vec::new();
        for (when, then) in &case.when_then_expr {
            let when = self.expr(when)?;
            let then = self.expr(then)?;
            arms.push(sql!(" WHEN {when} THEN {then}", when, then));
        }
        if let Some(otherwise) = &case.else_expr {
            arms.push(sql!(" ELSE {value}", value = self.expr(otherwise)?));
        }
        self.w.bounded(sql!("CASE{body} END", body = Fragment::join(&arms, "")))
    }

    fn call(&mut self, call: &Call, arguments: &[Expr]) -> Result<Fragment> {
        let mut operands = Vec::new();
        for (at, (argument, ty)) in arguments.iter().zip(&call.arguments).enumerate() {
            // The key itself is never printed.
            if at == 1 && call.is_keyed() {
                continue;
            }
            operands.push(Operand { sql: self.expr(argument)?, ty, value: constant(argument, ty) });
        }
        self.w.bounded(match steps::call(&self.w, call, &operands)? {
            Some(step) => step,
            None => self.w.call(call, &operands)?,
        })
    }

    fn binary(&mut self, BinaryExpr { left, op, right }: &BinaryExpr) -> Result<Fragment> {
        self.check_comparable(left)?;
        self.check_comparable(right)?;
        let floats = [left, right].map(|side| keyed_float(side));
        let is_number = |side: &Expr| {
            matches!(side.as_literal(), Some(ScalarValue::Float32(Some(x))) if !x.is_nan())
                || matches!(side.as_literal(), Some(ScalarValue::Float64(Some(x))) if !x.is_nan())
        };
        let [one, other] = floats;
        let one = self.expr(one.unwrap_or(left))?;
        let other = self.expr(other.unwrap_or(right))?;
        let symbol = op.to_string().replace("!=", "<>");
        // NaN is above every number, and so neither below one nor equal to it.
        let plain = is_number(right) && matches!(symbol.as_str(), "=" | "<>" | "<" | "<=");
        Ok(match floats.iter().any(Option::is_some) && !plain {
            true => self.w.compare_floats(&one, &symbol, &other),
            false => sql!("({one} {symbol} {other})", one, other),
        })
    }

    /// Refuses an array, a record or `jsonb`. Each engine has its own view of a NULL inside a
    /// value, and the text of a `jsonb` does not order it.
    pub fn check_comparable(&self, expr: &Expr) -> Result<()> {
        let is_opaque = match expr {
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                self.types.get(&column.flat_name()).is_some_and(DataType::is_nested)
            }
            Expr::Literal(scalar, _) => scalar.data_type().is_nested(),
            Expr::ScalarSubquery(subquery) => {
                let fields = subquery.subquery.schema().fields();
                fields.iter().any(|field| field.data_type().is_nested())
            }
            Expr::Case(case) => {
                return case
                    .when_then_expr
                    .iter()
                    .try_for_each(|(_, then)| self.check_comparable(then));
            }
            _ => Call::of(expr).is_some_and(|(call, _)| {
                call.returns.arrow().is_nested() || call.returns == Type::Jsonb
            }),
        };
        if is_opaque {
            self.w.refuse("comparing or sorting arrays, records or jsonb")
        } else {
            Ok(())
        }
    }

    /// The keys to sort by. Where NaN sorts next to NULL, a key before a float's puts NaN above the
    /// numbers.
    pub fn sort_keys(&mut self, keys: &[Sort]) -> Result<Vec<SortKey>> {
        let mut printed = Vec::new();
        for key in keys {
            let (sql, direction) = self.sort_key(key)?;
            let ty = key.expr.try_as_col().and_then(|column| self.types.get(&column.flat_name()));
            let is_float =
                keyed_float(&key.expr).is_some() || ty.is_some_and(DataType::is_floating);
            if is_float && self.w.quirks.nan_is_unordered && (key.nulls_first || !key.asc) {
                printed.push((self.w.is_nan(&sql), direction.clone()));
            }
            printed.push((sql, direction));
        }
        Ok(printed)
    }

    pub fn sort_key(&mut self, key: &Sort) -> Result<SortKey> {
        self.check_comparable(&key.expr)?;
        let direction = if key.asc { "ASC" } else { "DESC" };
        let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
        // A bare number would be taken for a position.
        let sql = if key.expr.as_literal().is_some() {
            self.w.null(&Type::Int4)
        } else {
            self.expr(&key.expr)?
        };
        Ok((sql, format!("{direction} NULLS {nulls}")))
    }
}
