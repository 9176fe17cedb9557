//! What the audit log says of a query. It is the same for all queries of one shape.

use std::sync::Arc;

use pactgate_contract::table::Table;
use serde_json::json;

use crate::view::{Reads, View};

/// The JSON member `datasets`. `current` has the snapshots of tables that are not pinned.
pub(super) fn datasets(reads: &Reads, current: &[(Arc<Table>, i64)]) -> String {
    let dataset = |(at, view): (usize, &View)| {
        let table = &view.dataset.table;
        let found = current.iter().find(|(known, _)| Arc::ptr_eq(known, table));
        let snapshot = table.snapshot.or(found.map(|(_, id)| *id));
        let read = reads
            .columns
            .range((at, 0)..(at + 1, 0))
            .filter_map(|(_, index)| view.columns.get(*index));
        let columns: serde_json::Map<_, _> =
            read.map(|column| (column.name.clone(), json!(column.exposure))).collect();
        json!({
            "schema": view.dataset.schema,
            "name": view.dataset.name,
            "contract": view.dataset.contract.id(),
            "contract_version": view.dataset.contract.version(),
            "grants": view.grants,
            "restrictions": view.restrictions,
            // As text, because JSON readers round a number of 19 digits.
            "snapshot": snapshot.map(|id| id.to_string()),
            "columns": columns,
        })
    };
    let datasets: Vec<_> = reads.views.iter().map(AsRef::as_ref).enumerate().map(dataset).collect();
    format!("\"datasets\":{}", json!(datasets))
}
