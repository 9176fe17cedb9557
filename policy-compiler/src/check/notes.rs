//! What checking a dataset finds, and where each finding goes.
//!
//! An error in a contract's own rule breaks that contract. One in a company rule withholds only the
//! dataset that it arose on, and is reported once for all the datasets that share it.

use std::collections::HashMap;
use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Findings, Severity, Span};
use pactgate_contract::odcs::Origin;

use crate::policy::rule::Mistake;
use crate::policy::{Dataset, Portability, Support};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    Warning,
    /// The contract is wrong.
    Error,
    /// It compiles, and would show data.
    Slip,
    /// The engine cannot do it.
    Unsupported,
    /// Another dataset that it needs is unavailable.
    Lacking,
}

#[derive(Clone, Debug)]
pub(super) struct Note {
    pub weight: Weight,
    pub span: Span,
    pub message: String,
    pub hint: String,
}

impl Note {
    pub fn new(
        weight: Weight,
        span: Span,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self { weight, span, message: message.into(), hint: hint.into() }
    }

    pub fn of(weight: Weight, mistake: &Mistake) -> Self {
        Self::new(weight, mistake.span, &mistake.message, &mistake.hint)
    }
}

/// Where the findings on one dataset go.
pub(super) struct Notes<'a> {
    pub dataset: &'a Dataset,
    /// Its contract's errors and warnings.
    pub findings: &'a mut Findings,
    /// Why it is refused though its contract is sound.
    pub lacks: Findings,
    pub of_company: &'a mut Vec<(String, Diagnostic)>,
    pub portability: Portability,
}

impl Notes<'_> {
    pub fn add(&mut self, origin: &Origin, Note { weight, span, message, hint }: Note) {
        let name = &self.dataset.name;
        let is_lacking = weight == Weight::Lacking && matches!(origin, Origin::Contract);
        if weight != Weight::Warning && !is_lacking {
            self.portability.note(Support::Unsupported, &message);
        }
        match (origin, weight) {
            (Origin::Company(source), _) => {
                let severity =
                    if weight == Weight::Warning { Severity::Warning } else { Severity::Error };
                let source = Arc::clone(source);
                self.of_company
                    .push((name.clone(), Diagnostic { severity, source, span, message, hint }));
            }
            (_, Weight::Warning) => self.findings.warning(span, message, hint),
            (_, Weight::Error) => self.findings.error(span, message, hint),
            (_, Weight::Slip) => {
                self.lacks.error(span, format!("dataset `{name}` is withheld: {message}"), hint);
            }
            (_, Weight::Unsupported) => {
                let message = format!("dataset `{name}` is UNSUPPORTED here: {message}");
                self.lacks.error(span, message, hint);
            }
            (_, Weight::Lacking) => self.lacks.error(span, message, hint),
        }
    }
}

/// Gives each finding in a policy file once. An error names the datasets that it withholds.
pub(super) fn grouped<'a>(
    found: impl Iterator<Item = &'a (String, Diagnostic)>,
) -> Vec<Diagnostic> {
    const NAMED: usize = 10;
    let mut groups: Vec<(&Diagnostic, Vec<&str>)> = Vec::new();
    let mut indexes = HashMap::new();
    for (dataset, diagnostic) in found {
        let key = (diagnostic.source.name(), diagnostic.span, &diagnostic.message);
        let index = *indexes.entry(key).or_insert_with(|| {
            groups.push((diagnostic, Vec::new()));
            groups.len() - 1
        });
        if let Some((_, datasets)) = groups.get_mut(index)
            && datasets.last() != Some(&dataset.as_str())
        {
            datasets.push(dataset);
        }
    }
    let named = |(diagnostic, datasets): (&Diagnostic, Vec<&str>)| {
        let names = Vec::from_iter(datasets.iter().take(NAMED).copied()).join("`, `");
        let reason = &diagnostic.message;
        let message = match datasets.len() {
            _ if !diagnostic.is_error() => reason.clone(),
            1 => format!("dataset `{names}` is withheld: {reason}"),
            2..=NAMED => format!("datasets `{names}` are withheld: {reason}"),
            count => {
                format!("datasets `{names}` and {} more are withheld: {reason}", count - NAMED)
            }
        };
        Diagnostic { message, ..diagnostic.clone() }
    };
    groups.into_iter().map(named).collect()
}
