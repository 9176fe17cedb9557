//! Prepared statements and portals, which follow the policy as it changes, and running a query.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, Isolation, Script, Utility};
use policy_compiler::{Context, Governed};
use tokio::time::Instant;

use super::Session;
use super::settings::Values;
use crate::budget::{Account, Charge};
use crate::config::Limits;
use crate::engine::{
    Arguments, Cursor, Delivery, Description, Failure, Link, Output, Progress, Query, Shape,
};
use crate::wire::{Severity, changed_result};

/// A statement is kept as its text, and as its rewrite with the engine's SQL.
const BYTES_PER_BYTE_OF_SQL: usize = 3;

pub(super) struct Prepared {
    pub sql: String,
    /// One for each parameter, with 0 where the client left its type open.
    pub parameter_types: Vec<u32>,
    pub named: bool,
    pub body: Body,
    /// For a cursor, the settings under which it was declared.
    pub settings: Option<Arc<Values>>,
    pub charge: Option<Charge>,
}

pub(super) enum Body {
    Empty,
    Command(Command),
    Query(Mutex<Governance>),
}

#[derive(Default)]
pub(super) struct Governance {
    /// With the epoch in which it was governed.
    current: Option<(u64, Arc<Governed>)>,
    promised: Option<Arc<Shape>>,
}

pub(super) struct Portal {
    pub number: u64,
    pub prepared: Arc<Prepared>,
    pub arguments: Arguments,
    pub state: State,
    /// How many rows it has given.
    pub position: u64,
    /// For a cursor made by `DECLARE`, the format of its rows in the simple protocol.
    pub declared_format: Option<i16>,
    pub life: Life,
    /// For its parameters.
    pub _charge: Option<Charge>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Transaction,
    /// `WITH HOLD`, in a transaction that may yet be rolled back.
    PastCommit,
    Session,
}

pub(super) enum State {
    Ready,
    /// With the query that is running, the last epoch in which it was still allowed to, and the
    /// role that the audit has for it.
    Suspended(Arc<Governed>, u64, Option<String>),
    Finished,
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub governed: &'a Governed,
    pub source: (&'a str, usize),
    pub parameter_types: &'a [u32],
    pub promised: Option<&'a Shape>,
    pub reused: bool,
    /// In the place of the session's.
    pub time_zone: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Open(&'a Arguments),
    Resume,
}

impl Prepared {
    /// Text that is part of an admitted statement needs no `limits`.
    pub fn new(
        sql: String,
        mut parameter_types: Vec<u32>,
        named: bool,
        limits: Option<&Limits>,
    ) -> Result<Self, (SqlError, String)> {
        let script =
            limits.map_or_else(|| Script::new(&sql), |limits| super::simple::script(&sql, limits));
        let body = script.and_then(|script| {
            let mut statements = script.statements();
            let Some(statement) = statements.next() else { return Ok(Body::Empty) };
            if statements.next().is_some() {
                return Err(SqlError::new(
                    SqlState::SYNTAX_ERROR,
                    "cannot insert multiple commands into a prepared statement",
                ));
            }
            let command = if statement.is_query() { None } else { statement.command()? };
            // The parameters in a PREPARE belong to the statement that it makes.
            if !matches!(&command, Some(Command::Utility(it)) if matches!(**it, Utility::Prepare { .. })) {
                parameter_types.resize(parameter_types.len().max(statement.parameter_count()), 0);
            }
            Ok(command.map_or_else(|| Body::Query(Mutex::default()), Body::Command))
        });
        match body {
            Ok(body) => {
                Ok(Self { sql, parameter_types, named, body, settings: None, charge: None })
            }
            Err(error) => Err((error, sql)),
        }
    }

    /// For one that the session will keep.
    pub fn charged(self, account: &Account) -> Result<Self, SqlError> {
        Ok(Self { charge: Some(account.charge(self.sql.len() * BYTES_PER_BYTE_OF_SQL)?), ..self })
    }

    pub fn job<'a>(&'a self, governed: &'a Governed) -> Job<'a> {
        Job {
            governed,
            source: (&self.sql, 0),
            parameter_types: &self.parameter_types,
            promised: None,
            reused: self.named,
            time_zone: self.settings.as_ref().map(|then| then.time_zone.as_str()),
        }
    }

    fn governance(&self) -> Result<MutexGuard<'_, Governance>, SqlError> {
        match &self.body {
            Body::Query(governance) => {
                Ok(governance.lock().unwrap_or_else(PoisonError::into_inner))
            }
            _ => Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, "the statement is not a query")),
        }
    }
}

