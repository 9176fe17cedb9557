//! Health checks, metrics and MCP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::serve::ListenerExt;
use pactgate_engines::net::wire::Socket;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::gateway::Gateway;
use crate::metrics::METRICS;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HANDSHAKES: usize = 100;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn serve(listener: TcpListener, gateway: Arc<Gateway>) {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(Arc::clone(&gateway))
        .merge(crate::doors::mcp::routes(Arc::clone(&gateway)))
        .into_make_service_with_connect_info::<SocketAddr>();
    let _ = axum::serve(
        Listener { listener, gateway, handshakes: JoinSet::new() }.tap_io(|_| ()),
        routes,
    )
    .await;
}

async fn readiness(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    let reason = match () {
        () if gateway.is_draining() => "draining\n",
        () if !gateway.is_audit_healthy() => "the audit log cannot be written\n",
        () if gateway.generation().databases.is_empty() => "no database is served\n",
        () => return (StatusCode::OK, "ready\n"),
    };
    (StatusCode::SERVICE_UNAVAILABLE, reason)
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> Result<impl IntoResponse, StatusCode> {
    let generation = gateway.generation();
    let text = METRICS.render(
        &generation.database_states(),
        generation.config.withheld.users.len(),
        gateway.is_audit_healthy(),
    );
    Ok((
        [(header::CONTENT_TYPE, OPEN_METRICS)],
        text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?,
    ))
}

/// Shakes hands on the side, so that one slow client does not hold up the others.
struct Listener {
    listener: TcpListener,
    gateway: Arc<Gateway>,
    handshakes: JoinSet<Option<(Box<dyn Socket>, SocketAddr)>>,
}

impl axum::serve::Listener for Listener {
    type Io = Box<dyn Socket>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let has_room = self.handshakes.len() < MAX_HANDSHAKES;
            let (socket, peer) = tokio::select! {
                Some(done) = self.handshakes.join_next() => match done {
                    Ok(Some(secured)) => return secured,
                    _ => continue,
                },
                accepted = super::accept(&self.listener), if has_room => accepted,
            };
            let Some(tls) = self.gateway.tls.load_full() else { return (Box::new(socket), peer) };
            self.handshakes.spawn(async move {
                let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.http.accept(socket));
                let socket = handshake.await.ok()?.ok()?;
                Some((Box::new(socket) as Box<dyn Socket>, peer))
            });
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
