//! Has each engine run each rule over no rows. Only the engine knows its enums' labels, say.
//!
//! A company rule can be on thousands of datasets. It is tried on one only if it asks something
//! there that the engine has not been seen to do.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::sync::Arc;

use pactgate_analysis::model::treatment;
use pactgate_contract::company::{Company, Family, Placed};
use pactgate_contract::document::{Findings, Located, Source};
use pactgate_contract::odcs::{MaskChoice, Origin, Rule};
use pactgate_contract::rules::rules_for;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::config::User;
use pactgate_proxy::policy::{Generation, Report};
use pactgate_proxy::server::LoopbackProxy;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::Type;
use policy_compiler::{Binding, Support};

use super::VerifyError;

/// One query that shows whether an engine can run a rule.
struct Trial<'a> {
    dataset: &'a Binding<'a>,
    /// `None` for the dataset's columns and dimensions, under no rule.
    rule: Option<&'a Rule>,
    /// The rule's number, which is also the role that it is granted to.
    role: usize,
    /// Each thing that the rule asks of the engine, with all that the outcome can depend on.
    demands: Vec<String>,
}

/// The rules that are tried on some dataset.
#[derive(Default)]
struct Tried {
    /// Each by its address, with the file that it is written in.
    sources: HashMap<usize, Arc<Source>>,
    /// The numbers of those that have `follows`.
    following: BTreeSet<usize>,
}

fn user(role: usize) -> String {
    format!("pactgate's trial {role}")
}

fn address(rule: &Rule) -> usize {
    std::ptr::from_ref(rule).addr()
}

fn source<'a>(dataset: &Binding<'a>, rule: Option<&'a Rule>) -> &'a Arc<Source> {
    match rule.map(|rule| &rule.origin) {
        Some(Origin::Company(source)) => source,
        Some(Origin::Contract) | None => dataset.contract.source(),
    }
}

fn column_type<'a>(dataset: &'a Binding<'_>, column_id: usize) -> Option<&'a Type> {
    let stored = &dataset.served.1;
    match stored.get(column_id) {
        Some(column) => Some(&column.ty),
        None => dataset.computed_types.get(column_id - stored.len())?.as_ref(),
    }
}

/// A column's type, as far as an engine can tell it from another.
fn engine_type(dataset: &Binding<'_>, column_id: usize) -> String {
    let stored = dataset.served.1.get(column_id);
    let stored = stored.map(|column| (&column.stored_as, &column.spelling, &column.collation));
    format!("{:?} {stored:?}", column_type(dataset, column_id))
}

fn demand_of_sql(dataset: &Binding<'_>, sql: &str) -> String {
    let read = dataset.object.mentioned(sql).into_iter().map(|column_id| {
        let name = dataset.object.all().nth(column_id).map(|property| &property.name.value);
        // A column that is read by its tag has any name.
        let name = name.filter(|name| sql.to_lowercase().contains(&name.to_lowercase()));
        (name, engine_type(dataset, column_id))
    });
    format!("{:?}", (dataset.schema, sql, Vec::from_iter(read)))
}

/// `None` for a mask that any engine can run.
fn demand_of_mask(
    (dataset, column_id): (&Binding<'_>, usize),
    mask: &MaskChoice,
    company: &Company,
) -> Option<String> {
    let asked = match mask {
        MaskChoice::Named(named) => {
            (*named == Mask::HmacSha256).then(|| named.name().to_owned())?
        }
        MaskChoice::Sql(sql) => demand_of_sql(dataset, sql),
        MaskChoice::ByType(name) => {
            let mask = company.masks(name)?.of(Family::of(column_type(dataset, column_id)?));
            return demand_of_mask((dataset, column_id), mask, company);
        }
        MaskChoice::Fields(inside) => {
            let whole = inside.whole.as_ref();
            let whole = whole.and_then(|mask| demand_of_mask((dataset, column_id), mask, company));
            format!("{:?}", (whole, &inside.fields))
        }
    };
    Some(format!("{asked} on {}", engine_type(dataset, column_id)))
}

fn demands(dataset: &Binding<'_>, rule: &Rule, company: &Company) -> Vec<String> {
    let mut demands =
        Vec::from_iter(rule.rows.iter().map(|rows| demand_of_sql(dataset, &rows.value)));
    if let Some(follows) = &rule.follows {
        // Each dataset has a chain of keys of its own.
        demands.push(format!("{:?}", (dataset.schema, dataset.name, &follows.value)));
    }
    for column_id in 0..dataset.object.properties.len() + dataset.object.computed.len() {
        if let Some(Some(mask)) = treatment(rule, dataset.object, column_id) {
            demands.extend(demand_of_mask((dataset, column_id), &mask, company));
        }
    }
    demands
}

/// The trials that the datasets may need, by their roles.
fn trials<'a>(datasets: &'a [Binding<'a>], company: &'a Company) -> Vec<Trial<'a>> {
    let mut trials = Vec::new();
    for dataset in datasets.iter().filter(|dataset| dataset.is_available) {
        trials.push(Trial { dataset, rule: None, role: 0, demands: Vec::new() });
        let placed =
            Placed { contract: dataset.contract, object: dataset.object, schema: dataset.schema };
        for (role, rule) in (1..).zip(rules_for(placed, company).all()) {
            let demands = demands(dataset, rule, company);
            if !demands.is_empty() {
                trials.push(Trial { dataset, rule: Some(rule), role, demands });
            }
        }
    }
    trials.sort_by_key(|trial| trial.role);
    trials
}

impl Tried {
    fn add(&mut self, trial: &Trial<'_>) {
        let Some(rule) = trial.rule else { return };
        self.sources.insert(address(rule), Arc::clone(source(trial.dataset, trial.rule)));
        self.following.extend(rule.follows.is_some().then_some(trial.role));
    }

