//! A schema's tables as an engine or some DDL describes them, for drafting contracts.

use pactgate_sql::value::Type;

use crate::table::Table;

#[derive(Clone, Debug, Default)]
pub struct Described {
    /// Where DDL names one.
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
        let keys = table.foreign_keys.iter().filter(|key| key.schema == table.schema);
        Self {
            name: table.name.clone(),
            is_view: table.is_view,
            columns: columns.collect(),
            primary_key: table.primary_key.clone(),
            foreign_keys: keys
                .map(|it| (it.columns.clone(), it.table.clone(), it.referenced.clone()))
                .collect(),
            ..Self::default()
        }
    }
}

/// With a `numeric`'s digits.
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
