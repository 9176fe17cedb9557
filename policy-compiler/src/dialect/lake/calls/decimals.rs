//! Decimal arithmetic that loses no digit which its result has room for.
//!
//! From version 477 Trino gives up decimals, down to six, where a result's type would pass 38
//! digits. These forms keep clear of that, so one text is right on every version.

use pactgate_sql::error::Result;
use pactgate_sql::value::{Digits, Type};

use super::super::types::FREE;
use super::super::writer::Writer;
use super::numbers::NUMERIC;
use crate::policy::Lake;

const MOST_DIGITS: u8 = 38;
const DECIMALS_ALWAYS_KEPT: u8 = 6;
/// A product with up to so many decimals still has room for 16 digits before the point.
const PLAIN_PRODUCT_SCALE: u8 = 22;

/// An integer or a decimal.
pub(super) type Number<'a> = (&'a str, &'a Type);

fn digits(ty: &Type) -> Digits {
    ty.digits().unwrap_or(FREE)
}

fn whole(x: &str, precision: u8) -> String {
    format!("CAST({x} - {x} % 1 AS DECIMAL({precision}, 0))")
}

fn fraction(x: &str, scale: u8) -> String {
    format!("CAST({x} % 1 AS DECIMAL({scale}, {scale}))")
}

impl Writer {
    /// An integer or a decimal as a `numeric` without fixed digits.
    pub(super) fn free(&self, value: &str, ty: &Type) -> Result<String> {
        match ty.digits() {
            None => Ok(value.to_owned()),
            Some(digits) if digits.scale > FREE.scale => {
                self.refuse(format_args!("this arithmetic on more than {} decimals", FREE.scale))
            }
            Some(_) => Ok(self.cast(value, NUMERIC)),
        }
    }

    /// `symbol` is `+` or `-`.
    pub(super) fn sum(
        &self,
        (a, one): Number<'_>,
        symbol: &str,
        (b, other): Number<'_>,
        ty: &Type,
    ) -> String {
        let (one, other) = (digits(one), digits(other));
        let before = (one.precision - one.scale).max(other.precision - other.scale);
        match before + one.scale.max(other.scale) > MOST_DIGITS {
            true => format!("{} {symbol} {}", self.cast(a, ty), self.cast(b, ty)),
            false => format!("{a} {symbol} {b}"),
        }
    }

    pub(super) fn product(&self, a: Number<'_>, b: Number<'_>, ty: &Type) -> Result<String> {
        let (one, other) = (digits(a.1), digits(b.1));
        let scale = one.scale + other.scale;
        if ty == NUMERIC && scale > PLAIN_PRODUCT_SCALE {
            let (a, b) = (self.free(a.0, a.1)?, self.free(b.0, b.1)?);
            return Ok(self.product_by_parts((&a, FREE.scale), (&b, FREE.scale), ty));
        }
        let loses = one.precision + other.precision > MOST_DIGITS && scale > DECIMALS_ALWAYS_KEPT;
        Ok(match loses && self.lake == Lake::Trino {
            true => self.product_by_parts((a.0, one.scale), (b.0, other.scale), ty),
            false => format!("{} * {}", a.0, b.0),
        })
    }

    /// Each operand comes with its scale. The four products of whole parts and fractions all fit.
    pub(super) fn product_by_parts(
        &self,
        (a, one): (&str, u8),
        (b, other): (&str, u8),
        ty: &Type,
    ) -> String {
        self.share_both(a, b, |a, b| {
            let times = |x: String, y: String| self.cast(&format!("{x} * {y}"), ty);
            let mut terms = vec![times(whole(a, MOST_DIGITS), whole(b, MOST_DIGITS))];
            for (x, scale, y) in [(a, one, b), (b, other, a)].into_iter().filter(|it| it.1 > 0) {
                terms.push(times(fraction(x, scale), whole(y, MOST_DIGITS - scale)));
            }
            if one > 0 && other > 0 {
                terms.push(times(fraction(a, one), fraction(b, other)));
            }
            format!("({})", terms.join(" + "))
        })
    }

    /// To 18 decimals.
    pub(super) fn divided(&self, a: Number<'_>, b: Number<'_>) -> Result<String> {
        let dividend = self.free(a.0, a.1)?;
        if self.lake == Lake::Spark {
            return Ok(format!("{dividend} / {}", self.free(b.0, b.1)?));
        }
        if digits(b.1).scale == 0 {
            return Ok(format!("{dividend} / CAST({} AS DECIMAL(38, 0))", b.0));
        }
        // The quotient's whole part, then its decimals as one whole number.
        Ok(self.share_both(&dividend, &self.free(b.0, b.1)?, |a, b| {
            let (up, down) = ("DECIMAL '1000000000000000000'", "DECIMAL '.000000000000000001'");
            let rest = format!("({a} % {b})");
            let (high, low) =
                (whole(&rest, FREE.precision - FREE.scale), fraction(&rest, FREE.scale));
            let scaled = format!("({high} * {up} + CAST({low} * {up} AS DECIMAL(38, 0)))");
            let integral = self.cast(&format!("({a} - {rest}) / {b}"), NUMERIC);
            format!("({integral} + CAST({scaled} / {b} AS DECIMAL(19, 0)) * {down})")
        }))
    }
}
