//! What the configuration tells the compiler.

use std::collections::BTreeSet;

use pactgate_contract::company::Company;
use policy_compiler::Settings;

use super::contracts::Candidates;
use super::release::Release;
use crate::config::{Config, Database};

/// The settings of one database, less what only its engine can say.
pub(super) fn of(name: &str, database: &Database, config: &Config, company: &Company) -> Settings {
    let mut settings = Settings::new(name);
    settings.schema.clone_from(&database.schema);
    settings.catalog.clone_from(&database.catalog);
    settings.pin.clone_from(&database.pin);
    settings.tagged.clone_from(&database.tagged);
    settings.accept_review = database.accept_review.iter().cloned().collect();
    settings.server.clone_from(&database.server);
    settings.attributes = Some(config.attributes.clone());
    settings.roles = config.roles.as_ref().map(|roles| roles.iter().cloned().collect());
    settings.held_roles =
        Some(config.users.values().flat_map(|user| user.roles.iter().cloned()).collect());
    settings.purposes = Some(config.purposes.iter().cloned().collect());
    settings.company = company.clone();
    settings.mask_key = config.mask_key.as_ref().map(|key| key.expose().as_bytes().to_vec());
    settings
}

/// Lets a release's rules name what the configuration has dropped since: a purpose, which nobody
/// can then declare, or a role that no restriction is on.
pub(super) fn allow_released(settings: &mut Settings, release: &Release, candidates: &Candidates) {
    settings.purposes = Some(release.offline.purposes.iter().cloned().collect());
    if let Some(listed) = &mut settings.roles {
        listed.extend(harmless_roles(candidates, &release.offline.company));
    }
}

fn harmless_roles(candidates: &Candidates, company: &Company) -> BTreeSet<String> {
    let rules = || {
        let contracts = candidates.values().flat_map(|candidate| &candidate.contract);
        contracts.flat_map(|contract| contract.rules()).chain(company.rules().map(|rule| &**rule))
    };
    let restricted: BTreeSet<&String> =
        rules().flat_map(|rule| rule.restricted_roles()).map(|role| &role.value).collect();
    let named = rules().flat_map(|rule| rule.roles.iter().chain(&rule.except_roles));
    named.map(|role| &role.value).filter(|role| !restricted.contains(role)).cloned().collect()
}
