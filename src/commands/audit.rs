//! `pactgate audit`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pactgate_engines::postgres::Reader;
use pactgate_proxy::audit::{self, Evidence, Verdict};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{LoadError, Loader};
use pactgate_proxy::server::Server;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{OLDEST_MAJOR, Script};
use pactgate_sql::value::Type;
use serde_json::{Value, json};

use super::client::{self, refused};
use super::outcome::{self, Format, Outcome, Stop};
use crate::history::export::Export;

/// Check the audit log, or ask questions of it
#[derive(clap::Args)]
pub struct Audit {
    #[command(subcommand)]
    command: Command,
    /// The form of the report
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// The log's folder, in the place of a configuration
    #[arg(long, global = true, value_name = "FOLDER")]
    folder: Option<PathBuf>,
    /// A key that may have signed, in the place of the proxy's own; may be repeated
    #[arg(long, global = true, value_name = "FILE")]
    public_key: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check every replica's hash chain, its checkpoints and the policies that it names
    Verify {
        /// Checkpoints that the log must hold, such as those in the proxy's standard error
        #[arg(long, value_name = "FILE")]
        checkpoints: Option<PathBuf>,
        /// Check only this replica
        #[arg(long, value_name = "NAME")]
        replica: Option<String>,
    },
    /// Check the chains, then run a query over the tables statements, reads, logins and policies
    Query {
        /// One query, in PostgreSQL's dialect
        sql: String,
    },
}

impl Audit {
    fn evidence(&self, config: &Path) -> Result<Evidence, Stop> {
        let keys = &self.public_key;
        // An auditor has no configuration, and may have been given the folder in its usual place.
        let usual = config.with_file_name("state").join("audit");
        if let Some(folder) =
            self.folder.clone().or((!config.exists() && usual.is_dir()).then_some(usual))
        {
            if keys.is_empty() {
                return Err(Stop::CannotRun(
                    "without a configuration, give the log's key with --public-key".to_owned(),
                ));
            }
            return Evidence::in_folder(folder, keys).map_err(Stop::cannot_run);
        }
        let config = outcome::config(config)?;
        let evidence = Evidence::of(&config, keys).map_err(Stop::cannot_run)?;
        match (&self.command, &config.audit.key) {
            (Command::Verify { .. }, Some(key)) if keys.is_empty() => {
                evidence.signed_by(key).map_err(Stop::cannot_run)
            }
            _ => Ok(evidence),
        }
    }

    pub async fn run(self, config: &Path) -> Outcome {
        let mut evidence = self.evidence(config)?;
        match self.command {
            Command::Verify { checkpoints, replica } => {
                evidence.checkpoints = checkpoints;
                let verdicts =
                    audit::verify(&evidence, replica.as_deref()).map_err(Stop::cannot_run)?;
                let ok = verdicts.iter().all(|verdict| verdict.problem.is_none());
                outcome::print(&match self.format {
                    Format::Text => verdicts.iter().map(describe).collect::<String>(),
                    Format::Json => format!("{:#}\n", json!({"ok": ok, "chains": verdicts})),
                })?;
                if ok { Ok(()) } else { Err(Stop::Wrong) }
            }
            Command::Query { sql } => {
                check_chains(&evidence, self.format)?;
                let folder = tempfile::Builder::new().prefix("pactgate-audit-").tempdir();
                let folder = folder.map_err(Stop::cannot_run)?;
                // Ctrl-C must not leave a copy of the log behind.
                tokio::select! {
                    outcome = query(evidence, folder.path(), &sql, self.format) => outcome,
                    _ = tokio::signal::ctrl_c() => Err(Stop::cannot_run("interrupted")),
                }
            }
        }
    }
}

fn describe(verdict: &Verdict) -> String {
    let Verdict { replica, records, checkpointed, .. } = verdict;
    if let Some(problem) = &verdict.problem {
        return format!("{replica}: BROKEN: {problem}\n");
    }
    let torn = if verdict.torn { "; the last line is incomplete" } else { "" };
    if !verdict.signed {
        return format!(
            "{replica}: UNSIGNED: {records} records follow from each other, \
             and no known key has signed them{torn}\n"
        );
    }
    let earlier =
        verdict.keys.iter().rev().skip(1).rev().map(|key| key.as_deref().unwrap_or("no key"));
    let earlier: String = earlier.map(|key| format!("; earlier by {key:.16}")).collect();
    format!(
        "{replica}: intact: {records} records, \
         {checkpointed} of them under a signed checkpoint{earlier}{torn}\n"
    )
}

