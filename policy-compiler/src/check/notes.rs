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

    /// Lowers the verdict on its dataset, if it calls for that.
    pub fn weigh(&self, origin: &Origin, verdict: &mut Portability) {
        let is_lacking = self.weight == Weight::Lacking && matches!(origin, Origin::Contract);
        if self.weight != Weight::Warning && !is_lacking {
            verdict.note(Support::Unsupported, &self.message);
        }
    }

    /// The finding in the file that its rule is from. In a policy file it names no dataset yet,
    /// since [`grouped`] names them all.
    pub fn into_diagnostic(self, dataset: &Dataset, origin: &Origin) -> Diagnostic {
        let Self { weight, span, message, hint } = self;
        let name = &dataset.name;
        let own = &dataset.contract.source;
        let (source, message) = match (origin, weight) {
            (Origin::Company(source), _) => (source, message),
            (_, Weight::Slip) => (own, format!("dataset `{name}` is withheld: {message}")),
            (_, Weight::Unsupported) => {
                (own, format!("dataset `{name}` is UNSUPPORTED here: {message}"))
            }
            (_, Weight::Warning | Weight::Error | Weight::Lacking) => (own, message),
        };
        let severity = if weight == Weight::Warning { Severity::Warning } else { Severity::Error };
        Diagnostic { severity, source: Arc::clone(source), span, message, hint }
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
    pub fn add(&mut self, origin: &Origin, note: Note) {
        note.weigh(origin, &mut self.portability);
        let weight = note.weight;
        let found = note.into_diagnostic(self.dataset, origin);
        match (origin, weight) {
            (Origin::Company(_), _) => self.of_company.push((self.dataset.name.clone(), found)),
            (_, Weight::Warning) => self.findings.warning(found.span, found.message, found.hint),
            (_, Weight::Error) => self.findings.error(found.span, found.message, found.hint),
            (_, Weight::Slip | Weight::Unsupported | Weight::Lacking) => {
                self.lacks.error(found.span, found.message, found.hint);
            }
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
