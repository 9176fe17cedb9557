//! Decimal arithmetic that loses no digit which its result has room for.
//!
//! From version 477 Trino gives up decimals, down to six, where a result's type would pass 38
//! digits. These forms keep clear of that, so one text is right on every version.

use pactgate_sql::error::Result;
use pactgate_sql::value::{Digits, Type};

use super::super::fragment::{Fragment, sql};
use super::super::types::{FREE, NUMERIC};
use super::super::writer::Writer;

const MOST_DIGITS: u8 = 38;
const DECIMALS_ALWAYS_KEPT: u8 = 6;
/// A product with up to so many decimals still has room for 16 digits before the point.
const PLAIN_PRODUCT_SCALE: u8 = 22;

/// An integer or a decimal.
pub(in crate::dialect::lake) type Number<'a> = (&'a Fragment, &'a Type);

pub(in crate::dialect::lake) fn digits(ty: &Type) -> Digits {
    ty.digits().unwrap_or(FREE)
}

pub(in crate::dialect::lake) fn whole(x: &Fragment, precision: u8) -> Fragment {
    sql!("CAST({x} - {x} % 1 AS DECIMAL({precision}, 0))", x)
}

pub(in crate::dialect::lake) fn fraction(x: &Fragment, scale: u8) -> Fragment {
    sql!("CAST({x} % 1 AS DECIMAL({scale}, {scale}))", x)
}

impl Writer {
    /// An integer or a decimal as a `numeric` without fixed digits.
    pub fn free(&self, value: &Fragment, ty: &Type) -> Result<Fragment> {
        match ty.digits() {
            None => Ok(value.clone()),
            Some(digits) if digits.scale > FREE.scale => {
                self.refuse(format_args!("this arithmetic on more than {} decimals", FREE.scale))
            }
            Some(_) => Ok(self.cast(value, NUMERIC)),
        }
    }

    /// A sum or a difference: `symbol` is `+` or `-`.
    pub(super) fn sum(
        &self,
        (a, one): Number<'_>,
        symbol: &str,
        (b, other): Number<'_>,
        ty: &Type,
    ) -> Fragment {
        let one = digits(one);
        let other = digits(other);
        let before = (one.precision - one.scale).max(other.precision - other.scale);
        match before + one.scale.max(other.scale) > MOST_DIGITS {
            true => sql!("{x} {symbol} {y}", x = self.cast(a, ty), y = self.cast(b, ty)),
            false => sql!("{a} {symbol} {b}", a, b),
        }
    }

    pub(super) fn product(
        &self,
        (a, a_type): Number<'_>,
        (b, b_type): Number<'_>,
        ty: &Type,
    ) -> Result<Fragment> {
        let one = digits(a_type);
        let other = digits(b_type);
        let scale = one.scale + other.scale;
        if ty == NUMERIC && scale > PLAIN_PRODUCT_SCALE {
            let a = self.free(a, a_type)?;
            let b = self.free(b, b_type)?;
            return Ok(self.product_by_parts((&a, FREE.scale), (&b, FREE.scale), ty));
        }
        let loses = one.precision + other.precision > MOST_DIGITS && scale > DECIMALS_ALWAYS_KEPT;
        Ok(match loses && self.quirks.product_loses_decimals {
            true => self.product_by_parts((a, one.scale), (b, other.scale), ty),
            false => sql!("{a} * {b}", a, b),
        })
    }

    /// A product as the sum of the four products of whole parts and fractions, which all fit. Each
    /// operand comes with its scale.
    pub(super) fn product_by_parts(
        &self,
        (a, one): (&Fragment, u8),
        (b, other): (&Fragment, u8),
        ty: &Type,
    ) -> Fragment {
        self.share_both(a, b, |a, b| {
            let times = |x: Fragment, y: Fragment| self.cast(&sql!("{x} * {y}", x, y), ty);
            let mut terms = vec![times(whole(a, MOST_DIGITS), whole(b, MOST_DIGITS))];
            for (x, scale, y) in [(a, one, b), (b, other, a)] {
                if scale > 0 {
                    terms.push(times(fraction(x, scale), whole(y, MOST_DIGITS - scale)));
                }
            }
            if one > 0 && other > 0 {
                terms.push(times(fraction(a, one), fraction(b, other)));
            }
            sql!("({total})", total = Fragment::join(&terms, " + "))
        })
    }

    /// A quotient to 18 decimals.
    pub(super) fn divided(&self, a: Number<'_>, b: Number<'_>) -> Result<Fragment> {
        self.dialect.divided(self, &self.free(a.0, a.1)?, b)
    }
}
