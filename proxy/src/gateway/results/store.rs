//! The answers that are kept, the queries that are under way, and the memory of both.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hasher;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ring::digest::{Context, SHA256};
use tokio::sync::watch;

use crate::metrics::METRICS;

/// What an answer costs besides its rows, its columns and its version.
const ANSWER_BYTES: usize = 512;

/// One answer may take this share of the cache, and one user's answers the next.
const ANSWER_SHARE: usize = 32;
const USER_SHARE: usize = 2;

/// The SHA-256 of all that makes two queries the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

/// Takes the parts of a [`Key`].
pub struct KeyWriter(Context);

impl Hasher for KeyWriter {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// A key is the whole digest, so nothing asks for this.
    fn finish(&self) -> u64 {
        0
    }
}

impl Key {
    pub fn of(write: impl FnOnce(&mut KeyWriter)) -> Self {
        let mut writer = KeyWriter(Context::new(&SHA256));
        write(&mut writer);
        let mut key = [0; 32];
        key.copy_from_slice(writer.0.finish().as_ref());
        Self(key)
    }
}

/// A query's result. Its memory counts for as long as anybody records it, keeps it or reads it.
pub struct Answer {
    pub version: String,
    /// The body of a `RowDescription`.
    pub columns: Vec<u8>,
    /// Whole `DataRow` messages.
    pub rows: Vec<u8>,
    pub count: u64,
    /// How long the engine took.
    pub took: Duration,
    room: Room,
}

/// Bytes that count against a user and the cache until this is dropped.
struct Room {
    user: Arc<str>,
    /// The user's count, and the cache's.
    counts: [Arc<AtomicUsize>; 2],
    bytes: usize,
}

impl Room {
    fn resize(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        for count in &self.counts {
            count.fetch_add(bytes, Ordering::Relaxed);
            count.fetch_sub(before, Ordering::Relaxed);
        }
        let signed = |bytes: usize| i64::try_from(bytes).unwrap_or(i64::MAX);
        METRICS.result_cache_bytes.inc_by(signed(bytes) - signed(before));
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.resize(0);
    }
}

impl Answer {
    fn bytes_besides_rows(&self) -> usize {
        ANSWER_BYTES + self.version.len() + self.columns.len()
    }

    /// Gives back the memory that was set aside for more rows.
    pub fn shrink(&mut self) {
        self.rows.shrink_to_fit();
        self.room.resize(self.room.bytes.min(self.bytes_besides_rows() + self.rows.len()));
    }
}

/// The result cache of one gateway.
#[derive(Default)]
pub struct Store {
    shelves: Mutex<Shelves>,
    bytes: Arc<AtomicUsize>,
    /// Each ends when its [`Flight`] is dropped.
    flights: Mutex<HashMap<(Key, String), watch::Receiver<()>>>,
}

#[derive(Default)]
struct Shelves {
    /// Each with the tick at which it was last used.
    answers: HashMap<Key, (u64, Arc<Answer>)>,
    by_user: HashMap<Arc<str>, Shelf>,
    ticks: u64,
}

/// The answers that one user's queries have brought.
#[derive(Default)]
struct Shelf {
    bytes: Arc<AtomicUsize>,
    by_last_use: BTreeMap<u64, Key>,
}

/// Says that a query is under way at one version, until it is dropped.
pub struct Flight {
    store: Arc<Store>,
    id: (Key, String),
    _ends: watch::Sender<()>,
}

