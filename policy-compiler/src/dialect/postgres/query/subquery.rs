//! Subqueries in expressions: which may become joins, and which are constants.

use pactgate_sql::error::Result;
use pactgate_sql::syntax::PRIVATE_PREFIX;
use pactgate_sql::syntax::ast::{
    Body, Expr, ExprKind, Item, Query, Source, SourceKind, SubqueryKind,
};

use super::clauses::Outputs;
use super::expr::{is_comparison, test_if};
use super::safety::Class;
use super::{FENCE, Piece, SourceId, Writer};

/// Whether it is a `SELECT` from plain tables, with no clause after `WHERE`.
fn is_flat(query: &Query) -> bool {
    let Body::Select(select) = &query.body else { return false };
    let is_plain = |item: &Item| {
        matches!(
            item.expr.kind,
            ExprKind::Literal(_)
                | ExprKind::Null
                | ExprKind::Bool(_)
                | ExprKind::Name(_)
                | ExprKind::Star(_)
        )
    };
    let is_table = |source: &Source| matches!(source.kind, SourceKind::Table { sample: None, .. });
    query.is_bare()
        && select.windows.is_empty()
        && select.items.iter().all(is_plain)
        && !select.from.is_empty()
        && select.from.iter().all(is_table)
}

/// The query of a conjunct that is `EXISTS` or `NOT EXISTS`.
pub(super) fn tested_query(conjunct: &Expr) -> Option<&Query> {
    let test = match &conjunct.kind {
        ExprKind::Not(test) => &**test,
        _ => conjunct,
    };
    match &test.kind {
        ExprKind::Subquery(SubqueryKind::Exists, query) => Some(&**query),
        _ => None,
    }
}

/// Whether a conjunct has a form that PostgreSQL turns into a join.
pub(super) fn may_join(conjunct: &Expr) -> bool {
    match &conjunct.kind {
        ExprKind::AnyRow { operator, all: false, .. } => operator == "=",
        _ => tested_query(conjunct).is_some_and(is_flat),
    }
}

