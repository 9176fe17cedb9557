//! Drafts a contract for each table. A draft has no grant, and so shows nothing.

use std::collections::HashSet;
use std::path::Path;

use pactgate_contract::listing::{Described, DescribedColumn};
use pactgate_contract::odcs::declared_type;
use pactgate_sql::value::Type;

use super::ddl;
use crate::diff::types;

/// Words of a column's name, and the classification that they suggest.
const SUGGESTIONS: [(&str, &str); 2] = [
    ("restricted", "ssn password passwd secret token iban card cvv passport salary"),
    (
        "pii",
        "email phone mobile birth birthday dob born address street postcode zip surname firstname lastname ip",
    ),
];

#[derive(Default)]
pub struct Drafts {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    /// What was left out, and why.
    pub omissions: Vec<String>,
}

/// From a file of SQL, or a folder of them. `server` names the entry that holds a schema other than `public`.
pub fn from_ddl(path: &Path, server: &str, only: &[String]) -> Result<Drafts, String> {
    let (mut tables, omissions) = ddl::read(path)?;
    tables.retain(|it| only.is_empty() || only.contains(&it.name));
    drafts(&tables, server, only, omissions)
}

pub fn drafts(
    tables: &[Described],
    server: &str,
    only: &[String],
    mut omissions: Vec<String>,
) -> Result<Drafts, String> {
    if let Some(name) = only.iter().find(|name| tables.iter().all(|it| it.name != **name)) {
        return Err(format!("there is no table `{name}` that can be read"));
    }
    if tables.is_empty() {
        return Err(["there is no table to import".to_owned()]
            .into_iter()
            .chain(omissions)
            .collect::<Vec<_>>()
            .join("; "));
    }
    let (mut files, mut taken) = (Vec::new(), HashSet::new());
    for table in tables {
        let id = table
            .schema
            .iter()
            .chain([&table.name])
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(".");
        // Some file systems ignore letter case.
        let stem = id.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let mut names = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}-{n}") });
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        files.push((format!("{name}.odcs.yaml"), contract(table, &id, server)));
        let left_out = table
            .columns
            .iter()
            .filter_map(|it| Some(format!("column {id}.{} {}", it.name, it.obstacle?)));
        omissions.extend(left_out);
    }
    Ok(Drafts { files, omissions })
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// As a YAML scalar that every reader takes for this text.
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
        name.split(|c: char| !c.is_alphabetic()).any(|it| words.split(' ').any(|word| word == it))
    };
    SUGGESTIONS.iter().find(|(_, words)| suggests(words)).map(|(label, _)| *label)
}

fn property(table: &Described, column: &DescribedColumn) -> Vec<String> {
    let ty = column
        .ty
        .clone()
        .or_else(|| declared_type(Some(&column.spelling), None, None))
        .unwrap_or(Type::Text);
    let position = table.primary_key.iter().position(|it| *it == column.name);
    let mut lines = vec![
        format!("- name: {}", scalar(&column.name)),
        format!("  logicalType: {}", types::logical(&ty)),
    ];
    lines.push(format!("  physicalType: {}", scalar(&column.spelling)));
    lines
        .extend(ty.element().map(|it| format!("  items: {{logicalType: {}}}", types::logical(it))));
    lines.extend(column.comment.as_ref().map(|it| format!("  description: {}", scalar(it))));
    lines.extend((column.required || position.is_some()).then(|| "  required: true".to_owned()));
    lines.extend(position.into_iter().flat_map(|at| {
        ["  primaryKey: true".to_owned(), format!("  primaryKeyPosition: {}", at + 1)]
    }));
    lines.extend(suggestion(&column.name).map(|it| {
        format!("  customProperties: [{{property: suggestedClassification, value: {it}}}]")
    }));
    lines
}

fn contract(table: &Described, id: &str, server: &str) -> String {
    let mut lines = vec![format!(
        "apiVersion: v3.1.0\nkind: DataContract\nid: {}\nversion: 0.1.0\nstatus: draft",
        scalar(id)
    )];
    lines.extend(table.schema.as_ref().map(|it| {
        format!(
            "servers:\n  - {{server: {}, type: custom, schema: {}}}",
            scalar(server),
            scalar(it)
        )
    }));
    lines.push(format!(
        "schema:\n  - name: {}\n    physicalType: {}",
        scalar(&table.name),
        if table.is_view { "view" } else { "table" }
    ));
    lines.extend(table.comment.as_ref().map(|it| format!("    description: {}", scalar(it))));
    let served = table.columns.iter().filter(|it| it.obstacle.is_none());
    let properties: Vec<String> =
        served.flat_map(|it| property(table, it)).map(|line| format!("      {line}")).collect();
    // ODCS can refer only to names that are plain words.
    let references = |table: &str, columns: &[String]| {
        let plain = !columns.is_empty() && is_word(table) && columns.iter().all(|it| is_word(it));
        plain.then(|| {
            columns.iter().map(|it| format!("{table}.{it}")).collect::<Vec<_>>().join(", ")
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
