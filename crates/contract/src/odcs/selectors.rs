//! Reads what a rule says of columns and datasets: selectors, and masks.

use pactgate_sql::functions::Mask;

use super::rule::{DatasetSelector, MaskChoice, Selector};
use crate::document::{Field, Findings, Located, Span};

pub(super) fn columns(list: Field<'_>, found: &mut Findings) -> Vec<Located<Selector>> {
    let texts = texts(list, &["classification", "tag"], found).into_iter();
    texts.filter_map(|text| column(&text.value, text.span, found)).collect()
}

pub(super) fn datasets(list: Field<'_>, found: &mut Findings) -> Vec<Located<DatasetSelector>> {
    let texts = texts(list, &["domain", "tag"], found).into_iter();
    texts.filter_map(|text| dataset(text.value.trim(), text.span, found)).collect()
}

/// The items of a list of selectors. With a space after its colon, `tag: pii` is a mapping to YAML.
fn texts(list: Field<'_>, kinds: &[&str], found: &mut Findings) -> Vec<Located<String>> {
    let items = list.filled(found).items(found);
    let text = |item: Field<'_>| match item.node.entries() {
        [entry]
            if item.node.tag.is_none()
                && kinds.iter().any(|kind| kind.eq_ignore_ascii_case(&entry.key)) =>
        {
            let label = Field::from(entry).text(found)?;
            Some(Located { value: format!("{}:{}", entry.key, label.value), span: label.span })
        }
        _ => item.text(found),
    };
    items.into_iter().filter_map(text).collect()
}

/// The two sides of `kind:label`, in lower case. `None` if a label belongs there and is missing.
fn labelled(text: &str, span: Span, found: &mut Findings) -> Option<(String, String)> {
    let (prefix, label) = text.split_once(':').unwrap_or_default();
    let kind = prefix.trim().to_ascii_lowercase();
    let label = label.trim().to_lowercase();
    if label.is_empty() && matches!(kind.as_str(), "classification" | "tag" | "domain") {
        found.error(span, format!("`{text}` has no label"), format!("write `{prefix}:pii`"));
        return None;
    }
    Some((kind, label))
}

fn column(text: &str, span: Span, found: &mut Findings) -> Option<Located<Selector>> {
    let (kind, label) = labelled(text, span, found)?;
    let value = match kind.as_str() {
        "classification" => Selector::Classification(label),
        "tag" => Selector::Tag(label),
        _ => Selector::Column(text.to_owned()),
    };
    Some(Located { value, span })
}

fn dataset(text: &str, span: Span, found: &mut Findings) -> Option<Located<DatasetSelector>> {
    let (kind, label) = labelled(text, span, found)?;
    let value = match (kind.as_str(), text.strip_suffix(".*")) {
        ("tag", _) => DatasetSelector::Tag(label),
        ("domain", _) => DatasetSelector::Domain(label),
        (_, Some(schema)) => DatasetSelector::Schema(schema.to_owned()),
        _ if text == "*" => DatasetSelector::All,
        _ => DatasetSelector::Name(text.to_owned()),
    };
    Some(Located { value, span })
}

pub(super) fn masks(
    field: Field<'_>,
    found: &mut Findings,
) -> Vec<(Located<Selector>, Located<MaskChoice>)> {
    let mut masks: Vec<(Located<Selector>, Located<MaskChoice>)> = Vec::new();
    for entry in field.filled(found).entries(found) {
        let (Some(target), Some(choice)) =
            (column(entry.key, entry.span, found), mask(entry, found))
        else {
            continue;
        };
        if masks.iter().any(|(earlier, _)| earlier.value == target.value) {
            let hint = "keep one of the two: labels match in any letter case";
            found.error(entry.span, format!("duplicate key `{}`", entry.key), hint);
        } else {
            masks.push((target, choice));
        }
    }
    masks
}

/// A name that is not built in is taken for one of the company's, which are looked up later.
pub(crate) fn mask(field: Field<'_>, found: &mut Findings) -> Option<Located<MaskChoice>> {
    if field.node.is_map() {
        let sql = field.filled(found).fields(&["sql"], found)?.get("sql")?.text(found)?;
        return Some(Located { value: MaskChoice::Sql(sql.value), span: sql.span });
    }
    let Located { value: name, span } = field.text(found)?;
    if name.contains('(') {
        let hint = "write an expression as `{sql: \"...\"}`";
        found.error(span, format!("unknown mask `{name}`"), hint);
        return None;
    }
    let built_in = Mask::ALL.into_iter().find(|mask| mask.name() == name.trim());
    let value = built_in.map_or(MaskChoice::ByType(name.trim().to_owned()), MaskChoice::Named);
    Some(Located { value, span })
}
