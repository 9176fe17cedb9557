//! `pactgate diff`

use std::path::{Path, PathBuf};

use pactgate_analysis::diff::{self, Decision};
use pactgate_proxy::config::Config;
use serde_json::json;

use super::outcome::{self, Outcome, Stop};
use crate::contracts::Sources;
use crate::contracts::sides::{self, Side};
use crate::history::replay::{self, Replay};

/// Judge a change of contracts or policies: the decision, the bump, and who gains or loses what
///
/// It needs no engine. Each side is under the policy files that lie in it, or else under those of
/// its own checkout's configuration. With a configuration, it also names the users that a change of
/// access reaches.
#[derive(clap::Args)]
pub struct Diff {
    /// The contracts or policy files as they are: a file or a folder
    base: PathBuf,
    /// The same as they would be
    candidate: PathBuf,
    /// A policy file or a folder of them, in the place of the configuration's; may be repeated
    #[arg(long, value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// The same for the base alone [default: --policies]
    #[arg(long, value_name = "PATH")]
    base_policies: Vec<PathBuf>,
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
        let base_policies =
            if self.base_policies.is_empty() { &self.policies } else { &self.base_policies };
        let base = Side { path: &self.base, policies: base_policies };
        let candidate = Side { path: &self.candidate, policies: &self.policies };
        let sources = sides::read([base, candidate], config).map_err(Stop::cannot_run)?;
        let [old, new] = &sources;
        let mut notes = Vec::from_iter(new.unlisted.iter().map(|path| {
            format!("{} is not under `policies`, so its rules are not enforced", path.display())
        }));
        if base_policies.is_empty() && !new.policies.is_empty() && old.policies == new.policies {
            let note = "both sides are under the same policy files; see --base-policies";
            tracing::warn!("{note}");
            notes.push(note.to_owned());
        }
        // A pull request's job often lacks the secrets that the configuration reads.
        let config =
            if self.replay { Some(outcome::config(config)?) } else { Config::load(config).ok() };
        let users = config
            .as_ref()
            .map(|config| pactgate_proxy::config::roles_by_user(&config.users))
            .unwrap_or_default();
        let diff = sides::judge(&sources, &users);
        if sources.iter().all(|side| side.policies.is_empty())
            && diff.changes.iter().any(diff::Change::is_of_label)
        {
            let note = "a label, a tag or a domain changed, and no policy file was considered; \
                        see --policies";
            notes.push(note.to_owned());
        }
        let replay = match config.filter(|_| self.replay) {
            Some(config) => {
                let versions = [(&self.base, old), (&self.candidate, new)]
                    .map(|(path, side)| configured(&config, path, side));
                Some(replay::run(versions, self.last).await.map_err(Stop::cannot_run)?)
            }
            None => None,
        };
        let replayed = replay.iter().flat_map(replay_lines);
        let noted = notes.iter().map(|note| format!("note: {note}"));
        match self.format {
            DiffFormat::Text => outcome::print_lines(noted.chain(lines(&diff)).chain(replayed)),
            DiffFormat::Json => outcome::print_json(&json!({
                "decision": diff.decision,
                "bump": diff.bump,
                "changes": diff.changes,
                "notes": notes,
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
                lines.extend(diff::summary(&diff.changes).iter().map(|line| {
                    format!("| `{}` | {} | {} |", line.code, plain(line.file), plain(&line.text))
                }));
                outcome::print_lines(
                    lines
                        .into_iter()
                        .chain([String::new()])
                        .chain(noted.chain(replayed).map(|line| format!("- {}", plain(&line)))),
                )
            }
        }?;
        let least = if self.fail_on == FailOn::Review { Decision::Review } else { Decision::Block };
        if diff.decision < least { Ok(()) } else { Err(Stop::Wrong) }
    }
}

/// The configuration that would serve one side. A side with no contract is only a policy.
fn configured(config: &Config, path: &Path, side: &Sources) -> Config {
    let mut config = Config { policies: side.policies.clone(), ..config.clone() };
    config.review.required = false;
    if !side.contracts.is_empty() || side.policies.is_empty() {
        for database in config.databases.values_mut() {
            database.contracts = vec![path.to_owned()];
        }
    }
    config
}

/// Escapes text for Markdown, so that a name is never markup, a link or a mention.
fn plain(text: &str) -> String {
    let escaped = |c: char| {
        if "\\`*_[]<>|&#@~!$".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() }
    };
    text.chars().map(escaped).collect::<String>().replace("://", ":&#47;/")
}

pub fn lines(diff: &diff::Diff) -> Vec<String> {
    let lines = diff::summary(&diff.changes).into_iter();
    let changes = lines.map(|line| format!("{:18} {}", line.code, line.text));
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
