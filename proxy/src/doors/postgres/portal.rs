//! Prepared statements and portals, which follow the policy as it changes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_engines::engine::budget::{Account, Charge};
use pactgate_engines::engine::{Arguments, Description, Failure, Shape, changed_result};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, Script, Utility};
use pactgate_sql::value::Style;
use policy_compiler::Governed;

use super::Session;
use super::scroll::Scroll;
use super::sink::Delivery;
use crate::gateway::{Connection, Job, Values};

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
    pub promised: Option<Arc<Shape>>,
    /// The style and the search path under which Postgres would have read its literals.
    pub read_under: Option<(Style, Arc<[String]>)>,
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
    /// What a `SCROLL` cursor has besides.
    pub scroll: Option<Box<Scroll>>,
    /// The memory that its parameters and its settings are charged for.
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
    Suspended(Opened),
    Finished,
}

/// A query that has begun to give rows.
pub(super) struct Opened {
    pub governed: Arc<Governed>,
    /// The last epoch in which it was still allowed to.
    pub epoch: u64,
    /// The role that the audit has for it.
    pub role: Option<String>,
    /// The session's style when it last gave rows.
    pub style: Style,
}

impl Portal {
    /// One that has not started, and that lasts as long as its transaction.
    pub fn new(prepared: Arc<Prepared>, arguments: Arguments) -> Self {
        Self {
            number: 0,
            prepared,
            arguments,
            state: State::Ready,
            position: 0,
            declared_format: None,
            life: Life::Transaction,
            scroll: None,
            _charge: None,
        }
    }
}

impl Prepared {
    /// Reads one statement. Its text is held to the limits of a `connection`, unless it is a query
    /// inside an admitted statement. An error comes with the text.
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
            let command = match connection {
                Some(connection) if !statement.is_query() => {
                    statement.command(connection.major())?
                }
                _ => None,
            };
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
            settings: self.settings.as_deref(),
        }
    }

    /// The query and what the client has been told of it, if it was governed in this epoch.
    pub fn governed_in(&self, epoch: u64) -> Option<(Arc<Governed>, Option<Arc<Shape>>)> {
        let governance = self.governance().ok()?;
        let (_, governed) = governance.current.as_ref().filter(|(then, _)| *then == epoch)?;
        Some((Arc::clone(governed), governance.promised.clone()))
    }

    pub fn governance(&self) -> Result<MutexGuard<'_, Governance>, SqlError> {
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
        let settings = prepared.settings.as_deref();
        let governed =
            Arc::new(self.connection.govern(statement, settings, &prepared.parameter_types)?);
        if let Some(promised) = promised
            && *promised != shape(&self.describe(prepared.job(&governed)).await?)
        {
            return Err(changed_result().into());
        }
        let session = self.connection.settings.current();
        let mut governance = prepared.governance()?;
        governance.current = Some((self.connection.epoch(), Arc::clone(&governed)));
        governance
            .read_under
            .get_or_insert_with(|| (session.style, Arc::clone(&session.search_path)));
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

    pub(super) async fn describe(&mut self, job: Job<'_>) -> Result<Description, Failure> {
        let (connection, mut sink) = self.sink(Delivery::Rows);
        connection.describe(job, &mut sink).await
    }
}
