//! DataFusion in this process, over the Iceberg, Parquet and CSV tables of one folder.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt, stream};
use pactgate_contract::listing::Listing;
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_engines::EngineError;
use pactgate_engines::batches::{BatchLink, Batches, Runner};
use pactgate_engines::connect::Connected;
use pactgate_engines::engine::history::History;
use pactgate_engines::engine::{
    Claim, Current, Engine, EngineSchema, Inspect, Link, Query, RawRead, Sink, Steady,
};
use pactgate_engines::options::CsvOptions;
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::{Dialect, Execution, Held, Inputs, Planned, Sources};

use crate::source::{TableError, Versions};

/// The open tables, by name. Each snapshot is a [`Table`] of its own, and so is the unpinned one.
type Providers = HashMap<String, Vec<Opened>>;

#[derive(Clone)]
struct Opened {
    table: Arc<Table>,
    provider: Arc<dyn TableProvider>,
    /// The folder of an Iceberg table.
    iceberg: Option<PathBuf>,
}

pub(crate) struct Embedded {
    folder: PathBuf,
    csv: CsvOptions,
    state: SessionState,
    providers: ArcSwap<Providers>,
}

/// The engine over the tables in `folder`.
pub fn open(
    folder: &Path,
    memory_limit: usize,
    csv: &CsvOptions,
) -> Result<Connected, EngineError> {
    crate::tasks::inherit_owners()?;
    let state = crate::state::state(memory_limit);
    Ok(Connected::to(Arc::new(Embedded {
        folder: folder.to_owned(),
        csv: csv.clone(),
        state: state.map_err(|error| EngineError::Internal(error.to_string()))?,
        providers: ArcSwap::default(),
    })))
}

impl From<TableError> for EngineError {
    fn from(error: TableError) -> Self {
        Self::TableFiles(error.to_string())
    }
}

/// The Iceberg metadata that a statement or a transaction is held to.
fn versions_of(current: &Current) -> Option<Arc<Versions>> {
    current.versions.clone()?.downcast().ok()
}

impl Embedded {
    async fn open(&self, request: &TableRequest) -> Result<Opened, EngineError> {
        let columns = request.columns.iter().cloned().zip(request.dates.iter().cloned());
        let wanted: Vec<_> = columns
            .map(|((name, declared), dates)| crate::source::Wanted { name, declared, dates })
            .collect();
        let pin = request.pin.as_ref();
        let opened =
            crate::source::open(&self.folder, &request.name, &wanted, pin, &self.csv).await?;
        let opened = opened.ok_or_else(|| self.lacks(&request.name))?;
        let shapes = opened.shapes;
        let column = |(name, ty): (String, _)| TableColumn {
            shape: shapes.get(&name).cloned(),
            ..TableColumn::new(&name, ty)
        };
        let columns = opened.columns.into_iter().map(column).collect();
        let mut table = Table::new(&request.schema, &opened.name, columns);
        table.snapshot = opened.snapshot;
        Ok(Opened { table: Arc::new(table), provider: opened.provider, iceberg: opened.iceberg })
    }

    fn opened(&self, table: &Table) -> Result<Opened, SqlError> {
        let providers = self.providers.load();
        let found =
            providers.get(&table.name).into_iter().flatten().find(|known| *known.table == *table);
        let gone =
            || SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, "a dataset is unavailable");
        found.cloned().ok_or_else(gone)
    }

    fn lacks(&self, name: &str) -> EngineError {
        let folder = self.folder.display();
        EngineError::MissingTable(format!("{folder} has no {name}.parquet, {name}.csv or {name}/"))
    }
}

#[async_trait]
impl Engine for Embedded {
    async fn survey(
        &self,
        requests: &[TableRequest],
        _: &HashSet<String>,
        allow_functions: &[String],
    ) -> Result<EngineSchema, EngineError> {
        if !allow_functions.is_empty() {
            return Err(EngineError::options(
                "the embedded engine has no functions for allow_functions to add",
            ));
        }
        if !self.folder.is_dir() {
            let problem = format!("`path` {} is not a folder", self.folder.display());
            return Err(EngineError::options(problem));
        }
        // Queries that were governed before this survey may still need the tables as they were.
        let mut providers = Providers::clone(&self.providers.load());
        let mut tables = HashMap::new();
        for request in requests {
            let opened = self.open(request).await;
            if let Ok(opened @ Opened { table, .. }) = &opened {
                let versions = providers.entry(table.name.clone()).or_default();
                versions.retain(|known| known.table != *table);
                versions.push(opened.clone());
            }
            let table = opened.map(|opened| opened.table).map_err(|error| error.to_string());
            tables.insert(request.clone(), table);
        }
        self.providers.store(Arc::new(providers));
        Ok(EngineSchema::following_postgres(Dialect::Embedded, tables))
    }

