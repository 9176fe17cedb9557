//! Whether the queries of one shape are worth asking the engine for a version.
//!
//! A shape has one score, which starts at 0:
//!
//! | Score | Means |
//! |---|---|
//! | Above 0 | It has been costly. Each cheap run takes one off |
//! | 0 | It is new |
//! | -1 | One run may try the cache again |
//! | Below | The cache is left out, until slow runs have taken so many microseconds |
//!
//! Under overload every lookup is slow, and so is a version. So a query counts as costly only
//! beside the time of its own version, and a shape is tried again only after many times that.
//!
//! The first runs of all shapes of one entitlement share a second score. So a dashboard is kept at
//! once, but in a stream of cheap queries that never recur, nearly all leave the cache out.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use policy_compiler::Inputs;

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

fn micros(time: Duration) -> i64 {
    i64::try_from(time.as_micros()).unwrap_or(i64::MAX)
}

/// The score that is due again after slow runs of this length.
fn resting(time: Duration) -> i64 {
    DUE.saturating_sub(micros(time))
}

fn change(score: &AtomicI64, change: impl FnMut(i64) -> Option<i64>) -> bool {
    score.fetch_update(Ordering::Relaxed, Ordering::Relaxed, change).is_ok()
}

/// The scores that one run goes by.
#[derive(Clone, Copy)]
pub(super) struct Worth<'a> {
    shape: &'a AtomicI64,
    /// Only while the shape is new.
    newcomers: Option<&'a AtomicI64>,
    /// Whether nothing has run yet, so that a version may also wait for a new connection.
    is_cold: bool,
}

impl<'a> Worth<'a> {
    pub fn of(inputs: &'a Inputs) -> Self {
        Self::new(&inputs.score, &inputs.newcomers)
    }

    fn new(shape: &'a AtomicI64, newcomers: &'a AtomicI64) -> Self {
        let newcomers = (shape.load(Ordering::Relaxed) == 0).then_some(newcomers);
        let is_cold = newcomers.is_some_and(|score| score.load(Ordering::Relaxed) == 0);
        Self { shape, newcomers, is_cold }
    }

    pub fn is_gain(self, query: Duration, version: Duration) -> bool {
        query >= SLOW && (self.is_cold || query >= version * GAIN)
    }

    /// Whether the next run would go by the cache.
    pub fn is_due(self) -> bool {
        self.newcomers.unwrap_or(self.shape).load(Ordering::Relaxed) >= DUE
    }

    /// Whether this run goes by the cache. For a cheap shape, it only reads the score.
    pub fn admits(self) -> bool {
        let score = self.newcomers.unwrap_or(self.shape);
        score.load(Ordering::Relaxed) >= 0
            || change(score, |score| (score == DUE).then_some(ON_TRIAL))
    }

    pub fn gained(self) {
        for score in self.newcomers.into_iter().chain([self.shape]) {
            score.store(CREDIT, Ordering::Relaxed);
        }
    }

    /// A run went by the cache, and spent so long on that in vain.
    pub fn lost(self, time: Duration) {
        let lower = |score| Some(if score > 1 { score - 1 } else { resting(time * REST) });
        change(self.shape, lower);
        if let Some(newcomers) = self.newcomers {
            change(newcomers, |score| lower(if score == 0 { CREDIT } else { score }));
        }
    }

    /// A run of this length gave what cannot be kept.
    pub fn refused(self, time: Duration) {
        self.shape.store(resting(time * REST), Ordering::Relaxed);
    }

    /// A run of this length went without the cache.
    pub fn ran(self, time: Duration) {
        if self.newcomers.is_some() {
            let first = if time >= SLOW { 1 } else { resting(SLOW) };
            change(self.shape, |score| (score == 0).then_some(first));
        }
        if time >= SLOW {
            let score = self.newcomers.unwrap_or(self.shape);
            change(score, |score| (score < DUE).then(|| (score + micros(time)).min(DUE)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHEAP: Duration = Duration::from_micros(300);

    #[test]
    fn a_cheap_shape_is_left_alone_until_it_turns_slow() {
        let (shape, newcomers) = (AtomicI64::default(), AtomicI64::default());
        let worth = || Worth::new(&shape, &newcomers);
        assert!(worth().admits() && worth().admits() && worth().is_due());
        assert!(worth().is_gain(SLOW, SLOW));
        worth().lost(CHEAP);
        assert!(!worth().is_gain(SLOW, SLOW));
        (0..1000).for_each(|_| worth().ran(Duration::from_millis(1)));
        assert!(!worth().is_due() && !worth().admits());
        worth().ran(Duration::from_millis(50));
        assert!(worth().admits() && !worth().admits());
        worth().gained();
        worth().lost(CHEAP);
        assert!(worth().admits() && worth().is_due());
    }

    #[test]
    fn cheap_shapes_that_never_recur_stop_asking() {
        let newcomers = AtomicI64::default();
        let mut asked = 0;
        for _ in 0..1000 {
            let shape = AtomicI64::default();
            let worth = Worth::new(&shape, &newcomers);
            if worth.admits() {
                asked += 1;
                worth.lost(CHEAP);
            } else {
                worth.ran(CHEAP);
            }
        }
        assert_eq!(asked, CREDIT);
        let (slow, next) = (AtomicI64::default(), AtomicI64::default());
        Worth::new(&slow, &newcomers).ran(Duration::from_millis(50));
        assert!(Worth::new(&slow, &newcomers).admits() && Worth::new(&next, &newcomers).admits());
    }
}
