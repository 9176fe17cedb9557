//! Lists a table's files, with what their footers and folders say.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::object_store::ObjectMeta;
use datafusion::object_store::path::Path as ObjectPath;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::ParquetMetaDataReader;
use percent_encoding::percent_decode_str;

use crate::source::TableError;
use crate::source::locate::entries;

/// The folders that mark a table whose log says which of its files are current.
const LOGS: [(&str, &str); 3] =
    [("metadata", "nested Iceberg"), ("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

/// How deep folders may nest. It ends a loop of symbolic links.
const MAX_DEPTH: usize = 32;

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// How Arrow's C++ writer named itself before version 4, when it misordered decimals.
const OLD_ARROW: &str = "parquet-cpp version";

#[derive(Debug)]
pub(crate) struct DataFile {
    pub path: PathBuf,
    pub object: ObjectMeta,
    /// The `key=value` folders above it. NULL is an empty value.
    pub keys: Vec<(String, String)>,
    pub rows: usize,
    pub columns: Vec<StoredColumn>,
}

/// A column as one file holds it.
#[derive(Debug)]
pub(crate) struct StoredColumn {
    pub name: String,
    pub data_type: DataType,
    /// Annotations that the Arrow type does not show.
    pub is_uuid: bool,
    pub is_enum: bool,
    /// Whether its bounds were taken in the order of its values. Writers that name no order took
    /// bytes as signed.
    pub is_ordered: bool,
}

impl DataFile {
    pub(crate) fn column(&self, name: &str) -> Option<&StoredColumn> {
        self.columns.iter().find(|column| column.name == name)
    }
}

/// The files at `root` now; at least one. Footers are read only for those not in `known`.
pub(crate) fn list(root: &Path, known: &[Arc<DataFile>]) -> Result<Vec<Arc<DataFile>>, TableError> {
    let known: HashMap<&Path, &Arc<DataFile>> =
        known.iter().map(|file| (file.path.as_path(), file)).collect();
    let mut files = Vec::new();
    let mut pending = vec![(root.to_owned(), 0)];
    while let Some((path, depth)) = pending.pop() {
        let metadata = fs::metadata(&path).map_err(TableError::io(&path))?;
        if metadata.is_dir() {
            pending
                .extend(children(&path, depth)?.into_iter().rev().map(|child| (child, depth + 1)));
            continue;
        }
        let object = ObjectMeta {
            location: ObjectPath::from_filesystem_path(&path).map_err(|_| odd_name(&path))?,
            last_modified: last_changed(&metadata).map_err(TableError::io(&path))?,
            size: metadata.len(),
            e_tag: None,
            version: None,
        };
        files.push(match known.get(path.as_path()).copied() {
            Some(file) if file.object == object => Arc::clone(file),
            _ => Arc::new(describe(root, &path, object)?),
        });
    }
    if files.is_empty() {
        let problem = "the folder holds no Parquet files; add one, even if it has no rows";
        return Err(TableError::file(root, problem));
    }
    Ok(files)
}

/// The time by which a footer, and the bounds in it, are known to be still the file's. A copy can
/// keep the time of modification, but nothing can set that of the inode's last change.
fn last_changed(metadata: &Metadata) -> io::Result<DateTime<Utc>> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let nanos = u32::try_from(metadata.ctime_nsec()).ok();
        let changed = nanos.and_then(|nanos| DateTime::from_timestamp(metadata.ctime(), nanos));
        if let Some(changed) = changed {
            return Ok(changed);
        }
    }
    Ok(metadata.modified()?.into())
}

fn children(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, TableError> {
    if let Some(&(_, format)) = LOGS.iter().find(|(log, _)| folder.join(log).is_dir()) {
        return Err(TableError::Unsupported { path: folder.to_owned(), format });
    }
    if depth > MAX_DEPTH {
        let problem = "the folders nest too deeply; look for a link to a parent folder";
        return Err(TableError::file(folder, problem));
    }
    let mut paths = entries(folder)?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_marker = name.starts_with('_') && !name.contains('=');
        !(is_marker || name.starts_with('.'))
    });
    Ok(paths)
}

fn describe(root: &Path, path: &Path, object: ObjectMeta) -> Result<DataFile, TableError> {
    let file = File::open(path).map_err(TableError::io(path))?;
    let (rows, columns) = footer(&file).map_err(|error| {
        let problem =
            format!("this is not a complete Parquet file ({error}); replace it, or move it away");
        TableError::file(path, problem)
    })?;
    let folders = path.strip_prefix(root).ok().and_then(Path::parent).unwrap_or(Path::new(""));
    let decode = |text: &str| match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(odd_name(path)),
    };
    let mut keys = Vec::new();
    for folder in folders {
        if let Some((key, value)) = folder.to_str().ok_or_else(|| odd_name(path))?.split_once('=') {
            keys.push((decode(key)?, decode(if value == HIVE_NULL { "" } else { value })?));
        }
    }
    Ok(DataFile { path: path.to_owned(), object, keys, rows, columns })
}

fn footer(file: &File) -> Result<(usize, Vec<StoredColumn>), ParquetError> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let metadata = metadata.file_metadata();
    let schema = parquet_to_arrow_schema(metadata.schema_descr(), metadata.key_value_metadata())?;
    let is_old_arrow = metadata.created_by().is_some_and(|writer| writer.starts_with(OLD_ARROW));
    let mut columns = Vec::new();
    for field in schema.fields() {
        let mut nodes = metadata.schema().get_fields().iter();
        let node = nodes.find(|node| node.name() == field.name());
        let is_int96 = node.is_some_and(|node| {
            node.is_primitive() && node.get_physical_type() == PhysicalType::INT96
        });
        let data_type = match field.data_type() {
            // As the scan is set to read it.
            DataType::Timestamp(_, zone) if is_int96 => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            other => other.clone(),
        };
        let info = node.map(|node| node.get_basic_info());
        let logical = info.and_then(|info| info.logical_type_ref());
        let is_misordered = is_old_arrow && matches!(data_type, DataType::Decimal128(..));
        columns.push(StoredColumn {
            name: field.name().clone(),
            data_type,
            is_uuid: matches!(logical, Some(LogicalType::Uuid))
                || field.extension_type_name() == Some("arrow.uuid"),
            is_enum: matches!(logical, Some(LogicalType::Enum))
                || info.is_some_and(|info| info.converted_type() == ConvertedType::ENUM),
            is_ordered: metadata.column_orders().is_some() && !is_misordered,
        });
    }
    Ok((usize::try_from(metadata.num_rows()).unwrap_or(0), columns))
}

fn odd_name(path: &Path) -> TableError {
    TableError::file(path, "the path is not UTF-8, or has a control character; rename it")
}
