//! Edits YAML or JSON in place. The result is read again, and must be the tree that was meant.

use std::ops::Range;

use pactgate_contract::document::{Kind, Node, Source, parse};
use serde_json::{Value, json};

use crate::draft::DraftError;
use crate::draft::import::scalar;

pub(super) struct Editor<'a> {
    text: &'a str,
    root: &'a Node,
    is_json: bool,
    edits: Vec<(Range<usize>, String)>,
    /// A mapping, a key, and the value that it should then have.
    meant: Vec<(*const Node, String, Value)>,
}

/// A value as it is read back, with each truth value as text.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Bool(truth) => truth.to_string().into(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), as_text(member))).collect()
        }
        other => other.clone(),
    }
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str, root: &'a Node) -> Self {
        Self {
            text,
            root,
            is_json: serde_json::from_str::<Value>(text).is_ok(),
            edits: Vec::new(),
            meant: Vec::new(),
        }
    }

    fn written(&self, value: &Value) -> String {
        match value {
            _ if self.is_json => value.to_string(),
            Value::String(text) => scalar(text),
            Value::Array(items) => format!(
                "[{}]",
                items.iter().map(|item| self.written(item)).collect::<Vec<_>>().join(", ")
            ),
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by_key(|(key, _)| !matches!(key.as_str(), "name" | "property"));
                let members: Vec<_> = members
                    .iter()
                    .map(|(key, member)| format!("{}: {}", scalar(key), self.written(member)))
                    .collect();
                format!("{{{}}}", members.join(", "))
            }
            other => other.to_string(),
        }
    }

    fn split(&self, at: usize) -> (&'a str, &'a str) {
        self.text.split_at_checked(at).unwrap_or((self.text, ""))
    }

    fn column(&self, at: usize) -> usize {
        self.split(at).0.chars().rev().take_while(|c| *c != '\n').count()
    }

    /// Notes the value that a key should have after the edits.
    fn expect_value(&mut self, map: &Node, key: &str, value: &Value) {
        let key = map
            .entries()
            .iter()
            .map(|entry| entry.key.as_str())
            .find(|written| written.eq_ignore_ascii_case(key))
            .unwrap_or(key);
        self.meant.push((map, key.to_owned(), as_text(value)));
    }

    pub fn set(&mut self, map: &Node, key: &str, value: Value) {
        self.expect_value(map, key, &value);
        let value = self.written(&value);
        if let Some(old) = map.get(key) {
            return self.edits.push((old.span.start..old.span.end, value));
        }
        let Some(entry) = map.entries().get(1).or(map.entries().first()) else { return };
        let next = entry.span.start;
        let is_flow = self.split(map.span.start).1.starts_with('{');
        let separator =
            if is_flow { ", ".to_owned() } else { format!("\n{}", " ".repeat(self.column(next))) };
        self.edits.push((next..next, format!("{}: {value}{separator}", self.written(&key.into()))));
    }

    /// Adds items to the end of the list under `key`.
    pub fn append(&mut self, map: &Node, key: &str, items: Vec<Value>) {
        if items.is_empty() {
            return;
        }
        let Some(list) = map.get(key) else { return self.set(map, key, items.into()) };
        self.expect_value(
            map,
            key,
            &list.items().iter().map(|item| json!(item)).chain(items.clone()).collect(),
        );
        let items = items.iter().map(|item| self.written(item));
        let rest = self.split(list.span.start).1;
        let (at, added) = if rest.starts_with('[') {
            let inside = self.split(list.span.start + closing(rest)).0.trim_end();
            let comma = if inside.ends_with([',', '[']) { "" } else { ", " };
            (inside.len(), format!("{comma}{}", items.collect::<Vec<_>>().join(", ")))
        } else {
            let last = list.items().last().map_or(list.span.start, |item| item.span.start);
            let dash = self.split(last).0.rfind('-').unwrap_or(last);
            let indent = " ".repeat(self.column(dash));
            (self.item_end(dash), items.map(|item| format!("\n{indent}- {item}")).collect())
        };
        self.edits.push((at..at, added));
    }

    /// Where the item of a list ends whose dash is at byte `dash`.
    fn item_end(&self, dash: usize) -> usize {
        let indent = self.column(dash);
        let mut at = dash;
        let mut end = dash;
        for (index, line) in self.split(dash).1.split('\n').enumerate() {
            let content = line.trim_start();
            match content.chars().next() {
                Some(_) if index == 0 || line.len() - content.len() > indent => {
                    end = at + line.len();
                }
                None | Some('#') => {}
                Some(_) => break,
            }
            at += line.len() + 1;
        }
        end
    }

    /// The tree that the edited text should read as.
    fn expected(&self, node: &Node) -> Value {
        match &node.kind {
            Kind::List(items) => items.iter().map(|item| self.expected(item)).collect(),
            Kind::Map(entries) => {
                let mut members: serde_json::Map<_, _> = entries
                    .iter()
                    .map(|entry| (entry.key.clone(), self.expected(&entry.value)))
                    .collect();
                for (_, key, value) in
                    self.meant.iter().filter(|(map, ..)| std::ptr::eq(*map, node))
                {
                    // The items that a list had may have edits of their own.
                    let own =
                        members.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
                    let longer = value
                        .as_array()
                        .map(|all| own.iter().chain(all.iter().skip(own.len())).cloned().collect());
                    members.insert(key.clone(), longer.unwrap_or_else(|| value.clone()));
                }
                members.into()
            }
            _ => json!(node),
        }
    }

    pub fn finish(mut self) -> Result<String, DraftError> {
        self.edits.sort_by_key(|(range, _)| range.start);
        let mut text = String::new();
        let mut copied = 0;
        for (range, new) in &self.edits {
            text.extend([self.text.get(copied..range.start).ok_or(DraftError::UnsafeEdit)?, new]);
            copied = range.end;
        }
        text += self.split(copied).1;
        let is_right = parse(&Source::new("", text.as_str()))
            .is_ok_and(|edited| json!(edited) == self.expected(self.root));
        if is_right { Ok(text) } else { Err(DraftError::UnsafeEdit) }
    }
}

/// Where the bracket that `text` starts with is closed.
fn closing(text: &str) -> usize {
    let mut depth = 0_usize;
    // The character that ends the open quote or comment.
    let mut until = None;
    let mut previous = ' ';
    for (at, character) in text.char_indices() {
        match (until, character) {
            (Some('"'), '"') if previous == '\\' => {}
            (Some(end), _) if end == character => until = None,
            (Some(_), _) => {}
            (None, '"' | '\'') if !previous.is_alphanumeric() => until = Some(character),
            (None, '#') if previous.is_whitespace() => until = Some('\n'),
            (None, '[') => depth += 1,
            (None, ']') if depth <= 1 => return at,
            (None, ']') => depth -= 1,
            _ => {}
        }
        previous = if previous == '\\' && character == '\\' { ' ' } else { character };
    }
    text.len()
}
