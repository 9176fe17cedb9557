//! Keeps -0 apart from 0 where outer values are grouped and joined back. Trino and Spark take the
//! two for one key, so there a float travels as its text.

use std::cell::Cell;

use datafusion_common::{Column, DFSchema};
use datafusion_expr::{Expr, ExprSchemable, LogicalPlan};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::value::Type;

use super::decorrelate::Lowering;
use crate::build;
use crate::udf::Udf;

/// Only an engine's SQL has these conversions. Neither can fail, since only what the one printed
/// is given to the other.
fn conversion(name: &'static str, from: Type, to: Type) -> Call {
    let call = Call::new(Notation::Internal(name), vec![from], to, |_, call| Err(mistyped(call)));
    Call { can_fail: false, has_kernel: false, ..call }
}

/// How the floats of one column, or of its arrays, travel.
#[derive(Clone)]
pub(super) struct AsText {
    floats: Type,
    pub texts: Type,
}

impl AsText {
    pub fn printed(&self, floats: Expr) -> Expr {
        conversion("float_as_text", self.floats.clone(), self.texts.clone()).apply(vec![floats])
    }

    pub fn read(&self, texts: Expr) -> Expr {
        conversion("text_as_float", self.texts.clone(), self.floats.clone()).apply(vec![texts])
    }
}

impl Lowering<'_> {
    /// `None` if the column can be its own key.
    pub(super) fn as_text(&self, column: &Expr, schema: &DFSchema) -> Result<Option<AsText>> {
        let ty = Type::from_arrow(&column.get_type(schema)?);
        let Some(floats) = ty.filter(|ty| !self.shares() && ty.contains(Type::is_float)) else {
            return Ok(None);
        };
        let texts = match floats.element() {
            None if floats.is_float() => Type::Text,
            Some(item) if item.is_float() => Type::array_of(Type::Text),
            _ => {
                return Err(SqlError::unsupported(
                    "a correlated subquery that reads a record with a float on this engine",
                ));
            }
        };
        Ok(Some(AsText { floats, texts }))
    }
}

/// Whether `plan` does nothing with the outer column but compare it, to which the zeros are alike.
pub(super) fn only_compares(plan: &LogicalPlan, outer: &Column) -> bool {
    let is_ours =
        |node: &Expr| matches!(node, Expr::OuterReferenceColumn(_, column) if column == outer);
    let (reads, comparisons) = (Cell::new(0_usize), Cell::new(0_usize));
    build::any_expr(plan, &|node| {
        let is_key = Call::of(node).is_some_and(|(call, arguments)| {
            call.notation == Notation::Internal("sort_key") && arguments.iter().any(is_ours)
        });
        reads.set(reads.get() + usize::from(is_ours(node)));
        comparisons.set(comparisons.get() + usize::from(is_key));
        false
    });
    reads.get() == comparisons.get()
}
