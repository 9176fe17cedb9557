//! One `SELECT`: rows, groups, windows, outputs, `DISTINCT` and order.

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::expr::Sort;
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{self, ExprKind};
use pactgate_sql::syntax::naming::{UNNAMED, column_name};
use pactgate_sql::syntax::scope::{Column, check_width};

use super::group::KeyedTable;
use super::keys::keys_of;
use super::{Binder, Names, Relation, Typed};
use crate::build;

/// Which calls an expression may hold where it stands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Clause {
    /// Neither aggregates nor windows.
    #[default]
    Row,
    Having,
    /// Inside a window function: aggregates only.
    Window,
    Output,
}

/// What the expressions of one `SELECT` have asked it to compute.
#[derive(Default)]
pub(super) struct Block {
    pub clause: Clause,
    pub aggregates: Computed,
    pub groupings: Vec<(String, Vec<Typed>)>,
    pub windows: Computed,
    /// The arrays of the select list's set-returning functions.
    pub sets: Computed,
    /// The order of the last subquery in `FROM`, which people expect `array_agg` and its kin to
    /// keep.
    pub input_order: Vec<Sort>,
    pub named_windows: Vec<(String, ast::Window)>,
    /// The tables in `FROM` that have a primary key.
    pub keyed: Vec<KeyedTable>,
    /// With `GROUP BY` or `DISTINCT`, the subqueries so far and their tokens.
    subqueries: Option<Vec<(std::ops::Range<usize>, Relation)>>,
}

impl Block {
    /// Fails if a key of `GROUP BY` reads an aggregate, a window function or `GROUPING`.
    fn check_key(&self, key: &Expr) -> Result<()> {
        let read = key.column_refs();
        let is_read = |name: &String| read.iter().any(|column| column.name == *name);
        if self.windows.0.iter().any(|(name, _)| is_read(name)) {
            let message = "window functions are not allowed in GROUP BY";
            return Err(SqlError::new(SqlState::WINDOWING_ERROR, message));
        }
        if self.aggregates.0.iter().any(|(name, _)| is_read(name))
            || self.groupings.iter().any(|(name, _)| is_read(name))
        {
            let message = "aggregate functions are not allowed in GROUP BY";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message));
        }
        Ok(())
    }
}

/// Expressions that become columns, each once.
#[derive(Default)]
pub(super) struct Computed(Vec<(String, Expr)>);

impl Computed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, expr: Expr, hint: &str, names: &Names) -> Expr {
        if let Some((name, _)) =
            self.0.iter().find(|(_, known)| *known == expr && !expr.is_volatile())
        {
            return build::column(name);
        }
        let name = names.fresh(hint);
        let column = build::column(&name);
        self.0.push((name, expr));
        column
    }

    /// Takes out those that `readers` need, directly or through one another.
    fn take_read_by(&mut self, mut readers: Vec<Expr>) -> Self {
        let mut taken = Vec::new();
        for (name, expr) in std::mem::take(&mut self.0).into_iter().rev() {
            if build::columns_read(&readers).iter().any(|column| column.name == name) {
                readers.push(expr.clone());
                taken.insert(0, (name, expr));
            } else {
                self.0.insert(0, (name, expr));
            }
        }
        Self(taken)
    }

    pub fn into_exprs(self) -> Vec<Expr> {
        self.0.into_iter().map(|(name, expr)| expr.alias(name)).collect()
    }

    /// The calls, with their arguments moved to `inputs`, so that subqueries stay in projections.
    pub fn over(self, inputs: &mut Self, names: &Names) -> Result<Vec<Expr>> {
        let mut input = |value: Expr| match value {
            Expr::Literal(..) => value,
            _ => inputs.add(value, "input", names),
        };
        let mut lift = |argument: Expr| {
            Ok(Transformed::yes(match argument {
                // A witness of overflow shares its value with the aggregate that it checks.
                Expr::BinaryExpr(product) if product.op == datafusion_expr::Operator::Multiply => {
                    input(*product.left) * input(*product.right)
                }
                other => input(other),
            }))
        };
        self.0
            .into_iter()
            .map(|(name, call)| Ok(call.map_children(&mut lift)?.data.alias(name)))
            .collect()
    }
}

