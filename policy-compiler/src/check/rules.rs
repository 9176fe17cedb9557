//! Finds the mistakes that only show once contracts are put together and their rules compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion_common::{ExprSchema, ScalarValue};
use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_contract::document::{Diagnostic, Findings, Span};
use pactgate_contract::odcs::{Formula, MaskChoice};
use pactgate_contract::rules::DatasetName;
use pactgate_planner::bind::Relation;
use pactgate_planner::build;
use pactgate_planner::failure::can_fail;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::slips::{self, Slip};
use super::warnings;
use crate::policy::rule::Treatment;
use crate::policy::{Dataset, Dialect, Policy, Portability, Support};
use crate::view::expression::{Expressions, raw};

/// The served datasets by name, and the names that two contracts serve. That is an error in both.
pub(super) fn served<'a>(
    contracts: impl Iterator<Item = &'a [Arc<Dataset>]>,
    findings: &mut [Findings],
) -> (BTreeMap<DatasetName, Arc<Dataset>>, BTreeSet<DatasetName>) {
    let mut served = BTreeMap::new();
    let mut clashing = BTreeSet::new();
    let all = contracts
        .enumerate()
        .flat_map(|(file, all)| all.iter().map(move |dataset| (file, dataset)));
    for this @ (_, dataset) in all.filter(|(_, dataset)| dataset.contract.is_served()) {
        let first = *served.entry(dataset.key()).or_insert(this);
        if !Arc::ptr_eq(first.1, dataset) {
            clashing.insert(dataset.key());
            let (one, other) = (first.1.contract.file(), dataset.contract.file());
            let message = format!(
                "dataset `{}.{}` is served by both {one} and {other}",
                dataset.schema, dataset.name
            );
            for (file, dataset) in [first, this] {
                if let Some(findings) = findings.get_mut(file) {
                    findings.error(
                        dataset.object.name.span,
                        &message,
                        "retire one contract, or rename one dataset",
                    );
                }
            }
        }
    }
    (served.into_iter().map(|(name, (_, dataset))| (name, Arc::clone(dataset))).collect(), clashing)
}

pub(super) struct Checked {
    /// Whether any rule reads `principal.name`.
    pub reads_name: bool,
    pub portability: Option<Portability>,
}

/// Compiles every rule of a dataset for nobody in particular.
pub(super) fn dataset(
    policy: &Policy,
    dataset: &Dataset,
    siblings: &[Arc<Dataset>],
    findings: &mut Findings,
    unavailable: &mut Vec<Diagnostic>,
) -> Checked {
    warnings::dataset(dataset, findings);
    let live = policy.settings.dialect.is_some() && dataset.contract.is_served();
    let drafts = if dataset.contract.is_served() { &[] } else { siblings };
    let mut expressions = Expressions::new(policy, dataset, None);
    expressions.drafts = drafts;
    let lacks = Findings::new(&dataset.contract.source);
    let portability = Portability::of(dataset, policy.settings.dialect.as_ref());
    let mut checker = Checker { expressions: &expressions, live, findings, lacks, portability };
    let own_pin = dataset.object.policy.pin.as_ref().map(|pin| pin.span);
    let pin = own_pin.or(policy.settings.pin.as_ref().map(|_| dataset.object.name.span));
    if let Some(span) =
        pin.filter(|_| live && dataset.missing.is_none() && dataset.table.snapshot.is_none())
    {
        checker.unsupported(
            span,
            "this engine cannot `pin` a snapshot of its table",
            "remove the pin to serve current rows",
        );
    }
    for Slip { span, message, hint } in slips::of(dataset, &policy.settings) {
        checker.slip(span, &message, &hint);
    }
    match raw(dataset, &expressions.names) {
        Ok(rows) => {
            checker.rules(&rows);
            checker.formulas(&rows);
        }
        Err(error) => checker.report(dataset.object.name.span, "", error),
    }
    let Checker { mut lacks, mut portability, .. } = checker;
    let awaits_review =
        portability.support == Support::ReviewRequired && !dataset.is_accepted(&policy.settings);
    if awaits_review {
        let message = format!(
            "dataset `{}` is REVIEW_REQUIRED here: {}",
            dataset.name,
            portability.reasons.join("; ")
        );
        lacks.error(
            dataset.object.name.span,
            message,
            "to serve it as it is, list it under the database's `accept_review`",
        );
    }
    if awaits_review || portability.support == Support::Unsupported {
        dataset.withheld.get_or_init(|| portability.support);
    }
    if dataset.missing.is_some() {
        portability
            .note(Support::Unsupported, "the engine lacks its table, its snapshot or a column");
    }
    unavailable.extend(lacks.finish());
    dataset.reads.get_or_init(|| expressions.read_datasets.take());
    dataset.reads_plainly.get_or_init(|| expressions.read_plainly.take());
    Checked { reads_name: expressions.read_name.get(), portability: live.then_some(portability) }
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

struct Checker<'a> {
    expressions: &'a Expressions<'a>,
    live: bool,
    findings: &'a mut Findings,
    lacks: Findings,
    portability: Portability,
}

