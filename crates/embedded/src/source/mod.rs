//! The files of a folder, as tables.
//!
//! [`open`] finds a table's files, settles its columns and gives a provider that reads the files
//! afresh for each query. What cannot be read with certainty is an error. Errors say where the
//! trouble is, but never quote a cell, because they end up in logs.
//!
//! Each format is a [`Source`]: `csv`, `parquet` and `iceberg`. `locate` asks them which entry of
//! the folder holds a table. `cell` reads the values that are written as text, in a CSV file or in
//! a folder's name.

mod cell;
mod csv;
mod error;
mod iceberg;
mod locate;
mod parquet;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use pactgate_contract::odcs::{DateOptions, Pin};
use pactgate_contract::table::Shape;
use pactgate_engines::engine::history::History;
use pactgate_engines::options::CsvOptions;
use pactgate_sql::value::Type;
use tokio::task::spawn_blocking;

pub(crate) use error::TableError;
pub(crate) use locate::names;
use locate::{Entry, Found};

pub(crate) use self::iceberg::Versions;

/// A format in which tables are stored.
#[async_trait]
pub(crate) trait Source: Sync {
    /// The name of the table that an entry of the folder holds, if it is in this format. That is
    /// the entry's own name, whole or without its extension.
    fn list<'a>(&self, entry: &Entry<'a>) -> Option<&'a str>;

    /// Settles the table's columns, and gives a provider that scans them.
    async fn open(
        &self,
        found: Found,
        wanted: Vec<Wanted>,
        pin: Option<&Pin>,
        options: &CsvOptions,
    ) -> Result<Table, TableError>;

    /// The snapshots of the table at `path`. It is an error for a format that has none.
    async fn history(&self, path: &Path) -> Result<History, TableError> {
        Err(TableError::file(path, "only an Iceberg table has snapshots, and this is not one"))
    }
}

/// The formats. An entry belongs to the first that lists it.
const SOURCES: [&dyn Source; 3] =
    [&self::iceberg::Iceberg, &self::parquet::Parquet, &self::csv::Csv];

/// A physical column that a contract names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wanted {
    pub name: String,
    pub declared: Option<Type>,
    pub dates: DateOptions,
}

/// An open table.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    /// Its name as on disk, without the extension.
    pub name: String,
    pub columns: Vec<(String, Type)>,
    /// What each of the nested columns is made of.
    pub shapes: BTreeMap<String, Arc<Shape>>,
    /// What the pin means. A format without snapshots leaves it out, for the caller to report.
    pub snapshot: Option<i64>,
    /// The folder of an Iceberg table.
    pub iceberg: Option<PathBuf>,
    /// Its schema is `columns`, each nullable and of [`Type::arrow`].
    pub provider: Arc<dyn TableProvider>,
}

/// Opens the table `name` in `folder`, if there is one. A wanted column that the table lacks is
/// left out of its columns, for the caller to report.
pub(crate) async fn open(
    folder: &Path,
    name: &str,
    wanted: &[Wanted],
    pin: Option<&Pin>,
    options: &CsvOptions,
) -> Result<Option<Table>, TableError> {
    let Some(found) = find(folder, name).await? else { return Ok(None) };
    let source = found.source;
    source.open(found, distinct(wanted), pin, options).await.map(Some)
}

/// The snapshots of the table `name` in `folder`, if there is one.
pub(crate) async fn history(folder: &Path, name: &str) -> Result<Option<History>, TableError> {
    let Some(found) = find(folder, name).await? else { return Ok(None) };
    found.source.history(&found.path).await.map(Some)
}

/// A number that changes with any of the table's files, if they can be listed.
pub(crate) async fn stamp(folder: &Path, name: &str) -> Option<i64> {
    let mut waiting = vec![find(folder, name).await.ok()??.path];
    let hash = move || {
        let mut hasher = DefaultHasher::new();
        while let Some(path) = waiting.pop() {
            let metadata = std::fs::metadata(&path)?;
            (&path, metadata.len(), metadata.modified()?).hash(&mut hasher);
            if metadata.is_dir() {
                let entries = std::fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.path()));
                waiting.extend(entries.collect::<std::io::Result<BTreeSet<_>>>()?);
            }
        }
        Ok::<_, std::io::Error>(hasher.finish().cast_signed())
    };
    spawn_blocking(hash).await.ok()?.ok()
}

async fn find(folder: &Path, name: &str) -> Result<Option<Found>, TableError> {
    let folder = folder.to_owned();
    let name = name.to_owned();
    spawn_blocking(move || locate::find(&folder, &name)).await?
}

/// Each wanted column once. Two properties of a contract may name one physical column.
fn distinct(wanted: &[Wanted]) -> Vec<Wanted> {
    let mut kept: Vec<Wanted> = Vec::new();
    for column in wanted {
        match kept.iter_mut().find(|other| other.name == column.name) {
            Some(other) if other.declared.is_none() => other.declared.clone_from(&column.declared),
            Some(_) => {}
            None => kept.push(column.clone()),
        }
    }
    kept
}
