//! `min` and `max` of floats, where NaN follows all else. DataFusion's own start from the largest
//! finite value, and keep or skip NaN by the order of the rows.

use std::sync::Arc;

use datafusion_common::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use datafusion_common::arrow::compute::cast;
use datafusion_common::arrow::datatypes::{DataType, Float64Type};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::function::AccumulatorArgs;
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

pub(super) fn float_extreme(is_least: bool, ty: DataType) -> Arc<AggregateUDF> {
    let signature = Signature::any(1, Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(Extreme { is_least, ty, signature }))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Extreme {
    is_least: bool,
    ty: DataType,
    signature: Signature,
}

impl Extreme {
    fn start(&self, groups: usize) -> Box<Best> {
        Box::new(Best { is_least: self.is_least, ty: self.ty.clone(), values: vec![None; groups] })
    }
}

impl AggregateUDFImpl for Extreme {
    fn name(&self) -> &str {
        if self.is_least { "min" } else { "max" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.ty.clone())
    }

    fn accumulator(&self, _: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(self.start(1))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        _: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(self.start(0))
    }
}

/// The outcome so far of each group.
#[derive(Debug)]
struct Best {
    is_least: bool,
    ty: DataType,
    values: Vec<Option<f64>>,
}

impl Best {
    /// Takes in each row for which `group_of` gives a group.
    fn add(
        &mut self,
        arrays: &[ArrayRef],
        group_of: impl Fn(usize) -> Option<usize>,
    ) -> Result<()> {
        let is_least = self.is_least;
        let precedes = |one: f64, other: f64| one < other || other.is_nan();
        for array in arrays {
            let doubles = cast(array.as_ref(), &DataType::Float64)?;
            for (row, value) in doubles.as_primitive::<Float64Type>().iter().enumerate() {
                let (Some(value), Some(group)) = (value, group_of(row)) else { continue };
                let wins =
                    |best| if is_least { precedes(value, best) } else { precedes(best, value) };
                if let Some(best) = self.values.get_mut(group)
                    && best.is_none_or(wins)
                {
                    *best = Some(value);
                }
            }
        }
        Ok(())
    }

    fn array_of(&self, values: Vec<Option<f64>>) -> Result<ArrayRef> {
        Ok(cast(&Float64Array::from(values), &self.ty)?)
    }
}

impl Accumulator for Best {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(values, |_| Some(0))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(self.array_of(self.values.clone())?.as_ref(), 0)
    }

    fn size(&self) -> usize {
        size_of_val(self) + size_of::<Option<f64>>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![Accumulator::evaluate(self)?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.add(states, |_| Some(0))
    }
}

impl GroupsAccumulator for Best {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.values.resize(group_count, None);
        let passes = |row| filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row));
        self.add(values, |row| groups.get(row).copied().filter(|_| passes(row)))
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let values = emit_to.take_needed(&mut self.values);
        self.array_of(values)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![GroupsAccumulator::evaluate(self, emit_to)?])
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        GroupsAccumulator::update_batch(self, states, groups, filter, group_count)
    }

    fn size(&self) -> usize {
        self.values.capacity() * size_of::<Option<f64>>()
    }
}
