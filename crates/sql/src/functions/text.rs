//! Functions on text, and their twins on `bytea`. Positions count code points from 1, and case
//! changes one code point at a time, as in a `C.UTF-8` database.

use std::sync::LazyLock;

use regex::Regex;

use std::collections::HashMap;

use super::arguments::{Arguments, argument_type, check_size, counted, invalid_parameter};
pub use super::borrowed::lower;
pub(super) use super::borrowed::upper;
use super::borrowed::{self, at_least_zero, negative_length, part};
use super::call::BatchKernel::Strings;
use super::call::{Call, Notation};
use super::table::Kind::{self, Any, Bit, Bool, Bytea, Each, Int4, NonArray, Text, Varbit};
use super::table::{Overload, fallible, safe, without_kernel};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, fit_integer};

const STRINGS: &[Kind] = &[Text, Bytea];

pub(super) const OVERLOADS: &[Overload] = &[
    safe("||", &[Text, Text], Text, join).batch(Strings),
    safe("||", &[Text, NonArray], Text, join).batch(Strings),
    safe("||", &[NonArray, Text], Text, join).batch(Strings),
    safe("||", &[Bytea, Bytea], Bytea, |args, _| {
        Ok(Value::Bytes([args.bytes(0)?, args.bytes(1)?].concat()))
    }),
    safe("length char_length character_length", &[Text], Int4, |args, _| {
        Ok(counted(args.text(0)?.chars().count()))
    })
    .batch(Strings),
    safe("length", &[Each], Int4, octet_length).each(&[Bytea, Bit]),
    fallible("||", &[Varbit, Varbit], Varbit, |args, _| {
        Ok(Value::Text([args.text(0)?, args.text(1)?].concat()))
    }),
    safe("octet_length", &[Each], Int4, octet_length).each(STRINGS).batch(Strings),
    fallible("bit_length", &[Each], Int4, bit_length).each(STRINGS),
    safe("lower", &[Text], Text, |args, _| recase(args, borrowed::push_lower)).batch(Strings),
    safe("upper", &[Text], Text, |args, _| recase(args, borrowed::push_upper)).batch(Strings),
    safe("initcap", &[Text], Text, initcap),
    safe("substring substr", &[Each, Int4], Each, substring).each(STRINGS).batch(Strings),
    fallible("substring substr", &[Each, Int4, Int4], Each, substring).each(STRINGS).batch(Strings),
    safe("left", &[Text, Int4], Text, left).batch(Strings),
    safe("right", &[Text, Int4], Text, right).batch(Strings),
    safe("position strpos", &[Text, Text], Int4, position).batch(Strings),
    safe("position", &[Bytea, Bytea], Int4, byte_position),
    fallible("overlay", &[Text, Text, Int4, Int4], Text, overlay).optional(1),
    without_kernel("overlay", &[Bytea, Bytea, Int4, Int4], Bytea).optional(1),
    fallible("replace", &[Text, Text, Text], Text, replace).batch(Strings),
    safe("translate", &[Text, Text, Text], Text, translate),
    safe("btrim ltrim rtrim", &[Text, Text], Text, trim).optional(1).batch(Strings),
    fallible("lpad rpad", &[Text, Int4, Text], Text, pad).optional(1),
    fallible("repeat", &[Text, Int4], Text, repeat),
    safe("reverse", &[Text], Text, |args, _| {
        Ok(Value::Text(args.text(0)?.chars().rev().collect()))
    }),
    fallible("split_part", &[Text, Text, Int4], Text, split_part).batch(Strings),
    safe("^@ starts_with", &[Text, Text], Bool, |args, _| {
        Ok(Value::Bool(args.text(0)?.starts_with(args.text(1)?)))
    })
    .batch(Strings),
    safe("ascii", &[Text], Int4, ascii),
    fallible("chr", &[Int4], Text, chr),
    safe("quote_literal", &[Each], Text, quote_literal).each(&[Text, Any]),
    safe("quote_nullable", &[Each], Text, quote_literal).each(&[Text, Any]).takes_nulls(),
];

/// The argument cast to text, which for a boolean is not how it prints.
fn as_text(args: &[Value], call: &Call, position: usize) -> Result<String> {
    let value = args.value(position)?.clone();
    let text = match argument_type(call, position)? {
        Type::Text => value,
        from => value.cast(from, &Type::Text, call.conventions())?,
    };
    Ok(if let Value::Text(text) = text { text } else { String::new() })
}

fn join(args: &[Value], call: &Call) -> Result<Value> {
    let mut joined = as_text(args, call, 0)?;
    joined.push_str(&as_text(args, call, 1)?);
    Ok(Value::Text(joined))
}

fn octet_length(args: &[Value], _: &Call) -> Result<Value> {
    Ok(counted(args.bytes(0)?.len()))
}

fn bit_length(args: &[Value], _: &Call) -> Result<Value> {
    fit_integer(args.bytes(0)?.len() as i128 * 8, &Type::Int4)
}

fn recase(args: &[Value], push: fn(&str, &mut String)) -> Result<Value> {
    let mut changed = String::new();
    push(args.text(0)?, &mut changed);
    Ok(Value::Text(changed))
}

