//! A table's current metadata: its snapshots, schemas and files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::DateTime;
use futures::TryStreamExt;
use iceberg::TableIdent;
use iceberg::expr::Predicate;
use iceberg::io::{FileIO, FileIOBuilder};
use iceberg::scan::FileScanTask;
use iceberg::spec::{DataFileFormat, NestedFieldRef, SchemaRef, TableMetadata};
use iceberg::table::{StaticTable, Table};
use pactgate_contract::odcs::Pin;
use pactgate_engines::EngineError;
use pactgate_engines::engine::history::{History, Snapshot};

use super::storage::Folder;
use super::unreadable;
use crate::source::TableError;
use crate::source::locate::entries;

/// The table as one metadata file describes it.
#[derive(Debug)]
pub(crate) struct Version {
    pub folder: Folder,
    pub table: Table,
}

impl Version {
    pub(crate) async fn load(root: &Path) -> Result<Self, TableError> {
        let root = std::path::absolute(root).map_err(TableError::io(root))?;
        let folder = root.join("metadata");
        let path = tokio::task::spawn_blocking(move || current(&folder)).await??;
        let failed = unreadable(&path, "the metadata");
        let path = path.to_string_lossy().into_owned();
        let metadata =
            TableMetadata::read_from(&FileIO::new_with_fs(), path).await.map_err(&failed)?;
        let folder = Folder { root, location: metadata.location().to_owned() };
        let io = FileIOBuilder::new(Arc::new(folder.clone())).build();
        let name = TableIdent::from_strs(["embedded", "table"]).map_err(&failed)?;
        let table = StaticTable::from_metadata(metadata, name, io).await.map_err(&failed)?;
        Ok(Self { folder, table: table.into_table() })
    }

    pub(crate) fn history(&self) -> Result<History, TableError> {
        let metadata = self.table.metadata();
        let damaged =
            || TableError::file(&self.folder.root, "the list of snapshots is damaged; restore it");
        let time = |millis| DateTime::from_timestamp_millis(millis).ok_or_else(damaged);
        // The library can look a reference up, but lists them only in this form.
        let json = serde_json::to_value(metadata).map_err(|_| damaged())?;
        let references = json.get("refs").and_then(|refs| refs.as_object()).into_iter().flatten();
        let tags: Vec<(&String, Option<i64>)> = references
            .filter(|(_, to)| to.get("type").and_then(|kind| kind.as_str()) == Some("tag"))
            .map(|(name, to)| (name, to.get("snapshot-id").and_then(|id| id.as_i64())))
            .collect();

        let mut history = History::default();
        let mut snapshots: Vec<_> = metadata.snapshots().collect();
        snapshots.sort_by_key(|snapshot| (snapshot.sequence_number(), snapshot.timestamp_ms()));
        for snapshot in snapshots {
            let id = snapshot.snapshot_id();
            let own = tags.iter().filter(|(_, tagged)| *tagged == Some(id));
            let mut tags: Vec<String> = own.map(|(name, _)| (*name).clone()).collect();
            tags.sort();
            let operation = snapshot.summary().operation.as_str().to_owned();
            let committed = time(snapshot.timestamp_ms())?;
            history.snapshots.push(Snapshot { id, committed, operation, tags });
        }
        for entry in metadata.history() {
            history.log.push((time(entry.timestamp_ms)?, entry.snapshot_id));
        }
        // The log is optional.
        if let Some(current) = metadata.current_snapshot_id()
            && history.log.last().is_none_or(|(_, last)| *last != current)
        {
            history.log.push((time(metadata.last_updated_ms())?, current));
        }
        Ok(history)
    }

    /// The schema of a snapshot, or else the current one, which may be newer than every snapshot.
    pub(crate) fn schema(&self, snapshot: Option<i64>) -> Result<SchemaRef, TableError> {
        let metadata = self.table.metadata();
        let Some(id) = snapshot else { return Ok(Arc::clone(metadata.current_schema())) };
        let expired =
            || TableError::Snapshot(EngineError::MissingSnapshot(Pin::Snapshot(id)).to_string());
        let snapshot = metadata.snapshot_by_id(id).ok_or_else(expired)?;
        snapshot.schema(metadata).map_err(unreadable(&self.folder.root, "a schema"))
    }

