//! Prints the nodes of a plan. Each node that computes something becomes a derived table, whose
//! columns have names that nothing else in the statement has.

use std::collections::HashMap;

use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::{Expr, Join, JoinType, LogicalPlan, TableScan, Unnest};
use pactgate_contract::table::Table;
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::Type;

use super::writer::Writer;
use super::{barrier, constants};
use crate::dialect::runtime::LateValues;
use crate::policy::{Lake, Pads};
use crate::view::{Scanned, View};

pub(super) struct Printer<'a> {
    pub w: Writer,
    late: &'a LateValues<'a>,
    pub pads: &'a Result<Pads>,
    /// The SQL that stands for each column of the plan, where it is in sight.
    pub columns: HashMap<String, String>,
    pub types: HashMap<String, DataType>,
    /// Whether a filter may yet give the joins that are being printed their conditions.
    under_filter: bool,
}

/// `SELECT outputs FROM from WHERE filter ORDER BY order`, with nothing computed in `outputs`.
#[derive(Default)]
pub(super) struct Select {
    pub outputs: Vec<String>,
    from: String,
    filter: Vec<String>,
    /// Keys and their directions. Postgres keeps a subquery's order, and BI tools count on that.
    order: Vec<(String, String)>,
}

impl Select {
    pub fn sql(&self, items: &[String]) -> String {
        let mut sql =
            format!("SELECT {}", if items.is_empty() { "1".to_owned() } else { items.join(", ") });
        for (keyword, clause) in [(" FROM ", &self.from), (" WHERE ", &self.filter.join(" AND "))] {
            if !clause.is_empty() {
                sql = sql + keyword + clause;
            }
        }
        sql
    }

    fn order_by(&self) -> String {
        let keys: Vec<String> =
            self.order.iter().map(|(key, direction)| format!("{key} {direction}")).collect();
        if keys.is_empty() { String::new() } else { format!(" ORDER BY {}", keys.join(", ")) }
    }

    fn unordered(self) -> Self {
        Self { order: Vec::new(), ..self }
    }
}

impl<'a> Printer<'a> {
    pub fn new(lake: Lake, late: &'a LateValues<'a>, pads: &'a Result<Pads>) -> Self {
        Self {
            pads,
            w: Writer::new(lake),
            late,
            columns: HashMap::new(),
            types: HashMap::new(),
            under_filter: false,
        }
    }

    pub fn statement(&mut self, plan: &LogicalPlan, types: &[Type]) -> Result<String> {
        let select = self.plan(plan)?;
        let sent = |(value, ty): (&String, &Type)| {
            format!("{} AS {}", self.w.sent(value, ty), self.w.fresh('c'))
        };
        let items: Vec<String> = select.outputs.iter().zip(types).map(sent).collect();
        self.w.bounded(select.sql(&items) + &select.order_by())
    }

