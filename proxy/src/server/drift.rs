//! Checks for drift on a timer.

use std::sync::Arc;
use std::time::Duration;

use crate::gateway::Gateway;
use crate::metrics::METRICS;
use crate::policy::drift;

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
        let Ok(found) =
            found.inspect_err(|reason| tracing::warn!("cannot check for drift: {reason:?}"))
        else {
            continue;
        };
        for severity in ["error", "warning"] {
            let count = found.iter().filter(|it| it.severity == severity).count();
            METRICS
                .drift
                .get_or_create(&[("severity", severity)])
                .set(i64::try_from(count).unwrap_or(i64::MAX));
        }
        found
            .iter()
            .filter(|it| it.is_error())
            .for_each(|it| tracing::error!("drift: {:?}", it.to_string()));
    }
}
