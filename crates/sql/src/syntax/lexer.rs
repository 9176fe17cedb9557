//! Splits SQL into tokens as Postgres does with `standard_conforming_strings` on.

use std::borrow::Cow;

use super::escapes::{decode_backslashes, decode_unicode};
use crate::error::{Result, SqlError, SqlState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// A keyword or an unquoted name, as it was typed.
    Word = 1,
    QuotedName,
    Number,
    String,
    /// `B'01'`; the text is the digits.
    Bits,
    /// `X'1f'`; the text is the digits.
    Hex,
    /// `$1`; the text is the digits.
    Parameter,
    Operator,
    /// One of `( ) [ ] , ; . : :: := =>`.
    Punctuation,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// What the token stands for, with quotes and escapes undone.
    pub text: Cow<'a, str>,
    pub start: usize,
    pub end: usize,
}

impl Kind {
    pub fn is_literal(self) -> bool {
        matches!(self, Self::Number | Self::String | Self::Bits | Self::Hex)
    }
}

impl Token<'_> {
    /// Whether it is a number as PostgreSQL 16 added them, such as `0x1f` or `1_000`. Its text is
    /// then the same number in plain decimal digits.
    pub(super) fn is_respelled_number(&self) -> bool {
        self.kind == Kind::Number && matches!(self.text, Cow::Owned(_))
    }
}

pub fn tokenize(sql: &str, most: usize) -> Result<Vec<Token<'_>>> {
    let mut lexer = Lexer { sql, at: 0 };
    let mut tokens = Vec::with_capacity((sql.len() / 4).min(256));
    loop {
        lexer.skip_blanks()?;
        let start = lexer.at;
        let Some(first) = lexer.peek(0) else { return Ok(tokens) };
        if tokens.len() == most {
            let message = format!("the statement has more than {most} tokens");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let (kind, text) = lexer.token(first).map_err(|error| error.at(start))?;
        tokens.push(Token { kind, text, start, end: lexer.at });
    }
}

struct Lexer<'a> {
    sql: &'a str,
    at: usize,
}

pub(super) fn syntax(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::SYNTAX_ERROR, message)
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte >= 0x80
}

fn is_operator(byte: u8) -> bool {
    b"+-*/<>=~!@#%^&|`?".contains(&byte)
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | 0x0c)
}

impl<'a> Lexer<'a> {
    fn peek(&self, ahead: usize) -> Option<u8> {
        self.sql.as_bytes().get(self.at + ahead).copied()
    }

