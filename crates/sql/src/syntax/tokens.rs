//! A client's text as statements, and the record of which literals a decision rested on.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::lexer::{Kind, Token, tokenize};
use super::{Command, Parsed, parse_statement, quote_identifier};
use crate::error::{Result, SqlError};

/// The oldest version of PostgreSQL whose grammar the parser tells apart.
pub const OLDEST_MAJOR: u32 = 15;

/// Bounds on one piece of SQL text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SqlLimits {
    /// The most tokens, in all its statements together.
    pub tokens: usize,
    /// The height of the tallest tree.
    pub nesting: usize,
}

impl SqlLimits {
    /// The most that can be allowed. Every walk of a tree recurses, so `nesting` bounds the stack.
    pub const WIDEST: Self = Self { tokens: 10_000_000, nesting: 500 };
}

impl Default for SqlLimits {
    fn default() -> Self {
        Self { tokens: 1_000_000, ..Self::WIDEST }
    }
}

/// The statements in one piece of SQL text.
#[derive(Debug)]
pub struct Script<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    nesting: usize,
}

/// One statement of a [`Script`], not yet parsed.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    sql: &'a str,
    pub tokens: &'a [Token<'a>],
    pub(super) nesting: usize,
}

impl<'a> Script<'a> {
    /// Splits `sql` into tokens. It accepts whatever any limits would.
    pub fn new(sql: &'a str) -> Result<Self> {
        Self::within(sql, SqlLimits::WIDEST)
    }

    /// Splits `sql` into tokens. Nesting is checked later, when a statement is parsed.
    pub fn within(sql: &'a str, limits: SqlLimits) -> Result<Self> {
        if sql.contains('\0') {
            return Err(SqlError::not_utf8());
        }
        let tokens = tokenize(sql, limits.tokens.min(SqlLimits::WIDEST.tokens))?;
        Ok(Self { sql, tokens, nesting: limits.nesting.min(SqlLimits::WIDEST.nesting) })
    }

    /// Its statements, without the empty ones.
    pub fn statements(&self) -> impl Iterator<Item = Statement<'_>> {
        self.tokens
            .split(|token| token.kind == Kind::Punctuation && token.text == ";")
            .filter(|tokens| !tokens.is_empty())
            .map(|tokens| Statement { sql: self.sql, tokens, nesting: self.nesting })
    }

    pub fn whole(&self) -> Statement<'_> {
        Statement { sql: self.sql, tokens: &self.tokens, nesting: self.nesting }
    }
}

impl<'a> Statement<'a> {
    /// Whether it starts as a query does. Anything else is a [`Command`] or is refused.
    pub fn is_query(&self) -> bool {
        self.tokens.first().is_some_and(|first| match first.kind {
            Kind::Word => ["select", "with", "values", "table"]
                .iter()
                .any(|word| first.text.eq_ignore_ascii_case(word)),
            kind => kind == Kind::Punctuation && first.text == "(",
        })
    }

    /// Parses it as this version of PostgreSQL does: the command that it is, or `None` for a query.
    pub fn command(&self, major: u32) -> Result<Option<Command>> {
        Ok(match parse_statement(&TokenReader::new(*self).in_version(major))? {
            Parsed::Query(_) => None,
            Parsed::Command(command) => Some(command),
        })
    }

    /// Appends its tokens, less the values of its literals. Statements of one shape parse alike.
    pub fn write_shape(&self, key: &mut Vec<u8>) {
        for token in self.tokens {
            key.push(token.kind as u8);
            if !token.kind.is_literal() {
                key.extend_from_slice(token.text.as_bytes());
                key.push(0);
            } else if token.is_respelled_number() {
                key.push(b'_');
            }
        }
    }

    /// Its text, from its first token to its last.
    pub fn text(&self) -> &'a str {
        self.sql.get(self.offset(0)..self.offset(self.tokens.len())).unwrap_or_default()
    }

    /// Its text with `?` for each literal, and one space for each run of blanks and comments.
    pub fn redacted(&self) -> String {
        let mut text = String::new();
        let mut end = self.offset(0);
        for token in self.tokens {
            if token.start > end {
                text.push(' ');
            }
            end = token.end;
            match token.kind {
                kind if kind.is_literal() => text.push('?'),
                // As typed, `U&"a" UESCAPE '!'` may have a comment inside it.
                Kind::QuotedName => text.push_str(&quote_identifier(&token.text)),
                _ => text.push_str(self.as_typed(token)),
            }
        }
        text
    }

    /// The text of some of its tokens.
    pub fn text_of(&self, tokens: std::ops::Range<usize>) -> &'a str {
        self.part(tokens).text()
    }

    pub fn part(&self, tokens: std::ops::Range<usize>) -> Self {
        Self { tokens: self.tokens.get(tokens).unwrap_or_default(), ..*self }
    }

    /// The highest `$n` in it.
    pub fn parameter_count(&self) -> usize {
        let parameters = self.tokens.iter().filter(|token| token.kind == Kind::Parameter);
        parameters.filter_map(|token| token.text.parse::<u16>().ok()).max().map_or(0, usize::from)
    }

    /// The byte at which a token starts; past the last token, the byte after it.
    pub fn offset(&self, token: usize) -> usize {
        let end = || self.tokens.last().map_or(0, |last| last.end);
        self.tokens.get(token).map_or_else(end, |token| token.start)
    }

    pub fn as_typed(&self, token: &Token<'_>) -> &'a str {
        self.sql.get(token.start..token.end).unwrap_or_default()
    }
}

