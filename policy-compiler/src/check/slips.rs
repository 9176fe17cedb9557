//! Mistakes that compile, and would show data. Each keeps its dataset from being served.

use pactgate_contract::company::Labels;
use pactgate_contract::document::{Diagnostic, Findings, Located};
use pactgate_contract::odcs::{self, Origin};
use pactgate_contract::principal::Door;
use pactgate_sql::spelling::suggest;
use pactgate_sql::syntax::tested_in_session;

use super::derived::Doubt;
use super::notes::{Note, Notes, Weight};
use super::rules::checked_rules;
use super::unit;
use crate::policy::rule::{Mistake, Rule};
use crate::policy::{Dataset, Dialect, KeyChannel, Policy, Settings, Support};

pub(super) fn dataset(
    dataset: &Dataset,
    settings: &Settings,
    labels: &mut Labels<'_>,
    notes: &mut Notes<'_>,
) {
    for Rule { written, .. } in checked_rules(dataset) {
        for slip in unchecked_roles(written, settings) {
            notes.add(&written.origin, Note::of(Weight::Slip, &slip));
        }
    }
    if !dataset.contract.is_served() {
        return;
    }
    let mut mislabelled = Findings::new(&dataset.contract.source);
    labels.check(dataset.placed(), &mut mislabelled);
    // A slip can be just what keeps a company restriction off the dataset.
    let has_company = settings.company.rules().next().is_some();
    let dormant = dataset.contract.dormant.iter().filter(|_| has_company).cloned();
    let read = mislabelled.finish().into_iter().chain(dormant);
    let read = read.map(|Diagnostic { span, message, hint, .. }| Mistake { span, message, hint });
    for slip in read.chain(other_server(dataset, settings)).chain(key_table(dataset, settings)) {
        notes.add(&Origin::Contract, Note::of(Weight::Slip, &slip));
    }
}

/// Finds the roles of a restriction that the configuration does not list. One on a misspelled role
/// applies to nobody.
fn unchecked_roles(rule: &odcs::Rule, settings: &Settings) -> Vec<Mistake> {
    // Without attributes there is no configuration to go by.
    if settings.attributes.is_none() {
        return Vec::new();
    }
    let mut slips = Vec::new();
    for role @ Located { value: name, span } in rule.restricted_roles() {
        let (message, hint) = match &settings.roles {
            // An unlisted name under a rule's `roles` is reported with the other roles.
            Some(listed) if listed.contains(name) || rule.roles.contains(role) => continue,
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
        slips.push(Mistake { span: *span, message, hint });
    }
    slips
}

/// Finds each purpose and door that an expression looks for, and that no session can have.
pub(super) fn unknown_in_session(sql: Located<&str>, settings: &Settings) -> Vec<Mistake> {
    let doors = Vec::from(Door::ALL.map(Door::name));
    let purposes = settings.purposes.as_ref().map(|all| all.iter().map(String::as_str).collect());
    let mut mistakes = Vec::new();
    for (name, known, problem) in [
        ("door", Some(doors), "is not a door"),
        ("purpose", purposes, "is not under `purposes` in the configuration"),
    ] {
        let Some(known) = known else { continue };
        let tested = tested_in_session(sql.value, name).into_iter();
        mistakes.extend(tested.filter(|word| !known.contains(&word.as_str())).map(|word| {
            Mistake {
                span: sql.span,
                message: format!("`{word}` {problem}"),
                hint: suggest(&word, known.iter().copied()),
            }
        }));
    }
    mistakes
}

/// No entry under `servers` is this database's, and one puts the table elsewhere than the default.
fn other_server(dataset: &Dataset, settings: &Settings) -> Option<Mistake> {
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
        Some(Mistake {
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
fn key_table(dataset: &Dataset, settings: &Settings) -> Option<Mistake> {
    let Some(KeyChannel::Table(key)) = &settings.key_channel else { return None };
    let table = &dataset.table;
    let sources = table.sources.iter().map(|source| (&source.schema, &source.table));
    let mut read = sources.chain([(&table.schema, &table.name)]);
    read.any(|(schema, name)| {
        schema.eq_ignore_ascii_case(&key.schema) && name.eq_ignore_ascii_case(&key.name)
    })
    .then(|| Mistake {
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
