//! Users in JSON or YAML: a mapping by name, or a list of records.

use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Entry, Findings, Kind, Node, Source, Span, parse};

use super::columns::{ColumnKind, Columns, Listed};
use super::{Export, showing};
use crate::config::users::Declared;

/// One user, before the checks.
struct UserRecord<'a> {
    /// The key that it is under, in a mapping by name.
    name: Option<&'a str>,
    span: Span,
    node: &'a Node,
    cells: Vec<(ColumnKind<'a>, &'a Entry)>,
}

pub(super) fn read(
    source: &Arc<Source>,
    declared: &Declared,
    has_purposes: bool,
) -> Result<Export, Diagnostic> {
    let root = parse(source)?;
    let is_all = |all: &&Node| {
        all.is_list() || (root.entries().len() == 1 && all.children().all(Node::is_map))
    };
    let all = root.get("users").filter(is_all).unwrap_or(&root);
    let mut columns = Columns::new(declared, has_purposes);
    let named = all.entries().iter().map(|user| (Some(user.key.as_str()), user.span, &user.value));
    let records: Vec<UserRecord<'_>> = named
        .chain(all.items().iter().map(|node| (None, node.span, node)))
        .map(|(name, span, node)| UserRecord { name, span, node, cells: cells(node, &columns) })
        .collect();

    let mut found = Findings::new(&showing(source, &shown(&records)));
    let is_table = all.is_list() || all.is_map();
    if !is_table {
        let hint = "write a mapping by name or a list of records; `[]` is nobody";
        found.error(all.span, format!("the file holds {}, not users", all.shape()), hint);
    }
    let users =
        records.iter().filter_map(|record| user(record, &mut columns, &mut found)).collect();
    columns.finish(&mut found);
    Ok((is_table.then_some(users), found))
}

/// A record's values, with those under `attributes`. A key without one may be part of a password.
fn cells<'a>(record: &'a Node, columns: &Columns<'a>) -> Vec<(ColumnKind<'a>, &'a Entry)> {
    let is_given =
        |entry: &&Entry| !matches!(entry.value.kind, Kind::Null) || entry.value.tag.is_some();
    let is_group =
        |entry: &&Entry| entry.key.eq_ignore_ascii_case("attributes") && entry.value.is_map();
    let (groups, own): (Vec<&Entry>, Vec<&Entry>) = record.entries().iter().partition(is_group);
    let meanings = columns.classify(own.iter().map(|entry| entry.key.as_str()));
    let grouped = groups.into_iter().flat_map(|group| group.value.entries());
    let grouped = grouped.map(|entry| (ColumnKind::Attribute(&entry.key), entry));
    let cells = meanings.into_iter().zip(own).chain(grouped);
    cells
        .filter(|(column, entry)| is_given(entry) || matches!(column, ColumnKind::Switch(_)))
        .collect()
}

/// The parts of the file that diagnostics may show.
fn shown(records: &[UserRecord<'_>]) -> Vec<Span> {
    let mut spans = Vec::new();
    for record in records {
        spans.extend(record.name.map(|_| record.span));
        for (column, entry) in &record.cells {
            spans.push(entry.span);
            if !matches!(column, ColumnKind::Password | ColumnKind::Other) {
                let values =
                    entry.value.one_or_many().iter().filter(|value| value.text().is_some());
                spans.extend(values.map(|value| value.span));
            }
        }
    }
    spans
}

fn user<'a>(
    record: &UserRecord<'a>,
    columns: &mut Columns<'a>,
    found: &mut Findings,
) -> Option<Listed> {
    let cell =
        |wanted| record.cells.iter().find(|(column, _)| *column == wanted).map(|(_, entry)| *entry);
    let own =
        || cell(ColumnKind::Name).and_then(|entry| Some((entry.value.text()?, entry.value.span)));
    let name = record
        .name
        .map(|name| (name, record.span))
        .or_else(own)
        .filter(|(name, _)| !name.trim().is_empty());
    let ((), is_sound) = found.part(|found| check(record, columns, found));
    match name {
        Some((name, span)) if is_sound => {
            let cells = record.cells.iter().map(|(column, entry)| (*column, entry.value.clone()));
            Some(columns.user(name, span, cells.collect(), found))
        }
        None if is_sound => {
            found.error(record.span, "a user has no name", "add `name`, `user` or `username`");
            None
        }
        name => name.map(|(name, span)| Listed::faulty(name, span)),
    }
}

fn check<'a>(record: &UserRecord<'a>, columns: &mut Columns<'a>, found: &mut Findings) {
    if !record.node.is_map() {
        let message = format!("a user is {}, not a mapping", record.node.shape());
        return found.error(record.span, message, "give it keys such as `password` and `roles`");
    }
    // The usual message would quote the tag, which is the password.
    let is_tagged = |(column, entry): &&(ColumnKind<'_>, &Entry)| {
        *column == ColumnKind::Password && entry.value.tag.is_some()
    };
    if let Some((_, entry)) = record.cells.iter().find(is_tagged) {
        return found.error(
            entry.span,
            "`password` starts with `!`, as a YAML tag does",
            "put it in quotes",
        );
    }
    let headings =
        record.cells.iter().map(|(column, entry)| (*column, entry.key.as_str(), entry.span));
    columns.check(headings, found);
}
