//! What the log says of the past: the policy that was in force, and what was read.

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, Utc};
use pactgate_contract::principal::Door;
use pactgate_proxy::audit::{AuditError, files, is_verifier};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::OfflinePolicy;
use serde::Deserialize;
use serde_json::Value;

use super::error::HistoryError;
use super::export::each;
use super::json::{list, text};

/// A generation, as one replica put it in force.
#[derive(Clone, Debug, serde::Serialize)]
pub struct InForce {
    pub replica: String,
    pub generation: String,
    pub since: String,
}

/// The last generation that `replica`, or else any, put in force up to `time`. Also gives each
/// replica's.
pub fn at(
    config: &Config,
    time: DateTime<Utc>,
    replica: Option<&str>,
) -> Result<(OfflinePolicy, Vec<InForce>), HistoryError> {
    let mut latest = BTreeMap::new();
    each_record(config, "policy", |name, record| {
        let since = time_of(record).filter(|since| *since <= time);
        if let Some((since, generation)) = since.zip(text(record, "generation")) {
            latest.insert(name.to_owned(), (since, generation.to_owned()));
        }
    })?;
    let mut all: Vec<_> = latest
        .into_iter()
        .filter(|(name, _)| replica.is_none_or(|wanted| wanted == name))
        .collect();
    all.sort_by_key(|(_, (since, _))| std::cmp::Reverse(*since));
    let in_force = |(replica, (since, generation)): (_, (DateTime<_>, _))| InForce {
        replica,
        generation,
        since: since.to_rfc3339(),
    };
    let all: Vec<InForce> = all.into_iter().map(in_force).collect();
    let newest = all.first().ok_or(HistoryError::NoPolicy(time))?;
    Ok((OfflinePolicy::of_generation(config, &newest.generation)?, all))
}

/// An allowed read of some datasets.
#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub(crate) struct Asked {
    pub principal: String,
    pub database: String,
    pub sql: String,
    /// For a `COPY`, the query inside it.
    pub query: Option<String>,
    pub roles: Vec<String>,
    pub purpose: Option<String>,
    /// The door's name, if the record has it.
    door: Option<String>,
    #[serde(skip)]
    pub schemas: Vec<String>,
}

impl Asked {
    pub fn door(&self) -> Door {
        let recorded = Door::ALL.into_iter().find(|door| self.door.as_deref() == Some(door.name()));
        recorded.unwrap_or(Door::Sql)
    }
}

/// When a record was written.
pub(super) fn time_of(record: &Value) -> Option<DateTime<Utc>> {
    Some(DateTime::parse_from_rfc3339(record.get("time")?.as_str()?).ok()?.to_utc())
}

/// Visits the records of one kind that proxies have written, replica by replica.
pub(super) fn each_record(
    config: &Config,
    kind: &str,
    mut visit: impl FnMut(&str, &Value),
) -> Result<(), HistoryError> {
    let folder = files::folder(config);
    let unreadable = |error| AuditError::Read { folder: folder.clone(), error };
    for (replica, logs) in files::chains(&folder)
        .map_err(unreadable)?
        .into_iter()
        .filter(|(name, _)| !is_verifier(name))
    {
        let damaged = each(&logs, &[kind], |_, record| {
            visit(&replica, record);
            Ok(())
        });
        if damaged.map_err(unreadable)? > 0 {
            return Err(HistoryError::Damaged(replica));
        }
    }
    Ok(())
}

/// Visits the record of each client's allowed read of a dataset, replica by replica.
pub(crate) fn each_read(
    config: &Config,
    mut visit: impl FnMut(&str, &Value, &[Value]),
) -> Result<(), HistoryError> {
    each_record(config, "statement", |replica, record| {
        let datasets = list(record, "datasets");
        if !datasets.is_empty() {
            visit(replica, record, datasets);
        }
    })
}

/// The last `most` reads of each replica, each with its time.
pub(crate) fn reads(
    config: &Config,
    most: usize,
) -> Result<Vec<(Asked, DateTime<Utc>)>, HistoryError> {
    let mut latest = BTreeMap::<String, VecDeque<(Asked, DateTime<Utc>)>>::new();
    each_read(config, |replica, record, datasets| {
        let (Ok(asked), Some(time)) = (Asked::deserialize(record), time_of(record)) else { return };
        let recent = latest.entry(replica.to_owned()).or_default();
        let schemas = datasets
            .iter()
            .filter_map(|dataset| Some(dataset.get("schema")?.as_str()?.to_owned()))
            .collect();
        recent.push_back((Asked { schemas, ..asked }, time));
        recent.drain(..recent.len().saturating_sub(most));
    })?;
    Ok(latest.into_values().flatten().collect())
}
