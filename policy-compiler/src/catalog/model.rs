//! The schemas, tables, keys and types that one principal can see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;
use sha2::{Digest, Sha256};

use super::built_in::{TYPES, TypeEntry};
use crate::policy::{Dialect, UserType};
use crate::view::{CatalogColumn, View, ViewColumn, Views};

/// The role that owns everything, and the client's own.
pub(super) const OWNER: (u32, &str) = (10, "pactgate");
pub(super) const USER_OID: u32 = 16_384;
pub(super) const DATABASE_OID: u32 = 16_385;

#[derive(Debug)]
pub(crate) struct Model {
    pub schemas: BTreeMap<String, u32>,
    pub(super) tables: Vec<TableEntry>,
    pub(super) types: Vec<TypeEntry>,
    /// The functions that `types` name. Each one's OID is its position, counted from 1.
    pub(super) functions: Vec<String>,
}

#[derive(Debug)]
pub(super) struct TableEntry {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// The OIDs of its row type, and of an array of that.
    pub row_type: [u32; 2],
    pub description: Option<String>,
    pub columns: Vec<ColumnEntry>,
    /// The primary key first, if there is one.
    pub keys: Vec<Key>,
}

#[derive(Debug)]
pub(super) struct ColumnEntry {
    pub number: i32,
    pub name: String,
    pub type_oid: u32,
    pub domain_oid: Option<u32>,
    pub modifier: i32,
    pub not_null: bool,
    pub description: Option<String>,
}

#[derive(Debug)]
pub(super) struct Key {
    pub oid: u32,
    /// A primary key's index.
    pub index_oid: u32,
    pub name: String,
    pub columns: Vec<i32>,
    /// For a foreign key, the other table's OID and its columns.
    pub references: Option<(u32, Vec<i32>)>,
}

/// The OIDs given out so far. Each is a hash of a name, so it is stable, and a gap between two does
/// not hint at a hidden object.
#[derive(Default)]
struct Oids(BTreeSet<u32>);

const FIRST_OID: u32 = 1 << 30;

fn hashed(parts: &[&str]) -> u32 {
    let digest = Sha256::digest(parts.join("\0"));
    FIRST_OID + digest.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes)) % (FIRST_OID / 2)
}

/// The table's OID and the column's number, as `RowDescription` gives them. It spares compiling
/// every view, and so overlooks the rare table whose OID was moved to avoid another's.
pub(crate) fn catalog_column(view: &View, index: usize) -> CatalogColumn {
    (hashed(&[&view.dataset.schema, &view.dataset.name]), i16::try_from(index + 1).unwrap_or(0))
}

impl Oids {
    fn of(&mut self, parts: &[&str]) -> u32 {
        (hashed(parts)..).find(|oid| self.0.insert(*oid)).unwrap_or(FIRST_OID)
    }
}

/// The numbers of these columns, if each is visible and clear. A masked column is no key.
fn numbers(view: &View, names: &[String], name_of: fn(&ViewColumn) -> &str) -> Option<Vec<i32>> {
    let number = |name: &String| {
        (1..).zip(&view.columns).find(|(_, column)| column.clear && name_of(column) == name)
    };
    names
        .iter()
        .map(|name| Some(number(name)?.0))
        .collect::<Option<Vec<_>>>()
        .filter(|found| !found.is_empty())
}

fn client_name(column: &ViewColumn) -> &str {
    &column.name
}

fn physical_name(column: &ViewColumn) -> &str {
    &column.physical.name
}

fn primary_key(view: &View) -> Option<Vec<i32>> {
    let properties = view.dataset.object.properties.iter();
    let declared: BTreeMap<u32, String> = properties
        .filter_map(|property| Some((property.key_position?, property.name.value.clone())))
        .collect();
    match declared.is_empty() {
        true => numbers(view, &view.dataset.table.primary_key, physical_name),
        false => numbers(view, &declared.into_values().collect::<Vec<_>>(), client_name),
    }
}

