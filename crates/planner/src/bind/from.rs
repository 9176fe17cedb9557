//! The items of `FROM`.

use datafusion_expr::{Expr, JoinType, LogicalPlan};
use pactgate_sql::error::Result;
use pactgate_sql::syntax::ast::{self, ExprKind, JoinCondition, JoinKind, SourceKind};
use pactgate_sql::syntax::naming::column_name;
use pactgate_sql::syntax::scope::{self, Range, split_table_name};

use super::expr::unsupported;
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

impl Binder<'_> {
    pub(super) fn sources(&mut self, sources: &[ast::Source]) -> Result<Sources> {
        let mut plan = None;
        let mut ranges = Vec::new();
        for source in sources {
            self.names.spend_nodes(50)?;
            let (right, more) = self.source(source, &ranges)?;
            scope::extend(&mut ranges, more)?;
            plan = Some(match plan {
                Some(left) => {
                    let right = dependent(&left, right);
                    build::join(left, right, JoinType::Inner, None)?
                }
                None => right,
            });
        }
        Ok((plan.unwrap_or_else(build::one_row), ranges))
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
        let (relation, name, schema) = match &source.kind {
            SourceKind::Join(join) => return self.join(join, alias, before),
            SourceKind::Table { name, .. } => {
                let (schema, name) = split_table_name(name, self.environment.database())?;
                let cte = if schema.is_none() { self.cte(name)? } else { None };
                match cte {
                    Some(relation) => (relation, Some(name), None),
                    None => {
                        let (schema, relation) =
                            self.environment.table(schema, name, self.names)?;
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
                if calls.iter().any(|(_, definitions)| !definitions.is_empty()) {
                    return unsupported("a list of column definitions");
                }
                let exprs = calls.iter().map(|(call, _)| call);
                let label = alias.map(|alias| alias.name.as_str());
                let rows = |binder: &mut Self| {
                    binder.within(Vec::new(), |binder| {
                        binder.in_clause(Clause::Row, |binder| {
                            binder.rows_of(exprs, label, *ordinality)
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
        Ok((relation.plan, vec![range.aliased(alias)?]))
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
        let (left, mut ranges) = self.source(&join.left, before)?;
        let (right, more) = self.source(&join.right, &[before, &ranges].concat())?;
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
        let range = Range::new(None, columns, ()).aliased(alias)?;
        Ok((build::extend(plan, merged)?, scope::joined(ranges, range)))
    }
}
