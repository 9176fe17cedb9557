//! A [`Call`] as a node of a DataFusion plan, and how the embedded engine runs it.

mod batches;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_common::arrow::array::ArrayRef;
use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::stop;
use pactgate_sql::value::{Conventions, Type, Value, to_array};

/// The most that a kernel may build from one batch. DataFusion does not count this memory.
const MAX_BATCH_BYTES: usize = 128 << 20;
const LONG_VALUE: usize = 4 << 10;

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

fn run(call: &Call, inputs: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
    stop::check()?;
    if let Some(result) = batches::compute(call, inputs, rows)? {
        return Ok(result);
    }
    let mut values = Vec::with_capacity(inputs.len());
    for (input, ty) in inputs.iter().zip(&call.arguments) {
        values.push(match input {
            ColumnarValue::Scalar(scalar) => Value::from_array(&scalar.to_array()?, 0, ty)?,
            ColumnarValue::Array(_) => Value::Null,
        });
    }
    let mut results = Vec::with_capacity(rows);
    let mut held = 0;
    for row in 0..rows {
        for ((value, input), ty) in values.iter_mut().zip(inputs).zip(&call.arguments) {
            if let ColumnarValue::Array(array) = input {
                *value = Value::from_array(array, row, ty)?;
            }
        }
        let skipped = !call.takes_nulls && values.iter().any(Value::is_null);
        let result = if skipped { Value::Null } else { (call.row)(&values, call)? };
        held += bytes_of(&result);
        // A row of long values may have taken long.
        if values.iter().any(|value| bytes_of(value) > LONG_VALUE) {
            stop::check()
        } else {
            stop::step()
        }?;
        if held > MAX_BATCH_BYTES {
            let message = format!(
                "{} makes more than {} MiB from one batch of rows",
                call.label(),
                MAX_BATCH_BYTES >> 20
            );
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        results.push(result);
    }
    to_array(results, &call.returns)
}

/// A large constant as a column. DataFusion would copy it for each row, however many there are.
pub fn spread(constant: Expr, ty: Type) -> Expr {
    let first =
        |values: &[Value], call: &Call| values.first().cloned().ok_or_else(|| mistyped(call));
    let call = Call::new(Notation::Internal("a constant"), vec![ty.clone()], ty, first);
    Call { volatile: true, ..call }.apply(vec![constant])
}

fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) | Value::Record(items) => {
            items.iter().map(|item| size_of::<Value>() + bytes_of(item)).sum()
        }
        _ => 0,
    }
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
            let result = run(&self.call, &call.args, 1)?;
            return Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?));
        }
        Ok(ColumnarValue::Array(Arc::clone(&run(&self.call, &call.args, call.number_rows)?)))
    }
}
