//! The governed view of one dataset for one principal: scan, filter, then a projection with masks.
//! This plan is the only statement of the policy; every engine is given it in its own form.

use std::sync::Arc;

use datafusion_expr::{Expr, LogicalPlan};
use pactgate_contract::odcs::MaskChoice;
use pactgate_contract::principal::Principal;
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::{Relation, Typed};
use pactgate_planner::build;
use pactgate_planner::failure::{self, can_fail};
use pactgate_sql::error::Result;
use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::syntax::{mentions, truncate_name};
use pactgate_sql::value::Value;

use super::Scanned;
use super::decision::{ColumnId, Decision, Exposure};
use super::expression::{Expressions, raw};
use super::measures::Measure;
use crate::policy::dataset::unavailable;
use crate::policy::rule::{Rule, Treatment};
use crate::policy::{Dataset, Policy};

#[derive(Debug)]
pub(crate) struct View {
    pub dataset: Arc<Dataset>,
    pub plan: LogicalPlan,
    pub columns: Vec<ViewColumn>,
    pub measures: Vec<Measure>,
    pub grants: Vec<String>,
    pub restrictions: Vec<String>,
    /// Whether it may hide rows.
    pub filtered: bool,
    /// Whether an author's expression in it could raise an error, whose text would show raw values.
    pub can_fail: bool,
    /// Whether no condition may reach its scan. One would choose the rows on which a filter that
    /// can fail is tried, or would run the expressions of an engine's view ahead of the filter.
    pub sealed: bool,
}

#[derive(Debug)]
pub(crate) struct ViewColumn {
    pub name: String,
    pub physical: TableColumn,
    /// Whether every cell is the stored value.
    pub clear: bool,
    /// As the audit and clients are told. A dimension is no clearer than what it reads.
    pub exposure: Exposure,
    pub deprecated: bool,
    /// For a dimension, the columns of this view that it reads.
    pub inputs: Option<Vec<usize>>,
}

/// A grant that applies, with its condition on rows if it has one.
type Grant<'a> = (&'a Rule, Option<Expr>);

impl View {
    /// `None` where the principal has no grant.
    pub fn compile(
        policy: &Policy,
        dataset: &Arc<Dataset>,
        principal: &Principal,
    ) -> Result<Option<Self>> {
        pactgate_sql::stop::unstoppable(|| Self::of(policy, dataset, principal))
    }

