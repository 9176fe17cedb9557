//! Evidence that each user sees what the contracts say.
//!
//! The independent model of `pactgate_analysis` works out what a user should see from a table's
//! stored rows. `rows` reads the table raw and as that user, and compares the two as a `tally`
//! each. Every `raw` read is in the audit log. `probes` asks for what must be refused. `subjects`
//! decides whom to check, `engines` compares databases, and `expectations` runs a team's own. All
//! of it ends in a `report`. `trial`, for `check` and `release`, has each engine run each rule.

mod engines;
mod error;
mod expectations;
mod probes;
mod raw;
mod report;
mod rows;
mod subjects;
mod tally;
pub mod trial;

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use pactgate_analysis::model::{Entitlement, Evaluator, Rules, Seen, Unknown};
use pactgate_contract::principal::Principal;
use pactgate_contract::table::TableColumn;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::audit::{Audit, digest};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Database, DatabaseError, Generation};
use pactgate_proxy::server::LoopbackProxy;
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::Type;
use policy_compiler::Binding;

pub use error::VerifyError;
pub use report::{Check, Comparison, DatasetReport, Expected, Finding, Report, Status};

pub struct Options {
    /// A running proxy, by a login that may act as the users.
    pub through: Option<String>,
    /// The databases to check, or none for all.
    pub databases: Vec<String>,
    /// The datasets to check, or none for all.
    pub datasets: Vec<String>,
    /// About how many rows of a larger table are compared. 0 compares all.
    pub sample: u64,
}

/// Told how many checks are done, how many there are, and what is being checked.
pub type Progress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

/// One dataset of one database.
struct Target<'a> {
    config: &'a Config,
    /// Where its raw reads are recorded, and the digest of the generation that they are under.
    audit: (&'a Audit, &'a str),
    database: (&'a str, &'a Database),
    binding: Binding<'a>,
    rules: Rules<'a>,
}

/// A dataset as one user should see it.
struct Subject<'a> {
    target: &'a Target<'a>,
    principal: &'a Principal,
    entitlement: Entitlement<'a>,
    seen: Vec<Seen>,
}

impl Target<'_> {
    /// These stored columns, then one of the right type for each dimension and measure.
    fn with_computed(&self, stored: &[TableColumn]) -> Vec<TableColumn> {
        let computed = self
            .binding
            .computed_types
            .iter()
            .map(|ty| TableColumn::new("", ty.clone().unwrap_or(Type::Text)));
        stored.iter().cloned().chain(computed).collect()
    }

    fn sql_name(&self) -> String {
        [self.binding.schema, self.binding.name].map(quote_identifier).join(".")
    }

    fn evaluator(&self, principal: &Principal) -> Evaluator {
        Evaluator::new(principal, &self.config.attributes, Utc::now().naive_utc())
    }
}

impl Subject<'_> {
    /// The index and the name of each column that exists for it.
    fn present(&self) -> impl Iterator<Item = (usize, &String)> {
        let columns = self.target.rules.columns.iter().enumerate().zip(&self.seen);
        let shown = columns.filter(|(_, seen)| **seen != Seen::Absent).map(|(column, _)| column);
        shown.filter(|(column_id, _)| !self.target.rules.is_measure(*column_id))
    }
}

