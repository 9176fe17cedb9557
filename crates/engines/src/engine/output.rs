//! Where an engine's rows go.

use async_trait::async_trait;
use bytes::BytesMut;
use pactgate_sql::error::SqlError;
use pactgate_sql::stop::Stop;
use pgwire::messages::Message;
use pgwire::messages::data::RowDescription;
use tokio::time::Instant;

use super::interrupt::canceled;
use super::{Failure, Interrupt};
use crate::net::wire::Column;

/// Takes one query's result, for whichever door asked.
///
/// Every engine gives it in Postgres's encoding. So a value has one text at every door, and
/// PostgreSQL's own rows pass through undecoded.
#[async_trait]
pub trait RowSink: Send + Sync {
    /// Whether [`RowSink::columns`] is to be called before the rows.
    fn wants_columns(&self) -> bool;

    /// Takes the body of a `RowDescription`.
    fn columns(&mut self, description: &[u8]);

    /// Takes whole `DataRow` messages.
    fn rows(&mut self, rows: &[u8]);

    fn notice(&mut self, notice: &SqlError);

    /// Why it could not take what it was last given, which fails the query.
    fn refusal(&self) -> Option<&SqlError> {
        None
    }

    /// Whether it must pass on what it has before the engine is read again.
    fn is_full(&self) -> bool;

    /// Runs while the engine is waited for. It passes on its rows if it is full, and otherwise
    /// watches for its client to go. Cancel-safe.
    async fn attend(&mut self) -> Result<(), ClientGone>;
}

pub struct ClientGone;

/// A sink as an engine uses it, with the reasons that the query may have to stop.
pub struct Output<'a> {
    sink: &'a mut dyn RowSink,
    interrupt: &'a Interrupt,
    deadline: Option<Instant>,
    /// Whether the sink has yet to be given the columns.
    pub describing: bool,
    pub rows: u64,
}

impl<'a> Output<'a> {
    pub fn new(
        sink: &'a mut dyn RowSink,
        interrupt: &'a Interrupt,
        deadline: Option<Instant>,
    ) -> Self {
        Self { describing: sink.wants_columns(), sink, interrupt, deadline, rows: 0 }
    }

    /// What it was made of, so that another sink can be put before its own.
    pub fn parts(&mut self) -> (&mut dyn RowSink, &Interrupt, Option<Instant>) {
        let sink: &mut dyn RowSink = &mut *self.sink;
        (sink, self.interrupt, self.deadline)
    }

    pub fn stop(&self) -> Stop {
        self.interrupt.stop(self.deadline)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Brings the deadline forward, for a query whose time began before this was made.
    pub fn end_by(&mut self, deadline: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// Whether the query's time is up.
    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    pub fn columns(&mut self, columns: Vec<Column>) -> Result<(), SqlError> {
        if std::mem::take(&mut self.describing) {
            let mut body = BytesMut::new();
            let encoded = RowDescription::new(columns).encode_body(&mut body);
            encoded.map_err(|_| SqlError::internal("the result's columns cannot be described"))?;
            self.sink.columns(&body);
        }
        Ok(())
    }

    /// As [`Self::columns`], from the body of a `RowDescription`. Nothing is sent unless `mend`
    /// succeeds.
    pub fn encoded_columns(
        &mut self,
        body: &[u8],
        mend: impl FnOnce(&mut [u8]) -> Option<()>,
    ) -> Option<()> {
        if std::mem::take(&mut self.describing) {
            let mut body = body.to_vec();
            mend(&mut body)?;
            self.sink.columns(&body);
        }
        Some(())
    }

    /// Takes whole `DataRow` messages.
    pub fn data(&mut self, rows: &[u8], count: u64) {
        self.sink.rows(rows);
        self.rows += count;
    }

    /// Fails if the sink has refused something.
    pub fn check_sink(&self) -> Result<(), Failure> {
        self.sink.refusal().map_or(Ok(()), |error| Err(error.clone().into()))
    }

    /// Passes on the rows so far, then waits for `work`, unless the query must stop first. A slow
    /// client therefore slows the engine. `work` must be cancel-safe if it is to be tried again.
    pub async fn wait<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.check_sink()?;
        let Self { sink, interrupt, deadline, .. } = self;
        let mut work = std::pin::pin!(work);
        loop {
            if let Some(failure) = interrupt.take() {
                return Err(failure);
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(canceled("statement timeout").into());
            }
            let is_full = sink.is_full();
            // Both are lazy, so work that is ready at once allocates nothing and sets no timer.
            let attending = async { sink.attend().await };
            let timeout =
                async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await };
            tokio::select! {
                biased;
                done = &mut work, if !is_full => return Ok(done),
                attended = attending => attended.map_err(|ClientGone| Failure::Client)?,
                () = interrupt.woken() => {}
                () = timeout, if deadline.is_some() => {}
            }
        }
    }
}
