//! `pactgate release`

use std::path::{Path, PathBuf};

use pactgate_analysis::diff::Diff;
use pactgate_proxy::config::Config;
use serde_json::{Value, json};

use super::outcome::{self, Format, Outcome, Stop};
use crate::release::{self, Listed, Refusal, Signer};

/// Propose, sign, activate and roll back the contracts, policy files and roles in force
///
/// With `review` in the configuration, only an activated release is served. A release is named by
/// its digest, or by the start of it.
#[derive(clap::Args)]
pub struct ReleaseCommand {
    #[command(subcommand)]
    command: Command,
    /// The form of the report
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
struct Key {
    /// Your SSH Ed25519 private key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Freeze the contracts, the policy files, the databases' bindings and the users as they are
    Propose(Key),
    /// Approve a release, as an owner who did not propose it
    Sign {
        release: String,
        #[command(flatten)]
        key: Key,
    },
    /// Check signatures, engines, drift and quality, then put a release in force
    Activate { release: String },
    /// Return to a release that has been active, as an owner, and of access if that widens it
    Rollback {
        /// [default: the one before the active one]
        release: Option<String>,
        #[command(flatten)]
        key: Key,
    },
    /// Show the history, every release and what the files have pending, or one release and its
    /// changes
    Status { release: Option<String> },
}

/// A report as JSON, and as lines.
type Told = (Value, Vec<String>);

fn line(Listed { digest, state, proposer, signers, awaits, problem, .. }: &Listed) -> String {
    let listed = |before: &str, items: Vec<String>| {
        if items.is_empty() { String::new() } else { format!("; {before} {}", items.join(", ")) }
    };
    let about = problem
        .clone()
        .unwrap_or_else(|| format!("proposed by {}", proposer.as_deref().unwrap_or_default()));
    let signers = listed("signed by", signers.clone());
    let awaits = listed("awaits the owners of", awaits.iter().map(ToString::to_string).collect());
    format!("{digest} {state}: {about}{signers}{awaits}")
}

fn with_changes((release, diff): (Listed, Diff)) -> Told {
    let lines = super::diff::lines(&diff).into_iter().chain([line(&release)]).collect();
    (json!({"ok": true, "release": release, "diff": diff}), lines)
}

impl Command {
    async fn run(self, config: &Config) -> Result<Told, Refusal> {
        let signer =
            |Key { key }| Signer::open(config, &key, || rpassword::prompt_password("Passphrase: "));
        Ok(match self {
            Self::Propose(key) => with_changes(release::propose(config, &signer(key)?).await?),
            Self::Sign { release, key } => {
                with_changes(release::sign(config, &release, Some(&signer(key)?))?)
            }
            Self::Status { release: Some(release) } => {
                with_changes(release::sign(config, &release, None)?)
            }
            Self::Activate { release } => {
                let (release, warnings) = release::activate(config, &release).await?;
                let lines = warnings.iter().cloned().chain([line(&release)]).collect();
                (json!({"ok": true, "release": release, "warnings": warnings}), lines)
            }
            Self::Rollback { release, key } => {
                with_changes(release::rollback(config, release.as_deref(), &signer(key)?)?)
            }
            Self::Status { release: None } => {
                let (history, releases, problem) = release::status(config)?;
                let steps = history
                    .iter()
                    .map(|entry| format!("{} {} {}", entry.time, entry.action, entry.release));
                let mut lines: Vec<String> =
                    steps.chain(releases.iter().map(line)).chain(problem.clone()).collect();
                lines.extend(releases.is_empty().then(|| "there is no release yet".to_owned()));
                let pending = super::check::pending(config, None);
                lines.extend(super::check::pending_lines(&pending));
                let report = json!({
                    "ok": problem.is_none(),
                    "history": history,
                    "releases": releases,
                    "pending": pending,
                    "reasons": Vec::from_iter(problem),
                });
                (report, lines)
            }
        })
    }
}

impl ReleaseCommand {
    pub async fn run(self, config: &Path) -> Outcome {
        let config = outcome::config(config)?;
        if !config.review.required {
            tracing::warn!(
                "proxies serve the files and no release, since `review` is not required"
            );
        }
        let (report, lines) = match self.command.run(&config).await {
            Ok(told) => told,

            Err(Refusal::Unfit(reasons)) => (
                json!({"ok": false, "reasons": reasons}),
                reasons.iter().map(|reason| format!("refused: {reason}")).collect(),
            ),
            Err(error) => return Err(Stop::cannot_run(error)),
        };
        if self.format == Format::Json {
            outcome::print_json(&report)
        } else {
            outcome::print_lines(lines)
        }?;
        if report.get("ok") == Some(&json!(true)) { Ok(()) } else { Err(Stop::Wrong) }
    }
}
