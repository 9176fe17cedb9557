//! The Arrow type of each of Postgres's types.

use std::sync::Arc;

use datafusion_common::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};

use super::types::FREE_DIGITS;
use super::{Digits, Type};
use crate::held_as_text;

impl Type {
    /// The Arrow type that holds its values.
    pub fn arrow(&self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int2 => DataType::Int16,
            Self::Int4 => DataType::Int32,
            Self::Int8 | Self::Oid(_) => DataType::Int64,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(Some(digits)) => {
                DataType::Decimal128(digits.precision, digits.scale as i8)
            }
            Self::Numeric(None) => {
                DataType::Decimal256(FREE_DIGITS.precision, FREE_DIGITS.scale as i8)
            }
            held_as_text!() => DataType::Utf8,
            Self::Bytea => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Array(element) | Self::Vector(element) | Self::ZeroBased(element) => {
                DataType::List(Arc::new(Field::new("item", element.arrow(), true)))
            }
            // Named by position, so that rows which differ only in their names can be compared.
            Self::Record(record) => {
                let fields = record.fields.iter().zip(1_usize..);
                let fields =
                    fields.map(|((_, ty), at)| Field::new(format!("f{at}"), ty.arrow(), true));
                DataType::Struct(fields.collect())
            }
        }
    }

    /// The plainest type that Arrow holds in this way.
    pub fn from_arrow(arrow: &DataType) -> Option<Self> {
        use Type::*;
        match arrow {
            DataType::Decimal128(precision, scale) => Some(Numeric(Some(Digits {
                precision: *precision,
                scale: u8::try_from(*scale).ok()?,
            }))),
            DataType::List(element) => Self::from_arrow(element.data_type()).map(Self::array_of),
            DataType::Struct(fields) => {
                let fields = fields.iter().map(|field| {
                    Some((field.name().clone(), Self::from_arrow(field.data_type())?))
                });
                fields.collect::<Option<Vec<_>>>().map(Self::record)
            }
            _ => [
                Bool,
                Int2,
                Int4,
                Int8,
                Float4,
                Float8,
                Numeric(None),
                Text,
                Bytea,
                Date,
                Time,
                Timestamp,
                TimestampTz,
                Interval,
            ]
            .into_iter()
            .find(|ty| ty.arrow() == *arrow),
        }
    }
}