    /// Each of a dataset's rules that is tried, as a grant to its number, and one grant with no
    /// condition. That is for 0, and for whoever follows keys here and would find no grant.
    fn numbered(&self, rules: Vec<&Rule>) -> Vec<Rule> {
        let mut grants = Vec::new();
        let mut ungranted = self.following.clone();
        for (number, rule) in (1_usize..).zip(rules) {
            let Some(source) = self.sources.get(&address(rule)) else { continue };
            ungranted.remove(&number);
            grants.push(Rule {
                // A root rule's selectors, like a company rule's, need not match on every dataset.
                origin: Origin::Company(Arc::clone(source)),
                follows: rule.follows.clone(),
                ..rule.granted_to(number.to_string())
            });
        }
        let role = |number: usize| Located { value: number.to_string(), span: Default::default() };
        let roles = [0].into_iter().chain(ungranted).map(role).collect();
        grants.push(Rule { is_grant: true, roles, ..Rule::default() });
        grants
    }
}

/// Adds to `report` each rule that cannot run.
pub async fn try_rules(generation: &Generation, report: &mut Report) -> Result<(), VerifyError> {
    let mut databases = Vec::new();
    for name in generation.config.databases.keys() {
        let Some(database) = generation.databases.get(name) else { continue };
        let datasets = Vec::from_iter(database.policy.bindings());
        databases.push((name.as_str(), datasets, database.policy.company()));
    }
    let mut tried = Tried::default();
    let mut planned = Vec::new();
    for (name, datasets, company) in &databases {
        let trials = trials(datasets, company);
        trials.iter().for_each(|trial| tried.add(trial));
        planned.push((*name, trials));
    }
    let regranted = generation.regranted(|rules| tried.numbered(rules));
    for (name, trials) in &planned {
        let Some(last) = trials.last() else { continue };
        let users =
            Vec::from_iter((0..=last.role).map(|role| {
                (user(role), User { roles: vec![role.to_string()], ..User::default() })
            }));
        let proxy = LoopbackProxy::start(&regranted, users, None)?;
        let mut reader = Reader::connect(&proxy.url, name).await?;
        let failed = failures(trials, &mut reader).await;
        let failed =
            failed.map_err(|error| VerifyError::Lost { database: (*name).to_owned(), error })?;
        add_failures(report, name, failed);
    }
    Ok(())
}

/// Each trial that the engine cannot run, and why.
async fn failures<'a>(
    trials: &'a [Trial<'a>],
    reader: &mut Reader,
) -> io::Result<Vec<(&'a Trial<'a>, String)>> {
    let mut failed = Vec::new();
    let mut met = HashSet::<&String>::new();
    let mut acting = None;
    let mut unfilled = HashSet::new();
    for trial in trials {
        let dataset = (trial.dataset.schema, trial.dataset.name);
        if unfilled.contains(&dataset) {
            continue;
        }
        if trial.rule.is_some() && trial.demands.iter().all(|demand| met.contains(demand)) {
            continue;
        }
        let mut reason = None;
        if acting != Some(trial.role) {
            let role = format!("SET ROLE {}", quote_identifier(&user(trial.role)));
            reason = failure(&role, reader).await?;
            acting = reason.is_none().then_some(trial.role);
        }
        if reason.is_none() {
            let table = [trial.dataset.schema, trial.dataset.name].map(quote_identifier).join(".");
            reason = failure(&format!("SELECT * FROM {table} LIMIT 0"), reader).await?;
        }
        match reason {
            // A materialized view that has never been filled is no fault of a contract.
            Some(error)
                if error.state == SqlState::NOT_IN_PREREQUISITE_STATE
                    && trial.rule.is_none()
                    && !trial.dataset.served.0.sources.is_empty() =>
            {
                unfilled.insert(dataset);
            }
            Some(SqlError { message, state, .. }) => {
                failed.push((trial, format!("{message} (SQLSTATE {})", state.as_str())));
            }
            None => met.extend(&trial.demands),
        }
    }
    Ok(failed)
}

/// Why the engine cannot run a statement, if it cannot.
async fn failure(sql: &str, reader: &mut Reader) -> io::Result<Option<SqlError>> {
    match reader.try_out(sql).await? {
        Ok(()) => Ok(None),
        Err(error) if error.state == SqlState::CONNECTION_FAILURE => {
            Err(io::Error::other(error.message))
        }
        Err(error) => Ok(Some(SqlError::new(error.state, error.message))),
    }
}

fn add_failures(report: &mut Report, database: &str, failed: Vec<(&Trial<'_>, String)>) {
    let mut reasons = HashMap::<(String, String), Vec<String>>::new();
    for (Trial { dataset, rule, .. }, reason) in failed {
        let name = &dataset.object.name;
        let (span, reason) = match rule {
            Some(rule) => (
                rule.rows.as_ref().map_or(rule.span, |rows| rows.span),
                format!("the engine cannot run `{}`: {reason}", rule.label()),
            ),
            None => (name.span, format!("the engine cannot read it: {reason}")),
        };
        let mut findings = Findings::new(source(dataset, *rule));
        findings.error(
            span,
            format!("dataset `{}` is UNSUPPORTED here: {reason}", name.value),
            "check the rule's constants against its columns' types",
        );
        report.unavailable.extend(findings.finish());
        let key = (dataset.contract.file().to_owned(), name.value.clone());
        reasons.entry(key).or_default().push(reason);
    }
    for listed in &mut report.datasets {
        if listed.database.as_deref() == Some(database)
            && let Some(reasons) = reasons.get(&(listed.file.clone(), listed.name.clone()))
        {
            listed.portability = Some(Support::Unsupported);
            listed.reasons.extend(reasons.iter().cloned());
        }
    }
}
