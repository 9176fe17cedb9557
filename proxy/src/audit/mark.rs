//! How far the history of releases had come. Checkpoints carry it, so that a shorter one is
//! noticed.

use serde::Deserialize;

use super::files;
use crate::config::Config;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
pub struct ReleaseMark {
    /// The digest of the release in force.
    pub release: String,
    /// The number of entries in the history.
    pub history: usize,
    /// The digest of the last of them.
    history_end: String,
}

impl ReleaseMark {
    /// `chain` has the digest of each entry of the history.
    pub fn of(release: &str, chain: &[String]) -> Option<Self> {
        Some(Self {
            release: release.to_owned(),
            history: chain.len(),
            history_end: chain.last()?.clone(),
        })
    }

    /// The mark in each replica's latest checkpoint. Someone who may not read the log finds none.
    pub fn all(config: &Config) -> Vec<Self> {
        let checkpoints = files::checkpoints(&files::folder(config)).unwrap_or_default();
        checkpoints.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    pub fn is_in(&self, chain: &[String]) -> bool {
        self.history.checked_sub(1).and_then(|last| chain.get(last)) == Some(&self.history_end)
    }
}
