//! A connection's entries in the audit log.

use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pactgate_engines::engine::Current;
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::{DatasetRead, Governed};

use super::{Connection, Values};
use crate::audit::Audit;
use crate::audit::entries::{Asker, Decision, Members, Outcome, Statement};
use crate::metrics::METRICS;

/// Proof that a query is in the audit log. Only this file makes one, and no query opens without it.
pub(super) struct Recorded(());

/// A statement that gives the rows of a query, with its text as the audit keeps it.
pub(crate) enum Enclosing {
    /// It is recorded before its rows, which may leave before it ends.
    Fetch(String),
    /// It is recorded together with its query.
    Copy(String),
}

pub(super) struct Trail {
    audit: Arc<Audit>,
    peer: SocketAddr,
    /// Who is asking, with the epoch and the settings that this was serialised for.
    asker: Option<(u64, Arc<Values>, Members)>,
    /// Which statement of the client's text is being run.
    index: usize,
    taken_up: Instant,
    is_recorded: bool,
    enclosing: Option<Enclosing>,
    batch: Option<Batched>,
    running: Vec<Running>,
    /// The outcomes that are recorded once the reply has left, so that the client does not wait.
    ended: Vec<(Running, Duration, Option<SqlState>)>,
}

/// The records that were written for a batch, and that no query has claimed.
struct Batched {
    /// That of the query which has been taken up.
    current: Option<u64>,
    later: Range<u64>,
}

/// A query whose outcome is not known yet.
struct Running {
    cursor: u64,
    record: u64,
    since: Instant,
    rows: u64,
}

pub(super) fn unwritable() -> SqlError {
    SqlError::new(SqlState::IO_ERROR, "the audit log cannot be written, so nothing can be run")
}

