//! What Spark's plan for reading a whole table says about that table.

/// Whether the text of `EXPLAIN` reads one table as it is. A filter or a mask that an extension
/// adds may depend on anything.
pub(super) fn is_bare_scan(plan: &str) -> bool {
    let mut scans = 0;
    let mut lines = plan.lines().filter(|line| !line.is_empty());
    let is_plan = lines.next() == Some("== Physical Plan ==");
    let is_bare = lines.all(|line| {
        let node = line.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
        let has = |words: &str| node.contains(words);
        let name = node.split(' ').next().unwrap_or_default();
        scans += usize::from(name.ends_with("Scan"));
        match name {
            "ColumnarToRow" => true,
            // A long list is cut short, and the rest could hold a mask.
            "Project" => !has(" AS ") && !has(" more field"),
            "BatchScan" => has("filters=,"),
            "FileScan" => has("DataFilters: []") && has("PartitionFilters: []"),
            _ => false,
        }
    });
    is_plan && is_bare && scans == 1
}

/// The id of the schema with which an Iceberg table is read.
pub(super) fn schema_id(plan: &str) -> Option<&str> {
    plan.rsplit_once(", schemaId=")?.1.split(',').next()
}

#[cfg(test)]
mod tests {
    use super::is_bare_scan;

    #[test]
    fn a_filter_or_a_mask_shows() {
        let is_bare = |nodes: &str| is_bare_scan(&format!("== Physical Plan ==\n{nodes}\n\n"));
        let scan = "+- BatchScan t[n#1] IcebergScan(table=t, filters=, groupedBy=)";
        assert!(is_bare(&format!("*(1) ColumnarToRow\n{scan}")));
        assert!(is_bare(&format!("*(1) Project [n#1]\n{scan}")));
        assert!(!is_bare(&format!("*(1) Project [null AS n#2]\n{scan}")));
        assert!(!is_bare(&format!("*(1) Filter (n#1 > 1)\n{scan}")));
        assert!(!is_bare(&scan.replace("filters=", "filters=n = 1")));
        assert!(!is_bare("LocalTableScan <empty>, [n#1]"));
        assert!(!is_bare_scan("Error occurred during query planning: "));
    }
}
