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

    /// `||` fails beyond a mebibyte.
    fn prefixed(&self, w: &Writer, prefix: &Fragment, bytes: &Fragment) -> Fragment {
        w.share(bytes, |bytes| {
            let long = w.unhex(&w.joined(&[w.hex(prefix), w.hex(bytes)]));
            sql!(
                "CASE WHEN length({bytes}) > 1000000 THEN {long} ELSE {prefix} || {bytes} END",
                bytes,
                long,
                prefix
            )
        })
    }

    fn integer_as_hex(&self, integer: &Fragment) -> Fragment {
        sql!("to_base({integer}, 16)", integer)
    }

    fn hex_as_integer(&self, digits: &Fragment) -> Fragment {
        sql!("from_base({digits}, 16)", digits)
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
