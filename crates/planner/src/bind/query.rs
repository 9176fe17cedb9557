//! A whole query: its CTEs, its body, its order and its limits.

use std::sync::Arc;

use datafusion_expr::expr::Sort;
use datafusion_expr::{Limit, LogicalPlan, LogicalPlanBuilder, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::syntax::ast::{self, Body, SetOperator};
use pactgate_sql::syntax::scope::{Column, rename};
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::keys::key_apart;
use super::leaf::Leaf;
use super::window::Frame;
use super::{Binder, Relation, Typed};
use crate::build;
use crate::udf::Udf;

pub(super) struct Cte {
    name: String,
    /// `None` while the first term of a recursive query is bound.
    relation: Option<Relation>,
    uses: usize,
}

/// A plan that `Binder::query` made, before the projection that drops its sort keys.
pub(super) fn with_its_order(plan: LogicalPlan) -> (LogicalPlan, Vec<Sort>) {
    if let LogicalPlan::Projection(projection) = &plan {
        let below = match projection.input.as_ref() {
            LogicalPlan::Limit(limit) => limit.input.as_ref(),
            other => other,
        };
        if let LogicalPlan::Sort(sort) = below {
            return (projection.input.as_ref().clone(), sort.expr.clone());
        }
    }
    (plan, Vec::new())
}

impl Binder<'_> {
    /// The query's rows, with a type for every column.
    pub fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        let Relation { plan, mut columns } = self.operand(query)?;
        if columns.iter().all(|column| column.value.ty.is_some()) {
            return Ok(Relation { plan, columns });
        }
        for column in &mut columns {
            column.value = self.settle(column.value.clone(), &Type::Text)?;
        }
        self.renamed(Relation { plan, columns })
    }

    /// As `query`, but a string or NULL in the select list is left for a set operation to type.
    pub(super) fn operand(&mut self, query: &ast::Query) -> Result<Relation> {
        let outer_block = std::mem::take(&mut self.block);
        let outer_ctes = self.ctes.len();
        let relation = self.with(query.with.as_ref()).and_then(|()| self.ordered(query));
        self.block = outer_block;
        self.ctes.truncate(outer_ctes);
        relation
    }

    fn ordered(&mut self, query: &ast::Query) -> Result<Relation> {
        let (Relation { mut plan, columns }, sorts) = match &query.body {
            Body::Select(select) => self.select(select, &query.order_by)?,
            Body::Values(rows) => {
                self.values(rows).and_then(|rows| self.by_outputs(rows, query))?
            }
            Body::Set { operator, all, operands } => {
                self.set(*operator, *all, operands).and_then(|rows| self.by_outputs(rows, query))?
            }
        };
        let mut fetch = self.count_of(query.limit.as_ref(), "LIMIT", SqlState::INVALID_LIMIT)?;
        let skip = self.count_of(query.offset.as_ref(), "OFFSET", SqlState::INVALID_OFFSET)?;
        let is_null = |count: &ast::Expr| matches!(count.kind, ast::ExprKind::Null);
        if query.with_ties && query.limit.as_ref().is_some_and(is_null) {
            let message = "row count cannot be null in FETCH FIRST ... WITH TIES clause";
            return Err(SqlError::new(SqlState::INVALID_LIMIT, message));
        }
        if let Some(count) = fetch.take_if(|count| query.with_ties && *count > 0) {
            plan = self.with_ties(plan, &sorts, count + skip.unwrap_or(0))?;
        }
        if !sorts.is_empty() {
            plan = LogicalPlan::Sort(datafusion_expr::Sort {
                expr: sorts,
                input: Arc::new(plan),
                fetch: None,
            });
        }
        if fetch.is_some() || skip.is_some() {
            let [skip, fetch] = [skip, fetch].map(|count| count.map(|count| Box::new(lit(count))));
            plan = LogicalPlan::Limit(Limit { skip, fetch, input: Arc::new(plan) });
        }
        let kept = columns.iter().filter(|column| column.value.ty.is_some());
        let plan = build::project(plan, kept.map(|column| column.value.expr.clone()).collect())?;
        Ok(Relation { plan, columns })
    }

    /// The first `count` rows, and those that tie with the last of them.
    fn with_ties(&self, plan: LogicalPlan, order: &[Sort], count: i64) -> Result<LogicalPlan> {
        let rank = self.names.fresh("rank");
        let function = datafusion_functions_window::rank::rank_udwf();
        let call = Frame::in_order(order.to_vec()).over(function, Vec::new(), None);
        let ranked = build::window(plan, call.alias(&rank))?;
        build::filter(ranked, vec![build::column(&rank).lt_eq(lit(count.unsigned_abs()))])
    }

    fn by_outputs(
        &mut self,
        relation: Relation,
        query: &ast::Query,
    ) -> Result<(Relation, Vec<Sort>)> {
        let mut sorts = Vec::new();
        for key in &query.order_by {
            let Some(output) = self.output_named(&key.expr, &relation.columns, "ORDER BY")? else {
                return Err(SqlError::unsupported(
                    "ordering this query by anything but its own columns",
                ));
            };
            sorts.push(self.sort(key, output)?);
        }
        Ok((relation, sorts))
    }

    fn count_of(
        &mut self,
        count: Option<&ast::Expr>,
        clause: &str,
        negative: SqlState,
    ) -> Result<Option<i64>> {
        let Some(count) = count else { return Ok(None) };
        let count = self.expr(count)?;
        match self.known(count, &Type::Int8, clause)? {
            // Halved, so that DataFusion can add a limit to an offset.
            Value::Int(count @ 0..) => Ok(Some(count.min(i64::MAX / 2))),
            Value::Null => Ok(None),
            _ => Err(SqlError::new(negative, format!("{clause} must not be negative"))),
        }
    }

    /// The same rows under fresh column names.
    pub(super) fn renamed(&self, relation: Relation) -> Result<Relation> {
        let mut exprs = Vec::new();
        let mut columns = Vec::new();
        for Column { name, value } in relation.columns {
            let fresh = self.names.fresh(&name);
            columns
                .push(Column { name, value: Typed { expr: build::column(&fresh), ty: value.ty } });
            exprs.push(value.expr.alias(fresh));
        }
        Ok(Relation { plan: build::project(relation.plan, exprs)?, columns })
    }

    /// As `renamed`, for a query in `FROM`, whose order becomes the order of the input.
    pub(super) fn as_input(&mut self, relation: Relation) -> Result<Relation> {
        let (plan, order) = with_its_order(relation.plan);
        let mut columns = relation.columns;
        let width = columns.len();
        columns.extend(order.iter().map(|key| Column {
            name: "order".to_owned(),
            value: Typed { expr: key.expr.clone(), ty: None },
        }));
        let mut relation = self.renamed(Relation { plan, columns })?;
        let keys = relation.columns.split_off(width);
        self.block.input_order =
            order.iter().zip(keys).map(|(key, column)| key.with_expr(column.value.expr)).collect();
        Ok(relation)
    }

    pub(super) fn cte(&mut self, name: &str) -> Result<Option<Relation>> {
        let Some(cte) = self.ctes.iter_mut().rev().find(|cte| cte.name == name) else {
            return Ok(None);
        };
        let Some(mut relation) = cte.relation.clone() else {
            return unsupported(format_args!("this use of the recursive query \"{name}\""));
        };
        cte.uses += 1;
        if cte.uses > 1 {
            relation.plan = self.plan_again(&relation.plan)?;
        }
        self.as_input(relation).map(Some)
    }

    fn with(&mut self, with: Option<&ast::With>) -> Result<()> {
        let Some(with) = with else { return Ok(()) };
        let first = self.ctes.len();
        for cte in &with.tables {
            if cte.traversal.is_some() {
                return unsupported("a SEARCH or CYCLE clause");
            }
            let name = cte.alias.name.clone();
            if self.ctes.iter().skip(first).any(|earlier| earlier.name == name) {
                let message = format!("WITH query name \"{name}\" specified more than once");
                return Err(SqlError::new(SqlState::DUPLICATE_ALIAS, message));
            }
            let mut relation = if with.recursive {
                // Under RECURSIVE a later query's name is in sight too, and hides a table's.
                let before = self.ctes.len();
                let later = with.tables.iter().skip(before - first);
                self.ctes.extend(later.map(|cte| Cte {
                    name: cte.alias.name.clone(),
                    relation: None,
                    uses: 0,
                }));
                let relation = self.recursive(cte, before);
                self.ctes.truncate(before);
                relation?
            } else {
                self.query(&cte.query)?
            };
            rename(&mut relation.columns, &cte.alias)?;
            self.ctes.push(Cte { name, relation: Some(relation), uses: 0 });
        }
        Ok(())
    }

    fn recursive(&mut self, cte: &ast::Cte, index: usize) -> Result<Relation> {
        let Body::Set { operator: SetOperator::Union, all, operands } = &cte.query.body else {
            return self.query(&cte.query);
        };
        let ([start, step], true) = (operands.as_slice(), cte.query.is_bare()) else {
            return self.query(&cte.query);
        };
        let mut start = self.query(start)?;
        rename(&mut start.columns, &cte.alias)?;
        let label = self.names.fresh(&cte.alias.name);
        let fields: Vec<String> =
            start.plan.schema().fields().iter().map(|field| field.name().clone()).collect();
        let columns = || {
            fields
                .iter()
                .zip(&start.columns)
                .map(|(field, column)| (field.as_str(), column.name.as_str(), column.value.ty()))
        };
        let round = Leaf::Round(label.clone()).scan(
            &label,
            columns().map(|(field, _, ty)| (field, ty)),
            columns(),
            self.names,
        )?;
        let slot =
            self.ctes.get_mut(index).ok_or_else(|| SqlError::internal("a CTE is unknown"))?;
        slot.relation = Some(round);
        let step = self.operand(step)?;
        match self.ctes.get(index).map(|slot| slot.uses) {
            Some(0) => return self.combined(SetOperator::Union, *all, vec![start, step]),
            Some(1) if step.columns.len() == start.columns.len() => {}
            _ => {
                return Err(SqlError::new(
                    SqlState::INVALID_RECURSION,
                    "the recursive term does not fit the first",
                ));
            }
        }
        let mut firsts = Vec::new();
        for (field, Column { value, .. }) in fields.iter().zip(&start.columns) {
            if !*all && key_apart(value)?.is_some() {
                return unsupported(format_args!("a recursive UNION of {}", value.ty()));
            }
            let value = if *all { value.clone() } else { self.groupable(value.clone())? };
            firsts.push(value.expr.alias(field));
        }
        let mut exprs = Vec::new();
        for ((field, _, ty), Column { value, .. }) in columns().zip(step.columns) {
            let value = self.settle(value, ty)?;
            if !value.ty().coerces_to(ty) {
                let message = format!(
                    "recursive query has type {ty} in its first term but {} overall",
                    value.ty()
                );
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
            }
            if let (Type::Numeric(Some(held)), Type::Numeric(given)) = (ty, value.ty())
                && given.is_none_or(|given| given.scale > held.scale)
            {
                return unsupported("a recursive query whose numbers gain decimals");
            }
            let value = self.cast(value, ty)?;
            let value = if *all { value } else { self.groupable(value)? };
            exprs.push(value.expr.alias(field));
        }
        let step = build::project(step.plan, exprs)?;
        let first = if *all { start.plan } else { build::project(start.plan, firsts)? };
        let plan =
            LogicalPlanBuilder::from(first).to_recursive_query(label, step, !all)?.build()?;
        // DataFusion drops the columns that the outer query does not read from the recursion
        // itself.
        let types = start.columns.iter().map(|column| column.value.ty().clone()).collect();
        let keep =
            Call::new(Notation::Internal("keep"), types, Type::Bool, |_, _| Ok(Value::Bool(true)));
        let reads_all =
            Call { takes_nulls: true, can_fail: false, ..keep }.apply(build::columns_of(&plan));
        Ok(Relation { plan: build::filter(plan, vec![reads_all])?, columns: start.columns })
    }
}