    async fn current(
        &self,
        tables: Vec<Arc<Table>>,
        _: Claim<'_>,
        steady: Steady<'_>,
    ) -> Result<Current, SqlError> {
        let earlier = if let Steady::Transaction(earlier) = steady { Some(earlier) } else { None };
        let mut versions =
            earlier.and_then(versions_of).map(Arc::unwrap_or_clone).unwrap_or_default();
        let mut current = Current::default();
        for table in tables {
            if let Some(folder) = self.opened(&table)?.iceberg {
                let snapshot = versions.hold(folder).await;
                let held = Held {
                    table: Arc::clone(&table),
                    snapshot: snapshot.unwrap_or(0),
                    is_past: false,
                };
                current.held.push(held);
                match snapshot {
                    Some(snapshot) => current.snapshots.push((table, snapshot)),
                    None => current.stamps.push((table, 0)),
                }
            } else if earlier.is_some() {
                let stamp = crate::source::stamp(&self.folder, &table.name).await;
                current.stamps.extend(stamp.map(|stamp| (table, stamp)));
            }
        }
        current.versions = Some(Arc::new(versions));
        Ok(current)
    }

    /// Only Iceberg has one: a file can be rewritten with its size and its time unchanged.
    async fn version(
        &self,
        inputs: &Inputs,
        current: Option<&Current>,
        _: Claim<'_>,
    ) -> Result<Option<String>, SqlError> {
        let mut versions =
            current.and_then(versions_of).map(Arc::unwrap_or_clone).unwrap_or_default();
        let mut whole = String::new();
        for table in &inputs.tables {
            let folder = self.opened(table).ok().and_then(|opened| opened.iceberg);
            let Some(folder) = folder else { return Ok(None) };
            let Some(version) = versions.identify(folder).await else { return Ok(None) };
            whole += &version;
        }
        Ok(Some(whole))
    }

    fn link(self: Arc<Self>) -> Box<dyn Link> {
        Box::new(BatchLink::new(self))
    }
}

impl Runner for Embedded {
    fn run(
        &self,
        planned: &Planned,
        execution: &Execution<'_>,
        query: Query<'_>,
    ) -> Result<Batches, SqlError> {
        let (plan, types) = planned.plan(execution, self)?;
        let mut state = self.state.clone();
        if let Some(versions) = query.current.and_then(versions_of) {
            state.config_mut().set_extension(versions);
        }
        let started = async move {
            execute_stream(state.create_physical_plan(&plan).await?, state.task_ctx())
        };
        Ok(Batches { types, stream: stream::once(started).try_flatten().err_into().boxed() })
    }
}

impl Sources for Embedded {
    fn table(&self, table: &Table) -> Result<Arc<dyn TableSource>, SqlError> {
        Ok(provider_as_source(self.opened(table)?.provider))
    }

    fn view(&self, view: LogicalPlan, sealed: bool) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(crate::barrier::GovernedTable::new(view, sealed)))
    }

    fn shared(&self, plan: LogicalPlan, schema: SchemaRef) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(crate::shared::SharedRows::new(None, plan, schema)))
    }

    fn gated(
        &self,
        gate: LogicalPlan,
        plan: LogicalPlan,
        schema: SchemaRef,
    ) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(crate::shared::SharedRows::new(Some(gate), plan, schema)))
    }

    fn rows(&self, rows: RecordBatch) -> Result<Arc<dyn TableSource>, SqlError> {
        Ok(provider_as_source(Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?)))
    }

    fn round(&self, name: &str, schema: SchemaRef) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(CteWorkTable::new(name, schema)))
    }
}

#[async_trait]
impl Inspect for Embedded {
    async fn history(&self, table: &TableRequest) -> Result<History, EngineError> {
        let history = crate::source::history(&self.folder, &table.name).await?;
        history.ok_or_else(|| self.lacks(&table.name))
    }

    async fn list(&self, _: Option<&str>, _: &str) -> Result<Vec<Listing>, EngineError> {
        let names = crate::source::names(&self.folder)?;
        Ok(names.into_iter().map(Listing::from).collect())
    }

    async fn read_raw(&self, read: RawRead<'_>, sink: Sink<'_>) -> Result<(), EngineError> {
        let failed = |error: SqlError| EngineError::Withheld(error.state);
        let provider = self.opened(read.table).map_err(failed)?.provider;
        crate::raw::read(provider.as_ref(), &self.state, read, sink).await.map_err(failed)
    }
}
