//! Folds a new technical schema into a contract, by editing its text so that all else stays as it
//! is.

mod edit;

use std::sync::Arc;

use pactgate_contract::company::{Company, Placed};
use pactgate_contract::document::Node;
use pactgate_contract::odcs::{Contract, Element, Origin, Rule, Selector};
use pactgate_contract::rules::rules_for;
use serde::Serialize;
use serde_json::{Value, json};

use super::DraftError;
use crate::diff::types;
use edit::Editor;

const SUGGESTION: &str = "suggestedClassification";

/// The keys that a new column takes from its draft. Nobody has reviewed the others.
const TECHNICAL: [&str; 9] = [
    "name",
    "physicalName",
    "logicalType",
    "physicalType",
    "items",
    "properties",
    "description",
    "required",
    "customProperties",
];

#[derive(Debug, Default, Serialize)]
pub struct Merged {
    #[serde(skip)]
    pub text: String,
    pub applied: Vec<String>,
    /// The changes that were not made, for a person to decide.
    pub incompatible: Vec<String>,
}

/// The table or column with the same physical name: exactly, or else in any letter case.
fn twin<'a, 'b>(of: &Element<'_>, among: &'b [Element<'a>]) -> Option<&'b Element<'a>> {
    let name = of.physical_name;
    let exact = among.iter().find(|other| other.physical_name == name);
    exact.or_else(|| among.iter().find(|other| other.physical_name.eq_ignore_ascii_case(name)))
}

/// Custom properties with a suggestion, which keeps a column from each grant that does not name it.
fn with_suggestion(custom: &[Node]) -> Value {
    let has_one = custom.iter().any(|item| item.text_at("property") == Some(SUGGESTION));
    let own = (!has_one).then(|| json!({"property": SUGGESTION, "value": "unreviewed"}));
    custom.iter().map(|item| json!(item)).chain(own).collect()
}

/// Whether a grant names a column, and so shows it in spite of a suggestion.
fn names(grant: &Rule, column: &str) -> bool {
    let masked = grant.masks.iter().map(|(selector, _)| selector);
    let mut selectors = masked.chain(grant.columns.iter().flatten());
    selectors.any(|selector| matches!(&selector.value, Selector::Column(name) if name == column))
}

/// The grants on one of a contract's datasets, in any of the schemas.
fn grants_on<'a>(
    contract: &'a Contract,
    dataset: &str,
    company: &'a Company,
    schemas: &[&'a str],
) -> Vec<&'a Rule> {
    let mut grants: Vec<&Rule> = Vec::new();
    for object in contract.objects.iter().filter(|object| object.name.value.trim() == dataset) {
        for &schema in schemas {
            let rules = rules_for(Placed { contract, object, schema }, company);
            grants.extend(rules.all().filter(|rule| rule.is_grant));
        }
    }
    grants
}

/// Folds the tables of the `technical` drafts into `contract`, which may be served from any of
/// `schemas`. There must be at least one.
pub fn merge(
    contract: &Contract,
    technical: &[Arc<Contract>],
    company: &Company,
    schemas: &[&str],
) -> Result<Merged, DraftError> {
    let root = contract.document().map_err(|_| DraftError::UnreadableContract)?;
    let drafts = Vec::from_iter(technical.iter().filter_map(|draft| draft.document().ok()));
    let tables = Vec::from_iter(drafts.iter().flat_map(Element::objects));
    let has_deprecated_key = root
        .get("apiVersion")
        .and_then(Node::text)
        .is_some_and(|version| version.trim_start_matches('v') >= "3.2");
    let mut editor = Editor::new(contract.text(), &root);
    let mut merged = Merged::default();
    let mut matched = false;
    for object in root.get("schema").map(Node::items).unwrap_or_default() {
        let own = Element::of(object);
        let dataset = own.name.unwrap_or_default();
        let Some(table) = twin(&own, &tables) else {
            merged.incompatible.push(format!("{dataset}: the new schema has no such table"));
            continue;
        };
        matched = true;
        for node in object.get("properties").map(Node::items).unwrap_or_default() {
            let old = Element::of(node);
            let name = format!("{dataset}.{}", old.name.unwrap_or_default());
            match twin(&old, &table.properties) {
                _ if old.is_computed => {}
                Some(new) => retype(&old, new, &name, &mut editor, &mut merged),
                None if old.deprecated => {}
                None => {
                    deprecate(node, has_deprecated_key, &mut editor);
                    merged.applied.push(format!(
                        "{name}: gone from the table, so marked deprecated; \
                         the dataset is not served until the column returns or is removed"
                    ));
                }
            }
        }
        let grants = grants_on(contract, dataset, company, schemas);
        editor.append(object, "properties", new_properties(&grants, &own, table, &mut merged));
    }
    if !matched {
        return Err(DraftError::NoCommonTable);
    }
    Ok(Merged { text: editor.finish()?, ..merged })
}

