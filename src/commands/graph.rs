//! `pactgate graph`

use std::path::Path;

use pactgate_analysis::lineage::{self, Reached};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::OfflinePolicy;
use serde_json::json;

use super::outcome::{self, Outcome, Stop};

/// Show lineage and impact: what feeds what, who sees it, and what was read
///
/// A SELECTOR is a column's or a measure's name, qualified or not, classification:X or tag:X.
/// Engines that answer add their views, partitions and generated columns.
#[derive(clap::Args)]
pub struct Graph {
    /// Only what these columns' values flow into, with its contracts and who has it in clear
    #[arg(long, value_name = "SELECTOR", group = "question")]
    downstream: Option<String>,
    /// Only what feeds these columns or measures
    #[arg(long, value_name = "SELECTOR", group = "question")]
    upstream: Option<String>,
    /// Say whether every read of this snapshot was under an active contract; exit with 1 if not
    #[arg(long, value_name = "ID", group = "question")]
    snapshot: Option<String>,
    /// Add the reads of the audit log
    #[arg(long, conflicts_with = "question")]
    reads: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: GraphFormat,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum GraphFormat {
    #[default]
    Text,
    Json,
    Dot,
    Cypher,
}

impl Graph {
    pub async fn run(self, config: &Path) -> Outcome {
        let config = outcome::config(config)?;
        if let Some(snapshot) = &self.snapshot {
            return self.snapshot(&config, snapshot);
        }
        let offline = OfflinePolicy::read(&config, pactgate_embedded::open).await?;
        let mut graph = lineage::Graph::of_databases(&offline.databases, &offline.company);
        if self.reads {
            crate::history::reads::add_reads(&mut graph, &config).map_err(Stop::cannot_run)?;
        }
        let mut reached = None;
        if let Some(selector) = self.downstream.as_ref().or(self.upstream.as_ref()) {
            let ids = graph.closure(graph.select(selector), self.downstream.is_some());
            if ids.is_empty() {
                return Err(Stop::cannot_run(format_args!(
                    "`{selector}` matches no column or measure"
                )));
            }
            reached = Some(graph.reached(&ids));
            graph.retain(|node| ids.contains(&node.id));
        }
        match (self.format, reached) {
            (GraphFormat::Json, reached) => {
                outcome::print_json(&json!({"graph": graph.json(), "reached": reached}))
            }
            (GraphFormat::Dot, _) => outcome::print_lines(graph.dot()),
            (GraphFormat::Cypher, _) => outcome::print_lines(graph.cypher()),
            (GraphFormat::Text, Some(reached)) => outcome::print_lines(reached.iter().map(line)),
            (GraphFormat::Text, None) => outcome::print_lines(graph.edges.iter().map(|edge| {
                format!("{} {} {} {}", edge.from, edge.kind, edge.to, edge.label)
                    .trim_end()
                    .to_owned()
            })),
        }
    }

    fn snapshot(&self, config: &Config, snapshot: &str) -> Outcome {
        let reads =
            crate::history::reads::snapshot_reads(config, snapshot).map_err(Stop::cannot_run)?;
        let ok = reads.iter().all(|read| {
            read.status.as_ref().is_some_and(|status| status.trim().eq_ignore_ascii_case("active"))
        });
        let verdict = match ok {
            _ if reads.is_empty() => "the audit log has no read of this snapshot",
            true => "every read was under an active contract",
            false => "some reads were NOT under an active contract",
        };
        let lines = reads.iter().map(|read| {
            let [contract, version, status] = [&read.contract, &read.version, &read.status]
                .map(|part| part.as_deref().unwrap_or("?"));
            format!("{}: {} reads under {contract} {version} ({status})", read.dataset, read.reads)
        });
        match self.format {
            GraphFormat::Json => outcome::print_json(&json!({"ok": ok, "reads": reads})),
            GraphFormat::Text => outcome::print_lines(lines.chain([verdict.to_owned()])),
            GraphFormat::Dot | GraphFormat::Cypher => Err(Stop::cannot_run(
                "--snapshot answers in text or JSON; for a graph, use --reads",
            )),
        }?;
        if ok { Ok(()) } else { Err(Stop::Wrong) }
    }
}

fn line(Reached { name, kind, contract, clear_for }: &Reached) -> String {
    let clear = if clear_for.is_empty() { "no role".to_owned() } else { clear_for.join(", ") };
    contract.as_ref().map_or(format!("{kind} {name}: no contract"), |contract| {
        format!("{kind} {name}: contract {contract}; clear for {clear}")
    })
}
