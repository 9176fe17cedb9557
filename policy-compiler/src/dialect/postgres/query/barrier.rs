//! Keeps hidden rows away from any condition that could fail on them.
//!
//! A view's filter is a condition on its table's scan, so all that is not also a condition runs
//! after it. Each conjunct of `WHERE`, `ON` and `HAVING` is then treated in one of three ways:
//!
//! - One that cannot fail is left alone, and reaches indexes. A constant in it that is evaluated
//!   late gets a *gate*: a condition that makes Postgres evaluate it once before any row.
//! - Any other gets a *guard*, `CASE WHEN <visible> THEN <conjunct> END`, on the visibility columns
//!   of the sources that it reads. A `comparison` may need it on only one side.
//! - A source that cannot have such a column gets a *fence*, an `OFFSET`, which nothing is pushed
//!   through. The safe conjuncts on that source alone are repeated inside it.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::{Expr, ExprKind};

use super::expr::is_comparison;
use super::safety::{Class, Family};
use super::subquery::{may_join, tested_query};
use super::{Piece, SourceId, SourceKind, Use, Writer};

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

/// A part of a conjunct that has been written aside.
pub(super) struct Written {
    pub pieces: Vec<Piece>,
    pub class: Class,
    /// The sources that it reads, of this `SELECT` and of one that it is joined to.
    pub read: Vec<SourceId>,
    /// Those of them of which it reads more than aggregates.
    pub at_risk: Vec<SourceId>,
    /// Whether it reads only an outer query's row, and is the same for all rows of this one.
    pub is_outer: bool,
    /// Whether it has no subquery and no volatile call.
    pub is_simple: bool,
}

