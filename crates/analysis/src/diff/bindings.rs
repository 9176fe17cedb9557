//! Notes the changes of access that no rule's text shows: names that come to mean other data.

use std::collections::BTreeSet;

use pactgate_contract::company::{Family, Placed};
use pactgate_contract::document::Located;
use pactgate_contract::odcs::{Contract, MaskChoice, Object, Property, Server};
use pactgate_contract::rules::rules_for;

use super::conditions::has_subquery;
use super::{Code, Dimension, Format, Notes};
use crate::databases::Contracts;

/// Notes a dataset that comes, goes or stands for other data. Other datasets' rules may read it, so
/// this counts even where it has no grant.
pub(super) fn compare(
    dataset: &str,
    versions: [Option<Placed<'_>>; 2],
    is_moved: bool,
    notes: &mut Notes<'_>,
) {
    let place = (Some(dataset), None);
    match versions.map(|side| side.map(|side| side.object)) {
        [Some(old), Some(new)] if is_moved || sources(old, new) != sources(new, old) => {
            notes.add(Code::AccessWidened, place, "its names now stand for other stored data");
        }
        [None, Some(_)] | [Some(_), None]
            if notes.changes.iter().all(|change| change.dimension != Dimension::Access) =>
        {
            let what = "whether rules can read it changes";
            notes.add(Code::MetadataChanged, place, what).dimension = Dimension::Access;
        }
        _ => {}
    }
}

/// What decides which stored values a dataset's names mean.
fn sources(object: &Object, other: &Object) -> Vec<String> {
    let stored = |name: &Located<String>, physical: &Option<Located<String>>| {
        physical.as_ref().unwrap_or(name).value.clone()
    };
    let shared = object
        .properties
        .iter()
        .filter(|column| other.all().any(|own| own.name.value == column.name.value));
    let mut all: Vec<String> = shared
        .map(|Property { name, physical_name, .. }| {
            format!("{}: {}", name.value, stored(name, physical_name))
        })
        .collect();
    all.sort();
    all.push(stored(&object.name, &object.physical_name));
    all
}

/// Whether two versions of a contract say that their data is in different places.
pub(super) fn is_moved(old: &Contract, new: &Contract, format: Format) -> bool {
    locations(old, format) != locations(new, format)
}

/// Where a contract says that its data is, as releases of this format judge it. Each is a server, a
/// catalog and a schema; a name that holds a variable stands as a schema.
fn locations(contract: &Contract, format: Format) -> Vec<[Option<String>; 3]> {
    let mut all = Vec::new();
    if format == Format::First {
        let document = contract.document().ok();
        for server in document.iter().flat_map(|root| root.items_at("servers")) {
            let part = |key: &str| server.member(key).text().map(str::to_owned);
            all.push(["server", "catalog", "schema"].map(part));
        }
    } else {
        for Server { name, catalog, schema } in contract.servers() {
            all.push([Some(name.value.clone()), catalog.clone(), schema.clone()]);
        }
        for name in contract.variable_names() {
            all.push([None, None, Some(name.clone())]);
        }
    }
    all.retain(|[_, catalog, schema]| catalog.is_some() || schema.is_some());
    all
}

/// The rules of a database that read columns of datasets, their own or others'.
pub(super) struct Readers<'a> {
    database: &'a Contracts,
    /// Each condition that may have a subquery, as written and in lower case.
    subqueries: Vec<(&'a str, String)>,
}

impl<'a> Readers<'a> {
    pub fn of(database: &'a Contracts) -> Self {
        let own = database.contracts.iter().flat_map(|contract| contract.rules());
        let rules = own.chain(database.company.rules().map(|rule| &**rule));
        let conditions = rules.flat_map(|rule| rule.rows.iter().chain(&rule.when));
        let conditions: BTreeSet<&str> = conditions.map(|sql| sql.value.as_str()).collect();
        let subqueries = conditions.into_iter().filter(|sql| has_subquery(sql));
        Self { database, subqueries: subqueries.map(|sql| (sql, sql.to_lowercase())).collect() }
    }

    /// Notes the rules that change though nobody edited them. A column that a rule reads can come
    /// or go in a mapping table, or get another type, which decides how a file's text compares.
    pub fn rebindings(
        &self,
        old: &Contract,
        new: &Contract,
        format: Format,
        notes: &mut Notes<'_>,
    ) {
        let columns = |object: &Object| {
            object.all().map(|column| column.name.value.clone()).collect::<BTreeSet<_>>()
        };
        for dataset in new.placed(self.database.schema_of(new)) {
            let after = dataset.object;
            let name = after.name.value.as_str();
            let Some(before) = old.objects.iter().find(|object| object.name.value == name) else {
                continue;
            };
            if columns(before) != columns(after) && !self.naming(name).is_empty() {
                let what = "a rule reads it, and may now take a name for another column";
                notes.add(Code::AccessWidened, (Some(name), None), what);
            }
            let is_retyped = |column: &&Property| {
                before.properties.iter().any(|old| {
                    old.name.value == column.name.value
                        && (&old.declared_type, &old.dates)
                            != (&column.declared_type, &column.dates)
                })
            };
            if format == Format::First || !after.properties.iter().any(|own| is_retyped(&own)) {
                continue;
            }
            let read = self.read(dataset).into_iter();
            for column in read.filter_map(|index| after.properties.get(index)).filter(is_retyped) {
                let place = (Some(name), Some(column.name.value.as_str()));
                notes.add(Code::AccessWidened, place, "a rule reads it, and its type changes");
            }
        }
    }

    /// The conditions whose subqueries may read a dataset.
    fn naming(&self, dataset: &str) -> Vec<&'a str> {
        let name = dataset.to_lowercase();
        let found = self.subqueries.iter().filter(|(_, folded)| folded.contains(&name));
        found.map(|(sql, _)| *sql).collect()
    }

    /// The columns of a dataset that some rule may read.
    fn read(&self, dataset: Placed<'_>) -> BTreeSet<usize> {
        let company = &self.database.company;
        let mut reading: Vec<&str> = self.naming(&dataset.object.name.value);
        for rule in rules_for(dataset, company).all() {
            reading.extend(rule.rows.iter().map(|rows| rows.value.as_str()));
            let named = rule.company_masks().filter_map(|name| company.masks(name));
            let by_type = named.flat_map(|masks| Family::all().map(|family| masks.of(family)));
            for mask in rule.masks.iter().map(|(_, mask)| &mask.value).chain(by_type) {
                if let MaskChoice::Sql(sql) = mask {
                    reading.push(sql);
                }
            }
        }
        reading.into_iter().flat_map(|sql| dataset.object.mentioned(sql)).collect()
    }
}
