//! Records rows on their way to a client, and plays them again.

use async_trait::async_trait;
use pactgate_engines::engine::{ClientGone, Failure, Output, RowSink};
use pactgate_engines::net::wire::frame_bodies;
use pactgate_sql::error::SqlError;

use super::store::{Answer, Flight, Store};

/// About how many bytes of recorded rows a door is given at once.
const PIECE: usize = 32 << 10;

/// A frame's tag and length.
const HEADER: usize = 5;

/// The first whole rows, and their number.
fn first_piece(rows: &[u8]) -> (&[u8], u64) {
    let mut length = 0;
    let mut count = 0;
    for row in frame_bodies(rows) {
        length += HEADER + row.len();
        count += 1;
        if length >= PIECE {
            return (rows.get(..length).unwrap_or(rows), count);
        }
    }
    (rows, count)
}

/// Sends recorded rows, no faster than the client reads them.
pub(super) async fn play(mut rows: &[u8], out: &mut Output<'_>) -> Result<(), Failure> {
    while !rows.is_empty() {
        out.wait(std::future::ready(())).await?;
        let (piece, count) = first_piece(rows);
        out.data(piece, count);
        rows = rows.get(piece.len()..).unwrap_or_default();
    }
    Ok(())
}

/// Stands before a door's sink. While the rows fit in the cache, it takes them as fast as the
/// engine gives them, so that a slow client holds up nobody who waits for the same answer.
pub(super) struct Recorder<'a> {
    pub sink: &'a mut dyn RowSink,
    pub store: &'a Store,
    pub limit: usize,
    pub answer: Answer,
    /// `None` once the rows have outgrown the cache.
    pub flight: Option<Flight>,
    /// How many bytes of the answer's rows the sink has been given.
    pub passed: usize,
}

impl Recorder<'_> {
    fn is_behind(&self) -> bool {
        self.passed < self.answer.rows.len()
    }

    fn pass_on(&mut self) {
        while self.is_behind() && !self.sink.is_full() {
            let (piece, _) = first_piece(self.answer.rows.get(self.passed..).unwrap_or_default());
            self.sink.rows(piece);
            self.passed += piece.len();
        }
        if self.flight.is_none() && !self.is_behind() {
            self.passed = 0;
            self.answer.rows.clear();
            self.answer.shrink();
        }
    }

    /// Gives up the recording unless so many more bytes fit.
    pub fn make_room(&mut self, more: usize) {
        if self.flight.is_some() && !self.store.make_room(&mut self.answer, more, self.limit) {
            self.flight = None;
        }
    }
}

#[async_trait]
impl RowSink for Recorder<'_> {
    fn wants_columns(&self) -> bool {
        true
    }

    fn columns(&mut self, description: &[u8]) {
        self.answer.columns = description.to_vec();
        if self.sink.wants_columns() {
            self.sink.columns(description);
        }
    }

    fn rows(&mut self, rows: &[u8]) {
        self.make_room(rows.len());
        if self.flight.is_none() && self.answer.rows.is_empty() {
            self.sink.rows(rows);
        } else {
            self.answer.rows.reserve_exact(rows.len());
            self.answer.rows.extend_from_slice(rows);
            self.pass_on();
        }
    }

    fn notice(&mut self, notice: &SqlError) {
        self.sink.notice(notice);
    }

    fn refusal(&self) -> Option<&SqlError> {
        self.sink.refusal()
    }

    fn is_full(&self) -> bool {
        self.flight.is_none() && (self.is_behind() || self.sink.is_full())
    }

    async fn attend(&mut self) -> Result<(), ClientGone> {
        if self.sink.is_full() || !self.is_behind() {
            self.sink.attend().await?;
        }
        self.pass_on();
        Ok(())
    }
}
