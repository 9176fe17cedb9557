//! A Parquet file, or a folder of them.
//!
//! The `files` give the table its `columns`. The `scan` casts each file to those types and
//! applies a plain `filter`. A view on top of it does what no cast can (`convert`), such as
//! changing time `units`.

mod columns;
mod convert;
mod files;
mod filter;
mod scan;
#[cfg(test)]
mod tests;
mod units;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident};
use pactgate_contract::odcs::Pin;
use pactgate_engines::options::CsvOptions;
use pactgate_sql::value::Type;
use tokio::task::spawn_blocking;

use super::locate::{Entry, Found};
use super::{Source, Table, TableError, Wanted};
pub(crate) use columns::ParquetColumn;
use scan::ParquetTable;

pub(super) struct Parquet;

#[async_trait]
impl Source for Parquet {
    fn list<'a>(&self, entry: &Entry<'a>) -> Option<&'a str> {
        // Spark gives this extension to folders too.
        if entry.extension.eq_ignore_ascii_case("parquet") {
            return Some(entry.stem);
        }
        entry.path.is_dir().then_some(entry.name)
    }

    async fn open(
        &self,
        found: Found,
        wanted: Vec<Wanted>,
        _: Option<&Pin>,
        _: &CsvOptions,
    ) -> Result<Table, TableError> {
        spawn_blocking(move || open(found, &wanted)).await?
    }
}

/// Opens a table. It reads every file's footer, so it blocks.
fn open(found: Found, wanted: &[Wanted]) -> Result<Table, TableError> {
    let files = files::list(&found.path, &[])?;
    let wanted = |name: &str| wanted.iter().find(|column| column.name == name);
    let declared = |name: &str| wanted(name).and_then(|column| column.declared.clone());

    // Some writers keep a partition's column in the files too, where it has its true type.
    let mut keys = Vec::new();
    for name in distinct(files.iter().flat_map(|file| &file.keys).map(|(key, _)| key.as_str())) {
        if files.iter().any(|file| file.column(name).is_none()) {
            keys.push((name.to_owned(), declared(name).unwrap_or(Type::Text)));
        }
    }

    let mut stored = Vec::new();
    let in_files = files.iter().flat_map(|file| &file.columns);
    for name in distinct(in_files.map(|column| column.name.as_str())) {
        if keys.iter().any(|(key, _)| key == name) {
            continue;
        }
        let Some(column) = ParquetColumn::widest(name, declared(name).as_ref(), &files) else {
            continue;
        };
        match column.check(&found.path, &files) {
            Ok(()) => stored.push(column),
            Err(error) if wanted(name).is_some() => return Err(error),
            // No contract reads it.
            Err(_) => {}
        }
    }

    let typed = stored.iter().map(|column| (column.name.clone(), column.ty.clone()));
    let columns = typed.chain(keys.iter().cloned()).collect();
    let shapes = stored.iter().filter_map(ParquetColumn::shape).collect();
    let projection = projection(&stored, &keys);
    let table = Arc::new(ParquetTable::new(found.path, stored, keys, files)?);
    Ok(Table {
        name: found.name,
        columns,
        shapes,
        snapshot: None,
        iceberg: None,
        provider: view(table, projection)?,
    })
}

/// Another format's scan of `stored`, with the conversions that its columns need.
pub(crate) fn converted(
    scan: Arc<dyn TableProvider>,
    stored: &[ParquetColumn],
) -> Result<Arc<dyn TableProvider>, TableError> {
    view(scan, projection(stored, &[]))
}

fn view(
    scan: Arc<dyn TableProvider>,
    projection: Option<Vec<Expr>>,
) -> Result<Arc<dyn TableProvider>, TableError> {
    let Some(projection) = projection else { return Ok(scan) };
    let scan = LogicalPlanBuilder::scan("files", provider_as_source(scan), None)?;
    Ok(Arc::new(ViewTable::new(scan.project(projection)?.build()?, None)))
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

/// The view's expressions, if any column needs one.
fn projection(stored: &[ParquetColumn], keys: &[(String, Type)]) -> Option<Vec<Expr>> {
    if stored.iter().all(|column| column.conversion.is_none()) {
        return None;
    }
    let converted =
        stored.iter().map(|ParquetColumn { name, ty, conversion, .. }| match conversion {
            Some(conversion) => conversion.apply(name, ty, ident(name)).alias(name),
            None => ident(name),
        });
    Some(converted.chain(keys.iter().map(|(name, _)| ident(name))).collect())
}
