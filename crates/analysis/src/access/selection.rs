//! The columns, or the fields inside them, that a selector asks about.

use std::collections::HashMap;

use pactgate_contract::odcs::{Object, Property, Selector};
use pactgate_sql::value::Type;

use crate::databases::{Databases, served};
use crate::model::selects;

/// A database, a schema, a dataset and a column.
type Place<'a> = [&'a str; 4];

pub(super) fn place<'a>(database: &'a str, within: &'a [String; 3]) -> Place<'a> {
    let [schema, dataset, column] = within.each_ref().map(String::as_str);
    [database, schema, dataset, column]
}

/// The selector, and what is left of it after each qualifier that fits a dataset.
fn unqualified<'a>(selector: &'a str, schema: &str, dataset: &str) -> Vec<&'a str> {
    let after = |text: &'a str, qualifier: &str| text.strip_prefix(qualifier)?.strip_prefix('.');
    let after_both = after(selector, schema).and_then(|rest| after(rest, dataset));
    [after_both, after(selector, dataset), Some(selector)].into_iter().flatten().collect()
}

fn matches(selector: &str, (schema, dataset): (&str, &str), property: &Property) -> bool {
    let (kind, label) = selector.split_once(':').unwrap_or_default();
    let label = label.trim().to_lowercase();
    match kind.to_ascii_lowercase().as_str() {
        "classification" => selects(&Selector::Classification(label), property),
        "tag" => selects(&Selector::Tag(label), property),
        _ => {
            selector.strip_suffix(".*") == Some(dataset)
                || unqualified(selector, schema, dataset).contains(&property.name.value.as_str())
        }
    }
}

/// The column that a path leads into, and the keys from there on.
fn field<'a>(object: &'a Object, path: &str) -> Option<(&'a Property, Vec<String>)> {
    let (column_id, keys) = object.field_path(path)?;
    let column = object.properties.get(column_id)?;
    let has_fields = !column.nested.is_empty()
        || matches!(column.declared_type, None | Some(Type::Json | Type::Jsonb | Type::Array(_)));
    has_fields.then_some((column, keys.0))
}

/// The columns that match, and those that the engine derives from them. Where no column has the
/// name, it is a field's path, and each column that it leads into has the keys from there on.
pub(super) fn selected<'a>(
    databases: &'a Databases,
    selector: Option<&str>,
) -> HashMap<Place<'a>, Vec<String>> {
    let mut found = HashMap::<Place<'a>, Vec<String>>::new();
    for (database, schema, _, object) in served(databases) {
        let dataset = object.name.value.as_str();
        for property in object.all() {
            if selector.is_none_or(|selector| matches(selector, (schema, dataset), property)) {
                found.insert([database, schema, dataset, &property.name.value], Vec::new());
            }
        }
    }
    if let Some(selector) = selector.filter(|_| found.is_empty()) {
        for (database, schema, _, object) in served(databases) {
            let dataset = object.name.value.as_str();
            let mut paths = unqualified(selector, schema, dataset).into_iter();
            if let Some((property, keys)) = paths.find_map(|path| field(object, path)) {
                found.insert([database, schema, dataset, &property.name.value], keys);
            }
        }
    }
    let mut derived = Vec::new();
    for (database, contracts) in databases {
        let links = contracts.links.iter();
        let links = links.filter(|link| found.contains_key(&place(database, &link.from)));
        derived.extend(links.map(|link| place(database, &link.to)));
    }
    for column in derived {
        found.entry(column).or_default();
    }
    found
}
