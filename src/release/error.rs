//! Why a step of a release is not taken.

use std::io;
use std::path::PathBuf;

use pactgate_engines::EngineError;
use pactgate_proxy::policy::{DatabaseError, LoadError, ReleaseError};
use pactgate_proxy::server::StartError;
use pactgate_sql::error::SqlState;

use crate::verify::VerifyError;

/// `Unfit` is a verdict on the release. Every other variant means that the step could not run.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The release is not fit, for these reasons.
    #[error("{}", .0.join("\n"))]
    Unfit(Vec<String>),
    #[error("cannot use the key {path}: {error}")]
    Key { path: PathBuf, error: KeyError },
    #[error("cannot sign: {0}")]
    Signing(ssh_key::Error),
    #[error("cannot set the search path: SQLSTATE {}", .0.as_str())]
    SearchPath(SqlState),
    #[error(transparent)]
    Release(#[from] ReleaseError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error(transparent)]
    Trial(#[from] VerifyError),
    #[error(transparent)]
    Proxy(#[from] StartError),
    #[error(transparent)]
    Connect(#[from] EngineError),
}

/// Why a private key cannot sign.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    /// The file or the passphrase cannot be read.
    #[error(transparent)]
    Io(io::Error),
    #[error("it is not an OpenSSH private key")]
    Malformed,
    #[error("it is not under `review.keys`")]
    Unlisted,
    #[error("the passphrase is wrong")]
    WrongPassphrase,
}

/// Why a quality rule does not hold, or cannot be run.
#[derive(Debug, thiserror::Error)]
pub(super) enum QualityError {
    /// What is said of a variable in its query that has no value.
    #[error("{0}")]
    Variable(String),
    #[error("it has neither `validValues` nor `pattern`")]
    NoCriterion,
    #[error("the metric `{0}` is not known here")]
    UnknownMetric(String),
    #[error("its query gives SQLSTATE {}", .0.as_str())]
    Query(SqlState),
    #[error("its query does not give one number or boolean")]
    NotOneNumber,
    /// The operator and the bound that its result fails.
    #[error("it does not meet {0}")]
    Unmet(String),
}
