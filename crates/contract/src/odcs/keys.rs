//! The keys of ODCS mappings: unknown ones are ignored, unless they look like one that matters.

use std::collections::HashSet;

use crate::document::{Entry, Findings, Located, Node, Span};

/// Keys whose misspelling could show data, and how many edits away a misspelling can be.
const NEAR_MISSES: [(&str, usize); 7] = [
    ("domain", 1),
    ("customProperties", 3),
    ("classification", 2),
    ("physicalName", 2),
    ("tags", 1),
    ("properties", 2),
    ("items", 1),
];
/// Keys that must be spelled exactly. Other ODCS tools would miss them in another spelling, and so
/// disagree on who sees what.
const EXACT: [&str; 4] = ["customProperties", "classification", "physicalName", "tags"];
/// Keys that have no bearing on what a contract's own rules show. Company rules read `domain`, and
/// `dataset_labels` checks it for them.
const HARMLESS: [&str; 11] = [
    "domain",
    "type",
    "apiVersion",
    "id",
    "version",
    "description",
    "deprecated",
    "logicalType",
    "physicalType",
    "primaryKey",
    "primaryKeyPosition",
];
/// Keys that have slipped out of a block when they turn up beside ODCS's own.
const POLICY: [&str; 6] = ["grants", "restrictions", "pin", "masks", "hide", "except_roles"];

/// The state of reading one file.
pub(super) struct ContractReader {
    pub found: Findings,
    /// Whether the file has a block. Without one, only a company rule can make a slip show data.
    pub governed: bool,
    /// The slips that are errors only under a company rule.
    pub dormant: Findings,
    /// The custom properties that were read as blocks. By address, since aliases share a span.
    pub placed: HashSet<*const Node>,
}

/// One ODCS mapping, by the keys that its author meant.
pub(super) struct Section<'a>(Vec<(&'static str, &'a Entry)>);

impl ContractReader {
    /// Reports what is an error in a file that rules bear on, and else a warning.
    pub fn slip(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        let message = message.into();
        let hint = hint.into();
        if !self.governed {
            self.found.warning(span, &message, &hint);
        }
        self.if_governed().error(span, message, hint);
    }

    /// Where the errors go that count only in a file that rules bear on.
    pub fn if_governed(&mut self) -> &mut Findings {
        if self.governed { &mut self.found } else { &mut self.dormant }
    }

    /// Picks the `known` keys out of a mapping.
    pub fn section<'a>(&mut self, node: &'a Node, known: &[&'static str]) -> Section<'a> {
        let mut spelled: Vec<(&'static str, &'a Entry)> = Vec::new();
        let mut guessed = Vec::new();
        for entry in node.entries() {
            let written = letters(&entry.key);
            let Some(key) = known.iter().copied().find(|key| key.eq_ignore_ascii_case(&written))
            else {
                guessed.extend(self.near_miss(entry, known).map(|key| (key, entry)));
                continue;
            };
            if entry.key != key {
                self.respelled(entry, key);
            }
            if !HARMLESS.contains(&key) {
                if spelled.iter().any(|(seen, _)| *seen == key) {
                    let (message, hint) = duplicate(entry);
                    self.slip(entry.span, message, hint);
                }
                self.yaml_tags(entry);
            }
            spelled.push((key, entry));
        }
        self.stray_policy(node);
        // A near miss is read too, so that it causes one error and not several.
        guessed.append(&mut spelled);
        Section(guessed)
    }

    /// Reports the keys of a block in a mapping that is outside it.
    pub fn stray_policy(&mut self, node: &Node) {
        for entry in node.entries() {
            if POLICY.iter().any(|key| key.eq_ignore_ascii_case(entry.key.trim())) {
                let message = format!("`{}` has no effect outside the `pactgate` block", entry.key);
                let hint = "indent it under the block's `value`";
                self.if_governed().error(entry.span, message, hint);
            }
        }
    }

    fn is_guarded(&self, key: &str) -> bool {
        self.governed && !HARMLESS.contains(&key) || key == "customProperties"
    }

    fn respelled(&mut self, entry: &Entry, key: &str) {
        if EXACT.contains(&key) && self.is_guarded(key) {
            self.misspelled(entry, key);
        } else {
            let message = format!("`{}` is read as `{key}`", entry.key);
            self.found.warning(entry.span, message, format!("ODCS spells it `{key}`"));
        }
    }

    fn near_miss(&mut self, entry: &Entry, known: &[&str]) -> Option<&'static str> {
        // In braces, `tags:pii` without its space is one key with no value.
        let head = entry.key.split([':', '=', ' ']).next().filter(|_| entry.value.is_blank());
        let (key, _) = NEAR_MISSES.into_iter().find(|&(key, reach)| {
            known.contains(&key)
                && (is_near(&entry.key, key, reach) || head.is_some_and(|h| is_near(h, key, 0)))
        })?;
        self.misspelled(entry, key);
        self.is_guarded(key).then_some(key)
    }

    fn misspelled(&mut self, entry: &Entry, key: &str) {
        let message = format!("`{}` is not an ODCS key, but is close to one", entry.key);
        let findings = if self.is_guarded(key) { &mut self.found } else { &mut self.dormant };
        findings.error(entry.span, message, format!("did you mean `{key}`?"));
    }

    fn yaml_tags(&mut self, entry: &Entry) {
        let nodes = std::iter::once(&entry.value).chain(entry.value.items());
        for tag in nodes.filter_map(|node| node.tag.as_ref()) {
            let message = format!("the YAML tag `{}` in `{}` has no effect", tag.value, entry.key);
            self.slip(tag.span, message, "write the value out, in quotes if it starts with `!`");
        }
    }
}

impl<'a> Section<'a> {
    /// Every entry for `key`: more than one only after a duplicate or a near miss.
    pub fn all(&self, key: &str) -> Vec<&'a Entry> {
        self.0.iter().filter(|(known, _)| *known == key).map(|(_, entry)| *entry).collect()
    }

    /// The last entry for `key`, which is the one that other YAML readers keep.
    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.0.iter().rfind(|(known, _)| *known == key).map(|(_, entry)| *entry)
    }

    pub fn node(&self, key: &str) -> Option<&'a Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.node(key).filter(|node| !node.is_blank())?.text()
    }

    pub fn string(&self, key: &str) -> Option<String> {
        self.text(key).map(str::to_owned)
    }

    pub fn located(&self, key: &str) -> Option<Located<String>> {
        Some(Located { value: self.string(key)?, span: self.node(key)?.span })
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.node(key).and_then(Node::flag) == Some(true)
    }
}

/// The message and hint for a repeated key.
pub(super) fn duplicate(entry: &Entry) -> (String, &'static str) {
    let hint = "only the last one counts: keep one, or add the `-` that starts a new item";
    (format!("duplicate key `{}`", entry.key), hint)
}

/// Whether `written` is within `reach` edits of the ASCII `meant`, apart from case and punctuation.
pub(super) fn is_near(written: &str, meant: &str, reach: usize) -> bool {
    // Each letter that `meant` lacks takes an edit. That settles most words without a copy.
    let is_foreign = |letter: &char| !meant.chars().any(|own| own.eq_ignore_ascii_case(letter));
    if folded(written).filter(is_foreign).nth(reach).is_some() {
        return false;
    }
    let written = letters(written);
    let meant = letters(meant);
    written.chars().count().abs_diff(meant.len()) <= reach
        && strsim::osa_distance(&written, &meant) <= reach
}

/// The letters and digits of a word, in lower case.
pub(super) fn letters(word: &str) -> String {
    folded(word).collect()
}

fn folded(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}
