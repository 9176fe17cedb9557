//! Connections to PostgreSQL, lent for one query or one transaction at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use policy_compiler::{KeyChannel, SqlError, SqlState};
use tokio::sync::OwnedSemaphorePermit;

use super::connection::KeySetting;
use super::{Address, Connection, connection};
use crate::config::Secret;
use crate::engine::queue::Queue;

pub(super) struct Pool {
    pub address: Address,
    idle: Mutex<Vec<Connection>>,
    pub queue: Queue,
    /// What connections are opened with.
    mask_key: ArcSwapOption<KeySetting>,
    keys_handed: AtomicU64,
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
        Self {
            address,
            idle: Mutex::default(),
            queue: Queue::new(size),
            mask_key: ArcSwapOption::empty(),
            keys_handed: AtomicU64::new(0),
        }
    }

    /// Gives the name of the setting in which connections have this key from now on.
    pub fn hand_key(&self, key: Option<&[u8]>) -> Option<String> {
        let setting = key.map(|key| {
            let value = Secret::new(KeyChannel::setting_value(key));
            self.mask_key.load_full().filter(|known| known.value == value).unwrap_or_else(|| {
                let number = self.keys_handed.fetch_add(1, Ordering::Relaxed) + 1;
                Arc::new(KeySetting { name: format!("pactgate.mask_key_{number}"), value })
            })
        });
        self.mask_key.store(setting.clone());
        setting.map(|setting| setting.name.clone())
    }

    /// Cancel-safe.
    pub async fn lease(self: &Arc<Self>, patience: Duration) -> Result<Lease, SqlError> {
        let permit = self.queue.turn(patience).await?;
        let last_idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mask_key = self.mask_key.load_full();
        let fit =
            |mut idle: Connection| (idle.mask_key == mask_key && idle.is_alive()).then_some(idle);
        let alive = std::iter::from_fn(last_idle).find_map(fit);
        let connection = match alive {
            Some(connection) => connection,
            None => {
                Box::pin(Connection::open(&self.address, mask_key)).await.map_err(|reason| {
                    tracing::error!("{reason}");
                    SqlError::new(SqlState::CONNECTION_FAILURE, "the engine cannot be reached")
                })?
            }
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
