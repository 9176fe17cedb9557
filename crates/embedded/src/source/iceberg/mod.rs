//! An Iceberg table in a folder.
//!
//! The `metadata` names its snapshots, and `storage` finds its files wherever it has been moved.
//! A `scan` lists the files that `prune` leaves, `read`s the row groups that it leaves of each,
//! `evolve`s the columns to the table's types and drops the rows of `equality` deletes.

mod equality;
mod evolve;
mod metadata;
mod prune;
mod read;
mod scan;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::arrow::type_to_arrow_type;
use iceberg::spec::{PrimitiveType, Type};
use pactgate_contract::odcs::Pin;
use pactgate_engines::EngineError;
use pactgate_engines::engine::history::History;
use pactgate_engines::options::CsvOptions;

use super::locate::{Entry, Found};
use super::parquet::{Parquet, ParquetColumn, converted};
use super::{Source, Table, TableError, Wanted};
use metadata::Version;
use scan::IcebergTable;

/// The metadata that one statement reads its tables by, under their folders.
#[derive(Clone, Default)]
pub(crate) struct Versions(HashMap<PathBuf, Arc<Version>>);

impl Versions {
    /// Holds a table as it is now, and gives its snapshot. What cannot be read is left to its scan
    /// to report.
    pub async fn hold(&mut self, folder: PathBuf) -> Option<i64> {
        if !self.0.contains_key(&folder) {
            self.0.insert(folder.clone(), Arc::new(Version::load(&folder).await.ok()?));
        }
        self.0.get(&folder)?.table.metadata().current_snapshot_id()
    }

    /// Holds a table, and gives a text that every commit changes, a rollback too.
    pub async fn identify(&mut self, folder: PathBuf) -> Option<String> {
        let snapshot = self.hold(folder.clone()).await?;
        let metadata = self.0.get(&folder)?.table.metadata();
        let schema = metadata.current_schema_id();
        Some(format!("{:?}", (metadata.uuid(), metadata.last_updated_ms(), snapshot, schema)))
    }
}

pub(super) struct Iceberg;

#[async_trait]
impl Source for Iceberg {
    fn list<'a>(&self, entry: &Entry<'a>) -> Option<&'a str> {
        // Its folder is named as a folder of Parquet files is.
        Parquet.list(entry).filter(|_| entry.path.join("metadata").is_dir())
    }

    async fn open(
        &self,
        found: Found,
        wanted: Vec<Wanted>,
        pin: Option<&Pin>,
        _: &CsvOptions,
    ) -> Result<Table, TableError> {
        open(found, &wanted, pin).await
    }

    async fn history(&self, path: &Path) -> Result<History, TableError> {
        Version::load(path).await?.history()
    }
}

async fn open(found: Found, wanted: &[Wanted], pin: Option<&Pin>) -> Result<Table, TableError> {
    let version = Version::load(&found.path).await?;
    let missing = |error: EngineError| TableError::Snapshot(error.to_string());
    let snapshot = match pin {
        Some(pin) => Some(version.history()?.resolve(pin).map_err(missing)?),
        None => None,
    };
    // So that `check` reports lost manifests, and files of a format that cannot be read.
    let files = version.files(snapshot, None).await?;

    let schema = version.schema(snapshot)?;
    let mut fields = Vec::new();
    let mut stored = Vec::new();
    for field in schema.as_struct().fields() {
        let ty = field.field_type.as_ref();
        let data_type = type_to_arrow_type(ty).ok().filter(|_| !matches!(ty, Type::Variant(_)));
        let Some(data_type) = data_type else { continue };
        let contracted = wanted.iter().find(|column| column.name == field.name);
        let declared = contracted.and_then(|column| column.declared.as_ref());
        let is_uuid = matches!(ty, Type::Primitive(PrimitiveType::Uuid));
        if let Some(column) = ParquetColumn::of_type(&field.name, data_type, is_uuid, declared) {
            fields.push(Arc::clone(field));
            stored.push(column);
        }
    }
    let columns = stored.iter().map(|column| (column.name.clone(), column.ty.clone())).collect();
    let table = Arc::new(IcebergTable::new(found.path.clone(), snapshot, fields, &stored));
    table.note_size(&files);
    Ok(Table {
        name: found.name,
        columns,
        shapes: stored.iter().filter_map(ParquetColumn::shape).collect(),
        snapshot,
        iceberg: Some(found.path),
        provider: converted(table, &stored)?,
    })
}

/// Keeps only the kind of the library's error, whose text can quote a value.
fn unreadable(root: &Path, what: &'static str) -> impl Fn(iceberg::Error) -> TableError + use<> {
    let root = root.to_owned();
    move |error| {
        if error.message() == storage::OUTSIDE {
            return TableError::file(&root, storage::OUTSIDE);
        }
        let kind = error.kind().into_static();
        let problem = format!(
            "{what} of this Iceberg table cannot be read ({kind}); \
             look for files that are missing, damaged or encrypted"
        );
        TableError::file(&root, problem)
    }
}