    fn rest(&self) -> &'a str {
        self.sql.get(self.at..).unwrap_or_default()
    }

    fn since(&self, start: usize) -> &'a str {
        self.sql.get(start..self.at).unwrap_or_default()
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while self.peek(0).is_some_and(&wanted) {
            self.at += 1;
        }
        self.since(start)
    }

    /// Skips spaces and line comments, and says whether a line ended among them.
    fn skip_lines(&mut self) -> bool {
        let mut newline = false;
        loop {
            newline |= self.take_while(is_blank).contains(['\n', '\r']);
            if (self.peek(0), self.peek(1)) != (Some(b'-'), Some(b'-')) {
                return newline;
            }
            self.take_while(|byte| byte != b'\n' && byte != b'\r');
        }
    }

    fn skip_blanks(&mut self) -> Result<()> {
        let mut depth = 0_usize;
        let mut start = 0;
        loop {
            if depth == 0 {
                self.skip_lines();
                start = self.at;
            }
            match (self.peek(0), self.peek(1)) {
                (Some(b'/'), Some(b'*')) => {
                    depth += 1;
                    self.at += 2;
                }
                _ if depth == 0 => return Ok(()),
                (Some(b'*'), Some(b'/')) => {
                    depth -= 1;
                    self.at += 2;
                }
                (Some(_), _) => self.at += 1,
                (None, _) => return Err(syntax("unterminated /* comment").at(start)),
            }
        }
    }

    fn token(&mut self, first: u8) -> Result<(Kind, Cow<'a, str>)> {
        Ok(match (first.to_ascii_lowercase(), self.peek(1), self.peek(2)) {
            (b'\'', ..) => (Kind::String, self.string(0, false)?),
            (b'e', Some(b'\''), _) => {
                (Kind::String, decode_backslashes(&self.string(1, true)?)?.into())
            }
            (b'b', Some(b'\''), _) => (Kind::Bits, self.string(1, false)?),
            (b'x', Some(b'\''), _) => (Kind::Hex, self.string(1, false)?),
            (b'n', Some(b'\''), _) => {
                self.at += 1;
                (Kind::Word, "nchar".into())
            }
            (b'u', Some(b'&'), Some(b'\'')) => {
                let text = self.string(2, false)?;
                (Kind::String, decode_unicode(&text, self.unicode_escape()?)?.into())
            }
            (b'u', Some(b'&'), Some(b'"')) => {
                let text = self.quoted_name(2)?;
                (Kind::QuotedName, decode_unicode(&text, self.unicode_escape()?)?.into())
            }
            (b'"', ..) => (Kind::QuotedName, self.quoted_name(0)?),
            (b'$', Some(b'0'..=b'9'), _) => {
                self.at += 1;
                let digits = self.take_while(|byte| byte.is_ascii_digit());
                self.reject_junk("parameter")?;
                (Kind::Parameter, digits.into())
            }
            (b'$', ..) => (Kind::String, self.dollar_string()?.into()),
            (b'0'..=b'9', ..) | (b'.', Some(b'0'..=b'9'), _) => (Kind::Number, self.number()?),
            (b':', Some(b':' | b'='), _) => (Kind::Punctuation, self.take(2).into()),
            (b'(' | b')' | b'[' | b']' | b',' | b';' | b'.' | b':', ..) => {
                (Kind::Punctuation, self.take(1).into())
            }
            _ if starts_name(first) => (Kind::Word, self.word().into()),
            _ if is_operator(first) => match self.operator()? {
                "=>" => (Kind::Punctuation, "=>".into()),
                "!=" => (Kind::Operator, "<>".into()),
                symbol => (Kind::Operator, symbol.into()),
            },
            _ => {
                let near = char::from(first).escape_default();
                return Err(syntax(format!("syntax error at or near \"{near}\"")));
            }
        })
    }

    fn take(&mut self, length: usize) -> &'a str {
        self.at += length;
        self.since(self.at - length)
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|byte| starts_name(byte) || byte.is_ascii_digit() || byte == b'$')
    }

    /// Skips digits, and each underscore that stands before one.
    fn digits(&mut self, radix: u32) {
        let is_digit = |byte: Option<u8>| byte.is_some_and(|byte| char::from(byte).is_digit(radix));
        while is_digit(self.peek(0)) || self.peek(0) == Some(b'_') && is_digit(self.peek(1)) {
            self.at += 1;
        }
    }

    fn number(&mut self) -> Result<Cow<'a, str>> {
        match (self.peek(0), self.peek(1).map(|byte| byte.to_ascii_lowercase())) {
            (Some(b'0'), Some(b'x')) => return self.prefixed_integer(16),
            (Some(b'0'), Some(b'o')) => return self.prefixed_integer(8),
            (Some(b'0'), Some(b'b')) => return self.prefixed_integer(2),
            _ => {}
        }
        let start = self.at;
        self.digits(10);
        if self.peek(0) == Some(b'.') && self.peek(1) != Some(b'.') {
            self.at += 1;
            if self.peek(0) != Some(b'_') {
                self.digits(10);
            }
        }
        let sign = usize::from(matches!(self.peek(1), Some(b'+' | b'-')));
        if matches!(self.peek(0), Some(b'e' | b'E'))
            && self.peek(1 + sign).is_some_and(|byte| byte.is_ascii_digit())
        {
            self.at += 1 + sign;
            self.digits(10);
        }
        self.reject_junk("numeric literal")?;
        let text = self.since(start);
        Ok(if text.contains('_') { text.replace('_', "").into() } else { text.into() })
    }

    fn prefixed_integer(&mut self, radix: u32) -> Result<Cow<'a, str>> {
        self.at += 2;
        let start = self.at;
        self.digits(radix);
        let digits = self.since(start).replace('_', "");
        if digits.is_empty() || self.peek(0).is_some_and(|byte| byte.is_ascii_digit()) {
            return Err(syntax("trailing junk after numeric literal"));
        }
        self.reject_junk("numeric literal")?;
        let value = u128::from_str_radix(&digits, radix)
            .map_err(|_| SqlError::unsupported("a non-decimal integer of more than 128 bits"))?;
        Ok(value.to_string().into())
    }

    fn reject_junk(&self, what: &str) -> Result<()> {
        if self.peek(0).is_some_and(starts_name) {
            return Err(syntax(format!("trailing junk after {what}")));
        }
        Ok(())
    }

    fn operator(&mut self) -> Result<&'a str> {
        let start = self.at;
        while self.peek(0).is_some_and(is_operator)
            && !matches!(
                (self.peek(0), self.peek(1)),
                (Some(b'-'), Some(b'-')) | (Some(b'/'), Some(b'*'))
            )
        {
            if self.at - start == super::MAX_NAME_BYTES {
                return Err(syntax("operator too long"));
            }
            self.at += 1;
        }
        // `a=-1` is `a = -1`, but `@-` is one operator.
        if !self.since(start).contains(['~', '!', '@', '#', '%', '^', '&', '|', '`', '?']) {
            self.at = start + self.since(start).trim_end_matches(['+', '-']).len().max(1);
        }
        Ok(self.since(start))
    }

    /// The text up to the closing `quote`. With `backslashes`, escapes are left to be decoded.
    fn quoted(&mut self, quote: u8, backslashes: bool) -> Option<Cow<'a, str>> {
        self.at += 1;
        let start = self.at;
        let mut doubled = false;
        loop {
            match self.peek(0)? {
                b'\\' if backslashes => self.at += 2,
                byte if byte != quote => self.at += 1,
                _ if self.peek(1) == Some(quote) => (doubled, self.at) = (true, self.at + 2),
                _ => break,
            }
        }
        let text = self.since(start);
        self.at += 1;
        Some(match quote {
            _ if !doubled || backslashes => text.into(),
            b'"' => text.replace("\"\"", "\"").into(),
            _ => text.replace("''", "'").into(),
        })
    }

    /// A string, joined with those that follow it on later lines.
    fn string(&mut self, prefix: usize, backslashes: bool) -> Result<Cow<'a, str>> {
        self.at += prefix;
        let mut whole: Option<Cow<'a, str>> = None;
        loop {
            let part = self.quoted(b'\'', backslashes);
            let part = part.ok_or_else(|| syntax("unterminated quoted string"))?;
            match &mut whole {
                // The NUL keeps an escape that ends one part from running into the next.
                Some(whole) if backslashes => whole.to_mut().extend(["\0", &part]),
                Some(whole) => whole.to_mut().push_str(&part),
                None => whole = Some(part),
            }
            let end = self.at;
            if !(self.skip_lines() && self.peek(0) == Some(b'\'')) {
                self.at = end;
                return Ok(whole.unwrap_or_default());
            }
        }
    }

    fn quoted_name(&mut self, prefix: usize) -> Result<Cow<'a, str>> {
        self.at += prefix;
        match self.quoted(b'"', false) {
            None => Err(syntax("unterminated quoted identifier")),
            Some(name) if name.is_empty() => Err(syntax("zero-length delimited identifier")),
            Some(name) => Ok(name),
        }
    }

    fn unicode_escape(&mut self) -> Result<char> {
        let end = self.at;
        self.skip_blanks()?;
        if !self.word().eq_ignore_ascii_case("uescape") {
            self.at = end;
            return Ok('\\');
        }
        self.skip_blanks()?;
        let given = if self.peek(0) == Some(b'\'') { self.string(0, false)? } else { "".into() };
        match given.as_bytes() {
            [byte] if !byte.is_ascii_hexdigit() && !is_blank(*byte) && !b"+'\"".contains(byte) => {
                Ok(char::from(*byte))
            }
            _ => Err(syntax("invalid Unicode escape character")),
        }
    }

    fn dollar_string(&mut self) -> Result<&'a str> {
        let start = self.at;
        self.at += 1;
        self.take_while(|byte| starts_name(byte) || byte.is_ascii_digit());
        if self.peek(0) != Some(b'$') {
            return Err(syntax("syntax error at or near \"$\""));
        }
        self.at += 1;
        let tag = self.since(start);
        let length = self.rest().find(tag);
        let text = self.take(length.ok_or_else(|| syntax("unterminated dollar-quoted string"))?);
        self.at += tag.len();
        Ok(text)
    }
}
