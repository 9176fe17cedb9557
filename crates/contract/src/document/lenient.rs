//! Reads the parts of a tree in which a slip is no error, and compares and prints what trees say.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{Kind, Node, Span};

static NOTHING: Node = Node { kind: Kind::Null, span: Span { start: 0, end: 0 }, tag: None };

impl Node {
    /// The null that stands for a value which was left out.
    pub fn nothing() -> &'static Node {
        &NOTHING
    }

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// A mapping's values by their exact keys. Of a repeated key, the last counts.
    pub fn members(&self) -> BTreeMap<&str, &Node> {
        self.entries().iter().map(|entry| (entry.key.as_str(), &entry.value)).collect()
    }

    /// The first of [`Node::members`] that is `key` in any letter case, or else a null. Unlike
    /// [`Node::get`], it gives the same for mappings that are equal.
    pub fn member(&self, key: &str) -> &Node {
        let found = self.entries().iter().rev().filter(|entry| entry.key.eq_ignore_ascii_case(key));
        found.min_by_key(|entry| entry.key.as_str()).map_or(Self::nothing(), |entry| &entry.value)
    }

    /// A member's text, without the white space around it.
    pub fn text_at(&self, key: &str) -> Option<&str> {
        self.member(key).text().map(str::trim)
    }

    /// A list's items, or else the node itself unless it is null.
    pub fn listed(&self) -> &[Node] {
        if self.is_null() { &[] } else { self.one_or_many() }
    }

    /// A member's items. A lone value is one item.
    pub fn items_at(&self, key: &str) -> &[Node] {
        self.member(key).listed()
    }

    /// The scalars among a member's items, as they are written.
    pub fn texts_at(&self, key: &str) -> Vec<String> {
        self.items_at(key).iter().filter_map(Node::text).map(str::to_owned).collect()
    }

    /// Whether a member is true, in any of YAML's spellings.
    pub fn is_true_at(&self, key: &str) -> bool {
        self.member(key).flag() == Some(true)
    }
}

/// Nodes are equal if they say the same. Places, quotes, tags and the order of keys do not count.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Null, Kind::Null) => true,
            (Kind::Scalar { .. }, Kind::Scalar { .. }) => self.text() == other.text(),
            (Kind::List(items), Kind::List(others)) => items == others,
            (Kind::Map(_), Kind::Map(_)) => self.members() == other.members(),
            _ => false,
        }
    }
}

/// Every scalar is given as text.
impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.kind {
            Kind::Null => serializer.serialize_unit(),
            Kind::Scalar { text, .. } => serializer.serialize_str(text),
            Kind::List(items) => serializer.collect_seq(items),
            Kind::Map(_) => serializer.collect_map(self.members()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::document::{Node, Source, parse};

    fn node(text: &str) -> Node {
        parse(&Source::new("f", text)).unwrap()
    }

    #[test]
    fn nodes_are_equal_if_they_say_the_same() {
        assert_eq!(node("{a: 1, b: [x]}"), node("b:\n- 'x'\na: 0\na: '1'"));
        for other in ["{a: 1.0, b: [x]}", "{A: 1, b: [x]}", "{a: 1, b: x}", "{a: 1, b: [x], c: ~}"]
        {
            assert_ne!(node("{a: 1, b: [x]}"), node(other), "{other}");
        }
    }

    #[test]
    fn members_are_read_in_any_case_and_shape() {
        let map = node("{Name: x, Name: ' y ', one: 1, many: [1, [2], 3], none: ~, flag: Yes}");
        assert_eq!(map.text_at("name"), Some("y"));
        assert_eq!(map.texts_at("one"), ["1"]);
        assert_eq!(map.texts_at("many"), ["1", "3"]);
        assert!(map.items_at("none").is_empty() && map.items_at("absent").is_empty());
        assert!(map.is_true_at("flag") && !map.is_true_at("one"));
    }
}
