//! `pactgate serve`

use std::path::Path;
use std::sync::Arc;

use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{LoadError, Loader};
use pactgate_proxy::server::Server;
use tokio::sync::Notify;

use super::outcome::{self, Outcome, Stop};

/// Run the proxy
///
/// Contracts, policies and users are reloaded when their files change, and on SIGHUP. SIGTERM lets
/// open transactions finish, then stops. Logs go to standard error; PACTGATE_LOG sets their level
/// (error, warn, info or debug).
#[derive(clap::Args)]
pub struct Serve {}

impl Serve {
    pub async fn run(self, config: &Path) -> Outcome {
        let signals = Signals::listen().map_err(Stop::cannot_run)?;
        let (loader, generation, report) = outcome::sound(
            Loader::start_audited(
                Config::load(config).map_err(LoadError::from)?,
                pactgate_embedded::open,
            )
            .await?,
        )?;
        report.log();
        let server = Server::bind(loader, generation).await.map_err(Stop::cannot_run)?;
        tracing::info!("listening on {}", server.address().map_err(Stop::cannot_run)?);
        signals.serve(server).await
    }
}

#[cfg(unix)]
const SIGXFSZ: i32 = 25;

pub struct Signals {
    hang_up: Arc<Notify>,
    stop: Arc<Notify>,
}

impl Signals {
    /// Takes over the signals. It must come before the port opens, or SIGHUP would end the process.
    pub fn listen() -> std::io::Result<Self> {
        let signals = Self { hang_up: Arc::default(), stop: Arc::default() };
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            // A write past the limit on a file's size then fails, instead of ending the process.
            drop(signal(SignalKind::from_raw(SIGXFSZ))?);
            for (kind, notify) in
                [(SignalKind::hangup(), &signals.hang_up), (SignalKind::terminate(), &signals.stop)]
            {
                let mut signal = signal(kind)?;
                let notify = Arc::clone(notify);
                tokio::spawn(async move {
                    while signal.recv().await.is_some() {
                        notify.notify_one();
                    }
                });
            }
        }
        Ok(signals)
    }

    pub async fn serve(self, server: Server) -> Outcome {
        let mut outcome = Err(Stop::cannot_run("the server has stopped"));
        let stop = async {
            outcome = tokio::select! {
                () = self.stop.notified() => Ok(()),
                interrupted = tokio::signal::ctrl_c() => interrupted.map_err(Stop::cannot_run),
            };
        };
        server.run(self.hang_up, stop).await;
        outcome
    }
}
