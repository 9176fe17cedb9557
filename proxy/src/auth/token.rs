//! Deciding whether a JSON Web Token is genuine, current and meant for this server.

use std::time::{Duration, SystemTime};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::Algorithm;
use serde_json::Value as Json;

use super::jwks::KeyCache;
use super::{Proof, Verdict, claims};
use crate::config::{Config, Oidc};

pub(super) struct Token<'a> {
    header: Json,
    payload: &'a str,
    /// The header and the payload, as they were signed.
    message: &'a str,
    signature: &'a str,
}

impl<'a> Token<'a> {
    /// `None` unless it has three parts, of which the first names an algorithm.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (message, signature) = text.rsplit_once('.')?;
        let (header, payload) = message.split_once('.')?;
        let header = decode(header).filter(|header| header.get("alg").is_some())?;
        Some(Self { header, payload, message, signature })
    }

    pub async fn prove(&self, cache: &KeyCache, oidc: &Oidc, config: &Config) -> Verdict<Proof> {
        let text = |name: &str| self.header.get(name).and_then(Json::as_str);
        let algorithm: Algorithm = text("alg")
            .and_then(|name| name.parse().ok())
            .ok_or("the token's algorithm is not supported")?;
        if self.header.get("crit").is_some() {
            return Err("the token needs an extension (`crit`)".to_owned());
        }
        let id = text("kid");
        let keys = cache.keys(oidc, id).await.ok_or("the provider's keys are unavailable")?;
        if !keys.iter().any(|key| key.answers_to(id)) {
            return Err("no usable key has the token's `kid`".to_owned());
        }
        let mut named = keys.iter().filter(|key| key.answers_to(id));
        if !named.any(|key| key.signed(self.message, self.signature, algorithm)) {
            return Err("the token's signature or algorithm does not fit the key".to_owned());
        }
        let payload = decode(self.payload).ok_or("the token's claims are not JSON")?;
        let expires = valid_until(&payload, oidc, SystemTime::now())?;
        Ok(Proof::Token { principal: claims::principal(&payload, oidc, config)?, expires })
    }
}

fn decode(part: &str) -> Option<Json> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

fn valid_until(claims: &Json, oidc: &Oidc, now: SystemTime) -> Result<SystemTime, &'static str> {
    if claims.get("iss").and_then(Json::as_str) != Some(oidc.issuer.as_str()) {
        return Err("the token is from another issuer");
    }
    let audiences = claims.get("aud").map(claims::items).unwrap_or_default();
    if !audiences.iter().any(|audience| audience.as_str() == Some(oidc.audience.as_str())) {
        return Err("the token is for another audience");
    }
    if claims.get("nbf").is_some_and(|start| time(start).is_none_or(|start| start > now)) {
        return Err("the token is not valid yet");
    }
    let expires = claims.get("exp").and_then(time).ok_or("the token has no valid `exp`")?;
    if expires > now { Ok(expires) } else { Err("the token has expired") }
}

fn time(seconds: &Json) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds.as_f64()?).ok()?)
}
