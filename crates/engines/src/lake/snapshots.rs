//! Finds tables' current snapshots, and which of those a query can be held to.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_contract::table::Table;
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::Held;

use super::client::{Client, Fault, TableName};
use super::rows;
use crate::engine::{Current, Steady};
use crate::lineage::RelationName;

#[derive(Default)]
pub(super) struct Snapshots {
    /// The tables that have been found not to be Iceberg's since the last survey.
    not_iceberg: Mutex<HashSet<RelationName>>,
}

pub(super) fn key(table: &Table) -> RelationName {
    (table.catalog.clone(), table.schema.clone(), table.name.clone())
}

impl Snapshots {
    fn not_iceberg(&self) -> MutexGuard<'_, HashSet<RelationName>> {
        self.not_iceberg.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget(&self) {
        self.not_iceberg().clear();
    }

    /// Whether there is anything to ask the engine about it.
    pub fn concerns(&self, table: &Table, steady: Steady<'_>) -> bool {
        !table.is_view && (steady.covers(table) || !self.not_iceberg().contains(&key(table)))
    }

    pub async fn find(
        &self,
        client: &dyn Client,
        tables: Vec<Arc<Table>>,
        steady: Steady<'_>,
    ) -> Result<Current, SqlError> {
        let mut current = Current::default();
        for table in tables {
            match self.add(client, &table, steady, &mut current).await {
                Ok(()) => {}
                Err(fault)
                    if fault.state == SqlState::CONNECTION_FAILURE || steady.covers(&table) =>
                {
                    return Err(rows::reported(fault));
                }
                Err(fault) => {
                    tracing::warn!(table = ?table.name, reason = ?fault.for_operator(),
                        "cannot find the table's snapshot for the audit log"
                    );
                }
            }
        }
        Ok(current)
    }

    async fn add(
        &self,
        client: &dyn Client,
        table: &Arc<Table>,
        steady: Steady<'_>,
        current: &mut Current,
    ) -> Result<(), Fault> {
        let catalog = table.catalog.as_deref().unwrap_or_default();
        let name = TableName { catalog, schema: &table.schema, table: &table.name };
        let may_be_iceberg = !self.not_iceberg().contains(&key(table));
        let iceberg = if may_be_iceberg { client.current(name).await? } else { None };
        let latest = match iceberg {
            Some(Some(snapshot)) => snapshot,
            Some(None) => {
                current.stamps.push((Arc::clone(table), 0));
                return Ok(());
            }
            None => {
                self.not_iceberg().insert(key(table));
                let version = if steady.covers(table) { client.version(name).await? } else { None };
                let Some(version) = version else { return Ok(()) };
                version
            }
        };
        let earlier = match steady {
            Steady::Transaction(earlier) => earlier.held_at(table),
            Steady::Statement(_) => None,
        };
        let snapshot = earlier.unwrap_or(latest);
        let is_as_now = steady.covers(table)
            && snapshot == latest
            && has_todays_columns(client, name, latest, iceberg.is_some()).await?;
        current.snapshots.push((Arc::clone(table), snapshot));
        if is_as_now || earlier.is_some() {
            current.held.push(Held { table: Arc::clone(table), snapshot, is_past: !is_as_now });
        }
        Ok(())
    }
}

/// Whether a snapshot has the table's present columns. It is read with those that it was written
/// with, and Iceberg changes a table's columns without making a snapshot.
async fn has_todays_columns(
    client: &dyn Client,
    name: TableName<'_>,
    snapshot: i64,
    is_iceberg: bool,
) -> Result<bool, Fault> {
    let columns = |snapshot: Option<i64>| async move {
        // A column that is dropped and added again keeps its name, and loses its values.
        let ids = async move {
            if !is_iceberg {
                return Ok(None);
            }
            match client.column_ids(name, snapshot).await {
                Err(fault) if fault.state != SqlState::CONNECTION_FAILURE => Ok(None),
                ids => ids,
            }
        };
        tokio::try_join!(client.columns(name, snapshot), ids)
    };
    let (now, then) = tokio::join!(columns(None), columns(Some(snapshot)));
    match then {
        Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => Err(fault),
        then => Ok(then.ok() == Some(now?)),
    }
}
