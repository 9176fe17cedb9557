//! An operator's account of how a query is governed. It shows policies, and never the mask key.

use std::sync::Arc;

use chrono::Utc;
use pactgate_sql::error::Result;
use pactgate_sql::syntax::Statement;

use super::{Access, CompanyRule, Execution, Form};
use crate::policy::Dialect;
use crate::view::{Context, Exposure, View};

/// How one query is governed.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// One entry for each dataset that the query reads.
    pub datasets: Vec<AppliedRules>,
    /// The SQL that the engine would get, where it takes SQL.
    pub sql: Option<String>,
    /// The query's plan over the governed views, where the engine takes a plan.
    pub plan: Option<String>,
}

/// What a contract makes of one dataset for one principal.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct AppliedRules {
    /// The dataset's schema.
    pub schema: String,
    /// The dataset's name.
    pub name: String,
    /// The contract's file.
    pub file: String,
    /// The names of the grants that apply.
    pub grants: Vec<String>,
    /// The names of the restrictions that apply.
    pub restrictions: Vec<String>,
    /// Those of both kinds that are the company's.
    pub company_rules: Vec<CompanyRule>,
    /// The columns that are masked in some or all rows.
    pub masked: Vec<String>,
    /// The columns that are absent.
    pub hidden: Vec<String>,
    /// The snapshot that is read, if the dataset is pinned.
    pub snapshot: Option<i64>,
    /// The logical plan of the governed view.
    pub plan: String,
}

impl Access {
    /// Explains what [`Access::rewrite`] does with a query when `user` runs it.
    pub fn explain(
        self: &Arc<Self>,
        statement: Statement<'_>,
        context: Context<'_>,
        user: &str,
    ) -> Result<Explanation> {
        let rewrite = self.rewrite(statement, context)?;
        let (sql, plan) = match &rewrite.form {
            Form::Sql(template, _) => (template.fill(statement, user), None),
            Form::Plan(planned) => {
                let execution = Execution::new(user, Utc::now(), [0; 16]);
                let (plan, types) = planned.bound(&execution)?;
                let shown = plan.display_indent().to_string();
                let sql = match self.policy().settings.dialect {
                    Some(Dialect::Lake(lake)) if !planned.needs_no_engine => Some(lake.translate(
                        plan,
                        &types,
                        &planned.runtime_values(&execution)?,
                        &self.policy().pads,
                    )?),
                    _ => None,
                };
                (sql, Some(shown))
            }
        };
        Ok(Explanation {
            datasets: rewrite.reads.views.iter().map(|view| applied(view)).collect(),
            sql: sql.as_deref().map(str::to_owned),
            plan,
        })
    }
}

fn applied(view: &View) -> AppliedRules {
    let listed = view.dataset.columns.iter().map(|column| &column.name);
    AppliedRules {
        schema: view.dataset.schema.clone(),
        name: view.dataset.name.clone(),
        file: view.dataset.contract.file().to_owned(),
        grants: view.grants.iter().map(|rule| rule.name.clone()).collect(),
        restrictions: view.restrictions.iter().map(|rule| rule.name.clone()).collect(),
        company_rules: CompanyRule::all_in(view),
        masked: view
            .columns
            .iter()
            .filter(|column| column.exposure != Exposure::Clear)
            .map(|column| column.name.clone())
            .collect(),
        hidden: listed
            .filter(|name| !view.columns.iter().any(|shown| shown.name == **name))
            .cloned()
            .collect(),
        snapshot: view.dataset.table.snapshot,
        plan: view.plan.display_indent().to_string(),
    }
}
