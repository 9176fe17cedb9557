//! `format` and `quote_ident`.

use super::arguments::{Arguments, check_size, invalid_parameter};
use super::call::Call;
use super::table::Kind::{Any, Text};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::sql::{quote_if_needed, quote_literal};
use crate::value::Value;

pub(super) const OVERLOADS: &[Overload] = &[
    safe("quote_ident", &[Text], Text, |args, _| Ok(Value::Text(quote_if_needed(args.text(0)?)))),
    fallible("format", &[Text], Text, format),
    fallible("format", &[Text, Any], Text, format).variadic().takes_nulls(),
];

fn format(args: &[Value], call: &Call) -> Result<Value> {
    let Some(template) = args.optional_text(0) else { return Ok(Value::Null) };
    let mut values = args.iter().zip(&call.arguments).skip(1);
    let (mut out, mut characters) = (String::new(), template.chars());
    while let Some(character) = characters.next() {
        let specifier = match (character, characters.clone().next()) {
            ('%', Some('%')) => characters.next().map(|_| '%'),
            ('%', Some('s' | 'I' | 'L')) => characters.next(),
            ('%', Some('0'..='9' | '-' | '*')) => {
                return Err(SqlError::unsupported(
                    "a position or width in format() on this engine",
                ));
            }
            ('%', _) => return Err(invalid_parameter("unrecognized format() type specifier")),
            _ => None,
        };
        let Some(specifier) = specifier.filter(|specifier| *specifier != '%') else {
            out.push(character);
            continue;
        };
        let (value, ty) =
            values.next().ok_or_else(|| invalid_parameter("too few arguments for format()"))?;
        let text = value.to_text(ty, call.zone);
        out += &match (specifier, value.is_null()) {
            ('I', true) => {
                return Err(SqlError::new(
                    SqlState::NULL_NOT_ALLOWED,
                    "null values cannot be formatted as an SQL identifier",
                ));
            }
            ('I', false) => quote_if_needed(&text),
            ('L', true) => "NULL".to_owned(),
            ('L', false) => quote_literal(&text),
            _ => text,
        };
        check_size(out.len())?;
    }
    Ok(Value::Text(out))
}
