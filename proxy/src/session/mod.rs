//! One client's connection, from its login to its last message.

mod commands;
mod copy;
mod cursors;
mod explain;
mod extended;
mod host;
mod identity;
mod login;
mod portal;
mod prepare;
mod settings;
mod simple;
mod snapshots;
mod startup;
mod trail;
mod transaction;
mod utility;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::response::ReadyForQuery;
use pgwire::messages::startup::ParameterStatus;
use policy_compiler::{Host, Principal};
use tokio::net::TcpStream;
use tokio::time::Instant;

use crate::auth::Identity;
use crate::budget::Account;
use crate::config::Config;
use crate::engine::{Failure, Link, Router};
use crate::policy::Gate;
use crate::server::{Registration, Shared};
use crate::wire::{Frame, Severity, Wire, violation};
use identity::Batch;
use portal::{Portal, Prepared};
use settings::{Settings, Values};
use trail::Trail;
pub(crate) use trail::members;
use transaction::Transaction;

/// Replies to a pipeline are sent once this many bytes have gathered, even before its `Sync`.
const MAX_HELD_OUTPUT: usize = 64 << 10;

pub(crate) const REMOVED: &str = "its login, role or database is no longer in force";

struct Session {
    shared: Arc<Shared>,
    registration: Arc<Registration>,
    wire: Wire,
    /// The number and the digest of the generation that the next fields come from.
    generation: (u64, Arc<str>),
    config: Arc<Config>,
    principal: Principal,
    /// The user that the login is acting for.
    role: Option<String>,
    batch: Batch,
    trail: Trail,
    account: Account,
    gate: Gate,
    link: Router,
    /// What the catalog query that is running sees of this session, as itself and as the engine
    /// takes it.
    host: Option<(Arc<host::SessionHost>, Arc<dyn Host>)>,
    /// Goes up whenever a query could come to be governed differently.
    epoch: u64,
    /// The schemas of `search_path`, as of this epoch.
    search_path: Arc<[String]>,
    settings: Settings,
    /// The settings as the client was last told of them.
    reported: Option<Arc<Values>>,
    transaction: Option<Transaction>,
    statements: HashMap<String, Arc<Prepared>>,
    portals: HashMap<String, Portal>,
    portals_made: u64,
    /// Set after an error in the extended protocol, until the next `Sync`.
    skipping: bool,
}

/// Without a `seat`, the client may only cancel a query.
pub(crate) async fn serve(shared: Arc<Shared>, socket: TcpStream, peer: SocketAddr, seat: bool) {
    run(Box::pin(login::start(shared, socket, peer, seat)).await).await
}

/// Serves the other end of `wire`, which is in this process. `names` are a user's and a database's.
pub(crate) async fn serve_proved(
    shared: Arc<Shared>,
    wire: Wire,
    peer: SocketAddr,
    names: (&str, &str),
    identity: Option<Identity>,
) {
    run(Box::pin(login::start_proved(shared, wire, peer, names, identity)).await).await
}

async fn run(started: Option<Session>) {
    let Some(mut session) = started else { return };
    let registration = Arc::clone(&session.registration);
    let expiry = async {
        if let Some(expires) = registration.identity.token().map(|token| token.expires) {
            tokio::time::sleep(
                expires.duration_since(std::time::SystemTime::now()).unwrap_or_default(),
            )
            .await;
            registration.interrupt.end("its token has expired");
        }
        std::future::pending().await
    };
    let stopped =
        tokio::select! { biased; never = expiry => never, stopped = session.converse() => stopped };
    if let Failure::Session(error) | Failure::Statement(error) = stopped {
        session.wire.report(Severity::Fatal, &error, "");
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), session.wire.flush()).await;
    }
    session.link.end().await;
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.sessions.unregister(self.registration.process);
    }
}

impl Session {
    /// Answers messages, and gives the reason that it stopped.
    async fn converse(&mut self) -> Failure {
        loop {
            if let Err(failure) = self.next_message().await {
                return failure;
            }
        }
    }