/// Stops at a broken chain, since no answer is given from a log that has been changed.
fn check_chains(evidence: &Evidence, format: Format) -> Outcome {
    let mut verdicts = audit::verify(evidence, None).map_err(Stop::cannot_run)?;
    verdicts.retain(|verdict| verdict.problem.is_some());
    match format {
        _ if verdicts.is_empty() => return Ok(()),
        Format::Text => eprint!("{}", verdicts.iter().map(describe).collect::<String>()),
        Format::Json => outcome::print_json(&json!({"ok": false, "chains": verdicts}))?,
    }
    Err(Stop::Wrong)
}

/// Serves a copy of the log for as long as one query takes.
async fn query(evidence: Evidence, folder: &Path, sql: &str, format: Format) -> Outcome {
    let into = folder.to_owned();
    let export =
        tokio::task::spawn_blocking(move || crate::history::export::export(&evidence, &into)).await;
    let Export { config, name, password, skipped } =
        export.map_err(Stop::cannot_run)?.map_err(Stop::cannot_run)?;
    if skipped > 0 {
        tracing::error!(skipped, "lines were damaged while the log was read");
        return Err(Stop::Wrong);
    }
    let mut config = Config::load(&config).map_err(LoadError::from)?;
    config.limits.statement_timeout = None;
    config.limits.idle_transaction_timeout = None;
    config.limits.transaction_timeout = None;
    let (loader, generation, report) = Loader::start(config, pactgate_embedded::open).await?;
    if report.has_errors() {
        return Err(Stop::Mistakes(report.diagnostics));
    }
    let server = Server::bind(loader, generation).await.map_err(Stop::cannot_run)?;
    let address = server.address().map_err(Stop::cannot_run)?;
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = tokio::spawn(async move {
        let _ = server.run(Arc::default(), async move { drop(stopped.await) }).await;
    });

    let mut reader = client::connect(address, name, &password, name).await?;
    let answered = answer(&mut reader, sql, format).await;
    drop((reader, stop));
    serving.await.map_err(Stop::cannot_run)?;
    answered
}

/// Prints rows as a cursor yields them, since there may be more than memory holds.
async fn answer(reader: &mut Reader, sql: &str, format: Format) -> Outcome {
    check_one_statement(sql).map_err(refused)?;
    let declare = format!("BEGIN; DECLARE answer NO SCROLL CURSOR FOR {sql}");
    reader.query(&declare, &mut |_| ()).await.map_err(refused)?;
    let mut is_first = true;
    let mut separator = "";
    loop {
        let mut rows = Vec::new();
        let mut take = |row: &[Option<String>]| rows.push(row.to_vec());
        let columns = reader.query("FETCH 1000 FROM answer", &mut take).await.map_err(refused)?;
        let names: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
        let mut text = match format {
            _ if !is_first => String::new(),
            Format::Text => line(names.iter().copied()),
            Format::Json => format!("{{\"ok\": true, \"columns\": {}, \"rows\": [", json!(names)),
        };
        is_first = false;
        for row in &rows {
            let cells = row.iter().map(Option::as_deref);
            text += &match format {
                Format::Text => line(cells.map(|cell| cell.unwrap_or("NULL"))),
                Format::Json => {
                    let cells = cells.zip(&columns).map(|(cell, (_, oid))| typed(cell, *oid));
                    let separator = std::mem::replace(&mut separator, ",");
                    format!("{separator}\n  {}", cells.collect::<Value>())
                }
            };
        }
        if rows.is_empty() {
            return outcome::print(&(text + if format == Format::Json { "\n]}\n" } else { "" }));
        }
        outcome::print(&text)?;
    }
}

/// Refuses several statements, which would run after the `DECLARE`, and any that would write.
fn check_one_statement(sql: &str) -> Result<(), SqlError> {
    let script = Script::new(sql)?;
    let statements = Vec::from_iter(script.statements().take(2));
    match statements[..] {
        [_, _] => {
            let message = "cannot insert multiple commands into a prepared statement";
            Err(SqlError::new(SqlState::SYNTAX_ERROR, message))
        }
        [statement] if !statement.is_query() => statement.command(OLDEST_MAJOR).map(drop),
        _ => Ok(()),
    }
}

/// One row as text. Clients chose some of it, so none of it may act on a terminal.
fn line<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    cells.map(|cell| cell.replace(char::is_control, " ")).collect::<Vec<_>>().join("\t") + "\n"
}

fn typed(cell: Option<&str>, oid: u32) -> Value {
    let is_integer = [Type::Int2, Type::Int4, Type::Int8].iter().any(|ty| ty.oid() == oid);
    match cell {
        None => Value::Null,
        Some(text) if oid == Type::Bool.oid() => Value::from(text == "t"),
        Some(text) if is_integer => {
            text.parse::<i64>().map_or_else(|_| Value::from(text), Value::from)
        }
        Some(text) => Value::from(text),
    }
}
