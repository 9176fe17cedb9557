//! `pactgate check`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use pactgate_analysis::coverage::{Classified, Coverage};
use pactgate_analysis::diff::{self, Change, abridged};
use pactgate_contract::document::Diagnostic;
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Generation, Loader, Report};
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};
use crate::contracts::Sources;
use crate::release;

/// The most roles or datasets that a line of coverage names.
const MOST_NAMED: usize = 10;

/// Compile contracts and policy files, report every mistake, and show what the rules cover
///
/// With no files, it checks the configuration, its policies and its contracts against the engines'
/// tables, and has the engines run each rule over no rows. With files or folders, it needs no
/// configuration and no engine: types are then the contracts' own, and attributes go unchecked.
#[derive(clap::Args)]
pub struct Check {
    /// Contracts and policy files, or folders of them, to check offline
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A policy file or a folder of them, in the place of the configuration's; may be repeated
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Default)]
struct Checked {
    report: Report,
    /// `None` if the policy files cannot be read.
    coverage: Option<Coverage>,
    /// What the active release lacks.
    pending: Vec<Change>,
}

impl Check {
    pub async fn run(self, config: &Path) -> Outcome {
        let checked = match self.files.as_slice() {
            [] => configured(config, self.policies).await,
            files => offline(files, &self.policies, config),
        };
        let mut checked = match checked {
            Err(Stop::Mistakes(diagnostics)) => {
                Checked { report: Report::of_mistakes(diagnostics), ..Checked::default() }
            }
            other => other?,
        };
        let Report { diagnostics, unavailable, .. } = &mut checked.report;
        diagnostics.append(unavailable);
        diagnostics.sort_by_cached_key(|found| (found.source.name().to_owned(), found.span.start));
        outcome::print(&if self.format == Format::Json {
            as_json(&checked)
        } else {
            as_text(&checked)
        })?;
        if checked.report.has_errors() { Err(Stop::Wrong) } else { Ok(()) }
    }
}

/// Checks the configured files, even where only a release is served.
async fn configured(config: &Path, policies: Vec<PathBuf>) -> Result<Checked, Stop> {
    let mut config = outcome::config(config)?;
    if !policies.is_empty() {
        config.policies = policies;
    }
    let mut files = config.clone();
    files.review.required = false;
    let (_, generation, mut report) = Loader::start(files, pactgate_embedded::open).await?;
    crate::verify::trial::try_rules(&generation, &mut report).await.map_err(Stop::cannot_run)?;
    let databases = generation.contracts();
    let is_read = config.policies.is_empty()
        || databases.values().any(|database| !database.company.files().is_empty());
    Ok(Checked {
        report,
        coverage: is_read.then(|| Coverage::of(&databases)),
        pending: pending(&config, Some(&generation)),
    })
}

fn offline(files: &[PathBuf], policies: &[PathBuf], config: &Path) -> Result<Checked, Stop> {
    let sources = Sources::of_paths(files, policies, config).map_err(Stop::cannot_run)?;
    Ok(Checked {
        report: Report::offline(&sources.contracts, sources.check()),
        coverage: sources.company.is_some().then(|| Coverage::of(&sources.databases)),
        pending: Vec::new(),
    })
}

pub fn pending(config: &Config, generation: Option<&Generation>) -> Vec<Change> {
    let changes = config.review.required.then(|| release::pending(config, generation));
    let changes = changes.transpose().inspect_err(|error| {
        tracing::warn!(reason = error.to_string(), "cannot tell what waits for a release")
    });
    changes.ok().flatten().unwrap_or_default()
}

pub fn pending_lines(pending: &[Change]) -> Vec<String> {
    let lines = diff::summary(pending).into_iter();
    lines.map(|line| format!("pending: {} {}", line.code, line.text)).collect()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn coverage_lines(Coverage { classifications, unreached }: &Coverage) -> Vec<String> {
    let mut lines = Vec::new();
    for Classified { classification, columns, derived, clear_for, conditional_for } in
        classifications
    {
        let mut line = format!("classification {classification}: {}", counted(*columns, "column"));
        if *derived > 0 {
            line += &format!(" and {derived} derived");
        }
        for (how, roles) in [("", clear_for), (" under a condition", conditional_for)] {
            if !roles.is_empty() {
                line += &format!("; in clear{how} for {}", abridged(roles, MOST_NAMED));
            }
        }
        if clear_for.is_empty() && conditional_for.is_empty() {
            line += "; in clear for no role";
        }
        lines.push(line);
    }
    lines.extend(unreached.as_deref().map(|datasets| match datasets {
        [] => "company rules reach every served dataset".to_owned(),
        _ => format!("no company rule reaches {}", abridged(datasets, MOST_NAMED)),
    }));
    lines
}

fn as_json(Checked { report, coverage, pending }: &Checked) -> String {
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
        "coverage": coverage,
        "coverage_once_released": !pending.is_empty(),
        "pending": pending,
    });
    format!("{all:#}\n")
}

fn as_text(Checked { report, coverage, pending }: &Checked) -> String {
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
    let when = if pending.is_empty() { "" } else { "once released, " };
    let covered = coverage.iter().flat_map(coverage_lines).map(|line| format!("{when}{line}"));
    let lines = covered.chain(pending_lines(pending));
    text.extend(lines.map(|line| line.replace(char::is_control, " ") + "\n"));
    let errors = report.diagnostics.iter().filter(|found| found.is_error()).count();
    let counts = [
        (report.datasets.len(), "dataset"),
        (errors, "error"),
        (report.diagnostics.len() - errors, "warning"),
    ];
    text + &counts.map(|(count, noun)| counted(count, noun)).join(", ") + "\n"
}
