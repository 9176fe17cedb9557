//! The governed view of one dataset for one principal: scan, filter, then a projection with masks.
//! This plan is the only statement of the policy; every engine is given it in its own form.

use std::sync::Arc;

use datafusion_expr::{Expr, LogicalPlan};
use pactgate_contract::company::Family;
use pactgate_contract::odcs::{self, MaskChoice};
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::Typed;
use pactgate_planner::build;
use pactgate_planner::failure::{self, can_fail};
use pactgate_sql::error::Result;
use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::syntax::{mentions, truncate_name};
use pactgate_sql::value::Value;

use super::decision::{Decision, Exposure};
use super::expression::Expressions;
use super::measures::Measure;
use super::rows::{Admitted, Grant, admitted};
use super::{Scanned, Viewer};
use crate::policy::dataset::unavailable;
use crate::policy::rule::{Rule, Treatment};
use crate::policy::{ColumnId, Dataset, Policy};

#[derive(Debug)]
pub(crate) struct View {
    pub dataset: Arc<Dataset>,
    pub plan: LogicalPlan,
    pub columns: Vec<ViewColumn>,
    pub measures: Vec<Measure>,
    pub grants: Vec<Arc<odcs::Rule>>,
    pub restrictions: Vec<Arc<odcs::Rule>>,
    /// Whether it may hide rows.
    pub filtered: bool,
    /// Whether an author's expression in it could raise an error, whose text would show raw values.
    pub can_fail: bool,
    /// Whether no condition may reach its scan. One would choose the rows on which a filter that
    /// can fail is tried, or would run the expressions of an engine's view ahead of the filter.
    /// The SQL for PostgreSQL lifts this where the engine's views are plain.
    pub sealed: bool,
}

#[derive(Debug)]
pub(crate) struct ViewColumn {
    pub name: String,
    pub physical: TableColumn,
    /// Whether every cell is the stored value.
    pub clear: bool,
    /// The exposure that the audit and clients are told. A dimension is no clearer than what it
    /// reads.
    pub exposure: Exposure,
    pub deprecated: bool,
    /// For a dimension, the columns of this view that it reads.
    pub inputs: Option<Vec<usize>>,
}

impl View {
    /// `None` where the principal has no grant.
    pub fn compile(
        policy: &Policy,
        dataset: &Arc<Dataset>,
        viewer: Viewer<'_>,
    ) -> Result<Option<Self>> {
        pactgate_sql::stop::unstoppable(|| Self::of(policy, dataset, viewer))
    }

