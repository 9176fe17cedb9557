//! Keeps what a projection computes above the filter beneath it.
//!
//! DataFusion moves a projection below a filter if it has fewer columns than its input, and keeps
//! those that the filter reads. A mask of two columns would then meet hidden rows, and could fail
//! on one. Here a filter only drops the columns that the projection does not read.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::{ProjectionExec, try_embed_projection};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

/// DataFusion's rule for projections, run while each filter has a `Fence` over it.
#[derive(Debug)]
pub(crate) struct CarefulProjections(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for CarefulProjections {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let fenced = plan.transform_up(|node| {
            Ok(match node.downcast_ref::<FilterExec>().is_some() {
                true => Transformed::yes(Arc::new(Fence(node)) as Arc<dyn ExecutionPlan>),
                false => Transformed::no(node),
            })
        });
        let unfenced = self.0.optimize(fenced?.data, config)?.transform_up(|node| {
            let filter = node.downcast_ref::<Fence>().map(|fence| Arc::clone(&fence.0));
            Ok(filter.map_or(Transformed::no(node), Transformed::yes))
        });
        Ok(unfenced?.data)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct Fence(Arc<dyn ExecutionPlan>);

impl DisplayAs for Fence {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Fence {
    fn name(&self) -> &str {
        "Fence"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let no_input = || DataFusionError::Internal(format!("{} has no input", self.name()));
        Ok(Arc::new(Self(children.pop().ok_or_else(no_input)?)))
    }

    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let filter = self.0.downcast_ref::<FilterExec>();
        filter.map_or(Ok(None), |filter| try_embed_projection(projection, filter))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.0.execute(partition, context)
    }
}
