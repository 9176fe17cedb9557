//! Users in CSV, as directories and spreadsheets save it.

use std::cmp::Reverse;

use pactgate_contract::csv::{DELIMITERS, Record, Splitter};
use pactgate_contract::document::{Findings, Source, Span};

use super::columns::{AccountState, ColumnKind, Columns, Listed, scalar};
use super::{Export, showing};
use crate::config::users::Declared;

const MAX_TITLE_LINES: usize = 100;

/// What is wrong with a row, and what to do about it.
type Fault = (&'static str, &'static str);

const UNCLOSED: Fault = ("a quote is never closed", "add the closing quote");

/// Where the table starts, and what its columns are.
struct Header<'a> {
    start: usize,
    delimiter: char,
    cells: Record,
    columns: Vec<ColumnKind<'a>>,
    /// Whether a quote in it runs on into the rows, so that none of them can be read.
    is_unclosed: bool,
}

/// The table written out again for diagnostics: each row on its own line, less what may be secret.
#[derive(Default)]
struct Shown {
    text: String,
    /// The line on which `text` ends, counted from 0.
    line: usize,
}

pub(super) fn read(source: &Source, declared: &Declared, has_purposes: bool) -> Export {
    let mut columns = Columns::new(declared, has_purposes);
    let Some(header) = header(source.text(), &columns) else {
        let mut found = Findings::new(&showing(source, &[]));
        let message = "the file has no header with a `name`, `user` or `username` column";
        found.error(Span::default(), message, "start it with a row such as `name,password,roles`");
        return (None, found);
    };
    let (titles, text) = source.text().split_at(header.start);
    let first_line = titles.matches('\n').count();
    let mut shown = Shown::default();
    if header.is_unclosed {
        let span = shown.hidden_row(first_line);
        let mut found = Findings::new(&Source::new(source.name(), shown.text));
        let (message, hint) = UNCLOSED;
        found.error(span, message, hint);
        return (None, found);
    }
    let (rows, unclosed) = header.rows(text);
    let line_of = |row: &Record| first_line + row.line as usize - 1;
    let width = rows.first().map(Record::width);
    let is_even = rows.iter().chain(&unclosed).all(|row| Some(row.width()) == width);

    let headings = shown.row(first_line, header.delimiter, header.cells.fields());
    let mut whole = Vec::new();
    let mut users = Vec::new();
    let mut faults = Vec::new();
    for row in &rows {
        if let Some(fault) = header.fault(row, is_even) {
            faults.push((shown.hidden_row(line_of(row)), fault));
            users.extend(header.faulty(row));
            continue;
        }
        let padded = || row.fields().map(str::trim).chain(std::iter::repeat(""));
        let cells = || header.columns.iter().copied().zip(padded());
        let visible = cells().map(|(column, cell)| match column {
            ColumnKind::Password | ColumnKind::Other if !cell.is_empty() => "***",
            _ => cell,
        });
        let spans = shown.row(line_of(row), header.delimiter, visible);
        let located = || cells().zip(spans.iter().copied());
        match located().find(|((column, cell), _)| *column == ColumnKind::Name && !cell.is_empty())
        {
            Some(((_, name), at)) => {
                let nodes = located().map(|((column, cell), span)| (column, scalar(cell, span)));
                whole.push((name, at, nodes.collect()));
            }
            None => {
                let fault = ("the row has no name", "fill it in, or remove the row");
                faults.push((spans.first().copied().unwrap_or_default(), fault));
            }
        }
    }
    if let Some(row) = &unclosed {
        users.extend(header.faulty(row));
        faults.push((shown.hidden_row(line_of(row)), UNCLOSED));
    }

    let mut found = Findings::new(&Source::new(source.name(), shown.text));
    for (span, (message, hint)) in faults {
        found.error(span, message, hint);
    }
    let named = header.columns.iter().zip(header.cells.fields()).zip(headings);
    let named = named.map(|((column, cell), span)| (*column, cell.trim(), span));
    let ((), is_table) = found.part(|found| columns.check(named, found));
    users.extend(
        whole.into_iter().map(|(name, at, cells)| columns.user(name, at, cells, &mut found)),
    );
    columns.finish(&mut found);
    (is_table.then_some(users), found)
}

