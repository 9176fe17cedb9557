//! The conversions that the scan's cast cannot be left to make.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::value::{Type, Value, Zone, canonical_jsonb, json_of};

use super::columns::scalar_type;
use super::units::stored_range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Conversion {
    /// From sixteen bytes.
    Uuid,
    /// From bytes that should be UTF-8.
    Text,
    /// From structs, maps and nested lists.
    Jsonb,
    /// From a date or timestamp in another unit.
    Unit,
}

impl Conversion {
    pub(crate) fn apply(self, column: &str, ty: &Type, input: Expr) -> Expr {
        let signature = Signature::any(1, Volatility::Immutable);
        let function =
            Convert { conversion: self, column: column.to_owned(), ty: ty.clone(), signature };
        ScalarUDF::new_from_impl(function).call(vec![input])
    }

    /// Converts an array. A failure has no cause, because Arrow's errors quote the value.
    fn run(self, array: &dyn Array, ty: &Type) -> Option<ArrayRef> {
        let texts: Vec<Option<String>> = match self {
            Self::Text | Self::Unit => return cast(array, &ty.arrow()),
            Self::Uuid => {
                array.as_fixed_size_binary_opt()?.iter().map(|bytes| bytes.map(uuid)).collect()
            }
            Self::Jsonb => {
                let canonical = |text: String| match text.as_str() {
                    NULL => Some(None),
                    json => canonical_jsonb(json).ok().map(Some),
                };
                json(array)?.into_iter().map(canonical).collect::<Option<_>>()?
            }
        };
        Some(Arc::new(StringArray::from(texts)))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Convert {
    conversion: Conversion,
    column: String,
    ty: Type,
    signature: Signature,
}

impl ScalarUDFImpl for Convert {
    fn name(&self) -> &str {
        "from_parquet"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> Result<DataType> {
        Ok(self.ty.arrow())
    }

    fn preimage(
        &self,
        arguments: &[Expr],
        other: &Expr,
        context: &SimplifyContext,
    ) -> Result<PreimageResult> {
        let ([input], Expr::Literal(literal, _)) = (arguments, other) else {
            return Ok(PreimageResult::None);
        };
        Ok(match stored_range(&context.get_data_type(input)?, literal) {
            Some(range) => PreimageResult::Range { expr: input.clone(), interval: Box::new(range) },
            None => PreimageResult::None,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let failure = || {
            let message = format!(
                "the Parquet column \"{}\" holds a value that cannot be read as {}",
                self.column, self.ty
            );
            DataFusionError::from(SqlError::new(SqlState::DATA_EXCEPTION, message))
        };
        let array = call.args.first().ok_or_else(failure)?.to_array(call.number_rows)?;
        self.conversion.run(array.as_ref(), &self.ty).map(ColumnarValue::Array).ok_or_else(failure)
    }
}

/// A cast that fails where Arrow's default is to give NULL.
fn cast(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

fn uuid(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(36);
    for (index, byte) in bytes.iter().enumerate() {
        if matches!(index, 4 | 6 | 8 | 10) {
            text.push('-');
        }
        let digits = [byte >> 4, byte & 15].into_iter();
        text.extend(digits.filter_map(|digit| char::from_digit(u32::from(digit), 16)));
    }
    text
}

const NULL: &str = "null";

/// Each row of `array` as JSON.
fn json(array: &dyn Array) -> Option<Vec<String>> {
    match array.data_type() {
        DataType::Struct(_) => structs(array.as_struct_opt()?),
        DataType::Map(..) => array.as_map_opt()?.iter().map(map).collect(),
        DataType::List(_) => array.as_list_opt::<i32>()?.iter().map(list).collect(),
        DataType::LargeList(_) => array.as_list_opt::<i64>()?.iter().map(list).collect(),
        DataType::FixedSizeList(..) => array.as_fixed_size_list_opt()?.iter().map(list).collect(),
        other => {
            let ty = scalar_type(other)?;
            let array = cast(array, &ty.arrow())?;
            let spell = |row: usize| match Value::from_array(array.as_ref(), row, &ty).ok()? {
                Value::Null => Some(NULL.to_owned()),
                value => Some(json_of(&value, &ty, Zone::UTC)),
            };
            (0..array.len()).map(spell).collect()
        }
    }
}

fn structs(array: &StructArray) -> Option<Vec<String>> {
    let mut rows: Vec<Vec<String>> = vec![Vec::new(); array.len()];
    for (field, values) in array.fields().iter().zip(array.columns()) {
        let key = quote(field.name());
        for (members, value) in rows.iter_mut().zip(json(values.as_ref())?) {
            members.push(format!("{key}:{value}"));
        }
    }
    let spell = |(row, members): (usize, Vec<String>)| {
        if array.is_null(row) { NULL.to_owned() } else { object(&members) }
    };
    Some(rows.into_iter().enumerate().map(spell).collect())
}

fn map(entries: Option<StructArray>) -> Option<String> {
    let Some(entries) = entries else { return Some(NULL.to_owned()) };
    let [keys, values] = entries.columns() else { return None };
    let mut members = Vec::new();
    for (key, value) in json(keys.as_ref())?.into_iter().zip(json(values.as_ref())?) {
        let key = if key.starts_with('"') { key } else { quote(&key) };
        members.push(format!("{key}:{value}"));
    }
    Some(object(&members))
}

fn list(items: Option<ArrayRef>) -> Option<String> {
    let Some(items) = items else { return Some(NULL.to_owned()) };
    Some(format!("[{}]", json(items.as_ref())?.join(",")))
}

fn object(members: &[String]) -> String {
    format!("{{{}}}", members.join(","))
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
