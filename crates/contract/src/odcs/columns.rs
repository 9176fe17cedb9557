//! An object's properties, with the labels that selectors match.

use std::collections::HashSet;

use super::keys::{ContractReader, Section, is_near};
use super::model::{DateOptions, NestedField, Property};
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
    /// The column itself, then each field inside it.
    fields: Vec<NestedField>,
    awaits_review: bool,
}

impl Labels {
    /// One kind of label on the column or on any field inside it, each once.
    fn all(&self, kind: fn(&NestedField) -> &Vec<String>) -> Vec<String> {
        let mut seen = HashSet::new();
        self.fields.iter().flat_map(kind).filter(|label| seen.insert(*label)).cloned().collect()
    }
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
        let whole = self.gather(&section, NestedField::default(), true, &mut labels);
        labels.fields.insert(0, whole);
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
            classifications: labels.all(|field| &field.classifications),
            inherited: Vec::new(),
            tags: labels.all(|field| &field.tags),
            awaits_review: labels.awaits_review,
            nested: if labels.fields.len() > 1 { labels.fields } else { Vec::new() },
            formula: formula(&section),
            dates: DateOptions {
                format: option("format"),
                default_zone: option("defaultTimezone"),
            },
            key_position: section.is_true("primaryKey").then_some(position.unwrap_or(u32::MAX)),
        })
    }

    /// Adds a section's labels to `field`, and the fields inside it to `labels`. What has no path
    /// of its own, as an array's items or anything in a map, counts for the field around it.
    fn gather(
        &mut self,
        section: &Section<'_>,
        mut field: NestedField,
        has_paths: bool,
        labels: &mut Labels,
    ) -> NestedField {
        let is_classified = section.node("classification").is_some_and(|label| !label.is_blank());
        labels.awaits_review |= has_suggestion(section) && !is_classified;
        for entry in section.all("classification") {
            self.labels(entry, &mut field.classifications);
        }
        for entry in section.all("tags") {
            self.labels(entry, &mut field.tags);
        }
        for key in NESTING {
            let Some(node) = section.node(key) else { continue };
            let has_names = matches!(key, "properties" | "fields");
            let has_paths = has_paths && (has_names || key == "items");
            // JSON Schema's habit: a mapping from each field's name to the field.
            let by_name = has_names
                && node.is_map()
                && node.entries().iter().all(|entry| entry.value.text().is_none());
            let inner: Vec<(Option<&str>, &Node)> = if by_name {
                node.entries()
                    .iter()
                    .map(|entry| (Some(entry.key.as_str()), &entry.value))
                    .collect()
            } else {
                node.one_or_many().iter().map(|item| (None, item)).collect()
            };
            for (name, node) in inner {
                let section = self.section(node, &KEYS);
                let Some(name) = name.or(section.text("name")).filter(|_| has_names && has_paths)
                else {
                    field = self.gather(&section, field, has_paths && !has_names, labels);
                    continue;
                };
                let stored = section.text("physicalName").unwrap_or(name);
                let nested = NestedField {
                    names: [field.names.as_slice(), &[name.to_owned()]].concat(),
                    keys: [field.keys.as_slice(), &[stored.to_owned()]].concat(),
                    ..NestedField::default()
                };
                let nested = self.gather(&section, nested, true, labels);
                labels.fields.push(nested);
            }
        }
        field
    }

    fn labels(&mut self, entry: &Entry, labels: &mut Vec<String>) {
        let key = &entry.key;
        let hint = format!("write `{key}: label`, or `{key}: [one, another]`");
        if let Some(text) = entry.value.text().filter(|text| text.contains(',')) {
            let message = format!("`{text}` would be read as one label");
            self.if_governed().error(entry.value.span, message, &hint);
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
