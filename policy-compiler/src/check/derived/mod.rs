//! Finds the datasets that show another's values: views, partitions, generated columns and second
//! contracts. One that would give a role more than the other's contract does must be reviewed,
//! which `excess` finds out.

mod excess;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::{Link, Source, Table};
use pactgate_sql::syntax::quote_if_needed;
use pactgate_sql::value::Type;

use super::unit;
use crate::policy::rule::Treatment;
use crate::policy::{ColumnId, Dataset, Dialect, Policy, Support};
use excess::filters;

/// What is held against a role that has no grant on the source, from least to most.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ungranted {
    /// Nothing: it is the source that is the second contract, or a partition.
    Nothing,
    /// What the source masks or hides from anyone. Neither contract has more say than the other.
    Sensitive,
    Everything,
}

/// One dataset shows values of another, or of itself.
struct Derivation<'a> {
    derived: &'a Dataset,
    source: &'a Dataset,
    /// Pairs of a derived column and the source column that it shows.
    columns: BTreeSet<(ColumnId, ColumnId)>,
    /// The pairs in which the derived column is the source's as it is, from the same row.
    copies: BTreeSet<(ColumnId, ColumnId)>,
    /// A derived column, and the source table's column that it shows and no contract lists.
    unlisted: Option<(ColumnId, String)>,
    ungranted: Ungranted,
    /// Whether both are on one table, or on a table and its partition.
    shares_storage: bool,
}

/// Why a dataset is not to be served as it is.
pub(super) struct Doubt<'a> {
    pub dataset: &'a Dataset,
    pub support: Support,
    pub reason: String,
    pub hint: String,
}

/// A catalog, a schema and a table, in lower case where the engine ignores case.
type TableKey = (Option<String>, String, String);

fn table_key(policy: &Policy, catalog: &Option<String>, schema: &str, name: &str) -> TableKey {
    match policy.settings.dialect {
        Some(Dialect::Embedded) => (None, String::new(), name.to_owned()),
        Some(Dialect::Lake(_)) => (
            catalog.as_ref().map(|name| name.to_lowercase()),
            schema.to_lowercase(),
            name.to_lowercase(),
        ),
        Some(Dialect::Postgres(_)) | None => (None, schema.to_owned(), name.to_owned()),
    }
}

fn is_table(source: &Source, table: &Table) -> bool {
    (&source.catalog, &source.schema, &source.table) == (&table.catalog, &table.schema, &table.name)
}

fn listed_self(table: &Table) -> Option<&Source> {
    table.sources.iter().find(|source| is_table(source, table))
}

/// A dataset's own table as a source, whether or not the engine lists it as one.
fn own_source(dataset: &Dataset) -> Source {
    let table = &dataset.table;
    let mut own = listed_self(table).cloned().unwrap_or_else(|| Source {
        catalog: table.catalog.clone(),
        schema: table.schema.clone(),
        table: table.name.clone(),
        ..Source::default()
    });
    let stored = dataset.columns.iter().map(|column| &column.physical.name);
    own.copies.extend(stored.map(|name| (name.clone(), name.clone())));
    own.columns.extend(own.copies.iter().cloned());
    own
}

fn is_named_after_table(dataset: &Dataset) -> bool {
    dataset.name.eq_ignore_ascii_case(&dataset.table.name)
}

fn folded((catalog, schema, name): TableKey) -> TableKey {
    (catalog, schema.to_lowercase(), name.to_lowercase())
}

/// The datasets that have rules and no table, by the table that they ask for. A mistake in one, or
/// its retirement, must not release what is derived from it.
fn absent(policy: &Policy) -> HashMap<TableKey, Vec<&Dataset>> {
    let mut absent = HashMap::<_, Vec<_>>::new();
    for dataset in unit::all_datasets(policy) {
        let is_absent = match dataset.contract.is_served() {
            true => dataset.missing.is_some(),
            false => dataset.rules().next().is_some(),
        };
        if is_absent {
            let Table { catalog, schema, name, .. } = dataset.table.as_ref();
            absent
                .entry(folded(table_key(policy, catalog, schema, name)))
                .or_default()
                .push(dataset);
        }
    }
    absent
}

