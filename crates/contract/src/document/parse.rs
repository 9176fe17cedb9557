//! From YAML or JSON text to a tree.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, StrInput, Tag};

use super::decode::failure;
use super::{Diagnostic, Entry, Kind, Located, Node, Source, Span, syntax};

/// How deep values may nest. Every walk of a tree recurses, so this bounds their stacks too.
const MAX_DEPTH: usize = 100;
/// The most memory for one tree. Aliases are copied, so a few lines could ask for gigabytes.
const MAX_TREE_BYTES: usize = 192 * 1024 * 1024;

/// Parses the one document of a file. An empty file gives a null.
pub fn parse(source: &Arc<Source>) -> Result<Node, Diagnostic> {
    parse_within(source, usize::MAX)
}

/// As [`parse`], for a file that uses aliases at most `most_aliases` times.
pub fn parse_within(source: &Arc<Source>, most_aliases: usize) -> Result<Node, Diagnostic> {
    let events = Parser::new_from_str(source.text());
    let mut builder =
        Builder { source, events, anchors: HashMap::new(), bytes: 0, aliases: 0, most_aliases };
    let mut root = Node { kind: Kind::Null, span: Span::default(), tag: None };
    loop {
        match builder.event()?.0 {
            Event::StreamEnd { .. } => return Ok(root),
            Event::DocumentStart { .. } => {}
            _ => continue,
        }
        let Some(document) = builder.node(0)?.filter(|node| !node.is_blank()) else { continue };
        if !root.is_blank() {
            let hint = "remove the `---` before it, or give it a file of its own";
            return Err(failure(source, document.span, "a second YAML document", hint));
        }
        root = document;
    }
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    bytes: usize,
    aliases: usize,
    most_aliases: usize,
}

impl<'a> Builder<'a> {
    fn event(&mut self) -> Result<(Event<'a>, granit_parser::Span), Diagnostic> {
        match self.events.next_event() {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) => {
                let (problem, hint) = syntax::explain(error.kind());
                let start = self.offset(error.marker());
                let message = format!("invalid YAML: {problem}");
                Err(failure(self.source, Span { start, end: start }, &message, hint))
            }
            None => Ok((Event::stream_end(), granit_parser::Span::default())),
        }
    }

    /// The next value, or `None` at the end of a collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Diagnostic> {
        let (event, place) = self.event()?;
        let span = self.span(place);
        self.charge(size_of::<Node>(), depth, span)?;
        let tag = event.tag().filter(|tag| !names_a_type(tag)).map(|tag| Located {
            value: tag.original(),
            span: place.tag_span().map_or(span, |place| self.span(place)),
        });
        let is_string = event.tag().and_then(Tag::core_suffix) == Some("str");
        let anchor = event.anchor_id();
        let kind = match event {
            Event::Scalar { value, style, .. } => {
                let plain = style.is_plain() && !is_string;
                if plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL") {
                    Kind::Null
                } else {
                    Kind::Scalar { text: value.into_owned(), plain }
                }
            }
            Event::SequenceStart { .. } => Kind::List(self.items(depth + 1)?),
            Event::MappingStart { .. } => Kind::Map(self.entries(depth + 1)?),
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth, span).map(Some),
            _ => return Ok(None),
        };
        let node = Node { kind, span, tag };
        if let Some(anchor) = anchor {
            self.charge(weight(&node), depth, span)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Diagnostic> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth)? {
            items.push(item);
        }
        Ok(items)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Diagnostic> {
        let mut entries = Vec::new();
        let mut merged = None;
        while let Some(key) = self.node(depth)? {
            let Some(mut value) = self.node(depth)? else { break };
            let span = key.span;
            if matches!(value.kind, Kind::Null) {
                value.span = span;
            }
            // A tag on the key is reported as one on its value would be.
            value.tag = value.tag.or(key.tag);
            let key = match key.kind {
                Kind::Scalar { text, plain: true } if text == "<<" => {
                    let is_mapping = |node: &Node| node.is_map() && node.tag.is_none();
                    let usable = value.tag.is_none() && value.one_or_many().iter().all(is_mapping);
                    if !usable || merged.is_some() {
                        let message = "`<<` comes once in a mapping, and merges only mappings";
                        let hint = "write `<<: *anchor`, or `<<: [*first, *second]`";
                        return Err(failure(self.source, span, message, hint));
                    }
                    merged = Some(value);
                    continue;
                }
                Kind::Scalar { text, .. } => text,
                Kind::Null => "null".to_owned(),
                Kind::List(_) => "[...]".to_owned(),
                Kind::Map(_) => "{...}".to_owned(),
            };
            entries.push(Entry { key, span, value });
        }
        if let Some(merged) = merged {
            merge(&mut entries, &merged);
        }
        Ok(entries)
    }

    fn alias(&mut self, anchor: usize, depth: usize, span: Span) -> Result<Node, Diagnostic> {
        self.aliases += 1;
        if self.aliases > self.most_aliases {
            let message = format!("the file uses more than {} aliases", self.most_aliases);
            let hint = "write some of the values out, or raise `limits.yaml_aliases`";
            return Err(failure(self.source, span, &message, hint));
        }
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            let message = "an alias inside the value that it names";
            return Err(failure(self.source, span, message, "write the value out"));
        };
        self.charge(weight(&node), depth + height(&node), span)?;
        Ok(node)
    }

    fn charge(&mut self, bytes: usize, depth: usize, span: Span) -> Result<(), Diagnostic> {
        self.bytes += bytes;
        if depth > MAX_DEPTH {
            let message = format!("values are nested more than {MAX_DEPTH} deep");
            return Err(failure(self.source, span, &message, "flatten the file"));
        }
        if self.bytes > MAX_TREE_BYTES {
            let message = "the file has too many values, counting each use of an alias";
            return Err(failure(self.source, span, message, "split it, or use fewer aliases"));
        }
        Ok(())
    }

    fn span(&self, place: granit_parser::Span) -> Span {
        let start = self.offset(&place.start);
        Span { start, end: self.offset(&place.end).max(start) }
    }

    fn offset(&self, marker: &Marker) -> usize {
        let text = self.source.text();
        let counted = || text.char_indices().nth(marker.index()).map(|(at, _)| at);
        text.floor_char_boundary(marker.byte_offset().or_else(counted).unwrap_or(text.len()))
    }
}

