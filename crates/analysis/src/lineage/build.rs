//! The graph that the contracts state.

use std::collections::HashSet;

use pactgate_contract::odcs::{Contract, MaskChoice, Object, Property, Rule};
use pactgate_contract::rules::rules_for;

use super::Graph;
use crate::databases::Databases;
use crate::model::{Term, treatment};
use crate::tree::{self, list, named, text};

/// A database, a schema, a contract and one of its objects.
pub type Placed<'a> = (&'a str, &'a str, &'a Contract, &'a Object);

fn name_of((database, schema, _, object): Placed<'_>) -> String {
    format!("{database}.{schema}.{}", object.name.value)
}

fn id_of(dataset: Placed<'_>, column: &str) -> String {
    format!("column:{}.{column}", name_of(dataset))
}

/// The dataset that the last parts of a dotted name mean, seen from `own`.
fn find<'a>(all: &[Placed<'a>], own: Placed<'_>, parts: &[&str]) -> Option<Placed<'a>> {
    let (name, schema) = parts.split_last().map(|(name, rest)| (name, rest.last()))?;
    let is_it = |it: &&Placed<'_>| {
        let mut names = [&it.3.name].into_iter().chain(&it.3.physical_name);
        it.0 == own.0
            && names.any(|it| it.value.eq_ignore_ascii_case(name))
            && schema.is_none_or(|schema| *schema == it.1)
    };
    all.iter().filter(is_it).min_by_key(|it| it.1 != own.1).copied()
}

