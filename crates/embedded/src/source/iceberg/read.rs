//! Reads columns of one file by their ids, less the rows that are deleted by position.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::logical_expr::Expr;
use datafusion::parquet::arrow::{PARQUET_FIELD_ID_META_KEY, parquet_to_arrow_schema};
use datafusion::parquet::basic::Type as PhysicalType;
use datafusion::parquet::file::metadata::ParquetMetaDataReader;
use futures::{StreamExt, TryStreamExt};
use iceberg::arrow::{ArrowReader, arrow_type_to_type};
use iceberg::expr::{Bind, BoundPredicate};
use iceberg::metadata_columns::RESERVED_FIELD_ID_FILE;
use iceberg::scan::{ArrowRecordBatchStream, FileScanTask};
use iceberg::spec::{
    DataContentType, DataFileFormat, Literal, NameMapping, NestedField, NestedFieldRef,
    PrimitiveType, Schema, Type,
};

use super::evolve::{evolve, promotes};
use super::metadata::Version;
use super::prune::Pruner;
use super::unreadable;
use crate::source::TableError;

const BATCH_ROWS: usize = 8192;

/// Reads one file at a time, and keeps the position deletes that it has loaded.
pub(crate) struct FileReader {
    pub version: Arc<Version>,
    reader: ArrowReader,
}

pub(crate) struct FileBatches {
    version: Arc<Version>,
    stream: ArrowRecordBatchStream,
    /// Each column's type in `stream`, and the field that it must become.
    columns: Vec<(Type, NestedFieldRef)>,
}

/// A column as one file holds it.
struct StoredColumn {
    data_type: DataType,
    is_int96: bool,
    /// Whether the library finds its bounds by id, and can compare a literal with its values.
    has_bounds: bool,
}

impl FileReader {
    pub(crate) fn new(version: Arc<Version>) -> Self {
        let builder = version.table.reader_builder().with_data_file_concurrency_limit(1);
        Self { reader: builder.with_batch_size(BATCH_ROWS).build(), version }
    }

    /// Opens a file. `data` is `None` for one of equality deletes, which must have all of `fields`.
    /// Rows that `filters` exclude may be left out, and their row groups are not read.
    pub(crate) async fn open(
        &self,
        (path, size): (&str, u64),
        data: Option<&FileScanTask>,
        fields: &[NestedFieldRef],
        filters: &[Expr],
    ) -> Result<FileBatches, TableError> {
        let root = &self.version.folder.root;
        let failed = unreadable(root, "a file");
        let actual = self.version.folder.resolve(path).map_err(&failed)?;
        let mapping = data.and_then(FileScanTask::name_mapping).cloned();
        let names = mapping.clone();
        let stored = tokio::task::spawn_blocking(move || footer(&actual, names.as_deref())).await?;
        let stored = stored.ok_or_else(|| {
            let problem = "a file of this Iceberg table is missing, is not Parquet, or has neither \
                           field ids nor a name mapping; restore or rewrite it";
            TableError::file(root, problem)
        })?;

        let mut asked = Vec::new();
        let mut columns = Vec::new();
        for field in fields {
            let ty = match stored.get(&field.id) {
                Some(stored) => read_as(stored, &field.field_type),
                // The library would give NULL for a default that is not a scalar.
                None if matches!(field.initial_default, None | Some(Literal::Primitive(_))) => {
                    data.map(|_| Type::clone(&field.field_type))
                }
                None => None,
            };
            let ty = ty.ok_or_else(|| mismatch(&self.version, field))?;
            asked.push(numbered(field, &ty));
            columns.push((ty, Arc::clone(field)));
        }
        let mut schema = Schema::builder().with_fields(asked).build().map_err(&failed)?;

        // A column that the file lacks may have its value in the file's partition.
        let partitioned =
            data.filter(|_| fields.iter().any(|field| !stored.contains_key(&field.id)));
        let spec = partitioned.and_then(FileScanTask::partition_spec);
        for part in spec.into_iter().flat_map(|spec| spec.fields()) {
            if schema.field_by_id(part.source_id).is_none()
                && let Some(source) = self.version.field(part.source_id)
            {
                let source = [numbered(&source, &source.field_type)];
                schema = schema.into_builder().with_fields(source).build().map_err(&failed)?;
            }
        }

        // When a file's types line up with those asked for, the library ignores the ids, and so
        // confuses renamed columns. No file lines up with this extra column.
        let ids = fields.iter().map(|field| field.id).chain([RESERVED_FIELD_ID_FILE]).collect();
        let mut deletes = data.map(|file| file.deletes().to_vec()).unwrap_or_default();
        deletes.retain(|delete| delete.file_type == DataContentType::PositionDeletes);
        let schema = Arc::new(schema);
        let predicate = predicate(&schema, fields, &stored, filters);
        let task = FileScanTask::builder()
            .with_file_size_in_bytes(size)
            .with_start(0)
            .with_length(0)
            .with_data_file_path(path.to_owned())
            .with_data_file_format(DataFileFormat::Parquet)
            .with_schema(schema)
            .with_predicate(predicate)
            .with_project_field_ids(ids)
            .with_deletes(deletes)
            .with_partition(partitioned.and_then(FileScanTask::partition).cloned())
            .with_partition_spec(spec.cloned())
            .with_name_mapping(mapping)
            .with_case_sensitive(true)
            .build();
        let tasks = futures::stream::iter([task]).boxed();
        let stream = self.reader.clone().read(tasks).map_err(&failed)?.stream();
        Ok(FileBatches { version: Arc::clone(&self.version), stream, columns })
    }
}