fn table(all: &Views, view: &View, oids: &mut Oids) -> TableEntry {
    let dataset = &view.dataset;
    let key = primary_key(view);
    let told = |description: &Option<String>| {
        description.clone().filter(|text| all.may_tell(&dataset.schema, &dataset.name, text))
    };
    let column = |(number, column): (i32, &ViewColumn)| {
        let property = dataset
            .object
            .all()
            .find(|property| truncate_name(&property.name.value) == column.name);
        let required =
            column.physical.not_null || property.is_some_and(|property| property.required);
        let keeps_modifier = column.clear || matches!(column.physical.ty, Type::Numeric(Some(_)));
        ColumnEntry {
            number,
            name: column.name.clone(),
            type_oid: column.physical.type_oid,
            domain_oid: column.physical.domain_oid.filter(|_| column.clear),
            modifier: if keeps_modifier { column.physical.type_modifier } else { -1 },
            not_null: required && column.clear
                || key.as_ref().is_some_and(|key| key.contains(&number)),
            description: property.and_then(|property| told(&property.description)),
        }
    };
    let (schema, name) = (dataset.schema.as_str(), dataset.name.as_str());
    let columns = (1..).zip(&view.columns).map(column).collect();
    let keys = key.map(|columns| Key {
        oid: oids.of(&[schema, name, "key"]),
        index_oid: oids.of(&[schema, name, "index"]),
        name: truncate_name(&format!("{name}_pkey")).to_owned(),
        columns,
        references: None,
    });
    TableEntry {
        oid: oids.of(&[schema, name]),
        row_type: ["row", "rows"].map(|part| oids.of(&[schema, name, part])),
        schema: schema.to_owned(),
        name: name.to_owned(),
        description: told(&dataset.object.description),
        columns,
        keys: keys.into_iter().collect(),
    }
}

/// The foreign keys that the contract states or the engine has, where both ends are visible.
fn foreign_keys(
    view: &View,
    views: &[Arc<View>],
    tables: &[TableEntry],
    oids: &mut Oids,
) -> Vec<Key> {
    let dataset = &view.dataset;
    let others = || views.iter().zip(tables);
    let stated = dataset.object.relationships.iter().filter_map(|link| {
        let (other, table) = others()
            .find(|(_, table)| table.schema == dataset.schema && table.name == link.dataset)?;
        Some((
            numbers(view, &link.from, client_name)?,
            table.oid,
            numbers(other, &link.to, client_name)?,
        ))
    });
    let enforced = dataset.table.foreign_keys.iter().filter(|link| !link.is_of_partitions);
    let enforced = enforced.filter_map(|link| {
        let (other, table) = others().find(|(other, _)| {
            other.dataset.table.schema == link.schema && other.dataset.table.name == link.table
        })?;
        Some((
            numbers(view, &link.columns, physical_name)?,
            table.oid,
            numbers(other, &link.referenced, physical_name)?,
        ))
    });
    let links: BTreeSet<_> =
        stated.chain(enforced).filter(|(from, _, to)| from.len() == to.len()).collect();
    let key = |(columns, table, referenced): (Vec<i32>, u32, Vec<i32>)| {
        let named = |number: &i32| {
            (1..)
                .zip(&view.columns)
                .find(|(candidate, _)| candidate == number)
                .map(|(_, column)| column.name.as_str())
        };
        let name = format!(
            "{}_{}_fkey",
            dataset.name,
            columns.iter().filter_map(named).collect::<Vec<_>>().join("_")
        );
        let oid = oids.of(&[&dataset.schema, &name]);
        Key {
            oid,
            index_oid: 0,
            name: truncate_name(&name).to_owned(),
            columns,
            references: Some((table, referenced)),
        }
    };
    links.into_iter().map(key).collect()
}

/// A type of the database's own, and its array.
fn entries(ty: &UserType) -> [TypeEntry; 2] {
    let collation = if ty.category == 'S' { 100 } else { 0 };
    let common = TypeEntry { schema: ty.schema.clone(), collation, ..TypeEntry::default() };
    let scalar = TypeEntry {
        oid: ty.oid,
        name: ty.name.clone(),
        length: ty.length.into(),
        kind: ty.kind.into(),
        category: ty.category.into(),
        array: ty.array_oid,
        input: ty.receive.replace("recv", "in"),
        receive: ty.receive.clone(),
        base: ty.base,
        labels: ty.labels.clone(),
        ..common.clone()
    };
    let array = TypeEntry {
        oid: ty.array_oid,
        name: truncate_name(&format!("_{}", ty.name)).to_owned(),
        length: -1,
        kind: "b".to_owned(),
        category: "A".to_owned(),
        element: ty.oid,
        input: "array_in".to_owned(),
        receive: "array_recv".to_owned(),
        ..common
    };
    [scalar, array]
}

