//! Float aggregates that fail when they overflow, as Postgres's do. The engines' own go on with an
//! infinity.
//!
//! Beside the aggregate runs a *witness*: a sum of the same values, scaled down so far that it
//! cannot overflow. Only an infinity or a NaN among the values makes it one too.

use datafusion_expr::{Expr, lit};
use datafusion_functions_aggregate::sum::sum_udaf;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Notation, Step, mistyped};
use pactgate_sql::value::{Type, Value};

use super::aggregate::Modifiers;
use super::{Binder, Typed};

/// Leaves room for more rows than a `bigint` counts.
const SHRINK: f64 = 1e-20;

/// The result, unless it is further from a number than its witness is.
fn unless_overflowed(values: &[Value], call: &Call) -> Result<Value> {
    let [Value::Float(result), Value::Float(witness)] = values else { return Err(mistyped(call)) };
    if result.is_nan() && !witness.is_nan() || result.is_infinite() && witness.is_finite() {
        return Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, "value out of range: overflow"));
    }
    Ok(Value::Float(*result))
}

fn checked(result: Typed, witness: Expr) -> Typed {
    let notation = Notation::Internal("unless_overflowed");
    let call = Call::new(notation, vec![Type::Float8; 2], Type::Float8, unless_overflowed);
    Typed::call(call, vec![result.expr, witness])
}

impl Binder<'_> {
    /// The sum of doubles.
    pub(super) fn float_sum(&mut self, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        let sum = self.unchecked_sum(value.clone(), modifiers)?;
        Ok(checked(sum, self.witness(&value, SHRINK, modifiers)?))
    }

    /// A variance or covariance of these doubles, which may be NaN only if one is not finite.
    pub(super) fn checked_spread(
        &mut self,
        spread: Typed,
        [y, x]: [&Typed; 2],
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        let mut witness = self.witness(x, 0.0, modifiers)?;
        if y != x {
            witness = witness + self.witness(y, 0.0, modifiers)?;
        }
        Ok(checked(spread, witness))
    }

    /// DataFusion's own product is used, because it cannot fail.
    fn witness(&mut self, value: &Typed, factor: f64, modifiers: &Modifiers) -> Result<Expr> {
        let scaled = Typed::new(value.expr.clone() * lit(factor), Type::Float8);
        let modifiers = Modifiers { distinct: false, ..modifiers.clone() };
        Ok(self.unchecked_sum(scaled, &modifiers)?.expr)
    }

    /// Taking floats back out of a running sum loses the small ones, so each sliding frame is added
    /// afresh.
    pub(super) fn unchecked_sum(&mut self, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        if !modifiers.slides() {
            return self.part(sum_udaf(), value, Type::Float8, modifiers);
        }
        let values = self.gathered(value, modifiers.clone())?;
        Ok(self.step(Step::Sum, vec![values]))
    }
}
