//! Has each engine run each rule over no rows. Only the engine knows its enums' labels, say.

use pactgate_contract::document::Findings;
use pactgate_sql::error::SqlState;
use pactgate_sql::syntax::quote_identifier;
use policy_compiler::{Support, Trial};

use super::{Generation, Report};
use crate::config::User;
use crate::engine::Reader;
use crate::server::Private;

fn user(role: usize) -> String {
    format!("pactgate's trial {role}")
}

impl Generation {
    /// Adds to `report` each rule that cannot run. The error says which engine could not be asked.
    pub async fn try_rules(&self, report: &mut Report) -> Result<(), String> {
        for (name, database) in
            self.config.databases.keys().filter_map(|name| self.databases.get_key_value(name))
        {
            let (policy, trials) = database.policy.on_trial();
            let Some(most) = trials.iter().map(|trial| trial.role).max() else { continue };
            let mut generation = self.with(self.config().clone());
            generation.databases = [(name.clone(), database.under(policy))].into();
            let users = (0..=most).map(|role| {
                (user(role), User { roles: vec![role.to_string()], ..User::default() })
            });
            let proxy = Private::start(&generation, users.collect(), None)?;
            let mut reader = Reader::connect(&proxy.url, name).await?;
            for trial in trials {
                if let Some(reason) = failure(&trial, &mut reader)
                    .await
                    .map_err(|reason| format!("database `{name}`: {reason}"))?
                {
                    report.add_failed_trial(name, &trial, &reason);
                }
            }
        }
        Ok(())
    }
}

async fn failure(trial: &Trial<'_>, reader: &mut Reader) -> Result<Option<String>, String> {
    let table = [trial.schema, trial.name].map(quote_identifier).join(".");
    let role = format!("SET ROLE {}", quote_identifier(&user(trial.role)));
    for sql in [role, format!("SELECT * FROM {table} LIMIT 0")] {
        match reader.try_out(&sql).await.map_err(|error| error.to_string())? {
            Ok(()) => {}
            Err(error) if error.state == SqlState::CONNECTION_FAILURE => return Err(error.message),
            Err(error) => {
                return Ok(Some(format!("{} (SQLSTATE {})", error.message, error.state.as_str())));
            }
        }
    }
    Ok(None)
}

impl Report {
    fn add_failed_trial(&mut self, database: &str, trial: &Trial<'_>, reason: &str) {
        let name = &trial.object.name;
        let (span, reason) = match trial.rule {
            Some(rule) => (
                rule.rows.as_ref().map_or(rule.span, |rows| rows.span),
                format!("the engine cannot run `{}`: {reason}", rule.name),
            ),
            None => (name.span, format!("the engine cannot read it: {reason}")),
        };
        let mut findings = Findings::new(trial.contract.source());
        findings.error(
            span,
            format!("dataset `{}` is UNSUPPORTED here: {reason}", name.value),
            "check the rule's constants against its columns' types",
        );
        self.unavailable.extend(findings.finish());
        for listed in &mut self.datasets {
            if listed.database.as_deref() == Some(database)
                && listed.file == trial.contract.file()
                && listed.name == name.value
            {
                listed.portability = Some(Support::Unsupported);
                listed.reasons.push(reason.clone());
            }
        }
    }
}
