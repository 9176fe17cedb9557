//! `pactgate explain`

use std::path::Path;

use chrono::Utc;
use pactgate_analysis::access::Person;
use pactgate_contract::company::Placed;
use pactgate_contract::odcs::Rule;
use pactgate_contract::principal::{Door, Session};
use pactgate_contract::rules::rules_for;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Script;
use policy_compiler::{AppliedRules, Context, Explanation, Policy};
use serde_json::json;

use super::access::who::{self, Named, Roster, Who};
use super::outcome::{self, Format, Outcome, Stop};

/// Show how a query would be governed for a user, without running it
///
/// It prints the rules that apply, the logical plan of each governed view, and the SQL or plan that
/// the engine would get. The mask key is never shown.
#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    who: Who,
    /// A database of the configuration; needed when there are several
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// One query
    sql: String,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// An explanation, with whom it is for.
struct Account<'a> {
    person: &'a Person,
    session: &'a Session,
    policy: &'a Policy,
    explanation: Explanation,
}

impl Explain {
    pub async fn run(self, config: &Path) -> Outcome {
        let (_, generation, _) = outcome::load_sound(config).await?;
        let config = generation.config();
        let database = outcome::database(config, self.database.as_deref())?;
        let roster = Roster {
            users: &config.users,
            attributes: &config.attributes,
            purposes: &config.purposes,
            config: Some(config),
        };
        let person = match self.who.named(&roster)? {
            Named::One(person) => *person,
            Named::Refused(error) => return self.refuse(&error),
            Named::Nobody => return Err(Stop::cannot_run("say for whom, with --as or --role")),
        };
        let door = self.who.door.unwrap_or_default();
        let session = Session { purpose: self.who.purpose.clone(), door, time: Utc::now() };
        let user_access = generation
            .principal_access(person.principal.clone(), session.clone(), database)
            .ok_or_else(|| Stop::cannot_run(format_args!("database `{database}` is not served")))?;
        let explained = Script::within(&self.sql, config.limits.sql).and_then(|script| {
            let [statement] = script.statements().collect::<Vec<_>>()[..] else {
                return Err(SqlError::new(SqlState::SYNTAX_ERROR, "give exactly one query"));
            };
            let path = [user_access.schema().to_owned()];
            let parameters = vec![0; statement.parameter_count()];
            let context = Context::new(&path, &parameters);
            user_access.access().explain(statement, context, &person.principal.name)
        });
        let policy = &*user_access.database.policy;
        let account = match explained {
            Ok(explanation) => Account { person: &person, session: &session, policy, explanation },
            Err(error) => return self.refuse(&error),
        };
        outcome::print(&match self.format {
            Format::Text => account.text(),
            Format::Json => format!("{:#}\n", account.json()),
        })
    }

    fn refuse(&self, error: &SqlError) -> Outcome {
        let sqlstate = error.state.as_str();
        outcome::print(&match self.format {
            Format::Text => format!("Refused with SQLSTATE {sqlstate}: {error}\n"),
            Format::Json => {
                let refusal = json!({"ok": false, "sqlstate": sqlstate, "message": error.message});
                format!("{refusal:#}\n")
            }
        })?;
        Err(Stop::Wrong)
    }
}

