//! Follows a chain, record by record, to its end or its first fault.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use super::files::{self, Log};
use super::keyring::Trusted;

use super::record::{Head, Record};
use super::{Problem, RecordError, keys};

pub(super) enum Fault {
    Broken(Problem),
    Unreadable(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// The start of a line that has no end, at the end of the chain.
pub(super) struct Torn {
    pub path: PathBuf,
    pub offset: u64,
    pub bytes: Vec<u8>,
}

pub(super) struct Walk<'a> {
    replica: &'a str,
    trusted: &'a Trusted,
    /// The file of the latest checkpoint, and whether it is there.
    beside: (PathBuf, bool),
    /// The hashes that checkpoints from outside the log say that records have.
    anchors: BTreeMap<u64, Vec<[u8; 64]>>,
    /// A file's number, and an offset in it.
    start: (u64, u64),
    pub head: Head,
    /// The number of the last checkpoint that was passed.
    pub checkpointed: u64,
    /// The keys of the checkpoints in order, with `None` for unsigned ones, and without repeats.
    pub signers: Vec<Option<String>>,
    /// What is wrong with the first checkpoint that no later one by a trusted key covers.
    unvouched: Option<Problem>,
    pub torn: Option<Torn>,
}

impl<'a> Walk<'a> {
    pub fn new(folder: &Path, replica: &'a str, trusted: &'a Trusted) -> Self {
        let found = trusted
            .found
            .get(replica)
            .and_then(|found| Some((found.seq, vec![found.hash.as_bytes().try_into().ok()?])));
        Self {
            signers: Vec::new(),
            unvouched: None,
            replica,
            trusted,
            beside: (files::checkpoint(folder, replica), false),
            anchors: found.into_iter().collect(),
            start: (0, 0),
            head: Head::EMPTY,
            checkpointed: 0,
            torn: None,
        }
    }

    /// Reads the checkpoint beside the log. A running proxy can only get ahead of it, so this must
    /// come before the files are listed.
    pub fn load_checkpoint(&mut self) -> Result<Option<Record>, Fault> {
        let path = self.beside.0.clone();
        let Some(line) = files::read_if_present(&path)? else { return Ok(None) };
        self.beside.1 = true;
        self.anchor(&path, &line).map(Some)
    }

    /// Requires the chain to hold this checkpoint, which was found in `file`.
    pub fn anchor(&mut self, file: &Path, line: &[u8]) -> Result<Record, Fault> {
        let (record, head) = self.read(line).map_err(|why| broken(file, None, None, why))?;
        if record.kind != "checkpoint" {
            return Err(broken(file, None, None, "this is not a checkpoint"));
        }
        self.anchors.entry(head.seq).or_default().push(head.hash);
        Ok(record)
    }

    /// Takes all that comes before `checkpoint` on trust.
    pub fn skip_to(&mut self, checkpoint: &Record) {
        if let (Some(file), Some(offset), Ok(hash)) =
            (checkpoint.file, checkpoint.offset, checkpoint.previous.as_bytes().try_into())
        {
            self.anchors.retain(|seq, _| *seq >= checkpoint.seq);
            self.start = (file, offset);
            self.head = Head { seq: checkpoint.seq.saturating_sub(1), hash };
        }
    }

