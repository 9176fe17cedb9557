//! `GROUP BY`. Several grouping sets become a union of one aggregation each.

use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, ExprKind, Grouping};
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::Type;

use super::fold::fold;
use super::keys::key_apart;
use super::select::{Clause, Computed};
use super::{Binder, Typed};
use crate::build;

const MAX_SETS: usize = 4096;

type Sets = Vec<Vec<usize>>;

#[derive(Default)]
pub(super) struct Groups {
    keys: Vec<Key>,
    sets: Sets,
    /// The columns of each table whose primary key is in every set.
    covered: Vec<Expr>,
    /// Those of them that the query reads, and that are no keys.
    dependent: Vec<Expr>,
}

/// The columns of a table, and those among them that are its primary key.
pub(super) struct KeyedTable {
    pub key: Vec<Expr>,
    pub columns: Vec<Expr>,
}

struct Key {
    /// As the query writes it, over the rows that are grouped.
    written: Typed,
    /// The column that holds it after grouping.
    name: String,
}

fn too_many() -> SqlError {
    let message = format!("too many grouping sets present (maximum {MAX_SETS})");
    SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message)
}

fn product(left: &Sets, right: &Sets) -> Result<Sets> {
    if left.len() * right.len() > MAX_SETS {
        return Err(too_many());
    }
    Ok(left
        .iter()
        .flat_map(|one| right.iter().map(move |other| [one.as_slice(), other].concat()))
        .collect())
}

impl Groups {
    pub fn written(&self) -> Vec<Expr> {
        self.keys.iter().map(|key| key.written.expr.clone()).collect()
    }

    /// `expr` over the grouped rows. It may read the `input` only through a key or an aggregate, or
    /// where a primary key settles the value.
    pub fn applied(&mut self, expr: Expr, input: &LogicalPlan) -> Result<Expr> {
        let Self { keys, covered, dependent, .. } = self;
        let named: Vec<_> = keys.iter().map(|key| (&key.written, key.name.as_str())).collect();
        let expr = super::row_tests::over_keys(expr, &named)?;
        let mut ungrouped = |column: &datafusion_common::Column| {
            let read = Expr::Column(column.clone());
            if !input.schema().has_column(column)
                || keys.iter().any(|key| key.name == column.name)
                || dependent.contains(&read)
            {
                return Ok(());
            }
            if covered.contains(&read) {
                dependent.push(read);
                return Ok(());
            }
            let name = column.name.rsplit_once('#').map_or("", |(name, _)| name);
            let message = format!(
                "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate \
                 function"
            );
            Err(SqlError::new(SqlState::GROUPING_ERROR, message))
        };
        build::replace(expr, |node| {
            let reads_rows = |key: &&Key| !matches!(key.written.expr, Expr::Literal(..));
            if let Some(key) = keys.iter().filter(reads_rows).find(|key| key.written.expr == *node)
            {
                return Ok(Some(build::column(&key.name)));
            }
            let outer =
                build::subquery_of(node).map(|subquery| subquery.outer_ref_columns.as_slice());
            for read in outer.unwrap_or_default().iter().chain([node]) {
                if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = read {
                    ungrouped(column)?;
                }
            }
            Ok(None)
        })
    }

    /// A select item that is a constant key, which is NULL in the sets that leave it out.
    pub fn constant_key(&self, item: &Typed) -> Option<Typed> {
        let key = self.keys.iter().find(|key| key.written == *item && self.sets.len() > 1)?;
        Some(Typed::new(build::column(&key.name), item.ty().clone()))
    }
}

