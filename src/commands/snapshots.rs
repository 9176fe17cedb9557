//! `pactgate snapshots`

use std::path::Path;

use pactgate_engines::engine::history::{History, Snapshot};
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};

/// List the snapshots of a dataset's table, and mark the pinned and the current one
///
/// It also works when the pinned snapshot is missing, to help you choose another.
#[derive(clap::Args)]
pub struct Snapshots {
    /// A database of the configuration; needed when there are several
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// A dataset of that database
    dataset: String,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Snapshots {
    pub async fn run(self, config: &Path) -> Outcome {
        // A missing snapshot is among the mistakes that `load_sound` would stop at.
        let (_, generation, _) = outcome::load(config).await?;
        let database = outcome::database(generation.config(), self.database.as_deref())?;
        let (history, pinned) =
            generation.snapshots(database, &self.dataset).await.map_err(Stop::cannot_run)?;
        let current = history.log.last().map(|(_, id)| *id);
        outcome::print(&match self.format {
            Format::Text => as_text(&history, pinned, current),
            Format::Json => as_json(&history, pinned, current),
        })
    }
}

fn as_json(history: &History, pinned: Option<i64>, current: Option<i64>) -> String {
    let entry = |snapshot: &Snapshot| {
        json!({
            "id": snapshot.id,
            "committed": time(snapshot),
            "operation": snapshot.operation,
            "tags": snapshot.tags,
            "pinned": pinned == Some(snapshot.id),
            "current": current == Some(snapshot.id),
        })
    };
    let snapshots: Vec<_> = history.snapshots.iter().map(entry).collect();
    format!("{:#}\n", json!({"ok": true, "snapshots": snapshots}))
}

fn as_text(history: &History, pinned: Option<i64>, current: Option<i64>) -> String {
    if history.snapshots.is_empty() {
        return "The table has no snapshots.\n".to_owned();
    }
    let mut lines = vec![["SNAPSHOT", "COMMITTED", "OPERATION", "TAGS", ""].map(str::to_owned)];
    for snapshot @ Snapshot { id, operation, tags, .. } in &history.snapshots {
        let marks = [("pinned", pinned), ("current", current)].into_iter();
        let marks: Vec<_> =
            marks.filter(|(_, marked)| *marked == Some(*id)).map(|(mark, _)| mark).collect();
        let tags = tags.join(", ").replace(char::is_control, " ");
        lines.push([id.to_string(), time(snapshot), operation.clone(), tags, marks.join(", ")]);
    }
    let mut widths = [0_usize; 5];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for line in &lines {
        let cells: Vec<_> =
            line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        text += cells.join("  ").trim_end();
        text.push('\n');
    }
    text
}

/// When it was committed. It has milliseconds, so that a pin to this time means this snapshot.
fn time(snapshot: &Snapshot) -> String {
    snapshot.committed.format("%Y-%m-%dT%H:%M:%S%.3fZ").to_string()
}
