//! Puts the survey's rows about columns, their types and their indexes together.
//!
//! They are joined here and not by the server, so that the time grows only with their number.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pactgate_contract::table::TableColumn;
use pactgate_sql::value::{Digits, EngineType, Type};

/// Types outside [`Type`] whose comparisons cannot fail. Nor can those of any enum.
const COMPARE_SAFELY: [&str; 9] =
    ["cidr", "citext", "inet", "macaddr", "macaddr8", "money", "name", "oid", "timetz"];

/// One table's readable columns, and the names in its primary key.
#[derive(Clone, Default)]
pub(super) struct Columns {
    pub all: Vec<TableColumn>,
    pub primary_key: Vec<String>,
}

/// The rows of the queries that have these names.
pub(super) struct ColumnRows {
    pub columns: Vec<[String; 8]>,
    pub column_types: Vec<[String; 11]>,
    pub primary_keys: Vec<[String; 2]>,
    pub selective: Vec<[String; 2]>,
}

impl ColumnRows {
    /// Each table's columns, by its OID.
    pub fn by_table(&self) -> HashMap<&str, Columns> {
        let mut types = HashMap::new();
        for row @ [oid, modifier, ..] in &self.column_types {
            types.insert((oid, modifier), of_type(row.clone()));
        }
        let selective: HashSet<_> =
            self.selective.iter().map(|[table, number]| (table, number)).collect();
        let mut tables: HashMap<&str, Columns> = HashMap::new();
        let mut names: HashMap<(&String, i16), &String> = HashMap::new();
        for [table, number, name, oid, modifier, not_null, is_virtual, collation] in &self.columns {
            // A type that has been dropped meanwhile has taken its columns with it.
            let Some(typed) = types.get(&(oid, modifier)) else { continue };
            let mut column = typed.clone();
            column.name.clone_from(name);
            column.not_null = not_null == "t";
            column.is_virtual = is_virtual == "t";
            column.collation = serde_json::from_str(collation).ok();
            column.selective = selective.contains(&(table, number));
            tables.entry(table).or_default().all.push(column);
            names.extend(number.parse().ok().map(|number| ((table, number), name)));
        }
        for [table, numbers] in &self.primary_keys {
            let numbers: Vec<i16> = serde_json::from_str(numbers).unwrap_or_default();
            let name = |number: i16| names.get(&(table, number)).copied().cloned();
            // A key counts only if all of its columns can be read.
            let key: Option<Vec<String>> = numbers.into_iter().map(name).collect();
            tables.entry(table).or_default().primary_key = key.unwrap_or_default();
        }
        tables
    }
}

/// A column with no name, of the type in a row of `column_types.sql`.
fn of_type(row: [String; 11]) -> TableColumn {
    let [declared_oid, _, schema, type_name, modifier, array, is_enum, rest @ ..] = row;
    let [textual, user_types, type_oid, type_modifier] = rest;
    let spelled = EngineType { schema, name: type_name, textual: textual == "t" };
    let known = Type::from_catalog_name(&spelled.name)
        .filter(|_| spelled.schema == "pg_catalog" && spelled.name != "name");
    let scalar =
        match (known, modifier.parse::<u32>().ok().and_then(|modifier| modifier.checked_sub(4))) {
            (Some(Type::Numeric(_)), Some(digits)) => {
                let digits =
                    u8::try_from(digits >> 16).ok().zip(u8::try_from(digits & 0xffff).ok());
                let fits =
                    digits.filter(|(precision, scale)| *precision <= 38 && scale <= precision);
                Type::Numeric(fits.map(|(precision, scale)| Digits { precision, scale }))
            }
            (known, _) => known.unwrap_or_else(|| Type::Other(Arc::new(spelled.clone()))),
        };
    let is_array = array == "t";
    let mut column = TableColumn::new("", if is_array { Type::array_of(scalar) } else { scalar });
    column.compares_safely = is_enum == "t" || COMPARE_SAFELY.contains(&spelled.name.as_str());
    column.user_types = serde_json::from_str(&user_types).unwrap_or_default();
    column.type_oid = type_oid.parse().unwrap_or(column.type_oid);
    column.type_modifier = type_modifier.parse().unwrap_or(-1);
    column.domain_oid = declared_oid.parse().ok().filter(|oid| *oid != column.type_oid);
    if spelled.name == "varchar" {
        column.spelling = Some(EngineType {
            name: if is_array { "_varchar" } else { "varchar" }.to_owned(),
            ..spelled
        });
    }
    column
}