impl Graph {
    pub fn of(all: &[Placed<'_>]) -> Self {
        let mut graph = Self::default();
        all.iter().for_each(|it| graph.add_dataset(*it));
        for &dataset in all {
            graph.add_rules(all, dataset);
            graph.add_sources(all, dataset);
            for key in &dataset.3.relationships {
                let Some(other) = find(all, dataset, &[&key.dataset]) else { continue };
                key.from.iter().zip(&key.to).for_each(|(from, to)| {
                    graph.link(&id_of(dataset, from), "REFERENCES", &id_of(other, to), "")
                });
            }
        }
        // A relationship can name a column that does not exist.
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
        let (title, name) = (contract.id().unwrap_or(contract.file()), name_of(placed));
        let node = self.node("contract", title);
        let facts = [
            ("file", Some(contract.file())),
            ("version", contract.version()),
            ("status", contract.status()),
        ];
        node.properties
            .extend(facts.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))));
        let (contract_id, id) = (node.id.clone(), self.node("dataset", &name).id.clone());
        self.link(&contract_id, "GOVERNS", &id, "");
        if let Some(pin) = &object.policy.pin {
            let snapshot = self
                .node(
                    "snapshot",
                    &format!("{name}@{}", pin.value.to_string().trim_start_matches("snapshot ")),
                )
                .id
                .clone();
            self.link(&id, "PINNED_TO", &snapshot, "");
        }
        for property in object.all() {
            let kind = property
                .formula
                .as_ref()
                .map_or("column", |it| if it.is_measure { "measure" } else { "dimension" });
            let node = self.node(kind, &format!("{name}.{}", property.name.value));
            let facts = [
                ("contract", title.to_owned()),
                ("classifications", property.classifications.join(",")),
                ("tags", property.tags.join(",")),
            ];
            node.properties.extend(facts.into_iter().filter(|(_, value)| !value.is_empty()));
            let own = node.id.clone();
            self.link(&id, "HAS", &own, "");
            for read in property.formula.iter().flat_map(|it| mentioned(object, &it.sql.value)) {
                self.link(&id_of(placed, &read.name.value), "FEEDS", &own, "formula");
            }
        }
    }

    fn add_rules(&mut self, all: &[Placed<'_>], placed @ (.., contract, object): Placed<'_>) {
        let id = format!("dataset:{}", name_of(placed));
        for grant in rules_for(object, contract).grants {
            for role in &grant.roles {
                let role = self.node("role", &role.value).id.clone();
                self.link(&role, "GRANTED", &id, &grant.name);
                for (property, mask) in
                    object.all().filter_map(|it| Some((it, inherited(grant, object, it)?)))
                {
                    let label = mask.map_or("clear", |it| {
                        if let MaskChoice::Named(it) = it { it.name() } else { "custom mask" }
                    });
                    self.link(&role, "SEES", &id_of(placed, &property.name.value), label);
                }
            }
        }
        for rule in rules_for(object, contract).all() {
            if let Some(rows) = &rule.rows {
                mentioned(object, &rows.value).for_each(|it| {
                    self.link(&id_of(placed, &it.name.value), "FILTERS", &id, &rule.name)
                });
                Term::parse(&rows.value).iter().for_each(|term| {
                    term.visit(&mut |term| {
                        let Term::Select(select) = term else { return };
                        for (parts, _) in &select.from {
                            let other = find(
                                all,
                                placed,
                                &parts.iter().map(String::as_str).collect::<Vec<_>>(),
                            );
                            other.into_iter().for_each(|it| {
                                self.link(
                                    &format!("dataset:{}", name_of(it)),
                                    "FILTERS",
                                    &id,
                                    &rule.name,
                                )
                            });
                        }
                    })
                });
            }
            for property in object.all() {
                let Some(Some(MaskChoice::Sql(sql))) = treatment(rule, property) else { continue };
                for read in mentioned(object, sql).filter(|it| it.name.value != property.name.value)
                {
                    self.link(
                        &id_of(placed, &read.name.value),
                        "FEEDS",
                        &id_of(placed, &property.name.value),
                        "mask",
                    );
                }
            }
        }
    }

    /// `transformSourceObjects` names tables, and sometimes their columns.
    fn add_sources(&mut self, all: &[Placed<'_>], placed @ (.., contract, object): Placed<'_>) {
        let tree = tree::of(contract);
        for written in named(list(&tree, "schema"), &object.name.value)
            .map_or(&[][..], |it| list(it, "properties"))
        {
            let name = text(written, "name").unwrap_or_default();
            let own = id_of(placed, name);
            for source in
                list(written, "transformSourceObjects").iter().filter_map(|it| it.as_str())
            {
                let parts: Vec<&str> = source.trim().split('.').collect();
                let by_column = parts.split_last().and_then(|(column, table)| {
                    find(all, placed, table)
                        .zip(Some(*column))
                        .filter(|(it, _)| it.3.all().any(|it| it.name.value == *column))
                });
                match (by_column, find(all, placed, &parts)) {
                    (Some((other, column)), _) => {
                        self.link(&id_of(other, column), "FEEDS", &own, "transform")
                    }
                    (_, Some(other)) => {
                        let mut read: Vec<&Property> =
                            mentioned(other.3, text(written, "transformLogic").unwrap_or_default())
                                .collect();
                        read.extend(other.3.all().filter(|it| it.name.value == name));
                        let (kind, read) = if read.is_empty() {
                            ("MAY_FEED", other.3.all().collect())
                        } else {
                            ("FEEDS", read)
                        };
                        let read = read
                            .iter()
                            .map(|it| id_of(other, &it.name.value))
                            .filter(|it| *it != own);
                        read.for_each(|it| self.link(&it, kind, &own, "transform"));
                    }
                    _ => {
                        let outside = self.node("source", source).id.clone();
                        self.link(&outside, "FEEDS", &own, "transform");
                    }
                }
            }
        }
    }
}

/// As [`treatment`], where a formula is hidden or masked along with anything that it reads.
fn inherited<'a>(
    grant: &'a Rule,
    object: &Object,
    property: &Property,
) -> Option<Option<&'a MaskChoice>> {
    let (mut mask, mut waiting, mut met) = (None, vec![property], HashSet::new());
    while let Some(next) = waiting.pop() {
        mask = mask.or(treatment(grant, next)?);
        let inputs = next.formula.iter().flat_map(|formula| mentioned(object, &formula.sql.value));
        waiting.extend(inputs.filter(|input| met.insert(&input.name.value)));
    }
    Some(mask)
}

fn mentioned<'a>(object: &'a Object, sql: &str) -> impl Iterator<Item = &'a Property> + use<'a> {
    object.mentioned(sql).into_iter().filter_map(|place| object.all().nth(place))
}
