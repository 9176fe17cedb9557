//! Reads a name out of a text, finds it along the search path, and prints one so that it is found.

use std::collections::HashSet;
use std::fmt;
use std::sync::OnceLock;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::PG_CATALOG;
use pactgate_sql::syntax::{quote_identifier, quote_if_needed, truncate_name};

use super::missing;
use crate::catalog::Catalog;
use crate::catalog::entries::{Class, DATABASE_OID, TableEntry, TypeEntry, USER_OID};
use crate::catalog::stored::{VERSIONS, list, of_version};

/// The name of something that stands in a schema.
pub(super) struct Name {
    pub schema: Option<String>,
    pub name: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl Name {
    pub fn bare(name: &str) -> Self {
        Self { schema: None, name: name.to_owned() }
    }

    pub fn read(catalog: &Catalog, text: &str) -> Result<Self> {
        match parts(text)?.as_slice() {
            [name] => Ok(Self::bare(name)),
            [database, _, _] if database != catalog.database() => Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                format!("cross-database references are not implemented: \"{text}\""),
            )),
            [schema, name] | [_, schema, name] => {
                Ok(Self { schema: Some(schema.clone()), name: name.clone() })
            }
            _ => Err(SqlError::new(
                SqlState::SYNTAX_ERROR,
                format!("improper qualified name (too many dotted names): {text}"),
            )),
        }
    }

    pub fn check_schema(&self, catalog: &Catalog) -> Result<()> {
        self.schema.as_deref().map_or(Ok(()), |name| schema(catalog, name).map(drop))
    }

    /// How soon this name is looked for in `schema`, if it is at all.
    pub fn rank(&self, catalog: &Catalog, schema: &str) -> Option<usize> {
        match &self.schema {
            Some(given) => (given == schema).then_some(0),
            None => rank(catalog, schema),
        }
    }

    pub fn class<'a>(&self, catalog: &'a Catalog) -> Option<Class<'a>> {
        let classes = catalog.model().classes_named(&self.name).into_iter();
        first(classes.map(|class| (self.rank(catalog, &class.table.schema), class)))
    }

    pub fn ty<'a>(&self, catalog: &'a Catalog) -> Option<&'a TypeEntry> {
        let types = catalog.model().types_named(&self.name).into_iter();
        first(types.map(|ty| (self.rank(catalog, &ty.schema), ty)))
    }
}

fn first<T>(ranked: impl Iterator<Item = (Option<usize>, T)>) -> Option<T> {
    let in_reach = ranked.filter(|(rank, _)| rank.is_some());
    in_reach.min_by_key(|(rank, _)| *rank).map(|(_, found)| found)
}

/// A schema's place in the search path. As for a query's tables, `pg_catalog` comes first.
pub(super) fn rank(catalog: &Catalog, schema: &str) -> Option<usize> {
    let listed = catalog.search_path.iter().map(String::as_str);
    std::iter::once(PG_CATALOG).chain(listed).position(|listed| listed == schema)
}

/// The names between a text's dots. Unlike in SQL, one without quotes may have any character.
fn parts(text: &str) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    let mut rest = text.trim_ascii_start();
    loop {
        let end = rest.find(|letter: char| letter == '.' || letter.is_ascii_whitespace());
        let (part, after) = match (rest.strip_prefix('"'), rest.split_at(end.unwrap_or(rest.len())))
        {
            (Some(inside), _) => unquoted(inside).ok_or_else(invalid)?,
            (None, ("", _)) => return Err(invalid()),
            (None, (word, after)) => (word.to_ascii_lowercase(), after),
        };
        parts.push(truncate_name(&part).to_owned());
        // Four parts are already too many.
        if after.trim_ascii_start().is_empty() || parts.len() == 4 {
            return Ok(parts);
        }
        rest = after.trim_ascii_start().strip_prefix('.').ok_or_else(invalid)?.trim_ascii_start();
    }
}

fn invalid() -> SqlError {
    SqlError::new(SqlState::INVALID_NAME, "invalid name syntax")
}

/// The name of a schema or a role in a text.
pub(super) fn single(text: &str) -> Result<String> {
    let mut parts = parts(text)?;
    let name = parts.pop();
    name.filter(|_| parts.is_empty()).ok_or_else(invalid)
}

/// From what follows an opening quote: the name, and what follows the closing one.
pub(super) fn unquoted(mut inside: &str) -> Option<(String, &str)> {
    let mut name = String::new();
    loop {
        let (piece, after) = inside.split_once('"')?;
        name.push_str(piece);
        let Some(more) = after.strip_prefix('"') else { return Some((name, after)) };
        name.push('"');
        inside = more;
    }
}

