//! How a session, and the query that it runs, learn from outside that they must stop.

use std::sync::{Arc, Mutex, PoisonError};

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::stop::Stop;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Failure;

/// Reaches a session from outside.
#[derive(Default)]
pub struct Interrupt {
    state: Arc<Mutex<Pending>>,
    wake: Notify,
}

#[derive(Default)]
struct Pending {
    cancel: bool,
    /// Why the session should end as soon as it is at rest.
    draining: Option<&'static str>,
    end: Option<SqlError>,
}

impl Interrupt {
    fn with<T>(&self, change: impl FnOnce(&mut Pending) -> T) -> T {
        change(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn cancel(&self) {
        self.with(|pending| pending.cancel = true);
        self.wake.notify_one();
    }

    pub fn end(&self, reason: &str) {
        let error = SqlError::new(
            SqlState::ADMIN_SHUTDOWN,
            format!("terminating connection because {reason}"),
        );
        self.with(|pending| pending.end = Some(error));
        self.wake.notify_one();
    }

    pub fn drain(&self, reason: &'static str) {
        self.with(|pending| pending.draining = Some(reason));
        self.wake.notify_one();
    }

    /// A cancel that arrives while the session is idle is for a query that has already finished.
    pub fn forget_cancel(&self) {
        self.with(|pending| pending.cancel = false);
    }

    pub fn ending(&self) -> Option<SqlError> {
        self.with(|pending| pending.end.clone())
    }

    /// Waits until the session must end, and gives its last message. Cancel-safe.
    pub async fn ended(&self, at_rest: bool) -> SqlError {
        loop {
            if at_rest && let Some(reason) = self.with(|pending| pending.draining) {
                self.end(reason);
            }
            if let Some(error) = self.ending() {
                return error;
            }
            self.wake.notified().await;
        }
    }

    /// The same signal as a check that can be polled, for work that computes and never waits.
    pub fn stop(&self, deadline: Option<Instant>) -> Stop {
        let state = Arc::clone(&self.state);
        Stop::when(move || {
            let pending = state.lock().unwrap_or_else(PoisonError::into_inner);
            let is_late = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let cause = (pending.cancel || pending.end.is_some()).then_some("user request");
            cause.or(is_late.then_some("statement timeout")).map(canceled)
        })
    }

    /// Waits for a cancel, an end or a drain. Cancel-safe.
    pub async fn woken(&self) {
        self.wake.notified().await;
    }

    pub fn take(&self) -> Option<Failure> {
        self.with(|pending| match &pending.end {
            Some(error) => Some(Failure::Session(error.clone())),
            None => std::mem::take(&mut pending.cancel).then(|| canceled("user request").into()),
        })
    }
}

pub fn canceled(cause: &str) -> SqlError {
    SqlError::new(SqlState::QUERY_CANCELED, format!("canceling statement due to {cause}"))
}
