//! Lineage: contracts, datasets, columns, measures, snapshots, roles and company rules, and how
//! they bear on each other.
//!
//! `build` makes the graph from contracts, and `rules` adds their rules and the company's, with
//! `names` for the nodes. `render` writes it for other tools.

mod build;
mod names;
mod render;
mod rules;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// The edges along which values flow.
const FLOWS: [&str; 2] = ["FEEDS", "MAY_FEED"];

#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    pub id: String,
    /// `contract`, `dataset`, `column`, `dimension`, `measure`, `snapshot`, `role`, `rule` or
    /// `source`.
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
    /// By a column's id, who sees it in clear.
    clear_for: BTreeMap<String, Vec<String>>,
}

/// A column that values of the chosen ones can reach, or come from.
#[derive(Debug, Serialize)]
pub struct Reached {
    pub name: String,
    pub kind: &'static str,
    pub contract: Option<String>,
    /// The roles that see it in clear, if only under a condition. `a+b` is whoever holds both.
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

    /// The columns and measures that a name, its end, `classification:X` or `tag:X` means.
    pub fn select(&self, selector: &str) -> BTreeSet<String> {
        let (kind, label) = selector.split_once(':').unwrap_or_default();
        let key = format!("{}s", kind.to_lowercase());
        let label = label.trim().to_lowercase();
        let matches = |node: &&Node| match node.properties.get(key.as_str()) {
            Some(labels) => labels.split(',').any(|own| own == label),
            None => {
                node.id.starts_with("column:")
                    && (node.name == selector || node.name.ends_with(&format!(".{selector}")))
            }
        };
        self.nodes.values().filter(matches).map(|node| node.id.clone()).collect()
    }

    /// The nodes in `found`, and all that their values flow to, or from.
    pub fn closure(&self, mut found: BTreeSet<String>, downstream: bool) -> BTreeSet<String> {
        let mut next = BTreeMap::<&str, Vec<&String>>::new();
        for edge in self.edges.iter().filter(|edge| FLOWS.contains(&edge.kind)) {
            let (from, to) =
                if downstream { (&edge.from, &edge.to) } else { (&edge.to, &edge.from) };
            next.entry(from).or_default().push(to);
        }
        let mut waiting: Vec<String> = found.iter().cloned().collect();
        while let Some(id) = waiting.pop() {
            for &neighbour in next.get(id.as_str()).into_iter().flatten() {
                if found.insert(neighbour.clone()) {
                    waiting.push(neighbour.clone());
                }
            }
        }
        found
    }

    pub fn reached(&self, ids: &BTreeSet<String>) -> Vec<Reached> {
        let reached = |node: &Node| Reached {
            name: node.name.clone(),
            kind: node.kind,
            contract: node.properties.get("contract").cloned(),
            clear_for: self.clear_for.get(&node.id).cloned().unwrap_or_default(),
        };
        ids.iter().filter_map(|id| self.nodes.get(id)).map(reached).collect()
    }

    pub fn retain(&mut self, keep: impl Fn(&Node) -> bool) {
        self.nodes.retain(|_, node| keep(node));
        self.edges.retain(|edge| {
            self.nodes.contains_key(&edge.from) && self.nodes.contains_key(&edge.to)
        });
    }
}
