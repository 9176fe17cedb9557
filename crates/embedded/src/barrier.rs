//! A governed view as a table that DataFusion cannot see into.
//!
//! The view is planned by itself, under a node that passes no filter, projection or statistic. Only
//! conditions that cannot fail are taken in, where they go on to prune the files. The table's
//! coarse size is told to `joins`, and never to DataFusion.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::TryStreamExt;
use pactgate_engines::engine::withheld;
use pactgate_planner::build;
use pactgate_planner::failure::may_raise;
use pactgate_sql::error::{SqlError, SqlState};

use crate::sizes;

#[derive(Debug)]
pub(crate) struct GovernedTable {
    view: LogicalPlan,
    schema: SchemaRef,
    /// Whether each column is stored as it is shown, so that testing it evaluates no mask.
    plain: Vec<bool>,
}

impl GovernedTable {
    pub fn new(view: LogicalPlan, sealed: bool) -> Self {
        let fields =
            view.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let plain = view
            .schema()
            .fields()
            .iter()
            .map(|field| !sealed && is_stored(&view, field.name()))
            .collect();
        Self { view, schema, plain }
    }

    /// The size of the stored table, whatever the view hides of it.
    pub fn size(&self) -> Option<usize> {
        sizes::of_first_scan(&self.view)
    }

    /// Whether the view's filter, or the mask of one of these columns, could raise an error.
    pub fn could_raise(&self, columns: Option<&[usize]>) -> bool {
        let (LogicalPlan::Projection(shown), Some(columns)) = (&self.view, columns) else {
            return build::any_expr(&self.view, &may_raise);
        };
        let mut read = columns.iter().filter_map(|at| shown.expr.get(*at));
        read.any(|column| build::any_node(column, &may_raise))
            || build::any_expr(&shown.input, &may_raise)
    }

    /// Whether a condition only compares stored columns with constants of their own type.
    fn cannot_fail(&self, condition: &Expr) -> bool {
        use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
        let risky = |node: &Expr| {
            Ok(match node {
                Expr::Column(column) => {
                    self.schema.index_of(&column.name).ok().and_then(|at| self.plain.get(at))
                        != Some(&true)
                }
                Expr::BinaryExpr(binary) => {
                    !matches!(binary.op, And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq)
                }
                other => !matches!(
                    other,
                    Expr::Literal(..)
                        | Expr::InList(_)
                        | Expr::IsNull(_)
                        | Expr::IsNotNull(_)
                        | Expr::Not(_)
                ),
            })
        };
        !condition.exists(risky).unwrap_or(true)
    }
}

fn is_stored(plan: &LogicalPlan, name: &str) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => {
            let position = projection.schema.fields().iter().position(|field| field.name() == name);
            let source =
                position.and_then(|at| projection.expr.get(at)).map(|expr| expr.clone().unalias());
            let Some(Expr::Column(column)) = source else { return false };
            is_stored(&projection.input, &column.name)
        }
        LogicalPlan::TableScan(_) => true,
        other => other.inputs().first().is_some_and(|input| is_stored(input, name)),
    }
}

/// Withholds the words of an error from beneath the barrier, which may quote a raw value, or name a
/// file or a hidden column.
fn concealed(error: DataFusionError) -> DataFusionError {
    let error = SqlError::from(error);
    if error.state == SqlState::OUT_OF_MEMORY {
        return error.into();
    }
    tracing::warn!(
        sqlstate = error.state.as_str(),
        "a governed view failed; `pactgate check` reports files that cannot be read"
    );
    withheld(error.state).into()
}

#[async_trait]
impl TableProvider for GovernedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let verdict = |filter: &&Expr| match self.cannot_fail(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(verdict).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut plan = LogicalPlanBuilder::from(self.view.clone());
        for filter in filters {
            plan = plan.filter(unnormalize_col(filter.clone()))?;
        }
        if let Some(columns) = projection {
            plan = plan.select(columns.iter().copied())?;
        }
        let input = state.create_physical_plan(&plan.build()?).await.map_err(concealed)?;
        Ok(Arc::new(Barrier::over(input, self.size())))
    }
}

/// The node above a view's plan. It shows the optimiser no children, so no rule can move anything
/// across it.
#[derive(Debug)]
pub(crate) struct Barrier {
    input: Arc<dyn ExecutionPlan>,
    /// As [`GovernedTable::size`].
    pub size: Option<usize>,
    properties: Arc<PlanProperties>,
}

impl Barrier {
    fn over(input: Arc<dyn ExecutionPlan>, size: Option<usize>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Self { input, size, properties: Arc::new(properties) }
    }
}

impl DisplayAs for Barrier {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Barrier {
    fn name(&self) -> &str {
        "Barrier"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// Resets the hidden input too, since a recursive query runs its plan again for each round.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        let input =
            datafusion::physical_plan::execution_plan::reset_plan_states(Arc::clone(&self.input))?;
        Ok(Arc::new(Self::over(input, self.size)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = self.input.execute(partition, context).map_err(concealed)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.map_err(concealed))))
    }
}
