//! Listens for clients, carries changes of policy to the sessions that are open, and drains them.

mod drift;
mod http;
mod private;
mod sessions;
mod tokens;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use pactgate_sql::error::{SqlError, SqlState};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::audit::Audit;
use crate::auth::{Authenticator, Proof};
use crate::budget::Budget;
use crate::metrics::METRICS;
use crate::policy::{self, Generation, Loader};
use crate::session;
use crate::wire::tls::{ClientAuthorities, ServerTls};
use crate::wire::{Severity, Wire};
pub(crate) use private::Private;
pub(crate) use sessions::Registration;
use sessions::Sessions;

/// After `accept` fails, usually for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Room for all of a connection pool that starts at once.
const BACKLOG: u32 = 4096;

/// So many connections past the limit are still heard, to be told why or to cancel a query.
const SPARE_CONNECTIONS: usize = 100;

/// File descriptors for the audit log, data files, contracts and the HTTP port.
const RESERVED_DESCRIPTORS: usize = 128;

/// How long sessions get to say their last words.
const FAREWELL: Duration = Duration::from_secs(2);

pub(crate) const SHUTTING_DOWN: &str = "the server is shutting down";

pub struct Server {
    listener: TcpListener,
    http: Option<TcpListener>,
    loader: Loader,
    shared: Arc<Shared>,
}

/// What all sessions have in common.
pub(crate) struct Shared {
    pub generation: ArcSwap<Generation>,
    pub tls: ArcSwapOption<ServerTls>,
    /// Apart from `tls`, so that withdrawing one does not wait for a broken server certificate.
    pub client_authorities: ArcSwap<ClientAuthorities>,
    pub audit: Arc<Audit>,
    pub authenticator: Authenticator,
    pub sessions: Sessions,
    pub budget: Budget,
    /// How many files the process may have open.
    descriptors: usize,
    connections: AtomicUsize,
    draining: AtomicBool,
}

/// Counts one open connection.
pub(crate) struct Seat(Arc<Shared>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
        METRICS.connections.dec();
    }
}

impl Shared {
    /// Without an `audit`, it opens the configuration's.
    fn open(mut generation: Generation, audit: Option<Arc<Audit>>) -> Result<Arc<Self>, String> {
        let tls = generation.config.tls.as_ref().map(ServerTls::load).transpose()?;
        let audit = audit.map_or_else(|| Audit::open(&generation.config), Ok)?;
        if let Some(kept) = generation.kept.take() {
            audit.policy(kept);
        }
        Ok(Arc::new(Self {
            client_authorities: ArcSwap::from_pointee(ClientAuthorities::of(
                generation.config.tls.as_ref(),
            )),
            generation: ArcSwap::from_pointee(generation),
            tls: ArcSwapOption::from_pointee(tls),
            audit,
            authenticator: Authenticator::default(),
            sessions: Sessions::default(),
            budget: Budget::default(),
            descriptors: raise_descriptor_limit()?,
            connections: AtomicUsize::new(0),
            draining: AtomicBool::new(false),
        }))
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::SeqCst)
    }

    fn publish(&self, mut generation: Generation) {
        if let Some(files) = generation.config.tls.as_ref().filter(|_| self.tls.load().is_some()) {
            match ServerTls::load(files) {
                Ok(tls) => self.tls.store(Some(Arc::new(tls))),
                Err(problem) => {
                    tracing::error!("{problem}; the last good certificates stay in force")
                }
            }
        }
        if let Some(kept) = generation.kept.take() {
            self.audit.policy(kept);
        }
        let generation = Arc::new(generation);
        self.client_authorities
            .store(Arc::new(ClientAuthorities::of(generation.config.tls.as_ref())));
        self.generation.store(Arc::clone(&generation));
        for session in
            self.sessions.all().iter().filter(|session| !self.admits(session, &generation))
        {
            session.interrupt.end(session::REMOVED);
        }
    }

    /// Whether a session could still log in, to its database and under its role.
    pub fn admits(&self, session: &Registration, generation: &Generation) -> bool {
        let is_vouched_for = match &session.identity.proof {
            Proof::Certificate(certificate) => {
                self.client_authorities.load().vouch_for(certificate)
            }
            Proof::Password(_) | Proof::Token(_) => true,
        };
        is_vouched_for
            && session.identity.principal(generation, session.role().as_deref()).is_some()
            && generation.databases.contains_key(&session.database)
    }

    /// Also gives how many others are taken.
    pub(crate) fn seat(self: &Arc<Self>) -> (Seat, usize) {
        METRICS.connections.inc();
        (Seat(Arc::clone(self)), self.connections.fetch_add(1, Ordering::Relaxed))
    }

    fn admit(self: &Arc<Self>, socket: TcpStream, peer: SocketAddr, sessions: &mut JoinSet<()>) {
        let ((seat, open), generation) = (self.seat(), self.generation.load());
        let pools: usize =
            generation.databases.values().filter_map(|it| Some(it.engine.pool()?.size)).sum();
        let room =
            self.descriptors.saturating_sub(RESERVED_DESCRIPTORS + SPARE_CONNECTIONS + pools);
        let most = generation.config.limits.connections.min(room.max(self.descriptors / 4));
        if open < most.saturating_add(SPARE_CONNECTIONS) {
            sessions.spawn(async move {
                session::serve(Arc::clone(&seat.0), socket, peer, open < most).await;
                drop(seat);
            });
        } else if let Ok(socket) = socket.into_std() {
            turn_away(socket);
        }
    }

    /// Sessions end as they come to rest, and those that have not by the time-out are ended.
    async fn drain(&self, mut sessions: JoinSet<()>) {
        tracing::info!("draining {} connections", self.connections.load(Ordering::Relaxed));
        self.draining.store(true, Ordering::SeqCst);
        self.sessions.all().iter().for_each(|session| session.interrupt.drain());
        let patience = self.generation.load().config.limits.drain_timeout;
        let mut all_ended = async |within| {
            tokio::time::timeout(within, async { while sessions.join_next().await.is_some() {} })
                .await
        };
        if all_ended(patience).await.is_err() {
            self.sessions.all().iter().for_each(|session| session.interrupt.end(SHUTTING_DOWN));
            let _ = all_ended(FAREWELL).await;
        }
        sessions.shutdown().await;
    }
}

