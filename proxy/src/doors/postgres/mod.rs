//! The Postgres door: one client's session, from its login to its last message.
//!
//! `startup` and `login` begin it. `simple`, and `extended` with `execute`, are the two protocols.
//! Both keep queries in a `portal`, whose rows `running` sends by `sink`, and answer the other
//! statements through `commands` and `transaction`. `utility` has those that wrap a query:
//! `cursors` with `scroll`, `prepare`, `explain` and `copy`. `recode` serves a client whose
//! encoding is not UTF-8. `literals` keeps a prepared statement's dates from changing meaning.
//! `batch` is a short way through the extended protocol, for one query or a pipeline of them.

mod batch;
mod commands;
mod copier;
mod copy;
mod cursors;
mod execute;
mod explain;
mod extended;
pub mod fuzzing;
mod literals;
mod login;
mod portal;
mod prepare;
mod recode;
pub(super) mod replies;
mod running;
mod scroll;
mod simple;
mod sink;
mod startup;
mod transaction;
mod utility;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use pactgate_engines::engine::Failure;
use pactgate_engines::net::wire::{Frame, Wire, violation};
use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::response::ReadyForQuery;
use pgwire::messages::startup::{BackendKeyData, ParameterStatus, SecretKey};
use replies::{Replies, Severity};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tracing::Instrument;

use crate::gateway::{Connection, Encoding, Gateway, Values, timed_out};
pub(crate) use login::turn_away;
use portal::{Portal, Prepared};
use transaction::Transaction;

/// Replies to a pipeline are sent once this many bytes have gathered, even before its `Sync`.
const MAX_HELD_OUTPUT: usize = 64 << 10;

struct Session {
    connection: Connection,
    wire: Wire,
    /// The settings as the client was last told of them.
    reported: Option<Arc<Values>>,
    transaction: Option<Transaction>,
    statements: HashMap<String, Arc<Prepared>>,
    portals: HashMap<String, Portal>,
    portals_made: u64,
    /// Set after an error in the extended protocol, until the next `Sync`.
    skipping: bool,
}

/// Serves one client to the end. Without a seat, it may only cancel a query.
pub(crate) async fn serve(
    gateway: Arc<Gateway>,
    socket: TcpStream,
    peer: SocketAddr,
    has_seat: bool,
) {
    let span =
        tracing::error_span!("connection", door = "postgres", %peer, user = tracing::field::Empty);
    let serving = async {
        if let Some(session) = Box::pin(login::start(gateway, socket, peer, has_seat)).await {
            session.run_to_end().await;
        }
    };
    serving.instrument(span).await;
}

fn idled_out(is_in_transaction: bool) -> Failure {
    let (state, what) = match is_in_transaction {
        true => (SqlState::IDLE_IN_TRANSACTION_TIMEOUT, "idle-in-transaction"),
        false => (SqlState::IDLE_SESSION_TIMEOUT, "idle-session"),
    };
    Failure::Session(SqlError::new(state, format!("terminating connection due to {what} timeout")))
}

impl Session {
    /// Tells the client that it may begin. Its key for cancelling has `key_length` bytes.
    async fn start(connection: Connection, mut wire: Wire, key_length: usize) -> Option<Self> {
        let (process, secret) = connection.cancel_key(key_length);
        wire.send(&BackendKeyData::new(process, SecretKey::Bytes(secret.to_vec().into())));
        let mut session = Self {
            connection,
            wire,
            reported: None,
            transaction: None,
            statements: HashMap::new(),
            portals: HashMap::new(),
            portals_made: 0,
            skipping: false,
        };
        session.sync().await.ok().map(|()| session)
    }

    async fn run_to_end(mut self) {
        let stopped = tokio::select! {
            biased;
            never = self.connection.watch_expiry() => match never {},
            stopped = self.converse() => stopped,
        };
        if let Failure::Session(error) | Failure::Statement(error) = stopped {
            self.report(Severity::Fatal, &error, "");
            let _ =
                tokio::time::timeout(std::time::Duration::from_secs(1), self.wire.flush()).await;
        }
        self.connection.close().await;
    }

    /// Answers messages, and gives the reason that it stopped.
    async fn converse(&mut self) -> Failure {
        loop {
            if let Err(failure) = self.next_message().await {
                return failure;
            }
        }
    }

    /// When the transaction must end. Fails if that time has come.
    fn transaction_deadline(&self) -> Result<Option<Instant>, Failure> {
        match self.connection.transaction_deadline() {
            Some(deadline) if deadline <= Instant::now() => Err(timed_out()),
            deadline => Ok(deadline),
        }
    }