/// Visits each derivation of a served dataset.
fn each<'a>(policy: &'a Policy, mut visit: impl FnMut(Derivation<'a>)) {
    let datasets =
        || policy.datasets().map(Arc::as_ref).filter(|dataset| dataset.missing.is_none());
    let mut on_table = HashMap::<_, Vec<_>>::new();
    let mut on_part = HashMap::<_, Vec<_>>::new();
    for dataset in datasets() {
        let table = &dataset.table;
        on_table
            .entry(table_key(policy, &table.catalog, &table.schema, &table.name))
            .or_default()
            .push(dataset);
        for (schema, parent) in listed_self(table).into_iter().flat_map(|own| &own.parents) {
            on_part
                .entry(table_key(policy, &table.catalog, schema, parent))
                .or_default()
                .push(dataset);
        }
    }
    let absent = absent(policy);
    // A contract that is not served has no say once another serves its table.
    let on = |key: &TableKey| -> Vec<&'a Dataset> {
        let present = on_table.get(key).into_iter().flatten();
        let others = absent.get(&folded(key.clone())).into_iter().flatten();
        present
            .chain(others.filter(|other| other.contract.is_served() || !on_table.contains_key(key)))
            .copied()
            .collect()
    };
    let stands_alone = |dataset: &Dataset| {
        let Table { catalog, schema, name, sources, .. } = dataset.table.as_ref();
        let key = table_key(policy, catalog, schema, name);
        let mut stored = HashSet::new();
        sources.is_empty()
            && on(&key).len() == 1
            && !on_part.contains_key(&key)
            && dataset.columns.iter().all(|column| stored.insert(&column.physical.name))
    };
    for derived in datasets().filter(|dataset| !stands_alone(dataset)) {
        let own = own_source(derived);
        let others = derived.table.sources.iter().filter(|other| !is_table(other, &derived.table));
        for (read, is_own) in others.map(|other| (other, false)).chain([(&own, true)]) {
            let key = |schema: &str, name: &str| table_key(policy, &read.catalog, schema, name);
            let table = key(&read.schema, &read.table);
            let twins = on(&table);
            let same = twins.iter().copied().map(|source| {
                (
                    source,
                    if is_own { between_twins(derived, source) } else { Ungranted::Everything },
                )
            });
            let parents = read.parents.iter().flat_map(|(schema, name)| on(&key(schema, name)));
            let parents = parents.map(|source| (source, Ungranted::Everything));
            let parts = on_part
                .get(&table)
                .into_iter()
                .flatten()
                .map(|source| (*source, Ungranted::Nothing));
            for (source, ungranted) in same.chain(parents).chain(parts) {
                let columns = paired(derived, source, &read.columns);
                let others = if is_own { &[][..] } else { &twins };
                let unlisted = (ungranted == Ungranted::Everything
                    || std::ptr::eq(derived, source))
                .then(|| unlisted(derived, source, others, read))
                .flatten();
                visit(Derivation {
                    derived,
                    source,
                    columns,
                    copies: copied(derived, source, read),
                    unlisted,
                    ungranted,
                    shares_storage: is_own,
                });
            }
        }
    }
}

/// Of two datasets on one table, the one with the table's name is taken for the table's contract.
fn between_twins(derived: &Dataset, source: &Dataset) -> Ungranted {
    match (is_named_after_table(derived), is_named_after_table(source)) {
        (true, false) => Ungranted::Nothing,
        (false, true) => Ungranted::Everything,
        _ => Ungranted::Sensitive,
    }
}

/// Finds a derived column that shows one which no contract of its table lists. Such a column is
/// hidden from everyone.
fn unlisted(
    derived: &Dataset,
    source: &Dataset,
    others: &[&Dataset],
    read: &Source,
) -> Option<(ColumnId, String)> {
    let column_ids = |dataset: &Dataset| -> HashMap<String, ColumnId> {
        dataset.columns.iter().map(|column| column.physical.name.to_lowercase()).zip(0..).collect()
    };
    let listed: HashSet<String> = others
        .iter()
        .chain([&source])
        .flat_map(|dataset| column_ids(dataset).into_keys())
        .collect();
    let is_made_up = source.missing.is_some() || !source.contract.is_served();
    let own_ids = column_ids(derived);
    let is_granted = |column_id: &ColumnId| {
        derived.grants.iter().any(|grant| *grant.treatment(*column_id) == Treatment::Clear)
    };
    read.columns.iter().find_map(|(own, theirs)| {
        let column_id = own_ids
            .get(&own.to_lowercase())
            .filter(|_| !listed.contains(&theirs.to_lowercase()))?;
        // A pinned twin can have a column that the table has since lost.
        let is_stored = is_made_up || source.table.column(theirs).is_ok();
        (is_stored && is_granted(column_id)).then(|| (*column_id, theirs.clone()))
    })
}

