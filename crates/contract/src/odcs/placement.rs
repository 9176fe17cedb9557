//! Finds `pactgate` blocks, and everything that was meant as one but would not be enforced.

use std::collections::HashSet;
use std::ptr;

use super::block::{self, Level};
use super::keys::{ContractReader, Section, duplicate, is_near, letters};
use super::model::Block;
use crate::document::{Entry, Field, Node};

const NAME: &str = "pactgate";
const FORM: &str = "write `customProperties: [{property: pactgate, value: ...}]`, \
                    at the root or on an object under `schema`";

/// Whether anything in the tree is meant as a block.
pub(super) fn has_block(node: &Node) -> bool {
    claim(node).is_some() || node.entries().iter().any(is_bare) || node.children().any(has_block)
}

impl ContractReader {
    /// The block among the custom properties of the root or an object.
    pub fn policy(&mut self, section: &Section<'_>, level: Level) -> Block {
        let mut policy = None;
        for list in section.all("customProperties") {
            for item in list.value.one_or_many() {
                let Some(name) = claim(item) else {
                    self.stray_policy(item);
                    continue;
                };
                self.placed.insert(ptr::from_ref(item));
                if !list.value.is_list() {
                    let message = format!("`{}` is a mapping, not a list", list.key);
                    self.found.error(list.span, message, "put `- ` before `property: pactgate`");
                }
                let block = self.block(item, name, level);
                if policy.is_some() {
                    let hint = "move its rules into the first";
                    self.found.error(name.value.span, "a second `pactgate` block", hint);
                } else {
                    policy = Some(block);
                }
            }
        }
        policy.unwrap_or_default()
    }

    /// Reports blocks that were not read, and the duplicate keys that nothing else has reported.
    ///
    /// Call it last: of two equal findings the first is kept, which must be the error.
    pub fn sweep(&mut self, node: &Node) {
        if self.placed.contains(&ptr::from_ref(node)) {
            return;
        }
        if let Some(name) = claim(node) {
            let written = name.value.text().unwrap_or(NAME);
            let message = format!("a `{written}` block is not enforced in this place");
            self.found.error(name.value.span, message, FORM);
            return;
        }
        let mut seen = HashSet::new();
        for entry in node.entries() {
            if is_bare(entry) {
                let message = format!("`{}` is a key here, so it is not enforced", entry.key);
                self.found.error(entry.span, message, FORM);
            }
            if !seen.insert(entry.key.as_str()) {
                let (message, hint) = duplicate(entry);
                self.found.warning(entry.span, message, hint);
            }
        }
        for child in node.children() {
            self.sweep(child);
        }
    }

    fn block(&mut self, item: &Node, name: &Entry, level: Level) -> Block {
        let found = &mut self.found;
        let written = Field::from(name).text(found);
        if let Some(written) = written.filter(|written| written.value != NAME) {
            let message = format!("the custom property `{}` is not enforced", written.value);
            found.error(written.span, message, "did you mean `pactgate`?");
        }
        // Strict here too: `restrictions`, indented one step too little, lands beside `value`.
        let property = Field { key: NAME, span: name.span, node: item };
        let known = ["property", "value", "id", "description", "vendor"];
        self.stray_policy(item);
        let found = &mut self.found;
        let Some(fields) = property.fields(&known, found) else { return Block::default() };
        if !fields.has_unknown() {
            fields.require("property", NAME, found);
            fields.require("value", "{grants: [...]}", found);
        }
        fields.get("value").map(|value| block::read(value, level, found)).unwrap_or_default()
    }
}

/// The entry by which a mapping calls itself the `pactgate` custom property, however misspelled.
fn claim(node: &Node) -> Option<&Entry> {
    let value = node.entries().iter().find(|entry| is_near(&entry.key, "value", 1));
    let has_rules = value.is_some_and(|value| holds_rules(&value.value));
    node.entries().iter().find(|entry| {
        // Contracts, teams and users have a `name` too, and may well be called pactgate.
        let stands_in = has_rules
            && node.get("property").is_none()
            && ["name", "key", "id"].iter().any(|key| key.eq_ignore_ascii_case(&entry.key));
        (stands_in || is_near(&entry.key, "property", 3))
            && entry.value.text().is_some_and(|text| resembles_name(text, has_rules))
    })
}

fn is_bare(entry: &Entry) -> bool {
    resembles_name(&entry.key, holds_rules(&entry.value))
}

/// Whether a value looks like a block, or like a list of its rules.
fn holds_rules(node: &Node) -> bool {
    let keys = ["grants", "restrictions", "pin", "roles", "rows", "masks", "hide"];
    node.one_or_many().iter().any(|node| keys.iter().any(|key| node.get(key).is_some()))
}

/// Whether a word could be a slip for `pactgate`. Two edits are allowed only for what holds rules,
/// since `fact_date` is that near.
fn resembles_name(word: &str, has_rules: bool) -> bool {
    is_near(word, NAME, 1)
        || (has_rules && (is_near(word, NAME, 2) || letters(word).contains(NAME)))
}
