//! Prints scans: a view by itself, and within it the stored tables.

use datafusion_expr::TableScan;
use pactgate_contract::table::Table;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::Type;

use super::fragment::{Fragment, sql};
use super::nodes::{Printer, Select};
use super::{barrier, constants};
use crate::view::{Scanned, View};

impl Printer<'_> {
    pub fn scan(&mut self, scan: &TableScan) -> Result<Select> {
        match Scanned::of(scan) {
            Some(Scanned::Table(table)) => {
                let held = self.runtime_values.held.iter().find(|held| held.table.is_same(table));
                let stored =
                    self.table(table, table.snapshot.or(held.map(|held| held.snapshot)))?;
                if table.snapshot.is_none() && held.is_none_or(|held| !held.is_past) {
                    return Ok(stored);
                }
                // The engines push a condition down by today's names, which may since have passed
                // to other columns. They push none past what they take to be random.
                let token = self.expr(&barrier::token())?;
                let hide =
                    |value: &Fragment| sql!("CASE WHEN {token} THEN {value} END", token, value);
                let opaque = stored.outputs.iter().map(hide).collect();
                self.derived(stored, opaque)
            }
            Some(Scanned::View(view)) => self.view(view),
            _ => self.w.refuse("a recursive query"),
        }
    }

    fn table(&self, table: &Table, snapshot: Option<i64>) -> Result<Select> {
        let dialect = self.w.dialect;
        let alias = self.w.fresh('t');
        let parts = table.catalog.iter().chain([&table.schema, &table.name]);
        let mut name = parts.map(|part| dialect.identifier(part)).collect::<Vec<_>>().join(".");
        if let Some(snapshot) = snapshot {
            name += &dialect.at_snapshot(snapshot);
        }
        let read = table.columns.iter().map(|column| {
            let quoted = dialect.identifier(&column.name);
            let stored_as = column.stored_as.as_deref().unwrap_or_default();
            let value = sql!("{alias}.{quoted}", alias);
            match column.ty {
                Type::Jsonb => self.w.stored_document(&value, column.shape.as_deref()),
                _ => Ok(self.w.stored(&value, stored_as, &column.ty)),
            }
        });
        let outputs = read.collect::<Result<_>>()?;
        Ok(Select { outputs, from: sql!("{name} AS {alias}", alias), ..Select::default() })
    }

    /// Prints a view, with none of the query's columns in sight.
    fn view(&mut self, view: &View) -> Result<Select> {
        let outer_columns = std::mem::take(&mut self.columns);
        let outer_types = std::mem::take(&mut self.types);
        let printed = constants::folded(view.plan.clone(), self.runtime_values)
            .and_then(|plan| self.w.dialect.within_view(plan))
            .and_then(|plan| self.plan(&plan))
            .and_then(|select| self.closed(select));
        self.columns = outer_columns;
        self.types = outer_types;
        // The error's own message is dropped, because it could quote the policy.
        printed.map_err(|error| {
            SqlError::new(
                error.state,
                format!("the policy of dataset \"{}\" cannot be applied", view.dataset.name),
            )
        })
    }
}
