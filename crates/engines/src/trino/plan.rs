//! What Trino's plan for reading a whole table says about that table.

use serde_json::Value;

/// The nodes that only move rows.
const MOVERS: [&str; 4] = ["Output", "RemoteSource", "RemoteExchange", "LocalExchange"];

/// The columns that a plan in JSON reads, which for Iceberg have their ids. `None` unless it reads
/// one table as it is: a filter or a mask of Trino's own may depend on anything.
pub(super) fn bare_scan(plan: &str) -> Option<String> {
    let fragments: Value = serde_json::from_str(plan).ok()?;
    let mut waiting = Vec::from_iter(fragments.as_object()?.values());
    let mut details = Vec::new();
    let mut scans = 0;
    while let Some(node) = waiting.pop() {
        match node.get("name")?.as_str()? {
            "TableScan" => scans += 1,
            name if MOVERS.contains(&name) => {}
            _ => return None,
        }
        for detail in node.get("details")?.as_array()? {
            details.push(detail.as_str()?.trim_start());
        }
        waiting.extend(node.get("children")?.as_array()?);
    }
    // A filter that the connector has taken over shows as the values that a column may have.
    let is_filtered = details.iter().any(|detail| detail.starts_with("::"));
    (scans == 1 && !is_filtered).then(|| format!("{details:?}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::bare_scan;

    fn read(name: &str, details: &[&str]) -> Option<String> {
        let scan = json!({"name": name, "details": details, "children": []});
        bare_scan(&json!({"0": {"name": "Output", "details": [], "children": [scan]}}).to_string())
    }

    #[test]
    fn a_scan_is_known_by_its_columns_unless_a_rule_applies() {
        let first = read("TableScan", &["n := 1:n:integer"]).unwrap();
        assert_ne!(first, read("TableScan", &["n := 2:n:integer"]).unwrap());
        assert_eq!(read("TableScan", &["n := 1:n:integer", "    :: [[7]]"]), None);
        assert_eq!(read("ScanProject", &["n := 1:n:integer"]), None);
        assert_eq!(read("Values", &[]), None);
    }
}
