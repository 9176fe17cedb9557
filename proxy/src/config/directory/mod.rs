//! The file that `users_from` names: an export from a directory of people.
//!
//! `table` reads CSV and `records` reads JSON and YAML. With `columns`, both give each user the
//! shape of an entry under `users`, so one set of checks serves all. Their diagnostics point into
//! a copy of the file that holds only what is known not to be a password.

mod columns;
mod records;
mod switch;
mod table;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Entry, Field, Findings, Source, Span, decode};

use super::read_file;
use super::users::Roster;
use columns::{AccountState, Listed};

/// The most findings that are kept. One wrong column is an error in every row, and finding each
/// one's line takes a pass over the file.
const MAX_DIAGNOSTICS: usize = 100;

/// A file's users, unless it cannot be read as a whole, and what was found in it.
type Export = (Option<Vec<Listed>>, Findings);

/// Adds the file's users, and gives the findings about it. If it cannot be opened, that is reported
/// to `config` at `named`.
pub(super) fn read(
    file: &Path,
    named: Span,
    roster: &mut Roster<'_>,
    config: &mut Findings,
) -> Vec<Diagnostic> {
    let (is_read, mut found) = match export(file, named, roster, config) {
        Some(Ok((Some(users), mut found))) => {
            add(&users, roster, &mut found);
            (true, found.finish())
        }
        Some(Ok((None, found))) => (false, found.finish()),
        Some(Err(mut error)) => {
            error.source = showing(&error.source, &[]);
            (false, vec![error])
        }
        None => (false, Vec::new()),
    };
    roster.withheld.directory = !is_read;
    // Errors first, so that none is cut in favour of a warning.
    found.sort_by_key(|diagnostic| diagnostic.severity);
    found.truncate(MAX_DIAGNOSTICS);
    found
}

fn export(
    file: &Path,
    named: Span,
    roster: &Roster<'_>,
    config: &mut Findings,
) -> Option<Result<Export, Diagnostic>> {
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
    let has_purposes = !roster.purposes.is_empty();
    Some(decode(&file.display().to_string(), &bytes).and_then(|source| {
        if is_table {
            Ok(table::read(&source, roster.declared, has_purposes))
        } else {
            records::read(&source, roster.declared, has_purposes)
        }
    }))
}

fn add(users: &[Listed], roster: &mut Roster<'_>, found: &mut Findings) {
    let mut seen = HashSet::new();
    let mut faulty = Vec::new();
    for Listed { entry: Entry { key, span, .. }, state } in users {
        let is_inline = roster.has(key);
        if matches!(state, AccountState::Faulty | AccountState::Garbled) {
            faulty.push(key);
        } else if !seen.insert(key) {
            found.error(
                *span,
                format!("the user `{key}` is listed twice"),
                "keep one entry, with all of the user's roles",
            );
            faulty.push(key);
        } else if is_inline {
            let message = format!("the user `{key}` is also under `users` in the configuration");
            found.error(*span, message, "keep one of the two");
            faulty.push(key);
        }
    }
    let with =
        |wanted| users.iter().filter(move |user| user.state == wanted).map(|user| &user.entry);
    let acted_for = roster.add(with(AccountState::Enabled).map(Field::from).collect(), true, found);
    roster.withheld.disabled.extend(with(AccountState::Disabled).map(|entry| entry.key.clone()));
    roster.withheld.users.extend(with(AccountState::Faulty).map(|entry| entry.key.clone()));
    for name in faulty {
        if roster.has(name) {
            roster.withhold(name);
        }
    }
    roster.check_known(&acted_for, found);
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
