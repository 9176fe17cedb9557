//! Plans a scan of the files that a table has at this moment.
//!
//! DataFusion's `ListingTable` would read a deleted file as an empty table, a dropped column as
//! NULL and a retyped one through a cast. This provider checks the files first, and then builds
//! the same Parquet scan. The physical optimizer pushes filters into it, which prunes row groups.

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::object_store::ObjectStoreUrl;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use pactgate_sql::value::Type;

use super::columns::ParquetColumn;
use super::files::{self, DataFile};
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
}

#[async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.schema.table_schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let files = self.list().await?;
        for (index, column) in self.columns.iter().enumerate() {
            if projection.is_none_or(|projection| projection.contains(&index)) {
                column.check(&self.root, &files)?;
            }
        }
        let mut parts = Vec::new();
        let mut rows = 0_usize;
        for file in files.iter() {
            let part = PartitionedFile::new_from_meta(file.object.clone());
            parts.push(part.with_partition_values(key_values(&self.keys, file)?));
            rows = rows.saturating_add(file.rows);
        }
        let groups = FileGroup::new(parts).split_files(state.config().target_partitions().max(1));
        // Enough to order joins by, and never the answer to a query.
        let mut statistics = Statistics::new_unknown(self.schema.table_schema());
        statistics.num_rows = Precision::Inexact(rows);
        // As nanoseconds, INT96 timestamps outside the years 1677 to 2262 would wrap around.
        let format = ParquetFormat::new().with_coerce_int96(Some("us".to_owned()));
        let source = format.file_source(self.schema.clone());
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
            .with_file_groups(groups)
            .with_statistics(statistics)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit)
            .build();
        format.create_physical_plan(state, config).await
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
