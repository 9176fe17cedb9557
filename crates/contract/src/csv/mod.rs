//! Splits CSV text into records and fields, for tables and for the file of users.
//!
//! A [`Splitter`] reads its [`Input`] a chunk at a time. It reports a quote that is never closed,
//! and knows each record's line under every kind of line end.

#[cfg(test)]
mod tests;

use std::convert::Infallible;

/// The delimiters that are tried on a file that names none.
pub const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// Bounds the memory that one row, or one unclosed quote, can take.
const MAX_RECORD_BYTES: usize = 16 << 20;
const MAX_FIELDS: usize = 1 << 16;

/// Text that arrives a chunk at a time.
pub trait Input {
    /// Why the next chunk cannot be had.
    type Error;

    /// The current chunk, which may be empty.
    fn chunk(&self) -> &str;

    /// Moves to the next chunk, which starts on `line`. At the end of the text it gives false, and
    /// keeps the current chunk.
    fn advance(&mut self, line: u64) -> Result<bool, Self::Error>;
}

impl Input for &str {
    type Error = Infallible;

    fn chunk(&self) -> &str {
        self
    }

    fn advance(&mut self, _line: u64) -> Result<bool, Infallible> {
        Ok(false)
    }
}

/// Why a record cannot be read. The splitter's own messages quote nothing from the text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CsvError<E> {
    #[error("{0}")]
    Input(E),
    /// `line` is where the quote opens.
    #[error("a quote is never closed; close it, and double each quote inside a field")]
    UnclosedQuote { line: u64 },
    /// `line` is where the record starts.
    #[error(
        "the row has more than {} bytes or {} fields; look for a quote that is never closed",
        MAX_RECORD_BYTES,
        MAX_FIELDS
    )]
    TooLarge { line: u64 },
}

/// The fields of one row.
#[derive(Clone, Debug, Default)]
pub struct Record {
    text: String,
    ends: Vec<usize>,
    /// The line on which it starts, counted from 1.
    pub line: u64,
    /// Whether text follows a closing quote. That text is kept in the field, as written.
    pub stray_quote: bool,
    spaced_delimiters: usize,
    bare_delimiters: usize,
}

impl Record {
    /// The number of fields.
    #[inline]
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    /// The length of all fields together.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// One field's text, which is empty beyond the last field.
    #[inline]
    pub fn field(&self, index: usize) -> &str {
        let start = index.checked_sub(1).and_then(|before| self.ends.get(before)).unwrap_or(&0);
        self.ends.get(index).and_then(|end| self.text.get(*start..*end)).unwrap_or_default()
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(move |index| self.field(index))
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// The number of fields up to the last that holds something.
    pub fn filled_width(&self) -> usize {
        let last = (0..self.width()).rfind(|index| !self.field(*index).trim().is_empty());
        last.map_or(0, |index| index + 1)
    }

    /// Whether it was written as `a, b, c`.
    pub fn is_spaced(&self) -> bool {
        self.spaced_delimiters > 0 && self.bare_delimiters == 0
    }
}

/// Reads one record after another.
pub struct Splitter<I> {
    input: I,
    delimiter: char,
    /// Whether one space after a delimiter belongs to the delimiter.
    pub spaced: bool,
    /// Whether a record's size is limited.
    is_bounded: bool,
    /// The next character's offset in the input's chunk.
    position: usize,
    /// The next character's line. LF, CRLF and CR each end one.
    line: u64,
    after_return: bool,
}

impl<'a> Splitter<&'a str> {
    /// A splitter for a whole text. Its size bounds the records, so the only error is an unclosed
    /// quote. No space belongs to a delimiter.
    pub fn in_memory(text: &'a str, delimiter: char) -> Self {
        Self { spaced: false, is_bounded: false, ..Self::new(text, delimiter) }
    }
}

impl<I: Input> Splitter<I> {
    /// A splitter that takes bounded memory, whatever the size of its input.
    pub fn new(input: I, delimiter: char) -> Self {
        Self {
            input,
            delimiter,
            spaced: true,
            is_bounded: true,
            position: 0,
            line: 1,
            after_return: false,
        }
    }

    /// Reads the next record into `record`. False at the end of the text.
    ///
    /// After an unclosed quote, the last field of `record` holds the rest of the text.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, CsvError<I::Error>> {
        if self.peek()?.is_none() {
            return Ok(false);
        }
        record.text.clear();
        record.ends.clear();
        record.line = self.line;
        record.stray_quote = false;
        record.spaced_delimiters = 0;
        record.bare_delimiters = 0;
        while self.field(record)? {
            match self.peek()? {
                None | Some('\r' | '\n') => {}
                Some(' ') if self.spaced && self.delimiter != ' ' => {
                    self.next_char()?;
                    record.spaced_delimiters += 1;
                }
                Some(_) => record.bare_delimiters += 1,
            }
        }
        Ok(true)
    }

    /// Reads one field. True if another follows.
    fn field(&mut self, record: &mut Record) -> Result<bool, CsvError<I::Error>> {
        let is_quoted = self.accept('"')?;
        if is_quoted {
            self.quoted(record)?;
        }
        let unquoted_start = record.text.len();
        let more = loop {
            self.check_size(record)?;
            match self.next_char()? {
                None | Some('\n') => break false,
                Some('\r') => {
                    self.accept('\n')?;
                    break false;
                }
                Some(next) if next == self.delimiter => break true,
                Some(next) => record.text.push(next),
            }
        };
        if is_quoted {
            // Spaces alone after the closing quote are padding.
            if record.text.bytes().skip(unquoted_start).all(|byte| byte == b' ') {
                record.text.truncate(unquoted_start);
            } else {
                record.stray_quote = true;
            }
        }
        record.ends.push(record.text.len());
        Ok(more)
    }

    /// Reads from after an opening quote to after the closing one.
    fn quoted(&mut self, record: &mut Record) -> Result<(), CsvError<I::Error>> {
        let line = self.line;
        while let Some(next) = self.next_char()? {
            if next == '"' && !self.accept('"')? {
                return Ok(());
            }
            record.text.push(next);
            self.check_size(record)?;
        }
        record.ends.push(record.text.len());
        Err(CsvError::UnclosedQuote { line })
    }

    fn check_size(&self, record: &Record) -> Result<(), CsvError<I::Error>> {
        if (record.bytes() > MAX_RECORD_BYTES || record.width() >= MAX_FIELDS) && self.is_bounded {
            return Err(CsvError::TooLarge { line: record.line });
        }
        Ok(())
    }

    fn peek(&mut self) -> Result<Option<char>, CsvError<I::Error>> {
        loop {
            let rest = self.input.chunk().get(self.position..);
            if let Some(next) = rest.and_then(|rest| rest.chars().next()) {
                return Ok(Some(next));
            }
            if !self.input.advance(self.line).map_err(CsvError::Input)? {
                return Ok(None);
            }
            self.position = 0;
        }
    }

    fn next_char(&mut self) -> Result<Option<char>, CsvError<I::Error>> {
        let Some(next) = self.peek()? else { return Ok(None) };
        self.position += next.len_utf8();
        if next == '\r' || (next == '\n' && !self.after_return) {
            self.line += 1;
        }
        self.after_return = next == '\r';
        Ok(Some(next))
    }

    /// Takes the next character if it is `expected`.
    fn accept(&mut self, expected: char) -> Result<bool, CsvError<I::Error>> {
        let found = self.peek()? == Some(expected);
        if found {
            self.next_char()?;
        }
        Ok(found)
    }
}
