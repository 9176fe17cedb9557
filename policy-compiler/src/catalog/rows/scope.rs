//! The tables and types whose rows are listed: all, or those that a query asks for by OID or name.

use std::collections::BTreeSet;
use std::vec::IntoIter;

use datafusion_common::arrow::array::Array;
use pactgate_sql::error::Result;
use pactgate_sql::value::{Type, Value};

use crate::catalog::entries::{Class, FIRST_USER_OID, Key, TableEntry, TypeEntry};
use crate::catalog::{Model, Relation};

/// A value by which rows are sought.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Term {
    Oid(u32),
    Name(String),
}

impl Term {
    /// `None` for NULL, which equals nothing.
    pub fn at(array: &dyn Array, row: usize, ty: &Type) -> Result<Option<Self>> {
        Ok(match Value::from_array(array, row, ty)? {
            Value::Int(number) => u32::try_from(number).ok().map(Self::Oid),
            Value::Text(name) => Some(Self::Name(name)),
            _ => None,
        })
    }
}

/// What a column has the OID or the name of.
#[derive(Clone, Copy)]
enum Subject {
    Class,
    Type,
}

/// For a column that tells from which table, index or type each of the model's rows was made.
fn subject(relation: &str, column: &str) -> Option<Subject> {
    match (relation, column) {
        ("pg_class", "oid" | "relname")
        | ("pg_attribute", "attrelid")
        | ("pg_constraint", "conrelid")
        | ("pg_description", "objoid")
        | ("pg_index", "indrelid")
        | ("pg_indexes" | "pg_tables", "tablename")
        | ("columns" | "key_column_usage" | "table_constraints" | "tables", "table_name") => {
            Some(Subject::Class)
        }
        ("pg_type", "oid" | "typname") => Some(Subject::Type),
        _ => None,
    }
}

impl Relation {
    /// Whether the rows that have certain values in this column can be made without the rest.
    pub fn is_sought_by(&self, column: &str) -> bool {
        subject(self.name, column).is_some()
    }
}

/// `None` stands for all.
pub(super) struct Scope<'a> {
    pub model: &'a Model,
    classes: Option<Vec<Class<'a>>>,
    types: Option<Vec<&'a TypeEntry>>,
}

impl<'a> Scope<'a> {
    pub fn whole(model: &'a Model) -> Self {
        Self { model, classes: None, types: None }
    }

    /// Enough for every row of a relation that has one of `terms` in this column.
    pub fn of(model: &'a Model, relation: &str, column: &str, terms: &BTreeSet<Term>) -> Self {
        let classes = terms.iter().flat_map(|term| match term {
            Term::Oid(oid) => Vec::from_iter(model.class(*oid)),
            Term::Name(name) => model.classes_named(name),
        });
        let types = terms.iter().flat_map(|term| match term {
            Term::Oid(oid) => Vec::from_iter(model.ty(*oid)),
            Term::Name(name) => model.types_named(name),
        });
        match subject(relation, column) {
            Some(Subject::Class) => Self { classes: Some(classes.collect()), ..Self::whole(model) },
            Some(Subject::Type) => Self { types: Some(types.collect()), ..Self::whole(model) },
            None => Self::whole(model),
        }
    }

    /// The tables, views and composite types.
    pub fn tables(&self) -> IntoIter<&'a TableEntry> {
        let model = self.model;
        let tables: Vec<&TableEntry> = match &self.classes {
            Some(classes) => {
                let tables = classes.iter().filter(|class| class.index.is_none());
                tables.map(|class| class.table).collect()
            }
            None => {
                let datasets = model.shown.all(model).into_iter().map(|(_, table)| table);
                model.built_in.tables.iter().chain(&model.own.tables).chain(datasets).collect()
            }
        };
        tables.into_iter()
    }

    /// Those that are not built in.
    pub fn own_tables(&self) -> impl Iterator<Item = &'a TableEntry> + use<'a> {
        self.tables().filter(|table| table.oid >= FIRST_USER_OID)
    }

    pub fn datasets(&self) -> impl Iterator<Item = &'a TableEntry> + use<'a> {
        self.own_tables().filter(|table| table.kind == 'r')
    }

    /// Every index on the datasets.
    pub fn indexes_on_datasets(&self) -> Vec<(&'a TableEntry, &'a Key)> {
        let mut indexes = Vec::new();
        for table in self.datasets() {
            indexes.extend(self.model.indexes(table).map(|key| (table, key)));
        }
        indexes
    }

    /// The indexes that are in scope themselves, less those that are built in.
    pub fn own_indexes(&self) -> Vec<(&'a TableEntry, &'a Key)> {
        let Some(classes) = &self.classes else { return self.indexes_on_datasets() };
        let own = classes.iter().filter(|class| class.oid >= FIRST_USER_OID);
        own.filter_map(|class| Some((class.table, class.index?))).collect()
    }

    /// The types that are not built in.
    pub fn own_types(&self) -> Vec<&'a TypeEntry> {
        let model = self.model;
        match &self.types {
            Some(types) => types.iter().copied().filter(|ty| ty.oid >= FIRST_USER_OID).collect(),
            None => model.own.types.iter().chain(&model.tied().types).collect(),
        }
    }
}