    /// Also puts the plan's columns in sight.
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
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::EmptyRelation(_) => Ok(Select::default()),
            LogicalPlan::Subquery(lateral) => self.plan(&lateral.subquery),
            LogicalPlan::Values(values) => {
                let rows: Result<Vec<String>> =
                    values.values.iter().map(|row| Ok(self.exprs(row)?.join(", "))).collect();
                let outputs: Vec<String> =
                    plan.schema().fields().iter().map(|_| self.w.fresh('c')).collect();
                let from = format!(
                    "(VALUES ({})) AS {} ({})",
                    rows?.join("), ("),
                    self.w.fresh('t'),
                    outputs.join(", ")
                );
                Ok(Select { outputs, from, ..Select::default() })
            }
            LogicalPlan::Projection(projection) => {
                let input = self.plan(&projection.input)?;
                let outputs = self.exprs(&projection.expr)?;
                let is_column = |expr: &Expr| match expr {
                    Expr::Alias(alias) => matches!(*alias.expr, Expr::Column(_)),
                    other => matches!(other, Expr::Column(_)),
                };
                if projection.expr.iter().all(is_column) {
                    Ok(Select { outputs, ..input })
                } else {
                    self.derived(input, outputs, "")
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
                let input = self.plan(&aggregate.input)?.unordered();
                let mut items = self.exprs(&aggregate.group_expr)?;
                let group_by = match (items.is_empty(), aggregate.aggr_expr.is_empty()) {
                    (true, true) => " LIMIT 1".to_owned(),
                    (true, false) => String::new(),
                    (false, _) => format!(" GROUP BY {}", items.join(", ")),
                };
                for call in &aggregate.aggr_expr {
                    items.push(self.aggregate(call, &aggregate.input)?);
                }
                self.derived(input, items, &group_by)
            }
            LogicalPlan::Window(window) => {
                let input = self.plan(&window.input)?;
                let mut items = input.outputs.clone();
                for call in &window.window_expr {
                    items.push(self.window(call, &window.input, &input.order_by())?);
                }
                self.derived(input, items, "")
            }
            LogicalPlan::Union(union) => {
                let outputs: Vec<String> =
                    plan.schema().fields().iter().map(|_| self.w.fresh('c')).collect();
                let mut parts = Vec::new();
                for input in &union.inputs {
                    let part = self.plan(input)?;
                    parts.push(part.sql(&named(&part.outputs, &outputs)));
                }
                let from = self.w.bounded(format!(
                    "({}) AS {}",
                    parts.join(" UNION ALL "),
                    self.w.fresh('t')
                ))?;
                Ok(Select { outputs, from, ..Select::default() })
            }
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            _ => self.w.refuse("a recursive query"),
        }
    }

    /// Closes `SELECT items FROM input tail` into an item of `FROM`, which carries its order along.
    pub fn derived(&self, input: Select, mut items: Vec<String>, tail: &str) -> Result<Select> {
        let width = items.len();
        items.extend(input.order.iter().map(|(key, _)| key.clone()));
        let mut outputs: Vec<String> = items.iter().map(|_| self.w.fresh('c')).collect();
        let from =
            format!("({}{tail}) AS {}", input.sql(&named(&items, &outputs)), self.w.fresh('t'));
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
        self.derived(input.unordered(), items, "")
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Select> {
        match Scanned::of(scan) {
            Some(Scanned::Table(table)) => {
                let held = self.late.held.iter().find(|held| held.table.is_same(table));
                let stored = self.table(table, table.snapshot.or(held.map(|held| held.snapshot)));
                if table.snapshot.is_none() && held.is_none_or(|held| !held.is_past) {
                    return Ok(stored);
                }
                // The engines push a condition down by today's names, which may since have passed
                // to other columns. They push none past what they take to be random.
                let token = self.expr(&barrier::token())?;
                let hide = |value| format!("CASE WHEN {token} THEN {value} END");
                let opaque = stored.outputs.iter().map(hide).collect();
                self.derived(stored, opaque, "")
            }
            Some(Scanned::View(view)) => self.view(view),
            _ => self.w.refuse("a recursive query"),
        }
    }

    fn table(&self, table: &Table, snapshot: Option<i64>) -> Select {
        let (lake, alias) = (self.w.lake, self.w.fresh('t'));
        let parts = table.catalog.iter().chain([&table.schema, &table.name]);
        let mut name = parts.map(|part| lake.identifier(part)).collect::<Vec<_>>().join(".");
        if let Some(snapshot) = snapshot {
            name += &self.w.pick(
                format!(" FOR VERSION AS OF BIGINT '{snapshot}'"),
                format!(" VERSION AS OF {snapshot}"),
            );
        }
        let read = table.columns.iter().map(|column| {
            let stored_as = column.stored_as.as_deref().unwrap_or_default();
            self.w.stored(
                &format!("{alias}.{}", lake.identifier(&column.name)),
                stored_as,
                &column.ty,
            )
        });
        Select { outputs: read.collect(), from: format!("{name} AS {alias}"), ..Select::default() }
    }

    /// With none of the query's columns in sight.
    fn view(&mut self, view: &View) -> Result<Select> {
        let outside = (std::mem::take(&mut self.columns), std::mem::take(&mut self.types));
        let printed = constants::folded(view.plan.clone(), self.late)
            .and_then(|plan| barrier::within_view(plan, self.w.lake))
            .and_then(|plan| self.plan(&plan))
            .and_then(|select| self.closed(select));
        (self.columns, self.types) = outside;
        // The reason could quote the policy.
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
        let (skip, fetch) = (count(&limit.skip).filter(|skip| *skip > 0), count(&limit.fetch));
        // Tools say "all" with a huge limit, which neither engine takes. Numbering the rows is
        // exact.
        if skip.unwrap_or(0).saturating_add(fetch.unwrap_or(0)) >= MAX_LIMIT {
            let order = if input.order.is_empty() {
                self.w.pick("", "ORDER BY NULL").to_owned()
            } else {
                input.order_by()
            };
            let items =
                [input.outputs.clone(), vec![format!("row_number() OVER ({order})")]].concat();
            let mut numbered = self.derived(input, items, "")?;
            let (number, skip) = (numbered.outputs.pop().unwrap_or_default(), skip.unwrap_or(0));
            let last = skip.saturating_add(fetch.unwrap_or(i64::MAX));
            numbered.filter.push(format!("({number} > {skip} AND {number} <= {last})"));
            return Ok(numbered);
        }
        let skip = skip.map(|rows| format!(" OFFSET {rows}")).unwrap_or_default();
        let fetch = fetch.map(|rows| format!(" LIMIT {rows}")).unwrap_or_default();
        let tail =
            input.order_by() + &self.w.pick([skip.as_str(), &fetch], [&fetch, &skip]).concat();
        let items = input.outputs.clone();
        self.derived(input, items, &tail)
    }

    fn join(&mut self, join: &Join) -> Result<Select> {
        if self.w.lake == Lake::Trino && has_subquery_across(join) {
            return self.w.refuse("this correlated subquery in an outer join's ON");
        }
        // Spark notices a cancel only as it reads a row, and never does within a product of
        // products.
        let is_product = |join: &Join| join.filter.is_none();
        let nested = matches!(&*join.left, LogicalPlan::Join(left) if is_product(left));
        let interrupts =
            nested && is_product(join) && !self.under_filter && self.w.lake == Lake::Spark;
        let mut side = |plan: &LogicalPlan, is_right: bool| {
            let mut select = self.plan(plan)?;
            if let Some(first) = select.outputs.first_mut().filter(|_| interrupts && !is_right) {
                first.insert_str(0, "/*+ REPARTITION */ ");
            }
            let is_chain =
                !is_right && !interrupts && select.filter.is_empty() && !select.from.is_empty();
            let select = if is_chain { select.unordered() } else { self.closed(select)? };
            self.columns.extend(
                plan.schema().columns().iter().map(|it| it.flat_name()).zip(select.outputs.clone()),
            );
            Ok::<_, SqlError>(select)
        };
        let (mut left, mut right) = (side(&join.left, false)?, side(&join.right, true)?);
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
                left.filter.push(format!("({not}EXISTS ({}))", right.sql(&[])));
                return Ok(left);
            }
        };
        let on = on.map(|on| format!(" ON {on}")).unwrap_or_default();
        let from = format!("{} {keyword} {lateral}{}{on}", left.from, right.from);
        Ok(Select { outputs: [left.outputs, right.outputs].concat(), from, ..Select::default() })
    }

    /// The arrays side by side, with a position that keeps their items in order.
    fn unnest(&mut self, unnest: &Unnest) -> Result<Select> {
        let input = self.plan(&unnest.input)?;
        let items = input.outputs.clone();
        let mut select = self.derived(input, items, "")?;
        let (position, alias) = (self.w.fresh('c'), self.w.fresh('t'));
        let (mut arrays, mut names) = (Vec::new(), Vec::new());
        for (at, _) in &unnest.list_type_columns {
            if let Some(output) = select.outputs.get_mut(*at) {
                let name = self.w.fresh('c');
                arrays.push(std::mem::replace(output, name.clone()));
                names.push(name);
            }
        }
        select.from += &match (self.w.lake, arrays.as_slice()) {
            (Lake::Trino, _) => format!(
                " CROSS JOIN UNNEST({}) WITH ORDINALITY AS {alias} ({}, {position})",
                arrays.join(", "),
                names.join(", ")
            ),
            (Lake::Spark, [array]) => format!(
                " LATERAL VIEW posexplode({array}) {alias} AS {position}, {}",
                names.concat()
            ),
            (Lake::Spark, _) => {
                let row = self.w.fresh('c');
                for (array, name) in arrays.iter().zip(&names) {
                    select
                        .outputs
                        .iter_mut()
                        .filter(|it| *it == name)
                        .for_each(|it| *it = format!("{row}.{array}"));
                }
                format!(
                    " LATERAL VIEW posexplode(arrays_zip({})) {alias} AS {position}, {row}",
                    arrays.join(", ")
                )
            }
        };
        if !select.order.is_empty() {
            select.order.push((position, "ASC".to_owned()));
        }
        let items = select.outputs.clone();
        self.derived(select, items, "")
    }
}