    fn of<'a>(
        policy: &'a Policy,
        dataset: &'a Arc<Dataset>,
        viewer: Viewer<'a>,
    ) -> Result<Option<Self>> {
        let expressions = Expressions::new(policy, dataset, Some(viewer));
        let Some(decision) = Decision::of(&expressions)? else { return Ok(None) };
        let Decision { grants, restrictions, .. } = &decision;
        // The reason would quote the policy, so it is left to `check`.
        let plan = Planner { expressions: &expressions, decision: &decision }
            .plan()
            .map_err(|_| unavailable(&dataset.name, "its policy cannot be applied"))?;
        let mut columns = Vec::new();
        let mut measures = Vec::new();
        let stored = dataset.columns.iter().zip(&dataset.object.properties).enumerate();
        let stored = stored
            .map(|(column_id, (column, property))| (column_id, property, column.physical.clone()));
        let computed = dataset.computed().map(|(column_id, property, ty)| {
            (column_id, property, TableColumn::new("", ty.clone()))
        });
        for (column_id, property, physical) in
            stored.chain(computed).filter(|(column_id, ..)| decision.has(*column_id))
        {
            let name = truncate_name(&property.name.value).to_owned();
            if property.is_measure() {
                let family = Family::of(&physical.ty);
                let masks = measure_masks(&decision, column_id);
                let masks = masks.iter().map(|mask| policy.mask_for(mask, family).cloned());
                measures.push(Measure { column_id, name, masks: masks.collect::<Result<_>>()? });
                continue;
            }
            let inputs: Option<Vec<usize>> = property.formula.as_ref().map(|formula| {
                let index = |(_, name): (_, String)| {
                    columns.iter().position(|column: &ViewColumn| column.name == name)
                };
                mentions(&formula.sql.value).into_iter().filter_map(index).collect()
            });
            let own = decision.exposure(column_id);
            let read = inputs.iter().flatten().filter_map(|input| columns.get(*input));
            let exposure = read.map(|input| input.exposure).fold(own, Exposure::max);
            let clear = own == Exposure::Clear && inputs.is_none();
            let deprecated = property.deprecated;
            columns.push(ViewColumn { name, physical, clear, exposure, deprecated, inputs });
        }

        let written =
            |rules: &[&Rule]| rules.iter().map(|rule| Arc::clone(&rule.written)).collect();
        let filtered = decision.filters();
        let filters_by_computed = expressions.filters_by_computed(&decision);
        let computes = filters_by_computed
            || dataset.table.is_view
            || dataset.columns.iter().any(|column| column.physical.is_virtual);
        Ok(Some(Self {
            dataset: Arc::clone(dataset),
            columns,
            measures,
            grants: written(grants),
            restrictions: written(restrictions),
            filtered,
            can_fail: computes || failure::could_raise(&plan),
            sealed: filtered && dataset.table.is_view
                || filters_by_computed
                || failure::any_filter(&plan, &can_fail),
            plan,
        }))
    }

    /// Whether it shows exactly what `other` shows, though each was compiled from its own policy.
    pub fn is_like(&self, other: &Self) -> bool {
        let tables = [self, other].map(|view| Scanned::stored_in(&view.plan));
        self.plan == other.plan && matches!(tables, [Ok(own), Ok(others)] if own == others)
    }

    pub fn is_deprecated(&self) -> bool {
        self.dataset.contract.is_deprecated() || self.dataset.object.deprecated
    }
}

/// The masks on a measure, in order. It sums rows that several grants admit, so grants that
/// disagree on it make it NULL.
fn measure_masks(decision: &Decision<'_>, column_id: ColumnId) -> Vec<MaskChoice> {
    let Decision { grants, restrictions, .. } = decision;
    let mask = |rule: &&Rule| match rule.treatment(column_id) {
        Treatment::Masked(mask) => Some(mask.value.clone()),
        Treatment::Clear | Treatment::Hidden => None,
    };
    let unanimous = grants
        .first()
        .and_then(mask)
        .filter(|first| grants.iter().all(|grant| mask(grant).as_ref() == Some(first)));
    let granted = (!decision.grants_leave_clear(column_id))
        .then(|| unanimous.unwrap_or(MaskChoice::Named(Mask::ReplaceWithNull)));
    granted.into_iter().chain(restrictions.iter().filter_map(mask)).collect()
}

struct Planner<'a, 'b> {
    expressions: &'b Expressions<'a>,
    decision: &'b Decision<'a>,
}

