//! `pactgate diff`

use std::path::{Path, PathBuf};

use pactgate_analysis::diff::{self, Decision};
use pactgate_proxy::config::Config;
use serde_json::json;

use super::outcome::{self, Outcome, Stop};
use crate::history::replay::{self, Replay};

/// Judge a change of contracts: the decision, the version bump, and who gains or loses what
///
/// It needs no engine. With a configuration, it also names the users that a change of access
/// reaches.
#[derive(clap::Args)]
pub struct Diff {
    /// The contracts as they are: a file or a folder
    base: PathBuf,
    /// The contracts as they would be
    candidate: PathBuf,
    /// Exit with 1 from this decision on
    #[arg(long, value_enum, default_value_t)]
    fail_on: FailOn,
    /// List the recent queries of the audit log that would break; this needs the engines
    #[arg(long)]
    replay: bool,
    /// How many of each replica's last reads to replay
    #[arg(long, value_name = "N", default_value_t = 10_000, requires = "replay")]
    last: usize,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: DiffFormat,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum FailOn {
    Review,
    #[default]
    Block,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum DiffFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

impl Diff {
    pub async fn run(self, config: &Path) -> Outcome {
        // A pull request's job often lacks the secrets that the configuration reads.
        let config =
            if self.replay { Some(outcome::config(config)?) } else { Config::load(config).ok() };
        let users = config
            .as_ref()
            .map(|config| pactgate_proxy::config::roles_by_user(&config.users))
            .unwrap_or_default();
        let diff = crate::contracts::of_paths(&self.base, &self.candidate, &users)
            .map_err(Stop::cannot_run)?;
        let replay = match config.filter(|_| self.replay) {
            Some(config) => Some(
                replay::run(&config, &self.base, &self.candidate, self.last)
                    .await
                    .map_err(Stop::cannot_run)?,
            ),
            None => None,
        };
        let replayed = replay.iter().flat_map(replay_lines);
        match self.format {
            DiffFormat::Text => outcome::print_lines(lines(&diff).into_iter().chain(replayed)),
            DiffFormat::Json => outcome::print_json(&json!({
                "decision": diff.decision,
                "bump": diff.bump,
                "changes": diff.changes,
                "replay": replay,
            })),
            DiffFormat::Markdown => {
                let mut lines = vec![
                    format!("### Contracts: {}, bump: {}", diff.decision, diff.bump),
                    String::new(),
                ];
                lines.extend(
                    ["| Code | File | Change |", "|---|---|---|"]
                        .map(str::to_owned)
                        .into_iter()
                        .filter(|_| !diff.changes.is_empty()),
                );
                lines.extend(diff.changes.iter().map(|change| {
                    format!(
                        "| `{}` | {} | {} |",
                        change.code,
                        plain(&change.file),
                        plain(&change.to_string())
                    )
                }));
                outcome::print_lines(
                    lines
                        .into_iter()
                        .chain([String::new()])
                        .chain(replayed.map(|line| format!("- {}", plain(&line)))),
                )
            }
        }?;
        let least = if self.fail_on == FailOn::Review { Decision::Review } else { Decision::Block };
        if diff.decision < least { Ok(()) } else { Err(Stop::Wrong) }
    }
}

/// Escapes text for Markdown, so that a name is never markup, a link or a mention.
fn plain(text: &str) -> String {
    let escaped = |c: char| {
        if "\\`*_[]<>|&#@~!$".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() }
    };
    text.chars().map(escaped).collect::<String>().replace("://", ":&#47;/")
}

pub fn lines(diff: &diff::Diff) -> Vec<String> {
    let changes = diff.changes.iter().map(|change| format!("{:18} {change}", change.code));
    changes.chain([format!("{}; bump: {}", diff.decision, diff.bump)]).collect()
}

fn replay_lines(Replay { replayed, skipped, broken }: &Replay) -> Vec<String> {
    let each = broken.iter().map(|query| {
        format!(
            "breaks for {} in {} ({} times): {}: {}",
            query.user, query.database, query.times, query.sql, query.message
        )
    });
    each.chain([format!(
        "{replayed} queries replayed, {} would break, {skipped} skipped",
        broken.len()
    )])
    .collect()
}
