//! Runs one client's queries on pooled connections, and relays the replies.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use pgwire::messages::data::{ParameterDescription, RowDescription};
use policy_compiler::sql::{Isolation, names_a_moment, quote_literal};
use policy_compiler::{SqlError, SqlState};
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;

use super::Postgres;
use super::connection::{self, Connection};
use super::errors::{EngineError, connection_lost};
use super::pool::Lease;
use crate::engine::{
    Arguments, Cursor, Description, Failure, Link, Output, Progress, Query, Transaction,
};

/// How long the engine gets to stop a query or end a transaction before its connection is dropped.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct PostgresLink {
    engine: Arc<Postgres>,
    lease: Option<Lease>,
    /// Set while the engine has a transaction open: the number of its savepoints.
    savepoints: Option<usize>,
    /// Whether settings were changed in that transaction, so that a rollback undoes them.
    unsettled: bool,
}

enum Request<'a> {
    Describe,
    Open(&'a Arguments, Cursor),
    Resume(Cursor),
}

#[derive(Default)]
struct Reply {
    description: Description,
    /// Whether it describes a statement rather than runs one.
    parameters_seen: bool,
    suspended: bool,
    /// Whether the engine accepted the statement and its parameters.
    bound: bool,
    error: Option<EngineError>,
}

fn portal(cursor: Cursor) -> String {
    if cursor.id == 0 { String::new() } else { format!("c{}", cursor.id) }
}

/// Under `READ COMMITTED`, statements share only cursors and the time at which their transaction
/// began. Without those, a client's open transaction need not keep a connection.
fn needs_transaction(query: Query<'_>, request: &Request<'_>) -> bool {
    const CLOCK: [&str; 6] = ["now", "current_", "localtime", "_timestamp", "age\"(", "age("];
    let asks_the_time = || {
        let sql = query.governed.sql().unwrap_or_default().to_ascii_lowercase();
        CLOCK.iter().any(|word| sql.contains(word))
    };
    matches!(request, Request::Open(_, Cursor { id: 1.., .. }))
        || query.transaction.isolation != Isolation::ReadCommitted
        || query.governed.names_a_moment()
        || matches!(request, Request::Open(arguments, _)
            if arguments.values.iter().flatten().any(|value| names_a_moment(value)))
        || asks_the_time()
}

impl PostgresLink {
    pub fn new(engine: Arc<Postgres>) -> Self {
        Self { engine, lease: None, savepoints: None, unsettled: false }
    }

    async fn request(
        &mut self,
        query: Query<'_>,
        request: Request<'_>,
        out: &mut Output<'_>,
    ) -> Result<Reply, Failure> {
        let mut lease = match self.lease.take() {
            Some(lease) => lease,
            None if self.savepoints.is_some() => return Err(connection_lost().into()),
            None => out.wait(self.engine.pool.lease(query.patience)).await??,
        };
        let connection = &mut lease.connection;
        let lasting = query.transaction.lasting && needs_transaction(query, &request);
        let transaction = Transaction { lasting, ..query.transaction };
        let reused = query.reused && !query.governed.names_a_moment();
        let query = Query { transaction, reused, ..query };
        self.catch_up(connection, query, out).await?;
        write(connection, query, &request, out.describing).map_err(|_| {
            SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the query is too large")
        })?;
        connection.busy = true;
        out.wait(connection.wire.flush()).await?.map_err(|_| connection_lost())?;
        let mut reply = Reply::default();
        let relayed = relay(connection, query, &mut reply, out).await;
        if connection.busy
            && self.savepoints.is_some()
            && matches!(&relayed, Err(Failure::Statement(e)) if e.state == SqlState::QUERY_CANCELED)
        {
            // The client may yet roll back to a savepoint, so this connection is worth keeping.
            connection::cancel(&self.engine.pool.address, connection.key).await;
            let _ = tokio::time::timeout(PATIENCE, drain(connection)).await;
        }
        if query.reused && !reply.bound && !matches!(request, Request::Resume(_)) {
            connection.statements.forget(query.governed.sql().unwrap_or_default());
        }
        match self.savepoints {
            Some(_) => self.lease = Some(lease).filter(|lease| !lease.connection.busy),
            None => lease.give_back(),
        }
        relayed?;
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
        if !matches!(&connection.settings, Some((zone, known)) if zone == query.time_zone && Arc::ptr_eq(known, &path))
        {
            let sql = format!(
                "SET TimeZone TO {}; SET search_path TO {}",
                quote_literal(query.time_zone),
                **path
            );
            self.unsettled |= self.savepoints.is_some();
            self.savepoints_first(connection, query, out).await?;
            housekeep(connection, &sql, out).await?;
            connection.settings = Some((query.time_zone.to_owned(), Arc::clone(&path)));
        }
        if query.transaction.lasting && self.savepoints.is_none() {
            self.savepoints = Some(0);
            let sql =
                format!("BEGIN ISOLATION LEVEL {} READ ONLY", query.transaction.isolation.name());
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
        tokio::time::timeout(PATIENCE, lease.connection.run(sql)).await.ok()?.ok()?.ok()?;
        if self.unsettled {
            lease.connection.settings = None;
        }
        Some(lease)
    }
}

async fn housekeep(
    connection: &mut Connection,
    sql: &str,
    out: &mut Output<'_>,
) -> Result<(), Failure> {
    match out.wait(connection.run(sql)).await? {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) if !error.fatal => Err(SqlError::new(error.state, error.message).into()),
        _ => Err(connection_lost().into()),
    }
}

