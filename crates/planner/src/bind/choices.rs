//! `CASE`, `COALESCE`, `NULLIF` and the other forms that choose one of several values.

use datafusion_expr::Expr;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::nulls;
use pactgate_sql::syntax::ast::{self, Special};
use pactgate_sql::value::Type;

use super::{Binder, Typed};
use crate::build;

impl Binder<'_> {
    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let mut conditions = Vec::new();
        for (when, _) in arms {
            conditions.push(match &operand {
                Some(operand) => {
                    let (left, right) = (self.again(operand)?, self.expr(when)?);
                    self.compare(left, "=", right)?
                }
                None => self.condition(when, "CASE/WHEN")?,
            });
        }
        let mut results = self.exprs(arms.iter().map(|(_, then)| then).chain(otherwise))?;
        let starts = self.bounds.starts_of(&results).map(|starts| (conditions.clone(), starts));
        // Where types turn into each other, that of `ELSE` wins.
        let first = usize::from(otherwise.is_some());
        results.rotate_right(first);
        let (mut results, ty) = self.unify(results, "CASE")?;
        results.rotate_left(first);
        let otherwise = otherwise.and_then(|_| results.pop());
        let arms = conditions.into_iter().zip(results).collect();
        let chosen = Typed::new(build::case(arms, otherwise), ty);
        if let Some((conditions, starts)) = starts {
            self.bounds.keep_start(&chosen, conditions, starts);
        }
        Ok(chosen)
    }

    pub(super) fn special(&mut self, special: Special, arguments: &[ast::Expr]) -> Result<Typed> {
        let arguments = self.exprs(arguments)?;
        match (special, arguments.as_slice()) {
            (Special::Coalesce, _) => self.coalesce(arguments),
            (Special::NullIf, [value, other]) => {
                let mut value = match value.ty() {
                    Type::Varchar => self.cast(value.clone(), &Type::Text)?,
                    ty if ty.is_reference() => self.cast(value.clone(), &Type::OID)?,
                    _ => self.opposite(value.clone(), other.ty())?,
                };
                // Postgres returns the value as `=` took it, and only some pairs of types have
                // their own.
                if let Some(theirs) =
                    other.ty.as_ref().filter(|theirs| theirs.is_number() && value.ty().is_number())
                {
                    if theirs.is_float() && !value.ty().is_float() {
                        value = self.cast(value, &Type::Float8)?;
                    } else if matches!(theirs, Type::Numeric(_)) && value.ty().is_integer() {
                        let ty = value.ty().common(theirs).unwrap_or(Type::Numeric(None));
                        value = self.cast(value, &ty)?;
                    }
                }
                let is_alike =
                    other.ty.as_ref().is_none_or(|theirs| value.ty().common(theirs).is_some());
                if !build::is_small(&value.expr) && is_alike {
                    let mut operands = vec![value.clone(), other.clone()];
                    if other
                        .ty
                        .as_ref()
                        .is_some_and(|theirs| theirs != value.ty() && value.ty().is_float())
                    {
                        operands = vec![value.clone(), self.cast(other.clone(), &Type::Float8)?];
                    }
                    let (operands, ty) = self.unify(operands, "NULLIF")?;
                    if let Some(call) = nulls::nullif(&ty) {
                        return self.cast(Typed::call(call, operands), value.ty());
                    }
                }
                let same =
                    self.again(&value).and_then(|left| self.compare(left, "=", other.clone()))?;
                let ty = value.ty().clone();
                Ok(Typed::new(build::case(vec![(same, build::null(&ty)?)], Some(value.expr)), ty))
            }
            (Special::NullIf, _) => {
                Err(SqlError::new(SqlState::SYNTAX_ERROR, "NULLIF takes two arguments"))
            }
            (Special::Greatest | Special::Least, _) => self.function(special.name(), arguments),
            (Special::Grouping, _) => self.grouping(arguments),
        }
    }

    pub(super) fn coalesce(&mut self, arguments: Vec<Typed>) -> Result<Typed> {
        let starts = self.bounds.starts_of(&arguments);
        let (exprs, ty) = self.unify(arguments, "COALESCE")?;
        let Some(starts) = starts else { return self.first_known(exprs, ty) };
        let tested = exprs.iter().take(exprs.len().saturating_sub(1));
        let conditions = tested.cloned().map(Expr::is_not_null).collect();
        let chosen = self.first_known(exprs, ty)?;
        self.bounds.keep_start(&chosen, conditions, starts);
        Ok(chosen)
    }

    fn first_known(&mut self, mut exprs: Vec<Expr>, ty: Type) -> Result<Typed> {
        let repeats_much = exprs.iter().rev().skip(1).any(|expr| !build::is_small(expr));
        if repeats_much && !exprs.iter().skip(1).any(build::has_subquery) {
            return Ok(Typed::call(nulls::coalesce(&ty, exprs.len()), exprs));
        }
        let last = exprs.pop();
        let mut arms = Vec::new();
        for expr in exprs {
            arms.push((
                self.again(&Typed::new(expr.clone(), ty.clone()))?.expr.is_not_null(),
                expr,
            ));
        }
        Ok(match last {
            Some(only) if arms.is_empty() => Typed::new(only, ty),
            last => Typed::new(build::case(arms, last), ty),
        })
    }
}
