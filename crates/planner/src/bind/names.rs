//! What all parts of one plan share: a supply of column names, and a bound on the plan's size.

use std::cell::Cell;

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_sql::error::{Result, SqlError, SqlState};

use crate::build::subquery_of;

/// Bounds the copies that `BETWEEN`, CTEs, grouping sets and subqueries make, which nesting would
/// multiply. It is counted in nodes of an expression.
const MAX_SIZE: usize = 200_000;

/// What one node of a plan costs to optimise, in nodes of an expression.
const PLAN_NODE: usize = 20;

#[derive(Debug, Default)]
pub struct Names {
    mark: &'static str,
    last: Cell<usize>,
    size: Cell<usize>,
}

impl Names {
    /// Names that differ from those of a default supply.
    pub fn apart() -> Self {
        Self { mark: "+", ..Self::default() }
    }

    /// A name that no other column of the plan has.
    pub fn fresh(&self, hint: &str) -> String {
        self.last.set(self.last.get() + 1);
        format!("{hint}#{}{}", self.mark, self.last.get())
    }

    /// Accounts for a copy of `plan`.
    pub fn spend(&self, plan: &LogicalPlan) -> Result<()> {
        self.grow(plan_size(plan))
    }

    /// Accounts for a copy of `expr`. A column or a constant is free.
    pub fn spend_on(&self, expr: &Expr) -> Result<()> {
        self.grow(expr_size(expr))
    }

    pub fn spend_nodes(&self, plan_nodes: usize) -> Result<()> {
        self.grow(plan_nodes * PLAN_NODE)
    }

    fn grow(&self, size: usize) -> Result<()> {
        self.size.set(self.size.get() + size);
        if self.size.get() > MAX_SIZE {
            return Err(SqlError::new(
                SqlState::STATEMENT_TOO_COMPLEX,
                "the statement is too complex for this engine",
            ));
        }
        Ok(())
    }
}

fn expr_size(expr: &Expr) -> usize {
    let mut size = 0;
    let _ = expr.apply(|node| {
        size += 1 + subquery_of(node).map_or(0, |subquery| plan_size(&subquery.subquery));
        Ok(TreeNodeRecursion::Continue)
    });
    size - 1
}

fn plan_size(plan: &LogicalPlan) -> usize {
    let own: usize = plan.expressions().iter().map(expr_size).sum();
    PLAN_NODE + own + plan.inputs().into_iter().map(plan_size).sum::<usize>()
}
