use std::convert::Infallible;

use super::{CsvError, Input, MAX_FIELDS, MAX_RECORD_BYTES, Record, Splitter};

/// Chunks of text, after which the input fails with the line that it was asked for.
struct Failing<'a>(&'a [&'a str]);

impl Input for Failing<'_> {
    type Error = u64;

    fn chunk(&self) -> &str {
        self.0[0]
    }

    fn advance(&mut self, line: u64) -> Result<bool, u64> {
        if self.0.len() == 1 {
            return Err(line);
        }
        self.0 = &self.0[1..];
        Ok(true)
    }
}

/// Each record as `line:field|field`, and the error that ended them.
fn split<I: Input>(mut splitter: Splitter<I>) -> (Vec<String>, Option<CsvError<I::Error>>) {
    let mut record = Record::default();
    let mut all = Vec::new();
    loop {
        match splitter.read(&mut record) {
            Ok(true) => {
                all.push(format!("{}:{}", record.line, Vec::from_iter(record.fields()).join("|")));
            }
            outcome => return (all, outcome.err()),
        }
    }
}

fn first(text: &str) -> (Record, Result<bool, CsvError<Infallible>>) {
    let mut record = Record::default();
    let outcome = Splitter::new(text, ',').read(&mut record);
    (record, outcome)
}

#[test]
fn records_keep_their_text_and_know_their_line() {
    for (text, expected) in [
        ("", ""),
        ("a,b\nc,d\n", "1:a|b 2:c|d"),
        ("a\r\nb\rc\n\nd,", "1:a 2:b 3:c 4: 5:d|"),
        ("\"a,\r\n\"\"b\"\"\",\"\"\né", "1:a,\r\n\"b\"| 3:é"),
        ("5\" nail,\"a\"  ,\"b\" c \"d\"", "1:5\" nail|a|b c \"d\""),
    ] {
        let (records, error) = split(Splitter::new(text, ','));
        assert_eq!(records.join(" "), expected, "{text:?}");
        assert_eq!(error, None, "{text:?}");
    }
}

#[test]
fn a_space_belongs_to_the_delimiter_only_where_that_is_asked_for() {
    let text = "a, \"b,c\"";
    assert_eq!(split(Splitter::new(text, ',')).0, ["1:a|b,c"]);
    assert_eq!(split(Splitter::in_memory(text, ',')).0, ["1:a| \"b|c\""]);
    assert!(first("a, b, c").0.is_spaced() && !first("a, b,c").0.is_spaced());
}

#[test]
fn text_after_a_closing_quote_is_noted() {
    assert!(first("\"a\" b,c").0.stray_quote);
    assert!(!first("\"a\" ,5\" nail").0.stray_quote);
}

#[test]
fn an_unclosed_quote_is_an_error_on_its_own_line() {
    for (text, line) in [("\"", 1), ("a,\"b\"\"", 1), ("a\n\"b\nc\",\"d\ne\n", 3)] {
        assert_eq!(split(Splitter::new(text, ',')).1, Some(CsvError::UnclosedQuote { line }));
    }
    assert_eq!(Vec::from_iter(first("a,\"b\nc").0.fields()), ["a", "b\nc"]);
}

#[test]
fn chunks_can_end_anywhere() {
    let chunks = ["a\r", "", "\n\"b\"", "\"c", "\",", " d\n", "e"];
    let (records, error) = split(Splitter::new(Failing(&chunks), ','));
    assert_eq!(records, ["1:a", "2:b\"c|d"]);
    assert_eq!(error, Some(CsvError::Input(3)));
}

#[test]
fn a_record_is_bounded_unless_its_text_is_in_memory() {
    let wide = ",".repeat(MAX_FIELDS);
    let long = format!("\"{}", "🦀".repeat(MAX_RECORD_BYTES / 4 + 1));
    for text in [&wide, &long] {
        assert_eq!(first(text).1, Err(CsvError::TooLarge { line: 1 }));
    }
    assert_eq!(split(Splitter::in_memory(&wide, ',')).1, None);
}
