//! Lineage: contracts, datasets, columns, measures, snapshots and roles, and how they bear on each other.
//!
//! `build` makes the graph from contracts, `reads` adds the audit log, and `render` writes it for other tools.

mod build;
mod render;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// The edges along which values flow.
const FLOWS: [&str; 2] = ["FEEDS", "MAY_FEED"];

#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    pub id: String,
    /// `contract`, `dataset`, `column`, `dimension`, `measure`, `snapshot`, `role` or `source`.
    pub kind: &'static str,
    pub name: String,
    pub properties: BTreeMap<&'static str, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub kind: &'static str,
    pub label: String,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub nodes: BTreeMap<String, Node>,
    pub edges: BTreeSet<Edge>,
}

/// A column that values of the chosen ones can reach, or come from.
#[derive(Debug, Serialize)]
pub struct Reached {
    pub name: String,
    pub kind: &'static str,
    pub contract: Option<String>,
    /// The roles that some grant leaves it clear for. A restriction may still mask it.
    pub clear_for: Vec<String>,
}

impl Graph {
    pub fn node(&mut self, kind: &'static str, name: &str) -> &mut Node {
        let family = if matches!(kind, "dimension" | "measure") { "column" } else { kind };
        let id = format!("{family}:{name}");
        self.nodes.entry(id.clone()).or_insert_with(|| Node {
            id,
            kind,
            name: name.to_owned(),
            ..Node::default()
        })
    }

    pub fn link(&mut self, from: &str, kind: &'static str, to: &str, label: &str) {
        self.edges.insert(Edge {
            from: from.to_owned(),
            to: to.to_owned(),
            kind,
            label: label.to_owned(),
        });
    }

    /// The columns and measures that a name, the end of a name, `classification:X` or `tag:X` means.
    pub fn select(&self, selector: &str) -> BTreeSet<String> {
        let (kind, label) = selector.split_once(':').unwrap_or_default();
        let matches = |node: &&Node| match node
            .properties
            .get(format!("{}s", kind.to_lowercase()).as_str())
        {
            Some(labels) => labels.split(',').any(|it| it == label.trim().to_lowercase()),
            None => {
                node.id.starts_with("column:")
                    && (node.name == selector || node.name.ends_with(&format!(".{selector}")))
            }
        };
        self.nodes.values().filter(matches).map(|it| it.id.clone()).collect()
    }

    /// These, and all that their values flow to, or from.
    pub fn closure(&self, mut found: BTreeSet<String>, downstream: bool) -> BTreeSet<String> {
        let mut next = BTreeMap::<&str, Vec<&String>>::new();
        for edge in self.edges.iter().filter(|it| FLOWS.contains(&it.kind)) {
            let (from, to) =
                if downstream { (&edge.from, &edge.to) } else { (&edge.to, &edge.from) };
            next.entry(from).or_default().push(to);
        }
        let mut waiting: Vec<String> = found.iter().cloned().collect();
        while let Some(id) = waiting.pop() {
            let new = next
                .get(id.as_str())
                .into_iter()
                .flatten()
                .filter(|it| found.insert((**it).clone()));
            waiting.extend(new.map(|it| (*it).clone()));
        }
        found
    }

    pub fn reached(&self, ids: &BTreeSet<String>) -> Vec<Reached> {
        let reached = |node: &Node| {
            let clear = self
                .edges
                .iter()
                .filter(|it| it.to == node.id && it.kind == "SEES" && it.label == "clear");
            Reached {
                name: node.name.clone(),
                kind: node.kind,
                contract: node.properties.get("contract").cloned(),
                clear_for: clear
                    .filter_map(|it| Some(self.nodes.get(&it.from)?.name.clone()))
                    .collect(),
            }
        };
        ids.iter().filter_map(|id| self.nodes.get(id)).map(reached).collect()
    }

    pub fn retain(&mut self, keep: impl Fn(&Node) -> bool) {
        self.nodes.retain(|_, node| keep(node));
        self.edges
            .retain(|it| self.nodes.contains_key(&it.from) && self.nodes.contains_key(&it.to));
    }
}
