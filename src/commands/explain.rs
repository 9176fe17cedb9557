//! `pactgate explain`

use std::path::Path;

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Script;
use policy_compiler::{Context, Explanation};
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};

/// Show how a query would be governed for a user, without running it
///
/// It prints the rules that apply, the logical plan of each governed view, and the SQL or plan that
/// the engine would get. The mask key is never shown.
#[derive(clap::Args)]
pub struct Explain {
    /// A user of the configuration
    #[arg(long = "as", value_name = "USER")]
    user: String,
    /// A database of the configuration; needed when there are several
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// One query
    sql: String,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Explain {
    pub async fn run(self, config: &Path) -> Outcome {
        let (_, generation, _) = outcome::load_sound(config).await?;
        let database = outcome::database(generation.config(), self.database.as_deref())?;
        let unknown =
            || Stop::cannot_run(format_args!("{} has no user `{}`", config.display(), self.user));
        let user_access = generation.user_access(&self.user, database).ok_or_else(unknown)?;
        let explained =
            Script::within(&self.sql, generation.config().limits.sql).and_then(|script| {
                let [statement] = script.statements().collect::<Vec<_>>()[..] else {
                    return Err(SqlError::new(SqlState::SYNTAX_ERROR, "give exactly one query"));
                };
                let path = [user_access.schema().to_owned()];
                let parameters = vec![0; statement.parameter_count()];
                user_access.access().explain(
                    statement,
                    Context::new(&path, &parameters),
                    &self.user,
                )
            });
        outcome::print(&match (&explained, self.format) {
            (Ok(explanation), Format::Text) => as_text(explanation),
            (Ok(Explanation { datasets, sql, plan, .. }), Format::Json) => {
                format!(
                    "{:#}\n",
                    json!({"ok": true, "datasets": datasets, "sql": sql, "plan": plan})
                )
            }
            (Err(error), Format::Text) => {
                format!("Refused with SQLSTATE {}: {error}\n", error.state.as_str())
            }
            (Err(error), Format::Json) => {
                let sqlstate = error.state.as_str();
                let refusal = json!({"ok": false, "sqlstate": sqlstate, "message": error.message});
                format!("{refusal:#}\n")
            }
        })?;
        explained.map(drop).map_err(|_| Stop::Wrong)
    }
}

fn as_text(explanation: &Explanation) -> String {
    let indented =
        |block: &str| block.lines().map(|line| format!("    {line}\n")).collect::<String>();
    let mut text = String::new();
    for dataset in &explanation.datasets {
        text += &format!("Dataset {}.{} ({})\n", dataset.schema, dataset.name, dataset.file);
        let snapshot: Vec<String> = dataset.snapshot.iter().map(i64::to_string).collect();
        let lists = [
            ("snapshot", &snapshot),
            ("grants", &dataset.grants),
            ("restrictions", &dataset.restrictions),
            ("masked", &dataset.masked),
            ("hidden", &dataset.hidden),
        ];
        for (label, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            text += &format!("  {label}: {}\n", names.join(", "));
        }
        text += &format!("  logical plan:\n{}\n", indented(&dataset.plan));
    }
    for (title, block) in
        [("SQL for the engine", &explanation.sql), ("Plan for the engine", &explanation.plan)]
    {
        text.extend(block.as_ref().map(|block| format!("{title}:\n{}", indented(block))));
    }
    text
}
