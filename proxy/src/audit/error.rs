//! What can go wrong with the audit log. Every text is for an operator or an auditor.

use std::path::PathBuf;
use std::{fmt, io};

/// Why a log cannot be opened or checked.
#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("cannot open the audit log in {folder}: {error}")]
    Open { folder: PathBuf, error: io::Error },
    #[error("cannot read the audit log in {folder}: {error}")]
    Read { folder: PathBuf, error: io::Error },
    #[error(
        "another process is writing the audit log of replica `{replica}` in {folder}; \
         give each its own `audit.replica`"
    )]
    InUse { replica: String, folder: PathBuf },
    #[error(
        "the audit log cannot be continued: {0}; restore its files, and the public key that \
         signed them in state/keys, or begin a new chain under another `audit.replica`"
    )]
    Broken(Problem),
    #[error("there is no such audit log in {0}")]
    NoLog(PathBuf),
    #[error("there is no checkpoint in {0}")]
    NoCheckpoint(PathBuf),
    /// A key, or a file of checkpoints.
    #[error("cannot read {path}: {error}")]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("cannot keep the audit log's keys in {folder}: {error}")]
    KeyFolder { folder: PathBuf, error: io::Error },
    #[error(
        "{0} is not an Ed25519 private key; make one with `openssl genpkey -algorithm ed25519`"
    )]
    NotPrivateKey(PathBuf),
    #[error("{0} is not an Ed25519 public key; make one with `openssl pkey -in KEY -pubout`")]
    NotPublicKey(PathBuf),
    #[error("cannot start the audit log's thread: {0}")]
    Thread(io::Error),
}

/// Why a line is not a sound link of its chain.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("the line is not a record")]
    Malformed,
    #[error("format {0} is not one that this version reads")]
    UnknownFormat(u32),
    #[error("the record does not match its hash")]
    WrongHash,
    #[error("the record belongs to replica {0:?}")]
    OtherReplica(String),
    #[error("it is missing, and record {0} is in its place")]
    Displaced(u64),
    #[error("it does not follow from the record before it")]
    Unlinked,
    #[error("it differs from its checkpoint: the log has been rewritten")]
    Rewritten,
    #[error("the checkpoint does not match its signature")]
    WrongSignature,
    #[error("the checkpoint is signed by another key")]
    OtherKey,
    #[error("the checkpoint is not signed")]
    Unsigned,
    /// The generation that it names cannot be read.
    #[error(transparent)]
    Stored(#[from] StoredError),
}

/// Why there is no sound file under a digest.
#[derive(Debug, thiserror::Error)]
pub enum StoredError {
    #[error("{0:?} is not a digest")]
    NotDigest(String),
    #[error("no contract has the digest {0}")]
    NoContract(String),
    #[error("cannot read {path}: {error}")]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{0} does not match its digest")]
    Altered(PathBuf),
    #[error("generation {0} is not a manifest that this version reads")]
    UnknownManifest(String),
}

/// The first thing wrong with a chain.
#[derive(Debug, serde::Serialize)]
pub struct Problem {
    /// The file that it was found in.
    pub file: String,
    /// The line in that file, counted from 1.
    pub line: Option<u64>,
    /// The number of the record that belongs there.
    pub seq: Option<u64>,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let seq = self.seq.map(|seq| format!("record {seq}: ")).unwrap_or_default();
        write!(f, "{}{line}: {seq}{}", self.file, self.message)
    }
}