    async fn next_message(&mut self) -> Result<(), Failure> {
        let timeout = self.transaction_deadline();
        if timeout.is_some_and(|timeout| timeout <= Instant::now()) {
            return Err(transaction::timed_out());
        }
        let deadline = self.idle_deadline().into_iter().chain(timeout).min();
        let frame = loop {
            let invalid = |_| Failure::Session(violation("invalid message length"));
            if let Some((tag, length)) = self
                .wire
                .next_header()
                .map_err(invalid)?
                .filter(|(_, length)| *length > self.config.limits.message_size)
            {
                return self.refuse_oversized(tag, length).await;
            }
            if let Some(frame) = self.wire.take().map_err(invalid)? {
                break frame;
            }
            self.trail.record_outcomes();
            let interrupt = &self.registration.interrupt;
            let at_rest = self.transaction.is_none() && self.wire.buffered() == 0;
            tokio::select! {
                biased;
                reason = interrupt.ended(at_rest) => return Err(Failure::Session(reason)),
                filled = self.wire.fill() => filled.map_err(|_| Failure::Client)?,
                () = async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => {
                    if deadline == timeout {
                        return Err(transaction::timed_out());
                    }
                    let message = "terminating connection due to idle-in-transaction timeout";
                    return Err(Failure::Session(SqlError::new(SqlState::IDLE_IN_TRANSACTION_TIMEOUT, message)));
                }
            }
            interrupt.forget_cancel();
        };
        self.trail.take_up(0);
        self.dispatch(frame).await?;
        self.flush_if_full().await
    }

    /// The operator's limit is for a client that keeps something from others, and its own for any
    /// transaction.
    fn idle_deadline(&self) -> Option<Instant> {
        let imposed =
            self.config.limits.idle_transaction_timeout.filter(|_| self.link.is_holding());
        let chosen =
            self.settings.current().idle_transaction_timeout.filter(|_| self.transaction.is_some());
        imposed.into_iter().chain(chosen).min().map(|limit| Instant::now() + limit)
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
            format!("the message is longer than {} bytes", self.config.limits.message_size),
        );
        if !matches!(tag, b'Q' | b'P' | b'B') {
            return Err(Failure::Session(error));
        }
        self.wire.discard(length).await.map_err(|_| Failure::Client)?;
        if self.skipping {
            return Ok(());
        }
        self.trail.take_up(0);
        self.fail(error.into(), "")?;
        self.skipping = true;
        if tag == b'Q' { self.sync().await } else { self.flush().await }
    }

    /// Reports a statement's failure, and passes on any other. `sql` is what its offset counts in.
    fn fail(&mut self, failure: Failure, sql: &str) -> Result<(), Failure> {
        let Failure::Statement(error) = failure else { return Err(failure) };
        let error = self.record_statement(sql, Some(error.state)).err().unwrap_or(error);
        tracing::debug!(user = ?self.principal.name, sqlstate = error.state.as_str(), "statement failed");
        self.wire.report(Severity::Error, &error, sql);
        self.current_transaction().failed = true;
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        tokio::select! {
            biased;
            flushed = self.wire.flush_within(self.config.limits.idle_transaction_timeout) => flushed.map_err(|_| Failure::Client),
            reason = self.registration.interrupt.ended(false) => Err(Failure::Session(reason)),
        }
    }

    /// Ends a batch: one `Query`, or all up to one `Sync`.
    async fn sync(&mut self) -> Result<(), Failure> {
        self.skipping = false;
        let status = self.end_batch().await;
        if self.settings.current().role != self.role {
            self.refresh()?;
        }
        self.batch = Batch::default();
        let current = self.settings.current();
        if !self.reported.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, current)) {
            for (name, value) in current.changes_since(self.reported.as_deref()) {
                self.wire.send(&ParameterStatus::new(name.to_owned(), value.to_owned()));
            }
            self.reported = Some(Arc::clone(current));
        }
        self.wire.send(&ReadyForQuery::new(status));
        self.flush().await?;
        self.wire.shrink();
        Ok(())
    }
}
