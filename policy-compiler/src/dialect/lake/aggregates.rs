//! Prints aggregates, of a group or of a window's frame.

use std::sync::Arc;

use datafusion_expr::expr::{AggregateFunction, Sort};
use datafusion_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan};
use pactgate_planner::build;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{self, Step};
use pactgate_sql::value::Type;

use super::barrier;
use super::calls::Operand;
use super::dialect::Bitwise;
use super::fragment::{Fragment, sql};
use super::nodes::{Printer, order_clause};
use super::writer::Writer;

/// One call of an aggregate, over a group or a frame.
pub(super) struct Gathering<'a> {
    pub name: &'a str,
    pub values: &'a [Expr],
    pub distinct: bool,
    pub filter: Option<&'a Expr>,
    pub order_by: &'a [Sort],
    pub over: &'a Fragment,
}

/// A call of `array_agg`, printed but for its order. A clause that it lacks is empty.
pub(super) struct ArrayAgg<'a> {
    pub value: Fragment,
    pub distinct: bool,
    pub filter: Fragment,
    pub order_by: &'a [Sort],
    pub over: &'a Fragment,
}

impl Printer<'_> {
    /// The node with each argument of `DISTINCT` computed under the barrier's token, if the engine
    /// could otherwise find it constant and count it once for each row.
    pub fn with_opaque_distincts(&self, node: &Aggregate) -> Result<Option<Aggregate>> {
        if !self.w.quirks.distinct_repeats_constants || node.aggr_expr.len() < 2 {
            return Ok(None);
        }
        let mut opaque = Vec::new();
        let mut calls = Vec::new();
        for call in &node.aggr_expr {
            let mut call = call.clone().unalias();
            if let Expr::AggregateFunction(AggregateFunction { params, .. }) = &mut call
                && params.distinct
                && let [value] = params.args.as_mut_slice()
            {
                let name = self.w.fresh('d').text;
                let plain = std::mem::replace(value, build::column(&name));
                // The engine wants a key of `ORDER BY` to be the argument itself.
                for key in params.order_by.iter_mut().filter(|key| key.expr == plain) {
                    key.expr = build::column(&name);
                }
                opaque.push(build::case(vec![(barrier::token(), plain)], None).alias(name));
            }
            calls.push(call);
        }
        if opaque.is_empty() {
            return Ok(None);
        }
        let mut guarded = node.clone();
        guarded.input = Arc::new(build::extend(node.input.as_ref().clone(), opaque)?);
        guarded.aggr_expr = calls;
        Ok(Some(guarded))
    }

    pub fn aggregate(&mut self, call: &Expr, input: &LogicalPlan) -> Result<Fragment> {
        let call = call.clone().unalias();
        let Expr::AggregateFunction(AggregateFunction { func, params }) = &call else {
            return self.w.refuse("this aggregate");
        };
        let gathering = Gathering {
            name: func.name(),
            values: &params.args,
            distinct: params.distinct,
            filter: params.filter.as_deref(),
            order_by: &params.order_by,
            over: &Fragment::default(),
        };
        self.gathering(&gathering, input)
    }

    pub fn gathering(&mut self, call: &Gathering<'_>, input: &LogicalPlan) -> Result<Fragment> {
        let Gathering { name, over, .. } = *call;
        let Some(first) = call.values.first() else { return self.w.refuse(name) };
        if name == "array_agg" {
            return self.collected(first, call);
        }
        let mut values = self.exprs(call.values)?;
        if let Some(filter) = call.filter {
            let test = self.expr(filter)?;
            for printed in &mut values {
                let value = std::mem::take(printed);
                *printed = sql!("CASE WHEN {test} THEN {value} END", test, value);
            }
        }
        let value = Fragment::list(&values);
        let ty = Type::from_arrow(&first.get_type(input.schema())?);
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let plain = |function: &str| sql!("{function}({distinct}{value}){over}", value, over);
        let w = &self.w;
        Ok(match (name, &ty) {
            ("sum", Some(Type::Interval)) if !call.distinct => {
                let parts = w.interval_parts(&value);
                let total = w.interval(parts.map(|part| sql!("sum({part}){over}", part, over)));
                sql!("CASE WHEN count({value}){over} > 0 THEN {total} END", value, over, total)
            }
            ("min" | "max", Some(span @ Type::Interval)) => {
                let sort_key = functions::internal(Step::SortKey, std::slice::from_ref(span));
                let operand = Operand { sql: value.clone(), ty: span, value: None };
                let key = w.call(&sort_key, &[operand])?;
                let present = sql!("CASE WHEN {value} IS NOT NULL THEN {key} END", value, key);
                sql!("{name}_by({value}, {present}){over}", value, present, over)
            }
            ("min" | "max", _) => {
                self.check_comparable(first)?;
                extreme(w, name, &value, ty.as_ref().is_some_and(Type::is_float), over)
            }
            ("any_value", _) => sql!("{any}{over}", any = any_value(&value), over),
            ("bit_and" | "bit_or" | "bit_xor", Some(integer)) => {
                let operator = match name {
                    "bit_and" => Bitwise::And,
                    "bit_or" => Bitwise::Or,
                    _ => Bitwise::Xor,
                };
                let bits = w.dialect.bit_aggregate(operator, &w.cast(&value, &Type::Int8));
                w.cast(&sql!("{bits}{over}", bits, over), integer)
            }
            ("stddev", _) => plain("stddev_samp"),
            ("var", _) => plain("var_samp"),
            (
                "count" | "sum" | "bool_and" | "bool_or" | "stddev_pop" | "var_pop" | "covar_pop",
                _,
            ) => plain(name),
            _ => return w.refuse(format_args!("the aggregate {name}")),
        })
    }

    fn collected(&mut self, value: &Expr, call: &Gathering<'_>) -> Result<Fragment> {
        let Gathering { distinct, order_by, over, .. } = *call;
        let dialect = self.w.dialect;
        let value = self.expr(value)?;
        let test = call.filter.map(|filter| self.expr(filter)).transpose()?.unwrap_or_default();
        if test.is_empty() || over.is_empty() {
            let filter = if test.is_empty() { test } else { sql!(" FILTER (WHERE {test})", test) };
            return dialect.array_agg(self, &ArrayAgg { value, distinct, filter, order_by, over });
        }
        // A window takes no `FILTER`, so each value that passes is gathered in an array of its own.
        let value = sql!("CASE WHEN {test} THEN {one} END", test, one = self.w.array(&[value]));
        let count = sql!("count({value}){over}", value, over);
        let filter = Fragment::default();
        let all = dialect.array_agg(self, &ArrayAgg { value, distinct, filter, order_by, over })?;
        let passed = self.w.without_nulls(&all);
        Ok(sql!("CASE WHEN {count} > 0 THEN flatten({passed}) END", count, passed))
    }

    pub fn order_by(&mut self, keys: &[Sort]) -> Result<Fragment> {
        Ok(order_clause(&self.sort_keys(keys)?))
    }
}

/// `min` or `max`. Where the maximum passes over NaN, a NaN is looked for first.
pub(super) fn extreme(
    w: &Writer,
    name: &str,
    value: &Fragment,
    is_float: bool,
    over: &Fragment,
) -> Fragment {
    let plain = sql!("{name}({value}){over}", value, over);
    if name != "max" || !is_float || !w.quirks.nan_is_unordered {
        return plain;
    }
    let is_nan = w.is_nan(value);
    let nan = sql!("min(CASE WHEN {is_nan} THEN {value} END){over}", is_nan, value, over);
    Fragment::call("coalesce", &[&nan, &plain])
}

/// One of the values that are not NULL, of any type.
pub(super) fn any_value(value: &Fragment) -> Fragment {
    sql!("min_by({value}, CASE WHEN {value} IS NOT NULL THEN 0 END)", value)
}
