//! Why the audit log cannot answer a question about the past.

use std::io;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use pactgate_proxy::audit::AuditError;
use pactgate_proxy::policy::{LoadError, ManifestError};

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error("cannot copy the audit log in {folder}: {error}")]
    Copy { folder: PathBuf, error: io::Error },
    #[error("the log of replica {0} has damaged lines; run `pactgate audit verify`")]
    Damaged(String),
    #[error("the audit log has no policy from {} or before", .0.to_rfc3339())]
    NoPolicy(DateTime<Utc>),
    /// A generation that the log names cannot be read back.
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    /// The contracts that queries are replayed under cannot be loaded.
    #[error(transparent)]
    Load(#[from] LoadError),
}
