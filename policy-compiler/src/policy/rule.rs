//! Works out what a grant or a restriction does to each column of one dataset.

use pactgate_contract::document::{Findings, Located};
use pactgate_contract::odcs::{self, Block, MaskChoice, Object, Property, Selector};
use pactgate_sql::spelling::suggest;

use super::ColumnId;

/// The role that everyone has.
pub(crate) const PUBLIC: &str = "public";

#[derive(Debug)]
pub(crate) struct Rule {
    pub written: odcs::Rule,
    /// One for each column, then for each dimension and measure.
    pub treatments: Vec<Treatment>,
}

#[derive(Clone, Debug)]
pub(crate) enum Treatment {
    Clear,
    Masked(Located<MaskChoice>),
    Hidden,
}

impl PartialEq for Treatment {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Masked(one), Self::Masked(other)) => one.value == other.value,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Rule {
    pub fn of(written: &odcs::Rule, object: &Object, findings: &mut Findings) -> Self {
        let treatments =
            object.all().map(|property| treatment(written, property, findings)).collect();
        Self { written: written.clone(), treatments }
    }

    pub fn treatment(&self, column_id: ColumnId) -> &Treatment {
        self.treatments.get(column_id).unwrap_or(&Treatment::Hidden)
    }

    /// Whether its `roles` and `except_roles` cover a principal who holds the roles `held`.
    pub fn addresses(&self, held: &[String]) -> bool {
        let any = |roles: &[Located<String>]| {
            roles.iter().any(|role| role.value == PUBLIC || held.contains(&role.value))
        };
        (self.written.roles.is_empty() || any(&self.written.roles))
            && !any(&self.written.except_roles)
    }
}

fn selects(selector: &Selector, property: &Property) -> bool {
    match selector {
        Selector::Column(name) => property.name.value == *name,
        Selector::Classification(label) => property.classifications.contains(label),
        Selector::Tag(label) => property.tags.contains(label),
    }
}

fn treatment(rule: &odcs::Rule, property: &Property, findings: &mut Findings) -> Treatment {
    let listed =
        |list: &[Located<Selector>]| list.iter().any(|item| selects(&item.value, property));
    let is_unreviewed = rule.is_grant && property.awaits_review && !rule.names(property);
    if is_unreviewed
        || listed(&rule.hide)
        || rule.columns.as_deref().is_some_and(|kept| !listed(kept))
    {
        return Treatment::Hidden;
    }
    let masks = || rule.masks.iter().filter(|(selector, _)| selects(&selector.value, property));
    if let Some((_, mask)) =
        masks().find(|(selector, _)| matches!(selector.value, Selector::Column(_)))
    {
        return Treatment::Masked(mask.clone());
    }
    let Some((first, mask)) = masks().next() else { return Treatment::Clear };
    for (other, _) in masks().filter(|(_, other)| other.value != mask.value) {
        let column = &property.name.value;
        let message = format!(
            "`{}` and `{}` give column `{column}` different masks",
            first.value, other.value
        );
        findings.error(
            other.span,
            message,
            format!("add `{column}: <mask>`; a column's name beats a selector"),
        );
    }
    Treatment::Masked(mask.clone())
}

/// Each selector of the block must match in at least one of the objects.
pub(super) fn check_selectors(block: &Block, objects: &[Object], findings: &mut Findings) {
    let properties = || objects.iter().flat_map(Object::all);
    for rule in block.grants.iter().chain(&block.restrictions) {
        let masked = rule.masks.iter().map(|(selector, _)| selector);
        for Located { value, span } in masked.chain(&rule.hide).chain(rule.columns.iter().flatten())
        {
            if properties().any(|property| selects(value, property)) {
                continue;
            }
            let labels =
                |of: fn(&Property) -> &Vec<String>| properties().flat_map(of).map(String::as_str);
            let (word, mut known): (_, Vec<&str>) = match value {
                Selector::Column(name) => {
                    (name, properties().map(|property| property.name.value.as_str()).collect())
                }
                Selector::Classification(label) => {
                    (label, labels(|property| &property.classifications).collect())
                }
                Selector::Tag(label) => (label, labels(|property| &property.tags).collect()),
            };
            known.sort_unstable();
            known.dedup();
            findings.error(*span, format!("`{value}` matches no column"), suggest(word, known));
        }
    }
}
