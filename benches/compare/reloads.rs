//! Times how long an edit takes to come into force.

use std::time::{Duration, Instant};

use crate::measure::median;
use crate::rig::{Proxy, ask};
use crate::size;

/// The seconds from saving `file` until a query follows it, several times. `edit` gives the text
/// that hides the rows of `table` up to an id.
pub async fn reloads(
    proxy: &Proxy,
    table: &str,
    file: &str,
    edit: impl Fn(usize) -> String,
) -> Vec<f64> {
    let (ana, mut times) = (proxy.client("ana", "postgres").await, Vec::new());
    for least in 1..=size(3, 1) {
        let sql = format!("select id from {table} where id = {least}");
        assert!(!ask(&ana, &sql).await.rows().is_empty(), "the row is hidden before the edit");
        tokio::time::sleep(Duration::from_millis(size(500, 0) + 37 * least as u64)).await;
        proxy.setup.write(file, edit(least));
        let started = Instant::now();
        while !ask(&ana, &sql).await.rows().is_empty() {
            assert!(started.elapsed() < Duration::from_secs(120), "no reload");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        times.push(started.elapsed().as_secs_f64());
    }
    times
}

/// The median and the longest.
pub fn spread(seconds: &[f64]) -> String {
    format!("{:.2} / {:.2}", median(seconds), seconds.iter().copied().fold(0.0, f64::max))
}