/// The line and delimiter that give a name and the most known columns.
fn header<'a>(text: &str, columns: &Columns<'a>) -> Option<Header<'a>> {
    let mut candidates = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n').take(MAX_TITLE_LINES + 1) {
        let lower = line.to_ascii_lowercase();
        if lower.contains("name") || lower.contains("user") {
            let header = |delimiter| Header::at(text, start, delimiter, columns);
            candidates.extend(DELIMITERS.into_iter().filter_map(header));
        }
        start += line.len();
    }
    let known = |header: &Header<'_>| {
        header.columns.iter().filter(|column| **column != ColumnKind::Other).count()
    };
    candidates.into_iter().min_by_key(|header| Reverse(known(header)))
}

/// Splits from the start of a header, which has a byte-order mark if titles were put above a file.
fn splitter(text: &str, delimiter: char) -> Splitter<&str> {
    Splitter::in_memory(text.strip_prefix('\u{FEFF}').unwrap_or(text), delimiter)
}

/// Whether a quote was left open, and the opening quote of a later line has seemed to close it.
fn runs_on(record: &Record) -> bool {
    record.stray_quote && record.fields().any(|cell| cell.contains('\n'))
}

impl<'a> Header<'a> {
    /// The record at byte `start` of `text`, if it has a column of names.
    fn at(text: &str, start: usize, delimiter: char, columns: &Columns<'a>) -> Option<Self> {
        let rest = text.get(start..)?;
        let mut cells = Record::default();
        let is_unclosed = splitter(rest, delimiter).read(&mut cells).is_err() || runs_on(&cells);
        if is_unclosed {
            // It must still rank as a header, or a row could be taken for one and be shown.
            let unquoted = rest.lines().next()?.replace('"', "");
            splitter(&unquoted, delimiter).read(&mut cells).ok()?;
        }
        let columns = columns.classify(cells.fields());
        let has_name = columns.contains(&ColumnKind::Name);
        has_name.then_some(Self { start, delimiter, cells, columns, is_unclosed })
    }

    /// The rows of `text` that are neither empty nor this header, and then the one whose quote is
    /// never closed.
    fn rows(&self, text: &str) -> (Vec<Record>, Option<Record>) {
        let mut records = splitter(text, self.delimiter);
        let mut rows = Vec::new();
        loop {
            let mut row = Record::default();
            match records.read(&mut row) {
                Ok(true) if runs_on(&row) => return (rows, Some(row)),
                Ok(true) if row.is_blank() || row.fields().eq(self.cells.fields()) => {}
                Ok(true) => rows.push(row),
                Ok(false) => return (rows, None),
                Err(_) => return (rows, Some(row)),
            }
        }
    }

    /// The user of a row that cannot be read, so that another row of theirs does not count either.
    fn faulty(&self, row: &Record) -> Option<Listed> {
        let (_, name) = self
            .columns
            .iter()
            .zip(row.fields())
            .find(|(column, _)| **column == ColumnKind::Name)?;
        Some(Listed { state: AccountState::Garbled, ..Listed::faulty(name, Span::default()) })
    }

    /// Why the cells of a row may be under the wrong headings, and what to do about it.
    fn fault(&self, row: &Record, is_even: bool) -> Option<Fault> {
        let width = self.columns.len();
        let mut extra = row.fields().skip(width);
        if row.width() > width && !(is_even && extra.all(|cell| cell.trim().is_empty())) {
            let hint = "put quotes around a cell that holds the delimiter";
            return Some(("the row has more cells than the header", hint));
        }
        // A cell left out before a password would make a role or an attribute of it.
        let mut later = self.columns.iter().skip(2);
        if row.width() < width && later.any(|column| *column == ColumnKind::Password) {
            let hint = "write a delimiter for each empty cell";
            return Some(("the row has fewer cells than the header", hint));
        }
        let mut cells = self.columns.iter().zip(row.fields());
        cells
            .any(|(column, cell)| *column != ColumnKind::Other && cell.trim().contains('\n'))
            .then_some(("a cell has several lines", "check its quotes; part a list with `;`"))
    }
}

