//! The items of `FROM`.

use datafusion_common::UnnestOptions;
use datafusion_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, lit};

use super::expr::unsupported;
use super::{Binder, Relation, Typed, aggregate, build};
use crate::error::Result;
use crate::functions::{self, Step};
use crate::sql::ast::{self, ExprKind, JoinCondition, JoinKind, SourceKind};
use crate::sql::scope::{self, Column, Range, split_table_name};
use crate::value::Type;

type Sources = (LogicalPlan, Vec<Range<Typed>>);

/// Marks `right` as a subquery if it reads the columns of `left`.
fn dependent(left: &LogicalPlan, right: LogicalPlan) -> LogicalPlan {
    let subquery = build::subquery(right.clone());
    let reads_left = subquery.outer_ref_columns.iter().any(
        |read| matches!(read, Expr::OuterReferenceColumn(_, column) if left.schema().has_column(column)),
    );
    if reads_left { LogicalPlan::Subquery(subquery) } else { right }
}

impl Binder<'_> {
    pub(super) fn sources(&mut self, sources: &[ast::Source]) -> Result<Sources> {
        let (mut plan, mut ranges) = (None, Vec::new());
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
        self.unlocated_source(source, before).map_err(|error| self.reading.locate(error, source.at))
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
            SourceKind::Functions { calls, ordinality } => {
                let ([(ast::Expr { kind: ExprKind::Call(call), .. }, _)], false) =
                    (calls.as_slice(), ordinality)
                else {
                    return unsupported("this use of a function in FROM");
                };
                let column = alias.map_or(&call.name, |alias| &alias.name);
                let rows = |binder: &mut Self| {
                    binder.within(Vec::new(), |binder| binder.rows_of(call, column))
                };
                (self.within(before.to_vec(), rows)?.0.0, Some(call.name.as_str()), None)
            }
        };
        self.names.spend_nodes(relation.columns.len() / 4)?;
        let range = Range { schema, ..Range::new(name.map(str::to_owned), relation.columns, ()) };
        Ok((relation.plan, vec![range.aliased(alias)?]))
    }

    fn rows_of(&mut self, call: &ast::Call, column: &str) -> Result<Relation> {
        let plain = call.is_built_in() && call.is_plain();
        if !plain || !matches!(call.name.as_str(), "generate_series" | "unnest") {
            let columns = vec![Column { name: column.to_owned(), value: self.call(call)? }];
            return self.renamed(Relation { plan: build::one_row(), columns });
        }
        let arguments = self.exprs(call.arguments.iter().map(|argument| &argument.value))?;
        let array = match (call.name.as_str(), arguments.as_slice()) {
            ("unnest", [array]) => array.clone(),
            ("generate_series", [start, stop, step @ ..]) if step.len() <= 1 => {
                self.series([start, stop], step.first())?
            }
            _ => return Err(aggregate::mismatch(&call.name, arguments.first().map(Typed::ty))),
        };
        let Some(element) = array.ty().element().cloned() else {
            return Err(aggregate::mismatch(&call.name, Some(array.ty())));
        };
        let name = self.names.fresh(column);
        let plan = LogicalPlanBuilder::from(build::project(
            build::one_row(),
            vec![array.expr.alias(&name)],
        )?)
        .unnest_column_with_options(
            datafusion_common::Column::new_unqualified(&name),
            UnnestOptions::new().with_preserve_nulls(false),
        )?
        .build()?;
        let value = Typed::new(build::column(&name), element);
        Ok(Relation { plan, columns: vec![Column { name: column.to_owned(), value }] })
    }

    fn series(&mut self, ends: [&Typed; 2], step: Option<&Typed>) -> Result<Typed> {
        let integers =
            ends.into_iter().chain(step).filter_map(|end| end.ty.as_ref()).all(Type::is_integer);
        let (ty, step_ty) = match ends.map(|end| end.ty.as_ref()) {
            _ if integers && ends.into_iter().chain(step).any(|end| end.ty() == &Type::Int8) => {
                (Type::Int8, Type::Int8)
            }
            _ if integers => (Type::Int4, Type::Int4),
            [Some(ty), _] | [_, Some(ty)] if ty.is_number() || step.is_none() => {
                return unsupported(format_args!("generate_series of {ty}"));
            }
            types
                if types.contains(&Some(&Type::Timestamp))
                    && !types.contains(&Some(&Type::TimestampTz)) =>
            {
                (Type::Timestamp, Type::Interval)
            }
            _ => (Type::TimestampTz, Type::Interval),
        };
        let [start, stop] = ends.map(Typed::clone);
        let step = step.cloned().unwrap_or(Typed::new(lit(1), Type::Int4));
        let exprs = vec![
            self.cast(start, &ty)?.expr,
            self.cast(stop, &ty)?.expr,
            self.cast(step, &step_ty)?.expr,
        ];
        let mut call = functions::internal(Step::Series, &[ty.clone(), ty, step_ty]);
        call.zone = self.zone;
        Ok(Typed::call(call, exprs))
    }

    fn join(
        &mut self,
        join: &ast::Join,
        alias: Option<&ast::Alias>,
        before: &[Range<Typed>],
    ) -> Result<Sources> {
        let (left, mut ranges) = self.source(&join.left, before)?;
        let (right, more) = self.source(&join.right, &[before, &ranges].concat())?;
        let (mut conjuncts, mut merged) = (Vec::new(), Vec::new());
        let columns =
            scope::join_columns(&join.condition, [&ranges, &more], |name, one, other| {
                conjuncts.push(self.compare(one.clone(), "=", other.clone())?);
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
