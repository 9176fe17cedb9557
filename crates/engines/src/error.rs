//! Why an engine cannot be set up, surveyed or inspected.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pactgate_contract::odcs::Pin;
use pactgate_sql::error::SqlState;
use rustls::pki_types::pem;

/// An error for an operator. It quotes no secret and no value from a table. A client's query fails
/// with a `SqlError` instead.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EngineError {
    /// The database's options are invalid, contradict each other, or do not fit the engine.
    #[error("{0}")]
    Options(String),
    /// The file that holds a password or a token cannot be read.
    #[error("cannot read {}: {cause}", .path.display())]
    CredentialFile { path: PathBuf, cause: Arc<io::Error> },
    /// The command that should print a password or a token did not.
    #[error("the command for its credential failed: {0}")]
    CredentialCommand(String),
    /// The file of certificates that an option names cannot be read.
    #[error("cannot read {option} {}: {cause}", .path.display())]
    Certificates { option: &'static str, path: PathBuf, cause: Arc<pem::Error> },
    /// TLS cannot be set up, or the server does not offer it.
    #[error("{0}")]
    Tls(String),
    /// A socket failed.
    #[error("{0}")]
    Io(Arc<io::Error>),
    /// The engine did not answer. For Trino and Spark, this covers every failure to open a session.
    #[error("{0}")]
    Unreachable(String),
    /// One side refused the other's login.
    #[error("{0}")]
    LoginRefused(String),
    /// The server is of a kind or a version, or has a setting, under which it cannot be served.
    #[error("{0}")]
    Unsupported(String),
    /// The engine's reply is not of the form that was asked for.
    #[error("{0}")]
    Protocol(String),
    /// The engine failed a statement, in words that may be shown.
    #[error("{message}")]
    Statement { state: SqlState, message: String },
    /// The engine failed a statement, and its words are left out because they could quote a value.
    #[error("SQLSTATE {}", .0.as_str())]
    Withheld(SqlState),
    /// A table does not exist, or its name fits several.
    #[error("{0}")]
    MissingTable(String),
    /// No snapshot of a table fits its pin.
    #[error("its table has no {0}")]
    MissingSnapshot(Pin),
    /// The engine keeps no snapshots of any table.
    #[error("this engine keeps no snapshots")]
    EngineWithoutSnapshots,
    /// The table of this name is of a format without snapshots.
    #[error("table `{0}` keeps no snapshots")]
    TableWithoutSnapshots(String),
    /// The embedded engine cannot read a table's files.
    #[error("{0}")]
    TableFiles(String),
    /// A fault of Pactgate's own.
    #[error("{0}")]
    Internal(String),
    /// Another of these errors, met while connecting to a server of the Postgres protocol.
    #[error("cannot connect to {server}: {cause}")]
    Connecting { server: String, cause: Box<EngineError> },
    /// Another of these errors, met while reading PostgreSQL's catalog.
    #[error("cannot read PostgreSQL's catalog: {0}")]
    ReadingCatalog(Box<EngineError>),
}

impl EngineError {
    /// Options that cannot be used, with what is wrong with them.
    pub fn options(problem: impl Into<String>) -> Self {
        Self::Options(problem.into())
    }

    pub(crate) fn in_catalog(self) -> Self {
        Self::ReadingCatalog(Box::new(self))
    }
}

impl From<io::Error> for EngineError {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<bytes::TryGetError> for EngineError {
    fn from(error: bytes::TryGetError) -> Self {
        Self::Protocol(error.to_string())
    }
}
