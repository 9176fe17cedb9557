//! Prints aggregates and window functions.

use datafusion_common::ScalarValue;
use datafusion_expr::expr::{AggregateFunction, Sort};
use datafusion_expr::{
    Expr, ExprSchemable, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits,
};
use pactgate_sql::error::Result;
use pactgate_sql::value::{Type, Value, Zone};

use super::nodes::Printer;
use crate::policy::Lake;

const RANKS: [&str; 8] =
    ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead"];

/// One call of an aggregate, over a group or a frame.
struct Gathering<'a> {
    name: &'a str,
    value: &'a Expr,
    distinct: bool,
    filter: Option<&'a Expr>,
    order_by: &'a [Sort],
    over: &'a str,
}

impl Printer<'_> {
    pub fn aggregate(&mut self, call: &Expr, input: &LogicalPlan) -> Result<String> {
        let call = call.clone().unalias();
        let Expr::AggregateFunction(AggregateFunction { func, params }) = &call else {
            return self.w.refuse("this aggregate");
        };
        let [value] = params.args.as_slice() else { return self.w.refuse(func.name()) };
        let (distinct, filter, order_by) =
            (params.distinct, params.filter.as_deref(), &params.order_by);
        self.gathering(
            Gathering { name: func.name(), value, distinct, filter, order_by, over: "" },
            input,
        )
    }

    fn gathering(&mut self, call: Gathering<'_>, input: &LogicalPlan) -> Result<String> {
        if call.name == "array_agg" {
            return self.collected(&call);
        }
        let (over, distinct) = (call.over, if call.distinct { "DISTINCT " } else { "" });
        let mut value = self.expr(call.value)?;
        if let Some(filter) = call.filter {
            value = format!("CASE WHEN {} THEN {value} END", self.expr(filter)?);
        }
        let name = match call.name {
            "stddev" => "stddev_samp",
            "var" => "var_samp",
            "min" | "max" => self.check_comparable(call.value).map(|()| call.name)?,
            name => name,
        };
        let sql = format!("{name}({distinct}{value}){over}");
        // Trino's maximum passes over NaN.
        if name == "max"
            && self.w.lake == Lake::Trino
            && call.value.get_type(input.schema())?.is_floating()
        {
            return Ok(format!(
                "coalesce(min(CASE WHEN is_nan({value}) THEN {value} END){over}, {sql})"
            ));
        }
        Ok(sql)
    }

    fn order_by(&mut self, keys: &[Sort]) -> Result<String> {
        let keys =
            self.sort_keys(keys)?.into_iter().map(|(key, direction)| format!("{key} {direction}"));
        let keys = keys.collect::<Vec<_>>().join(", ");
        Ok(if keys.is_empty() { keys } else { format!(" ORDER BY {keys}") })
    }

    fn collected(&mut self, call: &Gathering<'_>) -> Result<String> {
        let (value, over) = (self.expr(call.value)?, call.over);
        let filter = call.filter.map(|filter| self.expr(filter)).transpose()?;
        if filter.is_some() && !over.is_empty() {
            return self.w.refuse("FILTER in a window that gathers values");
        }
        let filter = filter.map(|filter| format!(" FILTER (WHERE {filter})")).unwrap_or_default();
        if self.w.lake == Lake::Trino {
            let distinct = if call.distinct { "DISTINCT " } else { "" };
            return Ok(format!(
                "array_agg({distinct}{value}{}){filter}{over}",
                self.order_by(call.order_by)?
            ));
        }
        // Spark's own drops NULLs and takes no order, so each value goes in a struct with its keys.
        let (mut fields, mut tests) = (format!("'v', {value}"), String::new());
        let (a, b) = (self.w.fresh('v'), self.w.fresh('v'));
        for (index, key) in call.order_by.iter().enumerate() {
            fields += &format!(", 'k{index}', {}", self.sort_key(key)?.0);
            let (a, b) = (format!("{a}.k{index}"), format!("{b}.k{index}"));
            let [null, less] = [key.nulls_first, key.asc].map(|first| if first { -1 } else { 1 });
            tests += &format!(
                " WHEN NOT ({a} <=> {b}) THEN CASE WHEN {a} IS NULL THEN {null} WHEN {b} IS NULL THEN {} WHEN {a} < {b} THEN {less} ELSE {} END",
                -null, -less
            );
        }
        let mut rows = format!("collect_list(named_struct({fields})){filter}{over}");
        if call.distinct {
            rows = format!("array_distinct({rows})");
        }
        if !tests.is_empty() {
            rows = format!("array_sort({rows}, ({a}, {b}) -> CASE{tests} ELSE 0 END)");
        }
        let values = self.w.each("transform", &rows, |row| format!("{row}.v"));
        Ok(format!("CASE WHEN count(*){filter}{over} > 0 THEN {values} END"))
    }

    /// A window with no order of its own takes its rows as they come, which is `input_order`.
    pub fn window(
        &mut self,
        call: &Expr,
        input: &LogicalPlan,
        input_order: &str,
    ) -> Result<String> {
        let Expr::WindowFunction(call) = call.clone().unalias() else {
            return self.w.refuse("this window function");
        };
        let (mut name, params) = (call.fun.name(), &call.params);
        let mut over = String::new();
        let keys: Vec<Expr> =
            params.partition_by.iter().filter(|key| key.as_literal().is_none()).cloned().collect();
        if !keys.is_empty() {
            over += &format!("PARTITION BY {}", self.exprs(&keys)?.join(", "));
        }
        over += &self.order_by(&params.order_by)?;
        if params.order_by.is_empty() {
            let has_peers = name.contains("rank") || name == "cume_dist";
            over += match input_order {
                order if !order.is_empty() && !has_peers => order,
                _ if self.w.lake == Lake::Spark || matches!(name, "lag" | "lead") => {
                    " ORDER BY NULL"
                }
                _ => "",
            };
        }
        if !RANKS.contains(&name) {
            over += &self.frame(&params.window_frame)?;
        }
        let over = format!(" OVER ({over})");
        let mut arguments = self.exprs(&params.args)?;
        // Spark wants its counts as plain integers.
        if let Some((sql, count)) =
            arguments.iter_mut().zip(&params.args).nth(usize::from(name != "ntile"))
        {
            *sql = count.as_literal().map(ToString::to_string).unwrap_or_default();
            if let Some(distance) = sql.strip_prefix('-') {
                (name, *sql) = (if name == "lag" { "lead" } else { "lag" }, distance.to_owned());
            }
        }
        match params.args.as_slice() {
            [value] if !RANKS.contains(&name) && !name.ends_with("_value") => {
                let filter = params.filter.as_deref();
                self.gathering(
                    Gathering { name, value, distinct: false, filter, order_by: &[], over: &over },
                    input,
                )
            }
            _ => Ok(format!("{name}({}){over}", arguments.join(", "))),
        }
    }

    fn frame(&self, frame: &WindowFrame) -> Result<String> {
        if frame.units == WindowFrameUnits::Groups && self.w.lake == Lake::Spark {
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