fn shape(description: &Description) -> Shape {
    let columns = description.columns.iter().map(|column| (column.name.clone(), column.type_id));
    Shape { parameters: description.parameters.clone(), columns: columns.collect() }
}

impl Session {
    pub(super) fn prepared(&self, name: &str) -> Result<Arc<Prepared>, SqlError> {
        let missing = || {
            SqlError::new(
                SqlState::INVALID_STATEMENT_NAME,
                format!("prepared statement \"{name}\" does not exist"),
            )
        };
        self.statements.get(name).cloned().ok_or_else(missing)
    }

    pub(super) fn take_portal(&mut self, name: &str) -> Result<(String, Portal), SqlError> {
        let missing = || {
            SqlError::new(
                SqlState::INVALID_CURSOR_NAME,
                format!("portal \"{name}\" does not exist"),
            )
        };
        self.portals.remove_entry(name).ok_or_else(missing)
    }

    pub(super) fn close_portals(&mut self, wanted: impl Fn(&str, &Portal) -> bool) {
        for (_, portal) in self.portals.extract_if(|name, portal| wanted(name, portal)) {
            if matches!(portal.state, State::Suspended(..)) {
                self.link.close(portal.number);
                self.trail.ended(portal.number, None);
            }
        }
    }

    /// The statement under the policy as it is now.
    pub(super) async fn governed(&mut self, prepared: &Prepared) -> Result<Arc<Governed>, Failure> {
        let promised = match &*prepared.governance()? {
            Governance { current: Some((epoch, governed)), .. } if *epoch == self.epoch => {
                return Ok(Arc::clone(governed));
            }
            Governance { promised, .. } => promised.clone(),
        };
        let script = Script::within(&prepared.sql, self.config.limits.sql)?;
        let statement = script
            .statements()
            .next()
            .ok_or_else(|| SqlError::new(SqlState::SYNTAX_ERROR, "the statement is empty"))?;
        let search_path =
            prepared.settings.as_ref().map_or(&self.search_path, |then| &then.search_path);
        let context = Context::new(search_path, &prepared.parameter_types);
        let governed = Arc::new(self.govern(statement, context)?);
        if let Some(promised) = promised
            && *promised != shape(&self.describe(prepared.job(&governed)).await?)
        {
            return Err(changed_result().into());
        }
        prepared.governance()?.current = Some((self.epoch, Arc::clone(&governed)));
        Ok(governed)
    }

    /// Describes a statement to a client that will rely on the description.
    pub(super) async fn promise(&mut self, prepared: &Prepared) -> Result<Description, Failure> {
        let governed = self.governed(prepared).await?;
        let description = self.describe(prepared.job(&governed)).await?;
        // Like Postgres, it holds to what it first said.
        let shape = Arc::new(shape(&description));
        if *prepared.governance()?.promised.get_or_insert_with(|| Arc::clone(&shape)) != shape {
            return Err(changed_result().into());
        }
        Ok(description)
    }

    async fn describe(&mut self, job: Job<'_>) -> Result<Description, Failure> {
        self.note_read(job.governed)?;
        self.check_audit()?;
        let (link, query, mut out) = self.engine(job, false);
        link.describe(query, &mut out).await
    }

    /// Sends a query's rows, up to the cursor's limit, and counts them.
    pub(super) async fn run(
        &mut self,
        job: Job<'_>,
        step: Step<'_>,
        cursor: Cursor,
        delivery: Delivery<'_>,
    ) -> Result<(Progress, u64), Failure> {
        self.note_read(job.governed)?;
        if let Some(sql) = self.trail.fetch.take() {
            self.record_text(&sql, None)?;
        }
        let mut current = None;
        match step {
            Step::Resume => self.check_audit()?,
            Step::Open(_) => {
                if let Some(planned) = job.governed.planned() {
                    current = Some(Box::pin(self.current_snapshots(job, planned)).await?);
                }
                self.record_query(job.governed, cursor.id, current.as_ref())?;
                job.governed.notices().iter().for_each(|notice| {
                    self.notify(Severity::Notice, SqlState::DEPRECATED_FEATURE, notice)
                });
            }
        }
        self.current_transaction().engine.lasting |= cursor.id != 0;
        let (link, query, mut out) = self.engine(job, matches!(delivery, Delivery::Described));
        out.delivery = delivery;
        let query = Query { current: current.as_ref(), ..query };
        let progress = match step {
            Step::Open(arguments) => link.open(query, arguments, cursor, &mut out).await,
            Step::Resume => link.resume(query, cursor, &mut out).await,
        };
        let rows = out.rows;
        self.trail.sent(cursor.id, rows);
        match &progress {
            Ok(Progress::Suspended) | Err(Failure::Client) => {}
            Ok(Progress::Finished) => self.trail.ended(cursor.id, None),
            Err(Failure::Statement(error) | Failure::Session(error)) => {
                self.trail.ended(cursor.id, Some(error.state))
            }
        }
        let progress = progress?;
        if let Some(planned) = job.governed.planned() {
            Box::pin(self.check_unchanged(job, planned, current, progress)).await?;
        }
        self.adopt_settings()?;
        Ok((progress, rows))
    }

