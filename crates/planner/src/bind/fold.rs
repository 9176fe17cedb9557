//! `min`, `max`, `sum` and `any_value` for the types that DataFusion lacks them for, or orders
//! differently. A kernel over an array reduces each batch together with the outcome so far.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion_common::arrow::array::{Array, ArrayRef};
use datafusion_common::arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::function::AccumulatorArgs;
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::value::{Type, Value};

/// Of `char(n)`. They have names of their own, so that no engine compares the padding.
pub(super) const LEAST_PADDED: &str = "min of character";
pub(super) const GREATEST_PADDED: &str = "max of character";

pub(super) fn fold(name: &'static str, ty: &Type) -> Arc<AggregateUDF> {
    let signature = Signature::any(1, Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(Fold { name, ty: ty.clone(), signature }))
}

fn first_present(arrays: &[Value], call: &Call) -> pactgate_sql::error::Result<Value> {
    let [Value::Array(items)] = arrays else { return Err(functions::mistyped(call)) };
    Ok(items.iter().find(|item| !item.is_null()).cloned().unwrap_or(Value::Null))
}

/// The first of the least or of the greatest texts, whose padding does not count.
fn padded_extreme(arrays: &[Value], call: &Call) -> pactgate_sql::error::Result<Value> {
    let [Value::Array(items)] = arrays else { return Err(functions::mistyped(call)) };
    let texts = items.iter().filter_map(|item| match item {
        Value::Text(text) => Some((text.trim_end_matches(' '), item)),
        _ => None,
    });
    let best = match call.notation == Notation::Internal(LEAST_PADDED) {
        true => texts.min_by_key(|(key, _)| *key),
        false => texts.rev().max_by_key(|(key, _)| *key),
    };
    Ok(best.map_or(Value::Null, |(_, item)| item.clone()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Fold {
    name: &'static str,
    ty: Type,
    signature: Signature,
}

impl Fold {
    fn start(&self, slides: bool) -> Box<dyn Accumulator> {
        let types = vec![Type::array_of(self.ty.clone())];
        let reduce = match self.name {
            "sum" => functions::internal(Step::Sum, &types),
            "min" => functions::internal(Step::Least, &types),
            "max" => functions::internal(Step::Greatest, &types),
            name @ (LEAST_PADDED | GREATEST_PADDED) => {
                Call::new(Notation::Internal(name), types, self.ty.clone(), padded_extreme)
            }
            name => Call::new(Notation::Internal(name), types, self.ty.clone(), first_present),
        };
        Box::new(Folding { reduce, slides, values: VecDeque::new(), bytes: 0 })
    }
}

impl AggregateUDFImpl for Fold {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.ty.arrow())
    }

    fn accumulator(&self, _: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(self.start(false))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(self.start(true))
    }
}

#[derive(Debug)]
struct Folding {
    reduce: Call,
    slides: bool,
    /// The outcome so far, or each value of a sliding frame.
    values: VecDeque<Value>,
    /// About what the outcome holds, for the memory limit.
    bytes: usize,
}

impl Folding {
    fn reduced(&self) -> Result<Value> {
        let items = Value::Array(self.values.iter().cloned().collect());
        Ok((self.reduce.row)(&[items], &self.reduce)?)
    }
}

impl Accumulator for Folding {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for array in values {
            for row in 0..array.len() {
                self.values.push_back(Value::from_array(array, row, &self.reduce.returns)?);
            }
        }
        if !self.slides {
            let outcome = self.reduced()?;
            self.bytes = outcome.to_scalar(&self.reduce.returns)?.size();
            self.values = VecDeque::from([outcome]);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let leaving = values.first().map_or(0, |array| array.len());
        self.values.drain(..leaving.min(self.values.len()));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        self.slides
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.reduced()?.to_scalar(&self.reduce.returns)?)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.values.capacity() * size_of::<Value>() + self.bytes
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }
}
