//! One round trip to PostgreSQL: a request's messages, and the whole of its reply.

use std::io;
use std::sync::OnceLock;

use bytes::{Bytes, BytesMut};
use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::data::{ParameterDescription, RowDescription};
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;

use super::connection::Connection;
use super::errors::{ServerError, connection_lost};
use super::statements::Columns;
use crate::engine::{
    Arguments, Cursor, Description, Failure, Output, Probe, Progress, Query, format_of,
};

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Describe,
    Open(&'a Arguments, Cursor),
    Resume(Cursor),
}

/// The form in which a query is sent.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub sql: &'a str,
    pub types: &'a [u32],
    /// Values for parameters that the client wrote as literals.
    pub keys: &'a [String],
    /// Whether it stays prepared on the connection.
    pub kept: bool,
    /// Behind a pooler, the query that goes before it.
    pub preamble: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Reply {
    pub description: Description,
    /// Whether it describes a statement rather than runs one.
    parameters_seen: bool,
    suspended: bool,
    /// Whether the engine accepted the statement and its parameters.
    pub bound: bool,
    pub error: Option<ServerError>,
}

impl Reply {
    pub fn progress(&self) -> Progress {
        if self.suspended { Progress::Suspended } else { Progress::Finished }
    }
}

pub(super) fn portal(cursor: Cursor) -> String {
    if cursor.id == 0 { String::new() } else { format!("c{}", cursor.id) }
}

/// Sends a request and relays its reply. The connection stays busy unless all of that was read.
pub(super) async fn exchange(
    connection: &mut Connection,
    query: Query<'_>,
    (text, request): (Text<'_>, Request<'_>),
    out: &mut Output<'_>,
) -> Result<Reply, Failure> {
    connection.busy = true;
    let query =
        Query { probe: query.probe.filter(|_| matches!(request, Request::Open(..))), ..query };
    query.probe.into_iter().for_each(Probe::reset);
    let columns = write_alone(connection, query, (text, request), out.describing)
        .map_err(|_| SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the query is too large"))?;
    let mut reply = Reply::default();
    let formats = match request {
        Request::Open(arguments, _) => arguments.result_formats.as_slice(),
        _ => &[],
    };
    let expected = Expected {
        columns: columns.as_deref(),
        formats,
        in_preamble: text.preamble.is_some(),
        probe: query.probe,
        is_followed: false,
    };
    let relayed = relay(connection, query, expected, &mut reply, out).await;
    if text.kept && !reply.bound && !matches!(request, Request::Resume(_)) {
        connection.statements.forget(text.sql);
    }
    relayed.map(|()| reply)
}

/// Writes a request that has a round trip to itself.
fn write_alone(
    connection: &mut Connection,
    query: Query<'_>,
    (text, request): (Text<'_>, Request<'_>),
    describing: bool,
) -> io::Result<Option<Columns>> {
    if let Request::Open(arguments, Cursor { id: 0, limit: 0 }) = request
        && !text.kept
        && text.preamble.is_none()
        && query.probe.is_none()
        && text.types.is_empty()
        && arguments.result_formats.iter().all(|format| *format == 0)
    {
        return frontend::query(text.sql, &mut connection.wire.output).map(|()| None);
    }
    let columns = write(connection, query, (text, request), describing)?;
    frontend::sync(&mut connection.wire.output);
    Ok(columns)
}

/// Writes a query of the proxy's own.
fn write_own(sql: &str, out: &mut BytesMut) -> io::Result<()> {
    frontend::parse("", sql, [], out)?;
    let no_value = |(): (), _: &mut BytesMut| Ok(IsNull::Yes);
    frontend::bind("", "", [], [], no_value, [], out).map_err(|_| io::ErrorKind::InvalidInput)?;
    frontend::execute("", 0, out)
}

/// Writes a request's messages, with no `Sync`. If the statement is kept, it gives the cell for its
/// columns.
pub(super) fn write(
    connection: &mut Connection,
    query: Query<'_>,
    (text, request): (Text<'_>, Request<'_>),
    describing: bool,
) -> io::Result<Option<Columns>> {
    let Connection { wire, statements, .. } = connection;
    let out = &mut wire.output;
    let (name, known, columns) = match request {
        Request::Resume(_) => (String::new(), true, None),
        _ if text.kept => {
            let (name, known, columns) =
                statements.name(text.sql, text.types, query.time_zone, query.style);
            (name, known, Some(columns))
        }
        _ => (String::new(), false, None),
    };
    statements.closing.drain(..).try_for_each(|(kind, name)| frontend::close(kind, &name, out))?;
    let probe = query.probe.map(|probe| probe.sql.as_str());
    text.preamble.into_iter().chain(probe).try_for_each(|sql| write_own(sql, out))?;
    if !known {
        frontend::parse(&name, text.sql, text.types.iter().copied(), out)?;
    }
    match request {
        Request::Describe => frontend::describe(b'S', &name, out)?,
        Request::Open(Arguments { values, value_formats, result_formats }, cursor) => {
            let value = |value: Option<&[u8]>, out: &mut BytesMut| {
                out.extend_from_slice(value.unwrap_or_default());
                Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
            };
            let keys = text.keys.iter().map(|key| Some(key.as_bytes()));
            frontend::bind(
                &portal(cursor),
                &name,
                value_formats.iter().copied().filter(|_| text.keys.is_empty()),
                values.iter().map(Option::as_deref).chain(keys),
                value,
                result_formats.iter().copied(),
                out,
            )
            .map_err(|_| io::ErrorKind::InvalidInput)?;
            let needs_columns = describing || query.promised.is_some();
            if needs_columns && columns.as_ref().is_none_or(|columns| columns.get().is_none()) {
                frontend::describe(b'P', &portal(cursor), out)?;
            }
        }
        Request::Resume(_) => {}
    }
    if let Request::Open(_, cursor) | Request::Resume(cursor) = request {
        frontend::execute(&portal(cursor), i32::try_from(cursor.limit).unwrap_or(i32::MAX), out)?;
    }
    probe.into_iter().try_for_each(|sql| write_own(sql, out))?;
    Ok(columns)
}

/// Does to the body of a `RowDescription` what [`Query::identified`] does, and sets its formats.
fn identify(body: &mut [u8], query: Query<'_>, formats: &[i16]) -> Option<()> {
    let mut rest = body.get_mut(2..)?;
    for index in 0.. {
        let Some(name) = rest.iter().position(|byte| *byte == 0) else { break };
        let (field, after) = rest.get_mut(name + 1..)?.split_first_chunk_mut::<18>()?;
        let (table, number) = query.governed.catalog_column(index).unwrap_or_default();
        field[..4].copy_from_slice(&table.to_be_bytes());
        field[4..6].copy_from_slice(&number.to_be_bytes());
        if let Some(reference) = query.governed.described_type(index) {
            field[6..10].copy_from_slice(&reference.to_be_bytes());
            field[10..12].copy_from_slice(&4_i16.to_be_bytes());
        }
        field[16..].copy_from_slice(&format_of(formats, index).to_be_bytes());
        rest = after;
    }
    Some(())
}

/// Whether the body of a `RowDescription` has these types.
fn has_types(body: &[u8], query: Query<'_>, types: impl Iterator<Item = u32>) -> bool {
    let mut rest = body.get(2..).unwrap_or_default();
    let fields = std::iter::from_fn(|| {
        let name = rest.iter().position(|byte| *byte == 0)?;
        let (field, after) = rest.get(name + 1..)?.split_first_chunk::<18>()?;
        rest = after;
        Some(u32::from_be_bytes([field[6], field[7], field[8], field[9]]))
    });
    let described = |(index, ty)| query.governed.described_type(index).unwrap_or(ty);
    fields.enumerate().map(described).eq(types)
}

pub(super) struct Expected<'a> {
    pub columns: Option<&'a OnceLock<Bytes>>,
    pub formats: &'a [i16],
    /// Whether the reply starts with the preamble's.
    pub in_preamble: bool,
    pub probe: Option<&'a Probe>,
    /// Whether another query's reply comes next, unless this one fails.
    pub is_followed: bool,
}

