//! Spreads work that parses or plans over several threads.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// The stack of every thread that parses or plans: both recurse as deep as a query is nested.
pub const STACK_BYTES: usize = 64 << 20;

/// Fewer items than this are not worth a thread.
const ITEMS_PER_THREAD: usize = 32;

/// Maps items on at most `threads` threads, of which the caller's is one, and keeps their order.
/// Each thread has a `state` of its own.
pub fn map<T: Send, S, R: Send>(
    items: Vec<T>,
    threads: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(items.len() / ITEMS_PER_THREAD);
    let waiting = Mutex::new(items.into_iter().enumerate());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        let mut state = state();
        let mut done = Vec::new();
        while let Some((place, item)) = next() {
            done.push((place, work(&mut state, item)));
        }
        done
    };
    let mut done = thread::scope(|scope| {
        let builder = || thread::Builder::new().stack_size(STACK_BYTES);
        // A thread that cannot be started leaves its share to the others.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| builder().spawn_scoped(scope, drain).ok()).collect();
        let mut done = drain();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_their_order_whichever_thread_made_them() {
        // Neither thread gets past an item until the other has one, so each does half.
        let both = Barrier::new(2);
        let double = |(): &mut (), number: usize| {
            both.wait();
            number * 2
        };
        let doubled = map(Vec::from_iter(0..200), 2, || (), double);
        assert_eq!(doubled, Vec::from_iter((0..400).step_by(2)));
    }
}
