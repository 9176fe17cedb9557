//! `pactgate access`. It shares `who` with `explain`.

pub(super) mod who;

use std::path::Path;

use chrono::{DateTime, Utc};
use pactgate_analysis::access::{self, ColumnAccess, Grant, Question, UserAccess};
use pactgate_proxy::policy::OfflinePolicy;
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};
use crate::history::past;
use crate::verify::Reading;
use who::{Named, Roster, Who};

/// Show who can see which columns, and by which rules
///
/// It reads the contracts, the policy files and the users, or with --at the audit log. Engines that
/// answer add the views, partitions and generated columns that show a column. Without --as or
/// --role it lists every user, under each purpose and door that changes what they get.
#[derive(clap::Args)]
pub struct Access {
    /// A column's name, DATASET.COLUMN, a field's path, DATASET.*, classification:X or tag:X
    /// [default: all]
    #[arg(long, value_name = "SELECTOR")]
    column: Option<String>,
    #[command(flatten)]
    who: Who,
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
        let roster = Roster {
            users: &offline.users,
            attributes: &offline.attributes,
            purposes: &offline.purposes,
            config: self.at.is_none().then_some(&config),
        };
        let (persons, about, note) = match self.who.named(&roster)? {
            Named::Nobody => (roster.everyone(), None, None),
            Named::One(person) => {
                let about = ("principal", who::as_json(&person));
                let note = who::as_text(&person);
                (vec![*person], Some(about), note)
            }
            Named::Refused(error) => {
                let refusal = json!({"sqlstate": error.state.as_str(), "message": error.message});
                (Vec::new(), Some(("refused", refusal)), Some(error.message))
            }
        };
        let question = Question {
            selector: self.column.as_deref(),
            persons: &persons,
            purpose: self.who.purpose.as_deref(),
            door: self.who.door,
            time: self.at.unwrap_or_else(Utc::now),
        };
        let columns = access::columns(&offline.databases, &offline.people(), &question);
        if let Some(selector) = self.column.filter(|_| columns.is_empty()) {
            return Err(Stop::cannot_run(format_args!(
                "`{selector}` matches no column of a served contract"
            )));
        }
        if self.format == Format::Json {
            let mut report = json!({"in_force": in_force, "columns": columns});
            if let Some((members, (key, value))) = report.as_object_mut().zip(about) {
                members.insert(key.to_owned(), value);
            }
            return outcome::print_json(&report);
        }
        let heading = in_force.iter().enumerate().map(|(index, loaded)| {
            let role = if index == 0 { "This answer is from" } else { "Also loaded:" };
            format!(
                "{role} generation {}, on replica {} since {}",
                loaded.generation, loaded.replica, loaded.since
            )
        });
        let is_everyone = about.is_none() && self.who.purpose.is_none() && self.who.door.is_none();
        let nobody = if is_everyone { "no configured user" } else { "not shown" };
        let columns = columns.iter().flat_map(|column| lines(column, nobody));
        outcome::print_lines(heading.chain(note).chain(columns))
    }
}

fn listed(before: &str, names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{before}{}", names.join(", ")) }
}

/// `nobody` stands in the place of the users, if there are none.
fn lines(access: &ColumnAccess, nobody: &str) -> Vec<String> {
    let ColumnAccess { database, schema, dataset, column, derived_from, withheld, .. } = access;
    let field = access.field.as_ref().map(|path| format!(".{path}")).unwrap_or_default();
    let mut lines = vec![format!("{database}: {schema}.{dataset}.{column}{field}")];
    lines.extend((!derived_from.is_empty()).then(|| listed("  derived from ", derived_from)));
    lines.extend(withheld.as_ref().map(|reason| format!("  withheld from everyone now: {reason}")));
    lines.extend(access.users.iter().map(user_line));
    lines.extend(access.users.is_empty().then(|| format!("  {nobody}")));
    let grants = Vec::from_iter(access.grants.iter().map(grant_text));
    lines.extend((!grants.is_empty()).then(|| listed("  grants and their roles: ", &grants)));
    lines
}

fn user_line(access: &UserAccess) -> String {
    let UserAccess { user, token_login, purpose, door, share, acted_for_by } = access;
    let token = token_login.as_ref().map(|time| format!(" (by token, last at {time})"));
    let reading = Reading::of(purpose.clone(), *door);
    let mut line = format!("  {user}{}{reading}: {}", token.unwrap_or_default(), share.access);
    if !share.rules.text.is_empty() {
        let rows = if share.all_rows { "all" } else { "some" };
        line += &format!(", {rows} rows, {}", share.rules.text);
    }
    line + &listed("; also for ", acted_for_by)
}

fn grant_text(Grant { label, roles, from, until, .. }: &Grant) -> String {
    let [from, until] = [("from", from), ("until", until)].map(|(word, time)| {
        time.as_ref().map(|time| format!(" {word} {time}")).unwrap_or_default()
    });
    format!("{label} ({}){from}{until}", roles.join(", "))
}
