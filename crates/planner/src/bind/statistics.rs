//! Variances, and the statistics of two columns.

use datafusion_expr::{Expr, lit};
use datafusion_functions_aggregate as plain;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation, Step};
use pactgate_sql::stop;
use pactgate_sql::value::{Type, Value};

use super::aggregate::{Modifiers, mismatch};
use super::expr::unsupported;
use super::{Binder, Typed};
use crate::build;

pub(super) fn is_of_pairs(name: &str) -> bool {
    name == "corr" || name.starts_with("covar_") || name.starts_with("regr_")
}

fn float(value: f64) -> Typed {
    Typed::new(lit(value), Type::Float8)
}

/// The value where `condition` holds, and NULL elsewhere.
fn float_if(condition: Expr, value: Typed) -> Typed {
    Typed::new(build::case(vec![(condition, value.expr)], None), Type::Float8)
}

/// The population's covariance of two arrays of floats, which have their NULLs in the same places.
fn covariance(arrays: &[Value], _: &Call) -> Result<Value> {
    let [Value::Array(ys), Value::Array(xs)] = arrays else { return Ok(Value::Null) };
    let (mut count, mut mean_y, mut mean_x, mut products) = (0.0, 0.0, 0.0, 0.0);
    for pair in ys.iter().zip(xs) {
        stop::step()?;
        let (&Value::Float(y), &Value::Float(x)) = pair else { continue };
        let from_old_mean = x - mean_x;
        count += 1.0;
        mean_x += from_old_mean / count;
        mean_y += (y - mean_y) / count;
        products += from_old_mean * (y - mean_y);
    }
    Ok(if count > 0.0 { Value::Float(products / count) } else { Value::Null })
}