/// Trino's planner fails with an internal error on a subquery that reads both sides of an outer
/// join, or either side of a full one.
fn has_subquery_across(join: &Join) -> bool {
    let reads_both = |node: &Expr| {
        let outer = build::outer_references(node);
        let outer = outer.iter().filter_map(|it| {
            if let Expr::OuterReferenceColumn(_, column) = it { Some(column) } else { None }
        });
        let read: Vec<_> = outer.chain(node.column_refs()).collect();
        [&join.left, &join.right]
            .iter()
            .all(|side| read.iter().any(|column| side.schema().has_column(column)))
    };
    let is_correlated =
        |node: &Expr| build::subquery_of(node).is_some_and(|it| !it.outer_ref_columns.is_empty());
    matches!(join.join_type, JoinType::Left | JoinType::Right | JoinType::Full)
        && join.filter.iter().any(|on| {
            build::any_node(on, &|node| {
                is_correlated(node) && (join.join_type == JoinType::Full || reads_both(node))
            })
        })
}

/// Spark sets aside room for twice as many rows as a sorted query is limited to.
const MAX_LIMIT: i64 = 100_000_000;

fn named(items: &[String], names: &[String]) -> Vec<String> {
    items.iter().zip(names).map(|(item, name)| format!("{item} AS {name}")).collect()
}