/// The `PARTITION BY` and `ORDER BY` of a window.
type WindowOrder = (Vec<Expr>, Vec<Sort>);

/// A `SELECT` whose expressions are bound, and not yet placed in its plan.
struct Bound {
    outputs: Vec<Column<Typed>>,
    having: Option<Expr>,
    order: Vec<(Typed, Sort)>,
    distinct_on: Vec<Typed>,
}

impl Binder<'_> {
    pub(super) fn in_clause<T>(
        &mut self,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.block.clause, clause);
        let bound = bind(self);
        self.block.clause = outer;
        bound
    }

    /// A subquery of an expression. One that is written twice gets one plan, and so can be
    /// recognised as a key.
    pub(super) fn inner_query(&mut self, query: &ast::Query) -> Result<Relation> {
        let reader = self.reader;
        let words = |range: &std::ops::Range<usize>| {
            range.clone().map(|at| reader.token(at).map(|token| (token.kind, &token.text)))
        };
        let mut known = self.block.subqueries.iter().flatten();
        if let Some((_, relation)) = known.find(|(range, _)| words(range).eq(words(&query.tokens)))
        {
            self.names.spend(&relation.plan)?;
            return Ok(relation.clone());
        }
        let relation = self.query(query)?;
        if let Some(known) = &mut self.block.subqueries
            && !query.tokens.is_empty()
            && !build::any_expr(&relation.plan, &Expr::is_volatile_node)
        {
            known.push((query.tokens.clone(), relation.clone()));
        }
        Ok(relation)
    }

    /// The rows, with columns for the keys that they are to be sorted by.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: &[ast::SortKey],
    ) -> Result<(Relation, Vec<Sort>)> {
        self.block.named_windows.clone_from(&select.windows);
        let (plan, ranges) = self.sources(&select.from)?;
        if ranges.len() > 1 {
            self.block.input_order.clear();
        }
        let (selected, _) = self.within(ranges, |binder| {
            let plan = binder.filtered(plan, select.filter.as_ref())?;
            binder.block.subqueries =
                (!select.group_by.is_empty() || select.distinct.is_some()).then(Vec::new);
            let mut bound =
                binder.in_clause(Clause::Output, |binder| binder.bound_select(select, order_by))?;
            let plan = binder.aggregated(plan, select, &mut bound)?;
            let plan = binder.windowed(plan)?;
            let plan =
                super::rows::unnested(plan, std::mem::take(&mut binder.block.sets).into_exprs())?;
            binder.projected(plan, bound, select.distinct.is_some())
        })?;
        Ok(selected)
    }

    fn filtered(&mut self, plan: LogicalPlan, filter: Option<&ast::Expr>) -> Result<LogicalPlan> {
        let conjuncts = filter.map(ast::Expr::conjuncts).unwrap_or_default();
        let conjuncts = conjuncts.into_iter().map(|conjunct| self.condition(conjunct, "WHERE"));
        build::filter(plan, conjuncts.collect::<Result<_>>()?)
    }

    fn bound_select(&mut self, select: &ast::Select, order_by: &[ast::SortKey]) -> Result<Bound> {
        let mut outputs = Vec::new();
        let mut starts = Vec::new();
        for item in &select.items {
            let (index, mark) = (outputs.len(), self.bounds.mark());
            self.item(item, &mut outputs)
                .map_err(|error| self.reader.locate(error, item.expr.at))?;
            check_width(outputs.len())?;
            if let Some([only]) = outputs.get(index..) {
                starts
                    .extend(self.sent_start(select, &only.value, mark).map(|start| (index, start)));
            }
        }
        let having = select.having.as_ref();
        let having = having.map(|having| {
            self.in_clause(Clause::Having, |binder| binder.condition(having, "HAVING"))
        });
        let mut bound = Bound {
            having: having.transpose()?,
            outputs,
            order: Vec::new(),
            distinct_on: Vec::new(),
        };
        for key in order_by {
            let typed = self.output_or_input(&key.expr, &bound.outputs)?;
            bound.order.push((typed.clone(), self.sort(key, typed)?));
        }
        for key in select.distinct.iter().flatten() {
            bound.distinct_on.push(self.output_or_input(key, &bound.outputs)?);
        }
        self.send_bounds(&mut bound.outputs, starts)?;
        Ok(bound)
    }

    fn item(&mut self, item: &ast::Item, outputs: &mut Vec<Column<Typed>>) -> Result<()> {
        if let ExprKind::Field(row, None) = &item.expr.kind {
            outputs.extend(self.fields_of(row)?);
            return Ok(());
        }
        let ExprKind::Star(qualifiers) = &item.expr.kind else {
            let value = self.expr(&item.expr)?;
            let starred = || match &value.expr {
                Expr::ScalarSubquery(subquery) => {
                    Some(subquery.subquery.schema().fields().first()?.name().rsplit_once('#')?.0)
                }
                _ => None,
            };
            let name = item.alias.as_deref().or_else(|| column_name(&item.expr)).or_else(starred);
            outputs.push(Column { name: name.unwrap_or(UNNAMED).to_owned(), value });
            return Ok(());
        };
        let ranges = match qualifiers.as_slice() {
            [] => self.scope.starred()?.into_iter().map(|range| (0, range)).collect(),
            _ => vec![self.scope.range(qualifiers, self.environment.database())?],
        };
        for (out, range) in ranges {
            for Column { name, value } in &range.columns {
                outputs.push(Column { name: name.clone(), value: self.seen_from(out, value)? });
            }
        }
        Ok(())
    }

    pub(super) fn output_or_input(
        &mut self,
        key: &ast::Expr,
        outputs: &[Column<Typed>],
    ) -> Result<Typed> {
        self.output_named(key, outputs, "ORDER BY")?.map_or_else(|| self.expr(key), Ok)
    }

    /// The output that a bare name or a position refers to.
    pub(super) fn output_named(
        &self,
        key: &ast::Expr,
        outputs: &[Column<Typed>],
        clause: &str,
    ) -> Result<Option<Typed>> {
        let fail = |state, message| Err(self.reader.locate(SqlError::new(state, message), key.at));
        match &key.kind {
            ExprKind::Name(parts) if parts.len() == 1 => {
                let mut named = outputs.iter().filter(|output| parts.contains(&output.name));
                let first = named.next().map(|output| &output.value);
                if named.any(|other| Some(&other.value) != first) {
                    return fail(
                        SqlState::AMBIGUOUS_COLUMN,
                        format!("{clause} \"{}\" is ambiguous", parts.concat()),
                    );
                }
                Ok(first.cloned())
            }
            ExprKind::Literal(kind) => match self.reader.literal(key.at).parse::<usize>() {
                Ok(position) if *kind == Kind::Number => {
                    match outputs.get(position.wrapping_sub(1)) {
                        Some(output) => Ok(Some(output.value.clone())),
                        None => fail(
                            SqlState::INVALID_COLUMN_REFERENCE,
                            format!("{clause} position {position} is not in select list"),
                        ),
                    }
                }
                _ => fail(SqlState::SYNTAX_ERROR, format!("non-integer constant in {clause}")),
            },
            _ => Ok(None),
        }
    }

    fn aggregated(
        &mut self,
        plan: LogicalPlan,
        select: &ast::Select,
        bound: &mut Bound,
    ) -> Result<LogicalPlan> {
        let asked = !self.block.aggregates.is_empty() || !self.block.groupings.is_empty();
        if !asked && select.group_by.is_empty() && bound.having.is_none() {
            return Ok(plan);
        }
        let mut groups = self.groups(select, &bound.outputs)?;
        // A set-returning function in a key multiplies the rows before they are grouped.
        let sets = self.block.sets.take_read_by(groups.written()).into_exprs();
        groups.written().iter().chain(&sets).try_for_each(|key| self.block.check_key(key))?;
        let plan = super::rows::unnested(plan, sets)?;
        for output in &mut bound.outputs {
            output.value =
                groups.constant_key(&output.value).unwrap_or_else(|| output.value.clone());
        }
        let outputs = bound.outputs.iter_mut().map(|output| &mut output.value.expr);
        let order =
            bound.order.iter_mut().flat_map(|(typed, sort)| [&mut typed.expr, &mut sort.expr]);
        let distinct_on = bound.distinct_on.iter_mut().map(|key| &mut key.expr);
        let windows =
            self.block.windows.0.iter_mut().chain(&mut self.block.sets.0).map(|(_, call)| call);
        for expr in outputs.chain(&mut bound.having).chain(order).chain(distinct_on).chain(windows)
        {
            *expr = groups.applied(std::mem::take(expr), &plan)?;
        }
        build::filter(self.grouped(plan, &groups)?, bound.having.take().into_iter().collect())
    }

    fn windowed(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut inputs = Computed::default();
        let calls = std::mem::take(&mut self.block.windows).over(&mut inputs, self.names)?;
        // Calls with one order share a node, since the parts of one function must agree on ties.
        let mut nodes: Vec<(WindowOrder, Vec<Expr>)> = Vec::new();
        for call in calls {
            let Expr::WindowFunction(function) = call.clone().unalias() else {
                return Err(SqlError::internal("a window's call is no window function"));
            };
            let order = (function.params.partition_by.clone(), function.params.order_by.clone());
            match nodes.iter_mut().find(|(known, _)| *known == order) {
                Some((_, alike)) => alike.push(call),
                None => nodes.push((order, vec![call])),
            }
        }
        let input = build::extend(plan, inputs.into_exprs())?;
        nodes.into_iter().try_fold(input, |plan, (_, calls)| build::windows(plan, calls))
    }

    fn projected(
        &mut self,
        plan: LogicalPlan,
        bound: Bound,
        distinct: bool,
    ) -> Result<(Relation, Vec<Sort>)> {
        let Bound { outputs, order, distinct_on, .. } = bound;
        let whole_rows = distinct && distinct_on.is_empty();
        let mut computed = Computed::default();
        let mut columns = Vec::new();
        for Column { name, value } in &outputs {
            let value = if whole_rows { self.groupable(value.clone())? } else { value.clone() };
            let value = match value.ty {
                Some(ty) => {
                    let fresh = self.names.fresh(name);
                    computed.0.push((fresh.clone(), value.expr));
                    Typed::new(build::column(&fresh), ty)
                }
                None => value,
            };
            columns.push(Column { name: name.clone(), value });
        }
        let mut key_of = |typed: &Typed| match outputs
            .iter()
            .zip(&columns)
            .find(|(output, _)| output.value == *typed)
        {
            Some((_, Column { value: column @ Typed { ty: Some(_), .. }, .. })) => {
                Ok(self.sorted_by(column.clone())?.expr)
            }
            None if whole_rows => {
                let message =
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
                Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message))
            }
            _ => Ok(computed.add(self.sorted_by(typed.clone())?.expr, "key", self.names)),
        };
        let sorts = order.iter().map(|(typed, sort)| Ok(sort.with_expr(key_of(typed)?)));
        let sorts: Vec<Sort> = sorts.collect::<Result<_>>()?;
        let partition: Vec<Expr> = distinct_on.iter().map(key_of).collect::<Result<_>>()?;
        let mut plan = build::project(plan, computed.into_exprs())?;
        if whole_rows {
            plan = self.deduplicated(plan, keys_of(columns.iter().map(|column| &column.value))?)?;
        } else if distinct {
            if sorts.iter().take(partition.len()).any(|sort| !partition.contains(&sort.expr)) {
                let message =
                    "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
                return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
            }
            plan = self.first_of_each(plan, partition, sorts.clone())?;
        }
        Ok((Relation { plan, columns }, sorts))
    }
}
