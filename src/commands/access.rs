//! `pactgate access`

use std::path::Path;

use chrono::{DateTime, Utc};
use pactgate_analysis::access::{self, ColumnAccess};
use pactgate_proxy::policy::OfflinePolicy;
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};
use crate::history::past;

/// Show who can see which columns, and by which rules
///
/// It reads the contracts and the users, or with --at the audit log. Engines that answer add the
/// views, partitions and generated columns that show a column.
#[derive(clap::Args)]
pub struct Access {
    /// A column's name, DATASET.COLUMN, DATASET.*, classification:X or tag:X [default: all]
    #[arg(long, value_name = "SELECTOR")]
    column: Option<String>,
    /// Answer for a past moment, such as 2026-09-30T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<DateTime<Utc>>,
    /// With --at, go by this replica's log [default: the last to load a policy]
    #[arg(long, value_name = "NAME", requires = "at")]
    replica: Option<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse().map_err(|_| "give a date, a time and a zone, as in 2026-09-30T12:00:00Z")
}

impl Access {
    pub async fn run(self, config: &Path) -> Outcome {
        let config = outcome::config(config)?;
        let (offline, in_force) = match self.at {
            Some(time) => {
                past::at(&config, time, self.replica.as_deref()).map_err(Stop::cannot_run)?
            }
            None => (OfflinePolicy::read(&config, pactgate_embedded::open).await?, Vec::new()),
        };
        let columns = access::columns(
            &offline.databases,
            &offline.people(),
            self.column.as_deref(),
            self.at.unwrap_or_else(Utc::now),
        );
        if let Some(selector) = self.column.filter(|_| columns.is_empty()) {
            return Err(Stop::cannot_run(format_args!(
                "`{selector}` matches no column of a served contract"
            )));
        }
        if self.format == Format::Json {
            return outcome::print_json(&json!({"in_force": in_force, "columns": columns}));
        }
        let heading = in_force.iter().enumerate().map(|(index, loaded)| {
            let role = if index == 0 { "This answer is from" } else { "Also loaded:" };
            format!(
                "{role} generation {}, on replica {} since {}",
                loaded.generation, loaded.replica, loaded.since
            )
        });
        outcome::print_lines(heading.chain(columns.iter().flat_map(lines)))
    }
}

fn lines(column: &ColumnAccess) -> Vec<String> {
    let ColumnAccess {
        database,
        schema,
        dataset,
        column,
        grants,
        users,
        derived_from,
        withheld,
        ..
    } = column;
    let mut lines = vec![format!("{database}: {schema}.{dataset}.{column}")];
    let listed = |before: &str, names: &[String]| {
        if names.is_empty() { String::new() } else { format!("{before}{}", names.join(", ")) }
    };
    lines.extend((!derived_from.is_empty()).then(|| listed("  derived from ", derived_from)));
    lines.extend(withheld.as_ref().map(|reason| format!("  withheld from everyone now: {reason}")));
    for user in users {
        lines.push(format!(
            "  {}: {}, {} rows{}{}{}",
            user.user,
            user.access,
            if user.all_rows { "all" } else { "some" },
            listed(", by ", &user.grants),
            listed("; narrowed by ", &user.restrictions),
            listed("; also for ", &user.acted_for_by),
        ));
    }
    lines.extend(users.is_empty().then(|| "  no configured user".to_owned()));
    let grants: Vec<String> =
        grants.iter().map(|grant| format!("{} ({})", grant.name, grant.roles.join(", "))).collect();
    lines.extend((!grants.is_empty()).then(|| listed("  grants and their roles: ", &grants)));
    lines
}
