//! Prints the nodes of a plan. Each node that computes something becomes a derived table, whose
//! columns have names that nothing else in the statement has.

use std::collections::HashMap;

use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::{Expr, Join, JoinType, LogicalPlan, Projection, TableScan, Unnest};
use pactgate_contract::table::Table;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::dialect::LakeDialect;
use super::fragment::{Fragment, sql};
use super::writer::Writer;
use super::{barrier, constants};
use crate::dialect::runtime::RuntimeValues;
use crate::policy::Pads;
use crate::view::{Scanned, View};

pub(super) struct Printer<'a> {
    pub w: Writer,
    runtime_values: &'a RuntimeValues<'a>,
    pub pads: &'a Result<Pads>,
    /// The SQL that stands for each column of the plan, where it is in sight.
    pub columns: HashMap<String, Fragment>,
    pub types: HashMap<String, DataType>,
    /// Whether a filter may yet give the joins that are being printed their conditions.
    under_filter: bool,
    /// Whether only projections stand between the next node and the scalar subquery that it is in.
    pub is_scalar_value: bool,
}

/// A key and its direction.
pub(super) type SortKey = (Fragment, String);

/// `SELECT outputs FROM from WHERE filter ORDER BY order`, with nothing computed in `outputs`.
#[derive(Default)]
pub(super) struct Select {
    pub outputs: Vec<Fragment>,
    from: Fragment,
    filter: Vec<Fragment>,
    /// The order of its rows. Postgres keeps a subquery's order, and BI tools count on that.
    order: Vec<SortKey>,
}

impl Select {
    pub fn sql(&self, items: &[Fragment]) -> Fragment {
        let items = if items.is_empty() { Fragment::number(1) } else { Fragment::list(items) };
        let from = self.from.clause(" FROM ");
        let filter = Fragment::join(&self.filter, " AND ").clause(" WHERE ");
        let query = sql!("SELECT {items}{from}{filter}", items, from, filter);
        Fragment { has_subquery: true, ..query }
    }

    fn order_by(&self) -> Fragment {
        order_clause(&self.order)
    }

    fn unordered(self) -> Self {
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
        let schema = plan.schema();
        for ((column, field), sql) in
            schema.columns().iter().zip(schema.fields()).zip(&select.outputs)
        {
            self.columns.insert(column.flat_name(), sql.clone());
            self.types.insert(column.flat_name(), field.data_type().clone());
        }
        Ok(select)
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
            LogicalPlan::Window(window) => {
                let input = self.plan(&window.input)?;
                let mut items = input.outputs.clone();
                for call in &window.window_expr {
                    items.push(self.window(call, &window.input, &input.order_by())?);
                }
                self.derived(input, items)
            }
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
        let columns = projection.input.schema().columns();
        let names = columns.iter().map(|column| column.flat_name());
        self.columns.extend(names.zip(padded.outputs.clone()));
        Ok((padded, Some([inner, outer])))
    }

