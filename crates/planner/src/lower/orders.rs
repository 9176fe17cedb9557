//! Sort keys that DataFusion orders as Postgres does.
//!
//! In an array or a record, NULL follows all else. DataFusion places it as it places a key that is
//! NULL, and not alike in each operator. So such a key becomes bytes that are in Postgres's order.

use std::sync::Arc;

use datafusion_common::Result;
use datafusion_common::arrow::array::{Array, LargeBinaryArray};
use datafusion_common::arrow::compute::SortOptions;
use datafusion_common::arrow::datatypes::DataType;
use datafusion_common::arrow::row::{RowConverter, SortField};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::expr::Sort;
use datafusion_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility, WindowFrameUnits,
};

/// One node, with such keys in its sort, its windows or its aggregates.
pub fn with_plain_keys(node: LogicalPlan) -> Result<LogicalPlan> {
    let schema = match &node {
        LogicalPlan::Sort(sort) => Arc::clone(sort.input.schema()),
        LogicalPlan::Window(window) => Arc::clone(window.input.schema()),
        LogicalPlan::Aggregate(aggregate) => Arc::clone(aggregate.input.schema()),
        _ => return Ok(node),
    };
    let type_of = |key: &Sort| key.expr.get_type(schema.as_ref());
    let flatten = |keys: &mut Vec<Sort>| -> Result<()> {
        for key in keys {
            if type_of(key)?.is_nested() {
                let bytes = SortBytes(Signature::any(1, Volatility::Immutable));
                key.expr = ScalarUDF::new_from_impl(bytes).call(vec![key.expr.clone()]);
            }
        }
        Ok(())
    };
    if let LogicalPlan::Sort(mut sort) = node {
        flatten(&mut sort.expr)?;
        return Ok(LogicalPlan::Sort(sort));
    }
    let flattened = |mut call: Expr| -> Result<Transformed<Expr>> {
        match &mut call {
            Expr::AggregateFunction(function) => flatten(&mut function.params.order_by)?,
            Expr::WindowFunction(function) => {
                let params = &mut function.params;
                flatten(&mut params.order_by)?;
                let first = params.order_by.first().map(type_of).transpose()?;
                if params.window_frame.units == WindowFrameUnits::Range
                    && first.as_ref().is_some_and(lacks_ranges)
                {
                    params.window_frame.units = WindowFrameUnits::Groups;
                }
            }
            _ => {}
        }
        Ok(Transformed::yes(call))
    };
    Ok(node.map_expressions(|expr| expr.transform_up(flattened))?.data)
}

/// Whether DataFusion has no `RANGE` over this type. Such a frame has no offsets, so `GROUPS` means
/// the same.
fn lacks_ranges(key: &DataType) -> bool {
    matches!(
        key,
        DataType::Binary
            | DataType::LargeBinary
            | DataType::FixedSizeBinary(_)
            | DataType::Time64(_)
    )
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SortBytes(Signature);

impl ScalarUDFImpl for SortBytes {
    fn name(&self) -> &str {
        "sort_bytes"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::LargeBinary)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let Some(keys) = call.args.first() else {
            return datafusion_common::internal_err!("a sort key is missing");
        };
        let keys = keys.to_array(call.number_rows)?;
        let options = SortOptions { descending: false, nulls_first: false };
        let field = SortField::new_with_options(keys.data_type().clone(), options);
        let rows = RowConverter::new(vec![field])?.convert_columns(std::slice::from_ref(&keys))?;
        let bytes: LargeBinaryArray = rows
            .iter()
            .enumerate()
            .map(|(at, row)| keys.is_valid(at).then(|| row.data()))
            .collect();
        Ok(ColumnarValue::Array(Arc::new(bytes)))
    }
}
