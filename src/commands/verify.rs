//! `pactgate verify`. `progress` shows how far it is.

mod progress;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use askama::Template;
use tokio::sync::watch;

use super::outcome::{self, Outcome, Stop};
use crate::verify::{self, Check, Options, Report, Status, counted_rows};

/// Prove on live data that each user sees what the contracts say
///
/// It reads each table raw, works out what each user should see with an evaluator of its own, reads
/// the dataset as that user, and compares. It also runs the *.expect.yaml files beside the
/// contracts. Its output names datasets, columns and users, and never a value.
#[derive(clap::Args)]
pub struct Verify {
    /// Test a running proxy, by a postgres:// login that may act as the users [default: a private
    /// one]
    #[arg(long, value_name = "URL")]
    through: Option<String>,
    /// Check only this database; may be repeated
    #[arg(long, value_name = "NAME")]
    database: Vec<String>,
    /// Check only this dataset; may be repeated
    #[arg(long, value_name = "NAME")]
    dataset: Vec<String>,
    /// Compare about so many rows of a larger table; 0 compares all
    #[arg(long, value_name = "ROWS", default_value_t = 100_000)]
    sample: u64,
    /// Exit with 1 if anything is unverified, as is the default
    #[arg(long)]
    strict: bool,
    /// Exit with 0 though something is unverified
    #[arg(long, conflicts_with = "strict")]
    allow_unverified: bool,
    /// Also write one HTML page for an auditor
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t)]
    format: VerifyFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum VerifyFormat {
    #[default]
    Text,
    Json,
    Junit,
}

#[derive(Template)]
#[template(path = "verify.html", config = "src/commands/templates/askama.toml")]
struct Page<'a> {
    report: &'a Report,
    summary: String,
}

#[derive(Template)]
#[template(path = "verify.xml", config = "src/commands/templates/askama.toml")]
struct Junit {
    cases: Vec<Case>,
}

struct Case {
    class: String,
    name: String,
    status: Status,
    message: String,
}

impl Verify {
    pub async fn run(self, config: &Path) -> Outcome {
        let options = Options {
            through: self.through,
            databases: self.database,
            datasets: self.dataset,
            sample: self.sample,
        };
        let (stage, stages) = watch::channel((0, 0, "loading the policy".to_owned()));
        // On a task of its own, so that it goes on while a large table is worked through.
        let showing = tokio::spawn(progress::show(stages));
        let report = verified(config, &options, stage).await;
        showing.await.map_err(Stop::cannot_run)?;
        let report = report?;
        match self.format {
            VerifyFormat::Text => outcome::print_lines(lines(&report)),
            VerifyFormat::Json => outcome::print_json(&report),
            VerifyFormat::Junit => outcome::print(&rendered(&Junit { cases: cases(&report) })?),
        }?;
        if let Some(path) = self.report {
            let written = std::fs::write(
                &path,
                rendered(&Page { report: &report, summary: summary(&report) })?,
            );
            written.map_err(|error| {
                Stop::cannot_run(format_args!("cannot write {}: {error}", path.display()))
            })?;
        }
        if report.ok && (report.unverified.is_empty() || self.allow_unverified) {
            Ok(())
        } else {
            Err(Stop::Wrong)
        }
    }
}

async fn verified(
    config: &Path,
    options: &Options,
    stage: watch::Sender<progress::Stage>,
) -> Result<Report, Stop> {
    let (_, generation, _) = outcome::load_sound(config).await?;
    let progress = |begun: usize, total: usize, what: &str| {
        stage.send_replace((begun, total, what.to_owned()));
    };
    verify::verify(generation, options, &progress).await.map_err(Stop::cannot_run)
}

/// Renders a template without control characters, most of which XML has no way to hold.
fn rendered(template: &impl Template) -> Result<String, Stop> {
    Ok(template
        .render()
        .map_err(Stop::cannot_run)?
        .replace(|c: char| c.is_control() && c != '\n', " ")
        + "\n")
}

