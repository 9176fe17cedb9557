//! Runs one client's queries on pooled connections, which it gives the client's settings and
//! transaction.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Isolation, has_relative_time};
use pactgate_sql::value::Zone;
use policy_compiler::{Execution, Governed};
use tokio::time::Instant;

use super::batch::Batch;
use super::connection::{self, Connection};
use super::errors::connection_lost;
use super::exchange::{Reply, Request, portal};
use super::pool::Lease;
use super::sending::{housekeep, send};
use super::{Postgres, session};
use crate::engine::queue::Claim;
use crate::engine::{
    Arguments, Cursor, Description, Failure, Link, Output, Progress, Query, Transaction, format_of,
};

/// How long the engine gets to stop a query or end a transaction before its connection is dropped.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The most columns that a result of PostgreSQL's can have.
const MAX_COLUMNS: usize = 1664;

pub(super) struct PostgresLink {
    engine: Arc<Postgres>,
    lease: Option<Lease>,
    /// Set while the engine has a transaction open: the number of its savepoints.
    savepoints: Option<usize>,
    /// Whether settings were changed in that transaction, so that a rollback undoes them.
    unsettled: bool,
    /// The queries that were sent before they were opened, or why the first of them fails.
    batch: Option<Result<Box<Batch>, Failure>>,
    /// When the first of those must end. Its wait for a connection counts.
    first_deadline: Option<Instant>,
}

/// Whether a query needs its client's transaction on the engine. Under `READ COMMITTED`, statements
/// share only cursors and the time at which their transaction began. Without those, a client's open
/// transaction need not keep a connection.
fn needs_transaction(query: Query<'_>, request: &Request<'_>) -> bool {
    matches!(request, Request::Open(_, Cursor { id: 1.., .. }))
        || query.transaction.isolation != Isolation::ReadCommitted
        || query.governed.has_relative_time()
        || matches!(request, Request::Open(arguments, _)
            if arguments.values.iter().flatten().any(|value| has_relative_time(value)))
        || query.governed.asks_the_time()
}

/// The query with what the catalog and the session say filled in, for one execution.
fn with_session(
    query: Query<'_>,
    arguments: &Arguments,
    out: &Output<'_>,
) -> Result<Governed, SqlError> {
    let formats = &arguments.result_formats;
    let columns = if formats.len() == 1 { MAX_COLUMNS } else { formats.len() };
    let binary = Vec::from_iter((0..columns).map(|index| format_of(formats, index) == 1));
    let mut execution = Execution::new(query.user, query.transaction.started, rand::random());
    execution.zone = Zone::parse_setting(query.time_zone)?;
    execution.style = query.style;
    execution.binary = &binary;
    execution.host = query.host.cloned();
    crate::threads::aside(query.user, &out.stop(), || query.governed.with_session(&execution))
}

impl PostgresLink {
    pub fn new(engine: Arc<Postgres>) -> Self {
        Self {
            engine,
            lease: None,
            savepoints: None,
            unsettled: false,
            batch: None,
            first_deadline: None,
        }
    }

