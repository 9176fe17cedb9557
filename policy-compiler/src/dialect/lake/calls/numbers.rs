//! Arithmetic, and comparing floats.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Value};

use super::super::writer::Writer;
use super::Operand;
use crate::policy::Lake;

pub(super) const NUMERIC: &Type = &Type::Numeric(None);

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    let ty = &call.returns;
    if !ty.is_number() || !operands.iter().all(|operand| operand.ty.is_number()) {
        return Ok(None);
    }
    let is_decimal = matches!(ty, Type::Numeric(_));
    let sql = match (name, operands) {
        ("+", [x]) => return Ok(Some(x.to_string())),
        // Adding zero turns -0 into 0.
        ("sort_key", [x]) => return Ok(Some(format!("({x} + {})", w.cast("0", ty)))),
        ("-", [x]) => format!("-({x})"),
        ("@" | "abs", [x]) => format!("abs({x})"),
        ("~", [x]) => w.pick(format!("bitwise_not({x})"), format!("~({x})")),
        ("&", [a, b]) => w.pick(format!("bitwise_and({a}, {b})"), format!("{a} & {b}")),
        ("|", [a, b]) => w.pick(format!("bitwise_or({a}, {b})"), format!("{a} | {b}")),
        ("#", [a, b]) => w.pick(format!("bitwise_xor({a}, {b})"), format!("{a} ^ {b}")),
        ("/", [a, b]) if ty.is_integer() => w.quotient(a, b),
        ("/", [a, b]) if ty.is_float() => match b.value {
            Some(Value::Float(divisor)) if divisor != 0.0 => format!("{a} / {b}"),
            _ => w.share_both(a, b, |a, b| {
                w.unless(
                    &format!("{b} = 0 AND {a} IS NOT NULL"),
                    SqlState::DIVISION_BY_ZERO,
                    &format!("{a} / {b}"),
                )
            }),
        },
        ("/", [a, b]) if ty == NUMERIC => w.divided((a, a.ty), (b, b.ty))?,
        ("div" | "+" | "-" | "%" | "mod", [a, b]) if ty == NUMERIC => {
            let (a, b) = (w.free(a, a.ty)?, w.free(b, b.ty)?);
            match name {
                "div" => w.share_both(&a, &b, |a, b| format!("({a} - {a} % {b}) / {b}")),
                _ => format!("{a} {} {b}", name.replace("mod", "%")),
            }
        }
        ("*", [a, b]) if is_decimal => w.product((a, a.ty), (b, b.ty), ty)?,
        ("+" | "-", [a, b]) if is_decimal => w.sum((a, a.ty), name, (b, b.ty), ty),
        ("+" | "-" | "*" | "%" | "mod", [a, b]) => format!("{a} {} {b}", name.replace("mod", "%")),
        _ => return Ok(None),
    };
    Ok(Some(w.cast(&sql, ty)))
}

impl Writer {
    /// In Postgres and Spark NaN equals itself, and is above every number.
    pub(in crate::dialect::lake) fn compare_floats(
        &self,
        a: &str,
        symbol: &str,
        b: &str,
    ) -> String {
        if self.lake == Lake::Spark {
            return format!("({a} {symbol} {b})");
        }
        self.share_both(a, b, |a, b| {
            let (x, y) = (self.is_nan(a), self.is_nan(b));
            format!("CASE WHEN {x} OR {y} THEN {x} {symbol} {y} ELSE {a} {symbol} {b} END")
        })
    }
}