/// Narrower than `char::is_alphanumeric`, which takes in `²` and `½`.
fn is_letter_or_digit(character: char) -> bool {
    static DIGIT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d").ok());
    character.is_alphabetic()
        || (character.is_numeric()
            && DIGIT
                .as_ref()
                .is_some_and(|digit| digit.is_match(character.encode_utf8(&mut [0; 4]))))
}

fn initcap(args: &[Value], _: &Call) -> Result<Value> {
    let mut result = String::new();
    let mut in_word = false;
    for character in args.text(0)?.chars() {
        result.push(if in_word { lower(character) } else { upper(character) });
        in_word = is_letter_or_digit(character);
    }
    Ok(Value::Text(result))
}

fn substring(args: &[Value], _: &Call) -> Result<Value> {
    let (skipped, taken) = borrowed::span(args.int(1)?, args.optional_int(2))?;
    Ok(match args.value(0)? {
        Value::Bytes(bytes) => {
            Value::Bytes(bytes.iter().copied().skip(skipped).take(taken).collect())
        }
        _ => Value::Text(part(args.text(0)?, skipped, taken).to_owned()),
    })
}

fn left(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Text(borrowed::left(args.text(0)?, args.int(1)?).to_owned()))
}

fn right(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Text(borrowed::right(args.text(0)?, args.int(1)?).to_owned()))
}

fn position(args: &[Value], _: &Call) -> Result<Value> {
    Ok(counted(borrowed::position(args.text(0)?, args.text(1)?)))
}

fn byte_position(args: &[Value], _: &Call) -> Result<Value> {
    let (haystack, needle) = (args.bytes(0)?, args.bytes(1)?);
    if needle.is_empty() {
        return Ok(Value::Int(1));
    }
    let found = haystack.windows(needle.len()).position(|window| window == needle);
    Ok(counted(found.map_or(0, |index| index + 1)))
}

fn overlay(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let insert = args.text(1)?;
    let start = args.int(2)?;
    if start <= 0 {
        return Err(negative_length());
    }
    let resume =
        start.saturating_add(args.optional_int(3).unwrap_or(insert.chars().count() as i64));
    fit_integer(i128::from(resume), &Type::Int4)?;
    let before = part(text, 0, at_least_zero(start - 1));
    let after = part(text, at_least_zero(resume - 1), usize::MAX);
    Ok(Value::Text(format!("{before}{insert}{after}")))
}

fn replace(args: &[Value], _: &Call) -> Result<Value> {
    let mut replaced = String::new();
    borrowed::push_replaced(args.text(0)?, args.text(1)?, args.text(2)?, &mut replaced)?;
    Ok(Value::Text(replaced))
}

fn translate(args: &[Value], _: &Call) -> Result<Value> {
    let mut replacements = HashMap::new();
    let mut to = args.text(2)?.chars();
    for listed in args.text(1)?.chars() {
        let replacement = to.next();
        replacements.entry(listed).or_insert(replacement);
    }
    let replaced = |character| replacements.get(&character).copied().unwrap_or(Some(character));
    Ok(Value::Text(args.text(0)?.chars().filter_map(replaced).collect()))
}

fn trim(args: &[Value], call: &Call) -> Result<Value> {
    let trimmed = borrowed::trim(args.text(0)?, args.optional_text(1), call);
    Ok(Value::Text(trimmed.to_owned()))
}

fn pad(args: &[Value], call: &Call) -> Result<Value> {
    let length = at_least_zero(args.int(1)?);
    let fill = args.optional_text(2).unwrap_or(" ");
    let text = part(args.text(0)?, 0, length);
    let missing = if fill.is_empty() { 0 } else { length - text.chars().count() };
    check_size(missing.saturating_mul(fill.chars().map(char::len_utf8).max().unwrap_or(0)))?;
    let padding: String = fill.chars().cycle().take(missing).collect();
    let padding = padding.as_str();
    let parts =
        if call.notation == Notation::Function("lpad") { [padding, text] } else { [text, padding] };
    Ok(Value::Text(parts.concat()))
}

fn repeat(args: &[Value], _: &Call) -> Result<Value> {
    let text = args.text(0)?;
    let times = at_least_zero(args.int(1)?);
    check_size(text.len().saturating_mul(times))?;
    Ok(Value::Text(text.repeat(times)))
}

fn split_part(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Text(borrowed::split_part(args.text(0)?, args.text(1)?, args.int(2)?)?.to_owned()))
}

fn ascii(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Int(i64::from(args.text(0)?.chars().next().map_or(0, u32::from))))
}

fn chr(args: &[Value], _: &Call) -> Result<Value> {
    let code = u32::try_from(args.int(0)?)
        .map_err(|_| invalid_parameter("character number must be positive"))?;
    let message = match char::from_u32(code) {
        Some('\0') => "null character not permitted".to_owned(),
        Some(character) => return Ok(Value::Text(character.to_string())),
        None => format!("requested character not valid for encoding: {code}"),
    };
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

fn quote_literal(args: &[Value], call: &Call) -> Result<Value> {
    if args.value(0)?.is_null() {
        return Ok(Value::Text("NULL".to_owned()));
    }
    let text = as_text(args, call, 0)?;
    let prefix = if text.contains('\\') { "E" } else { "" };
    Ok(Value::Text(format!("{prefix}'{}'", text.replace('\\', r"\\").replace('\'', "''"))))
}
