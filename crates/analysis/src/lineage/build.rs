//! The graph that the contracts state.

use std::collections::HashSet;

use pactgate_contract::odcs::{Contract, MaskChoice, Object, Property, Rule};
use pactgate_contract::rules::rules_for;
use serde_json::Value;

use super::Graph;
use crate::databases::Databases;
use crate::model::{Term, treatment};
use crate::tree::{self, list, named, text};

/// A database, a schema, a contract and one of its objects.
pub type Placed<'a> = (&'a str, &'a str, &'a Contract, &'a Object);

fn name_of((database, schema, _, object): Placed<'_>) -> String {
    format!("{database}.{schema}.{}", object.name.value)
}

fn dataset_id(dataset: Placed<'_>) -> String {
    format!("dataset:{}", name_of(dataset))
}

/// The id of a column's node.
fn id_of(dataset: Placed<'_>, column: &str) -> String {
    format!("column:{}.{column}", name_of(dataset))
}

/// The dataset that the last parts of a dotted name mean, seen from `own`.
fn find<'a>(all: &[Placed<'a>], own: Placed<'_>, parts: &[&str]) -> Option<Placed<'a>> {
    let (own_database, own_schema, ..) = own;
    let (name, qualifiers) = parts.split_last()?;
    let meant = all.iter().copied().filter(|&(database, schema, _, object)| {
        let mut names = [&object.name].into_iter().chain(&object.physical_name);
        database == own_database
            && names.any(|known| known.value.eq_ignore_ascii_case(name))
            && qualifiers.last().is_none_or(|qualifier| *qualifier == schema)
    });
    meant.min_by_key(|&(_, schema, ..)| schema != own_schema)
}

