//! Where an engine's rows go, and how a running query learns that it must stop.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::stop::Stop;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Copier, Failure};
use crate::wire::{Column, Wire};

/// Rows wait until this many bytes have gathered, so that a small result leaves in one write.
const WORTH_A_WRITE: usize = 8 << 10;

/// How far a client may send ahead while its query runs, before it is no longer watched.
const MAX_READ_AHEAD: usize = 64 << 10;

/// Reaches a session from outside.
#[derive(Default)]
pub(crate) struct Interrupt {
    state: Arc<Mutex<Pending>>,
    wake: Notify,
}

#[derive(Default)]
struct Pending {
    cancel: bool,
    /// Whether the session should end as soon as it is at rest.
    draining: bool,
    end: Option<SqlError>,
}

impl Interrupt {
    fn with<T>(&self, change: impl FnOnce(&mut Pending) -> T) -> T {
        change(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn cancel(&self) {
        self.with(|pending| pending.cancel = true);
        self.wake.notify_one();
    }

    pub fn end(&self, reason: &str) {
        let error = SqlError::new(
            SqlState::ADMIN_SHUTDOWN,
            format!("terminating connection because {reason}"),
        );
        self.with(|pending| pending.end = Some(error));
        self.wake.notify_one();
    }

    pub fn drain(&self) {
        self.with(|pending| pending.draining = true);
        self.wake.notify_one();
    }

    /// A cancel that arrives while the session is idle is for a query that has already finished.
    pub fn forget_cancel(&self) {
        self.with(|pending| pending.cancel = false);
    }

    pub fn ending(&self) -> Option<SqlError> {
        self.with(|pending| pending.end.clone())
    }

    /// Cancel-safe.
    pub async fn ended(&self, at_rest: bool) -> SqlError {
        loop {
            if at_rest && self.with(|pending| pending.draining) {
                self.end(crate::server::SHUTTING_DOWN);
            }
            if let Some(error) = self.ending() {
                return error;
            }
            self.wake.notified().await;
        }
    }

    /// For work that computes and never waits.
    pub fn stop(&self, deadline: Option<Instant>) -> Stop {
        let state = Arc::clone(&self.state);
        Stop::when(move || {
            let pending = state.lock().unwrap_or_else(PoisonError::into_inner);
            let is_late = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let cause = (pending.cancel || pending.end.is_some()).then_some("user request");
            cause.or(is_late.then_some("statement timeout")).map(canceled)
        })
    }

    fn take(&self) -> Option<Failure> {
        self.with(|pending| match &pending.end {
            Some(error) => Some(Failure::Session(error.clone())),
            None => std::mem::take(&mut pending.cancel).then(|| canceled("user request").into()),
        })
    }
}

fn canceled(cause: &str) -> SqlError {
    SqlError::new(SqlState::QUERY_CANCELED, format!("canceling statement due to {cause}"))
}

/// What becomes of a query's rows.
#[derive(Clone, Copy)]
pub(crate) enum Delivery<'a> {
    Rows,
    /// Sent after a `RowDescription`.
    Described,
    /// Only counted.
    Discarded,
    Copied(&'a Copier<'a>),
}

pub(crate) struct Output<'a> {
    wire: &'a mut Wire,
    interrupt: &'a Interrupt,
    deadline: Option<Instant>,
    /// How long the client may leave rows unread.
    pub patience: Option<Duration>,
    /// Whether the client expects a `RowDescription` before the rows.
    pub describing: bool,
    pub delivery: Delivery<'a>,
    pub rows: u64,
}

impl<'a> Output<'a> {
    pub fn new(
        wire: &'a mut Wire,
        interrupt: &'a Interrupt,
        deadline: Option<Instant>,
        describing: bool,
    ) -> Self {
        Self {
            wire,
            interrupt,
            deadline,
            patience: None,
            describing,
            delivery: Delivery::Rows,
            rows: 0,
        }
    }

    pub fn stop(&self) -> Stop {
        self.interrupt.stop(self.deadline)
    }

    pub fn columns(&mut self, columns: Vec<Column>) {
        if std::mem::take(&mut self.describing) {
            self.wire.describe(Some(columns));
        }
    }

    /// As [`Self::columns`], from the body of a `RowDescription`. Nothing is sent unless `mend`
    /// succeeds.
    pub fn encoded_columns(
        &mut self,
        body: &[u8],
        mend: impl FnOnce(&mut [u8]) -> Option<()>,
    ) -> Option<()> {
        if !std::mem::take(&mut self.describing) {
            return Some(());
        }
        let (length, output) = (i32::try_from(body.len() + 4).ok()?, &mut self.wire.output);
        let start = output.len();
        output.put_u8(b'T');
        output.put_i32(length);
        output.extend_from_slice(body);
        output.get_mut(start + 5..).and_then(mend).or_else(|| {
            output.truncate(start);
            None
        })
    }

    /// Takes whole `DataRow` messages.
    pub fn data(&mut self, rows: &[u8], count: u64) {
        match self.delivery {
            Delivery::Rows | Delivery::Described => self.wire.output.extend_from_slice(rows),
            Delivery::Discarded => {}
            Delivery::Copied(copier) => copier.rows(&mut self.wire.output, rows, self.rows == 0),
        }
        self.rows += count;
    }

    /// Passes on the rows so far, then waits for `work`, unless the query must stop first. A slow
    /// client therefore slows the engine. `work` must be cancel-safe if it is to be tried again.
    pub async fn wait<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let Self { wire, interrupt, deadline, patience, .. } = self;
        let mut work = std::pin::pin!(work);
        loop {
            if let Some(failure) = interrupt.take() {
                return Err(failure);
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(canceled("statement timeout").into());
            }
            let full = wire.output.len() >= WORTH_A_WRITE;
            let watching = full || wire.buffered() < MAX_READ_AHEAD;
            tokio::select! {
                biased;
                done = &mut work, if !full => return Ok(done),
                alive = async { if full { wire.flush_within(*patience).await } else { wire.fill().await } }, if watching => {
                    alive.map_err(|_| Failure::Client)?;
                }
                () = interrupt.wake.notified() => {}
                // Last, so that work which is ready at once never sets a timer.
                () = async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => {}
            }
        }
    }
}

/// Appends a `DataRow`.
pub(crate) fn write_row<'a>(
    out: &mut BytesMut,
    cells: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
) {
    let length = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX);
    out.put_u8(b'D');
    let start = out.len();
    out.put_i32(0);
    out.put_u16(u16::try_from(cells.len()).unwrap_or(u16::MAX));
    for cell in cells {
        out.put_i32(cell.map_or(-1, |bytes| length(bytes.len())));
        out.extend_from_slice(cell.unwrap_or_default());
    }
    let total = length(out.len() - start);
    if let Some(slot) = out.get_mut(start..start + 4) {
        slot.copy_from_slice(&total.to_be_bytes());
    }
}
