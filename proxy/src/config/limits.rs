//! The keys under `limits`.

use std::ops::RangeInclusive;
use std::time::Duration;

use pactgate_contract::document::{DocumentLimits, Field, Fields, Findings};
use pactgate_sql::syntax::SqlLimits;

use super::Limits;
use super::units::{self, DURATION_HINT};

const KEYS: [&str; 18] = [
    "memory",
    "user_memory",
    "result_cache",
    "message_size",
    "statement_size",
    "tokens",
    "nesting",
    "connections",
    "prepared_statements",
    "portals",
    "login_timeout",
    "statement_timeout",
    "idle_transaction_timeout",
    "transaction_timeout",
    "pool_timeout",
    "drain_timeout",
    "contract_size",
    "yaml_aliases",
];
/// Postgres's own bound on a message.
const MAX_SIZE: usize = 1 << 30;
const MAX_COUNT: usize = 100_000_000;

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_size: 16 << 20,
            statement_size: 16 << 20,
            sql: SqlLimits::default(),
            user_memory: 256 << 20,
            memory: 1 << 30,
            result_cache: 128 << 20,
            connections: 5_000,
            prepared_statements: 10_000,
            portals: 1_000,
            login_timeout: Duration::from_secs(30),
            statement_timeout: Some(Duration::from_secs(60 * 60)),
            idle_transaction_timeout: Some(Duration::from_secs(10 * 60)),
            transaction_timeout: Some(Duration::from_secs(60 * 60)),
            pool_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(25),
            contract: DocumentLimits::default(),
        }
    }
}

pub(super) fn read(all: Option<Field<'_>>, found: &mut Findings) -> Limits {
    let mut limits = Limits::default();
    let Some(fields) = all.and_then(|all| all.fields_in_any_case(&KEYS, found)) else {
        return limits;
    };
    let mut given = Given { fields, found };
    given.size("message_size", &mut limits.message_size);
    given.size("statement_size", &mut limits.statement_size);
    for (key, limit) in [("user_memory", &mut limits.user_memory), ("memory", &mut limits.memory)] {
        given.set(
            key,
            "give a size with its unit, as in `512MiB`",
            |text| units::size(text).filter(|bytes| *bytes > 0),
            limit,
        );
    }
    given.set(
        "result_cache",
        "give a size with its unit, as in `512MiB`; or 0 for no cache",
        |text| if units::is_off(text) { Some(0) } else { units::size(text) },
        &mut limits.result_cache,
    );
    given.size("contract_size", &mut limits.contract.size);
    given.count("tokens", 1..=SqlLimits::WIDEST.tokens, &mut limits.sql.tokens);
    given.count("nesting", 1..=SqlLimits::WIDEST.nesting, &mut limits.sql.nesting);
    given.count("connections", 1..=MAX_COUNT, &mut limits.connections);
    given.count("prepared_statements", 1..=MAX_COUNT, &mut limits.prepared_statements);
    given.count("portals", 1..=MAX_COUNT, &mut limits.portals);
    given.count("yaml_aliases", 0..=MAX_COUNT, &mut limits.contract.aliases);
    given.set("login_timeout", DURATION_HINT, units::duration, &mut limits.login_timeout);
    given.set("pool_timeout", DURATION_HINT, units::duration, &mut limits.pool_timeout);
    given.set("drain_timeout", DURATION_HINT, units::duration, &mut limits.drain_timeout);
    given.duration_or_off("statement_timeout", &mut limits.statement_timeout);
    given.duration_or_off("idle_transaction_timeout", &mut limits.idle_transaction_timeout);
    given.duration_or_off("transaction_timeout", &mut limits.transaction_timeout);
    limits
}

/// Puts the limits that were written in the place of the defaults.
struct Given<'a, 'f> {
    fields: Fields<'a>,
    found: &'f mut Findings,
}

impl Given<'_, '_> {
    fn set<T>(&mut self, key: &str, hint: &str, read: impl Fn(&str) -> Option<T>, limit: &mut T) {
        if let Some(value) =
            self.fields.get(key).and_then(|field| field.parsed(self.found, hint, read))
        {
            *limit = value;
        }
    }

    fn size(&mut self, key: &str, limit: &mut usize) {
        let hint = "give a size from 1 byte to 1GiB, as in `64kB` or `16MiB`";
        self.set(key, hint, |text| units::size(text).filter(|size| *size <= MAX_SIZE), limit);
    }

    fn count(&mut self, key: &str, range: RangeInclusive<usize>, limit: &mut usize) {
        let hint = format!("give a whole number from {} to {}", range.start(), range.end());
        let read = |text: &str| {
            text.replace('_', "").parse::<usize>().ok().filter(|count| range.contains(count))
        };
        self.set(key, &hint, read, limit);
    }

    fn duration_or_off(&mut self, key: &str, limit: &mut Option<Duration>) {
        let read = |text: &str| {
            if units::is_off(text) { Some(None) } else { units::duration(text).map(Some) }
        };
        self.set(key, &format!("{DURATION_HINT}; or `off`"), read, limit);
    }
}
