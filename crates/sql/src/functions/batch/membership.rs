//! `= ANY` and `<> ALL` of a constant array, which is sorted once and then searched.

use std::sync::Arc;

use datafusion_common::arrow::array::{ArrayRef, BooleanArray};
use datafusion_common::arrow::buffer::{BooleanBuffer, NullBuffer};

use super::results::Batch;
use crate::functions::arguments::check_comparable;
use crate::functions::call::Notation;
use crate::value::Value;

/// So few texts are tried in turn, where most differ in length and need no reading.
const FEW: usize = 8;

pub(super) fn compute(batch: &Batch<'_>) -> Option<ArrayRef> {
    let Notation::Quantified { all, .. } = batch.call.notation else { return None };
    let [values, list] = batch.arguments else { return None };
    check_comparable(batch.call).ok().filter(|()| list.is_constant())?;
    let mut items = match list.value(0).ok()? {
        Value::Array(items) if !items.is_empty() => items,
        _ => return None,
    };
    let has_null = items.iter().any(Value::is_null);
    items.retain(|item| !item.is_null());
    items.sort_unstable_by(Value::compare);
    let (mut texts, mut integers) = (Vec::new(), Vec::new());
    for item in &items {
        match item {
            Value::Text(text) => texts.push(text.as_str()),
            Value::Int(integer) => integers.push(*integer),
            _ => {}
        }
    }
    let found = match (texts.len(), integers.len()) {
        (1..=FEW, _) => batch.cells(|row| Some(texts.contains(&values.text(row)?))),
        (1.., _) => batch.cells(|row| Some(texts.binary_search(&values.text(row)?).is_ok())),
        (_, 1..) => batch.cells(|row| Some(integers.binary_search(&values.int(row)?).is_ok())),
        _ => batch.cells(|row| {
            let value = values.value(row).ok()?;
            Some(items.binary_search_by(|item| item.compare(&value)).is_ok())
        }),
    };
    let found = BooleanBuffer::from(found?);
    // Beside a NULL in the list, only a value that is found has an answer.
    let nulls = if has_null { Some(NullBuffer::new(found.clone())) } else { batch.nulls.clone() };
    Some(Arc::new(BooleanArray::new(if all { !&found } else { found }, nulls)))
}