fn write(
    connection: &mut Connection,
    query: Query<'_>,
    request: &Request<'_>,
    describing: bool,
) -> io::Result<()> {
    let sql = query.governed.sql().ok_or(io::ErrorKind::InvalidInput)?;
    let Connection { wire, statements, .. } = connection;
    let out = &mut wire.output;
    if let Request::Open(arguments, Cursor { id: 0, limit: 0 }) = request
        && !query.reused
        && query.parameter_types.is_empty()
        && arguments.result_formats.iter().all(|format| *format == 0)
    {
        return frontend::query(sql, out);
    }
    let (name, known) = match request {
        Request::Resume(_) => (String::new(), true),
        _ if query.reused => statements.name(sql, query.parameter_types, query.time_zone),
        _ => (String::new(), false),
    };
    statements.closing.drain(..).try_for_each(|(kind, name)| frontend::close(kind, &name, out))?;
    if !known {
        frontend::parse(&name, sql, query.parameter_types.iter().copied(), out)?;
    }
    match request {
        Request::Describe => frontend::describe(b'S', &name, out)?,
        Request::Open(Arguments { values, value_formats, result_formats }, cursor) => {
            let value = |value: &Option<bytes::Bytes>, out: &mut BytesMut| {
                out.extend_from_slice(value.as_deref().unwrap_or_default());
                Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
            };
            frontend::bind(
                &portal(*cursor),
                &name,
                value_formats.iter().copied(),
                values,
                value,
                result_formats.iter().copied(),
                out,
            )
            .map_err(|_| io::ErrorKind::InvalidInput)?;
            if describing {
                frontend::describe(b'P', &portal(*cursor), out)?;
            }
        }
        Request::Resume(_) => {}
    }
    if let Request::Open(_, cursor) | Request::Resume(cursor) = request {
        frontend::execute(&portal(*cursor), i32::try_from(cursor.limit).unwrap_or(i32::MAX), out)?;
    }
    frontend::sync(out);
    Ok(())
}

/// Reads one whole reply. The engine's notices are dropped: a view's functions may raise them for hidden rows.
async fn relay(
    connection: &mut Connection,
    query: Query<'_>,
    reply: &mut Reply,
    out: &mut Output<'_>,
) -> Result<(), Failure> {
    let wire = &mut connection.wire;
    loop {
        wire.take_run(b'D', |rows, count| out.data(rows, count));
        let Some(frame) = wire.take().map_err(|_| connection_lost())? else {
            out.wait(wire.fill()).await?.map_err(|_| connection_lost())?;
            continue;
        };
        match frame.tag {
            b't' => {
                reply.description.parameters = frame.decode::<ParameterDescription>()?.types;
                reply.parameters_seen = true;
            }
            b'T' if out.describing || reply.parameters_seen => {
                let columns = query.identified(frame.decode::<RowDescription>()?.fields);
                reply.bound = true;
                if reply.parameters_seen {
                    reply.description.columns = columns;
                } else {
                    out.columns(columns);
                }
            }
            b'T' | b'2' => reply.bound = true,
            b's' => reply.suspended = true,
            b'E' => reply.error = Some(EngineError::read(&frame.body)).filter(|error| !error.fatal),
            b'Z' => break,
            _ => {}
        }
    }
    connection.busy = false;
    Ok(())
}

async fn drain(connection: &mut Connection) -> io::Result<()> {
    while connection.wire.frame(connection::MAX_MESSAGE).await?.tag != b'Z' {}
    connection.busy = false;
    Ok(())
}

impl Reply {
    fn progress(&self) -> Progress {
        if self.suspended { Progress::Suspended } else { Progress::Finished }
    }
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
        Ok(self.request(query, Request::Open(arguments, cursor), out).await?.progress())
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
