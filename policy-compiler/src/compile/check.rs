//! Finds the mistakes that only show once contracts are put together and their rules compiled.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion_expr::Expr;

use super::expression::{Expressions, raw};
use super::rule::Treatment;
use super::{Dataset, Dialect, Policy, warnings};
use crate::contract::MaskChoice;
use crate::document::{Diagnostic, Findings, Span};
use crate::error::{Result, SqlError, SqlState};
use crate::plan::failure::can_fail;
use crate::plan::{Relation, build};

/// The served datasets by name. A name that two contracts serve is an error in both.
pub(super) fn served(
    contracts: &[Vec<Arc<Dataset>>],
    findings: &mut [Findings],
) -> BTreeMap<(String, String), Arc<Dataset>> {
    let (mut served, mut tables) = (BTreeMap::new(), BTreeMap::new());
    let all =
        contracts.iter().enumerate().flat_map(|(file, all)| all.iter().map(move |d| (file, d)));
    for this @ (file, dataset) in all.filter(|(_, dataset)| dataset.contract.is_served()) {
        let first = *served.entry((dataset.schema.clone(), dataset.name.clone())).or_insert(this);
        let (_, twin) = *tables.entry((&dataset.table.schema, &dataset.table.name)).or_insert(this);
        if !Arc::ptr_eq(first.1, dataset) {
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
        } else if let Some(findings) =
            findings.get_mut(file).filter(|_| !Arc::ptr_eq(twin, dataset))
        {
            let message =
                format!("datasets `{}` and `{}` are the same table", twin.name, dataset.name);
            findings.warning(
                dataset.object.name.span,
                message,
                "what one hides, the other may show",
            );
        }
    }
    served.into_iter().map(|(name, (_, dataset))| (name, Arc::clone(dataset))).collect()
}

/// Compiles every rule of a dataset for nobody in particular. Says whether any reads `principal.name`.
pub(super) fn dataset(
    policy: &Policy,
    dataset: &Dataset,
    siblings: &[Arc<Dataset>],
    findings: &mut Findings,
    unavailable: &mut Vec<Diagnostic>,
) -> bool {
    warnings::dataset(dataset, findings);
    let live = policy.settings.dialect.is_some() && dataset.contract.is_served();
    if let Some(pin) = dataset.object.policy.pin.as_ref().filter(|_| live) {
        let message = format!(
            "dataset `{}` is UNSUPPORTED here: this engine cannot `pin` a snapshot",
            dataset.name
        );
        findings.error(pin.span, message, "remove the pin to serve current rows");
    }
    let drafts = if dataset.contract.is_served() { &[] } else { siblings };
    let expressions = Expressions { drafts, ..Expressions::new(policy, dataset, None) };
    let lacks = Findings::new(&dataset.contract.source);
    let mut checker = Checker { expressions: &expressions, live, findings, lacks };
    match raw(dataset, &expressions.names) {
        Ok(rows) => checker.rules(&rows),
        Err(error) => checker.report(dataset.object.name.span, "", error),
    }
    unavailable.extend(checker.lacks.finish());
    expressions.read_name.get()
}

struct Checker<'a> {
    expressions: &'a Expressions<'a>,
    live: bool,
    findings: &'a mut Findings,
    lacks: Findings,
}

impl Checker<'_> {
    fn rules(&mut self, raw: &Relation) {
        let expressions = self.expressions;
        for rule in expressions.dataset.grants.iter().chain(&expressions.dataset.restrictions) {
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
                    self.findings.warning(rows.span, message, "compare columns as they are, and do casts and arithmetic on the other side");
                }
                self.runnable(raw, rows.span, &rows.value, condition);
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
                );
            }
        }
    }

    /// Reports an expression that did not compile, or that the engine could not be given.
    fn runnable(&mut self, raw: &Relation, span: Span, text: &str, compiled: Result<Expr>) {
        let outcome = compiled.and_then(|expr| {
            if !self.live || self.expressions.dataset.missing.is_some() {
                return Ok(());
            }
            let plan = build::project(raw.plan.clone(), vec![expr.alias("checked")])?;
            match &self.expressions.policy.settings.dialect {
                Some(Dialect::Postgres(_)) => crate::dialect::postgres::check(&plan),
                _ => crate::dialect::embedded::check(plan, &self.expressions.names),
            }
        });
        if let Err(error) = outcome {
            self.report(span, text, error);
        }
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
            SqlState::CATALOG_NEEDED => self.findings.error(
                span,
                "a policy cannot use the catalog or the session's settings",
                "use `principal.*` and the datasets",
            ),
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
            _ => self.findings.error(span, error.message, hint),
        }
    }
}
