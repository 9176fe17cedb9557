//! A conjunct that is a comparison. Where it can fail, as little of it as may be is guarded, so
//! that PostgreSQL can still hash it, estimate it or look it up.
//!
//! | Written | Printed |
//! |---|---|
//! | `f(a) > 5` | `guard(f(a)) > 5` |
//! | `f(a) = g(b)` | `guard(f(a)) = guard(g(b))` |
//! | `f(a) = b.id` | `guard(f(a)) = key`, where a fence around `b` has `id AS key` |
//! | `b.id = f(outer)` | The same, with a gate for `f(outer)`, if `b.id` has an index |

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::PRIVATE_PREFIX;
use pactgate_sql::syntax::ast::{Expr, ExprKind};

use super::barrier::{Guard, Written};
use super::finish::is_fenced;
use super::safety::Class;
use super::{Piece, Source, SourceId, SourceKind, Use, Writer, unknown_source};

/// A column that is joined to something that can fail. A guard would hide its statistics, and
/// PostgreSQL would then sort both sides. Whether it needs one is settled last.
#[derive(Debug)]
pub(super) struct JoinKey {
    pub sql: String,
    source: SourceId,
    /// The sources of the other side.
    others: Vec<SourceId>,
    /// Whether it is compared with that side by no more than a widening.
    only_widens: bool,
    /// Its guard, which is empty until then.
    guard: usize,
}

struct Side {
    written: Written,
    /// Whether it is a safe column of one source, and nothing more.
    is_column: bool,
    /// Whether that is a column of this `SELECT` which an index serves.
    is_indexed: bool,
}

impl Side {
    fn is_literal(&self) -> bool {
        matches!(self.written.class, Class::Untyped | Class::Number)
    }

    /// Whether PostgreSQL could hash the rows on this side and on `other` separately.
    fn is_apart_from(&self, other: &Self) -> bool {
        let (own, other) = (&self.written, &other.written);
        !own.read.is_empty()
            && (other.is_outer || !other.read.is_empty())
            && own.read.iter().all(|source| !other.read.contains(source))
    }
}

fn is_query(source: &Source) -> bool {
    matches!(source.kind, SourceKind::Query { .. })
}