impl Writer<'_> {
    /// Writes a condition over the sources `in_sight`.
    pub(super) fn condition(
        &mut self,
        condition: &Expr,
        in_sight: &[SourceId],
        place: Place,
    ) -> Result<()> {
        let mut all_gates = Vec::new();
        for (index, conjunct) in condition.conjuncts().into_iter().enumerate() {
            if index > 0 {
                self.put(" AND ");
            }
            let start = self.out.len();
            let first_use = self.uses.len();
            let first_source = self.sources.len();
            let (hazards, volatile_calls) = (self.tally.hazards, self.tally.volatile_calls);
            self.block.gates = (place != Place::OuterJoin).then(Vec::new);
            let safe = self.conjunct(conjunct, in_sight)?;
            let gates = self.block.gates.take().unwrap_or_default();
            if !safe {
                self.tally.hazards += 1;
                if volatile_calls != self.tally.volatile_calls {
                    self.fence_beside_volatile(first_use, first_source, in_sight)?;
                }
                if self.may_have_full_join && place != Place::OuterJoin {
                    self.imply_not_null(conjunct)?;
                }
                continue;
            }
            self.mark_keys(conjunct, start, first_use);
            let is_plain = first_source == self.sources.len() && hazards == self.tally.hazards;
            let is_copied =
                place != Place::OuterJoin && is_plain && self.narrow(start, first_use, in_sight);
            // The conditions in an `EXISTS` have been noted one by one.
            if tested_query(conjunct).is_none() {
                self.note_searches(first_use, first_source, in_sight, is_copied)?;
            }
            all_gates.extend(gates);
        }
        // They come last, so that the client's own tests of an outer row can spare them.
        for constant in all_gates {
            self.tally.hazards += 1;
            self.tally.gates += 1;
            if self.block.joined_to.is_some() {
                self.block.outer_gates.push(constant.clone());
            }
            self.put(" AND ((");
            self.out.extend(constant);
            self.put(" IS NULL) IS NOT NULL)");
        }
        Ok(())
    }

    /// PostgreSQL may do away with a subquery or an outer join that a volatile conjunct reads. The
    /// conjunct then lands on the scan of a source that its guard leaves out, so those are fenced.
    fn fence_beside_volatile(
        &mut self,
        first_use: usize,
        first_source: SourceId,
        in_sight: &[SourceId],
    ) -> Result<()> {
        let used = self.uses.iter().skip(first_use).map(|used| used.source);
        let read: BTreeSet<SourceId> = used.filter(|id| *id < first_source).collect();
        let (near, unread): (Vec<SourceId>, Vec<SourceId>) =
            in_sight.iter().copied().partition(|id| read.contains(id));
        let mut near = near.iter().filter_map(|id| self.sources.get(*id));
        let stays =
            near.any(|source| matches!(source.kind, SourceKind::View { .. }) && !source.nullable);
        if read.is_empty() || stays {
            return Ok(());
        }
        self.each_source(&unread, |source| {
            source.fenced |= match &source.kind {
                SourceKind::View { view, .. } => view.filtered,
                SourceKind::Query { exposed, .. } => *exposed,
                SourceKind::Materialized | SourceKind::Catalog { .. } => false,
            }
        })
    }

    /// If the safe conjunct written from `start` on reads one source only, it may go inside its
    /// fence. Says whether it does.
    fn narrow(&mut self, start: usize, first_use: usize, in_sight: &[SourceId]) -> bool {
        let read: BTreeSet<SourceId> =
            self.uses.iter().skip(first_use).map(|used| used.source).collect();
        if let Some(only) = read.first().filter(|only| read.len() == 1 && in_sight.contains(only))
            && let Some(source) = self.sources.get_mut(*only).filter(|source| !source.nullable)
        {
            source.narrowing.extend(self.out.get(start..).map(<[Piece]>::to_vec));
            return true;
        }
        false
    }

    /// Says whether the conjunct was safe as it stood.
    fn conjunct(&mut self, conjunct: &Expr, in_sight: &[SourceId]) -> Result<bool> {
        let is_row = |side: &Expr| {
            matches!(side.kind, ExprKind::Row { .. } | ExprKind::Star(_) | ExprKind::Field(_, None))
        };
        let opaque = match &conjunct.kind {
            ExprKind::Infix(left, operator, right)
                if is_comparison(operator) && !is_row(left) && !is_row(right) =>
            {
                return self.comparison([left, right], operator, conjunct.at, in_sight);
            }
            ExprKind::Infix(_, operator, _) => operator == "=" || operator == "<>",
            _ => true,
        };
        let can_join = self.block.gates.is_some();
        self.block.joins_with = (can_join && may_join(conjunct)).then(|| in_sight.to_vec());
        let mut written = self.written(in_sight, |writer| writer.operand(conjunct))?;
        let start = self.out.len();
        self.out.append(&mut written.pieces);
        let is_safe = written.class.is_safe_test() || written.class == Class::Join && can_join;
        if !is_safe {
            self.guard_whole(start, &[&written], in_sight, opaque)?;
        }
        Ok(is_safe)
    }

    /// Writes a part of a conjunct aside, and finds what it reads.
    pub(super) fn written(
        &mut self,
        in_sight: &[SourceId],
        write: impl FnOnce(&mut Self) -> Result<Class>,
    ) -> Result<Written> {
        let first_use = self.uses.len();
        let first_source = self.sources.len();
        let (selects, volatile_calls) = (self.selects, self.tally.volatile_calls);
        let (pieces, class) = self.aside(write)?;
        let joined_to = self.block.joined_to.as_deref().unwrap_or_default();
        let (mut read, mut at_risk) = (BTreeSet::new(), BTreeSet::new());
        for used in self.uses.iter().skip(first_use) {
            if in_sight.contains(&used.source) || joined_to.contains(&used.source) {
                read.insert(used.source);
                at_risk.extend((!self.is_aggregate(used)).then_some(used.source));
            }
        }
        let is_steady = volatile_calls == self.tally.volatile_calls;
        Ok(Written {
            pieces,
            class,
            is_outer: is_steady && read.is_empty() && self.reads_outside(first_use, first_source),
            is_simple: is_steady && selects == self.selects,
            read: read.into_iter().collect(),
            at_risk: at_risk.into_iter().collect(),
        })
    }

    fn is_aggregate(&self, used: &Use) -> bool {
        let column = self.sources.get(used.source).zip(used.ungrouped.as_ref());
        column.is_some_and(|(source, (index, _))| source.aggregates.contains(index))
    }

    /// Guards the conjunct that was written from `start` on, and is made of `parts`.
    pub(super) fn guard_whole(
        &mut self,
        start: usize,
        parts: &[&Written],
        in_sight: &[SourceId],
        opaque: bool,
    ) -> Result<()> {
        if parts.iter().any(|part| !part.read.is_empty()) {
            let at_risk = parts.iter().flat_map(|part| &part.at_risk).copied().collect();
            return self.guard(start, at_risk, opaque);
        }
        // Postgres tries a test of an outer row once before any row here, as it does a gate.
        let is_tried_first = self.block.gates.is_some()
            && parts.iter().any(|part| part.is_outer)
            && parts.iter().all(|part| part.is_outer || part.class.is_constant());
        if is_tried_first { Ok(()) } else { self.guard(start, in_sight.to_vec(), opaque) }
    }

    /// Guards what has been written from `start` on.
    pub(super) fn guard(
        &mut self,
        start: usize,
        mut sources: Vec<SourceId>,
        opaque: bool,
    ) -> Result<()> {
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
