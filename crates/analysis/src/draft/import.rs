//! Drafts a contract for each table. A draft has no grant, and so shows nothing.

use std::collections::HashSet;
use std::path::Path;

use pactgate_contract::listing::{Described, DescribedColumn};
use pactgate_contract::odcs::declared_type;
use pactgate_sql::value::Type;

use super::{DraftError, ddl};
use crate::diff::types;

/// Words of a column's name, and the classification that they suggest.
const SUGGESTIONS: [(&str, &str); 2] = [
    ("restricted", "ssn password passwd secret token iban card cvv passport salary"),
    (
        "pii",
        "email phone mobile birth birthday dob born address street postcode zip \
         surname firstname lastname ip",
    ),
];

#[derive(Default)]
pub struct Drafts {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    /// What was left out, and why.
    pub omissions: Vec<String>,
}

/// Drafts the tables in a file of SQL, or a folder of them. `server` names the entry that holds a
/// schema other than `public`.
pub fn from_ddl(path: &Path, server: &str, only: &[String]) -> Result<Drafts, DraftError> {
    let (mut tables, omissions) = ddl::read(path)?;
    tables.retain(|table| only.is_empty() || only.contains(&table.name));
    drafts(&tables, server, only, omissions)
}

/// Drafts these tables, which must include each that `only` names.
pub fn drafts(
    tables: &[Described],
    server: &str,
    only: &[String],
    mut omissions: Vec<String>,
) -> Result<Drafts, DraftError> {
    if let Some(name) = only.iter().find(|name| tables.iter().all(|table| table.name != **name)) {
        return Err(DraftError::UnknownTable { name: name.clone() });
    }
    if tables.is_empty() {
        return Err(DraftError::NoTables { omissions });
    }
    let mut files = Vec::new();
    let mut taken = HashSet::new();
    for table in tables {
        let id = match &table.schema {
            Some(schema) => format!("{schema}.{}", table.name),
            None => table.name.clone(),
        };
        // Some file systems ignore letter case.
        let stem = id.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let mut name = stem.clone();
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        files.push((format!("{name}.odcs.yaml"), contract(table, &id, server)));
        let left_out = table
            .columns
            .iter()
            .filter_map(|column| Some(format!("column {id}.{} {}", column.name, column.obstacle?)));
        omissions.extend(left_out);
    }
    Ok(Drafts { files, omissions })
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A YAML scalar that every reader takes for this text.
pub(super) fn scalar(text: &str) -> String {
    let is_keyword = ["true", "false", "yes", "no", "on", "off", "null", "y", "n"]
        .contains(&text.to_ascii_lowercase().as_str());
    if is_word(text) && !is_keyword {
        return text.to_owned();
    }
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') =>
        {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

fn suggestion(column: &str) -> Option<&'static str> {
    let name =
        column.to_lowercase().replace("first_name", "firstname").replace("last_name", "lastname");
    let suggests = |words: &str| {
        name.split(|c: char| !c.is_alphabetic())
            .any(|part| words.split(' ').any(|word| word == part))
    };
    SUGGESTIONS.iter().find(|(_, words)| suggests(words)).map(|(label, _)| *label)
}

fn property(table: &Described, column: &DescribedColumn) -> Vec<String> {
    let ty = column
        .ty
        .clone()
        .or_else(|| declared_type(Some(&column.spelling), None, None))
        .unwrap_or(Type::Text);
    let position = table.primary_key.iter().position(|name| *name == column.name);
    let mut lines = vec![
        format!("- name: {}", scalar(&column.name)),
        format!("  logicalType: {}", types::logical(&ty)),
    ];
    lines.push(format!("  physicalType: {}", scalar(&column.spelling)));
    if let Some(element) = ty.element() {
        lines.push(format!("  items: {{logicalType: {}}}", types::logical(element)));
    }
    if let Some(comment) = &column.comment {
        lines.push(format!("  description: {}", scalar(comment)));
    }
    if column.required || position.is_some() {
        lines.push("  required: true".to_owned());
    }
    if let Some(position) = position {
        lines.push("  primaryKey: true".to_owned());
        lines.push(format!("  primaryKeyPosition: {}", position + 1));
    }
    if let Some(label) = suggestion(&column.name) {
        let custom = format!("{{property: suggestedClassification, value: {label}}}");
        lines.push(format!("  customProperties: [{custom}]"));
    }
    lines
}

fn contract(table: &Described, id: &str, server: &str) -> String {
    let mut lines = vec![format!(
        "apiVersion: v3.1.0\nkind: DataContract\nid: {}\nversion: 0.1.0\nstatus: draft",
        scalar(id)
    )];
    lines.extend(table.schema.as_ref().map(|schema| {
        format!(
            "servers:\n  - {{server: {}, type: custom, schema: {}}}",
            scalar(server),
            scalar(schema)
        )
    }));
    lines.push(format!(
        "schema:\n  - name: {}\n    physicalType: {}",
        scalar(&table.name),
        if table.is_view { "view" } else { "table" }
    ));
    lines.extend(table.comment.as_ref().map(|text| format!("    description: {}", scalar(text))));
    let served = table.columns.iter().filter(|column| column.obstacle.is_none());
    let properties: Vec<String> = served
        .flat_map(|column| property(table, column))
        .map(|line| format!("      {line}"))
        .collect();
    // ODCS can refer only to names that are plain words.
    let references = |table: &str, columns: &[String]| {
        let plain =
            !columns.is_empty() && is_word(table) && columns.iter().all(|name| is_word(name));
        plain.then(|| {
            columns.iter().map(|name| format!("{table}.{name}")).collect::<Vec<_>>().join(", ")
        })
    };
    let link = |(own, other, theirs): &(Vec<String>, String, Vec<String>)| {
        Some(format!(
            "      - {{type: foreignKey, from: [{}], to: [{}]}}",
            references(&table.name, own)?,
            references(other, theirs)?
        ))
    };
    for (key, items) in [
        ("relationships", table.foreign_keys.iter().filter_map(link).collect()),
        ("properties", properties),
    ] {
        lines.extend((!items.is_empty()).then(|| format!("    {key}:")).into_iter().chain(items));
    }
    lines.join("\n") + "\n"
}
