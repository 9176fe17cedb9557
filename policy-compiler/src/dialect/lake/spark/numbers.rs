//! Arithmetic on Spark.

use pactgate_sql::error::Result;

use super::Spark;
use crate::dialect::lake::calls::decimals::Number;
use crate::dialect::lake::dialect::{Bitwise, Numbers};
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Numbers for Spark {
    fn bitwise(&self, operator: Bitwise, a: &Fragment, b: &Fragment) -> Fragment {
        let symbol = match operator {
            Bitwise::And => "&",
            Bitwise::Or => "|",
            Bitwise::Xor => "^",
        };
        sql!("{a} {symbol} {b}", a, b)
    }

    fn binary_as_integer(&self, digits: &Fragment) -> Fragment {
        sql!("CAST(conv({digits}, 2, 10) AS BIGINT)", digits)
    }

    fn rint(&self, _: &Writer, x: &Fragment) -> Fragment {
        sql!("rint({x})", x)
    }

    fn divided(&self, w: &Writer, dividend: &Fragment, divisor: Number<'_>) -> Result<Fragment> {
        let divisor = w.free(divisor.0, divisor.1)?;
        Ok(sql!("{dividend} / {divisor}", dividend, divisor))
    }

    fn extreme(&self, _: &Writer, function: &str, values: &[Fragment]) -> Fragment {
        sql!("{function}({list})", list = Fragment::list(values))
    }
}