/// Says why, if the socket takes that at once.
fn turn_away(mut socket: std::net::TcpStream) {
    let mut wire = Wire::new(tokio::io::empty());
    wire.report(
        Severity::Fatal,
        &SqlError::new(SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already"),
        "",
    );
    let _ = std::io::Write::write(&mut socket, &wire.output);
}

fn raise_descriptor_limit() -> Result<usize, String> {
    let limit = rlimit::increase_nofile_limit(u64::MAX)
        .map_err(|error| format!("cannot raise the limit on open files: {error}"))?;
    Ok(usize::try_from(limit).unwrap_or(usize::MAX))
}

fn listen(address: SocketAddr) -> Result<TcpListener, String> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    open().map_err(|error| format!("cannot listen on {address}: {error}"))
}

/// Cancel-safe.
async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::error!("cannot accept a connection: {error}"),
        }
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

impl Server {
    /// Opens the ports and the audit log. The error is for an operator.
    pub async fn bind(loader: Loader, generation: Generation) -> Result<Self, String> {
        let config = generation.config();
        let (listener, http) = (listen(config.listen)?, config.http.map(listen).transpose()?);
        let shared = Shared::open(generation, None)?;
        if let Some(address) = http.as_ref().and_then(|http| http.local_addr().ok()) {
            tracing::info!("serving HTTP on {address}");
        }
        Ok(Self { listener, http, loader, shared })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until `stop`, then drains. `hang_up` asks for a reload.
    pub async fn run(self, hang_up: Arc<Notify>, stop: impl Future<Output = ()>) {
        let Self { listener, http, loader, shared } = self;
        let (mut services, mut sessions, publisher) =
            (JoinSet::new(), JoinSet::new(), Arc::clone(&shared));
        services.spawn(async move {
            let publish =
                |generation| tokio::task::block_in_place(|| publisher.publish(generation));
            policy::watch(loader, &hang_up, publish).await;
        });
        services.spawn(drift::watch(Arc::clone(&shared)));
        services.spawn(tokens::watch(Arc::clone(&shared)));
        if let Some(http) = http {
            services.spawn(http::serve(http, Arc::clone(&shared)));
        }
        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                (socket, peer) = accept(&listener) => shared.admit(socket, peer, &mut sessions),
                Some(_) = sessions.join_next() => {}
                () = &mut stop => break,
                // Without it, a grant that is taken away would stay in force.
                _ = services.join_next() => break tracing::error!("reloading has failed, so the server stops"),
            }
        }
        drop(listener);
        shared.drain(sessions).await;
        services.shutdown().await;
        shared.audit.close();
    }
}
