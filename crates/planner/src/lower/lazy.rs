//! `AND`, `OR` and `COALESCE` that skip an operand for the rows that are already decided.
//!
//! DataFusion evaluates both sides on a whole batch, so `x <> 0 AND 1 / x > 0` would fail where
//! Postgres answers. After optimisation, each such chain becomes one function that holds its
//! operands.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use datafusion_common::arrow::array::{
    Array, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array,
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
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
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
    let operands: Vec<Expr> =
        operands.into_iter().map(&mut positional).collect::<pactgate_sql::error::Result<_>>()?;
    let operands =
        operands.into_iter().map(|expr| Operand { expr, built: OnceLock::new() }).collect();
    // Volatile, so that nothing mistakes it for a constant when it has no inputs.
    let signature = match inputs.len() {
        0 => Signature::nullary(Volatility::Volatile),
        count => Signature::any(count, Volatility::Volatile),
    };
    Ok(ScalarUDF::new_from_impl(Chain { decisive, returns, operands, signature }).call(inputs))
}

#[derive(Debug)]
struct Operand {
    /// Over columns that are named by their position among the chain's arguments.
    expr: Expr,
    /// Kept from the first batch that needs it, since a long `IN` list is slow to build.
    built: OnceLock<Arc<dyn PhysicalExpr>>,
}

impl Operand {
    fn physical(&self, batch: &RecordBatch) -> Result<&Arc<dyn PhysicalExpr>> {
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let schema = DFSchema::try_from(batch.schema())?;
        let built = create_physical_expr(&self.expr, &schema, &ExecutionProps::new())?;
        Ok(self.built.get_or_init(|| built))
    }
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        self.expr == other.expr
    }
}

impl Eq for Operand {}

impl Hash for Operand {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.expr.hash(state);
    }
}

/// The rows that are NULL, or not `decisive`.
fn undecided(truths: &BooleanArray, decisive: bool) -> BooleanArray {
    let other = if decisive { !truths.values() } else { truths.values().clone() };
    let open = match truths.nulls() {
        Some(known) => &other | &!known.inner(),
        None => other,
    };
    BooleanArray::new(open, None)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Chain {
    /// The value that settles a row: true for `OR`, false for `AND`. Any settles `COALESCE`.
    decisive: Option<bool>,
    returns: DataType,
    operands: Vec<Operand>,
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
        let batch = RecordBatch::try_new_with_options(schema, arrays, &options)?;
        let mut result = match self.decisive {
            Some(decisive) => Arc::new(BooleanArray::from(vec![!decisive; rows])),
            None => new_null_array(&self.returns, rows),
        };
        for operand in &self.operands {
            let open = match result.as_boolean_opt().zip(self.decisive) {
                Some((truths, decisive)) => undecided(truths, decisive),
                None => is_null(&result)?,
            };
            if open.true_count() == 0 {
                break;
            }
            let operand = operand.physical(&batch)?;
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
