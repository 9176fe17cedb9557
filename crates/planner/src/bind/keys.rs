//! What rows are sorted by, and told apart by.

use datafusion_expr::expr::Sort;
use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_sql::error::Result;
use pactgate_sql::syntax::ast;
use pactgate_sql::value::Type;

use super::compare::ordering_key;
use super::expr::unsupported;
use super::{Binder, Typed};
use crate::build;

/// The key of a value that cannot be its own, because equal values may print differently:
/// `'1 day'` and `'24 hours'`.
pub(super) fn key_apart(value: &Typed) -> Result<Option<Typed>> {
    let key = ordering_key(value.clone())?;
    Ok((key.ty() != value.ty()).then_some(key))
}

/// What tells equal values of each of these columns from others.
pub(super) fn keys_of<'c>(columns: impl Iterator<Item = &'c Typed>) -> Result<Vec<Expr>> {
    columns.map(|column| Ok(key_apart(column)?.unwrap_or_else(|| column.clone()).expr)).collect()
}

impl Binder<'_> {
    pub(super) fn sort(&mut self, key: &ast::SortKey, typed: Typed) -> Result<Sort> {
        let typed = self.settle(typed, &Type::Text)?;
        let ordered = self.sorted_by(typed)?;
        if ordered.ty() == &Type::Jsonb {
            return unsupported("ordering jsonb");
        }
        Ok(Sort::new(ordered.expr, !key.descending, key.nulls_first))
    }

    /// As [`ordering_key`], for where order matters and not only equality. A `"char"` above 127 is
    /// held in octal, from `\200` to `\377`, so its first digit becomes a character above ASCII.
    pub(super) fn sorted_by(&mut self, typed: Typed) -> Result<Typed> {
        if *typed.ty() != Type::Char {
            return ordering_key(typed);
        }
        let mut key = Typed::new(typed.expr, Type::Text);
        for (octal, letter) in [("\\2", "\u{e0}"), ("\\3", "\u{e1}")] {
            let [octal, letter] = [octal, letter].map(|text| Typed::untyped(Some(text)));
            key = self.function("replace", vec![key, octal, letter])?;
        }
        Ok(key)
    }

    /// The value as `GROUP BY` and `DISTINCT` must see it to find the equal ones, unless it has a
    /// [`key_apart`].
    pub(super) fn groupable(&mut self, typed: Typed) -> Result<Typed> {
        let typed = self.settle(typed, &Type::Text)?;
        let key = ordering_key(typed.clone())?;
        Ok(if key.ty() == typed.ty() { key } else { typed })
    }

    /// One row for each value of `keys`, which tell all that `plan`'s columns do.
    pub(super) fn deduplicated(&self, plan: LogicalPlan, keys: Vec<Expr>) -> Result<LogicalPlan> {
        if keys.iter().all(|key| key.try_as_col().is_some()) {
            return build::distinct(plan);
        }
        let kept = build::columns_of(&plan);
        build::project(self.first_of_each(plan, keys, Vec::new())?, kept)
    }

    pub(super) fn first_of_each(
        &self,
        plan: LogicalPlan,
        keys: Vec<Expr>,
        order: Vec<Sort>,
    ) -> Result<LogicalPlan> {
        let number = self.names.fresh("number");
        let plan = build::numbered(plan, keys, order, &number)?;
        build::filter(plan, vec![build::column(&number).eq(lit(1_u64))])
    }
}
