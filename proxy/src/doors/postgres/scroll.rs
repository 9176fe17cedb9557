//! `SCROLL` cursors. An engine only goes forward, so the rows that it has given are kept here.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_engines::engine::Failure;
use pactgate_engines::engine::budget::{Account, Charge};
use pactgate_engines::net::wire::frame_bodies;
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::Movement;

use super::Session;
use super::portal::{Opened, Portal, State};
use super::sink::Delivery;

/// Whole `DataRow` messages, charged to their user.
pub(super) struct KeptRows {
    account: Account,
    batches: Mutex<Vec<Batch>>,
}

/// Rows that came together. They are never moved, and take no more room than is charged.
struct Batch {
    /// How many rows came before them.
    before: usize,
    bytes: Box<[u8]>,
    /// Where each row ends.
    ends: Box<[usize]>,
    _charge: Charge,
}

fn rows_in(batches: &[Batch]) -> usize {
    batches.last().map_or(0, |last| last.before + last.ends.len())
}

impl KeptRows {
    pub fn new(account: Account) -> Self {
        Self { account, batches: Mutex::default() }
    }

    fn batches(&self) -> MutexGuard<'_, Vec<Batch>> {
        self.batches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, rows: &[u8]) -> Result<(), SqlError> {
        let mut end = 0;
        let ends: Box<[usize]> = frame_bodies(rows)
            .map(|row| {
                end += 5 + row.len();
                end
            })
            .collect();
        // The list of batches doubles as it grows.
        let weight = rows.len() + size_of_val(&*ends) + 2 * size_of::<Batch>();
        let _charge = self.account.charge(weight)?;
        let mut batches = self.batches();
        let before = rows_in(&batches);
        batches.push(Batch { before, bytes: rows.into(), ends, _charge });
        Ok(())
    }

    fn count(&self) -> usize {
        rows_in(&self.batches())
    }

    /// The row with this number, counted from 1.
    pub fn row(&self, number: usize) -> Option<Vec<u8>> {
        let batches = self.batches();
        let after = batches.partition_point(|batch| batch.before < number);
        let Batch { before, bytes, ends, .. } = batches.get(after.checked_sub(1)?)?;
        let index = number - before - 1;
        let start = ends.get(..index)?.last().copied().unwrap_or(0);
        Some(bytes.get(start..*ends.get(index)?)?.to_vec())
    }
}

pub(super) struct Scroll {
    rows: KeptRows,
    /// The row that it is on: 0 before the first, and one more than the last after that.
    position: usize,
    /// The query that gave the rows.
    opened: Option<Opened>,
}

impl Scroll {
    pub fn new(account: Account) -> Self {
        Self { rows: KeptRows::new(account), position: 0, opened: None }
    }

    pub fn has_started(&self) -> bool {
        self.opened.is_some()
    }
}

/// The furthest row that a movement needs, or `usize::MAX` if it needs the end.
fn furthest(movement: Movement, position: usize) -> usize {
    let ahead = |rows: i64| usize::try_from(rows).unwrap_or(0);
    match movement {
        Movement::By(rows) | Movement::Relative(rows) => position.saturating_add(ahead(rows)),
        Movement::Absolute(..0) | Movement::ToEnd => usize::MAX,
        Movement::Absolute(row) => ahead(row),
        Movement::ToStart => 0,
    }
}

/// Where a movement ends, and the rows that it gives. The first `count` rows are all that there
/// are, or all that it needs.
fn travel(movement: Movement, position: usize, count: usize) -> (usize, Range<usize>) {
    let step = |from: usize, rows: i64| {
        let distance = usize::try_from(rows.unsigned_abs()).unwrap_or(usize::MAX);
        let to =
            if rows < 0 { from.saturating_sub(distance) } else { from.saturating_add(distance) };
        to.min(count + 1)
    };
    let to = match movement {
        Movement::By(rows) | Movement::Relative(rows) => step(position, rows),
        Movement::Absolute(row) => step(if row < 0 { count + 1 } else { 0 }, row),
        Movement::ToEnd => count + 1,
        Movement::ToStart => 0,
    };
    let (first, last) = match movement {
        Movement::By(0) | Movement::Relative(_) | Movement::Absolute(_) => (to, to),
        Movement::By(..0) | Movement::ToStart => (to, position.saturating_sub(1)),
        Movement::By(_) | Movement::ToEnd => (position + 1, to),
    };
    (to, first.max(1)..last.min(count) + 1)
}

impl Session {
    /// Moves a `SCROLL` cursor, sends its rows unless it is `silent`, and counts them.
    pub(super) async fn scroll(
        &mut self,
        portal: &mut Portal,
        mut scroll: Box<Scroll>,
        movement: Movement,
        silent: bool,
    ) -> Result<u64, Failure> {
        let moved = Box::pin(self.move_over(portal, &mut scroll, movement, silent)).await;
        portal.scroll = Some(scroll);
        if let (Err(Failure::Statement(error)), State::Suspended(_)) = (&moved, &portal.state) {
            self.connection.close_cursor(portal.number, Some(error.state));
        }
        moved
    }

    async fn move_over(
        &mut self,
        portal: &mut Portal,
        scroll: &mut Scroll,
        movement: Movement,
        silent: bool,
    ) -> Result<u64, Failure> {
        let prepared = Arc::clone(&portal.prepared);
        let governed = match scroll.opened.take() {
            Some(opened) => self.still_allowed(&prepared, opened).await?,
            None => self.governed(&prepared).await?,
        };
        scroll.opened = Some(self.opened(Arc::clone(&governed)));
        self.connection.disclose(&governed)?;
        let lacking = furthest(movement, scroll.position).saturating_sub(scroll.rows.count());
        if lacking > 0 {
            let limit = u32::try_from(lacking).unwrap_or(0);
            self.advance(portal, limit, Delivery::Kept(&scroll.rows)).await?;
        }
        let (position, mut numbers) = travel(movement, scroll.position, scroll.rows.count());
        scroll.position = position;
        let count = numbers.len() as u64;
        if silent {
            return Ok(count);
        }
        let formats = &portal.arguments.result_formats;
        let layout = self.layout(prepared.job(&governed), self.encoding(), formats).await?;
        let is_backward = matches!(movement, Movement::By(..0) | Movement::ToStart);
        while let Some(number) = if is_backward { numbers.next_back() } else { numbers.next() } {
            let row = scroll.rows.row(number);
            let row = row.ok_or_else(|| SqlError::internal("a cursor has lost a row"))?;
            match &layout {
                Some(layout) => layout.encode(&row, &mut self.wire.output)?,
                None => self.wire.output.extend_from_slice(&row),
            }
            self.flush_if_full().await?;
        }
        Ok(count)
    }
}