impl Model {
    pub fn of(all: &Views) -> Self {
        let settings = &all.policy.settings;
        let mut oids = Oids::default();
        let views: Vec<Arc<View>> = all.matching(|_| true).collect();
        let mut tables: Vec<TableEntry> =
            views.iter().map(|view| table(all, view, &mut oids)).collect();
        let foreign: Vec<Vec<Key>> =
            views.iter().map(|view| foreign_keys(view, &views, &tables, &mut oids)).collect();
        tables.iter_mut().zip(foreign).for_each(|(table, keys)| table.keys.extend(keys));

        let mut types = TYPES.clone();
        for TableEntry { schema, name, oid, row_type: [row, rows], .. } in &tables {
            let ty = UserType {
                oid: *row,
                array_oid: *rows,
                schema: schema.clone(),
                name: name.clone(),
                kind: 'c',
                category: 'C',
                length: -1,
                receive: "record_recv".to_owned(),
                ..UserType::default()
            };
            let [scalar, array] = entries(&ty);
            types.extend([TypeEntry { relation: *oid, ..scalar }, array]);
        }
        if let Some(Dialect::Postgres(vocabulary)) = &settings.dialect {
            let used: BTreeSet<_> = views
                .iter()
                .flat_map(|view| &view.columns)
                .flat_map(|column| &column.physical.user_types)
                .collect();
            let visible = |ty: &&UserType| {
                used.contains(&(ty.schema.clone(), ty.name.clone()))
                    || vocabulary.open_types.get(&ty.name) == Some(&ty.schema)
            };
            types.extend(
                vocabulary
                    .types
                    .iter()
                    .filter(visible)
                    .flat_map(entries)
                    .filter(|entry| entry.oid != 0),
            );
        }
        let functions: BTreeSet<&String> = types
            .iter()
            .flat_map(|ty| [&ty.input, &ty.receive])
            .filter(|name| *name != "-")
            .collect();
        let functions = functions.into_iter().cloned().collect();

        let mut schemas = BTreeMap::from([
            ("pg_catalog".to_owned(), 11),
            ("information_schema".to_owned(), 13_000),
        ]);
        for schema in tables
            .iter()
            .map(|table| &table.schema)
            .chain(types.iter().map(|ty| &ty.schema))
            .chain([&settings.schema])
        {
            schemas
                .entry(schema.clone())
                .or_insert_with(|| if schema == "public" { 2200 } else { oids.of(&[schema]) });
        }
        Self { schemas, tables, types, functions }
    }

    /// Whether a parameter may be declared with this type of the database's own.
    pub fn has_user_type(&self, oid: u32) -> bool {
        self.types.iter().any(|ty| ty.oid == oid && ty.spelling.is_empty())
            && !self.tables.iter().any(|table| table.row_type.contains(&oid))
    }

    pub(super) fn table(&self, oid: u32) -> Option<&TableEntry> {
        self.tables.iter().find(|table| table.oid == oid)
    }

    pub(super) fn ty(&self, oid: u32) -> Option<&TypeEntry> {
        self.types.iter().find(|ty| ty.oid == oid)
    }

    pub(super) fn schema(&self, name: &str) -> u32 {
        self.schemas.get(name).copied().unwrap_or(0)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = (&TableEntry, &ColumnEntry)> {
        self.tables.iter().flat_map(|table| table.columns.iter().map(move |column| (table, column)))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = (&TableEntry, &Key)> {
        self.tables.iter().flat_map(|table| table.keys.iter().map(move |key| (table, key)))
    }

    pub(super) fn indexes(&self) -> impl Iterator<Item = (&TableEntry, &Key)> {
        self.keys().filter(|(_, key)| key.references.is_none())
    }
}

impl TableEntry {
    pub fn primary_key(&self) -> Option<&Key> {
        self.keys.first().filter(|key| key.references.is_none())
    }

    pub fn named(&self, numbers: &[i32]) -> Vec<&ColumnEntry> {
        numbers
            .iter()
            .filter_map(|number| self.columns.iter().find(|column| column.number == *number))
            .collect()
    }
}
