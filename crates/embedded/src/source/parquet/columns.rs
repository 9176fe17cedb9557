//! Gives stored columns their Postgres types, and holds every file to them.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use pactgate_contract::table::Shape;
use pactgate_sql::value::{Digits, Type};

use super::convert::Conversion;
use super::files::{DataFile, StoredColumn};
use super::units::has_other_unit;
use crate::source::TableError;

#[derive(Debug)]
pub(crate) struct ParquetColumn {
    pub name: String,
    pub ty: Type,
    /// What the scan yields. It casts each file's own type to this.
    scanned: DataType,
    /// The step from there to `ty`, where a cast cannot take it.
    pub(crate) conversion: Option<Conversion>,
}

impl ParquetColumn {
    /// The widest reading of the column `name` in `files`, if it has a type that can be served.
    pub(crate) fn widest(
        name: &str,
        declared: Option<&Type>,
        files: &[Arc<DataFile>],
    ) -> Option<Self> {
        let mut widest: Option<Self> = None;
        for stored in files.iter().filter_map(|file| file.column(name)) {
            if !widest.as_ref().is_some_and(|column| column.accepts(stored)) {
                widest = Some(Self::new(stored, declared)?);
            }
        }
        widest
    }

    /// A column whose type is given by a table's metadata, if that type can be served.
    pub(crate) fn of_type(
        name: &str,
        data_type: DataType,
        is_uuid: bool,
        declared: Option<&Type>,
    ) -> Option<Self> {
        let name = name.to_owned();
        let stored = StoredColumn { name, data_type, is_uuid, is_enum: false, is_ordered: false };
        Self::new(&stored, declared)
    }

    fn new(stored: &StoredColumn, declared: Option<&Type>) -> Option<Self> {
        let (ty, conversion) = match &stored.data_type {
            DataType::Null => (declared.cloned().unwrap_or(Type::Text), None),
            DataType::FixedSizeBinary(16) if stored.is_uuid || declared == Some(&Type::Uuid) => {
                (Type::Uuid, Some(Conversion::Uuid))
            }
            DataType::Binary if stored.is_enum || declared == Some(&Type::Text) => {
                (Type::Text, Some(Conversion::Text))
            }
            other if has_other_unit(other) => (scalar_type(other)?, Some(Conversion::Unit)),
            other => match scalar_type(other).or_else(|| array_type(other)) {
                Some(ty) => (ty, None),
                None if shape_of(other).is_some() => (Type::Jsonb, Some(Conversion::Jsonb)),
                None => return None,
            },
        };
        let scanned = if conversion.is_some() { stored.data_type.clone() } else { ty.arrow() };
        Some(Self { name: stored.name.clone(), ty, scanned, conversion })
    }

    /// Its name and what it is made of, if it is nested.
    pub(crate) fn shape(&self) -> Option<(String, Arc<Shape>)> {
        self.conversion.filter(|conversion| *conversion == Conversion::Jsonb)?;
        Some((self.name.clone(), Arc::new(shape_of(&self.scanned)?)))
    }

    pub(crate) fn field(&self) -> Field {
        Field::new(&self.name, self.scanned.clone(), true)
    }

    /// Whether the scan's cast from `stored` keeps every value's meaning.
    fn accepts(&self, stored: &StoredColumn) -> bool {
        if stored.data_type == DataType::Null {
            return true;
        }
        if self.conversion.is_some() {
            return stored.data_type == self.scanned;
        }
        Self::new(stored, None)
            .is_some_and(|other| other.conversion.is_none() && widens(&other.ty, &self.ty))
    }

    /// Whether the bounds that the files keep for the column compare as its values do. Those of
    /// floats leave NaN out, and a cast may change an order.
    pub(crate) fn has_bounds(&self, files: &[Arc<DataFile>]) -> bool {
        use DataType::{Date32, Decimal128, Int16, Int32, Int64, LargeUtf8, Timestamp};
        use DataType::{Utf8, Utf8View};
        let compares = |stored: &DataType| match (stored, &self.scanned) {
            (Utf8 | LargeUtf8 | Utf8View, Utf8) => true,
            (Timestamp(unit, _), Timestamp(scanned, _)) => unit == scanned,
            (Int16 | Int32 | Int64 | Date32 | Decimal128(..), scanned) => stored == scanned,
            _ => false,
        };
        let mut stored = files.iter().filter_map(|file| file.column(&self.name));
        stored.all(|stored| stored.is_ordered && compares(&stored.data_type))
    }

