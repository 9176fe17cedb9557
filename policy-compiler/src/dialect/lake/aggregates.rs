//! Prints aggregates and window functions.

use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_expr::expr::{AggregateFunction, Sort};
use datafusion_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits,
};
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::{Type, Value, Zone};

use super::barrier;
use super::fragment::{Fragment, sql};
use super::nodes::{Printer, order_clause};

const RANKS: [&str; 8] =
    ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead"];

/// One call of an aggregate, over a group or a frame.
struct Gathering<'a> {
    name: &'a str,
    value: &'a Expr,
    distinct: bool,
    filter: Option<&'a Expr>,
    order_by: &'a [Sort],
    over: &'a Fragment,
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
        let [value] = params.args.as_slice() else { return self.w.refuse(func.name()) };
        let gathering = Gathering {
            name: func.name(),
            value,
            distinct: params.distinct,
            filter: params.filter.as_deref(),
            order_by: &params.order_by,
            over: &Fragment::default(),
        };
        self.gathering(gathering, input)
    }

    fn gathering(&mut self, call: Gathering<'_>, input: &LogicalPlan) -> Result<Fragment> {
        if call.name == "array_agg" {
            return self.collected(&call);
        }
        let over = call.over;
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let mut value = self.expr(call.value)?;
        if let Some(filter) = call.filter {
            value = sql!("CASE WHEN {test} THEN {value} END", test = self.expr(filter)?, value);
        }
        let name = match call.name {
            "stddev" => "stddev_samp",
            "var" => "var_samp",
            "min" | "max" => self.check_comparable(call.value).map(|()| call.name)?,
            name => name,
        };
        let gathered = sql!("{name}({distinct}{value}){over}", value, over);
        // Where the maximum passes over NaN, a NaN is looked for first.
        if name == "max"
            && self.w.quirks.nan_is_unordered
            && call.value.get_type(input.schema())?.is_floating()
        {
            let is_nan = self.w.is_nan(&value);
            let nan = sql!("min(CASE WHEN {is_nan} THEN {value} END){over}", is_nan, value, over);
            return Ok(Fragment::call("coalesce", &[&nan, &gathered]));
        }
        Ok(gathered)
    }

    pub fn order_by(&mut self, keys: &[Sort]) -> Result<Fragment> {
        Ok(order_clause(&self.sort_keys(keys)?))
    }

    fn collected(&mut self, call: &Gathering<'_>) -> Result<Fragment> {
        let value = self.expr(call.value)?;
        let filter = match call.filter.map(|filter| self.expr(filter)).transpose()? {
            Some(_) if !call.over.is_empty() => {
                return self.w.refuse("FILTER in a window that gathers values");
            }
            Some(test) => sql!(" FILTER (WHERE {test})", test),
            None => Fragment::default(),
        };
        let Gathering { distinct, order_by, over, .. } = *call;
        let dialect = self.w.dialect;
        dialect.array_agg(self, &ArrayAgg { value, distinct, filter, order_by, over })
    }

    /// A window with no order of its own takes its rows as they come, which is `input_order`.
    pub fn window(
        &mut self,
        call: &Expr,
        input: &LogicalPlan,
        input_order: &Fragment,
    ) -> Result<Fragment> {
        let Expr::WindowFunction(call) = call.clone().unalias() else {
            return self.w.refuse("this window function");
        };
        let mut name = call.fun.name();
        let params = &call.params;
        let keys: Vec<Expr> =
            params.partition_by.iter().filter(|key| key.as_literal().is_none()).cloned().collect();
        let partition = Fragment::list(&self.exprs(&keys)?).clause("PARTITION BY ");
        let has_peers = name.contains("rank") || name == "cume_dist";
        let order = if !params.order_by.is_empty() {
            self.order_by(&params.order_by)?
        } else if !input_order.is_empty() && !has_peers {
            input_order.clone()
        } else if self.w.quirks.window_needs_order || matches!(name, "lag" | "lead") {
            Fragment::plain(" ORDER BY NULL")
        } else {
            Fragment::default()
        };
        let frame =
            if RANKS.contains(&name) { String::new() } else { self.frame(&params.window_frame)? };
        let over = sql!(" OVER ({partition}{order}{frame})", partition, order);
        let mut arguments = self.exprs(&params.args)?;
        // Spark wants its counts as plain integers.
        if let Some((printed, count)) =
            arguments.iter_mut().zip(&params.args).nth(usize::from(name != "ntile"))
        {
            let Some(count) = count.as_literal().map(ToString::to_string) else {
                return Err(SqlError::internal("a window function's count is not a constant"));
            };
            if count.starts_with('-') {
                name = if name == "lag" { "lead" } else { "lag" };
            }
            *printed = Fragment::plain(count.trim_start_matches('-'));
        }
        match params.args.as_slice() {
            [value] if !RANKS.contains(&name) && !name.ends_with("_value") => {
                let filter = params.filter.as_deref();
                self.gathering(
                    Gathering { name, value, distinct: false, filter, order_by: &[], over: &over },
                    input,
                )
            }
            _ => Ok(sql!("{name}({list}){over}", list = Fragment::list(&arguments), over)),
        }
    }

    fn frame(&self, frame: &WindowFrame) -> Result<String> {
        if frame.units == WindowFrameUnits::Groups && !self.w.quirks.has_groups_frames {
            return self.w.refuse("a GROUPS frame");
        }
        let bound = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::CurrentRow => Ok("CURRENT ROW".to_owned()),
            WindowFrameBound::Preceding(distance) => {
                self.distance(distance).map(|sql| sql + " PRECEDING")
            }
            WindowFrameBound::Following(distance) => {
                self.distance(distance).map(|sql| sql + " FOLLOWING")
            }
        };
        Ok(format!(
            " {} BETWEEN {} AND {}",
            frame.units,
            bound(&frame.start_bound)?,
            bound(&frame.end_bound)?
        ))
    }

    fn distance(&self, distance: &ScalarValue) -> Result<String> {
        let ty = match Type::from_arrow(&distance.data_type()) {
            _ if distance.is_null() => return Ok("UNBOUNDED".to_owned()),
            Some(ty) if !matches!(distance, ScalarValue::UInt64(_)) => ty,
            _ => return Ok(distance.to_string()),
        };
        match Value::from_array(&distance.to_array()?, 0, &ty)? {
            Value::Interval(span) if span.days == 0 && span.micros == 0 => {
                Ok(format!("INTERVAL '{}' MONTH", span.months))
            }
            Value::Interval(span) if span.months == 0 && span.micros == 0 => {
                Ok(format!("INTERVAL '{}' DAY", span.days))
            }
            Value::Interval(span) if span.months == 0 && span.micros % 1_000_000 == 0 => {
                Ok(format!("INTERVAL '{}' SECOND", span.span() / 1_000_000))
            }
            Value::Interval(_) | Value::Float(_) => self.w.refuse("RANGE with this offset"),
            number => Ok(number.to_text(&ty, Zone::UTC)),
        }
    }
}
