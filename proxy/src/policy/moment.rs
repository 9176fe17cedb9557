//! The time of one load, and when the next must follow though no file changes.

use std::time::Duration;

use tokio::time::Instant;

/// How long a file that was written in place must be still before it may give more access.
const STILLNESS: Duration = Duration::from_secs(10);

/// How long a broken contract or release may be one that is being saved, copied or mended.
pub(super) const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Moment {
    pub now: Instant,
    /// Whether the operator ordered this load, by starting or by SIGHUP. The files then count as
    /// whole.
    pub is_ordered: bool,
    pub next_load: Option<Instant>,
}

impl Moment {
    pub fn new(now: Instant, is_ordered: bool) -> Self {
        Self { now, is_ordered, next_load: None }
    }

    /// When a text that has just been read will count as whole.
    pub fn whole_at(&self, was_moved_into_place: bool) -> Instant {
        if was_moved_into_place { self.now } else { self.now + STILLNESS }
    }

    /// Whether the time has come. An order brings it forward, and otherwise a load is set for it.
    pub fn has_come(&mut self, time: &mut Instant) -> bool {
        if self.is_ordered {
            *time = self.now.min(*time);
        }
        if *time > self.now {
            self.load_by(*time);
        }
        *time <= self.now
    }

    pub fn load_by(&mut self, time: Instant) {
        self.next_load = Some(self.next_load.map_or(time, |known| known.min(time)));
    }
}
