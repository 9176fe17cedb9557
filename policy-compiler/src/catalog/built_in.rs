//! The catalog's relations and Postgres's own types, read from the lists beside this file.

use std::sync::LazyLock;

use pactgate_sql::value::Type;
use pactgate_sql::value::catalog_types::type_named;

#[derive(Debug)]
pub(crate) struct Relation {
    pub schema: &'static str,
    pub name: &'static str,
    pub(super) oid: u32,
    /// Each with whether it is NULL where a row does not mention it.
    pub columns: Vec<(&'static str, Type, bool)>,
}

/// A row of `pg_type`.
#[derive(Clone, Debug, Default)]
pub(super) struct TypeEntry {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub length: i32,
    pub by_value: bool,
    pub kind: String,
    pub category: String,
    pub preferred: bool,
    pub element: u32,
    pub array: u32,
    pub collation: u32,
    pub input: String,
    pub receive: String,
    /// A range's subtype, a multirange's range, or a domain's base type.
    pub base: u32,
    /// As `format_type` spells it. Empty for a type of the database's own.
    pub spelling: String,
    pub labels: Vec<String>,
    /// For a row type, its table.
    pub relation: u32,
}

fn lines(file: &'static str) -> impl Iterator<Item = &'static str> {
    file.lines().filter(|line| !line.starts_with('#'))
}

pub(super) static RELATIONS: LazyLock<Vec<Relation>> = LazyLock::new(|| {
    let column = |text: &'static str| {
        let (name, ty) = text.split_once(':')?;
        let bare = ty.trim_end_matches('?');
        let scalar = type_named(bare.trim_start_matches('_'))
            .or_else(|| Type::from_catalog_name(bare.trim_start_matches('_')))?;
        Some((
            name,
            if bare.starts_with('_') { Type::array_of(scalar) } else { scalar },
            ty.ends_with('?'),
        ))
    };
    let relation = |line: &'static str| {
        let mut words = line.split(' ');
        let schema = words.next()?;
        let name = words.next()?;
        let oid = words.next()?.parse().ok()?;
        Some(Relation { schema, name, oid, columns: words.map(column).collect::<Option<_>>()? })
    };
    lines(include_str!("relations.txt")).filter_map(relation).collect()
});

pub(super) static TYPES: LazyLock<Vec<TypeEntry>> = LazyLock::new(|| {
    let entry = |line: &'static str| {
        let mut fields = line.split('|').map(str::to_owned);
        let mut next = || fields.next();
        Some(TypeEntry {
            oid: next()?.parse().ok()?,
            schema: "pg_catalog".to_owned(),
            name: next()?,
            length: next()?.parse().ok()?,
            by_value: next()? == "t",
            kind: next()?,
            category: next()?,
            preferred: next()? == "t",
            element: next()?.parse().ok()?,
            array: next()?.parse().ok()?,
            collation: next()?.parse().ok()?,
            input: next()?,
            receive: next()?,
            base: next()?.parse().ok()?,
            spelling: next()?,
            ..TypeEntry::default()
        })
    };
    lines(include_str!("types.txt")).filter_map(entry).collect()
});

/// `pg_catalog` comes before every schema of the search path.
pub(crate) fn relation(
    schema: Option<&str>,
    name: &str,
    search_path: &[String],
) -> Option<&'static Relation> {
    let in_reach = |candidate: &str| match schema {
        Some(schema) => schema == candidate,
        None => candidate == "pg_catalog" || search_path.iter().any(|listed| listed == candidate),
    };
    RELATIONS.iter().find(|relation| relation.name == name && in_reach(relation.schema))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_lists_is_read() {
        assert_eq!(RELATIONS.len(), lines(include_str!("relations.txt")).count());
        assert_eq!(TYPES.len(), lines(include_str!("types.txt")).count());
    }
}