    fn of<'a>(
        policy: &'a Policy,
        dataset: &'a Arc<Dataset>,
        principal: &'a Principal,
    ) -> Result<Option<Self>> {
        let expressions = Expressions::new(policy, dataset, Some(principal));
        let Some(decision) = Decision::of(&expressions, principal)? else { return Ok(None) };
        let Decision { grants, restrictions, .. } = &decision;
        // The reason would quote the policy, so it is left to `check`.
        let plan = Planner { expressions: &expressions, decision: &decision }
            .plan()
            .map_err(|_| unavailable(&dataset.name, "its policy cannot be applied"))?;
        let (mut columns, mut measures) = (Vec::new(), Vec::new());
        let stored = dataset.columns.iter().zip(&dataset.object.properties).enumerate();
        let stored =
            stored.map(|(place, (column, property))| (place, property, column.physical.clone()));
        let computed =
            dataset.computed().map(|(place, it, ty)| (place, it, TableColumn::new("", ty.clone())));
        for (place, property, physical) in
            stored.chain(computed).filter(|(place, ..)| decision.has(*place))
        {
            let name = truncate_name(&property.name.value).to_owned();
            if property.is_measure() {
                measures.push(Measure { place, name, masks: measure_masks(&decision, place) });
                continue;
            }
            let inputs: Option<Vec<usize>> = property.formula.as_ref().map(|formula| {
                let index = |(_, name): (_, String)| {
                    columns.iter().position(|it: &ViewColumn| it.name == name)
                };
                mentions(&formula.sql.value).into_iter().filter_map(index).collect()
            });
            let own = decision.exposure(place);
            let read = inputs.iter().flatten().filter_map(|input| columns.get(*input));
            let exposure = read.map(|input| input.exposure).fold(own, Exposure::max);
            let (clear, deprecated) =
                (own == Exposure::Clear && inputs.is_none(), property.deprecated);
            columns.push(ViewColumn { name, physical, clear, exposure, deprecated, inputs });
        }

        let names = |rules: &[&Rule]| rules.iter().map(|rule| rule.written.name.clone()).collect();
        let filtered = decision.filters();
        let is_virtual =
            |place: usize| dataset.columns.get(place).is_some_and(|it| it.physical.is_virtual);
        let mut conditions =
            grants.iter().chain(restrictions).filter_map(|rule| rule.written.rows.as_ref());
        let filters_by_virtual = conditions
            .any(|rows| dataset.object.mentioned(&rows.value).into_iter().any(is_virtual));
        let has_virtual =
            |other: &Arc<Dataset>| other.columns.iter().any(|it| it.physical.is_virtual);
        let read = expressions.read_datasets.take();
        let filters_by_virtual = filters_by_virtual
            || read
                .iter()
                .filter_map(|other| policy.dataset(&other.schema, &other.name))
                .any(has_virtual);
        let computes = filters_by_virtual
            || dataset.table.is_view
            || (0..dataset.columns.len()).any(is_virtual);
        Ok(Some(Self {
            dataset: Arc::clone(dataset),
            columns,
            measures,
            grants: names(grants),
            restrictions: names(restrictions),
            filtered,
            can_fail: computes || failure::could_raise(&plan),
            sealed: filtered && dataset.table.is_view
                || filters_by_virtual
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

/// A measure sums rows that several grants admit, so grants that disagree on it make it NULL.
fn measure_masks(decision: &Decision<'_>, place: ColumnId) -> Vec<MaskChoice> {
    let Decision { grants, restrictions, .. } = decision;
    let mask = |rule: &&Rule| {
        if let Treatment::Masked(it) = rule.treatment(place) {
            Some(it.value.clone())
        } else {
            None
        }
    };
    let unanimous = grants
        .first()
        .and_then(mask)
        .filter(|first| grants.iter().all(|it| mask(it).as_ref() == Some(first)));
    let granted = (!decision.grants_leave_clear(place))
        .then(|| unanimous.unwrap_or(MaskChoice::Named(Mask::ReplaceWithNull)));
    granted.into_iter().chain(restrictions.iter().filter_map(mask)).collect()
}

struct Planner<'a> {
    expressions: &'a Expressions<'a>,
    decision: &'a Decision<'a>,
}

impl Planner<'_> {
    fn plan(&self) -> Result<LogicalPlan> {
        let Decision { grants: rules, restrictions, .. } = self.decision;
        let Relation { plan, columns: raw } =
            raw(self.expressions.dataset, &self.expressions.names)?;
        let rows = |rule: &Rule| {
            rule.written.rows.as_ref().map(|text| self.expressions.rows(&text.value, &raw))
        };
        let mut grants: Vec<Grant<'_>> =
            rules.iter().map(|rule| Ok((*rule, rows(rule).transpose()?))).collect::<Result<_>>()?;
        let admitted: Option<Vec<Expr>> = grants.iter().map(|(_, rows)| rows.clone()).collect();
        let conditions = admitted
            .map(|any| Ok(build::any_of(any)))
            .into_iter()
            .chain(restrictions.iter().filter_map(|rule| rows(rule)));
        let mut plan = build::filter(plan, safest_first(conditions.collect::<Result<_>>()?))?;

        let mut row = self.each_column(&raw, |index, column| {
            match self.decision.grants_leave_clear(index) {
                true => Ok(column.value.expr.clone()),
                false => self.cell(&grants, index, column, &raw),
            }
        })?;
        let dataset = self.expressions.dataset;
        let dimensions = || {
            dataset
                .computed()
                .filter(|(place, it, _)| !it.is_measure() && self.decision.has(*place))
        };
        for rule in restrictions.iter().filter(|rule| !rule.written.masks.is_empty()) {
            let mut exprs = Vec::new();
            // A masked dimension has yet to ask which grants admit the row.
            if dimensions().any(|(place, ..)| !self.decision.grants_leave_clear(place)) {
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
            row = self.each_column(&row, |index, column| match rule.treatment(index) {
                Treatment::Masked(mask) => self.expressions.masked(&mask.value, column, &row),
                Treatment::Clear | Treatment::Hidden => Ok(column.value.expr.clone()),
            })?;
        }
        for (place, property, _) in dimensions() {
            let sql = property.formula.as_ref().map_or("", |it| &it.sql.value);
            let name = truncate_name(&property.name.value).to_owned();
            let mut column = Column { name, value: self.expressions.dimension(sql, &row)? };
            let with =
                |column: &Column<Typed>| [row.as_slice(), std::slice::from_ref(column)].concat();
            if !self.decision.grants_leave_clear(place) {
                column.value.expr = self.cell(&grants, place, &column, &with(&column))?;
            }
            for rule in restrictions {
                if let Treatment::Masked(mask) = rule.treatment(place) {
                    column.value.expr =
                        self.expressions.masked(&mask.value, &column, &with(&column))?;
                }
            }
            row.push(column);
        }
        let outputs = row
            .into_iter()
            .enumerate()
            .filter(|(index, _)| *index >= raw.len() || self.decision.has(*index));
        build::project(
            plan,
            outputs.map(|(_, column)| column.value.expr.alias(column.name)).collect(),
        )
    }

    /// A new value for each column. An absent one is NULL, so that no later mask can read it.
    fn each_column(
        &self,
        row: &[Column<Typed>],
        value: impl Fn(usize, &Column<Typed>) -> Result<Expr>,
    ) -> Result<Vec<Column<Typed>>> {
        let column = |(index, column): (usize, &Column<Typed>)| {
            let ty = column.value.ty();
            let expr = if self.decision.has(index) {
                value(index, column)?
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
        index: usize,
        column: &Column<Typed>,
        raw: &[Column<Typed>],
    ) -> Result<Expr> {
        let clear = grants.iter().filter(|(rule, _)| *rule.treatment(index) == Treatment::Clear);
        let clear: Vec<Expr> = clear.filter_map(|(_, rows)| rows.clone()).collect();
        let mut arms = Vec::new();
        if !clear.is_empty() {
            arms.push((build::any_of(clear), column.value.expr.clone()));
        }
        for (rule, rows) in grants {
            let treatment @ Treatment::Masked(mask) = rule.treatment(index) else { continue };
            let masked = self.expressions.masked(&mask.value, column, raw)?;
            let unanimous = grants.iter().all(|(other, _)| other.treatment(index) == treatment);
            match rows {
                Some(rows) if !unanimous => arms.push((rows.clone(), masked)),
                _ if arms.is_empty() => return Ok(masked),
                _ => return Ok(build::case(arms, Some(masked))),
            }
        }
        Ok(build::case(arms, None))
    }
}

/// A condition that can fail is tried only on the rows that the others admit.
fn safest_first(conditions: Vec<Expr>) -> Vec<Expr> {
    let conjuncts =
        conditions.into_iter().flat_map(datafusion_expr::utils::split_conjunction_owned);
    let (risky, mut safe): (Vec<Expr>, Vec<Expr>) = conjuncts.partition(can_fail);
    if safe.is_empty() || risky.is_empty() {
        safe.extend(risky);
    } else {
        safe.push(build::case(vec![(build::all_of(safe.clone()), build::all_of(risky))], None));
    }
    safe
}
