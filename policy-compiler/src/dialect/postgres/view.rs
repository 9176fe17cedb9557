//! Prints a view's plan as SQL for PostgreSQL.
//!
//! Nodes fold into one `SELECT` for as long as that keeps their meaning, so a view comes out flat:
//! its filter is a condition on the scan of its table, which the barrier depends on.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion_expr::{Expr, JoinType, LogicalPlan};
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::Table;
use pactgate_planner::build;
use pactgate_planner::failure::{self, node_can_fail};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::{PRIVATE_PREFIX, quote_identifier};
use pactgate_sql::value::{Style, Type};

use super::engine_views::EngineReads;
use super::fields;
use crate::policy::Pads;
use crate::view::{Scanned, View, ViewColumn};

/// The parts of `SELECT columns FROM table AS alias WHERE filter`.
#[derive(Debug)]
pub(crate) struct ViewSql {
    pub columns: Vec<String>,
    pub from: String,
    pub filter: Option<String>,
    /// The same with subqueries that PostgreSQL may turn into joins, if it has any.
    pub joining_filter: Option<String>,
    /// Whether the statement must define [`SALT`].
    pub salted: bool,
    /// For a sealed view that can do without its seal, the condition under which it can. It must
    /// stand beside the filter.
    pub is_unchanged: Option<String>,
    /// Whether its table is a view of the engine's that joins.
    pub joins: bool,
    /// For each column, whether it cannot fail.
    safe: Vec<bool>,
    reads: EngineReads,
}

impl ViewSql {
    /// Whether its rows, or these of its columns, could depend on how this style differs.
    pub fn depends_on_style(&self, style: Style, columns: &[String]) -> bool {
        let parts = Vec::from_iter(columns.iter().chain(&self.filter).chain([&self.from]));
        self.reads.depends_on_style(style, &parts)
    }

    pub fn is_safe(&self, column: usize) -> bool {
        self.safe.get(column) == Some(&true)
    }

    pub fn are_safe(&self, columns: &BTreeSet<usize>) -> bool {
        columns.iter().all(|column| self.is_safe(*column))
    }

    pub fn reads_engine_views(&self) -> bool {
        self.reads.has_views()
    }
}

const WORTH_REPEATING: usize = 1_000;
const LONGEST_VALUE: usize = 1_000_000;

/// The name of the CTE that holds one execution's salt, and its definition.
pub(crate) const SALT: &str = "\"pactgate.salt\"";
pub(crate) const SALT_QUERY: &str = "SELECT pg_catalog.substr(pg_catalog.sha256(\
    pg_catalog.uuid_send(pg_catalog.gen_random_uuid()) OPERATOR(pg_catalog.||) \
    pg_catalog.uuid_send(pg_catalog.gen_random_uuid())), 1, 16)";

/// A dataset, and whether its SQL is for a session in another style than the default.
type Variant = (DatasetName, bool);

/// The SQL of one principal's views, each printed on first use and kept.
#[derive(Debug, Default)]
pub(crate) struct PrintedViews {
    printed: Mutex<HashMap<Variant, Result<Arc<ViewSql>>>>,
    keeps_seals: bool,
}

impl PrintedViews {
    /// SQL that keeps every seal, and so holds whatever the engine's views have become.
    pub fn sealed() -> Self {
        Self { keeps_seals: true, ..Self::default() }
    }

    pub fn of(&self, view: &View, pads: &Result<Pads>, style: Style) -> Result<Arc<ViewSql>> {
        let restyled = !style.is_plain();
        let mut printed = self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = printed.entry((view.dataset.key(), restyled));
        entry.or_insert_with(|| print(view, pads, restyled, self.keeps_seals)).clone()
    }
}

