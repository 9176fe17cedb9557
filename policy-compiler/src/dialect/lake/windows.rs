//! Prints window functions.

use datafusion_common::ScalarValue;
use datafusion_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion_expr::{Expr, LogicalPlan, Window, WindowFrame, WindowFrameBound, WindowFrameUnits};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::{Type, Value, Zone};

use super::aggregates::Gathering;
use super::fragment::{Fragment, sql};
use super::nodes::{Printer, Select};

const RANKS: [&str; 8] =
    ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead"];

impl Printer<'_> {
    pub fn windows(&mut self, node: &Window) -> Result<Select> {
        let mut calls = Vec::new();
        for call in &node.window_expr {
            let Expr::WindowFunction(call) = call.clone().unalias() else {
                return self.w.refuse("this window function");
            };
            calls.push(*call);
        }
        let mut input = self.plan(&node.input)?;
        let width = input.outputs.len();
        // Where there are no `GROUPS` frames, a `RANGE` over the numbers of the groups stands in.
        let has_groups_frames = self.w.quirks.has_groups_frames;
        let needs_numbers = |call: &WindowFunction| {
            call.params.window_frame.units == WindowFrameUnits::Groups && !has_groups_frames
        };
        let mut items = input.outputs.clone();
        for call in calls.iter().filter(|call| needs_numbers(call)) {
            let partition = self.partition_by(&call.params)?;
            let order = self.order_by(&call.params.order_by)?;
            let number = sql!("dense_rank() OVER ({partition}{order})", partition, order);
            items.push(self.w.cast(&number, &Type::Int8));
        }
        if items.len() > width {
            input = self.derived(input, items)?;
            self.put_in_sight(&node.input, &input);
        }
        let mut numbers = input.outputs.split_off(width).into_iter();
        let mut items = input.outputs.clone();
        for call in &calls {
            let group = if needs_numbers(call) { numbers.next() } else { None };
            let over = self.over(call, &input.order_by(), group)?;
            items.push(self.window(call, &node.input, &over)?);
        }
        self.derived(input, items)
    }

    fn partition_by(&mut self, params: &WindowFunctionParams) -> Result<Fragment> {
        let keys: Vec<Expr> =
            params.partition_by.iter().filter(|key| key.as_literal().is_none()).cloned().collect();
        Ok(Fragment::list(&self.exprs(&keys)?).clause("PARTITION BY "))
    }

    /// A window with no order of its own takes its rows as they come, which is `input_order`.
    /// `group` is the column that numbers its groups of peers, if it needs one.
    fn over(
        &mut self,
        call: &WindowFunction,
        input_order: &Fragment,
        group: Option<Fragment>,
    ) -> Result<Fragment> {
        let name = call.fun.name();
        let params = &call.params;
        let partition = self.partition_by(params)?;
        let has_peers = name.contains("rank") || name == "cume_dist";
        let mut units = params.window_frame.units;
        let order = if let Some(group) = group {
            units = WindowFrameUnits::Range;
            group.clause(" ORDER BY ")
        } else if !params.order_by.is_empty() {
            self.order_by(&params.order_by)?
        } else if !input_order.is_empty() && !has_peers {
            input_order.clone()
        } else if self.w.quirks.window_needs_order || matches!(name, "lag" | "lead") {
            Fragment::plain(" ORDER BY NULL")
        } else {
            Fragment::default()
        };
        let frame = match RANKS.contains(&name) {
            true => String::new(),
            false => self.frame(&params.window_frame, units)?,
        };
        Ok(sql!(" OVER ({partition}{order}{frame})", partition, order))
    }

    fn window(
        &mut self,
        call: &WindowFunction,
        input: &LogicalPlan,
        over: &Fragment,
    ) -> Result<Fragment> {
        let mut name = call.fun.name();
        let params = &call.params;
        if !RANKS.contains(&name) && !matches!(name, "first_value" | "last_value" | "nth_value") {
            let filter = params.filter.as_deref();
            let values = params.args.as_slice();
            let call = Gathering { name, values, distinct: false, filter, order_by: &[], over };
            return self.gathering(&call, input);
        }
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
        Ok(sql!("{name}({list}){over}", list = Fragment::list(&arguments), over))
    }

    fn frame(&self, frame: &WindowFrame, units: WindowFrameUnits) -> Result<String> {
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
            " {units} BETWEEN {} AND {}",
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
