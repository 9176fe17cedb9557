//! A contract's whole text as JSON, with every scalar as text.

use pactgate_contract::document::{Kind, Node, Source, parse};
use pactgate_contract::odcs::Contract;
use serde_json::Value;

pub fn node(text: &str) -> Option<Node> {
    parse(&Source::new("", text)).ok()
}

pub fn json(node: &Node) -> Value {
    match &node.kind {
        Kind::Null => Value::Null,
        Kind::Scalar { text, .. } => text.as_str().into(),
        Kind::List(items) => items.iter().map(json).collect(),
        Kind::Map(entries) => {
            entries.iter().map(|entry| (entry.key.clone(), json(&entry.value))).collect()
        }
    }
}

pub fn of(contract: &Contract) -> Value {
    node(contract.text()).as_ref().map_or(Value::Null, json)
}

/// The member with this key in any letter case, as the contract's reader takes it.
pub fn member<'a>(value: &'a Value, key: &str) -> &'a Value {
    let mut members = value.as_object().into_iter().flatten();
    members
        .find(|(known, _)| known.eq_ignore_ascii_case(key))
        .map_or(&Value::Null, |(_, found)| found)
}

pub fn text<'a>(value: &'a Value, key: &str) -> Option<&'a str> {
    member(value, key).as_str().map(str::trim)
}

pub fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    match member(value, key) {
        Value::Null => &[],
        Value::Array(items) => items,
        only => std::slice::from_ref(only),
    }
}

pub fn flag(value: &Value, key: &str) -> bool {
    text(value, key)
        .is_some_and(|word| ["true", "yes", "on"].contains(&word.to_ascii_lowercase().as_str()))
}

pub fn named<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().find(|item| text(item, "name") == Some(name))
}

pub fn is_deprecated(value: &Value) -> bool {
    let says = |item: &Value| {
        text(item, "property") == Some("lifecycleStatus")
            && text(item, "value").is_some_and(|status| status.eq_ignore_ascii_case("deprecated"))
    };
    flag(value, "deprecated") || list(value, "customProperties").iter().any(says)
}

/// The name that an engine is asked for.
pub fn physical_name(value: &Value) -> &str {
    text(value, "physicalName").or(text(value, "name")).unwrap_or_default()
}
