//! A recursive-descent parser. This file moves over tokens; its siblings hold the grammar.

mod call;
mod command;
mod copy;
mod expr;
mod form;
mod from;
mod json;
mod prepare;
mod primary;
mod query;
#[cfg(test)]
mod tests;
mod types;
mod utility;
mod xml;

use super::ast::{Expr, Query};
use super::lexer::{Kind, Token, syntax};
use super::{Command, PRIVATE_PREFIX, Statement, TokenReader, keywords, truncate_name};
use crate::error::{Result, SqlError, SqlState};

pub enum Parsed {
    Query(Box<Query>),
    Command(Command),
}

pub fn parse_statement(reader: &TokenReader<'_>) -> Result<Parsed> {
    Parser::whole(reader, |parser| {
        if reader.statement.is_query() {
            Ok(Parsed::Query(Box::new(parser.query()?)))
        } else {
            parser.command().map(Parsed::Command)
        }
    })
}

pub fn parse_expression(reader: &TokenReader<'_>) -> Result<Expr> {
    Parser::whole(reader, Parser::expr)
}

struct Parser<'a> {
    reader: &'a TokenReader<'a>,
    /// The client's statement or a measure's formula, and the number of its first token.
    text: (Statement<'a>, usize),
    at: usize,
    depth: usize,
    /// The depth of the deepest node in the subtree that is being parsed.
    deepest: usize,
    /// Whether `AND` or `IN` ends the operand that is being parsed, so that it holds no such word.
    is_narrow: bool,
}

/// Pairs in which Postgres takes the first word for a keyword, wherever it stands.
const BOUND_WORDS: [&str; 9] = [
    "nulls first",
    "nulls last",
    "with time",
    "with ordinality",
    "not between",
    "not in",
    "not like",
    "not ilike",
    "not similar",
];

impl<'a> Parser<'a> {
    fn whole<T>(
        reader: &'a TokenReader<'a>,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let text = (reader.statement, 0);
        if reader.major < 16
            && let Some(number) = text.0.tokens.iter().find(|token| token.is_respelled_number())
        {
            return Err(syntax("trailing junk after numeric literal").at(number.start));
        }
        let mut parser = Self { reader, text, at: 0, depth: 0, deepest: 0, is_narrow: false };
        let parsed = rule(&mut parser).map_err(|error| reader.locate(error, parser.at))?;
        match parser.peek(0) {
            Some(_) => Err(reader.locate(parser.unexpected(), parser.at)),
            None => Ok(parsed),
        }
    }

    /// Whether the grammar has what this version of PostgreSQL added.
    fn has_version(&self, major: u32) -> bool {
        self.reader.major >= major
    }

