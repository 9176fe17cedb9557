//! Ends a computation midway, when the client that it is for no longer wants it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::error::{Result, SqlError};

/// How many cheap steps pass between two checks.
const STEPS_PER_CHECK: u32 = 4096;

thread_local! {
    static CURRENT: RefCell<Option<Stop>> = const { RefCell::new(None) };
    static STEPS: Cell<u32> = const { Cell::new(0) };
}

/// A reason to stop, which the functions that a thread evaluates look for as they go.
#[derive(Clone)]
pub struct Stop(Arc<dyn Fn() -> Option<SqlError> + Send + Sync>);

/// Puts back the thread's earlier `Stop`, even after a panic.
struct Earlier(Option<Stop>);

impl Drop for Earlier {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

impl Stop {
    /// Work stops with the error that `reason` gives, once it gives one.
    pub fn when(reason: impl Fn() -> Option<SqlError> + Send + Sync + 'static) -> Self {
        Self(Arc::new(reason))
    }

    /// Runs `work` with this as the thread's reason to stop.
    pub fn over<T>(&self, work: impl FnOnce() -> T) -> T {
        let _earlier = Earlier(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// Fails once there is a reason to stop.
    pub fn check(&self) -> Result<(), SqlError> {
        (self.0)().map_or(Ok(()), Err)
    }
}

/// Runs `work` with no reason to stop, because its outcome is kept for other clients.
pub fn unstoppable<T>(work: impl FnOnce() -> T) -> T {
    let _earlier = Earlier(CURRENT.take());
    work()
}

/// Fails if this thread's current work is to stop.
pub fn check() -> Result<()> {
    CURRENT.with_borrow(|stop| stop.as_ref().map_or(Ok(()), Stop::check))
}

/// As [`check`], for a loop whose turns are too short to look at each.
pub fn step() -> Result<()> {
    let steps = STEPS.replace(STEPS.get().wrapping_add(1));
    if steps.is_multiple_of(STEPS_PER_CHECK) { check() } else { Ok(()) }
}
