//! The keys under `oidc`.

use std::collections::BTreeMap;
use std::path::Path;

use pactgate_contract::document::{Field, Findings};
use url::{Host, Url};

use super::users::{Declared, is_declared};
use super::values::{names, path};
use super::{Jwks, Oidc};

const KEYS: [&str; 9] = [
    "issuer",
    "audience",
    "jwks",
    "ca",
    "name_claim",
    "roles_claim",
    "purposes_claim",
    "attribute_claims",
    "require_claims",
];

pub(super) fn read(
    all: Field<'_>,
    declared: &Declared,
    folder: &Path,
    found: &mut Findings,
) -> Option<Oidc> {
    let fields = all.fields_in_any_case(&KEYS, found)?;
    let [issuer, audience] = [("issuer", "https://id.example.com"), ("audience", "pactgate")]
        .map(|(key, example)| text(fields.require(key, example, found)?, found));
    let [name_claim, roles_claim, purposes_claim] =
        ["name_claim", "roles_claim", "purposes_claim"].map(|key| text(fields.get(key)?, found));
    let jwks = match fields.get("jwks") {
        Some(field) => jwks(field, folder, found),
        None => fields
            .get("issuer")
            .zip(issuer.as_deref())
            .and_then(|(field, issuer)| discovery(field, issuer, found)),
    };
    let required = fields
        .get("require_claims")
        .map(|field| field.filled(found).entries(found))
        .unwrap_or_default();
    let require_claims = required
        .into_iter()
        .map(|field| (field.key.to_owned(), names(field.filled(found), found)))
        .collect();
    let ca = fields.get("ca").and_then(|field| path(field, folder, found));
    let mut attribute_claims = BTreeMap::new();
    for field in
        fields.get("attribute_claims").map(|field| field.entries(found)).unwrap_or_default()
    {
        if is_declared(field, declared, found) {
            attribute_claims.extend(text(field, found).map(|claim| (field.key.to_owned(), claim)));
        }
    }
    Some(Oidc {
        issuer: issuer?,
        audience: audience?,
        jwks: jwks?,
        ca,
        name_claim: name_claim.unwrap_or_else(|| "sub".to_owned()),
        roles_claim,
        purposes_claim,
        attribute_claims,
        require_claims,
        released_keys: None,
    })
}

fn text(field: Field<'_>, found: &mut Findings) -> Option<String> {
    field.text(found).map(|text| text.value.trim().to_owned())
}

fn jwks(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<Jwks> {
    let written = text(field, found)?;
    if !written.contains("://") {
        return Some(Jwks::File(folder.join(written)));
    }
    let url = Url::parse(&written).ok().filter(is_trusted_url);
    if url.is_none() {
        let hint = "give an `https` URL or a file; `http` is only for loopback";
        found.error(field.node.span, "`jwks` is not a URL that keys can be trusted from", hint);
    }
    url.map(|url| Jwks::Url(url.into()))
}

fn discovery(field: Field<'_>, issuer: &str, found: &mut Findings) -> Option<Jwks> {
    let metadata = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let url = Url::parse(&metadata).ok().filter(is_trusted_url);
    if url.is_none() {
        let hint = "add `jwks`, with a file or an `https` URL";
        found.error(
            field.node.span,
            "`issuer` is not an `https` URL, so its keys cannot be discovered",
            hint,
        );
    }
    url.map(|url| Jwks::Discovered(url.into()))
}

/// Whether keys may be fetched from a URL. Whoever can change them on the way can log in as anyone.
pub fn is_trusted_url(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    })
}
