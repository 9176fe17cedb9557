//! The one kind of function node in a plan: a Postgres function, operator, cast or mask with its
//! types settled. Dialects print it by its notation, and the embedded engine runs its kernel.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_common::arrow::array::ArrayRef;
use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::contract::Mask;
use crate::error::{Result, SqlError, SqlState};
use crate::stop;
use crate::value::{Type, Value, Zone, to_array};

/// What a kernel builds is outside DataFusion's account of memory, so it has a bound of its own.
const MAX_BATCH_BYTES: usize = 128 << 20;
const LONG_VALUE: usize = 4 << 10;

/// How Postgres writes a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Notation {
    /// `pg_catalog.name(arguments)`
    Function(&'static str),
    /// `NAME(arguments)`, where the name is a keyword: `greatest`, `least`.
    Keyword(&'static str),
    /// `left symbol right`, or `symbol right`.
    Operator(&'static str),
    /// `left symbol ANY (array)`, or `ALL`.
    Quantified {
        symbol: &'static str,
        all: bool,
    },
    /// `ARRAY[arguments]`
    Array,
    /// The only argument as the result's type.
    Cast,
    Mask(Mask),
    /// `array[index]`
    Element,
    /// A step of the embedded engine's that Postgres has no spelling for.
    Internal(&'static str),
}

/// Computes one row. Unless the call `takes_nulls`, no argument is NULL.
pub(crate) type RowKernel = fn(&[Value], &Call) -> Result<Value>;

/// Computes a batch of the given length, or declines with `None` and leaves it to the row kernel.
pub(crate) type BatchKernel = fn(&[ColumnarValue], usize, &Call) -> Result<Option<ArrayRef>>;

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub notation: Notation,
    pub arguments: Vec<Type>,
    pub returns: Type,
    /// The zone in which a `timestamptz` has a calendar date.
    pub zone: Zone,
    /// Whether some arguments make it raise an error, on any engine.
    pub can_fail: bool,
    pub takes_nulls: bool,
    pub volatile: bool,
    /// Whether the embedded engine can run it.
    pub has_kernel: bool,
    pub row: RowKernel,
    pub batch: Option<BatchKernel>,
    /// What a function of the catalog looks things up in.
    pub catalog: Option<Arc<crate::catalog::Catalog>>,
}

impl Call {
    /// A strict, repeatable call that may fail: change the fields that differ.
    pub fn new(notation: Notation, arguments: Vec<Type>, returns: Type, row: RowKernel) -> Self {
        Self {
            notation,
            arguments,
            returns,
            zone: Zone::UTC,
            can_fail: true,
            takes_nulls: false,
            volatile: false,
            has_kernel: true,
            row,
            batch: None,
            catalog: None,
        }
    }

    /// The plan's node. Each argument already has the type that the call lists for it.
    pub fn apply(self, arguments: Vec<Expr>) -> Expr {
        let volatility = if self.volatile { Volatility::Volatile } else { Volatility::Immutable };
        let signature = match arguments.len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        ScalarUDF::new_from_impl(Node { name: self.label(), signature, call: self }).call(arguments)
    }

    /// The call that `expr` is, with its arguments.
    pub fn of(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(function) = expr else { return None };
        let node = function.func.inner().downcast_ref::<Node>()?;
        Some((&node.call, &function.args))
    }

    /// Whether Postgres's answer depends on the session's time zone.
    pub fn uses_zone(&self) -> bool {
        let instants =
            self.arguments.iter().chain([&self.returns]).any(|ty| *ty == Type::TimestampTz);
        match (&self.notation, self.arguments.len()) {
            (Notation::Function("timezone"), _)
            | (Notation::Function("to_timestamp"), 1)
            | (Notation::Function("date_trunc"), 3) => false,
            (Notation::Function(_) | Notation::Operator(_) | Notation::Cast, _) => instants,
            _ => false,
        }
    }

    fn label(&self) -> String {
        match &self.notation {
            Notation::Function(name)
            | Notation::Keyword(name)
            | Notation::Operator(name)
            | Notation::Internal(name) => (*name).to_owned(),
            Notation::Quantified { symbol, all: true } => format!("{symbol}all"),
            Notation::Quantified { symbol, all: false } => format!("{symbol}any"),
            Notation::Array => "array".to_owned(),
            Notation::Cast => match self.returns {
                Type::Numeric(Some(digits)) => {
                    format!("as_numeric_{}_{}", digits.precision, digits.scale)
                }
                _ => format!("as_{}", self.returns.catalog_name()),
            },
            Notation::Mask(mask) => mask.name().to_owned(),
            Notation::Element => "element".to_owned(),
        }
    }

    fn identity(&self) -> (&Notation, &[Type], &Type, Zone) {
        (&self.notation, &self.arguments, &self.returns, self.zone)
    }

    fn run(&self, inputs: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
        stop::check()?;
        if let Some(batch) = self.batch
            && let Some(result) = batch(inputs, rows, self)?
        {
            return Ok(result);
        }
        let mut values = Vec::with_capacity(inputs.len());
        for (input, ty) in inputs.iter().zip(&self.arguments) {
            values.push(match input {
                ColumnarValue::Scalar(scalar) => Value::from_array(&scalar.to_array()?, 0, ty)?,
                ColumnarValue::Array(_) => Value::Null,
            });
        }
        let (mut results, mut held) = (Vec::with_capacity(rows), 0);
        for row in 0..rows {
            for ((value, input), ty) in values.iter_mut().zip(inputs).zip(&self.arguments) {
                if let ColumnarValue::Array(array) = input {
                    *value = Value::from_array(array, row, ty)?;
                }
            }
            let skipped = !self.takes_nulls && values.iter().any(Value::is_null);
            let result = if skipped { Value::Null } else { (self.row)(&values, self)? };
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
                    self.label(),
                    MAX_BATCH_BYTES >> 20
                );
                return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
            }
            results.push(result);
        }
        to_array(results, &self.returns)
    }
}

/// A large constant as a column. DataFusion would copy it for each row, however many there are.
pub(crate) fn spread(constant: Expr, ty: Type) -> Expr {
    let first =
        |values: &[Value], call: &Call| values.first().cloned().ok_or_else(|| mistyped(call));
    let call = Call::new(Notation::Internal("a constant"), vec![ty.clone()], ty, first);
    Call { volatile: true, ..call }.apply(vec![constant])
}

fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) => items.iter().map(|item| size_of::<Value>() + bytes_of(item)).sum(),
        _ => 0,
    }
}

/// What a kernel answers to arguments that its signature rules out.
pub(crate) fn mistyped(call: &Call) -> SqlError {
    SqlError::unsupported(format_args!("{} of these arguments on this engine", call.label()))
}

#[derive(Debug)]
struct Node {
    name: String,
    signature: Signature,
    call: Call,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.call.identity() == other.call.identity()
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.call.identity().hash(state);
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
            let result = self.call.run(&call.args, 1)?;
            return Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?));
        }
        Ok(ColumnarValue::Array(Arc::clone(&self.call.run(&call.args, call.number_rows)?)))
    }
}