/// The most bytes of a statement that are recorded, so that one client cannot fill the disk.
const MAX_RECORDED_SQL: usize = 64 << 10;

impl Statement<'_> {
    /// What the audit keeps of it: its text without its literals.
    pub fn recorded(&self) -> String {
        let mut sql = self.redacted();
        if sql.len() > MAX_RECORDED_SQL {
            sql.truncate(sql.floor_char_boundary(MAX_RECORDED_SQL));
            sql.push('…');
        }
        sql
    }
}

/// The SQL that each `MEASURE` of a statement stands for, by the number of its first token.
pub type Formulas = BTreeMap<usize, String>;

/// A formula's tokens, which are numbered on from those of the statement.
#[derive(Debug)]
struct Formula<'a> {
    /// The number of the `MEASURE` token that it replaces.
    measure: usize,
    first: usize,
    script: Script<'a>,
}

/// A statement being parsed and rewritten. Literals are read only through it, so the rewrite can be
/// reused for any statement of the same shape that agrees on the literals that were read.
#[derive(Debug)]
pub struct TokenReader<'a> {
    pub statement: Statement<'a>,
    /// The version of PostgreSQL whose grammar is read.
    pub(super) major: u32,
    formulas: Vec<Formula<'a>>,
    read: RefCell<BTreeSet<usize>>,
}

impl<'a> TokenReader<'a> {
    pub fn new(statement: Statement<'a>) -> Self {
        Self { statement, major: OLDEST_MAJOR, formulas: Vec::new(), read: RefCell::default() }
    }

    /// Reads the grammar of this version of PostgreSQL, and not that of 15.
    pub fn in_version(self, major: u32) -> Self {
        Self { major, ..self }
    }

    /// A reader through which each `MEASURE` parses as the tree of its formula.
    pub fn with_formulas(statement: Statement<'a>, formulas: &'a Formulas) -> Result<Self> {
        let mut reader = Self::new(statement);
        // The number after the last token stands for the statement's end.
        let mut first = statement.tokens.len() + 1;
        for (measure, sql) in formulas {
            let script = Script::new(sql).map_err(|error| SqlError { offset: None, ..error })?;
            let next = first + script.tokens.len() + 1;
            reader.formulas.push(Formula { measure: *measure, first, script });
            first = next;
        }
        Ok(reader)
    }

    /// The formula for the `MEASURE` at this token, with the number of its first token.
    pub(super) fn formula_of(&self, measure: usize) -> Option<(Statement<'_>, usize)> {
        let index = self.formulas.binary_search_by_key(&measure, |formula| formula.measure).ok()?;
        self.formulas.get(index).map(|formula| (formula.script.whole(), formula.first))
    }

    fn formula_around(&self, token: usize) -> Option<&Formula<'a>> {
        let after = self.formulas.partition_point(|formula| formula.first <= token);
        self.formulas.get(after.checked_sub(1)?)
    }

    /// A token of the statement or of a formula.
    pub fn token(&self, token: usize) -> Option<&Token<'_>> {
        match self.formula_around(token) {
            Some(formula) => formula.script.tokens.get(token - formula.first),
            None => self.statement.tokens.get(token),
        }
    }

    /// The client's token that this one is, or whose formula it is in.
    pub fn as_written(&self, token: usize) -> usize {
        self.formula_around(token).map_or(token, |formula| formula.measure)
    }

    pub fn literal(&self, token: usize) -> &str {
        if self.as_written(token) == token {
            self.read.borrow_mut().insert(token);
        }
        self.token(token).map_or("", |token| &token.text)
    }

    pub fn read_every_literal(&self) {
        let tokens = self.statement.tokens.iter().enumerate();
        self.read
            .borrow_mut()
            .extend(tokens.filter(|(_, token)| token.kind.is_literal()).map(|(at, _)| at));
    }

    pub fn literals_read(&self) -> Vec<usize> {
        self.read.borrow().iter().copied().collect()
    }

    pub fn locate(&self, error: SqlError, token: usize) -> SqlError {
        error.at(self.statement.offset(self.as_written(token)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacted_text_has_no_literal_and_no_comment() {
        for (sql, redacted) in [
            ("/* a */ SELECT  a.b,-1.5e3 -- c\n\tfrom t;", "SELECT a.b,-? from t"),
            ("select 'a'\n'b', E'c', $x$d$x$, x'1f', b'0', n'e'", "select ?, ?, ?, ?, ?, n?"),
            ("select U&\"a\" /* b */ uescape '!' != $1", "select \"a\" != $1"),
        ] {
            assert_eq!(Script::new(sql).unwrap().statements().next().unwrap().redacted(), redacted);
        }
    }
}
