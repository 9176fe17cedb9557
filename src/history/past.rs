//! What the log says of the past: the policy that was in force, and what was read.

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, Utc};
use pactgate_proxy::audit::{AuditError, files, is_verifier};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::OfflinePolicy;
use serde::Deserialize;
use serde_json::Value;

use super::error::HistoryError;
use super::export::each;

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
    let folder = files::folder(config);
    let unreadable = |error| AuditError::Read { folder: folder.clone(), error };
    let mut latest = BTreeMap::new();
    for (name, logs) in files::chains(&folder)
        .map_err(unreadable)?
        .into_iter()
        .filter(|(name, _)| !is_verifier(name))
    {
        let damaged = each(&logs, &["policy"], |head, record| {
            let since = record
                .get("time")
                .and_then(|time| DateTime::parse_from_rfc3339(time.as_str()?).ok());
            if let Some((since, generation)) =
                since.filter(|since| *since <= time).zip(head.generation.clone())
            {
                latest.insert(name.clone(), (since, generation));
            }
            Ok(())
        });
        if damaged.map_err(unreadable)? > 0 {
            return Err(HistoryError::Damaged(name));
        }
    }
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
    #[serde(skip)]
    pub schemas: Vec<String>,
}

/// Visits the record of each client's allowed read of a dataset, replica by replica.
pub(crate) fn each_read(
    config: &Config,
    mut visit: impl FnMut(&str, &Value, &[Value]),
) -> Result<(), HistoryError> {
    let folder = files::folder(config);
    let unreadable = |error| AuditError::Read { folder: folder.clone(), error };
    for (replica, logs) in files::chains(&folder)
        .map_err(unreadable)?
        .into_iter()
        .filter(|(name, _)| !is_verifier(name))
    {
        let read = each(&logs, &["statement"], |_, record| {
            let datasets = record
                .get("datasets")
                .and_then(Value::as_array)
                .filter(|datasets| !datasets.is_empty());
            datasets.into_iter().for_each(|datasets| visit(&replica, record, datasets));
            Ok(())
        });
        if read.map_err(unreadable)? > 0 {
            return Err(HistoryError::Damaged(replica));
        }
    }
    Ok(())
}

/// The last `most` reads of each replica.
pub(crate) fn reads(config: &Config, most: usize) -> Result<Vec<Asked>, HistoryError> {
    let mut latest = BTreeMap::<String, VecDeque<Asked>>::new();
    each_read(config, |replica, record, datasets| {
        let Ok(asked) = Asked::deserialize(record) else { return };
        let recent = latest.entry(replica.to_owned()).or_default();
        let schemas = datasets
            .iter()
            .filter_map(|dataset| Some(dataset.get("schema")?.as_str()?.to_owned()))
            .collect();
        recent.push_back(Asked { schemas, ..asked });
        recent.drain(..recent.len().saturating_sub(most));
    })?;
    Ok(latest.into_values().flatten().collect())
}
