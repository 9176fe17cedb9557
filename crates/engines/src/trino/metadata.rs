//! What Trino knows of tables, their columns and their snapshots.

use chrono::{DateTime, Utc};
use policy_compiler::Lake;

use super::query::Query;
use super::{Trino, fault, plan};
use crate::engine::history::{History, Snapshot};
use crate::lake::client::{Cell, Fault, Listed, TableName, all_rows, last_text, only_cell};

/// In the log, a span of time for which the current snapshot cannot be told. No snapshot has this
/// id.
const UNKNOWN: i64 = -1;

pub(super) async fn tables(
    trino: &Trino,
    catalog: &str,
    schema: &str,
) -> Result<Vec<Listed>, Fault> {
    // Trino folds every name to lower case, and a plain comparison spares it listing other schemas.
    let catalog_text = Lake::Trino.string(&catalog.to_lowercase());
    let schema = Lake::Trino.string(&schema.to_lowercase());
    let catalog = Lake::Trino.identifier(catalog);
    // `information_schema` calls a materialized view a base table.
    let sql = format!(
        "SELECT table_name, table_type <> 'BASE TABLE' OR table_name IN (\
         SELECT name FROM system.metadata.materialized_views \
         WHERE catalog_name = {catalog_text} AND schema_name = {schema}) \
         FROM {catalog}.information_schema.tables WHERE table_schema = {schema} ORDER BY 1"
    );
    let rows = all_rows(trino, &sql).await?;
    rows.iter()
        .map(|row| match row.as_slice() {
            [Cell::Text(name), Cell::Bool(is_view)] => {
                Ok(Listed { name: name.clone(), is_view: *is_view })
            }
            _ => Err(unexpected()),
        })
        .collect()
}

pub(super) async fn columns(
    trino: &Trino,
    table: TableName<'_>,
    snapshot: Option<i64>,
) -> Result<Vec<(String, String)>, Fault> {
    let sql = format!("{} LIMIT 0", whole(table, snapshot));
    let columns = Query::start(&trino.endpoint, &sql).await?.into_columns().await?;
    Ok(columns.into_iter().map(|column| (column.name, as_declared(column.type_name))).collect())
}

fn whole(table: TableName<'_>, snapshot: Option<i64>) -> String {
    // A small number would be an `integer`, which Trino refuses as a version.
    let version =
        snapshot.map(|id| format!(" FOR VERSION AS OF BIGINT '{id}'")).unwrap_or_default();
    format!("SELECT * FROM {}{version}", qualified(table, ""))
}

pub(super) async fn column_ids(
    trino: &Trino,
    table: TableName<'_>,
    snapshot: Option<i64>,
) -> Result<Option<String>, Fault> {
    let sql = format!("EXPLAIN (FORMAT JSON) {}", whole(table, snapshot));
    Ok(last_text(all_rows(trino, &sql).await?).as_deref().and_then(plan::bare_scan))
}

pub(super) async fn reading(
    trino: &Trino,
    table: TableName<'_>,
    snapshot: Option<i64>,
) -> Result<Option<String>, Fault> {
    let Some(columns) = column_ids(trino, table, snapshot).await? else { return Ok(None) };
    if snapshot.is_some() || !columns.contains("row(") || current(trino, table).await?.is_none() {
        return Ok(Some(columns));
    }
    // The plan has no ids for the fields of an Iceberg struct. Only later Trinos have this table.
    let sql = format!("SELECT file FROM {}", qualified(table, "$metadata_log_entries"));
    let file = rows_if_present(trino, &sql).await?.and_then(last_text);
    Ok(file.map(|file| columns + file.as_str()))
}

/// A result says `decimal(12, 2)` where `DESCRIBE` says `decimal(12,2)`.
fn as_declared(type_name: String) -> String {
    if type_name.starts_with("decimal(") { type_name.replace(' ', "") } else { type_name }
}

pub(super) async fn history(trino: &Trino, table: TableName<'_>) -> Result<Option<History>, Fault> {
    if let Some(history) = iceberg(trino, table).await? {
        return Ok(Some(history));
    }
    delta(trino, table).await
}

pub(super) async fn current(
    trino: &Trino,
    table: TableName<'_>,
) -> Result<Option<Option<i64>>, Fault> {
    let sql = format!("SELECT snapshot_id FROM {} WHERE name = 'main'", qualified(table, "$refs"));
    Ok(rows_if_present(trino, &sql).await?.map(|rows| only_cell(rows)?.int()))
}

pub(super) async fn version(trino: &Trino, table: TableName<'_>) -> Result<Option<i64>, Fault> {
    let sql = format!("SELECT max(version) FROM {}", qualified(table, "$history"));
    Ok(rows_if_present(trino, &sql).await?.and_then(only_cell).and_then(Cell::int))
}

