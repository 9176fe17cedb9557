//! `pactgate.yaml`.
//!
//! The file is parsed, `environment` fills in `${NAME}`, and `read` checks every key, with a
//! module for each section and `values` and `units` for what they share. Whatever they report
//! passes through `redact`, because diagnostics show the file. `directory` reads the file that
//! `users_from` names. `parts` keeps an error to the key that it is in, except in the `safeguards`,
//! where it withholds every database. The result is a `model`, and `narrow` takes from a newer one
//! only what removes access.

mod audit;
mod credential;
mod databases;
mod directory;
mod environment;
mod limits;
mod model;
mod narrow;
mod oidc;
mod parts;
mod read;
mod redact;
mod review;
mod safeguards;
#[cfg(test)]
mod tests;
mod units;
mod users;
mod values;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Findings, MAX_FILE_BYTES, Source, decode, parse};

pub use model::{
    AuditConfig, Config, Database, Jwks, Limits, Oidc, Review, TlsFiles, User, Withheld,
};
pub use narrow::Waiting;
pub use oidc::is_trusted_url;
pub use users::{attribute_type, roles_by_user};

/// Why there is no configuration.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The file could not be opened or read.
    #[error("cannot read {}", .path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The operating system's reason.
        source: io::Error,
    },
    /// Everything found in a file that has at least one error.
    #[error("{}", lines(.0))]
    Invalid(Vec<Diagnostic>),
}

impl Config {
    /// Reads the file at `path`, with this process's environment. A user or a database with an
    /// error is withheld, and any other error fails the whole.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        Self::load_after(path, None)
    }

    /// Reads the same file again. A key with an error keeps its value or withholds what depends on
    /// it, so only a file that cannot be parsed fails.
    pub fn reload(&self) -> Result<Config, ConfigError> {
        Self::load_after(&self.path, Some(self))
    }

    fn load_after(path: &Path, last: Option<&Config>) -> Result<Config, ConfigError> {
        let bytes = read_file(path)
            .map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })?;
        let source = decode(&path.display().to_string(), &bytes)
            .map_err(|error| ConfigError::Invalid(redact::conceal(vec![error], None)))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let config = Self::read(&source, folder, &|name| std::env::var(name).ok(), last)?;
        Ok(Config { path: path.to_owned(), ..config })
    }

    /// Reads a configuration whose paths are relative to `folder`.
    fn read(
        source: &Arc<Source>,
        folder: &Path,
        env: &dyn Fn(&str) -> Option<String>,
        last: Option<&Config>,
    ) -> Result<Config, ConfigError> {
        let mut root = parse(source).map_err(|error| {
            ConfigError::Invalid(redact::conceal(vec![environment::advise(error)], None))
        })?;
        let mut unfilled = Findings::new(source);
        environment::substitute(&mut root, "", env, &mut unfilled);
        let unfilled = unfilled.finish();

        let mut found = Findings::new(source);
        let mut elsewhere = Vec::new();
        let file = Path::new(source.name());
        let mut config = read::config(file, &root, folder, last, &mut found, &mut elsewhere);
        let mut found = found.finish();
        // A value that could not be filled in is wrong for that reason alone.
        found.retain(|later| unfilled.iter().all(|first| first.span != later.span));
        found.extend(unfilled);
        found.sort_by_key(|diagnostic| diagnostic.span);
        if safeguards::are_in_doubt(&root, &mut found) {
            config = config.filter(|_| last.is_some());
            if let Some(Config { databases, withheld, .. }) = &mut config {
                withheld.databases.extend(std::mem::take(databases).into_keys());
            }
        }

        let mut found = redact::conceal(found, Some(&root));
        found.extend(elsewhere);
        match config {
            Some(config) => Ok(Config { diagnostics: found, ..config }),
            None => Err(ConfigError::Invalid(found)),
        }
    }
}

/// Reads enough of a file to tell whether it is too large.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn lines(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
