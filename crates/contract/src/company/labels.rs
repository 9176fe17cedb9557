//! Finds the labels in contracts that the company's rules would miss because they are mistyped.

use std::collections::{BTreeSet, HashMap};

use pactgate_sql::spelling::{is_near_label, suggest};
use pactgate_sql::syntax::tagged_calls;

use super::{Company, Placed};
use crate::document::{Findings, Located, Span};
use crate::odcs::{DatasetSelector, Object, Property, Selector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LabelKind {
    Classification,
    ColumnTag,
    DatasetTag,
    Domain,
}

impl LabelKind {
    fn words(self) -> &'static str {
        match self {
            Self::Classification => "a classification",
            Self::ColumnTag => "a column's tag",
            Self::DatasetTag => "a dataset's tag",
            Self::Domain => "a domain",
        }
    }
}

/// The labels that a company declares or uses.
pub struct Labels<'a> {
    declared: Option<Vec<&'a str>>,
    known: BTreeSet<&'a str>,
    used: BTreeSet<(LabelKind, String)>,
    /// For each label that has been met, what is wrong with it and a hint.
    judged: HashMap<(LabelKind, String), Option<(String, String)>>,
}

impl<'a> Labels<'a> {
    pub fn of(company: &'a Company) -> Self {
        let mut used = BTreeSet::new();
        for rule in company.rules() {
            used.extend(rule.selectors().filter_map(|selector| match &selector.value {
                Selector::Classification(label) => Some((LabelKind::Classification, label.clone())),
                Selector::Tag(label) => Some((LabelKind::ColumnTag, label.clone())),
                Selector::Column(_) => None,
            }));
            let reach = rule.datasets.iter().chain(&rule.except_datasets);
            used.extend(reach.filter_map(|selector| match &selector.value {
                DatasetSelector::Tag(label) => Some((LabelKind::DatasetTag, label.clone())),
                DatasetSelector::Domain(label) => Some((LabelKind::Domain, label.clone())),
                DatasetSelector::All | DatasetSelector::Name(_) | DatasetSelector::Schema(_) => {
                    None
                }
            }));
            let tagged = rule.expressions().flat_map(|sql| tagged_calls(sql.value));
            used.extend(tagged.map(|(_, tag)| (LabelKind::ColumnTag, tag)));
        }
        let known = company.files.iter().flat_map(|file| &file.known_labels).map(String::as_str);
        Self {
            declared: company.classifications(),
            known: known.collect(),
            used,
            judged: HashMap::new(),
        }
    }

    /// Reports each label of a dataset that is undeclared, or close to one that a rule uses.
    pub fn check(&mut self, dataset: Placed<'_>, found: &mut Findings) {
        if self.declared.is_none() && self.used.is_empty() {
            return;
        }
        let mut check = |kind: LabelKind, label: &str, owner: Option<&str>, span: Span| {
            if let Some((problem, hint)) = self.judge(kind, label) {
                let owner = owner.map(|column| format!(" on `{column}`")).unwrap_or_default();
                found.error(span, format!("the label `{label}`{owner} {problem}"), hint);
            }
        };
        for tag in dataset.tags() {
            check(LabelKind::DatasetTag, &tag.value, None, tag.span);
        }
        for domain in &dataset.contract.domains {
            check(LabelKind::Domain, &domain.value, None, domain.span);
        }
        for property in dataset.object.all() {
            let name = &property.name;
            for label in &property.classifications {
                check(LabelKind::Classification, label, Some(&name.value), name.span);
            }
            for label in &property.tags {
                check(LabelKind::ColumnTag, label, Some(&name.value), name.span);
            }
        }
        self.check_kinds(dataset.object, found);
    }

    /// Reports the labels that rules look for only as another kind, or in another place.
    fn check_kinds(&self, object: &Object, found: &mut Findings) {
        let is_used = |kind: LabelKind, label: &String| self.used.contains(&(kind, label.clone()));
        let mut check = |label: &String, [written, wanted]: [LabelKind; 2], span, edit: &str| {
            if is_used(wanted, label) && !is_used(written, label) && !self.known.contains(&**label)
            {
                let message = format!("company rules look for `{label}` as {}", wanted.words());
                let hint = format!("{edit}, or list it under the policy's `known_labels`");
                found.error(span, message, hint);
            }
        };
        for Property { name, classifications, tags, .. } in object.all() {
            for tag in tags.iter().filter(|_| classifications.is_empty()) {
                let kinds = [LabelKind::ColumnTag, LabelKind::Classification];
                check(tag, kinds, name.span, "write it under `classification`");
            }
            for label in classifications.iter().filter(|_| tags.is_empty()) {
                let kinds = [LabelKind::Classification, LabelKind::ColumnTag];
                check(label, kinds, name.span, "write it under `tags`");
            }
        }
        for Located { value: tag, span } in &object.tags {
            if object.all().all(|property| !property.tags.contains(tag)) {
                let kinds = [LabelKind::DatasetTag, LabelKind::ColumnTag];
                check(tag, kinds, *span, "put it on each column that it covers");
            }
        }
    }

    fn judge(&mut self, kind: LabelKind, label: &str) -> Option<&(String, String)> {
        let Self { declared, known, used, judged } = self;
        let judge = || match declared.as_ref().filter(|_| kind == LabelKind::Classification) {
            Some(declared) => (!declared.contains(&label)).then(|| {
                let problem = "is not among the policy's `classifications`".to_owned();
                (problem, suggest(label, declared.iter().copied()))
            }),
            None => {
                let used = || used.iter().filter(|(own, _)| *own == kind).map(|(_, label)| label);
                let is_meant = known.contains(label) || used().any(|used| used == label);
                let near = used().find(|used| !is_meant && is_near_label(label, used))?;
                let hint = format!(
                    "did you mean `{near}`? If not, list `{label}` under the policy's \
                     `known_labels`"
                );
                Some((format!("is close to `{near}`, which a company rule uses"), hint))
            }
        };
        judged.entry((kind, label.to_owned())).or_insert_with(judge).as_ref()
    }
}
