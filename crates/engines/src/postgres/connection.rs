//! One connection to PostgreSQL.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Buf;
use futures::FutureExt;
use pactgate_sql::value::Style;
use postgres_protocol::message::frontend;
use rand::seq::SliceRandom;

use super::address::{Server, Target};
use super::errors::ServerError;
use super::mask_keys::MaskKeys;
use super::statements::Statements;
use super::{Address, login, session, tls};
use crate::EngineError;
use crate::net::wire::Wire;

/// PostgreSQL's own limit on a message.
pub(super) const MAX_MESSAGE: usize = 1 << 30;

const LINGERING: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    pub wire: Wire,
    pub handle: Handle,
    /// Whether it is PostgreSQL's own session, and so keeps settings and prepared statements.
    pub is_direct: bool,
    /// When it last answered.
    pub heard: Instant,
    /// Whether a reply is still owed. Such a connection cannot be used again.
    pub busy: bool,
    /// The time zone, style and search path that it is known to have.
    pub settings: Option<(String, Style, Arc<String>)>,
    pub statements: Statements,
    /// The mask keys that it was opened with.
    pub mask_keys: Arc<MaskKeys>,
}

/// What a request to cancel needs.
#[derive(Clone, Copy)]
pub(super) struct Handle {
    /// The server's index in the address.
    server: usize,
    key: (i32, i32),
}

impl Connection {
    /// Connects to the first of the address's servers that answers and is of the kind asked for.
    pub async fn open(address: &Address, mask_keys: Arc<MaskKeys>) -> Result<Self, EngineError> {
        let mut servers = Vec::from_iter(address.servers.iter().enumerate());
        let mut failure = EngineError::options("it names no host");
        if address.shuffles {
            servers.shuffle(&mut rand::rng());
        }
        for target in address.targets {
            for &server in &servers {
                let open = async {
                    let mut connection =
                        Self::log_in(address, server, Arc::clone(&mask_keys)).await?;
                    connection.greet(*target).await.map(|()| connection)
                };
                match tokio::time::timeout(address.connect_timeout, open).await {
                    Ok(Ok(connection)) => return Ok(connection),
                    Ok(Err(error)) => failure = error,
                    Err(_) => failure = EngineError::Unreachable("timed out".to_owned()),
                }
            }
        }
        let server = format!("PostgreSQL at {}", address.hosts());
        Err(EngineError::Connecting { server, cause: Box::new(failure) })
    }

    /// Only logs in, which is all that a connection to Pactgate itself needs.
    pub async fn log_in(
        address: &Address,
        (index, server): (usize, &Server),
        mask_keys: Arc<MaskKeys>,
    ) -> Result<Self, EngineError> {
        let (mut wire, end_point) = tls::dial(address, server).await?;
        let key = login::log_in(&mut wire, address, end_point, &mask_keys).await?;
        Ok(Self {
            wire,
            handle: Handle { server: index, key },
            is_direct: true,
            heard: Instant::now(),
            busy: false,
            settings: None,
            statements: Statements::default(),
            mask_keys,
        })
    }

    async fn greet(&mut self, target: Target) -> Result<(), EngineError> {
        let greeting = session::greeting(self.handle.key.0);
        let mut ask = async |sql: &str| {
            let rows = self.run(sql).await??;
            Ok::<_, EngineError>(rows.concat())
        };
        session::check_planner(&ask("SELECT version()").await?.concat())?;
        let [standby, read_only, settings] = ask(&greeting)
            .await?
            .try_into()
            .map_err(|_| EngineError::Protocol("invalid data".to_owned()))?;
        // A pooler gives its clients process ids of its own.
        self.is_direct = !settings.is_empty();
        match [Target::Any, Target::Standby(standby == "t"), Target::ReadOnly(read_only == "on")]
            .contains(&target)
        {
            true => Ok(()),
            false => Err(EngineError::Unsupported(
                "it is not what target_session_attrs asks for".to_owned(),
            )),
        }
    }

    /// Whether it still answers. One that a firewall has forgotten says nothing at all.
    pub async fn answers(&mut self, timeout: Duration) -> bool {
        matches!(tokio::time::timeout(timeout, self.run("")).await, Ok(Ok(_)))
    }

    /// As [`Connection::run`] for a query, under the settings that it relies on.
    pub async fn query(&mut self, sql: &str) -> io::Result<Result<Vec<Vec<String>>, ServerError>> {
        if self.is_direct {
            return self.run(sql).await;
        }
        let preamble = session::preamble(None, Style::default(), "pg_catalog");
        let rows = self.run(&format!("{preamble}; {sql}")).await?;
        Ok(rows.map(|rows| rows.into_iter().skip(1).collect()))
    }

    /// Whether it is still open. An idle server says nothing, unless it is closing the connection.
    pub fn is_alive(&mut self) -> bool {
        self.wire.buffered() == 0 && self.wire.fill().now_or_never().is_none()
    }

    /// Runs SQL of the proxy's own, and gives its rows as text, with NULL as an empty string.
    pub async fn run(&mut self, sql: &str) -> io::Result<Result<Vec<Vec<String>>, ServerError>> {
        frontend::query(sql, &mut self.wire.output)?;
        self.busy = true;
        self.wire.flush().await?;
        let mut outcome = Ok(Vec::new());
        loop {
            let frame = self.wire.frame(MAX_MESSAGE).await?;
            match (frame.tag, &mut outcome) {
                (b'D', Ok(rows)) => rows
                    .push(cells(&frame.body)?.into_iter().map(Option::unwrap_or_default).collect()),
                (b'E', _) => outcome = Err(ServerError::read(&frame.body)),
                (b'Z', _) => break,
                _ => {}
            }
        }
        self.busy = false;
        Ok(outcome)
    }

    pub async fn close(mut self) {
        frontend::terminate(&mut self.wire.output);
        let _ = self.wire.flush().await;
    }
}

impl Drop for Connection {
    /// Keeps a busy connection to a pooler open for a while. A pooler passes on a request to cancel
    /// only while its client is still connected.
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && self.busy
            && !self.is_direct
        {
            let mut wire = std::mem::replace(&mut self.wire, Wire::new(tokio::io::empty()));
            let until_ready = async move {
                while wire.frame(MAX_MESSAGE).await.is_ok_and(|frame| frame.tag != b'Z') {}
            };
            runtime.spawn(async move { tokio::time::timeout(LINGERING, until_ready).await });
        }
    }
}

/// The cells in the body of a `DataRow`, as text.
pub fn cells(mut row: &[u8]) -> io::Result<Vec<Option<String>>> {
    let cell = |row: &mut &[u8]| {
        let Ok(length) = usize::try_from(row.try_get_i32()?) else { return Ok(None) };
        let bytes = row.split_off(..length).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Some(String::from_utf8_lossy(bytes).into_owned()))
    };
    (0..row.try_get_u16()?).map(|_| cell(&mut row)).collect()
}

/// Asks the server to stop the query on a connection, and waits until it has taken that in.
pub(super) async fn cancel(address: &Address, Handle { server, key: (process, key) }: Handle) {
    let Some(server) = address.servers.get(server) else { return };
    let request = async {
        let (mut wire, _) = tls::dial(address, server).await?;
        frontend::cancel_request(process, key, &mut wire.output);
        wire.flush().await?;
        wire.fill().await.map_err(EngineError::from)
    };
    let _ = tokio::time::timeout(address.connect_timeout, request).await;
}
