//! One connection to PostgreSQL.

use std::io;
use std::sync::Arc;

use bytes::Buf;
use futures::FutureExt;
use postgres_protocol::message::frontend;

use super::errors::EngineError;
use super::statements::Statements;
use super::{Address, login, tls};
use crate::config::Secret;
use crate::wire::Wire;

/// PostgreSQL's own limit on a message.
pub(super) const MAX_MESSAGE: usize = 1 << 30;

pub(super) struct Connection {
    pub wire: Wire,
    pub key: (i32, i32),
    /// Whether a reply is still owed. Such a connection cannot be used again.
    pub busy: bool,
    /// The time zone and search path that it is known to have.
    pub settings: Option<(String, Arc<String>)>,
    pub statements: Statements,
    /// The mask key that it was opened with.
    pub mask_key: Option<Arc<KeySetting>>,
}

/// The mask key as a setting of the start-up message, which PostgreSQL neither logs nor lists.
#[derive(PartialEq, Eq)]
pub(super) struct KeySetting {
    /// Each key has its own, so that SQL for one key fails on a connection with another.
    pub name: String,
    pub value: Secret,
}

impl Connection {
    pub async fn open(
        address: &Address,
        mask_key: Option<Arc<KeySetting>>,
    ) -> Result<Self, String> {
        let open = async {
            let mut wire = tls::dial(address).await?;
            let key = login::log_in(&mut wire, address, mask_key.as_deref()).await?;
            Ok(Self {
                wire,
                key,
                busy: false,
                settings: None,
                statements: Statements::default(),
                mask_key,
            })
        };
        let opened = tokio::time::timeout(address.connect_timeout, open).await;
        opened
            .unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut)))
            .map_err(|error| format!("cannot connect to {address}: {error}"))
    }

    /// An idle server says nothing, unless it is closing the connection.
    pub fn is_alive(&mut self) -> bool {
        self.wire.buffered() == 0 && self.wire.fill().now_or_never().is_none()
    }

    /// Runs SQL of the proxy's own, and gives its rows as text, with NULL as an empty string.
    pub async fn run(&mut self, sql: &str) -> io::Result<Result<Vec<Vec<String>>, EngineError>> {
        frontend::query(sql, &mut self.wire.output)?;
        self.busy = true;
        self.wire.flush().await?;
        let mut outcome = Ok(Vec::new());
        loop {
            let frame = self.wire.frame(MAX_MESSAGE).await?;
            match (frame.tag, &mut outcome) {
                (b'D', Ok(rows)) => rows
                    .push(cells(&frame.body)?.into_iter().map(Option::unwrap_or_default).collect()),
                (b'E', _) => outcome = Err(EngineError::read(&frame.body)),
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

pub(crate) fn cells(mut row: &[u8]) -> io::Result<Vec<Option<String>>> {
    let cell = |row: &mut &[u8]| {
        let Ok(length) = usize::try_from(row.try_get_i32()?) else { return Ok(None) };
        let bytes = row.split_off(..length).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Some(String::from_utf8_lossy(bytes).into_owned()))
    };
    (0..row.try_get_u16()?).map(|_| cell(&mut row)).collect()
}

/// Asks the server to stop the query on a connection, and waits until it has taken that in.
pub(super) async fn cancel(address: &Address, (process, key): (i32, i32)) {
    let request = async {
        let mut wire = tls::dial(address).await?;
        frontend::cancel_request(process, key, &mut wire.output);
        wire.flush().await?;
        wire.fill().await
    };
    let _: Result<io::Result<()>, _> = tokio::time::timeout(address.connect_timeout, request).await;
}
