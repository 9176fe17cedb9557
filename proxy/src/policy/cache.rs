//! Rewrites by statement shape. A hit parses nothing: it copies the literals into a template.

use std::sync::Arc;

use moka::sync::Cache;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Statement;
use pactgate_sql::value::Style;
use policy_compiler::{Context, Governed, Rewrite};

use crate::metrics::METRICS;

const MAX_BYTES: u64 = 32 << 20;

/// What an entry costs besides its key and its text.
const ENTRY_BYTES: usize = 512;

/// The rewrites of one database in one generation.
pub struct RewriteCache(Cache<Vec<u8>, Arc<Rewrite>>);

impl Default for RewriteCache {
    fn default() -> Self {
        let weight = |key: &Vec<u8>, rewrite: &Arc<Rewrite>| {
            u32::try_from(ENTRY_BYTES + key.len() + rewrite.weight()).unwrap_or(u32::MAX)
        };
        Self(Cache::builder().max_capacity(MAX_BYTES).weigher(weight).build())
    }
}

impl RewriteCache {
    /// Governs a statement from the cache, or else by `rewrite`. `entitlement` must stand for the
    /// access that `rewrite` goes by, and for no other.
    pub fn govern(
        &self,
        entitlement: usize,
        statement: Statement<'_>,
        context: Context<'_>,
        user: &str,
        rewrite: impl FnOnce() -> Result<Arc<Rewrite>, SqlError>,
    ) -> Result<Governed, SqlError> {
        let mut key = Vec::with_capacity(256);
        for number in [entitlement, context.parameter_types.len(), context.search_path.len()] {
            key.extend(number.to_le_bytes());
        }
        key.extend(context.parameter_types.iter().flat_map(|oid| oid.to_le_bytes()));
        key.extend(context.search_path.iter().flat_map(|schema| schema.bytes().chain([0])));
        if context.style != Style::default() {
            key.extend(context.style.settings().iter().flat_map(|(_, text)| text.bytes()));
        }
        key.push(0);
        statement.write_shape(&mut key);
        if let Some(first) = self.0.get(&key) {
            if let Some(governed) = first.apply(statement, user) {
                METRICS.cache.count(true);
                return Ok(governed);
            }
            // The cached rewrite depends on a literal that differs here, so such literals join the
            // key.
            first.write_settled(statement, &mut key);
            if let Some(governed) =
                self.0.get(&key).and_then(|rewrite| rewrite.apply(statement, user))
            {
                METRICS.cache.count(true);
                return Ok(governed);
            }
        }
        METRICS.cache.count(false);
        let rewrite = rewrite()?;
        let governed = rewrite.apply(statement, user);
        self.0.insert(key, rewrite);
        governed.ok_or_else(|| {
            SqlError::new(SqlState::INTERNAL_ERROR, "a rewrite does not fit its own statement")
        })
    }
}
