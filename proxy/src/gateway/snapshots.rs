//! Keeps a statement, or a transaction, to one state of each table on an engine that does not.

use std::sync::Arc;

use pactgate_contract::table::Table;
use pactgate_engines::engine::{Current, Failure, Progress, RowSink, Steady};
use pactgate_sql::syntax::Isolation;
use policy_compiler::Planned;

use super::{Connection, Job};

impl Connection {
    /// What the transaction has found so far, if it must go on finding the same.
    fn found(&mut self) -> Option<&mut Current> {
        let transaction = self.transaction();
        let repeats =
            transaction.engine.lasting && transaction.engine.isolation != Isolation::ReadCommitted;
        repeats.then_some(&mut transaction.found)
    }

    async fn look_up(
        &mut self,
        job: Job<'_>,
        tables: &[Arc<Table>],
        steady: Steady<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<Current, Failure> {
        if tables.is_empty() {
            return Ok(Current::default());
        }
        self.check_audit()?;
        let engine = Arc::clone(&self.user_access.database.engine);
        let (_, query, mut out) = self.engine(job, sink);
        Ok(out.wait(engine.current(tables.to_vec(), query.claim(), steady)).await??)
    }

    /// Where the query's tables that are not pinned stand.
    pub(super) async fn current_snapshots(
        &mut self,
        job: Job<'_>,
        planned: &Planned,
        sink: &mut dyn RowSink,
    ) -> Result<Current, Failure> {
        let earlier = self.found().cloned();
        let steady = earlier
            .as_ref()
            .map_or(Steady::Statement(planned.repeated_tables()), Steady::Transaction);
        // The audit records those that the client named.
        let matters = |table: &&Arc<Table>| {
            steady.covers(table) || job.governed.unpinned_tables().any(|named| named.is_same(table))
        };
        let tables: Vec<_> = planned.scanned_tables().iter().filter(matters).cloned().collect();
        let current = self.look_up(job, &tables, steady, sink).await?;
        if let Some(found) = self.found() {
            found.admit(&current, &tables)?;
        }
        Ok(current)
    }

    /// Fails if a table that could not be held has changed while the query ran. `opened` is what
    /// [`Connection::current_snapshots`] gave, if the query has only just started.
    pub(super) async fn check_unchanged(
        &mut self,
        job: Job<'_>,
        planned: &Planned,
        opened: Option<Current>,
        progress: Progress,
        sink: &mut dyn RowSink,
    ) -> Result<(), Failure> {
        let earlier = self.found().cloned();
        let (before, steady) = match (&earlier, &opened) {
            (Some(found), _) if progress == Progress::Finished => {
                (found, Steady::Transaction(found))
            }
            (None, Some(opened)) => (opened, Steady::Statement(planned.repeated_tables())),
            _ => return Ok(()),
        };
        let is_watched = |table: &&Arc<Table>| steady.covers(table) && before.is_watched(table);
        let tables: Vec<_> = planned.scanned_tables().iter().filter(is_watched).cloned().collect();
        let now = self.look_up(job, &tables, steady, sink).await?;
        Ok(before.check_unchanged(&now, &tables)?)
    }
}
