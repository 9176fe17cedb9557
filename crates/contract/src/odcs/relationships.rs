//! Foreign keys. One that cannot be understood is no error, unless a rule follows its dataset's
//! keys.

use super::model::Relationship;
use crate::document::{Node, Span};

/// The foreign keys on an object's properties, then its own, and where those are that cannot be
/// read. `schema` is every object in the file.
pub(super) fn read(object: &Node, schema: &[Node]) -> (Vec<Relationship>, Vec<Span>) {
    let mut found = Vec::new();
    let mut unread = Vec::new();
    let mut add =
        |key: &Node, from: Option<Vec<&str>>| match from.and_then(|from| link(from, key, schema)) {
            Some(relationship) => found.push(relationship),
            None => unread.push(key.span),
        };
    for property in list(object, "properties") {
        let Some(name) = text(property, "name") else { continue };
        foreign_keys(property).for_each(|key| add(key, Some(vec![name])));
    }
    foreign_keys(object).for_each(|key| add(key, own(object, key, schema)));
    (found, unread)
}

fn foreign_keys(node: &Node) -> impl Iterator<Item = &Node> {
    list(node, "relationships")
        .iter()
        .filter(|key| !key.is_blank())
        .filter(|key| text(key, "type").is_none_or(|kind| kind.eq_ignore_ascii_case("foreignKey")))
}

/// The properties under `from`, provided that all are this object's.
fn own<'a>(object: &'a Node, key: &'a Node, schema: &'a [Node]) -> Option<Vec<&'a str>> {
    let name = text(object, "name")?;
    list(key, "from")
        .iter()
        .map(|node| {
            let (owner, property) = reference(node, schema)?;
            owner.is_none_or(|owner| owner == name).then_some(property)
        })
        .collect()
}

fn link(from: Vec<&str>, key: &Node, schema: &[Node]) -> Option<Relationship> {
    let to: Vec<_> =
        list(key, "to").iter().map(|node| reference(node, schema)).collect::<Option<_>>()?;
    let dataset = to.first()?.0?;
    let fits = from.len() == to.len() && to.iter().all(|(object, _)| *object == Some(dataset));
    fits.then(|| Relationship {
        from: from.into_iter().map(str::to_owned).collect(),
        dataset: dataset.to_owned(),
        to: to.iter().map(|&(_, property)| property.to_owned()).collect(),
    })
}

/// The object, if one is given, and the property that a reference names.
fn reference<'a>(node: &'a Node, schema: &'a [Node]) -> Option<(Option<&'a str>, &'a str)> {
    let written = node.text().filter(|_| !node.is_blank())?.trim();
    let (file, path) = written.rsplit_once('#').unwrap_or(("", written));
    // This file's ids say nothing about another's.
    let schema: &[Node] = if file.is_empty() { schema } else { &[] };
    let parts: Vec<&str> =
        path.trim_start_matches('/').split(if path.contains('/') { '/' } else { '.' }).collect();
    if parts.contains(&"") {
        return None;
    }
    match *parts.as_slice() {
        [property] => Some((None, property)),
        [object, property] if !path.contains('/') => Some((Some(object), property)),
        ["schema", object, "properties", property] => {
            let owner = find(schema, object);
            let column = owner.and_then(|owner| find(list(owner, "properties"), property));
            let name = |node: Option<&'a Node>| text(node?, "name");
            Some((Some(name(owner).unwrap_or(object)), name(column).unwrap_or(property)))
        }
        _ => None,
    }
}

fn find<'a>(nodes: &'a [Node], wanted: &str) -> Option<&'a Node> {
    let by = |key: &str| nodes.iter().find(|node| text(node, key) == Some(wanted));
    by("id").or_else(|| by("name"))
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map(Node::one_or_many).unwrap_or_default()
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key).filter(|value| !value.is_blank())?.text()
}
