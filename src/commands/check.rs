//! `pactgate check`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use pactgate_analysis::diff::Change;
use pactgate_contract::document::Diagnostic;
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Generation, Loader, Report};
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};
use crate::release;

/// Compile contracts, and report every mistake
///
/// With no files, it checks the configuration and its contracts against the engines' tables,
/// and has the engines run each rule over no rows. With
/// files or folders, it needs no configuration and no engine: types are then the contracts' own,
/// and attributes go unchecked.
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
        let checked = match self.files.as_slice() {
            [] => of_files(config).await,
            files => Report::offline(files).map(|report| (report, Vec::new())).map_err(Stop::from),
        };
        let (mut report, pending) = match checked {
            Err(Stop::Mistakes(diagnostics)) => (Report::of_mistakes(diagnostics), Vec::new()),
            other => other?,
        };
        report.diagnostics.append(&mut report.unavailable);
        report
            .diagnostics
            .sort_by_cached_key(|found| (found.source.name().to_owned(), found.span.start));
        outcome::print(&if self.format == Format::Json {
            as_json(&report, &pending)
        } else {
            as_text(&report, &pending)
        })?;
        if report.has_errors() { Err(Stop::Wrong) } else { Ok(()) }
    }
}

/// Checks the files, even where only a release is served. Also gives what that release lacks.
async fn of_files(config: &Path) -> Result<(Report, Vec<Change>), Stop> {
    let config = outcome::config(config)?;
    let mut files = config.clone();
    files.review.required = false;
    let (_, generation, mut report) = Loader::start(files, pactgate_embedded::open).await?;
    crate::verify::trial::try_rules(&generation, &mut report).await.map_err(Stop::cannot_run)?;
    Ok((report, pending(&config, Some(&generation))))
}

pub fn pending(config: &Config, generation: Option<&Generation>) -> Vec<Change> {
    let changes = config.review.required.then(|| release::pending(config, generation));
    let changes = changes.transpose().inspect_err(|error| {
        tracing::warn!(reason = error.to_string(), "cannot tell what waits for a release")
    });
    changes.ok().flatten().unwrap_or_default()
}

pub fn pending_line(change: &Change) -> String {
    format!("pending: {} {change}", change.code)
}

fn as_json(report: &Report, pending: &[Change]) -> String {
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
    let all = json!({
        "ok": !report.has_errors(),
        "datasets": report.datasets,
        "diagnostics": diagnostics,
        "pending": pending,
    });
    format!("{all:#}\n")
}

fn as_text(report: &Report, pending: &[Change]) -> String {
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
    text.extend(
        pending.iter().map(|change| pending_line(change).replace(char::is_control, " ") + "\n"),
    );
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
