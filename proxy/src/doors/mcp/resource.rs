//! Tells a client where to get a token, as RFC 9728 has it.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};

use crate::gateway::Gateway;

pub(super) const PATH: &str = "/.well-known/oauth-protected-resource";

/// This server as the client has addressed it, which may be through a load balancer.
pub(super) fn origin(gateway: &Gateway, headers: &HeaderMap) -> Option<String> {
    let host = Authority::try_from(headers.get(header::HOST)?.as_bytes())
        .ok()
        .filter(|host| !host.as_str().contains('@'))?;
    let is_secure = gateway.tls.load().is_some()
        || headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    Some(format!("{}://{host}", if is_secure { "https" } else { "http" }))
}

pub(super) async fn metadata(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    let config = gateway.config();
    let oidc = config.oidc.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    let origin = origin(&gateway, &headers).ok_or(StatusCode::BAD_REQUEST)?;
    Ok(Json(json!({
        "resource": format!("{origin}/mcp"),
        "authorization_servers": [oidc.issuer],
        "bearer_methods_supported": ["header"],
    })))
}
