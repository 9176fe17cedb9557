//! Translates a typed plan to SQL for Trino or Spark, with Postgres's meaning.
//!
//! 1. `listings` writes out the catalog's rows, and `correlation` turns the subqueries that an
//!    engine cannot be trusted with into joins, whose outer rows `readings` keeps from varying.
//!    `hoisting` moves other subqueries to where an engine takes them.
//! 2. `constants` works out whatever reads no row, with the embedded engine's kernels, and
//!    `lookups` the catalog's functions of known values.
//! 3. `barrier` keeps expressions that can fail away from hidden rows.
//! 4. `nodes` prints the plan, with `scans`, `joins`, `aggregates` and `windows`. `expr` prints its
//!    expressions, with `subqueries`, `steps`, `calls`, and `json` for nested values. A view is
//!    printed by itself and set in whole, so that no mistake around it can move its filter.
//!
//! The printer is shared. `dialect` lists what it asks of an engine, and `trino/` and `spark/` each
//! answer with their spellings, masks and barrier. Whatever has no faithful translation is refused.

mod aggregates;
mod barrier;
mod calls;
mod constants;
mod correlation;
mod dialect;
mod expr;
mod fragment;
mod hoisting;
mod joins;
mod json;
mod listings;
mod lookups;
mod nodes;
mod readings;
mod scans;
mod spark;
mod steps;
mod subqueries;
mod trino;
mod types;
mod windows;
mod writer;

use datafusion_expr::LogicalPlan;
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::Names;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::Type;

use super::engine_sql::EngineSql;
use super::runtime::RuntimeValues;
use crate::policy::{Lake, Pads};
pub(super) use constants::folded;
use dialect::LakeDialect;
use nodes::Printer;

/// Comes before the SQLSTATE and the words of an error that the translation raises on the engine.
const RAISED: &str = "pactgate raises ";

impl Lake {
    fn dialect(self) -> &'static dyn LakeDialect {
        match self {
            Self::Trino => &trino::Trino,
            Self::Spark => &spark::Spark,
        }
    }

    /// A name in the engine's quotes.
    pub fn identifier(self, name: &str) -> String {
        self.dialect().identifier(name)
    }

    /// A string literal.
    pub fn string(self, text: &str) -> String {
        self.dialect().string(text)
    }

    /// SQL for the stored value of a nested column, as `jsonb` prints it.
    pub fn document(self, column: &TableColumn) -> Result<String> {
        let stored = fragment::Fragment::plain(self.identifier(&column.name));
        Ok(writer::Writer::new(self.dialect())
            .stored_document(&stored, column.shape.as_deref())?
            .text)
    }

    /// The error that the translation itself raised, if the engine's `message` reports one. Its
    /// words are the translation's, and never the message's.
    pub fn raised(message: &str) -> Option<SqlError> {
        // An engine also quotes the SQL or its plan, in which the marker is an argument.
        let mut marks = message.match_indices(RAISED).map(|(at, _)| message.split_at(at));
        let is_headline =
            |before: &str| before.is_empty() || before.ends_with(": ") || before.ends_with("] ");
        let (_, rest) = marks.find(|(before, _)| is_headline(before))?;
        let state = SqlState::from_bytes(rest.as_bytes().get(RAISED.len()..RAISED.len() + 5)?)?;
        let known = writer::FAILURES.iter().find(|(known, _)| *known == state)?;
        Some(SqlError::new(state, known.1))
    }

    /// The words with which the SQL for the mask key fails.
    pub(super) fn key_table_changed() -> String {
        format!("'{RAISED}{}'", SqlState::NOT_IN_PREREQUISITE_STATE.as_str())
    }

    /// The whole statement. Each column of its result is in the form that [`Lake::read`] takes.
    pub(crate) fn translate(
        self,
        plan: LogicalPlan,
        types: &[Type],
        runtime_values: &RuntimeValues<'_>,
        pads: &Result<Pads>,
    ) -> Result<EngineSql> {
        let names = Names::apart();
        let plan = correlation::lowered(listings::as_values(plan, &names)?, &names)?;
        let plan = lookups::answered(constants::folded(plan, runtime_values)?)?;
        let plan = barrier::around_views(plan, self.dialect())?;
        Printer::new(self.dialect(), runtime_values, pads)
            .statement(&plan, types)
            .map(EngineSql::new)
    }

    /// Whether the translation of a query may scan a table more often than its plan does.
    pub(crate) fn may_repeat_scans(plan: &LogicalPlan) -> bool {
        correlation::may_repeat_scans(plan)
    }

    /// Fails if a policy's plan has something that cannot be translated.
    pub(crate) fn check(self, plan: LogicalPlan, pads: &Result<Pads>) -> Result<()> {
        let runtime_values = RuntimeValues::placeholders()?;
        let plan = constants::folded(plan, &runtime_values)?;
        Printer::new(self.dialect(), &runtime_values, pads).statement(&plan, &[]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_plan_raises_nothing() {
        let state = |message| Lake::raised(message).map(|error| error.state);
        assert_eq!(
            state("RuntimeException: pactgate raises 22012"),
            Some(SqlState::DIVISION_BY_ZERO)
        );
        assert_eq!(state("Project [raise_error(map(errorMessage, pactgate raises 22012))]"), None);
    }
}
