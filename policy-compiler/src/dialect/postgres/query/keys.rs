//! Finds the literals that look up a key. PostgreSQL's plan does not depend on their values, so
//! they can become parameters of a statement that is planned once.

use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{Expr, ExprKind};

use super::{Hole, Piece, SourceKind, Use, Writer};

const MAX_KEYS_IN_A_LIST: usize = 100;

impl Writer<'_> {
    /// Marks the keys in the conjunct that was written from `start` on.
    pub(super) fn mark_keys(&mut self, conjunct: &Expr, start: usize, first_use: usize) {
        let is_name = |expr: &Expr| matches!(expr.kind, ExprKind::Name(_));
        let is_literal =
            |expr: &Expr| matches!(expr.kind, ExprKind::Literal(Kind::Number | Kind::String));
        let looks_up = match &conjunct.kind {
            ExprKind::Infix(left, operator, right) if operator == "=" => {
                is_name(left) && is_literal(right) || is_literal(left) && is_name(right)
            }
            ExprKind::In { value, list, negated: false } => {
                is_name(value) && list.len() <= MAX_KEYS_IN_A_LIST && list.iter().all(is_literal)
            }
            _ => false,
        };
        // `GROUP BY` and `DISTINCT` match whole expressions, and `$1` does not match `$2`.
        // A client's own `$1` must stay its own.
        if looks_up
            && self.subquery_starts.is_empty()
            && !self.has_parameters
            && matches!(self.uses.get(first_use..), Some([only]) if self.is_selective(only))
        {
            for piece in self.out.iter_mut().skip(start) {
                if let Piece::Hole(Hole::Literal(token)) = *piece {
                    *piece = Piece::Hole(Hole::Key(token));
                }
            }
        }
    }

    fn is_selective(&self, used: &Use) -> bool {
        match (self.sources.get(used.source).map(|source| &source.kind), &used.ungrouped) {
            (Some(SourceKind::View { view, .. }), Some((index, _))) => view
                .columns
                .get(*index)
                .is_some_and(|column| column.clear && column.physical.selective),
            _ => false,
        }
    }
}
