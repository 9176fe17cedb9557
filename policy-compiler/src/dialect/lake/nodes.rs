//! Prints the nodes of a plan. Each node that computes something becomes a derived table, whose
//! columns have names that nothing else in the statement has.

use std::collections::HashMap;

use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::{Expr, LogicalPlan, Projection, Unnest};
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::dialect::LakeDialect;
use super::fragment::{Fragment, sql};
use super::writer::Writer;
use crate::dialect::runtime::RuntimeValues;
use crate::policy::Pads;

pub(super) struct Printer<'a> {
    pub w: Writer,
    pub runtime_values: &'a RuntimeValues<'a>,
    pub pads: &'a Result<Pads>,
    /// The SQL that stands for each column of the plan, where it is in sight.
    pub columns: HashMap<String, Fragment>,
    pub types: HashMap<String, DataType>,
    /// Whether a filter may yet give the joins that are being printed their conditions.
    pub under_filter: bool,
    /// Whether only projections stand between the next node and the scalar subquery that it is in.
    pub is_scalar_value: bool,
}

/// A key and its direction.
pub(super) type SortKey = (Fragment, String);

/// `SELECT outputs FROM from WHERE filter ORDER BY order`, with nothing computed in `outputs`.
#[derive(Default)]
pub(super) struct Select {
    pub outputs: Vec<Fragment>,
    pub from: Fragment,
    pub filter: Vec<Fragment>,
    /// The order of its rows. Postgres keeps a subquery's order, and BI tools count on that.
    pub order: Vec<SortKey>,
}

impl Select {
    pub fn sql(&self, items: &[Fragment]) -> Fragment {
        let items = if items.is_empty() { Fragment::number(1) } else { Fragment::list(items) };
        let from = self.from.clause(" FROM ");
        let filter = Fragment::join(&self.filter, " AND ").clause(" WHERE ");
        let query = sql!("SELECT {items}{from}{filter}", items, from, filter);
        Fragment { has_subquery: true, ..query }
    }

    pub fn order_by(&self) -> Fragment {
        order_clause(&self.order)
    }

    pub fn unordered(self) -> Self {
        Self { order: Vec::new(), ..self }
    }
}

impl<'a> Printer<'a> {
    pub fn new(
        dialect: &'static dyn LakeDialect,
        runtime_values: &'a RuntimeValues<'a>,
        pads: &'a Result<Pads>,
    ) -> Self {
        Self {
            pads,
            w: Writer::new(dialect),
            runtime_values,
            columns: HashMap::new(),
            types: HashMap::new(),
            under_filter: false,
            is_scalar_value: false,
        }
    }

    pub fn statement(&mut self, plan: &LogicalPlan, types: &[Type]) -> Result<String> {
        let select = self.plan(plan)?;
        let sent = |(output, ty): (&Fragment, &Type)| {
            sql!("{value} AS {name}", value = self.w.sent(output, ty), name = self.w.fresh('c'))
        };
        let items: Vec<Fragment> = select.outputs.iter().zip(types).map(sent).collect();
        let whole = sql!("{query}{order}", query = select.sql(&items), order = select.order_by());
        Ok(self.w.bounded(whole)?.text)
    }

    /// Prints a plan, and puts its columns in sight.
    pub fn plan(&mut self, plan: &LogicalPlan) -> Result<Select> {
        let above = self.under_filter;
        self.under_filter =
            matches!(plan, LogicalPlan::Filter(_)) || above && matches!(plan, LogicalPlan::Join(_));
        let select = self.node(plan)?;
        self.under_filter = above;
        self.put_in_sight(plan, &select);
        Ok(select)
    }

    /// Lets the first outputs of `select` stand for the columns of `plan`.
    pub fn put_in_sight(&mut self, plan: &LogicalPlan, select: &Select) {
        let schema = plan.schema();
        for ((column, field), sql) in
            schema.columns().iter().zip(schema.fields()).zip(&select.outputs)
        {
            self.columns.insert(column.flat_name(), sql.clone());
            self.types.insert(column.flat_name(), field.data_type().clone());
        }
    }

