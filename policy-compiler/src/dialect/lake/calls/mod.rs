//! Translates calls. Each family answers `None` for a call that is not its own or that it cannot
//! translate, and a call that none answers is refused by name.

mod arrays;
pub(super) mod calendar;
mod casts;
mod dates;
pub(super) mod decimals;
mod fields;
mod keyed;
pub(super) mod masks;
mod math;
mod numbers;
pub(super) mod patterns;
mod text;

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::barrier::TOKEN;
use super::fragment::{Fragment, sql};
use super::json;
use super::writer::Writer;

pub(super) struct Operand<'a> {
    pub sql: Fragment,
    pub ty: &'a Type,
    /// Its value, if it is a constant.
    pub value: Option<Value>,
}

impl std::ops::Deref for Operand<'_> {
    type Target = Fragment;

    fn deref(&self) -> &Fragment {
        &self.sql
    }
}

impl Operand<'_> {
    fn as_text(&self) -> Option<&str> {
        if let Some(Value::Text(text)) = &self.value { Some(text) } else { None }
    }

    fn as_nonempty_text(&self) -> Option<&str> {
        self.as_text().filter(|text| !text.is_empty())
    }

    fn as_int(&self) -> Option<i64> {
        if let Some(Value::Int(number)) = self.value { Some(number) } else { None }
    }
}

fn fragments(operands: &[Operand<'_>]) -> Vec<Fragment> {
    operands.iter().map(|operand| operand.sql.clone()).collect()
}

type Family = fn(&Writer, &str, &Call, &[Operand<'_>]) -> Result<Option<Fragment>>;

const FAMILIES: [Family; 8] = [
    json::call,
    numbers::call,
    math::call,
    dates::call,
    fields::call,
    patterns::call,
    text::call,
    arrays::call,
];

impl Writer {
    pub fn call(&self, call: &Call, operands: &[Operand<'_>]) -> Result<Fragment> {
        let name = match (&call.notation, operands) {
            (Notation::Internal(TOKEN), _) => return Ok(Fragment::plain(self.dialect.token())),
            (Notation::Mask(mask), [value, salt @ ..]) => {
                return masks::masked(self, *mask, value, salt.first());
            }
            (Notation::Fields(paths), [document, salt @ ..]) => {
                return json::masked(self, paths, document, salt.first());
            }
            _ if !call.takes_nulls
                && operands.iter().any(|operand| operand.value == Some(Value::Null)) =>
            {
                return Ok(self.null(&call.returns));
            }
            (Notation::Keyword("nullif"), [value, other]) if call.returns.is_float() => {
                return Ok(self.share_both(value, other, |a, b| {
                    let equal = self.compare_floats(a, "=", b);
                    sql!("CASE WHEN {equal} THEN NULL ELSE {a} END", equal, a)
                }));
            }
            (Notation::Keyword(name @ ("coalesce" | "nullif")), _) => {
                return Ok(sql!("{name}({list})", list = Fragment::list(&fragments(operands))));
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
