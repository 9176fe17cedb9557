//! Postgres's query language: text to tokens to a small tree.
//!
//! The parser follows Postgres's own grammar and precedence, and knows only statements that read.
//! The tree holds no literal's value, only the number of its token, so a tree stands for every
//! statement of the same shape.

pub mod ast;
mod command;
mod escapes;
mod keywords;
mod lexer;
mod mentions;
pub mod naming;
mod parser;
mod quote;
pub mod scope;
mod tokens;
mod utility;
pub mod walk;

pub use command::{Command, Isolation, TransactionMode};
pub use keywords::reserved_words;
pub use lexer::{Kind, Token};
pub use mentions::{check_expression, mentions, tagged_calls, tested_in_session, tested_roles};
pub use parser::{Parsed, parse_expression, parse_statement};
pub use quote::write_literal;
pub use quote::{quote_identifier, quote_if_needed, quote_literal};
pub use tokens::{Formulas, OLDEST_MAJOR, Script, SqlLimits, Statement, TokenReader};
pub use utility::{Constant, CopyFormat, CopyOptions, InnerQuery, Movement, Utility};

/// Postgres cuts every name to this many bytes.
const MAX_NAME_BYTES: usize = 63;

/// The start of every name that a rewrite adds. Clients cannot write such a name.
pub const PRIVATE_PREFIX: &str = "pactgate.";

/// The name as Postgres stores it.
pub fn truncate_name(name: &str) -> &str {
    name.get(..name.floor_char_boundary(MAX_NAME_BYTES)).unwrap_or(name)
}

/// Whether PostgreSQL could read this text, or an item in it, as a time that depends on the clock.
pub fn has_relative_time(text: &[u8]) -> bool {
    // Quotes and backslashes can split a word inside an array, a range or a row.
    let letters = text.iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_lowercase);
    let mut last = [0; 9];
    letters.into_iter().any(|letter| {
        last.rotate_left(1);
        last[8] = letter;
        [&b"now"[..], b"today", b"tomorrow", b"yesterday"].iter().any(|word| last.ends_with(word))
    })
}

/// As [`has_relative_time`], but where words cannot be split it passes such a one as `unknown`.
pub fn names_relative_time(text: &[u8]) -> bool {
    // In binary, a byte of an item's length could pass for a letter.
    let may_split = || text.iter().any(|byte| matches!(byte, b'"' | b'\\' | 0));
    let is_relative = |word: &[u8]| {
        let words = ["now", "today", "tomorrow", "yesterday"];
        words.iter().any(|relative| word.eq_ignore_ascii_case(relative.as_bytes()))
    };
    has_relative_time(text)
        && (may_split() || text.split(|byte| !byte.is_ascii_alphabetic()).any(is_relative))
}
