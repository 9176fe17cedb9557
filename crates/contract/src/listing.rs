//! A schema's tables as an engine or some DDL describes them, for drafting contracts.

use pactgate_sql::value::Type;

use crate::table::Table;

/// A table or view, with all that a draft says of it.
#[derive(Clone, Debug, Default)]
pub struct Described {
    /// Its schema, unless that is the database's default.
    pub schema: Option<String>,
    pub name: String,
    pub is_view: bool,
    pub comment: Option<String>,
    pub columns: Vec<DescribedColumn>,
    pub primary_key: Vec<String>,
    /// Its own columns, the other table, and that one's columns.
    pub foreign_keys: Vec<(Vec<String>, String, Vec<String>)>,
}

#[derive(Clone, Debug, Default)]
pub struct DescribedColumn {
    pub name: String,
    pub spelling: String,
    pub ty: Option<Type>,
    pub required: bool,
    pub comment: Option<String>,
    /// Why it cannot be served.
    pub obstacle: Option<&'static str>,
}

impl From<&Table> for Described {
    fn from(table: &Table) -> Self {
        let columns = table.columns.iter().map(|column| DescribedColumn {
            name: column.name.clone(),
            spelling: column.stored_as.clone().unwrap_or_else(|| spelled(&column.ty)),
            ty: Some(column.ty.clone()),
            required: column.not_null,
            comment: None,
            obstacle: column.obstacle(),
        });
        let keys = table
            .foreign_keys
            .iter()
            .filter(|key| key.schema == table.schema && !key.is_of_partitions);
        Self {
            name: table.name.clone(),
            is_view: table.is_view,
            columns: columns.collect(),
            primary_key: table.primary_key.clone(),
            foreign_keys: keys
                .map(|key| (key.columns.clone(), key.table.clone(), key.referenced.clone()))
                .collect(),
            ..Self::default()
        }
    }
}

/// A type's name, with the digits of a `numeric`.
pub fn spelled(ty: &Type) -> String {
    match (ty, ty.element()) {
        (Type::Numeric(Some(digits)), _) => {
            format!("numeric({},{})", digits.precision, digits.scale)
        }
        (_, Some(element)) => spelled(element) + "[]",
        _ => ty.to_string(),
    }
}

/// A table's name, and what an engine says of it beyond a survey.
#[derive(Default)]
pub struct Listing {
    pub name: String,
    pub comment: Option<String>,
    /// Each column's name, the spelling of its type, and its comment.
    pub columns: Vec<(String, String, Option<String>)>,
}

impl From<String> for Listing {
    fn from(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}
