//! Finds the header row, and with it the encoding and the delimiter.

use std::cmp::Reverse;

use encoding_rs::Encoding;
use pactgate_contract::csv::{DELIMITERS, Record, Splitter};

use super::Options;
use super::text::{OpenFile, Text};
use crate::source::{TableError, Wanted};

/// How far down a header is looked for.
const MAX_TITLE_ROWS: usize = 100;

#[derive(Debug)]
pub(crate) struct Header {
    pub encoding: &'static Encoding,
    pub delimiter: char,
    pub record: Record,
}

/// The first row that holds the most wanted names, under the delimiter that shows them.
pub(crate) fn find(
    source: &OpenFile<'_>,
    wanted: &[Wanted],
    options: &Options,
) -> Result<Header, TableError> {
    let encoding = source.encoding(options.encoding.as_deref())?;
    let delimiters = match announced_delimiter(source, encoding)?.or(options.delimiter) {
        Some(delimiter) => vec![delimiter],
        None => DELIMITERS.to_vec(),
    };
    let names: Vec<String> = wanted.iter().map(|column| fold(&column.name)).collect();
    let mut best = None;
    let mut best_rank = (0, Reverse(u64::MAX), 0);
    let mut failure = None;
    for delimiter in delimiters {
        let mut splitter = Splitter::new(Text::new(source, encoding)?, delimiter);
        let mut record = Record::default();
        let mut seen = 0;
        while seen <= MAX_TITLE_ROWS {
            match splitter.read(&mut record).map_err(TableError::csv(source.path)) {
                Ok(true) if record.is_blank() || announcement(&record).is_some() => continue,
                Ok(true) => seen += 1,
                Ok(false) => break,
                // Under the wrong delimiter, sound quotes can look broken.
                Err(error @ TableError::Line { .. }) => {
                    failure = failure.or(Some(error));
                    break;
                }
                Err(error) => return Err(error),
            }
            let fields: Vec<String> = record.fields().map(fold).collect();
            let matched = names.iter().filter(|name| fields.contains(name)).count();
            let rank = (matched, Reverse(record.line), record.width());
            if rank > best_rank {
                best_rank = rank;
                best = Some(Header { encoding, delimiter, record: record.clone() });
            }
            if matched == names.len() {
                break;
            }
        }
    }
    match (best, failure) {
        (_, Some(error)) if best_rank.0 == 0 => Err(error),
        (Some(header), _) => Ok(header),
        (None, _) => {
            Err(TableError::file(source.path, "the file is empty; give it a row of column names"))
        }
    }
}

impl Header {
    /// The field that holds the column `name`, which is one of `wanted`.
    pub(crate) fn position(
        &self,
        source: &OpenFile<'_>,
        name: &str,
        wanted: &[Wanted],
    ) -> Result<Option<usize>, TableError> {
        let folded = fold(name);
        let case_matters =
            wanted.iter().any(|other| other.name != name && fold(&other.name) == folded);
        let mut positions = (0..self.record.width()).filter(|index| {
            let field = self.record.field(*index);
            if case_matters { trim(field) == name } else { fold(field) == folded }
        });
        match (positions.next(), positions.next()) {
            (Some(first), Some(second)) => {
                let problem = format!(
                    "the header has this name twice, in fields {} and {}; rename one of them",
                    first + 1,
                    second + 1
                );
                Err(TableError::cell(source.path, self.record.line, name, problem))
            }
            (only, _) => Ok(only),
        }
    }

    /// Whether `record` is this header again, as in files joined end to end.
    pub(crate) fn is_repeated_by(&self, record: &Record) -> bool {
        let mut pairs = self.record.fields().zip(record.fields());
        pairs.all(|(name, field)| trim(name).eq_ignore_ascii_case(trim(field)))
    }
}

/// The delimiter that a first line such as `sep=;` gives Excel.
fn announced_delimiter(
    source: &OpenFile<'_>,
    encoding: &'static Encoding,
) -> Result<Option<char>, TableError> {
    let mut first = Record::default();
    let mut splitter = Splitter::new(Text::new(source, encoding)?, '\0');
    splitter.read(&mut first).map_err(TableError::csv(source.path))?;
    Ok(announcement(&first).and_then(|rest| rest.chars().next()))
}

fn announcement(record: &Record) -> Option<&str> {
    let (start, rest) = record.field(0).split_at_checked(4)?;
    (record.line == 1 && start.eq_ignore_ascii_case("sep=")).then_some(rest)
}

fn trim(name: &str) -> &str {
    name.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

fn fold(name: &str) -> String {
    trim(name).to_lowercase()
}
