//! What an engine tells the compiler about itself and its tables.

use std::collections::{BTreeMap, BTreeSet};

use crate::value::{EngineType, Type};

/// The form in which an engine takes a governed query.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Dialect {
    /// SQL for PostgreSQL.
    Postgres(Vocabulary),
    /// A DataFusion plan.
    Embedded,
}

/// The names that one PostgreSQL database has beyond the built-in ones.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Vocabulary {
    /// Functions that the configuration allows, as (schema, name).
    pub allowed_functions: BTreeSet<(String, String)>,
    /// Functions that only trusted extensions add or overload, such as citext's `max`.
    pub extension_functions: BTreeSet<String>,
    /// Types that anyone may name, each with its schema: those of extensions, and the ranges and
    /// records of built-in types that no table uses.
    pub open_types: BTreeMap<String, String>,
    /// Operators that somebody has defined in a schema on the engine's search path. The value says
    /// whether an extension defines the same one, so that neither can be told apart from the other.
    pub untrusted_operators: BTreeMap<String, bool>,
    /// Every function and type on the engine's search path: `(x).name` could call any of them.
    /// With `None`, any name is taken to be one.
    pub callable: Option<BTreeSet<String>>,
}

/// A table that a contract names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TableRequest {
    /// Its schema.
    pub schema: String,
    /// Its name, to be matched exactly or else by a unique match in any case.
    pub name: String,
    /// The columns that the contract lists, with the types that it declares.
    pub columns: Vec<(String, Option<Type>)>,
}

/// A table as the engine has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// Its schema.
    pub schema: String,
    /// Its exact name.
    pub name: String,
    /// All of its columns.
    pub columns: Vec<TableColumn>,
    /// The columns of the primary key that the engine enforces.
    pub primary_key: Vec<String>,
    /// Whether reading it runs a query, whose own expressions could fail on a hidden row.
    pub is_view: bool,
}

/// A column as the engine has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableColumn {
    /// Its exact name.
    pub name: String,
    /// Its type; for a domain, the type beneath.
    pub ty: Type,
    /// The engine's name for that type, where [`Type`] does not keep it: `varchar`.
    pub spelling: Option<EngineType>,
    /// Its collation as (schema, name), unless that is the default.
    pub collation: Option<(String, String)>,
    /// For [`Type::Other`]: whether comparing two values can never raise an error.
    pub compares_safely: bool,
    /// The types of the database's own that it is made of, as (schema, name).
    pub user_types: Vec<(String, String)>,
}

impl Table {
    /// A stored table with no key.
    pub fn new(schema: &str, name: &str, columns: Vec<TableColumn>) -> Self {
        Self {
            schema: schema.to_owned(),
            name: name.to_owned(),
            columns,
            primary_key: Vec::new(),
            is_view: false,
        }
    }
}

impl TableColumn {
    /// A column of a built-in type.
    pub fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            spelling: None,
            collation: None,
            compares_safely: false,
            user_types: Vec::new(),
        }
    }
}

impl TableRequest {
    /// The candidate that it means.
    pub fn pick<'a, T>(
        &self,
        candidates: &'a [T],
        name: impl Fn(&T) -> &str,
    ) -> Result<&'a T, String> {
        pick(&self.name, candidates, name)
            .map_err(|problem| format!("table `{}` {problem}", self.name))
    }
}

/// The exact match, or else the only one in any letter case.
pub(super) fn pick<'a, T>(
    wanted: &str,
    candidates: &'a [T],
    name: impl Fn(&T) -> &str,
) -> Result<&'a T, &'static str> {
    if let Some(exact) = candidates.iter().find(|candidate| name(candidate) == wanted) {
        return Ok(exact);
    }
    let wanted = wanted.to_lowercase();
    let mut close = candidates.iter().filter(|candidate| name(candidate).to_lowercase() == wanted);
    match (close.next(), close.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => Err("matches several in the engine that differ only in letter case"),
        (None, _) => Err("does not exist in the engine"),
    }
}
