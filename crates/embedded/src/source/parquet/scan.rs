//! Plans a scan of the files that a table has at this moment.
//!
//! DataFusion's `ListingTable` would read a deleted file as an empty table, a dropped column as
//! NULL and a retyped one through a cast. This provider checks the files first, and then builds
//! the same Parquet scan. It gives that scan the conditions by which to prune.

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::object_store::ObjectStoreUrl;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use pactgate_planner::build;
use pactgate_sql::value::Type;

use super::columns::ParquetColumn;
use super::files::{self, DataFile};
use super::filter;
use crate::source::TableError;
use crate::source::cell::{self, Spelling};

#[derive(Debug)]
pub(crate) struct ParquetTable {
    root: PathBuf,
    columns: Vec<ParquetColumn>,
    /// The columns that come from `key=value` folders. They follow the others.
    keys: Vec<(String, Type)>,
    schema: TableSchema,
    /// The latest listing, kept only to spare reading its footers again.
    known: ArcSwap<Vec<Arc<DataFile>>>,
}

impl ParquetTable {
    pub(crate) fn new(
        root: PathBuf,
        columns: Vec<ParquetColumn>,
        keys: Vec<(String, Type)>,
        files: Vec<Arc<DataFile>>,
    ) -> Result<Self, TableError> {
        for file in &files {
            key_values(&keys, file)?;
        }
        let stored = Schema::new(columns.iter().map(ParquetColumn::field).collect::<Vec<_>>());
        let folders = keys.iter().map(|(name, ty)| Arc::new(Field::new(name, ty.arrow(), true)));
        let schema = TableSchema::new(Arc::new(stored), folders.collect());
        Ok(Self { root, columns, keys, schema, known: ArcSwap::from_pointee(files) })
    }

    async fn list(&self) -> Result<Arc<Vec<Arc<DataFile>>>, TableError> {
        let root = self.root.clone();
        let known = self.known.load_full();
        let files =
            Arc::new(tokio::task::spawn_blocking(move || files::list(&root, &known)).await??);
        self.known.store(Arc::clone(&files));
        Ok(files)
    }

    fn counted(&self, files: &[Arc<DataFile>]) -> Statistics {
        let rows = files.iter().map(|file| file.rows).fold(0, usize::saturating_add);
        Statistics::new_unknown(self.schema.table_schema()).with_num_rows(Precision::Inexact(rows))
    }

    /// The reader of `files`, which skips the files, row groups and pages that `filters` exclude.
    fn source(
        &self,
        state: &dyn Session,
        files: &[Arc<DataFile>],
        filters: &[Expr],
    ) -> Result<ParquetSource> {
        if filters.is_empty() {
            return Ok(ParquetSource::new(self.schema.clone()));
        }
        let stored = self.schema.file_schema().fields().iter().map(filter::viewed_field);
        let folders = self.schema.table_partition_cols().iter().map(filter::viewed_field);
        let stored = Arc::new(Schema::new(stored.collect::<Vec<_>>()));
        let schema = TableSchema::new(stored, folders.collect());
        // A column that no file stores is a folder's, whose value is known.
        let has_bounds = |name: &str| {
            let stored = self.columns.iter().find(|column| column.name == name);
            stored.is_none_or(|column| column.has_bounds(files))
        };
        let pruning = filters.iter().filter(|condition| filter::prunes(condition, has_bounds));
        let predicate = filter::predicate(pruning, schema.table_schema(), state)?;
        let source = ParquetSource::new(schema);
        Ok(match predicate {
            Some(predicate) => source.with_predicate(predicate),
            None => source,
        })
    }
}

#[async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.schema.table_schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// By the latest listing. It is enough to arrange joins by, and never the answer to a query.
    fn statistics(&self) -> Option<Statistics> {
        Some(self.counted(&self.known.load()))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let verdict = |condition: &&Expr| match filter::is_plain(condition) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(verdict).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let files = self.list().await?;
        let table = self.schema.table_schema();
        let mut read = projection.cloned().unwrap_or_else(|| (0..table.fields().len()).collect());
        let wanted = table.project(&read)?;
        let mut options = TableParquetOptions::new();
        for column in build::columns_read(filters) {
            let index = table.index_of(&column.name)?;
            // DataFusion looks a decimal up as 16 bytes, and so misses one that is stored in fewer.
            if matches!(table.field(index).data_type(), DataType::Decimal128(..)) {
                options.global.bloom_filter_on_read = false;
            }
            if !read.contains(&index) {
                read.push(index);
            }
        }
        for column in read.iter().filter_map(|index| self.columns.get(*index)) {
            column.check(&self.root, &files)?;
        }
        let is_filtered = !filters.is_empty();
        let mut parts = Vec::new();
        for file in files.iter() {
            let mut values = key_values(&self.keys, file)?;
            if is_filtered {
                values = values.into_iter().map(filter::viewed_value).collect();
            }
            let part = PartitionedFile::new_from_meta(file.object.clone());
            parts.push(part.with_partition_values(values));
        }
        let threads = state.config().target_partitions().max(1);
        let source = Arc::new(self.source(state, &files, filters)?);
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
            .with_file_groups(FileGroup::new(parts).split_files(threads))
            .with_statistics(self.counted(&files))
            .with_projection_indices(Some(read))?
            .with_limit(limit.filter(|_| !is_filtered))
            .build();
        // As nanoseconds, INT96 timestamps outside the years 1677 to 2262 would wrap around.
        let format =
            ParquetFormat::new().with_options(options).with_coerce_int96(Some("us".to_owned()));
        let scan = format.create_physical_plan(state, config).await?;
        // The optimiser splits a large file only for work above it, and sees none past a barrier.
        let split = match limit {
            Some(_) => None,
            None => scan.repartitioned(threads, state.config_options())?,
        };
        filter::applied(split.unwrap_or(scan), filters, &wanted, state)
    }
}

fn key_values(keys: &[(String, Type)], file: &DataFile) -> Result<Vec<ScalarValue>, TableError> {
    let mut values = Vec::new();
    for (name, ty) in keys {
        let fail = |problem: String| TableError::column(&file.path, name, problem);
        let mut folders = file.keys.iter().filter(|(key, _)| key == name);
        let (Some((_, text)), None) = (folders.next(), folders.next()) else {
            return Err(fail(format!("the file must be under one `{name}=...` folder; move it")));
        };
        // One name cannot show its convention, so it must be plain or read the same under both.
        let read = |day_first| cell::read(text, ty, &Spelling { day_first, ..Spelling::default() });
        let value = read(false).map_err(fail)?;
        let is_ambiguous = read(true).is_ok_and(|other| other.compare(&value).is_ne());
        if is_ambiguous || (ty.is_number() && text.contains(',')) {
            let problem = "the folder's name can be read in two ways; \
                           write dates as YYYY-MM-DD and numbers without commas";
            return Err(fail(problem.to_owned()));
        }
        let unfit = || fail(format!("the folder's name does not fit {ty}; rename it"));
        values.push(value.to_scalar(ty).map_err(|_| unfit())?);
    }
    Ok(values)
}
