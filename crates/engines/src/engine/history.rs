//! A table's snapshots, and the one that a pin means.

use chrono::{DateTime, Utc};
use pactgate_contract::odcs::Pin;

/// What a table has been.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    /// When each snapshot became the current one, oldest first. A rollback adds an entry here only.
    pub log: Vec<(DateTime<Utc>, i64)>,
}

/// One version of a table.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Iceberg's snapshot id, or Delta's version.
    pub id: i64,
    /// When it was written.
    pub committed: DateTime<Utc>,
    /// Such as `append`.
    pub operation: String,
    /// Branches move, so they are not among these.
    pub tags: Vec<String>,
}

impl History {
    /// The error is for an operator.
    pub fn resolve(&self, pin: &Pin) -> Result<i64, String> {
        let id = match pin {
            Pin::Snapshot(id) => Some(*id),
            Pin::Timestamp(time) => {
                self.log.iter().rfind(|(since, _)| since <= time).map(|(_, id)| *id)
            }
            Pin::Tag(tag) => self.snapshots.iter().find(|it| it.tags.contains(tag)).map(|it| it.id),
        };
        id.filter(|id| self.snapshots.iter().any(|snapshot| snapshot.id == *id))
            .ok_or_else(|| format!("its table has no {pin}"))
    }
}
