//! A [`Call`] as a node of a DataFusion plan.

use std::hash::{Hash, Hasher};

use datafusion_common::ScalarValue;
use datafusion_common::arrow::array::ArrayRef;
use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use pactgate_sql::functions::batch::{self, Input};
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::value::{Conventions, Type, Value};

/// Puts a call into a plan, and finds it there again.
pub trait Udf {
    /// The plan's node. Each argument already has the type that the call lists for it.
    fn apply(self, arguments: Vec<Expr>) -> Expr;

    /// The call that `expr` is, with its arguments.
    fn of(expr: &Expr) -> Option<(&Self, &[Expr])>;
}

impl Udf for Call {
    fn apply(self, arguments: Vec<Expr>) -> Expr {
        let volatility = if self.volatile { Volatility::Volatile } else { Volatility::Immutable };
        let signature = match arguments.len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        ScalarUDF::new_from_impl(Node { name: self.label(), signature, call: self }).call(arguments)
    }

    fn of(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(function) = expr else { return None };
        let node = function.func.inner().downcast_ref::<Node>()?;
        Some((&node.call, &function.args))
    }
}

fn run(
    call: &Call,
    arguments: Vec<ColumnarValue>,
    rows: usize,
) -> datafusion_common::Result<ArrayRef> {
    let inputs = arguments.into_iter().map(|argument| match argument {
        ColumnarValue::Array(array) => Ok(Input::Column(array)),
        ColumnarValue::Scalar(scalar) => scalar.to_array().map(Input::Constant),
    });
    let inputs = inputs.collect::<datafusion_common::Result<Vec<_>>>()?;
    Ok(batch::compute(call, &inputs, rows)?)
}

/// A large constant as a column. DataFusion would copy it for each row, however many there are.
pub fn spread(constant: Expr, ty: Type) -> Expr {
    let first =
        |values: &[Value], call: &Call| values.first().cloned().ok_or_else(|| mistyped(call));
    let call = Call::new(Notation::Internal("a constant"), vec![ty.clone()], ty, first);
    Call { volatile: true, ..call }.apply(vec![constant])
}

#[derive(Debug)]
struct Node {
    name: String,
    signature: Signature,
    call: Call,
}

impl Node {
    fn identity(&self) -> (&Notation, &[Type], &Type, Conventions) {
        (&self.call.notation, &self.call.arguments, &self.call.returns, self.call.conventions())
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl ScalarUDFImpl for Node {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion_common::Result<DataType> {
        Ok(self.call.returns.arrow())
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion_common::Result<ColumnarValue> {
        let constant = !self.call.volatile
            && call.args.iter().all(|input| matches!(input, ColumnarValue::Scalar(_)));
        if constant && call.number_rows > 0 {
            let result = run(&self.call, call.args, 1)?;
            return Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?));
        }
        run(&self.call, call.args, call.number_rows).map(ColumnarValue::Array)
    }
}
