//! A row of the catalog, written as pairs of column name and value. Other columns get a default.

use std::sync::Arc;

use datafusion_common::DataFusionError;
use datafusion_common::arrow::array::RecordBatch;
use pactgate_sql::error::Result;
use pactgate_sql::value::{Type, Value, Zone, to_array};

use super::Catalog;
use super::built_in::Relation;

pub(super) type Row = Vec<(&'static str, Value)>;

macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($column), $crate::catalog::row::Cell::cell(&$value))),*]
    };
}
pub(super) use row;

pub(super) trait Cell {
    fn cell(&self) -> Value;
}

macro_rules! cells {
    ($($ty:ty => $variant:ident),*) => {
        $(impl Cell for $ty {
            fn cell(&self) -> Value {
                Value::$variant(self.to_owned().into())
            }
        })*
    };
}
cells!(bool => Bool, i32 => Int, u32 => Int, f64 => Float, str => Text, String => Text);

impl Cell for usize {
    fn cell(&self) -> Value {
        i64::try_from(*self).map_or(Value::Null, Value::Int)
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn cell(&self) -> Value {
        (**self).cell()
    }
}

impl<T: Cell> Cell for Option<T> {
    fn cell(&self) -> Value {
        self.as_ref().map_or(Value::Null, Cell::cell)
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn cell(&self) -> Value {
        Value::Array(self.iter().map(Cell::cell).collect())
    }
}

fn zero(ty: &Type) -> Value {
    match ty {
        Type::Text => Value::Text(String::new()),
        Type::Other(_) => Value::Text(
            if pactgate_sql::value::catalog_types::is_reference(ty) { "-" } else { "" }.to_owned(),
        ),
        _ => Value::parse("0", ty, Zone::UTC).unwrap_or(Value::Null),
    }
}

impl Catalog {
    pub fn batch(&self, relation: &Relation) -> Result<Arc<RecordBatch>> {
        self.consult();
        let rows = self.rows(relation);
        let mut arrays = Vec::new();
        for (name, ty, nullable) in &relation.columns {
            let unsaid = if *nullable { Value::Null } else { zero(ty) };
            let cell = |row: &Row| {
                row.iter()
                    .rfind(|(column, _)| column == name)
                    .map_or(&unsaid, |(_, value)| value)
                    .clone()
            };
            arrays.push((name, to_array(rows.iter().map(cell).collect(), ty)?, true));
        }
        Ok(Arc::new(
            RecordBatch::try_from_iter_with_nullable(arrays).map_err(DataFusionError::from)?,
        ))
    }
}
