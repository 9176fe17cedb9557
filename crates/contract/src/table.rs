//! A table as a contract asks for it, and as an engine has it.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_sql::value::{EngineType, Type};

use crate::odcs::{DateOptions, Pin};

/// A table that a contract names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableRequest {
    /// Its catalog, on an engine that has several.
    pub catalog: Option<String>,
    /// Its schema.
    pub schema: String,
    /// Its name, to be matched exactly or else by a unique match in any case.
    pub name: String,
    /// The columns that the contract lists, with the types that it declares.
    pub columns: Vec<(String, Option<Type>)>,
    /// For each of those columns, how a file spells its dates.
    pub dates: Vec<DateOptions>,
    /// The version that is wanted, if not the current one.
    pub pin: Option<Pin>,
}

/// A table as the engine has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Its catalog, on an engine that has several.
    pub catalog: Option<String>,
    /// The snapshot that the request's pin means. The columns are then that snapshot's.
    pub snapshot: Option<i64>,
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
    /// For a view of PostgreSQL's, what its definition shows to be safe, if anything.
    pub plain_view: Option<Arc<PlainView>>,
    /// For a view, the settings of a session's style on which its rows cannot depend. `DateOrder`
    /// stands for the half of `DateStyle` that says how a date is read.
    pub ignored_styles: Vec<String>,
    /// The foreign keys that the engine has on it.
    pub foreign_keys: Vec<ForeignKey>,
    /// The tables and views that its values come from, at any depth. It is one of them itself if
    /// it has generated columns or is a partition.
    pub sources: Vec<Source>,
    /// For a view whose definition could not be followed, why not.
    pub untraced: Option<String>,
}

/// A view in which nothing can fail but some columns, and those only where a query reads them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlainView {
    /// The columns that cannot fail.
    pub safe_columns: BTreeSet<String>,
    /// Whether a query's expressions could run on a row that a join in the view then drops.
    pub joins: bool,
    /// A condition in the engine's SQL. It is true while all this holds, and else it fails.
    pub is_unchanged: String,
}

/// A table or view whose values another shows, by the engine's names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// Its catalog, on an engine that has several.
    pub catalog: Option<String>,
    /// Its schema.
    pub schema: String,
    /// Its exact name.
    pub table: String,
    /// The tables that it is a partition or a child of, at any depth, as (schema, name).
    pub parents: Vec<(String, String)>,
    /// Each column of the other, with a column of this one that it may be computed from.
    pub columns: BTreeSet<(String, String)>,
    /// The pairs in which the first is known to be the second as it is, from the same row.
    pub copies: BTreeSet<(String, String)>,
}

/// A foreign key, by the engine's names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ForeignKey {
    /// The columns that refer.
    pub columns: Vec<String>,
    /// The schema of the table that they refer to.
    pub schema: String,
    /// That table's exact name.
    pub table: String,
    /// Its columns, in the order of `columns`.
    pub referenced: Vec<String>,
    /// Whether only partitions of the table have it. Rules follow it, but no catalog shows it.
    pub is_of_partitions: bool,
    /// Whether it is `NOT VALID`, so that older rows may break it.
    pub is_unchecked: bool,
}

/// A column as the engine has it.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// The OID that RowDescription reports: for a domain, that of its base type.
    pub type_oid: u32,
    /// The domain that it is declared as, if any.
    pub domain_oid: Option<u32>,
    /// That type's modifier, encoded as in `pg_attribute`, or -1.
    pub type_modifier: i32,
    /// Whether the engine has it as `NOT NULL`.
    pub not_null: bool,
    /// Whether an index starts with it and none of its values is common, so that one plan suits
    /// a search for any of them.
    pub selective: bool,
    /// Whether the engine computes it as it is read, which can fail.
    pub is_virtual: bool,
    /// On Trino or Spark, its type as the engine spells it.
    pub stored_as: Option<String>,
    /// What a nested column is made of, where the engine says.
    pub shape: Option<Arc<Shape>>,
}

/// The structure of a nested value, which clients see as `jsonb`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Its fields, by their exact names.
    Struct(Vec<(String, Shape)>),
    /// An array's items.
    List(Box<Shape>),
    /// A map's keys, and its values.
    Map(Box<Shape>, Box<Shape>),
    /// Any JSON.
    Document,
    /// A type, and the engine's spelling of it.
    Scalar(Type, String),
}

