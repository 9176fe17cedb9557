//! Listens for clients, and carries changes of policy to the sessions that are open.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwap;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::engine::Interrupt;
use crate::policy::{self, Generation, Loader};
use crate::session;
use crate::wire::tls::ServerTls;

/// After `accept` fails, usually for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    listener: TcpListener,
    loader: Loader,
    shared: Arc<Shared>,
}

/// What all sessions have in common.
pub(crate) struct Shared {
    pub generation: ArcSwap<Generation>,
    pub tls: Option<ServerTls>,
    /// By the process id that each client was given.
    sessions: Mutex<HashMap<i32, Arc<Registration>>>,
}

/// How a session is found from outside.
pub(crate) struct Registration {
    pub process: i32,
    pub secret: i32,
    pub user: String,
    pub database: String,
    pub interrupt: Interrupt,
}

impl Shared {
    fn sessions(&self) -> MutexGuard<'_, HashMap<i32, Arc<Registration>>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn register(&self, user: String, database: String) -> Arc<Registration> {
        let mut sessions = self.sessions();
        let mut candidates = std::iter::repeat_with(|| rand::random_range(1..i32::MAX));
        let process =
            candidates.find(|process| !sessions.contains_key(process)).unwrap_or_default();
        let registration = Arc::new(Registration {
            process,
            secret: rand::random(),
            user,
            database,
            interrupt: Interrupt::default(),
        });
        sessions.insert(process, Arc::clone(&registration));
        registration
    }

    pub fn unregister(&self, process: i32) {
        self.sessions().remove(&process);
    }

    /// The connections of the same user to the same database, `session` among them.
    pub fn siblings(&self, session: &Registration) -> Vec<Arc<Registration>> {
        let sessions = self.sessions();
        sessions
            .values()
            .filter(|other| other.user == session.user && other.database == session.database)
            .cloned()
            .collect()
    }

    pub fn cancel(&self, process: i32, secret: i32) {
        if let Some(session) =
            self.sessions().get(&process).filter(|session| session.secret.ct_eq(&secret).into())
        {
            session.interrupt.cancel();
        }
    }

    fn publish(&self, generation: Generation) {
        let generation = Arc::new(generation);
        self.generation.store(Arc::clone(&generation));
        for session in self.sessions().values() {
            if !generation.config.users.contains_key(&session.user)
                || !generation.databases.contains_key(&session.database)
            {
                session.interrupt.end(session::REMOVED);
            }
        }
    }
}

impl Server {
    /// Opens the port. The error is for an operator.
    pub async fn bind(loader: Loader, generation: Generation) -> Result<Self, String> {
        let config = generation.config();
        let tls = config.tls.as_ref().map(ServerTls::load).transpose()?;
        let listener = TcpListener::bind(config.listen).await;
        let listener =
            listener.map_err(|error| format!("cannot listen on {}: {error}", config.listen))?;
        let shared = Shared {
            generation: ArcSwap::from_pointee(generation),
            tls,
            sessions: Mutex::default(),
        };
        Ok(Self { listener, loader, shared: Arc::new(shared) })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until the future is dropped. `hang_up` asks for a reload.
    pub async fn run(self, hang_up: Arc<Notify>) {
        let Self { listener, loader, shared } = self;
        let publisher = Arc::clone(&shared);
        let mut watcher = tokio::task::JoinSet::new();
        watcher.spawn(async move {
            policy::watch(loader, &hang_up, |generation| publisher.publish(generation)).await
        });
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                // Without it, a grant that is taken away would stay in force.
                _ = watcher.join_next() => return tracing::error!("reloading has failed, so the server stops"),
            };
            match accepted {
                Ok((socket, peer)) => {
                    drop(tokio::spawn(session::serve(Arc::clone(&shared), socket, peer)))
                }
                Err(error) => {
                    tracing::error!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}
