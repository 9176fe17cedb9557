//! Mistakes that compile, and would show data. Each keeps its dataset from being served.

use pactgate_contract::document::Span;
use pactgate_contract::odcs::Selector;
use pactgate_sql::spelling::suggest;

use super::derived::Doubt;
use super::unit;
use crate::policy::rule::Treatment;
use crate::policy::{Dataset, Dialect, KeyChannel, Policy, Settings, Support};

pub(super) struct Slip {
    pub span: Span,
    pub message: String,
    /// The edit that mends it.
    pub hint: String,
}

pub(super) fn of(dataset: &Dataset, settings: &Settings) -> Vec<Slip> {
    let mut slips = unchecked_roles(dataset, settings);
    slips.extend(unreached_columns(dataset));
    if dataset.contract.is_served() {
        slips.extend(other_server(dataset, settings));
        slips.extend(key_table(dataset, settings));
    }
    slips
}

/// Finds restrictions on roles that the configuration does not list. One on a misspelled role
/// applies to nobody.
fn unchecked_roles(dataset: &Dataset, settings: &Settings) -> Vec<Slip> {
    // Without attributes there is no configuration to go by.
    if settings.attributes.is_none() {
        return Vec::new();
    }
    let mut slips = Vec::new();
    let rules = dataset.restrictions.iter().map(|rule| &rule.written);
    for (rule, role) in
        rules.flat_map(|rule| rule.restricted_roles().into_iter().map(move |role| (rule, role)))
    {
        let name = &role.value;
        let span = role.span;
        let (message, hint) = match &settings.roles {
            // An unlisted name under a rule's `roles` is an error of the whole contract.
            Some(listed) if listed.contains(name) || rule.roles.contains(&role) => continue,
            Some(listed) => (
                format!(
                    "a restriction is on role `{name}`, which is not under `roles` in the \
                     configuration"
                ),
                suggest(name, listed.iter().map(String::as_str)),
            ),
            None => (
                format!(
                    "a restriction is on role `{name}`, and the configuration has no `roles` to \
                     check that by"
                ),
                format!("list every role in the configuration: `roles: [{name}, ...]`"),
            ),
        };
        slips.push(Slip { span, message, hint });
    }
    slips
}

/// A rule masks or hides the object's classification, and leaves a column without a label clear.
fn unreached_columns(dataset: &Dataset) -> Option<Slip> {
    let label = dataset.object.classification.as_ref()?;
    let selector = Selector::Classification(label.value.clone());
    let covering: Vec<_> = dataset
        .rules()
        .filter(|rule| {
            let masked = rule.written.masks.iter().map(|(selector, _)| selector);
            masked.chain(&rule.written.hide).any(|written| written.value == selector)
        })
        .collect();
    let (_, property) =
        dataset.object.properties.iter().enumerate().find(|(column_id, property)| {
            property.classifications.is_empty()
                && covering.iter().any(|rule| *rule.treatment(*column_id) == Treatment::Clear)
        })?;
    Some(Slip {
        span: label.span,
        message: format!(
            "the object's classification does not reach `{}`, so `{selector}` leaves it clear",
            property.name.value
        ),
        hint: "give each column its own `classification`, or remove the object's".to_owned(),
    })
}

/// No entry under `servers` is this database's, and one puts the table elsewhere than the default.
fn other_server(dataset: &Dataset, settings: &Settings) -> Option<Slip> {
    let servers = dataset.contract.servers();
    // The embedded engine finds a table by its name alone.
    if matches!(settings.dialect, None | Some(Dialect::Embedded))
        || servers.iter().any(|server| server.name.value == settings.server)
    {
        return None;
    }
    servers.iter().find_map(|server| {
        let differs = |written: &Option<String>, default: Option<&String>| {
            let (written, default) = written.as_ref().zip(default)?;
            (!written.eq_ignore_ascii_case(default))
                .then(|| format!("`{written}`, not `{default}`"))
        };
        let location = differs(&server.schema, Some(&settings.schema))
            .or_else(|| differs(&server.catalog, settings.catalog.as_ref()))?;
        let (entry, wanted) = (&server.name.value, &settings.server);
        Some(Slip {
            span: server.name.span,
            message: format!(
                "the server `{entry}` has its table in {location}, and no server is named \
                 `{wanted}`"
            ),
            hint: format!(
                "give the database `server: {entry}`, or add an entry with `server: {wanted}`"
            ),
        })
    })
}

/// Finds a dataset that reads the `key_table`. With its secret, whoever reads the engine's logs
/// could work out the mask key.
fn key_table(dataset: &Dataset, settings: &Settings) -> Option<Slip> {
    let Some(KeyChannel::Table(key)) = &settings.key_channel else { return None };
    let table = &dataset.table;
    let sources = table.sources.iter().map(|source| (&source.schema, &source.table));
    let mut read = sources.chain([(&table.schema, &table.name)]);
    read.any(|(schema, name)| {
        schema.eq_ignore_ascii_case(&key.schema) && name.eq_ignore_ascii_case(&key.name)
    })
    .then(|| Slip {
        span: dataset.object.name.span,
        message: "it reads the database's `key_table`".to_owned(),
        hint: "remove this contract".to_owned(),
    })
}

/// The datasets that a copy still serves, though their contract was retired at that version or
/// later.
pub(super) fn outlived_copies(policy: &Policy) -> impl Iterator<Item = Doubt<'_>> {
    let numbers = |dataset: &Dataset| -> Vec<Option<u64>> {
        dataset
            .contract
            .version()
            .unwrap_or_default()
            .split('.')
            .map(|part| part.parse().ok())
            .collect()
    };
    let retired =
        unit::all_datasets(policy).filter(|dataset| dataset.contract.has_status("retired"));
    retired.filter_map(move |retired| {
        let dataset = policy.dataset(&retired.schema, &retired.name)?;
        let is_copy =
            dataset.contract.id() == retired.contract.id() && numbers(dataset) <= numbers(retired);
        is_copy.then(|| Doubt {
            dataset,
            support: Support::Unsupported,
            reason: format!("{} has retired this contract", retired.contract.file()),
            hint: "remove this copy, or give it a later `version`".to_owned(),
        })
    })
}