    /// Walks to the chain's end. `visit` may find fault with a record that is sound as a link.
    pub fn follow(
        &mut self,
        logs: &[Log],
        mut visit: impl FnMut(&Record) -> Result<(), RecordError>,
    ) -> Result<(), Fault> {
        let (first, skipped) = self.start;
        let mut has_served = false;
        let mut end = None;
        for log in logs.iter().filter(|log| log.number >= first) {
            let mut offset = if log.number == first { skipped } else { 0 };
            let is_counted = offset == 0;
            for (number, line) in (1..).zip(log.lines(offset)?) {
                let line = line?;
                let seq = Some(self.head.seq + 1);
                if let Some(torn) = &self.torn {
                    return Err(broken(&torn.path, None, seq, "the file's last line is cut short"));
                }
                if !line.ends_with(b"\n") {
                    self.torn = Some(Torn { path: log.path.clone(), offset, bytes: line });
                    break;
                }
                let record = self
                    .step(&line, &mut visit)
                    .map_err(|why| broken(&log.path, is_counted.then_some(number), seq, why))?;
                if record.kind == "checkpoint" {
                    let fault = self
                        .distrust(record.key.as_ref())
                        .map(|why| problem(&log.path, is_counted.then_some(number), seq, why));
                    self.unvouched = fault.map(|fault| self.unvouched.take().unwrap_or(fault));
                    self.signers.push(record.key);
                    self.signers.dedup();
                }
                has_served |= !matches!(record.kind.as_str(), "checkpoint" | "recovery");
                offset += line.len() as u64;
                end = Some((log.path.as_path(), is_counted.then_some(number + 1)));
            }
        }
        let (beside, is_present) = &self.beside;
        if let Some((last, _)) = self.anchors.last_key_value() {
            let (file, line) = end.unwrap_or((beside.as_path(), None));
            let why = format!("the log ends here, but a checkpoint shows that it reached {last}");
            return Err(broken(file, line, Some(self.head.seq + 1), why));
        }
        // The first checkpoint is stored before anything is served.
        if has_served && !*is_present {
            return Err(broken(beside, None, None, "the latest checkpoint is missing"));
        }
        self.unvouched.take().map_or(Ok(()), |fault| Err(Fault::Broken(fault)))
    }

    /// Whether a trusted key has signed the last checkpoint, and so all that came before it.
    pub fn is_signed(&self) -> bool {
        matches!(self.signers.last(), Some(Some(key)) if self.trusted.keys.contains(key))
    }

    /// Why a checkpoint by this key, or by none, does not do.
    fn distrust(&self, key: Option<&String>) -> Option<RecordError> {
        let Trusted { keys, found } = self.trusted;
        match key {
            _ if keys.is_empty()
                || found.get(self.replica).is_some_and(|found| found.key.as_ref() == key) =>
            {
                None
            }
            Some(key) => (!keys.contains(key)).then_some(RecordError::OtherKey),
            None => Some(RecordError::Unsigned),
        }
    }

    fn read(&self, line: &[u8]) -> Result<(Record, Head), RecordError> {
        let (record, head) = Record::read(line)?;
        if record.replica != self.replica {
            return Err(RecordError::OtherReplica(record.replica));
        }
        if record.kind == "checkpoint"
            && record.key.as_ref().is_some_and(|key| !keys::is_signed_by(key, line))
        {
            return Err(RecordError::WrongSignature);
        }
        Ok((record, head))
    }

    fn step(
        &mut self,
        line: &[u8],
        visit: &mut impl FnMut(&Record) -> Result<(), RecordError>,
    ) -> Result<Record, RecordError> {
        let (record, head) = self.read(line)?;
        if record.seq != self.head.seq + 1 {
            return Err(RecordError::Displaced(record.seq));
        }
        if record.previous.as_bytes() != self.head.hash.as_slice() {
            return Err(RecordError::Unlinked);
        }
        if self.anchors.remove(&head.seq).into_iter().flatten().any(|hash| hash != head.hash) {
            return Err(RecordError::Rewritten);
        }
        visit(&record)?;
        self.head = head;
        if record.kind == "checkpoint" {
            self.checkpointed = head.seq;
        }
        Ok(record)
    }
}

fn broken(file: &Path, line: Option<u64>, seq: Option<u64>, why: impl Display) -> Fault {
    Fault::Broken(problem(file, line, seq, why))
}

fn problem(file: &Path, line: Option<u64>, seq: Option<u64>, why: impl Display) -> Problem {
    Problem { file: file.display().to_string(), line, seq, message: why.to_string() }
}
