//! The data rows below a header, each checked to be a row of that table.

use std::path::Path;

use pactgate_contract::csv::{Record, Splitter};

use super::header::Header;
use super::text::{OpenFile, Text};
use crate::source::TableError;

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub(crate) struct Rows<'a> {
    path: &'a Path,
    header: &'a Header,
    /// The header's fields, without those that trailing delimiters add.
    named: usize,
    splitter: Splitter<Text<'a>>,
    record: Record,
    /// The line and width of the first row.
    first: Option<(u64, usize)>,
    /// The line of the latest row, if it would be a footer were it the last.
    footer: Option<u64>,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(source: &'a OpenFile<'a>, header: &'a Header) -> Result<Self, TableError> {
        let mut splitter = Splitter::new(Text::new(source, header.encoding)?, header.delimiter);
        let mut record = Record::default();
        while splitter.read(&mut record).map_err(TableError::csv(source.path))?
            && record.line < header.record.line
        {}
        splitter.spaced = header.record.is_spaced();
        let named = header.record.filled_width();
        Ok(Self { path: source.path, header, named, splitter, record, first: None, footer: None })
    }

    pub(crate) fn read(&mut self) -> Result<Option<&Record>, TableError> {
        let mut after_gap = false;
        while self.splitter.read(&mut self.record).map_err(TableError::csv(self.path))? {
            if self.record.is_blank() {
                after_gap = true;
                continue;
            }
            if let Some(problem) = self.problem() {
                return Err(TableError::line(self.path, self.record.line, problem));
            }
            let is_footer = self.first.is_some() && self.looks_like_footer(after_gap);
            self.footer = is_footer.then_some(self.record.line);
            self.first = self.first.or(Some((self.record.line, self.record.width())));
            return Ok(Some(&self.record));
        }
        let Some(line) = self.footer else { return Ok(None) };
        let problem = "the last row looks like a total or a footer; \
                       remove it or, if it is data, move it up";
        Err(TableError::line(self.path, line, problem))
    }

    fn problem(&self) -> Option<String> {
        let record = &self.record;
        let width = record.width();
        if record.stray_quote {
            let problem = "text follows a closing quote; \
                           close each quote, and double each quote inside a field";
            return Some(problem.to_owned());
        }
        let (line, expected) = match self.first {
            _ if width < self.named || record.filled_width() > self.named => {
                (self.header.record.line, self.named)
            }
            // A stray delimiter before an empty last field looks like a trailing one, so
            // trailing delimiters must be on every row or on none.
            Some((line, expected)) if expected != width => (line, expected),
            _ if self.header.is_repeated_by(record) => {
                return Some("the header row is repeated; remove this copy".to_owned());
            }
            _ => return None,
        };
        Some(format!(
            "the row has {width} field(s) where line {line} has {expected}; give each row one \
             field per column, quote fields that hold the delimiter {:?}, and remove any footer",
            self.header.delimiter
        ))
    }

    /// A spreadsheet pads its footers to full width, so only their content gives them away.
    fn looks_like_footer(&self, after_gap: bool) -> bool {
        let mut filled = self.record.fields().map(str::trim).filter(|field| !field.is_empty());
        let label = filled.next().unwrap_or_default().trim_end_matches(':');
        let is_total = TOTALS.iter().any(|total| total.eq_ignore_ascii_case(label));
        self.named > 1 && (is_total || (after_gap && filled.next().is_none()))
    }
}
