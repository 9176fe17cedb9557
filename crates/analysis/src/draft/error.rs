//! Why a contract cannot be drafted or merged.

use std::io;
use std::path::{Path, PathBuf};

use pactgate_contract::document::Diagnostic;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::TokenizerError;

/// Each message is whole, and includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("cannot read {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// A file of DDL is too large, or is not text.
    #[error("{0}")]
    Undecodable(Diagnostic),
    #[error("{}: {cause}", .path.display())]
    BadToken { path: PathBuf, cause: TokenizerError },
    /// No dialect can parse a `CREATE TABLE`.
    #[error("{}:{line}: {cause}", .path.display())]
    BadStatement { path: PathBuf, line: u64, cause: ParserError },
    #[error("there is no table `{name}` that can be read")]
    UnknownTable { name: String },
    #[error("there is no table to import{}", listed(.omissions))]
    NoTables { omissions: Vec<String> },
    #[error("the contract cannot be read")]
    UnreadableContract,
    #[error("the new schema has none of the contract's tables")]
    NoCommonTable,
    /// The edited text does not read back as the tree that was meant.
    #[error(
        "this file cannot be edited safely, probably because of a YAML alias; nothing was written"
    )]
    UnsafeEdit,
}

impl DraftError {
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

fn listed(omissions: &[String]) -> String {
    omissions.iter().flat_map(|omission| ["; ", omission.as_str()]).collect()
}
