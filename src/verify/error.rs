//! Why `verify` cannot run, and why one of its checks cannot be made. No text quotes a value.

use std::io;

use pactgate_analysis::model::Unknown;
use pactgate_contract::document::Diagnostic;
use pactgate_engines::EngineError;
use pactgate_proxy::audit::AuditError;
use pactgate_proxy::policy::{DatabaseError, Unreadable};
use pactgate_proxy::server::StartError;
use pactgate_sql::error::{SqlError, SqlState};

/// Why nothing can be verified.
#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error("no dataset `{0}` is served")]
    NoDataset(String),
    #[error(transparent)]
    File(#[from] Unreadable),
    /// The mistakes in a file of expectations.
    #[error("{}", lines(.0))]
    Expectations(Vec<Diagnostic>),
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error(transparent)]
    Proxy(#[from] StartError),
    #[error(transparent)]
    Connect(#[from] EngineError),
    /// The connection was lost while rules were tried.
    #[error("database `{database}`: {error}")]
    Lost { database: String, error: io::Error },
    /// No check got as far as asking, with the first one's reason.
    #[error("nothing could be verified: {0}")]
    NothingAsked(String),
}

fn lines(mistakes: &[Diagnostic]) -> String {
    mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// Why a table cannot be read as it is stored.
#[derive(Debug, thiserror::Error)]
pub(super) enum RawError {
    /// Its current snapshot cannot be looked up.
    #[error(transparent)]
    Snapshot(#[from] SqlError),
    #[error("the audit log cannot be written: {0}")]
    Audit(io::Error),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("the engine gave no count")]
    NoCount,
}

/// Why the model cannot tell which rows a user should see.
#[derive(Debug, thiserror::Error)]
pub(super) enum ModelError {
    #[error("its table cannot be read: {0}")]
    Table(RawError),
    /// A dataset that a rule reads cannot be read.
    #[error(transparent)]
    Lookup(#[from] RawError),
    #[error("a rule reads a dataset that is unavailable")]
    LookupUnavailable,
    #[error("a rule reads a dataset of over {0} cells")]
    LookupTooLarge(u64),
    /// A rule is beyond the model's evaluator, for this reason.
    #[error("{0}")]
    Unevaluated(&'static str),
}

impl ModelError {
    /// Whether the table is a materialized view that has never been filled, which nobody can read.
    pub fn is_unfilled(&self) -> bool {
        let Self::Table(RawError::Engine(EngineError::Withheld(state))) = self else {
            return false;
        };
        *state == SqlState::NOT_IN_PREREQUISITE_STATE
    }
}

impl From<Unknown> for ModelError {
    fn from(Unknown(reason): Unknown) -> Self {
        Self::Unevaluated(reason)
    }
}
