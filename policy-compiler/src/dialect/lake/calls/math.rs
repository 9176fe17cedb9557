//! Rounding, and the functions of real numbers.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::types::{FREE, NUMERIC};
use super::super::writer::Writer;
use super::Operand;
use super::overflow::{is_infinite, is_not_infinite};

const FLOAT: &Type = &Type::Float8;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    if !call.returns.is_number() || !operands.iter().all(|operand| operand.ty.is_number()) {
        return Ok(None);
    }
    let value = match (name, operands) {
        ("random", []) => Fragment { volatile: true, ..Fragment::plain("rand(/* volatile */)") },
        ("sign", [x]) => w.share(x, |x| {
            let is_nan =
                if call.returns.is_float() { w.is_nan(x) } else { Fragment::plain("false") };
            sql!(
                "CASE WHEN {is_nan} THEN 0 WHEN {x} > 0 THEN 1 WHEN {x} < 0 THEN -1 \
                 WHEN {x} = 0 THEN 0 END",
                is_nan,
                x
            )
        }),
        ("round", [x]) if x.ty.is_float() => w.rint(x),
        ("floor" | "ceil" | "ceiling" | "trunc", [x]) if x.ty.is_float() => {
            w.share(x, |x| whole_float(w, name, x))
        }
        ("floor" | "ceil" | "ceiling" | "round", [x]) => sql!("{name}({x})", x),
        ("trunc", [x]) => w.share(x, |x| sql!("({x} - {x} % 1)", x)),
        ("round" | "trunc", [x, places]) => match places.as_int() {
            Some(places) if places >= i64::from(x.ty.digits().unwrap_or(FREE).scale) => {
                w.free(x, x.ty)?
            }
            Some(places @ -19..=18) => {
                let x = w.free(x, x.ty)?;
                let unit = bigdecimal::BigDecimal::new(1.into(), places).to_plain_string();
                let unit = w.cast(&w.text(&unit), NUMERIC);
                match name {
                    "round" => sql!("round({x}, {places})", x),
                    _ => w.share(&x, |x| sql!("({x} - {x} % {unit})", x, unit)),
                }
            }
            // Spark rounds only to a constant number of places.
            None if name == "round" => w.share_both(&w.free(x, x.ty)?, places, |x, places| {
                let arm = |count: i64| {
                    let rounded = w.cast(&sql!("round({x}, {count})", x), NUMERIC);
                    sql!("WHEN {places} = {count} THEN {rounded}", places, rounded)
                };
                let scale = i64::from(FREE.scale);
                sql!(
                    "CASE {arms} WHEN {places} >= {scale} THEN {x} \
                     WHEN {places} < 0 THEN {refused} END",
                    arms = Fragment::join(&(-9..scale).map(arm).collect::<Vec<_>>(), " "),
                    refused = w.raise(SqlState::FEATURE_NOT_SUPPORTED),
                    places,
                    x
                )
            }),
            _ => return Ok(None),
        },
        ("var_samp" | "var_pop" | "stddev_samp" | "stddev_pop", [count, sum, squares]) => {
            dispersion(w, name, count, sum, squares)?
        }
        _ => {
            let floats: Vec<Fragment> = operands
                .iter()
                .map(|x| if x.ty == FLOAT { x.sql.clone() } else { w.cast(x, FLOAT) })
                .collect();
            let is_float = &call.returns == FLOAT;
            let ranged = if is_float { ranged(w, name, &floats) } else { None };
            let Some(real) = ranged.or_else(|| real(w, name, &floats)) else { return Ok(None) };
            return Ok(Some(if is_float { real } else { w.decimal_of(&real, FLOAT, NUMERIC) }));
        }
    };
    Ok(Some(w.cast(&value, &call.returns)))
}

/// `floor`, `ceil` or `trunc` of a float. Spark's own give a bigint, which stops at its largest
/// value.
fn whole_float(w: &Writer, name: &str, x: &Fragment) -> Fragment {
    let whole = match name {
        "trunc" => sql!("CASE WHEN {x} < 0 THEN ceil({x}) ELSE floor({x}) END", x),
        _ => sql!("{name}({x})", x),
    };
    let signed = sql!("abs({float}) * sign({x})", float = w.cast(&whole, FLOAT), x);
    sql!("CASE WHEN {x} <> 0 AND abs({x}) < 1e18 THEN {signed} ELSE {x} END", x, signed)
}

/// A variance or a standard deviation of decimals, from their count, sum and sum of squares.
fn dispersion(
    w: &Writer,
    name: &str,
    count: &Fragment,
    sum: &Operand<'_>,
    squares: &Operand<'_>,
) -> Result<Fragment> {
    let sum = w.free(sum, sum.ty)?;
    let squares = w.free(squares, squares.ty)?;
    let count = sql!("CAST({count} AS DECIMAL(19, 0))", count);
    let squared =
        w.share(&sum, |sum| w.product_by_parts((sum, FREE.scale), (sum, FREE.scale), NUMERIC));
    let weighted = w.product((&squares, NUMERIC), (&count, &Type::numeric(19, 0)), NUMERIC)?;
    let spread = w.cast(&sql!("{weighted} - {squared}", weighted, squared), NUMERIC);
    let freedom = if name.ends_with("_samp") { "1" } else { "0" };
    let pairs = sql!("nullif({count} * ({count} - {freedom}), 0)", count);
    let variance = w.divided((&spread, NUMERIC), (&pairs, &Type::numeric(38, 0)))?;
    if name.starts_with("var") {
        return Ok(variance);
    }
    let root = sql!("sqrt(abs({float}))", float = w.cast(&variance, FLOAT));
    Ok(w.decimal_of(&root, FLOAT, NUMERIC))
}

