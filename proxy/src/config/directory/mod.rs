//! The file that `users_from` names: an export from a directory of people.
//!
//! `table` reads CSV and `records` reads JSON and YAML. With `columns`, both give each user the
//! shape of an entry under `users`, so one set of checks serves all. Their diagnostics point into
//! a copy of the file that holds only what is known not to be a password.

mod columns;
mod records;
mod table;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use policy_compiler::document::{Diagnostic, Entry, Field, Findings, Source, Span, decode};

use super::read_file;
use super::users::Roster;

/// One wrong column is an error in every row, and finding each one's line takes a pass.
const MAX_DIAGNOSTICS: usize = 100;

/// Adds the file's users, and gives the findings about it. If it cannot be opened, that is reported
/// to `config` at `named`.
pub(super) fn read(
    file: &Path,
    named: Span,
    roster: &mut Roster<'_>,
    config: &mut Findings,
) -> Option<Vec<Diagnostic>> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let is_table = extension == "csv" || extension == "tsv";
    if !is_table && !["json", "yaml", "yml"].iter().any(|known| extension == *known) {
        let hint = "export the users to a `.csv`, `.json` or `.yaml` file";
        config.error(named, "the name of the `users_from` file does not tell its format", hint);
        return None;
    }
    let bytes = match read_file(file) {
        Ok(bytes) => bytes,
        Err(error) => {
            let hint = "check the path, which is relative to this file's folder";
            config.error(named, format!("cannot read {}: {error}", file.display()), hint);
            return None;
        }
    };
    let export = decode(&file.display().to_string(), &bytes).and_then(|source| {
        if is_table {
            Ok(table::read(&source, roster.declared))
        } else {
            records::read(&source, roster.declared)
        }
    });
    Some(match export {
        Ok((users, found)) => add(&users, roster, found),
        Err(mut error) => {
            error.source = showing(&error.source, &[]);
            vec![error]
        }
    })
}

fn add(users: &[Entry], roster: &mut Roster<'_>, mut found: Findings) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    for Entry { key, span, .. } in users {
        if !seen.insert(key) {
            let hint = "keep one entry, with all of the user's roles";
            found.error(*span, format!("the user `{key}` is listed twice"), hint);
        } else if roster.users.contains_key(key) {
            let message = format!("the user `{key}` is also under `users` in the configuration");
            found.error(*span, message, "keep one of the two");
        }
    }
    let acted_for = roster.add(users.iter().map(Field::from).collect(), &mut found);
    // A user who seems to be missing may be in a broken row.
    if !found.has_errors() {
        roster.check_known(&acted_for, &mut found);
    }
    let mut found = found.finish();
    found.truncate(MAX_DIAGNOSTICS);
    found
}

/// A copy of `source` with `*` for all that is not white space or within `shown`.
fn showing(source: &Source, shown: &[Span]) -> Arc<Source> {
    let text = source.text().as_bytes();
    let hide = |byte: &u8| if byte.is_ascii_whitespace() { *byte } else { b'*' };
    let mut bytes: Vec<u8> = text.iter().map(hide).collect();
    for range in shown.iter().map(|span| span.start..span.end) {
        if let (Some(to), Some(from)) = (bytes.get_mut(range.clone()), text.get(range)) {
            to.copy_from_slice(from);
        }
    }
    Source::new(source.name(), String::from_utf8_lossy(&bytes))
}
