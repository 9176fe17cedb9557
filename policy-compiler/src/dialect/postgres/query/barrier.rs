//! Keeps hidden rows away from any condition that could fail on them.
//!
//! A view's filter is a condition on its table's scan, so all that is not also a condition runs
//! after it. Each conjunct of `WHERE`, `ON` and `HAVING` is then treated in one of three ways:
//!
//! - One that cannot fail is left alone, and reaches indexes. A constant in it that is evaluated
//!   late gets a *gate*: a condition that makes Postgres evaluate it once before any row.
//! - Any other gets a *guard*, `CASE WHEN <visible> THEN <conjunct> END`, on the visibility columns
//!   of the sources that it reads.
//! - A source that cannot have such a column gets a *fence*, `OFFSET 0`, which nothing is pushed
//!   through. The safe conjuncts on that source alone are repeated inside it.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::{Expr, ExprKind};

use super::safety::{Class, Family};
use super::{Piece, SourceId, Writer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Where,
    InnerJoin,
    /// Here Postgres neither evaluates a gate ahead of the rows, nor makes a join of every
    /// subquery.
    OuterJoin,
}

#[derive(Debug)]
pub(super) struct Guard {
    pub sources: Vec<SourceId>,
    /// Whether to wrap it even if none of its sources hides rows. From `a = f(b)` and `a = c.id`
    /// Postgres would derive `c.id = f(b)`, and try that on the rows of `c`.
    pub opaque: bool,
}

