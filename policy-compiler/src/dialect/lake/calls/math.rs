//! Rounding, and the functions of real numbers.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::super::types::FREE;
use super::super::writer::{RANDOM, Writer};
use super::Operand;
use super::numbers::NUMERIC;

const FLOAT: &Type = &Type::Float8;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    if !call.returns.is_number() || !operands.iter().all(|operand| operand.ty.is_number()) {
        return Ok(None);
    }
    let sql = match (name, operands) {
        ("random", []) => RANDOM.to_owned(),
        ("sign", [x]) => w.share(x, |x| format!("CASE WHEN {} THEN 0 WHEN {x} > 0 THEN 1 WHEN {x} < 0 THEN -1 WHEN {x} = 0 THEN 0 END", if call.returns.is_float() { w.is_nan(x) } else { "false".to_owned() })),
        ("round", [x]) if x.ty.is_float() => w.rint(x),
        // Spark's own give a bigint, which stops at its largest value.
        ("floor" | "ceil" | "ceiling" | "trunc", [x]) if x.ty.is_float() => w.share(x, |x| {
            let whole = w.cast(&match name {
                "trunc" => format!("CASE WHEN {x} < 0 THEN ceil({x}) ELSE floor({x}) END"),
                _ => format!("{name}({x})"),
            }, FLOAT);
            format!("CASE WHEN {x} <> 0 AND abs({x}) < 1e18 THEN abs({whole}) * sign({x}) ELSE {x} END")
        }),
        ("floor" | "ceil" | "ceiling" | "round", [x]) => format!("{name}({x})"),
        ("trunc", [x]) => w.share(x, |x| format!("({x} - {x} % 1)")),
        ("round" | "trunc", [x, places]) => match places.int() {
            Some(places) if places >= x.ty.digits().unwrap_or(FREE).scale.into() => w.free(x, x.ty)?,
            Some(places @ -19..=18) => {
                let unit = bigdecimal::BigDecimal::new(1.into(), places).to_plain_string();
                let (x, unit) = (w.free(x, x.ty)?, w.cast(&w.text(&unit), NUMERIC));
                match name {
                    "round" => format!("round({x}, {places})"),
                    _ => w.share(&x, |x| format!("({x} - {x} % {unit})")),
                }
            }
            _ => return Ok(None),
        },
        ("var_samp" | "var_pop" | "stddev_samp" | "stddev_pop", [count, sum, squares]) => {
            let (sum, squares) = (w.free(sum, sum.ty)?, w.free(squares, squares.ty)?);
            let (count, whole) = (format!("CAST({count} AS DECIMAL(19, 0))"), Type::numeric(19, 0));
            let squared = w.share(&sum, |sum| w.product_by_parts((sum, FREE.scale), (sum, FREE.scale), NUMERIC));
            let weighted = w.product((&squares, NUMERIC), (&count, &whole), NUMERIC)?;
            let spread = w.cast(&format!("{weighted} - {squared}"), NUMERIC);
            let freedom = if name.ends_with("_samp") { "1" } else { "0" };
            let pairs = format!("nullif({count} * ({count} - {freedom}), 0)");
            let variance = w.divided((&spread, NUMERIC), (&pairs, &Type::numeric(38, 0)))?;
            if name.starts_with("var") { variance } else { w.decimal_of(&format!("sqrt(abs({}))", w.cast(&variance, FLOAT)), FLOAT, NUMERIC) }
        }
        _ => {
            let floats: Vec<String> = operands.iter().map(|x| if x.ty == FLOAT { x.to_string() } else { w.cast(x, FLOAT) }).collect();
            let Some(real) = real(w, name, &floats) else { return Ok(None) };
            return Ok(Some(if &call.returns == FLOAT { real } else { w.decimal_of(&real, FLOAT, NUMERIC) }));
        }
    };
    Ok(Some(w.cast(&sql, &call.returns)))
}

/// Outside its domain a function gives NaN or NULL on the engines, and an error in Postgres.
fn real(w: &Writer, name: &str, operands: &[String]) -> Option<String> {
    let checked = |x: &str, wrong: &str, state, function: &str| {
        w.share(x, |x| w.unless(&wrong.replace('x', x), state, &format!("{function}({x})")))
    };
    let logarithm =
        |x: &str, function| checked(x, "x <= 0", SqlState::INVALID_LOGARITHM_ARGUMENT, function);
    Some(match (name, operands) {
        (
            "cbrt" | "exp" | "degrees" | "radians" | "sin" | "cos" | "tan" | "atan" | "sinh"
            | "cosh" | "tanh",
            [x],
        ) => format!("{name}({x})"),
        ("cot", [x]) => format!("(cos({x}) / sin({x}))"),
        ("atan2", [y, x]) => format!("atan2({y}, {x})"),
        ("sqrt", [x]) => checked(x, "x < 0", SqlState::INVALID_POWER_ARGUMENT, name),
        ("asin" | "acos", [x]) => {
            checked(x, "1 < abs(x) AND abs(x) < 1e308", SqlState::NUMERIC_OUT_OF_RANGE, name)
        }
        ("ln", [x]) => logarithm(x, "ln"),
        ("log" | "log10", [x]) => logarithm(x, "log10"),
        ("log", [base, x]) => format!("({} / {})", logarithm(x, "ln"), logarithm(base, "ln")),
        ("^" | "power" | "pow", [x, y]) => w.share_both(x, y, |x, y| {
            let wrong = format!("{x} = 0 AND {y} < 0 OR {x} < 0 AND {y} % 1 <> 0");
            w.unless(&wrong, SqlState::INVALID_POWER_ARGUMENT, &format!("power({x}, {y})"))
        }),
        _ => return None,
    })
}

impl Writer {
    /// Rounds a float's halves to even.
    pub(super) fn rint(&self, x: &str) -> String {
        let trino = self.share(x, |x| {
            format!("CASE WHEN abs({x}) >= 1e18 OR {x} = 0 THEN {x} WHEN abs({x} % 1) = 0.5 THEN abs(2 * round({x} / 2)) * sign({x}) ELSE abs(round({x})) * sign({x}) END")
        });
        self.pick(trino, format!("rint({x})"))
    }

    /// Postgres keeps 15 digits of a `double precision`, and 6 of a `real`.
    pub(super) fn decimal_of(&self, float: &str, from: &Type, to: &Type) -> String {
        let (format, digits) =
            (self.pick("format", "format_string"), if from == FLOAT { 14 } else { 5 });
        self.share(float, |x| {
            format!(
                "CASE WHEN {x} IS NOT NULL THEN {} END",
                self.cast(&format!("{format}('%.{digits}e', {x})"), to)
            )
        })
    }
}
