//! Makes a plan ready for DataFusion to run: views in place of datasets, the engine's own sources
//! in place of tables, and values for what was left open.

use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_common::arrow::datatypes::SchemaRef;
use datafusion_common::tree_node::Transformed;
use datafusion_expr::{LogicalPlan, TableScan, TableSource, lit};

use super::decorrelate::decorrelate;
use crate::compile::Table;
use crate::error::{Result, SqlError, SqlState};
use crate::plan::leaf::{Late, Leaf};
use crate::plan::{Names, build};

/// How an engine built on DataFusion reads what a plan scans.
pub trait Sources {
    /// The raw rows of a table, with exactly its columns.
    fn table(&self, table: &Table) -> Result<Arc<dyn TableSource>>;

    /// The rows of `view`. The source must let no expression that can fail reach the rows beneath
    /// the view's filter, and must withhold the text of any error that the view raises.
    fn view(&self, view: LogicalPlan) -> Arc<dyn TableSource>;

    /// The work table of the recursive query `name`.
    fn round(&self, name: &str, schema: SchemaRef) -> Arc<dyn TableSource>;
}

pub(crate) struct LateValues<'a> {
    pub now: ScalarValue,
    pub salt: &'a [u8],
    pub mask_key: Option<&'a [u8]>,
}

/// Fails if the plan has something that DataFusion cannot be given.
pub(crate) fn check(plan: LogicalPlan, names: &Names) -> Result<()> {
    decorrelate(plan, names).map(drop)
}

pub(crate) fn runnable(
    plan: LogicalPlan,
    sources: &dyn Sources,
    late: &LateValues<'_>,
) -> Result<LogicalPlan> {
    let bytes = |bytes: Option<&[u8]>| ScalarValue::Binary(bytes.map(<[u8]>::to_vec));
    let value = |node: &_| {
        Ok(Late::of(node).map(|open| match open {
            Late::Now => lit(late.now.clone()),
            Late::Salt => lit(bytes(Some(late.salt))),
            Late::MaskKey => lit(bytes(late.mask_key)),
        }))
    };
    let attached = decorrelate(plan, &Names::apart())?.transform_up_with_subqueries(|node| {
        let LogicalPlan::TableScan(scan) = node else {
            return node.map_expressions(|expr| Ok(Transformed::yes(build::replace(expr, value)?)));
        };
        let source = match Leaf::of(&scan) {
            Some(Leaf::Table(table)) => sources.table(table)?,
            Some(Leaf::View(view)) => sources.view(runnable(view.plan.clone(), sources, late)?),
            Some(Leaf::Round(name)) => sources.round(name, scan.source.schema()),
            None => {
                return Err(SqlError::new(
                    SqlState::INTERNAL_ERROR,
                    "the plan has an ungoverned scan",
                )
                .into());
            }
        };
        Ok(Transformed::yes(LogicalPlan::TableScan(TableScan { source, ..scan })))
    });
    Ok(attached?.data)
}
