//! Rewritten SQL with holes where the client's literals go, so that reusing it needs no parsing.

use std::fmt::Write;

use pactgate_sql::syntax::{Kind, Statement, Token, write_literal};
use pactgate_sql::value::Type;

use super::ranges::{Part, Ranges};
use crate::dialect::engine_sql::EngineSql;

#[derive(Debug, Default)]
pub(crate) struct Template {
    text: String,
    /// Each with the byte of `text` at which it is filled in.
    holes: Vec<(usize, Hole)>,
    /// From each byte of `text` on, the client's token that it came from, or `None` in a view.
    marks: Vec<(usize, Option<usize>)>,
    /// The result's columns that the engine gives as text, each with the OID of its real type.
    pub described: Vec<(usize, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Hole {
    /// The literal with this token number.
    Literal(usize),
    /// The same, where a parameter would do as well.
    Key(usize),
    /// A place in a range of keys. It has no text of its own.
    Range(Part),
    User,
}

/// A query with parameters in the place of the keys that it looks up.
#[derive(Debug, PartialEq, Eq)]
pub struct Parameterised {
    /// The SQL, with `$1` for the first key.
    pub sql: EngineSql,
    /// The OID that each key has as a literal, with 0 for a string.
    pub types: Vec<u32>,
    /// Each key as text.
    pub values: Vec<String>,
}

/// Where a part of the rewritten SQL came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From the client's text, at or shortly after this byte.
    Client(usize),
    /// From a governed view, of which the client must learn nothing.
    Policy,
}

impl Hole {
    fn fill(self, statement: Statement<'_>, user: &str, sql: &mut String) -> Option<()> {
        match self {
            Self::Literal(at) | Self::Key(at) => write_token(statement.tokens.get(at)?, sql)?,
            Self::Range(_) => {}
            Self::User => write_literal(sql, user),
        }
        Some(())
    }
}

/// The OID of the type that an integer has as a literal.
fn integer_type(integer: i64) -> u32 {
    if i32::try_from(integer).is_ok() { Type::Int4.oid() } else { Type::Int8.oid() }
}

/// Writes a literal. `None` if the token is not one.
pub(super) fn write_token(token: &Token<'_>, sql: &mut String) -> Option<()> {
    match token.kind {
        Kind::Number => sql.push_str(&token.text),
        Kind::String => write_literal(sql, &token.text),
        Kind::Bits | Kind::Hex => {
            // These forms have no escapes; Postgres rejects the `?` as it would what it replaces.
            sql.push_str(if token.kind == Kind::Bits { "B'" } else { "X'" });
            let digits = token.text.chars();
            sql.extend(digits.map(|c| if c.is_alphanumeric() || c == ' ' { c } else { '?' }));
            sql.push('\'');
        }
        Kind::Word | Kind::QuotedName | Kind::Parameter | Kind::Operator | Kind::Punctuation => {
            return None;
        }
    }
    Some(())
}

impl Template {
    pub fn describing(described: Vec<(usize, u32)>) -> Self {
        Self { described, ..Self::default() }
    }

    pub fn text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn hole(&mut self, hole: Hole) {
        self.holes.push((self.text.len(), hole));
    }

    pub fn mark(&mut self, token: usize) {
        self.marks.push((self.text.len(), Some(token)));
    }

    /// Text that the client must learn nothing of.
    pub fn policy(&mut self, text: &str) {
        let resumed = self.marks.last().and_then(|(_, token)| *token).unwrap_or(0);
        self.marks.push((self.text.len(), None));
        self.text(text);
        self.mark(resumed);
    }

    pub fn weight(&self) -> usize {
        self.text.len() + size_of_val(self.holes.as_slice()) + size_of_val(self.marks.as_slice())
    }

    pub fn fill(&self, statement: Statement<'_>, user: &str) -> Option<EngineSql> {
        self.fill_with(|hole, sql| hole.fill(statement, user, sql))
    }

    /// The SQL with a parameter for each key that it looks up, or `None` if there is none.
    pub fn parameterised(&self, statement: Statement<'_>, user: &str) -> Option<Parameterised> {
        self.holes.iter().find(|(_, hole)| matches!(hole, Hole::Key(_) | Hole::Range(_)))?;
        let mut types = Vec::new();
        let mut values = Vec::new();
        let mut parameter = |ty: u32, value: String, sql: &mut String| {
            types.push(ty);
            values.push(value);
            write!(sql, "${}", values.len()).ok()
        };
        let mut ranges = Ranges::default();
        let sql = self.fill_with(|hole, sql| match hole {
            Hole::Key(at) => {
                let token = statement.tokens.get(at)?;
                let ty = match (token.kind, token.text.parse::<i64>()) {
                    (Kind::String, _) => 0,
                    (_, Ok(integer)) => integer_type(integer),
                    (_, Err(_)) => return hole.fill(statement, user, sql),
                };
                parameter(ty, token.text.to_string(), sql)
            }
            Hole::Range(part) => {
                let Some((column, keys)) = ranges.take(part, statement, sql) else {
                    return Some(());
                };
                // Only integers have `~`. Should the column become a number with values between
                // these, PostgreSQL refuses the statement.
                write!(sql, "(true OR (OPERATOR(pg_catalog.~) {column}) IS NULL) AND {column} IN")
                    .ok()?;
                for (index, key) in keys.enumerate() {
                    sql.push_str(if index == 0 { " (" } else { ", " });
                    parameter(integer_type(key), key.to_string(), sql)?;
                }
                sql.push(')');
                Some(())
            }
            Hole::Literal(_) | Hole::User => hole.fill(statement, user, sql),
        })?;
        (!values.is_empty()).then_some(Parameterised { sql, types, values })
    }

    fn fill_with(
        &self,
        mut fill: impl FnMut(Hole, &mut String) -> Option<()>,
    ) -> Option<EngineSql> {
        let mut sql = String::with_capacity(self.text.len() + 16 * self.holes.len());
        let mut copied = 0;
        for (at, hole) in &self.holes {
            sql.push_str(self.text.get(copied..*at)?);
            fill(*hole, &mut sql)?;
            copied = *at;
        }
        sql.push_str(self.text.get(copied..)?);
        Some(EngineSql::new(sql))
    }

    pub fn origin(&self, statement: Statement<'_>, user: &str, filled_byte: usize) -> Origin {
        let mut added = String::new();
        for (at, hole) in &self.holes {
            if at + added.len() > filled_byte {
                break;
            }
            hole.fill(statement, user, &mut added);
            if let (Hole::Literal(token) | Hole::Key(token), true) =
                (hole, at + added.len() > filled_byte)
            {
                return Origin::Client(statement.offset(*token));
            }
        }
        let byte = filled_byte.saturating_sub(added.len());
        match self.marks.iter().rev().find(|(at, _)| *at <= byte) {
            Some((_, None)) => Origin::Policy,
            mark => {
                Origin::Client(statement.offset(mark.and_then(|(_, token)| *token).unwrap_or(0)))
            }
        }
    }
}
