//! Has each engine run each rule over no rows. Only the engine knows its enums' labels, say.

use std::io;

use pactgate_contract::document::Findings;
use pactgate_contract::odcs::{MaskChoice, Rule};
use pactgate_contract::rules::rules_for;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::config::User;
use pactgate_proxy::policy::{Generation, Report};
use pactgate_proxy::server::LoopbackProxy;
use pactgate_sql::error::SqlState;
use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::quote_identifier;
use policy_compiler::{Binding, Support};

use super::VerifyError;

fn user(role: usize) -> String {
    format!("pactgate's trial {role}")
}

/// One query that shows whether an engine can run a rule.
struct Trial<'a> {
    dataset: &'a Binding<'a>,
    /// `None` for the dataset's columns and dimensions, under no rule.
    rule: Option<&'a Rule>,
    /// The rule's number, which is also the role that it is granted to.
    role: usize,
}

fn has_sql(rule: &Rule) -> bool {
    let is_sql = |mask: &MaskChoice| {
        matches!(mask, MaskChoice::Sql(_) | MaskChoice::Named(Mask::HmacSha256))
    };
    rule.rows.is_some() || rule.masks.iter().any(|(_, mask)| is_sql(&mask.value))
}

fn trials<'a>(dataset: &'a Binding<'a>) -> impl Iterator<Item = Trial<'a>> {
    let rules = (1..).zip(rules_for(dataset.object, dataset.contract).all());
    let tried = rules.filter(|(_, rule)| has_sql(rule)).map(|(role, rule)| (role, Some(rule)));
    [(0, None)].into_iter().chain(tried).map(move |(role, rule)| Trial { dataset, rule, role })
}

/// Each rule as a grant of its own, after one that has no condition.
fn numbered(rules: Vec<&Rule>) -> Vec<Rule> {
    let open = Rule::default();
    let rules = [&open].into_iter().chain(rules).enumerate();
    rules.map(|(number, rule)| rule.granted_to(number.to_string())).collect()
}

/// Adds to `report` each rule that cannot run.
pub async fn try_rules(generation: &Generation, report: &mut Report) -> Result<(), VerifyError> {
    let regranted = generation.with_contracts(|contract| contract.regranted(numbered));
    for name in generation.config.databases.keys() {
        let Some(database) = generation.databases.get(name) else { continue };
        let datasets =
            Vec::from_iter(database.policy.bindings().filter(|dataset| dataset.is_available));
        let trials = Vec::from_iter(datasets.iter().flat_map(trials));
        let Some(most) = trials.iter().map(|trial| trial.role).max() else { continue };
        let users = (0..=most)
            .map(|role| (user(role), User { roles: vec![role.to_string()], ..User::default() }));
        let proxy = LoopbackProxy::start(&regranted, users.collect(), None)?;
        let mut reader = Reader::connect(&proxy.url, name).await?;
        for trial in trials {
            let failure = failure(&trial, &mut reader).await;
            if let Some(reason) =
                failure.map_err(|error| VerifyError::Lost { database: name.clone(), error })?
            {
                add_failure(report, name, &trial, &reason);
            }
        }
    }
    Ok(())
}

/// Why the engine cannot run a rule, if it cannot.
async fn failure(trial: &Trial<'_>, reader: &mut Reader) -> io::Result<Option<String>> {
    let table = [trial.dataset.schema, trial.dataset.name].map(quote_identifier).join(".");
    let role = format!("SET ROLE {}", quote_identifier(&user(trial.role)));
    for sql in [role, format!("SELECT * FROM {table} LIMIT 0")] {
        match reader.try_out(&sql).await? {
            Ok(()) => {}
            Err(error) if error.state == SqlState::CONNECTION_FAILURE => {
                return Err(io::Error::other(error.message));
            }
            Err(error) => {
                return Ok(Some(format!("{} (SQLSTATE {})", error.message, error.state.as_str())));
            }
        }
    }
    Ok(None)
}

fn add_failure(report: &mut Report, database: &str, trial: &Trial<'_>, reason: &str) {
    let name = &trial.dataset.object.name;
    let (span, reason) = match trial.rule {
        Some(rule) => (
            rule.rows.as_ref().map_or(rule.span, |rows| rows.span),
            format!("the engine cannot run `{}`: {reason}", rule.name),
        ),
        None => (name.span, format!("the engine cannot read it: {reason}")),
    };
    let mut findings = Findings::new(trial.dataset.contract.source());
    findings.error(
        span,
        format!("dataset `{}` is UNSUPPORTED here: {reason}", name.value),
        "check the rule's constants against its columns' types",
    );
    report.unavailable.extend(findings.finish());
    for listed in &mut report.datasets {
        if listed.database.as_deref() == Some(database)
            && listed.file == trial.dataset.contract.file()
            && listed.name == name.value
        {
            listed.portability = Some(Support::Unsupported);
            listed.reasons.push(reason.clone());
        }
    }
}
