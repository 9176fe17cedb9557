//! Policies that compile, and probably do not do what their author wants.

use std::collections::{BTreeSet, HashMap};

use pactgate_contract::company::Family;

use pactgate_contract::document::Located;
use pactgate_contract::odcs::{self, MaskChoice, Origin, Property};
use pactgate_sql::functions::Mask;
use pactgate_sql::spelling::{nearest, suggest};

use super::notes::{Note, Notes, Weight};
use super::rules::checked_rules;
use crate::policy::rule::{PUBLIC, Rule, Treatment};
use crate::policy::{ColumnId, Dataset, Policy, Settings};

/// Words in a column's name or labels that suggest few enough values to try them all.
const GUESSABLE: [&str; 14] = [
    "birth", "card", "dob", "email", "gender", "ip", "mobile", "name", "passport", "phone", "pii",
    "postcode", "ssn", "zip",
];

/// An error for each role of a rule that is not listed, and a warning for each that nobody holds.
pub(super) fn roles(rule: &odcs::Rule, settings: &Settings) -> Vec<Note> {
    let mut notes = Vec::new();
    for Located { value: role, span } in rule.roles.iter().chain(&rule.except_roles) {
        let lacking = |known: &&BTreeSet<String>| role != PUBLIC && !known.contains(role);
        if let Some(listed) = settings.roles.as_ref().filter(lacking) {
            let message = format!("role `{role}` is not listed under `roles` in the configuration");
            let hint = suggest(role, listed.iter().map(String::as_str));
            notes.push(Note::new(Weight::Error, *span, message, hint));
        } else if let Some(held) = settings.held_roles.as_ref().filter(lacking) {
            let hint = nearest(role, held.iter().map(String::as_str)).map_or_else(
                || "the rule has no effect until a user has it".to_owned(),
                |near| format!("did you mean `{near}`?"),
            );
            notes.push(Note::new(
                Weight::Warning,
                *span,
                format!("nobody holds role `{role}`"),
                hint,
            ));
        }
    }
    notes
}

pub(super) fn dataset(dataset: &Dataset, notes: &mut Notes<'_>) {
    let mut warn = |origin: &Origin, span, message: String, hint: &str| {
        notes.add(origin, Note::new(Weight::Warning, span, message, hint));
    };
    let columns = || dataset.object.properties.iter().zip(&dataset.columns);
    for (property, column) in columns().filter(|(property, _)| property.awaits_review) {
        if dataset.grants.iter().any(|grant| !grant.written.names(property)) {
            let message =
                format!("`{}` is hidden from each grant that does not name it", column.name);
            let hint = "give it a `classification`, or remove its `suggestedClassification`";
            warn(&Origin::Contract, property.name.span, message, hint);
        }
    }
    for rule in checked_rules(dataset) {
        for (column_id, mask) in rule.masks() {
            let Some((property, column)) = columns().nth(column_id) else { continue };
            let name = &column.name;
            if mask.value == MaskChoice::Named(Mask::Sha256Global)
                && (column.physical.ty.is_integer() || is_guessable(property))
            {
                let message =
                    format!("`sha-256-global` on `{name}` can be undone by hashing likely values");
                let hint = "use `hmac-sha-256`, or `sha-256-query-local`";
                warn(&rule.written.origin, mask.span, message, hint);
            }
            let rivals = dataset.grants.iter().filter(|_| rule.written.is_grant);
            for shows in rivals.filter(|grant| *grant.treatment(column_id) == Treatment::Clear) {
                let Some(role) = shared_role(rule, shows) else { continue };
                let message = format!(
                    "grant `{}` leaves `{name}` clear for role `{role}`, for which `{}` masks it",
                    shows.written.label(),
                    rule.written.label()
                );
                let hint = "on rows that both admit, the clear value wins";
                warn(&shows.written.origin, shows.written.span, message, hint);
            }
        }
    }
}

/// Finds a company restriction that hashes a column which another rule has hashed already.
pub(super) fn hashed_twice(policy: &Policy, dataset: &Dataset, notes: &mut Notes<'_>) {
    let mut hashed = HashMap::<ColumnId, &Rule>::new();
    for rule in checked_rules(dataset) {
        for (column_id, mask) in rule.masks() {
            let Some(column) = dataset.columns.get(column_id) else { continue };
            let chosen = policy.mask_for(&mask.value, Family::of(&column.physical.ty));
            if !matches!(chosen, Ok(MaskChoice::Named(Mask::HmacSha256))) {
                continue;
            }
            let overlaps = |earlier: &&Rule| {
                earlier.written.roles.is_empty() || shared_role(earlier, rule).is_some()
            };
            if let Some(earlier) = hashed.insert(column_id, rule).filter(overlaps)
                && rule.is_the_companys()
                && !rule.written.is_grant
            {
                let message = format!(
                    "`{}` hashes `{}` too, and a key that is hashed twice joins no other",
                    earlier.written.label(),
                    column.name
                );
                let hint = "keep one of the two masks, or have the rules address different roles";
                notes.add(
                    &rule.written.origin,
                    Note::new(Weight::Warning, mask.span, message, hint),
                );
            }
        }
    }
}

fn is_guessable(property: &Property) -> bool {
    let labels =
        property.classifications.iter().chain(&property.tags).chain([&property.name.value]);
    let mut words = labels.flat_map(|label| label.split(|c: char| !c.is_alphabetic()));
    words.any(|word| GUESSABLE.contains(&word.to_lowercase().as_str()))
}

fn shared_role<'a>(masks: &'a Rule, shows: &Rule) -> Option<&'a String> {
    let mut roles = masks.written.roles.iter().map(|role| &role.value);
    roles.find(|role| shows.addresses(std::slice::from_ref(role)))
}
