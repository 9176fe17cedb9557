//! The threads that queries compute on, apart from those that serve sockets.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use futures::future::{BoxFuture, FutureExt, poll_fn};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::stop::Stop;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::threads::{self, Work};

/// More than there are cores, so that the system shares those out when a function computes for
/// long.
const THREADS_PER_CORE: usize = 8;

static WORKERS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    threads::builder("query").worker_threads(threads::cores() * THREADS_PER_CORE).build()
});

thread_local! {
    static OWNER: RefCell<Option<Owner>> = const { RefCell::new(None) };
}

/// Whose query a task is part of.
#[derive(Clone)]
pub struct Owner {
    stop: Stop,
    share: Arc<Semaphore>,
}

impl Owner {
    /// The owner of the task that this thread is running.
    pub fn current() -> Option<Self> {
        OWNER.with_borrow(Clone::clone)
    }

    pub fn over<T>(&self, work: impl FnOnce() -> T) -> T {
        let earlier = OWNER.replace(Some(self.clone()));
        let outcome = self.stop.over(work);
        OWNER.set(earlier);
        outcome
    }

    /// Runs a task on one of its user's threads. It has the thread only while it is polled, so an
    /// idle cursor has none.
    pub async fn run<T>(self, mut work: BoxFuture<'static, T>) -> T {
        loop {
            let permit = self.share.acquire().await;
            let polled =
                poll_fn(|context| Poll::Ready(self.over(|| work.as_mut().poll(context)))).await;
            drop(permit);
            match polled {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => futures::pending!(),
            }
        }
    }
}

/// Starts a query's task. `stop` ends its functions midway, and those of every task that it starts.
/// Dropping the set stops it.
pub(super) fn spawn(
    user: &str,
    stop: Stop,
    work: impl Future<Output = ()> + Send + 'static,
) -> Result<JoinSet<()>, SqlError> {
    let workers = WORKERS.as_ref().map_err(|reason| {
        SqlError::new(SqlState::IO_ERROR, format!("cannot start threads for queries: {reason}"))
    })?;
    let owner = Owner { stop, share: threads::share_of(user, Work::Running) };
    let mut task = JoinSet::new();
    task.spawn_on(owner.run(work.boxed()), workers.handle());
    Ok(task)
}
