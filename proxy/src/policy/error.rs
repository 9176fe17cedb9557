//! What can go wrong with loading a policy, a release or a database. Every text is for an operator.

use std::io;
use std::path::PathBuf;

use pactgate_contract::document::Diagnostic;
use pactgate_engines::EngineError;

use crate::audit::StoredError;
use crate::auth::KeySetError;
use crate::config::ConfigError;

/// A file or a folder that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}: {error}")]
pub struct Unreadable {
    pub path: PathBuf,
    pub error: io::Error,
}

/// Why there is no policy at all. A later load never fails: it withholds what is wrong.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    File(#[from] Unreadable),
    #[error(transparent)]
    Release(#[from] ReleaseError),
    /// The report's lines about the files and engines that could not be reached.
    #[error("{}", .0.join("\n"))]
    Unreachable(Vec<String>),
}

/// Why a question about a database has no answer.
#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("there is no database `{0}`")]
    Unknown(String),
    #[error("database `{0}` is not served")]
    NotServed(String),
    #[error("database `{database}` serves no dataset `{dataset}`")]
    NoDataset { database: String, dataset: String },
    #[error("database `{database}`: the tag of `{dataset}` means no snapshot")]
    DanglingTag { database: String, dataset: String },
    /// The engine of one database among several has failed.
    #[error("database `{database}`: {error}")]
    EngineOf { database: String, error: EngineError },
    #[error(transparent)]
    Engine(#[from] EngineError),
}

/// Why the manifest of a generation or a release cannot be read back.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("the manifest is not one that this version reads")]
    UnknownFormat,
    /// A policy file of it, or a contract that it serves, has a mistake.
    #[error("{0}")]
    Contract(Diagnostic),
    #[error(transparent)]
    Stored(#[from] StoredError),
}

const SHORTENED: &str = "the history of releases has lost its last entries, or been rewritten";

/// Why a release cannot be stored, read or trusted.
#[derive(Debug, thiserror::Error)]
pub enum ReleaseError {
    #[error(transparent)]
    Stored(#[from] StoredError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("the release is not one that this version reads")]
    UnknownFormat,
    #[error("cannot write {path}: {error}")]
    Unwritable { path: PathBuf, error: io::Error },
    /// The file of the OIDC provider's keys, whose fingerprints a release holds.
    #[error("cannot read {path}: {error}")]
    KeySet { path: PathBuf, error: KeySetError },
    #[error("there is no release `{0}`; see `pactgate release status`")]
    NotFound(String),
    #[error("give more of the digest `{0}`")]
    Ambiguous(String),
    #[error("`review` is required, and no release is active; see `pactgate release --help`")]
    NoneActive,
    #[error("{0} does not follow from the entry before it")]
    BrokenHistory(PathBuf),
    /// The history is shorter than this process has seen it.
    #[error("{}", SHORTENED)]
    BehindProcess,
    /// The history is shorter than the audit log has seen it.
    #[error(
        "{}: the audit log has had release {release} in force as entry {entry}; restore {folder}",
        SHORTENED
    )]
    BehindAudit { release: String, entry: usize, folder: PathBuf },
    #[error("release {0} lacks the signature of its proposer; propose it again")]
    NoProposal(String),
    #[error("release {release} lacks the signature of an owner of: {}", .dimensions.join(", "))]
    Unsigned { release: String, dimensions: Vec<String> },
    /// The history's last entry may not make this release active.
    #[error("release {release} {reason}")]
    NotAllowed { release: String, reason: &'static str },
    #[error("the history returns to release {0} without an owner's signature")]
    UnsignedReturn(String),
}
