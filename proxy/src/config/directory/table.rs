//! Users in CSV, as directories and spreadsheets save it.

use std::cmp::Reverse;

use csv::{ReaderBuilder, StringRecord};
use pactgate_contract::document::{Findings, Source, Span};

use super::columns::{AccountState, Column, Columns, Listed, scalar};
use super::{Export, showing};
use crate::config::users::Declared;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 100;

/// Where the table starts, and what its columns are.
struct Header<'a> {
    start: usize,
    delimiter: u8,
    cells: StringRecord,
    columns: Vec<Column<'a>>,
}

/// The table written out again for diagnostics: each row on its own line, less what may be secret.
#[derive(Default)]
struct Shown {
    text: String,
    line: usize,
}

pub(super) fn read(source: &Source, declared: &Declared) -> Export {
    let mut columns = Columns::new(declared);
    let Some(header) = header(source.text(), &columns) else {
        let mut found = Findings::new(&showing(source, &[]));
        let message = "the file has no header with a `name`, `user` or `username` column";
        found.error(Span::default(), message, "start it with a row such as `name,password,roles`");
        return (None, found);
    };
    let (titles, text) = source.text().split_at(header.start);
    let first_line = titles.matches('\n').count();
    let mut rows: Vec<(usize, StringRecord)> = records(text, header.delimiter)
        .filter(|row| row.iter().any(|cell| !cell.trim().is_empty()) && *row != header.cells)
        .map(|row| (first_line + line(&row, text), row))
        .collect();
    let width = rows.first().map(|(_, row)| row.len());
    let is_even = rows.iter().all(|(_, row)| Some(row.len()) == width);
    let is_open = |(_, row): &mut (usize, StringRecord)| {
        row.iter().next_back().is_some_and(|cell| cell.contains('\n'))
            && !text.trim_end().ends_with('"')
    };
    let unclosed = rows.pop_if(is_open);

    let mut shown = Shown::default();
    let headings = shown.row(first_line, header.delimiter, header.cells.iter());
    let (mut whole, mut users, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (line, row) in &rows {
        if let Some(fault) = header.fault(row, is_even) {
            faults.push((shown.hidden_row(*line), fault));
            users.extend(header.faulty(row));
            continue;
        }
        let padded = || row.iter().map(str::trim).chain(std::iter::repeat(""));
        let cells = || header.columns.iter().copied().zip(padded());
        let visible = cells().map(|(column, cell)| match column {
            Column::Password | Column::Other if !cell.is_empty() => "***",
            _ => cell,
        });
        let spans = shown.row(*line, header.delimiter, visible);
        let located = || cells().zip(spans.iter().copied());
        match located().find(|((column, cell), _)| *column == Column::Name && !cell.is_empty()) {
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
    if let Some((line, row)) = unclosed {
        users.extend(header.faulty(&row));
        faults.push((shown.hidden_row(line), ("a quote is never closed", "add the closing quote")));
    }

    let mut found = Findings::new(&Source::new(source.name(), shown.text));
    for (span, (message, hint)) in faults {
        found.error(span, message, hint);
    }
    let named = header.columns.iter().zip(&header.cells).zip(headings);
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
        let (rest, lower) = (text.get(start..)?, line.to_ascii_lowercase());
        if lower.contains("name") || lower.contains("user") {
            candidates.extend(DELIMITERS.into_iter().filter_map(|delimiter| {
                let cells = records(rest, delimiter).next()?;
                let columns = columns.classify(cells.iter());
                columns.contains(&Column::Name).then_some(Header {
                    start,
                    delimiter,
                    cells,
                    columns,
                })
            }));
        }
        start += line.len();
    }
    let known =
        |header: &Header<'_>| header.columns.iter().filter(|c| **c != Column::Other).count();
    candidates.into_iter().min_by_key(|header| Reverse(known(header)))
}

/// Text in memory, read with rows of any length, gives no errors.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

/// Counted from 0. A record's position is before the empty lines that precede it.
fn line(row: &StringRecord, text: &str) -> usize {
    row.position().map_or(0, |at| {
        let rest = text.get(at.byte() as usize..).unwrap_or_default();
        at.line() as usize - 1 + rest.bytes().take_while(|byte| *byte == b'\n').count()
    })
}

impl Header<'_> {
    /// The user of a row that cannot be read, so that another row of theirs does not count either.
    fn faulty(&self, row: &StringRecord) -> Option<Listed> {
        let (_, name) =
            self.columns.iter().zip(row).find(|(column, _)| **column == Column::Name)?;
        Some(Listed { state: AccountState::Garbled, ..Listed::faulty(name, Span::default()) })
    }

    /// Why the cells of a row may be under the wrong headings, and what to do about it.
    fn fault(&self, row: &StringRecord, is_even: bool) -> Option<(&'static str, &'static str)> {
        let width = self.columns.len();
        let mut extra = row.iter().skip(width);
        if row.len() > width && !(is_even && extra.all(|cell| cell.trim().is_empty())) {
            let hint = "put quotes around a cell that holds the delimiter";
            return Some(("the row has more cells than the header", hint));
        }
        // A cell left out before a password would make a role or an attribute of it.
        if row.len() < width && self.columns.iter().skip(2).any(|c| *c == Column::Password) {
            let hint = "write a delimiter for each empty cell";
            return Some(("the row has fewer cells than the header", hint));
        }
        let mut cells = self.columns.iter().zip(row);
        cells
            .any(|(column, cell)| *column != Column::Other && cell.trim().contains('\n'))
            .then_some(("a cell has several lines", "check its quotes; part a list with `;`"))
    }
}

impl Shown {
    /// Writes a row on its line, and gives the place of each cell.
    fn row<'c>(
        &mut self,
        line: usize,
        delimiter: u8,
        cells: impl Iterator<Item = &'c str>,
    ) -> Vec<Span> {
        self.text.push_str(&"\n".repeat(line.saturating_sub(self.line)));
        self.line = line;
        let mut spans = Vec::new();
        for cell in cells {
            if !spans.is_empty() {
                self.text.push(delimiter.into());
            }
            let start = self.text.len();
            self.text.push_str(&cell.replace('\n', " "));
            spans.push(Span { start, end: self.text.len() });
        }
        spans
    }

    fn hidden_row(&mut self, line: usize) -> Span {
        self.row(line, b',', std::iter::once("***")).pop().unwrap_or_default()
    }
}
