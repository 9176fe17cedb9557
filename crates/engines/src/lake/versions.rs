//! The versions of Iceberg and Delta tables, by which an answer is known to be still right.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::try_join_all;
use pactgate_contract::table::Table;

use super::client::{Client, Fault, TableName};
use super::snapshots::key;
use crate::engine::Current;
use crate::engine::history::History;
use crate::lineage::RelationName;

/// How many tables are looked up at once.
const AT_ONCE: usize = 4;

#[derive(Default)]
pub(super) struct Versions {
    /// The tables that have been found to keep no snapshots since the last survey.
    unversioned: Mutex<HashSet<RelationName>>,
}

/// What is known of the moment at which tables are looked up.
#[derive(Clone, Copy)]
pub(super) enum Look<'a> {
    /// Before a query, which may be held to these snapshots.
    Before(Option<&'a Current>),
    After,
}

/// Whether a snapshot has been the current one ever since it was written. Otherwise a query
/// between two looks at it could have read another, which was then rolled back.
fn has_always_been_current(history: &History, id: i64) -> bool {
    history.snapshots.last().is_some_and(|newest| newest.id == id)
        && history.log.iter().skip_while(|(_, logged)| *logged != id).count() == 1
}

impl Versions {
    fn unversioned(&self) -> MutexGuard<'_, HashSet<RelationName>> {
        self.unversioned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget(&self) {
        self.unversioned().clear();
    }

    /// Whether each of them may have a version. A view has none.
    pub fn may_cover(&self, tables: &[Arc<Table>]) -> bool {
        let unversioned = self.unversioned();
        tables.iter().all(|table| !table.is_view && !unversioned.contains(&key(table)))
    }

    /// The version of all of them, if each has one.
    pub async fn of(
        &self,
        client: &dyn Client,
        tables: &[Arc<Table>],
        look: Look<'_>,
    ) -> Option<String> {
        let mut whole = String::new();
        for some in tables.chunks(AT_ONCE) {
            let mut lookups = Vec::new();
            for table in some {
                lookups.push(self.of_one(client, table, look));
            }
            for version in try_join_all(lookups).await.ok()? {
                whole += &version?;
            }
        }
        Some(whole)
    }

    async fn of_one(
        &self,
        client: &dyn Client,
        table: &Table,
        look: Look<'_>,
    ) -> Result<Option<String>, Fault> {
        let catalog = table.catalog.as_deref().unwrap_or_default();
        let name = TableName { catalog, schema: &table.schema, table: &table.name };
        // Neither a change of Iceberg's columns nor one of the engine's rules makes a snapshot.
        let (reading, iceberg) =
            tokio::try_join!(client.reading(name, table.snapshot), client.current(name))?;
        let Some(reading) = reading else { return Ok(None) };
        let (id, committed) = match iceberg {
            Some(current) => {
                let Some(id) = table.snapshot.or(current) else { return Ok(None) };
                if table.snapshot.is_none() && matches!(look, Look::After) {
                    let history = client.history(name).await?;
                    if !history.is_some_and(|history| has_always_been_current(&history, id)) {
                        return Ok(None);
                    }
                }
                (id, None)
            }
            // A Delta table that is made anew counts from 0 again, so the time is part of it.
            None => {
                let Some(History { snapshots, .. }) = client.history(name).await? else {
                    self.unversioned().insert(key(table));
                    return Ok(None);
                };
                let read = snapshots
                    .into_iter()
                    .rfind(|snapshot| table.snapshot.is_none_or(|pin| pin == snapshot.id));
                let Some(read) = read else { return Ok(None) };
                (read.id, Some(read.committed))
            }
        };
        let has_moved = match look {
            Look::Before(Some(current)) if table.snapshot.is_none() => {
                current.snapshots.iter().any(|(found, then)| found.is_same(table) && *then != id)
            }
            Look::Before(_) | Look::After => false,
        };
        Ok((!has_moved).then(|| format!("{:?}", (id, committed, reading))))
    }
}