impl Planner<'_, '_> {
    fn plan(&self) -> Result<LogicalPlan> {
        let restrictions = &self.decision.restrictions;
        let Admitted { mut plan, raw, mut grants, .. } =
            admitted(self.expressions, self.decision, &[])?;
        let mut row = self.each_column(&raw, |column_id, column| {
            match self.decision.grants_leave_clear(column_id) {
                true => Ok(column.value.expr.clone()),
                false => self.cell(&grants, column_id, column, &raw),
            }
        })?;
        let dataset = self.expressions.dataset;
        let dimensions = || {
            dataset.computed().filter(|(column_id, property, _)| {
                !property.is_measure() && self.decision.has(*column_id)
            })
        };
        for rule in restrictions.iter().filter(|rule| rule.masks().next().is_some()) {
            let mut exprs = Vec::new();
            // A masked dimension has yet to ask which grants admit the row.
            if dimensions().any(|(column_id, ..)| !self.decision.grants_leave_clear(column_id)) {
                for admits in grants.iter_mut().filter_map(|(_, rows)| rows.as_mut()) {
                    let fresh = self.expressions.names.fresh("admits");
                    exprs.push(std::mem::replace(admits, build::column(&fresh)).alias(fresh));
                }
            }
            for Column { name, value } in &mut row {
                let fresh = self.expressions.names.fresh(name);
                exprs.push(std::mem::replace(&mut value.expr, build::column(&fresh)).alias(fresh));
            }
            plan = build::project(plan, exprs)?;
            row = self.each_column(&row, |column_id, column| match rule.treatment(column_id) {
                Treatment::Masked(mask) => self.expressions.masked(&mask.value, column, &row),
                Treatment::Clear | Treatment::Hidden => Ok(column.value.expr.clone()),
            })?;
        }
        for (column_id, property, _) in dimensions() {
            let sql = property.formula.as_ref().map_or("", |formula| &formula.sql.value);
            let name = truncate_name(&property.name.value).to_owned();
            let mut column = Column { name, value: self.expressions.dimension(sql, &row)? };
            let with =
                |column: &Column<Typed>| [row.as_slice(), std::slice::from_ref(column)].concat();
            if !self.decision.grants_leave_clear(column_id) {
                column.value.expr = self.cell(&grants, column_id, &column, &with(&column))?;
            }
            for rule in restrictions {
                if let Treatment::Masked(mask) = rule.treatment(column_id) {
                    column.value.expr =
                        self.expressions.masked(&mask.value, &column, &with(&column))?;
                }
            }
            row.push(column);
        }
        let outputs = row
            .into_iter()
            .enumerate()
            .filter(|(column_id, _)| *column_id >= raw.len() || self.decision.has(*column_id));
        build::project(
            plan,
            outputs.map(|(_, column)| column.value.expr.alias(column.name)).collect(),
        )
    }

    /// A new value for each column. An absent one is NULL, so that no later mask can read it.
    fn each_column(
        &self,
        row: &[Column<Typed>],
        value: impl Fn(ColumnId, &Column<Typed>) -> Result<Expr>,
    ) -> Result<Vec<Column<Typed>>> {
        let column = |(column_id, column): (ColumnId, &Column<Typed>)| {
            let ty = column.value.ty();
            let expr = if self.decision.has(column_id) {
                value(column_id, column)?
            } else {
                Typed::constant(&Value::Null, ty)?.expr
            };
            Ok(Column { name: column.name.clone(), value: Typed::new(expr, ty.clone()) })
        };
        row.iter().enumerate().map(column).collect()
    }

    /// Clear if a grant that admits the row leaves it clear; else the first such grant's mask; else
    /// NULL.
    fn cell(
        &self,
        grants: &[Grant<'_>],
        column_id: ColumnId,
        column: &Column<Typed>,
        raw: &[Column<Typed>],
    ) -> Result<Expr> {
        let clear =
            grants.iter().filter(|(rule, _)| *rule.treatment(column_id) == Treatment::Clear);
        let clear: Vec<Expr> = clear.filter_map(|(_, rows)| rows.clone()).collect();
        let mut arms = Vec::new();
        if !clear.is_empty() {
            arms.push((build::any_of(clear), column.value.expr.clone()));
        }
        for (rule, rows) in grants {
            let treatment @ Treatment::Masked(mask) = rule.treatment(column_id) else { continue };
            let masked = self.expressions.masked(&mask.value, column, raw)?;
            let unanimous = grants.iter().all(|(other, _)| other.treatment(column_id) == treatment);
            match rows {
                Some(rows) if !unanimous => arms.push((rows.clone(), masked)),
                _ if arms.is_empty() => return Ok(masked),
                _ => return Ok(build::case(arms, Some(masked))),
            }
        }
        Ok(build::case(arms, None))
    }
}
