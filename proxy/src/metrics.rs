//! What the process counts. No label holds a user's name or anything that a client wrote.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub(crate) struct Metrics {
    pub statements: SplitCounter,
    pub errors: Counter,
    pub logins: SplitCounter,
    pub added_latency: Histogram,
    pub cache: SplitCounter,
    pub result_cache: SplitCounter,
    pub result_cache_bytes: Gauge,
    pub reloads: SplitCounter,

    pub connections: Gauge,
    pub drift: Family<[(&'static str, &'static str); 1], Gauge>,
    pub drift_checks: SplitCounter,
    registry: Registry,
}

/// A counter with one label of two values, both looked up in advance.
pub(crate) struct SplitCounter([Counter; 2]);

impl SplitCounter {
    fn new(
        registry: &mut Registry,
        name: &str,
        help: &str,
        label: &'static str,
        values: [&'static str; 2],
    ) -> Self {
        let family = Family::<[(&str, &str); 1], Counter>::default();
        registry.register(name, help, family.clone());
        Self(values.map(|value| family.get_or_create(&[(label, value)]).clone()))
    }

    /// Counts under the label's first value if `good`, and else under its second.
    pub fn count(&self, good: bool) {
        let [first, second] = &self.0;
        if good { first } else { second }.inc();
    }
}

/// A database as it is at the moment of asking.
pub struct DatabaseState {
    pub name: String,
    pub up: bool,
    pub pool: Option<pactgate_engines::engine::PoolState>,
    /// The datasets that nobody gets, as `schema.name`.
    pub withheld: Vec<String>,
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("pactgate");
        let decisions = ["allowed", "refused"];
        let errors = Counter::default();
        let connections = Gauge::default();
        let added_latency = Histogram::new(exponential_buckets(5e-6, 2.0, 18));
        registry.register("statement_errors", "Allowed queries that then failed", errors.clone());

        registry.register("connections", "Open client connections", connections.clone());
        registry.register(
            "added_latency_seconds",
            "From taking up a query to handing it to the engine",
            added_latency.clone(),
        );
        let result_cache_bytes = Gauge::default();
        registry.register(
            "result_cache_bytes",
            "The memory of results that are kept or being recorded",
            result_cache_bytes.clone(),
        );
        let drift = Family::default();
        registry.register(
            "drift",
            "Differences between contracts and engines at the last check",
            drift.clone(),
        );
        Self {
            drift,
            drift_checks: SplitCounter::new(
                &mut registry,
                "drift_checks",
                "Checks for drift",
                "result",
                ["ok", "failed"],
            ),
            statements: SplitCounter::new(
                &mut registry,
                "statements",
                "Statements",
                "decision",
                decisions,
            ),
            logins: SplitCounter::new(&mut registry, "logins", "Logins", "decision", decisions),
            cache: SplitCounter::new(
                &mut registry,
                "rewrite_cache",
                "Look-ups of rewrites",
                "result",
                ["hit", "miss"],
            ),
            result_cache: SplitCounter::new(
                &mut registry,
                "result_cache",
                "Look-ups of results",
                "result",
                ["hit", "miss"],
            ),
            result_cache_bytes,
            reloads: SplitCounter::new(
                &mut registry,
                "reloads",
                "Reloads of the policy",
                "result",
                ["ok", "failed"],
            ),
            errors,
            added_latency,
            connections,
            registry,
        }
    }

    /// Every metric, as OpenMetrics text.
    pub fn render(
        &self,
        databases: &[DatabaseState],
        withheld_users: usize,
        audit_healthy: bool,
    ) -> Result<String, std::fmt::Error> {
        use prometheus_client::encoding::text::{encode_eof, encode_registry};
        let mut now = Registry::with_prefix("pactgate");
        let label = |name: &str| name.replace(|c: char| c.is_control() || "\"\\".contains(c), "_");
        let mut by_database = |name, help, value: fn(&DatabaseState) -> Option<usize>| {
            let family = Family::<[(&str, String); 1], Gauge>::default();
            for (database, value) in
                databases.iter().filter_map(|state| Some((state, value(state)?)))
            {
                family
                    .get_or_create(&[("database", label(&database.name))])
                    .set(i64::try_from(value).unwrap_or(i64::MAX));
            }
            now.register(name, help, family);
        };
        by_database("database_up", "Whether the database's policy is loaded", |state| {
            Some(state.up.into())
        });
        by_database("pool_size", "The most engine connections", |state| {
            state.pool.map(|pool| pool.size)
        });
        by_database("pool_busy", "Engine connections that are lent out", |state| {
            state.pool.map(|pool| pool.busy)
        });
        let withheld = Family::<[(&str, String); 2], Gauge>::default();
        for database in databases {
            for dataset in &database.withheld {
                withheld
                    .get_or_create(&[
                        ("database", label(&database.name)),
                        ("dataset", label(dataset)),
                    ])
                    .set(1);
            }
        }
        now.register("dataset_withheld", "Datasets that nobody gets", withheld);
        let users = Gauge::<i64>::default();
        users.set(i64::try_from(withheld_users).unwrap_or(i64::MAX));
        now.register("users_withheld", "Users who are refused for an error in their files", users);
        let timeouts = ConstCounter::new(pactgate_engines::engine::pool_timeouts());
        now.register("pool_timeouts", "Queries that waited in vain for a full pool", timeouts);
        let healthy = Gauge::<i64>::default();
        healthy.set(audit_healthy.into());
        now.register("audit_healthy", "Whether the audit log can be written", healthy);
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        encode_registry(&mut text, &now)?;
        encode_eof(&mut text).map(|()| text)
    }
}
