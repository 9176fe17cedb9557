//! The graph that the contracts state.

use pactgate_contract::company::Company;
use pactgate_contract::odcs::{Derivation, Property};

use super::Graph;
use super::names::{Dataset, Index, id_of, mentioned, name_of};
use crate::databases::{Databases, served};

impl Graph {
    /// The graph of these datasets, by their contracts alone.
    pub fn of(datasets: &[Dataset<'_>]) -> Self {
        Self::under(datasets, &Company::default())
    }

    /// The graph of all that the databases serve, with the company's rules and the engines' links.
    pub fn of_databases(databases: &Databases, company: &Company) -> Self {
        let mut graph = Self::under(&Vec::from_iter(served(databases)), company);
        graph.add_links(databases);
        graph
    }

    fn under(datasets: &[Dataset<'_>], company: &Company) -> Self {
        let all = &Index::of(datasets);
        let mut graph = Self::default();
        for &dataset in datasets {
            graph.add_dataset(dataset);
        }
        for &dataset in datasets {
            graph.add_rules(all, dataset, company);
            graph.add_sources(all, dataset);
            for key in &dataset.3.relationships {
                let Some(other) = all.find(dataset, &[&key.dataset]) else { continue };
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
    fn add_links(&mut self, databases: &Databases) {
        for (database, contracts) in databases {
            for link in &contracts.links {
                let [from, to] = [&link.from, &link.to]
                    .map(|column| format!("column:{database}.{}", column.join(".")));
                self.link(&from, "FEEDS", &to, "engine");
            }
        }
    }

    fn add_dataset(&mut self, placed @ (.., contract, object): Dataset<'_>) {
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

    /// Adds what each property lists under `transformSourceObjects`.
    fn add_sources(&mut self, all: &Index<'_>, placed @ (.., contract, object): Dataset<'_>) {
        for derivation in contract.annotations.derivations(&object.name.value) {
            for source in &derivation.sources {
                self.add_source(all, placed, derivation, source);
            }
        }
    }

    /// Links a source to its property. It names a column, a dataset, or something outside.
    fn add_source(
        &mut self,
        all: &Index<'_>,
        placed: Dataset<'_>,
        derivation: &Derivation,
        source: &str,
    ) {
        let name = derivation.column.as_str();
        let own = id_of(placed, name);
        let parts: Vec<&str> = source.trim().split('.').collect();
        if let Some((column, table)) = parts.split_last()
            && let Some(other @ (.., object)) = all.find(placed, table)
            && object.all().any(|known| known.name.value == *column)
        {
            self.link(&id_of(other, column), "FEEDS", &own, "transform");
        } else if let Some(other @ (.., object)) = all.find(placed, &parts) {
            let logic = derivation.logic.as_str();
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
