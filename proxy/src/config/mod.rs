//! `pactgate.yaml`.
//!
//! The file is parsed, `environment` fills in `${NAME}`, and `read`, `databases` and `users` check
//! every key. Whatever they report passes through `redact`, because diagnostics show the file.

mod databases;
mod environment;
mod model;
mod read;
mod redact;
#[cfg(test)]
mod tests;
mod users;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use policy_compiler::document::{Diagnostic, Findings, MAX_FILE_BYTES, Source, decode, parse};

pub use model::{
    Config, CsvOptions, Database, DateOrder, EngineConfig, LakeConfig, Secret, TlsFiles, User,
};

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
    /// Reads the file at `path`, with this process's environment.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })?;
        let source = decode(&path.display().to_string(), &bytes)
            .map_err(|error| ConfigError::Invalid(redact::conceal(vec![error], None)))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let config = Self::read(&source, folder, &|name| std::env::var(name).ok())?;
        Ok(Config { path: path.to_owned(), ..config })
    }

    /// Reads a configuration whose paths are relative to `folder`.
    pub fn read(
        source: &Arc<Source>,
        folder: &Path,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Config, ConfigError> {
        let mut root = parse(source).map_err(|error| {
            ConfigError::Invalid(redact::conceal(vec![environment::advise(error)], None))
        })?;
        let mut unfilled = Findings::new(source);
        environment::substitute(&mut root, "", env, &mut unfilled);
        let unfilled = unfilled.finish();

        let mut found = Findings::new(source);
        let config = read::config(Path::new(source.name()), &root, folder, &mut found);
        let mut found = found.finish();
        // A value that could not be filled in is wrong for that reason alone.
        found.retain(|later| unfilled.iter().all(|first| first.span != later.span));
        found.extend(unfilled);
        found.sort_by_key(|diagnostic| diagnostic.span);

        let found = redact::conceal(found, Some(&root));
        match config {
            Some(config) if !found.iter().any(Diagnostic::is_error) => {
                Ok(Config { warnings: found, ..config })
            }
            _ => Err(ConfigError::Invalid(found)),
        }
    }
}

fn lines(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
