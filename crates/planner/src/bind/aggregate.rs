//! Aggregates, each made of a few that DataFusion computes exactly and a step that finishes it.
//! `lists` has those that gather their values, and `statistics` the variances and their kin.
//! `overflow` checks those of floats.

use std::sync::Arc;

use datafusion_expr::expr::{AggregateFunction, Sort};
use datafusion_expr::{AggregateUDF, Expr, lit};
use datafusion_functions_aggregate as plain;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::Step;
use pactgate_sql::syntax::ast;
use pactgate_sql::value::{OidKind, Type};

use super::expr::unsupported;
use super::float_extremes::float_extreme;
use super::fold::{GREATEST_PADDED, LEAST_PADDED, fold};
use super::keys::key_apart;
use super::select::Clause;
use super::{Binder, Typed, statistics};
use crate::build;
use crate::failure::can_fail;

pub(super) const NAMES: [&str; 39] = [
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
    "any_value",
    "bit_and",
    "bit_or",
    "bit_xor",
    "json_object_agg",
    "jsonb_object_agg",
    "corr",
    "covar_pop",
    "covar_samp",
    "regr_avgx",
    "regr_avgy",
    "regr_count",
    "regr_intercept",
    "regr_r2",
    "regr_slope",
    "regr_sxx",
    "regr_sxy",
    "regr_syy",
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
    pub fn slides(&self) -> bool {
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
        let name = call.name.as_str();
        let suggested = if statistics::is_of_pairs(name) { Type::Float8 } else { Type::Text };
        let mut value = self.settle(value, &suggested)?;
        if call.distinct {
            value = self.groupable(value)?;
        }
        match (arguments.next(), arguments.next()) {
            (None, _) => self.unary_aggregate(name, value, modifiers),
            (Some(second), None) => self.binary_aggregate(name, [value, second], modifiers),
            _ => Err(mismatch(name, value.ty.as_ref())),
        }
    }

    fn unary_aggregate(&mut self, name: &str, value: Typed, modifiers: Modifiers) -> Result<Typed> {
        let ty = value.ty().clone();
        let unordered = &Modifiers { order_by: Vec::new(), ..modifiers.clone() };
        let with_repeats = &Modifiers { distinct: false, ..unordered.clone() };
        match (name, &ty) {
            ("count", _) => self.count(value, unordered),
            ("sum", _) if ty.is_number() => self.sum(value, unordered),
            ("avg", _) if ty.is_number() => self.average(value, unordered),
            ("sum" | "avg", Type::Interval | Type::Time) => {
                self.of_intervals(name, value, unordered)
            }
            ("min" | "max", _) => self.extreme(name, value, unordered),
            ("any_value", _) if self.environment.major() >= 16 => {
                self.part(fold("any_value", &ty), value, ty.clone(), with_repeats)
            }
            ("bool_and" | "every" | "bool_or", Type::Bool) if unordered.slides() => {
                let number = self.cast(value, &Type::Int4)?;
                let name = if name == "bool_or" { "max" } else { "min" };
                let extreme = self.extreme(name, number, unordered)?;
                self.cast(extreme, &Type::Bool)
            }
            ("bool_and" | "every", Type::Bool) => {
                self.part(plain::bool_and_or::bool_and_udaf(), value, ty, unordered)
            }
            ("bool_or", Type::Bool) => {
                self.part(plain::bool_and_or::bool_or_udaf(), value, ty, unordered)
            }
            ("bit_and" | "bit_or" | "bit_xor", Type::Bit | Type::Varbit) => {
                unsupported(format_args!("{name} of bit strings"))
            }
            ("bit_and" | "bit_or" | "bit_xor", _) if ty.is_integer() => {
                let function = match name {
                    _ if unordered.slides() => {
                        return unsupported(format_args!("{name} over a sliding frame"));
                    }
                    "bit_and" => plain::bit_and_or_xor::bit_and_udaf(),
                    "bit_or" => plain::bit_and_or_xor::bit_or_udaf(),
                    _ if unordered.distinct => return unsupported("bit_xor with DISTINCT"),
                    _ => plain::bit_and_or_xor::bit_xor_udaf(),
                };
                self.part(function, value, ty, with_repeats)
            }
            ("array_agg", _) if ty.element().is_some() => unsupported("an array of arrays"),
            ("array_agg", _) => self.gathered(value, modifiers),
            ("json_agg" | "jsonb_agg", _) => self.json_array(name, value, modifiers),
            ("mode", _) => {
                let values = self.gathered(value, modifiers)?;
                Ok(self.step(Step::Mode, vec![values]))
            }
            _ if (name.starts_with("var") || name.starts_with("stddev")) && ty.is_number() => {
                self.spread(name, value, unordered)
            }
            _ => Err(mismatch(name, Some(&ty))),
        }
    }

    fn binary_aggregate(
        &mut self,
        name: &str,
        pair: [Typed; 2],
        modifiers: Modifiers,
    ) -> Result<Typed> {
        match name {
            "string_agg" => self.joined_texts(pair, modifiers),
            "percentile_cont" | "percentile_disc" => self.percentile(name, pair, modifiers),
            "json_object_agg" | "jsonb_object_agg" => self.json_object(name, pair, modifiers),
            _ if statistics::is_of_pairs(name) => self.of_pairs(name, pair, &modifiers),
            _ => Err(mismatch(name, pair.first().map(Typed::ty))),
        }
    }

    /// `min` or `max`.
    pub(super) fn extreme(
        &mut self,
        name: &str,
        value: Typed,
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        let modifiers = &Modifiers { distinct: false, ..modifiers.clone() };
        let is_recent = self.environment.major() >= 18;
        let ty = match value.ty() {
            Type::Bytea | Type::Record(_) if is_recent => value.ty().clone(),
            ty @ (Type::Bool
            | Type::Json
            | Type::Jsonb
            | Type::Uuid
            | Type::Bytea
            | Type::Bit
            | Type::Varbit
            | Type::Record(_)
            | Type::Oid(OidKind::Xid | OidKind::Cid)) => return Err(mismatch(name, Some(ty))),
            Type::Oid(_) => Type::OID,
            Type::Name | Type::Varchar | Type::Char => Type::Text,
            ty @ Type::System(_) => return unsupported(format_args!("{name} of {ty}")),
            ty => ty.clone(),
        };
        let value = self.cast(value, &ty)?;
        let value = self.enum_operand(value);
        let is_least = name == "min";
        if ty.is_float() && !modifiers.slides() {
            return self.part(float_extreme(is_least, ty.arrow()), value, ty, modifiers);
        }
        if ty == Type::Bpchar {
            let function = fold(if is_least { LEAST_PADDED } else { GREATEST_PADDED }, &ty);
            return self.part(function, value, ty, modifiers);
        }
        if ty.arrow().is_nested() || ty == Type::Interval {
            let function = fold(if is_least { "min" } else { "max" }, &ty);
            return self.part(function, value, ty, modifiers);
        }
        let function =
            if is_least { plain::min_max::min_udaf() } else { plain::min_max::max_udaf() };
        let extreme = self.part(function, value.clone(), ty.clone(), modifiers)?;
        if !modifiers.slides() {
            return Ok(extreme);
        }
        // Over a frame that holds only NULLs, DataFusion repeats the last value that it saw.
        let any = self.count(value, modifiers)?.expr.gt(lit(0_i64));
        Ok(Typed::new(build::case(vec![(any, extreme.expr)], None), ty))
    }

    pub(super) fn count(&mut self, mut value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        if modifiers.distinct {
            value = key_apart(&value)?.unwrap_or(value);
        }
        self.part(plain::count::count_udaf(), value, Type::Int8, modifiers)
    }

    pub(super) fn average(&mut self, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        let value = if value.ty().is_float() { self.cast(value, &Type::Float8)? } else { value };
        let count = self.count(value.clone(), modifiers)?;
        let sum = self.sum(value, modifiers)?;
        let sum = self.widened(sum)?;
        self.operator("/", vec![sum, count])
    }

    /// `sum` or `avg`.
    fn of_intervals(&mut self, name: &str, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
        let value = self.cast(value, &Type::Interval)?;
        if modifiers.distinct {
            let values = self.gathered(value, modifiers.clone())?;
            return Ok(
                self.step(if name == "sum" { Step::Sum } else { Step::Average }, vec![values])
            );
        }
        let sum =
            self.part(fold("sum", &Type::Interval), value.clone(), Type::Interval, modifiers)?;
        if name == "sum" {
            return Ok(sum);
        }
        let count = self.count(value, modifiers)?;
        let count = self.cast(count, &Type::Float8)?;
        self.operator("/", vec![sum, count])
    }

    pub(super) fn widened(&mut self, value: Typed) -> Result<Typed> {
        match value.ty().digits() {
            Some(digits) => self.cast(value, &Type::Numeric(Some(digits))),
            None => Ok(value),
        }
    }

    /// DataFusion's sums wrap around, so each is taken in a type with room for 10^10 rows.
    pub(super) fn sum(&mut self, value: Typed, modifiers: &Modifiers) -> Result<Typed> {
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
        let sum = match summed.is_float() {
            true => self.float_sum(value, modifiers)?,
            false => self.part(plain::sum::sum_udaf(), value, summed, modifiers)?,
        };
        self.cast(sum, &result)
    }

    /// Asks the query for one plain aggregate, and gives the column that will hold it.
    pub(super) fn part(
        &mut self,
        function: Arc<AggregateUDF>,
        value: Typed,
        ty: Type,
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        self.part_of(function, vec![value.expr], ty, modifiers)
    }

    pub(super) fn part_of(
        &mut self,
        function: Arc<AggregateUDF>,
        values: Vec<Expr>,
        ty: Type,
        modifiers: &Modifiers,
    ) -> Result<Typed> {
        let Modifiers { distinct, filter, order_by, window } = modifiers.clone();
        let guarded = |value: Expr| match &filter {
            Some(filter) if can_fail(&value) => build::case(vec![(filter.clone(), value)], None),
            _ => value,
        };
        let values: Vec<Expr> = values.into_iter().map(guarded).collect();
        let name = function.name().to_owned();
        let column = match window {
            Some(_) if !order_by.is_empty() => {
                return Err(SqlError::unsupported("ORDER BY in a window function"));
            }
            Some(frame) => {
                self.block.windows.add(frame.over(function, values, filter), &name, self.names)
            }
            None => {
                let filter = filter.map(Box::new);
                let call =
                    AggregateFunction::new_udf(function, values, distinct, filter, order_by, None);
                self.block.aggregates.add(Expr::AggregateFunction(call), &name, self.names)
            }
        };
        Ok(Typed::new(column, ty))
    }
}

pub(super) fn mismatch(name: &str, first: Option<&Type>) -> SqlError {
    let first = first.map(Type::to_string).unwrap_or_default();
    SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("function {name}({first}) does not exist"))
}
