//! Keeps idle sessions, since Spark takes long over the first statement of a new one.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::session::{Operation, Session};
use super::transport::Endpoint;
use crate::EngineError;
use crate::lake::client::Fault;
use crate::lake::http::CONNECT_TIMEOUT;
use crate::options::LakeConfig;

/// How long to wait for a session that is still closing its last operation.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(1);

type Idle = VecDeque<oneshot::Receiver<Session>>;

pub(super) struct Pool {
    pub endpoint: Endpoint,
    user: String,
    size: usize,
    /// The idle sessions, oldest first.
    idle: Mutex<Idle>,
    /// The catalogs whose caches each session must turn off.
    catalogs: ArcSwap<BTreeSet<String>>,
}

impl Pool {
    pub fn new(config: &LakeConfig) -> Result<Self, EngineError> {
        let endpoint = Endpoint::new(config)?;
        let user = config.user.clone();
        Ok(Self {
            endpoint,
            user,
            size: config.pool_size,
            idle: Mutex::default(),
            catalogs: ArcSwap::default(),
        })
    }

    pub fn bypass_caches(&self, catalogs: impl Iterator<Item = String>) {
        let more: BTreeSet<String> = catalogs.collect();
        self.catalogs.rcu(|known| known.union(&more).cloned().collect::<BTreeSet<_>>());
    }

    /// Submits a statement in an idle session, or else a new one. Submitting does not run it, so a
    /// failure here is the session's, and it is safe to try another.
    pub async fn submit(&self, sql: &str) -> Result<(Session, Operation), Fault> {
        let idle = self.idle().pop_front();
        let catalogs = self.catalogs.load_full();
        if let Some(idle) = idle
            && let Ok(Ok(mut session)) = timeout(HANDOVER_TIMEOUT, idle).await
            && session.uncached == catalogs
        {
            let submitted = timeout(CONNECT_TIMEOUT, session.execute(sql)).await;
            if let Ok(Ok(operation)) = submitted {
                return Ok((session, operation));
            }
            tracing::debug!("replacing an idle Spark session that no longer works");
        }
        let mut session = Session::open(&self.endpoint, &self.user, catalogs).await?;
        let operation = session.execute(sql).await?;
        Ok((session, operation))
    }

    /// Lists a session ahead of its return, so that a statement which follows at once waits for it
    /// and does not open another. If the list is full, the session is dropped when it is sent.
    pub fn promise(&self) -> oneshot::Sender<Session> {
        let (sender, receiver) = oneshot::channel();
        let mut idle = self.idle();
        if idle.len() < self.size {
            idle.push_back(receiver);
        }
        sender
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
