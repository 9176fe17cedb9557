//! Makes entries of the database's own types that a principal can see, and of datasets' row types.

use std::collections::{BTreeMap, HashMap, HashSet};

use pactgate_sql::syntax::truncate_name;

use super::Model;
use super::entries::{
    ColumnEntry, DEFAULT_COLLATION, Entries, ExtensionEntry, TEXT, TableEntry, Ties, TypeEntry,
};
use super::oids::{LONGEST_NAME, Oids};
use crate::policy::{Dialect, Settings, UserType, Vocabulary};
use crate::view::Sight;

/// The types that anyone may name or that a visible column has, and all that those are made of.
fn visible<'a>(vocabulary: &'a Vocabulary, sight: &Sight) -> Vec<&'a UserType> {
    if vocabulary.types.is_empty() {
        return Vec::new();
    }
    let mut used = HashSet::<(&String, &String)>::new();
    for seen in sight.visible() {
        let columns = &seen.dataset.columns;
        let mut all = columns.iter().flat_map(|column| &column.physical.user_types);
        if all.any(|(schema, name)| !used.contains(&(schema, name))) {
            let shown = seen.fields().into_iter().filter_map(|(field, _)| columns.get(field));
            let shown = shown.flat_map(|column| &column.physical.user_types);
            used.extend(shown.map(|(schema, name)| (schema, name)));
        }
    }
    let mut waiting = Vec::from_iter(vocabulary.types.iter().filter(|ty| {
        used.contains(&(&ty.schema, &ty.name))
            || vocabulary.open_types.get(&ty.name) == Some(&ty.schema)
    }));
    let mut related = HashMap::<u32, Vec<&UserType>>::new();
    for ty in &vocabulary.types {
        // A multirange comes with its range.
        let range = if ty.kind == 'm' { ty.base } else { 0 };
        for oid in [ty.oid, ty.array_oid, range].into_iter().filter(|oid| *oid != 0) {
            related.entry(oid).or_default().push(ty);
        }
    }
    let mut found = BTreeMap::new();
    while let Some(ty) = waiting.pop() {
        if found.insert(ty.oid, ty).is_none() {
            let parts = ty.fields.iter().map(|(_, oid, _)| *oid).chain([ty.base, ty.oid]);
            waiting.extend(parts.filter_map(|oid| related.get(&oid)).flatten().copied());
        }
    }
    found.into_values().collect()
}

pub(super) fn add(model: &mut Model, settings: &Settings, oids: &mut Oids) {
    let Some(Dialect::Postgres(vocabulary)) = &settings.dialect else { return };
    let types = visible(vocabulary, &model.shown.sight);
    let shown: HashSet<u32> = types.iter().flat_map(|ty| [ty.oid, ty.array_oid]).collect();
    shown.iter().for_each(|oid| oids.reserve(*oid));
    let mut composites = Vec::new();
    for ty in types {
        let mut entry = entry(model, ty, oids);
        // A table's row type is not shown, so text stands in for it.
        if ty.base != 0 && !shown.contains(&ty.base) && model.engine_type(ty.base).is_none() {
            entry.base = TEXT;
        }
        if ty.kind == 'c' {
            composites.push((ty, entry.relation));
        }
        let array = array_of(model, &model.own, &entry);
        std::iter::once(entry).chain(array).for_each(|made| model.own.add_type(made));
    }
    for (ty, oid) in composites {
        let columns = (1..).zip(&ty.fields).map(|(number, (name, oid, modifier))| {
            let known = model.engine_type(*oid);
            let domain = known.filter(|known| known.kind == 'd');
            let beneath = known.map_or((TEXT, -1), |known| (known.oid, *modifier));
            let (type_oid, modifier) = domain.map_or(beneath, |own| (own.base, own.modifier));
            ColumnEntry {
                number,
                name: name.clone(),
                type_oid,
                domain_oid: domain.map(|domain| domain.oid),
                modifier,
                collation: known.map_or(DEFAULT_COLLATION, |known| known.collation),
                ..ColumnEntry::default()
            }
        });
        let table = TableEntry {
            oid,
            schema: ty.schema.clone(),
            name: ty.name.clone(),
            kind: 'c',
            columns: columns.collect(),
            ..TableEntry::default()
        };
        oids.claim(&ty.schema, &ty.name);
        model.own.add_ties(oid, Ties { row_type: ty.oid, ..Ties::default() });
        model.own.add_table(table);
    }
}

/// Adds the type of a dataset's rows, and gives its OID.
pub(super) fn add_row_type(
    model: &Model,
    entries: &mut Entries,
    table: &TableEntry,
    oids: &mut Oids,
) -> u32 {
    let [oid, array] = ["row", "rows"].map(|part| oids.of(&[&table.schema, &table.name, part]));
    let entry = TypeEntry {
        oid,
        schema: table.schema.clone(),
        name: table.name.clone(),
        kind: 'c',
        category: 'C',
        array,
        relation: table.oid,
        ..varying(model, ["record_in", "record_out", "record_recv", "record_send"], 'd')
    };
    let array = array_of(model, entries, &entry);
    std::iter::once(entry).chain(array).for_each(|made| entries.add_type(made));
    oid
}