pub(super) async fn definition(trino: &Trino, view: TableName<'_>) -> Result<String, Fault> {
    let view = qualified(view, "");
    let rows = match all_rows(trino, &format!("SHOW CREATE VIEW {view}")).await {
        Err(fault) if fault.class == "NOT_SUPPORTED" => {
            all_rows(trino, &format!("SHOW CREATE MATERIALIZED VIEW {view}")).await
        }
        other => other,
    };
    only_cell(rows?).and_then(Cell::text).ok_or_else(unexpected)
}

async fn iceberg(trino: &Trino, table: TableName<'_>) -> Result<Option<History>, Fault> {
    let time = millis("committed_at");
    let from = qualified(table, "$snapshots");
    let sql = format!("SELECT snapshot_id, {time}, operation FROM {from} ORDER BY 2, 1");
    let Some(rows) = rows_if_present(trino, &sql).await? else { return Ok(None) };
    let mut snapshots = snapshots(&rows)?;

    let from = qualified(table, "$refs");
    let sql = format!("SELECT snapshot_id, name FROM {from} WHERE type = 'TAG' ORDER BY 2");
    for row in rows_if_present(trino, &sql).await?.unwrap_or_default() {
        let [Cell::Int(id), Cell::Text(tag)] = row.as_slice() else { return Err(unexpected()) };
        if let Some(snapshot) = snapshots.iter_mut().find(|snapshot| snapshot.id == *id) {
            snapshot.tags.push(tag.clone());
        }
    }

    // `$history` is not Iceberg's log: it lists each snapshot once, at its commit, and no rollback.
    // One outside the current lineage may never have been current, or was until an unknown time,
    // so a time between it and the next commit in the lineage resolves to nothing.
    let time = millis("made_current_at");
    let from = qualified(table, "$history");
    let sql = format!("SELECT snapshot_id, {time}, is_current_ancestor FROM {from} ORDER BY 2, 3");
    let rows = all_rows(trino, &sql).await?;
    let log = rows
        .iter()
        .map(|row| match row.as_slice() {
            [Cell::Int(id), Cell::Int(time), Cell::Bool(in_lineage)] => {
                Ok((instant(*time)?, if *in_lineage { *id } else { UNKNOWN }))
            }
            _ => Err(unexpected()),
        })
        .collect::<Result<Vec<_>, Fault>>()?;
    Ok(Some(History { snapshots, log }))
}

async fn delta(trino: &Trino, table: TableName<'_>) -> Result<Option<History>, Fault> {
    let time = millis("\"timestamp\"");
    let from = qualified(table, "$history");
    let sql = format!("SELECT version, {time}, operation FROM {from} ORDER BY 1");
    let Some(rows) = rows_if_present(trino, &sql).await? else { return Ok(None) };
    let snapshots = snapshots(&rows)?;
    // In Delta, a restore is a version like any other.
    let log = snapshots.iter().map(|snapshot| (snapshot.committed, snapshot.id)).collect();
    Ok(Some(History { snapshots, log }))
}

fn snapshots(rows: &[Vec<Cell>]) -> Result<Vec<Snapshot>, Fault> {
    rows.iter()
        .map(|row| {
            let [Cell::Int(id), Cell::Int(time), operation] = row.as_slice() else {
                return Err(unexpected());
            };
            let operation = match operation {
                Cell::Text(operation) => operation.clone(),
                _ => String::new(),
            };
            Ok(Snapshot { id: *id, committed: instant(*time)?, operation, tags: Vec::new() })
        })
        .collect()
}

/// `None` if the connector has no such metadata table.
async fn rows_if_present(trino: &Trino, sql: &str) -> Result<Option<Vec<Vec<Cell>>>, Fault> {
    const ABSENT: [&str; 3] = ["TABLE_NOT_FOUND", "NOT_SUPPORTED", "UNSUPPORTED_TABLE_TYPE"];
    match all_rows(trino, sql).await {
        Err(fault) if ABSENT.contains(&fault.class.as_str()) => Ok(None),
        rows => rows.map(Some),
    }
}

fn qualified(name: TableName<'_>, suffix: &str) -> String {
    let table = format!("{}{suffix}", name.table);
    [name.catalog, name.schema, table.as_str()].map(|part| Lake::Trino.identifier(part)).join(".")
}

fn millis(column: &str) -> String {
    format!("CAST(round(to_unixtime({column}) * 1000) AS bigint)")
}

fn instant(millis: i64) -> Result<DateTime<Utc>, Fault> {
    DateTime::from_timestamp_millis(millis).ok_or_else(unexpected)
}

fn unexpected() -> Fault {
    fault::malformed("metadata of an unexpected form")
}