impl Shape {
    /// The keys of a path as the stored value has them. A struct's field is matched as a column
    /// is, and other keys exactly.
    pub fn keys<'a>(&'a self, path: &'a [String]) -> Result<Vec<String>, UnknownField<'a>> {
        let mut shape = self;
        let mut keys = Vec::new();
        for key in path {
            while let Self::List(items) = shape {
                shape = items.as_ref();
            }
            let (name, inner) = match shape {
                Self::Struct(fields) => {
                    let unknown = |problem| UnknownField { key, problem, fields };
                    let field = pick(key, fields, |field| &field.0).map_err(unknown)?;
                    (&field.0, &field.1)
                }
                Self::Map(_, values) => (key, values.as_ref()),
                Self::Document => (key, shape),
                Self::List(_) | Self::Scalar(..) => {
                    let problem = "is sought in a value that has no fields";
                    return Err(UnknownField { key, problem, fields: &[] });
                }
            };
            keys.push(name.clone());
            shape = inner;
        }
        Ok(keys)
    }
}

/// A step of a path that names no one field.
#[derive(Debug)]
pub struct UnknownField<'a> {
    /// The step.
    pub key: &'a str,
    /// What is wrong, in words that follow the step.
    pub problem: &'static str,
    /// The fields that there are.
    pub fields: &'a [(String, Shape)],
}

impl Table {
    /// The column that a contract means by this name, or what is wrong in words that follow the
    /// name.
    pub fn column(&self, name: &str) -> Result<&TableColumn, &'static str> {
        let column = pick(name, &self.columns, |column| &column.name)?;
        column.obstacle().map_or(Ok(column), Err)
    }

    /// Whether both are the same table of the engine, at whatever snapshots.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.catalog, &self.schema, &self.name) == (&other.catalog, &other.schema, &other.name)
    }

    /// A stored table with no key.
    pub fn new(schema: &str, name: &str, columns: Vec<TableColumn>) -> Self {
        Self {
            catalog: None,
            snapshot: None,
            schema: schema.to_owned(),
            name: name.to_owned(),
            columns,
            primary_key: Vec::new(),
            is_view: false,
            plain_view: None,
            ignored_styles: Vec::new(),
            foreign_keys: Vec::new(),
            sources: Vec::new(),
            untraced: None,
        }
    }
}

impl TableColumn {
    /// Why no contract can serve it, in words that follow its name.
    pub fn obstacle(&self) -> Option<&'static str> {
        if pactgate_sql::allowed::names_objects(&self.ty) {
            return Some(
                "has a type whose values name objects of the database; cast it to text in a view",
            );
        }
        (self.stored_as.is_some() && matches!(self.ty, Type::Other(_)))
            .then_some("has a type that cannot be translated; leave it out, or cast it in a view")
    }

    /// A column of a built-in type.
    pub fn new(name: &str, ty: Type) -> Self {
        let type_oid = ty.oid();
        let scalar: &Type = match &ty {
            Type::Array(element) => element,
            other => other,
        };
        let type_modifier = match scalar {
            Type::Numeric(Some(digits)) => {
                ((i32::from(digits.precision) << 16) | i32::from(digits.scale)) + 4
            }
            _ => -1,
        };
        Self {
            name: name.to_owned(),
            ty,
            spelling: None,
            collation: None,
            domain_oid: None,
            compares_safely: false,
            user_types: Vec::new(),
            type_oid,
            type_modifier,
            not_null: false,
            selective: false,
            is_virtual: false,
            stored_as: None,
            shape: None,
        }
    }
}

impl TableRequest {
    /// A request for a table as it is now, with no word on its columns.
    pub fn new(catalog: Option<&str>, schema: &str, name: &str) -> Self {
        Self {
            catalog: catalog.map(str::to_owned),
            schema: schema.to_owned(),
            name: name.to_owned(),
            columns: Vec::new(),
            dates: Vec::new(),
            pin: None,
        }
    }

    /// The same without its pin, if it has one.
    pub fn unpinned(&self) -> Option<Self> {
        self.pin.is_some().then(|| Self { pin: None, ..self.clone() })
    }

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
fn pick<'a, T>(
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

/// The values of one column flow into another. Each is a schema, a dataset and a column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Link {
    /// Where they come from.
    pub from: [String; 3],
    /// Where they show.
    pub to: [String; 3],
}
