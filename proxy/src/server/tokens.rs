//! Ends the sessions whose tokens were signed by a key that has been withdrawn.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;

const INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn watch(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let config = Arc::clone(&shared.generation.load().config);
        let Some(oidc) = &config.oidc else { continue };
        let mut sessions = shared.sessions.all();
        sessions.retain(|session| session.identity.token().is_some());
        if sessions.is_empty() {
            continue;
        }
        for session in
            shared.authenticator.withdrawn(oidc, &sessions, |session| &session.identity).await
        {
            session.interrupt.end("the key that signed its token is no longer trusted");
        }
    }
}
