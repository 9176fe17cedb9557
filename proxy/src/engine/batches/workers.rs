//! The threads that queries compute on, apart from those that serve sockets.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use datafusion::common::runtime::{JoinSetTracer, SpawnedTask, set_join_set_tracer};
use futures::future::{BoxFuture, FutureExt, poll_fn};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::stop::Stop;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::share::{self, Work};

/// More than there are cores, so that the system shares those out when a function computes for
/// long.
const THREADS_PER_CORE: usize = 8;

static WORKERS: LazyLock<Result<Runtime, String>> = LazyLock::new(|| {
    set_join_set_tracer(&Inheritance).map_err(|error| error.to_string())?;

    crate::threads("query")
        .worker_threads(share::cores() * THREADS_PER_CORE)
        .build()
        .map_err(|error| error.to_string())
});

thread_local! {
    static OWNER: RefCell<Option<Owner>> = const { RefCell::new(None) };
}

/// Whose query a task is part of.
#[derive(Clone)]
struct Owner {
    stop: Stop,
    share: Arc<Semaphore>,
}

impl Owner {
    fn over<T>(&self, work: impl FnOnce() -> T) -> T {
        let earlier = OWNER.replace(Some(self.clone()));
        let outcome = self.stop.over(work);
        OWNER.set(earlier);
        outcome
    }

    /// A task has one of its user's threads only while it is polled, so an idle cursor has none.
    async fn run(self, mut work: BoxFuture<'static, Erased>) -> Erased {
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

/// `stop` ends its functions midway, and those of every task that DataFusion starts for it.
pub(super) fn spawn(
    user: &str,
    stop: Stop,
    work: impl Future<Output = ()> + Send + 'static,
) -> Result<SpawnedTask<()>, SqlError> {
    let workers = WORKERS.as_ref().map_err(|reason| {
        SqlError::new(SqlState::IO_ERROR, format!("cannot start threads for queries: {reason}"))
    })?;
    let _workers = workers.enter();
    Ok(Owner { stop, share: share::of(user, Work::Running) }.over(|| SpawnedTask::spawn(work)))
}

struct Inheritance;

type Erased = Box<dyn Any + Send>;

impl JoinSetTracer for Inheritance {
    fn trace_future(&self, work: BoxFuture<'static, Erased>) -> BoxFuture<'static, Erased> {
        let Some(owner) = OWNER.with_borrow(Clone::clone) else { return work };
        owner.run(work).boxed()
    }

    fn trace_block(
        &self,
        work: Box<dyn FnOnce() -> Erased + Send>,
    ) -> Box<dyn FnOnce() -> Erased + Send> {
        let Some(owner) = OWNER.with_borrow(Clone::clone) else { return work };
        Box::new(move || owner.over(work))
    }
}
