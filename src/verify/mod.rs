//! Evidence that each user sees what the contracts and the company's policy say.
//!
//! The independent model of `pactgate_analysis` works out what a user should see from a table's
//! stored rows. `targets` are the datasets with their rules, and `subjects` decides whom to check
//! in which sessions. A `plan` shares out the datasets, and `checks` takes one through its
//! subjects. For each, `rows` reads the table raw and as that user, with the `inputs` that its
//! rules have from other tables, and compares the two as a `tally` each. Every `raw` read is in the
//! audit log. `probes` asks for what must be refused, and `catalog` for what must not be listed.
//! `engines` compares databases, and `expectations` runs a team's own. All of it ends in a
//! `report`. `trial`, for `check` and `release`, has each engine run each rule.

mod catalog;
mod checks;
mod engines;
mod error;
mod expectations;
mod inputs;
mod plan;
mod probes;
mod raw;
mod report;
mod rows;
mod subjects;
mod tally;
mod targets;
pub mod trial;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::{SecondsFormat, Utc};
use pactgate_analysis::model::Reads;
use pactgate_contract::principal::Door;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::audit::Audit;
use pactgate_proxy::policy::{Database, DatabaseError, Generation};
use pactgate_proxy::server::LoopbackProxy;
use policy_compiler::Binding;

pub use error::VerifyError;
use plan::{Plan, is_wanted};
pub use report::{Check, Comparison, DatasetReport, Expected, Finding, Reading, Report, Status};
use targets::Site;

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

/// Told how many checks have begun, how many there are, and what the last one is.
pub type Progress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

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
    let audit = Audit::open_for_verify(config)?;
    if let Some(stored) = stored {
        audit.policy(stored);
    }
    let mut databases = Vec::<(&str, &Database, Vec<Binding<'_>>)>::new();
    for name in config.databases.keys().filter(|name| is_wanted(&options.databases, name)) {
        let Some(database) = generation.databases.get(name) else { continue };
        databases.push((name.as_str(), &**database, database.policy.bindings().collect()));
    }
    let mut sites = Vec::new();
    for (name, database, bindings) in &databases {
        sites.push(Site::of(&generation, &audit, (*name, *database), bindings));
    }
    let plans =
        Vec::from_iter(sites.iter().map(|site| Plan::of(site, &generation, &options.datasets)));
    for name in &options.datasets {
        let mut targets = plans.iter().flat_map(|plan| &plan.targets);
        if targets.all(|(target, _)| target.binding.name != name.as_str()) {
            return Err(VerifyError::NoDataset(name.clone()));
        }
    }
    let expected = expectations::read(config, sites.iter().map(|site| site.name))?;
    let users = expectations::users(&expected);
    let loopback;
    let url = match &options.through {
        Some(url) => url.as_str(),
        None => {
            loopback = LoopbackProxy::start(&generation, users, Some(Arc::clone(&audit)))?;
            loopback.url.as_str()
        }
    };
    let reads_door = plans.iter().flat_map(|plan| &plan.targets).any(|(_, reads)| reads.door);
    let for_agents = (reads_door && options.through.is_none())
        .then(|| LoopbackProxy::start(&generation, Vec::new(), Some(Arc::clone(&audit))))
        .transpose()?
        .map(|proxy| proxy.standing_for(Door::Mcp));
    let mut doors = vec![(Door::Sql, url)];
    doors.extend(for_agents.as_ref().map(|proxy| (Door::Mcp, proxy.url.as_str())));

    let mut report = Report {
        time: Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true),
        proxy: if options.through.is_some() { "running" } else { "private" },
        generation: generation.digest.to_string(),
        sample_rows: options.sample,
        ..Report::default()
    };
    let total: usize = plans.iter().map(Plan::count).sum();
    let begun = AtomicUsize::new(0);
    let begin = |what: &str| progress(begun.fetch_add(1, Ordering::Relaxed) + 1, total, what);
    let plain = subjects::groups(&generation, Reads::default());
    let mut answers = engines::Answers::default();
    for plan in &plans {
        let site = plan.site;
        for (_, checked) in plan.run(&doors, options.sample, &begin).await? {
            answers.add(&checked.report, checked.answers);
            report.datasets.push(checked.report);
        }
        let mut reader = Reader::connect(url, site.name).await?;
        for group in &plain {
            report.findings.extend(catalog::strays(site, &group.principal, &mut reader).await);
        }
        for expectation in &expected {
            if expectation.database == site.name {
                let outcome = expectation.run(site, options.through.is_some(), &mut reader).await;
                report.expectations.push(outcome);
            }
        }
    }
    answers.compare(&mut report);
    report.finish()
}

/// A number of rows, in words.
pub fn counted_rows(count: impl ToString) -> String {
    match count.to_string().as_str() {
        "1" => "1 row".to_owned(),
        count => format!("{count} rows"),
    }
}
