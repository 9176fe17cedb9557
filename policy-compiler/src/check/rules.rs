//! Compiles every rule and formula of a dataset for nobody in particular, and asks the dialect
//! whether it could print each.

use std::rc::Rc;
use std::sync::Arc;

use datafusion_common::{ExprSchema, ScalarValue};
use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_contract::company::Family;
use pactgate_contract::document::{Located, Source};
use pactgate_contract::odcs::{Formula, MaskChoice, Origin, Property};
use pactgate_planner::bind::{Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_planner::failure::can_fail;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::memo::{Memo, Outcome, Use};
use super::notes::{Note, Notes, Weight};
use super::slips;
use crate::policy::rule::{Rule, Treatment};
use crate::policy::{ColumnId, Dataset, Dialect, Policy, RuleReads, Support};
use crate::view::expression::{Expressions, raw};

/// `siblings` are the datasets of the same contract. It gives what the rules read.
pub(super) fn dataset<'a>(
    policy: &'a Policy,
    dataset: &'a Dataset,
    siblings: &'a [Arc<Dataset>],
    memo: &mut Memo<'a>,
    notes: &mut Notes<'_>,
) -> RuleReads {
    let is_served = dataset.contract.is_served();
    let mut expressions = Expressions::new(policy, dataset, None);
    expressions.drafts = if is_served { &[] } else { siblings };
    let live = policy.settings.dialect.is_some() && is_served;
    let mut checker =
        Checker { expressions: &expressions, live, memo, notes, reads: RuleReads::default() };
    match raw(dataset, &expressions.names) {
        Ok(rows) => {
            for rule in checked_rules(dataset) {
                checker.rule(rule, &rows);
            }
            checker.formulas(&rows);
        }
        Err(error) => {
            let written = Located { value: "", span: dataset.object.name.span };
            checker.part(&Origin::Contract, written, |part| part.report(error));
        }
    }
    checker.reads
}

/// A dataset's rules, less the company's if it is not served.
pub(super) fn checked_rules(dataset: &Dataset) -> impl Iterator<Item = &Rule> {
    let is_served = dataset.contract.is_served();
    dataset.rules().filter(move |rule| is_served || !rule.is_the_companys())
}

/// Fails if the engine could not be given the plan of a rule.
pub(super) fn check_plan(policy: &Policy, plan: LogicalPlan, names: &Names) -> Result<()> {
    match &policy.settings.dialect {
        Some(Dialect::Postgres(_)) => crate::dialect::postgres::view::check(&plan, &policy.pads),
        Some(Dialect::Lake(lake)) => lake.check(plan, &policy.pads),
        Some(Dialect::Embedded) | None => crate::dialect::embedded::check_rule(plan, names),
    }
}

/// Whether a column's type could be the cause. That can change with no edit of the contract.
fn may_follow_from_types(state: SqlState) -> bool {
    const STATES: [SqlState; 5] = [
        SqlState::FEATURE_NOT_SUPPORTED,
        SqlState::UNDEFINED_FUNCTION,
        SqlState::AMBIGUOUS_FUNCTION,
        SqlState::DATATYPE_MISMATCH,
        SqlState::CANNOT_COERCE,
    ];
    STATES.contains(&state) || state.as_str().starts_with("22")
}

/// No more columns than `expr` reads, so that checking one mask costs the same on any table.
fn input_for(expr: &Expr, raw: &Relation) -> Result<LogicalPlan> {
    if build::has_subquery(expr) {
        return Ok(raw.plan.clone());
    }
    let stand_in = |column: &datafusion_common::Column| {
        let ty = raw.plan.schema().field_from_column(column)?.data_type();
        Ok(lit(ScalarValue::try_from(ty)?).alias(&column.name))
    };
    build::project(
        build::one_row(),
        expr.column_refs().into_iter().map(stand_in).collect::<Result<_>>()?,
    )
}

fn text_of(sql: &Located<String>) -> Located<&str> {
    Located { value: &sql.value, span: sql.span }
}

