//! Folds a new technical schema into a contract, by editing its text so that all else stays as it
//! is.

mod edit;

use std::sync::Arc;

use pactgate_contract::company::{Company, Placed};
use pactgate_contract::document::Node;
use pactgate_contract::odcs::{Contract, Origin, Rule, Selector};
use pactgate_contract::rules::rules_for;
use serde::Serialize;
use serde_json::{Value, json};

use super::DraftError;
use crate::diff::types;
use crate::tree::{self, flag, is_deprecated, list, physical_name, text};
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
fn twin<'a>(of: &Value, mut among: impl Iterator<Item = &'a Value> + Clone) -> Option<&'a Value> {
    let name = physical_name(of);
    let exact = among.clone().find(|other| physical_name(other) == name);
    exact.or_else(|| among.find(|other| physical_name(other).eq_ignore_ascii_case(name)))
}

/// Custom properties with a suggestion, which keeps a column from each grant that does not name it.
fn with_suggestion(custom: &[Value]) -> Value {
    let has_one = custom.iter().any(|item| text(item, "property") == Some(SUGGESTION));
    let own = (!has_one).then(|| json!({"property": SUGGESTION, "value": "unreviewed"}));
    custom.iter().cloned().chain(own).collect()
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
    let root = tree::node(contract.text()).ok_or(DraftError::UnreadableContract)?;
    let trees: Vec<Value> = technical.iter().map(|draft| tree::of(draft)).collect();
    let tables = trees.iter().flat_map(|draft| list(draft, "schema"));
    let has_deprecated_key = root
        .get("apiVersion")
        .and_then(Node::text)
        .is_some_and(|version| version.trim_start_matches('v') >= "3.2");
    let mut editor = Editor::new(contract.text(), &root);
    let mut merged = Merged::default();
    let mut matched = false;
    for object in root.get("schema").map(Node::items).unwrap_or_default() {
        let own = tree::json(object);
        let dataset = text(&own, "name").unwrap_or_default();
        let Some(table) = twin(&own, tables.clone()) else {
            merged.incompatible.push(format!("{dataset}: the new schema has no such table"));
            continue;
        };
        matched = true;
        for node in object.get("properties").map(Node::items).unwrap_or_default() {
            let old = tree::json(node);
            let name = format!("{dataset}.{}", text(&old, "name").unwrap_or_default());
            let is_computed =
                text(&old, "semanticType").is_some() && text(&old, "transformLogic").is_some();
            match twin(&old, list(table, "properties").iter()) {
                _ if is_computed => {}
                Some(new) => retype(node, [&old, new], &name, &mut editor, &mut merged),
                None if is_deprecated(&old) => {}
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
    object: &Value,
    table: &Value,
    merged: &mut Merged,
) -> Vec<Value> {
    let dataset = text(object, "name").unwrap_or_default();
    let known = list(object, "properties");
    let mut added = Vec::new();
    for new in list(table, "properties").iter().filter(|new| twin(new, known.iter()).is_none()) {
        let name = text(new, "name").unwrap_or_default();
        if tree::named(known, name).is_some() {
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
        let member = |key: &&str| match *key {
            "required" => flag(new, key).then(|| ((*key).to_owned(), json!(true))),
            "customProperties" => Some(((*key).to_owned(), with_suggestion(list(new, key)))),
            _ => Some(((*key).to_owned(), new.get(key)?.clone())),
        };
        added.push(TECHNICAL.iter().filter_map(member).collect());
    }
    added
}

fn retype(
    node: &Node,
    [old, new]: [&Value; 2],
    name: &str,
    editor: &mut Editor<'_>,
    merged: &mut Merged,
) {
    let mut breaks: Vec<String> = types::breaks(old, new)
        .iter()
        .map(|(code, words)| format!("{name}: {code}: {words}"))
        .collect();
    if let Some(spelling) = text(new, "physicalType").filter(|_| breaks.is_empty()) {
        let is_same = text(old, "physicalType").is_some_and(|_| types::breaks(new, old).is_empty());
        if !is_same {
            editor.set(node, "physicalType", json!(spelling));
            merged.applied.push(format!("{name}: its physical type is now {spelling}"));
        }
    }
    if flag(old, "required") && !flag(new, "required") {
        breaks.push(format!("{name}: REQUIRED_LOOSENED: the table does not require it"));
    }
    merged.incompatible.extend(breaks);
}
