//! Works out what a rule does to the fields inside JSON columns.

use std::collections::BTreeMap;

use pactgate_contract::document::Located;
use pactgate_contract::odcs::{
    FieldPath, MaskChoice, NestedField, Object, Property, Rule, Selector,
};
use pactgate_sql::spelling::is_near_label;

use super::ColumnId;
use super::rule::Mistake;

/// Each field's mask, or `None` for a hidden one.
type Treated = Vec<(FieldPath, Option<MaskChoice>)>;

/// One selector's claim on a field.
struct Claim<'a> {
    selector: &'a Located<Selector>,
    mask: Option<&'a MaskChoice>,
}

impl Claim<'_> {
    /// Hiding beats masking, and a path beats a label. The least wins.
    fn rank(&self) -> (bool, bool) {
        let is_masked = self.mask.is_some();
        (is_masked, is_masked && !matches!(self.selector.value, Selector::Column(_)))
    }
}

/// The fields that a rule masks or hides in each column, with the place of one of its selectors.
pub(super) fn treated(
    rule: &Rule,
    object: &Object,
    mistakes: &mut Vec<Mistake>,
) -> BTreeMap<ColumnId, Located<Treated>> {
    let hidden = rule.hide.iter().map(|selector| (selector, None));
    let masked = rule.masks.iter().map(|(selector, mask)| (selector, Some(&mask.value)));
    let mut claims = BTreeMap::<_, Vec<Claim<'_>>>::new();
    for (selector, mask) in hidden.chain(masked) {
        for field in selected(selector, rule.by_field, object, mistakes) {
            claims.entry(field).or_default().push(Claim { selector, mask });
        }
    }
    for selector in rule.columns.iter().flatten() {
        if matches!(&selector.value, Selector::Column(name) if object.field_path(name).is_some()) {
            let message = format!("`columns` cannot keep the field `{}` alone", selector.value);
            let hint = "keep its column, and `hide` the other fields".to_owned();
            mistakes.push(Mistake { span: selector.span, message, hint });
        }
    }
    let mut treated = BTreeMap::<ColumnId, Located<Treated>>::new();
    for ((column_id, path), claims) in claims {
        let Some(best) = claims.iter().min_by_key(|claim| claim.rank()) else { continue };
        let span = best.selector.span;
        let mut refuse = |message: String, hint: &str| {
            mistakes.push(Mistake { span, message, hint: hint.to_owned() });
        };
        if claims.iter().any(|other| other.rank() == best.rank() && other.mask != best.mask) {
            let message = format!("two selectors give the field `{path}` different masks");
            refuse(message, "mask it by its path, which beats a label");
        }
        if let Some(MaskChoice::Sql(_)) = best.mask {
            let message = format!("the field `{path}` cannot take an SQL mask");
            refuse(message, "use a named mask, which no document can make fail");
        }
        let fields =
            &mut treated.entry(column_id).or_insert(Located { value: Vec::new(), span }).value;
        // Paths come in order, so one that holds this is the last. It leaves nothing of an object.
        if !fields.last().is_some_and(|(outer, _)| path.0.starts_with(&outer.0)) {
            fields.push((path, best.mask.cloned()));
        }
    }
    treated
}

fn selected(
    selector: &Located<Selector>,
    by_field: bool,
    object: &Object,
    mistakes: &mut Vec<Mistake>,
) -> Vec<(ColumnId, FieldPath)> {
    let labelled = |has_label: &dyn Fn(&NestedField) -> bool| {
        let mut found = Vec::new();
        for (column_id, property) in object.properties.iter().enumerate().filter(|_| by_field) {
            let fields = property.nested.iter().filter(|field| !field.keys.is_empty());
            let fields = fields.filter(|field| has_label(field));
            found.extend(fields.map(|field| (column_id, FieldPath(field.keys.clone()))));
        }
        found
    };
    match &selector.value {
        Selector::Classification(label) => labelled(&|field| field.classifications.contains(label)),
        Selector::Tag(label) => labelled(&|field| field.tags.contains(label)),
        Selector::Column(name) => {
            let Some((column_id, path)) = object.field_path(name) else { return Vec::new() };
            let column = object.properties.get(column_id);
            let slip = column.and_then(|column| slip(&path, column));
            mistakes.extend(slip.map(|(problem, hint)| Mistake {
                span: selector.span,
                message: format!("`{name}` is not a declared field, and {problem}"),
                hint: format!("{hint}. If the key is spelled so, declare it under `properties`"),
            }));
            vec![(column_id, path)]
        }
    }
}

/// What looks wrong with a path, and what may be meant. An absent path changes nothing, so a slip
/// in one would show data in silence.
fn slip(FieldPath(keys): &FieldPath, column: &Property) -> Option<(&'static str, String)> {
    let declared = column.nested.iter().filter(|field| keys.starts_with(&field.keys));
    let depth = declared.map(|field| field.keys.len()).max().unwrap_or(0);
    let (known, undeclared) = keys.split_at_checked(depth)?;
    let is_notation = |step: &String| {
        step.contains(['[', ']', '*', ','])
            || step.starts_with(['"', '\'', '`'])
            || step == "$"
            || step.trim() != step
            || step.bytes().all(|byte| byte.is_ascii_digit())
    };
    if undeclared.iter().any(is_notation) {
        let hint = "Write only keys and dots, since arrays are entered by themselves";
        return Some(("has more than keys in it", hint.to_owned()));
    }
    let step = undeclared.first()?;
    let siblings = column
        .nested
        .iter()
        .filter(|field| field.keys.split_last().is_some_and(|(_, parent)| parent == known));
    let meant =
        siblings.filter_map(|field| field.names.last()).find(|name| is_near_label(step, name))?;
    Some(("is close to one", format!("Write `{meant}`")))
}
