//! Reloads when files have changed and settled, or on SIGHUP.
//!
//! It polls rather than subscribes: that also works on network mounts, and across the swaps of
//! symbolic links by which Kubernetes updates a volume.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::loader::Depth;
use super::{Generation, Loader, Report};
use crate::metrics::METRICS;

/// Files must stay as they are for this long before they are put in force.
const SETTLING: Duration = Duration::from_millis(400);

/// Looking at many files takes about a tenth of a core.
const PAUSE_PER_LOOK: u32 = 9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How soon to try again after something could not be reached.
const RETRY: Duration = Duration::from_secs(5);

pub(crate) async fn watch(mut loader: Loader, hang_up: &Notify, publish: impl Fn(Generation)) {
    let retry = |loader: &Loader| loader.is_incomplete.then(|| Instant::now() + RETRY);
    let look = |loader: &Loader| tokio::task::block_in_place(|| loader.look());
    let (mut retry_at, mut pause, mut signalled) = (retry(&loader), SHORTEST_PAUSE, false);
    loop {
        signalled = signalled || tokio::time::timeout(pause, hang_up.notified()).await.is_ok();
        let (started, seen) = (Instant::now(), look(&loader));
        pause = (started.elapsed() * PAUSE_PER_LOOK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let (changed, settles_at) = (seen != loader.stamps, Instant::now() + SETTLING);
        let depth = match signalled || retry_at.is_some_and(|at| at <= started) {
            true => Depth::Everything,
            false if changed => Depth::Changes,
            false => continue,
        };
        // Files are loaded while they settle, and the load is dropped if they do not.
        let (mut next, must_settle) = (loader.clone(), changed && !signalled);
        let settled = async {
            signalled = must_settle
                && tokio::time::timeout_at(settles_at, hang_up.notified()).await.is_ok();
            if signalled || must_settle && look(&loader) != seen { Err(()) } else { Ok(()) }
        };
        let load = async { Ok(next.reload(seen.clone(), depth).await) };
        let Ok(((generation, report), ())) = tokio::try_join!(load, settled) else { continue };
        loader = next;
        let number = generation.number;
        publish(generation);
        METRICS.reloads.count(!report.has_errors() && report.problems.is_empty());
        report.log();
        tracing::info!(generation = number, "policy reloaded");
        retry_at = retry(&loader);
    }
}

impl Report {
    /// One line for each finding. A name from a file cannot start a line of its own.
    pub fn log(&self) {
        let line = |text: &dyn std::fmt::Display| text.to_string().replace(char::is_control, " ");
        for diagnostic in &self.diagnostics {
            match diagnostic.is_error() {
                true => tracing::error!(
                    "{}; the file's last good version, if any, stays in force",
                    line(diagnostic)
                ),
                false => tracing::warn!("{}", line(diagnostic)),
            }
        }
        self.unavailable.iter().for_each(|diagnostic| tracing::error!("{}", line(diagnostic)));
        self.problems.iter().for_each(|problem| tracing::error!("{}", line(problem)));
    }
}