impl<'a> Account<'a> {
    /// The rules that an entry of the explanation names, as they are written.
    fn rules(&self, applied: &AppliedRules) -> Vec<&'a Rule> {
        let policy = self.policy;
        let mut datasets = policy.bindings();
        let Some(dataset) = datasets
            .find(|dataset| dataset.schema == applied.schema && dataset.name == applied.name)
        else {
            return Vec::new();
        };
        let placed =
            Placed { contract: dataset.contract, object: dataset.object, schema: dataset.schema };
        let all = Vec::from_iter(rules_for(placed, policy.company()).all());
        let is_listed = |rule: &Rule| {
            applied.company_rules.iter().any(|listed| {
                rule.policy_file() == Some(listed.file.as_str()) && rule.name == listed.name
            })
        };
        // A contract's rule can have the name of one of the company's.
        let is_named = |rule: &Rule| {
            let names = if rule.is_grant { &applied.grants } else { &applied.restrictions };
            let namesakes = all.iter().filter(|other| {
                other.is_grant == rule.is_grant && other.name == rule.name && is_listed(other)
            });
            names.iter().filter(|name| **name == rule.name).count() > namesakes.count()
        };
        let applies = |rule: &&Rule| match rule.policy_file() {
            Some(_) => is_listed(rule),
            None => is_named(rule),
        };
        all.iter().copied().filter(applies).collect()
    }

    fn json(&self) -> serde_json::Value {
        let Explanation { datasets, sql, plan, .. } = &self.explanation;
        let dataset = |applied: &AppliedRules| {
            let follows = self.rules(applied).into_iter().filter_map(|rule| {
                let follows = &rule.follows.as_ref()?.value;
                Some(json!({"rule": rule.name, "dataset": follows.dataset, "via": follows.via}))
            });
            let mut entry = json!(applied);
            if let Some(members) = entry.as_object_mut() {
                members.insert("follows".to_owned(), follows.collect());
            }
            entry
        };
        json!({
            "ok": true,
            "principal": who::as_json(self.person),
            "purpose": self.session.purpose,
            "door": self.session.door,
            "datasets": Vec::from_iter(datasets.iter().map(dataset)),
            "sql": sql,
            "plan": plan,
        })
    }

    fn text(&self) -> String {
        let Explanation { datasets, sql, plan, .. } = &self.explanation;
        let mut lines = Vec::from_iter(who::as_text(self.person));
        lines.extend(self.session.purpose.as_ref().map(|purpose| format!("Purpose: {purpose}")));
        let door = self.session.door;
        lines.extend((door != Door::Sql).then(|| format!("Door: {}", door.name())));
        for dataset in datasets {
            lines.push(format!("Dataset {}.{} ({})", dataset.schema, dataset.name, dataset.file));
            let rules = self.rules(dataset);
            let labels = |is_grant: bool| {
                let of_kind = rules.iter().filter(|rule| rule.is_grant == is_grant);
                Vec::from_iter(of_kind.map(|rule| rule.label()))
            };
            let lists: [(&str, Vec<String>); 6] = [
                ("snapshot", dataset.snapshot.iter().map(i64::to_string).collect()),
                ("grants", labels(true)),
                ("restrictions", labels(false)),
                ("follows", rules.iter().copied().filter_map(followed).collect()),
                ("masked", dataset.masked.clone()),
                ("hidden", dataset.hidden.clone()),
            ];
            for (label, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
                lines.push(format!("  {label}: {}", names.join(", ")));
            }
            lines.push("  logical plan:".to_owned());
            lines.extend(indented(&dataset.plan));
            lines.push(String::new());
        }
        for (title, block) in [("SQL for the engine:", sql), ("Plan for the engine:", plan)] {
            let Some(block) = block else { continue };
            lines.push(title.to_owned());
            lines.extend(indented(block));
        }
        // A token's name and roles are a stranger's text, which must not act on a terminal.
        let is_unsafe = |c: char| c.is_control() && c != '\t';
        lines.into_iter().map(|line| line.replace(is_unsafe, " ") + "\n").collect()
    }
}

fn indented(block: &str) -> impl Iterator<Item = String> {
    block.lines().map(|line| format!("    {line}"))
}

/// What a rule follows, if anything, in words.
fn followed(rule: &Rule) -> Option<String> {
    let follows = &rule.follows.as_ref()?.value;
    let via = match follows.via.as_slice() {
        [] => String::new(),
        columns => format!(" via {}", columns.join(" and ")),
    };
    Some(format!("{}{via} by {}", follows.dataset, rule.label()))
}
