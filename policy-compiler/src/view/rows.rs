//! The stored rows of a dataset that one principal may see.

use datafusion_expr::{Expr, LogicalPlan};
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::{Relation, Typed};
use pactgate_planner::build;
use pactgate_planner::failure::can_fail;
use pactgate_sql::error::Result;
use pactgate_sql::syntax::scope::Column;

use super::decision::Decision;
use super::expression::{Expressions, scan};
use super::follows;
use crate::policy::chain::Hop;
use crate::policy::rule::Rule;

/// A grant that applies, with its condition on rows if it has one.
pub(super) type Grant<'a> = (&'a Rule, Option<Expr>);

pub(super) struct Admitted<'a> {
    pub plan: LogicalPlan,
    /// The contract's columns, as they are stored.
    pub raw: Vec<Column<Typed>>,
    /// The further columns that were asked for.
    pub keys: Vec<Column<Typed>>,
    pub grants: Vec<Grant<'a>>,
}

/// Scans the dataset, with `keys` too, and keeps the rows that some grant and every restriction
/// admit.
pub(super) fn admitted<'a>(
    expressions: &Expressions<'a>,
    decision: &Decision<'a>,
    keys: &[TableColumn],
) -> Result<Admitted<'a>> {
    let Expressions { policy, dataset, names, .. } = expressions;
    let rules = || decision.grants.iter().chain(&decision.restrictions).copied();
    let chains: Vec<&[Hop]> =
        rules().map(|rule| policy.chain(dataset, rule)).collect::<Result<_>>()?;
    let own_keys = |chain: &'a [Hop]| chain.first().map_or(&[][..], |hop| &hop.own);
    let more = keys.iter().chain(chains.iter().flat_map(|chain| own_keys(chain)));
    let wanted = dataset.columns.iter().map(|column| (&column.physical, column.name.as_str()));
    let wanted = wanted.chain(more.map(|column| (column, column.name.as_str())));
    let Relation { plan, columns } = scan(&dataset.table, wanted, names)?;
    let mut columns = columns.into_iter();
    let raw = Vec::from_iter(columns.by_ref().take(dataset.columns.len()));
    let keys = Vec::from_iter(columns.by_ref().take(keys.len()));

    let mut conditions = Vec::new();
    for (rule, chain) in rules().zip(&chains) {
        let mut parts = Vec::new();
        if let Some(rows) = &rule.written.rows {
            parts.push(expressions.rows(&rows.value, &raw)?);
        }
        if !chain.is_empty() {
            let own = columns.by_ref().take(own_keys(chain).len()).collect();
            parts.push(follows::condition(expressions, chain, own)?);
        }
        conditions.push((rule, (!parts.is_empty()).then(|| build::all_of(parts))));
    }
    let restrictions = conditions.split_off(decision.grants.len());
    let grants = conditions;
    let granted: Option<Vec<Expr>> = grants.iter().map(|(_, rows)| rows.clone()).collect();
    let restricted = restrictions.into_iter().filter_map(|(_, rows)| rows);
    let conditions = granted.map(build::any_of).into_iter().chain(restricted).collect();
    Ok(Admitted { plan: build::filter(plan, safest_first(conditions))?, raw, keys, grants })
}

/// Orders a filter's conjuncts, so that one that can fail is tried only on the rows that the others
/// admit.
fn safest_first(conditions: Vec<Expr>) -> Vec<Expr> {
    let conjuncts =
        conditions.into_iter().flat_map(datafusion_expr::utils::split_conjunction_owned);
    let (risky, mut safe): (Vec<Expr>, Vec<Expr>) = conjuncts.partition(can_fail);
    if safe.is_empty() || risky.is_empty() {
        safe.extend(risky);
    } else {
        safe.push(build::case(vec![(build::all_of(safe.clone()), build::all_of(risky))], None));
    }
    safe
}
