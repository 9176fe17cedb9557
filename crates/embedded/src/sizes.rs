//! The sizes of tables, as far as a plan may depend on them.
//!
//! A stored table's rows include the hidden ones. So a size is rounded up to a power of two, and
//! all small tables have the same.

use datafusion::catalog::TableProvider;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;

/// The size of every table that has no more rows than this.
pub(crate) const SMALL: usize = 1 << 14;

/// `None` for a format that does not count its rows.
pub(crate) fn of_table(table: &dyn TableProvider) -> Option<usize> {
    if let Some(view) = table.get_logical_plan() {
        return of_first_scan(&view);
    }
    let rows = *table.statistics()?.num_rows.get_value()?;
    rows.max(SMALL).checked_next_power_of_two()
}

/// The size of the table that a view's rows come from.
pub(crate) fn of_first_scan(view: &LogicalPlan) -> Option<usize> {
    match view {
        LogicalPlan::TableScan(scan) => of_table(source_as_provider(&scan.source).ok()?.as_ref()),
        other => of_first_scan(other.inputs().first()?),
    }
}
