//! Floats that leave their range. The engines go on with an infinity or a zero, and Postgres fails
//! unless the operands account for it.

use pactgate_sql::error::SqlState;
use pactgate_sql::value::{Type, Value};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;

const INFINITY: &str = "CAST('Infinity' AS DOUBLE)";

/// Rounding absorbs a smaller number that is added to the largest `real`.
const ABSORBED: f64 = 1e30;

pub(super) fn is_infinite(x: &Fragment) -> Fragment {
    sql!("abs({x}) = {INFINITY}", x)
}

/// It holds for NaN too.
pub(super) fn is_not_infinite(x: &Fragment) -> Fragment {
    sql!("abs({x}) <> {INFINITY}", x)
}

impl Writer {
    /// `result`, which may be infinite only if one of the `operands` is, and may not be zero where
    /// `is_never_zero` holds. All of them are repeated.
    pub(super) fn in_range(
        &self,
        result: &Fragment,
        operands: &[&Fragment],
        is_never_zero: Option<Fragment>,
    ) -> Fragment {
        let mut tests = vec![is_infinite(result)];
        tests.extend(operands.iter().copied().map(is_not_infinite));
        let mut wrong = Fragment::join(&tests, " AND ");
        if let Some(test) = is_never_zero {
            wrong = sql!("{wrong} OR {result} = 0 AND {test}", wrong, result, test);
        }
        self.unless(&wrong, SqlState::NUMERIC_OUT_OF_RANGE, result)
    }

    /// `+`, `-`, `*` or `/`, whose result has the type `ty`.
    pub(super) fn float_arithmetic(
        &self,
        [one, other]: [&Operand<'_>; 2],
        symbol: &str,
        ty: &Type,
    ) -> Fragment {
        let plain = |a: &Fragment, b: &Fragment| self.cast(&sql!("{a} {symbol} {b}", a, b), ty);
        let is_small =
            |x: &Operand<'_>| matches!(x.value, Some(Value::Float(x)) if x.abs() < ABSORBED);
        if matches!(symbol, "+" | "-") && (is_small(one) || is_small(other)) {
            return plain(&one.sql, &other.sql);
        }
        let can_divide = matches!(other.value, Some(Value::Float(divisor)) if divisor != 0.0);
        self.share_both(one, other, |a, b| {
            let is_never_zero = match symbol {
                "*" => Some(sql!("{a} <> 0 AND {b} <> 0", a, b)),
                "/" => Some(sql!("{a} <> 0 AND {finite}", a, finite = is_not_infinite(b))),
                _ => None,
            };
            let value = self.in_range(&plain(a, b), &[a, b], is_never_zero);
            if symbol != "/" || can_divide {
                return value;
            }
            let wrong = sql!("{b} = 0 AND {a} IS NOT NULL", b, a);
            self.unless(&wrong, SqlState::DIVISION_BY_ZERO, &value)
        })
    }

    /// A double as a `real`.
    pub(super) fn narrowed_float(&self, x: &Fragment) -> Fragment {
        self.share(x, |x| {
            self.in_range(&self.cast(x, &Type::Float4), &[x], Some(sql!("{x} <> 0", x)))
        })
    }

    /// The float that a well-formed text spells. The text is repeated.
    pub(super) fn parsed_float(&self, text: &Fragment, ty: &Type) -> Fragment {
        let value = self.cast(text, ty);
        let wrong = sql!(
            "({infinite} OR {value} = 0) AND {has_digits}",
            infinite = is_infinite(&value),
            has_digits = self.matches(text, r"\A[+-]?[0.]*[1-9]"),
            value
        );
        self.unless(&wrong, SqlState::NUMERIC_OUT_OF_RANGE, &value)
    }

    /// An aggregate's result, unless it is further from a number than its witness is.
    pub fn unless_overflowed(&self, result: &Fragment, witness: &Fragment) -> Fragment {
        self.share_both(result, witness, |result, witness| {
            let wrong = sql!(
                "{is_nan} AND NOT {may_be_nan} OR {infinite} AND abs({witness}) < {INFINITY}",
                is_nan = self.is_nan(result),
                may_be_nan = self.is_nan(witness),
                infinite = is_infinite(result),
                witness
            );
            self.unless(&wrong, SqlState::NUMERIC_OUT_OF_RANGE, result)
        })
    }
}
