//! The items of `FROM`.

use datafusion_expr::{Expr, JoinType, LogicalPlan};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, ExprKind, JoinCondition, JoinKind, SourceKind};
use pactgate_sql::syntax::naming::column_name;
use pactgate_sql::syntax::scope::{self, Range, split_table_name};

use super::group::KeyedTable;
use super::select::Clause;
use super::{Binder, Relation, Typed};
use crate::build;

type Sources = (LogicalPlan, Vec<Range<Typed>>);

/// Marks `right` as a subquery if it reads the columns of `left`.
fn dependent(left: &LogicalPlan, right: LogicalPlan) -> LogicalPlan {
    let subquery = build::subquery(right.clone());
    let reads_left = subquery.outer_ref_columns.iter().any(|read| match read {
        Expr::OuterReferenceColumn(_, column) => left.schema().has_column(column),
        _ => false,
    });
    if reads_left { LogicalPlan::Subquery(subquery) } else { right }
}

fn product(plans: Vec<LogicalPlan>) -> Result<Option<LogicalPlan>> {
    let mut plans = plans.into_iter();
    let Some(first) = plans.next() else { return Ok(None) };
    plans.try_fold(first, |left, right| build::join(left, right, JoinType::Inner, None)).map(Some)
}

impl Binder<'_> {
    pub(super) fn sources(&mut self, sources: &[ast::Source]) -> Result<Sources> {
        let mut items: Vec<LogicalPlan> = Vec::new();
        let mut ranges = Vec::new();
        for source in sources {
            self.names.spend_nodes(50)?;
            let (mut item, more) = self.source(source, &ranges)?;
            scope::extend(&mut ranges, more)?;
            // A lateral item joins only those that it reads, so the rest may join in any order.
            let free = build::columns_read(&build::free_columns(&item));
            let is_read = |earlier: &LogicalPlan| !build::among(earlier, &free).is_empty();
            let place = items.iter().position(is_read).unwrap_or(items.len());
            let (read, rest): (Vec<_>, Vec<_>) = items.into_iter().partition(is_read);
            if let Some(left) = product(read)? {
                let right = dependent(&left, item);
                item = build::join(left, right, JoinType::Inner, None)?;
            }
            items = rest;
            items.insert(place, item);
        }
        Ok((product(items)?.unwrap_or_else(build::one_row), ranges))
    }

    /// `before` is what stands to its left, which a lateral item may read.
    fn source(&mut self, source: &ast::Source, before: &[Range<Typed>]) -> Result<Sources> {
        self.unlocated_source(source, before).map_err(|error| self.reader.locate(error, source.at))
    }

    fn unlocated_source(
        &mut self,
        source: &ast::Source,
        before: &[Range<Typed>],
    ) -> Result<Sources> {
        let alias = source.alias.as_ref();
        let mut system_columns = 0;
        let (relation, name, schema) = match &source.kind {
            SourceKind::Join(join) => return self.join(join, alias, before),
            SourceKind::Table { name, sample, .. } => {
                let (schema, name) = split_table_name(name, self.environment.database())?;
                let cte = if schema.is_none() { self.cte(name)? } else { None };
                match cte {
                    Some(_) if sample.is_some() => {
                        let message = "TABLESAMPLE can only be applied to a table";
                        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
                    }
                    Some(relation) => (relation, Some(name), None),
                    None => {
                        let (schema, mut relation) =
                            self.environment.table(schema, name, self.names)?;
                        system_columns = self.environment.hidden_columns(&relation);
                        self.note_table(&schema, name, &relation);
                        self.note_key(&relation);
                        if let Some(sample) = sample {
                            relation.plan = self.sampled(relation.plan, sample)?;
                        }
                        (relation, Some(name), Some(schema))
                    }
                }
            }
            SourceKind::Query { query, lateral } => {
                let level = if *lateral { before.to_vec() } else { Vec::new() };
                let (relation, _) = self.within(level, |binder| binder.query(query))?;
                (self.as_input(relation)?, None, None)
            }
            SourceKind::Functions { calls, ordinality: false }
                if let Some((name, found)) = self.stored(calls)? =>
            {
                let (schema, relation) = found;
                (relation, Some(name.as_str()), Some(schema))
            }
            SourceKind::Functions { calls, ordinality } => {
                let label = alias.map(|alias| alias.name.as_str());
                let rows = |binder: &mut Self| {
                    binder.within(Vec::new(), |binder| {
                        binder.in_clause(Clause::Row, |binder| {
                            binder.rows_of(calls, label, *ordinality)
                        })
                    })
                };
                (
                    self.within(before.to_vec(), rows)?.0.0,
                    calls.first().and_then(|(call, _)| column_name(call)),
                    None,
                )
            }
        };
        self.names.spend_nodes(relation.columns.len() / 4)?;
        let range = Range { schema, ..Range::new(name.map(str::to_owned), relation.columns, ()) };
        Ok((relation.plan, vec![range.with_system_columns(system_columns).aliased(alias)?]))
    }

    /// Remembers a table's primary key, for `GROUP BY`.
    fn note_key(&mut self, relation: &Relation) {
        let columns: Vec<Expr> =
            relation.columns.iter().map(|column| column.value.expr.clone()).collect();
        let positions = self.environment.primary_key(relation).filter(|key| !key.is_empty());
        let key: Option<Vec<Expr>> =
            positions.and_then(|key| key.iter().map(|at| columns.get(*at).cloned()).collect());
        self.block.keyed.extend(key.map(|key| KeyedTable { key, columns }));
    }

    /// The name in a rule's `stored(name)`, and that table's schema and rows.
    fn stored<'c>(
        &self,
        calls: &'c [(ast::Expr, Vec<(String, ast::TypeName)>)],
    ) -> Result<Option<(&'c String, (String, Relation))>> {
        let [(ast::Expr { kind: ExprKind::Call(call), .. }, _)] = calls else { return Ok(None) };
        let (None, "stored", [argument]) = (&call.schema, call.name.as_str(), &call.arguments[..])
        else {
            return Ok(None);
        };
        let ExprKind::Name(parts) = &argument.value.kind else { return Ok(None) };
        let (schema, name) = split_table_name(parts, self.environment.database())?;
        Ok(parts.last().zip(self.environment.stored(schema, name, self.names).transpose()?))
    }

    fn join(
        &mut self,
        join: &ast::Join,
        alias: Option<&ast::Alias>,
        before: &[Range<Typed>],
    ) -> Result<Sources> {
        let (mut left, mut ranges) = self.source(&join.left, before)?;
        let (mut right, more) = self.source(&join.right, &[before, &ranges].concat())?;
        let keeps_right = matches!(join.kind, JoinKind::Right | JoinKind::Full);
        if keeps_right {
            left = self.marked(left, &ranges)?;
        }
        if matches!(join.kind, JoinKind::Left | JoinKind::Full) {
            right = self.marked(right, &more)?;
        }
        let mut conjuncts = Vec::new();
        let mut merged = Vec::new();
        let columns =
            scope::join_columns(&join.condition, [&ranges, &more], |name, one, other| {
                conjuncts.push(self.compare(
                    self.seen_from(0, one)?,
                    "=",
                    self.seen_from(0, other)?,
                )?);
                let sides = if join.kind == JoinKind::Right { [other, one] } else { [one, other] };
                let value = self.coalesce(sides.map(Typed::clone).to_vec())?;
                if join.kind != JoinKind::Full && value.ty == one.ty && one.ty == other.ty {
                    let [preserved, _] = sides;
                    return Ok(preserved.clone());
                }
                let fresh = self.names.fresh(name);
                merged.push(value.expr.alias(&fresh));
                Ok(Typed { expr: build::column(&fresh), ty: value.ty })
            })?;
        scope::extend(&mut ranges, more)?;
        if let JoinCondition::On(on) = &join.condition {
            let (condition, level) =
                self.within(ranges, |binder| binder.condition(on, "JOIN/ON"))?;
            ranges = level;
            conjuncts.push(condition);
        }
        let right = dependent(&left, right);
        if keeps_right && matches!(right, LogicalPlan::Subquery(_)) {
            let message = "a LATERAL reference must be in an INNER or LEFT join";
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        let kind = match join.kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
        };
        let plan = if kind == JoinType::Inner {
            build::filter(build::join(left, right, kind, None)?, conjuncts)?
        } else {
            build::join(left, right, kind, Some(build::all_of(conjuncts)))?
        };
        scope::extend(&mut ranges, scope::using_alias(join, &columns, ()))?;
        let range = Range::new(None, columns, ()).aliased(alias)?;
        Ok((build::extend(plan, merged)?, scope::joined(ranges, range)))
    }
}
