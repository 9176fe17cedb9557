//! A proxy on loopback for one command's own use. It never reloads.

use std::sync::Arc;

use pactgate_contract::principal::Door;
use pactgate_engines::options::Secret;
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::{StartError, accept, listen};
use crate::audit::Audit;
use crate::config::User;
use crate::gateway::Gateway;
use crate::policy::Generation;

/// A proxy that serves until it is dropped.
pub struct LoopbackProxy {
    /// Its address, with a login that may act as any user.
    pub url: String,
    gateway: Arc<Gateway>,
    _task: JoinSet<()>,
    _folder: TempDir,
}

impl LoopbackProxy {
    /// Serves a generation. Without an `audit`, its records are thrown away.
    pub fn start(
        generation: &Generation,
        more_users: Vec<(String, User)>,
        audit: Option<Arc<Audit>>,
    ) -> Result<Self, StartError> {
        let folder = tempfile::tempdir().map_err(StartError::TemporaryFolder)?;
        let [login, password] = [(); 2].map(|()| format!("v{:032x}", rand::random::<u128>()));
        let mut config = generation.config().clone();
        config.tls = None;
        config.oidc = None;
        config.audit.key = None;
        folder.path().clone_into(&mut config.state);
        config.limits.statement_timeout = None;
        config.limits.transaction_timeout = None;
        // A command asks in order to learn what the engine does.
        config.limits.result_cache = 0;
        let own = User {
            password: Some(Secret::new(&password)),
            may_act_as: vec!["*".to_owned()],
            ..User::default()
        };
        config.users.extend(more_users.into_iter().chain([(login.clone(), own)]));

        let listener = listen(([127, 0, 0, 1], 0).into())?;
        let gateway = Gateway::open(generation.with_config(config), audit)?;
        let address = listener.local_addr().map_err(StartError::Address)?;
        let mut clients = super::Clients::of(Arc::clone(&gateway))?;
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                let (socket, peer) = accept(&listener).await;
                clients.admit(socket, peer);
            }
        });
        let url = format!("postgres://{login}:{password}@{address}/?sslmode=disable");
        Ok(Self { url, gateway, _task: task, _folder: folder })
    }

    /// Governs its clients as if they had come in by `door`.
    pub fn standing_for(self, door: Door) -> Self {
        self.gateway.stands_for.get_or_init(|| door);
        self
    }
}

impl Drop for LoopbackProxy {
    /// Closes the audit log while its folder is still there.
    fn drop(&mut self) {
        self.gateway.close();
    }
}
