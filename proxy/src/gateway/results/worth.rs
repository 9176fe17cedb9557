//! Whether the queries of one shape are worth asking the engine for a version.
//!
//! A shape has one score, which starts at 0:
//!
//! | Score | Means |
//! |---|---|
//! | Above 0 | It has been costly. Each cheap run takes one off |
//! | 0 | It is new, or the next cheap run settles it |
//! | -1 | One run may try the cache again |
//! | Below | The cache is left out, until slow runs have taken so many microseconds |
//!
//! Under overload every lookup is slow, and so is a version. So a query counts as costly only
//! beside the time of its own version, and a shape is tried again only after many times that.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

/// A query that is quicker than this gains too little.
const SLOW: Duration = Duration::from_millis(5);

/// How many times as long as its version a query must take.
const GAIN: u32 = 3;

/// How many times the time that was spent in vain must pass before the next try.
const REST: u32 = 32;

/// How many cheap runs in a row a costly shape is forgiven.
const CREDIT: i64 = 8;

const DUE: i64 = -1;

/// Keeps others out while one run tries the cache again.
const ON_TRIAL: i64 = -1_000_000;

#[derive(Clone, Copy)]
pub(super) struct Worth<'a>(pub &'a AtomicI64);

fn micros(time: Duration) -> i64 {
    i64::try_from(time.as_micros()).unwrap_or(i64::MAX)
}

pub(super) fn is_gain(query: Duration, version: Duration) -> bool {
    query >= SLOW.max(version * GAIN)
}

impl Worth<'_> {
    fn change(self, change: impl FnMut(i64) -> Option<i64>) -> bool {
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, change).is_ok()
    }

    /// Whether the next run would go by the cache.
    pub fn is_due(self) -> bool {
        self.0.load(Ordering::Relaxed) >= DUE
    }

    /// Whether this run goes by the cache. For a cheap shape, it only reads the score.
    pub fn admits(self) -> bool {
        self.0.load(Ordering::Relaxed) >= 0
            || self.change(|score| (score == DUE).then_some(ON_TRIAL))
    }

    pub fn gained(self) {
        self.0.store(CREDIT, Ordering::Relaxed);
    }

    /// A run went by the cache, and spent so long on that in vain.
    pub fn lost(self, time: Duration) {
        let rest = DUE.saturating_sub(micros(time * REST));
        self.change(|score| Some(if score > 0 { score - 1 } else { rest }));
    }

    /// A run of this length gave what cannot be kept.
    pub fn refused(self, time: Duration) {
        self.0.store(DUE.saturating_sub(micros(time * REST)), Ordering::Relaxed);
    }

    /// A run of this length went without the cache.
    pub fn ran(self, time: Duration) {
        if time >= SLOW {
            self.change(|score| (score < DUE).then(|| (score + micros(time)).min(DUE)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cheap_shape_is_left_alone_until_it_turns_slow() {
        let score = AtomicI64::default();
        let worth = Worth(&score);
        assert!(worth.admits() && worth.admits() && worth.is_due());
        worth.lost(Duration::from_micros(300));
        (0..1000).for_each(|_| worth.ran(Duration::from_millis(1)));
        assert!(!worth.is_due() && !worth.admits());
        worth.ran(Duration::from_millis(50));
        assert!(worth.admits() && !worth.admits());
        worth.gained();
        worth.lost(Duration::from_micros(300));
        assert!(worth.admits() && worth.is_due());
    }
}
