//! The one way from a door to an engine.
//!
//! [`Gateway::connect`] admits a client and gives a [`Connection`]. That governs each statement,
//! records it in the audit log, and only then runs it. A door holds nothing else, so it can neither
//! reach an engine nor skip the audit.
//!
//! `login` admits, and `sessions` lists who is in. A `connection` has `settings` and a
//! `transaction`. `run` takes a query through `snapshots`, the audit's `trail` and the `router`.
//! `host` shows a session to catalog queries, and `results` keeps answers that still hold.
//! `batch` records and sends several queries at once.

mod batch;
mod connection;
mod host;
mod login;
mod results;
mod router;
mod run;
mod sessions;
mod settings;
mod snapshots;
mod trail;
mod transaction;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwap, ArcSwapOption};
use chrono::{DateTime, Utc};
use pactgate_contract::principal::{Door, Session};
use pactgate_engines::engine::budget::Budget;
use policy_compiler::Outline;

use crate::audit::{Audit, AuditError};
use crate::auth::tls::{ClientAuthorities, ServerTls};
use crate::auth::{Authenticator, Identity, Proof, TlsError};
use crate::config::Config;
use crate::metrics::METRICS;
use crate::policy::Generation;
pub(crate) use connection::Connection;
pub(crate) use login::Arrival;
pub(crate) use run::{Job, Step};
use sessions::{Registration, Sessions};
pub(crate) use settings::{Encoding, PURPOSE, Settings, Table, Values, encoding_named, mode_of};
pub(crate) use trail::Enclosing;
pub(crate) use transaction::timed_out;

const REMOVED: &str = "its login, role or database is no longer in force";
const SHUTTING_DOWN: &str = "the server is shutting down";

/// Why a gateway cannot open.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Audit(#[from] AuditError),
}

/// What all connections have in common.
pub(crate) struct Gateway {
    generation: ArcSwap<Generation>,
    pub tls: ArcSwapOption<ServerTls>,
    /// Who vouches for client certificates. It is apart from `tls`, so that a broken server
    /// certificate does not hold up the withdrawal of an authority.
    client_authorities: ArcSwap<ClientAuthorities>,
    audit: Arc<Audit>,
    authenticator: Authenticator,
    sessions: Sessions,
    started: DateTime<Utc>,
    budget: Budget,
    results: Arc<results::Store>,
    connections: AtomicUsize,
    draining: AtomicBool,
    /// The door that its Postgres clients count as coming by. Only a loopback proxy sets it.
    pub stands_for: OnceLock<Door>,
}

/// Counts one open connection, until it is dropped.
pub(crate) struct Seat(Arc<Gateway>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
        METRICS.connections.dec();
    }
}

impl Gateway {
    /// Puts a first generation in force. Without an `audit`, it opens the configuration's.
    pub fn open(
        mut generation: Generation,
        audit: Option<Arc<Audit>>,
    ) -> Result<Arc<Self>, OpenError> {
        let tls = generation.config.tls.as_ref().map(ServerTls::load).transpose()?;
        let audit = audit.map_or_else(|| Audit::open(&generation.config), Ok)?;
        if let Some(stored) = generation.unrecorded.take() {
            audit.policy(stored);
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
            started: Utc::now(),
            budget: Budget::default(),
            results: Arc::default(),
            connections: AtomicUsize::new(0),
            draining: AtomicBool::new(false),
            stands_for: OnceLock::new(),
        }))
    }

    /// The generation in force, for the server's own watchers. A door has no need of it.
    pub fn generation(&self) -> Arc<Generation> {
        self.generation.load_full()
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.generation.load().config)
    }

    /// Puts a generation in force, and ends the sessions that it no longer admits.
    pub fn publish(&self, mut generation: Generation) {
        if let Some(files) = generation.config.tls.as_ref().filter(|_| self.tls.load().is_some()) {
            match ServerTls::load(files) {
                Ok(tls) => self.tls.store(Some(Arc::new(tls))),
                Err(error) => tracing::error!(%error, "the last good certificates stay in force"),
            }
        }
        if let Some(stored) = generation.unrecorded.take() {
            self.audit.policy(stored);
        }
        let generation = Arc::new(generation);
        self.client_authorities
            .store(Arc::new(ClientAuthorities::of(generation.config.tls.as_ref())));
        self.generation.store(Arc::clone(&generation));
        self.results.clear();
        for session in
            self.sessions.all().iter().filter(|session| !self.admits(session, &generation))
        {
            session.interrupt.end(REMOVED);
        }
    }

    /// Whether a session could still log in, to its database and under its role.
    fn admits(&self, session: &Registration, generation: &Generation) -> bool {
        let is_vouched_for = match &session.identity.proof {
            Proof::Certificate(certificate) => {
                self.client_authorities.load().vouch_for(certificate)
            }
            Proof::Password(_) | Proof::Token(_) => true,
        };
        is_vouched_for
            && session
                .identity
                .principal(generation.directory(), session.role().as_deref())
                .is_some()
            && generation.databases.contains_key(&session.database)
    }

    /// Ends the sessions whose tokens were signed by a key that has been withdrawn.
    pub async fn end_untrusted_tokens(&self) {
        let config = self.config();
        let mut sessions = self.sessions.all();
        sessions.retain(|session| session.identity.token().is_some());
        let Some(oidc) = config.oidc.as_ref().filter(|_| !sessions.is_empty()) else { return };
        for session in
            self.authenticator.withdrawn(oidc, &sessions, |session| &session.identity).await
        {
            session.interrupt.end("the key that signed its token is no longer trusted");
        }
    }

    /// The datasets that somebody has in a database, or those with this name. Those of the
    /// database's own schema come first. There are none for a purpose that they lack.
    pub fn datasets(
        &self,
        who: &Identity,
        session: Session,
        database: &str,
        name: Option<&str>,
    ) -> Vec<Outline> {
        let generation = self.generation();
        let purposes = who.purposes(&generation.config, None);
        let is_allowed = session.purpose.as_ref().is_none_or(|purpose| purposes.contains(purpose));
        let principal = who.principal(generation.directory(), None).filter(|_| is_allowed);
        let Some(user_access) = principal
            .and_then(|principal| generation.principal_access(principal, session, database))
        else {
            return Vec::new();
        };
        let mut datasets = user_access.access().outlines(name);
        datasets.sort_by_key(|dataset| dataset.schema != user_access.schema());
        datasets
    }

    /// Counts a new connection, and gives how many others are open.
    pub fn seat(self: &Arc<Self>) -> (Seat, usize) {
        METRICS.connections.inc();
        (Seat(Arc::clone(self)), self.connections.fetch_add(1, Ordering::Relaxed))
    }

    /// Cancels the query of the session that was given this process id and secret.
    pub fn cancel(&self, process: i32, secret: &[u8]) {
        self.sessions.cancel(process, secret);
    }

    /// From now on, each session ends as it comes to rest.
    pub fn drain(&self) {
        tracing::info!(connections = self.connections.load(Ordering::Relaxed), "draining");
        self.draining.store(true, Ordering::SeqCst);
        self.sessions.all().iter().for_each(|session| session.interrupt.drain(SHUTTING_DOWN));
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::SeqCst)
    }

    /// Ends every session, at rest or not.
    pub fn end_sessions(&self) {
        self.sessions.all().iter().for_each(|session| session.interrupt.end(SHUTTING_DOWN));
    }

    pub fn is_audit_healthy(&self) -> bool {
        self.audit.is_healthy()
    }

    /// Ends the audit log with a checkpoint. Nothing can be run after this.
    pub fn close(&self) {
        self.audit.close();
    }
}