impl Drop for Flight {
    fn drop(&mut self) {
        locked(&self.store.flights).remove(&self.id);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shelves {
    fn take(&mut self, key: Key) -> Option<Arc<Answer>> {
        let (tick, answer) = self.answers.remove(&key)?;
        self.by_user.get_mut(&answer.room.user)?.by_last_use.remove(&tick);
        Some(answer)
    }

    fn put(&mut self, key: Key, answer: Arc<Answer>) {
        if let Some(shelf) = self.by_user.get_mut(&answer.room.user) {
            self.ticks += 1;
            shelf.by_last_use.insert(self.ticks, key);
            self.answers.insert(key, (self.ticks, answer));
        }
    }

    /// The answer to drop so that `user` may come to hold so many bytes: the least recently used
    /// of whoever holds most. Others who hold no more than `spared` keep theirs.
    fn victim(&self, user: &str, bytes: usize, spared: usize) -> Option<Key> {
        let candidates = self.by_user.iter().filter_map(|(name, shelf)| {
            let is_own = **name == *user;
            let held = if is_own { bytes } else { shelf.bytes.load(Ordering::Relaxed) };
            let oldest = *shelf.by_last_use.first_key_value()?.1;
            (is_own || held > spared).then_some((held, oldest))
        });
        candidates.max_by_key(|(held, _)| *held).map(|(_, key)| key)
    }
}

impl Store {
    /// The latest answer under a key, of whatever version.
    pub fn get(&self, key: Key) -> Option<Arc<Answer>> {
        let mut shelves = locked(&self.shelves);
        let answer = shelves.take(key)?;
        shelves.put(key, Arc::clone(&answer));
        Some(answer)
    }

    pub fn put(&self, key: Key, answer: Arc<Answer>) {
        let mut shelves = locked(&self.shelves);
        shelves.take(key);
        shelves.put(key, answer);
    }

    pub fn clear(&self) {
        let mut shelves = locked(&self.shelves);
        shelves.answers.clear();
        shelves.by_user.values_mut().for_each(|shelf| shelf.by_last_use.clear());
        shelves.by_user.retain(|_, shelf| Arc::strong_count(&shelf.bytes) > 1);
    }

    /// An answer with no rows yet, which is charged to `user`.
    pub fn begin(&self, user: &str, version: String) -> Answer {
        let user: Arc<str> = user.into();
        let by_user = &mut locked(&self.shelves).by_user;
        if by_user.len() == by_user.capacity() {
            by_user.retain(|_, shelf| Arc::strong_count(&shelf.bytes) > 1);
        }
        let own = Arc::clone(&by_user.entry(Arc::clone(&user)).or_default().bytes);
        let room = Room { user, counts: [own, Arc::clone(&self.bytes)], bytes: 0 };
        let took = Duration::ZERO;
        Answer { version, columns: Vec::new(), rows: Vec::new(), count: 0, took, room }
    }

    /// Makes room for `more` bytes of rows in a cache of `limit` bytes. False if there is none.
    pub fn make_room(&self, answer: &mut Answer, more: usize, limit: usize) -> bool {
        let besides = answer.bytes_besides_rows();
        let needed = besides + answer.rows.len() + more;
        if needed <= answer.room.bytes {
            return true;
        }
        let wanted = needed.max(2 * answer.room.bytes).min(limit / ANSWER_SHARE);
        if wanted < needed {
            return false;
        }
        let growth = wanted - answer.room.bytes;
        let mut shelves = locked(&self.shelves);
        loop {
            let [own, all] =
                answer.room.counts.each_ref().map(|count| count.load(Ordering::Relaxed) + growth);
            let has_too_much = own > limit / USER_SHARE;
            if !has_too_much && all <= limit {
                break;
            }
            // Everybody gets room for one answer, and beyond that only from those who hold more.
            let spared = match own {
                _ if has_too_much => usize::MAX,
                _ if own <= limit / ANSWER_SHARE => 0,
                _ => own,
            };
            let victim = shelves.victim(&answer.room.user, own, spared);
            if victim.and_then(|key| shelves.take(key)).is_none() {
                return false;
            }
        }
        answer.room.resize(wanted);
        drop(shelves);
        answer.rows.reserve_exact(wanted - besides - answer.rows.len());
        true
    }

    /// Starts a flight, or else gives what tells when the one that is under way ends.
    pub fn lead(self: &Arc<Self>, key: Key, version: &str) -> Result<Flight, watch::Receiver<()>> {
        let id = (key, version.to_owned());
        let mut flights = locked(&self.flights);
        if let Some(leader) = flights.get(&id) {
            return Err(leader.clone());
        }
        let (ends, receiver) = watch::channel(());
        flights.insert(id.clone(), receiver);
        Ok(Flight { store: Arc::clone(self), id, _ends: ends })
    }
}

#[cfg(test)]
mod tests {
    use std::hash::Hash;

    use super::*;

    const LIMIT: usize = 320_000;

    fn key(user: &str, number: usize) -> Key {
        Key::of(|writer| (user, number).hash(writer))
    }

    fn recorded(store: &Store, user: &str, bytes: usize) -> Option<Answer> {
        let mut answer = store.begin(user, String::new());
        store.make_room(&mut answer, bytes, LIMIT).then_some(answer)
    }

    #[test]
    fn those_who_hold_most_make_room() {
        let store = Store::default();
        store.put(key("bo", 0), Arc::new(recorded(&store, "bo", 9000).unwrap()));
        for number in 0..100 {
            for user in ["ana", "cy", "di"] {
                store.put(key(user, number), Arc::new(recorded(&store, user, 9000).unwrap()));
                assert!(store.bytes.load(Ordering::Relaxed) <= LIMIT);
            }
        }
        assert!(store.get(key("bo", 0)).is_some() && store.get(key("ana", 99)).is_some());
        assert!(store.get(key("ana", 0)).is_none());
        store.clear();
        assert_eq!(store.bytes.load(Ordering::Relaxed), 0);
    }

    #[test]
    fn answers_in_flight_count() {
        let store = Store::default();
        assert!(recorded(&store, "ana", 10_000).is_none());
        let held = Vec::from_iter((0..100).map_while(|_| recorded(&store, "ana", 9000)));
        assert_eq!(held.len(), 16);
        assert!(recorded(&store, "bo", 9000).is_some());
        drop(held);
        assert!(recorded(&store, "ana", 9000).is_some());
    }
}