impl Shown {
    /// Writes a row on its line, and gives the place of each cell.
    fn row<'c>(
        &mut self,
        line: usize,
        delimiter: char,
        cells: impl Iterator<Item = &'c str>,
    ) -> Vec<Span> {
        self.text.push_str(&"\n".repeat(line.saturating_sub(self.line)));
        self.line = line;
        let mut spans = Vec::new();
        for cell in cells {
            if !spans.is_empty() {
                self.text.push(delimiter);
            }
            let start = self.text.len();
            self.text.push_str(&cell.replace('\n', " "));
            spans.push(Span { start, end: self.text.len() });
        }
        spans
    }

    fn hidden_row(&mut self, line: usize) -> Span {
        self.row(line, ',', std::iter::once("***")).pop().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use pactgate_contract::document::Diagnostic;

    use super::*;

    /// Each sound user as `name:password`, unless the whole file is withheld, and the findings.
    fn load(text: &str) -> (Option<String>, Vec<Diagnostic>) {
        let (users, found) = read(&Source::new("users.csv", text), &Declared::default(), false);
        let login = |user: &Listed| {
            let password = user.entry.value.get("password").and_then(|node| node.text());
            format!("{}:{}", user.entry.key, password.unwrap_or_default())
        };
        let logins = users.map(|users| {
            let sound = users.iter().filter(|user| user.state == AccountState::Enabled);
            sound.map(login).collect::<Vec<_>>().join(" ")
        });
        (logins, found.finish())
    }

    #[test]
    fn an_open_quote_gives_no_user_the_cells_of_a_later_row() {
        for text in [
            "name,note,password\nal,,a\nbo,\"called twice,b\ncy,\"VIP\",hush\n",
            "name,password,note\nal,a,\nbo,b,\"called twice\ncy,hush,\"VIP\" guest\n",
        ] {
            let (logins, found) = load(text);
            assert_eq!(logins.as_deref(), Some("al:a"), "{text:?}");
            assert!(found.iter().any(|error| error.message.contains("never closed")), "{found:?}");
        }
    }

    #[test]
    fn quotes_are_read_leniently() {
        for (text, expected) in [
            ("name,password\nbo,\"a,\"\"b\"\"\" \n", "bo:a,\"b\""),
            ("name,password\nbo,\"a\" b c\n", "bo:a b c"),
            ("name,password\nbo,a\"b\ncy, \"c\"\n", "bo:a\"b cy:\"c\""),
            ("\"Staff by name\nname;password\n\nbo;a\nname;password\ncy;b", "bo:a cy:b"),
            ("Staff\n\u{FEFF}\"name\",password\nbo,a\n", "bo:a"),
            ("name,password,\"Long\nnote\"\nbo,a,\"two\nlines\"\n,,\n", "bo:a"),
        ] {
            let (logins, found) = load(text);
            assert_eq!(logins.as_deref(), Some(expected), "{text:?}");
            assert!(!found.iter().any(Diagnostic::is_error), "{found:?}");
        }
    }

    #[test]
    fn an_unclosed_quote_withholds_all_that_follows_and_shows_no_password() {
        for (text, line, expected) in [
            ("name,password\nal,a\n\nbo,\"hush\ncy,hush\n", 4, Some("al:a")),
            ("name,password\nal,a\nbo,\"hush", 3, Some("al:a")),
            ("name,password\n\"bo,hush\ncy,\"\"\n", 2, Some("")),
            ("Staff\nname,\"password\nbo,hush\n", 2, None),
            ("\"name,password,roles\nbo,hush,user\n", 1, None),
            ("name,\"password\nbo,hush\ncy,\"hush\"\ndi,hush\n", 1, None),
        ] {
            let (logins, found) = load(text);
            assert_eq!(logins.as_deref(), expected, "{text:?}");
            let [error] = found.as_slice() else { panic!("{found:?}") };
            assert!(error.is_error() && error.message == UNCLOSED.0, "{error}");
            assert_eq!(error.line(), line, "{error}");
            assert!(!format!("{error:?}").contains("hush"), "{error:?}");
        }
    }
}
