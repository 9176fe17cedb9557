//! Runs one client's queries on an engine that gives Arrow batches. Each query is a task that hands
//! over encoded rows no faster than they are taken.
//!
//! The tasks run on the `workers`, where they `encode` the rows.

mod encode;
mod workers;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::stop::Stop;
use pactgate_sql::value::catalog_types::type_of_oid;
use pactgate_sql::value::{Conventions, Type, Zone};
use policy_compiler::arrow::array::RecordBatch;
use policy_compiler::{Execution, Planned};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::engine::budget::Charge;
use crate::engine::{Arguments, Cursor, Description, Failure, Link, Output, Progress, Query};
use crate::net::wire::Column;
use encode::Rows;
pub use workers::Owner;

/// A cursor holds the batch that it is sending, one that waits, and one that is being made.
const BATCHES_HELD: usize = 3;

pub trait Runner: Send + Sync {
    fn run(
        &self,
        planned: &Planned,
        execution: &Execution<'_>,
        query: Query<'_>,
    ) -> Result<Batches, SqlError>;
}

pub struct Batches {
    pub types: Vec<Type>,
    /// The query starts when this is first polled, and stops when it is dropped.
    pub stream: BoxStream<'static, Result<RecordBatch, SqlError>>,
}

pub struct BatchLink {
    engine: Arc<dyn Runner>,
    suspended: HashMap<u64, (Running, Charge)>,
}

struct Running {
    /// `Ok(None)` ends the rows. A task that stops without saying so has failed.
    batches: mpsc::Receiver<Result<Option<Rows>, SqlError>>,
    batch: Rows,
    sent: usize,
    /// Stops the query when it is dropped.
    _task: JoinSet<()>,
}

fn planned<'a>(query: Query<'a>) -> Result<&'a Planned, SqlError> {
    query
        .governed
        .planned()
        .ok_or_else(|| SqlError::internal("the query was governed for another engine"))
}

/// The OIDs of a query's parameters. A driver expects to be told the very types that it declared.
fn parameter_types(query: Query<'_>) -> Result<Vec<u32>, SqlError> {
    let oid =
        |(ty, declared): (&Type, &u32)| type_of_oid(*declared).map_or(ty.oid(), |_| *declared);
    Ok(planned(query)?.parameters().iter().zip(query.parameter_types).map(oid).collect())
}

fn columns(query: Query<'_>, formats: &[i16]) -> Result<Vec<Column>, SqlError> {
    encode::columns(planned(query)?, formats).map(|columns| query.identified(columns))
}

impl BatchLink {
    pub fn new(engine: Arc<dyn Runner>) -> Self {
        Self { engine, suspended: HashMap::new() }
    }

    fn start(
        &self,
        query: Query<'_>,
        arguments: &Arguments,
        stop: &Stop,
    ) -> Result<Running, SqlError> {
        let zone = Zone::parse_setting(query.time_zone)?;
        let conventions = Conventions { zone, style: query.style };
        let columns = columns(query, &arguments.result_formats)?;
        let binary: Vec<bool> = columns.iter().map(|column| column.format_code == 1).collect();
        let parameters =
            encode::parameters(planned(query)?, &parameter_types(query)?, arguments, conventions)?;
        let mut execution = Execution::new(query.user, query.transaction.started, rand::random());
        execution.rule_clock = chrono::Utc::now();
        execution.held = query.current.map_or(&[], |current| &current.held);
        execution.zone = zone;
        execution.style = query.style;
        execution.binary = &binary;
        execution.parameters = &parameters;
        execution.host = query.host.cloned();
        let Batches { types, mut stream } = crate::threads::aside(query.user, stop, || {
            self.engine.run(planned(query)?, &execution, query)
        })?;
        let (sender, batches) = mpsc::channel(1);
        let reader = sender.downgrade();
        let is_abandoned = Stop::when(move || {
            let is_read = reader.upgrade().is_some_and(|sender| !sender.is_closed());
            (!is_read).then(|| SqlError::new(SqlState::QUERY_CANCELED, "the query was stopped"))
        });
        let task = workers::spawn(query.user, is_abandoned, async move {
            let produce = async {
                while let Some(batch) = stream.try_next().await? {
                    let rows = encode::rows(&batch, &types, &columns, conventions)?;
                    let _ = sender.send(Ok(Some(rows))).await;
                }
                Ok(None)
            };
            let _ = sender.send(produce.await).await;
        })?;
        Ok(Running { batches, batch: Rows::default(), sent: 0, _task: task })
    }

    async fn send(
        &mut self,
        query: Query<'_>,
        mut running: Running,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        let mut wanted = if cursor.limit == 0 {
            usize::MAX
        } else {
            usize::try_from(cursor.limit).unwrap_or(usize::MAX)
        };
        while wanted > 0 {
            let Running { batch, sent, .. } = &mut running;
            let count = wanted.min(batch.ends.len() - *sent);
            if count == 0 {
                let next = out.wait(running.batches.recv()).await?;
                let failed = || {
                    SqlError::internal("the query failed unexpectedly")
                        .with_hint("The proxy's log has the details.")
                };
                let Some(batch) = next.ok_or_else(failed)?? else {
                    return Ok(Progress::Finished);
                };
                running.batch = batch;
                running.sent = 0;
                continue;
            }
            let rows = batch.range(*sent, count);
            out.data(
                rows.ok_or_else(|| SqlError::internal("a batch has lost rows"))?,
                count as u64,
            );
            *sent += count;
            wanted -= count;
        }
        let charge = query.account.charge(BATCHES_HELD * running.batch.bytes.len())?;
        self.suspended.insert(cursor.id, (running, charge));
        Ok(Progress::Suspended)
    }
}

#[async_trait]
impl Link for BatchLink {
    async fn describe(
        &mut self,
        query: Query<'_>,
        _: &mut Output<'_>,
    ) -> Result<Description, Failure> {
        Ok(Description { parameters: parameter_types(query)?, columns: columns(query, &[])? })
    }

    async fn open(
        &mut self,
        query: Query<'_>,
        arguments: &Arguments,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        let running = self.start(query, arguments, &out.stop())?;
        out.columns(columns(query, &arguments.result_formats)?)?;
        self.send(query, running, cursor, out).await
    }

    async fn resume(
        &mut self,
        query: Query<'_>,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        let failed = || SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, "the cursor has failed");
        let running = self.suspended.remove(&cursor.id).ok_or_else(failed)?.0;
        self.send(query, running, cursor, out).await
    }

    fn close(&mut self, cursor: u64) {
        self.suspended.remove(&cursor);
    }

    fn is_holding(&self) -> bool {
        !self.suspended.is_empty()
    }

    async fn unwind(&mut self, _savepoints: usize, _undo: bool) -> Result<(), SqlError> {
        Ok(())
    }

    async fn end(&mut self) {
        self.suspended.clear();
    }
}
