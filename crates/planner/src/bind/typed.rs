//! Expressions with their Postgres types, and the conversions between types.

use datafusion_common::ScalarValue;
use datafusion_expr::expr::Placeholder;
use datafusion_expr::{Expr, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call};
use pactgate_sql::value::{Type, Value};

use super::Binder;
use crate::build;
use crate::udf::Udf;

#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    /// `None` for a string, a NULL or a parameter, until its use gives it a type.
    pub ty: Option<Type>,
}

impl Typed {
    pub fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty: Some(ty) }
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::new(expr, Type::Bool)
    }

    pub fn untyped(text: Option<&str>) -> Self {
        Self { expr: lit(ScalarValue::Utf8(text.map(str::to_owned))), ty: None }
    }

    pub fn parameter(number: usize) -> Self {
        Self {
            expr: Expr::Placeholder(Placeholder::new_with_field(number.to_string(), None)),
            ty: None,
        }
    }

    /// A constant. A `numeric` of no fixed digits takes those of its value.
    pub fn constant(value: &Value, ty: &Type) -> Result<Self> {
        let ty = match (value, ty) {
            (Value::Numeric(number), Type::Numeric(None)) => {
                let scale = number.fractional_digit_count();
                let whole =
                    i64::try_from(number.digits()).unwrap_or(i64::MAX).saturating_sub(scale);
                let count = |digits: i64| u32::try_from(digits.clamp(0, 1000)).unwrap_or_default();
                let ty = Type::numeric(count(whole.max(1)), count(scale));
                if ty == Type::Numeric(None) && number.with_scale(FREE_SCALE) != *number {
                    return Err(SqlError::unsupported(
                        "a number with so many decimals on this engine",
                    ));
                }
                ty
            }
            _ => ty.clone(),
        };
        let expr = lit(value.to_scalar(&ty)?);
        // Arrow holds these as text, so the plan has to say what they are.
        let scalar = ty.element().unwrap_or(&ty);
        if matches!(scalar, Type::Uuid | Type::Json | Type::Jsonb | Type::Other(_)) {
            return Ok(Self::call(functions::cast(&ty, &ty), vec![expr]));
        }
        Ok(Self::new(expr, ty))
    }

    pub fn call(call: Call, arguments: Vec<Expr>) -> Self {
        Self { ty: Some(call.returns.clone()), expr: call.apply(arguments) }
    }

    /// Its type, where an untyped one counts as text.
    pub fn ty(&self) -> &Type {
        self.ty.as_ref().unwrap_or(&Type::Text)
    }

    pub fn value(&self) -> Option<Value> {
        let Expr::Literal(scalar, _) = &self.expr else { return None };
        Value::from_array(&scalar.to_array().ok()?, 0, self.ty()).ok()
    }
}

/// The decimals that a `numeric` without fixed digits is held to.
const FREE_SCALE: i64 = 36;

