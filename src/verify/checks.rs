//! Checks one dataset as each kind of user.

use std::time::Duration;

use chrono::{DateTime, Utc};
use pactgate_analysis::access::Applied;
use pactgate_analysis::model::{Seen, Unknown};
use pactgate_contract::principal::{Door, Session};
use pactgate_engines::postgres::Reader;
use pactgate_proxy::audit::digest;
use policy_compiler::Binding;

use super::catalog::{Catalog, Listing};
use super::engines::EngineAnswer;
use super::inputs::PENDING;
use super::raw::RawReads;
use super::subjects::{self, Group, Subject, act_as, declare};
use super::targets::{Entitled, Site, Target};
use super::{Check, DatasetReport, Status, probes, rows};

/// How often a check is made, while the clock changes its rules each time.
const ATTEMPTS: usize = 3;

/// How far a running proxy's clock may be from this one.
const SKEW: Duration = Duration::from_secs(1);

pub(super) struct Checked {
    pub report: DatasetReport,
    /// One for each of its checks.
    pub answers: Vec<Option<EngineAnswer>>,
}

/// One dataset as one kind of user.
struct Case<'a> {
    site: &'a Site<'a>,
    target: &'a Target<'a>,
    group: &'a Group,
    catalog: &'a Catalog,
    /// The number of stored rows, and about how many of them to compare.
    rows: (u64, u64),
}

pub(super) async fn dataset(
    site: &Site<'_>,
    target: &Target<'_>,
    groups: &[(Group, Catalog)],
    sample: u64,
    readers: &mut [(Door, Reader)],
    begin: &(dyn Fn(&str) + Sync),
) -> Checked {
    let Binding { contract, schema, name, served: (table, _), .. } = target.binding;
    let mut raw = RawReads::default();
    let stored_rows = raw.count(site, target, table).await.ok();
    let mut checks = Vec::new();
    let mut answers = Vec::new();
    for (group, catalog) in groups {
        begin(&format!("{}: {name} as {}", site.name, group.principal.name));
        let case = Case { site, target, group, catalog, rows: (stored_rows.unwrap_or(0), sample) };
        let reader = readers.iter_mut().find(|(door, _)| *door == group.door);
        let (check, answer) = match reader {
            Some((_, reader)) => case.settle(&mut raw, reader).await,
            None => {
                let mut check = Check::of(group);
                check.doubt(None, "a rule reads `session.door`, and this door is not checked");
                (check, None)
            }
        };
        checks.push(check);
        answers.push(answer);
    }
    let report = DatasetReport {
        database: site.name.to_owned(),
        schema: (*schema).to_owned(),
        name: (*name).to_owned(),
        file: contract.file().to_owned(),
        contract: contract.id().map(str::to_owned),
        version: contract.version().map(str::to_owned),
        sha256: digest(contract.text()),
        snapshot: table.snapshot.map(|id| id.to_string()),
        stored_rows,
        columns: target.rules.columns.clone(),
        checks,
    };
    Checked { report, answers }
}

impl Case<'_> {
    /// Checks it, and again after a failure during which a grant began or ended.
    async fn settle(
        &self,
        raw: &mut RawReads,
        reader: &mut Reader,
    ) -> (Check, Option<EngineAnswer>) {
        let mut not_before = DateTime::<Utc>::MIN_UTC;
        for _ in 0..ATTEMPTS {
            let mut check = Check::of(self.group);
            let Some(subject) = self.enter(reader, &mut check).await else { return (check, None) };
            let listing = self.catalog.listing(not_before, reader).await;
            let answer = self.ask(&subject, &listing, raw, reader, &mut check).await;
            if check.status != Status::Failed || is_steady(&subject, listing.since) {
                return (check, answer);
            }
            tokio::time::sleep(SKEW * 2).await;
            not_before = Utc::now();
        }
        let mut check = Check::of(self.group);
        check.doubt(None, "the clock changed its rules at every read");
        (check, None)
    }

    /// Works out what the user should see now, and becomes that user.
    async fn enter(&self, reader: &mut Reader, check: &mut Check) -> Option<Subject<'_>> {
        let Group { principal, purpose, door, .. } = self.group;
        let session = Session { purpose: purpose.clone(), door: *door, time: Utc::now() };
        let entitled = self.site.entitled(self.target, (principal, &session));
        let (own, followed) =
            entitled.inspect_err(|Unknown(reason)| check.doubt(None, reason)).ok()?;
        let column_ids = 0..self.target.rules.columns.len();
        let seen_of = |id: usize| match self.target.is_uncompiled(id) {
            true => Seen::Absent,
            false => own.entitlement.seen((id, &[])),
        };
        let seen: Vec<Seen> = column_ids.map(seen_of).collect();
        check.columns = seen.iter().map(ToString::to_string).collect();
        check.rules = Applied::of(&own.entitlement.written());
        if !act_as(reader, &principal.name).await {
            check.doubt(None, "the proxy does not let the login act as this user");
            return None;
        }
        if declare(reader, self.site.config, purpose.as_deref()).await.is_err() {
            check.doubt(None, "the proxy does not let this user declare the purpose");
            return None;
        }
        check.was_asked = true;
        let Entitled { target, entitlement } = own;
        Some(Subject { site: self.site, target, principal, session, entitlement, followed, seen })
    }

    async fn ask(
        &self,
        subject: &Subject<'_>,
        listing: &Listing,
        raw: &mut RawReads,
        reader: &mut Reader,
        check: &mut Check,
    ) -> Option<EngineAnswer> {
        if !subject.entitlement.has_grant() {
            probes::no_grant(subject, reader, check).await;
            listing.judge(subject, check);
            return None;
        }
        if !self.target.binding.is_available {
            check.doubt(None, "the dataset is unavailable; see `pactgate check`");
            return None;
        }
        if subject.entitlement.reads_pending(subject.principal) {
            check.doubt(None, PENDING);
            return None;
        }
        let missing = probes::columns(subject, reader, check).await?;
        listing.judge(subject, check);
        let sample = subjects::sample(subject, self.rows.0, self.rows.1);
        let (mut answer, hidden) =
            rows::compare(subject, sample.as_ref(), missing, raw, reader, check).await?;
        answer.shown.extend(probes::measures(subject, check.sample.clone(), reader, check).await);
        probes::barrier(subject, &hidden, reader, check).await;
        Some(answer)
    }
}

/// Whether the same rules have applied to a subject from `since`, or from its own time, until now.
fn is_steady(subject: &Subject<'_>, since: DateTime<Utc>) -> bool {
    let Subject { site, principal, session, .. } = subject;
    let span = (since.min(session.time) - SKEW)..=(Utc::now() + SKEW);
    let followed = subject.followed.iter().map(|held| (held.target, &held.entitlement));
    followed.chain([(subject.target, &subject.entitlement)]).all(|(target, entitlement)| {
        let rules = target.rules.written();
        let mut boundaries = rules.iter().flat_map(|rule| [rule.from, rule.until]).flatten();
        let is_same_at = |time: &DateTime<Utc>| {
            let session = Session { time: *time, ..session.clone() };
            let then = target.rules.entitlement(principal, &site.config.attributes, &session);
            then.is_ok_and(|then| then.is_same(entitlement))
        };
        !boundaries.any(|time| span.contains(&time))
            && is_same_at(span.start())
            && is_same_at(span.end())
    })
}
