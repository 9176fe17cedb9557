//! A session's entries in the audit log.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Script;
use policy_compiler::Governed;
use serde_json::json;

use super::Session;
use super::settings::Values;
use crate::audit::Audit;
use crate::engine::Current;
use crate::metrics::METRICS;

const ALLOWED: &str = "\"decision\":\"allowed\",\"sqlstate\":null,";

pub(super) struct Trail {
    audit: Arc<Audit>,
    peer: SocketAddr,
    /// The members that say who is asking, with the epoch and the settings that they were made for.
    who: Option<(u64, Arc<Values>, String)>,
    /// Which statement of the client's text is being run, and since when.
    statement: (usize, Instant),
    recorded: bool,
    /// The record's member for a `FETCH` that has not come to its rows yet.
    pub fetch: Option<String>,
    /// The same for a `COPY`, which is recorded in the place of its query.
    pub copy: Option<String>,
    running: Vec<Running>,
    /// Outcomes are recorded once the reply has left, so that the client does not wait for that.
    ended: Vec<(Running, Duration, Option<SqlState>)>,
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

/// An object's members, without its braces.
pub(crate) fn members(object: &serde_json::Value) -> String {
    let text = object.to_string();
    text.get(1..text.len().saturating_sub(1)).unwrap_or_default().to_owned()
}

impl Trail {
    pub fn new(audit: Arc<Audit>, peer: SocketAddr) -> Self {
        Self {
            audit,
            peer,
            who: None,
            statement: (0, Instant::now()),
            recorded: false,
            fetch: None,
            copy: None,
            running: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// Takes up a message, or the statement with this index in one.
    pub fn take_up(&mut self, index: usize) {
        (self.statement, self.recorded, self.fetch) = ((index, Instant::now()), false, None);
        self.copy = None;
    }

    pub fn sent(&mut self, cursor: u64, rows: u64) {
        self.running.iter_mut().filter(|it| it.cursor == cursor).for_each(|it| it.rows += rows);
    }

    /// The query behind a cursor has ended, with this error or none.
    pub fn ended(&mut self, cursor: u64, error: Option<SqlState>) {
        for running in self.running.extract_if(.., |it| it.cursor == cursor) {
            let took = running.since.elapsed();
            self.ended.push((running, took, error));
            self.recorded |= error.is_some() && self.fetch.is_none();
            METRICS.errors.inc_by(error.is_some().into());
        }
    }

    pub fn record_outcomes(&mut self) {
        for (Running { record, rows, .. }, took, error) in self.ended.drain(..) {
            let (micros, state) = (took.as_micros(), json!(error.as_ref().map(SqlState::as_str)));
            let outcome = format!(
                "\"statement\":{record},\"sqlstate\":{state},\"rows\":{rows},\"micros\":{micros}"
            );
            self.audit.write_later("outcome", &[&outcome]);
        }
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        while let Some(cursor) = self.running.first().map(|it| it.cursor) {
            self.ended(cursor, Some(SqlState::CONNECTION_FAILURE));
        }
        self.record_outcomes();
    }
}

impl Session {
    fn record(&mut self, decision: &str, [sql, datasets]: [&str; 2]) -> Result<u64, SqlError> {
        self.trail.record_outcomes();
        let settings = self.settings.current();
        let current = self
            .trail
            .who
            .take()
            .filter(|(epoch, known, _)| *epoch == self.epoch && Arc::ptr_eq(known, settings));
        let (.., who) = self.trail.who.insert(current.unwrap_or_else(|| {
            let who = json!({
                "login": self.registration.identity.login,
                "principal": self.principal.name,
                "method": self.registration.identity.method(),
                "roles": self.principal.held_roles(),
                "client": self.trail.peer.to_string(),
                "application": settings.get("application_name").map_or("", |(_, name)| name),
                "database": self.registration.database,
                "generation": &*self.generation.1,
            });
            (self.epoch, Arc::clone(settings), members(&who) + ",")
        }));
        let written = self.trail.audit.write("statement", &[who, decision, sql, ",", datasets]);
        METRICS.statements.count(decision == ALLOWED && written.is_ok());
        self.trail.recorded = true;
        written.map_err(|_| unwritable())
    }

    /// For what tells a client something and has no record of its own.
    pub(super) fn check_audit(&self) -> Result<(), SqlError> {
        if self.trail.audit.is_healthy() { Ok(()) } else { Err(unwritable()) }
    }

    /// Must succeed before the engine gets the query.
    pub(super) fn record_query(
        &mut self,
        governed: &Governed,
        cursor: u64,
        current: Option<&Current>,
    ) -> Result<(), SqlError> {
        let (sql, datasets) = (
            governed.recorded_sql(),
            governed.recorded_datasets(current.map_or(&[], |current| &current.snapshots)),
        );
        let copy = self
            .trail
            .copy
            .take()
            .map(|copy| format!("{copy},{}", sql.replacen("\"sql\"", "\"query\"", 1)));
        let record = self.record(ALLOWED, [copy.as_deref().unwrap_or(sql), &datasets])?;
        let since = self.trail.statement.1;
        self.trail.running.push(Running { cursor, record, since, rows: 0 });
        METRICS.added_latency.observe(since.elapsed().as_secs_f64());
        Ok(())
    }

    /// Records the statement that is being run, unless that has been done. `sql` is the client's
    /// text.
    pub(super) fn record_statement(
        &mut self,
        sql: &str,
        refusal: Option<SqlState>,
    ) -> Result<(), SqlError> {
        if self.trail.recorded {
            return Ok(());
        }
        let script = Script::within(sql, self.config.limits.sql)
            .ok()
            .filter(|_| sql.len() <= self.config.limits.statement_size);
        let text = script
            .and_then(|script| Some(script.statements().nth(self.trail.statement.0)?.recorded()));
        self.record_text(text.as_deref().unwrap_or("\"sql\":null"), refusal)
    }

    /// `sql` is the statement's JSON member.
    pub(super) fn record_text(
        &mut self,
        sql: &str,
        refusal: Option<SqlState>,
    ) -> Result<(), SqlError> {
        if self.trail.recorded {
            return Ok(());
        }
        let refused = refusal.map(|state| {
            format!("\"decision\":\"refused\",\"sqlstate\":{},", json!(state.as_str()))
        });
        self.record(refused.as_deref().unwrap_or(ALLOWED), [sql, "\"datasets\":[]"]).map(drop)
    }
}
