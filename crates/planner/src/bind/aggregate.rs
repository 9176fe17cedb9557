//! Aggregates, each made of a few that DataFusion computes exactly and a step that finishes it.

use std::sync::Arc;

use datafusion_expr::expr::{AggregateFunction, Sort};
use datafusion_expr::{AggregateUDF, Expr, LogicalPlan, lit};
use datafusion_functions_aggregate as plain;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Step};
use pactgate_sql::syntax::ast;
use pactgate_sql::value::{Type, Value};

use super::compare::ordering_key;
use super::expr::unsupported;
use super::gather::gather;
use super::select::Clause;
use super::{Binder, Typed};
use crate::build;
use crate::failure::can_fail;

pub(super) const NAMES: [&str; 21] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "bool_and",
    "bool_or",
    "every",
    "array_agg",
    "string_agg",
    "json_agg",
    "jsonb_agg",
    "percentile_cont",
    "percentile_disc",
    "mode",
    "variance",
    "var_samp",
    "var_pop",
    "stddev",
    "stddev_samp",
    "stddev_pop",
];

/// The modifiers of one call, which all of its parts share.
#[derive(Clone, Default)]
pub(super) struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order_by: Vec<Sort>,
    pub window: Option<super::window::Frame>,
}

impl Modifiers {
    fn slides(&self) -> bool {
        self.window.as_ref().is_some_and(super::window::Frame::slides)
    }
}

