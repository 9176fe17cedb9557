//! DataFusion's optimiser rules, as far as they give Postgres's answers. A rule that a later
//! version adds is left out until it is listed here.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream,
};
use futures::StreamExt;
use pactgate_planner::build;

use crate::joins::JoinModes;
use crate::projections::CarefulProjections;

/// The logical rules that run.
///
/// Left out, among others: `simplify_expressions`, which forgets NULL when it merges `IN` lists;
/// `common_sub_expression_eliminate`, which moves what can fail out from under its `CASE`; and
/// `eliminate_duplicated_expr`, which takes a key for unique after rows have been multiplied.
const LOGICAL: [&str; 17] = [
    "rewrite_set_comparison",
    "optimize_unions",
    "replace_distinct_aggregate",
    "eliminate_join",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
    "extract_equijoin_predicate",
    "eliminate_filter",
    "eliminate_cross_join",
    "eliminate_limit",
    "propagate_empty_relation",
    "eliminate_outer_join",
    "push_down_limit",
    PUSH_DOWN_FILTER,
    "single_distinct_aggregation_to_group_by",
    "optimize_projections",
];
const PUSH_DOWN_FILTER: &str = "push_down_filter";

/// The physical rules that run.
///
/// Left out are those that cut rows short beneath a window, a grouping or a repartitioning;
/// `FilterPushdown`, which moves a constant condition beneath an aggregate without keys; and
/// `aggregate_statistics`, which counts one distinct value after `x = 4`, even in no rows.
const PHYSICAL: [&str; 10] = [
    "OutputRequirements",
    JOIN_SELECTION,
    "EnforceDistribution",
    "CombinePartialFinalAggregate",
    "EnforceSorting",
    "OptimizeAggregateOrder",
    PROJECTION_PUSHDOWN,
    "LimitPushdown",
    "EnsureCooperative",
    "SanityCheckPlan",
];
const JOIN_SELECTION: &str = "join_selection";
const PROJECTION_PUSHDOWN: &str = "ProjectionPushdown";

type Logical = Arc<dyn OptimizerRule + Send + Sync>;
type Physical = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

pub(crate) fn logical() -> Vec<Logical> {
    let listed = Optimizer::new().rules.into_iter().filter(|rule| LOGICAL.contains(&rule.name()));
    let mended = |rule: Logical| match rule.name() {
        PUSH_DOWN_FILTER => Arc::new(CarefulPushDown(rule)) as Logical,
        _ => rule,
    };
    listed.map(mended).collect()
}

pub(crate) fn physical() -> Vec<Physical> {
    let listed =
        PhysicalOptimizer::new().rules.into_iter().filter(|rule| PHYSICAL.contains(&rule.name()));
    let mended = |rule: Physical| match rule.name() {
        JOIN_SELECTION => vec![rule, Arc::new(JoinModes) as Physical],
        PROJECTION_PUSHDOWN => vec![Arc::new(CarefulProjections(rule)) as Physical],
        _ => vec![rule],
    };
    [Arc::new(MendProperties) as Physical, Arc::new(KeepFinalOrder)]
        .into_iter()
        .chain(listed.flat_map(mended))
        .collect()
}

/// Keeps a filter above an aggregate without keys, which gives a row even when it gets none. And
/// it copies no function across a join's equality, since that could fail on a row without a match.
#[derive(Debug)]
struct CarefulPushDown(Logical);

/// Whether these filters, or the join beneath them, have a function in a condition.
fn calls_over_join(plan: &LogicalPlan, calls: bool) -> bool {
    let is_call = |node: &Expr| Ok(matches!(node, Expr::ScalarFunction(_)));
    let has_call = |condition: &Expr| condition.exists(is_call).unwrap_or(true);
    match plan {
        LogicalPlan::Filter(filter) => {
            calls_over_join(&filter.input, calls || has_call(&filter.predicate))
        }
        LogicalPlan::Join(join) => calls || join.filter.as_ref().is_some_and(has_call),
        _ => false,
    }
}

fn with_join_keys(plan: LogicalPlan, change: fn(Expr) -> Expr) -> LogicalPlan {
    match plan {
        LogicalPlan::Filter(mut filter) => {
            filter.input = Arc::new(with_join_keys(Arc::unwrap_or_clone(filter.input), change));
            LogicalPlan::Filter(filter)
        }
        LogicalPlan::Join(mut join) => {
            join.on = join.on.into_iter().map(|(left, right)| (change(left), right)).collect();
            LogicalPlan::Join(join)
        }
        other => other,
    }
}

fn is_total(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => is_total(&filter.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        _ => false,
    }
}

