//! Gives the datasets their row types, and the keys whose columns are clear at both ends. It takes
//! all of them at once, so it is left until a query asks for one of these.

use std::collections::{BTreeMap, HashMap};

use pactgate_contract::table::TableColumn;

use super::datasets::{key_fields, listed, numbers, stored};
use super::entries::{Entries, Key, KeyKind, Reference, TableEntry, Ties};
use super::oids::Oids;
use super::{Model, user_types};
use crate::policy::{ColumnId, Dataset};
use crate::view::{Seen, Sight};

/// A dataset whose ties are being made.
struct Draft<'a> {
    seen: &'a Seen,
    dataset: &'a Dataset,
    table: &'a TableEntry,
    ties: Ties,
}

/// A foreign key's columns, the other table's position, and that one's columns.
type Link = (Vec<i32>, usize, Vec<i32>);

/// Whether a dataset's index could be given this name.
pub(super) fn may_name_index(name: &str) -> bool {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("key")
}

pub(super) fn of(model: &Model, oids: &mut Oids) -> Entries {
    let mut drafts = Vec::new();
    for (seen, table) in model.shown.all(model) {
        oids.claim(&table.schema, &table.name);
        drafts.push(Draft { seen, dataset: &seen.dataset, table, ties: Ties::default() });
    }
    for draft in &mut drafts {
        if let Some(columns) = draft.numbers(key_fields(draft.dataset)) {
            draft.add_key(KeyKind::Primary, columns, oids);
        }
        let table = draft.table;
        for column in table.columns.iter().filter(|column| column.not_null && model.major >= 18) {
            draft.add_key(KeyKind::NotNull, vec![column.number], oids);
        }
    }
    for (at, (columns, other, referenced), is_validated) in links(&model.shown.sight, &drafts) {
        let Some(parent) = drafts.get_mut(other) else { continue };
        parent.ties.is_linked = true;
        let index_oid = parent.unique_index(&referenced, oids);
        let reference =
            Reference { table: parent.table.oid, columns: referenced, index_oid, is_validated };
        let Some(child) = drafts.get_mut(at) else { continue };
        child.ties.is_linked = true;
        child.add_key(KeyKind::Foreign(reference), columns, oids);
    }
    let mut entries = Entries::default();
    for Draft { table, ties, .. } in drafts {
        let row_type = user_types::add_row_type(model, &mut entries, table, oids);
        entries.add_ties(table.oid, Ties { row_type, ..ties });
    }
    entries
}

/// The foreign keys that contracts state or the engine has: each with its table's position, and
/// whether it holds among the visible rows.
fn links(sight: &Sight, drafts: &[Draft<'_>]) -> Vec<(usize, Link, bool)> {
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
                let is_whole =
                    !parent.seen.is_filtered() && !is_pinned(parent) && !is_pinned(child);
                is_checked && is_whole || child.follows(sight, parent, &link)
            });
            all.push((at, link, holds));
        }
    }
    all
}

impl Draft<'_> {
    fn numbers(&self, fields: Option<Vec<ColumnId>>) -> Option<Vec<i32>> {
        numbers(&self.table.columns, fields)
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
    fn follows(&self, sight: &Sight, parent: &Draft<'_>, (columns, _, referenced): &Link) -> bool {
        let is_on = |draft: &Draft<'_>, keys: &[TableColumn], numbers: &[i32]| {
            let names = Vec::from_iter(keys.iter().map(|column| column.name.clone()));
            draft.numbers(stored(draft.dataset, &names)).is_some_and(|found| found == numbers)
        };
        parent.dataset.table.snapshot.is_none()
            && sight.followed(self.seen).iter().any(|hop| {
                hop.dataset.key() == parent.dataset.key()
                    && is_on(self, &hop.own, columns)
                    && is_on(parent, &hop.theirs, referenced)
            })
    }

    /// The index of a key on these columns. A foreign key needs one, so it is added if it is new.
    fn unique_index(&mut self, columns: &[i32], oids: &mut Oids) -> u32 {
        let known = self.ties.keys.iter().find(|key| {
            key.index_oid != 0
                && key.columns.len() == columns.len()
                && columns.iter().all(|column| key.columns.contains(column))
        });
        let known = known.map(|key| key.index_oid);
        known.unwrap_or_else(|| self.add_key(KeyKind::Unique, columns.to_vec(), oids))
    }

    /// Adds a key under the name that Postgres would choose, and gives its index's OID.
    fn add_key(&mut self, kind: KeyKind, columns: Vec<i32>, oids: &mut Oids) -> u32 {
        let TableEntry { schema, name: table, .. } = self.table;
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
        self.ties.keys.push(Key { oid, index_oid, name, columns, kind });
        index_oid
    }
}
