//! The files of a folder, as tables.
//!
//! [`open`] finds a table's files, settles its columns and gives a provider that reads the files
//! afresh for each query. What cannot be read with certainty is an error. Errors say where the
//! trouble is, but never quote a cell, because they end up in logs.
//!
//! `locate` tells the formats apart: `csv`, `parquet` and `iceberg`. `cell` reads the values that
//! are written as text, in a CSV file or in a folder's name.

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

use datafusion::catalog::TableProvider;
use pactgate_contract::odcs::{DateOptions, Pin};
use pactgate_contract::table::Shape;
use pactgate_engines::engine::history::History;
use pactgate_engines::options::CsvOptions;
use pactgate_sql::value::Type;
use tokio::task::spawn_blocking;

pub(crate) use error::TableError;
pub(crate) use locate::names;
use locate::{Found, TableFormat};

pub(crate) use self::iceberg::Versions;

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
    let wanted = distinct(wanted);
    let options = self::csv::Options::from(options);
    let table = match found.format {
        TableFormat::Csv => {
            spawn_blocking(move || self::csv::open(found, &wanted, options)).await?
        }
        TableFormat::Parquet => spawn_blocking(move || self::parquet::open(found, &wanted)).await?,
        TableFormat::Iceberg => self::iceberg::open(found, &wanted, pin).await,
    };
    table.map(Some)
}

/// The snapshots of the table `name` in `folder`, if there is one.
pub(crate) async fn history(folder: &Path, name: &str) -> Result<Option<History>, TableError> {
    let Some(Found { path, format, .. }) = find(folder, name).await? else { return Ok(None) };
    match format {
        TableFormat::Iceberg => self::iceberg::history(&path).await.map(Some),
        TableFormat::Csv | TableFormat::Parquet => {
            Err(TableError::file(&path, "only an Iceberg table has snapshots, and this is not one"))
        }
    }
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
