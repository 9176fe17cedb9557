//! Plans a scan of the pinned snapshot, or of the one that is current, and streams its rows.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, SendableRecordBatchStream};
use iceberg::expr::Predicate;
use iceberg::scan::FileScanTask;
use iceberg::spec::{DataContentType, NestedField, NestedFieldRef};
use tokio::sync::mpsc::Sender;

use super::Versions;
use super::equality::Deleted;
use super::evolve::cast;
use super::metadata::Version;
use super::prune::{Pruner, name_in_manifests};
use super::read::{FileReader, mismatch};
use crate::source::TableError;
use crate::source::parquet::ParquetColumn;

/// How far a reader may run ahead of the query.
const BATCHES_AHEAD: usize = 2;

#[derive(Debug)]
pub(crate) struct IcebergTable {
    root: PathBuf,
    snapshot: Option<i64>,
    /// One for each column of `schema`.
    fields: Vec<NestedFieldRef>,
    schema: SchemaRef,
    /// The most rows that a listing of its files has had, to arrange joins by.
    rows: AtomicUsize,
}

impl IcebergTable {
    pub(crate) fn new(
        root: PathBuf,
        snapshot: Option<i64>,
        fields: Vec<NestedFieldRef>,
        columns: &[ParquetColumn],
    ) -> Self {
        let schema = Schema::new(columns.iter().map(ParquetColumn::field).collect::<Vec<_>>());
        Self { root, snapshot, fields, schema: Arc::new(schema), rows: AtomicUsize::new(0) }
    }

    /// Checks that the table still has the columns that policies were compiled for. One that has
    /// been added since is not served.
    fn check(&self, version: &Version) -> Result<(), TableError> {
        let schema = version.schema(self.snapshot)?;
        for field in &self.fields {
            let now = schema.as_struct().field_by_id(field.id);
            if now.is_none_or(|now| now.name != field.name || now.field_type != field.field_type) {
                // Unnamed, because this client may not be allowed to know of it.
                let problem = "the table's columns have changed; reload the policy";
                return Err(TableError::file(&self.root, problem));
            }
        }
        Ok(())
    }

    fn predicate(&self, version: &Version, filters: &[Expr]) -> Option<Predicate> {
        let metadata = version.table.metadata();
        let bound_name = |field: &NestedField| name_in_manifests(metadata, self.snapshot, field);
        Pruner { fields: &self.fields, bound_name: &bound_name }.all(filters)
    }

    pub(crate) fn note_size(&self, files: &[FileScanTask]) {
        let rows = files.iter().filter_map(FileScanTask::record_count).fold(0, u64::saturating_add);
        self.rows.fetch_max(usize::try_from(rows).unwrap_or(usize::MAX), Ordering::Relaxed);
    }
}

#[async_trait]
impl TableProvider for IcebergTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = Precision::Inexact(self.rows.load(Ordering::Relaxed));
        Some(Statistics::new_unknown(&self.schema).with_num_rows(rows))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let held = state.config().get_extension::<Versions>();
        let version = match held.and_then(|held| held.0.get(&self.root).cloned()) {
            Some(version) => version,
            None => Arc::new(Version::load(&self.root).await?),
        };
        self.check(&version)?;
        let predicate = self.predicate(&version, filters);
        let prunes = predicate.is_some();
        let files = match version.files(self.snapshot, predicate).await {
            // Not every partition transform can take every predicate.
            Err(_) if prunes => version.files(self.snapshot, None).await?,
            files => files?,
        };
        self.note_size(&files);

        let projection: Vec<usize> =
            projection.cloned().unwrap_or_else(|| (0..self.fields.len()).collect());
        let schema = Arc::new(self.schema.project(&projection)?);
        let fields: Vec<NestedFieldRef> =
            projection.iter().filter_map(|index| self.fields.get(*index)).cloned().collect();
        let count = state.config().target_partitions().min(files.len()).max(1);
        let mut parts: Vec<Arc<dyn PartitionStream>> = Vec::new();
        for first in 0..count {
            parts.push(Arc::new(Part {
                version: Arc::clone(&version),
                files: files.iter().skip(first).step_by(count).cloned().collect(),
                fields: fields.clone(),
                filters: filters.to_vec(),
                schema: Arc::clone(&schema),
            }));
        }
        Ok(Arc::new(StreamingTableExec::try_new(schema, parts, None, Vec::new(), false, limit)?))
    }
}

#[derive(Clone, Debug)]
struct Part {
    version: Arc<Version>,
    files: Arc<[FileScanTask]>,
    fields: Vec<NestedFieldRef>,
    filters: Vec<Expr>,
    schema: SchemaRef,
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream =
            RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), BATCHES_AHEAD);
        let memory = MemoryConsumer::new("equality deletes").register(context.memory_pool());
        let sender = stream.tx();
        stream.spawn(self.clone().run(sender, memory));
        stream.build()
    }
}

impl Part {
    async fn run(
        self,
        sender: Sender<Result<RecordBatch>>,
        memory: MemoryReservation,
    ) -> Result<()> {
        let reader = FileReader::new(Arc::clone(&self.version));
        let mut loaded: HashMap<String, Arc<Deleted>> = HashMap::new();
        for file in self.files.iter() {
            let mut fields = self.fields.clone();
            let mut deletes = Vec::new();
            for delete in file.deletes() {
                if delete.file_type != DataContentType::EqualityDeletes {
                    continue;
                }
                let deleted = match loaded.get(&delete.file_path).cloned() {
                    Some(deleted) => deleted,
                    None => Arc::new(Deleted::load(&reader, delete, &memory).await?),
                };
                for key in &deleted.fields {
                    if fields.iter().all(|field| field.id != key.id) {
                        fields.push(Arc::clone(key));
                    }
                }
                loaded.insert(delete.file_path.clone(), Arc::clone(&deleted));
                deletes.push(deleted);
            }

            let location = (file.data_file_path(), file.file_size_in_bytes());
            let mut batches = reader.open(location, Some(file), &fields, &self.filters).await?;
            while let Some((arrays, rows)) = batches.next().await? {
                let mut batch = self.batch(&arrays, rows)?;
                if !deletes.is_empty() {
                    let mut kept = vec![true; rows];
                    for deleted in &deletes {
                        deleted.strike(&fields, &arrays, &mut kept)?;
                    }
                    batch = filter_record_batch(&batch, &BooleanArray::from(kept))?;
                }
                if sender.send(Ok(batch)).await.is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Makes a batch, less the last of `arrays`, which were read only as keys of deletes.
    fn batch(&self, arrays: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for ((array, column), field) in arrays.iter().zip(self.schema.fields()).zip(&self.fields) {
            let array = cast(array, column.data_type());
            columns.push(array.ok_or_else(|| mismatch(&self.version, field))?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
    }
}
