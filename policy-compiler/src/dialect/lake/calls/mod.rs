//! Translates calls. Each family answers `None` for a call that is not its own or that it cannot
//! translate, and a call that none answers is refused by name.

mod arrays;
mod calendar;
mod casts;
mod dates;
mod decimals;
mod fields;
mod masks;
mod math;
mod numbers;
mod patterns;
mod text;

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::barrier::TOKEN;
use super::writer::Writer;

pub(super) struct Operand<'a> {
    pub sql: String,
    pub ty: &'a Type,
    /// Set for a constant.
    pub value: Option<Value>,
}

impl std::fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.sql)
    }
}

impl std::ops::Deref for Operand<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.sql
    }
}

impl Operand<'_> {
    fn text(&self) -> Option<&str> {
        if let Some(Value::Text(text)) = &self.value { Some(text) } else { None }
    }

    fn int(&self) -> Option<i64> {
        if let Some(Value::Int(number)) = self.value { Some(number) } else { None }
    }
}

type Family = fn(&Writer, &str, &Call, &[Operand<'_>]) -> Result<Option<String>>;

const FAMILIES: [Family; 7] = [
    numbers::call,
    math::call,
    dates::call,
    fields::call,
    patterns::call,
    text::call,
    arrays::call,
];

impl Writer {
    pub(in crate::dialect::lake) fn call(
        &self,
        call: &Call,
        operands: &[Operand<'_>],
    ) -> Result<String> {
        let name = match (&call.notation, operands) {
            (Notation::Internal(TOKEN), _) => {
                return Ok(self
                    .pick("(random() < 2)", "(monotonically_increasing_id() >= 0)")
                    .to_owned());
            }
            (Notation::Mask(mask), [value, salt @ ..]) => {
                return masks::masked(self, *mask, value, salt.first());
            }
            _ if !call.takes_nulls
                && operands.iter().any(|operand| operand.value == Some(Value::Null)) =>
            {
                return Ok(self.cast("NULL", &call.returns));
            }
            (Notation::Keyword("nullif"), [value, other]) if call.returns.is_float() => {
                return Ok(self.share_both(value, other, |a, b| {
                    format!("CASE WHEN {} THEN NULL ELSE {a} END", self.compare_floats(a, "=", b))
                }));
            }
            (Notation::Keyword(name @ ("coalesce" | "nullif")), _) => {
                let operands: Vec<&str> = operands.iter().map(|it| it.sql.as_str()).collect();
                return Ok(format!("{name}({})", operands.join(", ")));
            }
            (Notation::Cast, [value]) => {
                return self.converted(value, value.ty, &call.returns, call.zone);
            }
            (
                Notation::Function(name)
                | Notation::Keyword(name)
                | Notation::Operator(name)
                | Notation::Internal(name),
                _,
            ) => name,
            _ => "",
        };
        for family in FAMILIES {
            if let Some(sql) = family(self, name, call, operands)? {
                return Ok(sql);
            }
        }
        let types: Vec<String> = call.arguments.iter().map(Type::to_string).collect();
        let kind =
            if matches!(call.notation, Notation::Operator(_)) { "operator" } else { "function" };
        self.refuse(format_args!("this use of the {kind} {name}({})", types.join(", ")))
    }
}
