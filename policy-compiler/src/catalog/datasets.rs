//! Makes a table of each visible dataset, with the keys whose columns are clear at both ends.

use std::collections::{BTreeMap, HashMap};

use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::entries::{ColumnEntry, Key, KeyKind, Reference, TEXT, TableEntry};
use super::oids::Oids;
use super::{Model, user_types};
use crate::policy::{ColumnId, Dataset};
use crate::view::{Granted, Sight, View};

/// A dataset whose table is being made.
pub(super) struct Draft<'a> {
    dataset: &'a Dataset,
    granted: &'a Granted,
    table: TableEntry,
}

/// A foreign key's columns, the other table's position, and that one's columns.
type Link = (Vec<i32>, usize, Vec<i32>);

/// The fields that have these names in the contract.
fn listed(dataset: &Dataset, names: &[String]) -> Option<Vec<ColumnId>> {
    let field = |name: &String| {
        dataset.columns.iter().position(|column| column.name == truncate_name(name))
    };
    names.iter().map(field).collect()
}

/// The fields that are these columns of the engine's.
fn stored(dataset: &Dataset, names: &[String]) -> Option<Vec<ColumnId>> {
    let field =
        |name: &String| dataset.columns.iter().position(|column| column.physical.name == *name);
    names.iter().map(field).collect()
}

/// The primary key that the contract states, or else the engine's.
fn key_fields(dataset: &Dataset) -> Option<Vec<ColumnId>> {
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

/// The visible datasets, each with its OID. They are given theirs first, so that none is moved for
/// the sake of a key or a type.
pub(super) fn named<'a>(sight: &'a Sight, oids: &mut Oids) -> Vec<Draft<'a>> {
    let draft = |(dataset, granted): (&'a Dataset, &'a Granted)| {
        oids.claim(&dataset.schema, &dataset.name);
        let table = TableEntry {
            oid: oids.of(&[&dataset.schema, &dataset.name]),
            schema: dataset.schema.clone(),
            name: dataset.name.clone(),
            kind: 'r',
            ..TableEntry::default()
        };
        Draft { dataset, granted, table }
    };
    sight.visible().map(draft).collect()
}

pub(super) fn add(model: &mut Model, mut drafts: Vec<Draft<'_>>, oids: &mut Oids) {
    for draft in &mut drafts {
        draft.table.columns = draft.columns(model);
        if let Some(columns) = draft.numbers(key_fields(draft.dataset)) {
            for column in &mut draft.table.columns {
                column.not_null |= columns.contains(&column.number);
            }
            draft.add_key(KeyKind::Primary, columns, oids);
        }
        if model.major >= 18 {
            let required = draft.table.columns.iter().filter(|column| column.not_null);
            let required = Vec::from_iter(required.map(|column| column.number));
            for number in required {
                draft.add_key(KeyKind::NotNull, vec![number], oids);
            }
        }
    }
    for (at, (columns, other, referenced), is_validated) in links(&drafts) {
        let Some(parent) = drafts.get_mut(other) else { continue };
        parent.table.is_linked = true;
        let index_oid = parent.unique_index(&referenced, oids);
        let reference =
            Reference { table: parent.table.oid, columns: referenced, index_oid, is_validated };
        let Some(child) = drafts.get_mut(at) else { continue };
        child.table.is_linked = true;
        child.add_key(KeyKind::Foreign(reference), columns, oids);
    }
    for Draft { mut table, .. } in drafts {
        table.row_type = user_types::add_row_type(model, &table, oids);
        model.own.add_table(table);
    }
}