impl Binder<'_> {
    pub(super) fn spread(
        &mut self,
        name: &str,
        value: Typed,
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        let sample = !name.ends_with("_pop");
        let root = name.starts_with("stddev");
        if modifiers.distinct {
            return unsupported(format_args!("{name} with DISTINCT"));
        }
        if value.ty().is_float() {
            let value = self.cast(value, &Type::Float8)?;
            if modifiers.slides() {
                let mut variance = self.afresh([&value, &value], modifiers)?;
                if sample {
                    let count = self.count(value, modifiers)?;
                    variance = self.of_sample(variance, count)?;
                }
                return if root { self.function("sqrt", vec![variance]) } else { Ok(variance) };
            }
            let function = match (sample, root) {
                (true, true) => plain::stddev::stddev_udaf(),
                (false, true) => plain::stddev::stddev_pop_udaf(),
                (true, false) => plain::variance::var_samp_udaf(),
                (false, false) => plain::variance::var_pop_udaf(),
            };
            let spread = self.part(function, value.clone(), Type::Float8, modifiers)?;
            let spread = self.checked_spread(spread, [&value, &value], modifiers)?;
            return if sample { Ok(spread) } else { self.unless_alone(spread, value, modifiers) };
        }
        let value = self.widened(value)?;
        let factors = vec![self.again(&value)?, self.again(&value)?];
        let square = self.operator("*", factors)?;
        let count = self.count(value.clone(), modifiers)?;
        let parts = vec![count, self.sum(value, modifiers)?, self.sum(square, modifiers)?];
        Ok(self.step(Step::Variance { sample, root }, parts))
    }

    /// The spread of one value is NaN unless the value is finite, where DataFusion's is always 0.
    fn unless_alone(
        &mut self,
        spread: Typed,
        value: Typed,
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        let is_alone = self.count(value.clone(), modifiers)?.expr.eq(lit(1_i64));
        let only = self.unchecked_sum(value, modifiers)?;
        let none = self.operator("-", vec![only.clone(), only])?;
        Ok(Typed::new(build::case(vec![(is_alone, none.expr)], Some(spread.expr)), Type::Float8))
    }

    /// The covariance of a sliding frame. Taking floats back out of running sums loses digits.
    fn afresh(&mut self, [y, x]: [&Typed; 2], modifiers: &Modifiers) -> Result<Typed> {
        let ys = self.gathered(y.clone(), modifiers.clone())?;
        let xs = self.gathered(x.clone(), modifiers.clone())?;
        let types = vec![ys.ty().clone(), xs.ty().clone()];
        let call = Call::new(Notation::Internal("covariance"), types, Type::Float8, covariance);
        self.checked_spread(Typed::call(call, vec![ys.expr, xs.expr]), [y, x], modifiers)
    }

    /// A sample's variance or covariance, from the population's.
    fn of_sample(&mut self, population: Typed, count: Typed) -> Result<Typed> {
        let has_several = count.expr.clone().gt(lit(1_i64));
        let count = self.cast(count, &Type::Float8)?;
        let freedom = self.operator("-", vec![count.clone(), float(1.0)])?;
        let sum = self.operator("*", vec![population, count])?;
        Ok(float_if(has_several, self.operator("/", vec![sum, freedom])?))
    }

    /// The population's covariance. It is exactly zero if a column has only one value, which
    /// rounding would blur.
    fn moment(&mut self, [y, x]: [&Typed; 2], modifiers: &Modifiers) -> Result<Typed> {
        if modifiers.slides() {
            return self.afresh([y, x], modifiers);
        }
        let moment = if y == x {
            let function = plain::variance::var_pop_udaf();
            let variance = self.part(function, x.clone(), Type::Float8, modifiers)?;
            self.unless_alone(variance, x.clone(), modifiers)?
        } else {
            let function = plain::covariance::covar_pop_udaf();
            self.part_of(function, vec![y.expr.clone(), x.expr.clone()], Type::Float8, modifiers)?
        };
        let mut flat = Vec::new();
        for column in [y, x] {
            let least = self.extreme("min", column.clone(), modifiers)?;
            let greatest = self.extreme("max", column.clone(), modifiers)?;
            flat.push(self.compare(least, "=", greatest)?);
        }
        let is_finite = self.compare(moment.clone(), "<", float(f64::MAX))?;
        let zero = vec![(build::any_of(flat).and(is_finite), lit(0.0_f64))];
        let moment = Typed::new(build::case(zero, Some(moment.expr)), Type::Float8);
        self.checked_spread(moment, [y, x], modifiers)
    }

    /// `corr`, `covar_*` or `regr_*`, over the rows that have both values.
    pub(super) fn of_pairs(
        &mut self,
        name: &str,
        [y, x]: [Typed; 2],
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        if [&y, &x].iter().any(|value| value.ty.as_ref().is_some_and(|ty| !ty.is_number())) {
            return Err(mismatch(name, y.ty.as_ref()));
        }
        if modifiers.distinct {
            return unsupported(format_args!("{name} with DISTINCT"));
        }
        let modifiers = &Modifiers { order_by: Vec::new(), ..modifiers.clone() };
        let (y, x) = (self.cast(y, &Type::Float8)?, self.cast(x, &Type::Float8)?);
        let (has_y, has_x) =
            (self.again(&y)?.expr.is_not_null(), self.again(&x)?.expr.is_not_null());
        let (y, x) = (&float_if(has_x, y), &float_if(has_y, x));
        let count = self.count(x.clone(), modifiers)?;
        let mut squares = |pair: [&Typed; 2]| {
            let moment = self.moment(pair, modifiers)?;
            let count = self.cast(count.clone(), &Type::Float8)?;
            self.operator("*", vec![moment, count])
        };
        match name {
            "regr_sxx" => squares([x, x]),
            "regr_syy" => squares([y, y]),
            "regr_sxy" => squares([y, x]),
            "regr_count" => Ok(count),
            "regr_avgx" => self.average(x.clone(), modifiers),
            "regr_avgy" => self.average(y.clone(), modifiers),
            "covar_pop" => self.moment([y, x], modifiers),
            "covar_samp" => {
                let population = self.moment([y, x], modifiers)?;
                self.of_sample(population, count)
            }
            _ => self.of_line(name, [y, x], modifiers),
        }
    }

    /// A measure of the line that fits best, which there is only if `x` varies.
    fn of_line(&mut self, name: &str, [y, x]: [&Typed; 2], modifiers: &Modifiers) -> Result<Typed> {
        let joint = self.moment([y, x], modifiers)?;
        let of_x = self.moment([x, x], modifiers)?;
        let x_varies = self.compare(of_x.clone(), "<>", float(0.0))?;
        let value = if matches!(name, "regr_slope" | "regr_intercept") {
            let mut line = self.operator("/", vec![joint, of_x])?;
            if name == "regr_intercept" {
                let mean_x = self.average(x.clone(), modifiers)?;
                let mean_y = self.average(y.clone(), modifiers)?;
                let rise = self.operator("*", vec![line, mean_x])?;
                line = self.operator("-", vec![mean_y, rise])?;
            }
            line
        } else {
            let of_y = self.moment([y, y], modifiers)?;
            let y_varies = self.compare(of_y.clone(), "<>", float(0.0))?;
            let both = self.operator("*", vec![of_x, of_y])?;
            if name == "corr" {
                let root = self.function("sqrt", vec![both])?;
                float_if(y_varies, self.operator("/", vec![joint, root])?)
            } else {
                let square = self.operator("*", vec![joint.clone(), joint])?;
                let fit = self.operator("/", vec![square, both])?.expr;
                Typed::new(build::case(vec![(y_varies, fit)], Some(lit(1.0_f64))), Type::Float8)
            }
        };
        Ok(float_if(x_varies, value))
    }
}
