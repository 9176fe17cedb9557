//! Records a client's queries together, and sends them to the engine together.
//!
//! Each is then run in its turn like any other, and finds its record written and its reply on the
//! way.

use pactgate_engines::engine::{Arguments, Query, RowSink};
use pactgate_sql::syntax::Isolation;
use policy_compiler::Governed;

use super::{Connection, Job};

/// The longest SQL for the engine that one query may add to a batch.
const MAX_SQL_BYTES: usize = 64 << 10;

impl Connection {
    /// Whether the query may share a batch with others.
    pub fn may_batch(&mut self, governed: &Governed) -> bool {
        // A batch can span a `Sync`, and so the start of the next transaction.
        let levels = [Some(self.modes().isolation), self.settings.current().isolation];
        governed.sql().is_some_and(|sql| sql.len() <= MAX_SQL_BYTES)
            && !governed.needs_host()
            && levels.into_iter().flatten().all(|level| level == Isolation::ReadCommitted)
            && !self.is_holding()
            && !self.may_be_cached(governed)
    }

    /// Records and sends queries that [`Connection::may_batch`]. The door must then call
    /// [`Connection::next_in_batch`] for each in order, whether it runs or skips it, and
    /// [`Connection::leave_batch`] at the end, or as soon as the epoch or the settings change.
    /// What fails here fails again, or is reported, when the first is run.
    pub async fn send_batch(&mut self, jobs: &[(Job<'_>, &Arguments)], sink: &mut dyn RowSink) {
        let Some(&(first, _)) = jobs.first() else { return };
        if jobs.iter().any(|(job, _)| self.note_read(job.governed).is_err()) {
            return;
        }
        let queries = Vec::from_iter(jobs.iter().map(|(job, _)| job.governed));
        let Ok(recorded) = self.record_batch(&queries) else { return };
        let (router, first, mut out) = self.engine(first, sink);
        let queries = Vec::from_iter(jobs.iter().map(|&(job, arguments)| {
            let Job { governed, source, parameter_types, promised, reused, .. } = job;
            (Query { governed, source, parameter_types, promised, reused, ..first }, arguments)
        }));
        router.send_batch(recorded, &queries, &mut out).await;
    }

    /// Takes up the next query of a batch.
    pub fn next_in_batch(&mut self) {
        // The reply to one that was skipped must not be taken for the next one's.
        if self.trail.next_in_batch() {
            self.router.forget_batch();
        }
    }

    /// Gives up whatever is left of a batch.
    pub fn leave_batch(&mut self) {
        if self.trail.is_batched() {
            self.trail.leave_batch();
            self.router.forget_batch();
        }
    }
}
