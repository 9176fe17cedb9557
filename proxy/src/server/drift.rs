//! Checks for drift on a timer.

use std::sync::Arc;
use std::time::Duration;

use crate::gateway::Gateway;
use crate::metrics::METRICS;
use crate::policy::drift::{self, Drift};

/// How often to see whether a reload has turned the check on.
const WHILE_OFF: Duration = Duration::from_secs(60);

pub(super) async fn watch(gateway: Arc<Gateway>) {
    let interval = || gateway.generation().config.drift_interval;
    loop {
        tokio::time::sleep(interval().unwrap_or(WHILE_OFF)).await;
        if interval().is_none() {
            continue;
        }
        let found = drift::find(&gateway.generation()).await;
        METRICS.drift_checks.count(found.is_ok());
        let Ok(found) = found.inspect_err(|error| {
            tracing::warn!(error = error.to_string(), "cannot check for drift")
        }) else {
            continue;
        };
        for severity in ["error", "warning"] {
            let count = found.iter().filter(|finding| finding.severity == severity).count();
            METRICS
                .drift
                .get_or_create(&[("severity", severity)])
                .set(i64::try_from(count).unwrap_or(i64::MAX));
        }
        for Drift { database, dataset, column, message, .. } in
            found.into_iter().filter(Drift::is_error)
        {
            tracing::error!(database, dataset, column, difference = message, "drift");
        }
    }
}
