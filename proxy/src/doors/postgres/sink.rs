//! Passes a query's rows on to the client's socket.

use std::time::Duration;

use async_trait::async_trait;
use bytes::{BufMut, BytesMut};
use pactgate_engines::engine::{ClientGone, RowSink};
use pactgate_engines::net::wire::Wire;
use pactgate_sql::error::SqlError;

use super::copier::Copier;
use super::recode::{Layout, sending};
use super::replies::{Replies, Severity};
use super::scroll::KeptRows;
use crate::gateway::Encoding;

/// What becomes of a query's rows.
#[derive(Clone, Copy)]
pub(super) enum Delivery<'a> {
    Rows,
    /// Sent after a `RowDescription`.
    Described,
    /// Only counted.
    Discarded,
    Copied(&'a Copier<'a>),
    /// Stored, as the engine gave them.
    Kept(&'a KeptRows),
}

/// Rows wait until this many bytes have gathered, so that a small result leaves in one write.
const WORTH_A_WRITE: usize = 8 << 10;

/// How far a client may send ahead while its query runs, before it is no longer watched.
const MAX_READ_AHEAD: usize = 64 << 10;

pub(super) struct ClientSink<'a> {
    pub wire: &'a mut Wire,
    pub delivery: Delivery<'a>,
    /// How long the client may leave rows unread.
    pub write_timeout: Option<Duration>,
    pub wants_notices: bool,
    /// Whether any row has been sent.
    pub has_begun: bool,
    /// The encoding of names and notices.
    pub encoding: Encoding,
    /// How rows are converted, if they are.
    pub layout: Option<Box<Layout>>,
    /// Why nothing more is passed on.
    pub refusal: Option<Box<SqlError>>,
}

impl ClientSink<'_> {
    fn deliver(&mut self, rows: &[u8]) -> Result<(), SqlError> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        match self.delivery {
            Delivery::Rows | Delivery::Described => self.wire.output.extend_from_slice(rows),
            Delivery::Discarded => {}
            Delivery::Copied(copier) => copier.rows(&mut self.wire.output, rows, is_first),
            Delivery::Kept(kept) => kept.add(rows)?,
        }
        Ok(())
    }
}

#[async_trait]
impl RowSink for ClientSink<'_> {
    fn wants_columns(&self) -> bool {
        matches!(self.delivery, Delivery::Described)
    }

    fn columns(&mut self, description: &[u8]) {
        let sent = sending(self.wire, self.encoding, |wire| {
            wire.output.put_u8(b'T');
            wire.output.put_i32(i32::try_from(description.len() + 4).unwrap_or(i32::MAX));
            wire.output.extend_from_slice(description);
        });
        self.refusal = sent.err().map(Box::new);
    }

    fn rows(&mut self, rows: &[u8]) {
        let sent = match &self.layout {
            _ if self.refusal.is_some() => return,
            None => self.deliver(rows),
            Some(layout) => {
                let mut converted = BytesMut::new();
                let outcome = layout.encode(rows, &mut converted);
                self.deliver(&converted).and(outcome)
            }
        };
        self.refusal = sent.err().map(Box::new);
    }

    fn notice(&mut self, notice: &SqlError) {
        if self.wants_notices {
            // Every encoding can take a notice.
            let _ =
                sending(self.wire, self.encoding, |wire| wire.report(Severity::Notice, notice, ""));
        }
    }

    fn refusal(&self) -> Option<&SqlError> {
        self.refusal.as_deref()
    }

    fn is_full(&self) -> bool {
        self.wire.output.len() >= WORTH_A_WRITE
    }

    async fn attend(&mut self) -> Result<(), ClientGone> {
        let outcome = match self.is_full() {
            true => self.wire.flush_within(self.write_timeout).await,
            false if self.wire.buffered() < MAX_READ_AHEAD => self.wire.fill().await,
            false => std::future::pending().await,
        };
        outcome.map_err(|_| ClientGone)
    }
}