fn users(check: &Check) -> String {
    let names = match check.users.split_at_checked(3) {
        Some((first, rest)) if rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => check.users.join(", "),
    };
    format!("{names}{}", check.reading)
}

fn summary(report: &Report) -> String {
    let checks =
        report.datasets.iter().flat_map(|dataset| &dataset.checks).map(|check| check.status);
    let statuses: Vec<Status> =
        checks.chain(report.expectations.iter().map(|expected| expected.status)).collect();
    let [passed, unverified, failed] = [Status::Passed, Status::Unverified, Status::Failed]
        .map(|status| statuses.iter().filter(|other| **other == status).count());
    let findings = report.findings.len();
    format!(
        "{passed} passed, {unverified} unverified, {failed} failed; {findings} finding{}",
        if findings == 1 { "" } else { "s" }
    )
}

fn lines(report: &Report) -> Vec<String> {
    let mut lines: Vec<String> =
        report.findings.iter().map(|finding| format!("FAILED      {finding}")).collect();
    lines.extend(report.unverified.iter().map(|finding| format!("unverified  {finding}")));
    lines.extend((!lines.is_empty()).then(String::new));
    for dataset in &report.datasets {
        let stored = dataset
            .stored_rows
            .map(|rows| format!(", {} stored", counted_rows(rows)))
            .unwrap_or_default();
        let snapshot =
            dataset.snapshot.as_ref().map(|id| format!(", snapshot {id}")).unwrap_or_default();
        lines.push(format!("{}.{}{stored}{snapshot}", dataset.database, dataset.name));
        for check in &dataset.checks {
            let rows = match check.rows {
                Some(rows) => format!(": {}", counted_rows(rows)),
                // With no columns, the rules were never worked out.
                None if check.rules.grants.is_empty() && !check.columns.is_empty() => {
                    ": no grant".to_owned()
                }
                None => String::new(),
            };
            let sample =
                check.sample.as_ref().map(|sql| format!(" where {sql}")).unwrap_or_default();
            let status = check.status.to_string();
            let comma = if check.rules.text.is_empty() { "" } else { ", " };
            let rules = &check.rules.text;
            lines.push(format!("  {status:12}{}{rows}{sample}{comma}{rules}", users(check)));
        }
    }
    lines.extend(report.comparisons.iter().map(|compared| {
        format!("{} in {}: {}", compared.dataset, compared.databases.join(", "), compared.result)
    }));
    lines.extend(report.expectations.iter().map(|expected| {
        format!("{:14}{} ({})", expected.status.to_string(), expected.name, expected.database)
    }));
    lines.extend([String::new(), summary(report)]);
    lines
}

fn cases(report: &Report) -> Vec<Case> {
    let mut cases = Vec::new();
    for dataset in &report.datasets {
        cases.extend(dataset.checks.iter().map(|check| {
            Case {
                class: format!("{}.{}", dataset.database, dataset.name),
                name: format!("as {}", users(check)),
                status: check.status,
                message: check
                    .notes
                    .iter()
                    .map(|(_, finding)| finding.to_string())
                    .collect::<Vec<_>>()
                    .join("; "),
            }
        }));
    }
    cases.extend(report.expectations.iter().map(|expected| Case {
        class: format!("{}.expectations", expected.database),
        name: expected.name.clone(),
        status: expected.status,
        message: expected.message.clone().unwrap_or_default(),
    }));
    let checks = report.datasets.iter().flat_map(|dataset| &dataset.checks);
    let notes = checks.flat_map(|check| &check.notes);
    let in_a_case: HashSet<String> = notes.map(|(_, finding)| finding.to_string()).collect();
    let others = report.findings.iter().filter(|finding| {
        finding.kind != "expectation" && !in_a_case.contains(&finding.to_string())
    });
    let others: Vec<Case> = others
        .map(|finding| Case {
            class: finding.database.clone(),
            name: finding.kind.to_owned(),
            status: Status::Failed,
            message: finding.to_string(),
        })
        .collect();
    cases.into_iter().chain(others).collect()
}

impl Junit {
    fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }
}
