//! The proxy's threads, and each user's share of them. No user can occupy them all.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::time::Duration;

use pactgate_sql::error::SqlError;
use pactgate_sql::parallel::STACK_BYTES;
use pactgate_sql::stop::Stop;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

const THREADS_PER_CORE: usize = 2;
const STOP_CHECKED_EVERY: Duration = Duration::from_millis(50);

/// A runtime whose threads can take the deepest query that the parser admits.
pub fn runtime(name: &str) -> std::io::Result<tokio::runtime::Runtime> {
    builder(name).build()
}

pub(crate) fn builder(name: &str) -> tokio::runtime::Builder {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // A session that waits for its turn to plan keeps a thread, so only connections bound them.
    builder
        .thread_name(name)
        .thread_stack_size(STACK_BYTES)
        .max_blocking_threads(1 << 16)
        .enable_all();
    builder
}

/// What a share of threads is for. The two are apart, so that a user's slow queries do not hold up
/// the planning of their next one for another engine.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    Planning,
    Running,
}

type Shares = HashMap<(String, Work), Weak<Semaphore>>;

static SHARES: LazyLock<Mutex<Shares>> = LazyLock::new(Mutex::default);

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// A permit for each thread that the user may occupy.
pub(crate) fn share_of(user: &str, work: Work) -> Arc<Semaphore> {
    let mut shares = SHARES.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (user.to_owned(), work);
    shares.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let share = Arc::new(Semaphore::new(cores() * THREADS_PER_CORE));
        shares.retain(|_, share| share.strong_count() > 0);
        shares.insert(key, Arc::downgrade(&share));
        share
    })
}

/// Plans for one client while other threads serve the rest, until `stop` says so.
pub fn aside<T>(
    user: &str,
    stop: &Stop,
    work: impl FnOnce() -> Result<T, SqlError>,
) -> Result<T, SqlError> {
    let share = share_of(user, Work::Planning);
    let outcome = tokio::task::block_in_place(|| {
        let mut permit = share.try_acquire().ok();
        while permit.is_none() {
            stop.check()?;
            let next = async { tokio::time::timeout(STOP_CHECKED_EVERY, share.acquire()).await };
            permit = Handle::current().block_on(next).ok().and_then(Result::ok);
        }
        stop.over(work)
    });
    // Work that was stopped may have gone on without what it was computing.
    stop.check().and(outcome)
}

/// Runs `work` on a stack of the size that the server's threads have.
pub fn on_server_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        assert!(thread.spawn_scoped(scope, work).is_ok(), "cannot start a thread");
    });
}