    fn node(&mut self, plan: &LogicalPlan) -> Result<Select> {
        let is_scalar_value = std::mem::take(&mut self.is_scalar_value);
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::EmptyRelation(_) => Ok(Select::default()),
            LogicalPlan::Subquery(lateral) => self.plan(&lateral.subquery),
            LogicalPlan::Values(values) => {
                let mut rows = Vec::new();
                for row in &values.values {
                    rows.push(Fragment::list(&self.exprs(row)?));
                }
                let rows = Fragment::join(&rows, "), (");
                let outputs = self.w.fresh_columns(plan.schema().fields().len());
                let alias = self.w.fresh('t');
                let names = Fragment::list(&outputs);
                let from = sql!("(VALUES ({rows})) AS {alias} ({names})", rows, alias, names);
                Ok(Select { outputs, from, ..Select::default() })
            }
            LogicalPlan::Projection(projection) => {
                self.is_scalar_value = is_scalar_value;
                let input = self.plan(&projection.input)?;
                let (input, pads) = self.with_pads(input, projection)?;
                let outer_pads = std::mem::replace(&mut self.w.pads, pads);
                let outputs = self.exprs(&projection.expr)?;
                self.w.pads = outer_pads;
                let is_column = |expr: &Expr| match expr {
                    Expr::Alias(alias) => matches!(*alias.expr, Expr::Column(_)),
                    other => matches!(other, Expr::Column(_)),
                };
                if projection.expr.iter().all(is_column) {
                    Ok(Select { outputs, ..input })
                } else {
                    self.derived(input, outputs)
                }
            }
            LogicalPlan::Filter(filter) => {
                let mut input = self.plan(&filter.input)?;
                for conjunct in datafusion_expr::utils::split_conjunction(&filter.predicate) {
                    input.filter.push(self.condition(conjunct)?);
                }
                Ok(input)
            }
            LogicalPlan::Sort(sort) => {
                let input = self.plan(&sort.input)?;
                Ok(Select { order: self.sort_keys(&sort.expr)?, ..input })
            }
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Aggregate(aggregate) => {
                let guarded = self.with_opaque_distincts(aggregate)?;
                let aggregate = guarded.as_ref().unwrap_or(aggregate);
                let input = self.plan(&aggregate.input)?.unordered();
                let mut items = self.exprs(&aggregate.group_expr)?;
                let needs_count = || {
                    self.w.quirks.loses_empty_total
                        && !is_scalar_value
                        && !pactgate_planner::build::free_columns(plan).is_empty()
                };
                let group_by = match (items.is_empty(), aggregate.aggr_expr.is_empty()) {
                    (true, true) => Fragment::plain(" LIMIT 1"),
                    (true, false) if needs_count() => Fragment::plain(" HAVING count(*) >= 0"),
                    (true, false) => Fragment::default(),
                    (false, _) => Fragment::list(&items).clause(" GROUP BY "),
                };
                for call in &aggregate.aggr_expr {
                    items.push(self.aggregate(call, &aggregate.input)?);
                }
                self.derived_with(input, items, &group_by)
            }
            LogicalPlan::Window(window) => self.windows(window),
            LogicalPlan::Union(union) => {
                let outputs = self.w.fresh_columns(plan.schema().fields().len());
                let mut parts = Vec::new();
                for input in &union.inputs {
                    let part = self.plan(input)?;
                    parts.push(part.sql(&named(&part.outputs, &outputs)));
                }
                let rows = Fragment::join(&parts, " UNION ALL ");
                let alias = self.w.fresh('t');
                let from = self.w.bounded(sql!("({rows}) AS {alias}", rows, alias))?;
                Ok(Select { outputs, from, ..Select::default() })
            }
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            _ => self.w.refuse("a recursive query"),
        }
    }

    /// Adds HMAC's two blocks to the input of a projection that has a keyed mask. Each is a
    /// subquery of the key table, and no lambda may hold one.
    fn with_pads(
        &mut self,
        input: Select,
        projection: &Projection,
    ) -> Result<(Select, Option<[Fragment; 2]>)> {
        let is_keyed = |node: &Expr| Call::of(node).is_some_and(|(call, _)| call.is_keyed());
        if !projection.expr.iter().any(|expr| pactgate_planner::build::any_node(expr, &is_keyed)) {
            return Ok((input, None));
        }
        let pads = self.pads.as_ref().map_err(Clone::clone)?;
        let mut items = input.outputs.clone();
        items.extend(pads.iter().map(Fragment::plain));
        let mut padded = self.derived(input, items)?;
        let outer = padded.outputs.pop().ok_or_else(lost_column)?;
        let inner = padded.outputs.pop().ok_or_else(lost_column)?;
        self.put_in_sight(&projection.input, &padded);
        Ok((padded, Some([inner, outer])))
    }

    /// Closes `SELECT items FROM input` into an item of `FROM`, which carries its order along.
    pub fn derived(&self, input: Select, items: Vec<Fragment>) -> Result<Select> {
        self.derived_with(input, items, &Fragment::default())
    }

    /// As [`Self::derived`], with the clauses that follow `WHERE`.
    fn derived_with(
        &self,
        input: Select,
        mut items: Vec<Fragment>,
        tail: &Fragment,
    ) -> Result<Select> {
        let width = items.len();
        items.extend(input.order.iter().map(|(key, _)| key.clone()));
        let mut outputs = self.w.fresh_columns(items.len());
        let query = input.sql(&named(&items, &outputs));
        let from = sql!("({query}{tail}) AS {alias}", query, tail, alias = self.w.fresh('t'));
        let order = outputs
            .split_off(width)
            .into_iter()
            .zip(input.order)
            .map(|(key, (_, direction))| (key, direction));
        Ok(Select {
            outputs,
            from: self.w.bounded(from)?,
            filter: Vec::new(),
            order: order.collect(),
        })
    }

    pub fn closed(&self, input: Select) -> Result<Select> {
        let items = input.outputs.clone();
        self.derived(input.unordered(), items)
    }

    fn limit(&mut self, limit: &datafusion_expr::Limit) -> Result<Select> {
        let input = self.plan(&limit.input)?;
        let count = |count: &Option<Box<Expr>>| {
            count.as_ref()?.as_literal()?.to_string().parse::<i64>().ok()
        };
        let skip = count(&limit.skip).filter(|skip| *skip > 0);
        let fetch = count(&limit.fetch);
        // Tools say "all" with a huge limit, which neither engine takes. Numbering the rows is
        // exact.
        if skip.unwrap_or(0).saturating_add(fetch.unwrap_or(0)) >= MAX_LIMIT {
            let order = if input.order.is_empty() && self.w.quirks.window_needs_order {
                Fragment::plain("ORDER BY NULL")
            } else {
                input.order_by()
            };
            let mut items = input.outputs.clone();
            items.push(sql!("row_number() OVER ({order})", order));
            let mut numbered = self.derived(input, items)?;
            let number = numbered.outputs.pop().ok_or_else(lost_column)?;
            let skip = skip.unwrap_or(0);
            let last = skip.saturating_add(fetch.unwrap_or(i64::MAX));
            numbered.filter.push(sql!("({number} > {skip} AND {number} <= {last})", number));
            return Ok(numbered);
        }
        let skip = skip.map(|rows| format!(" OFFSET {rows}")).unwrap_or_default();
        let fetch = fetch.map(|rows| format!(" LIMIT {rows}")).unwrap_or_default();
        let bounds =
            if self.w.quirks.offset_precedes_limit { skip + &fetch } else { fetch + &skip };
        let tail = sql!("{order}{bounds}", order = input.order_by());
        let items = input.outputs.clone();
        self.derived_with(input, items, &tail)
    }

    /// The arrays side by side, with a position that keeps their items in order.
    fn unnest(&mut self, unnest: &Unnest) -> Result<Select> {
        let input = self.plan(&unnest.input)?;
        let items = input.outputs.clone();
        let mut select = self.derived(input, items)?;
        let position = self.w.fresh('c');
        let alias = self.w.fresh('t');
        let mut arrays = Vec::new();
        for (index, _) in &unnest.list_type_columns {
            arrays.push(select.outputs.get(*index).ok_or_else(lost_column)?.clone());
        }
        let names = self.w.fresh_columns(arrays.len());
        let (clause, elements) = self.w.dialect.unnest(&self.w, &arrays, names, &alias, &position);
        for ((index, _), element) in unnest.list_type_columns.iter().zip(elements) {
            *select.outputs.get_mut(*index).ok_or_else(lost_column)? = element;
        }
        select.from = sql!("{rows} {clause}", rows = select.from, clause);
        if !select.order.is_empty() {
            select.order.push((position, "ASC".to_owned()));
        }
        let items = select.outputs.clone();
        self.derived(select, items)
    }
}

/// The least limit for which rows are numbered instead. Spark sets aside room for twice as many
/// rows as a sorted query is limited to.
const MAX_LIMIT: i64 = 100_000_000;

fn named(items: &[Fragment], names: &[Fragment]) -> Vec<Fragment> {
    items.iter().zip(names).map(|(item, name)| sql!("{item} AS {name}", item, name)).collect()
}

/// `ORDER BY` after a space, or nothing if there are no keys.
pub(super) fn order_clause(keys: &[SortKey]) -> Fragment {
    let keys: Vec<Fragment> =
        keys.iter().map(|(key, direction)| sql!("{key} {direction}", key)).collect();
    Fragment::list(&keys).clause(" ORDER BY ")
}

fn lost_column() -> SqlError {
    SqlError::internal("a derived table lacks a column of its plan")
}