/// Sends what has been written, and reads one whole reply. The engine's notices are dropped: a
/// view's functions may raise them for hidden rows.
pub(super) async fn relay(
    connection: &mut Connection,
    query: Query<'_>,
    Expected { columns, formats, mut in_preamble, probe, is_followed }: Expected<'_>,
    reply: &mut Reply,
    out: &mut Output<'_>,
) -> Result<(), Failure> {
    let wire = &mut connection.wire;
    let mut in_probe = probe.is_some();
    loop {
        if !in_preamble && !in_probe {
            wire.take_run(b'D', |rows, count| out.data(rows, count));
        }
        let Some(frame) = wire.take().map_err(|_| connection_lost())? else {
            out.wait(wire.flush_and_fill()).await?.map_err(|_| connection_lost())?;
            continue;
        };
        match frame.tag {
            b'C' if in_preamble => in_preamble = false,
            b'C' if in_probe => in_probe = false,
            b'C' if is_followed => return Ok(()),
            b'C' | b's' => {
                reply.suspended = frame.tag == b's';
                in_probe = probe.is_some();
            }
            b'2' if in_preamble || in_probe => {}
            b'D' if !in_preamble => probe.into_iter().for_each(|probe| probe.answer(&frame.body)),
            b't' => {
                reply.description.parameters = frame.decode::<ParameterDescription>()?.types;
                reply.parameters_seen = true;
            }
            b'T' if reply.parameters_seen => {
                reply.bound = true;
                reply.description.columns =
                    query.identified(frame.decode::<RowDescription>()?.fields);
            }
            b'T' | b'2' => {
                reply.bound = true;
                let body = match (frame.tag, columns) {
                    (b'T', Some(columns)) => {
                        Some(&**columns.get_or_init(|| Bytes::copy_from_slice(&frame.body)))
                    }
                    (b'T', None) => Some(&*frame.body),
                    _ => columns.and_then(OnceLock::get).map(|body| &**body),
                };
                if let Some(body) = body {
                    // The table has changed, and the client would read the rows by its old types.
                    if query.promised.is_some_and(|shape| {
                        !has_types(body, query, shape.columns.iter().map(|column| column.1))
                    }) {
                        return Err(crate::engine::changed_result().into());
                    }
                    out.encoded_columns(body, |body| identify(body, query, formats))
                        .ok_or_else(connection_lost)?;
                }
            }
            b'E' => reply.error = Some(ServerError::read(&frame.body)).filter(|error| !error.fatal),
            b'Z' => break,
            _ => {}
        }
    }
    connection.busy = false;
    Ok(())
}