fn text_of_mask(mask: &Located<MaskChoice>) -> Located<&str> {
    let value = match &mask.value {
        MaskChoice::Sql(text) => text,
        MaskChoice::Named(_) | MaskChoice::ByType(_) | MaskChoice::Fields(_) => "",
    };
    Located { value, span: mask.span }
}

struct Checker<'a, 'b, 'c> {
    expressions: &'b Expressions<'a>,
    /// Whether there is an engine to go by.
    live: bool,
    memo: &'b mut Memo<'a>,
    notes: &'b mut Notes<'c>,
    reads: RuleReads,
}

/// The check of one expression.
struct Part<'a, 'b> {
    expressions: &'b Expressions<'a>,
    live: bool,
    source: &'b Source,
    written: Located<&'b str>,
    /// What a mistake in it weighs.
    weight: Weight,
    outcome: Outcome,
}

impl<'a> Checker<'a, '_, '_> {
    fn rule(&mut self, rule: &Rule, raw: &Relation) {
        let origin = &rule.written.origin;
        for mistake in &rule.mistakes {
            // A contract that an earlier release took must still open.
            let mut columns = self.expressions.dataset.object.properties.iter();
            let inherits = columns.any(|column| !column.inherited.is_empty());
            let weight = if inherits { Weight::Slip } else { Weight::Error };
            self.notes.add(origin, Note::of(weight, mistake));
        }
        if let Some(when) = &rule.written.when {
            self.remembered(rule, text_of(when), Some(Use::When), |part| {
                match part.expressions.when(&when.value) {
                    Ok((_, true)) => part.outcome.reads.clock.push(Arc::clone(&rule.written)),
                    Ok((_, false)) => {}
                    Err(error) => part.report(error),
                }
            });
        }
        if let Some(rows) = &rule.written.rows {
            self.remembered(rule, text_of(rows), Some(Use::Rows), |part| {
                let condition = part.expressions.rows(&rows.value, &raw.columns);
                if condition.as_ref().is_ok_and(can_fail) {
                    part.note(
                        Weight::Warning,
                        "`rows` could fail on some row, so queries under it cannot use an index",
                        "compare columns as they are, and do casts and arithmetic on the other \
                         side",
                    );
                }
                part.runnable(raw, condition, true);
            });
        }
        for (column_id, mask) in rule.masks() {
            if let Some(column) = raw.columns.get(column_id) {
                self.mask(rule, mask, (column_id, column), raw, &raw.columns);
            }
        }
    }

    fn mask(
        &mut self,
        rule: &Rule,
        mask: &Located<MaskChoice>,
        (column_id, column): (ColumnId, &Column<Typed>),
        raw: &Relation,
        row: &[Column<Typed>],
    ) {
        let Expressions { policy, dataset, .. } = self.expressions;
        let is_reusable = match &mask.value {
            MaskChoice::Named(_) | MaskChoice::Sql(_) => true,
            MaskChoice::ByType(name) => match policy.settings.company.masks(name) {
                Some(masks) => !masks.has_sql(),
                // That has been reported.
                None => return,
            },
            MaskChoice::Fields(_) => false,
        };
        let used = is_reusable.then_some(Use::MaskOn(column_id, &mask.value));
        let property = dataset.object.properties.get(column_id);
        self.remembered(rule, text_of_mask(mask), used, |part| {
            // A contract that an earlier release took must still open.
            if property.is_some_and(|property| !property.inherited.is_empty()) {
                part.weight = Weight::Slip;
            }
            part.runnable(raw, part.expressions.masked(&mask.value, column, row), false);
            let chosen = policy.mask_for(&mask.value, Family::of(column.value.ty()));
            if let (MaskChoice::ByType(_), Ok(MaskChoice::Sql(sql))) = (&mask.value, chosen) {
                let sql = Located { value: sql.as_str(), span: mask.span };
                let unknown = slips::unknown_in_session(sql, &policy.settings);
                part.outcome.notes.extend(unknown.iter().map(|slip| Note::of(Weight::Slip, slip)));
            }
        });
    }

