//! What the columns of an export mean, and the user that a row of them makes.

use std::collections::{BTreeMap, HashSet};

use pactgate_contract::document::{Entry, Findings, Kind, Node, Span};
use pactgate_sql::spelling::is_slip;

use super::switch::Switch;
use crate::config::users::Declared;

/// The headings of a login name, the best first: beside a `username`, `name` is what the person
/// is called.
const NAMES: [&str; 3] = ["username", "user", "name"];
const MAX_LISTED: usize = 12;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ColumnKind<'a> {
    Name,
    Password,
    /// `roles`, `purposes` or `may_act_as`.
    Names(&'static str),
    Attribute(&'a str),
    Switch(Switch),
    Other,
}

/// One user of a file.
pub(super) struct Listed {
    /// The user, in the shape of an entry under `users`.
    pub entry: Entry,
    pub state: AccountState,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AccountState {
    Enabled,
    /// Its row has an error, which has been reported.
    Faulty,
    /// Its row's cells may have shifted, so its name may be a password and must be kept nowhere.
    Garbled,
    Disabled,
}

impl Listed {
    /// A user of whom only the name can be made out.
    pub fn faulty(name: &str, span: Span) -> Self {
        let value = Node { kind: Kind::Null, span, tag: None };
        Self {
            entry: Entry { key: name.trim().to_owned(), span, value },
            state: AccountState::Faulty,
        }
    }
}

/// Reads the headings of one file.
pub(super) struct Columns<'a> {
    declared: &'a Declared,
    /// Each column but the name, under its folded heading.
    known: Vec<(String, &'a str, ColumnKind<'a>)>,
    /// Where each unknown heading was first seen.
    unknown: BTreeMap<String, Span>,
}

impl<'a> Columns<'a> {
    /// `purposes` is a column only if the configuration `has_purposes`, and no such attribute.
    pub fn new(declared: &'a Declared, has_purposes: bool) -> Self {
        let fixed = [
            ("password", ColumnKind::Password),
            ("roles", ColumnKind::Names("roles")),
            ("may_act_as", ColumnKind::Names("may_act_as")),
        ];
        let is_column = has_purposes && declared.keys().all(|name| fold(name) != "purposes");
        let purposes = is_column.then_some(("purposes", ColumnKind::Names("purposes")));
        let attributes = declared.keys().map(|name| (name.as_str(), ColumnKind::Attribute(name)));
        let known = fixed.into_iter().chain(purposes).chain(attributes);
        let known = known.map(|(name, column)| (fold(name), name, column)).collect();
        Self { declared, known, unknown: BTreeMap::new() }
    }

    /// The meaning of each heading.
    pub fn classify<'h>(&self, headings: impl Iterator<Item = &'h str>) -> Vec<ColumnKind<'a>> {
        let classify = |heading: &str| {
            let folded = fold(heading);
            let alike = self.known.iter().filter(|(known, ..)| *known == folded);
            let best = alike.min_by_key(|(_, name, _)| *name != heading.trim());
            let switch = || Switch::of(&folded).filter(|_| self.near_miss(heading).is_none());
            let column =
                best.map(|(.., column)| *column).or_else(|| switch().map(ColumnKind::Switch));
            let column = column.unwrap_or(ColumnKind::Other);
            (column, NAMES.iter().position(|name| *name == folded && column == ColumnKind::Other))
        };
        let ranked: Vec<_> = headings.map(classify).collect();
        let best = ranked.iter().filter_map(|(_, rank)| *rank).min();
        let settle =
            |(column, rank)| if best.is_some() && rank == best { ColumnKind::Name } else { column };
        ranked.into_iter().map(settle).collect()
    }

    /// Reports a column that comes twice, and a near miss: a lost role can lift a restriction.
    /// Notes the other unknown ones.
    pub fn check<'h>(
        &mut self,
        headings: impl Iterator<Item = (ColumnKind<'a>, &'h str, Span)>,
        found: &mut Findings,
    ) {
        let mut seen = HashSet::new();
        for (column, heading, span) in headings {
            if column == ColumnKind::Other {
                match self.near_miss(heading) {
                    Some(name) => {
                        let hint = format!("did you mean `{name}`? If not, rename or remove it");
                        found.error(span, format!("unknown column `{heading}`"), hint);
                    }
                    None => drop(self.unknown.entry(heading.to_owned()).or_insert(span)),
                }
            } else if !seen.insert(column) && !matches!(column, ColumnKind::Switch(_)) {
                found.error(span, format!("a second `{heading}`"), "keep one of the two");
            }
        }
    }

    fn near_miss(&self, heading: &str) -> Option<&str> {
        let folded = fold(heading);
        let known = self.known.iter().map(|(known, name, _)| (known.as_str(), *name));
        let others = [("attributes", "attributes")];
        let (_, name) =
            known.chain(others).find(|(known, _)| folded != *known && is_slip(&folded, known))?;
        Some(name)
    }

    /// A user, from the cells that are not empty.
    pub fn user(
        &self,
        name: &str,
        span: Span,
        cells: Vec<(ColumnKind<'a>, Node)>,
        found: &mut Findings,
    ) -> Listed {
        let entry = |key: &str, value: Node| Entry { key: key.to_owned(), span: value.span, value };
        let mapping = |entries| Node { kind: Kind::Map(entries), span, tag: None };
        let mut keys = Vec::new();
        let mut attributes = Vec::new();
        let mut state = AccountState::Enabled;
        for (column, cell) in cells {
            state = state.max(column.state(name.trim(), &cell, found));
            match column {
                _ if cell.is_blank() && cell.tag.is_none() => {}
                ColumnKind::Name | ColumnKind::Switch(_) | ColumnKind::Other => {}
                ColumnKind::Password => keys.push(entry("password", cell)),
                ColumnKind::Names(key) => keys.push(entry(key, split(cell))),
                ColumnKind::Attribute(key) => {
                    let ty = self.declared.get(key).and_then(Option::as_ref);
                    let is_list = ty.is_some_and(|ty| ty.element().is_some());
                    attributes.push(entry(key, if is_list { split(cell) } else { cell }));
                }
            }
        }
        keys.push(entry("attributes", mapping(attributes)));
        Listed { entry: Entry { key: name.trim().to_owned(), span, value: mapping(keys) }, state }
    }

    /// Reports the unknown headings.
    pub fn finish(self, found: &mut Findings) {
        let named = self.unknown.iter().filter(|(heading, _)| !heading.is_empty());
        let mut ignored: Vec<_> =
            named.map(|(heading, span)| (*span, format!("`{heading}`"))).collect();
        ignored.sort();
        let Some((span, _)) = ignored.first() else { return };
        let listed: Vec<&str> =
            ignored.iter().take(MAX_LISTED).map(|(_, heading)| heading.as_str()).collect();
        let more = if ignored.len() > MAX_LISTED { " and others" } else { "" };
        let message = format!("these columns are ignored: {}{more}", listed.join(", "));
        found.warning(*span, message, "to use one in policies, declare it under `attributes`");
    }
}

