//! Judges a change of contracts and policy files.
//!
//! `shape` compares what contracts describe, with `types` for a column's. `access` compares what
//! their rules do: `outline` cuts each dataset's rules down to their `conditions` and `masking`,
//! with `keys` for what they follow, and a `comparison` of two outlines goes by their `effect`, in
//! the `logic` of when each of the `cells` is shown in which way. `bindings` finds names that come
//! to mean other data, and `company` what changes in the policy files themselves. `codes` lists the
//! kinds of change, and `summary` tells of them. `edits` judges for a proxy that is running.

mod access;
mod bindings;
mod cells;
mod codes;
mod company;
mod comparison;
mod conditions;
mod edits;
mod effect;
mod keys;
mod logic;
mod masking;
mod outline;
mod shape;
mod summary;
pub mod types;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use pactgate_contract::company::Company;
use pactgate_contract::odcs::Contract;
use pactgate_contract::rules::rules_for;
use serde::{Serialize, Serializer};

use crate::databases::{Contracts, Databases};
use access::Judge;
use bindings::Readers;
pub use codes::{Bump, Code, Decision, Dimension};
use comparison::Holders;
pub use edits::{Widening, widenings};
use keys::{Datasets, KeyChanges};
use outline::Context;
pub use summary::{Line, abridged, summary};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Change {
    pub code: Code,
    pub dimension: Dimension,
    pub file: String,
    pub dataset: Option<String>,
    pub column: Option<String>,
    pub message: String,
    /// For a change of access: the roles that it reaches alone, with `public` for everyone.
    pub roles: Names,
    /// The configured users whose roles it reaches.
    pub users: Names,
}

/// A list that many changes can share.
#[derive(Clone, Debug, Default, Eq)]
pub struct Names(pub Arc<[String]>);

// A list can be long and thousands of changes can have it, so these two avoid reading it.
impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Hash for Names {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.len().hash(state);
    }
}

impl Serialize for Names {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter())
    }
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub decision: Decision,
    pub bump: Bump,
    pub changes: Vec<Change>,
}

/// Each user's roles.
pub type Users = BTreeMap<String, Vec<String>>;

/// The release format whose rules judge a change. A release in an earlier format was signed for the
/// dimensions that it changed under those rules, and must go on counting as signed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// Suggestions, types, and a server's `database` or `namespace` have no bearing on access.
    First,
    /// Here and before, an object's classification does not reach its columns.
    Second,
    Current,
}

impl Format {
    /// A contract as this format has it.
    fn reading(self, contract: &Contract) -> Cow<'_, Contract> {
        let mut contract = match self {
            Self::First => contract.without_suggestions(),
            Self::Second => contract.clone(),
            Self::Current => return Cow::Borrowed(contract),
        };
        for property in contract.objects.iter_mut().flat_map(|object| &mut object.properties) {
            let inherited = std::mem::take(&mut property.inherited);
            property.classifications.retain(|label| !inherited.contains(label));
        }
        Cow::Owned(contract)
    }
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
            roles: Names::default(),
            users: Names::default(),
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
        Self { decision, bump: bump(&changes), changes }
    }
}

/// What differs between two versions of the policy files and of the databases under them. It pairs
/// databases by name, and their contracts by file.
pub fn changes(
    companies: [&Company; 2],
    databases: [&Databases; 2],
    users: &Users,
    format: Format,
) -> Vec<Change> {
    let holders = Holders::of(users);
    let mut all = company::compare(companies, databases, &holders);
    let names: BTreeSet<&String> = databases.into_iter().flat_map(|side| side.keys()).collect();
    let none = Contracts::default();
    for name in &names {
        let sides = databases.map(|side| side.get(*name).unwrap_or(&none));
        all.extend(of_database(sides, &holders, format));
    }
    // Databases that share contracts find the same.
    if names.len() > 1 {
        let mut seen = HashSet::new();
        all.retain(|change| seen.insert(change.clone()));
    }
    all
}

fn by_file(database: &Contracts) -> BTreeMap<&str, &Contract> {
    database.contracts.iter().map(|contract| (contract.file(), &**contract)).collect()
}

fn of_database(sides: [&Contracts; 2], holders: &Holders<'_>, format: Format) -> Vec<Change> {
    let [base, candidate] = sides;
    let follows_keys = sides.iter().any(|side| side.follows_keys());
    let [before, after] =
        sides.map(|side| if follows_keys { Datasets::of(side) } else { Datasets::default() });
    let keys = KeyChanges::of([&before, &after]);
    let earlier = Context { database: base, datasets: &before, keys: None };
    let later = Context { database: candidate, datasets: &after, keys: Some(&keys) };
    let contexts = [&earlier, &later];
    let is_moved = (&base.schema, &base.server) != (&candidate.schema, &candidate.server);
    let has_other_rules = !company::is_same(&base.company, &candidate.company)
        || is_moved && !candidate.company.files().is_empty();
    let readers = Readers::of(candidate);
    let mut judge = Judge::new(holders);

    let mut all = Vec::new();
    let [old_files, new_files] = sides.map(by_file);
    for file in old_files.keys().chain(new_files.keys()).copied().collect::<BTreeSet<_>>() {
        let [old, new] = [&old_files, &new_files].map(|files| files.get(file).copied());
        let mut notes = Notes { file, changes: Vec::new() };
        if old.map(Contract::text) != new.map(Contract::text) {
            shape::compare(old, new, &mut notes);
            let described = notes.changes.len();
            let as_judged = [old, new].map(|side| side.map(|side| format.reading(side)));
            let as_judged = as_judged.each_ref().map(|side| side.as_deref());
            judge.contract(contexts, as_judged, format, &mut notes);
            if let Some((old, new)) = old.zip(new) {
                // A version answers for its contract's edit, and not for those of other files.
                let mut own = Notes { file, changes: Vec::new() };
                let mut needed = bump(&notes.changes);
                if has_other_rules || follows_keys {
                    own.changes.extend(notes.changes.iter().take(described).cloned());
                    judge.contract([&later; 2], as_judged, format, &mut own);
                    needed = needed.min(bump(&own.changes));
                }
                let mut rebound = Notes { file, changes: Vec::new() };
                readers.rebindings(old, new, format, &mut rebound);
                needed = needed.max(bump(&rebound.changes));
                notes.changes.extend(rebound.changes);
                check_version(old, new, needed, &mut notes);
            }
        } else if let Some((old, new)) = old.zip(new).filter(|(_, new)| new.is_served()) {
            let datasets =
                old.placed(base.schema_of(old)).zip(new.placed(candidate.schema_of(new)));
            for (was, now) in datasets {
                let mut rules = follows_keys.then(|| rules_for(now, &candidate.company).all());
                let follows = rules.iter_mut().flatten().any(|rule| rule.follows.is_some());
                if has_other_rules || follows {
                    judge.dataset(contexts, [Some(was), Some(now)], &mut notes);
                }
            }
        }
        all.extend(notes.changes);
    }
    all
}

fn bump(changes: &[Change]) -> Bump {
    changes.iter().map(|change| change.code.bump()).max().unwrap_or(Bump::None)
}

fn check_version(old: &Contract, new: &Contract, needed: Bump, notes: &mut Notes<'_>) {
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