fn function(model: &Model, name: &str) -> Option<u32> {
    model.list("pg_proc").named(name).next().map(|row| row.oid("oid"))
}

/// What the types have in common whose values vary in size, and which built-in functions read.
fn varying(model: &Model, functions: [&str; 4], align: char) -> TypeEntry {
    TypeEntry {
        length: -1,
        align: if align == 'd' { 'd' } else { 'i' },
        storage: 'x',
        modifier: -1,
        functions: functions.map(|name| function(model, name).unwrap_or(0)),
        ..TypeEntry::default()
    }
}

/// Whether a dataset's row type, or an array of it, could be given this name.
pub(super) fn may_name_row_type(model: &Model, name: &str) -> bool {
    let may_be_cut = name.starts_with('_') && name.len() + size_of::<char>() > LONGEST_NAME;
    let mut stems = std::iter::successors(Some(name), |stem| stem.strip_prefix('_'));
    may_be_cut || stems.any(|stem| !model.shown.named(stem).is_empty())
}

/// The array of a type, if it has one. As on Postgres, its name has as many underscores in front as
/// make it free. `made` has the types that are not in the model yet.
fn array_of(model: &Model, made: &Entries, ty: &TypeEntry) -> Option<TypeEntry> {
    let is_free = |name: &String| {
        let mut others = model.own.types_named(name).into_iter().chain(made.types_named(name));
        others.all(|other| other.schema != ty.schema)
            && model.shown.sight.find(&ty.schema, name).is_none()
    };
    let named = |count: usize| truncate_name(&("_".repeat(count) + &ty.name)).to_owned();
    (ty.array != 0).then(|| TypeEntry {
        oid: ty.array,
        schema: ty.schema.clone(),
        name: (1..LONGEST_NAME).map(named).find(is_free).unwrap_or_else(|| named(1)),
        kind: 'b',
        category: 'A',
        element: ty.oid,
        collation: ty.collation,
        ..varying(model, ["array_in", "array_out", "array_recv", "array_send"], ty.align)
    })
}

/// The functions of a type. The engine names the one that receives it, and the rest follow from
/// that by custom.
fn functions(model: &mut Model, ty: &UserType, oids: &mut Oids) -> [u32; 4] {
    let stem = ty.receive.strip_suffix("recv");
    ["in", "out", "recv", "send"].map(|suffix| {
        let name = match (stem, suffix) {
            (Some(stem), _) => format!("{stem}{suffix}"),
            (None, "recv" | "send") if ty.receive == "-" => return 0,
            (None, "recv") => ty.receive.clone(),
            (None, _) => format!("{}_{suffix}", ty.name),
        };
        let is_known = |(oid, known): (&u32, &String)| (*known == name).then_some(*oid);
        let known = function(model, &name).or_else(|| model.functions.iter().find_map(is_known));
        known.unwrap_or_else(|| {
            let oid = oids.of(&["pg_catalog", &name, "function"]);
            model.functions.insert(oid, name);
            oid
        })
    })
}

fn extension(model: &mut Model, ty: &UserType, oids: &mut Oids) -> u32 {
    let Some((name, version)) = ty.extension.clone() else { return 0 };
    if let Some(known) = model.extensions.iter().find(|known| known.name == name) {
        return known.oid;
    }
    let oid = oids.of(&["", &name, "extension"]);
    model.extensions.push(ExtensionEntry { oid, schema: ty.schema.clone(), name, version });
    oid
}

fn entry(model: &mut Model, ty: &UserType, oids: &mut Oids) -> TypeEntry {
    let base = model.engine_type(ty.base).cloned().unwrap_or_default();
    let stored = if ty.kind == 'd' && base.oid != 0 {
        let [_, output, _, send] = base.functions;
        let [input, receive] =
            ["domain_in", "domain_recv"].map(|name| function(model, name).unwrap_or(0));
        TypeEntry { functions: [input, output, receive, send], ..base }
    } else {
        TypeEntry {
            by_value: ty.kind == 'e',
            align: if ty.kind == 'c' || base.align == 'd' { 'd' } else { 'i' },
            storage: if ty.length < 0 { 'x' } else { 'p' },
            collation: if ty.category == 'S' { DEFAULT_COLLATION } else { 0 },
            functions: functions(model, ty, oids),
            ..TypeEntry::default()
        }
    };
    let label = |label: &String| (oids.of(&[&ty.schema, &ty.name, "label", label]), label.clone());
    let labels = ty.labels.iter().map(label).collect();
    TypeEntry {
        oid: ty.oid,
        schema: ty.schema.clone(),
        name: ty.name.clone(),
        length: ty.length.into(),
        kind: ty.kind,
        category: ty.category,
        element: 0,
        array: ty.array_oid,
        base: ty.base,
        modifier: ty.modifier.unwrap_or(-1),
        not_null: ty.not_null,
        spelling: None,
        labels,
        relation: if ty.kind == 'c' { oids.of(&[&ty.schema, &ty.name, "fields"]) } else { 0 },
        extension: extension(model, ty, oids),
        ..stored
    }
}