impl Binder<'_> {
    /// Gives an untyped expression the type that its use suggests. Any other stays as it is.
    pub(super) fn settle(&mut self, typed: Typed, suggested: &Type) -> Result<Typed> {
        if typed.ty.is_some() {
            return Ok(typed);
        }
        let ty = match suggested {
            Type::Numeric(_) => Type::Numeric(None),
            Type::Array(element) if matches!(**element, Type::Numeric(_)) => {
                Type::array_of(Type::Numeric(None))
            }
            other => other.clone(),
        };
        if pactgate_sql::value::catalog_types::is_reference(&ty) {
            let text = self.settle(typed, &Type::Text)?;
            return self.cast(text, &ty);
        }
        match &typed.expr {
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) => {
                let value = Value::parse(text, &ty, self.zone)?;
                Typed::constant(&self.only_labels(value, &ty, true)?, &ty)
            }
            Expr::Placeholder(placeholder) => {
                let number: usize = placeholder.id.parse().unwrap_or_default();
                if let Some(slot) = self.parameter_types.get_mut(number.wrapping_sub(1)) {
                    slot.get_or_insert(ty);
                }
                self.parameter(number)
            }
            _ => Typed::constant(&Value::Null, suggested),
        }
    }

    pub(super) fn parameter(&self, number: usize) -> Result<Typed> {
        let index = number.wrapping_sub(1);
        match self.parameter_types.get(index) {
            Some(Some(ty)) => {
                Typed::constant(self.parameter_values.get(index).unwrap_or(&Value::Null), ty)
            }
            Some(None) => Ok(Typed::parameter(number)),
            None => {
                let message = format!("there is no parameter ${number}");
                Err(SqlError::new(SqlState::UNDEFINED_PARAMETER, message))
            }
        }
    }

    /// An explicit cast.
    pub fn cast(&mut self, typed: Typed, to: &Type) -> Result<Typed> {
        let typed = self.settle(typed, to)?;
        let from = typed.ty();
        if from == to {
            return Ok(typed);
        }
        if let Some(converted) = self.catalog_cast(&typed, to) {
            return Ok(converted);
        }
        if let Some(converted) = self.enum_cast(&typed, to)? {
            return Ok(converted);
        }
        if !from.casts_to(to) {
            let message = format!("cannot cast type {from} to {to}");
            return Err(SqlError::new(SqlState::CANNOT_COERCE, message));
        }
        // A conversion that fails is left to fail where it is evaluated, if it ever is.
        if let Some(value) = typed.value().filter(|_| from.is_number() && to.is_number())
            && let Ok(scalar) =
                value.cast(from, to, self.zone).and_then(|value| value.to_scalar(to))
        {
            return Ok(Typed::new(lit(scalar), to.clone()));
        }
        Ok(Typed::call(Call { zone: self.zone, ..functions::cast(from, to) }, vec![typed.expr]))
    }

    /// The argument of `AND`, `WHERE` or the like.
    pub fn boolean(&mut self, typed: Typed, construct: &str) -> Result<Expr> {
        let typed = self.settle(typed, &Type::Bool)?;
        if typed.ty() != &Type::Bool {
            let message =
                format!("argument of {construct} must be type boolean, not type {}", typed.ty());
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        Ok(typed.expr)
    }

    /// Converts the branches of a `CASE`, `UNION` or the like to the one type that holds them all.
    pub(super) fn unify(
        &mut self,
        branches: Vec<Typed>,
        construct: &str,
    ) -> Result<(Vec<Expr>, Type)> {
        let common = |branches: &[Typed]| {
            let mut types = branches.iter().filter_map(|branch| branch.ty.as_ref());
            let first = types.next().cloned().unwrap_or(Type::Text);
            types.try_fold(first, |so_far, next| {
                so_far.common(next).ok_or_else(|| {
                    let message =
                        format!("{construct} types {so_far} and {next} cannot be matched");
                    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
                })
            })
        };
        let leading = branches
            .iter()
            .filter_map(|branch| branch.ty.clone())
            .find(|ty| ty.is_integer() || self.is_enum(ty))
            .unwrap_or(Type::Text);
        let branches: Vec<Typed> = branches
            .into_iter()
            .map(|branch| self.beside(branch, &leading))
            .collect::<Result<_>>()?;
        let suggested = common(&branches)?;
        let settled: Vec<Typed> = branches
            .into_iter()
            .map(|branch| self.settle(branch, &suggested))
            .collect::<Result<_>>()?;
        let ty = common(&settled)?;
        let exprs = settled.into_iter().map(|branch| Ok(self.cast(branch, &ty)?.expr));
        Ok((exprs.collect::<Result<_>>()?, ty))
    }

    /// The value of something that must be known before any row is read.
    pub(super) fn known(&mut self, typed: Typed, ty: &Type, construct: &str) -> Result<Value> {
        let expr = self.cast(typed, ty)?.expr;
        if expr.any_column_refs() || expr.contains_outer() || build::has_subquery(&expr) {
            return Err(SqlError::unsupported(format_args!(
                "{construct} that is not a constant on this engine"
            )));
        }
        Value::from_array(&build::evaluate(&expr)?.to_array()?, 0, ty)
    }
}
