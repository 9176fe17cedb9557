//! What one rule says of one column, and of the fields inside it.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_contract::odcs::{
    FieldMasks, FieldPath, MaskChoice, Object, Property, Rule, Selector,
};

/// Whether a selector is on a column, by its name or by a label on it or on any field inside it.
pub fn selects(selector: &Selector, property: &Property) -> bool {
    match selector {
        Selector::Column(name) => *name == property.name.value,
        label => is_among(label, (&property.classifications, &property.tags)),
    }
}

fn is_among(selector: &Selector, (classifications, tags): (&[String], &[String])) -> bool {
    match selector {
        Selector::Classification(label) => classifications.contains(label),
        Selector::Tag(label) => tags.contains(label),
        Selector::Column(_) => false,
    }
}

/// `None` if the rule hides the column, and else its mask if it has one. `column_id` is an index
/// in [`Object::all`].
pub fn treatment(rule: &Rule, object: &Object, column_id: usize) -> Option<Option<MaskChoice>> {
    let property = object.all().nth(column_id)?;
    let whole = of_whole(rule, property)?.cloned();
    let fields = of_fields(rule, object, column_id);
    Some(match fields.is_empty() {
        true => whole,
        false => Some(MaskChoice::Fields(Arc::new(FieldMasks { whole, fields }))),
    })
}

fn of_whole<'a>(rule: &'a Rule, property: &Property) -> Option<Option<&'a MaskChoice>> {
    let is_name = |selector: &Selector| matches!(selector, Selector::Column(_));
    let is_on = |selector: &Selector| match rule.by_field && !is_name(selector) {
        true => is_among(selector, property.own_labels()),
        false => selects(selector, property),
    };
    let masks = || rule.masks.iter().filter(|(selector, _)| is_on(&selector.value));
    let kept = || rule.columns.iter().flatten().filter(|selector| is_on(&selector.value));
    let is_named =
        masks().map(|(selector, _)| selector).chain(kept()).any(|given| is_name(&given.value));
    if rule.hide.iter().any(|selector| is_on(&selector.value))
        || rule.columns.is_some() && kept().next().is_none()
        || rule.is_grant && property.awaits_review && !is_named
    {
        return None;
    }
    let is_inherited = |selector: &Selector| is_among(selector, (&property.inherited, &[]));
    let best = masks()
        .min_by_key(|(selector, _)| (!is_name(&selector.value), is_inherited(&selector.value)));
    Some(best.map(|(_, mask)| &mask.value))
}

/// The fields that a rule treats in a stored column, less those inside another of them.
fn of_fields(
    rule: &Rule,
    object: &Object,
    column_id: usize,
) -> Vec<(FieldPath, Option<MaskChoice>)> {
    let Some(property) = object.properties.get(column_id) else { return Vec::new() };
    // The first claim on a field stands: hiding, then a mask by path, then one by label.
    let mut claims = BTreeMap::<FieldPath, Option<&MaskChoice>>::new();
    let hidden = rule.hide.iter().map(|selector| (&selector.value, None));
    let masked = rule.masks.iter().map(|(selector, mask)| (&selector.value, Some(&mask.value)));
    let by_path = masked.clone().filter(|(selector, _)| matches!(selector, Selector::Column(_)));
    for (selector, mask) in hidden.chain(by_path).chain(masked) {
        let paths: Vec<FieldPath> = match selector {
            Selector::Column(name) if name.starts_with(&property.name.value) => {
                let path = object.field_path(name).filter(|(within, _)| *within == column_id);
                path.map(|(_, path)| path).into_iter().collect()
            }
            label if rule.by_field => {
                let labelled = property.nested.iter().filter(|field| {
                    !field.keys.is_empty() && is_among(label, (&field.classifications, &field.tags))
                });
                labelled.map(|field| FieldPath(field.keys.clone())).collect()
            }
            _ => Vec::new(),
        };
        for path in paths {
            claims.entry(path).or_insert(mask);
        }
    }
    let is_outermost = |FieldPath(keys): &FieldPath| {
        let mut outer = (1..keys.len()).filter_map(|length| keys.get(..length));
        !outer.any(|keys| claims.contains_key(&FieldPath(keys.to_vec())))
    };
    let outermost = claims.iter().filter(|(path, _)| is_outermost(path));
    outermost.map(|(path, mask)| (path.clone(), (*mask).cloned())).collect()
}
