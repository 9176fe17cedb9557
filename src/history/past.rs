//! What the log says of the past: the policy that was in force, and what was read.

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, Utc};
use pactgate_proxy::audit::{files, is_verifier};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::OfflinePolicy;
use serde::Deserialize;
use serde_json::Value;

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
) -> Result<(OfflinePolicy, Vec<InForce>), String> {
    let folder = files::folder(config);
    let unreadable = |error| format!("cannot read the audit log in {}: {error}", folder.display());
    let mut latest = BTreeMap::new();
    for (name, logs) in files::chains(&folder)
        .map_err(unreadable)?
        .into_iter()
        .filter(|(name, _)| !is_verifier(name))
    {
        let damaged = each(&logs, &["policy"], |head, record| {
            let since =
                record.get("time").and_then(|it| DateTime::parse_from_rfc3339(it.as_str()?).ok());
            if let Some((since, generation)) =
                since.filter(|since| *since <= time).zip(head.generation.clone())
            {
                latest.insert(name.clone(), (since, generation));
            }
            Ok(())
        });
        if damaged.map_err(unreadable)? > 0 {
            return Err(format!(
                "the log of replica {name} has damaged lines; run `pactgate audit verify`"
            ));
        }
    }
    let mut all: Vec<_> =
        latest.into_iter().filter(|(name, _)| replica.is_none_or(|it| it == name)).collect();
    all.sort_by_key(|(_, (since, _))| std::cmp::Reverse(*since));
    let in_force = |(replica, (since, generation)): (_, (DateTime<_>, _))| InForce {
        replica,
        generation,
        since: since.to_rfc3339(),
    };
    let all: Vec<InForce> = all.into_iter().map(in_force).collect();
    let newest = all.first().ok_or_else(|| {
        format!("the audit log has no policy from {} or before", time.to_rfc3339())
    })?;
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
) -> Result<(), String> {
    let folder = files::folder(config);
    let unreadable = |error| format!("cannot read the audit log in {}: {error}", folder.display());
    for (replica, logs) in files::chains(&folder)
        .map_err(unreadable)?
        .into_iter()
        .filter(|(name, _)| !is_verifier(name))
    {
        let read = each(&logs, &["statement"], |_, record| {
            let datasets =
                record.get("datasets").and_then(Value::as_array).filter(|it| !it.is_empty());
            datasets.into_iter().for_each(|datasets| visit(&replica, record, datasets));
            Ok(())
        });
        if read.map_err(unreadable)? > 0 {
            return Err(format!(
                "the log of replica {replica} has damaged lines; run `pactgate audit verify`"
            ));
        }
    }
    Ok(())
}

/// The last `most` of each replica.
pub(crate) fn reads(config: &Config, most: usize) -> Result<Vec<Asked>, String> {
    let mut latest = BTreeMap::<String, VecDeque<Asked>>::new();
    each_read(config, |replica, record, datasets| {
        let (kept, Ok(asked)) =
            (latest.entry(replica.to_owned()).or_default(), Asked::deserialize(record))
        else {
            return;
        };
        let schemas =
            datasets.iter().filter_map(|it| Some(it.get("schema")?.as_str()?.to_owned())).collect();
        kept.push_back(Asked { schemas, ..asked });
        kept.drain(..kept.len().saturating_sub(most));
    })?;
    Ok(latest.into_values().flatten().collect())
}
