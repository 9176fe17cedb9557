//! `VALUES`, `UNION`, `INTERSECT` and `EXCEPT`.

use datafusion_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, SetOperator};
use pactgate_sql::syntax::scope::{Column, check_width};
use pactgate_sql::value::Type;

use super::keys::keys_of;
use super::{Binder, Relation, Typed};
use crate::build;

/// Rows, and what they are told apart by.
type Keyed = (LogicalPlan, Vec<Expr>);

impl Binder<'_> {
    /// Brings each column of `rows` to one type.
    fn aligned(
        &mut self,
        rows: Vec<Vec<Typed>>,
        construct: &str,
    ) -> Result<(Vec<Vec<Expr>>, Vec<Type>)> {
        let width = rows.first().map_or(0, Vec::len);
        check_width(width)?;
        if rows.iter().any(|row| row.len() != width) {
            let message = format!("each {construct} part must have the same number of columns");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut aligned = vec![Vec::new(); rows.len()];
        let mut types = Vec::new();
        let mut rows: Vec<_> = rows.into_iter().map(Vec::into_iter).collect();
        for _ in 0..width {
            let (exprs, ty) =
                self.unify(rows.iter_mut().filter_map(Iterator::next).collect(), construct)?;
            aligned.iter_mut().zip(exprs).for_each(|(row, expr)| row.push(expr));
            types.push(ty);
        }
        Ok((aligned, types))
    }

    pub(super) fn values(&mut self, rows: &[Vec<ast::Expr>]) -> Result<Relation> {
        let (rows, _) =
            self.within(Vec::new(), |binder| rows.iter().map(|row| binder.exprs(row)).collect())?;
        let (rows, types) = self.aligned(rows, "VALUES")?;
        let columns: Vec<Column<Typed>> = (1..)
            .zip(types)
            .map(|(n, ty)| (format!("column{n}"), ty))
            .map(|(name, ty)| Column { value: Typed::new(build::column(&name), ty), name })
            .collect();
        let plan = if rows.iter().flatten().all(|expr| matches!(expr, Expr::Literal(..))) {
            LogicalPlanBuilder::values(rows)?.build()?
        } else {
            self.names.spend_nodes(rows.len())?;
            let named = |row: Vec<Expr>| {
                row.into_iter()
                    .zip(&columns)
                    .map(|(expr, column)| expr.alias(&column.name))
                    .collect()
            };
            let plans = rows.into_iter().map(|row| build::project(build::one_row(), named(row)));
            build::union(plans.collect::<Result<_>>()?)?
        };
        self.renamed(Relation { plan, columns })
    }

    pub(super) fn set(
        &mut self,
        operator: SetOperator,
        all: bool,
        operands: &[ast::Query],
    ) -> Result<Relation> {
        self.names.spend_nodes(operands.len())?;
        let operands =
            operands.iter().map(|operand| self.operand(operand)).collect::<Result<_>>()?;
        self.combined(operator, all, operands)
    }

    pub(super) fn combined(
        &mut self,
        operator: SetOperator,
        all: bool,
        operands: Vec<Relation>,
    ) -> Result<Relation> {
        let labels: Vec<String> = operands
            .iter()
            .take(1)
            .flat_map(|first| &first.columns)
            .map(|column| column.name.clone())
            .collect();
        let (plans, rows): (Vec<LogicalPlan>, Vec<Vec<Typed>>) = operands
            .into_iter()
            .map(|operand| {
                (operand.plan, operand.columns.into_iter().map(|column| column.value).collect())
            })
            .unzip();
        let (rows, types) = self.aligned(rows, operator.keyword())?;
        let stacked = operator == SetOperator::Union;
        let mut relations = Vec::new();
        for (plan, row) in plans.into_iter().zip(rows) {
            let mut columns = Vec::new();
            for ((name, expr), ty) in labels.iter().zip(row).zip(&types) {
                let value = Typed::new(expr, ty.clone());
                let value = if stacked && all { value } else { self.groupable(value)? };
                columns.push(Column { name: name.clone(), value });
            }
            relations.push(self.renamed(Relation { plan, columns })?);
        }
        let columns = relations.first().map(|first| first.columns.clone()).unwrap_or_default();
        let keys = |relation: &Relation| keys_of(relation.columns.iter().map(|own| &own.value));
        if stacked && all {
            let plans = relations.into_iter().map(|relation| relation.plan);
            return Ok(Relation { plan: build::union(plans.collect())?, columns });
        }
        let mut operands = Vec::new();
        for relation in relations {
            let its_keys = keys(&relation)?;
            operands.push((relation.plan, its_keys));
        }
        let first_keys = operands.first().map(|(_, keys)| keys.clone()).unwrap_or_default();
        let mut operands = operands.into_iter();
        let plan = if stacked {
            build::union(operands.map(|(plan, _)| plan).collect())?
        } else {
            let kind = if operator == SetOperator::Intersect {
                JoinType::LeftSemi
            } else {
                JoinType::LeftAnti
            };
            let first = operands.next().map_or_else(build::one_row, |(plan, _)| plan);
            operands.try_fold(first, |left, right| {
                self.matched((left, first_keys.clone()), right, kind, all)
            })?
        };
        Ok(Relation {
            plan: if all { plan } else { self.deduplicated(plan, first_keys)? },
            columns,
        })
    }

    /// With `ALL`, the n-th copy of a row is matched with the n-th copy on the other side.
    fn matched(&self, left: Keyed, right: Keyed, kind: JoinType, all: bool) -> Result<LogicalPlan> {
        let kept = build::columns_of(&left.0);
        let counted = |(mut plan, mut keys): Keyed| -> Result<Keyed> {
            if all {
                let copy = self.names.fresh("copy");
                plan = build::numbered(plan, keys.clone(), Vec::new(), &copy)?;
                keys.push(build::column(&copy));
            }
            Ok((plan, keys))
        };
        let (left, left_keys) = counted(left)?;
        let (right, right_keys) = counted(right)?;
        let keys = left_keys.into_iter().zip(right_keys).collect();
        build::project(build::join_on(left, right, kind, keys, None)?, kept)
    }
}
