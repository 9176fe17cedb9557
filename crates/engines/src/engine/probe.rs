//! A small query that PostgreSQL answers just before and just after another.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

/// Both of its runs go to the same session as the query between them, in the same round trip.
pub struct Probe {
    /// A query of one row, which must be unable to fail.
    pub sql: String,
    answers: Mutex<Vec<Bytes>>,
}

impl Probe {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), answers: Mutex::default() }
    }

    fn rows(&self) -> MutexGuard<'_, Vec<Bytes>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bodies of the `DataRow` before and the one after, if both came.
    pub fn answers(&self) -> Option<[Bytes; 2]> {
        self.rows().clone().try_into().ok()
    }

    /// Forgets what an earlier attempt at the query was told.
    pub(crate) fn reset(&self) {
        self.rows().clear();
    }

    pub(crate) fn answer(&self, row: &[u8]) {
        self.rows().push(Bytes::copy_from_slice(row));
    }
}
