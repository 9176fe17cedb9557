//! The end of the chain, which sessions append to. Nothing here syncs or logs: it runs under their
//! lock.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use super::ReleaseMark;
use super::entries::{Checkpoint, Members, Outage};
use super::keys::Signer;
use super::record::Head;

/// Records that wait are written once they have this many bytes.
const FLUSH_BYTES: usize = 64 << 10;
/// The most that may wait while nothing can be written. Later records are counted and dropped.
const MOST_WAITING_BYTES: usize = 4 << 20;

pub(super) struct Chain {
    replica: String,
    pub file: Arc<File>,
    pub number: u64,
    /// The bytes of whole records in `file`.
    pub length: u64,
    /// The last record, which may still be in `waiting`.
    pub head: Head,
    waiting: Vec<u8>,
    /// Whether a failed write may have left bytes beyond `length`.
    ragged: bool,
    /// Whether anything has been written since the last sync began.
    pub unsynced: bool,
    /// The failure that the next successful write must report.
    pub outage: Option<String>,
    dropped: u64,
    /// Why sessions may not write, even if the file would take it.
    pub barred: Option<&'static str>,
}

impl Chain {
    pub fn new(replica: String, file: File, number: u64, length: u64, head: Head) -> Self {
        Self {
            replica,
            file: Arc::new(file),
            number,
            length,
            head,
            waiting: Vec::new(),
            ragged: false,
            unsynced: false,
            outage: None,
            dropped: 0,
            barred: None,
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.outage.is_none() && self.barred.is_none()
    }

    pub fn write(&mut self, kind: &str, parts: &[&Members]) -> io::Result<u64> {
        self.commit(|chain| Ok(chain.add(kind, parts)))
    }

    /// Writes all of these records or none, and gives their numbers.
    pub fn write_all<'a>(
        &mut self,
        kind: &str,
        records: impl Iterator<Item = [&'a Members; 2]>,
    ) -> io::Result<Range<u64>> {
        self.commit(|chain| {
            let first = chain.head.seq + 1;
            for parts in records {
                chain.add(kind, &parts);
            }
            Ok(first..chain.head.seq + 1)
        })
    }

    pub fn write_later(&mut self, kind: &str, parts: &[&Members]) {
        if self.waiting.len() >= MOST_WAITING_BYTES {
            self.dropped += 1;
            return;
        }
        self.add(kind, parts);
        if self.waiting.len() >= FLUSH_BYTES && self.is_healthy() {
            // A failure is remembered in `outage`.
            let _ = self.flush();
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.commit(|_| Ok(()))
    }

    /// Writes a checkpoint, and gives its line.
    pub fn checkpoint(
        &mut self,
        signer: &Signer,
        release: Option<&ReleaseMark>,
    ) -> io::Result<Vec<u8>> {
        self.commit(|chain| {
            let start = chain.waiting.len();
            let offset = chain.length + start as u64;
            let position = Members::of(&Checkpoint { file: chain.number, offset, release })?;
            chain.head.begin(&chain.replica, "checkpoint", &mut chain.waiting);
            chain.waiting.extend_from_slice(position.bytes());
            signer.sign(start, &mut chain.waiting);
            chain.head.seal(start, &mut chain.waiting);
            Ok(chain.waiting.get(start..).unwrap_or_default().to_vec())
        })
    }

    /// Moves on to the next file. Must follow a successful write, under the same lock.
    pub fn rotate(&mut self, next: File) {
        self.file = Arc::new(next);
        self.number += 1;
        self.length = 0;
    }

    fn add(&mut self, kind: &str, parts: &[&Members]) -> u64 {
        let start = self.waiting.len();
        self.head.begin(&self.replica, kind, &mut self.waiting);
        for part in parts {
            self.waiting.extend_from_slice(part.bytes());
        }
        self.head.seal(start, &mut self.waiting);
        self.head.seq
    }

    /// Writes what waits and what `add` adds. On failure the latter never happened.
    fn commit<T>(&mut self, add: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        let head = self.head;
        let waited = self.waiting.len();
        if let Some(error) = &self.outage {
            let members = Members::of(&Outage { reason: "outage", error, dropped: self.dropped })?;
            self.add("recovery", &[&members]);
        }
        let added = add(self).and_then(|added| self.append().map(|()| added));
        match &added {
            Ok(_) => {
                self.outage = None;
                self.dropped = 0;
            }
            Err(error) => {
                self.head = head;
                self.waiting.truncate(waited);
                self.outage.get_or_insert_with(|| error.to_string());
            }
        }
        added
    }

    fn append(&mut self) -> io::Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        if self.ragged {
            self.file.set_len(self.length)?;
            self.ragged = false;
        }
        if let Err(error) = self.file.as_ref().write_all(&self.waiting) {
            self.ragged = self.file.set_len(self.length).is_err();
            return Err(error);
        }
        self.length += self.waiting.len() as u64;
        self.unsynced = true;
        self.waiting.clear();
        self.waiting.shrink_to(2 * FLUSH_BYTES);
        Ok(())
    }
}