    async fn next_message(&mut self) -> Result<(), Failure> {
        let timeout = self.transaction_deadline()?;
        let deadline = self.idle_deadline().into_iter().chain(timeout).min();
        let frame = loop {
            let invalid = |_| Failure::Session(violation("invalid message length"));
            if let Some((tag, length)) = self
                .wire
                .next_header()
                .map_err(invalid)?
                .filter(|(_, length)| *length > self.connection.limits().message_size)
            {
                return self.refuse_oversized(tag, length).await;
            }
            if matches!(self.wire.peek(), Some((b'B', _))) && self.batch().await? {
                return self.flush_if_full().await;
            }
            if let Some(frame) = self.wire.take().map_err(invalid)? {
                break frame;
            }
            self.connection.record_outcomes();
            let interrupt = self.connection.interrupt();
            let at_rest = self.transaction.is_none() && self.wire.buffered() == 0;
            let expiry = async {
                tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await;
            };
            tokio::select! {
                biased;
                reason = interrupt.ended(at_rest) => return Err(Failure::Session(reason)),
                filled = self.wire.fill() => filled.map_err(|_| Failure::Client)?,
                () = expiry, if deadline.is_some() => {
                    let is_busy = self.transaction.is_some() || self.connection.is_holding();
                    return Err(if deadline == timeout { timed_out() } else { idled_out(is_busy) });
                }
            }
            interrupt.forget_cancel();
        };
        self.connection.take_up(0);
        self.dispatch(frame).await?;
        self.flush_if_full().await
    }

    /// When an idle client is cut off. The operator's limit is for a client that keeps something
    /// from others, and the client's own for any transaction, or for the time between two.
    fn idle_deadline(&self) -> Option<Instant> {
        let imposed = self
            .connection
            .limits()
            .idle_transaction_timeout
            .filter(|_| self.connection.is_holding());
        let settings = self.connection.settings.current();
        let chosen = match self.transaction {
            Some(_) => settings.idle_transaction_timeout,
            None => settings.idle_session_timeout,
        };
        imposed.into_iter().chain(chosen).min().map(|limit| Instant::now() + limit)
    }

    fn encoding(&self) -> Encoding {
        self.connection.settings.current().encoding
    }

    /// Sends what `write` does, in the client's encoding.
    fn sending(&mut self, write: impl FnOnce(&mut Wire)) -> Result<(), SqlError> {
        let encoding = self.encoding();
        recode::sending(&mut self.wire, encoding, write)
    }

    /// `sql` is the text that the error's offset counts in.
    fn report(&mut self, severity: Severity, error: &SqlError, sql: &str) {
        // Every encoding can take an error.
        let _ = self.sending(|wire| wire.report(severity, error, sql));
    }

    async fn flush_if_full(&mut self) -> Result<(), Failure> {
        if self.wire.output.len() > MAX_HELD_OUTPUT { self.flush().await } else { Ok(()) }
    }

    async fn dispatch(&mut self, frame: Frame) -> Result<(), Failure> {
        match frame.tag {
            b'X' => Err(Failure::Client),
            b'S' => self.sync().await,
            b'H' => self.flush().await,
            // The rest of a COPY that was refused.
            b'd' | b'c' | b'f' => Ok(()),
            b'Q' | b'F' | b'P' | b'B' | b'D' | b'E' | b'C' if self.skipping => Ok(()),
            b'Q' => self.simple_query(frame).await,
            b'F' => {
                self.fail(SqlError::unsupported("a fast-path function call").into(), "")?;
                self.sync().await
            }
            b'P' | b'B' | b'D' | b'E' | b'C' => self.extended(frame).await,
            tag => Err(Failure::Session(violation(format!("invalid frontend message type {tag}")))),
        }
    }

    async fn refuse_oversized(&mut self, tag: u8, length: usize) -> Result<(), Failure> {
        let error = SqlError::new(
            SqlState::PROGRAM_LIMIT_EXCEEDED,
            format!("the message is longer than {} bytes", self.connection.limits().message_size),
        );
        if !matches!(tag, b'Q' | b'P' | b'B') {
            return Err(Failure::Session(error));
        }
        self.wire.discard(length).await.map_err(|_| Failure::Client)?;
        if self.skipping {
            return Ok(());
        }
        self.connection.take_up(0);
        self.fail(error.into(), "")?;
        self.skipping = true;
        if tag == b'Q' { self.sync().await } else { self.flush().await }
    }

    /// Reports a statement's failure, and passes on any other. `sql` is what its offset counts in.
    fn fail(&mut self, failure: Failure, sql: &str) -> Result<(), Failure> {
        let Failure::Statement(error) = failure else { return Err(failure) };
        let error = self.connection.record_refusal(sql, error.state).err().unwrap_or(error);
        self.report(Severity::Error, &error, sql);
        self.current_transaction().failed = true;
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        let write_timeout = self.connection.limits().idle_transaction_timeout;
        tokio::select! {
            biased;
            flushed = self.wire.flush_within(write_timeout) => flushed.map_err(|_| Failure::Client),
            reason = self.connection.interrupt().ended(false) => Err(Failure::Session(reason)),
        }
    }

    /// Ends a batch: one `Query`, or all up to one `Sync`.
    async fn sync(&mut self) -> Result<(), Failure> {
        self.skipping = false;
        let status = self.end_batch().await;
        self.connection.end_batch()?;
        let current = self.connection.settings.current();
        if !self.reported.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, current)) {
            recode::sending(&mut self.wire, current.encoding, |wire| {
                for (name, value) in current.changes_since(self.reported.as_deref()) {
                    wire.send(&ParameterStatus::new(name.to_owned(), value.to_owned()));
                }
            })
            .map_err(Failure::Session)?;
            self.reported = Some(Arc::clone(current));
        }
        self.wire.send(&ReadyForQuery::new(status));
        self.flush().await?;
        self.wire.shrink();
        Ok(())
    }
}
