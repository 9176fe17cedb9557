//! Users in JSON or YAML: a mapping by name, or a list of records.

use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Entry, Findings, Kind, Node, Source, Span, parse};

use super::columns::{Column, Columns, Listed};
use super::{Export, showing};
use crate::config::users::Declared;

/// One user, before the checks.
struct Record<'a> {
    /// The key that it is under, in a mapping by name.
    name: Option<&'a str>,
    span: Span,
    node: &'a Node,
    cells: Vec<(Column<'a>, &'a Entry)>,
}

pub(super) fn read(source: &Arc<Source>, declared: &Declared) -> Result<Export, Diagnostic> {
    let root = parse(source)?;
    let is_all = |all: &&Node| {
        all.is_list() || (root.entries().len() == 1 && all.children().all(Node::is_map))
    };
    let all = root.get("users").filter(is_all).unwrap_or(&root);
    let mut columns = Columns::new(declared);
    let named = all.entries().iter().map(|user| (Some(user.key.as_str()), user.span, &user.value));
    let records: Vec<Record<'_>> = named
        .chain(all.items().iter().map(|node| (None, node.span, node)))
        .map(|(name, span, node)| Record { name, span, node, cells: cells(node, &columns) })
        .collect();

    let mut found = Findings::new(&showing(source, &shown(&records)));
    let is_table = all.is_list() || all.is_map();
    if !is_table {
        let hint = "write a mapping by name or a list of records; `[]` is nobody";
        found.error(all.span, format!("the file holds {}, not users", all.shape()), hint);
    }
    let users = records.iter().filter_map(|it| user(it, &mut columns, &mut found)).collect();
    columns.finish(&mut found);
    Ok((is_table.then_some(users), found))
}

/// A record's values, with those under `attributes`. A key without one may be part of a password.
fn cells<'a>(record: &'a Node, columns: &Columns<'a>) -> Vec<(Column<'a>, &'a Entry)> {
    let is_given = |e: &&Entry| !matches!(e.value.kind, Kind::Null) || e.value.tag.is_some();
    let is_group = |e: &&Entry| e.key.eq_ignore_ascii_case("attributes") && e.value.is_map();
    let (groups, own): (Vec<&Entry>, Vec<&Entry>) = record.entries().iter().partition(is_group);
    let meanings = columns.classify(own.iter().map(|entry| entry.key.as_str()));
    let grouped = groups.into_iter().flat_map(|group| group.value.entries());
    let grouped = grouped.map(|entry| (Column::Attribute(&entry.key), entry));
    let cells = meanings.into_iter().zip(own).chain(grouped);
    cells.filter(|(column, entry)| is_given(entry) || matches!(column, Column::Switch(_))).collect()
}

/// The parts of the file that diagnostics may show.
fn shown(records: &[Record<'_>]) -> Vec<Span> {
    let mut spans = Vec::new();
    for record in records {
        spans.extend(record.name.map(|_| record.span));
        for (column, entry) in &record.cells {
            spans.push(entry.span);
            if !matches!(column, Column::Password | Column::Other) {
                let values = entry.value.one_or_many().iter().filter(|it| it.text().is_some());
                spans.extend(values.map(|value| value.span));
            }
        }
    }
    spans
}

fn user<'a>(
    record: &Record<'a>,
    columns: &mut Columns<'a>,
    found: &mut Findings,
) -> Option<Listed> {
    let cell = |wanted| record.cells.iter().find(|(column, _)| *column == wanted).map(|(_, e)| *e);
    let own = || cell(Column::Name).and_then(|entry| Some((entry.value.text()?, entry.value.span)));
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

fn check<'a>(record: &Record<'a>, columns: &mut Columns<'a>, found: &mut Findings) {
    if !record.node.is_map() {
        let message = format!("a user is {}, not a mapping", record.node.shape());
        return found.error(record.span, message, "give it keys such as `password` and `roles`");
    }
    // The usual message would quote the tag, which is the password.
    let is_tagged = |(column, entry): &&(Column<'_>, &Entry)| {
        *column == Column::Password && entry.value.tag.is_some()
    };
    if let Some((_, entry)) = record.cells.iter().find(is_tagged) {
        return found.error(
            entry.span,
            "`password` starts with `!`, as a YAML tag does",
            "put it in quotes",
        );
    }
    let headings = record.cells.iter().map(|(column, e)| (*column, e.key.as_str(), e.span));
    columns.check(headings, found);
}
