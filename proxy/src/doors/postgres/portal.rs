//! Prepared statements and portals, which follow the policy as it changes, and running a query.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_engines::engine::budget::{Account, Charge};
use pactgate_engines::engine::{
    Arguments, Cursor, Description, Failure, Progress, Shape, changed_result,
};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, Script, Utility};
use policy_compiler::Governed;

use super::Session;
use super::replies::Severity;
use super::sink::{ClientSink, Delivery};
use crate::gateway::{Connection, Job, Step, Values};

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
    /// The governed query, after the epoch in which it was governed.
    current: Option<(u64, Arc<Governed>)>,
    /// The description that the client has been given.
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
    /// The memory that its parameters are charged for.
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

impl Prepared {
    /// Reads one statement. Its text is held to the limits of a `connection`, unless it is part of
    /// an admitted statement. An error comes with the text.
    pub fn new(
        sql: String,
        mut parameter_types: Vec<u32>,
        named: bool,
        connection: Option<&Connection>,
    ) -> Result<Self, (SqlError, String)> {
        let script =
            connection.map_or_else(|| Script::new(&sql), |connection| connection.script(&sql));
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
            let is_prepare = match &command {
                Some(Command::Utility(utility)) => matches!(**utility, Utility::Prepare { .. }),
                _ => false,
            };
            if !is_prepare {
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

    /// Charges its memory to an account, for a statement that the session will keep.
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
                self.connection.close_cursor(portal.number, None);
            }
        }
    }

    /// The statement under the policy as it is now.
    pub(super) async fn governed(&mut self, prepared: &Prepared) -> Result<Arc<Governed>, Failure> {
        let promised = match &*prepared.governance()? {
            Governance { current: Some((epoch, governed)), .. }
                if *epoch == self.connection.epoch() =>
            {
                return Ok(Arc::clone(governed));
            }
            Governance { promised, .. } => promised.clone(),
        };
        let script = Script::within(&prepared.sql, self.connection.limits().sql)?;
        let statement = script
            .statements()
            .next()
            .ok_or_else(|| SqlError::new(SqlState::SYNTAX_ERROR, "the statement is empty"))?;
        let search_path = prepared.settings.as_ref().map(|then| &*then.search_path);
        let governed =
            Arc::new(self.connection.govern(statement, search_path, &prepared.parameter_types)?);
        if let Some(promised) = promised
            && *promised != shape(&self.describe(prepared.job(&governed)).await?)
        {
            return Err(changed_result().into());
        }
        prepared.governance()?.current = Some((self.connection.epoch(), Arc::clone(&governed)));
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
        let (connection, mut sink) = self.sink(Delivery::Rows);
        connection.describe(job, &mut sink).await
    }

    /// Sends a query's rows, up to the cursor's limit, and counts them.
    pub(super) async fn run(
        &mut self,
        job: Job<'_>,
        step: Step<'_>,
        cursor: Cursor,
        delivery: Delivery<'_>,
    ) -> Result<(Progress, u64), Failure> {
        let wants_notices = !job.governed.notices().is_empty() && self.is_wanted(Severity::Notice);
        let (connection, sink) = self.sink(delivery);
        connection.run(job, step, cursor, &mut ClientSink { wants_notices, ..sink }).await
    }

    fn sink<'a>(&'a mut self, delivery: Delivery<'a>) -> (&'a mut Connection, ClientSink<'a>) {
        let write_timeout = self.connection.limits().idle_transaction_timeout;
        let sink = ClientSink {
            wire: &mut self.wire,
            delivery,
            write_timeout,
            wants_notices: false,
            has_begun: false,
        };
        (&mut self.connection, sink)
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
            self.connection.close_cursor(portal.number, Some(error.state));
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
                if id != 0 && portal.life != Life::Transaction {
                    self.connection.set_apart(id);
                }
                (governed, Step::Open(&portal.arguments), id)
            }
            State::Suspended(running, epoch, role) => {
                let changed = |what: &str| {
                    let message = format!("the {what} has changed since this cursor was opened");
                    SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, message)
                        .with_hint("Run the query again.")
                };
                if role.as_deref() != self.connection.role() {
                    return Err(changed("role").into());
                }
                if epoch != self.connection.epoch()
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
                portal.state = State::Suspended(
                    governed,
                    self.connection.epoch(),
                    self.connection.role().map(str::to_owned),
                );
                Ok(None)
            }
            Progress::Finished => {
                if id != 0 {
                    self.connection.close_cursor(id, None);
                }
                Ok(Some(rows))
            }
        }
    }
}
