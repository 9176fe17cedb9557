//! Runs one statement as the caller, in a session at the other end of a pipe.

use std::net::SocketAddr;
use std::sync::Arc;

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::value::Type;
use pgwire::messages::data::RowDescription;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use serde_json::{Value, json};

use crate::auth::Identity;
use crate::engine::{EngineError, cells};
use crate::server::Shared;
use crate::session;
use crate::wire::Wire;

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Caller {
    pub shared: Arc<Shared>,
    pub peer: SocketAddr,
    pub identity: Identity,
}

/// Numbers that JSON could round stay text.
fn typed(cell: Option<String>, ty: Option<&Type>) -> Value {
    match (cell, ty) {
        (Some(text), Some(Type::Bool)) => (text == "t").into(),
        (Some(text), Some(ty)) if ty.is_integer() => text
            .parse::<i64>()
            .ok()
            .filter(|it| it.unsigned_abs() < 1 << 53)
            .map_or(text.into(), Value::from),
        (cell, _) => cell.into(),
    }
}

async fn converse(
    mut wire: Wire,
    sql: &str,
    most: u16,
) -> std::io::Result<Result<Value, SqlError>> {
    let out = &mut wire.output;
    frontend::parse("", sql, [], out)?;
    frontend::bind("", "", [], [(); 0], |(), _| Ok(IsNull::Yes), [], out)
        .map_err(|_| std::io::ErrorKind::InvalidInput)?;
    frontend::describe(b'P', "", out)?;
    frontend::execute("", i32::from(most) + 1, out)?;
    frontend::sync(out);
    // A session that was refused has gone, and has left its reason to be read.
    let _ = wire.flush().await;
    let (mut columns, mut rows, mut notices) = (Vec::new(), Vec::<Value>::new(), Vec::new());
    let (mut bytes, mut cut, mut is_answered) = (0, false, false);
    loop {
        let frame = wire.frame(1 << 30).await?;
        match frame.tag {
            b'T' => {
                columns = frame
                    .decode::<RowDescription>()
                    .map(|it| it.fields)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|it| (it.name, Type::from_oid(it.type_id)))
                    .collect()
            }
            b'D' => {
                bytes += frame.body.len();
                cut |= rows.len() == usize::from(most) || bytes > MAX_BYTES;
                if !cut {
                    rows.push(
                        cells(&frame.body)?
                            .into_iter()
                            .zip(&columns)
                            .map(|(cell, (_, ty))| typed(cell, ty.as_ref()))
                            .collect(),
                    );
                }
            }
            b'N' => notices.push(EngineError::read(&frame.body).message),
            b'E' => {
                let EngineError { state, message, hint, .. } = EngineError::read(&frame.body);
                let mut error = SqlError::new(state, message);
                error.hint = hint;
                return Ok(Err(error));
            }
            b'H' => return Ok(Err(SqlError::unsupported("COPY here"))),
            b'1' => is_answered = true,
            b'Z' if is_answered => break,
            _ => {}
        }
    }
    notices.extend(cut.then(|| {
        format!("the result was cut after {} rows; filter or aggregate to see the rest", rows.len())
    }));
    let columns: Vec<Value> = columns
        .iter()
        .map(|(name, ty)| json!({"name": name, "type": ty.as_ref().map(ToString::to_string)}))
        .collect();
    Ok(Ok(json!({"columns": columns, "rows": rows, "truncated": cut, "notices": notices})))
}

impl Caller {
    /// At most `most` rows. Dropping this stops the query.
    pub async fn ask(&self, database: &str, sql: &str, most: u16) -> Result<Value, SqlError> {
        if sql.contains('\0') {
            return Err(SqlError::new(
                SqlState::INVALID_PARAMETER_VALUE,
                "SQL cannot have a NUL character",
            ));
        }
        let (_seat, others) = self.shared.seat();
        if others >= self.shared.generation.load().config.limits.connections {
            return Err(SqlError::new(
                SqlState::TOO_MANY_CONNECTIONS,
                "sorry, too many clients already",
            ));
        }
        let (near, far) = tokio::io::duplex(64 << 10);
        let names = (self.identity.login.as_str(), database);
        let session = session::serve_proved(
            Arc::clone(&self.shared),
            Wire::new(far),
            self.peer,
            names,
            Some(self.identity.clone()),
        );
        let ((), answer) = tokio::join!(Box::pin(session), converse(Wire::new(near), sql, most));
        answer.map_err(|_| {
            SqlError::new(
                SqlState::CONNECTION_FAILURE,
                "the statement could not be sent, or its session ended",
            )
        })?
    }
}
