//! A table's snapshots, and the one that a pin means.

use chrono::{DateTime, Utc};
use pactgate_contract::odcs::Pin;

use crate::EngineError;

/// A table's snapshots, and when each was current.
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
    /// The tags that name it. Branches move, so they are left out.
    pub tags: Vec<String>,
}

impl History {
    /// The id of the snapshot that a pin means.
    pub fn resolve(&self, pin: &Pin) -> Result<i64, EngineError> {
        let id = match pin {
            Pin::Snapshot(id) => Some(*id),
            Pin::Timestamp(time) => {
                self.log.iter().rfind(|(since, _)| since <= time).map(|(_, id)| *id)
            }
            Pin::Tag(tag) => {
                let tagged = self.snapshots.iter().find(|snapshot| snapshot.tags.contains(tag));
                tagged.map(|snapshot| snapshot.id)
            }
        };
        id.filter(|id| self.snapshots.iter().any(|snapshot| snapshot.id == *id))
            .ok_or_else(|| EngineError::MissingSnapshot(pin.clone()))
    }
}
