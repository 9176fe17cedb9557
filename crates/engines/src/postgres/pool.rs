//! Connections to PostgreSQL, lent for one query or one transaction at a time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use pactgate_sql::error::{SqlError, SqlState};
use tokio::sync::oneshot;

use super::connection::{self, Handle};
use super::mask_keys::MaskKeys;
use super::{Address, Connection};
use crate::EngineError;
use crate::engine::queue::{Claim, Queue, Turn};

/// A connection that has been silent for longer is asked whether it is still there.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// How long a new connection is waited for before one that another query gives back will do.
const HEAD_START: Duration = Duration::from_millis(250);
const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const TENDED_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Pool {
    pub address: Address,
    idle: Mutex<Vec<Connection>>,
    pub queue: Queue,
    mask_keys: ArcSwap<MaskKeys>,
    /// Whether the last attempt to connect succeeded.
    is_up: AtomicBool,
    /// Whether the last query that needed a new connection had to make do with a used one.
    is_crowded: AtomicBool,
    /// The queries that a pooler keeps waiting for a new connection.
    waiting: Mutex<VecDeque<oneshot::Sender<Connection>>>,
}

/// A borrowed connection. Unless it is given back, it is closed and its query is stopped.
pub(super) struct Lease {
    pub connection: Connection,
    seat: Seat,
}

struct Seat {
    pool: Arc<Pool>,
    /// Set while there is a connection that may have been left running.
    abandoned: Option<Handle>,
    _turn: Turn,
}

impl Pool {
    pub fn new(address: Address, size: usize) -> Self {
        Self {
            address,
            idle: Mutex::default(),
            queue: Queue::new(size),
            mask_keys: ArcSwap::default(),
            is_up: AtomicBool::new(true),
            is_crowded: AtomicBool::new(false),
            waiting: Mutex::default(),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<oneshot::Sender<Connection>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes back a connection. Only a pooler's goes straight to a waiting query: PostgreSQL itself
    /// keeps nobody waiting for long, so there the pool is left to grow.
    fn keep(&self, mut connection: Connection) {
        let mut waiting = self.waiting();
        while !connection.is_direct
            && let Some(next) = waiting.pop_front()
        {
            match next.send(connection) {
                Ok(()) => return,
                Err(unwanted) => connection = unwanted,
            }
        }
        self.idle().push(connection);
    }

    pub fn is_up(&self) -> bool {
        self.is_up.load(Ordering::Relaxed)
    }

    /// Closes the idle connections. Whatever broke one has probably broken the others.
    pub fn forget_idle(&self) {
        self.idle().clear();
    }

    async fn connect(&self) -> Result<Connection, EngineError> {
        let opened = Box::pin(Connection::open(&self.address, self.mask_keys.load_full())).await;
        self.is_up.store(opened.is_ok(), Ordering::Relaxed);
        opened
    }

    /// Closes the idle connections to a pooler, which in session mode may have no room for another.
    pub fn make_room(&self) {
        self.idle().retain(|idle| idle.is_direct);
    }

    fn take_idle(&self) -> Option<Connection> {
        let mask_keys = self.mask_keys.load();
        let fit = |mut idle: Connection| {
            (Arc::ptr_eq(&idle.mask_keys, &mask_keys) && idle.is_alive()).then_some(idle)
        };
        std::iter::from_fn(|| self.idle().pop()).find_map(fit)
    }

    /// Opens a connection, unless another query gives one back first. A pooler that is smaller
    /// than this pool keeps a new connection waiting.
    async fn new_or_given_back(&self) -> Result<Connection, EngineError> {
        let given_back = async {
            if !self.is_crowded.load(Ordering::Relaxed) {
                tokio::time::sleep(HEAD_START).await;
            }
            let (sender, receiver) = oneshot::channel();
            self.waiting().retain(|sender| !sender.is_closed());
            self.waiting().push_back(sender);
            let is_pooled = self.idle().last().is_some_and(|idle| !idle.is_direct);
            if is_pooled && let Some(idle) = self.take_idle() {
                self.keep(idle);
            }
            receiver.await
        };
        let (connection, is_crowded) = tokio::select! {
            opened = self.connect() => (opened?, false),
            Ok(used) = given_back => (used, true),
        };
        self.is_crowded.store(is_crowded, Ordering::Relaxed);
        Ok(connection)
    }

    /// Closes old connections, and keeps one open so that the engine's absence is noticed.
    pub async fn tend(pool: Weak<Self>) {
        loop {
            tokio::time::sleep(TENDED_EVERY).await;
            let Some(pool) = pool.upgrade() else { return };
            pool.idle().retain_mut(|idle| idle.heard.elapsed() < IDLE_LIMIT && idle.is_alive());
            let is_empty = || pool.idle().is_empty() && pool.queue.state().busy == 0;
            if is_empty()
                && let Ok(connection) = pool.connect().await
                && is_empty()
            {
                pool.idle().push(connection);
            }
        }
    }

    /// Gives the name of the setting in which connections have this key from now on.
    pub fn hand_key(&self, key: Option<&[u8]>) -> Option<String> {
        if let Some(changed) = self.mask_keys.load().changed_to(key) {
            self.mask_keys.store(Arc::new(changed));
        }
        self.mask_keys.load().setting()
    }

    /// Waits for a turn, and borrows a connection. Cancel-safe.
    pub async fn lease(self: &Arc<Self>, claim: Claim<'_>) -> Result<Lease, SqlError> {
        let turn = self.queue.turn(claim).await?;
        let mut alive = self.take_idle();
        if let Some(silent) = alive.as_mut().filter(|idle| idle.heard.elapsed() > TRUSTED_FOR)
            && !Box::pin(silent.answers(ANSWER_WITHIN)).await
        {
            self.forget_idle();
            alive = None;
        }
        let connection = match alive {
            Some(connection) => connection,
            None => Box::pin(self.new_or_given_back()).await.map_err(|error| {
                tracing::error!(%error, "a query found no connection");
                SqlError::new(SqlState::CONNECTION_FAILURE, "the engine cannot be reached")
            })?,
        };
        let seat = Seat { pool: Arc::clone(self), abandoned: Some(connection.handle), _turn: turn };
        Ok(Lease { connection, seat })
    }
}

impl Lease {
    /// Returns the connection to the pool. It must be outside any transaction.
    pub fn give_back(self) {
        let Self { mut connection, mut seat } = self;
        if !connection.busy {
            seat.abandoned = None;
            connection.wire.shrink();
            connection.heard = Instant::now();
            seat.pool.keep(connection);
        }
    }
}

impl Drop for Seat {
    /// Cancels an abandoned query. The server notices a closed socket only when it next writes to
    /// it, which may be hours away.
    fn drop(&mut self) {
        if let (Some(key), Ok(runtime)) = (self.abandoned, tokio::runtime::Handle::try_current()) {
            let pool = Arc::clone(&self.pool);
            runtime.spawn(async move { connection::cancel(&pool.address, key).await });
        }
    }
}
