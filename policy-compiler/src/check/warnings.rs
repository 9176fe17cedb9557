//! Policies that compile, and probably do not do what their author wants.

use pactgate_contract::document::{Findings, Located};
use pactgate_contract::odcs::{Contract, MaskChoice, Property};
use pactgate_sql::functions::Mask;
use pactgate_sql::spelling::{nearest, suggest};

use crate::policy::rule::{PUBLIC, Rule, Treatment};
use crate::policy::{Dataset, Settings};

/// Words in a column's name or labels that suggest few enough values to try them all.
const GUESSABLE: [&str; 14] = [
    "birth", "card", "dob", "email", "gender", "ip", "mobile", "name", "passport", "phone", "pii",
    "postcode", "ssn", "zip",
];

pub(super) fn roles(contract: &Contract, settings: &Settings, findings: &mut Findings) {
    for Located { value: role, span } in
        contract.rules().flat_map(|rule| rule.roles.iter().chain(&rule.except_roles))
    {
        let lacking =
            |known: &&std::collections::BTreeSet<String>| role != PUBLIC && !known.contains(role);
        if let Some(listed) = settings.roles.as_ref().filter(lacking) {
            let message = format!("role `{role}` is not listed under `roles` in the configuration");
            findings.error(*span, message, suggest(role, listed.iter().map(String::as_str)));
        } else if let Some(held) = settings.held_roles.as_ref().filter(lacking) {
            findings.warning(
                *span,
                format!("nobody holds role `{role}`"),
                nearest(role, held.iter().map(String::as_str)).map_or_else(
                    || "the rule has no effect until a user has it".to_owned(),
                    |near| format!("did you mean `{near}`?"),
                ),
            );
        }
    }
}

pub(super) fn dataset(dataset: &Dataset, findings: &mut Findings) {
    for (column_id, (property, column)) in
        dataset.object.properties.iter().zip(&dataset.columns).enumerate()
    {
        let name = &column.name;
        if property.awaits_review
            && dataset.grants.iter().any(|grant| !grant.written.names(property))
        {
            let message = format!("`{name}` is hidden from each grant that does not name it");
            let hint = "give it a `classification`, or remove its `suggestedClassification`";
            findings.warning(property.name.span, message, hint);
        }
        for rule in dataset.rules() {
            if let Treatment::Masked(Located { value: mask, span }) = rule.treatment(column_id)
                && *mask == MaskChoice::Named(Mask::Sha256Global)
                && (column.physical.ty.is_integer() || is_guessable(property))
            {
                let message =
                    format!("`sha-256-global` on `{name}` can be undone by hashing likely values");
                findings.warning(*span, message, "use `hmac-sha-256`, or `sha-256-query-local`");
            }
        }
        let masking = dataset
            .grants
            .iter()
            .filter(|grant| matches!(grant.treatment(column_id), Treatment::Masked(_)));
        for masks in masking {
            for shows in dataset
                .grants
                .iter()
                .filter(|grant| *grant.treatment(column_id) == Treatment::Clear)
            {
                if let Some(role) = shared_role(masks, shows) {
                    let (shower, masker) = (&shows.written.name, &masks.written.name);
                    let message = format!(
                        "grant `{shower}` leaves `{name}` clear for role `{role}`, for which \
                         `{masker}` masks it"
                    );
                    findings.warning(
                        shows.written.span,
                        message,
                        "on rows that both admit, the clear value wins",
                    );
                }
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
