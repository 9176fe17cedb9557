//! The end of the chain, which sessions append to. Nothing here syncs or logs: it runs under their
//! lock.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use super::ReleaseMark;
use super::keys::Signer;
use super::record::Head;

/// Records that wait are written once they have this many bytes.
const FLUSH_BYTES: usize = 64 << 10;
/// While nothing can be written, those beyond this are counted and dropped.
const MOST_WAITING_BYTES: usize = 4 << 20;

pub(super) struct Chain {
    replica: String,
    pub file: Arc<File>,
    pub number: u64,
    /// The bytes of whole records in `file`.
    pub length: u64,
    /// Counts the records in `waiting` too.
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

    pub fn write(&mut self, kind: &str, parts: &[&str]) -> io::Result<u64> {
        self.commit(|chain| chain.add(kind, parts))
    }

    pub fn write_later(&mut self, kind: &str, parts: &[&str]) {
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
        self.commit(|_| ())
    }

    /// Writes a checkpoint, and gives its line.
    pub fn checkpoint(
        &mut self,
        signer: &Signer,
        release: Option<&ReleaseMark>,
    ) -> io::Result<Vec<u8>> {
        self.commit(|chain| {
            let start = chain.waiting.len();
            let place =
                format!(",\"file\":{},\"offset\":{}", chain.number, chain.length + start as u64);
            chain.head.begin(&chain.replica, "checkpoint", &mut chain.waiting);
            chain.waiting.extend(place.bytes());
            chain.waiting.extend(release.map(ReleaseMark::members).unwrap_or_default().bytes());
            signer.sign(start, &mut chain.waiting);
            chain.head.seal(start, &mut chain.waiting);
            chain.waiting.get(start..).unwrap_or_default().to_vec()
        })
    }

    /// Moves on to the next file. Must follow a successful write, under the same lock.
    pub fn rotate(&mut self, next: File) {
        (self.file, self.number, self.length) = (Arc::new(next), self.number + 1, 0);
    }

    fn add(&mut self, kind: &str, parts: &[&str]) -> u64 {
        let start = self.waiting.len();
        self.head.begin(&self.replica, kind, &mut self.waiting);
        if parts.iter().any(|part| !part.is_empty()) {
            self.waiting.push(b',');
        }
        for part in parts {
            self.waiting.extend_from_slice(part.as_bytes());
        }
        self.head.seal(start, &mut self.waiting);
        self.head.seq
    }

    /// Writes what waits and what `add` adds. On failure the latter never happened.
    fn commit<T>(&mut self, add: impl FnOnce(&mut Self) -> T) -> io::Result<T> {
        let (head, waited) = (self.head, self.waiting.len());
        if let Some(error) = &self.outage {
            let members = format!(
                r#""reason":"outage","error":{},"dropped":{}"#,
                serde_json::Value::from(error.as_str()),
                self.dropped
            );
            self.add("recovery", &[&members]);
        }
        let added = add(self);
        if let Err(error) = self.append() {
            self.head = head;
            self.waiting.truncate(waited);
            self.outage.get_or_insert_with(|| error.to_string());
            return Err(error);
        }
        (self.outage, self.dropped) = (None, 0);
        Ok(added)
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
