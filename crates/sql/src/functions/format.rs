//! `format`, and the functions that quote and read identifiers.

use super::arguments::{Arguments, argument_type, check_size, invalid_parameter};
use super::call::Call;
use super::table::Kind::{Any, Bool, Text, TextArray};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::{quote_if_needed, quote_literal};
use crate::value::{Type, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    safe("quote_ident", &[Text], Text, |args, _| Ok(Value::Text(quote_if_needed(args.text(0)?)))),
    fallible("parse_ident", &[Text, Bool], TextArray, parse_ident).optional(1),
    fallible("format", &[Text], Text, format),
    fallible("format", &[Text, Any], Text, format).variadic().takes_nulls(),
];

/// The identifier with which `text` starts, and what follows it.
fn identifier(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let starts =
            |symbol: char| symbol.is_ascii_alphabetic() || symbol == '_' || !symbol.is_ascii();
        let goes_on = |symbol: char| starts(symbol) || symbol.is_ascii_digit() || symbol == '$';
        let rest = text.strip_prefix(starts)?.trim_start_matches(goes_on);
        return Some((text.strip_suffix(rest)?.to_ascii_lowercase(), rest));
    };
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        name.push_str(piece);
        match after.strip_prefix('"') {
            Some(more) => rest = more,
            None => return (!name.is_empty()).then_some((name, after)),
        }
        name.push('"');
    }
}

/// Unless it is strict, it ignores what follows the last name.
fn parse_ident(args: &[Value], _: &Call) -> Result<Value> {
    let invalid = || invalid_parameter("string is not a valid identifier");
    let mut rest = args.text(0)?;
    let mut parts = Vec::new();
    loop {
        let (name, after) = identifier(rest.trim_ascii()).ok_or_else(invalid)?;
        parts.push(Value::Text(name));
        match after.trim_ascii().strip_prefix('.') {
            Some(more) => rest = more,
            None if after.is_empty() || !args.flag(1, true) => return Ok(Value::Array(parts)),
            None => return Err(invalid()),
        }
    }
}

/// What is left of a template, and the arguments that fill it.
struct Template<'a> {
    rest: &'a str,
    args: &'a [Value],
    call: &'a Call,
    /// The argument that was used last.
    used: usize,
}

impl Template<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn number(&mut self) -> Result<Option<usize>> {
        let (digits, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        match digits.parse::<i32>() {
            Ok(number) => Ok(Some(number.unsigned_abs() as usize)),
            Err(_) if digits.is_empty() => Ok(None),
            Err(_) => Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, "number is out of range")),
        }
    }

    /// Reads `n$`, if that comes next.
    fn position(&mut self) -> Result<Option<usize>> {
        let start = self.rest;
        match self.number()? {
            Some(0) if self.eat('$') => Err(invalid_parameter(
                "format specifies argument 0, but arguments are numbered from 1",
            )),
            Some(position) if self.eat('$') => Ok(Some(position)),
            _ => {
                self.rest = start;
                Ok(None)
            }
        }
    }

    /// The text of the argument at `position`, or else of the next one. `None` if it is NULL.
    fn argument(&mut self, position: Option<usize>) -> Result<Option<String>> {
        self.used = position.unwrap_or(self.used + 1);
        let too_few = || invalid_parameter("too few arguments for format()");
        let value = self.args.get(self.used).ok_or_else(too_few)?;
        let ty = argument_type(self.call, self.used)?;
        Ok((!value.is_null()).then(|| value.to_text(ty, self.call.conventions())))
    }

    /// A width, which is negative if the padding goes on the right.
    fn width(&mut self) -> Result<i64> {
        let mut pads_right = false;
        while self.eat('-') {
            pads_right = true;
        }
        let width = if self.eat('*') {
            let position = self.position()?;
            let text = self.argument(position)?.unwrap_or_else(|| "0".to_owned());
            [Value::parse(&text, &Type::Int4, self.call.conventions())?].int(0)?
        } else {
            self.number()?.unwrap_or(0) as i64
        };
        Ok(if pads_right { -width.abs() } else { width })
    }

    /// Reads what follows a `%`, and gives the text that takes its place.
    fn specifier(&mut self) -> Result<String> {
        if self.eat('%') {
            return Ok("%".to_owned());
        }
        let position = self.position()?;
        let width = self.width()?;
        let kind = ['s', 'I', 'L'].into_iter().find(|kind| self.eat(*kind));
        let kind = kind.ok_or_else(|| invalid_parameter("unrecognized format() type specifier"))?;
        let text = match (kind, self.argument(position)?) {
            ('I', None) => {
                return Err(SqlError::new(
                    SqlState::NULL_NOT_ALLOWED,
                    "null values cannot be formatted as an SQL identifier",
                ));
            }
            ('I', Some(text)) => quote_if_needed(&text),
            ('L', None) => "NULL".to_owned(),
            ('L', Some(text)) => quote_literal(&text),
            (_, text) => text.unwrap_or_default(),
        };
        let missing = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        check_size(missing)?;
        let padding = " ".repeat(missing);
        Ok(if width < 0 { text + &padding } else { padding + &text })
    }
}

fn format(args: &[Value], call: &Call) -> Result<Value> {
    let Some(rest) = args.optional_text(0) else { return Ok(Value::Null) };
    let mut template = Template { rest, args, call, used: 0 };
    let mut out = String::new();
    while let Some((plain, rest)) = template.rest.split_once('%') {
        template.rest = rest;
        out.push_str(plain);
        out.push_str(&template.specifier()?);
        check_size(out.len())?;
    }
    Ok(Value::Text(out + template.rest))
}
