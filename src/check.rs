//! `pactgate check`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{LoadError, Loader, Report};
use policy_compiler::Diagnostic;
use serde_json::json;

use crate::outcome::{self, Format, Outcome, Stop};

/// Compile contracts, and report every mistake
///
/// With no files, it checks the configuration and its contracts against the engines' tables. With
/// files or folders, it needs no configuration and no engine: types are then the contracts' own, and
/// attributes go unchecked.
#[derive(clap::Args)]
pub struct Check {
    /// Contract files, or folders of them, to check offline
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Check {
    pub async fn run(self, config: &Path) -> Outcome {
        let report = match self.files.as_slice() {
            [] => of_files(config).await,
            files => Report::offline(files),
        };
        let mut report = match report.map_err(Stop::from) {
            Err(Stop::Mistakes(diagnostics)) => Report { diagnostics, ..Report::default() },
            other => other?,
        };
        report.diagnostics.append(&mut report.unavailable);
        outcome::print(&if self.format == Format::Json {
            as_json(&report)
        } else {
            as_text(&report)
        })?;
        if report.has_errors() { Err(Stop::Wrong) } else { Ok(()) }
    }
}

/// The files are checked, even where only a release is served.
async fn of_files(config: &Path) -> Result<Report, LoadError> {
    let mut config = Config::load(config)?;
    config.review.required = false;
    Ok(Loader::start(config).await?.2)
}

fn as_json(report: &Report) -> String {
    let diagnostic = |found: &Diagnostic| {
        json!({
            "severity": if found.is_error() { "error" } else { "warning" },
            "file": found.source.name(),
            "line": found.line(),
            "column": found.column(),
            "message": found.message,
            "hint": found.hint,
            "source": found.source_line(),
        })
    };
    let diagnostics: Vec<_> = report.diagnostics.iter().map(diagnostic).collect();
    format!(
        "{:#}\n",
        json!({"ok": !report.has_errors(), "datasets": report.datasets, "diagnostics": diagnostics})
    )
}

fn as_text(report: &Report) -> String {
    let terminal = std::io::stdout().is_terminal();
    let mut text: String =
        report.diagnostics.iter().map(|found| outcome::render(found, terminal)).collect();
    for dataset in &report.datasets {
        let database =
            dataset.database.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let status = dataset.status.as_deref().unwrap_or("no status");
        let served = if dataset.served { "" } else { ", not served" };
        let verdict = dataset.portability.map(|support| format!(": {support}")).unwrap_or_default();
        let line =
            format!("{database}{} ({status}{served}) in {}{verdict}", dataset.name, dataset.file);
        for line in
            [line].into_iter().chain(dataset.reasons.iter().map(|reason| format!("  - {reason}")))
        {
            text += &line.replace(char::is_control, " ");
            text += "\n";
        }
    }
    let errors = report.diagnostics.iter().filter(|found| found.is_error()).count();
    let counts = [
        (report.datasets.len(), "dataset"),
        (errors, "error"),
        (report.diagnostics.len() - errors, "warning"),
    ];
    text + &counts
        .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
        .join(", ")
        + "\n"
}