/// Marks a property as deprecated. Before 3.2, ODCS has no key for that.
fn deprecate(node: &Node, has_key: bool, editor: &mut Editor<'_>) {
    if has_key {
        editor.set(node, "deprecated", json!(true));
    } else {
        let status = json!({"property": "lifecycleStatus", "value": "deprecated"});
        editor.append(node, "customProperties", vec![status]);
    }
}

/// A property for each column of `table` that `object` lacks and can safely gain.
fn new_properties(
    grants: &[&Rule],
    object: &Element<'_>,
    table: &Element<'_>,
    merged: &mut Merged,
) -> Vec<Value> {
    let dataset = object.name.unwrap_or_default();
    let known = &object.properties;
    let mut added = Vec::new();
    for new in table.properties.iter().filter(|new| twin(new, known).is_none()) {
        let name = new.name.unwrap_or_default();
        if known.iter().any(|property| property.name == Some(name)) {
            let problem = "a new column has the name of another property";
            merged.incompatible.push(format!("{dataset}.{name}: {problem}"));
            continue;
        }
        if let Some(grant) = grants.iter().find(|grant| names(grant, name)) {
            let grant = match grant.origin {
                Origin::Contract => "a grant at the contract's root".to_owned(),
                Origin::Company(_) => format!("the company's grant {}", grant.label()),
            };
            let problem = format!("{grant} names this new column, and would show it");
            merged.incompatible.push(format!("{dataset}.{name}: {problem}"));
            continue;
        }
        merged.applied.push(format!(
            "{dataset}.{name}: added, and hidden until its `{SUGGESTION}` is confirmed or removed"
        ));
        let written = new.node.members();
        let member = |key: &&str| {
            let value = match *key {
                "required" => new.required.then_some(json!(true))?,
                "customProperties" => with_suggestion(new.node.items_at(key)),
                _ => written.get(*key).map(|node| json!(node))?,
            };
            Some(((*key).to_owned(), value))
        };
        added.push(TECHNICAL.iter().filter_map(member).collect());
    }
    added
}

fn retype(
    old: &Element<'_>,
    new: &Element<'_>,
    name: &str,
    editor: &mut Editor<'_>,
    merged: &mut Merged,
) {
    let mut breaks: Vec<String> = types::breaks(old, new)
        .iter()
        .map(|(code, words)| format!("{name}: {code}: {words}"))
        .collect();
    if let Some(spelling) = new.physical_type.filter(|_| breaks.is_empty()) {
        let is_same = old.physical_type.is_some() && types::breaks(new, old).is_empty();
        if !is_same {
            editor.set(old.node, "physicalType", json!(spelling));
            merged.applied.push(format!("{name}: its physical type is now {spelling}"));
        }
    }
    if old.required && !new.required {
        breaks.push(format!("{name}: REQUIRED_LOOSENED: the table does not require it"));
    }
    merged.incompatible.extend(breaks);
}