/// The pairs of columns on which a condition picks the same rows. Their names must match in case
/// too, and their types compare alike, as `citext` and `text` do not.
fn copied(derived: &Dataset, source: &Dataset, read: &Source) -> BTreeSet<(ColumnId, ColumnId)> {
    let mut pairs = paired(derived, source, &read.copies);
    if source.missing.is_some() || !source.contract.is_served() {
        return pairs;
    }
    pairs.retain(|(own, theirs)| {
        derived.columns.get(*own).zip(source.columns.get(*theirs)).is_some_and(|(own, theirs)| {
            let (own, theirs) = (&own.physical, &theirs.physical);
            let compare_alike = own.ty == theirs.ty
                || own.ty.is_integer() && theirs.ty.is_integer()
                || matches!((&own.ty, &theirs.ty), (Type::Numeric(_), Type::Numeric(_)));
            compare_alike
                && own.collation == theirs.collation
                && read.copies.contains(&(own.name.clone(), theirs.name.clone()))
        })
    });
    pairs
}

fn paired(
    derived: &Dataset,
    source: &Dataset,
    names: &BTreeSet<(String, String)>,
) -> BTreeSet<(ColumnId, ColumnId)> {
    let [own_ids, their_ids] = [derived, source].map(|dataset| {
        let mut column_ids = HashMap::<String, Vec<ColumnId>>::new();
        for (column_id, column) in dataset.columns.iter().enumerate() {
            column_ids.entry(column.physical.name.to_lowercase()).or_default().push(column_id);
        }
        column_ids
    });
    let mut pairs = BTreeSet::new();
    for (own, theirs) in names {
        let theirs = their_ids.get(&theirs.to_lowercase()).into_iter().flatten();
        for column_id in own_ids.get(&own.to_lowercase()).into_iter().flatten() {
            pairs.extend(theirs.clone().map(|other| (*column_id, *other)));
        }
    }
    pairs.retain(|(own, theirs)| own != theirs || !std::ptr::eq(derived, source));
    pairs
}

/// Each dataset that gives more than its source does, with one instance of that, and each whose
/// rules pass over a source's `rows` without saying so.
pub(super) fn doubts(policy: &Policy) -> Vec<Doubt<'_>> {
    let mut found = Vec::<Doubt<'_>>::new();
    let mut filtered = HashMap::new();
    each(policy, |derivation| {
        let Derivation { derived: dataset, source, .. } = derivation;
        if !std::ptr::eq(dataset, source) && source.rules().any(|rule| filters(&rule)) {
            filtered.insert(dataset.key(), &source.name);
        }
        if found.last().is_none_or(|last| !std::ptr::eq(last.dataset, dataset)) {
            let hint = "give it the same labels and rules, keep the grant off it, or list it under \
                        the database's `accept_review`; for two roles together, the source's \
                        restriction can have one under `except_roles`";
            let to_copy = "have the view select that column as it is, or list this dataset under \
                           the database's `accept_review`";
            let misread = derivation.misread().map(|reason| (reason, to_copy));
            let doubt = misread.or_else(|| Some((derivation.excess()?, hint)));
            found.extend(doubt.map(|(reason, hint)| Doubt {
                dataset,
                support: Support::ReviewRequired,
                reason,
                hint: hint.to_owned(),
            }));
        }
    });
    for dataset in policy.datasets() {
        let plainly = dataset.reads.get().into_iter().flat_map(|reads| &reads.plainly);
        for key @ DatasetName { name, .. } in plainly {
            found.extend(filtered.get(key).map(|source| Doubt {
                dataset,
                support: Support::Unsupported,
                reason: format!(
                    "a subquery reads `{name}`, whatever the `rows` of its source `{source}` say"
                ),
                hint: format!(
                    "write `FROM stored({})`, with the conditions that pick this user's rows",
                    quote_if_needed(name)
                ),
            }));
        }
    }
    found
}

impl Policy {
    /// How the engine derives served columns from each other.
    pub fn links(&self) -> BTreeSet<Link> {
        let name = |dataset: &Dataset, column_id: ColumnId| {
            let column = &dataset.object.properties.get(column_id)?.name;
            Some([dataset.schema.clone(), dataset.object.name.value.clone(), column.value.clone()])
        };
        let mut links = BTreeSet::new();
        each(self, |Derivation { derived, source, columns, .. }| {
            let link =
                |(own, theirs)| Some(Link { from: name(source, theirs)?, to: name(derived, own)? });
            if source.contract.is_served() {
                links.extend(columns.into_iter().filter_map(link));
            }
        });
        links
    }
}
