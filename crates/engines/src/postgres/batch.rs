//! Several queries in one round trip, whose replies are relayed one at a time.
//!
//! A batch only saves time. Whenever it is in doubt it is given up, and each query that is left
//! is sent by itself, to get the reply that it always would.
//!
//! PostgreSQL holds back one query's reply while it runs the next, unless a `Flush` comes between.
//! That costs it nearly as much as a lookup, so quick queries that are far from their timeout go
//! without. If those must be stopped, only PostgreSQL can tell which of them is running.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use pactgate_sql::error::SqlState;
use postgres_protocol::message::frontend;
use tokio::time::{Instant, timeout};

use super::errors::connection_lost;
use super::exchange::{Expected, Reply, Request, relay, write};
use super::pool::{Lease, Pool};
use super::sending::{forms, preamble};
use super::statements::Columns;
use super::{Postgres, connection};
use crate::engine::{Arguments, Cursor, Failure, Output, Query};
use crate::net::wire::Wire;

/// A query is quick if its whole reply comes within this time, and within these bytes.
const PATIENCE: Duration = Duration::from_secs(1);
const GATHERED_BYTES: usize = 1 << 20;

/// The least time that queries must have left for their replies to be held back.
const AMPLE_TIME: Duration = Duration::from_secs(60);

/// How long PostgreSQL gets to stop, and to give up what it held back.
const STOPPED_WITHIN: Duration = Duration::from_secs(5);

/// How long a batch may go on starting queries, while others may be waiting for its connection.
const TURN: Duration = Duration::from_secs(10);

/// Dropping it stops the queries that are left.
pub(super) struct Batch {
    lease: Lease,
    unanswered: VecDeque<Sent>,
    /// Whether its queries went with no `Flush` between them.
    is_held_back: bool,
    began: Instant,
    stopped: Option<Stopped>,
}

/// What is left of a batch that PostgreSQL has been told to stop.
struct Stopped {
    /// How many whole replies come before the query that was running.
    finished: usize,
    /// Why that query fails. Without a reason it is sent again, and must end by the deadline.
    failure: Option<Failure>,
    deadline: Option<Instant>,
}

struct Sent {
    columns: Option<Columns>,
    has_preamble: bool,
    /// Whether it went in another form than the one that its errors' positions count in.
    is_unasked: bool,
}

/// Whether so many statements have completed, or else the reply has ended.
fn has_completed(wire: &Wire, count: usize) -> bool {
    let mut left = count;
    wire.tags().any(|tag| {
        left -= usize::from(tag == b'C');
        left == 0 || tag == b'Z'
    })
}

/// Reads until [`has_completed`], and says whether there was room for that.
async fn gather(wire: &mut Wire, count: usize) -> io::Result<bool> {
    while !has_completed(wire, count) {
        if wire.buffered() >= GATHERED_BYTES {
            return Ok(false);
        }
        wire.flush_and_fill().await?;
    }
    Ok(true)
}

impl Batch {
    /// Writes the first of these queries, as far as they need nothing to be prepared: PostgreSQL
    /// would skip that after an error. They leave when the first reply is waited for.
    pub fn write(
        engine: &Postgres,
        mut lease: Lease,
        queries: &[(Query<'_>, &Arguments)],
        deadline: Option<Instant>,
    ) -> Result<Option<Self>, Failure> {
        let began = Instant::now();
        let is_held_back = deadline.is_none_or(|deadline| deadline > began + AMPLE_TIME)
            && queries.iter().all(|(query, _)| query.governed.is_quick());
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
            if !is_held_back && !unanswered.is_empty() {
                frontend::flush(&mut connection.wire.output);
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
        Ok(Some(Self { lease, unanswered, is_held_back, began, stopped: None }))
    }

    /// Stops the query that is running, and reads the replies of those before it.
    async fn stop(&mut self, pool: &Pool, failure: Option<Failure>, deadline: Option<Instant>) {
        let connection = &mut self.lease.connection;
        let stopping = async {
            connection::cancel(&pool.address, connection.handle).await;
            gather(&mut connection.wire, usize::MAX).await
        };
        let _ = timeout(STOPPED_WITHIN, stopping).await;
        let preambles = self.unanswered.iter().filter(|sent| sent.has_preamble).count();
        let completed = connection.wire.tags().filter(|tag| *tag == b'C').count();
        // The last never counts. So the failure is always given, and the connection, which the
        // cancel may yet reach, is never lent again.
        let most = self.unanswered.len().saturating_sub(1);
        let finished = completed.saturating_sub(preambles).min(most);
        self.stopped = Some(Stopped { finished, failure, deadline });
    }

    /// Waits until the next query's reply can be relayed without waiting for a later query, and
    /// says whether it can.
    async fn await_reply(
        &mut self,
        pool: &Pool,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<bool, Failure> {
        let Some(sent) = self.unanswered.front() else { return Ok(false) };
        let count = 1 + usize::from(sent.has_preamble);
        let wire = &mut self.lease.connection.wire;
        if !has_completed(wire, count) {
            if self.began.elapsed() > TURN {
                return Ok(false);
            }
            // Its clock starts once the client has taken the earlier rows.
            let gathering = async { timeout(PATIENCE, gather(wire, count)).await };
            let gathered = out.wait(gathering).await;
            // Whether the wait was for this query, and not perhaps for a later one.
            let is_own = !self.is_held_back || self.unanswered.len() == 1;
            let has_left = wire.output.is_empty();
            let failure = match gathered {
                Ok(Ok(Ok(true))) => {
                    query.governed.set_quick(true);
                    return Ok(true);
                }
                Ok(Ok(Err(_))) => return Ok(false),
                Ok(Ok(Ok(false))) => {
                    query.governed.set_quick(false);
                    return Ok(is_own);
                }
                Ok(Err(_)) if is_own => {
                    query.governed.set_quick(false);
                    return Ok(true);
                }
                Ok(Err(_)) => None,
                Err(failure @ Failure::Statement(_)) if !is_own && has_left && !out.is_late() => {
                    Some(failure)
                }
                Err(failure) => return Err(failure),
            };
            Box::pin(self.stop(pool, failure, out.deadline())).await;
        } else if !self.is_held_back {
            query.governed.set_quick(true);
        }
        Ok(true)
    }

    /// Relays the reply to the next query, or gives `None` if that must be sent by itself.
    pub async fn relay(
        &mut self,
        pool: &Pool,
        query: Query<'_>,
        arguments: &Arguments,
        out: &mut Output<'_>,
    ) -> Result<Option<Reply>, Failure> {
        if self.stopped.is_none() && !self.await_reply(pool, query, out).await? {
            return Ok(None);
        }
        match &mut self.stopped {
            Some(Stopped { finished: 0, failure, deadline }) => {
                query.governed.set_quick(false);
                out.end_by(*deadline);
                return failure.take().map_or(Ok(None), Err);
            }
            Some(Stopped { finished, .. }) => *finished -= 1,
            None => {}
        }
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
