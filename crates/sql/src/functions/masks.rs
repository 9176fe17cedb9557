//! The named masks. Each keeps its column's type, maps NULL to NULL, and cannot fail.

use bigdecimal::{BigDecimal, Zero};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use sha2::{Digest, Sha256};

use super::arguments::Arguments;
use super::call::{BatchKernel, Call, Notation, RowKernel, mistyped};
use super::keyed::keyed;
use crate::error::Result;
use crate::value::{Type, Value, push_hex};

/// The code points that `show-first-4` and `show-last-4` leave alone, in a longer value.
const SHOWN: usize = 4;

/// 4713 BC. The calendar starts late in the year before, whose own start is out of range.
const FIRST_WHOLE_YEAR: i32 = -4712;

/// A mask that a contract can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mask {
    ReplaceWithNull,
    FixedValue,
    Alphanum,
    ShowFirst4,
    ShowLast4,
    TruncateToYear,
    TruncateToMonth,
    Sha256Global,
    Sha256QueryLocal,
    HmacSha256,
}

impl Mask {
    pub const ALL: [Self; 10] = [
        Self::ReplaceWithNull,
        Self::FixedValue,
        Self::Alphanum,
        Self::ShowFirst4,
        Self::ShowLast4,
        Self::TruncateToYear,
        Self::TruncateToMonth,
        Self::Sha256Global,
        Self::Sha256QueryLocal,
        Self::HmacSha256,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReplaceWithNull => "replace-with-null",
            Self::FixedValue => "mask-to-fixed-value",
            Self::Alphanum => "mask-alphanum",
            Self::ShowFirst4 => "show-first-4",
            Self::ShowLast4 => "show-last-4",
            Self::TruncateToYear => "truncate-to-year",
            Self::TruncateToMonth => "truncate-to-month",
            Self::Sha256Global => "sha-256-global",
            Self::Sha256QueryLocal => "sha-256-query-local",
            Self::HmacSha256 => "hmac-sha-256",
        }
    }
}

/// The call that masks a value of type `ty`, unless the mask does not suit that type. The salted
/// and keyed masks take the salt or key as a second argument.
pub fn mask(mask: Mask, ty: &Type) -> Option<Call> {
    let is_text = *ty == Type::Text;
    let is_dated = matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz);
    let is_hashable = matches!(ty, Type::Text | Type::Int4 | Type::Int8 | Type::Bytea);
    let (suits, row): (bool, RowKernel) = match mask {
        Mask::ReplaceWithNull => (true, null),
        Mask::FixedValue => (fixed_value(ty).is_some(), fixed),
        Mask::Alphanum | Mask::ShowFirst4 | Mask::ShowLast4 => (is_text, obscure),
        Mask::TruncateToYear | Mask::TruncateToMonth => (is_dated, truncate),
        Mask::Sha256Global | Mask::Sha256QueryLocal => (is_hashable, digest),
        Mask::HmacSha256 => (is_text || ty.is_integer() || *ty == Type::Uuid, keyed),
    };
    let mut arguments = vec![ty.clone()];
    if matches!(mask, Mask::Sha256QueryLocal | Mask::HmacSha256) {
        arguments.push(Type::Bytea);
    }
    suits.then(|| Call {
        can_fail: false,
        batch: Some(BatchKernel::Masking),
        ..Call::new(Notation::Mask(mask), arguments, ty.clone(), row)
    })
}

fn null(_: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Null)
}

pub fn fixed_value(ty: &Type) -> Option<Value> {
    let epoch = DateTime::UNIX_EPOCH.naive_utc();
    Some(match ty {
        Type::Bool => Value::Bool(false),
        Type::Int2 | Type::Int4 | Type::Int8 => Value::Int(0),
        Type::Float4 | Type::Float8 => Value::Float(0.0),
        Type::Numeric(_) => Value::Numeric(BigDecimal::zero()),
        Type::Text => Value::Text("XXXXXXXX".to_owned()),
        Type::Bytea => Value::Bytes(Vec::new()),
        Type::Date => Value::Date(epoch.date()),
        Type::Time => Value::Time(NaiveTime::MIN),
        Type::Timestamp | Type::TimestampTz => Value::Timestamp(epoch),
        Type::Uuid => Value::Text("00000000-0000-0000-0000-000000000000".to_owned()),
        _ => return None,
    })
}

fn fixed(_: &[Value], call: &Call) -> Result<Value> {
    fixed_value(&call.returns).ok_or_else(|| mistyped(call))
}

fn obscure(args: &[Value], call: &Call) -> Result<Value> {
    let mut masked = String::new();
    push_obscured(args.text(0)?, call, &mut masked);
    Ok(Value::Text(masked))
}

pub(super) fn push_obscured(text: &str, call: &Call, out: &mut String) {
    let length = text.chars().count();
    let shown = match call.notation {
        _ if length <= SHOWN => 0..0,
        Notation::Mask(Mask::ShowFirst4) => 0..SHOWN,
        Notation::Mask(Mask::ShowLast4) => length - SHOWN..length,
        _ => 0..0,
    };
    out.extend(text.chars().enumerate().map(|(position, character)| match character {
        _ if shown.contains(&position) => character,
        '(' | ')' | ',' | '.' | '-' | '@' => character,
        '0'..='9' => 'n',
        _ => 'x',
    }));
}

fn truncate(args: &[Value], call: &Call) -> Result<Value> {
    let start = truncated(args.timestamp(0)?.date(), call).ok_or_else(|| mistyped(call))?;
    Ok(match call.returns {
        Type::Date => Value::Date(start),
        _ => Value::Timestamp(start.and_time(NaiveTime::MIN)),
    })
}

/// A `timestamptz` is held in UTC, which is where the mask truncates it.
pub(super) fn truncated(date: NaiveDate, call: &Call) -> Option<NaiveDate> {
    if date.year() < FIRST_WHOLE_YEAR {
        return NaiveDate::from_ymd_opt(FIRST_WHOLE_YEAR, 1, 1);
    }
    let to_year = matches!(call.notation, Notation::Mask(Mask::TruncateToYear));
    NaiveDate::from_ymd_opt(date.year(), if to_year { 1 } else { date.month() }, 1)
}

fn digest(args: &[Value], call: &Call) -> Result<Value> {
    let salt: &[u8] = if args.len() > 1 { args.bytes(1)? } else { &[] };
    Ok(match call.returns {
        Type::Int4 | Type::Int8 => Value::Int(hashed_integer(salt, args.int(0)?, &call.returns)),
        Type::Bytea => Value::Bytes(hashed(salt, args.bytes(0)?).to_vec()),
        _ => {
            let mut digits = String::new();
            push_hex(&hashed(salt, args.bytes(0)?), &mut digits);
            Value::Text(digits)
        }
    })
}

pub(super) fn hashed(salt: &[u8], bytes: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(salt).chain_update(bytes).finalize().into()
}

/// The start of the hash of an `integer` or a `bigint`, in the same type.
pub(super) fn hashed_integer(salt: &[u8], value: i64, ty: &Type) -> i64 {
    if *ty == Type::Int4 {
        let [a, b, c, d, ..] = hashed(salt, &(value as i32).to_le_bytes());
        return i32::from_le_bytes([a, b, c, d]).into();
    }
    let [a, b, c, d, e, f, g, h, ..] = hashed(salt, &value.to_le_bytes());
    i64::from_le_bytes([a, b, c, d, e, f, g, h])
}