    /// Sends the first of these queries together, as far as they need no transaction.
    async fn begin_batch(
        &mut self,
        queries: &[(Query<'_>, &Arguments)],
        out: &mut Output<'_>,
    ) -> Result<Option<Box<Batch>>, Failure> {
        let is_free = |&&(query, arguments): &&(Query<'_>, &Arguments)| {
            !needs_transaction(query, &Request::Open(arguments, Cursor::default()))
        };
        let free = queries.get(..queries.iter().take_while(is_free).count());
        let (Some(queries @ [(first, _), _, ..]), None) = (free, self.savepoints) else {
            return Ok(None);
        };
        let mut lease = out.wait(self.engine.pool.lease(first.claim())).await??;
        let transaction = Transaction { lasting: false, ..first.transaction };
        match self.catch_up(&mut lease.connection, Query { transaction, ..*first }, out).await {
            Err(Failure::Statement(error)) if error == connection_lost() => return Ok(None),
            caught_up => caught_up?,
        }
        Ok(Batch::write(&self.engine, lease, queries, out.deadline())?.map(Box::new))
    }

    /// Makes a request. If its connection is lost before the client has been sent anything, it is
    /// tried once more.
    async fn request(
        &mut self,
        query: Query<'_>,
        request: Request<'_>,
        out: &mut Output<'_>,
    ) -> Result<Reply, Failure> {
        let filled = match request {
            Request::Open(arguments, _) if query.governed.needs_host() => {
                Some(with_session(query, arguments, out)?)
            }
            _ => None,
        };
        let query = Query { governed: filled.as_ref().unwrap_or(query.governed), ..query };
        let is_fresh = self.savepoints.is_none();
        let was_describing = out.describing;
        let outcome = self.attempt(query, request, out).await;
        let is_lost =
            matches!(&outcome, Err(Failure::Statement(error)) if *error == connection_lost());
        if is_lost && is_fresh && out.rows == 0 && out.describing == was_describing {
            self.lease = None;
            self.savepoints = None;
            self.engine.pool.forget_idle();
            return Box::pin(self.attempt(query, request, out)).await;
        }
        outcome
    }

    async fn attempt(
        &mut self,
        query: Query<'_>,
        request: Request<'_>,
        out: &mut Output<'_>,
    ) -> Result<Reply, Failure> {
        let lasting = query.transaction.lasting && needs_transaction(query, &request);
        let mut lease = match self.lease.take() {
            Some(lease) => lease,
            None if self.savepoints.is_some() => return Err(connection_lost().into()),
            None => out.wait(self.engine.pool.lease(Claim { lasting, ..query.claim() })).await??,
        };
        let connection = &mut lease.connection;
        let query = Query { transaction: Transaction { lasting, ..query.transaction }, ..query };
        self.catch_up(connection, query, out).await?;
        let in_transaction = self.savepoints.is_some();
        let relayed = send(&self.engine, connection, in_transaction, query, request, out).await;
        if connection.busy
            && self.savepoints.is_some()
            && matches!(&relayed, Err(Failure::Statement(error))
                if error.state == SqlState::QUERY_CANCELED || out.check_sink().is_err())
        {
            // The client may yet roll back to a savepoint, so this connection is worth keeping.
            Box::pin(connection::cancel(&self.engine.pool.address, connection.handle)).await;
            let _ = tokio::time::timeout(CLEANUP_TIMEOUT, drain(connection)).await;
        }
        match self.savepoints {
            Some(_) => self.lease = Some(lease).filter(|lease| !lease.connection.busy),
            None => lease.give_back(),
        }
        let mut reply = relayed?;
        reply.error.take().map_or(Ok(reply), |error| Err(error.for_client(query).into()))
    }

    /// Gives the connection the client's settings, transaction and savepoints.
    async fn catch_up(
        &mut self,
        connection: &mut Connection,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        let path = self.engine.search_path.load();
        connection.statements.forget_older(&path);
        let is_set = matches!(&connection.settings, Some((zone, style, known))
            if zone == query.time_zone && *style == query.style && *known == *path);
        if connection.is_direct && !is_set {
            let sql = session::commands(query.time_zone, query.style, &path);
            self.unsettled |= self.savepoints.is_some();
            self.savepoints_first(connection, query, out).await?;
            housekeep(connection, &sql, out).await?;
            connection.settings =
                Some((query.time_zone.to_owned(), query.style, Arc::clone(&path)));
        }
        if query.transaction.lasting && self.savepoints.is_none() {
            self.savepoints = Some(0);
            let Transaction { isolation, deferrable, .. } = query.transaction;
            let waits = if deferrable { "DEFERRABLE" } else { "NOT DEFERRABLE" };
            let sql = format!("BEGIN ISOLATION LEVEL {} READ ONLY {waits}", isolation.name());
            housekeep(connection, &sql, out).await?;
        }
        self.savepoints_first(connection, query, out).await
    }

    async fn savepoints_first(
        &mut self,
        connection: &mut Connection,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        let wanted = query.transaction.savepoints;
        if let Some(made) = self.savepoints.filter(|made| *made < wanted) {
            let sql: String =
                (made + 1..=wanted).map(|number| format!("SAVEPOINT p{number};")).collect();
            housekeep(connection, &sql, out).await?;
            self.savepoints = Some(wanted);
        }
        Ok(())
    }

    /// Runs a transaction command. A connection that does not take it is dropped.
    async fn control(&mut self, sql: &str) -> Option<Lease> {
        let mut lease = self.lease.take()?;
        tokio::time::timeout(CLEANUP_TIMEOUT, lease.connection.run(sql)).await.ok()?.ok()?.ok()?;
        if self.unsettled {
            lease.connection.settings = None;
        }
        Some(lease)
    }
}

async fn drain(connection: &mut Connection) -> io::Result<()> {
    while connection.wire.frame(connection::MAX_MESSAGE).await?.tag != b'Z' {}
    connection.busy = false;
    Ok(())
}

#[async_trait]
impl Link for PostgresLink {
    async fn describe(
        &mut self,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<Description, Failure> {
        Ok(self.request(query, Request::Describe, out).await?.description)
    }

    async fn open(
        &mut self,
        query: Query<'_>,
        arguments: &Arguments,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        out.end_by(self.first_deadline.take());
        if let Some(mut batch) = self.batch.take().transpose()? {
            let relayed = batch.relay(&self.engine.pool, query, arguments, out).await?;
            let rest = batch.rest();
            match relayed {
                // By itself it is sent again, with its views fenced.
                Some(Reply { error: Some(error), .. })
                    if error.is_of_changed_view() && out.rows == 0 => {}
                Some(Reply { error: Some(error), .. }) => {
                    self.engine.note(&error);
                    return Err(error.for_client(query).into());
                }
                Some(_) => {
                    self.batch = rest.map(Ok);
                    return Ok(Progress::Finished);
                }
                None => {}
            }
        }
        Ok(self.request(query, Request::Open(arguments, cursor), out).await?.progress())
    }

    async fn send_batch(&mut self, queries: &[(Query<'_>, &Arguments)], out: &mut Output<'_>) {
        self.first_deadline = out.deadline();
        self.batch = self.begin_batch(queries, out).await.transpose();
    }

    fn forget_batch(&mut self) {
        self.batch = None;
        self.first_deadline = None;
    }

    async fn resume(
        &mut self,
        query: Query<'_>,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        Ok(self.request(query, Request::Resume(cursor), out).await?.progress())
    }

    fn close(&mut self, id: u64) {
        if let Some(lease) = &mut self.lease {
            lease.connection.statements.closing.push((b'P', portal(Cursor { id, limit: 0 })));
        }
    }

    fn is_holding(&self) -> bool {
        self.lease.is_some()
    }

    async fn unwind(&mut self, savepoints: usize, undo: bool) -> Result<(), SqlError> {
        let sql = match self.savepoints {
            Some(made) if undo && made >= savepoints => format!("ROLLBACK TO p{savepoints}"),
            Some(made) if made > savepoints => format!("RELEASE p{}", savepoints + 1),
            _ => return Ok(()),
        };
        self.savepoints = Some(savepoints);
        self.lease = Some(self.control(&sql).await.ok_or_else(connection_lost)?);
        Ok(())
    }

    async fn end(&mut self) {
        if self.savepoints.take().is_some()
            && let Some(mut lease) = self.control("ROLLBACK").await
        {
            lease.connection.statements.closing.retain(|(kind, _)| *kind != b'P');
            lease.give_back();
        }
        self.unsettled = false;
    }
}
