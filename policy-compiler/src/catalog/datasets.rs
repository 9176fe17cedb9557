//! Makes a table of each visible dataset, when it is first asked for.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::Model;
use super::entries::{ColumnEntry, TEXT, TableEntry};
use super::oids::Oids;
use crate::policy::{ColumnId, Dataset};
use crate::view::{Seen, Sight, View};

/// The visible datasets, with indexes by OID and by name.
#[derive(Debug)]
pub(super) struct Datasets {
    pub sight: Sight,
    slots: Vec<Slot>,
    /// These two hold positions in `slots`.
    by_oid: HashMap<u32, usize>,
    by_name: Vec<usize>,
    bytes: AtomicUsize,
}

#[derive(Debug)]
struct Slot {
    oid: u32,
    /// Its position in the sight.
    at: usize,
    table: OnceLock<Box<TableEntry>>,
}

impl Datasets {
    pub fn new(sight: Sight, oids: &mut Oids) -> Self {
        let (mut slots, mut named) = (Vec::new(), Vec::new());
        for (at, seen) in sight.datasets.iter().enumerate().filter(|(_, seen)| seen.is_visible()) {
            let (schema, name) = (seen.dataset.schema.as_str(), seen.dataset.name.as_str());
            named.push((name, slots.len()));
            slots.push(Slot { oid: oids.of(&[schema, name]), at, table: OnceLock::new() });
        }
        named.sort();
        let by_name = named.into_iter().map(|(_, place)| place).collect();
        let by_oid = slots.iter().enumerate().map(|(place, slot)| (slot.oid, place)).collect();
        let bytes = AtomicUsize::new(sight.weight() + 100 * slots.len());
        Self { sight, slots, by_oid, by_name, bytes }
    }

    fn table_in<'a>(&'a self, model: &Model, slot: &'a Slot) -> Option<(&'a Seen, &'a TableEntry)> {
        let seen = self.sight.datasets.get(slot.at)?;
        let table: &TableEntry = slot.table.get_or_init(|| {
            let columns = columns(model, seen);
            self.bytes.fetch_add(300 + 200 * columns.len(), Ordering::Relaxed);
            Box::new(TableEntry {
                oid: slot.oid,
                schema: seen.dataset.schema.clone(),
                name: seen.dataset.name.clone(),
                kind: 'r',
                columns,
                ..TableEntry::default()
            })
        });
        Some((seen, table))
    }

    pub fn table(&self, model: &Model, oid: u32) -> Option<&TableEntry> {
        let (_, table) = self.table_in(model, self.slots.get(*self.by_oid.get(&oid)?)?)?;
        Some(table)
    }

    pub fn all(&self, model: &Model) -> Vec<(&Seen, &TableEntry)> {
        self.slots.iter().filter_map(|slot| self.table_in(model, slot)).collect()
    }

    fn name_at(&self, place: usize) -> Option<&str> {
        Some(self.sight.datasets.get(self.slots.get(place)?.at)?.dataset.name.as_str())
    }

    /// The OIDs of those with this name, in any schema.
    pub fn named(&self, name: &str) -> Vec<u32> {
        let first = self.by_name.partition_point(|place| self.name_at(*place) < Some(name));
        let places = self.by_name.iter().skip(first).copied();
        let places = places.take_while(|place| self.name_at(*place) == Some(name));
        places.filter_map(|place| self.slots.get(place)).map(|slot| slot.oid).collect()
    }

    /// About how many bytes it holds by now.
    pub fn weight(&self) -> usize {
        self.bytes.load(Ordering::Relaxed) + self.sight.unseen_weight()
    }
}

/// The fields that have these names in the contract.
pub(super) fn listed(dataset: &Dataset, names: &[String]) -> Option<Vec<ColumnId>> {
    let field = |name: &String| {
        dataset.columns.iter().position(|column| column.name == truncate_name(name))
    };
    names.iter().map(field).collect()
}

