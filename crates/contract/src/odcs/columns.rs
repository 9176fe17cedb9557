//! An object's properties, with the labels that selectors match.

use std::collections::HashSet;

use super::keys::{ContractReader, Section, is_near};
use super::model::{DateOptions, Property};
use super::read::is_deprecated;
use super::{Formula, types};
use crate::document::{Entry, Node};

const KEYS: [&str; 21] = [
    "name",
    "physicalName",
    "description",
    "deprecated",
    "logicalType",
    "physicalType",
    "primaryKey",
    "primaryKeyPosition",
    "semanticType",
    "transformLogic",
    "classification",
    "tags",
    "customProperties",
    "properties",
    "fields",
    "items",
    "map",
    "key",
    "value",
    "keys",
    "values",
];
/// Keys that hold nested fields. Some are not ODCS's, but a label under them is still meant.
const NESTING: [&str; 8] =
    ["properties", "fields", "items", "map", "key", "value", "keys", "values"];

#[derive(Default)]
struct Labels {
    classifications: Vec<String>,
    tags: Vec<String>,
    awaits_review: bool,
}

impl ContractReader {
    pub fn properties(&mut self, object: &Section<'_>) -> Vec<Property> {
        let mut seen = HashSet::new();
        let mut properties = Vec::new();
        for node in self.list(object, "properties") {
            let Some(property) = self.property(node) else { continue };
            if seen.insert(property.name.value.clone()) {
                properties.push(property);
            } else {
                let message = format!("a second property named `{}`", property.name.value);
                self.slip(property.name.span, message, "only the first is read: merge the two");
            }
        }
        let mut key: Vec<&mut u32> =
            properties.iter_mut().filter_map(|property| property.key_position.as_mut()).collect();
        key.sort();
        for (position, rank) in key.into_iter().zip(1..) {
            *position = rank;
        }
        properties
    }

    fn property(&mut self, node: &Node) -> Option<Property> {
        let section = self.section(node, &KEYS);
        let mut labels = Labels::default();
        self.gather(&section, &mut labels);
        let physical_name = self.physical_name(&section);
        let name = self.name(&section, node.span, "a property")?;
        // Key columns without a position follow those with one, in file order.
        let position = section.text("primaryKeyPosition").and_then(|text| text.parse().ok());
        let of_items = |key: &str| section.node("items")?.get(key)?.text();
        let option =
            |key: &str| Some(node.get("logicalTypeOptions")?.get(key)?.text()?.trim().to_owned());
        let element = types::declared(of_items("physicalType"), of_items("logicalType"), None);
        let physical = section.text("physicalType");
        let logical = section.text("logicalType");
        Some(Property {
            name,
            physical_name,
            description: section.string("description"),
            deprecated: is_deprecated(&section),
            required: node.get("required").and_then(Node::flag) == Some(true),
            is_physical: types::declared(physical, None, None).is_some(),
            declared_type: types::declared(physical, logical, element),
            classifications: labels.classifications,
            tags: labels.tags,
            awaits_review: labels.awaits_review,
            formula: formula(&section),
            dates: DateOptions {
                format: option("format"),
                default_zone: option("defaultTimezone"),
            },
            key_position: section.is_true("primaryKey").then_some(position.unwrap_or(u32::MAX)),
        })
    }

    /// Adds the labels of a field and of every field inside it.
    fn gather(&mut self, section: &Section<'_>, labels: &mut Labels) {
        let is_classified = section.node("classification").is_some_and(|label| !label.is_blank());
        labels.awaits_review |= has_suggestion(section) && !is_classified;
        for entry in section.all("classification") {
            self.labels(entry, &mut labels.classifications);
        }
        for entry in section.all("tags") {
            self.labels(entry, &mut labels.tags);
        }
        for key in NESTING {
            let Some(node) = section.node(key) else { continue };
            // JSON Schema's habit: a mapping from each field's name to the field.
            let by_name = matches!(key, "properties" | "fields")
                && node.entries().iter().all(|entry| entry.value.text().is_none());
            let fields: Vec<&Node> = if by_name {
                node.children().collect()
            } else {
                node.one_or_many().iter().collect()
            };
            for field in fields {
                let nested = self.section(field, &KEYS);
                self.gather(&nested, labels);
            }
        }
    }

    fn labels(&mut self, entry: &Entry, labels: &mut Vec<String>) {
        let key = &entry.key;
        let hint = format!("write `{key}: label`, or `{key}: [one, another]`");
        if let Some(text) = entry.value.text().filter(|text| text.contains(',') && self.governed) {
            let message = format!("`{text}` would be read as one label");
            self.found.error(entry.value.span, message, &hint);
        }
        for node in entry.value.one_or_many() {
            if node.is_blank() {
                if self.governed && node.tag.is_none() {
                    self.found.warning(node.span, format!("`{key}` has no value"), &hint);
                }
            } else if let Some(text) = node.text() {
                let label = text.trim().to_lowercase();
                if !labels.contains(&label) {
                    labels.push(label);
                }
            } else {
                let span = if entry.value.is_list() { node.span } else { entry.span };
                let message = format!("`{key}` has {} where a label belongs", node.shape());
                self.slip(span, message, &hint);
            }
        }
    }
}

fn has_suggestion(section: &Section<'_>) -> bool {
    let custom = section.node("customProperties").map(Node::one_or_many).unwrap_or_default();
    let mut names = custom.iter().filter_map(|item| item.get("property")?.text());
    names.any(|name| is_near(name, "suggestedClassification", 2))
}

/// The formula of a property that is computed rather than stored.
fn formula(section: &Section<'_>) -> Option<Formula> {
    let sql = section.located("transformLogic")?;
    let kind = section.text("semanticType")?.trim();
    let is_measure = kind.eq_ignore_ascii_case("measure");
    (is_measure || kind.eq_ignore_ascii_case("dimension")).then_some(Formula { is_measure, sql })
}
