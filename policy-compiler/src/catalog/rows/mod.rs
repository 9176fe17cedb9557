//! The rows of each relation: its built-in list, then what is made from the model.
//!
//! A relation is built one column at a time, and only in the columns that a query reads. `classes`
//! and `types` make the rows of `pg_catalog`, and `tables`, `keys` and `routines` those of
//! `information_schema`, with `data_types` for the columns that describe a type. All those are
//! kept with the model. The rows in `session` depend on who asks or when, so they never are.
//! Nor are those of a narrower `scope`, which cost little to make again.

/// Sets columns of the last row. A value is worked out only if its column is the one being built.
macro_rules! set {
    ($rows:ident, $($column:ident: $value:expr),* $(,)?) => {{
        $(if $rows.wanted == stringify!($column) {
            $rows.put($crate::catalog::rows::Cell::cell(&$value));
        })*
    }};
}

/// Adds a row. A column that is left out is NULL, or if it cannot be, zero, false or empty.
macro_rules! row {
    ($rows:ident, $($cells:tt)*) => {{
        $rows.add();
        set!($rows, $($cells)*);
    }};
}

mod classes;
mod data_types;
mod keys;
mod routines;
mod scope;
mod session;
mod tables;
mod types;

use std::collections::BTreeSet;

use datafusion_common::DataFusionError;
use datafusion_common::arrow::array::{ArrayRef, RecordBatch};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::stop;
use pactgate_sql::value::{Type, Value, Zone, to_array};

use self::scope::Scope;
pub(crate) use self::scope::Term;
use super::built_in::RelationColumn;
use super::{Catalog, Model, Relation};

/// What can stand in a cell. Text is read as the column's type.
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
cells!(bool => Bool, i32 => Int, u32 => Int, f64 => Float);
cells!(char => Text, str => Text, String => Text);

impl Cell for Value {
    fn cell(&self) -> Value {
        self.clone()
    }
}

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

fn yes_or_no(truth: bool) -> &'static str {
    if truth { "YES" } else { "NO" }
}

/// One column of a relation, while its rows are listed.
struct Rows<'a> {
    wanted: &'static str,
    ty: &'a Type,
    database: &'a str,
    /// The cell of a row that does not mention the column.
    unsaid: Value,
    cells: Vec<Value>,
}

impl<'a> Rows<'a> {
    fn new(column: &'a RelationColumn, database: &'a str) -> Self {
        let unsaid = match &column.ty {
            _ if !column.not_null => Value::Null,
            ty if ty.element().is_some() => Value::Array(Vec::new()),
            ty if ty.is_string() || *ty == Type::Char => "".cell(),
            _ => "0".cell(),
        };
        Self { wanted: column.name, ty: &column.ty, database, unsaid, cells: Vec::new() }
    }

    fn add(&mut self) {
        self.cells.push(self.unsaid.clone());
    }

    fn put(&mut self, value: Value) {
        if let Some(last) = self.cells.last_mut() {
            *last = value;
        }
    }

    /// Sets the three columns that name an object, such as `table_catalog`, `table_schema` and
    /// `table_name`.
    fn qualified(&mut self, prefix: &str, schema: &str, name: &str) {
        match self.wanted.strip_prefix(prefix) {
            Some("_catalog") => self.put(self.database.cell()),
            Some("_schema") => self.put(schema.cell()),
            Some("_name") => self.put(name.cell()),
            _ => {}
        }
    }

    /// Adds a row of statistics in which nothing has been counted.
    fn add_uncounted(&mut self) {
        self.cells.push(match self.ty {
            Type::Int4 | Type::Int8 => Value::Int(0),
            Type::Float8 | Type::Numeric(_) => "0".cell(),
            _ => Value::Null,
        });
    }

    fn add_listed(&mut self, model: &Model, relation: &str) {
        let wanted = self.wanted;
        self.cells.extend(model.list(relation).rows().map(|row| row.get(wanted).cell()));
    }

    /// Adds the built-in rows of a relation, and those that the model has within a scope.
    fn add_shared(&mut self, scope: &Scope<'_>, relation: &str) {
        self.add_listed(scope.model, relation);
        for fill in [classes::fill, types::fill, tables::fill, keys::fill, routines::fill] {
            fill(scope, relation, self);
        }
    }

    fn into_array(self) -> Result<ArrayRef> {
        let ty = self.ty;
        let typed = |cell: Value| {
            stop::step()?;
            match cell {
                Value::Text(text) if !matches!(ty, Type::Text | Type::Varchar) => {
                    Value::parse(&text, ty, Zone::UTC)
                }
                other => Ok(other),
            }
        };
        to_array(self.cells.into_iter().map(typed).collect::<Result<_>>()?, ty)
    }
}

impl Catalog {
    /// The rows of a relation, in these of its columns. There must be at least one.
    pub fn batch(&self, relation: &Relation, indexes: &[usize]) -> Result<RecordBatch> {
        let mut arrays = Vec::new();
        for index in indexes {
            arrays.push((column_at(relation, *index)?.name, self.column(relation, *index)?, true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(arrays).map_err(DataFusionError::from)?)
    }

    /// As [`Catalog::batch`], but only the rows that have one of `terms` in the column `key`. The
    /// relation must be sought by that one, and none may be a system column.
    pub fn sought(
        &self,
        relation: &Relation,
        indexes: &[usize],
        key: usize,
        terms: &BTreeSet<Term>,
    ) -> Result<RecordBatch> {
        let key = column_at(relation, key)?;
        let scope = Scope::of(self.model(), relation.name, key.name, terms);
        let mut keys = Rows::new(key, self.database());
        keys.add_shared(&scope, relation.name);
        let keys = keys.into_array()?;
        let mut kept = Vec::new();
        for row in 0..keys.len() {
            let term = Term::at(keys.as_ref(), row, &key.ty)?;
            kept.push(term.is_some_and(|term| terms.contains(&term)));
        }
        let mut arrays = Vec::new();
        for index in indexes {
            stop::check()?;
            let column = column_at(relation, *index)?;
            let mut rows = Rows::new(column, self.database());
            rows.add_shared(&scope, relation.name);
            let mut is_kept = kept.iter();
            rows.cells.retain(|_| is_kept.next() == Some(&true));
            arrays.push((column.name, rows.into_array()?, true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(arrays).map_err(DataFusionError::from)?)
    }

    /// One column of a relation's rows.
    pub fn column(&self, relation: &Relation, index: usize) -> Result<ArrayRef> {
        stop::check()?;
        self.consult();
        let column = column_at(relation, index)?;
        let mut rows = Rows::new(column, self.database());
        if index + relation.system_columns >= relation.columns.len() {
            for at in 0..self.column(relation, 0)?.len() {
                row!(rows, tableoid: relation.oid, xmin: 1, ctid: place(at));
            }
            return rows.into_array();
        }
        if session::fill(self, relation.name, &mut rows) {
            return rows.into_array();
        }
        let model = self.model();
        if let Some(kept) = model.columns.get(relation.oid, column.name) {
            return Ok(kept);
        }
        rows.add_shared(&Scope::whole(model), relation.name);
        let array = rows.into_array()?;
        model.columns.keep(relation.oid, column.name, &array);
        Ok(array)
    }
}

fn column_at(relation: &Relation, index: usize) -> Result<&RelationColumn> {
    relation.columns.get(index).ok_or_else(|| SqlError::internal("the relation has no such column"))
}

/// A row's `ctid`, as if a hundred filled a page.
fn place(at: usize) -> String {
    format!("({},{})", at / 100, at % 100 + 1)
}
