//! Finds the literals that look up or bound a key. PostgreSQL's plan does not depend on which keys
//! they name, so they can become parameters of a statement that is planned once.

use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{Expr, ExprKind};
use pactgate_sql::value::Type;

use super::{Hole, Piece, SourceKind, Writer};
use crate::dialect::postgres::ranges::{Bound, Part};

const MAX_KEYS_IN_A_LIST: usize = 100;
const INTEGERS: [Type; 3] = [Type::Int2, Type::Int4, Type::Int8];

fn is_name(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Name(_))
}

impl Writer<'_> {
    /// Marks the keys in the conjunct that was written from `start` on.
    pub(super) fn mark_keys(&mut self, conjunct: &Expr, start: usize, first_use: usize) {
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
        let Some(key) = self.only_key(first_use) else { return };
        let is_integer = INTEGERS.iter().any(|ty| ty.oid() == key.type_oid);
        if looks_up {
            for piece in self.out.iter_mut().skip(start) {
                if let Piece::Hole(Hole::Literal(token)) = *piece {
                    *piece = Piece::Hole(Hole::Key(token));
                }
            }
        } else if is_integer && let Some(bounds) = self.bounds(conjunct) {
            self.mark_range(start, bounds);
        }
    }

    /// The one column that has been used since `first_use`, if it is a key.
    fn only_key(&self, first_use: usize) -> Option<&TableColumn> {
        // `GROUP BY` and `DISTINCT` match whole expressions, and `$1` does not match `$2`.
        // A client's own `$1` must stay its own.
        if !self.subquery_starts.is_empty() || self.has_parameters {
            return None;
        }
        let [used] = self.uses.get(first_use..)? else { return None };
        let SourceKind::View { view, .. } = &self.sources.get(used.source)?.kind else {
            return None;
        };
        let column = view.columns.get(used.ungrouped.as_ref()?.0)?;
        let physical: &TableColumn = &column.physical;
        (column.clear && physical.selective).then_some(physical)
    }

    /// The bounds that a conjunct sets on the column that it starts with.
    fn bounds(&self, conjunct: &Expr) -> Option<Vec<Bound>> {
        let is_number = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Literal(Kind::Number))
                && self.context.reader.as_written(expr.at) == expr.at
        };
        let bound = |expr: &Expr, is_low: bool, is_strict: bool| match &expr.kind {
            ExprKind::Infix(first, operator, second) => (matches!(operator.as_str(), "+" | "-")
                && is_number(first)
                && is_number(second)
                && second.at == first.at + 2)
                .then_some(Bound { token: first.at, is_sum: true, is_low, is_strict }),
            _ => is_number(expr).then_some(Bound {
                token: expr.at,
                is_sum: false,
                is_low,
                is_strict,
            }),
        };
        match &conjunct.kind {
            ExprKind::Between { value, low, high, symmetric: false, negated: false }
                if is_name(value) =>
            {
                Some(vec![bound(low, true, false)?, bound(high, false, false)?])
            }
            ExprKind::Infix(left, operator, right)
                if is_name(left) && matches!(operator.as_str(), "<" | "<=" | ">" | ">=") =>
            {
                Some(vec![bound(right, operator.starts_with('>'), operator.len() == 1)?])
            }
            _ => None,
        }
    }

    /// Marks the parts of `(column operator ...)`, which was written from `start` on.
    fn mark_range(&mut self, start: usize, bounds: Vec<Bound>) {
        let texts = self.out.iter().enumerate().skip(start).filter_map(|(at, piece)| match piece {
            Piece::Text(text) => Some((at, &**text)),
            _ => None,
        });
        let texts = Vec::from_iter(texts);
        let operator = texts.iter().find(|(_, text)| text.starts_with(' '));
        let (&[(open, "("), .., (close, ")")], Some(&(operator, _))) = (texts.as_slice(), operator)
        else {
            return;
        };
        let hole = |part| Piece::Hole(Hole::Range(part));
        self.out.insert(close, hole(Part::End));
        self.out.splice(operator..operator, bounds.into_iter().map(Part::Bound).map(hole));
        self.out.insert(open + 1, hole(Part::Column));
    }
}
