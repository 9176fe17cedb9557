//! Reading in which nothing that was written is ignored.
//!
//! Each method reports what is wrong and returns the rest, so one run finds every mistake.

use std::collections::HashSet;

use pactgate_sql::spelling::suggest;

use super::{Entry, Findings, Located, Node, Span};

/// A value, with the key that messages call it by.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// The key as written. An item has the key of its list.
    pub key: &'a str,
    /// Where the key is, or the item.
    pub span: Span,
    /// The value.
    pub node: &'a Node,
}

/// A mapping whose keys come from a fixed set.
#[derive(Debug)]
pub struct Fields<'a> {
    owner: Field<'a>,
    known: Vec<(&'static str, Field<'a>)>,
    has_unknown: bool,
}

impl<'a> From<&'a Entry> for Field<'a> {
    fn from(entry: &'a Entry) -> Self {
        Self { key: &entry.key, span: entry.span, node: &entry.value }
    }
}

impl<'a> Field<'a> {
    /// A single value that is not blank.
    pub fn text(self, found: &mut Findings) -> Option<Located<String>> {
        let text = self.shaped(self.node.text().is_some(), "a single value", found)?.text()?;
        Some(Located { value: text.to_owned(), span: self.node.span })
    }

    /// A single value that `read` understands. The message quotes it, so this is not for secrets.
    pub fn parsed<T>(
        self,
        found: &mut Findings,
        hint: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let text = self.text(found)?;
        let value = read(text.value.trim());
        if value.is_none() {
            found.error(text.span, format!("`{}` is not a valid `{}`", text.value, self.key), hint);
        }
        value
    }

    /// A truth value.
    pub fn flag(self, found: &mut Findings) -> Option<bool> {
        self.parsed(found, "write `true` or `false`", |_| self.node.flag())
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(self, found: &mut Findings) -> Vec<Field<'a>> {
        let items = self.present(found).map(Node::one_or_many).unwrap_or_default();
        items.iter().map(|node| Field { key: self.key, span: node.span, node }).collect()
    }

    /// A name or a list of names, trimmed.
    pub fn names(self, found: &mut Findings) -> Vec<Located<String>> {
        if let Some(text) = self.node.text().filter(|text| text.contains(',')) {
            let message = format!("`{text}` would be read as one name");
            found.error(self.node.span, message, format!("write a list: `{}: [a, b]`", self.key));
            return Vec::new();
        }
        let names = self.items(found).into_iter().filter_map(|item| item.text(found));
        names.map(|name| Located { value: name.value.trim().to_owned(), span: name.span }).collect()
    }

    /// The entries of a mapping whose keys the author chooses, each key once.
    pub fn entries(self, found: &mut Findings) -> Vec<Field<'a>> {
        let entries = self.mapping(found).unwrap_or_default();
        let mut seen = HashSet::new();
        let mut fields = Vec::new();
        for entry in entries {
            if seen.insert(entry.key.as_str()) {
                fields.push(Field::from(entry));
            } else {
                duplicate(entry, found);
            }
        }
        fields
    }

    /// A mapping with keys among `known`.
    pub fn fields(self, known: &[&'static str], found: &mut Findings) -> Option<Fields<'a>> {
        self.matched(known, |a, b| a == b, found)
    }

    /// A mapping with keys among `known`, in any letter case.
    pub fn fields_in_any_case(
        self,
        known: &[&'static str],
        found: &mut Findings,
    ) -> Option<Fields<'a>> {
        self.matched(known, str::eq_ignore_ascii_case, found)
    }

    /// Reports `[]` and `{}`, for the keys where they can only be a slip.
    pub fn filled(self, found: &mut Findings) -> Self {
        if (self.node.is_list() || self.node.is_map()) && self.node.children().next().is_none() {
            let message = format!("`{}` is empty", self.key);
            found.error(self.span, message, "fill it in, or remove it");
        }
        self
    }

    fn matched(
        self,
        known: &[&'static str],
        same: fn(&str, &str) -> bool,
        found: &mut Findings,
    ) -> Option<Fields<'a>> {
        let mut fields = Fields { owner: self, known: Vec::new(), has_unknown: false };
        for entry in self.mapping(found)? {
            match known.iter().copied().find(|key| same(key, &entry.key)) {
                Some(key) if fields.get(key).is_some() => duplicate(entry, found),
                Some(key) => fields.known.push((key, Field::from(entry))),
                None => {
                    let hint = suggest(&entry.key, known.iter().copied());
                    found.error(entry.span, format!("unknown key `{}`", entry.key), hint);
                    fields.has_unknown = true;
                }
            }
        }
        Some(fields)
    }

    fn mapping(self, found: &mut Findings) -> Option<&'a [Entry]> {
        self.shaped(self.node.is_map(), "a mapping", found).map(Node::entries)
    }

    fn shaped(self, fits: bool, shape: &str, found: &mut Findings) -> Option<&'a Node> {
        let node = self.present(found)?;
        if !fits {
            let message = format!("`{}` has {} where {shape} belongs", self.key, node.shape());
            let hint = if node.is_map() || node.is_list() {
                "check the dashes and brackets; text that has `: ` or starts with one needs quotes"
            } else {
                "write `key: value` pairs, indented under it or in braces"
            };
            found.error(self.span, message, hint);
        }
        fits.then_some(node)
    }

    fn present(self, found: &mut Findings) -> Option<&'a Node> {
        if let Some(tag) = &self.node.tag {
            let message = format!("`{}` is a YAML tag, not a value of `{}`", tag.value, self.key);
            let hint = "put text that starts with `!` in quotes; in SQL, negate with NOT";
            found.error(tag.span, message, hint);
            return None;
        }
        if self.node.is_blank() {
            let message = format!("`{}` has no value", self.key);
            found.error(self.span, message, "give it a value, or remove it");
            return None;
        }
        Some(self.node)
    }
}

impl<'a> Fields<'a> {
    /// The value of `key`, if it was written.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.known.iter().find(|(known, _)| *known == key).map(|(_, field)| *field)
    }

    /// The value of a key that must be there. `example` is a value for the hint to show.
    pub fn require(&self, key: &str, example: &str, found: &mut Findings) -> Option<Field<'a>> {
        let field = self.get(key);
        if field.is_none() {
            let message = format!("`{key}` is missing from `{}`", self.owner.key);
            found.error(self.owner.span, message, format!("add `{key}: {example}`"));
        }
        field
    }

    /// Whether an unknown key was reported, which may be one that seems to be missing.
    pub fn has_unknown(&self) -> bool {
        self.has_unknown
    }
}

fn duplicate(entry: &Entry, found: &mut Findings) {
    let hint = "keep one of the two, or add the `-` that starts a new item";
    found.error(entry.span, format!("duplicate key `{}`", entry.key), hint);
}
