//! A bag of values in a fixed amount of memory. Two are equal if their values are, in any order.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

const BUCKETS: usize = 4096;

/// The values' hash, keyed anew for each run, so that no values can be chosen to cancel out.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// For each bucket, how many values fell into it and the sum of their hashes.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Tally(Vec<(u64, u64)>);

impl Default for Tally {
    fn default() -> Self {
        Self(vec![(0, 0); BUCKETS])
    }
}

impl Tally {
    pub fn add(&mut self, value: impl Hash) {
        let hash = HASHER.hash_one(value);
        if let Some((count, sum)) = self.0.get_mut((hash >> 32) as usize % BUCKETS) {
            *count += 1;
            *sum = sum.wrapping_add(hash);
        }
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|(count, _)| count).sum()
    }

    pub fn digest(&self) -> u64 {
        HASHER.hash_one(&self.0)
    }

    pub fn differing(&self, other: &Self) -> BTreeSet<usize> {
        (0..BUCKETS).filter(|at| self.0.get(*at) != other.0.get(*at)).collect()
    }

    /// The least number of values that it has and `other` has not.
    pub fn beyond(&self, other: &Self) -> u64 {
        let surplus = |(own, other): (&(u64, u64), &(u64, u64))| match own.0.checked_sub(other.0) {
            Some(0) => u64::from(own != other),
            more => more.unwrap_or(0),
        };
        self.0.iter().zip(&other.0).map(surplus).sum()
    }
}
