//! Makes each task that DataFusion starts part of the query that it was started for.

use std::any::Any;
use std::sync::LazyLock;

use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use futures::future::{BoxFuture, FutureExt};
use pactgate_engines::EngineError;
use pactgate_engines::batches::Owner;

struct Inheritance;

type Erased = Box<dyn Any + Send>;

pub(crate) fn inherit_owners() -> Result<(), EngineError> {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| set_join_set_tracer(&Inheritance).is_ok());
    let taken = || EngineError::Internal("DataFusion's tasks cannot be followed".to_owned());
    IS_SET.then_some(()).ok_or_else(taken)
}

impl JoinSetTracer for Inheritance {
    fn trace_future(&self, work: BoxFuture<'static, Erased>) -> BoxFuture<'static, Erased> {
        let Some(owner) = Owner::current() else { return work };
        owner.run(work).boxed()
    }

    fn trace_block(
        &self,
        work: Box<dyn FnOnce() -> Erased + Send>,
    ) -> Box<dyn FnOnce() -> Erased + Send> {
        let Some(owner) = Owner::current() else { return work };
        Box::new(move || owner.over(work))
    }
}
