//! Evaluates a correlated plan for all of its outer values at once.
//!
//! The distinct outer values, the domain, are joined in at the plan's leaves and carried up through
//! every node as extra columns: groups, windows and limits then apply to each value by itself.

use std::sync::{Arc, OnceLock};

use datafusion_common::arrow::datatypes::Field;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, ScalarValue};
use datafusion_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, lit};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::Type;

use crate::bind::Names;
use crate::bind::leaf::{Leaf, Shared};
use crate::build;

pub(super) struct Domain<'a> {
    /// The outer columns that are read, and their distinct values.
    outer: Vec<Column>,
    values: Arc<Shared>,
    names: &'a Names,
    /// Inside a recursive query that carries the domain: its name, and the columns of its rounds.
    round: Option<(String, Vec<(String, Type)>)>,
}

/// A plan that carries the domain, with the columns that hold it.
type Carried = (LogicalPlan, Vec<Expr>);

fn fields(plan: &LogicalPlan) -> Result<Vec<(String, Type)>> {
    let typed =
        |field: &Arc<Field>| Some((field.name().clone(), Type::from_arrow(field.data_type())?));
    plan.schema().fields().iter().map(typed).collect::<Option<_>>().ok_or_else(too_deep)
}

fn too_deep() -> SqlError {
    SqlError::unsupported("a correlated subquery in this position on this engine")
}

impl<'a> Domain<'a> {
    /// `plan` for every row of `rows`, with the keys on which to join it back.
    pub fn evaluate(
        rows: &LogicalPlan,
        plan: LogicalPlan,
        names: &'a Names,
    ) -> Result<(LogicalPlan, Vec<(Expr, Expr)>)> {
        let read = |reference| match reference {
            Expr::OuterReferenceColumn(_, column) if rows.schema().has_column(&column) => {
                Ok(column)
            }
            _ => Err(too_deep()),
        };
        let outer: Vec<Column> =
            build::free_columns(&plan).into_iter().map(read).collect::<Result<_>>()?;
        names.spend(rows)?;
        let values = build::distinct(build::project(
            rows.clone(),
            outer.iter().cloned().map(Expr::Column).collect(),
        )?)?;
        let domain = Self {
            outer,
            values: Arc::new(Shared { plan: values, source: OnceLock::new() }),
            names,
            round: None,
        };
        let (plan, carried) = domain.carry(&plan)?;
        Ok((plan, domain.outer.into_iter().map(Expr::Column).zip(carried).collect()))
    }

    fn values(&self) -> Result<Carried> {
        self.names.spend_nodes(4)?;
        let plan =
            self.scan(Leaf::Shared(Arc::clone(&self.values)), &fields(&self.values.plan)?)?;
        let columns = build::columns_of(&plan);
        Ok((plan, columns))
    }

    /// Every field, under a fresh name.
    fn scan(&self, leaf: Leaf, fields: &[(String, Type)]) -> Result<LogicalPlan> {
        let fields = || fields.iter().map(|(name, ty)| (name.as_str(), ty));
        Ok(leaf
            .scan("outer", fields(), fields().map(|(name, ty)| (name, "outer", ty)), self.names)?
            .plan)
    }

    /// `plan` as `like`'s columns followed by the carried ones, which are named as `names` end.
    fn aligned(plan: LogicalPlan, like: &LogicalPlan, names: &[(String, Type)]) -> Result<Carried> {
        let own = like.schema().iter().map(|(table, field)| (table.cloned(), field.name().clone()));
        let named = own.chain(
            names.iter().skip(like.schema().fields().len()).map(|(name, _)| (None, name.clone())),
        );
        let exprs = build::columns_of(&plan)
            .into_iter()
            .zip(named)
            .map(|(column, (table, name))| column.alias_qualified(table, name));
        let plan = build::project(plan, exprs.collect())?;
        let carried = build::columns_of(&plan).split_off(like.schema().fields().len());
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
        let columns = fields(&first)?;
        let round = Some((query.name.clone(), columns.clone()));
        let inside = Self {
            outer: self.outer.clone(),
            values: Arc::clone(&self.values),
            names: self.names,
            round,
        };
        let (step, _) = Self::aligned(term(&inside, &query.recursive_term)?, &first, &[])?;
        let whole = LogicalPlanBuilder::from(first)
            .to_recursive_query(query.name.clone(), step, query.is_distinct)?
            .build()?;
        let whole = super::decorrelate::decorrelate(whole, self.names)?;
        let shared = self.scan(
            Leaf::Shared(Arc::new(Shared { plan: whole, source: OnceLock::new() })),
            &columns,
        )?;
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
            if build::any_expr(plan, &Expr::is_volatile_node) {
                return Err(SqlError::unsupported(
                    "random() in a correlated subquery on this engine",
                ));
            }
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
                let (mut plan, carried) = self.carry(&window.input)?;
                for call in &window.window_expr {
                    let partitioned = call.clone().transform_down(|mut node| {
                        if let Expr::WindowFunction(function) = &mut node {
                            function.params.partition_by.extend(carried.iter().cloned());
                        }
                        Ok(Transformed::yes(node))
                    });
                    plan = build::window(plan, partitioned?.data)?;
                }
                Ok((plan, carried))
            }
            LogicalPlan::Sort(sort) => self.carry(&sort.input),
            LogicalPlan::RecursiveQuery(query) => self.recursion(plan, query),
            LogicalPlan::TableScan(_) => {
                let (name, columns) = self.round.as_ref().ok_or_else(too_deep)?;
                Self::aligned(self.scan(Leaf::Round(name.clone()), columns)?, plan, columns)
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
        let number = self.names.fresh("number");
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
            JoinType::Full => return Err(too_deep()),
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

    fn carrier<'c>(&self, column: &Column, carried: &'c [Expr]) -> Option<&'c Column> {
        carried.get(self.outer.iter().position(|outer| outer == column)?)?.try_as_col()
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
            let subquery = match &mut node {
                Expr::OuterReferenceColumn(field, column) => {
                    if let Some(carrier) = self.carrier(column, carried) {
                        *field =
                            Arc::new(Field::new(&carrier.name, field.data_type().clone(), true));
                        *column = carrier.clone();
                    }
                    None
                }
                Expr::ScalarSubquery(subquery) => Some(subquery),
                Expr::Exists(exists) => Some(&mut exists.subquery),
                Expr::InSubquery(within) => Some(&mut within.subquery),
                Expr::SetComparison(comparison) => Some(&mut comparison.subquery),
                _ => None,
            };
            if let Some(subquery) = subquery {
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
