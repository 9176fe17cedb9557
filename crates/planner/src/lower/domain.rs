//! Evaluates a correlated plan for all of its outer values at once.
//!
//! The distinct outer values, the domain, are joined in at the plan's leaves and carried up through
//! every node as extra columns: groups, windows and limits then apply to each value by itself.

use std::sync::Arc;

use datafusion_common::arrow::datatypes::{DataType, Field};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, DFSchema, DFSchemaRef, ScalarValue};
use datafusion_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, lit};
use pactgate_sql::error::{Result, SqlError};

use super::decorrelate::Lowering;
use super::zeros::{AsText, only_compares};
use crate::bind::leaf::Leaf;
use crate::build;

#[derive(Clone)]
pub(super) struct Domain<'a> {
    /// The outer columns that are read, and their distinct values.
    outer: Vec<Column>,
    values: LogicalPlan,
    /// For each outer column, how it is carried if not as itself.
    as_text: Vec<Option<AsText>>,
    lowering: Lowering<'a>,
    /// Inside a recursive query that carries the domain: its name, and the columns of its rounds.
    round: Option<(String, DFSchemaRef)>,
}

/// A plan that carries the domain, with the columns that hold it.
type Carried = (LogicalPlan, Vec<Expr>);

/// Each outer column as it is carried, with the column that carries it.
pub(super) type Keys = Vec<(Expr, Expr)>;

pub(super) fn too_deep() -> SqlError {
    SqlError::unsupported("a correlated subquery in this position on this engine")
}

pub(super) fn random_in_subquery() -> SqlError {
    SqlError::unsupported("random() in or beside a correlated subquery on this engine")
}

impl<'a> Domain<'a> {
    /// `plan` for every value that `rows` has in the `outer` columns.
    pub fn evaluate(
        lowering: Lowering<'a>,
        rows: LogicalPlan,
        outer: Vec<Column>,
        plan: &LogicalPlan,
    ) -> Result<(LogicalPlan, Keys)> {
        if build::any_expr(plan, &Expr::is_volatile_node) {
            return Err(random_in_subquery());
        }
        let (mut keys, mut named, mut as_text) = (Vec::new(), Vec::new(), Vec::new());
        for name in &outer {
            let column = Expr::Column(name.clone());
            let form = lowering.as_text(&column, rows.schema())?;
            let form = form.filter(|_| !only_compares(plan, name));
            match &form {
                Some(form) => {
                    let key = form.printed(column);
                    named.push(key.clone().alias(lowering.names.fresh("outer")));
                    keys.push(key);
                }
                None => {
                    named.push(column.clone());
                    keys.push(column);
                }
            }
            as_text.push(form);
        }
        let values = lowering.shared(build::distinct(build::project(rows, named)?)?, None)?;
        let domain = Self { outer, values, as_text, lowering, round: None };
        let (plan, carried) = domain.carry(plan)?;
        Ok((plan, keys.into_iter().zip(carried).collect()))
    }

    fn values(&self) -> Result<Carried> {
        let names = self.lowering.names;
        names.spend(&self.values)?;
        let columns = build::columns_of(&self.values).into_iter();
        let renamed = columns.map(|column| column.alias(names.fresh("outer")));
        let plan = build::project(self.values.clone(), renamed.collect())?;
        let columns = build::columns_of(&plan);
        Ok((plan, columns))
    }

    /// `plan` as `like`'s columns followed by the carried ones, which are named as `names` end.
    fn aligned(plan: LogicalPlan, like: &LogicalPlan, names: &DFSchema) -> Result<Carried> {
        let width = like.schema().fields().len();
        let own = like.schema().iter().map(|(table, field)| (table.cloned(), field.name().clone()));
        let named =
            own.chain(names.fields().iter().skip(width).map(|field| (None, field.name().clone())));
        let exprs = build::columns_of(&plan)
            .into_iter()
            .zip(named)
            .map(|(column, (table, name))| column.alias_qualified(table, name));
        let plan = build::project(plan, exprs.collect())?;
        let carried = build::columns_of(&plan).split_off(width);
        Ok((plan, carried))
    }

    /// The domain enters in the first term, and goes round with the rows. The outcome is computed
    /// by itself, because DataFusion cannot run one recursion inside another.
    fn recursion(
        &self,
        plan: &LogicalPlan,
        query: &datafusion_expr::RecursiveQuery,
    ) -> Result<Carried> {
        let term = |domain: &Self, term: &LogicalPlan| {
            let (plan, carried) = domain.carry(term)?;
            build::project(plan, [build::columns_of(term), carried].concat())
        };
        let first = term(self, &query.static_term)?;
        let columns = Arc::clone(first.schema());
        let round = Some((query.name.clone(), Arc::clone(&columns)));
        let inside = Self { round, ..self.clone() };
        let (step, _) = Self::aligned(term(&inside, &query.recursive_term)?, &first, &columns)?;
        let whole = LogicalPlanBuilder::from(first)
            .to_recursive_query(query.name.clone(), step, query.is_distinct)?
            .build()?;
        let shared = self.lowering.shared(self.lowering.plan(whole)?, None)?;
        Self::aligned(shared, plan, &columns)
    }