/// As PostgreSQL prints a name: in quotes unless it is plain, and no keyword or an unreserved one.
pub(super) fn quoted(catalog: &Catalog, name: &str) -> String {
    static KEYWORDS: [OnceLock<HashSet<&str>>; VERSIONS] = [const { OnceLock::new() }; VERSIONS];
    let keywords = of_version(&KEYWORDS, catalog.major()).get_or_init(|| {
        let rows = list("pg_get_keywords", catalog.major()).rows();
        rows.filter(|row| row.letter("catcode") != 'U').map(|row| row.text("word")).collect()
    });
    if keywords.contains(name) { quote_identifier(name) } else { quote_if_needed(name) }
}

pub(super) fn qualified(catalog: &Catalog, schema: &str, name: &str) -> String {
    format!("{}.{}", quoted(catalog, schema), quoted(catalog, name))
}

/// The name, with its schema unless the search path finds it without.
pub(super) fn shortest(catalog: &Catalog, schema: &str, name: &str, is_visible: bool) -> String {
    if is_visible { quoted(catalog, name) } else { qualified(catalog, schema, name) }
}

pub(super) fn is_class_visible(catalog: &Catalog, class: Class<'_>) -> bool {
    Name::bare(class.name).class(catalog).is_some_and(|found| found.oid == class.oid)
}

pub(super) fn is_type_visible(catalog: &Catalog, ty: &TypeEntry) -> bool {
    Name::bare(&ty.name).ty(catalog).is_some_and(|found| found.oid == ty.oid)
}

pub(super) fn of_class(catalog: &Catalog, class: Class<'_>) -> String {
    shortest(catalog, &class.table.schema, class.name, is_class_visible(catalog, class))
}

pub(super) fn of_table(catalog: &Catalog, table: &TableEntry) -> String {
    of_class(catalog, table.class())
}

/// The relation that a function's argument of type `text` names.
pub(super) fn class<'a>(catalog: &'a Catalog, text: &str) -> Result<Class<'a>> {
    let name = Name::read(catalog, text)?;
    name.check_schema(catalog)?;
    name.class(catalog).ok_or_else(|| missing(SqlState::UNDEFINED_TABLE, "relation", &name))
}

pub(super) fn missing_column(class: Class<'_>, column: &str) -> SqlError {
    let message = format!("column \"{column}\" of relation \"{}\" does not exist", class.name);
    SqlError::new(SqlState::UNDEFINED_COLUMN, message)
}

pub(super) fn schema(catalog: &Catalog, name: &str) -> Result<u32> {
    let found = catalog.model().schemas.get(name).copied();
    found.ok_or_else(|| missing(SqlState::INVALID_SCHEMA_NAME, "schema", name))
}

pub(super) fn database(catalog: &Catalog, name: &str) -> Result<u32> {
    let found = (name == catalog.database()).then_some(DATABASE_OID);
    found.ok_or_else(|| missing(SqlState::INVALID_CATALOG_NAME, "database", name))
}

/// The OID of a built-in object that stands in no schema, such as a language.
pub(super) fn listed(catalog: &Catalog, relation: &str, noun: &str, name: &str) -> Result<u32> {
    let found = list(relation, catalog.major()).named(name).next().map(|row| row.oid("oid"));
    found.ok_or_else(|| missing(SqlState::UNDEFINED_OBJECT, noun, name))
}

/// The only roles are the user's own and those that are built in.
pub(super) fn role(catalog: &Catalog, name: &str) -> Result<u32> {
    if name == catalog.user { Ok(USER_OID) } else { listed(catalog, "pg_roles", "role", name) }
}

pub(super) fn of_role(catalog: &Catalog, oid: u32) -> Option<&str> {
    if oid == USER_OID {
        return Some(catalog.user.as_str());
    }
    let found = list("pg_roles", catalog.major()).rows().find(|row| row.oid("oid") == oid);
    found.map(|row| row.text("rolname"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_split_at_the_dots_outside_quotes() {
        assert_eq!(parts(r#" Order-Items . "A.""b" "#).unwrap(), ["order-items", "A.\"b"]);
        for text in ["", "a b", "a.", ".a", "\"a", "\"a\"b"] {
            assert_eq!(parts(text), Err(invalid()), "{text}");
        }
    }
}
