//! The steps of the named masks on Spark.

use super::Spark;
use crate::dialect::lake::calls::Operand;
use crate::dialect::lake::dialect::Masks;
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Masks for Spark {
    fn sha256(&self, bytes: &Fragment) -> Fragment {
        sql!("unhex(sha2({bytes}, 256))", bytes)
    }

    fn prefixed(&self, _: &Writer, prefix: &Fragment, bytes: &Fragment) -> Fragment {
        sql!("{prefix} || {bytes}", prefix, bytes)
    }

    fn integer_as_hex(&self, integer: &Fragment) -> Fragment {
        sql!("hex({integer})", integer)
    }

    fn hex_as_integer(&self, digits: &Fragment) -> Fragment {
        sql!("CAST(conv({digits}, 16, 10) AS BIGINT)", digits)
    }

    fn truncated_date(&self, unit: &str, date: &Fragment) -> Fragment {
        sql!("trunc({date}, '{unit}')", date)
    }

    /// Spark has no bytes of an integer, so they are reversed as pairs of hexadecimal digits.
    fn hashed_integer(
        &self,
        w: &Writer,
        integer: &Operand<'_>,
        width: usize,
        digest: &dyn Fn(&Fragment) -> Fragment,
    ) -> Fragment {
        let pairs = "(..)".repeat(width);
        let backwards: String = (1..=width).rev().map(|group| format!("${group}")).collect();
        let reversed =
            |hex: &Fragment| sql!("regexp_replace({hex}, '^{pairs}.*', '{backwards}')", hex);
        let length = width * 2;
        let digits = sql!("right(lpad(hex({integer}), 16, '0'), {length})", integer);
        let hashed = reversed(&w.hex(&digest(&w.unhex(&reversed(&digits)))));
        // They become the high bytes of a signed bigint, from which a shift brings the sign down.
        let high = sql!("CAST(conv(rpad({hashed}, 16, '0'), 16, -10) AS BIGINT)", hashed);
        let shift = 64 - width * 8;
        w.cast(&sql!("shiftright({high}, {shift})", high), integer.ty)
    }
}
