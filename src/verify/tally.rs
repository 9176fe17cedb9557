//! A bag of values in a fixed amount of memory. Two are equal if their values are, in any order.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

const BUCKETS: usize = 4096;

/// The values' hash, keyed anew for each run, so that no values can be chosen to cancel out.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// For each bucket, how many values fell into it and the sum of their hashes.
#[derive(Clone)]
pub(super) struct Tally {
    buckets: Vec<(u64, u64)>,
    /// The same of all buckets together, so that only a difference has to go through them.
    total: (u64, u64),
}

impl Default for Tally {
    fn default() -> Self {
        Self { buckets: vec![(0, 0); BUCKETS], total: (0, 0) }
    }
}

impl PartialEq for Tally {
    fn eq(&self, other: &Self) -> bool {
        self.total == other.total
    }
}

impl Tally {
    pub fn add(&mut self, value: impl Hash) {
        let hash = HASHER.hash_one(value);
        let bucket = self.buckets.get_mut((hash >> 32) as usize % BUCKETS);
        for (count, sum) in bucket.into_iter().chain([&mut self.total]) {
            *count += 1;
            *sum = sum.wrapping_add(hash);
        }
    }

    pub fn count(&self) -> u64 {
        self.total.0
    }

    pub fn digest(&self) -> u64 {
        HASHER.hash_one(self.total)
    }

    pub fn differing(&self, other: &Self) -> BTreeSet<usize> {
        if self == other {
            return BTreeSet::new();
        }
        (0..BUCKETS).filter(|at| self.buckets.get(*at) != other.buckets.get(*at)).collect()
    }

    /// The least number of values that it has and `other` has not.
    pub fn beyond(&self, other: &Self) -> u64 {
        let surplus = |(own, other): (&(u64, u64), &(u64, u64))| match own.0.checked_sub(other.0) {
            Some(0) => u64::from(own != other),
            more => more.unwrap_or(0),
        };
        self.buckets.iter().zip(&other.buckets).map(surplus).sum()
    }
}
