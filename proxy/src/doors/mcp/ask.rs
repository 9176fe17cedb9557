//! Runs one query as the caller, on a connection of its own.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::Utc;
use pactgate_contract::principal::{Door, Session};
use pactgate_engines::engine::{Arguments, ClientGone, Cursor, Failure, RowSink};
use pactgate_engines::net::wire::{Frame, frame_bodies};
use pactgate_engines::postgres::cells;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::value::Type;
use pgwire::messages::data::RowDescription;
use policy_compiler::Outline;
use serde_json::{Value, json};
use tracing::Instrument;

use crate::auth::Identity;
use crate::gateway::{Arrival, Connection, Gateway, Job, PURPOSE, Step};

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Caller {
    pub gateway: Arc<Gateway>,
    pub peer: SocketAddr,
    pub identity: Identity,
    /// Why it says that this call reads. The gateway checks that it may.
    pub purpose: Option<String>,
}

pub(super) fn arrival<'a>(
    peer: SocketAddr,
    user: &'a str,
    database: &'a str,
    purpose: Option<&str>,
) -> Arrival<'a> {
    let settings = [("application_name", "mcp"), (PURPOSE, purpose.unwrap_or_default())];
    let settings = Ok(settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
    Arrival { door: Door::Mcp, peer, user, database, application: "mcp", settings }
}

/// The start of a result, as far as it fits the limits.
#[derive(Default)]
struct Answer {
    most_rows: usize,
    description: Vec<u8>,
    /// The bodies of `DataRow` messages.
    rows: Vec<Vec<u8>>,
    bytes: usize,
    is_cut: bool,
    notices: Vec<String>,
}

#[async_trait]
impl RowSink for Answer {
    fn wants_columns(&self) -> bool {
        true
    }

    fn columns(&mut self, description: &[u8]) {
        self.description = description.to_vec();
    }

    fn rows(&mut self, rows: &[u8]) {
        for row in frame_bodies(rows) {
            self.bytes += row.len();
            self.is_cut |= self.rows.len() == self.most_rows || self.bytes > MAX_BYTES;
            if !self.is_cut {
                self.rows.push(row.to_vec());
            }
        }
    }

    fn notice(&mut self, notice: &SqlError) {
        self.notices.push(notice.message.clone());
    }

    fn is_full(&self) -> bool {
        false
    }

    /// A caller that goes away drops the whole call.
    async fn attend(&mut self) -> Result<(), ClientGone> {
        std::future::pending().await
    }
}

/// A cell as JSON. Numbers that JSON could round stay text.
fn typed(cell: Option<String>, ty: Option<&Type>) -> Value {
    match (cell, ty) {
        (Some(text), Some(Type::Bool)) => (text == "t").into(),
        (Some(text), Some(ty)) if ty.is_integer() => text
            .parse::<i64>()
            .ok()
            .filter(|number| number.unsigned_abs() < 1 << 53)
            .map_or(text.into(), Value::from),
        (cell, _) => cell.into(),
    }
}

impl Answer {
    fn json(mut self) -> Result<Value, SqlError> {
        let description = Frame { tag: b'T', body: self.description.as_slice().into() };
        let fields = description.decode::<RowDescription>()?.fields;
        let types = Vec::from_iter(fields.iter().map(|field| Type::from_oid(field.type_id)));
        let mut rows = Vec::<Value>::new();
        for row in &self.rows {
            let cells = cells(row).map_err(|_| SqlError::not_utf8())?.into_iter();
            rows.push(cells.zip(&types).map(|(cell, ty)| typed(cell, ty.as_ref())).collect());
        }
        if self.is_cut {
            let count = rows.len();
            self.notices.push(format!(
                "the result was cut after {count} rows; filter or aggregate to see the rest"
            ));
        }
        let columns = fields.iter().zip(&types).map(
            |(field, ty)| json!({"name": field.name, "type": ty.as_ref().map(ToString::to_string)}),
        );
        let columns = Vec::from_iter(columns);
        Ok(json!({
            "columns": columns,
            "rows": rows,
            "truncated": self.is_cut,
            "notices": self.notices,
        }))
    }
}

async fn run(connection: &mut Connection, sql: &str, most_rows: u16) -> Result<Answer, Failure> {
    connection.take_up(0);
    connection.refresh()?;
    let script = connection.script(sql)?;
    let [statement] = Vec::from_iter(script.statements().take(2))[..] else {
        return Err(SqlError::new(SqlState::SYNTAX_ERROR, "give exactly one statement").into());
    };
    if !statement.is_query() && statement.command(connection.major())?.is_some() {
        return Err(
            SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "only a query can be run here").into()
        );
    }
    if let number @ 1.. = statement.parameter_count() {
        let message = format!("there is no parameter ${number}");
        return Err(SqlError::new(SqlState::UNDEFINED_PARAMETER, message).into());
    }
    let governed = connection.govern(statement, None, &[])?;
    let mut answer = Answer { most_rows: most_rows.into(), ..Answer::default() };
    // One row more shows whether there is a rest.
    let cursor = Cursor { id: 1, limit: u32::from(most_rows) + 1 };
    let job = Job::once(&governed, (sql, 0));
    connection.run(job, Step::Open(&Arguments::default()), cursor, &mut answer).await?;
    connection.close_cursor(cursor.id, None);
    Ok(answer)
}

/// What the logs say of one call.
pub(super) fn span(peer: SocketAddr) -> tracing::Span {
    tracing::error_span!("connection", door = "mcp", %peer, user = tracing::field::Empty)
}

impl Caller {
    /// The datasets that it has in a database, or those with this name.
    pub fn datasets(&self, database: &str, name: Option<&str>) -> Vec<Outline> {
        let session = Session { purpose: self.purpose.clone(), door: Door::Mcp, time: Utc::now() };
        self.gateway.datasets(&self.identity, session, database, name)
    }

    /// Runs one query. Dropping the future stops it.
    pub async fn ask(&self, database: &str, sql: &str, most_rows: u16) -> Result<Value, SqlError> {
        self.connect_and_ask(database, sql, most_rows).instrument(span(self.peer)).await
    }

    async fn connect_and_ask(
        &self,
        database: &str,
        sql: &str,
        most_rows: u16,
    ) -> Result<Value, SqlError> {
        if sql.contains('\0') {
            return Err(SqlError::new(
                SqlState::INVALID_PARAMETER_VALUE,
                "SQL cannot have a NUL character",
            ));
        }
        let (_seat, others) = self.gateway.seat();
        if others >= self.gateway.config().limits.connections {
            return Err(SqlError::new(
                SqlState::TOO_MANY_CONNECTIONS,
                "sorry, too many clients already",
            ));
        }
        let arrival = arrival(self.peer, &self.identity.login, database, self.purpose.as_deref());
        let mut connection = self.gateway.connect(&arrival, Ok(self.identity.clone()))?;
        let outcome = tokio::select! {
            biased;
            never = connection.watch_expiry() => match never {},
            outcome = Box::pin(run(&mut connection, sql, most_rows)) => outcome,
        };
        let outcome = outcome.map_err(|failure| match failure {
            Failure::Statement(error) | Failure::Session(error) => {
                connection.record_refusal(sql, error.state).err().unwrap_or(error)
            }
            Failure::Client => SqlError::new(SqlState::CONNECTION_FAILURE, "the caller has gone"),
        });
        connection.close().await;
        outcome?.json()
    }
}
