//! Asks Spark about tables, their columns and their snapshots.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDateTime, Utc};
use pactgate_sql::error::SqlState;
use policy_compiler::Lake;

use super::fault::malformed;
use super::plan::{is_bare_scan, schema_id};
use super::rows::Rows;
use crate::engine::history::{History, Snapshot};
use crate::lake::client::{Cell, Client, Fault, Listed, TableName, all_rows, last_text, only_cell};

pub(super) async fn tables(
    spark: &dyn Client,
    catalog: &str,
    schema: &str,
) -> Result<Vec<Listed>, Fault> {
    let namespace = path(&[catalog, schema]);
    let tables = match all_rows(spark, &format!("SHOW TABLES IN {namespace}")).await {
        Err(fault) if fault.state == SqlState::NOT_IN_PREREQUISITE_STATE => return Ok(Vec::new()),
        other => other?,
    };
    let may_lack_views = !catalog.eq_ignore_ascii_case("spark_catalog");
    let views = match all_rows(spark, &format!("SHOW VIEWS IN {namespace}")).await {
        Err(fault) if may_lack_views && fault.state == SqlState::FEATURE_NOT_SUPPORTED => {
            Vec::new()
        }
        other => other?,
    };
    // Some catalogs list their views among the tables, and some do not.
    let mut found = BTreeMap::new();
    for (rows, is_view) in [(tables, false), (views, true)] {
        for row in rows {
            let [_, Cell::Text(name), is_temporary, ..] = row.as_slice() else {
                return Err(malformed());
            };
            if *is_temporary != Cell::Bool(true) {
                found.insert(name.clone(), is_view);
            }
        }
    }
    Ok(found.into_iter().map(|(name, is_view)| Listed { name, is_view }).collect())
}

pub(super) async fn columns(
    spark: &dyn Client,
    table: TableName<'_>,
    snapshot: Option<i64>,
) -> Result<Vec<(String, String)>, Fault> {
    let sql = format!("DESCRIBE QUERY {}", whole(table, snapshot));
    each(&all_rows(spark, &sql).await?, |row| match row {
        [Cell::Text(name), Cell::Text(kind), ..] => Some((name.clone(), kind.clone())),
        _ => None,
    })
}

fn whole(table: TableName<'_>, snapshot: Option<i64>) -> String {
    let version = snapshot.map(|id| format!(" VERSION AS OF {id}")).unwrap_or_default();
    format!("SELECT * FROM {}{version}", qualified(table))
}

pub(super) async fn column_ids(
    spark: &dyn Client,
    table: TableName<'_>,
    snapshot: Option<i64>,
) -> Result<Option<String>, Fault> {
    let plan = all_rows(spark, &format!("EXPLAIN {}", whole(table, snapshot))).await?;
    Ok(last_text(plan).as_deref().and_then(schema_id).map(str::to_owned))
}

pub(super) async fn reading(
    spark: &dyn Client,
    table: TableName<'_>,
    snapshot: Option<i64>,
) -> Result<Option<String>, Fault> {
    let explain = format!("EXPLAIN {}", whole(table, snapshot));
    let log = format!("SELECT file FROM {}.metadata_log_entries", qualified(table));
    // A snapshot keeps its own columns, and in Delta a change of columns is a version.
    let files = async {
        match snapshot {
            Some(_) => Ok(None),
            None => if_understood(spark, &log).await,
        }
    };
    let (plan, files) = tokio::try_join!(all_rows(spark, &explain), files)?;
    let is_bare = last_text(plan).is_some_and(|plan| is_bare_scan(&plan));
    Ok(files.map_or(Some(String::new()), last_text).filter(|_| is_bare))
}

pub(super) async fn history(
    spark: &dyn Client,
    table: TableName<'_>,
) -> Result<Option<History>, Fault> {
    let table = qualified(table);
    let log = format!("SELECT unix_micros(made_current_at), snapshot_id FROM {table}.history");
    if let Some(log) = if_understood(spark, &log).await? {
        return iceberg(spark, &table, log).await.map(Some);
    }
    if_understood(spark, &format!("DESCRIBE HISTORY {table}")).await?.map(delta).transpose()
}

pub(super) async fn current(
    spark: &dyn Client,
    table: TableName<'_>,
) -> Result<Option<Option<i64>>, Fault> {
    let sql = format!("SELECT snapshot_id FROM {}.refs WHERE name = 'main'", qualified(table));
    Ok(if_understood(spark, &sql).await?.map(|rows| only_cell(rows)?.int()))
}

