//! `policies` and `revoked`. Unlike the other keys, these leave data open when they go unread, so a
//! slip in one cannot be left to its last value.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use pactgate_contract::document::{Diagnostic, Entry, Field, Findings, Kind, Located, Node, Span};
use pactgate_sql::spelling::{is_near_label, is_slip};

use super::model::folded_name;
use super::values::path;

/// Each key, the word that people write for it, and what its other spellings have in common.
const KEYS: [[&str; 3]; 2] = [["policies", "policy", "polic"], ["revoked", "revoke", "revo"]];
/// Bounds the search for revoked names that are users' names mistyped.
const MOST_COMPARISONS: usize = 100_000;

pub(super) fn policies(field: Field<'_>, folder: &Path, found: &mut Findings) -> Vec<PathBuf> {
    field.items(found).into_iter().filter_map(|item| path(item, folder, found)).collect()
}

/// `users` are the names of the configured users.
pub(super) fn revoked<'a>(
    field: Field<'_>,
    users: impl Iterator<Item = &'a String>,
    found: &mut Findings,
) -> BTreeSet<String> {
    let users: BTreeSet<String> = users.map(String::as_str).map(folded_name).collect();
    let mut names = Vec::new();
    for item in field.items(found) {
        let Some(Located { value, span }) = item.text(found) else { continue };
        let name = folded_name(&value);
        // Lines without their dashes are one text to YAML, and so are names without their commas.
        let is_several = name.contains(|c: char| c.is_whitespace() || c == ',' || c == ';');
        let is_quoted = field.node.is_list()
            && matches!(item.node.kind, Kind::Scalar { plain: false, .. })
            && !name.contains('\n');
        if is_several && !is_quoted && !users.contains(&name) {
            let hint = "write a list, and quote a name that has a space, `,` or `;`: \
                        `revoked: [a, b, 'c d']`";
            found.error(span, format!("`{}` would be read as one name", value.trim()), hint);
        } else {
            names.push(Located { value: name, span });
        }
    }
    let revoked: BTreeSet<String> = names.iter().map(|name| name.value.clone()).collect();
    // The last names are the newest, and so the likeliest to have a slip that nobody has seen.
    let unknown = names.iter().rev().filter(|name| !users.contains(&name.value));
    for Located { value, span } in unknown.take(MOST_COMPARISONS.div_ceil(users.len().max(1))) {
        if let Some(near) = users.difference(&revoked).find(|user| is_near_label(value, user)) {
            let message =
                format!("`{value}` is not a configured user, and `{near}` is not revoked");
            found.warning(*span, message, format!("did you mean `{near}`?"));
        }
    }
    revoked
}

/// Whether one of the two keys has an error, is misspelled, or is indented under another key. The
/// error about a misspelled one is given the right spelling as its hint.
pub(super) fn are_in_doubt(root: &Node, found: &mut [Diagnostic]) -> bool {
    let errors = found.iter().filter(|diagnostic| diagnostic.is_error());
    let errors: HashSet<Span> = errors.map(|error| error.span).collect();
    let mut is_in_doubt = false;
    for entry in root.entries() {
        let Some(key) = meant(&entry.key) else {
            is_in_doubt |= holds_misplaced(&entry.value, &errors);
            continue;
        };
        if !entry.key.eq_ignore_ascii_case(key) {
            for unknown in found.iter_mut().filter(|error| error.span == entry.span) {
                unknown.hint = format!("did you mean `{key}`?");
            }
        }
        // That is what is left when the last name is taken off the list, and it names nobody.
        let is_emptied = key == "revoked" && entry.value.is_blank() && entry.value.tag.is_none();
        is_in_doubt |= !is_emptied && has_error(entry, &errors);
    }
    is_in_doubt
}

/// The one of the two keys that a top-level key is, or may be meant as.
fn meant(written: &str) -> Option<&'static str> {
    let written = written.to_lowercase();
    let is_meant = |[key, word, stem]: &[&str; 3]| {
        written.contains(*stem) || is_slip(&written, key) || is_slip(&written, word)
    };
    KEYS.into_iter().find(is_meant).map(|[key, ..]| key)
}

/// Whether a section has one of the two keys where it does not belong. A user, a database or an
/// attribute may well have such a name, and `revoked: true` is about one user, who is withheld.
fn holds_misplaced(section: &Node, errors: &HashSet<Span>) -> bool {
    section.entries().iter().any(|entry| {
        if entry.value.is_map() {
            return !entry.key.eq_ignore_ascii_case("attributes")
                && holds_misplaced(&entry.value, errors);
        }
        KEYS.iter().any(|[key, ..]| entry.key.eq_ignore_ascii_case(key))
            && entry.value.flag().is_none()
            && has_error(entry, errors)
    })
}

fn has_error(entry: &Entry, errors: &HashSet<Span>) -> bool {
    let is_faulty = |node: &Node| node.tag.is_some() || errors.contains(&node.span);
    errors.contains(&entry.span) || is_faulty(&entry.value) || entry.value.children().any(is_faulty)
}