    fn is_read_by(&self, plan: &LogicalPlan) -> bool {
        let ours = |read: &Expr| match read {
            Expr::OuterReferenceColumn(_, column) => self.outer.contains(column),
            _ => false,
        };
        let is_round = |node: &LogicalPlan| {
            Ok(match (node, &self.round) {
                (LogicalPlan::TableScan(scan), Some((ours, _))) => {
                    matches!(Leaf::of(scan), Some(Leaf::Round(name)) if name == ours)
                }
                _ => false,
            })
        };
        build::free_columns(plan).iter().any(ours)
            || self.round.is_some() && plan.exists(is_round).unwrap_or(true)
    }

    fn carry(&self, plan: &LogicalPlan) -> Result<Carried> {
        if !self.is_read_by(plan) {
            let (values, carried) = self.values()?;
            return Ok((build::join(values, plan.clone(), JoinType::Inner, None)?, carried));
        }
        match plan {
            LogicalPlan::Filter(filter) => {
                let (input, carried) = self.carry(&filter.input)?;
                Ok((
                    build::filter(input, vec![self.local(filter.predicate.clone(), &carried)?])?,
                    carried,
                ))
            }
            LogicalPlan::Projection(projection) => {
                let (input, carried) = self.carry(&projection.input)?;
                let named = projection.expr.iter().zip(projection.schema.fields());
                let exprs = named.map(|(expr, field)| {
                    Ok(self.local(expr.clone().unalias(), &carried)?.alias(field.name()))
                });
                let exprs = [exprs.collect::<Result<_>>()?, carried.clone()].concat();
                Ok((build::project(input, exprs)?, carried))
            }
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => {
                let (input, carried) = self.carry(&window.input)?;
                let mut calls = Vec::new();
                for call in &window.window_expr {
                    let partitioned = call.clone().transform_down(|mut node| {
                        if let Expr::WindowFunction(function) = &mut node {
                            function.params.partition_by.extend(carried.iter().cloned());
                        }
                        Ok(Transformed::yes(node))
                    });
                    calls.push(partitioned?.data);
                }
                Ok((build::windows(input, calls)?, carried))
            }
            LogicalPlan::Sort(sort) => self.carry(&sort.input),
            LogicalPlan::RecursiveQuery(query) => self.recursion(plan, query),
            LogicalPlan::TableScan(_) => {
                let (name, columns) = self.round.as_ref().ok_or_else(too_deep)?;
                let scan = Leaf::Round(name.clone()).scan_like(columns, self.lowering.names)?;
                Self::aligned(scan, plan, columns)
            }
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Union(union) => {
                let mut plans = Vec::new();
                let mut first = None;
                for input in &union.inputs {
                    let (plan, carried) = self.carry(input)?;
                    plans.push(build::project(
                        plan,
                        [build::columns_of(input), carried.clone()].concat(),
                    )?);
                    first.get_or_insert(carried);
                }
                Ok((build::union(plans)?, first.unwrap_or_default()))
            }
            LogicalPlan::Unnest(unnest) => {
                let (input, carried) = self.carry(&unnest.input)?;
                Ok((plan.with_new_exprs(Vec::new(), vec![input])?, carried))
            }
            _ => Err(too_deep()),
        }
    }

    fn aggregate(&self, aggregate: &datafusion_expr::Aggregate) -> Result<Carried> {
        let (input, carried) = self.carry(&aggregate.input)?;
        let keys = [aggregate.group_expr.clone(), carried.clone()].concat();
        let grouped = build::aggregate(input, keys, aggregate.aggr_expr.clone())?;
        if !aggregate.group_expr.is_empty() {
            return Ok((grouped, carried));
        }
        // Without GROUP BY there is a row even for no input: NULL in it, or 0 for a count.
        let (values, every) = self.values()?;
        let plan = build::join_on(
            values,
            grouped,
            JoinType::Left,
            every.iter().cloned().zip(carried).collect(),
            None,
        )?;
        let mut exprs = every.clone();
        for (call, field) in aggregate.aggr_expr.iter().zip(aggregate.schema.fields()) {
            let column = build::column(field.name());
            let counts = match call.clone().unalias() {
                Expr::AggregateFunction(function) => function.func.name() == "count",
                _ => false,
            };
            let zeroed =
                build::case(vec![(column.clone().is_null(), lit(0_i64))], Some(column.clone()));
            exprs.push(if counts { zeroed.alias(field.name()) } else { column });
        }
        Ok((build::project(plan, exprs)?, every))
    }

