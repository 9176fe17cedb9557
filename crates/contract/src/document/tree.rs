//! The tree that a file parses to.

use super::{Located, Span};

/// A value in a file. One reached through an alias has the place of its anchor.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it holds.
    pub kind: Kind,
    /// A scalar's text, a collection's start, or the key of a value that was left out.
    pub span: Span,
    /// A YAML tag such as `!include`, unless it only names the type that the value has anyway.
    pub tag: Option<Located<String>>,
}

/// The shapes of a [`Node`].
#[derive(Clone, Debug)]
pub enum Kind {
    /// Nothing, `~` or `null`.
    Null,
    /// Kept as text, so that `1.10`, `no` and a 19-digit id stay what their author wrote.
    Scalar {
        /// The text, with escapes and folding resolved.
        text: String,
        /// Whether it had no quotes.
        plain: bool,
    },
    /// A sequence.
    List(Vec<Node>),
    /// A mapping in file order, duplicate keys included, and then what `<<` merged into it.
    Map(Vec<Entry>),
}

/// A key and its value.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key's text.
    pub key: String,
    /// Where the key is.
    pub span: Span,
    /// The value.
    pub value: Node,
}

impl Node {
    /// A scalar's text.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A list's items, or none for any other shape.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => &[],
        }
    }

    /// A list's items, or else the node itself.
    pub fn one_or_many(&self) -> &[Node] {
        if self.is_list() { self.items() } else { std::slice::from_ref(self) }
    }

    /// A mapping's entries, or none for any other shape.
    pub fn entries(&self) -> &[Entry] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The value of the last `key`, in any letter case.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let found = self.entries().iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key));
        found.map(|entry| &entry.value)
    }

    /// The items of a list, or the values of a mapping.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.entries().iter().map(|entry| &entry.value))
    }

    /// A truth value, in any of YAML's spellings.
    pub fn flag(&self) -> Option<bool> {
        match self.text()?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// Whether this is null, or text of nothing but white space.
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Null) || self.text().is_some_and(|text| text.trim().is_empty())
    }

    /// Whether this is a sequence.
    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// Whether this is a mapping.
    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    /// The shape, as messages name it.
    pub fn shape(&self) -> &'static str {
        match self.kind {
            Kind::Null => "nothing",
            Kind::Scalar { .. } => "a single value",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a mapping",
        }
    }
}
