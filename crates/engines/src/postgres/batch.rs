//! Several queries in one round trip, whose replies are relayed one at a time.
//!
//! A batch only saves time. Whenever it is in doubt it is given up, and each query that is left
//! is sent by itself, to get the reply that it always would.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use pactgate_sql::error::SqlState;
use postgres_protocol::message::frontend;

use super::Postgres;
use super::errors::connection_lost;
use super::exchange::{Expected, Reply, Request, relay, write};
use super::pool::Lease;
use super::sending::{forms, preamble};
use super::statements::Columns;
use crate::engine::{Arguments, Cursor, Failure, Output, Query};
use crate::net::wire::Wire;

/// How long the reply may take. PostgreSQL holds back each query's rows while it runs the next, so
/// there is no telling which of them is slow, and so which one a timeout or a cancel is for.
const PATIENCE: Duration = Duration::from_secs(1);

/// How much of the reply is gathered before any is relayed.
const GATHERED_BYTES: usize = 64 << 10;

/// Dropping it stops the queries that are left.
pub(super) struct Batch {
    lease: Lease,
    unanswered: VecDeque<Sent>,
}

struct Sent {
    columns: Option<Columns>,
    has_preamble: bool,
    /// Whether it went in another form than the one that its errors' positions count in.
    is_unasked: bool,
}

async fn gather(wire: &mut Wire) -> io::Result<()> {
    while wire.buffered() < GATHERED_BYTES && !wire.has_frame(b'Z') {
        wire.flush_and_fill().await?;
    }
    Ok(())
}

impl Batch {
    /// Sends the first of these queries, as far as they need nothing to be prepared: PostgreSQL
    /// would skip that after an error.
    pub async fn send(
        engine: &Postgres,
        mut lease: Lease,
        queries: &[(Query<'_>, &Arguments)],
        out: &mut Output<'_>,
    ) -> Result<Option<Self>, Failure> {
        let connection = &mut lease.connection;
        let preamble = queries.first().and_then(|(first, _)| preamble(engine, connection, *first));
        let mut preamble = preamble.as_deref();
        let mut unanswered = VecDeque::with_capacity(queries.len());
        for &(query, arguments) in queries {
            let (written, unasked) = forms(connection, query, preamble.take(), true)?;
            let text = unasked.unwrap_or(written);
            if text.kept
                && !connection.statements.has(text.sql, text.types, query.time_zone, query.style)
            {
                break;
            }
            connection.busy = true;
            let request = Request::Open(arguments, Cursor::default());
            let Ok(columns) = write(connection, query, (text, request), true) else {
                return Ok(None);
            };
            let has_preamble = text.preamble.is_some();
            unanswered.push_back(Sent { columns, has_preamble, is_unasked: unasked.is_some() });
        }
        if unanswered.is_empty() {
            lease.give_back();
            return Ok(None);
        }
        frontend::sync(&mut connection.wire.output);
        let gathering =
            async { tokio::time::timeout(PATIENCE, gather(&mut connection.wire)).await };
        let gathered = out.wait(gathering).await;
        match gathered {
            Ok(Ok(Ok(()))) => Ok(Some(Self { lease, unanswered })),
            Err(failure) if !out.is_late() => Err(failure),
            _ => Ok(None),
        }
    }

    /// Relays the reply to the next query, or gives `None` if that must be sent by itself.
    pub async fn relay(
        &mut self,
        query: Query<'_>,
        arguments: &Arguments,
        out: &mut Output<'_>,
    ) -> Result<Option<Reply>, Failure> {
        let Some(sent) = self.unanswered.pop_front() else { return Ok(None) };
        let expected = Expected {
            columns: sent.columns.as_deref(),
            formats: &arguments.result_formats,
            in_preamble: sent.has_preamble,
            probe: None,
            is_followed: !self.unanswered.is_empty(),
        };
        let mut reply = Reply::default();
        let was_describing = out.describing;
        let relayed = relay(&mut self.lease.connection, query, expected, &mut reply, out).await;
        let is_untouched = out.rows == 0 && out.describing == was_describing;
        match relayed {
            Err(Failure::Statement(error)) if is_untouched && error == connection_lost() => {
                return Ok(None);
            }
            relayed => relayed?,
        }
        match &mut reply.error {
            Some(error) if !reply.bound && error.state != SqlState::QUERY_CANCELED => {
                return Ok(None);
            }
            Some(error) if sent.is_unasked => error.distrust_position(),
            _ => {}
        }
        Ok(Some(reply))
    }

    /// Itself, if replies are still to come. Otherwise the connection goes back to the pool.
    pub fn rest(self: Box<Self>) -> Option<Box<Self>> {
        if self.lease.connection.busy {
            return Some(self);
        }
        self.lease.give_back();
        None
    }
}
