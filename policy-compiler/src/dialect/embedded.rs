//! Makes a plan ready for DataFusion to run: views in place of datasets, the engine's own sources
//! in place of tables, and values for what was left open.

use std::sync::Arc;

use datafusion_common::arrow::array::RecordBatch;
use datafusion_common::arrow::datatypes::SchemaRef;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr, LogicalPlan, TableScan, TableSource, lit};
use pactgate_contract::table::Table;
use pactgate_planner::bind::Names;
use pactgate_planner::bind::leaf::Leaf;
use pactgate_planner::build;
use pactgate_planner::lower::conditions::{plainest, with_shared_conjuncts};
use pactgate_planner::lower::decorrelate::decorrelate;
use pactgate_planner::lower::orders::with_plain_keys;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{Call, Notation};

use super::runtime::RuntimeValues;
use crate::view::Scanned;

/// How an engine built on DataFusion reads what a plan scans.
pub trait Sources {
    /// The raw rows of a table, with exactly its columns.
    fn table(&self, table: &Table) -> Result<Arc<dyn TableSource>>;

    /// The rows of `view`. The source must let no expression that can fail reach the rows beneath
    /// the view's filter, and must withhold the text of any error that the view raises.
    /// If it is `sealed`, no condition at all may reach them.
    fn view(&self, view: LogicalPlan, sealed: bool) -> Arc<dyn TableSource>;

    /// The rows of `plan`, computed once however often the source is scanned.
    fn shared(&self, plan: LogicalPlan, schema: SchemaRef) -> Arc<dyn TableSource>;

    /// As [`Sources::shared`], but `plan` need not run unless `gate` has a row.
    fn gated(
        &self,
        _gate: LogicalPlan,
        plan: LogicalPlan,
        schema: SchemaRef,
    ) -> Arc<dyn TableSource> {
        self.shared(plan, schema)
    }

    /// These very rows.
    fn rows(&self, rows: RecordBatch) -> Result<Arc<dyn TableSource>>;

    /// The work table of the recursive query `name`.
    fn round(&self, name: &str, schema: SchemaRef) -> Arc<dyn TableSource>;
}

/// As [`check`], for a rule. A function that only Postgres has, or a constant that fails, would
/// otherwise wait for the first row.
pub(crate) fn check_rule(plan: LogicalPlan, names: &Names) -> Result<()> {
    let mut lacking = None;
    plan.apply_with_subqueries(|step| {
        step.apply_expressions(|expr| {
            expr.apply(|node| {
                if let Some((call, _)) = Call::of(node).filter(|(call, _)| !call.has_kernel) {
                    lacking.get_or_insert_with(|| (call.row)(&[], call));
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    lacking.transpose()?;
    super::lake::folded(plan.clone(), &RuntimeValues::placeholders()?)?;
    check(plan, names)
}

/// Fails if the plan has something that DataFusion cannot be given.
pub(crate) fn check(plan: LogicalPlan, names: &Names) -> Result<()> {
    decorrelate(plan, names).map(drop)
}

pub(crate) fn runnable(
    plan: LogicalPlan,
    sources: &dyn Sources,
    runtime_values: &RuntimeValues<'_>,
) -> Result<LogicalPlan> {
    attached(decorrelate(plan, &Names::apart())?, sources, runtime_values)
}

fn attached(
    plan: LogicalPlan,
    sources: &dyn Sources,
    runtime_values: &RuntimeValues<'_>,
) -> Result<LogicalPlan> {
    // Constants are worked out here, so that they can prune files. One that fails is left to fail
    // when it is needed.
    let settled = |node: Expr| {
        let is_literal = |argument: &Expr| matches!(argument, Expr::Literal(..));
        let constant = Call::of(&node).is_some_and(|(call, arguments)| {
            !call.volatile
                && !matches!(call.notation, Notation::Internal(_))
                && arguments.iter().all(is_literal)
        });
        Ok(Transformed::yes(match runtime_values.value(&node) {
            Some(value) => value,
            None if constant => build::evaluate(&node).map_or(node, lit),
            None => plainest(node),
        }))
    };
    let attached = plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::TableScan(scan) = node else {
            let node = with_plain_keys(node)?.map_expressions(|expr| expr.transform_up(settled))?;
            return Ok(node.update_data(with_shared_conjuncts));
        };
        let source = match (Scanned::of(&scan), Leaf::of(&scan)) {
            (Some(Scanned::Table(table)), _) => sources.table(table)?,
            (Some(Scanned::View(view)), _) => {
                sources.view(runnable(view.plan.clone(), sources, runtime_values)?, view.sealed)
            }
            (Some(Scanned::Rows(rows)), _) => sources.rows(rows.as_ref().clone())?,
            (None, Some(Leaf::Shared(shared))) => {
                let make = || {
                    let plan = attached(shared.plan.clone(), sources, runtime_values)?;
                    let schema = scan.source.schema();
                    Ok(match shared.gate.clone() {
                        Some(gate) => {
                            sources.gated(attached(gate, sources, runtime_values)?, plan, schema)
                        }
                        None => sources.shared(plan, schema),
                    })
                };
                shared.source.get_or_init(make).clone()?
            }
            (None, Some(Leaf::Round(name))) => sources.round(name, scan.source.schema()),
            (None, Some(Leaf::Source(_)) | None) => {
                return Err(SqlError::internal("the plan has an ungoverned scan").into());
            }
        };
        Ok(Transformed::yes(LogicalPlan::TableScan(TableScan { source, ..scan })))
    });
    Ok(attached?.data)
}