    /// Checks that every file fits the column. One from before the column was added reads as NULL.
    /// Any other difference is an error, since the scan would hide it behind a cast or a NULL.
    pub(crate) fn check(&self, root: &Path, files: &[Arc<DataFile>]) -> Result<(), TableError> {
        for file in files {
            if let Some(problem) = self.problem_in(file) {
                return Err(TableError::column(&file.path, &self.name, problem));
            }
        }
        if files.iter().any(|file| file.column(&self.name).is_some()) {
            return Ok(());
        }
        Err(TableError::column(root, &self.name, "no file has this column any more; put it back"))
    }

    fn problem_in(&self, file: &DataFile) -> Option<String> {
        let mut named = file.columns.iter().filter(|stored| stored.name == self.name);
        match (named.next(), named.next()) {
            (Some(_), Some(_)) => Some("the file has this column twice; rename one".to_owned()),
            (Some(stored), None) if self.accepts(stored) => None,
            (Some(stored), None) => Some(format!(
                "the file stores it as {}, but the table has {}; write every file with one type",
                stored.data_type, self.scanned
            )),
            (None, _) => {
                let columns = file.columns.iter().map(|stored| &stored.name);
                let mut names = columns.chain(file.keys.iter().map(|(key, _)| key));
                let problem = "the file has this column in another letter case, or only as a \
                               folder; write every file the same way";
                names.any(|name| name.eq_ignore_ascii_case(&self.name)).then(|| problem.to_owned())
            }
        }
    }
}

/// A stored scalar's type. Parquet's own INTERVAL has none, since Arrow's reader drops its months.
pub(crate) fn scalar_type(stored: &DataType) -> Option<Type> {
    Some(match stored {
        DataType::Boolean => Type::Bool,
        DataType::Int8 | DataType::UInt8 | DataType::Int16 => Type::Int2,
        DataType::UInt16 | DataType::Int32 => Type::Int4,
        DataType::UInt32 | DataType::Int64 => Type::Int8,
        DataType::UInt64 => Type::Numeric(Some(Digits { precision: 20, scale: 0 })),
        DataType::Float16 | DataType::Float32 => Type::Float4,
        DataType::Float64 => Type::Float8,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => {
            match (*precision, u8::try_from(*scale).ok()?) {
                (precision @ 1..=38, scale) => Type::Numeric(Some(Digits { precision, scale })),
                (_, 0..=36) => Type::Numeric(None),
                _ => return None,
            }
        }
        DataType::Null | DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Type::Text,
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => Type::Bytea,
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Time32(_) | DataType::Time64(_) => Type::Time,
        DataType::Timestamp(_, None) => Type::Timestamp,
        DataType::Timestamp(_, Some(_)) => Type::TimestampTz,
        DataType::Duration(_) => Type::Interval,
        DataType::Dictionary(_, values) => scalar_type(values)?,
        _ => return None,
    })
}

fn element(stored: &DataType) -> Option<&DataType> {
    match stored {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

fn array_type(stored: &DataType) -> Option<Type> {
    element(stored).and_then(scalar_type).map(Type::array_of)
}

/// `None` if some part of it has no form in JSON.
fn shape_of(stored: &DataType) -> Option<Shape> {
    Some(match (stored, element(stored)) {
        (_, Some(item)) => Shape::List(Box::new(shape_of(item)?)),
        (DataType::Struct(fields), _) => {
            let fields = fields.iter();
            let fields =
                fields.map(|field| Some((field.name().clone(), shape_of(field.data_type())?)));
            Shape::Struct(fields.collect::<Option<_>>()?)
        }
        (DataType::Map(entries, _), _) => {
            let Shape::Struct(entry) = shape_of(entries.data_type())? else { return None };
            let [(_, keys), (_, values)] = <[(String, Shape); 2]>::try_from(entry).ok()?;
            Shape::Map(Box::new(keys), Box::new(values))
        }
        _ => Shape::Scalar(scalar_type(stored)?, stored.to_string()),
    })
}

fn widens(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Int2, Type::Int4) | (Type::Int2 | Type::Int4, Type::Int8) => true,
        (Type::Float4, Type::Float8) => true,
        (Type::Numeric(Some(from)), Type::Numeric(Some(to))) => {
            let whole = |digits: &Digits| digits.precision.saturating_sub(digits.scale);
            from.scale <= to.scale && whole(from) <= whole(to)
        }
        (Type::Array(from), Type::Array(to)) => widens(from, to),
        _ => from == to,
    }
}
