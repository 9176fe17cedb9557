//! Computes a subquery before the join that it is the key of. It would otherwise be evaluated over
//! the product of the tables.
//!
//! ```text
//! a JOIN b ON b.id = (SELECT .. a.x)   =>   (a, with the subquery as key) JOIN b ON b.id = key
//! ```

use datafusion_common::Column;
use datafusion_expr::{BinaryExpr, Expr, Join, JoinType, LogicalPlan, Operator};
use pactgate_sql::error::Result;

use super::decorrelate::Lowering;
use super::values::correlated_in;
use crate::build;

fn as_product(plan: &LogicalPlan) -> Option<&Join> {
    let LogicalPlan::Join(join) = plan else { return None };
    let is_lateral = matches!(*join.right, LogicalPlan::Subquery(_));
    (join.join_type == JoinType::Inner && join.filter.is_none() && !is_lateral).then_some(join)
}

fn read_by(expr: &Expr) -> Vec<Column> {
    build::columns_read(std::slice::from_ref(expr))
}

/// The one factor of a product that has all the columns of `expr`.
fn factor_of<'p>(plan: &'p LogicalPlan, expr: &Expr) -> Option<&'p LogicalPlan> {
    let read = read_by(expr);
    let mut factor = Some(plan).filter(|plan| !read.is_empty() && build::supplies(plan, &read))?;
    while let Some(join) = as_product(factor) {
        let sides = [join.left.as_ref(), join.right.as_ref()];
        factor = sides.into_iter().find(|side| build::supplies(side, &read))?;
    }
    Some(factor)
}

/// The product, with `factor` in place of the one that has the columns `read`.
fn replaced(plan: &LogicalPlan, read: &[Column], factor: LogicalPlan) -> Result<LogicalPlan> {
    let Some(join) = as_product(plan) else { return Ok(factor) };
    let (left, right) = match build::supplies(&join.left, read) {
        true => (replaced(&join.left, read, factor)?, join.right.as_ref().clone()),
        false => (join.left.as_ref().clone(), replaced(&join.right, read, factor)?),
    };
    build::join(left, right, JoinType::Inner, None)
}

fn operands(conjunct: &Expr) -> Option<[&Expr; 2]> {
    match conjunct {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            Some([left.as_ref(), right.as_ref()])
        }
        _ => None,
    }
}

fn is_correlated(expr: &Expr) -> bool {
    !correlated_in(std::slice::from_ref(expr)).is_empty()
}

/// Whether a plain equality joins the two factors.
fn are_linked(factors: [&LogicalPlan; 2], conjuncts: &[Expr]) -> bool {
    let mut equalities = conjuncts
        .iter()
        .filter(|conjunct| operands(conjunct).is_some() && !is_correlated(conjunct));
    equalities.any(|equality| {
        let read = read_by(equality);
        factors.iter().all(|factor| !build::among(factor, &read).is_empty())
    })
}

impl Lowering<'_> {
    /// The input and the conjuncts of a filter, with each such subquery moved into its table.
    pub(super) fn with_keys(
        &self,
        mut input: LogicalPlan,
        conjuncts: Vec<Expr>,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut rest = Vec::new();
        for conjunct in &conjuncts {
            let orders = operands(conjunct).map(|[one, other]| [[one, other], [other, one]]);
            let found = orders.into_iter().flatten().find_map(|[key, other]| {
                let factors = [factor_of(&input, key)?, factor_of(&input, other)?];
                let [own, theirs] = factors;
                let subqueries = correlated_in(std::slice::from_ref(key));
                let moves = subqueries.iter().any(|subquery| self.takes(subquery, own))
                    && !std::ptr::eq(own, theirs)
                    && !key.is_volatile()
                    && !are_linked(factors, &conjuncts);
                moves.then(|| (own.clone(), key, other))
            });
            let Some((factor, key, other)) = found else {
                rest.push(conjunct.clone());
                continue;
            };
            // The table's own conditions come first, and spare the subquery those rows.
            let is_own = |test: &&Expr| {
                !build::has_subquery(test)
                    && !test.is_volatile()
                    && build::supplies(&factor, &read_by(test))
            };
            let own: Vec<Expr> = conjuncts.iter().filter(is_own).cloned().collect();
            own.iter().try_for_each(|test| self.names.spend_on(test))?;
            let name = self.names.fresh("key");
            let keyed = build::extend(build::filter(factor, own)?, vec![key.clone().alias(&name)])?;
            input = replaced(&input, &read_by(key), self.node(keyed)?)?;
            rest.push(build::column(&name).eq(other.clone()));
        }
        Ok((input, rest))
    }
}
