//! Who may call: a configured user by Basic, or the bearer of a token, and never a foreign web
//! page.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use pactgate_sql::error::{SqlError, SqlState};

use super::ask::{Caller, arrival};
use super::resource;
use crate::gateway::Gateway;

/// Whether a page is on the client's own machine. Matching `Host` would let in a rebound name.
fn is_local(origin: &str) -> bool {
    let host = url::Url::parse(origin)
        .ok()
        .and_then(|page| Some(page.host_str()?.trim_matches(['[', ']']).to_owned()));
    host.is_some_and(|host| {
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// A user's name, unless it is a token, and the secret.
fn credentials(request: &Request) -> Option<(Option<String>, String)> {
    let (scheme, rest) =
        request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some((None, rest.trim().to_owned()));
    }
    let pair = BASE64_STANDARD
        .decode(rest.trim())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (user, password) = std::str::from_utf8(&pair).ok()?.split_once(':')?;
    Some((Some(user.to_owned()), password.to_owned()))
}

pub(super) async fn admit(
    State(gateway): State<Arc<Gateway>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    if !request
        .headers()
        .get_all(header::ORIGIN)
        .iter()
        .all(|origin| origin.to_str().is_ok_and(is_local))
    {
        return (StatusCode::FORBIDDEN, "this origin may not call\n").into_response();
    }
    if gateway.is_draining() {
        return (StatusCode::SERVICE_UNAVAILABLE, "draining\n").into_response();
    }
    let origin =
        resource::origin(&gateway, request.headers()).filter(|_| gateway.config().oidc.is_some());
    let basic = "Basic realm=\"pactgate\", charset=\"UTF-8\"";
    // Some clients read only the first challenge.
    let challenges = match origin {
        Some(origin) => format!("Bearer resource_metadata=\"{origin}{}\", {basic}", resource::PATH),
        None => format!("{basic}, Bearer"),
    };
    let challenge = [(header::WWW_AUTHENTICATE, challenges)];
    let refusal = (StatusCode::UNAUTHORIZED, challenge, "authentication failed\n");
    let Some((user, secret)) = credentials(&request) else { return refusal.into_response() };
    let Some(identity) = gateway.check_secret(user.as_deref(), &secret, peer.ip()).await else {
        // This only records the refusal.
        let failed = SqlError::new(SqlState::INVALID_PASSWORD, "authentication failed");
        let arrival = arrival(peer, user.as_deref().unwrap_or_default(), "", None);
        let _ = super::ask::span(peer).in_scope(|| gateway.connect(&arrival, Err(failed)));
        return refusal.into_response();
    };
    request.extensions_mut().insert(Caller { gateway, peer, identity, purpose: None });
    next.run(request).await
}
