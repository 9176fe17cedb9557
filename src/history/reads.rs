//! What the audit log adds: who read which dataset and snapshot, and under which contract.

use std::collections::BTreeMap;

use pactgate_analysis::lineage::Graph;
use pactgate_proxy::config::Config;
use serde::Serialize;
use serde_json::Value;

use super::error::HistoryError;
use super::json::{list, text};
use super::past;

/// The reads of a snapshot under one version of a contract.
#[derive(Debug, Serialize)]
pub struct SnapshotReads {
    pub dataset: String,
    pub generation: String,
    pub contract: Option<String>,
    pub version: Option<String>,
    /// Its status in the stored generation. `None` if that has no such contract.
    pub status: Option<String>,
    pub reads: u64,
}

fn dataset_name(record: &Value, dataset: &Value) -> String {
    [text(record, "database"), text(dataset, "schema"), text(dataset, "name")]
        .map(Option::unwrap_or_default)
        .join(".")
}

pub fn snapshot_reads(config: &Config, snapshot: &str) -> Result<Vec<SnapshotReads>, HistoryError> {
    let mut counts = BTreeMap::<(String, String), u64>::new();
    past::each_read(config, |_, record, datasets| {
        for dataset in datasets.iter().filter(|dataset| text(dataset, "snapshot") == Some(snapshot))
        {
            let generation = text(record, "generation").unwrap_or_default().to_owned();
            *counts.entry((dataset_name(record, dataset), generation)).or_default() += 1;
        }
    })?;
    let explained = |((dataset, generation), reads): ((String, String), u64)| {
        let offline = pactgate_proxy::policy::OfflinePolicy::of_generation(config, &generation)?;
        let found = offline.datasets().find(|(database, schema, _, object)| {
            format!("{database}.{schema}.{}", object.name.value) == dataset
        });
        let [contract, version, status] = found
            .map_or([None; 3], |(_, _, contract, _)| {
                [contract.id(), contract.version(), contract.status()]
            })
            .map(|part| part.map(str::to_owned));
        Ok(SnapshotReads { dataset, generation, contract, version, status, reads })
    };
    counts.into_iter().map(explained).collect()
}

pub fn add_reads(graph: &mut Graph, config: &Config) -> Result<(), HistoryError> {
    let mut counts = BTreeMap::<(String, String), u64>::new();
    past::each_read(config, |_, record, datasets| {
        for dataset in datasets {
            let name = dataset_name(record, dataset);
            let mut read = vec![graph.node("dataset", &name).id.clone()];
            if let Some(snapshot) = text(dataset, "snapshot") {
                read.push(graph.node("snapshot", &format!("{name}@{snapshot}")).id.clone());
                graph.link(
                    &format!("snapshot:{name}@{snapshot}"),
                    "VERSION_OF",
                    &format!("dataset:{name}"),
                    "",
                );
            }
            let roles: Vec<&str> = list(record, "roles").iter().filter_map(Value::as_str).collect();
            for role in if roles.is_empty() { vec!["public"] } else { roles } {
                let role = graph.node("role", role).id.clone();
                read.iter()
                    .for_each(|node| *counts.entry((role.clone(), node.clone())).or_default() += 1);
            }
        }
    })?;
    counts
        .iter()
        .for_each(|((role, read), count)| graph.link(role, "READ", read, &count.to_string()));
    Ok(())
}
