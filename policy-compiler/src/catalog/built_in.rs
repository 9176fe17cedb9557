//! The catalog's own relations and Postgres's own types, in each version.

use std::collections::HashMap;
use std::sync::OnceLock;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::Type;
use pactgate_sql::value::catalog_types::type_named;

use super::entries::{
    ColumnEntry, DEFAULT_COLLATION, Entries, Key, KeyKind, SYSTEM_COLUMNS, TableEntry, Ties,
    TypeEntry,
};
use super::stored::{Stored, VERSIONS, list, of_version};

const C_COLLATION: u32 = 950;

/// A table or a view of the catalog, as a query sees it.
#[derive(Debug)]
pub(crate) struct Relation {
    pub schema: &'static str,
    pub name: &'static str,
    pub oid: u32,
    /// Its own columns, then its system columns.
    pub columns: Vec<RelationColumn>,
    /// How many of those are system columns. A view has none.
    pub system_columns: usize,
    is_denied: bool,
}

#[derive(Debug)]
pub(crate) struct RelationColumn {
    pub name: &'static str,
    pub ty: Type,
    pub(super) not_null: bool,
}

/// Each column of a listed relation: its name, its type's name, and the marks after that.
fn written(relation: Stored) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    relation.text("columns").split(' ').filter_map(|column| {
        let (name, rest) = column.split_once(':')?;
        let type_name = rest.trim_end_matches(['!', '~']);
        Some((name, type_name, rest.strip_prefix(type_name)?))
    })
}

impl Relation {
    fn read(listed: Stored) -> Option<Self> {
        let system_columns = if listed.text("kind") == "r" { SYSTEM_COLUMNS.len() } else { 0 };
        let system = SYSTEM_COLUMNS.map(|(_, name, type_name)| (name, type_name, "!"));
        let columns = written(listed).chain(system.into_iter().take(system_columns));
        let columns = columns.map(|(name, type_name, marks)| {
            Some(RelationColumn { name, ty: type_named(type_name)?, not_null: marks.contains('!') })
        });
        Some(Self {
            schema: listed.text("schema"),
            name: listed.text("name"),
            oid: listed.oid("oid"),
            columns: columns.collect::<Option<_>>()?,
            system_columns,
            is_denied: !listed.is("readable"),
        })
    }

    /// Where its primary key is among its columns.
    pub fn primary_key(&self, major: u32) -> Option<Vec<usize>> {
        let first = entries(major).ties(self.oid)?.keys.first();
        let numbers = first.filter(|key| key.kind == KeyKind::Primary)?.columns.iter();
        numbers.map(|number| usize::try_from(number - 1).ok()).collect()
    }

    /// Fails if an ordinary role may not read it on PostgreSQL.
    pub fn check_readable(&self) -> Result<()> {
        if !self.is_denied {
            return Ok(());
        }
        let noun = if self.system_columns == 0 { "view" } else { "table" };
        let message = format!("permission denied for {noun} {}", self.name);
        Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
    }
}

/// The relations of one version. No name is in both schemas.
fn relations(major: u32) -> &'static HashMap<&'static str, Relation> {
    static RELATIONS: [OnceLock<HashMap<&str, Relation>>; VERSIONS] =
        [const { OnceLock::new() }; VERSIONS];
    of_version(&RELATIONS, major).get_or_init(|| {
        let relations = list("relations", major).rows().filter_map(Relation::read);
        relations.map(|relation| (relation.name, relation)).collect()
    })
}

/// `pg_catalog` comes before every schema of the search path.
pub(super) fn relation(
    schema: Option<&str>,
    name: &str,
    search_path: &[String],
    major: u32,
) -> Option<&'static Relation> {
    relations(major).get(name).filter(|relation| match schema {
        Some(schema) => schema == relation.schema,
        None => {
            relation.schema == "pg_catalog"
                || search_path.iter().any(|listed| listed == relation.schema)
        }
    })
}

