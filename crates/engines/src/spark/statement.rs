//! Runs a statement in a task of its own, which outlives the reader and so can clean up after it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::pool::Pool;
use super::rows::Rows;
use super::session::{Operation, Session};
use crate::lake::client::{Fault, Pages};

const FIRST_BATCH_ROWS: usize = 1000;
const MAX_BATCH_ROWS: usize = 10_000;
const BATCH_BYTES: usize = 2 << 20;
const BATCH_CELLS: usize = 250_000;

/// The least time between two polls, for a server that answers them at once.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

type Page = Result<Option<Rows>, Fault>;

pub(super) struct Statement {
    pages: mpsc::Receiver<Page>,
    first: Option<Rows>,
    is_whole: bool,
}

impl Statement {
    /// Waits for the first rows.
    pub async fn start(pool: Arc<Pool>, sql: &str) -> Result<Self, Fault> {
        let (sender, pages) = mpsc::channel(1);
        tokio::spawn(run(pool, sql.to_owned(), sender));
        let mut statement = Self { pages, first: None, is_whole: false };
        statement.first = statement.next().await?;
        Ok(statement)
    }
}

#[async_trait]
impl Pages for Statement {
    async fn next(&mut self) -> Result<Option<Rows>, Fault> {
        if self.first.is_some() || self.is_whole {
            return Ok(self.first.take());
        }
        let page = self.pages.recv().await;
        let page = page.ok_or_else(|| Fault::unreachable("the result ended early"))??;
        self.is_whole = page.is_none();
        Ok(page)
    }
}

async fn run(pool: Arc<Pool>, sql: String, pages: mpsc::Sender<Page>) {
    let (mut session, operation) = match pool.submit(&sql).await {
        Ok(submitted) => submitted,
        Err(fault) => {
            let _ = pages.send(Err(fault)).await;
            return;
        }
    };
    let outcome = deliver(&mut session, &operation, &pages).await;
    if matches!(outcome, Ok(Outcome::Abandoned)) {
        // It may have just ended. Closing tells whether the session is still sound.
        let _ = session.cancel(&operation).await;
    }
    let handover = pool.promise();
    drop(pool);
    // A slow reader must not hold up the closing, nor the closing the reader.
    let close = async move {
        if session.close(operation).await.is_ok() {
            let _ = handover.send(session);
        }
    };
    let _ = tokio::join!(pages.send(outcome.map(|_| None)), close);
}

enum Outcome {
    Whole,
    Abandoned,
}

/// Waits for the statement and sends its pages. No call is dropped halfway, because the connection
/// is needed to cancel.
async fn deliver(
    session: &mut Session,
    operation: &Operation,
    pages: &mpsc::Sender<Page>,
) -> Result<Outcome, Fault> {
    loop {
        if pages.is_closed() {
            return Ok(Outcome::Abandoned);
        }
        let next_poll = Instant::now() + POLL_INTERVAL;
        if session.is_finished(operation).await? {
            break;
        }
        let _ = timeout_at(next_poll, pages.closed()).await;
    }
    let mut count = FIRST_BATCH_ROWS;
    while let Ok(room) = pages.reserve().await {
        let (rows, bytes) = session.fetch(operation, count).await?;
        let Some(row) = rows.first() else { return Ok(Outcome::Whole) };
        let by_bytes = BATCH_BYTES / (bytes / rows.len()).max(1);
        count = by_bytes.min(BATCH_CELLS / row.len().max(1)).clamp(1, MAX_BATCH_ROWS);
        room.send(Ok(Some(rows)));
    }
    Ok(Outcome::Abandoned)
}