impl Writer<'_> {
    /// Writes the conjunct, and says whether it was safe as it stood.
    pub(super) fn comparison(
        &mut self,
        [one, other]: [&Expr; 2],
        operator: &str,
        at: usize,
        in_sight: &[SourceId],
    ) -> Result<bool> {
        let left = self.one_side(one, other, in_sight)?;
        let (symbol, ()) = self
            .aside(|writer| writer.operator(operator))
            .map_err(|error| self.context.reader.locate(error, at))?;
        let right = self.one_side(other, one, in_sight)?;
        let is_safe = self.compared(&left.written.class, &right.written.class)
            || self.gate_lookup(&left, &right.written)
            || self.gate_lookup(&right, &left.written);
        let is_opaque = operator == "=" || operator == "<>";
        let is_hashed = !is_safe
            && operator == "="
            && (left.is_apart_from(&right) || right.is_apart_from(&left));
        self.hashed_equalities += usize::from(is_hashed);
        let is_guarded_alone = |own: &Side, other: &Side| {
            !is_safe && other.is_literal() && !own.written.read.is_empty()
        };
        let start = self.out.len();
        self.put("(");
        let middle: Vec<Piece> = std::iter::once(Piece::Mark(at)).chain(symbol).collect();
        for (own, other, after) in [(&left, &right, middle), (&right, &left, Vec::new())] {
            let side_start = self.out.len();
            self.out.extend(own.written.pieces.iter().cloned());
            if is_hashed {
                self.guard_hashed(side_start, own, other)?;
            } else if is_guarded_alone(own, other) {
                self.guard(side_start, own.written.at_risk.clone(), is_opaque)?;
            }
            self.out.extend(after);
        }
        self.put(")");
        if !(is_safe
            || is_hashed
            || is_guarded_alone(&left, &right)
            || is_guarded_alone(&right, &left))
        {
            self.guard_whole(start, &[&left.written, &right.written], in_sight, is_opaque)?;
        }
        Ok(is_safe)
    }

    fn one_side(&mut self, expr: &Expr, other: &Expr, in_sight: &[SourceId]) -> Result<Side> {
        let first_use = self.uses.len();
        let written = self.written(in_sight, |writer| writer.side(expr, other))?;
        let is_column = matches!(expr.kind, ExprKind::Name(_))
            && !self.is_asked(expr)
            && matches!(written.class, Class::Column(_))
            && self.uses.len() == first_use + 1;
        let is_indexed = |used: &Use| in_sight.contains(&used.source) && self.has_index(used);
        let is_indexed = is_column && self.uses.last().is_some_and(is_indexed);
        Ok(Side { written, is_column, is_indexed })
    }

    /// Whether it is a stored column that an index serves.
    fn has_index(&self, used: &Use) -> bool {
        match (self.sources.get(used.source).map(|source| &source.kind), &used.ungrouped) {
            (Some(SourceKind::View { view, .. }), Some((index, _))) => view
                .columns
                .get(*index)
                .is_some_and(|column| column.clear && column.physical.selective),
            _ => false,
        }
    }

    /// In a subquery that runs for each outer row, a value of that row is a late constant. It gets
    /// a gate only where an index would evaluate it before any row too. Says whether it got one.
    fn gate_lookup(&mut self, column: &Side, value: &Written) -> bool {
        let constant = value.class.family().map(|family| Class::constant(family, true));
        let looks_up = column.is_indexed
            && value.is_outer
            && value.is_simple
            && self.block.joined_to.is_none()
            && constant.is_some_and(|constant| column.written.class.compares_with(&constant));
        let Some(gates) = self.block.gates.as_mut().filter(|_| looks_up) else { return false };
        gates.push(value.pieces.clone());
        true
    }

    /// Guards one side of an equality. If PostgreSQL moves the equality to this side's scan, it
    /// costs more than this side's filter, and runs after it. Under an outer join the visibility
    /// column is counted as free, so there the source is fenced.
    fn guard_hashed(&mut self, start: usize, own: &Side, other: &Side) -> Result<()> {
        let is_key = own.is_column && !other.is_column && !other.written.read.is_empty();
        let Some(&source) = own.written.read.first().filter(|_| is_key) else {
            self.each_source(&own.written.read, |source| source.hashed = true)?;
            return self.guard(start, own.written.read.clone(), true);
        };
        let mut sql = String::new();
        for piece in self.out.split_off(start) {
            match piece {
                Piece::Text(text) => sql.push_str(&text),
                mark => self.out.push(mark),
            }
        }
        self.out.push(Piece::JoinKey(self.join_keys.len()));
        let others = other.written.read.clone();
        let value = Class::Column(other.written.class.family());
        let only_widens = own.written.class.compares_with(&value);
        self.join_keys.push(JoinKey { sql, source, others, only_widens, guard: self.guards.len() });
        self.guard(start, Vec::new(), false)
    }

    /// Notes the sources that the safe condition since `first_use` could not search behind a fence.
    /// If `is_copied`, it is repeated inside its own source's fence.
    pub(super) fn note_searches(
        &mut self,
        first_use: usize,
        first_source: SourceId,
        in_sight: &[SourceId],
        is_copied: bool,
    ) -> Result<()> {
        let uses = || self.uses.iter().skip(first_use).filter(|used| used.source < first_source);
        let mut near = uses().map(|used| used.source).filter(|source| in_sight.contains(source));
        let only = near.next().filter(|first| near.all(|other| other == *first));
        let searches = |used: &&Use| {
            self.sources.get(used.source).is_some_and(is_query)
                || !is_copied && (only == Some(used.source) || self.has_index(used))
        };
        let searched: Vec<SourceId> = uses().filter(searches).map(|used| used.source).collect();
        self.each_source(&searched, |source| source.searched = true)
    }

    /// Settles each [`JoinKey`]. From `key = f(b)` and `key = c.id` PostgreSQL derives
    /// `c.id = f(b)`, and may try either on a hidden row. So a key stands bare only if `b` alone
    /// hides rows, and nothing else that can fail may be equal to `f(b)`. Otherwise it is a column
    /// of its own behind a fence, which nothing else reads, or it is guarded where a fence would
    /// cost an index.
    pub(super) fn settle_join_keys(&mut self) -> Result<()> {
        let searches_query = self.sources.iter().any(|source| is_query(source) && source.searched);
        let first_others = self.join_keys.first().map(|key| &key.others);
        let is_alike = |key: &JoinKey| key.only_widens && Some(&key.others) == first_others;
        let cannot_chain = self.hashed_equalities == 1
            || self.hashed_equalities == self.join_keys.len()
                && self.join_keys.iter().all(is_alike);
        for key in &mut self.join_keys {
            let is_filtered = |id: &SourceId| {
                let kind = self.sources.get(*id).map(|source| &source.kind);
                matches!(kind, Some(SourceKind::View { view, .. }) if view.filtered)
            };
            let is_alone =
                cannot_chain && matches!(key.others.as_slice(), [only] if is_filtered(only));
            if self.tally.filtered == usize::from(is_alone) {
                continue;
            }
            let source = self.sources.get_mut(key.source).ok_or_else(unknown_source)?;
            source.at_risk = true;
            source.hashed = true;
            let is_searched = source.searched || source.is_nested && searches_query;
            let loses_nothing = match &source.kind {
                SourceKind::View { view, .. } if view.sealed || !is_searched => true,
                _ => is_fenced(source),
            };
            if loses_nothing && source.alias.is_some() && !source.exact_columns {
                let (depth, number) = source.label;
                let name =
                    format!("\"{PRIVATE_PREFIX}key.{depth}.{number}.{}\"", source.keys.len());
                source.fenced = true;
                source.keys.push(format!(", {} AS {name}", key.sql));
                key.sql = name;
            } else {
                let guard = self.guards.get_mut(key.guard);
                *guard.ok_or_else(|| SqlError::internal("a join key has lost its guard"))? =
                    Guard { sources: vec![key.source], opaque: true };
            }
        }
        Ok(())
    }
}