/// The built-in tables and types of one version.
pub(super) fn entries(major: u32) -> &'static Entries {
    static ENTRIES: [OnceLock<Entries>; VERSIONS] = [const { OnceLock::new() }; VERSIONS];
    of_version(&ENTRIES, major).get_or_init(|| {
        let mut entries = Entries::default();
        list("pg_type", major).rows().for_each(|row| entries.add_type(type_entry(row, major)));
        let mut keys = keys(major);
        for listed in list("relations", major).rows() {
            let columns = (1..).zip(written(listed));
            let table = TableEntry {
                oid: listed.oid("oid"),
                schema: listed.text("schema").to_owned(),
                name: listed.text("name").to_owned(),
                kind: listed.letter("kind"),
                is_denied: !listed.is("readable"),
                columns: columns.filter_map(|(at, text)| column(&entries, at, text)).collect(),
                ..TableEntry::default()
            };
            let keys = keys.remove(&table.oid).unwrap_or_default();
            let ties = Ties { row_type: listed.oid("reltype"), keys, is_linked: false };
            entries.add_ties(table.oid, ties);
            entries.add_table(table);
        }
        entries
    })
}

fn column(
    entries: &Entries,
    number: i32,
    (name, type_name, marks): (&str, &str, &str),
) -> Option<ColumnEntry> {
    let ty = entries.types_named(type_name).pop()?;
    let domain_oid = (ty.kind == 'd').then_some(ty.oid);
    Some(ColumnEntry {
        number,
        name: name.to_owned(),
        type_oid: if domain_oid.is_some() { ty.base } else { ty.oid },
        domain_oid,
        modifier: ty.modifier,
        not_null: marks.contains('!'),
        collation: match ty.collation {
            0 => 0,
            _ if marks.contains('~') => DEFAULT_COLLATION,
            _ => C_COLLATION,
        },
        field: None,
    })
}

fn type_entry(row: Stored, major: u32) -> TypeEntry {
    let oid = row.oid("oid");
    let ranges = list("pg_range", major);
    let base = match row.letter("typtype") {
        'r' => ranges.by_oid(oid).map(|range| range.oid("rngsubtype")),
        'm' => {
            let range = ranges.rows().find(|range| range.oid("rngmultitypid") == oid);
            range.map(|range| range.oid("rngtypid"))
        }
        _ => None,
    };
    let schema = list("pg_namespace", major).by_oid(row.oid("typnamespace"));
    TypeEntry {
        oid,
        schema: schema.map_or("", |schema| schema.text("nspname")).to_owned(),
        name: row.text("typname").to_owned(),
        length: row.int("typlen"),
        by_value: row.is("typbyval"),
        kind: row.letter("typtype"),
        category: row.letter("typcategory"),
        align: row.letter("typalign"),
        storage: row.letter("typstorage"),
        element: row.oid("typelem"),
        array: row.oid("typarray"),
        collation: row.oid("typcollation"),
        functions: ["typinput", "typoutput", "typreceive", "typsend"].map(|name| row.oid(name)),
        base: base.unwrap_or_else(|| row.oid("typbasetype")),
        modifier: row.int("typtypmod"),
        spelling: row.get("spelling"),
        relation: row.oid("typrelid"),
        ..TypeEntry::default()
    }
}

/// The constraints and indexes of each table.
fn keys(major: u32) -> HashMap<u32, Vec<Key>> {
    let mut keys = HashMap::<u32, Vec<Key>>::new();
    for row in list("pg_constraint", major).rows() {
        keys.entry(row.oid("conrelid")).or_default().push(Key {
            oid: row.oid("oid"),
            index_oid: row.oid("conindid"),
            name: row.text("conname").to_owned(),
            columns: row.numbers("conkey"),
            kind: match row.letter("contype") {
                'p' => KeyKind::Primary,
                'u' => KeyKind::Unique,
                _ => KeyKind::NotNull,
            },
        });
    }
    for row in list("pg_index", major).rows().filter(|row| !row.is("indisunique")) {
        let class = list("pg_class", major).by_oid(row.oid("indexrelid"));
        keys.entry(row.oid("indrelid")).or_default().push(Key {
            oid: 0,
            index_oid: row.oid("indexrelid"),
            name: class.map_or("", |class| class.text("relname")).to_owned(),
            columns: row.numbers("indkey"),
            kind: KeyKind::Index,
        });
    }
    keys.values_mut().for_each(|keys| keys.sort_by_key(|key| key.kind != KeyKind::Primary));
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_column_of_every_version_has_a_type() {
        for major in 14..=18 {
            for listed in list("relations", major).rows() {
                let name = listed.text("name");
                assert!(relations(major).contains_key(name), "{name} in {major}");
                let table = entries(major).table(listed.oid("oid")).unwrap();
                assert_eq!(table.columns.len(), written(listed).count(), "{name}");
            }
        }
    }
}
