//! `pactgate import`

use std::path::{Path, PathBuf};

use pactgate_analysis::draft::import::{self, Drafts};
use pactgate_proxy::policy::Layout;
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};

/// Draft a contract for each table of a database, or of some DDL
///
/// A draft has types, keys, comments and suggested classifications, and no grant of its own. No
/// file is replaced.
#[derive(clap::Args)]
pub struct Import {
    /// A database of the configuration; needed when there are several
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Read this schema [default: the database's]
    #[arg(long, value_name = "NAME", conflicts_with = "ddl")]
    schema: Option<String>,
    /// Read a file of SQL or a folder of them, with no configuration and no engine
    #[arg(long, value_name = "PATH")]
    ddl: Option<PathBuf>,
    /// Draft only this table; may be repeated
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
    /// The folder to write to [default: the database's `contracts`, or ./contracts]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Import {
    pub async fn run(self, config: &Path) -> Outcome {
        let has_policy = !Layout::read(config).policies.is_empty();
        let (Drafts { files, omissions }, folder) = match &self.ddl {
            Some(path) => {
                let server = self.database.as_deref().unwrap_or("default");
                (import::from_ddl(path, server, &self.table).map_err(Stop::cannot_run)?, None)
            }
            None => {
                let config = outcome::config(config)?;
                let name = outcome::database(&config, self.database.as_deref())?;
                let folder = config
                    .databases
                    .get(name)
                    .and_then(|database| database.contracts.iter().find(|path| !path.is_file()));
                let drafts =
                    crate::tables::from_engine(&config, name, self.schema.as_deref(), &self.table);
                (drafts.await.map_err(Stop::cannot_run)?, folder.cloned())
            }
        };
        let folder = self.out.or(folder).unwrap_or_else(|| "contracts".into());
        let paths: Vec<PathBuf> = files.iter().map(|(name, _)| folder.join(name)).collect();
        if let Some(path) = paths.iter().find(|path| path.exists()) {
            let advice =
                "nothing was written; use --table, or another --out and then `pactgate merge`";
            return Err(Stop::cannot_run(format_args!("{} exists, so {advice}", path.display())));
        }
        std::fs::create_dir_all(&folder).map_err(|error| {
            Stop::cannot_run(format_args!("cannot make {}: {error}", folder.display()))
        })?;
        paths
            .iter()
            .zip(&files)
            .try_for_each(|(path, (_, text))| outcome::create(path, text.as_bytes()))?;
        if self.format == Format::Json {
            return outcome::print_json(
                &json!({"ok": true, "files": paths, "omissions": omissions}),
            );
        }
        let advice = match has_policy {
            true => {
                "To serve one, label its columns and then set `status: active`: the company's \
                     grants on it show every column that has no `suggestedClassification`."
            }
            false => "To serve one, add grants and set `status: active`.",
        };
        let summary = format!("drafts written to {}: {}. {advice}", folder.display(), files.len());
        outcome::print_lines(
            omissions.iter().map(|omission| format!("left out: {omission}")).chain([summary]),
        )
    }
}