/// Checks each dataset as each kind of user, and runs the expectations.
pub async fn verify(
    mut generation: Generation,
    options: &Options,
    progress: Progress<'_>,
) -> Result<Report, VerifyError> {
    let stored = generation.unrecorded.take();
    let config = generation.config();
    if let Some(name) = options.databases.iter().find(|name| !config.databases.contains_key(*name))
    {
        return Err(DatabaseError::Unknown(name.clone()).into());
    }
    let wanted = |names: &[String], name: &str| {
        names.is_empty() || names.iter().any(|listed| listed == name)
    };
    let databases = config.databases.keys().filter(|name| wanted(&options.databases, name));
    let databases: Vec<_> = databases
        .filter_map(|name| Some((name.as_str(), &**generation.databases.get(name)?)))
        .collect();
    let audit = Audit::open_for_verify(config)?;
    if let Some(stored) = stored {
        audit.policy(stored);
    }
    let mut targets = Vec::new();
    for &database in &databases {
        for binding in
            database.1.policy.bindings().filter(|binding| wanted(&options.datasets, binding.name))
        {
            targets.push(Target {
                config,
                audit: (&audit, &generation.digest),
                database,
                rules: Rules::of(binding.contract, binding.object),
                binding,
            });
        }
    }
    if let Some(name) = options
        .datasets
        .iter()
        .find(|name| targets.iter().all(|target| target.binding.name != *name))
    {
        return Err(VerifyError::NoDataset(name.clone()));
    }
    let expected = expectations::read(config, databases.iter().map(|(name, _)| *name))?;
    let users = expectations::users(&expected);
    let loopback;
    let url = match &options.through {
        Some(url) => url,
        None => {
            loopback = LoopbackProxy::start(&generation, users, Some(Arc::clone(&audit)))?;
            &loopback.url
        }
    };

    let mut report = Report {
        time: Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true),
        proxy: if options.through.is_some() { "running" } else { "private" },
        generation: generation.digest.to_string(),
        sample_rows: options.sample,
        ..Report::default()
    };
    let groups = [false, true].map(|by_name| subjects::groups(&generation, by_name));
    let groups_of =
        |target: &Target<'_>| if target.rules.reads_name() { &groups[1] } else { &groups[0] };
    let total = targets.iter().map(|target| groups_of(target).len()).sum();
    let mut done = 0;
    let mut answers = engines::Answers::default();
    for (name, database) in databases {
        let mut reader = Reader::connect(url, name).await?;
        for target in targets.iter().filter(|target| target.database.0 == name) {
            let mut dataset = described(target).await;
            for group in groups_of(target) {
                progress(
                    done,
                    total,
                    &format!("{name}: {} as {}", target.binding.name, group.principal.name),
                );
                let mut check = Check::of(group.users.clone());
                let answer = check_one(
                    target,
                    &group.principal,
                    (&dataset, options),
                    &mut reader,
                    &mut check,
                )
                .await;
                answers.add(target, &group.principal, answer);
                dataset.checks.push(check);
                done += 1;
            }
            report.datasets.push(dataset);
        }
        for group in &groups[0] {
            report
                .findings
                .extend(probes::strays((name, database), &group.principal, &mut reader).await);
        }
        for expectation in expected.iter().filter(|expectation| expectation.database == name) {
            report
                .expectations
                .push(expectation.run(database, options.through.is_some(), &mut reader).await);
        }
    }
    answers.compare(&mut report);
    report.finish()
}

async fn described(target: &Target<'_>) -> DatasetReport {
    let Binding { contract, schema, name, served: (table, _), .. } = &target.binding;
    DatasetReport {
        database: target.database.0.to_owned(),
        schema: (*schema).to_owned(),
        name: (*name).to_owned(),
        file: contract.file().to_owned(),
        contract: contract.id().map(str::to_owned),
        version: contract.version().map(str::to_owned),
        sha256: digest(contract.text()),
        snapshot: table.snapshot.map(|id| id.to_string()),
        stored_rows: raw::count(target, &target.binding, table).await.ok(),
        columns: target.rules.columns.clone(),
        checks: Vec::new(),
    }
}

/// Gives whether the proxy let its login act as the user.
async fn act_as(reader: &mut Reader, user: &str) -> bool {
    // To `SET ROLE`, that name means the login itself.
    user != "none" && reader.run(&format!("SET ROLE {}", quote_identifier(user))).await.is_ok()
}

async fn check_one(
    target: &Target<'_>,
    principal: &Principal,
    (dataset, options): (&DatasetReport, &Options),
    reader: &mut Reader,
    check: &mut Check,
) -> Option<engines::EngineAnswer> {
    let entitlement = target.rules.entitlement(principal, |version| target.evaluator(version));
    let entitlement = entitlement.inspect_err(|Unknown(reason)| check.doubt(None, reason)).ok()?;
    let seen: Vec<Seen> =
        (0..target.rules.columns.len()).map(|column| entitlement.seen(column)).collect();
    check.columns = seen.iter().map(ToString::to_string).collect();
    let subject = Subject { target, principal, entitlement, seen };
    if !act_as(reader, &principal.name).await {
        check.doubt(None, "the proxy does not let the login act as this user");
        return None;
    }
    check.was_asked = true;
    if !subject.entitlement.has_grant() {
        probes::no_grant(&subject, reader, check).await;
        return None;
    }
    if !target.binding.is_available {
        check.doubt(None, "the dataset is unavailable; see `pactgate check`");
        return None;
    }
    if subject.entitlement.reads_pending(principal) {
        check.doubt(None, "a rule reads a value of this user that waits for a release");
        return None;
    }
    let missing: BTreeSet<usize> = probes::columns(&subject, reader, check).await?;
    let sample = subjects::sample(&subject, dataset.stored_rows.unwrap_or(0), options.sample);
    let (mut answer, hidden) =
        rows::compare(&subject, sample.as_ref(), missing, reader, check).await?;
    answer.shown.extend(probes::measures(&subject, check.sample.clone(), reader, check).await);
    probes::barrier(&subject, &hidden, reader, check).await;
    Some(answer)
}