    /// When work that starts now must end.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let timeouts = self
            .settings
            .current()
            .statement_timeout
            .into_iter()
            .chain(self.config.limits.statement_timeout);
        timeouts.map(|timeout| Instant::now() + timeout).chain(self.transaction_deadline()).min()
    }

    pub(super) fn engine<'a>(
        &'a mut self,
        job: Job<'a>,
        describing: bool,
    ) -> (&'a mut dyn Link, Query<'a>, Output<'a>) {
        self.host = None;
        if job.governed.reads_catalog() {
            self.offer_host();
        }
        let transaction = self.current_transaction();
        transaction.used = true;
        let transaction = transaction.engine;
        let Job { governed, source, parameter_types, promised, reused, time_zone } = job;
        let (settings, limits, deadline) =
            (self.settings.current(), &self.config.limits, self.deadline());
        let (user, time_zone) =
            (self.principal.name.as_str(), time_zone.unwrap_or(&settings.time_zone));
        let query = Query {
            governed,
            source,
            parameter_types,
            promised,
            account: &self.account,
            reused,
            user,
            time_zone,
            host: self.host.as_ref().map(|(_, host)| host),
            transaction,
            current: None,
            patience: limits.pool_timeout,
        };
        let mut out =
            Output::new(&mut self.wire, &self.registration.interrupt, deadline, describing);
        out.patience = limits.idle_transaction_timeout;
        (&mut self.link, query, out)
    }

    /// Sends a portal's next rows. Gives their number, unless the limit stopped it.
    pub(super) async fn advance(
        &mut self,
        portal: &mut Portal,
        limit: u32,
        delivery: Delivery<'_>,
    ) -> Result<Option<u64>, Failure> {
        let was_running = matches!(portal.state, State::Suspended(..));
        let outcome = self.step(portal, limit, delivery).await;
        if let Some(Err(Failure::Statement(error))) = was_running.then_some(&outcome) {
            self.link.close(portal.number);
            self.trail.ended(portal.number, Some(error.state));
        }
        outcome
    }

    async fn step(
        &mut self,
        portal: &mut Portal,
        limit: u32,
        delivery: Delivery<'_>,
    ) -> Result<Option<u64>, Failure> {
        let prepared = Arc::clone(&portal.prepared);
        let (governed, step, id) = match std::mem::replace(&mut portal.state, State::Finished) {
            State::Finished => return Ok(Some(0)),
            State::Ready => {
                let id = if limit == 0 { 0 } else { portal.number };
                let governed = self.governed(&prepared).await?;
                // With no snapshot to share, nothing need tie it to the fate of this transaction.
                let isolation = self.current_transaction().engine.isolation;
                if id != 0
                    && portal.life != Life::Transaction
                    && isolation == Isolation::ReadCommitted
                {
                    self.link.set_apart(id);
                }
                (governed, Step::Open(&portal.arguments), id)
            }
            State::Suspended(running, epoch, role) => {
                let changed = |what: &str| {
                    let message = format!("the {what} has changed since this cursor was opened");
                    SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, message)
                        .with_hint("Run the query again.")
                };
                if role != self.role {
                    return Err(changed("role").into());
                }
                if epoch != self.epoch
                    && !self.governed(&prepared).await?.is_governed_like(&running)
                {
                    return Err(changed("policy").into());
                }
                (running, Step::Resume, portal.number)
            }
        };
        let promised = prepared.governance()?.promised.clone();
        let job = Job { promised: promised.as_deref(), ..prepared.job(&governed) };
        let (progress, rows) = self.run(job, step, Cursor { id, limit }, delivery).await?;
        portal.position += rows;
        match progress {
            Progress::Suspended => {
                portal.state = State::Suspended(governed, self.epoch, self.role.clone());
                Ok(None)
            }
            Progress::Finished => {
                if id != 0 {
                    self.link.close(id);
                }
                Ok(Some(rows))
            }
        }
    }
}
