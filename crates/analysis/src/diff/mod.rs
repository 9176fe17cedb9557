//! Judges a change of contracts.
//!
//! `shape` compares what they describe, and `access` what their rules do, by the `logic` of when
//! each of the `cells` is shown in which way. `types` compares a column's types, and `codes` lists
//! the kinds of change.

mod access;
mod cells;
mod codes;
mod logic;
mod shape;
pub mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pactgate_contract::edit::{Loss, PendingEdit};
use pactgate_contract::odcs::{Contract, Object};
use serde::Serialize;

pub use codes::{Bump, Code, Decision, Dimension};

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub code: Code,
    pub dimension: Dimension,
    pub file: String,
    pub dataset: Option<String>,
    pub column: Option<String>,
    pub message: String,
    /// For a change of access: the roles that it reaches alone, with `public` for everyone.
    pub roles: Vec<String>,
    /// The configured users whose roles it reaches.
    pub users: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub decision: Decision,
    pub bump: Bump,
    pub changes: Vec<Change>,
}

/// Contracts, by relative path.
pub type Files = BTreeMap<String, Arc<Contract>>;

/// Each user's roles.
pub type Users = BTreeMap<String, Vec<String>>;

/// The release format whose rules judge a change. A release in the first format was signed for the
/// dimensions that it changed under those rules, and must go on counting as signed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Suggestions, types, and a server's `database` or `namespace` have no bearing on access.
    First,
    Current,
}

/// An edit that gives somebody more, with what it takes away from others.
#[derive(Debug)]
pub struct Widening(BTreeMap<String, access::Losses>);

impl PendingEdit for Widening {
    fn loss(&self, dataset: &str, roles: &[String]) -> Loss {
        self.0.get(dataset).map_or(Loss::Nothing, |losses| losses.of(roles))
    }
}

/// `None` if nobody could get more from `new` than from `old`.
pub fn widening(old: Option<&Arc<Contract>>, new: &Arc<Contract>) -> Option<Widening> {
    let old = old.map(Arc::as_ref).filter(|old| old.is_served());
    let mut notes = Notes { file: new.file(), changes: Vec::new() };
    let losses = access::compare(old, Some(new), &Users::new(), Format::Current, &mut notes);
    let loses_pin = old.into_iter().flat_map(|old| old.written().0).any(|before| {
        let pin = |object: &Object| object.policy.pin.as_ref().map(|pin| pin.value.clone());
        let after = new.written().0.iter().find(|after| after.name.value == before.name.value);
        pin(before).is_some() && after.is_some_and(|after| pin(after) != pin(before))
    });
    let widens = loses_pin || notes.changes.iter().any(|change| change.code == Code::AccessWidened);
    (widens && new.is_served()).then_some(Widening(losses))
}

/// Gathers the changes of one file.
struct Notes<'a> {
    file: &'a str,
    changes: Vec<Change>,
}

/// A dataset and a column, either of which may be absent.
type Place<'a> = (Option<&'a str>, Option<&'a str>);

impl Change {
    pub fn new(code: Code, file: &str, message: impl Into<String>) -> Self {
        Self {
            code,
            dimension: code.dimension(),
            file: file.to_owned(),
            dataset: None,
            column: None,
            message: message.into(),
            roles: Vec::new(),
            users: Vec::new(),
        }
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place: Vec<&str> =
            [&self.dataset, &self.column].into_iter().flatten().map(String::as_str).collect();
        write!(
            f,
            "{}: {}",
            if place.is_empty() { self.file.clone() } else { place.join(".") },
            self.message
        )?;
        if self.users.is_empty() {
            Ok(())
        } else {
            write!(f, " (users: {})", self.users.join(", "))
        }
    }
}

impl Notes<'_> {
    fn add(
        &mut self,
        code: Code,
        (dataset, column): Place<'_>,
        message: impl Into<String>,
    ) -> &mut Change {
        let dataset = dataset.map(str::to_owned);
        let column = column.map(str::to_owned);
        self.changes.push_mut(Change { dataset, column, ..Change::new(code, self.file, message) })
    }
}

impl Diff {
    pub fn of(changes: Vec<Change>) -> Self {
        let decision =
            changes.iter().map(|change| change.code.decision()).max().unwrap_or(Decision::Allow);
        let bump = changes.iter().map(|change| change.code.bump()).max().unwrap_or(Bump::None);
        Self { decision, bump, changes }
    }
}

pub fn changes(base: &Files, candidate: &Files, users: &Users, format: Format) -> Vec<Change> {
    let mut all = Vec::new();
    for file in base.keys().chain(candidate.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [base, candidate].map(|files| files.get(file).map(Arc::as_ref));
        if old.map(Contract::text) == new.map(Contract::text) {
            continue;
        }
        let mut notes = Notes { file, changes: Vec::new() };
        shape::compare(old, new, &mut notes);
        let as_judged = [old, new].map(|side| {
            side.filter(|_| format == Format::First).map(Contract::without_suggestions)
        });
        access::compare(
            as_judged[0].as_ref().or(old),
            as_judged[1].as_ref().or(new),
            users,
            format,
            &mut notes,
        );
        if let Some((old, new)) = old.zip(new) {
            access::rebindings(old, new, candidate, format, &mut notes);
            check_version(old, new, &mut notes);
        }
        all.extend(notes.changes);
    }
    all
}

fn check_version(old: &Contract, new: &Contract, notes: &mut Notes<'_>) {
    let numbers = |contract: &Contract| -> Option<[u64; 3]> {
        let core =
            contract.version()?.trim().trim_start_matches(['v', 'V']).split(['-', '+']).next()?;
        let mut parts = core.split('.').chain(["0", "0"]).map(|part| part.parse().ok());
        Some([parts.next()??, parts.next()??, parts.next()??])
    };
    let made = match (numbers(old), numbers(new)) {
        (Some(a), Some(b)) if b < a => None,
        (Some([a, ..]), Some([b, ..])) if b > a => Some(Bump::Major),
        (Some([_, a, _]), Some([_, b, _])) if b > a => Some(Bump::Minor),
        (Some(a), Some(b)) if b > a => Some(Bump::Patch),
        (None, Some(_)) => Some(Bump::Major),
        _ => Some(Bump::None),
    };
    let needed = notes.changes.iter().map(|change| change.code.bump()).max().unwrap_or(Bump::None);
    let [from, to] = [old, new].map(|side| side.version().unwrap_or("no version"));
    let message = match made {
        None => format!("the version goes back from {from} to {to}"),
        Some(made) if made < needed => {
            format!("it needs a {needed} bump, and goes from {from} to {to}")
        }
        Some(_) => return,
    };
    notes.add(Code::VersionBumpTooSmall, (None, None), message);
}
