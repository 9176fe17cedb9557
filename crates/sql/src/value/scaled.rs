//! A numeric as Arrow holds it, in 256 bits and with no allocation. An operation gives `None` where
//! those are too few.

use std::fmt::Write;
use std::sync::LazyLock;

use bigdecimal::RoundingMode;
use datafusion_common::arrow::datatypes::i256;

use super::Digits;
use super::lexical::push_padded;

/// Every power of ten that fits.
static POWERS: LazyLock<[i256; 77]> = LazyLock::new(|| {
    std::array::from_fn(|exponent| i256::from_i128(10).wrapping_pow(exponent as u32))
});

/// `digits`, of which `scale` are after the point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scaled {
    pub digits: i256,
    pub scale: i32,
}

impl Scaled {
    pub fn new(digits: i128, scale: i32) -> Self {
        Self { digits: i256::from_i128(digits), scale }
    }

    /// Without the zeros at the end of its fraction.
    pub fn trimmed(mut self) -> Self {
        for zeros in [32, 16, 8, 4, 2, 1] {
            // A multiple of a power of ten is one of that power of two, which is quicker to see.
            if self.scale >= zeros
                && self.digits.trailing_zeros() as i32 >= zeros
                && let Some((whole, rest)) = power(zeros).and_then(|by| divided(self.digits, by))
                && rest == i256::ZERO
            {
                self = Self { digits: whole, scale: self.scale - zeros };
            }
        }
        self
    }

    /// Its digits at another scale.
    pub fn at_scale(self, scale: i32, mode: RoundingMode) -> Option<i256> {
        match scale - self.scale {
            0 => Some(self.digits),
            added @ 1.. => self.digits.checked_mul(power(added)?),
            added => quotient(self.digits, power(-added)?, mode),
        }
    }

    /// Its digits in a column that has these, if it fits.
    pub fn fitted(self, Digits { precision, scale }: Digits) -> Option<i256> {
        let digits = self.at_scale(scale.into(), RoundingMode::HalfUp)?;
        (digits.checked_abs()? < power(precision.into())?).then_some(digits)
    }

    pub fn negated(self) -> Option<Self> {
        Some(Self { digits: self.digits.checked_neg()?, ..self })
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let aligned = |number: Self| number.at_scale(scale, RoundingMode::Down);
        Some(Self { digits: aligned(self)?.checked_add(aligned(other)?)?, scale })
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let digits = self.digits.checked_mul(other.digits)?;
        Some(Self { digits, scale: self.scale + other.scale })
    }

    /// The quotient, rounded to a scale that is no less than the dividend's.
    pub fn over(self, divisor: Self, scale: i32) -> Option<Self> {
        let dividend = self.at_scale(scale + divisor.scale, RoundingMode::Down)?;
        Some(Self { digits: quotient(dividend, divisor.digits, RoundingMode::HalfUp)?, scale })
    }

    /// The position and value of the first digit in base 10,000.
    pub fn leading_group(self) -> Option<(i64, i256)> {
        if self.digits == i256::ZERO {
            return Some((0, i256::ZERO));
        }
        let size = Self { digits: self.digits.checked_abs()?, ..self };
        let length = POWERS.partition_point(|power| *power <= size.digits) as i32;
        let weight = (length - 1 - self.scale).div_euclid(4);
        Some((weight.into(), size.at_scale(-4 * weight, RoundingMode::Down)?))
    }

    /// Appends it as it prints.
    pub fn push(self, out: &mut String) -> Option<()> {
        let places = usize::try_from(self.scale).ok()?;
        let size = self.digits.to_i128()?.unsigned_abs();
        if self.digits.is_negative() {
            out.push('-');
        }
        match u64::try_from(size) {
            Ok(small) => push_padded(small, places as u32 + 1, out),
            Err(_) => write!(out, "{size:0width$}", width = places + 1).ok()?,
        }
        if places > 0 {
            out.insert(out.len() - places, '.');
        }
        Some(())
    }
}

fn power(exponent: i32) -> Option<i256> {
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// The quotient towards zero, and the remainder.
fn divided(dividend: i256, divisor: i256) -> Option<(i256, i256)> {
    let whole = match (dividend.to_i128(), divisor.to_i128()) {
        (Some(dividend), Some(divisor)) => i256::from_i128(dividend.checked_div(divisor)?),
        _ => dividend.checked_div(divisor)?,
    };
    Some((whole, dividend.wrapping_sub(whole.wrapping_mul(divisor))))
}

fn quotient(dividend: i256, divisor: i256, mode: RoundingMode) -> Option<i256> {
    let (whole, rest) = divided(dividend, divisor)?;
    let rest = rest.checked_abs()?;
    let is_negative = dividend.is_negative() != divisor.is_negative();
    let leaves_zero = match mode {
        _ if rest == i256::ZERO => false,
        RoundingMode::HalfUp => rest >= divisor.checked_abs()?.wrapping_sub(rest),
        RoundingMode::Ceiling => !is_negative,
        RoundingMode::Floor => is_negative,
        RoundingMode::Down => false,
        _ => return None,
    };
    match (leaves_zero, is_negative) {
        (false, _) => Some(whole),
        (true, false) => whole.checked_add(i256::ONE),
        (true, true) => whole.checked_sub(i256::ONE),
    }
}
