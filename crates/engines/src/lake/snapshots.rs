//! Finds where tables stand, and which of them a query can be held to.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_contract::table::Table;
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::Held;

use super::client::{Client, Fault, Name};
use super::{rows, survey};
use crate::engine::{Current, Steady};
use crate::lineage;

#[derive(Default)]
pub(super) struct Snapshots {
    /// The tables that have been found not to be Iceberg's since the last survey.
    not_iceberg: Mutex<HashSet<lineage::Name>>,
}

fn key(table: &Table) -> lineage::Name {
    (table.catalog.clone(), table.schema.clone(), table.name.clone())
}

impl Snapshots {
    fn not_iceberg(&self) -> MutexGuard<'_, HashSet<lineage::Name>> {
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
                    let (table, reason) = (&table.name, survey::words(fault));
                    tracing::warn!(
                        ?table,
                        ?reason,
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
        let name = Name { catalog, schema: &table.schema, table: &table.name };
        let may_be_iceberg = !self.not_iceberg().contains(&key(table));
        let latest = match if may_be_iceberg { client.current(name).await? } else { None } {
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
            && has_todays_columns(client, name, latest).await?;
        current.snapshots.push((Arc::clone(table), snapshot));
        if is_as_now || earlier.is_some() {
            current.held.push(Held { table: Arc::clone(table), snapshot, is_past: !is_as_now });
        }
        Ok(())
    }
}

/// A snapshot is read with the columns that it was written with, and Iceberg changes a table's
/// columns without making a snapshot.
async fn has_todays_columns(
    client: &dyn Client,
    name: Name<'_>,
    snapshot: i64,
) -> Result<bool, Fault> {
    let (now, then) =
        tokio::join!(client.columns(name, None), client.columns(name, Some(snapshot)));
    match then {
        Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => Err(fault),
        then => Ok(then.ok() == Some(now?)),
    }
}
