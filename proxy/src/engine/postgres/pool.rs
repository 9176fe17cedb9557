//! Connections to PostgreSQL, lent for one query or one transaction at a time.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use policy_compiler::{SqlError, SqlState};
use tokio::sync::OwnedSemaphorePermit;

use super::{Address, Connection, connection};
use crate::engine::queue::Queue;

pub(super) struct Pool {
    pub address: Address,
    idle: Mutex<Vec<Connection>>,
    pub queue: Queue,
}

/// A borrowed connection. Unless it is given back, it is closed and its query is stopped.
pub(super) struct Lease {
    pub connection: Connection,
    seat: Seat,
}

struct Seat {
    pool: Arc<Pool>,
    /// Set while there is a connection that may have been left running.
    abandoned: Option<(i32, i32)>,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(address: Address, size: usize) -> Self {
        Self { address, idle: Mutex::default(), queue: Queue::new(size) }
    }

    /// Cancel-safe.
    pub async fn lease(self: &Arc<Self>, patience: Duration) -> Result<Lease, SqlError> {
        let permit = self.queue.turn(patience).await?;
        let last_idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let alive =
            std::iter::from_fn(last_idle).find_map(|mut idle| idle.is_alive().then_some(idle));
        let connection = match alive {
            Some(connection) => connection,
            None => Box::pin(Connection::open(&self.address)).await.map_err(|reason| {
                tracing::error!("{reason}");
                SqlError::new(SqlState::CONNECTION_FAILURE, "the engine cannot be reached")
            })?,
        };
        let seat =
            Seat { pool: Arc::clone(self), abandoned: Some(connection.key), _permit: permit };
        Ok(Lease { connection, seat })
    }
}

impl Lease {
    /// For a connection that is outside any transaction.
    pub fn give_back(self) {
        let Self { mut connection, mut seat } = self;
        if !connection.busy {
            seat.abandoned = None;
            connection.wire.shrink();
            seat.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        }
    }
}

impl Drop for Seat {
    /// The server notices a closed socket only when it next writes to it, which may be hours away.
    fn drop(&mut self) {
        if let (Some(key), Ok(runtime)) = (self.abandoned, tokio::runtime::Handle::try_current()) {
            let pool = Arc::clone(&self.pool);
            runtime.spawn(async move { connection::cancel(&pool.address, key).await });
        }
    }
}
