//! What the scans of a governed plan read.

use std::sync::{Arc, OnceLock};

use datafusion_common::arrow::array::RecordBatch;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_expr::{LogicalPlan, TableScan};
use pactgate_contract::table::Table;
use pactgate_planner::bind::leaf::Leaf;
use pactgate_sql::error::Result;

use super::View;

pub(crate) enum Scanned {
    /// Raw rows. Only a view's own plan scans these.
    Table(Arc<Table>),
    /// All that a client's query can scan of a dataset.
    View(Arc<View>),
    /// A relation of the catalog.
    Rows(Listed),
}

/// Rows that are supplied once the whole query is bound, when it is known which of them it can
/// need. A query that is only described has none.
#[derive(Clone)]
pub(crate) struct Listed {
    pub empty: RecordBatch,
    pub rows: Arc<OnceLock<RecordBatch>>,
}

impl AsRef<RecordBatch> for Listed {
    fn as_ref(&self) -> &RecordBatch {
        self.rows.get().unwrap_or(&self.empty)
    }
}

/// A table's catalog, schema, name and snapshot.
type TableVersion = (Option<String>, String, String, Option<i64>);

impl Scanned {
    pub fn of(scan: &TableScan) -> Option<&Self> {
        match Leaf::of(scan)? {
            Leaf::Source(source) => source.downcast_ref(),
            Leaf::Round(_) | Leaf::Shared(_) => None,
        }
    }

    /// The stored tables that a view's plan scans, in order: a plan's equality leaves those out.
    pub fn stored_in(plan: &LogicalPlan) -> Result<Vec<TableVersion>> {
        let mut tables = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && let Some(Self::Table(table)) = Self::of(scan)
            {
                tables.push((
                    table.catalog.clone(),
                    table.schema.clone(),
                    table.name.clone(),
                    table.snapshot,
                ));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(tables)
    }

    pub fn leaf(self) -> Leaf {
        Leaf::Source(Box::new(self))
    }
}

/// The tables without a pin that a plan scans, within its views too.
#[derive(Debug, Default)]
pub(crate) struct UnpinnedTables {
    pub scanned: Vec<Arc<Table>>,
    /// Those that it scans more than once.
    pub repeated: Vec<Arc<Table>>,
}

impl UnpinnedTables {
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut waiting = vec![plan.clone()];
        let mut tables = Self::default();
        while let Some(plan) = waiting.pop() {
            pactgate_sql::stop::check()?;
            plan.apply_with_subqueries(|node| {
                if let LogicalPlan::TableScan(scan) = node {
                    match Scanned::of(scan) {
                        Some(Scanned::View(view)) => waiting.push(view.plan.clone()),
                        Some(Scanned::Table(table)) if table.snapshot.is_none() => {
                            tables.add(table)
                        }
                        Some(Scanned::Table(_) | Scanned::Rows(_)) | None => {}
                    }
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        Ok(tables)
    }

    fn add(&mut self, table: &Arc<Table>) {
        let lacks = |list: &&mut Vec<Arc<Table>>| !list.iter().any(|known| known.is_same(table));
        if let Some(list) = [&mut self.scanned, &mut self.repeated].into_iter().find(lacks) {
            list.push(Arc::clone(table));
        }
    }
}
