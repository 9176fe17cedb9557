//! The principal that a verified token describes.

use policy_compiler::Principal;
use policy_compiler::value::{Type, Value, Zone};
use serde_json::Value as Json;

use super::Verdict;
use crate::config::{Config, Oidc};

pub(super) fn principal(claims: &Json, oidc: &Oidc, config: &Config) -> Verdict<Principal> {
    let name = find(claims, &oidc.name_claim)
        .and_then(Json::as_str)
        .filter(|name| is_name(name))
        .ok_or_else(|| {
        format!("the claim `{}` is missing or is not a name", oidc.name_claim)
    })?;
    // Some providers send the flag as a string.
    let affirmed = |flag: &Json| flag.as_bool() == Some(true) || flag.as_str() == Some("true");
    if oidc.name_claim == "email" && !find(claims, "email_verified").is_none_or(affirmed) {
        return Err("the token's email address is not verified".to_owned());
    }
    let mut roles = Vec::new();
    if let Some(path) = &oidc.roles_claim {
        for role in find(claims, path).map(items).unwrap_or_default() {
            let role =
                role.as_str().ok_or_else(|| format!("the claim `{path}` is not of names"))?;
            let listed = config.roles.as_ref().is_none_or(|all| all.iter().any(|one| one == role));
            if listed && is_name(role) && role != "public" {
                roles.push(role);
            }
        }
    }
    roles.sort_unstable();
    roles.dedup();
    let mut principal = Principal::new(name, roles.as_slice());
    for (attribute, path) in &oidc.attribute_claims {
        let Some(claim) = find(claims, path) else { continue };
        let value = config.attributes.get(attribute).and_then(|ty| typed(claim, ty));
        let value = value
            .ok_or_else(|| format!("the claim `{path}` does not fit the type of `{attribute}`"))?;
        principal.attributes.insert(attribute.clone(), value);
    }
    Ok(principal)
}

/// A claim that may be one value or a list.
pub(super) fn items(claim: &Json) -> &[Json] {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control)
}

/// A dot leads into an object, unless it is part of a claim's name, as in a URL. Null is absent.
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
