//! Window functions.

use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_expr::expr::{Sort, WindowFunction};
use datafusion_expr::{
    Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, cast, lit,
};
use datafusion_functions_window as plain;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, Bound};
use pactgate_sql::value::{Type, Value};

use super::compare::ordering_key;
use super::expr::unsupported;
use super::select::Clause;
use super::{Binder, Typed, aggregate, call};
use crate::build;

pub(super) const NAMES: [&str; 11] = [
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

/// The rows that a window function sees.
#[derive(Clone)]
pub(super) struct Frame {
    partition_by: Vec<Expr>,
    order_by: Vec<Sort>,
    rows: WindowFrame,
}

impl Frame {
    /// Whether rows leave it as well as enter it.
    pub fn slides(&self) -> bool {
        !self.rows.start_bound.is_unbounded()
    }

    /// All rows in this order, for a function that has no frame.
    pub fn in_order(order_by: Vec<Sort>) -> Self {
        Self { partition_by: Vec::new(), order_by, rows: WindowFrame::new(Some(false)) }
    }

    pub fn over(
        self,
        function: impl Into<WindowFunctionDefinition>,
        arguments: Vec<Expr>,
        filter: Option<Expr>,
    ) -> Expr {
        let mut call = WindowFunction::new(function, arguments);
        call.params.partition_by = self.partition_by;
        call.params.order_by = self.order_by;
        call.params.window_frame = self.rows;
        call.params.filter = filter.map(Box::new);
        call.into()
    }
}

fn windowing(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::WINDOWING_ERROR, message)
}

