//! Turns at an engine, which takes only so many queries at once.
//!
//! A quarter of the places are in reserve, so that one user cannot keep the others out. A user
//! gets one of those only while they have none, or while their queries are proving short and it is
//! not the last. A place that comes free goes to whoever has the fewest.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pactgate_sql::error::{SqlError, SqlState};
use tokio::sync::oneshot;

static TIMEOUTS: AtomicU64 = AtomicU64::new(0);

/// How many queries have waited in vain for a place, at any engine that this process has had.
pub fn pool_timeouts() -> u64 {
    TIMEOUTS.load(Ordering::Relaxed)
}

/// The longest query that counts as short, and how long after one its user may use the reserve.
const SHORT: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Queue(Arc<Mutex<Places>>);

#[derive(Clone, Copy)]
pub struct PoolState {
    pub size: usize,
    pub busy: usize,
}

#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub user: &'a str,
    /// Whether it is for a transaction or a cursor, which ends only when its client says so.
    pub lasting: bool,
    /// How long it may wait.
    pub pool_timeout: Duration,
}

struct Places {
    state: PoolState,
    /// The share of each user who has a place.
    shares: HashMap<Arc<str>, Share>,
    waiting: VecDeque<(Arc<str>, bool, oneshot::Sender<Turn>)>,
}

#[derive(Default)]
struct Share {
    held: usize,
    /// When a short query of theirs last ended.
    proven: Option<Instant>,
}

/// A place, until it is dropped.
pub struct Turn {
    queue: Queue,
    user: Arc<str>,
    began: Instant,
}

impl Places {
    fn admits(&self, user: &str, lasting: bool) -> bool {
        let PoolState { size, busy } = self.state;
        let may_use_reserve =
            |share: &Share| !lasting && share.proven.is_some_and(|at| at.elapsed() < SHORT);
        // Of two places, one user may need both: for a cursor, and for queries beside it.
        let reserve = if size > 2 { size.div_ceil(4) } else { 0 };
        busy + reserve < size
            || busy < size
                && self
                    .shares
                    .get(user)
                    .is_none_or(|share| busy + 1 < size && may_use_reserve(share))
    }

    fn take(&mut self, user: Arc<str>, queue: &Queue) -> Turn {
        self.state.busy += 1;
        self.shares.entry(Arc::clone(&user)).or_default().held += 1;
        Turn { queue: queue.clone(), user, began: Instant::now() }
    }

    fn next(&mut self, queue: &Queue) -> Option<(oneshot::Sender<Turn>, Turn)> {
        let admitted = self
            .waiting
            .iter()
            .enumerate()
            .filter(|(_, (user, lasting, _))| self.admits(user, *lasting));
        let held = |user: &str| self.shares.get(user).map_or(0, |share| share.held);
        let (at, _) = admitted.min_by_key(|(_, (user, ..))| held(user))?;
        let (user, _, sender) = self.waiting.remove(at)?;
        Some((sender, self.take(user, queue)))
    }
}

impl Queue {
    pub fn new(size: usize) -> Self {
        let state = PoolState { size, busy: 0 };
        Self(Arc::new(Mutex::new(Places {
            state,
            shares: HashMap::new(),
            waiting: VecDeque::new(),
        })))
    }

    fn places(&self) -> MutexGuard<'_, Places> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn state(&self) -> PoolState {
        self.places().state
    }

    /// Waits for a place. Cancel-safe.
    pub async fn turn(
        &self,
        Claim { user, lasting, pool_timeout }: Claim<'_>,
    ) -> Result<Turn, SqlError> {
        let receiver = {
            let mut places = self.places();
            if places.admits(user, lasting) {
                return Ok(places.take(user.into(), self));
            }
            let (sender, receiver) = oneshot::channel();
            places.waiting.retain(|(.., sender)| !sender.is_closed());
            places.waiting.push_back((user.into(), lasting, sender));
            receiver
        };
        tokio::time::timeout(pool_timeout, receiver).await.ok().and_then(Result::ok).ok_or_else(
            || {
                TIMEOUTS.fetch_add(1, Ordering::Relaxed);
                let message = "all connections to the engine that this user may have stayed busy";
                let hint = "Each running query, open cursor and kept snapshot holds one of the \
                        database's pool_size connections.";
                SqlError::new(SqlState::TOO_MANY_CONNECTIONS, message).with_hint(hint)
            },
        )
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut places = self.queue.places();
        places.state.busy -= 1;
        if let Some(share) = places.shares.get_mut(&self.user) {
            share.held -= 1;
            share.proven = (self.began.elapsed() < SHORT).then(Instant::now);
            if share.held == 0 {
                places.shares.remove(&self.user);
            }
        }
        places.waiting.retain(|(.., sender)| !sender.is_closed());
        let handed: Vec<_> = std::iter::from_fn(|| places.next(&self.queue)).collect();
        // A turn that nobody takes is dropped, and that locks again.
        drop(places);
        handed.into_iter().for_each(|(sender, turn)| drop(sender.send(turn)));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn claim(user: &str) -> Claim<'_> {
        Claim { user, lasting: true, pool_timeout: Duration::from_secs(600) }
    }

    #[tokio::test]
    async fn one_user_leaves_a_reserve_and_a_free_place_goes_to_whoever_has_fewest() {
        let queue = Queue::new(8);
        let at_once = |user| queue.turn(claim(user)).now_or_never().map(Result::unwrap);
        let mut ana: Vec<Turn> = std::iter::from_fn(|| at_once("ana")).collect();
        let others = [at_once("bo"), at_once("bo"), at_once("cy"), at_once("di")];
        assert_eq!(
            (ana.len(), others.each_ref().map(Option::is_some)),
            (6, [true, false, true, false])
        );

        let mut again = Box::pin(queue.turn(claim("ana")));
        let mut first = Box::pin(queue.turn(claim("di")));
        assert!((&mut again).now_or_never().is_none() && (&mut first).now_or_never().is_none());
        ana.pop();
        let turn = first.now_or_never();
        assert!(turn.is_some() && (&mut again).now_or_never().is_none());
        drop((ana, others, turn));
        drop(again.await.unwrap());
        assert_eq!(queue.state().busy, 0);
    }
}
