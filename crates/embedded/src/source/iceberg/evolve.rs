//! Brings a column from the type that a file has to the one that the table has.
//!
//! The library matches nested fields by position or name. Iceberg matches them by id.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use iceberg::arrow::type_to_arrow_type;
use iceberg::spec::{NestedFieldRef, PrimitiveType, Type};

/// Converts an array. A failure has no cause, because Arrow's errors quote the value.
pub(crate) fn evolve(array: &ArrayRef, from: &Type, to: &Type) -> Option<ArrayRef> {
    let nulls = array.nulls().cloned();
    let child = |array: &ArrayRef, from: &NestedFieldRef, to: &NestedFieldRef| {
        evolve(array, &from.field_type, &to.field_type)
    };
    let evolved: ArrayRef = match (from, to, type_to_arrow_type(to).ok()?) {
        (Type::Struct(from), Type::Struct(to), DataType::Struct(fields)) => {
            let stored = array.as_struct_opt()?.columns();
            let mut members = Vec::new();
            for (wanted, field) in to.fields().iter().zip(fields.iter()) {
                let found = from.fields().iter().zip(stored).find(|(old, _)| old.id == wanted.id);
                members.push(match found {
                    Some((from, values)) => child(values, from, wanted)?,
                    None if wanted.initial_default.is_some() => return None,
                    None => new_null_array(field.data_type(), array.len()),
                });
            }
            Arc::new(StructArray::try_new(fields, members, nulls).ok()?)
        }
        (Type::List(from), Type::List(to), DataType::List(item)) => {
            let list = array.as_list_opt::<i32>()?;
            let items = child(list.values(), &from.element_field, &to.element_field)?;
            Arc::new(ListArray::try_new(item, list.offsets().clone(), items, nulls).ok()?)
        }
        (Type::Map(from), Type::Map(to), DataType::Map(entry, sorted)) => {
            let map = array.as_map_opt()?;
            let DataType::Struct(pair) = entry.data_type().clone() else { return None };
            let keys = child(map.keys(), &from.key_field, &to.key_field)?;
            let values = child(map.values(), &from.value_field, &to.value_field)?;
            let entries = StructArray::try_new(pair, vec![keys, values], None).ok()?;
            Arc::new(MapArray::try_new(entry, map.offsets().clone(), entries, nulls, sorted).ok()?)
        }
        (_, _, target) if promotes(from, to) => cast(array, &target)?,
        _ => return None,
    };
    Some(evolved)
}

pub(crate) fn promotes(from: &Type, to: &Type) -> bool {
    let (Type::Primitive(from), Type::Primitive(to)) = (from, to) else { return false };
    match (from, to) {
        (PrimitiveType::Int, PrimitiveType::Long)
        | (PrimitiveType::Float, PrimitiveType::Double)
        | (PrimitiveType::Fixed(16), PrimitiveType::Uuid) => true,
        (
            PrimitiveType::Decimal { precision, scale },
            PrimitiveType::Decimal { precision: wider, scale: same },
        ) => precision <= wider && scale == same,
        _ => from == to,
    }
}

/// A cast that fails where Arrow's default is to give NULL.
pub(crate) fn cast(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array.as_ref(), to, &options).ok()
}