impl Binder<'_> {
    pub(super) fn groups(
        &mut self,
        select: &ast::Select,
        outputs: &[Column<Typed>],
    ) -> Result<Groups> {
        let mut groups = Groups { sets: vec![Vec::new()], ..Groups::default() };
        for item in &select.group_by {
            let sets = self.sets(item, outputs, &mut groups.keys)?;
            groups.sets = product(&groups.sets, &sets)?;
        }
        for set in &mut groups.sets {
            set.sort_unstable();
            set.dedup();
        }
        if select.group_distinct {
            groups.sets.sort();
            groups.sets.dedup();
        }
        let is_in_every_set = |column: &Expr| {
            let index = groups.keys.iter().position(|key| key.written.expr == *column);
            index.is_some_and(|index| groups.sets.iter().all(|set| set.contains(&index)))
        };
        let tables = self.block.keyed.iter().filter(|table| table.key.iter().all(is_in_every_set));
        for table in tables {
            groups.covered.extend(table.columns.iter().cloned());
            groups.covered.extend(self.markers_among(&table.columns));
        }
        Ok(groups)
    }

    fn sets(
        &mut self,
        item: &Grouping,
        outputs: &[Column<Typed>],
        keys: &mut Vec<Key>,
    ) -> Result<Sets> {
        let mut units = |exprs: &[ast::Expr]| -> Result<Sets> {
            exprs.iter().map(|expr| self.unit(expr, outputs, keys)).collect()
        };
        match item {
            Grouping::Expr(expr) => units(std::slice::from_ref(expr)),
            Grouping::Rollup(exprs) if exprs.len() >= MAX_SETS => Err(too_many()),
            Grouping::Rollup(exprs) => {
                let units = units(exprs)?;
                Ok((0..=units.len())
                    .rev()
                    .map(|n| units.iter().take(n).flatten().copied().collect())
                    .collect())
            }
            Grouping::Cube(exprs) => {
                let with_or_without = |sets: Sets, unit| product(&sets, &vec![unit, Vec::new()]);
                units(exprs)?.into_iter().try_fold(vec![Vec::new()], with_or_without)
            }
            Grouping::Sets(items) => items.iter().try_fold(Vec::new(), |mut sets, item| {
                sets.extend(self.sets(item, outputs, keys)?);
                if sets.len() > MAX_SETS { Err(too_many()) } else { Ok(sets) }
            }),
        }
    }

    /// The keys of one expression, or of a list of them in parentheses.
    fn unit(
        &mut self,
        expr: &ast::Expr,
        outputs: &[Column<Typed>],
        keys: &mut Vec<Key>,
    ) -> Result<Vec<usize>> {
        if let ExprKind::Row { fields, explicit: false } = &expr.kind {
            let units: Result<Sets> =
                fields.iter().map(|field| self.unit(field, outputs, keys)).collect();
            return Ok(units?.concat());
        }
        // Unlike in ORDER BY, a column of the input wins over an output of the same name.
        let input = match &expr.kind {
            ExprKind::Name(parts) if let [name] = parts.as_slice() => {
                matches!(self.scope.column(name), Ok(Some((0, _))))
            }
            _ => false,
        };
        let output = if input { None } else { self.output_named(expr, outputs, "GROUP BY")? };
        let written = match output {
            Some(output) => output,
            // As an output, so that it may return rows. The caller refuses an aggregate in it.
            None => self.in_clause(Clause::Output, |binder| binder.expr(expr))?,
        };
        let known = keys.iter().position(|key| key.written == written);
        Ok(vec![known.unwrap_or_else(|| {
            // A plain column keeps its name, under which subqueries have referred to it.
            let name = written
                .expr
                .try_as_col()
                .map_or_else(|| self.names.fresh("key"), |column| column.name.clone());
            keys.push(Key { written, name });
            keys.len() - 1
        })])
    }

    /// `GROUPING(...)`
    pub(super) fn grouping(&mut self, arguments: Vec<Typed>) -> Result<Typed> {
        if self.block.clause == Clause::Row || arguments.len() > 31 {
            return Err(SqlError::new(SqlState::GROUPING_ERROR, "GROUPING is not allowed here"));
        }
        if let Some((name, _)) = self.block.groupings.iter().find(|(_, known)| *known == arguments)
        {
            return Ok(Typed::new(build::column(name), Type::Int4));
        }
        let name = self.names.fresh("grouping");
        self.block.groupings.push((name.clone(), arguments));
        Ok(Typed::new(build::column(&name), Type::Int4))
    }

    pub(super) fn grouped(&mut self, input: LogicalPlan, groups: &Groups) -> Result<LogicalPlan> {
        let mut aggregates = std::mem::take(&mut self.block.aggregates);
        if aggregates.is_empty() && groups.sets.iter().any(Vec::is_empty) {
            aggregates.add(
                datafusion_functions_aggregate::count::count(lit(true)),
                "count",
                self.names,
            );
        }
        let mut inputs = Computed::default();
        // For each key, the column that it is grouped by, and the one that then holds its value.
        let mut key_columns = Vec::new();
        for key in &groups.keys {
            let value = self.groupable(key.written.clone())?;
            key_columns.push(match key_apart(&value)? {
                Some(apart) => {
                    let any = fold("any_value", value.ty()).call(vec![self.again(&value)?.expr]);
                    (
                        inputs.add(apart.expr, "key", self.names),
                        aggregates.add(any, "key", self.names),
                    )
                }
                None => {
                    let column = inputs.add(value.expr, "key", self.names);
                    (column.clone(), column)
                }
            });
        }
        let mut dependent = Vec::new();
        for column in &groups.dependent {
            let name = column.schema_name().to_string();
            dependent.push((inputs.add(column.clone(), "key", self.names), name));
        }
        let calls = aggregates.over(&mut inputs, self.names)?;
        let input = build::project(input, inputs.into_exprs())?;
        let mut plans = Vec::new();
        for set in &groups.sets {
            let input =
                if groups.sets.len() > 1 { self.plan_again(&input)? } else { input.clone() };
            let mut by = Vec::new();
            let mut outputs = Vec::new();
            for (index, (key, (column, shown))) in groups.keys.iter().zip(&key_columns).enumerate()
            {
                let kept = set.contains(&index);
                if kept && !by.contains(column) {
                    by.push(column.clone());
                }
                outputs.push(
                    if kept { shown.clone() } else { build::null(key.written.ty())? }
                        .alias(&key.name),
                );
            }
            for (column, name) in &dependent {
                if !by.contains(column) {
                    by.push(column.clone());
                }
                outputs.push(column.clone().alias(name));
            }
            for (name, arguments) in &self.block.groupings {
                outputs.push(lit(grouping_bits(arguments, &groups.keys, set)?).alias(name));
            }
            outputs.extend(calls.iter().map(|call| build::column(&call.schema_name().to_string())));
            plans.push(build::project(build::aggregate(input, by, calls.clone())?, outputs)?);
        }
        build::union(plans)
    }
}

fn grouping_bits(arguments: &[Typed], keys: &[Key], set: &[usize]) -> Result<i32> {
    arguments.iter().try_fold(0, |bits, argument| {
        match keys.iter().position(|key| key.written == *argument) {
            Some(index) => Ok(bits << 1 | i32::from(!set.contains(&index))),
            None => {
                let message = "arguments to GROUPING must be grouping expressions of \
                the associated query level";
                Err(SqlError::new(SqlState::GROUPING_ERROR, message))
            }
        }
    })
}