/// A function of floats whose result can overflow or underflow.
fn ranged(w: &Writer, name: &str, operands: &[Fragment]) -> Option<Fragment> {
    Some(match (name, operands) {
        ("exp" | "degrees" | "radians", [x]) => w.share(x, |x| {
            let is_never_zero =
                if name == "exp" { is_not_infinite(x) } else { sql!("{x} <> 0", x) };
            w.in_range(&sql!("{name}({x})", x), &[x], Some(is_never_zero))
        }),
        ("^" | "power" | "pow", [x, y]) => w.share_both(x, y, |x, y| {
            let tests = [sql!("{x} <> 0", x), is_not_infinite(x), is_not_infinite(y)];
            let is_never_zero = Fragment::join(&tests, " AND ");
            let power = w.in_range(&sql!("power({x}, {y})", x, y), &[x, y], Some(is_never_zero));
            unless_unreal(w, x, y, &power)
        }),
        _ => return None,
    })
}

/// `power`, unless `x` to the power of `y` has no real value.
fn unless_unreal(w: &Writer, x: &Fragment, y: &Fragment, power: &Fragment) -> Fragment {
    let wrong = sql!("{x} = 0 AND {y} < 0 OR {x} < 0 AND {y} % 1 <> 0", x, y);
    w.unless(&wrong, SqlState::INVALID_POWER_ARGUMENT, power)
}

/// `atan2`, whose answer follows the sign of a zero. Spark's takes -0 for 0.
fn angle(w: &Writer, y: &Fragment, x: &Fragment) -> Fragment {
    let [above, across] = [y, x].map(|zero| {
        sql!("CASE WHEN {text} LIKE '-%' THEN -1e0 ELSE 1e0 END", text = w.exact_text(zero))
    });
    sql!(
        "CASE WHEN {y} = 0 THEN {above} * atan2(0e0, CASE WHEN {x} = 0 THEN {across} ELSE {x} END) \
         ELSE atan2({y}, {x}) END",
        y,
        x,
        above,
        across
    )
}

/// A function of floats. Outside its domain it fails as in Postgres, where the engines' own give
/// NaN or NULL.
fn real(w: &Writer, name: &str, operands: &[Fragment]) -> Option<Fragment> {
    let logarithm = |x: &Fragment, function: &str| {
        checked(w, function, x, SqlState::INVALID_LOGARITHM_ARGUMENT, |x| sql!("{x} <= 0", x))
    };
    Some(match (name, operands) {
        ("cbrt" | "exp" | "atan" | "sinh" | "cosh" | "tanh", [x]) => sql!("{name}({x})", x),
        ("sin" | "cos" | "tan", [x]) => {
            checked(w, name, x, SqlState::NUMERIC_OUT_OF_RANGE, is_infinite)
        }
        ("cot", [x]) => w.share(x, |x| {
            let value = sql!("(cos({x}) / sin({x}))", x);
            w.unless(&is_infinite(x), SqlState::NUMERIC_OUT_OF_RANGE, &value)
        }),
        ("atan2", [y, x]) => w.share_both(y, x, |y, x| angle(w, y, x)),
        ("||/", [x]) => sql!("cbrt({x})", x),
        ("sqrt" | "|/", [x]) => {
            checked(w, "sqrt", x, SqlState::INVALID_POWER_ARGUMENT, |x| sql!("{x} < 0", x))
        }
        ("asin" | "acos", [x]) => checked(w, name, x, SqlState::NUMERIC_OUT_OF_RANGE, |x| {
            sql!("1 < abs({x}) AND NOT {is_nan}", x, is_nan = w.is_nan(x))
        }),
        ("ln", [x]) => logarithm(x, "ln"),
        ("log" | "log10", [x]) => logarithm(x, "log10"),
        ("log", [base, x]) => {
            sql!("({above} / {below})", above = logarithm(x, "ln"), below = logarithm(base, "ln"))
        }
        ("^" | "power" | "pow", [x, y]) => {
            w.share_both(x, y, |x, y| unless_unreal(w, x, y, &sql!("power({x}, {y})", x, y)))
        }
        _ => return None,
    })
}

/// `function(x)`, which fails with `state` where `wrong(x)` holds.
fn checked(
    w: &Writer,
    function: &str,
    x: &Fragment,
    state: SqlState,
    wrong: impl Fn(&Fragment) -> Fragment,
) -> Fragment {
    w.share(x, |x| w.unless(&wrong(x), state, &sql!("{function}({x})", x)))
}

impl Writer {
    /// Rounds a float's halves to even.
    pub(super) fn rint(&self, x: &Fragment) -> Fragment {
        self.dialect.rint(self, x)
    }

    /// A float as a decimal. Postgres keeps 15 digits of a `double precision`, and 6 of a `real`.
    pub(super) fn decimal_of(&self, float: &Fragment, from: &Type, to: &Type) -> Fragment {
        let printf = self.spellings.printf;
        let digits = if from == FLOAT { 14 } else { 5 };
        self.share(float, |x| {
            let decimal = self.cast(&sql!("{printf}('%.{digits}e', {x})", x), to);
            sql!("CASE WHEN {x} IS NOT NULL THEN {decimal} END", x, decimal)
        })
    }
}