    fn formulas(&mut self, raw: &Relation) {
        let dataset = self.expressions.dataset;
        let mut row = raw.columns.clone();
        let mut types = Vec::new();
        for (column_id, property) in
            dataset.object.all().enumerate().filter(|_| dataset.missing.is_none())
        {
            let Some(formula) = &property.formula else { continue };
            let mut ty = None;
            self.part(&Origin::Contract, text_of(&formula.sql), |part| {
                ty = part.formula(property, formula, raw, &mut row);
            });
            for rule in checked_rules(dataset).filter(|_| ty.is_some()) {
                let Treatment::Masked(mask) = rule.treatment(column_id) else { continue };
                let origin = &rule.written.origin;
                if formula.is_measure {
                    self.part(origin, text_of_mask(mask), |part| {
                        if let Err(error) = part.expressions.measure(property, Some(&mask.value)) {
                            part.report(error);
                        }
                    });
                } else if let Some(column) = row.last() {
                    self.mask(rule, mask, (column_id, column), raw, &row);
                }
            }
            types.push(ty);
        }
        dataset.computed_types.get_or_init(|| types);
    }

    /// As [`Checker::part`], but an outcome is reused where it must be the same. With no `used`, it
    /// never is.
    fn remembered(
        &mut self,
        rule: &Rule,
        written: Located<&str>,
        used: Option<Use<'_>>,
        check: impl FnOnce(&mut Part<'_, '_>),
    ) {
        let dataset = self.expressions.dataset;
        let origin = &rule.written.origin;
        // A draft's rules are checked with no engine, and may read its other datasets.
        let key = used
            .filter(|_| dataset.contract.is_served() && dataset.missing.is_none())
            .and_then(|used| self.memo.key(&rule.written, written, dataset, used));
        if let Some(outcome) = key.as_ref().and_then(|key| self.memo.outcomes.get(key)).cloned() {
            return self.apply(origin, &outcome);
        }
        let outcome = self.part(origin, written, check);
        // Beside a subquery, a lake is shown the dataset's other columns too.
        let is_lake = matches!(self.expressions.policy.settings.dialect, Some(Dialect::Lake(_)));
        let is_wide = is_lake && !rule.is_the_companys() && !outcome.reads.datasets.is_empty();
        if let Some(key) = key.filter(|key| !is_wide && outcome.is_reusable(key)) {
            self.memo.outcomes.insert(key, Rc::new(outcome));
        }
    }

    fn part(
        &mut self,
        origin: &Origin,
        written: Located<&str>,
        check: impl FnOnce(&mut Part<'_, '_>),
    ) -> Outcome {
        let expressions = self.expressions;
        let source = match origin {
            Origin::Contract => &expressions.dataset.contract.source,
            Origin::Company(source) => source,
        };
        let mut part = Part {
            expressions,
            live: self.live,
            source,
            written,
            weight: Weight::Error,
            outcome: Outcome::default(),
        };
        check(&mut part);
        let mut outcome = part.outcome;
        let unknown = slips::unknown_in_session(written, &expressions.policy.settings);
        outcome.notes.extend(unknown.iter().map(|mistake| Note::of(Weight::Error, mistake)));
        outcome.reads.add(&expressions.reads.take());
        self.apply(origin, &outcome);
        outcome
    }

    fn apply(&mut self, origin: &Origin, Outcome { notes, portability, reads }: &Outcome) {
        for reason in &portability.reasons {
            self.notes.portability.note(portability.support, reason);
        }
        for note in notes {
            self.notes.add(origin, note.clone());
        }
        self.reads.add(reads);
    }
}

impl Part<'_, '_> {
    fn note(&mut self, weight: Weight, message: impl Into<String>, hint: impl Into<String>) {
        self.outcome.notes.push(Note::new(weight, self.written.span, message, hint));
    }

