//! Slowing down the guessing of passwords.
//!
//! A failure delays the answers that come after it, right or wrong, and not its own. So silence
//! says nothing about a guess, and guesses made in parallel queue up.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const LONGEST_WAIT: Duration = Duration::from_secs(3);
const FORGET_AFTER: Duration = Duration::from_secs(60);
const FIRST_DELAY: Duration = Duration::from_millis(25);

/// How many failures cost nothing, and the most that a later one costs.
struct Scale {
    free: u32,
    most: Duration,
}

const BY_NAME: Scale = Scale { free: 2, most: Duration::from_secs(1) };
/// The scale for one address. It is milder, because many people may share one.
const BY_ADDRESS: Scale = Scale { free: 10, most: Duration::from_millis(100) };

#[derive(Default)]
pub(super) struct Throttle {
    hasher: RandomState,
    /// The failures by address, and by address and name.
    tables: Mutex<(FailureTable, FailureTable)>,
}

/// Failures by 16 bits of a keyed hash: that bounds memory, and no flood can evict a record.
#[derive(Default)]
struct FailureTable(HashMap<u16, FailureRecord>);

struct FailureRecord {
    failures: u32,
    next_answer: Instant,
}

#[derive(Debug, PartialEq)]
pub(super) struct Turn {
    /// How long to hold the answer back.
    pub wait: Duration,
    /// Whether the queue had room. If not, the answer is a refusal whatever the password was.
    pub heard: bool,
}

impl FailureTable {
    fn wait(&self, slot: u16, now: Instant) -> Duration {
        let record = self.0.get(&slot);
        record.map_or(Duration::ZERO, |record| record.next_answer.saturating_duration_since(now))
    }

    fn fail(&mut self, slot: u16, scale: &Scale, now: Instant) {
        let record = self.0.entry(slot).or_insert(FailureRecord { failures: 0, next_answer: now });
        if now.saturating_duration_since(record.next_answer) > FORGET_AFTER {
            record.failures = 0;
        }
        let delay = record.failures.checked_sub(scale.free).map_or(Duration::ZERO, |doublings| {
            FIRST_DELAY.saturating_mul(2_u32.saturating_pow(doublings)).min(scale.most)
        });
        record.failures = record.failures.saturating_add(1);
        record.next_answer = record.next_answer.max(now) + delay;
    }
}

impl Throttle {
    /// Counts an attempt. A success clears nothing, or a busy user would cover for a guesser.
    pub fn turn(&self, peer: IpAddr, user: &str, failed: bool, now: Instant) -> Turn {
        let network = match peer.to_canonical() {
            // One host commonly has a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let address = self.hasher.hash_one(network) as u16;
        let name = self.hasher.hash_one((network, user)) as u16;
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let (addresses, names) = &mut *tables;
        let wait = addresses.wait(address, now).max(names.wait(name, now));
        let heard = wait <= LONGEST_WAIT;
        if heard && failed {
            addresses.fail(address, &BY_ADDRESS, now);
            names.fail(name, &BY_NAME, now);
        }
        Turn { wait: wait.min(LONGEST_WAIT), heard }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PEER: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);
    const AT_ONCE: Turn = Turn { wait: Duration::ZERO, heard: true };

    #[test]
    fn good_logins_never_wait() {
        let throttle = Throttle::default();
        let now = Instant::now();
        assert!((0..1000).all(|_| throttle.turn(PEER, "ana", false, now) == AT_ONCE));
    }

    #[test]
    fn parallel_guesses_queue_up_and_the_rest_go_unheard() {
        let throttle = Throttle::default();
        let now = Instant::now();
        let heard = (0..1000).filter(|_| throttle.turn(PEER, "ana", true, now).heard).count();
        assert_eq!(heard, 10);
        assert_eq!(throttle.turn(PEER, "ana", false, now), throttle.turn(PEER, "ana", true, now));
        let others = ["bo", "cy"].map(|name| throttle.turn(PEER, name, false, now));
        assert!(others.contains(&AT_ONCE));
        assert_eq!(throttle.turn(PEER, "ana", false, now + LONGEST_WAIT + BY_NAME.most), AT_ONCE);
    }

    #[test]
    fn guesses_at_many_names_are_slowed_and_then_forgotten() {
        let throttle = Throttle::default();
        let now = Instant::now();
        let guess = |name: u32, at| throttle.turn(PEER, &name.to_string(), true, at);
        assert!((0..1000).filter(|name| guess(*name, now).heard).count() < 50);
        assert!((0..5).all(|name| guess(name, now + FORGET_AFTER * 2) == AT_ONCE));
    }
}