impl Writer<'_> {
    pub(super) fn inner_query(&mut self, query: &Query) -> Result<Outputs> {
        let is_matched = self.block.gates.is_none();
        self.matched_subqueries += usize::from(is_matched);
        self.subquery_starts.push(self.sources.len());
        let outputs = self.query(query);
        self.subquery_starts.pop();
        self.matched_subqueries -= usize::from(is_matched);
        outputs
    }

    pub(super) fn subquery(&mut self, kind: SubqueryKind, query: &Query) -> Result<Class> {
        let before = self.tally;
        let start = self.out.len();
        let first_use = self.uses.len();
        let first_source = self.sources.len();
        let joins_with = self.block.joins_with.clone();
        self.put(match kind {
            SubqueryKind::Scalar => "(",
            SubqueryKind::Exists => "EXISTS (",
            SubqueryKind::Array => "ARRAY(",
        });
        let outputs = self.inner_query(query)?;
        self.put(")");
        let is_steady = before.volatile_calls == self.tally.volatile_calls;
        if kind == SubqueryKind::Exists {
            let joins = joins_with.is_some_and(|in_sight| {
                let mut read = self.uses.iter().skip(first_use).map(|used| used.source);
                read.all(|source| source >= first_source || in_sight.contains(&source))
            });
            let is_plain =
                outputs.inner.is_some() && before.stray_aggregates == self.tally.stray_aggregates;
            return Ok(if before.hazards == self.tally.hazards {
                Class::Test
            } else if joins && is_plain && is_steady && !self.may_nest_volatile(first_source) {
                Class::Join
            } else {
                Class::UNKNOWN
            });
        }
        // A gate must not run it ahead of an alternative that would have spared it.
        let is_constant =
            is_steady && !self.block.in_alternative && !self.reads_outside(first_use, first_source);
        let Some(family) = outputs.only_family().filter(|_| is_constant) else {
            return Ok(Class::UNKNOWN);
        };
        if self.block.gates.is_some()
            && self.matched_subqueries == 0
            && !self.repeats_parameters
            && before.cte_reads == self.tally.cte_reads
        {
            self.evaluate_once(start);
        } else if before.gates != self.tally.gates {
            // Its gate would repeat its text, and gates in gates would double at each level.
            return Ok(Class::UNKNOWN);
        }
        let constant = Class::constant(family, true);
        Ok(if kind == SubqueryKind::Array { Class::Array(Box::new(constant)) } else { constant })
    }

    /// Whether a subquery inside the one that starts at `first_source` reads a view that could call
    /// a volatile function. PostgreSQL then makes no join of the outer one.
    fn may_nest_volatile(&self, first_source: SourceId) -> bool {
        let own_depth = self.subquery_starts.len() + 1;
        self.sources.iter().skip(first_source).any(|source| {
            source.label.0 > own_depth
                && matches!(&source.kind, super::SourceKind::View { view, .. } if view.can_fail)
        })
    }

    /// Moves the subquery that was written from `start` on to the statement's `WITH`, so that it
    /// and its gate share one run.
    fn evaluate_once(&mut self, start: usize) {
        let name = format!("\"{PRIVATE_PREFIX}once.{}\"", self.once.len());
        let separator = if self.once.is_empty() { "" } else { ", " };
        let head = format!("{separator}{name} AS MATERIALIZED (SELECT ");
        let mut definition = vec![Piece::Text(head.into())];
        definition.extend(self.out.drain(start..));
        definition.push(Piece::Text(")".into()));
        self.once.push(definition);
        self.put(format!("(TABLE {name})"));
    }

    /// Writes `value operator ANY (query)`, or `ALL`.
    pub(super) fn any_row(
        &mut self,
        value: &Expr,
        operator: &str,
        all: bool,
        query: &Query,
    ) -> Result<Class> {
        let in_sight = self.block.joins_with.take().unwrap_or_default();
        let value = self.written(&in_sight, |writer| writer.operand(value))?;
        let (quantifier, ()) = self.aside(|writer| writer.quantifier(operator, all))?;
        let hazards = self.tally.hazards;
        let first_use = self.uses.len();
        let first_source = self.sources.len();
        let (rows, outputs) = self.aside(|writer| writer.inner_query(query))?;
        let column = Class::Column(outputs.only_family());
        // Inside an `EXISTS`, a value that reads the outer row too leaves it a subplan on a scan.
        let is_apart = !all
            && !self.reads_outside(first_use, first_source)
            && value.read.iter().all(|source| in_sight.contains(source));
        let comparable = is_comparison(operator)
            && !matches!(value.class, Class::Open(_))
            && value.class.compares_with(&column);
        let joins = comparable && is_apart && matches!(value.class, Class::Column(_));
        // With only its value under a guard it is still a join, which unlike a hashed subplan need
        // not fit in memory.
        let is_guarded = is_apart
            && value.is_simple
            && !value.read.is_empty()
            && matches!(value.class, Class::Other(_))
            && Class::Column(value.class.family()).compares_with(&column);
        // As a join, what can fail would otherwise reach the scans of the subquery.
        let is_fenced =
            is_guarded || joins && outputs.columns.iter().any(|column| column.value.computed);
        let start = self.out.len();
        self.out.extend(value.pieces);
        if is_guarded {
            self.tally.hazards += 1;
            self.guard(start, value.read, true)?;
        }
        self.out.extend(quantifier);
        self.put(if is_fenced { "SELECT * FROM (" } else { "" });
        self.out.extend(rows);
        if is_fenced {
            self.put(format!(") AS \"{PRIVATE_PREFIX}fenced\"{FENCE}"));
        }
        self.put(")");
        Ok(match hazards == self.tally.hazards {
            false if joins || is_guarded => Class::Join,
            is_plain => test_if(is_plain && comparable),
        })
    }
}
