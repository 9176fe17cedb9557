//! Judges the edits of a running proxy's contracts, whose files may be half written.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_contract::edit::{Loss, PendingEdit};
use pactgate_contract::odcs::{Contract, Object};

use super::access::Judge;
use super::comparison::{Holders, Losses};
use super::keys::Datasets;
use super::outline::Context;
use super::{Code, Format, Notes};
use crate::databases::Contracts;

/// An edit that gives somebody more, with what it takes away from others.
#[derive(Debug)]
pub struct Widening(BTreeMap<String, Arc<Losses>>);

impl PendingEdit for Widening {
    fn loss(&self, dataset: &str, roles: &[String]) -> Loss {
        self.0.get(dataset).map_or(Loss::Nothing, |losses| losses.of(roles))
    }
}

/// For each edit, which is a contract's old version if it has one and its new version: `None` if
/// nobody could get more from it. `database` has the company in force and the other contracts.
pub fn widenings(
    database: &Contracts,
    edits: &[(Option<&Contract>, &Contract)],
) -> Vec<Option<Widening>> {
    let follows_keys = !edits.is_empty() && database.follows_keys();
    // What is followed is judged in its own contract.
    let datasets = Datasets::default();
    let context = Context { database, datasets: &datasets, keys: None };
    let holders = Holders::default();
    let mut judge = Judge::new(&holders);
    let mut found = Vec::new();
    for &(old, new) in edits {
        let old = old.filter(|old| old.is_served());
        let mut notes = Notes { file: new.file(), changes: Vec::new() };
        judge.losses = Some(BTreeMap::new());
        judge.contract([&context; 2], [old, Some(new)], Format::Current, &mut notes);
        let widens = notes.changes.iter().any(|change| change.code == Code::AccessWidened)
            || old.is_some_and(|old| loses_pin(old, new))
            || follows_keys && has_other_keys(old, new);
        found.push(judge.losses.take().filter(|_| widens && new.is_served()).map(Widening));
    }
    found
}

fn namesake<'a>(contract: &'a Contract, object: &Object) -> Option<&'a Object> {
    contract.objects.iter().find(|own| own.name.value == object.name.value)
}

fn loses_pin(old: &Contract, new: &Contract) -> bool {
    let pin = |object: &Object| object.policy.pin.as_ref().map(|pin| pin.value.clone());
    old.objects.iter().any(|before| {
        pin(before).is_some()
            && namesake(new, before).is_some_and(|after| pin(after) != pin(before))
    })
}

/// Whether a chain of keys could take another way: a dataset is new, or has other relationships.
fn has_other_keys(old: Option<&Contract>, new: &Contract) -> bool {
    new.objects.iter().any(|after| {
        let before = old.and_then(|old| namesake(old, after));
        before.is_none_or(|before| before.relationships != after.relationships)
    })
}