impl Graph {
    pub fn of(all: &[Placed<'_>]) -> Self {
        let mut graph = Self::default();
        for &dataset in all {
            graph.add_dataset(dataset);
        }
        for &dataset in all {
            graph.add_rules(all, dataset);
            graph.add_sources(all, dataset);
            for key in &dataset.3.relationships {
                let Some(other) = find(all, dataset, &[&key.dataset]) else { continue };
                for (from, to) in key.from.iter().zip(&key.to) {
                    graph.link(&id_of(dataset, from), "REFERENCES", &id_of(other, to), "");
                }
            }
        }
        // Drops the edges of relationships that name a column that does not exist.
        graph.retain(|_| true);
        graph
    }

    /// Adds how the engines derive columns from each other.
    pub fn add_links(&mut self, databases: &Databases) {
        for (database, contracts) in databases {
            for link in &contracts.links {
                let [from, to] = [&link.from, &link.to]
                    .map(|column| format!("column:{database}.{}", column.join(".")));
                self.link(&from, "FEEDS", &to, "engine");
            }
        }
    }

    fn add_dataset(&mut self, placed @ (.., contract, object): Placed<'_>) {
        let title = contract.id().unwrap_or(contract.file());
        let name = name_of(placed);
        let node = self.node("contract", title);
        let facts = [
            ("file", Some(contract.file())),
            ("version", contract.version()),
            ("status", contract.status()),
        ];
        node.properties
            .extend(facts.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))));
        let contract_id = node.id.clone();
        let id = self.node("dataset", &name).id.clone();
        self.link(&contract_id, "GOVERNS", &id, "");
        if let Some(pin) = &object.policy.pin {
            let pin = pin.value.to_string();
            let version = pin.trim_start_matches("snapshot ");
            let snapshot = self.node("snapshot", &format!("{name}@{version}")).id.clone();
            self.link(&id, "PINNED_TO", &snapshot, "");
        }
        for property in object.all() {
            let kind = match &property.formula {
                None => "column",
                Some(formula) if formula.is_measure => "measure",
                Some(_) => "dimension",
            };
            let node = self.node(kind, &format!("{name}.{}", property.name.value));
            let facts = [
                ("contract", title.to_owned()),
                ("classifications", property.classifications.join(",")),
                ("tags", property.tags.join(",")),
            ];
            node.properties.extend(facts.into_iter().filter(|(_, value)| !value.is_empty()));
            let own = node.id.clone();
            self.link(&id, "HAS", &own, "");
            let Some(formula) = &property.formula else { continue };
            for read in mentioned(object, &formula.sql.value) {
                self.link(&id_of(placed, &read.name.value), "FEEDS", &own, "formula");
            }
        }
    }

    fn add_rules(&mut self, all: &[Placed<'_>], placed @ (.., contract, object): Placed<'_>) {
        for grant in rules_for(object, contract).grants {
            self.add_grant(placed, grant);
        }
        for rule in rules_for(object, contract).all() {
            self.add_filter(all, placed, rule);
            self.add_masks(placed, rule);
        }
    }

    /// Links each role of a grant to the dataset, and to the columns that the grant shows.
    fn add_grant(&mut self, placed @ (.., object): Placed<'_>, grant: &Rule) {
        for role in &grant.roles {
            let role = self.node("role", &role.value).id.clone();
            self.link(&role, "GRANTED", &dataset_id(placed), &grant.name);
            for property in object.all() {
                let label = match inherited(grant, object, property) {
                    None => continue,
                    Some(None) => "clear",
                    Some(Some(MaskChoice::Named(mask))) => mask.name(),
                    Some(Some(MaskChoice::Sql(_))) => "custom mask",
                };
                self.link(&role, "SEES", &id_of(placed, &property.name.value), label);
            }
        }
    }

    /// Links the columns and the datasets that a rule's `rows` reads to the dataset it filters.
    fn add_filter(&mut self, all: &[Placed<'_>], placed @ (.., object): Placed<'_>, rule: &Rule) {
        let Some(rows) = &rule.rows else { return };
        let id = dataset_id(placed);
        for read in mentioned(object, &rows.value) {
            self.link(&id_of(placed, &read.name.value), "FILTERS", &id, &rule.name);
        }
        let Ok(term) = Term::parse(&rows.value) else { return };
        for name in term.tables() {
            let parts: Vec<&str> = name.iter().map(String::as_str).collect();
            if let Some(other) = find(all, placed, &parts) {
                self.link(&dataset_id(other), "FILTERS", &id, &rule.name);
            }
        }
    }

    /// Links the other columns that a rule's custom masks read to the columns that they mask.
    fn add_masks(&mut self, placed @ (.., object): Placed<'_>, rule: &Rule) {
        for property in object.all() {
            let Some(Some(MaskChoice::Sql(sql))) = treatment(rule, property) else { continue };
            let name = &property.name.value;
            for read in mentioned(object, sql).filter(|read| read.name.value != *name) {
                self.link(&id_of(placed, &read.name.value), "FEEDS", &id_of(placed, name), "mask");
            }
        }
    }

    /// Adds what each property lists under `transformSourceObjects`.
    fn add_sources(&mut self, all: &[Placed<'_>], placed @ (.., contract, object): Placed<'_>) {
        let tree = tree::of(contract);
        let Some(written) = named(list(&tree, "schema"), &object.name.value) else { return };
        for property in list(written, "properties") {
            let sources = list(property, "transformSourceObjects");
            for source in sources.iter().filter_map(Value::as_str) {
                self.add_source(all, placed, property, source);
            }
        }
    }

    /// Links a source to its property. It names a column, a dataset, or something outside.
    fn add_source(
        &mut self,
        all: &[Placed<'_>],
        placed: Placed<'_>,
        property: &Value,
        source: &str,
    ) {
        let name = text(property, "name").unwrap_or_default();
        let own = id_of(placed, name);
        let parts: Vec<&str> = source.trim().split('.').collect();
        if let Some((column, table)) = parts.split_last()
            && let Some(other @ (.., object)) = find(all, placed, table)
            && object.all().any(|known| known.name.value == *column)
        {
            self.link(&id_of(other, column), "FEEDS", &own, "transform");
        } else if let Some(other @ (.., object)) = find(all, placed, &parts) {
            let logic = text(property, "transformLogic").unwrap_or_default();
            let namesakes = object.all().filter(|known| known.name.value == name);
            let mut read: Vec<&Property> = mentioned(object, logic).chain(namesakes).collect();
            let kind = if read.is_empty() { "MAY_FEED" } else { "FEEDS" };
            if read.is_empty() {
                read.extend(object.all());
            }
            let inputs = read.iter().map(|input| id_of(other, &input.name.value));
            for input in inputs.filter(|input| *input != own) {
                self.link(&input, kind, &own, "transform");
            }
        } else {
            let outside = self.node("source", source).id.clone();
            self.link(&outside, "FEEDS", &own, "transform");
        }
    }
}

/// As [`treatment`], where a formula is hidden or masked along with anything that it reads.
fn inherited<'a>(
    grant: &'a Rule,
    object: &Object,
    property: &Property,
) -> Option<Option<&'a MaskChoice>> {
    let mut mask = None;
    let mut waiting = vec![property];
    let mut met = HashSet::new();
    while let Some(next) = waiting.pop() {
        mask = mask.or(treatment(grant, next)?);
        let inputs = next.formula.iter().flat_map(|formula| mentioned(object, &formula.sql.value));
        waiting.extend(inputs.filter(|input| met.insert(&input.name.value)));
    }
    Some(mask)
}

fn mentioned<'a>(object: &'a Object, sql: &str) -> impl Iterator<Item = &'a Property> + use<'a> {
    object.mentioned(sql).into_iter().filter_map(|column_id| object.all().nth(column_id))
}
