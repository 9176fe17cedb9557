//! The principal that a verified token describes.

use std::collections::BTreeSet;

use pactgate_contract::principal::Principal;
use pactgate_sql::spelling::is_slip;
use pactgate_sql::value::{Type, Value, Zone};
use serde_json::Value as Json;

use super::error::TokenError;
use crate::config::{Config, Oidc};

/// Reads a principal from a token's claims. `restricted` are the roles that a restriction is on.
pub(super) fn principal(
    claims: &Json,
    oidc: &Oidc,
    config: &Config,
    restricted: &BTreeSet<String>,
) -> Result<Principal, TokenError> {
    let name = find(claims, &oidc.name_claim).and_then(Json::as_str).filter(|name| is_name(name));
    let name = name.ok_or_else(|| bad_claim(&oidc.name_claim, "is missing or is not a name"))?;
    if config.is_revoked(name) {
        return Err(TokenError::Revoked);
    }
    let is_verified = || {
        ["email_verified", "xms_edov"].iter().any(|flag| find(claims, flag).is_some_and(is_true))
    };
    let mut used = oidc.attribute_claims.values().chain([&oidc.name_claim]);
    if used.any(|claim| claim == "email") && find(claims, "email").is_some() && !is_verified() {
        return Err(TokenError::UnverifiedEmail);
    }
    check_required(claims, oidc)?;
    check_whole(claims, oidc)?;
    let roles = oidc
        .roles_claim
        .as_ref()
        .map(|path| roles(claims, path, config, restricted))
        .transpose()?;
    let mut principal = Principal::new(name, &roles.unwrap_or_default());
    for (attribute, path) in &oidc.attribute_claims {
        let Some(claim) = find(claims, path) else { continue };
        let value = config.attributes.get(attribute).and_then(|ty| typed(claim, ty));
        let value = value.ok_or_else(|| TokenError::ClaimType {
            path: path.clone(),
            attribute: attribute.clone(),
        })?;
        principal.attributes.insert(attribute.clone(), value);
    }
    Ok(principal)
}

/// The purposes that a token's claims list, declared or not.
pub(super) fn purposes<'a>(claims: &'a Json, oidc: &Oidc) -> Vec<&'a str> {
    let claim = oidc.purposes_claim.as_ref().and_then(|path| find(claims, path));
    claim.map(items).unwrap_or_default().iter().filter_map(Json::as_str).collect()
}

fn bad_claim(path: &str, fault: &'static str) -> TokenError {
    TokenError::Claim { path: path.to_owned(), fault }
}

/// Whether a flag is set. Some providers send it as a string.
fn is_true(flag: &Json) -> bool {
    flag.as_bool().unwrap_or_else(|| {
        flag.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true") || text == "1")
    })
}

fn check_required(claims: &Json, oidc: &Oidc) -> Result<(), TokenError> {
    for (path, allowed) in &oidc.require_claims {
        let written =
            |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if !find(claims, path)
            .map(items)
            .unwrap_or_default()
            .iter()
            .any(|value| allowed.contains(&written(value)))
        {
            return Err(bad_claim(path, "is not as `require_claims` has it"));
        }
    }
    Ok(())
}

/// Refuses a token whose provider left out an over-long claim, which would read as having no roles.
fn check_whole(claims: &Json, oidc: &Oidc) -> Result<(), TokenError> {
    for path in oidc.roles_claim.iter().chain(oidc.attribute_claims.values()) {
        let is_elsewhere =
            claims.get("_claim_names").is_some_and(|names| find(names, path).is_some());
        if is_elsewhere || path == "groups" && claims.get("hasgroups").is_some_and(is_true) {
            return Err(TokenError::ClaimLeftOut(path.clone()));
        }
    }
    Ok(())
}

fn roles<'a>(
    claims: &'a Json,
    path: &str,
    config: &Config,
    restricted: &BTreeSet<String>,
) -> Result<Vec<&'a str>, TokenError> {
    let written = find(claims, path).map(items).unwrap_or_default().iter().map(Json::as_str);
    let written: BTreeSet<&str> =
        written.collect::<Option<_>>().ok_or_else(|| bad_claim(path, "is not of names"))?;
    let is_listed =
        |role: &&str| config.roles.as_ref().is_none_or(|all| all.iter().any(|one| one == role));
    let (listed, unlisted): (Vec<&str>, Vec<&str>) = written.iter().copied().partition(is_listed);
    // Dropping such a role would lift its restriction.
    for meant in restricted.iter().filter(|role| !written.contains(role.as_str())) {
        if unlisted.iter().any(|role| resembles(role, meant)) {
            return Err(TokenError::LookalikeRole(meant.clone()));
        }
    }
    Ok(listed.into_iter().filter(|role| is_name(role) && *role != "public").collect())
}

/// Whether `role` is `meant` in another case, mistyped, or inside a path, an address or a
/// directory's name.
fn resembles(role: &str, meant: &str) -> bool {
    let letters = |text: &str| {
        text.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let meant = letters(meant);
    let mut forms =
        role.split(['/', '\\', ':', ',', ';', '=', '@', ' ']).chain([role]).map(letters);
    forms.any(|form| is_slip(&form, &meant) || form.strip_prefix("role") == Some(&meant))
}

/// A claim that may be one value or a list.
pub(super) fn items(claim: &Json) -> &[Json] {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control)
}

/// The claim at a path, unless it is null. A dot leads into an object, unless it is part of a
/// claim's name, as in a URL.
fn find<'a>(claims: &'a Json, path: &str) -> Option<&'a Json> {
    let nested =
        |(dot, _): (usize, &str)| find(claims.get(path.get(..dot)?)?, path.get(dot + 1..)?);
    let found = claims.get(path).or_else(|| path.match_indices('.').find_map(nested));
    found.filter(|claim| !claim.is_null())
}

fn typed(claim: &Json, ty: &Type) -> Option<Value> {
    let Some(element) = ty.element() else { return scalar(claim, ty) };
    let values: Option<Vec<_>> = items(claim).iter().map(|item| scalar(item, element)).collect();
    values.map(Value::Array)
}

fn scalar(claim: &Json, ty: &Type) -> Option<Value> {
    match claim {
        Json::String(text) if !text.contains('\0') => Value::parse(text, ty, Zone::UTC).ok(),
        Json::Number(number) if ty.is_number() => {
            Value::parse(&number.to_string(), ty, Zone::UTC).ok()
        }
        Json::Bool(flag) if *ty == Type::Bool => Some(Value::Bool(*flag)),
        _ => None,
    }
}
