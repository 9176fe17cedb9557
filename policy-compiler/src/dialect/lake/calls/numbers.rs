//! Arithmetic, and comparing floats.

use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::super::dialect::Bitwise;
use super::super::fragment::{Fragment, sql};
use super::super::types::NUMERIC;
use super::super::writer::Writer;
use super::Operand;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let ty = &call.returns;
    if !ty.is_number() || !operands.iter().all(|operand| operand.ty.is_number()) {
        return Ok(None);
    }
    let is_decimal = matches!(ty, Type::Numeric(_));
    let symbol = if name == "mod" { "%" } else { name };
    let value = match (name, operands) {
        ("+", [x]) => return Ok(Some(x.sql.clone())),
        // Adding zero turns -0 into 0.
        ("sort_key", [x]) => {
            let zero = w.cast(&Fragment::number(0), ty);
            return Ok(Some(sql!("({x} + {zero})", x, zero)));
        }
        ("-", [x]) => sql!("-({x})", x),
        ("@" | "abs", [x]) => sql!("abs({x})", x),
        ("~", [x]) => Fragment::call(w.spellings.bitwise_not, &[&x.sql]),
        ("&", [a, b]) => w.dialect.bitwise(Bitwise::And, a, b),
        ("|", [a, b]) => w.dialect.bitwise(Bitwise::Or, a, b),
        ("#", [a, b]) => w.dialect.bitwise(Bitwise::Xor, a, b),
        ("/", [a, b]) if ty.is_integer() => w.quotient(a, b),
        ("+" | "-" | "*" | "/", [a, b]) if ty.is_float() => {
            return Ok(Some(w.float_arithmetic([a, b], name, ty)));
        }
        ("/", [a, b]) if ty == NUMERIC => w.divided((&a.sql, a.ty), (&b.sql, b.ty))?,
        ("div" | "+" | "-" | "%" | "mod", [a, b]) if ty == NUMERIC => {
            let a = w.free(a, a.ty)?;
            let b = w.free(b, b.ty)?;
            match name {
                "div" => w.share_both(&a, &b, |a, b| sql!("({a} - {a} % {b}) / {b}", a, b)),
                _ => sql!("{a} {symbol} {b}", a, b),
            }
        }
        ("*", [a, b]) if is_decimal => w.product((&a.sql, a.ty), (&b.sql, b.ty), ty)?,
        ("+" | "-", [a, b]) if is_decimal => w.sum((&a.sql, a.ty), name, (&b.sql, b.ty), ty),
        ("+" | "-" | "*" | "%" | "mod", [a, b]) => sql!("{a} {symbol} {b}", a, b),
        _ => return Ok(None),
    };
    Ok(Some(w.cast(&value, ty)))
}

impl Writer {
    /// Compares as Postgres does, where NaN equals itself and is above every number.
    pub fn compare_floats(&self, a: &Fragment, symbol: &str, b: &Fragment) -> Fragment {
        if !self.quirks.nan_is_unordered {
            return sql!("({a} {symbol} {b})", a, b);
        }
        self.share_both(a, b, |a, b| {
            let x = self.is_nan(a);
            let y = self.is_nan(b);
            sql!("CASE WHEN {x} OR {y} THEN {x} {symbol} {y} ELSE {a} {symbol} {b} END", x, y, a, b)
        })
    }
}