/// The fields that are these columns of the engine's.
pub(super) fn stored(dataset: &Dataset, names: &[String]) -> Option<Vec<ColumnId>> {
    let field =
        |name: &String| dataset.columns.iter().position(|column| column.physical.name == *name);
    names.iter().map(field).collect()
}

/// The primary key that the contract states, or else the engine's.
pub(super) fn key_fields(dataset: &Dataset) -> Option<Vec<ColumnId>> {
    let properties = dataset.object.properties.iter().enumerate();
    let stated: BTreeMap<u32, ColumnId> =
        properties.filter_map(|(field, property)| Some((property.key_position?, field))).collect();
    match stated.is_empty() {
        true => stored(dataset, &dataset.table.primary_key).filter(|key| !key.is_empty()),
        false => Some(stated.into_values().collect()),
    }
}

/// Where the primary key that the catalog shows is among a view's columns.
pub(crate) fn primary_key(view: &View) -> Option<Vec<usize>> {
    let position = |field: ColumnId| {
        let name = &view.dataset.columns.get(field)?.name;
        view.columns.iter().position(|column| column.clear && column.name == *name)
    };
    key_fields(&view.dataset)?.into_iter().map(position).collect()
}

fn columns(model: &Model, seen: &Seen) -> Vec<ColumnEntry> {
    let dataset = &seen.dataset;
    let properties = Vec::from_iter(dataset.object.all());
    let computed: HashMap<ColumnId, TableColumn> = dataset
        .computed()
        .filter(|(_, property, _)| !property.is_measure())
        .map(|(field, _, ty)| (field, TableColumn::new("", ty.clone())))
        .collect();
    let shown = seen.fields().into_iter().filter_map(|(field, clear)| {
        let stored = dataset.columns.get(field).map(|column| &column.physical);
        Some((field, clear, *properties.get(field)?, stored.or_else(|| computed.get(&field))?))
    });
    let mut columns = Vec::new();
    for (number, (field, clear, property, physical)) in (1..).zip(shown) {
        // The row type of another table has no entry. Its values are text to a client anyway.
        let ty = model.engine_type(physical.type_oid);
        let default_collation = ty.or_else(|| model.ty(TEXT)).map_or(0, |ty| ty.collation);
        let collation = physical.collation.as_ref().filter(|_| default_collation != 0);
        let collation = collation
            .filter(|(schema, _)| schema == "pg_catalog")
            .and_then(|(_, name)| model.list("pg_collation").named(name).next());
        // A mask may give a longer value or NULL, or one that a domain would not take.
        let keeps_modifier = clear || matches!(physical.ty, Type::Numeric(Some(_)));
        columns.push(ColumnEntry {
            number,
            name: truncate_name(&property.name.value).to_owned(),
            type_oid: ty.map_or(TEXT, |ty| ty.oid),
            domain_oid: physical
                .domain_oid
                .filter(|oid| clear && model.engine_type(*oid).is_some()),
            modifier: if keeps_modifier && ty.is_some() { physical.type_modifier } else { -1 },
            not_null: clear && (physical.not_null || property.required),
            collation: collation.map_or(default_collation, |row| row.oid("oid")),
            field: Some((field, clear)),
        });
    }
    let key = numbers(&columns, key_fields(dataset)).unwrap_or_default();
    for column in &mut columns {
        column.not_null |= key.contains(&column.number);
    }
    columns
}

/// The numbers of these fields, if each is visible and clear. A masked column is no key.
pub(super) fn numbers(columns: &[ColumnEntry], fields: Option<Vec<ColumnId>>) -> Option<Vec<i32>> {
    let number = |field: ColumnId| {
        let found = columns.iter().find(|column| column.field == Some((field, true)));
        found.map(|column| column.number)
    };
    fields.filter(|fields| !fields.is_empty())?.into_iter().map(number).collect()
}
