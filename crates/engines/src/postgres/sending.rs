//! Chooses the form in which a query goes to PostgreSQL: as it was written, prepared, or fenced.

use pactgate_sql::error::{SqlError, SqlState};

use super::connection::Connection;
use super::errors::{ServerError, connection_lost};
use super::exchange::{Reply, Request, Text, exchange};
use super::{Postgres, session};
use crate::engine::{Failure, Output, Query};

/// Behind a pooler, the query that gives a transaction the client's settings.
pub(super) fn preamble(
    engine: &Postgres,
    connection: &Connection,
    query: Query<'_>,
) -> Option<String> {
    (!connection.is_direct)
        .then(|| session::preamble(Some(query.time_zone), query.style, &engine.search_path.load()))
}

/// The query as it was written. If it recurs and `may_retry`, also the form in which it is
/// prepared though its client did not ask for that.
pub(super) fn forms<'a>(
    connection: &mut Connection,
    query: Query<'a>,
    preamble: Option<&'a str>,
    may_retry: bool,
) -> Result<(Text<'a>, Option<Text<'a>>), SqlError> {
    let governed = query.governed;
    // What the catalog and the session fill in can be large, and differs from run to run.
    let may_keep = connection.is_direct && query.host.is_none() && !governed.has_relative_time();
    // The client encodes its parameters as it was told, whatever the table has become.
    let types = query.promised.map_or(query.parameter_types, |shape| &shape.parameters);
    let sql = governed
        .sql()
        .ok_or_else(|| SqlError::internal("the query was governed for another engine"))?;
    let written = Text { sql, types, keys: &[], kept: query.reused && may_keep, preamble };
    let prepared = governed.parameterised().map_or(Text { kept: true, ..written }, |lifted| Text {
        sql: &lifted.sql,
        types: &lifted.types,
        keys: &lifted.values,
        kept: true,
        preamble: written.preamble,
    });
    let recurs = may_keep
        && may_retry
        && !query.reused
        && query.parameter_types.is_empty()
        && connection.statements.recurs(prepared.sql);
    Ok((written, recurs.then_some(prepared)))
}

/// Runs a command of the proxy's own.
pub(super) async fn housekeep(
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

/// Makes a request. If a view turns out to have changed before the client has been given a row, the
/// query is sent again with its views fenced.
pub(super) async fn send(
    engine: &Postgres,
    connection: &mut Connection,
    in_transaction: bool,
    query: Query<'_>,
    request: Request<'_>,
    out: &mut Output<'_>,
) -> Result<Reply, Failure> {
    let sealed = query.governed.sealed().filter(|_| matches!(request, Request::Open(..)));
    // Finding the change is an error, which must not abort the client's transaction.
    let has_savepoint = in_transaction && sealed.is_some();
    if has_savepoint {
        housekeep(connection, "SAVEPOINT unsealed", out).await?;
    }
    let mut reply = send_as_is(engine, connection, in_transaction, query, request, out).await?;
    reply.error.iter().for_each(|error| engine.note(error));
    let has_changed = reply.error.as_ref().is_some_and(ServerError::is_of_changed_view);
    if let Some(governed) = sealed.filter(|_| has_changed && out.rows == 0) {
        if has_savepoint {
            housekeep(connection, "ROLLBACK TO unsealed", out).await?;
        }
        let query = Query { governed, ..query };
        let sending = send_as_is(engine, connection, in_transaction, query, request, out);
        reply = Box::pin(sending).await?;
        reply.error.iter_mut().for_each(ServerError::distrust_position);
    }
    if has_savepoint && reply.error.is_none() {
        housekeep(connection, "RELEASE unsealed", out).await?;
    }
    Ok(reply)
}

/// A query that recurs is prepared. If the engine does not take it so, it is sent as it was
/// written, and so gets the reply that it always would.
async fn send_as_is(
    engine: &Postgres,
    connection: &mut Connection,
    in_transaction: bool,
    query: Query<'_>,
    request: Request<'_>,
    out: &mut Output<'_>,
) -> Result<Reply, Failure> {
    let preamble = preamble(engine, connection, query);
    // A failed attempt would abort a transaction.
    let may_retry = !in_transaction && matches!(request, Request::Open(..));
    let (written, unasked) = forms(connection, query, preamble.as_deref(), may_retry)?;
    if let Some(prepared) = unasked {
        let mut reply = exchange(connection, query, (prepared, request), out).await?;
        let canceled = |error: &ServerError| error.state == SqlState::QUERY_CANCELED;
        if reply.bound || reply.error.as_ref().is_some_and(canceled) {
            reply.error.iter_mut().for_each(ServerError::distrust_position);
            return Ok(reply);
        }
    }
    let reply = exchange(connection, query, (written, request), out).await?;
    // The statement may have been prepared for somebody else, before its columns changed.
    if written.kept
        && !reply.bound
        && !in_transaction
        && reply.error.as_ref().is_some_and(|error| error.state == SqlState::FEATURE_NOT_SUPPORTED)
    {
        return exchange(connection, query, (written, request), out).await;
    }
    Ok(reply)
}
