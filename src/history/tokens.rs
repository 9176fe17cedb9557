//! The users who have logged in by token. No file lists them, so only the log knows of them.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use pactgate_contract::principal::Principal;
use pactgate_proxy::audit::files;
use pactgate_proxy::config::Config;
use pactgate_sql::value::{Value, Zone};
use serde_json::Value as Json;

use super::error::HistoryError;
use super::json::{list, text};
use super::past::{each_record, time_of};

/// A token's user, as of their last login.
#[derive(Clone, Debug)]
pub struct TokenPrincipal {
    pub principal: Principal,
    /// The purposes that the token had, and that are still declared.
    pub purposes: Vec<String>,
    pub last_seen: DateTime<Utc>,
}

/// Each user who has logged in by token and is not revoked, in the order of their names.
pub fn token_principals(config: &Config) -> Result<Vec<TokenPrincipal>, HistoryError> {
    if matches!(files::folder(config).try_exists(), Ok(false)) {
        return Ok(Vec::new());
    }
    let mut latest = BTreeMap::<String, TokenPrincipal>::new();
    each_record(config, "login", |_, record| {
        let Some(user) = admitted(record, config) else { return };
        // Another replica's log may have had a later login.
        if latest.get(&user.principal.name).is_none_or(|known| known.last_seen <= user.last_seen) {
            latest.insert(user.principal.name.clone(), user);
        }
    })?;
    Ok(latest.into_values().collect())
}

/// The user of a `login` record, if a token admitted them.
fn admitted(record: &Json, config: &Config) -> Option<TokenPrincipal> {
    if text(record, "method")? != "token" || text(record, "decision")? != "allowed" {
        return None;
    }
    let name = record.get("login")?.as_str().filter(|name| !config.is_revoked(name))?;
    let [roles, held] = ["roles", "purposes"]
        .map(|key| Vec::from_iter(list(record, key).iter().filter_map(Json::as_str)));
    let mut principal = Principal::new(name, &roles);
    // A value that no longer fits its attribute's type is NULL.
    for (attribute, ty) in &config.attributes {
        let written = record.get("attributes").and_then(|all| all.get(attribute)?.as_str());
        let value = written.and_then(|written| Value::parse(written, ty, Zone::UTC).ok());
        principal.attributes.extend(value.map(|value| (attribute.clone(), value)));
    }
    let purposes = config.purposes.iter().filter(|purpose| held.contains(&purpose.as_str()));
    Some(TokenPrincipal {
        principal,
        purposes: purposes.cloned().collect(),
        last_seen: time_of(record)?,
    })
}