    /// A field, from the newest schema that has it. Deletes and partitions outlive their columns.
    pub(crate) fn field(&self, id: i32) -> Option<NestedFieldRef> {
        let schemas = self.table.metadata().schemas_iter();
        let with_field = schemas.filter(|schema| schema.field_by_id(id).is_some());
        with_field.max_by_key(|schema| schema.schema_id())?.field_by_id(id).cloned()
    }

    /// The data files that may have rows for `filter`, each with its deletes.
    pub(crate) async fn files(
        &self,
        snapshot: Option<i64>,
        filter: Option<Predicate>,
    ) -> Result<Vec<FileScanTask>, TableError> {
        let failed = unreadable(&self.folder.root, "a manifest");
        let mut scan = self.table.scan().select_empty();
        if let Some(id) = snapshot {
            scan = scan.snapshot_id(id);
        }
        if let Some(filter) = filter {
            scan = scan.with_filter(filter);
        }
        let scan = scan.build().map_err(&failed)?;
        // All of them first: the error for a lost list of deletes can follow the files it covers.
        let files = scan.plan_files().await.map_err(&failed)?;
        let mut files: Vec<FileScanTask> = files.try_collect().await.map_err(&failed)?;
        files.sort_by(|a, b| a.data_file_path().cmp(b.data_file_path()));

        for file in &files {
            self.folder.resolve(file.data_file_path()).map_err(&failed)?;
            let mut is_readable = file.data_file_format() == DataFileFormat::Parquet;
            for delete in file.deletes() {
                self.folder.resolve(&delete.file_path).map_err(&failed)?;
                is_readable &=
                    matches!(delete.file_format, DataFileFormat::Parquet | DataFileFormat::Puffin);
            }
            if !is_readable {
                let problem = "this Iceberg table has ORC or Avro files; rewrite them as Parquet";
                return Err(TableError::file(&self.folder.root, problem));
            }
        }
        Ok(files)
    }
}

/// The file that the version hint names, or else the one with the highest number.
pub(crate) fn current(folder: &Path) -> Result<PathBuf, TableError> {
    let hint_path = folder.join("version-hint.text");
    // Before the listing, which then has the file of a commit that lands in between.
    let hint = match fs::read_to_string(&hint_path) {
        Ok(hint) => Some(hint.trim().to_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(TableError::io(&hint_path)(error)),
    };
    let mut paths = entries(folder)?;
    paths.retain(|path| stem(path).is_some());
    if let Some(hint) = &hint {
        let version = hint.parse::<u64>().ok();
        let name = stem(Path::new(hint)).unwrap_or(hint);
        paths.retain(|path| {
            stem(path) == Some(name) || version.is_some() && number(path) == version
        });
    } else {
        let highest = paths.iter().filter_map(|path| number(path)).max();
        paths.retain(|path| highest.is_some() && number(path) == highest);
    }
    match paths.as_slice() {
        [only] => Ok(only.clone()),
        [] if hint.is_some() => {
            Err(TableError::file(&hint_path, "it names no metadata file; correct or remove it"))
        }
        [] => Err(TableError::file(folder, "there is no Iceberg metadata file; restore it")),
        // One may be left from a commit that failed, and only a catalog knows which.
        _ => {
            let problem = "several metadata files have the current number; \
                           write the right one's name in version-hint.text";
            Err(TableError::file(folder, problem))
        }
    }
}

fn stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let endings = [".gz.metadata.json", ".metadata.json.gz", ".metadata.json"];
    endings.into_iter().find_map(|ending| name.strip_suffix(ending))
}

/// The version in a name such as `v3` or `00003-uuid`.
fn number(path: &Path) -> Option<u64> {
    let stem = stem(path)?;
    match stem.strip_prefix('v') {
        Some(digits) => digits.parse().ok(),
        // A file that is still being written has a bare UUID, whose first group has eight digits.
        None => stem.split_once('-').filter(|_| stem.len() != 36)?.0.parse().ok(),
    }
}