    /// Checks a dimension or a measure, and gives its type. A dimension is added to `row`.
    fn formula(
        &mut self,
        property: &Property,
        Formula { is_measure, sql }: &Formula,
        raw: &Relation,
        row: &mut Vec<Column<Typed>>,
    ) -> Option<Type> {
        let expressions = self.expressions;
        let name = truncate_name(&property.name.value).to_owned();
        let ty = match is_measure {
            true => expressions.measure(property, None),
            false => expressions.dimension(&sql.value, row).map(|value| {
                self.runnable(raw, Ok(value.expr.clone()), false);
                row.push_mut(Column { name: name.clone(), value }).value.ty().clone()
            }),
        };
        let has_own_rules = expressions.dataset.rules().any(|rule| !rule.is_the_companys());
        match &ty {
            // Other tools' contracts have formulas in other dialects, and declared types are rough.
            Err(error)
                if !has_own_rules || !self.live && error.state != SqlState::UNDEFINED_COLUMN =>
            {
                self.note(
                    Weight::Warning,
                    format!("`{name}` cannot be computed: {}", error.message),
                    "write `transformLogic` as one expression in Postgres's syntax",
                );
            }
            Err(error) => self.report(error.clone()),
            Ok(ty) if *is_measure && ty.is_float() => {
                let reason = format!(
                    "measure `{name}` is floating-point, so its last digits can differ between \
                     engines and runs"
                );
                self.outcome.portability.note(Support::SupportedWithWarnings, &reason);
                let hint = "cast its values to `numeric` before they are aggregated";
                self.note(Weight::Warning, reason, hint);
            }
            Ok(_) => {}
        }
        ty.ok()
    }

    /// Reports an expression that did not compile, or that the engine could not be given.
    fn runnable(&mut self, raw: &Relation, compiled: Result<Expr>, picks_rows: bool) {
        let Expressions { policy, dataset, names, .. } = self.expressions;
        let expr = match compiled {
            Err(error) => return self.report(error),
            Ok(_) if !self.live || dataset.missing.is_some() => return,
            Ok(expr) => expr,
        };
        self.outcome.portability.judge(&expr, picks_rows, policy.settings.dialect.as_ref());
        let outcome = input_for(&expr, raw)
            .and_then(|input| build::project(input, vec![expr.alias("checked")]))
            .and_then(|plan| check_plan(policy, plan, names));
        if let Err(error) = outcome {
            let hint =
                error.hint.as_deref().unwrap_or("write the rule in another way for this engine");
            self.note(Weight::Unsupported, &error.message, hint);
        }
    }

    /// Whether the author knew the types that the engine has, here and in the datasets that the
    /// expression reads.
    fn types_are_as_declared(&self) -> bool {
        let Expressions { policy, dataset, reads, .. } = self.expressions;
        let reads = reads.borrow();
        let others = reads.datasets.iter().filter_map(|other| policy.datasets.get(other));
        others.map(Arc::as_ref).chain([*dataset]).all(|dataset| {
            dataset.object.properties.iter().zip(&dataset.columns).all(|(property, column)| {
                let stored = &column.physical.ty;
                property.declared_type.as_ref().is_some_and(|declared| {
                    declared.common(stored).is_some() && !matches!(stored, Type::Other(_))
                })
            })
        })
    }

    fn report(&mut self, SqlError { state, mut message, hint, offset, .. }: SqlError) {
        let mut hint =
            hint.unwrap_or_else(|| "write one SQL expression, in Postgres's syntax".to_owned());
        let weight = match state {
            SqlState::NOT_IN_ENGINE if !self.expressions.has_engine() => {
                message += ", so this rule is unchecked";
                Weight::Warning
            }
            SqlState::UNSAFE_RULE | SqlState::NOT_IN_ENGINE => Weight::Slip,
            SqlState::NOT_IN_PREREQUISITE_STATE => {
                hint = "mend that dataset first".to_owned();
                Weight::Lacking
            }
            // Without the engine's types and the declared attributes there is too little to go by.
            SqlState::AMBIGUOUS_FUNCTION
                if !self.live || self.expressions.dataset.missing.is_some() =>
            {
                return;
            }
            // The contract that it means may simply not be among the files that were given.
            SqlState::UNDEFINED_TABLE if !self.live && hint.starts_with("expected") => {
                message += ", so this rule is unchecked";
                Weight::Warning
            }
            state if self.live && may_follow_from_types(state) && !self.types_are_as_declared() => {
                Weight::Slip
            }
            _ => self.weight,
        };
        let span = self.source.within(self.written, offset);
        self.outcome.notes.push(Note::new(weight, span, message, hint));
    }
}
