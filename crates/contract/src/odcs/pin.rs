//! Pins, as a contract or a configuration writes them.

use chrono::{DateTime, Utc};

use crate::document::{Field, Findings, Located};

/// One version of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pin {
    /// An Iceberg snapshot's id, or a Delta version.
    Snapshot(i64),
    /// The snapshot that was current at this instant.
    Timestamp(DateTime<Utc>),
    /// The snapshot that has this tag.
    Tag(String),
}

impl std::fmt::Display for Pin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Snapshot(id) => write!(f, "snapshot {id}"),
            Self::Timestamp(time) => write!(f, "snapshot as of {time:?}"),
            Self::Tag(tag) => write!(f, "snapshot with the tag `{tag}`"),
        }
    }
}

impl Pin {
    pub fn read(field: Field<'_>, found: &mut Findings) -> Option<Located<Pin>> {
        let fields = field.filled(found).fields(&["snapshot", "timestamp", "tag"], found)?;
        let (at, value) = match (fields.get("snapshot"), fields.get("timestamp"), fields.get("tag"))
        {
            (None, None, None) => return None,
            (Some(id), None, None) => {
                let hint = "a snapshot id is a whole number of up to 19 digits";
                (id, Pin::Snapshot(id.parsed(found, hint, |text| text.parse().ok())?))
            }
            (None, Some(time), None) => (time, Pin::Timestamp(instant(time, found)?)),
            (None, None, Some(tag)) => (tag, Pin::Tag(tag.text(found)?.value)),
            _ => {
                let hint = "keep one of `snapshot`, `timestamp` and `tag`";
                found.error(field.span, "`pin` names more than one version", hint);
                return None;
            }
        };
        Some(Located { value, span: at.node.span })
    }
}

fn instant(field: Field<'_>, found: &mut Findings) -> Option<DateTime<Utc>> {
    let time = super::block::instant(field, found)?;
    if time > Utc::now() {
        let message = format!("`{}` is in the future", field.node.text().unwrap_or_default());
        found.error(field.node.span, message, "pin an instant that has passed");
        return None;
    }
    Some(time)
}