    /// Runs a rule one level further down.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        let parsed = self.grow().and_then(|()| rule(self));
        self.depth -= 1;
        self.deepest = self.deepest.max(outer);
        parsed
    }

    /// Notes that the subtree parsed so far has become the child of a new node.
    fn grow(&mut self) -> Result<()> {
        self.deepest += 1;
        let most = self.reader.statement.nesting;
        if self.deepest > most {
            let message = format!("the statement is nested more than {most} levels deep");
            return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, message));
        }
        Ok(())
    }

    fn peek(&self, ahead: usize) -> Option<&'a Token<'a>> {
        let (text, first) = self.text;
        text.tokens.get((self.at + ahead).checked_sub(first)?)
    }

    fn kind(&self, ahead: usize) -> Option<Kind> {
        self.peek(ahead).map(|token| token.kind)
    }

    /// Whether a token is this keyword or symbol.
    fn is_at(&self, ahead: usize, text: &str) -> bool {
        self.peek(ahead).is_some_and(|token| {
            matches!(token.kind, Kind::Word | Kind::Operator | Kind::Punctuation)
                && token.text.eq_ignore_ascii_case(text)
        })
    }

    /// Whether the next tokens are these, which spaces separate.
    fn is(&self, texts: &str) -> bool {
        texts.split(' ').enumerate().all(|(ahead, text)| self.is_at(ahead, text))
    }

    fn is_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|choice| self.is(choice))
    }

    fn eat(&mut self, texts: &str) -> bool {
        let found = self.is(texts);
        if found {
            self.at += texts.split(' ').count();
        }
        found
    }

    fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    fn expect(&mut self, texts: &str) -> Result<()> {
        texts.split(' ').try_for_each(|text| if self.eat(text) { Ok(()) } else { self.fail() })
    }

    fn fail<T>(&self) -> Result<T> {
        Err(self.unexpected())
    }

    fn unexpected(&self) -> SqlError {
        let message = match self.peek(0) {
            Some(token) => {
                let near = truncate_name(self.text.0.as_typed(token));
                format!("syntax error at or near \"{near}\"")
            }
            None => "syntax error at end of input".to_owned(),
        };
        syntax(message)
    }

    /// The next token in lower case, if it is an unquoted word.
    fn word(&self) -> Option<String> {
        self.peek(0)
            .filter(|token| token.kind == Kind::Word)
            .map(|token| token.text.to_ascii_lowercase())
    }

    /// Any word or quoted name.
    fn label(&mut self) -> Result<String> {
        let name = match self.peek(0) {
            _ if self.kind(1) == Some(Kind::Word) && self.is_any(&BOUND_WORDS) => {
                return self.fail();
            }
            Some(token) if token.kind == Kind::Word => {
                truncate_name(&token.text).to_ascii_lowercase()
            }
            Some(token) if token.kind == Kind::QuotedName => truncate_name(&token.text).to_owned(),
            _ => return self.fail(),
        };
        if name.starts_with(PRIVATE_PREFIX) {
            let message = format!("names that start with \"{PRIVATE_PREFIX}\" are reserved");
            return Err(SqlError::new(SqlState::RESERVED_NAME, message));
        }
        self.at += 1;
        Ok(name)
    }

    fn at_name(&self) -> bool {
        match self.word() {
            Some(word) => !keywords::is_reserved(&word) && !keywords::is_function_only(&word),
            None => self.kind(0) == Some(Kind::QuotedName),
        }
    }

    /// The name of a table, a column or an alias.
    fn name(&mut self) -> Result<String> {
        if self.at_name() { self.label() } else { self.fail() }
    }

    /// The name of a function, a type or an argument.
    fn function_name(&mut self) -> Result<String> {
        match self.word() {
            Some(word) if keywords::is_reserved(&word) || keywords::is_column_only(&word) => {
                self.fail()
            }
            _ => self.label(),
        }
    }

    /// The dotted name that starts with `first`. A final `.*` is left unread.
    fn dotted(&mut self, first: String) -> Result<Vec<String>> {
        let mut parts = vec![first];
        while !self.is(". *") && self.eat(".") {
            parts.push(self.label()?);
        }
        Ok(parts)
    }

    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    /// `rule`, if `keywords` come first.
    fn clause<T>(
        &mut self,
        keywords: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat(keywords) { rule(self).map(Some) } else { Ok(None) }
    }

    /// Reads the value of the literal that comes next.
    fn literal(&mut self, kind: Kind) -> Result<&'a str> {
        if self.kind(0) != Some(kind) {
            return self.fail();
        }
        self.at += 1;
        Ok(self.reader.literal(self.at - 1))
    }

    fn integer(&mut self) -> Result<i32> {
        let negative = self.eat("-");
        let Ok(value) = self.literal(Kind::Number)?.parse::<i32>() else {
            self.at -= 1;
            return self.fail();
        };
        Ok(if negative { -value } else { value })
    }
}

fn read_only(what: &str) -> SqlError {
    let message = format!("cannot execute {} in a read-only transaction", what.to_uppercase());
    SqlError::new(SqlState::READ_ONLY_TRANSACTION, message).with_hint("Pactgate only serves reads.")
}

/// Splits `[schema.]name`.
fn qualified(mut parts: Vec<String>) -> Result<(Option<String>, String)> {
    match (parts.pop(), parts.pop()) {
        (Some(name), schema) if parts.is_empty() => Ok((schema, name)),
        _ => Err(SqlError::unsupported("a database's name before a function or a type")),
    }
}
