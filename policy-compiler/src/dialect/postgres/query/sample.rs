//! `TABLESAMPLE`, of visible rows.
//!
//! The engine's own sample goes by where rows are stored, which hidden rows decide. So each visible
//! row is drawn by itself, for both methods: at random, or under `REPEATABLE` by a hash of its key.
//! The sample is materialized, which makes it a fence, and the same each time that a join reads it.

use std::collections::BTreeSet;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{Expr, Sample};

use super::{Piece, SourceId, SourceKind, Writer, identifiers, unknown_source};

const PERCENT: &str = "(SELECT percent FROM \"pactgate.sampling\")";
const SEED: &str = "(SELECT seed FROM \"pactgate.sampling\")";

pub(super) fn not_a_table() -> SqlError {
    let message = "TABLESAMPLE clause can only be applied to tables and materialized views";
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

impl Writer<'_> {
    /// Writes a sample of the view `id`, as a query in parentheses.
    pub(super) fn sample(&mut self, id: SourceId, sample: &Sample) -> Result<()> {
        self.tally.hazards += 1;
        self.tally.volatile_calls += 1;
        self.put("(WITH \"pactgate.sampling\"(percent, seed) AS MATERIALIZED (SELECT CAST(");
        self.sample_argument(&sample.percent, id)?;
        self.put(" AS pg_catalog.float4), CAST(");
        match &sample.seed {
            Some(seed) => self.sample_argument(seed, id)?,
            None => self.put("0"),
        }
        self.put(" AS pg_catalog.float8)), \"pactgate.sample\" AS MATERIALIZED (SELECT * FROM ");
        self.out.push(Piece::View(id));
        let draw = match sample.seed {
            Some(_) => format!(
                "(pg_catalog.hashtextextended(CAST(ROW({}) AS pg_catalog.text) \
                 COLLATE pg_catalog.\"C\", pg_catalog.hashfloat8({SEED})) \
                 OPERATOR(pg_catalog.&) 4294967295) OPERATOR(pg_catalog./) 4294967296.0",
                identifiers(&self.sample_key(id)?, ", ")
            ),
            None => "pg_catalog.random()".to_owned(),
        };
        self.put(format!(
            " AS \"pactgate.sampled\" WHERE ({draw}) OPERATOR(pg_catalog.<) \
             ({PERCENT} OPERATOR(pg_catalog./) 100) AND "
        ));
        // Always true. It makes the engine check the arguments, on a table that is no dataset's.
        self.put(format!(
            "(EXISTS (SELECT FROM pg_catalog.pg_am TABLESAMPLE pg_catalog.system ({PERCENT}) \
             REPEATABLE ({SEED})) IS NOT NULL)"
        ));
        self.put(") SELECT * FROM \"pactgate.sample\")");
        self.each_source(&[id], |source| source.sampled = true)
    }

    fn sample_argument(&mut self, argument: &Expr, id: SourceId) -> Result<()> {
        let first_use = self.uses.len();
        let outer = std::mem::take(&mut self.block);
        self.expr(argument)?;
        if std::mem::replace(&mut self.block, outer).aggregated {
            let message = "aggregate functions are not allowed in TABLESAMPLE";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message));
        }
        if self.reads_outside(first_use, id) {
            return Err(SqlError::unsupported("a column in an argument of TABLESAMPLE"));
        }
        Ok(())
    }

    /// The names of the view's primary key, whose columns are then read.
    fn sample_key(&mut self, id: SourceId) -> Result<Vec<String>> {
        let Some(SourceKind::View { view, names, used, .. }) =
            self.sources.get_mut(id).map(|source| &mut source.kind)
        else {
            return Err(unknown_source());
        };
        let position = |name: &String| {
            view.columns.iter().position(|column| column.clear && column.physical.name == *name)
        };
        let key: Option<BTreeSet<usize>> =
            view.dataset.table.primary_key.iter().map(position).collect();
        let Some(key) = key.filter(|key| !key.is_empty()) else {
            return Err(SqlError::unsupported("REPEATABLE on a table without a primary key"));
        };
        used.extend(&key);
        key.iter().for_each(|index| self.reads.column(view, *index));
        Ok(key.iter().filter_map(|index| names.get(*index).cloned()).collect())
    }
}
