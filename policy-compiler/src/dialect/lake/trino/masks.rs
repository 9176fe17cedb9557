//! The steps of the named masks on Trino.

use super::Trino;
use crate::dialect::lake::calls::Operand;
use crate::dialect::lake::dialect::Masks;
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Masks for Trino {
    fn sha256(&self, bytes: &Fragment) -> Fragment {
        sql!("sha256({bytes})", bytes)
    }

    fn truncated_date(&self, unit: &str, date: &Fragment) -> Fragment {
        sql!("date_trunc('{unit}', {date})", date)
    }

    fn hashed_integer(
        &self,
        _: &Writer,
        integer: &Operand<'_>,
        width: usize,
        digest: &dyn Fn(&Fragment) -> Fragment,
    ) -> Fragment {
        let bits = width * 8;
        let hashed = digest(&sql!("reverse(to_big_endian_{bits}({integer}))", integer));
        sql!("from_big_endian_{bits}(reverse(substr({hashed}, 1, {width})))", hashed)
    }
}
