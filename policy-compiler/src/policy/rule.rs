//! Works out what a grant or a restriction does to each column of one dataset.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_contract::document::{Findings, Located, Span};
use pactgate_contract::odcs::{
    self, Block, FieldMasks, MaskChoice, Object, Origin, Property, Selector,
};

use super::{ColumnId, fields};

/// The role that everyone has.
pub(crate) const PUBLIC: &str = "public";

#[derive(Debug)]
pub(crate) struct Rule {
    pub written: Arc<odcs::Rule>,
    /// The columns, dimensions and measures that it does not leave clear.
    pub treatments: BTreeMap<ColumnId, Treatment>,
    /// How many of those the dataset has.
    width: usize,
    /// What is wrong with it on this dataset.
    pub mistakes: Vec<Mistake>,
}

/// Something wrong, at a place in the file that holds the rule or the dataset.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub span: Span,
    pub message: String,
    /// The edit that mends it.
    pub hint: String,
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

impl Treatment {
    /// Whether it leaves no part of the value as it is stored.
    pub fn covers_whole(&self) -> bool {
        match self {
            Self::Clear => false,
            Self::Masked(Located { value: MaskChoice::Fields(masks), .. }) => masks.whole.is_some(),
            Self::Masked(_) | Self::Hidden => true,
        }
    }
}

impl Rule {
    pub fn of(written: &Arc<odcs::Rule>, object: &Object) -> Self {
        let mut mistakes = Vec::new();
        let mut treatments = BTreeMap::new();
        for (column_id, property) in object.all().enumerate() {
            match treatment(written, property, &mut mistakes) {
                Treatment::Clear => {}
                treatment => drop(treatments.insert(column_id, treatment)),
            }
        }
        for (column_id, Located { value: fields, span }) in
            fields::treated(written, object, &mut mistakes)
        {
            let whole = match treatments.get(&column_id) {
                Some(Treatment::Hidden) => continue,
                Some(Treatment::Masked(mask)) => Some(mask.value.clone()),
                Some(Treatment::Clear) | None => None,
            };
            let value = MaskChoice::Fields(Arc::new(FieldMasks { whole, fields }));
            treatments.insert(column_id, Treatment::Masked(Located { value, span }));
        }
        if matches!(written.origin, Origin::Company(_)) {
            mistakes.extend(in_another_case(written, object));
        }
        let width = object.properties.len() + object.computed.len();
        Self { written: Arc::clone(written), treatments, width, mistakes }
    }

    pub fn treatment(&self, column_id: ColumnId) -> &Treatment {
        let untreated = if column_id < self.width { &Treatment::Clear } else { &Treatment::Hidden };
        self.treatments.get(&column_id).unwrap_or(untreated)
    }

    /// Each column that it masks, with the mask.
    pub fn masks(&self) -> impl Iterator<Item = (ColumnId, &Located<MaskChoice>)> {
        self.treatments.iter().filter_map(|(column_id, treatment)| match treatment {
            Treatment::Masked(mask) => Some((*column_id, mask)),
            Treatment::Clear | Treatment::Hidden => None,
        })
    }

    pub fn is_the_companys(&self) -> bool {
        matches!(self.written.origin, Origin::Company(_))
    }

    /// Whether it is a company's restriction that finds nothing to take from this dataset.
    pub fn is_idle(&self) -> bool {
        self.is_the_companys()
            && !self.written.is_grant
            && !self.written.filters()
            && self.treatments.is_empty()
            && self.mistakes.is_empty()
    }

    pub fn addresses(&self, held: &[String]) -> bool {
        addresses(&self.written, held)
    }
}

/// Whether a rule's `roles` and `except_roles` cover a principal who holds the roles `held`.
pub(crate) fn addresses(rule: &odcs::Rule, held: &[String]) -> bool {
    let any = |roles: &[Located<String>]| {
        roles.iter().any(|role| role.value == PUBLIC || held.contains(&role.value))
    };
    (rule.roles.is_empty() || any(&rule.roles)) && !any(&rule.except_roles)
}

/// The columns that a company rule would mask or hide but for the letter case of their names.
fn in_another_case<'a>(rule: &'a odcs::Rule, object: &'a Object) -> impl Iterator<Item = Mistake> {
    let masked = rule.masks.iter().map(|(selector, _)| selector);
    masked.chain(&rule.hide).filter_map(|Located { value, span }| {
        let Selector::Column(name) = value else { return None };
        let is_near = |own: &&String| {
            let (start, rest) = name.split_at_checked(own.len()).unwrap_or_default();
            start.eq_ignore_ascii_case(own) && (rest.is_empty() || rest.starts_with('.'))
        };
        let own = object.all().map(|property| &property.name.value).find(is_near)?;
        (!value.matches_in(object)
            && !rule.selectors().any(|other| other.value.to_string() == *own))
        .then(|| Mistake {
            span: *span,
            message: format!("`{name}` misses the column `{own}` by its letter case"),
            hint: "spell both alike, or name both in the rule".to_owned(),
        })
    })
}

/// Whether a selector is on the whole column.
fn selects(selector: &Selector, property: &Property, by_field: bool) -> bool {
    let (classifications, tags) = match by_field {
        true => property.own_labels(),
        false => (property.classifications.as_slice(), property.tags.as_slice()),
    };
    match selector {
        Selector::Column(name) => property.name.value == *name,
        Selector::Classification(label) => classifications.contains(label),
        Selector::Tag(label) => tags.contains(label),
    }
}

fn treatment(rule: &odcs::Rule, property: &Property, mistakes: &mut Vec<Mistake>) -> Treatment {
    let selects = |selector: &Located<Selector>| selects(&selector.value, property, rule.by_field);
    let is_unreviewed = rule.is_grant && property.awaits_review && !rule.names(property);
    if is_unreviewed
        || rule.hide.iter().any(selects)
        || rule.columns.as_ref().is_some_and(|kept| !kept.iter().any(selects))
    {
        return Treatment::Hidden;
    }
    // A column's name beats its own label, and that beats its object's.
    let distance = |selector: &Located<Selector>| match &selector.value {
        Selector::Column(_) => 0,
        Selector::Classification(label) if property.inherited.contains(label) => 2,
        Selector::Classification(_) | Selector::Tag(_) => 1,
    };
    let masks = || rule.masks.iter().filter(|(selector, _)| selects(selector));
    let Some((first, mask)) = masks().min_by_key(|(selector, _)| distance(selector)) else {
        return Treatment::Clear;
    };
    let rivals = masks().filter(|(other, _)| distance(other) == distance(first));
    for (other, _) in rivals.filter(|(_, other)| other.value != mask.value) {
        let column = &property.name.value;
        mistakes.push(Mistake {
            span: other.span,
            message: format!(
                "`{}` and `{}` give column `{column}` different masks",
                first.value, other.value
            ),
            hint: format!("add `{column}: <mask>`; a column's name beats a selector"),
        });
    }
    Treatment::Masked(mask.clone())
}

/// Each selector of the block must match in at least one of the objects.
pub(super) fn check_selectors(block: &Block, objects: &[Object], findings: &mut Findings) {
    let own = block.rules().filter(|rule| matches!(rule.origin, Origin::Contract));
    for Located { value, span } in own.flat_map(|rule| rule.selectors()) {
        if !objects.iter().any(|object| value.matches_in(object)) {
            let hint = value.suggestion(objects.iter().flat_map(Object::all));
            findings.error(*span, format!("`{value}` matches no column"), hint);
        }
    }
}
