//! Keys for the types whose stored form has not Postgres's equality or order: `interval`, where
//! 30 days are a month; `char(n)`, whose padding does not count; `jsonb`; and the bytes,
//! numbers and addresses that are held as text.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Signed, Zero};
use serde_json::value::RawValue;

use super::json::{check_depth, members, read};
use super::{SystemType, Type, Value, numeric, strings, system};
use crate::error::Result;
use crate::stop;

/// The kinds of JSON value, from the least.
enum Rank {
    Null,
    String,
    Negative,
    Zero,
    Positive,
    False,
    True,
    Array,
    Object,
}

fn is_numbered(kind: SystemType) -> bool {
    matches!(kind, SystemType::Inet | SystemType::Lsn | SystemType::Tid | SystemType::Xid8)
}

impl Type {
    /// The type of its values' [keys](Value::key), unless the values are their own keys.
    pub fn key_type(&self) -> Option<Type> {
        let key = self.map_scalars(|ty| match ty {
            Self::Interval => Self::numeric(38, 0),
            Self::Bpchar | Self::Char => Self::Text,
            Self::Jsonb => Self::Bytea,
            Self::System(kind) if is_numbered(*kind) => Self::Bytea,
            _ => ty.clone(),
        });
        (key != *self).then_some(key)
    }
}

impl Value {
    /// As [`Value::compare`], with each `"char"` in `ty` ordered by its byte.
    pub fn compare_as(&self, other: &Value, ty: &Type) -> Ordering {
        if ty.contains(|part| *part == Type::Char)
            && let (Ok(one), Ok(other)) = (self.key(ty), other.key(ty))
        {
            return one.compare(&other);
        }
        self.compare(other)
    }

    /// A value that Arrow and [`Value::compare`] group and order as Postgres does this one.
    pub fn key(&self, ty: &Type) -> Result<Value> {
        Ok(match (self, ty) {
            (Self::Interval(interval), _) => Self::Numeric(BigDecimal::from(interval.span())),
            (Self::Text(text), Type::Bpchar) => Self::Text(text.trim_end_matches(' ').to_owned()),
            (Self::Text(text), Type::Char) => {
                Self::Text(char::from(strings::char_byte(text)).into())
            }
            (Self::Text(json), Type::Jsonb) => Self::Bytes(jsonb_key(json.trim())?),
            (Self::Text(text), Type::System(kind)) if is_numbered(*kind) => {
                Self::Bytes(system::key(text, *kind)?)
            }
            (Self::Array(items), _) => {
                let keys = items.iter().map(|item| item.key(ty.element().unwrap_or(ty)));
                Self::Array(keys.collect::<Result<_>>()?)
            }
            (Self::Record(values), Type::Record(record)) => {
                let keys = values.iter().zip(&record.fields).map(|(value, (_, ty))| value.key(ty));
                Self::Record(keys.collect::<Result<_>>()?)
            }
            _ => self.clone(),
        })
    }
}

/// A document that is one scalar comes after the empty array, and before every other.
fn jsonb_key(json: &str) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    if !json.starts_with(['[', '{']) {
        push_container(Rank::Array, 0, &mut key);
    }
    push_json(json, 0, &mut key)?;
    Ok(key)
}

fn push_json(json: &str, depth: usize, key: &mut Vec<u8>) -> Result<()> {
    check_depth(depth)?;
    stop::step()?;
    match json.chars().next() {
        Some('{') => {
            let members = members(json)?;
            push_container(Rank::Object, members.len(), key);
            for (name, member) in members {
                push_string(&name, key);
                push_json(member.get(), depth + 1, key)?;
            }
        }
        Some('[') => {
            let items = read::<Vec<&RawValue>>(json)?;
            push_container(Rank::Array, items.len(), key);
            for item in items {
                push_json(item.get(), depth + 1, key)?;
            }
        }
        Some('"') => push_string(&read::<String>(json)?, key),
        Some('n') => key.push(Rank::Null as u8),
        Some('f') => key.push(Rank::False as u8),
        Some('t') => key.push(Rank::True as u8),
        _ => push_number(&numeric::parse(json)?, key),
    }
    Ok(())
}

/// One with more members is the greater.
fn push_container(rank: Rank, count: usize, key: &mut Vec<u8>) {
    key.push(rank as u8);
    key.extend((count as u32).to_be_bytes());
}

fn push_string(text: &str, key: &mut Vec<u8>) {
    key.push(Rank::String as u8);
    key.extend(text.bytes().chain([0]));
}

/// Its magnitude and then its digits, inverted if it is negative.
fn push_number(number: &BigDecimal, key: &mut Vec<u8>) {
    if number.is_zero() {
        key.push(Rank::Zero as u8);
        return;
    }
    let (size, scale) = number.abs().into_bigint_and_scale();
    let digits = size.to_string();
    let magnitude = (digits.len() as i64 - scale + i64::from(i32::MAX)) as u32;
    let bytes = magnitude.to_be_bytes().into_iter().chain(digits.trim_end_matches('0').bytes());
    let (rank, mask) =
        if number.is_negative() { (Rank::Negative, 0xff) } else { (Rank::Positive, 0) };
    key.push(rank as u8);
    key.extend(bytes.chain([0]).map(|byte| byte ^ mask));
}