impl Checker<'_> {
    fn rules(&mut self, raw: &Relation) {
        let expressions = self.expressions;
        for rule in expressions.dataset.rules() {
            if let Some(when) = &rule.written.when
                && let Err(error) = expressions.when(&when.value)
            {
                self.report(when.span, &when.value, error);
            }
            if let Some(rows) = &rule.written.rows {
                let condition = expressions.rows(&rows.value, &raw.columns);
                if condition.as_ref().is_ok_and(can_fail) {
                    let message =
                        "`rows` could fail on some row, so queries under it cannot use an index";
                    self.findings.warning(
                        rows.span,
                        message,
                        "compare columns as they are, and do casts and arithmetic on the other \
                         side",
                    );
                }
                self.runnable(raw, rows.span, &rows.value, condition, true);
            }
            for (treatment, column) in rule.treatments.iter().zip(&raw.columns) {
                let Treatment::Masked(mask) = treatment else { continue };
                let text = match &mask.value {
                    MaskChoice::Sql(text) => text,
                    MaskChoice::Named(_) => "",
                };
                self.runnable(
                    raw,
                    mask.span,
                    text,
                    expressions.masked(&mask.value, column, &raw.columns),
                    false,
                );
            }
        }
    }

    fn formulas(&mut self, raw: &Relation) {
        let expressions = self.expressions;
        let dataset = self.expressions.dataset;
        let mut row = raw.columns.clone();
        let mut types = Vec::new();
        let rules = || dataset.rules();
        for (column_id, property) in
            dataset.object.all().enumerate().filter(|_| dataset.missing.is_none())
        {
            let Some(Formula { is_measure, sql }) = &property.formula else { continue };
            let name = truncate_name(&property.name.value).to_owned();
            let dimension = (!is_measure).then(|| expressions.dimension(&sql.value, &row));
            let ty = dimension.clone().map_or_else(
                || expressions.measure(property, column_id),
                |typed| Ok(typed?.ty().clone()),
            );
            types.push(ty.as_ref().ok().cloned());
            match (ty, dimension) {
                // Other tools' contracts have formulas in other dialects, and declared types are
                // rough.
                (Err(error), _)
                    if rules().next().is_none()
                        || !self.live && error.state != SqlState::UNDEFINED_COLUMN =>
                {
                    let message = format!("`{name}` cannot be computed: {}", error.message);
                    self.findings.warning(
                        sql.span,
                        message,
                        "write `transformLogic` as one expression in Postgres's syntax",
                    );
                }
                (Err(error), _) => self.report(sql.span, &sql.value, error),
                (Ok(_), Some(Ok(value))) => {
                    self.runnable(raw, sql.span, &sql.value, Ok(value.expr.clone()), false);
                    let column = Column { name, value };
                    row.push(column.clone());
                    for rule in rules() {
                        if let Treatment::Masked(mask) = rule.treatment(column_id) {
                            self.runnable(
                                raw,
                                mask.span,
                                "",
                                expressions.masked(&mask.value, &column, &row),
                                false,
                            );
                        }
                    }
                }
                (Ok(ty), _) if ty.is_float() => {
                    let reason = format!(
                        "measure `{name}` is floating-point, so its last digits can differ \
                         between engines and runs"
                    );
                    self.portability.note(Support::SupportedWithWarnings, &reason);
                    self.findings.warning(
                        sql.span,
                        reason,
                        "cast its values to `numeric` before they are aggregated",
                    );
                }
                _ => {}
            }
        }
        dataset.computed_types.get_or_init(|| types);
    }

    /// Reports an expression that did not compile, or that the engine could not be given.
    fn runnable(
        &mut self,
        raw: &Relation,
        span: Span,
        text: &str,
        compiled: Result<Expr>,
        picks_rows: bool,
    ) {
        let expr = match compiled {
            Err(error) => return self.report(span, text, error),
            Ok(_) if !self.live || self.expressions.dataset.missing.is_some() => return,
            Ok(expr) => expr,
        };
        let Policy { settings, pads, .. } = self.expressions.policy;
        let dialect = settings.dialect.as_ref();
        self.portability.judge(&expr, picks_rows, dialect);
        let outcome = input_for(&expr, raw)
            .and_then(|input| build::project(input, vec![expr.alias("checked")]))
            .and_then(|plan| match dialect {
                Some(Dialect::Postgres(_)) => crate::dialect::postgres::view::check(&plan, pads),
                Some(Dialect::Lake(lake)) => lake.check(plan, pads),
                Some(Dialect::Embedded) | None => {
                    crate::dialect::embedded::check_rule(plan, &self.expressions.names)
                }
            });
        if let Err(error) = outcome {
            let hint =
                error.hint.as_deref().unwrap_or("write the rule in another way for this engine");
            self.unsupported(span, &error.message, hint);
        }
    }

    /// Whether the author knew the types that the engine has, here and in the datasets that rules
    /// read.
    fn types_are_as_declared(&self) -> bool {
        let Expressions { policy, dataset, read_datasets, .. } = self.expressions;
        let read = read_datasets.borrow();
        let others = read.iter().filter_map(|other| policy.dataset(&other.schema, &other.name));
        others.map(Arc::as_ref).chain([*dataset]).all(|dataset| {
            dataset.object.properties.iter().zip(&dataset.columns).all(|(property, column)| {
                let stored = &column.physical.ty;
                property.declared_type.as_ref().is_some_and(|declared| {
                    declared.common(stored).is_some() && !matches!(stored, Type::Other(_))
                })
            })
        })
    }

    fn slip(&mut self, span: Span, reason: &str, hint: &str) {
        self.lacks.error(
            span,
            format!("dataset `{}` is withheld: {reason}", self.expressions.dataset.name),
            hint,
        );
        self.portability.note(Support::Unsupported, reason);
    }

    fn unsupported(&mut self, span: Span, reason: &str, hint: &str) {
        let message =
            format!("dataset `{}` is UNSUPPORTED here: {reason}", self.expressions.dataset.name);
        self.lacks.error(span, message, hint);
        self.portability.note(Support::Unsupported, reason);
    }

    fn report(&mut self, span: Span, text: &str, error: SqlError) {
        let source = self.expressions.dataset.contract.source.text();
        let verbatim = source.get(span.start..span.end).and_then(|written| written.find(text));
        let span = match (verbatim, error.offset) {
            (Some(start), Some(offset)) if offset < text.len() => {
                Span { start: span.start + start + offset, ..span }
            }
            _ => span,
        };
        let hint = error
            .hint
            .unwrap_or_else(|| "write one SQL expression, in Postgres's syntax".to_owned());
        match error.state {
            SqlState::UNSAFE_RULE => self.slip(span, &error.message, &hint),
            SqlState::NOT_IN_PREREQUISITE_STATE => {
                self.lacks.error(span, error.message, "mend that dataset first")
            }
            // Without the engine's types and the declared attributes there is too little to go by.
            SqlState::AMBIGUOUS_FUNCTION
                if !self.live || self.expressions.dataset.missing.is_some() => {}
            // The contract that it means may simply not be among the files that were given.
            SqlState::UNDEFINED_TABLE if !self.live && hint.starts_with("expected") => {
                self.findings.warning(
                    span,
                    format!("{}, so this rule is unchecked", error.message),
                    hint,
                );
            }
            state if self.live && may_follow_from_types(state) && !self.types_are_as_declared() => {
                self.slip(span, &error.message, &hint)
            }
            _ => {
                self.portability.note(Support::Unsupported, &error.message);
                self.findings.error(span, error.message, hint);
            }
        }
    }
}