impl FileBatches {
    /// The next columns, and how many rows they have.
    pub(crate) async fn next(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>, TableError> {
        let batch = self.stream.try_next().await;
        let Some(batch) = batch.map_err(unreadable(&self.version.folder.root, "a file"))? else {
            return Ok(None);
        };
        let mut arrays = Vec::new();
        for (array, (ty, field)) in batch.columns().iter().zip(&self.columns) {
            let evolved = evolve(array, ty, &field.field_type);
            arrays.push(evolved.ok_or_else(|| mismatch(&self.version, field))?);
        }
        Ok(Some((arrays, batch.num_rows())))
    }
}

pub(crate) fn mismatch(version: &Version, field: &NestedField) -> TableError {
    let problem = "a file has it in a form that cannot be read as the table's type; \
                   rewrite the table's data files";
    TableError::column(&version.folder.root, &field.name, problem)
}

/// What `filters` ask of the columns that the file stores in the table's own types.
fn predicate(
    schema: &Arc<Schema>,
    fields: &[NestedFieldRef],
    stored: &HashMap<i32, StoredColumn>,
    filters: &[Expr],
) -> Option<BoundPredicate> {
    let bound_name = |field: &NestedField| {
        let column = stored.get(&field.id).filter(|column| column.has_bounds)?;
        let ty = arrow_type_to_type(&column.data_type).ok()?;
        (ty == *field.field_type).then(|| field.id.to_string())
    };
    Pruner { fields, bound_name: &bound_name }.all(filters)?.bind(Arc::clone(schema), true).ok()
}

/// A field that is named by its id, since a dropped column and a later one can share a name.
fn numbered(field: &NestedField, ty: &Type) -> NestedFieldRef {
    let mut field = field.clone();
    field.name = field.id.to_string();
    *field.field_type = ty.clone();
    Arc::new(field)
}

/// The type to ask the library for. It would read a scalar that it cannot promote as NULL.
fn read_as(stored: &StoredColumn, wanted: &Type) -> Option<Type> {
    let is_timestamp =
        matches!(wanted, Type::Primitive(PrimitiveType::Timestamp | PrimitiveType::Timestamptz));
    if stored.is_int96 && is_timestamp {
        return Some(wanted.clone());
    }
    let own = arrow_type_to_type(&stored.data_type).ok()?;
    if wanted.is_primitive() { promotes(&own, wanted).then(|| wanted.clone()) } else { Some(own) }
}

/// A file's columns by id. Without ids or a mapping, the library would go by their order.
fn footer(path: &str, mapping: Option<&NameMapping>) -> Option<HashMap<i32, StoredColumn>> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).ok()?).ok()?;
    let metadata = metadata.file_metadata();
    let schema =
        parquet_to_arrow_schema(metadata.schema_descr(), metadata.key_value_metadata()).ok()?;
    let has_ids = schema.fields().first()?.metadata().contains_key(PARQUET_FIELD_ID_META_KEY);
    let mut columns = HashMap::new();
    for (field, node) in schema.fields().iter().zip(metadata.schema().get_fields()) {
        let id = if has_ids {
            field.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse::<i32>().ok())
        } else {
            let mapped =
                mapping?.fields().iter().find(|entry| entry.names().contains(field.name()));
            mapped.and_then(|mapped| mapped.field_id())
        };
        let is_int96 = node.is_primitive() && node.get_physical_type() == PhysicalType::INT96;
        let data_type = field.data_type().clone();
        let compares = matches!(
            data_type,
            DataType::Int32
                | DataType::Int64
                | DataType::Date32
                | DataType::Utf8
                | DataType::LargeUtf8
                | DataType::Timestamp(TimeUnit::Microsecond, _)
        );
        // Writers that name no order took bytes as signed.
        let has_bounds = compares && has_ids && !is_int96 && metadata.column_orders().is_some();
        columns.extend(id.map(|id| (id, StoredColumn { data_type, is_int96, has_bounds })));
    }
    Some(columns)
}