/// Whether these filters would grow large beneath their projection, where each column is replaced
/// by its formula. Through nested queries they could double at each level.
fn would_swell<'p>(plan: &'p LogicalPlan, mut conjuncts: Vec<&'p Expr>) -> bool {
    const HEAVIEST: usize = 4_000;
    match plan {
        LogicalPlan::Filter(filter) => {
            conjuncts.extend(split_conjunction(&filter.predicate));
            would_swell(&filter.input, conjuncts)
        }
        LogicalPlan::Projection(projection) => conjuncts.into_iter().any(|conjunct| {
            let formulas = conjunct.column_refs().into_iter().filter_map(|column| {
                projection.expr.get(projection.schema.maybe_index_of_column(column)?)
            });
            let weights = formulas.map(|formula| build::weight(&formula.clone().unalias()));
            let heaviest = weights.max().unwrap_or(1);
            heaviest > 1 && heaviest.saturating_mul(build::weight(conjunct)) > HEAVIEST
        }),
        _ => false,
    }
}

impl OptimizerRule for CarefulPushDown {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if is_total(&plan) || would_swell(&plan, Vec::new()) {
            return Ok(Transformed::no(plan));
        }
        if !calls_over_join(&plan, false) {
            return self.0.rewrite(plan, config);
        }
        // The rule copies conditions only across keys that are bare columns.
        let pushed = self.0.rewrite(with_join_keys(plan, |key| key.alias("key")), config)?;
        Ok(pushed.update_data(|plan| with_join_keys(plan, Expr::unalias)))
    }
}

fn is_outer_join(node: &dyn ExecutionPlan) -> bool {
    let hashed = node.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type);
    let looped = node.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type);
    hashed.or(looped).is_some_and(|join_type| join_type.is_outer())
}

/// Puts an [`Unknown`] over each node that claims something untrue of its rows. DataFusion drops or
/// moves a sort by a window's or an unnest's order, and by the constants of an outer join's side
/// that is padded with NULL. A union is wrong about their schema and their order.
#[derive(Debug)]
struct MendProperties;

impl PhysicalOptimizerRule for MendProperties {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let hidden = plan.transform_up(|node| {
            Ok(match node.name() {
                _ if is_outer_join(node.as_ref()) => Transformed::yes(Unknown::over(node)),
                "BoundedWindowAggExec" | "WindowAggExec" | "UnnestExec" => {
                    Transformed::yes(Unknown::over(node))
                }
                // A union's batches keep their inputs' schemas, and a sort above it gives all rows
                // the first that it meets, even if that allows no NULL. A sort moved beneath it
                // loses the keys that are constant or repeated in one input, and the plan fails.
                "UnionExec" => Transformed::yes(Unknown::over(node)),
                _ => Transformed::no(node),
            })
        });
        Ok(hidden?.data)
    }

    fn name(&self) -> &str {
        "MendProperties"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Keeps a query's `ORDER BY` beneath the node that runs its scalar subqueries, where DataFusion
/// does not look for one.
#[derive(Debug)]
struct KeepFinalOrder;

impl PhysicalOptimizerRule for KeepFinalOrder {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut children: Vec<_> = plan.children().into_iter().cloned().collect();
        let Some(query) = children.first_mut().filter(|_| plan.name() == "ScalarSubqueryExec")
        else {
            return Ok(plan);
        };
        *query = OutputRequirements::new_add_mode().optimize(Arc::clone(query), config)?;
        plan.with_new_children(children)
    }

    fn name(&self) -> &str {
        "KeepFinalOrder"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Its input's rows, all under the input's own schema, with no known order, keys or constants.
#[derive(Debug)]
struct Unknown {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl Unknown {
    fn over(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let known = input.properties();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(known.partitioning.partition_count()),
            known.emission_type,
            known.boundedness,
        );
        Arc::new(Self { input, properties: Arc::new(properties) })
    }
}

impl DisplayAs for Unknown {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Unknown {
    fn name(&self) -> &str {
        "UnknownOrderExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let no_input = || DataFusionError::Internal(format!("{} has no input", self.name()));
        children.pop().map(Self::over).ok_or_else(no_input)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let schema = self.schema();
        let relabelled = self.input.execute(partition, context)?.map(move |batch| {
            let batch = batch?;
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let columns = batch.columns().to_vec();
            Ok(RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), relabelled)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_rule_exists() {
        let logical = logical();
        let physical = physical();
        let names = Vec::from_iter(
            logical.iter().map(|rule| rule.name()).chain(physical.iter().map(|rule| rule.name())),
        );
        let missing = LOGICAL.iter().chain(&PHYSICAL).filter(|name| !names.contains(name));
        assert_eq!(missing.collect::<Vec<_>>(), [""; 0].iter().collect::<Vec<_>>());
    }
}