pub(super) async fn version(
    spark: &dyn Client,
    table: TableName<'_>,
) -> Result<Option<i64>, Fault> {
    let sql = format!("DESCRIBE HISTORY {} LIMIT 1", qualified(table));
    Ok(if_understood(spark, &sql).await?.and_then(only_cell).and_then(Cell::int))
}

pub(super) async fn definition(spark: &dyn Client, view: TableName<'_>) -> Result<String, Fault> {
    let rows = all_rows(spark, &format!("SHOW CREATE TABLE {}", qualified(view))).await?;
    only_cell(rows).and_then(Cell::text).ok_or_else(malformed)
}

/// The settings that a session has, besides the defaults.
pub(super) async fn settings(spark: &dyn Client) -> Result<BTreeMap<String, String>, Fault> {
    let pair = |row: Vec<Cell>| {
        let mut cells = row.into_iter().map(Cell::text);
        cells.next()?.zip(cells.next()?)
    };
    Ok(all_rows(spark, "SET").await?.into_iter().filter_map(pair).collect())
}

/// An Iceberg table's history. Snapshots are read last, so that a commit in between leaves no tag
/// or entry of the log without its snapshot.
async fn iceberg(spark: &dyn Client, table: &str, log: Rows) -> Result<History, Fault> {
    let mut log = each(&log, |row| match row {
        [Cell::Int(time), Cell::Int(id)] => Some((DateTime::from_timestamp_micros(*time)?, *id)),
        _ => None,
    })?;
    let sql = format!("SELECT snapshot_id, name FROM {table}.refs WHERE type = 'TAG'");
    let mut tags = each(&all_rows(spark, &sql).await?, |row| match row {
        [Cell::Int(id), Cell::Text(name)] => Some((*id, name.clone())),
        _ => None,
    })?;
    tags.sort();
    let sql = format!(
        "SELECT snapshot_id, unix_micros(committed_at), coalesce(operation, '') \
         FROM {table}.snapshots"
    );
    let mut snapshots = each(&all_rows(spark, &sql).await?, |row| match row {
        [Cell::Int(id), Cell::Int(time), Cell::Text(operation)] => Some(Snapshot {
            id: *id,
            committed: DateTime::from_timestamp_micros(*time)?,
            operation: operation.clone(),
            tags: tags.iter().filter(|(of, _)| of == id).map(|(_, tag)| tag.clone()).collect(),
        }),
        _ => None,
    })?;
    // Unlike ORDER BY, these keep the table's own order within a millisecond.
    snapshots.sort_by_key(|snapshot| snapshot.committed);
    log.sort_by_key(|(since, _)| *since);
    Ok(History { snapshots, log })
}

pub(super) fn delta(rows: Rows) -> Result<History, Fault> {
    let mut snapshots = each(&rows, |row| match row {
        [Cell::Int(id), Cell::Text(time), _, _, Cell::Text(operation), ..] => Some(Snapshot {
            id: *id,
            committed: timestamp(time)?,
            operation: operation.to_lowercase(),
            tags: Vec::new(),
        }),
        _ => None,
    })?;
    snapshots.sort_by_key(|snapshot| snapshot.id);
    let log = snapshots.iter().map(|snapshot| (snapshot.committed, snapshot.id)).collect();
    Ok(History { snapshots, log })
}

fn timestamp(text: &str) -> Option<DateTime<Utc>> {
    Some(NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok()?.and_utc())
}

/// A statement's rows, or `None` if it means nothing for a table of this format.
async fn if_understood(spark: &dyn Client, sql: &str) -> Result<Option<Rows>, Fault> {
    let not_understood = [SqlState::FEATURE_NOT_SUPPORTED, SqlState::NOT_IN_PREREQUISITE_STATE];
    match all_rows(spark, sql).await {
        Err(fault) if not_understood.contains(&fault.state) => Ok(None),
        other => other.map(Some),
    }
}

fn each<T>(rows: &[Vec<Cell>], read: impl Fn(&[Cell]) -> Option<T>) -> Result<Vec<T>, Fault> {
    rows.iter().map(|row| read(row.as_slice()).ok_or_else(malformed)).collect()
}

fn qualified(name: TableName<'_>) -> String {
    path(&[name.catalog, name.schema, name.table])
}

fn path(parts: &[&str]) -> String {
    parts.iter().map(|part| Lake::Spark.identifier(part)).collect::<Vec<_>>().join(".")
}