fn names_a_type(tag: &Tag) -> bool {
    tag.core_suffix().is_some_and(|name| name != "null")
}

/// A mapping's own keys win, and then those of the earlier of the merged mappings.
fn merge(entries: &mut Vec<Entry>, merged: &Node) {
    let mut taken: HashSet<String> = entries.iter().map(|entry| entry.key.clone()).collect();
    for mapping in merged.one_or_many() {
        entries.extend(mapping.entries().iter().filter(|e| !taken.contains(&e.key)).cloned());
        taken.extend(mapping.entries().iter().map(|entry| entry.key.clone()));
    }
}

/// About the memory that a copy of `node` takes.
fn weight(node: &Node) -> usize {
    let keys: usize = node.entries().iter().map(|entry| entry.key.len()).sum();
    let text = node.text().map_or(0, str::len) + node.tag.as_ref().map_or(0, |t| t.value.len());
    size_of::<Node>() + keys + text + node.children().map(weight).sum::<usize>()
}

fn height(node: &Node) -> usize {
    node.children().map(height).max().map_or(0, |below| below + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(node: &Node) -> String {
        let tag = node.tag.as_ref().map_or("", |tag| tag.value.as_str());
        let entry = |entry: &Entry| format!("{}={}", entry.key, show(&entry.value));
        let body = match &node.kind {
            Kind::Null => "~".to_owned(),
            Kind::Scalar { text, plain: true } => text.clone(),
            Kind::Scalar { text, plain: false } => format!("'{text}'"),
            Kind::List(all) => format!("[{}]", all.iter().map(show).collect::<Vec<_>>().join(" ")),
            Kind::Map(all) => format!("({})", all.iter().map(entry).collect::<Vec<_>>().join(" ")),
        };
        format!("{tag}{body}")
    }

    #[test]
    fn trees_keep_what_was_written() {
        for (text, tree) in [
            ("", "~"),
            ("a: 1.10\nb: no\nc: 9007199254740993123", "(a=1.10 b=no c=9007199254740993123)"),
            ("a:\nb: null\nc: 'null'\nd: !!str null", "(a=~ b=~ c='null' d='null')"),
            ("a: 1\na: 2", "(a=1 a=2)"),
            ("a: !held\nb: ! held", "(a=!held~ b=!held)"),
            ("a: &x {k: 1, l: 2}\nb: {<<: *x, l: 3}", "(a=(k=1 l=2) b=(l=3 k=1))"),
            ("{\n\t\"a\": [\n\t\t\"\\ud83e\\udd80\"\n\t]\n}", "(a=['🦀'])"),
            ("%YAML 1.2\n---\na: 1\n...\n---\n# nothing\n", "(a=1)"),
        ] {
            assert_eq!(show(&parse(&Source::new("f", text)).unwrap()), tree);
        }
    }

    #[test]
    fn spans_count_bytes() {
        let text = "# été\né: [ü, here]\n";
        let span = parse(&Source::new("f", text)).unwrap().get("é").unwrap().items()[1].span;
        assert_eq!(text.get(span.start..span.end), Some("here"));
    }

    #[test]
    fn errors_are_located() {
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let large = "x".repeat(1 << 20);
        let uses = ["*a"; 20].join(", ");
        let expanding = format!("a: &a {large}\nb: &b [{uses}]\nc: [{}]", ["*b"; 20].join(", "));
        for (text, line, message, hint) in [
            ("a: 1\n---\nb: 2", 3, "second", "---"),
            ("a: 1\nb: c: d", 2, "`:`", "quotes"),
            ("a: 1\nb: *c", 2, "anchor", "quotes"),
            ("a: 1\n<<: 2", 2, "<<", "*anchor"),
            ("a: &a [*a]", 1, "alias", "write"),
            (deep.as_str(), 1, "deep", "flatten"),
            (expanding.as_str(), 3, "too many", "aliases"),
        ] {
            let error = parse(&Source::new("f", text)).unwrap_err();
            assert_eq!(error.line(), line, "{error}");
            assert!(error.message.contains(message) && error.hint.contains(hint), "{error}");
        }
    }
}