/// The foreign keys that contracts state or the engine has: each with its table's position, and
/// whether it holds among the visible rows.
fn links(drafts: &[Draft<'_>]) -> Vec<(usize, Link, bool)> {
    type Named<'a> = HashMap<(&'a str, &'a str), Vec<(usize, &'a Draft<'a>)>>;
    let mut by_name = Named::new();
    let mut by_table = Named::new();
    for (at, draft) in drafts.iter().enumerate() {
        let Dataset { schema, name, table, .. } = draft.dataset;
        by_name.entry((schema.as_str(), name.as_str())).or_default().push((at, draft));
        by_table.entry((table.schema.as_str(), table.name.as_str())).or_default().push((at, draft));
    }
    let mut all = Vec::new();
    for (at, child) in drafts.iter().enumerate() {
        let dataset = child.dataset;
        let stated = dataset.object.relationships.iter().map(|link| {
            let others = by_name.get(&(dataset.schema.as_str(), link.dataset.as_str()));
            let link = child.link(others, listed, &link.from, &link.to);
            link.map(|link| (link, true))
        });
        let enforced = dataset.table.foreign_keys.iter().filter(|key| !key.is_of_partitions);
        let enforced = enforced.map(|key| {
            let others = by_table.get(&(key.schema.as_str(), key.table.as_str()));
            let link = child.link(others, stored, &key.columns, &key.referenced);
            link.map(|link| (link, !key.is_unchecked))
        });
        // Where both have a key, the engine's word on whether it holds comes last, and counts.
        let mut found = BTreeMap::<Link, bool>::new();
        found.extend(stated.chain(enforced).flatten());
        for (link, is_checked) in found {
            let holds = drafts.get(link.1).is_some_and(|parent| {
                let is_pinned = |draft: &Draft<'_>| draft.dataset.table.snapshot.is_some();
                let is_whole = !parent.granted.filtered && !is_pinned(parent) && !is_pinned(child);
                is_checked && is_whole || child.follows(parent, &link)
            });
            all.push((at, link, holds));
        }
    }
    all
}

impl Draft<'_> {
    fn columns(&self, model: &Model) -> Vec<ColumnEntry> {
        let properties = Vec::from_iter(self.dataset.object.all());
        let computed: HashMap<ColumnId, TableColumn> = (self.dataset.computed())
            .filter(|(_, property, _)| !property.is_measure())
            .map(|(field, _, ty)| (field, TableColumn::new("", ty.clone())))
            .collect();
        let shown = self.granted.fields.iter().filter_map(|&(field, clear)| {
            let stored = self.dataset.columns.get(field).map(|column| &column.physical);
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
        columns
    }

    /// The numbers of these fields, if each is visible and clear. A masked column is no key.
    fn numbers(&self, fields: Option<Vec<ColumnId>>) -> Option<Vec<i32>> {
        let number = |field: ColumnId| {
            let mut columns = self.table.columns.iter();
            columns.find(|column| column.field == Some((field, true))).map(|column| column.number)
        };
        fields.filter(|fields| !fields.is_empty())?.into_iter().map(number).collect()
    }

    /// The key from these columns to the first of `others` that shows those.
    fn link(
        &self,
        others: Option<&Vec<(usize, &Draft<'_>)>>,
        fields: fn(&Dataset, &[String]) -> Option<Vec<ColumnId>>,
        from: &[String],
        to: &[String],
    ) -> Option<Link> {
        let columns = self.numbers(fields(self.dataset, from))?;
        let (at, referenced) = (others?.iter())
            .find_map(|(at, other)| Some((*at, other.numbers(fields(other.dataset, to))?)))?;
        (columns.len() == referenced.len()).then_some((columns, at, referenced))
    }

    /// Whether the rules admit a row only if this key leads from it to a visible row of `parent`.
    fn follows(&self, parent: &Draft<'_>, (columns, _, referenced): &Link) -> bool {
        let is_on = |draft: &Draft<'_>, keys: &[TableColumn], numbers: &[i32]| {
            let names = Vec::from_iter(keys.iter().map(|column| column.name.clone()));
            draft.numbers(stored(draft.dataset, &names)).is_some_and(|found| found == numbers)
        };
        parent.dataset.table.snapshot.is_none()
            && self.granted.followed.iter().any(|hop| {
                hop.dataset.key() == parent.dataset.key()
                    && is_on(self, &hop.own, columns)
                    && is_on(parent, &hop.theirs, referenced)
            })
    }

    /// The index of a key on these columns. A foreign key needs one, so it is added if it is new.
    fn unique_index(&mut self, columns: &[i32], oids: &mut Oids) -> u32 {
        let known = self.table.indexes().find(|key| {
            key.columns.len() == columns.len()
                && columns.iter().all(|column| key.columns.contains(column))
        });
        let known = known.map(|key| key.index_oid);
        known.unwrap_or_else(|| self.add_key(KeyKind::Unique, columns.to_vec(), oids))
    }

    /// Adds a key under the name that Postgres would choose, and gives its index's OID.
    fn add_key(&mut self, kind: KeyKind, columns: Vec<i32>, oids: &mut Oids) -> u32 {
        let TableEntry { schema, name: table, .. } = &self.table;
        let named = self.table.named(&columns);
        let named = Vec::from_iter(named.iter().map(|column| column.name.as_str())).join("_");
        let (part, label, has_index) = match kind {
            KeyKind::Primary => ("", "pkey", true),
            KeyKind::Unique => (named.as_str(), "key", true),
            KeyKind::Index => (named.as_str(), "idx", true),
            KeyKind::NotNull => (named.as_str(), "not_null", false),
            KeyKind::Foreign(_) => (named.as_str(), "fkey", false),
        };
        let name = oids.name(schema, table, part, label);
        let oid = oids.of(&[schema, &name, "key"]);
        let index_oid = if has_index { oids.of(&[schema, &name]) } else { 0 };
        self.table.keys.push(Key { oid, index_oid, name, columns, kind });
        index_oid
    }
}
