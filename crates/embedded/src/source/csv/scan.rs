//! Streams a file's rows into a query.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, SendableRecordBatchStream};
use pactgate_sql::value::{Value, to_array};
use tokio::sync::mpsc::Sender;

use super::Options;
use super::layout::{CsvColumn, Layout};
use super::rows::Rows;
use super::text::OpenFile;
use crate::source::{TableError, Wanted};

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;
/// How far the reader may run ahead of the query.
const BATCHES_AHEAD: usize = 2;

#[derive(Debug)]
pub(crate) struct CsvTable {
    schema: SchemaRef,
    file: Arc<CsvFile>,
}

#[derive(Debug)]
struct CsvFile {
    path: PathBuf,
    options: Options,
    /// The table's columns, whose types a later version of the file must keep to.
    columns: Vec<Wanted>,
    checked: Mutex<Option<Arc<Layout>>>,
}

impl CsvTable {
    pub(crate) fn new(path: PathBuf, options: Options, layout: Layout, is_checked: bool) -> Self {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for CsvColumn { name, ty, dates, .. } in &layout.columns {
            fields.push(Field::new(name, ty.arrow(), true));
            columns.push(Wanted {
                name: name.clone(),
                declared: Some(ty.clone()),
                dates: dates.clone(),
            });
        }
        let checked = Mutex::new(is_checked.then_some(Arc::new(layout)));
        let file = Arc::new(CsvFile { path, options, columns, checked });
        Self { schema: Arc::new(Schema::new(fields)), file }
    }
}

impl CsvFile {
    /// The layout of the file as it is now. The lock is held throughout, so that one scan checks a
    /// new version while others wait.
    fn layout(&self, source: &OpenFile<'_>) -> Result<Arc<Layout>, TableError> {
        let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        let version = source.version()?;
        if let Some(layout) = checked.as_ref().filter(|layout| layout.version == version) {
            return Ok(Arc::clone(layout));
        }
        let mut layout = Layout::detect(source, &self.columns, &self.options)?;
        for Wanted { name, declared, .. } in &self.columns {
            let Some(column) = layout.columns.iter_mut().find(|column| column.name == *name) else {
                let problem = "the header no longer has this column; put it back";
                return Err(TableError::column(&self.path, name, problem));
            };
            // Detection narrows a numeric without digits, but the schema is fixed by now.
            if let Some(ty) = declared {
                column.ty = ty.clone();
            }
        }
        Ok(Arc::clone(checked.insert(Arc::new(layout))))
    }
}

#[async_trait]
impl TableProvider for CsvTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection: Vec<usize> =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&projection)?);
        let scan = Scan { file: Arc::clone(&self.file), schema: Arc::clone(&schema), projection };
        let scans: Vec<Arc<dyn PartitionStream>> = vec![Arc::new(scan)];
        Ok(Arc::new(StreamingTableExec::try_new(schema, scans, None, Vec::new(), false, limit)?))
    }
}

#[derive(Clone, Debug)]
struct Scan {
    file: Arc<CsvFile>,
    schema: SchemaRef,
    projection: Vec<usize>,
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream =
            RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), BATCHES_AHEAD);
        let scan = self.clone();
        let sender = stream.tx();
        stream.spawn_blocking(move || scan.run(&sender));
        stream.build()
    }
}

impl Scan {
    fn run(&self, sender: &Sender<Result<RecordBatch>>) -> Result<()> {
        let abandoned = || sender.is_closed();
        let source = OpenFile::open(&self.file.path, &abandoned)?;
        let layout = self.file.layout(&source)?;
        let projected = self.projection.iter().map(|column_id| layout.columns.get(*column_id));
        let columns: Vec<&CsvColumn> = projected.collect::<Option<_>>().ok_or_else(|| {
            DataFusionError::Internal("a scan asks for a column that its table lacks".to_owned())
        })?;
        let mut rows = Rows::new(&source, &layout.header)?;
        loop {
            let batch = self.batch(&mut rows, &columns)?;
            // The layout says nothing of bytes that were written after it was detected.
            if source.version()? != layout.version {
                let problem = "the file changed while it was read; \
                               write a new file and rename it over the old one";
                return Err(TableError::file(source.path, problem).into());
            }
            if batch.num_rows() == 0 || sender.blocking_send(Ok(batch)).is_err() {
                return Ok(());
            }
        }
    }

    /// The next rows, or none at the end of the file.
    fn batch(&self, rows: &mut Rows<'_>, columns: &[&CsvColumn]) -> Result<RecordBatch> {
        let mut values: Vec<Vec<Value>> = vec![Vec::new(); columns.len()];
        let mut count = 0;
        let mut bytes = 0;
        while count < BATCH_ROWS && bytes < BATCH_BYTES {
            let Some(record) = rows.read()? else { break };
            for (column, values) in columns.iter().zip(&mut values) {
                values.push(column.read(&self.file.path, record)?);
            }
            count += 1;
            bytes += record.bytes();
        }
        let mut arrays = Vec::new();
        for (column, values) in columns.iter().zip(values) {
            arrays.push(to_array(values, &column.ty).map_err(|_| {
                let problem = format!("a value does not fit {}; declare another type", column.ty);
                TableError::column(&self.file.path, &column.name, problem)
            })?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays, &options)?)
    }
}
