//! Arithmetic on Trino.

use pactgate_sql::error::Result;

use super::Trino;
use crate::dialect::lake::calls::decimals::{Number, digits, fraction, whole};
use crate::dialect::lake::dialect::{Bitwise, Numbers};
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::types::{FREE, NUMERIC};
use crate::dialect::lake::writer::Writer;

/// The factors that move the point by the 18 decimals of a `numeric` without fixed digits.
const UP: &str = "DECIMAL '1000000000000000000'";
const DOWN: &str = "DECIMAL '.000000000000000001'";

impl Numbers for Trino {
    fn bitwise(&self, operator: Bitwise, a: &Fragment, b: &Fragment) -> Fragment {
        let function = match operator {
            Bitwise::And => "bitwise_and",
            Bitwise::Or => "bitwise_or",
            Bitwise::Xor => "bitwise_xor",
        };
        Fragment::call(function, &[a, b])
    }

    fn binary_as_integer(&self, digits: &Fragment) -> Fragment {
        sql!("from_base({digits}, 2)", digits)
    }

    fn rint(&self, w: &Writer, x: &Fragment) -> Fragment {
        w.share(x, |x| {
            sql!(
                "CASE WHEN abs({x}) >= 1e18 OR {x} = 0 THEN {x} \
                 WHEN abs({x} % 1) = 0.5 THEN abs(2 * round({x} / 2)) * sign({x}) \
                 ELSE abs(round({x})) * sign({x}) END",
                x
            )
        })
    }

    fn divided(&self, w: &Writer, dividend: &Fragment, divisor: Number<'_>) -> Result<Fragment> {
        let (divisor, ty) = divisor;
        if digits(ty).scale == 0 {
            return Ok(sql!("{dividend} / CAST({divisor} AS DECIMAL(38, 0))", dividend, divisor));
        }
        // The quotient's whole part, then its decimals as one whole number.
        Ok(w.share_both(dividend, &w.free(divisor, ty)?, |a, b| {
            let rest = sql!("({a} % {b})", a, b);
            let high = whole(&rest, FREE.precision - FREE.scale);
            let low = fraction(&rest, FREE.scale);
            let scaled = sql!("({high} * {UP} + CAST({low} * {UP} AS DECIMAL(38, 0)))", high, low);
            let integral = w.cast(&sql!("({a} - {rest}) / {b}", a, rest, b), NUMERIC);
            let decimals = sql!("CAST({scaled} / {b} AS DECIMAL(19, 0))", scaled, b);
            sql!("({integral} + {decimals} * {DOWN})", integral, decimals)
        }))
    }

    /// Trino's own gives NULL for a NULL, and passes over NaN. Sorting puts NaN last.
    fn extreme(&self, w: &Writer, function: &str, values: &[Fragment]) -> Fragment {
        let sorted = sql!("array_sort({present})", present = w.without_nulls(&w.array(values)));
        w.item(&sorted, &Fragment::number(if function == "least" { 1 } else { -1 }))
    }
}