impl Writer<'_> {
    /// Writes a condition over the sources `in_sight`.
    pub(super) fn condition(
        &mut self,
        condition: &Expr,
        in_sight: &[SourceId],
        place: Place,
    ) -> Result<()> {
        for (index, conjunct) in condition.conjuncts().into_iter().enumerate() {
            if index > 0 {
                self.put(" AND ");
            }
            let start = self.out.len();
            let first_use = self.uses.len();
            let first_source = self.sources.len();
            self.block.gates = (place != Place::OuterJoin).then(Vec::new);
            let safe = self.conjunct(conjunct, in_sight)?;
            let gates = self.block.gates.take().unwrap_or_default();
            if !safe {
                self.tally.hazards += 1;
                let outside = self.reads_outside(
                    first_use,
                    in_sight.iter().copied().min().unwrap_or(first_source),
                );
                self.tally.correlated_hazards += usize::from(outside);
                if self.may_have_full_join && place != Place::OuterJoin {
                    self.imply_not_null(conjunct)?;
                }
                continue;
            }
            self.mark_keys(conjunct, start, first_use);
            if place == Place::Where && first_source == self.sources.len() {
                self.narrow(start, first_use, in_sight);
            }
            for constant in gates {
                self.tally.hazards += 1;
                self.tally.gates += 1;
                self.put(" AND ((");
                self.out.extend(constant);
                self.put(" IS NULL) IS NOT NULL)");
            }
        }
        Ok(())
    }

    /// If the safe conjunct written from `start` on reads one source only, it may go inside its
    /// fence.
    fn narrow(&mut self, start: usize, first_use: usize, in_sight: &[SourceId]) {
        let read: BTreeSet<SourceId> =
            self.uses.iter().skip(first_use).map(|used| used.source).collect();
        if let Some(only) = read.first().filter(|only| read.len() == 1 && in_sight.contains(only))
            && let Some(source) = self.sources.get_mut(*only).filter(|source| !source.nullable)
        {
            source.narrowing.extend(self.out.get(start..).map(<[Piece]>::to_vec));
        }
    }

    /// Says whether the conjunct was safe as it stood.
    fn conjunct(&mut self, conjunct: &Expr, in_sight: &[SourceId]) -> Result<bool> {
        let start = self.out.len();
        let first_use = self.uses.len();
        let is_row = |side: &Expr| {
            matches!(side.kind, ExprKind::Row { .. } | ExprKind::Star(_) | ExprKind::Field(_, None))
        };
        let opaque = match &conjunct.kind {
            ExprKind::Infix(left, operator, right)
                if operator == "=" && !is_row(left) && !is_row(right) =>
            {
                return self.equality([left, right], conjunct.at, in_sight);
            }
            ExprKind::Infix(_, operator, _) => operator == "=" || operator == "<>",
            _ => true,
        };
        let class = self.operand(conjunct)?;
        if class.is_safe_test() || class == Class::Join && self.block.gates.is_some() {
            return Ok(true);
        }
        let read = self.read_since(first_use, in_sight);
        self.guard(start, if read.is_empty() { in_sight.to_vec() } else { read }, opaque)?;
        Ok(false)
    }

    /// An unsafe equality between two sources is guarded side by side, so that it can still be
    /// hashed. If Postgres moves it to one side's scan, it costs more than that side's filter, and
    /// runs after it. Under an outer join the visibility column is counted as free, so there the
    /// source is fenced.
    fn equality(&mut self, sides: [&Expr; 2], at: usize, in_sight: &[SourceId]) -> Result<bool> {
        let mut side = |(expr, other): (&Expr, &Expr)| {
            let first_use = self.uses.len();
            let (pieces, class) = self.aside(|writer| writer.side(expr, other))?;
            Ok((pieces, class, self.read_since(first_use, in_sight)))
        };
        let [one, other] = sides;
        let [left, right]: [Result<_>; 2] = [(one, other), (other, one)].map(&mut side);
        let ((left, left_class, left_read), (right, right_class, right_read)) = (left?, right?);
        let safe = self.compared(&left_class, &right_class);
        let apart = !safe
            && !left_read.is_empty()
            && !right_read.is_empty()
            && left_read.iter().all(|source| !right_read.contains(source));
        let start = self.out.len();
        self.put("(");
        self.out.extend(left);
        if apart {
            self.each_source(&[left_read.as_slice(), &right_read].concat(), |source| {
                source.hashed = true
            })?;
            self.guard(start + 1, left_read.clone(), true)?;
        }
        self.out.push(Piece::Mark(at));
        self.operator("=")?;
        let middle = self.out.len();
        self.out.extend(right);
        if apart {
            self.guard(middle, right_read.clone(), true)?;
        }
        self.put(")");
        if !safe && !apart {
            let read = [left_read, right_read].concat();
            self.guard(start, if read.is_empty() { in_sight.to_vec() } else { read }, true)?;
        }
        Ok(safe)
    }

    fn read_since(&self, first_use: usize, in_sight: &[SourceId]) -> Vec<SourceId> {
        let read: BTreeSet<SourceId> =
            self.uses.iter().skip(first_use).map(|used| used.source).collect();
        read.into_iter().filter(|source| in_sight.contains(source)).collect()
    }

    /// Guards what has been written from `start` on.
    fn guard(&mut self, start: usize, mut sources: Vec<SourceId>, opaque: bool) -> Result<()> {
        sources.sort_unstable();
        sources.dedup();
        self.each_source(&sources, |source| source.at_risk = true)?;
        self.out.insert(start, Piece::GuardStart(self.guards.len()));
        self.out.push(Piece::GuardEnd(self.guards.len()));
        self.guards.push(Guard { sources, opaque });
        Ok(())
    }

    /// Postgres moves a conjunct of `HAVING` that has no aggregate down to `WHERE`, so each gets
    /// one.
    pub(super) fn having(&mut self, having: &Expr, may_split: bool) -> Result<()> {
        let conjuncts = if may_split { having.conjuncts() } else { vec![having] };
        for (index, conjunct) in conjuncts.into_iter().enumerate() {
            let (pieces, class) = self.aside(|writer| writer.expr(conjunct))?;
            let safe = class.is_safe_test() && !class.is_late();
            self.put(if index > 0 { " AND " } else { " HAVING " });
            self.put(if safe { "" } else { "CASE WHEN pg_catalog.count(*) IS NOT NULL THEN " });
            self.out.extend(pieces);
            self.put(if safe { "" } else { " END" });
        }
        Ok(())
    }

    /// Writes one side of a comparison. A late constant is safe only where it can be given a gate.
    pub(super) fn operand(&mut self, expr: &Expr) -> Result<Class> {
        let start = self.out.len();
        let class = self.expr(expr)?;
        match &mut self.block.gates {
            Some(gates) if class.is_late() => {
                let written = self.out.get(start..);
                let written = written.ok_or_else(|| SqlError::internal("an operand is lost"))?;
                gates.push(written.to_vec());
            }
            None if class.is_late() => return Ok(Class::Other(class.family())),
            _ => {}
        }
        Ok(class)
    }

    /// Whether a comparison is safe, noting what that assumes of an open parameter.
    pub(super) fn compared(&mut self, left: &Class, right: &Class) -> bool {
        match (left, right) {
            (Class::Row(lefts), Class::Row(rights)) => {
                return lefts
                    .iter()
                    .zip(rights)
                    .fold(lefts.len() == rights.len(), |safe, (left, right)| {
                        self.compared(left, right) & safe
                    });
            }
            (Class::Column(Some(family)), open) | (open, Class::Column(Some(family))) => {
                self.typed_as(open, family)
            }
            _ => {}
        }
        left.compares_with(right)
    }

    /// Notes the family that an open parameter gets if Postgres comes to this use of it first.
    pub(super) fn typed_as(&mut self, class: &Class, family: &Family) {
        if let Class::Open(token) = class
            && let Some((_, families)) = self.parameters.get_mut(token)
        {
            families.push(family.clone());
        }
    }

    /// The parameters that were trusted to have a family which another of their uses might not give
    /// them.
    pub(super) fn doubted_parameters(&self) -> BTreeSet<usize> {
        let mut outcomes: BTreeMap<usize, Vec<Option<&Family>>> = BTreeMap::new();
        for (number, families) in self.parameters.values() {
            outcomes
                .entry(*number)
                .or_default()
                .extend(families.iter().map(Some).chain(families.is_empty().then_some(None)));
        }
        outcomes
            .retain(|_, families| families.iter().any(|family| Some(family) != families.first()));
        outcomes.into_keys().collect()
    }
}
