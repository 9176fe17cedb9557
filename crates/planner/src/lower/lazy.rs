//! `AND`, `OR` and `COALESCE` that skip an operand for the rows that are already decided.
//!
//! DataFusion evaluates both sides on a whole batch, so `x <> 0 AND 1 / x > 0` would fail where
//! Postgres answers. After optimisation, each such chain becomes one function that holds its
//! operands.

use std::sync::Arc;

use datafusion_common::arrow::array::{
    AsArray, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array,
};
use datafusion_common::arrow::compute::kernels::zip::zip;
use datafusion_common::arrow::compute::{and_kleene, is_null, or_kleene};
use datafusion_common::arrow::datatypes::{DataType, Field, Schema};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::expr_rewriter::NamePreserver;
use datafusion_expr::utils::split_binary_owned;
use datafusion_expr::{
    ColumnarValue, Expr, LogicalPlan, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use pactgate_sql::functions::Call;
use pactgate_sql::functions::nulls::COALESCE;
use pactgate_sql::value::Type;

use crate::build;
use crate::failure::can_fail;
use crate::udf::Udf;

/// The last step before an optimised plan becomes a physical one.
/// It makes `AND` and `OR` evaluate an operand that can fail only for rows that still need it.
pub fn short_circuit(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        let is_projection = matches!(node, LogicalPlan::Projection(_));
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            let expr = chains(lists_of_constants(expr)?)?;
            Ok(Transformed::yes(name.restore(if is_projection { bounded(expr) } else { expr })))
        })
    });
    Ok(rewritten?.data)
}

/// DataFusion tries an `IN` list on no rows, and takes whatever gives a value there for a constant.
fn lists_of_constants(expr: Expr) -> Result<Expr> {
    let spelled_out = expr.transform_up(|node| match node {
        Expr::InList(within)
            if !within.expr.is_volatile()
                && within.list.iter().any(|item| item.as_literal().is_none()) =>
        {
            let any = build::any_of(
                within.list.into_iter().map(|item| within.expr.as_ref().clone().eq(item)).collect(),
            );
            Ok(Transformed::yes(if within.negated { build::not(any) } else { any }))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(spelled_out?.data)
}

/// Holds a column that repeats a large constant to the limit on a batch.
fn bounded(expr: Expr) -> Expr {
    const LARGE: usize = 1 << 10;
    let value = expr.clone().unalias();
    let large = value.as_literal().filter(|constant| constant.size() > LARGE);
    match large.and_then(|constant| Type::from_arrow(&constant.data_type())) {
        Some(ty) => crate::udf::spread(value, ty),
        None => expr,
    }
}

fn chains(expr: Expr) -> Result<Expr> {
    Ok(build::replace(expr, |node| match (node, Call::of(node)) {
        (Expr::BinaryExpr(chain), _)
            if matches!(chain.op, Operator::And | Operator::Or) && can_fail(node) =>
        {
            let mut operands = split_binary_owned(node.clone(), chain.op);
            operands.sort_by_cached_key(can_fail);
            chain_of(operands, Some(chain.op == Operator::Or), DataType::Boolean).map(Some)
        }
        (_, Some((call, operands))) if call.notation == COALESCE => {
            chain_of(operands.to_vec(), None, call.returns.arrow()).map(Some)
        }
        _ => Ok(None),
    })?)
}

fn chain_of(
    operands: Vec<Expr>,
    decisive: Option<bool>,
    returns: DataType,
) -> pactgate_sql::error::Result<Expr> {
    let mut inputs: Vec<Expr> = Vec::new();
    let mut positional = |operand| {
        build::replace(chains(operand)?, |leaf| {
            if !matches!(leaf, Expr::Column(_) | Expr::ScalarSubquery(_)) {
                return Ok(None);
            }
            let known = inputs.iter().position(|input| input == leaf);
            let position = known.unwrap_or(inputs.len());
            inputs.extend(known.is_none().then(|| leaf.clone()));
            Ok(Some(build::column(&position.to_string())))
        })
    };
    let operands =
        operands.into_iter().map(&mut positional).collect::<pactgate_sql::error::Result<_>>()?;
    // Volatile, so that nothing mistakes it for a constant when it has no inputs.
    let signature = match inputs.len() {
        0 => Signature::nullary(Volatility::Volatile),
        count => Signature::any(count, Volatility::Volatile),
    };
    Ok(ScalarUDF::new_from_impl(Chain { decisive, returns, operands, signature }).call(inputs))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Chain {
    /// The value that settles a row: true for `OR`, false for `AND`. Any settles `COALESCE`.
    decisive: Option<bool>,
    returns: DataType,
    /// Over columns that are named by their position among the arguments.
    operands: Vec<Expr>,
    signature: Signature,
}

impl ScalarUDFImpl for Chain {
    fn name(&self) -> &str {
        match self.decisive {
            Some(true) => "lazy_or",
            Some(false) => "lazy_and",
            None => "lazy_coalesce",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = call.number_rows;
        let arrays = call
            .args
            .into_iter()
            .map(|input| input.into_array(rows))
            .collect::<Result<Vec<_>>>()?;
        let fields = arrays
            .iter()
            .enumerate()
            .map(|(at, array)| Field::new(at.to_string(), array.data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), arrays, &options)?;
        let schema = DFSchema::try_from(schema)?;
        let mut result = match self.decisive {
            Some(decisive) => Arc::new(BooleanArray::from(vec![!decisive; rows])),
            None => new_null_array(&self.returns, rows),
        };
        for operand in &self.operands {
            let open = match result.as_boolean_opt().filter(|_| self.decisive.is_some()) {
                Some(truths) => truths.iter().map(|so_far| Some(so_far != self.decisive)).collect(),
                None => is_null(&result)?,
            };
            if open.true_count() == 0 {
                break;
            }
            let operand = datafusion_physical_expr::create_physical_expr(
                operand,
                &schema,
                &ExecutionProps::new(),
            )?;
            let values = operand.evaluate_selection(&batch, &open)?.into_array(rows)?;
            result = match (self.decisive, result.as_boolean_opt().zip(values.as_boolean_opt())) {
                (None, _) => zip(&open, &values, &result)?,
                (Some(true), Some((so_far, values))) => Arc::new(or_kleene(so_far, values)?),
                (Some(false), Some((so_far, values))) => Arc::new(and_kleene(so_far, values)?),
                _ => return datafusion_common::internal_err!("a condition is not boolean"),
            };
        }
        Ok(ColumnarValue::Array(result))
    }
}