impl Binder<'_> {
    pub(super) fn window_call(&mut self, call: &ast::Call, over: &ast::Window) -> Result<Typed> {
        if self.block.clause != Clause::Output {
            return Err(windowing("window functions are not allowed here"));
        }
        self.in_clause(Clause::Window, |binder| {
            let window = binder.inherited(over, binder.block.named_windows.len())?;
            let frame = binder.frame(&window)?;
            match call.name.as_str() {
                name if aggregate::NAMES.contains(&name) => binder.aggregate(call, Some(frame)),
                name if !NAMES.contains(&name) => Err(call::undefined(name)),
                _ if call.distinct || call.filter.is_some() || !call.order_by.is_empty() => Err(
                    SqlError::unsupported("DISTINCT, FILTER or ORDER BY in this window function"),
                ),
                name => {
                    let arguments =
                        binder.exprs(call.arguments.iter().map(|argument| &argument.value))?;
                    binder.window_function(name, arguments, frame)
                }
            }
        })
    }

    /// The window with what it takes over from one of the first `known` named ones.
    fn inherited(&self, window: &ast::Window, known: usize) -> Result<ast::Window> {
        let Some(name) = &window.base else { return Ok(window.clone()) };
        let mut named = self.block.named_windows.iter().take(known).enumerate();
        let Some((index, (_, base))) = named.find(|(_, (candidate, _))| candidate == name) else {
            return Err(SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                format!("window \"{name}\" does not exist"),
            ));
        };
        let mut base = self.inherited(base, index)?;
        if window.bare {
            return Ok(base);
        }
        if !window.partition_by.is_empty()
            || base.frame.is_some()
            || !window.order_by.is_empty() && !base.order_by.is_empty()
        {
            return Err(windowing(format!("cannot override a clause of window \"{name}\"")));
        }
        base.order_by.extend(window.order_by.iter().cloned());
        base.frame.clone_from(&window.frame);
        Ok(base)
    }

    fn frame(&mut self, window: &ast::Window) -> Result<Frame> {
        let mut partition_by = Vec::new();
        for key in self.exprs(&window.partition_by)? {
            partition_by.push(ordering_key(self.settle(key, &Type::Text)?)?.expr);
        }
        let keys = self.exprs(window.order_by.iter().map(|key| &key.expr))?;
        let mut order_by = Vec::new();
        for (key, typed) in window.order_by.iter().zip(&keys) {
            order_by.push(self.sort(key, typed.clone())?);
        }
        let Some(frame) = &window.frame else {
            let rows = WindowFrame::new((!order_by.is_empty()).then_some(false));
            return Ok(Frame { partition_by, order_by, rows });
        };

        let units = match frame.unit {
            _ if frame.exclude.is_some() => return unsupported("EXCLUDE in a frame"),
            "rows" => WindowFrameUnits::Rows,
            "groups" if keys.is_empty() => {
                return Err(windowing("GROUPS mode requires an ORDER BY clause"));
            }
            "groups" => WindowFrameUnits::Groups,
            _ => WindowFrameUnits::Range,
        };
        let (start, end) =
            (self.bound(&frame.start, units, &keys)?, self.bound(&frame.end, units, &keys)?);
        let rows = match units {
            // Without an order all rows are peers, so the range is the whole partition.
            WindowFrameUnits::Range if keys.is_empty() => WindowFrame::new(None),
            _ => WindowFrame::new_bounds(units, start, end),
        };
        Ok(Frame { partition_by, order_by, rows })
    }

    fn bound(
        &mut self,
        bound: &Bound,
        units: WindowFrameUnits,
        keys: &[Typed],
    ) -> Result<WindowFrameBound> {
        let (Bound::Preceding(distance) | Bound::Following(distance)) = bound else {
            return Ok(WindowFrameBound::CurrentRow);
        };
        let distance = match (distance, keys) {
            (None, _) => ScalarValue::UInt64(None),
            (Some(distance), _) if units != WindowFrameUnits::Range => {
                let distance = self.expr(distance)?;
                let rows = self.size(distance, &Type::Int8, "a frame offset")?;
                // No partition is longer, and Spark takes no larger number.
                ScalarValue::UInt64(Some(rows.min(i32::MAX.unsigned_abs().into())))
            }
            (Some(distance), [key]) => {
                self.expr(distance).and_then(|typed| self.range_offset(typed, key.ty()))?
            }
            _ => {
                return Err(windowing("RANGE with an offset requires exactly one ORDER BY column"));
            }
        };
        Ok(match bound {
            Bound::Preceding(_) => WindowFrameBound::Preceding(distance),
            _ => WindowFrameBound::Following(distance),
        })
    }

    fn range_offset(&mut self, distance: Typed, key: &Type) -> Result<ScalarValue> {
        let ty = match key {
            Type::Date | Type::Timestamp => &Type::Interval,
            _ if key.is_number() && distance.ty().is_integer() => key,
            _ => return unsupported("RANGE with an offset of this type"),
        };
        let offset = match self.known(distance, ty, "a frame offset") {
            Err(error) if key.is_number() && error.state == SqlState::NUMERIC_OUT_OF_RANGE => {
                return unsupported("RANGE with an offset that is too large for its key's type");
            }
            offset => offset?,
        };
        match offset {
            Value::Interval(span) if span.months < 0 || span.days < 0 || span.micros < 0 => {}
            Value::Interval(span) if key == &Type::Date && span.micros != 0 => {
                return unsupported("RANGE over dates with an offset that has a time of day");
            }
            value if value.is_null() || value.to_text(ty, self.zone).starts_with('-') => {}
            value => return value.to_scalar(ty),
        }
        Err(SqlError::new(
            SqlState::DATA_EXCEPTION,
            "invalid preceding or following size in window function",
        ))
    }

    fn size(&mut self, typed: Typed, ty: &Type, construct: &str) -> Result<u64> {
        match self.known(typed, ty, construct)? {
            Value::Int(size @ 0..) => Ok(size.unsigned_abs()),
            Value::Null if self.is_describing() => Ok(1),
            _ => Err(SqlError::new(
                SqlState::DATA_EXCEPTION,
                format!("{construct} must not be negative or null"),
            )),
        }
    }

    fn positive(&mut self, typed: &Typed, name: &str) -> Result<Expr> {
        match i64::try_from(self.size(typed.clone(), &Type::Int4, "this argument")?) {
            Ok(count @ 1..) => Ok(lit(count)),
            _ => Err(SqlError::new(
                SqlState::DATA_EXCEPTION,
                format!("argument of {name} must be greater than zero"),
            )),
        }
    }

    fn window_function(
        &mut self,
        name: &str,
        mut arguments: Vec<Typed>,
        frame: Frame,
    ) -> Result<Typed> {
        if let [value, _, default] = arguments.as_mut_slice() {
            let (_, ty) = self.unify(vec![value.clone(), default.clone()], name)?;
            *value = self.cast(value.clone(), &ty)?;
        } else if let Some(value) = arguments.first_mut().filter(|_| name != "ntile") {
            *value = self.settle(value.clone(), &Type::Text)?;
        }
        let first = arguments.first().map_or(Type::Text, |value| value.ty().clone());
        let (function, exprs, ty) = match (name, arguments.as_slice()) {
            ("row_number", []) => (plain::row_number::row_number_udwf(), vec![], Type::Int8),
            ("rank", []) => (plain::rank::rank_udwf(), vec![], Type::Int8),
            ("dense_rank", []) => (plain::rank::dense_rank_udwf(), vec![], Type::Int8),
            ("percent_rank", []) => (plain::rank::percent_rank_udwf(), vec![], Type::Float8),
            ("cume_dist", []) => (plain::cume_dist::cume_dist_udwf(), vec![], Type::Float8),
            ("ntile", [count]) => {
                (plain::ntile::ntile_udwf(), vec![self.positive(count, name)?], Type::Int4)
            }
            ("first_value", [value]) => {
                (plain::nth_value::first_value_udwf(), vec![value.expr.clone()], first)
            }
            ("last_value", [value]) => {
                (plain::nth_value::last_value_udwf(), vec![value.expr.clone()], first)
            }
            ("nth_value", [value, nth]) => (
                plain::nth_value::nth_value_udwf(),
                vec![value.expr.clone(), self.positive(nth, name)?],
                first,
            ),
            ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
                return self.neighbour(name, value.clone(), rest, frame);
            }
            _ => return Err(aggregate::mismatch(name, arguments.first().map(Typed::ty))),
        };
        let column = self.block.windows.add(frame.over(function, exprs, None), name, self.names);
        // DataFusion counts in unsigned integers.
        Ok(Typed::new(if ty.is_integer() { cast(column, ty.arrow()) } else { column }, ty))
    }

    /// `lag` or `lead`, where `rest` is the offset and the default.
    fn neighbour(
        &mut self,
        name: &str,
        value: Typed,
        rest: &[Typed],
        frame: Frame,
    ) -> Result<Typed> {
        let ty = value.ty().clone();
        let function =
            if name == "lag" { plain::lead_lag::lag_udwf() } else { plain::lead_lag::lead_udwf() };
        let offset =
            rest.first().map(|offset| self.known(offset.clone(), &Type::Int8, "an offset"));
        let offset = offset.transpose()?;
        let default = rest.get(1).map(|default| self.cast(default.clone(), &ty)).transpose()?;
        let mut extras = match offset {
            Some(Value::Null) => return Typed::constant(&Value::Null, &ty),
            Some(offset) => vec![lit(offset.to_scalar(&Type::Int8)?)],
            None => Vec::new(),
        };
        let mut computed = default.map(|default| default.expr);
        extras.extend(computed.take_if(|default| default.as_literal().is_some()));
        let mut shifted = |value: Expr| {
            let arguments = [vec![value], extras.clone()].concat();
            let call = frame.clone().over(Arc::clone(&function), arguments, None);
            self.block.windows.add(call, name, self.names)
        };
        let found = shifted(value.expr);
        let Some(default) = computed else { return Ok(Typed::new(found, ty)) };
        // DataFusion takes only a constant. A shifted `true` is NULL where there is no such row.
        let is_missing = shifted(lit(true)).is_null();
        Ok(Typed::new(build::case(vec![(is_missing, default)], Some(found)), ty))
    }
}