impl Binder<'_> {
    pub(super) fn aggregate_call(&mut self, call: &ast::Call) -> Result<Typed> {
        if !matches!(self.block.clause, Clause::Output | Clause::Having | Clause::Window) {
            let message = "aggregate functions are not allowed here";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message));
        }
        self.in_clause(Clause::Row, |binder| binder.aggregate(call, None))
    }

    pub(super) fn aggregate(
        &mut self,
        call: &ast::Call,
        window: Option<super::window::Frame>,
    ) -> Result<Typed> {
        let mut arguments = self.exprs(call.arguments.iter().map(|argument| &argument.value))?;
        let keys = self.exprs(call.order_by.iter().map(|key| &key.expr))?;
        let filter =
            call.filter.as_ref().map(|filter| self.condition(filter, "FILTER")).transpose()?;
        let exprs = || arguments.iter().chain(&keys).map(|typed| &typed.expr).chain(&filter);
        if window.is_none()
            && exprs().any(Expr::contains_outer)
            && !exprs().any(Expr::any_column_refs)
        {
            return unsupported("an aggregate of an outer query's columns");
        }
        if call.distinct && window.is_some() {
            return Err(SqlError::unsupported("DISTINCT in a window function"));
        }
        if call.distinct && keys.iter().any(|key| !arguments.contains(key)) {
            let message =
                "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        let mut order_by = Vec::new();
        for (key, typed) in call.order_by.iter().zip(&keys) {
            order_by.push(self.sort(key, typed.clone())?);
        }
        if call.within_group {
            arguments.splice(0..0, keys);
        }
        if call.star {
            arguments.push(Typed::boolean(lit(true)));
        }
        let ordered_set = call.name == "mode" || call.name.starts_with("percentile");
        if call.within_group != ordered_set || call.star && call.name != "count" {
            let message = format!("{} cannot be called in this form", call.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        let modifiers = Modifiers { distinct: call.distinct, filter, order_by, window };
        let mut arguments = arguments.into_iter();
        let Some(value) = arguments.next() else { return Err(mismatch(&call.name, None)) };
        let mut value = self.settle(value, &Type::Text)?;
        if call.distinct {
            value = self.groupable(value)?;
        }
        match (arguments.next(), arguments.next()) {
            (None, _) => self.unary_aggregate(&call.name, value, modifiers),
            (Some(second), None) => self.binary_aggregate(&call.name, value, second, modifiers),
            _ => Err(mismatch(&call.name, value.ty.as_ref())),
        }
    }

    fn unary_aggregate(&mut self, name: &str, value: Typed, modifiers: Modifiers) -> Result<Typed> {
        let ty = value.ty().clone();
        let unordered = &Modifiers { order_by: Vec::new(), ..modifiers.clone() };
        match (name, &ty) {
            ("count", _) => self.count(value, unordered),
            ("sum", _) if ty.is_number() => self.sum(value, unordered),
            ("avg", _) if ty.is_number() => {
                let value = if ty.is_float() { self.cast(value, &Type::Float8)? } else { value };
                let count = self.count(value.clone(), unordered)?;
                let sum = self.sum(value, unordered)?;
                let sum = self.widened(sum)?;
                self.operator("/", vec![sum, count])
            }
            ("sum" | "avg" | "min" | "max", Type::Interval) => {
                unsupported(format_args!("{name} of intervals"))
            }
            ("min" | "max", Type::Bool | Type::Json | Type::Jsonb | Type::Uuid | Type::Bytea) => {
                Err(mismatch(name, Some(&ty)))
            }
            ("min" | "max", _) => {
                let function = if name == "min" {
                    plain::min_max::min_udaf()
                } else {
                    plain::min_max::max_udaf()
                };
                let value = self.enum_operand(value);
                let extreme = self.part(function, value.clone(), ty.clone(), unordered)?;
                if !unordered.slides() {
                    return Ok(extreme);
                }
                // Over a frame that holds only NULLs, DataFusion repeats the last value that it
                // saw.
                let any = self.count(value, unordered)?.expr.gt(lit(0_i64));
                Ok(Typed::new(build::case(vec![(any, extreme.expr)], None), ty))
            }
            ("bool_and" | "every" | "bool_or", Type::Bool) if unordered.slides() => {
                let number = self.cast(value, &Type::Int4)?;
                let extreme = self.unary_aggregate(
                    if name == "bool_or" { "max" } else { "min" },
                    number,
                    modifiers,
                )?;
                self.cast(extreme, &Type::Bool)
            }
            ("bool_and" | "every", Type::Bool) => {
                self.part(plain::bool_and_or::bool_and_udaf(), value, ty, unordered)
            }
            ("bool_or", Type::Bool) => {
                self.part(plain::bool_and_or::bool_or_udaf(), value, ty, unordered)
            }
            ("array_agg", _) => self.gathered(value, modifiers),
            ("json_agg", _) => Ok(step(Step::JsonAgg, vec![self.gathered(value, modifiers)?])),
            ("jsonb_agg", _) => Ok(step(Step::JsonbAgg, vec![self.gathered(value, modifiers)?])),
            ("mode", _) => Ok(step(Step::Mode, vec![self.gathered(value, modifiers)?])),
            _ if (name.starts_with("var") || name.starts_with("stddev")) && ty.is_number() => {
                self.spread(name, value, unordered)
            }
            _ => Err(mismatch(name, Some(&ty))),
        }
    }

    fn binary_aggregate(
        &mut self,
        name: &str,
        value: Typed,
        second: Typed,
        modifiers: Modifiers,
    ) -> Result<Typed> {
        match name {
            "string_agg" if value.ty() == &Type::Text && second.ty() == &Type::Text => {
                let separator = self.settle(second, &Type::Text)?;
                let values = self.gathered(value, modifiers.clone())?;
                if separator.value().is_none() {
                    return unsupported("string_agg with a separator that is not a constant");
                }
                let separator = self.coalesce(vec![separator, Typed::untyped(Some(""))])?;
                Ok(step(Step::StringAgg, vec![values, separator]))
            }
            "percentile_cont" | "percentile_disc" => {
                let fraction = self.known(second, &Type::Float8, "a percentile")?;
                let fraction = Typed::constant(&fraction, &Type::Float8)?;
                let (finish, value) = match name {
                    "percentile_disc" => (Step::PercentileDisc, value),
                    _ if value.ty().is_number() => {
                        (Step::PercentileCont, self.cast(value, &Type::Float8)?)
                    }
                    _ => return unsupported(format_args!("{name} of {}", value.ty())),
                };
                Ok(step(finish, vec![self.gathered(value, modifiers)?, fraction]))
            }
            _ => Err(mismatch(name, value.ty.as_ref())),
        }
    }

    fn count(&mut self, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        self.part(plain::count::count_udaf(), value, Type::Int8, modifiers)
    }

    fn widened(&mut self, value: Typed) -> Result<Typed> {
        match value.ty().digits() {
            Some(digits) => self.cast(value, &Type::Numeric(Some(digits))),
            None => Ok(value),
        }
    }

    /// DataFusion's sums wrap around, so each is taken in a type with room for 10^10 rows.
    fn sum(&mut self, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        let (summed, result) = match (value.ty(), value.ty().digits()) {
            (Type::Int2 | Type::Int4, _) => (Type::Int8, Type::Int8),
            (ty @ (Type::Float4 | Type::Float8), _) => (Type::Float8, ty.clone()),
            (_, Some(digits)) => {
                let widest = Type::numeric(u32::from(38 - digits.scale), digits.scale.into());
                let summed =
                    if digits.precision <= 28 { widest.clone() } else { Type::Numeric(None) };
                (summed, widest)
            }
            (_, None) => (Type::Numeric(None), Type::Numeric(None)),
        };
        let value = self.cast(value, &summed)?;
        // Taking floats back out of a running sum loses the small ones, so each frame is added
        // afresh.
        let sum = match summed.is_float() && modifiers.slides() {
            true => step(Step::Sum, vec![self.gathered(value, modifiers.clone())?]),
            false => self.part(plain::sum::sum_udaf(), value, summed, modifiers)?,
        };
        self.cast(sum, &result)
    }

    fn spread(&mut self, name: &str, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        let sample = !name.ends_with("_pop");
        let root = name.starts_with("stddev");
        if modifiers.distinct {
            return unsupported(format_args!("{name} with DISTINCT"));
        }
        if value.ty().is_float() && modifiers.slides() {
            return unsupported(format_args!("{name} of floats over a sliding frame"));
        }
        if value.ty().is_float() {
            let function = match (sample, root) {
                (true, true) => plain::stddev::stddev_udaf(),
                (false, true) => plain::stddev::stddev_pop_udaf(),
                (true, false) => plain::variance::var_samp_udaf(),
                (false, false) => plain::variance::var_pop_udaf(),
            };
            let value = self.cast(value, &Type::Float8)?;
            return self.part(function, value, Type::Float8, modifiers);
        }
        let value = self.widened(value)?;
        let factors = vec![self.again(&value)?, self.again(&value)?];
        let square = self.operator("*", factors)?;
        let count = self.count(value.clone(), modifiers)?;
        let parts = vec![count, self.sum(value, modifiers)?, self.sum(square, modifiers)?];
        Ok(step(Step::Variance { sample, root }, parts))
    }

    fn gathered(&mut self, value: Typed, mut modifiers: Modifiers) -> Result<Typed> {
        if value.ty().element().is_some() {
            return unsupported("an array of arrays");
        }
        if modifiers.distinct {
            // Postgres sorts to find the distinct values, and people rely on that order.
            let (asc, nulls_first) = modifiers
                .order_by
                .first()
                .map_or((true, false), |sort| (sort.asc, sort.nulls_first));
            modifiers.order_by = vec![Sort::new(value.expr.clone(), asc, nulls_first)];
        }
        if modifiers.order_by.is_empty() && modifiers.window.is_none() {
            modifiers.order_by.clone_from(&self.block.input_order);
        }
        let ty = Type::array_of(value.ty().clone());
        self.part(gather(), value, ty, &modifiers)
    }

    /// Asks the query for one plain aggregate, and gives the column that will hold it.
    fn part(
        &mut self,
        function: Arc<AggregateUDF>,
        value: Typed,
        ty: Type,
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        let Modifiers { distinct, filter, order_by, window } = modifiers.clone();
        let value = match &filter {
            Some(filter) if can_fail(&value.expr) => {
                build::case(vec![(filter.clone(), value.expr)], None)
            }
            _ => value.expr,
        };
        let name = function.name().to_owned();
        let column = match window {
            Some(_) if !order_by.is_empty() => {
                return Err(SqlError::unsupported("ORDER BY in a window function"));
            }
            Some(frame) => {
                self.block.windows.add(frame.over(function, vec![value], filter), &name, self.names)
            }
            None => {
                let filter = filter.map(Box::new);
                let call = AggregateFunction::new_udf(
                    function,
                    vec![value],
                    distinct,
                    filter,
                    order_by,
                    None,
                );
                self.block.aggregates.add(Expr::AggregateFunction(call), &name, self.names)
            }
        };
        Ok(Typed::new(column, ty))
    }

    /// `ARRAY(query)`: the rows of `plan` in its order.
    pub(super) fn collected(&mut self, plan: LogicalPlan, value: Typed) -> Result<Typed> {
        if value.ty().element().is_some() {
            return unsupported("an array of arrays");
        }
        let ty = Type::array_of(value.ty().clone());
        let (plan, order_by) = super::query::with_its_order(plan);
        let call =
            AggregateFunction::new_udf(gather(), vec![value.expr], false, None, order_by, None);
        let name = self.names.fresh("array");
        let plan =
            build::aggregate(plan, Vec::new(), vec![Expr::AggregateFunction(call).alias(&name)])?;
        let empty = Typed::constant(&Value::Array(Vec::new()), &ty)?;
        let array = self.coalesce(vec![Typed::new(build::column(&name), ty.clone()), empty])?;
        let plan = build::project(plan, vec![array.expr.alias(self.names.fresh("array"))])?;
        Ok(Typed::new(Expr::ScalarSubquery(build::subquery(plan)), ty))
    }

    pub(super) fn sort(&mut self, key: &ast::SortKey, typed: Typed) -> Result<Sort> {
        if typed.ty() == &Type::Jsonb {
            return unsupported("ordering jsonb");
        }
        let typed = self.settle(typed, &Type::Text)?;
        Ok(Sort::new(ordering_key(typed)?.expr, !key.descending, key.nulls_first))
    }

    /// The value as `GROUP BY` and `DISTINCT` must see it to find the equal ones.
    pub(super) fn groupable(&mut self, typed: Typed) -> Result<Typed> {
        match typed.ty() {
            Type::Interval => unsupported("grouping by an interval"),
            _ => ordering_key(self.settle(typed, &Type::Text)?),
        }
    }
}

fn step(step: Step, parts: Vec<Typed>) -> Typed {
    let types: Vec<Type> = parts.iter().map(|part| part.ty().clone()).collect();
    Typed::call(
        functions::internal(step, &types),
        parts.into_iter().map(|part| part.expr).collect(),
    )
}

pub(super) fn mismatch(name: &str, first: Option<&Type>) -> SqlError {
    let first = first.map(Type::to_string).unwrap_or_default();
    SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("function {name}({first}) does not exist"))
}