fn print(
    view: &View,
    pads: &Result<Pads>,
    restyled: bool,
    keeps_seal: bool,
) -> Result<Arc<ViewSql>> {
    let mut printer = Printer { restyled, ..Printer::new(pads) };
    let select = printer.plan(&view.plan)?;
    let filter = select.conditions();
    let joining =
        Printer { joins: true, restyled, ..Printer::new(pads) }.plan(&view.plan)?.conditions();
    let joining_filter = joining.filter(|joining| Some(joining) != filter.as_ref());
    let is_virtual = view.dataset.columns.iter().any(|column| column.physical.is_virtual);
    let fallible = is_virtual || build::any_expr(&view.plan, &node_can_fail);
    let raises = failure::could_raise(&view.plan);
    let mut columns = Vec::new();
    let mut safe = Vec::new();
    for (name, column) in select.outputs.iter().zip(&view.columns) {
        let value = printer.columns.get(name).cloned();
        let value = value.ok_or_else(|| SqlError::internal("a view's column was not printed"))?;
        let is_harmless = column.clear || !raises && !fields::is_in(&value);
        safe.push(is_harmless && !printer.reads.computes(&value));
        columns.push(match &filter {
            Some(filter) if column.physical.is_virtual && column.clear => {
                format!("CASE WHEN {filter} THEN {value} END")
            }
            _ if column.clear => value,
            // A client's comparison can reach the scan, and must not run a custom mask on a hidden
            // row. Nor must it print a hidden document, which could be too long.
            Some(filter) if fallible || fields::is_in(&value) => {
                restored(&format!("CASE WHEN {filter} THEN {value} END"), column)
            }
            _ => restored(&value, column),
        });
    }
    // Conditions would choose the rows on which a filter that can fail is tried.
    let may_unseal = view.sealed
        && !keeps_seal
        && !failure::any_filter(&view.plan, &failure::can_fail)
        && !filter.as_ref().is_some_and(|filter| printer.reads.computes(filter));
    Ok(Arc::new(ViewSql {
        columns,
        from: select.from,
        filter,
        joining_filter,
        salted: printer.salted,
        is_unchanged: printer.reads.are_unchanged().filter(|_| may_unseal),
        joins: view.dataset.table.plain_view.as_ref().is_some_and(|plain| plain.joins),
        safe,
        reads: printer.reads,
    }))
}

/// Fails if the plan has something that cannot be printed.
pub(crate) fn check(plan: &LogicalPlan, pads: &Result<Pads>) -> Result<()> {
    Printer::new(pads).plan(plan).map(drop)
}

/// A masked value in its column's own type and collation.
fn restored(value: &str, ViewColumn { physical, .. }: &ViewColumn) -> String {
    let ty = match &physical.spelling {
        Some(spelling) => qualified(&spelling.schema, &spelling.name),
        None => type_name(&physical.ty),
    };
    match &physical.collation {
        Some((schema, name)) => {
            format!("(CAST({value} AS {ty}) COLLATE {})", qualified(schema, name))
        }
        None => format!("CAST({value} AS {ty})"),
    }
}

pub(crate) fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote_identifier(schema), quote_identifier(name))
}

pub(super) fn type_name(ty: &Type) -> String {
    match ty {
        Type::Array(element) => format!("{}[]", type_name(element)),
        Type::Other(other) => qualified(&other.schema, &other.name),
        Type::Numeric(Some(digits)) => {
            format!("pg_catalog.numeric({}, {})", digits.precision, digits.scale)
        }
        _ => format!("pg_catalog.{}", ty.catalog_name()),
    }
}

pub(super) fn refused<T>(what: &str) -> Result<T> {
    Err(SqlError::unsupported(format_args!("{what} in a policy in front of PostgreSQL")))
}

#[derive(Default)]
struct Select {
    outputs: Vec<String>,
    from: String,
    filter: Vec<String>,
}

impl Select {
    fn conditions(&self) -> Option<String> {
        (!self.filter.is_empty()).then(|| self.filter.join(" AND "))
    }
}

pub(super) struct Printer<'a> {
    pub pads: &'a Result<Pads>,
    /// The SQL that stands for each column of the plan, where it is in sight.
    pub columns: HashMap<String, String>,
    aliases: usize,
    joins: bool,
    pub salted: bool,
    /// Whether the session has another style than the default.
    pub restyled: bool,
    reads: EngineReads,
}

