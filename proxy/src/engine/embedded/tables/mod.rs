//! The files of a folder, as tables.
//!
//! [`open`] finds a table's files, settles its columns and gives a provider that reads the files
//! afresh for each query. What cannot be read with certainty is an error. Errors say where the
//! trouble is, but never quote a cell, because they end up in logs.

mod cell;
mod csv;
mod error;
mod locate;
mod parquet;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use policy_compiler::value::Type;

pub(super) use self::error::TableError;
use self::locate::Format;
use crate::config::CsvOptions;

/// A physical column that a contract names.
#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub name: String,
    pub declared: Option<Type>,
}

/// An open table.
#[derive(Clone, Debug)]
pub(super) struct Table {
    /// As on disk, without the extension.
    pub name: String,
    pub columns: Vec<(String, Type)>,
    /// Its schema is `columns`, each nullable and of [`Type::arrow`].
    pub provider: Arc<dyn TableProvider>,
}

/// Opens the table `name` in `folder`, if there is one. A wanted column that the table lacks is
/// left out of its columns, for the caller to report.
pub(super) async fn open(
    folder: &Path,
    name: &str,
    wanted: &[Wanted],
    options: &CsvOptions,
) -> Result<Option<Table>, TableError> {
    let (folder, name, wanted) = (folder.to_owned(), name.to_owned(), distinct(wanted));
    let options = self::csv::Options::from(options);
    tokio::task::spawn_blocking(move || {
        let Some(found) = locate::find(&folder, &name)? else { return Ok(None) };
        let table = match found.format {
            Format::Csv => self::csv::open(found, &wanted, options)?,
            Format::Parquet => self::parquet::open(found, &wanted)?,
        };
        Ok(Some(table))
    })
    .await?
}

/// Two properties of a contract may name one physical column.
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