impl ColumnKind<'_> {
    fn state(self, name: &str, cell: &Node, found: &mut Findings) -> AccountState {
        match self {
            Self::Switch(switch) => match switch.admits(cell) {
                Some(true) => AccountState::Enabled,
                Some(false) => AccountState::Disabled,
                None => {
                    switch.report_unclear(name, cell, found);
                    AccountState::Faulty
                }
            },
            // A declared `status` may well hold other words, but `disabled` still means what it
            // says.
            Self::Attribute(key)
                if Switch::of(&fold(key)).and_then(|switch| switch.admits(cell)) == Some(false) =>
            {
                AccountState::Disabled
            }
            _ => AccountState::Enabled,
        }
    }
}

/// A heading without letter case and word breaks: `May act as` and `mayActAs` both match
/// `may_act_as`.
pub(super) fn fold(heading: &str) -> String {
    let is_filler = |c: &char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{FEFF}');
    heading.chars().filter(|c| !is_filler(c)).flat_map(char::to_lowercase).collect()
}

/// The list that one cell holds.
fn split(cell: Node) -> Node {
    let Some(text) = cell.text() else { return cell };
    let item = |text: &str| scalar(text, cell.span);
    let items = text.split([';', ',', '|']).map(str::trim).filter(|item| !item.is_empty());
    let kind = Kind::List(items.map(item).collect());
    Node { kind, ..cell }
}

pub(super) fn scalar(text: &str, span: Span) -> Node {
    Node { kind: Kind::Scalar { text: text.to_owned(), plain: false }, span, tag: None }
}
