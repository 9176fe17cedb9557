//! Finds the selectors of company rules that match nothing in any database.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_sql::spelling::suggest;

use super::{Company, Placed};
use crate::document::{Diagnostic, Located, Severity, Span};
use crate::odcs::{DatasetSelector, Object, Property, Rule, Selector};

/// A selector that matches nowhere, and so is probably mistyped or out of date.
#[derive(Clone, Debug)]
pub struct Unmatched {
    pub diagnostic: Diagnostic,
    /// The rule that has it.
    pub rule: Arc<Rule>,
    exposed: Exposed,
}

/// What may show more than was meant.
#[derive(Clone, Debug)]
enum Exposed {
    Nothing,
    ReachOf(Arc<Rule>),
    Anything,
}

impl Unmatched {
    /// Whether the mistake may make a dataset show more than was meant.
    pub fn exposes(&self, dataset: Placed<'_>) -> bool {
        match &self.exposed {
            Exposed::Nothing => false,
            Exposed::ReachOf(rule) => dataset.is_reached_by(rule),
            Exposed::Anything => true,
        }
    }
}

impl Selector {
    /// Whether it selects a column of the object, or a field inside one.
    pub fn matches_in(&self, object: &Object) -> bool {
        match self {
            Self::Column(name) => {
                object.all().any(|column| column.name.value == *name)
                    || object.field_path(name).is_some()
            }
            Self::Classification(label) => {
                object.all().any(|column| column.classifications.contains(label))
            }
            Self::Tag(label) => object.all().any(|column| column.tags.contains(label)),
        }
    }

    /// A hint for one that matches none of these columns.
    pub fn suggestion<'a>(&self, columns: impl Iterator<Item = &'a Property>) -> String {
        let (word, known): (_, BTreeSet<&String>) = match self {
            Self::Column(name) => (name, columns.map(|column| &column.name.value).collect()),
            Self::Classification(label) => {
                (label, columns.flat_map(|column| &column.classifications).collect())
            }
            Self::Tag(label) => (label, columns.flat_map(|column| &column.tags).collect()),
        };
        suggest(word, known.into_iter().map(String::as_str))
    }
}

impl Company {
    /// The selectors that match in none of these datasets: all of every database but the retired.
    pub fn unmatched(&self, datasets: &[Placed<'_>]) -> Vec<Unmatched> {
        let declared = self.classifications().unwrap_or_default();
        let mut found = Vec::new();
        for file in &self.files {
            for rule in file.rules.rules() {
                let mut add = |span: Span, message: String, hint: String, exposed: Exposed| {
                    let source = Arc::clone(&file.source);
                    let diagnostic =
                        Diagnostic { severity: Severity::Error, source, span, message, hint };
                    found.push(Unmatched { diagnostic, rule: Arc::clone(rule), exposed });
                };
                let mut is_reach_known = true;
                for (list, narrows) in
                    [(&rule.datasets, !rule.is_grant), (&rule.except_datasets, rule.is_grant)]
                {
                    for Located { value, span } in list {
                        let is_matched = *value == DatasetSelector::All
                            || datasets.iter().any(|dataset| dataset.is_selected_by(value));
                        if !is_matched {
                            let exposed =
                                if narrows { Exposed::Anything } else { Exposed::Nothing };
                            let message = format!("`{value}` matches no dataset");
                            add(*span, message, suggestion(value, datasets), exposed);
                            is_reach_known &= !narrows;
                        }
                    }
                }
                let reached = || {
                    let reached = datasets.iter().filter(|dataset| dataset.is_reached_by(rule));
                    reached.map(|dataset| dataset.object)
                };
                for Located { value, span } in rule.selectors().filter(|_| is_reach_known) {
                    let is_declared = matches!(
                        value, Selector::Classification(label) if declared.contains(&label.as_str())
                    );
                    if !is_declared && !reached().any(|object| value.matches_in(object)) {
                        let message = format!("`{value}` matches no column that the rule reaches");
                        let hint = value.suggestion(reached().flat_map(Object::all));
                        add(*span, message, hint, Exposed::ReachOf(Arc::clone(rule)));
                    }
                }
            }
        }
        found
    }
}

fn suggestion(selector: &DatasetSelector, datasets: &[Placed<'_>]) -> String {
    let all = datasets.iter();
    let (word, known): (&str, BTreeSet<&str>) = match selector {
        DatasetSelector::Name(name) if name.contains(['*', ':', '%', ',']) => {
            return "list `name`, `schema.name`, `schema.*`, `*`, `tag:X` or `domain:X`".to_owned();
        }
        DatasetSelector::All => ("*", BTreeSet::new()),
        DatasetSelector::Name(name) => {
            (name, all.map(|dataset| dataset.object.name.value.as_str()).collect())
        }
        DatasetSelector::Schema(schema) => (schema, all.map(|dataset| dataset.schema).collect()),
        DatasetSelector::Tag(label) => {
            (label, all.flat_map(|dataset| dataset.tags()).map(|tag| tag.value.as_str()).collect())
        }
        DatasetSelector::Domain(label) => {
            let domains = all.flat_map(|dataset| &dataset.contract.domains);
            (label, domains.map(|domain| domain.value.as_str()).collect())
        }
    };
    suggest(word, known)
}
