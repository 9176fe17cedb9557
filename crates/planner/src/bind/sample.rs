//! `TABLESAMPLE`. Either method draws each visible row by itself.

use datafusion_expr::{LogicalPlan, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, Sample};
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::select::Clause;
use super::{Binder, Typed};
use crate::build;

impl Binder<'_> {
    pub(super) fn sampled(&mut self, plan: LogicalPlan, sample: &Sample) -> Result<LogicalPlan> {
        let mut argument = |expr: &ast::Expr, ty: Type| -> Result<Value> {
            let typed = self.in_clause(Clause::Row, |binder| binder.expr(expr))?;
            if typed.ty.as_ref().is_some_and(|given| !given.is_number()) {
                let given = typed.ty();
                let message =
                    format!("argument of TABLESAMPLE must be type {ty}, not type {given}");
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
            }
            self.known(typed, &ty, "an argument of TABLESAMPLE")
        };
        let percent = argument(&sample.percent, Type::Float4)?;
        let seed = sample.seed.as_ref().map(|seed| argument(seed, Type::Float8)).transpose()?;
        if self.is_describing() {
            return Ok(plan);
        }
        let invalid = |message| Err(SqlError::new(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message));
        let Value::Float(percent) = percent else {
            return invalid("TABLESAMPLE parameter cannot be null");
        };
        if seed.as_ref().is_some_and(Value::is_null) {
            let message = "TABLESAMPLE REPEATABLE parameter cannot be null";
            return Err(SqlError::new(SqlState::INVALID_TABLESAMPLE_REPEAT, message));
        }
        if !(0.0..=100.0).contains(&percent) {
            return invalid("sample percentage must be between 0 and 100");
        }
        if percent >= 100.0 {
            return Ok(plan);
        }
        if percent <= 0.0 {
            return build::filter(plan, vec![lit(false)]);
        }
        if seed.is_some() {
            return unsupported("TABLESAMPLE with REPEATABLE");
        }
        let draw = self.function("random", Vec::new())?;
        let share = Typed::constant(&Value::Float(percent / 100.0), &Type::Float8)?;
        build::filter(plan, vec![self.compare(draw, "<", share)?])
    }
}