    fn limit(&self, limit: &datafusion_expr::Limit) -> Result<Carried> {
        let (input, carried) = self.carry(&limit.input)?;
        let order = match limit.input.as_ref() {
            LogicalPlan::Sort(sort) => sort.expr.clone(),
            _ => Vec::new(),
        };
        let count = |expr: &Option<Box<Expr>>| match expr.as_deref() {
            Some(Expr::Literal(ScalarValue::Int64(Some(count)), _)) => Some(count.unsigned_abs()),
            _ => None,
        };
        let skip = count(&limit.skip).unwrap_or(0);
        let number = self.lowering.names.fresh("number");
        let mut bounds = vec![build::column(&number).gt(lit(skip))];
        bounds.extend(
            count(&limit.fetch).map(|fetch| build::column(&number).lt_eq(lit(skip + fetch))),
        );
        Ok((
            build::filter(build::numbered(input, carried.clone(), order, &number)?, bounds)?,
            carried,
        ))
    }

    fn join(&self, join: &datafusion_expr::Join) -> Result<Carried> {
        let (left, right, kind) = match join.join_type {
            JoinType::Right => (&join.right, &join.left, JoinType::Left),
            JoinType::Full => return self.full_join(join),
            // Only the side that reads the domain need carry it.
            JoinType::Inner
                if !self.is_read_by(&join.left)
                    && !matches!(*join.right, LogicalPlan::Subquery(_)) =>
            {
                (&join.right, &join.left, JoinType::Inner)
            }
            kind => (&join.left, &join.right, kind),
        };
        let (left, carried) = self.carry(left)?;
        let (right, keys) = match right.as_ref() {
            LogicalPlan::Subquery(lateral) => {
                let plan = self.renamed(lateral.subquery.as_ref().clone(), &carried)?;
                (LogicalPlan::Subquery(build::subquery(plan)), Vec::new())
            }
            right if self.is_read_by(right) => {
                let (right, its_own) = self.carry(right)?;
                (right, carried.iter().cloned().zip(its_own).collect())
            }
            right => (right.clone(), Vec::new()),
        };
        let condition = join.filter.clone().map(|on| self.local(on, &carried)).transpose()?;
        Ok((build::join_on(left, right, kind, keys, condition)?, carried))
    }

    /// Either side may be missing from a row, so both carry the domain.
    fn full_join(&self, join: &datafusion_expr::Join) -> Result<Carried> {
        let (left, of_left) = self.carry(&join.left)?;
        let (right, of_right) = self.carry(&join.right)?;
        let condition = join.filter.clone().map(|on| self.local(on, &of_left)).transpose()?;
        let keys: Keys = of_left.into_iter().zip(of_right).collect();
        let mut merged = Vec::new();
        let mut carried = Vec::new();
        for (one, other) in keys.iter().cloned() {
            let name = self.lowering.names.fresh("outer");
            merged.push(build::case(vec![(one.clone().is_null(), other)], Some(one)).alias(&name));
            carried.push(build::column(&name));
        }
        let joined = build::join_on(left, right, JoinType::Full, keys, condition)?;
        Ok((build::extend(joined, merged)?, carried))
    }

    /// What stands for `node`, if it is a reference to one of the outer columns.
    fn through_carrier(&self, node: &Expr, carried: &[Expr]) -> Option<Expr> {
        let Expr::OuterReferenceColumn(field, column) = node else { return None };
        let position = self.outer.iter().position(|outer| outer == column)?;
        let carrier = carried.get(position)?.try_as_col()?;
        let reference = |ty: DataType| {
            let field = Arc::new(Field::new(&carrier.name, ty, true));
            Expr::OuterReferenceColumn(field, carrier.clone())
        };
        Some(match self.as_text.get(position)? {
            Some(form) => form.read(reference(form.texts.arrow())),
            None => reference(field.data_type().clone()),
        })
    }

    /// `expr`, reading the carried columns where it read the outer ones.
    fn local(&self, expr: Expr, carried: &[Expr]) -> Result<Expr> {
        build::replace(self.repointed(expr, carried)?, |node| {
            let Expr::OuterReferenceColumn(_, column) = node else { return Ok(None) };
            Ok(Some(Expr::Column(column.clone())).filter(|local| carried.contains(local)))
        })
    }

    /// Points outer references at the carried columns, inside subqueries too.
    fn repointed(&self, expr: Expr, carried: &[Expr]) -> Result<Expr> {
        let repointed = expr.transform_up(|mut node| {
            if let Some(value) = self.through_carrier(&node, carried) {
                return Ok(Transformed::yes(value));
            }
            if let Some(subquery) = build::subquery_of_mut(&mut node) {
                *subquery =
                    build::subquery(self.renamed(subquery.subquery.as_ref().clone(), carried)?);
            }
            Ok(Transformed::yes(node))
        });
        Ok(repointed?.data)
    }

    fn renamed(&self, plan: LogicalPlan, carried: &[Expr]) -> Result<LogicalPlan> {
        let repointed = |expr| Ok(Transformed::yes(self.repointed(expr, carried)?));
        Ok(plan.transform_up(|node| node.map_expressions(repointed))?.data)
    }
}
