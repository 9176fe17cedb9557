//! The graph for other tools. A name is always a quoted string.

use serde_json::{Value, json};

use super::Graph;

/// With `$` escaped, so that it cannot end the dollar quotes in which Apache AGE takes Cypher.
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
        let nodes = self.nodes.values().map(|it| {
            format!(
                "  {} [label={}];",
                quoted(&it.id, false),
                quoted(&format!("{} {}", it.kind, it.name), false)
            )
        });
        let edges = self.edges.iter().map(|it| {
            let [from, to, label] =
                [it.from.as_str(), &it.to, format!("{} {}", it.kind, it.label).trim_end()]
                    .map(|it| quoted(it, false));
            format!("  {from} -> {to} [label={label}];")
        });
        ["digraph pactgate {".to_owned(), "  rankdir=LR;".to_owned()]
            .into_iter()
            .chain(nodes)
            .chain(edges)
            .chain(["}".to_owned()])
            .collect()
    }

    /// One `CREATE`, with no semicolon.
    pub fn cypher(&self) -> Vec<String> {
        let ids: Vec<&String> = self.nodes.keys().collect();
        let number = |id: &String| ids.binary_search(&id).unwrap_or_default();
        let nodes = self.nodes.values().map(|node| {
            let properties = [("id", &node.id), ("name", &node.name)]
                .into_iter()
                .chain(node.properties.iter().map(|(key, it)| (*key, it)));
            let properties: Vec<String> =
                properties.map(|(key, it)| format!("{key}: {}", quoted(it, true))).collect();
            let (first, rest) = node.kind.split_at_checked(1).unwrap_or_default();
            format!(
                "(n{}:`{}{rest}` {{{}}})",
                number(&node.id),
                first.to_uppercase(),
                properties.join(", ")
            )
        });
        let edges = self.edges.iter().map(|it| {
            format!(
                "(n{})-[:{} {{label: {}}}]->(n{})",
                number(&it.from),
                it.kind,
                quoted(&it.label, true),
                number(&it.to)
            )
        });
        nodes
            .chain(edges)
            .enumerate()
            .map(|(index, it)| format!("{} {it}", if index == 0 { "CREATE" } else { "," }))
            .collect()
    }
}
