//! What an engine tells the compiler about itself and its tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pactgate_contract::table::Table;
use pactgate_sql::functions::EngineFunction;

/// A table, or the reason why the engine cannot give it. The reason is data: it is kept with the
/// policy, and quoted in the diagnostic of each dataset that needs the table.
pub type TableLookup = Result<Arc<Table>, String>;

/// The form in which an engine takes a governed query.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Dialect {
    /// SQL for PostgreSQL.
    Postgres(Vocabulary),
    /// A DataFusion plan.
    Embedded,
    /// SQL for Trino or Spark, translated from such a plan.
    Lake(Lake),
}

impl Dialect {
    /// Whether both have the same types and functions. They are of one engine.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let (Self::Postgres(own), Self::Postgres(other)) = (self, other) else { return true };
        own.types == other.types
            && own.open_types == other.open_types
            && own.functions == other.functions
            && own.allowed_functions == other.allowed_functions
    }
}

/// The names that one PostgreSQL database has beyond the built-in ones.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Vocabulary {
    /// Functions that the configuration allows, as (schema, name).
    pub allowed_functions: BTreeSet<(String, String)>,
    /// Their overloads.
    pub functions: Vec<Arc<EngineFunction>>,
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
    /// The types in `open_types`, `functions` or some column's `user_types`, and those that they
    /// are made of, less the arrays.
    pub types: Vec<UserType>,
    /// Whether `lower` can fail on a valid text. In a multibyte encoding other than UTF-8,
    /// PostgreSQL takes characters that the C library does not.
    pub case_can_fail: bool,
}

/// A type of the database's own, as `pg_type` has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserType {
    /// Its OID.
    pub oid: u32,
    /// The OID of an array of it, or 0.
    pub array_oid: u32,
    /// Its schema.
    pub schema: String,
    /// Its exact name.
    pub name: String,
    /// Its `typtype`: `e` for an enum, `d` for a domain.
    pub kind: char,
    /// Its `typcategory`.
    pub category: char,
    /// Its `typlen`: a size in bytes, or negative if that varies.
    pub length: i16,
    /// An enum's labels, in order.
    pub labels: Vec<String>,
    /// The OID of a domain's base type, a range's subtype or a multirange's range, or else 0.
    pub base: u32,
    /// The modifier on a domain's base type, encoded as in `pg_attribute`.
    pub modifier: Option<i32>,
    /// Whether it is a domain that takes no NULL.
    pub not_null: bool,
    /// A composite type's fields, each with its type's OID and modifier.
    pub fields: Vec<(String, u32, i32)>,
    /// The name and the version of the extension that it belongs to.
    pub extension: Option<(String, String)>,
    /// The name of its `typreceive` function, or `-` if it has none.
    pub receive: String,
}

/// An engine that takes translated SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lake {
    /// Trino.
    Trino,
    /// Spark, with ANSI mode on, and with variable substitution and decimal precision loss off.
    Spark,
}
