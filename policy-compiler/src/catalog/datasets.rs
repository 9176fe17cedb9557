//! Makes a table of each visible dataset, when it is first asked for.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::Model;
use super::entries::{ColumnEntry, TEXT, TableEntry};
use super::roster::Roster;
use crate::policy::{ColumnId, Dataset};
use crate::view::{Seen, Sight, View};

/// How many tables are given room at once.
const PAGE: usize = 64;

type Page = [OnceLock<Box<TableEntry>>; PAGE];

/// The visible datasets, with indexes by OID and by name.
#[derive(Debug)]
pub(super) struct Datasets {
    pub sight: Sight,
    pub roster: Arc<Roster>,
    /// The tables, in the roster's order.
    pages: Vec<OnceLock<Box<Page>>>,
    bytes: AtomicUsize,
}

impl Datasets {
    /// `roster` is that of a sight with the same visible datasets, if there is one.
    pub fn new(sight: Sight, roster: Option<Arc<Roster>>) -> Self {
        let roster = roster.unwrap_or_else(|| Arc::new(Roster::of(&sight)));
        let pages = roster.entries.chunks(PAGE).map(|_| OnceLock::new()).collect();
        let bytes = AtomicUsize::new(sight.weight());
        Self { sight, roster, pages, bytes }
    }

    fn table_at(&self, model: &Model, place: usize) -> Option<(&Seen, &TableEntry)> {
        let (oid, at) = *self.roster.entries.get(place)?;
        let seen = self.sight.datasets.get(at)?;
        let page = self.pages.get(place / PAGE)?.get_or_init(|| {
            self.bytes.fetch_add(size_of::<Page>(), Ordering::Relaxed);
            let page: Page = std::array::from_fn(|_| OnceLock::new());
            Box::new(page)
        });
        let slot = page.get(place % PAGE)?;
        let table: &TableEntry = slot.get_or_init(|| {
            let columns = columns(model, seen);
            self.bytes.fetch_add(300 + 200 * columns.len(), Ordering::Relaxed);
            Box::new(TableEntry {
                oid,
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
        let (_, table) = self.table_at(model, *self.roster.by_oid.get(&oid)?)?;
        Some(table)
    }

    pub fn all(&self, model: &Model) -> Vec<(&Seen, &TableEntry)> {
        (0..self.roster.entries.len()).filter_map(|place| self.table_at(model, place)).collect()
    }

    fn name_at(&self, place: usize) -> Option<&str> {
        Some(self.sight.datasets.get(self.roster.entries.get(place)?.1)?.dataset.name.as_str())
    }

    /// The OIDs of those with this name, in any schema.
    pub fn named(&self, name: &str) -> Vec<u32> {
        let Roster { entries, by_name, .. } = &*self.roster;
        let first = by_name.partition_point(|place| self.name_at(*place) < Some(name));
        let places = by_name.iter().skip(first).copied();
        let places = places.take_while(|place| self.name_at(*place) == Some(name));
        places.filter_map(|place| entries.get(place)).map(|(oid, _)| *oid).collect()
    }

    /// About how many bytes it holds by now.
    pub fn weight(&self) -> usize {
        let share = self.roster.weight() / Arc::strong_count(&self.roster);
        self.bytes.load(Ordering::Relaxed) + share + self.sight.unseen_weight()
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
