//! Listens for clients, carries changes of policy to the sessions that are open, and drains them.
//!
//! `http` serves health checks, metrics and MCP, `drift` checks the engines on a timer, and
//! `loopback` is a proxy for one command's own use.

mod drift;
mod http;
mod loopback;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::doors::postgres;
use crate::gateway::{Gateway, OpenError};
use crate::policy::{self, Generation, Loader};
pub use loopback::LoopbackProxy;

/// How long to wait after `accept` fails, which is usually for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The queue of unaccepted connections. It has room for a whole pool that starts at once.
const BACKLOG: u32 = 4096;

/// So many connections past the limit are still heard, to be told why or to cancel a query.
const SPARE_CONNECTIONS: usize = 100;

/// File descriptors for the audit log, data files, contracts and the HTTP port.
const RESERVED_DESCRIPTORS: usize = 128;

/// How often the keys that signed the open sessions' tokens are looked for.
const TOKENS_CHECKED_EVERY: Duration = Duration::from_secs(1);

/// How long sessions that are ended get to tell their clients why.
const FAREWELL: Duration = Duration::from_secs(2);

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {error}")]
    Listen { address: SocketAddr, error: io::Error },
    /// The port that was opened cannot be told.
    #[error(transparent)]
    Address(io::Error),
    #[error("cannot raise the limit on open files: {0}")]
    Descriptors(io::Error),
    #[error("cannot make a temporary folder: {0}")]
    TemporaryFolder(io::Error),
    #[error(transparent)]
    Gateway(#[from] OpenError),
}

pub struct Server {
    listener: TcpListener,
    http: Option<TcpListener>,
    loader: Loader,
    clients: Clients,
}

/// The sessions of the Postgres door.
struct Clients {
    gateway: Arc<Gateway>,
    /// How many files the process may have open.
    descriptors: usize,
    sessions: JoinSet<()>,
}

impl Clients {
    fn of(gateway: Arc<Gateway>) -> Result<Self, StartError> {
        Ok(Self { gateway, descriptors: raise_descriptor_limit()?, sessions: JoinSet::new() })
    }

    fn admit(&mut self, socket: TcpStream, peer: SocketAddr) {
        let (seat, open) = self.gateway.seat();
        let generation = self.gateway.generation();
        let pools = generation.databases.values().filter_map(|database| database.engine.pool());
        let pools: usize = pools.map(|pool| pool.size).sum();
        let room =
            self.descriptors.saturating_sub(RESERVED_DESCRIPTORS + SPARE_CONNECTIONS + pools);
        let most = generation.config.limits.connections.min(room.max(self.descriptors / 4));
        if open < most.saturating_add(SPARE_CONNECTIONS) {
            let gateway = Arc::clone(&self.gateway);
            self.sessions.spawn(async move {
                postgres::serve(gateway, socket, peer, open < most).await;
                drop(seat);
            });
        } else if let Ok(socket) = socket.into_std() {
            postgres::turn_away(socket);
        }
    }

    /// Sessions end as they come to rest, and those that have not by the time-out are ended.
    async fn drain(mut self) {
        self.gateway.drain();
        let sessions = &mut self.sessions;
        let mut all_ended = async |within| {
            tokio::time::timeout(within, async { while sessions.join_next().await.is_some() {} })
                .await
        };
        if all_ended(self.gateway.config().limits.drain_timeout).await.is_err() {
            self.gateway.end_sessions();
            let _ = all_ended(FAREWELL).await;
        }
        self.sessions.shutdown().await;
    }
}

async fn watch_tokens(gateway: Arc<Gateway>) {
    loop {
        tokio::time::sleep(TOKENS_CHECKED_EVERY).await;
        gateway.end_untrusted_tokens().await;
    }
}

fn raise_descriptor_limit() -> Result<usize, StartError> {
    let limit = rlimit::increase_nofile_limit(u64::MAX).map_err(StartError::Descriptors)?;
    Ok(usize::try_from(limit).unwrap_or(usize::MAX))
}

fn listen(address: SocketAddr) -> Result<TcpListener, StartError> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    open().map_err(|error| StartError::Listen { address, error })
}

/// Waits for the next client, through any failures. Cancel-safe.
async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::error!(%error, "cannot accept a connection"),
        }
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

impl Server {
    /// Opens the ports and the audit log.
    pub async fn bind(loader: Loader, generation: Generation) -> Result<Self, StartError> {
        let config = generation.config();
        let listener = listen(config.listen)?;
        let http = config.http.map(listen).transpose()?;
        let clients = Clients::of(Gateway::open(generation, None)?)?;
        if let Some(address) = http.as_ref().and_then(|http| http.local_addr().ok()) {
            tracing::info!("serving HTTP on {address}");
        }
        Ok(Self { listener, http, loader, clients })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until `stop`, then drains. `hang_up` asks for a reload.
    pub async fn run(self, hang_up: Arc<Notify>, stop: impl Future<Output = ()>) {
        let Self { listener, http, loader, mut clients } = self;
        let gateway = Arc::clone(&clients.gateway);
        let mut services = JoinSet::new();
        let publisher = Arc::clone(&gateway);
        services.spawn(async move {
            let publish =
                |generation| tokio::task::block_in_place(|| publisher.publish(generation));
            policy::watch(loader, &hang_up, publish).await;
        });
        services.spawn(drift::watch(Arc::clone(&gateway)));
        services.spawn(watch_tokens(Arc::clone(&gateway)));
        if let Some(http) = http {
            services.spawn(http::serve(http, Arc::clone(&gateway)));
        }
        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                (socket, peer) = accept(&listener) => clients.admit(socket, peer),
                Some(_) = clients.sessions.join_next() => {}
                () = &mut stop => break,
                // Without reloading, a grant that is taken away would stay in force.
                _ = services.join_next() => {
                    break tracing::error!("reloading has failed, so the server stops");
                }
            }
        }
        drop(listener);
        clients.drain().await;
        services.shutdown().await;
        gateway.close();
    }
}
