//! Deciding whether a JSON Web Token is genuine, current and meant for this server.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::Algorithm;
use pactgate_contract::principal::Principal;
use serde_json::Value as Json;

use super::error::TokenError;
use super::jwks::KeyCache;
use super::{Directory, Identity, Proof, claims};
use crate::config::Oidc;

/// How far the provider's clock may be from this one.
const SKEW: Duration = Duration::from_secs(60);

/// A token that was genuine and current when it was shown.
pub(crate) struct Verified {
    claims: Json,
    provider: Oidc,
    /// The fingerprint of the key that signed it.
    pub(super) key: String,
    pub expires: SystemTime,
}

impl Verified {
    /// The principal that it describes. This is worked out under each generation, since a later one
    /// may restrict a role that an earlier one dropped.
    pub(super) fn principal(&self, directory: Directory<'_>) -> Result<Principal, TokenError> {
        if directory.config.oidc.as_ref() != Some(&self.provider) {
            return Err(TokenError::ProviderChanged);
        }
        claims::principal(
            &self.claims,
            &self.provider,
            directory.config,
            directory.restricted_roles,
        )
    }

    /// The purposes that it lists, declared or not.
    pub(super) fn purposes(&self) -> Vec<&str> {
        claims::purposes(&self.claims, &self.provider)
    }
}

/// A token as a client sent it, not yet verified.
pub(super) struct Jwt<'a> {
    header: Json,
    payload: &'a str,
    /// The header and the payload, as they were signed.
    message: &'a str,
    signature: &'a str,
}

impl<'a> Jwt<'a> {
    /// `None` unless it has three parts, of which the first names an algorithm.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (message, signature) = text.rsplit_once('.')?;
        let (header, payload) = message.split_once('.')?;
        let header = decode(header).filter(|header| header.get("alg").is_some())?;
        Some(Self { header, payload, message, signature })
    }

    pub async fn prove(
        &self,
        cache: &KeyCache,
        oidc: &Oidc,
        directory: Directory<'_>,
    ) -> Result<Identity, TokenError> {
        let text = |name: &str| self.header.get(name).and_then(Json::as_str);
        let algorithm: Algorithm =
            text("alg").and_then(|name| name.parse().ok()).ok_or(TokenError::Algorithm)?;
        if self.header.get("crit").is_some() {
            return Err(TokenError::Extension);
        }
        let id = text("kid");
        let keys = cache.keys(oidc, id).await.ok_or(TokenError::NoKeys)?;
        if !keys.iter().any(|key| key.answers_to(id)) {
            return Err(TokenError::UnknownKey);
        }
        let mut named = keys.iter().filter(|key| key.answers_to(id));
        let key = named.find(|key| key.signed(self.message, self.signature, algorithm));
        let key = key.ok_or(TokenError::Signature)?.fingerprint.clone();
        let claims = decode(self.payload).ok_or(TokenError::MalformedClaims)?;
        // A logout token has the same issuer, audience and subject, and is sent to other parties.
        let kind = text("typ").unwrap_or_default().to_ascii_lowercase();
        if claims.get("events").is_some_and(Json::is_object)
            || kind.contains("logout")
            || kind.contains("secevent")
        {
            let reason = "reports an event, such as a logout, and is not for logging in";
            return Err(TokenError::Inapplicable(reason));
        }
        let expires = valid_until(&claims, oidc, SystemTime::now())?;
        let verified = Verified { claims, provider: oidc.clone(), key, expires };
        Ok(Identity {
            login: verified.principal(directory)?.name,
            proof: Proof::Token(Arc::new(verified)),
        })
    }
}

fn decode(part: &str) -> Option<Json> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

fn valid_until(claims: &Json, oidc: &Oidc, now: SystemTime) -> Result<SystemTime, TokenError> {
    if claims.get("iss").and_then(Json::as_str) != Some(oidc.issuer.as_str()) {
        return Err(TokenError::Inapplicable("is from another issuer"));
    }
    // Cognito's access tokens have no `aud`.
    let audiences =
        claims.get("aud").or(claims.get("client_id")).map(claims::items).unwrap_or_default();
    if !audiences.iter().any(|audience| audience.as_str() == Some(oidc.audience.as_str())) {
        return Err(TokenError::Inapplicable("is for another audience"));
    }
    if claims.get("nbf").is_some_and(|start| time(start).is_none_or(|start| start > now + SKEW)) {
        return Err(TokenError::Inapplicable("is not valid yet"));
    }
    let expires =
        claims.get("exp").and_then(time).ok_or(TokenError::Inapplicable("has no valid `exp`"))?;
    // A session gets the leeway only if its token needed that to log in.
    let mut ends = [Some(expires), expires.checked_add(SKEW)].into_iter().flatten();
    ends.find(|end| *end > now).ok_or(TokenError::Inapplicable("has expired"))
}

fn time(seconds: &Json) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds.as_f64()?).ok()?)
}
