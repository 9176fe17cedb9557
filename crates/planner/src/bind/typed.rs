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

fn has_number(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_number),
        other => matches!(other, Value::Int(_)),
    }
}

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
        match &typed.expr {
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) => self.parsed(text, &ty),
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

    /// A string of the statement as a value of `ty`.
    fn parsed(&mut self, text: &str, ty: &Type) -> Result<Typed> {
        if ty.contains(|part| part.fields().is_some()) {
            return Err(SqlError::unsupported("a string as a row on this engine"));
        }
        if ty.contains(Type::is_reference) {
            let names = self.parsed(text, &ty.with_names())?;
            return self.cast(names, ty);
        }
        if let Some(moment) = self.by_the_clock(text, ty)? {
            return Ok(moment);
        }
        let value = Value::parse(text, ty, self.conventions())?;
        Typed::constant(&self.only_labels(value, ty, true)?, ty)
    }

    /// The moment that `now`, `today`, `tomorrow` or `yesterday` stands for.
    fn by_the_clock(&mut self, text: &str, ty: &Type) -> Result<Option<Typed>> {
        let is_dated = matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz);
        if !self.is_client() || !is_dated && *ty != Type::Time {
            return Ok(None);
        }
        let days = match text.trim().to_ascii_lowercase().as_str() {
            "now" => return self.cast(self.environment.context("now")?, ty).map(Some),
            "yesterday" if is_dated => -1,
            "today" if is_dated => 0,
            "tomorrow" if is_dated => 1,
            _ => return Ok(None),
        };
        let today = self.context("current_date")?;
        let day = self.operator("+", vec![today, Typed::new(lit(days), Type::Int4)])?;
        self.cast(day, ty).map(Some)
    }

    /// The call, under the session's time zone and style.
    pub(super) fn configured(&self, call: Call) -> Call {
        Call { zone: self.zone, style: self.style, ..call }
    }

    pub(super) fn parameter(&self, number: usize) -> Result<Typed> {
        let index = number.wrapping_sub(1);
        match self.parameter_types.get(index) {
            Some(Some(ty)) => {
                let value = self.parameter_values.get(index).unwrap_or(&Value::Null);
                if !ty.contains(Type::is_reference) || has_number(value) {
                    return Typed::constant(value, ty);
                }
                // A reference that is sent as text may be a name.
                let names = Typed::constant(value, &ty.with_names())?;
                Ok(Typed::call(self.extension()?.conversion(names.ty(), ty), vec![names.expr]))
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
        if to.is_string()
            && let Some(text) = self.mixed_text(&typed)?
        {
            return self.cast(text, to);
        }
        if let Some(converted) = self.catalog_cast(&typed, to)? {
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
        if let Some(value) =
            typed.value().filter(|_| from.is_number() && (to.is_number() || *to == Type::OID))
            && let Ok(scalar) =
                value.cast(from, to, self.conventions()).and_then(|value| value.to_scalar(to))
        {
            return Ok(Typed::new(lit(scalar), to.clone()));
        }
        Ok(Typed::call(self.configured(functions::cast(from, to)), vec![typed.expr]))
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