impl Trail {
    pub fn new(audit: Arc<Audit>, peer: SocketAddr) -> Self {
        Self {
            audit,
            peer,
            asker: None,
            index: 0,
            taken_up: Instant::now(),
            is_recorded: false,
            enclosing: None,
            batch: None,
            running: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// Whether the query that is being run was recorded and sent along with others.
    pub fn is_batched(&self) -> bool {
        self.batch.is_some()
    }

    /// Takes up a batch's next query, and says whether the one before it was skipped.
    pub fn next_in_batch(&mut self) -> bool {
        self.is_recorded = false;
        let Some(batch) = &mut self.batch else { return false };
        let skipped = std::mem::replace(&mut batch.current, batch.later.next());
        self.skipped(skipped);
        skipped.is_some()
    }

    pub fn leave_batch(&mut self) {
        if let Some(Batched { current, later }) = self.batch.take() {
            self.skipped(current.into_iter().chain(later));
        }
    }

    /// Ends the records of queries of which the client was sent nothing.
    fn skipped(&mut self, records: impl IntoIterator<Item = u64>) {
        for record in records {
            let running = Running { cursor: 0, record, since: self.taken_up, rows: 0 };
            self.ended.push((running, Duration::ZERO, Some(SqlState::IN_FAILED_TRANSACTION)));
        }
    }

    pub fn sent(&mut self, cursor: u64, rows: u64) {
        for running in self.running.iter_mut().filter(|running| running.cursor == cursor) {
            running.rows += rows;
        }
    }

    /// The query behind a cursor has ended, with this error or none.
    pub fn ended(&mut self, cursor: u64, error: Option<SqlState>) {
        for running in self.running.extract_if(.., |running| running.cursor == cursor) {
            let took = running.since.elapsed();
            self.ended.push((running, took, error));
            self.is_recorded |=
                error.is_some() && !matches!(self.enclosing, Some(Enclosing::Fetch(_)));
            METRICS.errors.inc_by(error.is_some().into());
        }
    }

    fn record_outcomes(&mut self) {
        for (Running { record, rows, .. }, took, error) in self.ended.drain(..) {
            let sqlstate = error.as_ref().map(SqlState::as_str);
            self.audit.outcome(&Outcome {
                statement: record,
                sqlstate,
                rows,
                micros: took.as_micros(),
            });
        }
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        self.leave_batch();
        while let Some(cursor) = self.running.first().map(|running| running.cursor) {
            self.ended(cursor, Some(SqlState::CONNECTION_FAILURE));
        }
        self.record_outcomes();
    }
}

impl Connection {
    /// Takes up a message, or the statement with this index in one.
    pub fn take_up(&mut self, index: usize) {
        self.trail.index = index;
        self.trail.taken_up = Instant::now();
        self.trail.is_recorded = false;
        self.trail.enclosing = None;
    }

    /// Says that the query which has just run was only a step, so its record is not the
    /// statement's.
    pub fn go_on(&mut self) {
        self.trail.is_recorded = false;
    }

    /// Says that the next query is run for this statement.
    pub fn enclose(&mut self, statement: Enclosing) {
        self.trail.enclosing = Some(statement);
    }

    /// Records how queries have ended. It is called when the client has all of its replies.
    pub fn record_outcomes(&mut self) {
        self.trail.record_outcomes();
    }

    /// Records that the statement which is being run has failed, unless it has a record. `sql` is
    /// the client's text.
    pub fn record_refusal(&mut self, sql: &str, state: SqlState) -> Result<(), SqlError> {
        let principal = &self.principal.name;
        tracing::debug!(?principal, sqlstate = state.as_str(), "statement failed");
        if self.trail.is_recorded {
            return Ok(());
        }
        let script = self.script(sql).ok();
        let text =
            script.and_then(|script| Some(script.statements().nth(self.trail.index)?.recorded()));
        self.record_without_reads(text.as_deref(), Some(state))
    }

    /// Records a statement that is not a query, unless it has a record. `sql` is its recorded text.
    pub fn record_command(&mut self, sql: &str) -> Result<(), SqlError> {
        self.record_without_reads(Some(sql), None)
    }

    pub(super) fn record_fetch(&mut self) -> Result<(), SqlError> {
        match self.trail.enclosing.take_if(|enclosing| matches!(enclosing, Enclosing::Fetch(_))) {
            Some(Enclosing::Fetch(sql)) => self.record_command(&sql),
            _ => Ok(()),
        }
    }

    pub(super) fn record_query(
        &mut self,
        governed: &Governed,
        cursor: u64,
        current: Option<&Current>,
    ) -> Result<Recorded, SqlError> {
        let since = self.trail.taken_up;
        if let Some(record) = self.trail.batch.as_mut().and_then(|batch| batch.current.take()) {
            self.trail.is_recorded = true;
            self.trail.running.push(Running { cursor, record, since, rows: 0 });
            METRICS.statements.count(true);
            return Ok(Recorded(()));
        }
        let snapshots = current.map_or(&[][..], |current| &current.snapshots);
        let datasets = governed.recorded_datasets(snapshots)?;
        let sql = Some(governed.recorded_sql());
        let decision = Decision::Allowed;
        let statement = Statement { decision, sqlstate: None, sql, query: None, datasets };
        let members = match self.trail.enclosing.take() {
            Some(Enclosing::Copy(copy)) => Members::of(&Statement {
                decision,
                sqlstate: None,
                sql: Some(&copy),
                query: sql,
                datasets: statement.datasets,
            }),
            _ if snapshots.is_empty() => Members::kept_in(governed.serialised_record(), &statement),
            _ => Members::of(&statement),
        };
        let record = self.record(decision, members)?;
        self.trail.running.push(Running { cursor, record, since, rows: 0 });
        METRICS.added_latency.observe(since.elapsed().as_secs_f64());
        Ok(Recorded(()))
    }

    /// Records all of these queries in one write, or none.
    pub(super) fn record_batch(&mut self, queries: &[&Governed]) -> Result<Recorded, SqlError> {
        let mut statements = Vec::with_capacity(queries.len());
        for governed in queries {
            let statement = Statement {
                decision: Decision::Allowed,
                sqlstate: None,
                sql: Some(governed.recorded_sql()),
                query: None,
                datasets: governed.recorded_datasets(&[])?,
            };
            let members = Members::kept_in(governed.serialised_record(), &statement);
            statements.push(members.map_err(|_| unwritable())?);
        }
        let later = self.write(|audit, asker| audit.statements(asker, &statements))?;
        self.trail.batch = Some(Batched { current: None, later });
        let added = self.trail.taken_up.elapsed().as_secs_f64();
        queries.iter().for_each(|_| METRICS.added_latency.observe(added));
        Ok(Recorded(()))
    }

    /// Requires a healthy log, for what tells a client something and has no record of its own.
    pub(super) fn check_audit(&self) -> Result<(), SqlError> {
        if self.trail.audit.is_healthy() { Ok(()) } else { Err(unwritable()) }
    }

    fn record_without_reads(
        &mut self,
        sql: Option<&str>,
        refusal: Option<SqlState>,
    ) -> Result<(), SqlError> {
        if self.trail.is_recorded {
            return Ok(());
        }
        let decision = if refusal.is_some() { Decision::Refused } else { Decision::Allowed };
        let sqlstate = refusal.as_ref().map(SqlState::as_str);
        let datasets: [DatasetRead<'_>; 0] = [];
        let statement = Statement { decision, sqlstate, sql, query: None, datasets };
        self.record(decision, Members::of(&statement)).map(drop)
    }

    /// Records a serialised [`Statement`], and gives the record's number.
    fn record(
        &mut self,
        decision: Decision,
        statement: io::Result<Members>,
    ) -> Result<u64, SqlError> {
        let written = self.write(|audit, asker| Ok(audit.statements(asker, &[statement?])?.start));
        METRICS.statements.count(decision == Decision::Allowed && written.is_ok());
        self.trail.is_recorded = true;
        written
    }

    /// Has `write` record something that this connection asks.
    fn write<T>(
        &mut self,
        write: impl FnOnce(&Audit, &Members) -> io::Result<T>,
    ) -> Result<T, SqlError> {
        self.trail.record_outcomes();
        let epoch = self.epoch();
        let settings = self.settings.current();
        let known = self
            .trail
            .asker
            .take()
            .filter(|(then, known, _)| *then == epoch && Arc::ptr_eq(known, settings));
        let asker = known.map_or_else(|| Ok((epoch, Arc::clone(settings), self.asker()?)), Ok);
        asker
            .and_then(|asker| write(&self.trail.audit, &self.trail.asker.insert(asker).2))
            .map_err(|_| unwritable())
    }

    fn asker(&self) -> io::Result<Members> {
        let identity = &self.registration.identity;
        Members::of(&Asker {
            application: &self.settings.current().get("application_name").unwrap_or_default().1,
            client: Some(self.trail.peer.to_string()),
            database: &self.registration.database,
            door: Some(self.door),
            generation: &self.generation_digest,
            login: &identity.login,
            method: identity.method(),
            principal: &self.principal.name,
            purpose: self.purpose.as_deref(),
            roles: self.principal.held_roles(),
        })
    }
}
