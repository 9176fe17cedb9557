//! What a rule leaves of a document, and how `jsonb` prints that.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::generated::masks::{FIXED, Masks, NULL};

/// Its paths start with the column's name. No key has a dot in it.
#[derive(Default)]
pub struct Rule {
    pub masks: BTreeMap<String, String>,
    pub hide: BTreeSet<String>,
}

impl Rule {
    /// What is left of the value that lies at `path`.
    pub fn apply(&self, value: &Value, path: &str, masks: &Masks) -> Value {
        if let Some(mask) = self.masks.get(path) {
            return masked(value, mask, masks);
        }
        match value {
            Value::Array(items) => {
                Value::Array(items.iter().map(|item| self.apply(item, path, masks)).collect())
            }
            Value::Object(members) => {
                let mut kept = Map::new();
                for (key, member) in members {
                    let path = format!("{path}.{key}");
                    if !self.hide.contains(&path) {
                        kept.insert(key.clone(), self.apply(member, &path, masks));
                    }
                }
                Value::Object(kept)
            }
            scalar => scalar.clone(),
        }
    }
}

fn masked(value: &Value, mask: &str, masks: &Masks) -> Value {
    match value {
        Value::Array(items) if mask != NULL => {
            Value::Array(items.iter().map(|item| masked(item, mask, masks)).collect())
        }
        Value::String(text) => Value::from(masked_string(text, mask, masks)),
        Value::Number(number) if number.is_i64() => {
            let digits = masks.apply(mask, "integer", &number.to_string());
            Value::from(digits.map(|digits| digits.parse::<i64>().unwrap()))
        }
        Value::Number(_) if masks.resolved(mask, "number") == FIXED => json!(0),
        Value::Bool(_) if masks.resolved(mask, "boolean") == FIXED => json!(false),
        _ => Value::Null,
    }
}

/// A date or a timestamp counts as text, unless the mask is meant for its family.
fn masked_string(text: &str, mask: &str, masks: &Masks) -> Option<String> {
    let outline = text.replace(|character: char| character.is_ascii_digit(), "0");
    let (family, midnight) = match outline.strip_prefix("0000-00-00") {
        Some("") => ("date", ""),
        Some(clock) if clock.contains('+') => ("timestamp", "T00:00:00+00:00"),
        Some(_) => ("timestamp", "T00:00:00"),
        None => return masks.apply(mask, "text", text),
    };
    let is_listed = masks.named.get(mask).is_some_and(|by_family| by_family.contains_key(family));
    if is_listed || mask.starts_with("truncate") {
        Some(masks.apply(masks.resolved(mask, family), "date", text)? + midnight)
    } else {
        masks.apply(mask, "text", text)
    }
}

/// With shorter keys first, and a space after each comma and colon.
pub fn printed(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(printed)).join(", "))
        }
        Value::Object(members) => {
            let mut keys = Vec::from_iter(members.keys());
            keys.sort_by_key(|key| (key.len(), key.to_string()));
            let member = |key: &String| format!("{}: {}", json!(key), printed(&members[key]));
            format!("{{{}}}", Vec::from_iter(keys.into_iter().map(member)).join(", "))
        }
        scalar => scalar.to_string(),
    }
}
