//! Snapshots, joins, unnesting and aggregates on Trino.

use datafusion_expr::{Expr, Join, JoinType};
use pactgate_planner::build;
use pactgate_sql::error::Result;

use super::Trino;
use crate::dialect::lake::aggregates::ArrayAgg;
use crate::dialect::lake::dialect::{Bitwise, Clauses};
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::nodes::Printer;
use crate::dialect::lake::writer::Writer;

impl Clauses for Trino {
    fn at_snapshot(&self, snapshot: i64) -> String {
        format!(" FOR VERSION AS OF BIGINT '{snapshot}'")
    }

    fn check_join(&self, w: &Writer, join: &Join) -> Result<()> {
        if has_subquery_across(join) {
            return w.refuse("this correlated subquery in an outer join's ON");
        }
        Ok(())
    }

    fn unnest(
        &self,
        _: &Writer,
        arrays: &[Fragment],
        names: Vec<Fragment>,
        alias: &Fragment,
        position: &Fragment,
    ) -> (Fragment, Vec<Fragment>) {
        let rows = sql!("UNNEST({list}) WITH ORDINALITY", list = Fragment::list(arrays));
        let columns = sql!("{list}, {position}", list = Fragment::list(&names), position);
        (sql!("CROSS JOIN {rows} AS {alias} ({columns})", rows, alias, columns), names)
    }

    fn bit_aggregate(&self, operator: Bitwise, value: &Fragment) -> Fragment {
        match operator {
            Bitwise::And => sql!("bitwise_and_agg({value})", value),
            Bitwise::Or => sql!("bitwise_or_agg({value})", value),
            // Trino 434 has no aggregate for it.
            Bitwise::Xor => {
                let step = "(_a, _b) -> bitwise_xor(_a, _b)";
                sql!("reduce_agg({value}, BIGINT '0', {step}, {step})", value)
            }
        }
    }

    fn array_agg(&self, printer: &mut Printer<'_>, call: &ArrayAgg<'_>) -> Result<Fragment> {
        let ArrayAgg { value, filter, over, .. } = call;
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let order = printer.order_by(call.order_by)?;
        Ok(sql!("array_agg({distinct}{value}{order}){filter}{over}", value, order, filter, over))
    }
}

/// Whether a subquery reads both sides of an outer join, or either side of a full one. Trino's
/// planner fails on that with an internal error.
fn has_subquery_across(join: &Join) -> bool {
    let reads_both = |node: &Expr| {
        let outer = build::outer_references(node);
        let outer = outer.iter().filter_map(|reference| {
            if let Expr::OuterReferenceColumn(_, column) = reference { Some(column) } else { None }
        });
        let read: Vec<_> = outer.chain(node.column_refs()).collect();
        [&join.left, &join.right]
            .iter()
            .all(|side| read.iter().any(|column| side.schema().has_column(column)))
    };
    let is_correlated = |node: &Expr| {
        build::subquery_of(node).is_some_and(|subquery| !subquery.outer_ref_columns.is_empty())
    };
    matches!(join.join_type, JoinType::Left | JoinType::Right | JoinType::Full)
        && join.filter.iter().any(|on| {
            build::any_node(on, &|node| {
                is_correlated(node) && (join.join_type == JoinType::Full || reads_both(node))
            })
        })
}
