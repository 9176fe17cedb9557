//! How to reach each engine. The configuration fills these in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use crate::EngineError;

/// What runs a database's queries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EngineConfig {
    /// A PostgreSQL server.
    Postgres {
        /// Its `postgres://` URL, which may hold a password.
        url: Secret,
        /// A password that overrides the URL's. It is fetched for each new connection.
        password: Option<Credential>,
        /// The most connections to keep open.
        pool_size: usize,
    },
    /// A Trino coordinator.
    Trino(LakeConfig),
    /// A Spark Thrift server.
    Spark(LakeConfig),
    /// Files, queried in this process.
    Embedded {
        /// The folder of tables.
        path: PathBuf,
        /// The most bytes that queries may hold.
        memory_limit: usize,
        /// How to read CSV files.
        csv: CsvOptions,
    },
}

/// How to reach Trino or Spark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LakeConfig {
    /// The engine's URL, which holds no user and no password.
    pub url: String,
    /// Whom the engine runs queries as.
    pub user: String,
    /// That user's password.
    pub password: Option<Credential>,
    /// A JWT in the place of a password.
    pub token: Option<Credential>,
    /// The PEM file of the authorities that may vouch for the engine, in the place of the system's.
    pub ca: Option<PathBuf>,
    /// The most queries to run at once.
    pub pool_size: usize,
}

/// Settles what a CSV file leaves ambiguous.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CsvOptions {
    /// How to read `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// The decimal separator: `.` or `,`.
    pub decimal: Option<char>,
    /// The field separator.
    pub delimiter: Option<u8>,
    /// A WHATWG encoding label, such as `windows-1252`.
    pub encoding: Option<String>,
}

/// The order of the parts of a date that ends in its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The day comes first.
    Dmy,
    /// The month comes first.
    Mdy,
}

/// Text that must stay out of logs and messages.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret(***)")
    }
}

/// Where an engine's password or token comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// The configuration holds it.
    Given(Secret),
    /// A file holds it, and something else keeps that fresh.
    File(PathBuf),
    /// A shell command prints it, run in this folder.
    Command(Secret, PathBuf),
}

impl Credential {
    /// Reads the secret as it is now. The error quotes none of it.
    pub(crate) async fn fetch(&self) -> Result<Secret, EngineError> {
        let text = match self.clone() {
            Self::Given(secret) => return Ok(secret),
            Self::File(path) => tokio::fs::read_to_string(&path)
                .await
                .map_err(|cause| EngineError::CredentialFile { path, cause: Arc::new(cause) })?,
            Self::Command(command, folder) => {
                let run =
                    tokio::task::spawn_blocking(move || printed(command.expose(), &folder)).await;
                run.map_err(|error| EngineError::Internal(error.to_string()))??
            }
        };
        Ok(Secret::new(text.trim_end_matches(['\r', '\n'])))
    }
}

fn printed(command: &str, folder: &Path) -> Result<String, EngineError> {
    let failed =
        |reason: &dyn std::fmt::Display| EngineError::CredentialCommand(reason.to_string());
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(Path::new(".").join(folder)).stdin(Stdio::null());
    let output = shell.output().map_err(|error| failed(&error))?;
    if !output.status.success() {
        return Err(failed(&output.status));
    }
    String::from_utf8(output.stdout).map_err(|_| failed(&"it did not print UTF-8"))
}
