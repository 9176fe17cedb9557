//! Reads the form in which PostgreSQL stores a view's query: `{KIND :field value :list (a b)}`.

use std::iter::Peekable;

/// Deeper queries are not judged, so that no walk of one can exhaust the stack.
const MAX_DEPTH: usize = 100;

/// The `rtekind`s of an entry in a query's list of sources.
pub(super) const RELATION: &str = "0";
pub(super) const SUBQUERY: &str = "1";
pub(super) const JOIN: &str = "2";
pub(super) const VALUES: &str = "5";
pub(super) const CTE: &str = "6";
pub(super) const GROUP: &str = "9";

pub(super) struct Node<'a> {
    pub kind: &'a str,
    fields: Vec<(&'a str, Vec<Item<'a>>)>,
}

/// A part of a field's value. Lists are flattened, so that a field is a run of these.
enum Item<'a> {
    Word(&'a str),
    Node(Node<'a>),
}

struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start_matches([' ', '\n', '\t']);
        let mut is_escaped = false;
        let end = text.bytes().position(|byte| {
            let ends =
                !is_escaped && matches!(byte, b' ' | b'\n' | b'\t' | b'(' | b')' | b'{' | b'}');
            is_escaped = !is_escaped && byte == b'\\';
            ends
        });
        let (token, rest) = text.split_at_checked(end.unwrap_or(text.len()).max(1))?;
        self.0 = rest;
        Some(token)
    }
}

impl<'a> Node<'a> {
    /// The query of a view's rule.
    pub fn query(text: &'a str) -> Option<Self> {
        let mut tokens = Tokens(text.strip_prefix("({")?).peekable();
        Self::read(&mut tokens, 0).filter(|node| node.kind == "QUERY")
    }

    /// Reads from after a `{` to its `}`.
    fn read(tokens: &mut Peekable<Tokens<'a>>, depth: usize) -> Option<Self> {
        let kind = tokens.next().filter(|_| depth < MAX_DEPTH)?;
        let mut fields = Vec::new();
        while tokens.next_if_eq(&"}").is_none() {
            let name = tokens.next()?.strip_prefix(':')?;
            let mut items = Vec::new();
            let mut lists = 0_usize;
            // The first token is a value even if it starts with a colon, as a column's name may.
            loop {
                match tokens.next()? {
                    "{" => items.push(Item::Node(Self::read(tokens, depth + 1)?)),
                    "(" => lists += 1,
                    ")" => lists = lists.checked_sub(1)?,
                    "}" => return None,
                    word => items.push(Item::Word(word)),
                }
                let next = *tokens.peek()?;
                if lists == 0 && (next == "}" || next.starts_with(':')) {
                    break;
                }
            }
            fields.push((name, items));
        }
        Some(Self { kind, fields })
    }

    fn field(&self, name: &str) -> &[Item<'a>] {
        let found = self.fields.iter().find(|(field, _)| *field == name);
        found.map(|(_, items)| items.as_slice()).unwrap_or_default()
    }

    pub fn words(&self, name: &str) -> Vec<&'a str> {
        self.field(name).iter().filter_map(Item::word).collect()
    }

    pub fn word(&self, name: &str) -> Option<&'a str> {
        self.field(name).first()?.word()
    }

    pub fn is(&self, name: &str, word: &str) -> bool {
        self.word(name) == Some(word)
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.word(name)?.parse().ok()
    }

    /// Whether a field says anything but false or nothing. One that is missing is not trusted to.
    pub fn has(&self, name: &str) -> bool {
        !matches!(self.field(name), [Item::Word("false" | "<>")])
    }

    pub fn nodes(&self, name: &str) -> Vec<&Self> {
        self.field(name).iter().filter_map(Item::node).collect()
    }

    pub fn node(&self, name: &str) -> Option<&Self> {
        self.field(name).first()?.node()
    }

    /// The items of a list by their places, where a dropped column leaves a gap.
    pub fn places(&self, name: &str) -> Vec<Option<&Self>> {
        self.field(name).iter().map(Item::node).collect()
    }

    pub fn children(&self) -> Vec<&Self> {
        self.fields.iter().flat_map(|(_, items)| items).filter_map(Item::node).collect()
    }

    /// Itself, and every node within it.
    pub fn all(&self) -> Vec<&Self> {
        let mut found = Vec::new();
        let mut waiting = vec![self];
        while let Some(node) = waiting.pop() {
            waiting.extend(node.children());
            found.push(node);
        }
        found
    }

    /// The table or view that a source reads. Up to version 15, a view also lists itself.
    pub fn relation(&self) -> Option<u32> {
        let reads = self.is("rtekind", RELATION) && self.has("inFromCl");
        self.number("relid").filter(|_| reads)
    }

    /// The function that it calls, if it is a call.
    pub fn function(&self) -> Option<u32> {
        ["funcid", "opfuncid", "aggfnoid", "winfnoid"].iter().find_map(|name| self.number(name))
    }

    /// For a column, the places of its source and of itself in that, both from 0.
    pub fn column(&self) -> Option<(usize, usize)> {
        let place = |name: &str| self.number::<usize>(name)?.checked_sub(1);
        place("varno").zip(place("varattno"))
    }
}

impl<'a> Item<'a> {
    fn word(&self) -> Option<&'a str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Node(_) => None,
        }
    }

    fn node(&self) -> Option<&Node<'a>> {
        match self {
            Self::Node(node) => Some(node),
            Self::Word(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_taken_for_structure() {
        let text = r#"({QUERY :name :hasAggs :names ("a\ \}" ":b") :hasAggs false
                       :list (<> {VAR :varno 2 :varattno 1}) :bytes 2 [ 1 0 ]})"#;
        let query = Node::query(text).unwrap();
        assert!(query.is("name", ":hasAggs") && !query.has("hasAggs") && query.has("missing"));
        assert_eq!(query.words("names").len(), 2);
        assert_eq!(query.places("list").last().unwrap().unwrap().column(), Some((1, 0)));
        assert_eq!(query.words("bytes"), ["2", "[", "1", "0", "]"]);
        assert!(Node::query("({QUERY :a {VAR :b 1})").is_none());
    }
}
