//! Splits text into records and fields.
//!
//! The `csv` crate accepts any input: an unclosed quote swallows the rest of the file. This
//! splitter reports it, and knows each record's line under every kind of line end.

use super::text::Text;
use crate::source::TableError;

/// Bounds the memory that one row, or one unclosed quote, can take.
const MAX_RECORD_BYTES: usize = 16 << 20;
const MAX_FIELDS: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    text: String,
    ends: Vec<usize>,
    /// The line on which it starts.
    pub line: u64,
    /// Whether text follows a closing quote. That is harmless only in a title.
    pub stray_quote: bool,
    spaced_delimiters: usize,
    bare_delimiters: usize,
}

impl Record {
    pub(crate) fn width(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Empty beyond the last field.
    pub(crate) fn field(&self, index: usize) -> &str {
        let start = index.checked_sub(1).and_then(|before| self.ends.get(before)).unwrap_or(&0);
        self.ends.get(index).and_then(|end| self.text.get(*start..*end)).unwrap_or_default()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(move |index| self.field(index))
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// The number of fields up to the last that holds something.
    pub(crate) fn filled_width(&self) -> usize {
        let last = (0..self.width()).rfind(|index| !self.field(*index).trim().is_empty());
        last.map_or(0, |index| index + 1)
    }

    /// Whether it was written as `a, b, c`.
    pub(crate) fn is_spaced(&self) -> bool {
        self.spaced_delimiters > 0 && self.bare_delimiters == 0
    }
}

pub(crate) struct Records<'a> {
    text: Text<'a>,
    delimiter: char,
    /// Whether one space after a delimiter belongs to the delimiter.
    pub spaced: bool,
}

impl<'a> Records<'a> {
    pub(crate) fn new(text: Text<'a>, delimiter: char) -> Self {
        Self { text, delimiter, spaced: true }
    }

    /// Reads the next record into `record`. False at the end of the file.
    pub(crate) fn read(&mut self, record: &mut Record) -> Result<bool, TableError> {
        if self.text.peek()?.is_none() {
            return Ok(false);
        }
        record.text.clear();
        record.ends.clear();
        record.line = self.text.line;
        record.stray_quote = false;
        (record.spaced_delimiters, record.bare_delimiters) = (0, 0);
        while self.field(record)? {
            match self.text.peek()? {
                None | Some('\r' | '\n') => {}
                Some(' ') if self.spaced && self.delimiter != ' ' => {
                    self.text.take()?;
                    record.spaced_delimiters += 1;
                }
                Some(_) => record.bare_delimiters += 1,
            }
        }
        Ok(true)
    }

    /// Reads one field. True if another follows.
    fn field(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let quoted = self.text.skip('"')?;
        if quoted {
            self.quoted(record)?;
        }
        let more = loop {
            self.check_size(record)?;
            match self.text.take()? {
                None | Some('\n') => break false,
                Some('\r') => {
                    self.text.skip('\n')?;
                    break false;
                }
                Some(next) if next == self.delimiter => break true,
                Some(' ') if quoted => {}
                Some(next) => {
                    record.stray_quote |= quoted;
                    record.text.push(next);
                }
            }
        };
        record.ends.push(record.text.len());
        Ok(more)
    }

    fn quoted(&mut self, record: &mut Record) -> Result<(), TableError> {
        let line = self.text.line;
        while let Some(next) = self.text.take()? {
            if next == '"' && !self.text.skip('"')? {
                return Ok(());
            }
            record.text.push(next);
            self.check_size(record)?;
        }
        let problem = "a quote is never closed; close it, and double each quote inside a field";
        Err(TableError::line(self.text.path(), line, problem))
    }

    fn check_size(&self, record: &Record) -> Result<(), TableError> {
        if record.bytes() <= MAX_RECORD_BYTES && record.width() < MAX_FIELDS {
            return Ok(());
        }
        let problem = format!(
            "the row has more than {MAX_RECORD_BYTES} bytes or {MAX_FIELDS} fields; \
             look for a quote that is never closed"
        );
        Err(TableError::line(self.text.path(), record.line, problem))
    }
}