    /// Closes `SELECT items FROM input` into an item of `FROM`, which carries its order along.
    fn derived(&self, input: Select, items: Vec<Fragment>) -> Result<Select> {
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

    fn closed(&self, input: Select) -> Result<Select> {
        let items = input.outputs.clone();
        self.derived(input.unordered(), items)
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Select> {
        match Scanned::of(scan) {
            Some(Scanned::Table(table)) => {
                let held = self.runtime_values.held.iter().find(|held| held.table.is_same(table));
                let stored =
                    self.table(table, table.snapshot.or(held.map(|held| held.snapshot)))?;
                if table.snapshot.is_none() && held.is_none_or(|held| !held.is_past) {
                    return Ok(stored);
                }
                // The engines push a condition down by today's names, which may since have passed
                // to other columns. They push none past what they take to be random.
                let token = self.expr(&barrier::token())?;
                let hide =
                    |value: &Fragment| sql!("CASE WHEN {token} THEN {value} END", token, value);
                let opaque = stored.outputs.iter().map(hide).collect();
                self.derived(stored, opaque)
            }
            Some(Scanned::View(view)) => self.view(view),
            _ => self.w.refuse("a recursive query"),
        }
    }

    fn table(&self, table: &Table, snapshot: Option<i64>) -> Result<Select> {
        let dialect = self.w.dialect;
        let alias = self.w.fresh('t');
        let parts = table.catalog.iter().chain([&table.schema, &table.name]);
        let mut name = parts.map(|part| dialect.identifier(part)).collect::<Vec<_>>().join(".");
        if let Some(snapshot) = snapshot {
            name += &dialect.at_snapshot(snapshot);
        }
        let read = table.columns.iter().map(|column| {
            let quoted = dialect.identifier(&column.name);
            let stored_as = column.stored_as.as_deref().unwrap_or_default();
            let value = sql!("{alias}.{quoted}", alias);
            match column.ty {
                Type::Jsonb => self.w.stored_document(&value, column.shape.as_deref()),
                _ => Ok(self.w.stored(&value, stored_as, &column.ty)),
            }
        });
        let outputs = read.collect::<Result<_>>()?;
        Ok(Select { outputs, from: sql!("{name} AS {alias}", alias), ..Select::default() })
    }

    /// Prints a view, with none of the query's columns in sight.
    fn view(&mut self, view: &View) -> Result<Select> {
        let outer_columns = std::mem::take(&mut self.columns);
        let outer_types = std::mem::take(&mut self.types);
        let printed = constants::folded(view.plan.clone(), self.runtime_values)
            .and_then(|plan| self.w.dialect.within_view(plan))
            .and_then(|plan| self.plan(&plan))
            .and_then(|select| self.closed(select));
        self.columns = outer_columns;
        self.types = outer_types;
        // The error's own message is dropped, because it could quote the policy.
        printed.map_err(|error| {
            SqlError::new(
                error.state,
                format!("the policy of dataset \"{}\" cannot be applied", view.dataset.name),
            )
        })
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

    fn join(&mut self, join: &Join) -> Result<Select> {
        self.w.dialect.check_join(&self.w, join)?;
        let is_product = |join: &Join| join.filter.is_none();
        let nested = matches!(&*join.left, LogicalPlan::Join(left) if is_product(left));
        let needs_break = nested && is_product(join) && !self.under_filter;
        let product_break = self.w.quirks.product_break.filter(|_| needs_break);
        let mut side = |plan: &LogicalPlan, is_right: bool| {
            let mut select = self.plan(plan)?;
            let hint = product_break.filter(|_| !is_right);
            if let (Some(hint), Some(first)) = (hint, select.outputs.first_mut()) {
                first.text.insert_str(0, hint);
            }
            let is_chain =
                !is_right && hint.is_none() && select.filter.is_empty() && !select.from.is_empty();
            let select = if is_chain { select.unordered() } else { self.closed(select)? };
            self.columns.extend(
                plan.schema()
                    .columns()
                    .iter()
                    .map(|column| column.flat_name())
                    .zip(select.outputs.clone()),
            );
            Ok::<_, SqlError>(select)
        };
        let mut left = side(&join.left, false)?;
        let mut right = side(&join.right, true)?;
        let on = join.filter.as_ref().map(|on| self.expr(on)).transpose()?;
        let lateral = if matches!(*join.right, LogicalPlan::Subquery(_)) { "LATERAL " } else { "" };
        let keyword = match join.join_type {
            JoinType::Inner if on.is_none() => "CROSS JOIN",
            JoinType::Inner => "JOIN",
            JoinType::Left => "LEFT JOIN",
            JoinType::Right => "RIGHT JOIN",
            JoinType::Full => "FULL JOIN",
            kind => {
                right.filter.extend(on);
                let not = if kind == JoinType::LeftAnti { "NOT " } else { "" };
                left.filter.push(sql!("({not}EXISTS ({rows}))", rows = right.sql(&[])));
                return Ok(left);
            }
        };
        let on = on.map(|on| on.clause(" ON ")).unwrap_or_default();
        let from =
            sql!("{one} {keyword} {lateral}{other}{on}", one = left.from, other = right.from, on);
        Ok(Select { outputs: [left.outputs, right.outputs].concat(), from, ..Select::default() })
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