impl<'a> Printer<'a> {
    fn new(pads: &'a Result<Pads>) -> Self {
        Self {
            pads,
            columns: HashMap::new(),
            aliases: 0,
            joins: false,
            salted: false,
            restyled: false,
            reads: EngineReads::default(),
        }
    }

    pub(super) fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("\"{PRIVATE_PREFIX}t{}\"", self.aliases)
    }

    fn plan(&mut self, plan: &LogicalPlan) -> Result<Select> {
        let outputs: Vec<String> =
            plan.schema().columns().iter().map(|column| column.flat_name()).collect();
        match plan {
            LogicalPlan::TableScan(scan) => match Scanned::of(scan) {
                Some(Scanned::Table(table)) => self.scan(table, outputs),
                _ => refused("a recursive query"),
            },
            LogicalPlan::EmptyRelation(_) => self.derived("SELECT", outputs),
            LogicalPlan::Values(values) => {
                let rows: Result<Vec<String>> =
                    values.values.iter().map(|row| self.list(row)).collect();
                self.derived(&format!("VALUES ({})", rows?.join("), (")), outputs)
            }
            LogicalPlan::Projection(projection) => {
                let input = self.plan(&projection.input)?;
                let values: Vec<String> =
                    projection.expr.iter().map(|expr| self.output(expr)).collect::<Result<_>>()?;
                self.columns.extend(outputs.iter().cloned().zip(values));
                Ok(Select { outputs, ..input })
            }
            LogicalPlan::Filter(filter) => {
                let mut input = self.plan(&filter.input)?;
                for conjunct in datafusion_expr::utils::split_conjunction(&filter.predicate) {
                    // Under IS TRUE a subquery cannot be turned into a join, which would run after
                    // the scan.
                    let suffix =
                        if !self.joins && build::has_subquery(conjunct) { " IS TRUE" } else { "" };
                    input.filter.push(format!("{}{suffix}", self.expr(conjunct)?));
                }
                Ok(input)
            }
            LogicalPlan::Join(join) => self.join(join, outputs),
            LogicalPlan::Aggregate(aggregate) => {
                let input = self.plan(&aggregate.input)?;
                let values = self
                    .list(&[aggregate.group_expr.clone(), aggregate.aggr_expr.clone()].concat())?;
                let keys: Vec<String> =
                    (1..=aggregate.group_expr.len()).map(|n| n.to_string()).collect();
                let group_by = if keys.is_empty() {
                    String::new()
                } else {
                    format!(" GROUP BY {}", keys.join(", "))
                };
                self.derived(&(assembled(&values, &input) + &group_by), outputs)
            }
            LogicalPlan::Union(union) => {
                let parts: Result<Vec<String>> =
                    union.inputs.iter().map(|input| self.query(input)).collect();
                self.derived(&format!("({})", parts?.join(") UNION ALL (")), outputs)
            }
            LogicalPlan::Sort(sort) => self.plan(&sort.input),
            LogicalPlan::Limit(limit) => {
                let mut sql = self.query(&limit.input)?;
                if let LogicalPlan::Sort(sort) = limit.input.as_ref() {
                    sql += &self.order_by(&sort.expr)?;
                }
                for (keyword, count) in [(" LIMIT ", &limit.fetch), (" OFFSET ", &limit.skip)] {
                    if let Some(count) = count {
                        sql = sql + keyword + &self.expr(count)?;
                    }
                }
                self.derived(&sql, outputs)
            }
            _ => refused("a window, a lateral item or a set-returning function"),
        }
    }

    /// A mask names its input several times, so masks on masks would double at each level. A long
    /// input is computed once instead, behind an `OFFSET` that keeps PostgreSQL from copying it
    /// back.
    fn output(&mut self, expr: &Expr) -> Result<String> {
        let mut names: Vec<String> =
            expr.column_refs().iter().map(|column| column.flat_name()).collect();
        names.retain(|name| self.columns.get(name).is_some_and(|sql| sql.len() > WORTH_REPEATING));
        names.sort();
        let is_bare = matches!(expr, Expr::Alias(alias) if alias.expr.try_as_col().is_some());
        if names.is_empty() || is_bare || expr.try_as_col().is_some() {
            return self.expr(expr);
        }
        let inputs: Vec<String> =
            names.iter().filter_map(|name| self.columns.get(name).cloned()).collect();
        let bound =
            self.derived(&format!("SELECT {} OFFSET 0", inputs.join(", ")), names.clone())?;
        let sql = format!("(SELECT {} FROM {})", self.expr(expr)?, bound.from);
        self.columns.extend(names.into_iter().zip(inputs));
        if sql.len() > LONGEST_VALUE {
            refused("so many masks that read each other")
        } else {
            Ok(sql)
        }
    }

    fn scan(&mut self, table: &Table, outputs: Vec<String>) -> Result<Select> {
        let alias = self.alias();
        for (output, column) in outputs.iter().zip(&table.columns) {
            let value = format!("{alias}.{}", quote_identifier(&column.name));
            self.reads.column(table, column, &value);
            let settings = self.default_style(column.is_virtual);
            let value = self.under(&settings, &[], |_| Ok(value))?;
            self.columns.insert(output.clone(), value);
        }
        let from = format!("{} AS {alias}", qualified(&table.schema, &table.name));
        self.reads.table(table, &from);
        Ok(Select { outputs, from, filter: Vec::new() })
    }

    fn join(&mut self, join: &datafusion_expr::Join, outputs: Vec<String>) -> Result<Select> {
        let keyword = match join.join_type {
            JoinType::Inner => "JOIN",
            JoinType::Left => "LEFT JOIN",
            JoinType::Right => "RIGHT JOIN",
            JoinType::Full => "FULL JOIN",
            _ => return refused("INTERSECT or EXCEPT"),
        };
        let mut side = |plan: &LogicalPlan| {
            let outputs = plan.schema().columns().iter().map(|column| column.flat_name()).collect();
            let sql = self.query(plan)?;
            self.derived(&sql, outputs)
        };
        let (left, right) = (side(&join.left)?, side(&join.right)?);
        let condition = join.filter.as_ref().map_or(Ok("true".to_owned()), |on| self.expr(on))?;
        Ok(Select {
            outputs,
            from: format!("{} {keyword} {} ON {condition}", left.from, right.from),
            filter: Vec::new(),
        })
    }

    /// Closes `sql` into an item of `FROM`.
    fn derived(&mut self, sql: &str, outputs: Vec<String>) -> Result<Select> {
        let alias = self.alias();
        let names: Vec<String> = (1..=outputs.len()).map(|n| format!("c{n}")).collect();
        self.columns.extend(
            outputs.iter().cloned().zip(names.iter().map(|name| format!("{alias}.{name}"))),
        );
        let names =
            if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) };
        Ok(Select { outputs, from: format!("({sql}) AS {alias}{names}"), filter: Vec::new() })
    }

    pub(super) fn query(&mut self, plan: &LogicalPlan) -> Result<String> {
        let select = self.plan(plan)?;
        let values: Option<Vec<&str>> =
            select.outputs.iter().map(|name| self.columns.get(name).map(String::as_str)).collect();
        let values =
            values.ok_or_else(|| SqlError::internal("a query's column was not printed"))?;
        Ok(assembled(&values.join(", "), &select))
    }
}

/// Turns a `timestamptz` into UTC's `timestamp`, or back.
pub(super) fn utc(value: &str) -> String {
    format!("pg_catalog.timezone('UTC', {value})")
}

fn assembled(values: &str, select: &Select) -> String {
    let filter = select.conditions().map(|filter| format!(" WHERE {filter}")).unwrap_or_default();
    format!("SELECT {values} FROM {}{filter}", select.from)
}
