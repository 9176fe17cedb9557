//! The threads that queries compute on, apart from those that serve sockets.

use std::any::Any;
use std::sync::LazyLock;

use datafusion::common::runtime::{JoinSetTracer, SpawnedTask, set_join_set_tracer};
use futures::future::{BoxFuture, FutureExt, poll_fn};
use policy_compiler::{SqlError, SqlState, Stop};
use tokio::runtime::Runtime;

/// More than there are cores, so that the system shares those out when a function computes for long.
const THREADS_PER_CORE: usize = 8;

static WORKERS: LazyLock<Result<Runtime, String>> = LazyLock::new(|| {
    set_join_set_tracer(&Inheritance).map_err(|error| error.to_string())?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    crate::threads("query")
        .worker_threads(cores * THREADS_PER_CORE)
        .build()
        .map_err(|error| error.to_string())
});

/// `stop` ends its functions midway, and those of every task that DataFusion starts for it.
pub(super) fn spawn(
    stop: &Stop,
    work: impl Future<Output = ()> + Send + 'static,
) -> Result<SpawnedTask<()>, SqlError> {
    let workers = WORKERS.as_ref().map_err(|reason| {
        SqlError::new(SqlState::IO_ERROR, format!("cannot start threads for queries: {reason}"))
    })?;
    let _workers = workers.enter();
    Ok(stop.over(|| SpawnedTask::spawn(work)))
}

struct Inheritance;

type Erased = Box<dyn Any + Send>;

impl JoinSetTracer for Inheritance {
    fn trace_future(&self, mut work: BoxFuture<'static, Erased>) -> BoxFuture<'static, Erased> {
        let Some(stop) = Stop::current() else { return work };
        poll_fn(move |context| stop.over(|| work.as_mut().poll(context))).boxed()
    }

    fn trace_block(
        &self,
        work: Box<dyn FnOnce() -> Erased + Send>,
    ) -> Box<dyn FnOnce() -> Erased + Send> {
        let Some(stop) = Stop::current() else { return work };
        Box::new(move || stop.over(work))
    }
}
