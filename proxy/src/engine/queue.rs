//! Turns at an engine, which takes only so many queries at once.

use std::sync::Arc;
use std::time::Duration;

use policy_compiler::{SqlError, SqlState};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::metrics::METRICS;

#[derive(Clone)]
pub(super) struct Queue {
    turns: Arc<Semaphore>,
    size: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct PoolState {
    pub size: usize,
    pub busy: usize,
}

impl Queue {
    pub fn new(size: usize) -> Self {
        Self { turns: Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS))), size }
    }

    pub fn state(&self) -> PoolState {
        PoolState {
            size: self.size,
            busy: self.size.saturating_sub(self.turns.available_permits()),
        }
    }

    /// First come, first served. Cancel-safe.
    pub async fn turn(&self, patience: Duration) -> Result<OwnedSemaphorePermit, SqlError> {
        if let Ok(turn) = Arc::clone(&self.turns).try_acquire_owned() {
            return Ok(turn);
        }
        let waited = tokio::time::timeout(patience, Arc::clone(&self.turns).acquire_owned()).await;
        waited.ok().and_then(Result::ok).ok_or_else(|| {
            METRICS.pool_timeouts.inc();
            SqlError::new(SqlState::TOO_MANY_CONNECTIONS, "all connections to the engine stayed busy")
                .with_hint("Each running query, open cursor and kept snapshot holds one of the database's pool_size connections.")
        })
    }
}
