//! Why a table cannot be read.

use std::path::{Path, PathBuf};

use datafusion::error::DataFusionError;
use pactgate_contract::csv::CsvError;
use pactgate_sql::error::{SqlError, SqlState};

/// Each `problem` gives a cause and a fix, and holds no value from the table.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("cannot read {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error(
        "the table \"{name}\" could be {} or {}; rename or remove one of them",
        .first.display(),
        .second.display()
    )]
    Ambiguous { name: String, first: PathBuf, second: PathBuf },
    #[error(
        "{}: {format} tables are not supported by this version; export the table as Parquet files",
        .path.display()
    )]
    Unsupported { path: PathBuf, format: &'static str },
    #[error("{}: {problem}", .path.display())]
    File { path: PathBuf, problem: String },
    #[error("{}, column \"{column}\": {problem}", .path.display())]
    Column { path: PathBuf, column: String, problem: String },
    #[error("{}, line {line}: {problem}", .path.display())]
    Line { path: PathBuf, line: u64, problem: String },
    #[error("{}, line {line}, column \"{column}\": {problem}", .path.display())]
    Cell { path: PathBuf, line: u64, column: String, problem: String },
    /// The pinned snapshot is missing.
    #[error("{0}")]
    Snapshot(String),
    #[error("the query that was reading the table has ended")]
    Abandoned,
    #[error("the table's reader stopped: {0}")]
    Task(#[from] tokio::task::JoinError),
    #[error("the table cannot be planned: {0}")]
    Plan(#[from] DataFusionError),
}

impl TableError {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn file(path: &Path, problem: impl Into<String>) -> Self {
        Self::File { path: path.to_owned(), problem: problem.into() }
    }

    pub(crate) fn column(path: &Path, column: &str, problem: impl Into<String>) -> Self {
        Self::Column { path: path.to_owned(), column: column.to_owned(), problem: problem.into() }
    }

    pub(crate) fn line(path: &Path, line: u64, problem: impl Into<String>) -> Self {
        Self::Line { path: path.to_owned(), line, problem: problem.into() }
    }

    pub(crate) fn cell(path: &Path, line: u64, column: &str, problem: impl Into<String>) -> Self {
        let column = column.to_owned();
        Self::Cell { path: path.to_owned(), line, column, problem: problem.into() }
    }

    pub(crate) fn csv(path: &Path) -> impl Fn(CsvError<Self>) -> Self {
        move |error| match error {
            CsvError::Input(cause) => cause,
            CsvError::UnclosedQuote { line } | CsvError::TooLarge { line } => {
                Self::line(path, line, error.to_string())
            }
        }
    }
}

impl From<TableError> for DataFusionError {
    fn from(error: TableError) -> Self {
        let state = match error {
            TableError::Io { .. } | TableError::Abandoned | TableError::Task(_) => {
                SqlState::IO_ERROR
            }
            TableError::Snapshot(_) => SqlState::NOT_IN_PREREQUISITE_STATE,
            _ => SqlState::DATA_EXCEPTION,
        };
        SqlError::new(state, error.to_string()).into()
    }
}
