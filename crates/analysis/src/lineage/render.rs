//! The graph for other tools. A name is always a quoted string.

use serde_json::{Value, json};

use super::Graph;

/// A string literal. Cypher escapes `$`, which could end the dollar quotes that Apache AGE needs.
fn quoted(text: &str, escapes_dollars: bool) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '$' if escapes_dollars => "\\u0024".to_owned(),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

impl Graph {
    pub fn json(&self) -> Value {
        json!({"nodes": self.nodes.values().collect::<Vec<_>>(), "edges": self.edges})
    }

    pub fn dot(&self) -> Vec<String> {
        let nodes = self.nodes.values().map(|node| {
            let label = quoted(&format!("{} {}", node.kind, node.name), false);
            format!("  {} [label={label}];", quoted(&node.id, false))
        });
        let edges = self.edges.iter().map(|edge| {
            let [from, to] = [&edge.from, &edge.to].map(|id| quoted(id, false));
            let label = quoted(format!("{} {}", edge.kind, edge.label).trim_end(), false);
            format!("  {from} -> {to} [label={label}];")
        });
        ["digraph pactgate {".to_owned(), "  rankdir=LR;".to_owned()]
            .into_iter()
            .chain(nodes)
            .chain(edges)
            .chain(["}".to_owned()])
            .collect()
    }

    /// One `CREATE`, with no semicolon. Cypher cannot state an edge whose end is not a node.
    pub fn cypher(&self) -> Vec<String> {
        let ids: Vec<&String> = self.nodes.keys().collect();
        let number = |id: &String| ids.binary_search(&id).ok();
        let nodes = self.nodes.values().enumerate().map(|(index, node)| {
            let properties = [("id", &node.id), ("name", &node.name)]
                .into_iter()
                .chain(node.properties.iter().map(|(key, value)| (*key, value)));
            let properties: Vec<String> =
                properties.map(|(key, value)| format!("{key}: {}", quoted(value, true))).collect();
            let (first, rest) = node.kind.split_at_checked(1).unwrap_or_default();
            format!("(n{index}:`{}{rest}` {{{}}})", first.to_uppercase(), properties.join(", "))
        });
        let edges = self.edges.iter().filter_map(|edge| {
            let from = number(&edge.from)?;
            let to = number(&edge.to)?;
            let label = quoted(&edge.label, true);
            Some(format!("(n{from})-[:{} {{label: {label}}}]->(n{to})", edge.kind))
        });
        nodes
            .chain(edges)
            .enumerate()
            .map(|(index, pattern)| {
                format!("{} {pattern}", if index == 0 { "CREATE" } else { "," })
            })
            .collect()
    }
}
