//! Shows on standard error how far `verify` is, unless it ends quickly.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::watch;

/// A run that ends sooner shows nothing.
const QUICK: Duration = Duration::from_secs(2);
const REDRAWN_EVERY: Duration = Duration::from_millis(200);
const PRINTED_EVERY: Duration = Duration::from_secs(3);

/// How many checks have begun, how many there are, and what the last one is.
pub type Stage = (usize, usize, String);

/// Redraws one line on a terminal, and elsewhere prints one now and then, until the sender is gone.
pub async fn show(mut stages: watch::Receiver<Stage>) {
    let bar = ProgressBar::no_length();
    if let Ok(style) = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}") {
        bar.set_style(style);
    }
    let mut pause = QUICK;
    loop {
        let ended = async { while stages.changed().await.is_ok() {} };
        if tokio::time::timeout(pause, ended).await.is_ok() {
            return bar.finish_and_clear();
        }
        let (begun, total, what) = stages.borrow().clone();
        let what = what.replace(char::is_control, " ");
        if bar.is_hidden() {
            let count = if total == 0 { String::new() } else { format!("{begun}/{total} ") };
            let _ = writeln!(std::io::stderr(), "verify: {count}{what}");
            pause = PRINTED_EVERY;
        } else {
            bar.set_length(total as u64);
            bar.set_position(begun as u64);
            bar.set_message(what);
            pause = REDRAWN_EVERY;
        }
    }
}
