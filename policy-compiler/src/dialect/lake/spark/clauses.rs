//! Snapshots, joins, unnesting and aggregates on Spark.

use datafusion_expr::Join;
use datafusion_expr::expr::Sort;
use pactgate_sql::error::Result;

use super::Spark;
use crate::dialect::lake::aggregates::ArrayAgg;
use crate::dialect::lake::dialect::{Bitwise, Clauses};
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::nodes::Printer;
use crate::dialect::lake::writer::Writer;

impl Clauses for Spark {
    fn at_snapshot(&self, snapshot: i64) -> String {
        format!(" VERSION AS OF {snapshot}")
    }

    fn check_join(&self, _: &Writer, _: &Join) -> Result<()> {
        Ok(())
    }

    fn unnest(
        &self,
        w: &Writer,
        arrays: &[Fragment],
        names: Vec<Fragment>,
        alias: &Fragment,
        position: &Fragment,
    ) -> (Fragment, Vec<Fragment>) {
        let exploded = |array: &Fragment, name: &Fragment| {
            let columns = sql!("{position}, {name}", position, name);
            sql!("LATERAL VIEW posexplode({array}) {alias} AS {columns}", array, alias, columns)
        };
        if let [array] = arrays {
            return (exploded(array, &Fragment::list(&names)), names);
        }
        let row = w.fresh('c');
        let zipped = sql!("arrays_zip({list})", list = Fragment::list(arrays));
        let items = arrays.iter().map(|array| sql!("{row}.{array}", row, array));
        (exploded(&zipped, &row), items.collect())
    }

    fn bit_aggregate(&self, operator: Bitwise, value: &Fragment) -> Fragment {
        let function = match operator {
            Bitwise::And => "bit_and",
            Bitwise::Or => "bit_or",
            Bitwise::Xor => "bit_xor",
        };
        Fragment::call(function, &[value])
    }

    /// Spark's own drops NULLs and takes no order, so each value goes in a struct with its keys.
    fn array_agg(&self, printer: &mut Printer<'_>, call: &ArrayAgg<'_>) -> Result<Fragment> {
        let ArrayAgg { value, filter, over, .. } = call;
        let a = printer.w.fresh('v');
        let b = printer.w.fresh('v');
        let mut fields = vec![sql!("'v', {value}", value)];
        let mut tests = Vec::new();
        for (index, key) in call.order_by.iter().enumerate() {
            let (printed, _) = printer.sort_key(key)?;
            fields.push(sql!("'k{index}', {printed}", printed));
            tests.push(comparison(key, &sql!("{a}.k{index}", a), &sql!("{b}.k{index}", b)));
        }
        let row = sql!("named_struct({list})", list = Fragment::list(&fields));
        let mut rows = sql!("collect_list({row}){filter}{over}", row, filter, over);
        if call.distinct {
            rows = sql!("array_distinct({rows})", rows);
        }
        if !tests.is_empty() {
            let arms = Fragment::join(&tests, " ");
            rows =
                sql!("array_sort({rows}, ({a}, {b}) -> CASE {arms} ELSE 0 END)", rows, a, b, arms);
        }
        let values = printer.w.each("transform", &rows, |row| sql!("{row}.v", row));
        Ok(sql!("CASE WHEN count(*){filter}{over} > 0 THEN {values} END", filter, over, values))
    }
}

/// The arm of a comparator's `CASE` that orders two rows which differ in `key`.
fn comparison(key: &Sort, a: &Fragment, b: &Fragment) -> Fragment {
    let signs = |is_first: bool| if is_first { (-1, 1) } else { (1, -1) };
    let (a_null, b_null) = signs(key.nulls_first);
    let (less, greater) = signs(key.asc);
    sql!(
        "WHEN NOT ({a} <=> {b}) THEN CASE WHEN {a} IS NULL THEN {a_null} \
         WHEN {b} IS NULL THEN {b_null} WHEN {a} < {b} THEN {less} ELSE {greater} END",
        a,
        b
    )
}
