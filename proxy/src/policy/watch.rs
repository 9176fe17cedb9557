//! Reloads when files have changed, when a wait has ended or an engine has answered, and on SIGHUP.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::arrivals::Change;
use super::moment::Moment;
use super::{Generation, Loader};
use crate::metrics::METRICS;

/// A file that is written in place or removed gets this long to be finished.
const SETTLING: Duration = Duration::from_millis(400);
/// However restless the files are, a change is loaded within this.
const LONGEST_SETTLING: Duration = Duration::from_secs(1);
/// Looking at many files takes about a tenth of a core.
const PAUSE_PER_LOOK: u32 = 9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub async fn watch(mut loader: Loader, hang_up: &Notify, publish: impl Fn(Generation)) {
    let mut pause = SHORTEST_PAUSE;
    // When the first change that is not loaded yet was seen, and when it is to be.
    let mut changed: Option<(Instant, Instant)> = None;
    loop {
        let is_ordered = tokio::time::timeout(pause, hang_up.notified()).await.is_ok();
        let started = Instant::now();
        let change = tokio::task::block_in_place(|| loader.look());
        pause = (started.elapsed() * PAUSE_PER_LOOK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let first = changed.map_or(started, |(first, _)| first);
        match change {
            Change::None => {}
            Change::Whole => changed = changed.or(Some((first, started))),
            Change::Unsettled => {
                changed = Some((first, (started + SETTLING).min(first + LONGEST_SETTLING)))
            }
        }
        let is_due = changed.map_or_else(|| loader.is_due(started), |(_, due)| due <= started);
        if !is_ordered && !is_due {
            continue;
        }
        changed = None;
        let (generation, report) = loader.reload(Moment::new(Instant::now(), is_ordered)).await;
        let number = generation.number;
        publish(generation);
        METRICS.reloads.count(report.is_clean());
        report.log();
        match loader.awaits_engine() {
            true => tracing::info!(
                generation = number,
                "changes are in force, and an engine has yet to answer"
            ),
            false => tracing::info!(generation = number, "policy reloaded"),
        }
    }
}
