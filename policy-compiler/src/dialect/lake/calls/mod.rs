//! Translates calls. Each family answers `None` for a call that is not its own or that it cannot
//! translate, and a call that none answers is refused by name.

mod arrays;
mod buckets;
pub(super) mod calendar;
mod casts;
mod dates;
pub(super) mod decimals;
mod editing;
mod fields;
mod floats;
mod formats;
mod gathered;
mod intervals;
mod keyed;
pub(super) mod masks;
mod math;
mod modifiers;
mod numbers;
mod numerals;
mod overflow;
pub(super) mod patterns;
mod printing;
mod reading;
mod records;
mod text;

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{DateStyle, IntervalStyle, Type, Value};

use super::barrier::TOKEN;
use super::fragment::{Fragment, sql};
use super::json;
use super::writer::Writer;

const NAME_CAST: &str = "a cast between a name and an OID";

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

const FAMILIES: [Family; 17] = [
    json::call,
    json::built,
    records::call,
    modifiers::call,
    buckets::call,
    numbers::call,
    math::call,
    dates::call,
    intervals::call,
    formats::call,
    numerals::call,
    fields::call,
    patterns::call,
    text::call,
    arrays::call,
    editing::call,
    gathered::call,
];

impl Writer {
    pub fn call(&self, call: &Call, operands: &[Operand<'_>]) -> Result<Fragment> {
        self.check_style(call)?;
        let name = match (&call.notation, operands) {
            _ if call.lookup.is_some() => {
                let what = match call.notation {
                    Notation::Internal("names" | NAME_CAST) | Notation::Cast => NAME_CAST.into(),
                    _ => format!("the catalog's function {}", call.label()),
                };
                return self.refuse(format_args!("{what} for each row of a query of datasets"));
            }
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
                return self.converted(value, value.ty, &call.returns, call.conventions());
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

    /// Refuses a call whose text one of the session's settings would change. Values are printed
    /// only in the default style.
    fn check_style(&self, call: &Call) -> Result<()> {
        let style = call.style;
        if style.is_plain() || !call.uses_style() {
            return Ok(());
        }
        let takes = |test: fn(&Type) -> bool| call.arguments.iter().any(|ty| ty.contains(test));
        let is_interval = |ty: &Type| *ty == Type::Interval;
        let is_dated = |ty: &Type| matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz);
        let setting = if style.dates != DateStyle::Iso && takes(is_dated) {
            "DateStyle"
        } else if style.intervals != IntervalStyle::Postgres && takes(is_interval)
            || style.intervals == IntervalStyle::SqlStandard && call.returns.contains(is_interval)
        {
            "IntervalStyle"
        } else if style.extra_float_digits < 1 && takes(Type::is_float) {
            "extra_float_digits"
        } else if style.escapes_bytea && takes(|ty| *ty == Type::Bytea) {
            "bytea_output"
        } else {
            return Ok(());
        };
        self.refuse(format_args!("converting a column to or from text under this {setting}"))
    }
}
