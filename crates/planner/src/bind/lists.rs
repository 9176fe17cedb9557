//! The aggregates that need all of their values: each gathers an array, and a step finishes it.

use datafusion_expr::expr::{AggregateFunction, Sort};
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_sql::error::Result;
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::value::{Type, Value};

use super::aggregate::{Modifiers, mismatch};
use super::expr::unsupported;
use super::gather::gather;
use super::keys::key_apart;
use super::{Binder, Typed};
use crate::build;

/// A sorted array without the items that equal the one before.
fn without_repeats(arrays: &[Value], call: &Call) -> Result<Value> {
    let ([Value::Array(items)], Some(element)) = (arrays, call.returns.element()) else {
        return Err(functions::mistyped(call));
    };
    let mut kept = Vec::new();
    let mut last: Option<Value> = None;
    for item in items {
        let key = if item.is_null() { Value::Null } else { item.key(element)? };
        if last.as_ref().is_none_or(|last| last.compare(&key).is_ne()) {
            kept.push(item.clone());
        }
        last = Some(key);
    }
    Ok(Value::Array(kept))
}

/// Each text but the first comes after the separator of its own row.
fn separated(arrays: &[Value], call: &Call) -> Result<Value> {
    let [Value::Array(texts), Value::Array(separators)] = arrays else {
        return Err(functions::mistyped(call));
    };
    let mut joined: Option<String> = None;
    for (text, separator) in texts.iter().zip(separators) {
        let Value::Text(text) = text else { continue };
        if let (Some(so_far), Value::Text(separator)) = (&mut joined, separator) {
            so_far.push_str(separator);
        }
        joined.get_or_insert_default().push_str(text);
    }
    Ok(joined.map_or(Value::Null, Value::Text))
}

impl Binder<'_> {
    pub(super) fn step(&self, step: Step, parts: Vec<Typed>) -> Typed {
        let types: Vec<Type> = parts.iter().map(|part| part.ty().clone()).collect();
        let call = self.configured(functions::internal(step, &types));
        Typed::call(call, parts.into_iter().map(|part| part.expr).collect())
    }

    pub(super) fn gathered(&mut self, value: Typed, mut modifiers: Modifiers) -> Result<Typed> {
        let mut has_repeats = false;
        if modifiers.distinct {
            // Postgres sorts to find the distinct values, and people rely on that order.
            let (asc, nulls_first) = modifiers
                .order_by
                .first()
                .map_or((true, false), |sort| (sort.asc, sort.nulls_first));
            let apart = match value.ty() {
                Type::Char => Some(self.sorted_by(value.clone())?),
                _ => key_apart(&value)?,
            };
            let key = apart.as_ref().unwrap_or(&value).expr.clone();
            modifiers.order_by = vec![Sort::new(key, asc, nulls_first)];
            // DataFusion's own DISTINCT sorts only by the value, and misplaces a NULL inside one.
            has_repeats = apart.is_some() || value.ty().arrow().is_nested();
            modifiers.distinct = !has_repeats;
        }
        if modifiers.order_by.is_empty() && modifiers.window.is_none() {
            modifiers.order_by.clone_from(&self.block.input_order);
        }
        let ty = Type::array_of(value.ty().clone());
        let array = self.part(gather(), value, ty.clone(), &modifiers)?;
        if !has_repeats {
            return Ok(array);
        }
        let call = Call::new(Notation::Internal("distinct"), vec![ty.clone()], ty, without_repeats);
        Ok(Typed::call(call, vec![array.expr]))
    }

    /// Two arrays whose items are from the same rows.
    fn side_by_side(
        &mut self,
        name: &str,
        [one, other]: [Typed; 2],
        modifiers: Modifiers,
    ) -> Result<Vec<Typed>> {
        if modifiers.distinct {
            return unsupported(format_args!("{name} of two columns with DISTINCT"));
        }
        Ok(vec![self.gathered(one, modifiers.clone())?, self.gathered(other, modifiers)?])
    }

    pub(super) fn json_array(
        &mut self,
        name: &str,
        value: Typed,
        modifiers: Modifiers,
    ) -> Result<Typed> {
        let values = self.gathered(value, modifiers)?;
        let values = self.printable(values)?;
        Ok(self.step(if name == "json_agg" { Step::JsonAgg } else { Step::JsonbAgg }, vec![values]))
    }

    pub(super) fn json_object(
        &mut self,
        name: &str,
        [key, value]: [Typed; 2],
        modifiers: Modifiers,
    ) -> Result<Typed> {
        let value = self.settle(value, &Type::Text)?;
        let pair = [self.printable(key)?, self.printable(value)?];
        let arrays = self.side_by_side(name, pair, modifiers)?;
        let is_plain = name == "json_object_agg";
        Ok(self.step(if is_plain { Step::JsonObjectAgg } else { Step::JsonbObjectAgg }, arrays))
    }

    pub(super) fn joined_texts(
        &mut self,
        [value, separator]: [Typed; 2],
        modifiers: Modifiers,
    ) -> Result<Typed> {
        if value.ty() == &Type::Bytea {
            return unsupported("string_agg of bytea");
        }
        if ![&value, &separator].iter().all(|text| text.ty().coerces_to(&Type::Text)) {
            return Err(mismatch("string_agg", value.ty.as_ref()));
        }
        let value = self.cast(value, &Type::Text)?;
        let separator = self.cast(separator, &Type::Text)?;
        if build::is_constant(&separator.expr) {
            let values = self.gathered(value, modifiers)?;
            let separator = self.coalesce(vec![separator, Typed::untyped(Some(""))])?;
            return Ok(self.step(Step::StringAgg, vec![values, separator]));
        }
        let arrays = self.side_by_side("string_agg", [value, separator], modifiers)?;
        let types = arrays.iter().map(|array| array.ty().clone()).collect();
        let notation = Notation::Internal("string_agg with a separator that is not a constant");
        let call = Call::new(notation, types, Type::Text, separated);
        Ok(Typed::call(call, arrays.into_iter().map(|array| array.expr).collect()))
    }

    pub(super) fn percentile(
        &mut self,
        name: &str,
        [value, fraction]: [Typed; 2],
        modifiers: Modifiers,
    ) -> Result<Typed> {
        let is_several = fraction.ty().element().is_some();
        let ty = if is_several { Type::array_of(Type::Float8) } else { Type::Float8 };
        if is_several && value.ty().element().is_some() {
            return unsupported("an array of arrays");
        }
        let fraction = Typed::constant(&self.known(fraction, &ty, "a percentile")?, &ty)?;
        let (finish, value) = match value.ty() {
            _ if name == "percentile_disc" => (Step::PercentileDisc, value),
            Type::Interval | Type::Time => {
                (Step::PercentileCont, self.cast(value, &Type::Interval)?)
            }
            ty if ty.is_number() => (Step::PercentileCont, self.cast(value, &Type::Float8)?),
            ty => return Err(mismatch(name, Some(ty))),
        };
        let values = self.gathered(value, modifiers)?;
        Ok(self.step(finish, vec![values, fraction]))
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
}
