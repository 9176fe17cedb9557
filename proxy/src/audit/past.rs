//! The policy that was in force at a moment.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::export::each;
use super::{files, kept};
use crate::config::Config;
use crate::policy::Standing;

/// A generation, as one replica put it in force.
#[derive(Clone, Debug, serde::Serialize)]
pub struct InForce {
    pub replica: String,
    pub generation: String,
    pub since: String,
}

/// The last generation that `replica`, or else any, put in force up to `time`. Also gives each replica's.
pub fn at(
    config: &Config,
    time: DateTime<Utc>,
    replica: Option<&str>,
) -> Result<(Standing, Vec<InForce>), String> {
    let folder = files::folder(config);
    let unreadable = |error| format!("cannot read the audit log in {}: {error}", folder.display());
    let mut latest = BTreeMap::new();
    for (name, logs) in files::chains(&folder).map_err(unreadable)? {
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
    Ok((kept::standing(&folder, &newest.generation)?, all))
}
